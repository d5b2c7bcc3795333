//! `ROW_NUMBER`, `RANK` and `DENSE_RANK`: holds the rows of each key and window, and numbers them at its end.
//!
//! If only the first places are wanted, a row that is behind them is never copied, and those that are overtaken are
//! dropped whenever their number has doubled. So a key holds about twice what it puts out, at most.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::timed::time_of;
use super::{Operation, SortKey};
use crate::data::{Batch, Cell, Column, Name, Needs, Stamp};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Setup, Stored};

/// Puts out the rows of each window in an order, with their places in it. Rows that tie keep their order.
#[derive(Clone, Debug)]
pub struct Rank {
    /// The order. Its values are fields.
    pub keys: Vec<SortKey>,
    /// Each function, with the field that takes its result.
    pub functions: Vec<(Ranking, Name)>,
    /// A function, and the last place by it that is wanted. That is read when a key's window opens; null is for all.
    pub limit: (Ranking, Expr),
    /// The time at which the row's window ends.
    pub end: Expr,
    /// The field that takes that time.
    pub rowtime: Name,
}

/// How rows that tie are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// 1, 2, 3.
    RowNumber,
    /// 1, 1, 3.
    Rank,
    /// 1, 1, 2.
    DenseRank,
}

/// A row's place by each [`Ranking`].
#[derive(Clone, Copy, Default)]
struct Places([i64; 3]);

impl Places {
    fn by(self, ranking: Ranking) -> i64 {
        self.0[ranking as usize]
    }

    /// The places of the next row.
    fn next(self, ties: bool) -> Places {
        let [number, rank, dense] = self.0;
        Places(if ties { [number + 1, rank, dense] } else { [number + 1, number + 1, dense + 1] })
    }
}

/// The open window of a key.
#[derive(Serialize, Deserialize)]
pub struct Contest {
    end: i64,
    first_row: Stamp,
    limit: i64,
    /// The first fields of each are the keys.
    rows: Vec<Stored>,
    /// How many rows were left by the last cut, and whether they fill the places that are wanted.
    left: usize,
    is_full: bool,
}

impl Rank {
    /// The order of a row, whose keys `key` gives, and one that is held.
    #[inline]
    fn compare<'a>(&self, key: impl Fn(usize) -> Cell<'a>, held: &Stored) -> Ordering {
        let pairs = self.keys.iter().zip(held.cells()).enumerate();
        let mut orders = pairs.map(|(index, (order, other))| order.compare(key(index), other));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn order(&self, a: &Stored, b: &Stored) -> Ordering {
        self.compare(|index| a.cell(index), b)
    }

    /// Sorts the rows, and drops those behind the limit. `kept` hears the places of the others.
    fn cut(&self, contest: &mut Contest, mut kept: impl FnMut(Places)) {
        let Contest { rows, limit, .. } = contest;
        rows.sort_by(|a, b| self.order(a, b));
        let (mut count, mut places) = (0, Places::default());
        while count < rows.len() {
            let next = places.next(count > 0 && self.order(&rows[count - 1], &rows[count]).is_eq());
            if next.by(self.limit.0) > *limit {
                break;
            }
            (count, places) = (count + 1, next);
            kept(places);
        }
        rows.truncate(count);
        (contest.left, contest.is_full) = (count, places.next(false).by(self.limit.0) > *limit);
    }

    /// Whether the activation's row is known to be behind the limit.
    #[inline]
    fn is_beaten(&self, contest: &Contest, activation: &Activation<'_>) -> bool {
        contest.is_full
            && contest.rows[..contest.left].last().is_none_or(|last| {
                let order = self.compare(|index| activation.argument(index), last);
                order.is_gt() || order.is_eq() && self.limit.0 == Ranking::RowNumber
            })
    }

    /// The columns of a batch, with the keys first.
    fn keys_first(&self, batch: &Batch) -> Vec<(Name, Column)> {
        let keys =
            self.keys.iter().filter_map(|key| if let Expr::Field(name) = &key.value { Some(name) } else { None });
        let others = batch.fields.iter().filter(|(name, _)| keys.clone().all(|key| key != name));
        keys.clone().map(|name| (name.clone(), batch.column(name))).chain(others.cloned()).collect()
    }
}

impl Operation for Rank {
    type State = Option<Contest>;

    fn describe(&self) -> String {
        let functions = list(self.functions.iter().map(|(function, name)| format!("{function:?} as {name}")));
        let limit = match &self.limit {
            (_, Expr::Literal(all)) if all.is_null() => String::new(),
            (function, last) => format!(", keeping {function:?} <= {last}"),
        };
        format!("{functions} by {} until {}{limit}", list(&self.keys), self.end)
    }

    /// The arguments are the keys, the end and the limit.
    fn setup(&self) -> Setup {
        let keys = self.keys.iter().map(|key| key.value.clone());
        Setup { arguments: vec![keys.chain([self.end.clone(), self.limit.1.clone()]).collect()], ..Setup::default() }
    }

    fn needs(&self, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.functions.iter().map(|(_, name)| name).chain([&self.rowtime]).for_each(|name| needs.supply(name));
        needs
    }

    #[inline]
    fn row(&self, state: &mut Option<Contest>, _time: i64, activation: &mut Activation<'_>) {
        let Some(end) = time_of(activation, self.keys.len()) else { return };
        let contest = state.get_or_insert_with(|| Contest {
            end,
            first_row: activation.stamp().to_stamp(),
            limit: activation.argument(self.keys.len() + 1).as_i64().unwrap_or(i64::MAX),
            rows: Vec::with_capacity(1),
            left: 0,
            is_full: false,
        });
        if self.is_beaten(contest, activation) {
            return;
        }
        contest.rows.push(activation.store(|batch| self.keys_first(batch)));
        if contest.rows.len() >= 2 * contest.left && contest.rows.len() as i64 >= contest.limit {
            self.cut(contest, drop);
        }
    }

    #[inline]
    fn due<'s>(&self, state: &'s Option<Contest>) -> Option<Deadline<'s>> {
        state.as_ref().map(|contest| Deadline { time: contest.end, set_at: &contest.first_row })
    }

    fn fire(&self, state: &mut Option<Contest>, time: i64, activation: &mut Activation<'_>) {
        let (Some(mut contest), mut places) = (state.take(), SmallVec::<[Places; 4]>::new()) else { return };
        self.cut(&mut contest, |kept| places.push(kept));
        for (row, places) in contest.rows.iter().zip(places) {
            let results = self.functions.iter().map(|(function, name)| (name.clone(), places.by(*function).into()));
            let added: SmallVec<[_; 2]> = results.chain([(self.rowtime.clone(), time.into())]).collect();
            activation.emit_cells(row.names().iter(), row.cells(), &added);
        }
    }

    fn is_fresh(&self, state: &Option<Contest>) -> bool {
        state.is_none()
    }
}
