//! What an open window keeps, and what it turns into when it is released.

use std::hint::black_box;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::clause::Windowed;
use super::latest::{Latest, Recent};
use super::{WINDOW_END, WINDOW_START, Window, length_of};
use crate::aggregate::{Accumulator, Aggregate, Folds};
use crate::data::{Cells, Name, Row, Value};
use crate::keyed::{Activation, KeyedRows, Setup};

/// The fields that a window adds to its events.
type Added = SmallVec<[(Name, Value); 6]>;

/// The contents of one window of one key: either its rows, or accumulators and the latest row.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Held {
    /// The number of events.
    pub len: usize,
    pub latest: Latest,
    pub folds: Folds,
    /// Windows that overlap share their rows.
    pub rows: Vec<Rc<Row>>,
}

impl Held {
    /// Folds in a row of the batch in hand, which has these `arguments`.
    #[inline(always)]
    pub fn fold(&mut self, arguments: &[Cells<'_>], row: usize) {
        self.len += 1;
        self.latest.note(row);
        self.folds.iter_mut().zip(arguments).for_each(|(fold, cells)| fold.add(cells.cell(row)));
    }

    /// Folds many such rows, a measure at a time. `all` has a window for each key that has any, and for no other.
    pub fn fold_by_key(mut all: Vec<Option<&mut Held>>, arguments: &[Cells<'_>], rows: &KeyedRows<'_>) {
        for (held, tally) in all.iter_mut().zip(&rows.tallies) {
            if let Some(held) = held {
                held.len += tally.count as usize;
                held.latest.note(tally.last as usize);
            }
        }
        for (measure, &cells) in arguments.iter().enumerate() {
            let folds = all.iter_mut().map(|held| held.as_mut()?.folds.get_mut(measure));
            Accumulator::add_by_key(folds.collect(), cells, rows);
        }
    }
}

/// What all kinds of window have in common. The arguments and parameters of the measures come first, then those of
/// the window.
pub(super) struct Keeper {
    pub window: Window,
    pub aggregate: Option<Aggregate>,
    /// The number of measures.
    pub measures: usize,
    pub recent: Recent,
}

impl Keeper {
    pub fn new(Windowed { window, aggregate }: &Windowed) -> Keeper {
        let measures = aggregate.as_ref().map_or(0, |aggregate| aggregate.0.len());
        Keeper { window: window.clone(), aggregate: aggregate.clone(), measures, recent: Recent::default() }
    }

    pub fn setup(&self) -> Setup {
        let lengths = self.window.lengths();
        let retunes = self.window.is_on_clock();
        let mut arguments = self.aggregate.as_ref().map(Aggregate::arguments).unwrap_or_default();
        let mut parameters = self.aggregate.as_ref().map(Aggregate::percents).unwrap_or_default();
        arguments.extend(self.window.time().into_iter().chain(self.window.unique()).cloned());
        parameters.extend(lengths.into_iter().cloned());
        Setup { arguments: vec![arguments], parameters, retunes, ..Setup::default() }
    }

    /// The window's first length or duration, and its last, which may be the same one. If either is unusable, the
    /// activation's row is rejected.
    #[inline]
    pub fn lengths(&self, activation: &mut Activation<'_>) -> Option<(i64, i64)> {
        match lengths_of(&activation.parameters()[self.measures..]) {
            Ok(lengths) => return Some(lengths),
            Err(cause) if activation.has_row() => activation.reject(cause),
            Err(_) => {}
        }
        None
    }

    /// Adds the activation's row.
    #[inline(always)]
    pub fn add(&self, held: &mut Held, activation: &Activation<'_>) {
        held.len += 1;
        match &self.aggregate {
            Some(aggregate) => {
                aggregate.add(&mut held.folds, activation);
                held.latest.note(activation.index());
            }
            None => held.rows.push(Rc::new(activation.row())),
        }
    }

    /// Puts out what is held, if anything, and leaves nothing.
    pub fn release(&self, held: &mut Held, bounds: Option<Range<i64>>, activation: &mut Activation<'_>) {
        let mut added = Added::new();
        bounds.into_iter().flat_map(fields_of).for_each(|field| added.push(field));
        match &self.aggregate {
            _ if held.len == 0 => {}
            Some(aggregate) => {
                let results = aggregate.results(&mut held.folds, activation.parameters());
                results.zip(&aggregate.0).for_each(|(result, measure)| added.push((measure.name.clone(), result)));
                held.latest.emit(&added, activation);
            }
            None => {
                // The rows lie scattered. Nothing here waits for one of them, so they are fetched together.
                held.rows.iter().flat_map(|row| &row.fields).for_each(|(_, value)| _ = black_box(value.is_null()));
                activation.emit_group(held.rows.drain(..), &added);
            }
        }
        *held = Held::default();
    }
}

/// The first and the last of a window's lengths.
#[inline]
pub(super) fn lengths_of(values: &[Value]) -> Result<(i64, i64), String> {
    Ok((length_of(values[0].cell())?, length_of(values[values.len() - 1].cell())?))
}

/// The fields that hold the bounds of a window.
pub(super) fn fields_of(bounds: Range<i64>) -> [(Name, Value); 2] {
    [(Name::new_static(WINDOW_START), bounds.start.into()), (Name::new_static(WINDOW_END), bounds.end.into())]
}
