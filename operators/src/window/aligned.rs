//! `tumbling` and `hopping`: windows whose bounds come from a [`Grid`].
//!
//! The partitions of a query share one grid, which every worker keeps up to date, so their windows line up whether or
//! not a key had state at a change. A key has a grid of its own if its length can differ from the others', or if a
//! change finds it with a window that has started in that very millisecond.
//!
//! Between two bounds, a key's rows all go to the same windows. If there are several, the rows gather in a [`Pane`] that
//! is added to each of them once. Only what rounds, such as a sum of floats, is folded into each window row by row.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::grid::Grid;
use super::held::{Held, Keeper, lengths_of};
use crate::data::{Batch, Clock, Needs, Stamp, StampRef, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Deadline, Logic, Quiet, Setup, States};
use crate::operator::Context;

/// The most windows that one event may be in.
const MOST_OVERLAP: usize = 100_000;

/// Fewer rows than a few times this are folded one by one.
const FEW_ROWS: usize = 8;

pub(super) struct Aligned {
    keeper: Keeper,
    /// Whether the lengths read variables.
    variable: bool,
    /// Whether they depend on the row.
    by_row: bool,
    /// For each instance with values of its own, and for 0: the shared grid, and what it was before the last change.
    shared: BTreeMap<u32, (Grid, Grid)>,
    /// The windows that a shared grid gave last.
    latest: Option<Covering>,
}

/// The windows that an instance's rows are in at some times, in order of their starts.
struct Covering {
    instance: u32,
    times: Range<i64>,
    windows: SmallVec<[Range<i64>; 1]>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// Before this time a row goes to the same windows as the last one, which are those from `live` on.
    until: Option<i64>,
    live: usize,
    /// The windows that have rows, in order of their ends.
    open: SmallVec<[Open; 1]>,
    pane: Option<Box<Pane>>,
    grid: Option<Box<Grid>>,
}

#[derive(Serialize, Deserialize)]
struct Open {
    held: Held,
    bounds: Range<i64>,
    first_event: Stamp,
}

/// The rows since the last bound.
#[derive(Serialize, Deserialize)]
struct Pane {
    held: Held,
    /// For each measure, whether it is folded into the windows instead.
    direct: Vec<bool>,
}

impl State {
    /// Adds the pane to its windows, and makes the next row look for its own.
    fn close_pane(&mut self) {
        self.until = None;
        let Some(pane) = self.pane.take() else { return };
        for Open { held, .. } in &mut self.open[self.live..] {
            held.len += pane.held.len;
            held.latest = pane.held.latest.clone();
            held.rows.extend(pane.held.rows.iter().cloned());
            let folds = held.folds.iter_mut().zip(&pane.held.folds).zip(&pane.direct);
            folds.filter(|(_, direct)| !**direct).for_each(|((fold, more), _)| fold.absorb(more));
        }
    }

    /// What the one window holds that all rows up to a time go to, if there is such a window.
    #[inline(always)]
    fn only_window(&mut self, time: i64) -> Option<&mut Held> {
        match &mut self.open[..] {
            [Open { held, .. }] if self.live == 0 && self.until.is_some_and(|until| time < until) => Some(held),
            _ => None,
        }
    }

    fn latest_start(&self) -> Option<i64> {
        self.open.iter().map(|window| window.bounds.start).max()
    }
}

impl Aligned {
    pub fn new(keeper: Keeper) -> Aligned {
        let (lengths, mut needs) = (keeper.window.lengths(), Needs::default());
        lengths.iter().for_each(|length| length.add_needs(&mut needs));
        let by_row = !needs.fields.is_empty() || lengths.iter().any(|length| length.reads_clock());
        let variable = lengths.iter().any(|length| length.reads_variables());
        Aligned { keeper, variable, by_row, shared: BTreeMap::new(), latest: None }
    }

    fn shared(&self, instance: u32) -> Option<&(Grid, Grid)> {
        self.shared.get(&instance).or_else(|| self.shared.get(&0))
    }

    /// Brings the key's own grid in line with the lengths, and gives it one if the shared one no longer fits.
    fn tune(&self, state: &mut State, lengths: (i64, i64), activation: &Activation<'_>) {
        let now = activation.now();
        let just_started = state.latest_start() == Some(now);
        if state.grid.is_none() && just_started && !activation.has_row() {
            let before = self.shared(activation.instance()).map(|(_, before)| before);
            state.grid = before.filter(|before| !before.leads_to(lengths)).cloned().map(Box::new);
        }
        if let Some(grid) = state.grid.as_mut().filter(|grid| !grid.leads_to(lengths)) {
            grid.change(now.saturating_add(just_started.into()), lengths);
        }
    }

    /// Opens the windows that the activation's row is the first in. Returns nothing if the row is rejected.
    fn find_windows(&mut self, state: &mut State, activation: &mut Activation<'_>) -> Option<()> {
        let (lengths, now) = (self.keeper.lengths(activation)?, activation.now());
        state.close_pane();
        self.tune(state, lengths, activation);
        let alone = self.by_row || self.variable && activation.context().node.partition.is_empty();
        if state.grid.is_none() && alone {
            state.grid = Some(Box::new(Grid::new(lengths)));
        }
        let (instance, is_new) = (activation.instance(), state.grid.is_none() && state.open.is_empty());
        let known = self.latest.as_ref().filter(|it| is_new && it.instance == instance && it.times.contains(&now));
        let (new, next_start) = match known {
            Some(Covering { times, windows, .. }) => (windows.clone(), times.end),
            None => {
                let grid = state.grid.as_deref().or_else(|| Some(&self.shared(instance)?.0))?;
                let new: SmallVec<[_; 1]> = grid.covering(now, state.latest_start()).take(MOST_OVERLAP + 1).collect();
                let next_start = grid.next_start(now.saturating_add(1));
                if is_new {
                    let end = new.iter().map(|window| window.end).fold(next_start, i64::min);
                    self.latest = Some(Covering { instance, times: now..end, windows: new.clone() });
                }
                (new, next_start)
            }
        };
        if new.len() > MOST_OVERLAP {
            activation.reject(format!("the event would be in more than {MOST_OVERLAP} windows: use a longer hop"));
            return None;
        }
        for bounds in new {
            let folds = self.keeper.aggregate.as_ref().map(|aggregate| aggregate.fresh()).unwrap_or_default();
            let place = state.open.partition_point(|window| window.bounds.end <= bounds.end);
            let first_event = activation.stamp().to_stamp();
            state.open.insert(place, Open { held: Held { folds, ..Held::default() }, bounds, first_event });
        }
        // A window that ends now can still be waiting for its turn among equal deadlines.
        state.live = state.open.partition_point(|window| window.bounds.end <= now);
        let first_end = state.open.get(state.live).map_or(i64::MAX, |window| window.bounds.end);
        state.until = Some(first_end.min(next_start));
        Some(())
    }

    fn add_to_pane(&self, state: &mut State, activation: &Activation<'_>) {
        let (windows, aggregate) = (&mut state.open[state.live..], self.keeper.aggregate.as_ref());
        let pane = state.pane.get_or_insert_with(|| {
            let rounds = |index: usize| !windows.iter().all(|window| window.held.folds[index].is_associative());
            let folds = aggregate.map(|aggregate| aggregate.fresh()).unwrap_or_default();
            Box::new(Pane { direct: (0..folds.len()).map(rounds).collect(), held: Held { folds, ..Held::default() } })
        });
        pane.held.len += 1;
        match aggregate {
            Some(_) => pane.held.latest.note(activation.index()),
            None => pane.held.rows.push(Rc::new(activation.row())),
        }
        for (index, (fold, direct)) in pane.held.folds.iter_mut().zip(&mut pane.direct).enumerate() {
            let cell = activation.argument(index);
            if !*direct && !fold.add_associative(cell) {
                windows.iter_mut().for_each(|window| window.held.folds[index].absorb(fold));
                *direct = true;
            }
            if *direct {
                windows.iter_mut().for_each(|window| window.held.folds[index].add(cell));
            }
        }
    }
}

impl Logic for Aligned {
    type State = State;

    fn setup(&self) -> Setup {
        Setup { has_quiet_rows: !self.by_row && self.keeper.aggregate.is_some(), ..self.keeper.setup() }
    }

    #[inline(always)]
    fn row(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        let as_before = !self.by_row && state.until.is_some_and(|until| activation.now() < until);
        if as_before || self.find_windows(state, activation).is_some() {
            match &mut state.open[state.live..] {
                [] => {}
                [only] => self.keeper.add(&mut only.held, activation),
                _ => self.add_to_pane(state, activation),
            }
        }
    }

    #[inline(never)]
    fn quiet_rows(&mut self, quiet: Quiet<'_>, mut states: States<'_, State>) -> usize {
        // Folding by measure pays if each key has several rows. It costs a look at every key, so as many rows come first.
        let (Range { start, end }, keys) = (quiet.rows.clone(), states.most_keys().max(FEW_ROWS));
        let singly = if end - start < 4 * keys { end } else { start + keys };
        for row in start..singly {
            let Some(held) = states.of(row).only_window(quiet.latest) else { return row - start };
            held.fold(quiet.arguments, row);
        }
        if singly == end {
            return end - start;
        }
        let end = states.first_where(singly..end, |state| state.only_window(quiet.latest).is_none()).unwrap_or(end);
        let (all, rows) = states.tally(singly..end);
        let windows = all.iter_mut().zip(&rows.tallies);
        let windows = windows.map(|(state, tally)| state.only_window(quiet.latest).filter(|_| tally.count > 0));
        Held::fold_by_key(windows.collect(), quiet.arguments, &rows);
        end - start
    }

    #[inline]
    fn deadline<'s>(&self, state: &'s State, _end: bool) -> Option<Deadline<'s>> {
        state.open.first().map(|window| Deadline { time: window.bounds.end, set_at: &window.first_event })
    }

    fn timer(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        state.close_pane();
        let together = |a: &Open, b: &Open| a.bounds.end == b.bounds.end && a.first_event == b.first_event;
        let due = state.open.chunk_by(together).next().map_or(0, <[_]>::len);
        for mut window in state.open.drain(..due) {
            self.keeper.release(&mut window.held, Some(window.bounds), activation);
        }
    }

    fn observe(&mut self, changed: u32, stamp: StampRef<'_>, context: &Context<'_>) {
        if self.by_row {
            return;
        }
        self.latest = None;
        let clock_runs = context.clock.at(stamp.position) != Clock::UNSET;
        let everyone = self.shared.keys().copied().filter(|&other| changed == 0 && other != 0);
        for instance in everyone.chain([changed]).collect::<Vec<_>>() {
            let moment = context.moment(stamp, instance);
            let value = |length: &Expr| length.eval_row(&moment, &|_| Value::Null).unwrap_or_default();
            match lengths_of(&self.keeper.window.lengths().into_iter().map(value).collect::<Vec<_>>()) {
                Ok(lengths) => {
                    let before = self.shared(instance).filter(|_| clock_runs);
                    let before = before.map_or_else(|| Grid::new(lengths), |(grid, _)| grid.clone());
                    let mut grid = before.clone();
                    grid.change(moment.now, lengths);
                    self.shared.insert(instance, (grid, before));
                }
                Err(_) if instance != 0 => drop(self.shared.remove(&instance)),
                Err(_) => {}
            }
        }
    }

    fn retune(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        state.close_pane();
        if let Some(lengths) = self.keeper.lengths(activation) {
            self.tune(state, lengths, activation);
        }
    }

    fn settle(&mut self, state: &mut State, inputs: &[Batch]) {
        let windows = state.open.iter_mut().map(|window| &mut window.held);
        let all = state.pane.iter_mut().map(|pane| &mut pane.held).chain(windows);
        all.for_each(|held| self.keeper.recent.keep(&mut held.latest, inputs));
    }

    fn settled(&mut self) {
        self.keeper.recent.turn();
    }

    fn is_fresh(&self, state: &State) -> bool {
        state.open.is_empty() && state.grid.is_none()
    }

    fn save_shared(&self) -> Option<impl Serialize> {
        Some(&self.shared)
    }

    fn restore_shared(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.latest = None;
        postcard::from_bytes(bytes).map(|shared| self.shared = shared).map_err(|error| error.to_string())
    }
}
