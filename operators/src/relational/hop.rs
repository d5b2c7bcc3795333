//! `GROUP BY HOP`: one row for each key and each of the overlapping windows that it has rows in.
//!
//! A *pane* is a stretch of time in which no window starts or ends. A row is folded once, into its key's pane, and a
//! window that ends adds up its panes. Which windows there are is an argument, from a [`Tile`](super::Tile).

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::timed::time_of;
use super::{Group, Operation};
use crate::aggregate::Accumulator;
use crate::data::{Cell, Name, Needs, Stamp, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Deadline, Setup};

/// Makes one row of the rows of each hopping window.
#[derive(Clone, Debug)]
pub struct Hop {
    /// The keys and the aggregates. Its `end` is that of the row's pane.
    pub group: Group,
    /// The windows that the row is in: an array with the start and the end of each, in order of their starts.
    pub windows: Expr,
    /// The field that takes the start of a window.
    pub start: Name,
}

/// The open windows of a key.
#[derive(Serialize, Deserialize)]
pub struct Hops {
    first_row: Stamp,
    labels: Vec<Value>,
    /// The end and the start of each, in ascending order.
    windows: VecDeque<(i64, i64)>,
    panes: VecDeque<Pane>,
}

#[derive(Serialize, Deserialize)]
struct Pane {
    /// The time of its first row.
    time: i64,
    end: i64,
    /// The end of the last window that it is in.
    needed_until: i64,
    accumulators: Vec<Accumulator>,
}

impl Hop {
    fn open_pane(&self, hops: &mut Hops, time: i64, end: i64, windows: &[Value]) {
        let bounds = windows.chunks_exact(2).filter_map(|pair| pair[1].cell().as_i64().zip(pair[0].cell().as_i64()));
        let previous = hops.panes.back().map(|pane| pane.time);
        for window in bounds.clone().filter(|&(_, start)| Some(start) > previous) {
            hops.windows.insert(hops.windows.partition_point(|known| *known < window), window);
        }
        let needed_until = bounds.map(|(end, _)| end).max().unwrap_or(end);
        hops.panes.push_back(Pane { time, end, needed_until, accumulators: self.group.accumulators() });
    }
}

impl Operation for Hop {
    type State = Option<Hops>;

    fn describe(&self) -> String {
        format!("{}, in each of {}", self.group.describe(), self.windows)
    }

    fn kind(&self) -> String {
        format!("{}, in each of {}", self.group.kind(), self.windows)
    }

    /// The arguments are those of the group, and the windows.
    fn setup(&self) -> Setup {
        let mut setup = self.group.setup();
        setup.arguments[0].push(self.windows.clone());
        Setup { has_quiet_rows: false, ..setup }
    }

    fn needs(&self, _after: &Needs) -> Needs {
        Needs::default()
    }

    #[inline]
    fn row(&self, state: &mut Option<Hops>, time: i64, activation: &mut Activation<'_>) {
        let count = self.group.aggregates.len();
        let Some(end) = time_of(activation, count) else { return };
        let Cell::Array(windows @ [_, ..]) = activation.argument(self.group.condition(count)) else { return };
        let hops = state.get_or_insert_with(|| Hops {
            first_row: activation.stamp().to_stamp(),
            labels: self.group.labels_of(activation),
            windows: VecDeque::new(),
            panes: VecDeque::new(),
        });
        if hops.panes.back().is_none_or(|pane| pane.end <= time) {
            self.open_pane(hops, time, end, windows);
        }
        if let Some(pane) = hops.panes.back_mut() {
            self.group.values(activation).for_each(|(index, cell)| pane.accumulators[index].add(cell));
        }
    }

    #[inline]
    fn due<'s>(&self, state: &'s Option<Hops>) -> Option<Deadline<'s>> {
        let hops = state.as_ref()?;
        hops.windows.front().map(|&(time, _)| Deadline { time, set_at: &hops.first_row })
    }

    fn fire(&self, state: &mut Option<Hops>, time: i64, activation: &mut Activation<'_>) {
        let Some(hops) = state else { return };
        while let Some((end, start)) = hops.windows.pop_front_if(|(end, _)| *end <= time) {
            let mut totals = self.group.accumulators();
            for pane in hops.panes.iter().filter(|pane| pane.time >= start) {
                totals.iter_mut().zip(&pane.accumulators).for_each(|(total, part)| total.absorb(part));
            }
            let mut row = self.group.result(hops.labels.iter().cloned(), totals, end);
            row.fields.push((self.start.clone(), start.into()));
            activation.emit(row);
        }
        while hops.panes.pop_front_if(|pane| pane.needed_until <= time).is_some() {}
        state.take_if(|hops| hops.windows.is_empty());
    }

    fn is_fresh(&self, state: &Option<Hops>) -> bool {
        state.is_none()
    }
}
