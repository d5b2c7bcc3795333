//! The bounds of hopping windows, and of tumbling ones whose length is a variable. A new length or hop applies from
//! the next start of a window.
//!
//! The bounds are the same for all keys, so the rows of an instance pass through here on one worker.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::timed::time_of;
use crate::data::{Column, Name, Needs, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Keyed, Leading, Logic, Setup, States};
use crate::operator::Operator;
use crate::plan::{Clause, Layout};
use crate::window::{Grid, length_of};

/// Gives each row the bounds of its window.
#[derive(Clone, Debug)]
pub struct Tile {
    /// The row's time.
    pub time: Expr,
    /// Whether that is the time on the clock, which then also says which window is open at a change.
    pub on_clock: bool,
    /// The length of the windows.
    pub length: Expr,
    /// The time from one start to the next, if they hop.
    pub hop: Option<Expr>,
    /// The fields that take the start and the end; or, if they hop, what a [`Hop`](super::Hop) needs: the row's windows
    /// and the end of its pane.
    pub bounds: [Name; 2],
}

#[derive(Serialize, Deserialize)]
struct Tiles {
    grid: Grid,
    /// The start of the latest window that has a row.
    latest: i64,
    #[serde(skip)]
    pane: Pane,
}

/// The bounds of the latest row, after the times that are known to have the same.
type Pane = (Range<i64>, [Value; 2]);

/// The length and the hop.
fn lengths(activation: &Activation<'_>) -> Result<(i64, i64), String> {
    Ok((length_of(activation.parameter(0).cell())?, length_of(activation.parameter(1).cell())?))
}

impl Clause for Tile {
    fn describe(&self) -> String {
        let hop = self.hop.as_ref().map(|hop| format!(" every {hop} ms")).unwrap_or_default();
        format!("windows of {} ms{hop} over {}", self.length, self.time)
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Keyed::start(Tiler(self))
    }

    fn expressions(&self) -> Vec<&Expr> {
        [&self.time, &self.length].into_iter().chain(&self.hop).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.bounds.iter().for_each(|name| needs.supply(name));
        self.time.add_needs(&mut needs);
        needs
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::new("tiles"))
    }
}

struct Tiler(Arc<Tile>);

impl Logic for Tiler {
    type State = Option<Tiles>;

    fn setup(&self) -> Setup {
        let Tile { time, length, hop, bounds, .. } = Tile::clone(&self.0);
        Setup {
            arguments: vec![vec![time]],
            parameters: vec![length.clone(), hop.unwrap_or(length)],
            results: bounds.into(),
            retunes: true,
            ..Setup::default()
        }
    }

    fn row(&mut self, state: &mut Option<Tiles>, activation: &mut Activation<'_>) {
        let Some(time) = time_of(activation, 0) else { return };
        if let Some(Tiles { pane: (times, bounds), .. }) = state
            && times.contains(&time)
        {
            return activation.pass(bounds.clone());
        }
        let lengths = match lengths(activation) {
            Ok(lengths) => lengths,
            Err(cause) => return activation.reject(cause),
        };
        let tiles =
            state.get_or_insert_with(|| Tiles { grid: Grid::new(lengths), latest: i64::MIN, pane: Pane::default() });
        let windows: Vec<_> = tiles.grid.covering(time, None).collect();
        tiles.latest = windows.last().map_or(tiles.latest, |last| last.start.max(tiles.latest));
        tiles.pane = match (&self.0.hop, &windows[..]) {
            (None, []) => return activation.reject(super::late(time, tiles.latest)),
            (None, [window, ..]) => (window.clone(), [window.start.into(), window.end.into()]),
            (Some(_), _) => {
                let end = windows.iter().map(|it| it.end).fold(tiles.grid.next_start(time.saturating_add(1)), i64::min);
                let bounds = windows.iter().flat_map(|window| [window.start.into(), window.end.into()]);
                (time..end, [Value::Array(bounds.collect()), end.into()])
            }
        };
        activation.pass(tiles.pane.1.clone());
    }

    fn leading_rows(&mut self, arguments: &[Column], mut states: States<'_, Option<Tiles>>) -> Option<Leading> {
        let (Column::Int(times), count) = (&arguments[0], states.first_run()) else { return None };
        let (pane, bounds) = &states.of(0).as_ref()?.pane;
        let rows = times[..count].iter().take_while(|time| pane.contains(time)).count();
        Some(Leading { rows, results: bounds.clone().map(Column::Same).into() })
    }

    fn retune(&mut self, state: &mut Option<Tiles>, activation: &mut Activation<'_>) {
        let Some(Tiles { grid, latest, pane }) = state else { return };
        *pane = Pane::default();
        if let Some(lengths) = lengths(activation).ok().filter(|&lengths| !grid.leads_to(lengths)) {
            let now = if self.0.on_clock { activation.now() } else { i64::MIN };
            grid.change(now.max(latest.saturating_add(1)), lengths);
        }
    }

    fn is_fresh(&self, state: &Option<Tiles>) -> bool {
        state.is_none()
    }
}
