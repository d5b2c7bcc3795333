//! The bounds of tumbling windows whose length is a variable. A new length starts at the open window's end.
//!
//! The bounds are the same for all keys, so the rows of an instance pass through here on one worker.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::timed::time_of;
use crate::data::{Name, Needs};
use crate::expr::Expr;
use crate::keyed::{Activation, Keyed, Logic, Setup};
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
    /// The fields that take the start and the end.
    pub bounds: [Name; 2],
}

/// The grid, and the start of the latest window that has a row.
#[derive(Serialize, Deserialize)]
struct Tiles(Grid, i64);

impl Clause for Tile {
    fn describe(&self) -> String {
        format!("windows of {} ms over {}", self.length, self.time)
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Keyed::start(Tiler(self))
    }

    fn expressions(&self) -> Vec<&Expr> {
        vec![&self.time, &self.length]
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
        let Tile { time, length, bounds, .. } = Tile::clone(&self.0);
        Setup {
            arguments: vec![vec![time]],
            parameters: vec![length],
            results: bounds.into(),
            retunes: true,
            ..Setup::default()
        }
    }

    fn row(&mut self, state: &mut Option<Tiles>, activation: &mut Activation<'_>) {
        let Some(time) = time_of(activation, 0) else { return };
        let length = match length_of(activation.parameter(0).cell()) {
            Ok(length) => length,
            Err(cause) => return activation.reject(cause),
        };
        let Tiles(grid, latest) = state.get_or_insert_with(|| Tiles(Grid::new((length, length)), i64::MIN));
        match grid.covering(time, None).next() {
            Some(window) => {
                *latest = window.start.max(*latest);
                activation.pass([window.start.into(), window.end.into()]);
            }
            None => activation.reject(super::late(time, *latest)),
        }
    }

    fn retune(&mut self, state: &mut Option<Tiles>, activation: &mut Activation<'_>) {
        let (Some(Tiles(grid, latest)), Ok(length)) = (state, length_of(activation.parameter(0).cell())) else {
            return;
        };
        if !grid.leads_to((length, length)) {
            let now = if self.0.on_clock { activation.now() } else { i64::MIN };
            grid.change(now.max(latest.saturating_add(1)), (length, length));
        }
    }

    fn is_fresh(&self, state: &Option<Tiles>) -> bool {
        state.is_none()
    }
}
