//! Keyed state, apart from logic. Windows, aggregates, patterns and blocks are each a [`Logic`]; [`Keyed`] runs it.
//!
//! The facility owns one `State` for each (instance, partition), finds it for each row, keeps one deadline for each
//! key, follows the variables behind the parameters, frees state that has become fresh again, and saves and restores
//! it key by key. It hands the logic rows, deadlines and changes one at a time, in stamp order.

mod activation;
mod emitted;
mod machine;
mod output;
mod parameters;
mod run;
mod short;
mod stored;
mod table;
mod timers;

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use activation::Activation;
pub use machine::{KeyedRows, States, Tally};
pub use run::Keyed;
pub(crate) use stored::Stored;

use crate::data::{Batch, Cells, Column, Name, Stamp, StampRef};
use crate::expr::Expr;
use crate::operator::Context;

/// What a keyed operator does with the state of one key.
pub trait Logic: 'static {
    /// The state of one key. A key that has none gets the default.
    type State: Default + Serialize + DeserializeOwned;

    /// What the facility is to provide. It is asked once.
    fn setup(&self) -> Setup;

    /// Handles a row.
    fn row(&mut self, state: &mut Self::State, activation: &mut Activation<'_>);

    /// A quicker way for rows that are passed on, read no parameter and move no deadline. It handles as many of a
    /// batch's first rows as it likes; [`Logic::row`] gets the others.
    fn leading_rows(&mut self, _arguments: &[Column], _states: States<'_, Self::State>) -> Option<Leading> {
        None
    }

    /// A quicker way for rows that only add to the state of their key: they put nothing out, read no parameter and move
    /// no deadline. It handles as many of the first `rows` as are such, and says how many; [`Logic::row`] gets the next.
    fn quiet_rows(&mut self, _rows: Quiet<'_>, _states: States<'_, Self::State>) -> usize {
        0
    }

    /// When the key next wants [`Logic::timer`]. It is asked after every activation, and again for every key at the
    /// `end` of the input, when all deadlines fire: a window then gives one, and what must stay unproven gives none.
    fn deadline<'s>(&self, _state: &'s Self::State, _end: bool) -> Option<Deadline<'s>> {
        None
    }

    /// Handles the deadline. The state's next deadline must be a later one, or one that was set later.
    fn timer(&mut self, _state: &mut Self::State, _activation: &mut Activation<'_>) {}

    /// Handles a change of a variable behind the parameters, if [`Setup::retunes`]. It is also called after a restore,
    /// and may be called for a fresh state or with unchanged parameters.
    fn retune(&mut self, _state: &mut Self::State, _activation: &mut Activation<'_>) {}

    /// Hears of the variables behind the parameters, if [`Setup::retunes`]: at the start and at each change, before any
    /// key is retuned. It is called on every worker, for each instance that has values of its own and for 0.
    fn observe(&mut self, _instance: u32, _stamp: StampRef<'_>, _context: &Context<'_>) {}

    /// What the logic has learnt from [`Logic::observe`], which is the same on every worker and belongs to no key.
    fn save_shared(&self) -> Option<impl Serialize> {
        None::<()>
    }

    /// Takes in what [`Logic::save_shared`] gave.
    fn restore_shared(&mut self, _bytes: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// Called for each key that was active, before the input batches are dropped. Logic that has only noted the
    /// [index](Activation::index) of a row that it wants copies that row now.
    fn settle(&mut self, _state: &mut Self::State, _inputs: &[Batch]) {}

    /// Called when all those keys have been settled.
    fn settled(&mut self) {}

    /// Whether the state cannot be told from the default, so that it can be freed.
    fn is_fresh(&self, state: &Self::State) -> bool;

    /// Decodes a state that was saved in `version` of the clause's [layout](crate::plan::Layout).
    fn decode(&self, _version: u32, bytes: &[u8]) -> Result<Self::State, String> {
        postcard::from_bytes(bytes).map_err(|error| error.to_string())
    }
}

/// What [`Logic::leading_rows`] has made of the first rows of a batch.
pub struct Leading {
    /// How many they are.
    pub rows: usize,
    /// A column for each of [`Setup::results`].
    pub results: Vec<Column>,
}

/// Rows of the first port, with no deadline or change among them.
pub struct Quiet<'a> {
    /// Their indexes in their batch.
    pub rows: Range<usize>,
    /// The values of [`Setup::arguments`] for the whole batch.
    pub arguments: &'a [Cells<'a>],
    /// The time on the clock at the last of them, which may be [`Clock::UNSET`](crate::data::Clock::UNSET).
    pub latest: i64,
}

/// What a [`Logic`] wants of the facility.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// For each input port, expressions that are evaluated by column for its rows: see [`Activation::argument`]. A row
    /// for which one fails is rejected before the logic sees it.
    pub arguments: Vec<Vec<Expr>>,
    /// Expressions that are known in every activation, also one without a row: see [`Activation::parameter`]. They
    /// read fields, such as the key of a keyed variable, from the key's latest row.
    pub parameters: Vec<Expr>,
    /// The fields that [`Activation::pass`] adds.
    pub results: Vec<Name>,
    /// Whether every key must hear of a change to the parameters at once, which costs a visit to each.
    pub retunes: bool,
    /// Whether [`Logic::quiet_rows`] is to be tried.
    pub has_quiet_rows: bool,
    /// Whether the state of the null key exists before any row, so that it can ask for a deadline.
    pub starts_itself: bool,
}

/// When a key wants its timer.
#[derive(Clone, Copy, Debug)]
pub struct Deadline<'s> {
    /// The time. If the clock is already there, it fires as soon as the current input is finished.
    pub time: i64,
    /// The stamp at which it was set, which orders equal deadlines. One that a timer renews keeps its old stamp.
    pub set_at: &'s Stamp,
}

impl Deadline<'_> {
    /// A time that any clock has reached once it has started. At the end of the input, such a deadline fires after
    /// those of all the clauses that feed this one, and if none of them is on the clock, before the clock runs on.
    pub const AT_ONCE: i64 = i64::MIN + 1;
}
