//! Event time for logs and servers: events are put in the order of their own times after they have been journaled.
//!
//! An app with a stream that has `@config(time=...)` gets a clock of its own and a [`Lane`] in which its events wait.
//! Everything is decided event by event, from the log alone, so the result does not depend on how events are batched.
//! The wall clock has no part in it: in a silence, the server journals ticks.

mod lane;
mod released;
mod saved;

use std::sync::Arc;

use hashbrown::HashMap;
use weir_operators::clause::same_letters;
use weir_operators::data::{Batch, Cell, Clock, Name};
use weir_operators::dataflow::Failed;
use weir_operators::expr::function::time::instant;

use super::Host;
use crate::catalog::{App, Dialect, StreamDef};
use crate::duration;
use crate::runtime::{Arrivals, Part, Runtime};
use lane::{Lane, Verdict};
use released::Released;
use saved::Group;
pub(super) use saved::SavedTiming;

/// How long an app may hear nothing before its clock runs by itself, unless a stream has `@config(idle=...)`.
const IDLE_MILLIS: i64 = 3000;

#[derive(Clone, Default)]
pub(super) struct Timing {
    lanes: Vec<Lane>,
    /// The route for each name under which events have come since the apps last changed.
    routes: HashMap<Name, Option<Route>>,
    late: u64,
}

/// How the events of a stream get into a lane.
#[derive(Clone)]
struct Route {
    lane: usize,
    /// The field with the time. Without one, an event takes the newest time of its app.
    field: Option<Name>,
    any_case: bool,
    lateness: i64,
    /// Among events with one time, those of the lowest rank go first.
    rank: u32,
}

/// How an app on event time is getting on.
#[derive(Clone, Copy, Debug)]
pub struct Pace<'a> {
    /// The app.
    pub app: &'a Name,
    /// How many milliseconds it may hear nothing before its clock should run by itself.
    pub idle: i64,
    /// A number that grows with each event that can move its clock.
    pub heard: u64,
    /// The newest time that it believes.
    pub newest: i64,
    /// How many events wait for their time.
    pub held: usize,
    /// The time of the first of those.
    pub first_held: Option<i64>,
}

fn millis(stream: &StreamDef, key: &str) -> Option<i64> {
    duration::of_option(&stream.config(key)?).ok()
}

impl Timing {
    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    /// The same clocks, with nothing waiting for them.
    pub fn without_events(&self) -> Timing {
        let lanes = self.lanes.iter().map(|lane| Lane { times: lane.times.clone(), ..Lane::new(lane.app.clone()) });
        Timing { lanes: lanes.collect(), ..Timing::default() }
    }

    /// Lets the rows of a SQL `INSERT` arrive. Those of a stream with a time field wait for their time like any others.
    #[cfg(feature = "sql")]
    pub fn insert(&mut self, runtime: &mut Runtime, stream: &str, rows: Batch) -> Result<(), Failed> {
        if !runtime.find_stream(stream).is_ok_and(|(_, stream)| stream.config("time").is_some()) {
            return runtime.send_group(stream, rows);
        }
        // An earlier statement of the same text may have made the stream.
        self.survey(runtime)?;
        let positions = (0..rows.len() as u64).collect();
        self.send(runtime, Part::new(stream, Batch { positions, ..rows }).into())
    }

    fn send(&mut self, runtime: &mut Runtime, arrivals: Arrivals) -> Result<(), Failed> {
        let routes = arrivals.parts.iter().map(|part| self.route(&part.stream, runtime));
        let routes = routes.collect::<Result<Vec<_>, _>>()?;
        if routes.iter().all(Option::is_none) {
            return runtime.send(arrivals);
        }
        self.order(arrivals, &routes, runtime.now(None).unwrap_or(Clock::UNSET)).play(runtime)?;
        for Lane { app, times, .. } in self.lanes.iter().filter(|lane| lane.times.newest != Clock::UNSET) {
            runtime.date_changes(app, times.newest.saturating_add(1));
        }
        Ok(())
    }

    fn survey(&mut self, runtime: &mut Runtime) -> Result<(), Failed> {
        let options = |app: &App| {
            let timed = || app.streams.iter().filter(|stream| stream.config("time").is_some());
            let lateness = timed().map(|stream| millis(stream, "lateness").unwrap_or(0)).max()?;
            Some((app.name.clone(), lateness, timed().filter_map(|stream| millis(stream, "idle")).max()))
        };
        let timed: Vec<_> = runtime.catalog().apps.iter().filter_map(options).collect();
        self.routes.clear();
        for mut lane in self.lanes.extract_if(.., |lane| timed.iter().all(|(app, ..)| *app != lane.app)) {
            let mut released = Released::default();
            released.release(&mut lane, i64::MAX);
            match runtime.catalog().app(&lane.app).map(|app| app.playback.is_some()) {
                Some(true) => released.play(runtime)?,
                Some(false) => released.play(runtime).and_then(|()| runtime.share_clock(&lane.app))?,
                // Its clock has gone with it.
                None => released.without_clocks().play(runtime)?,
            }
        }
        for (app, lateness, idle) in timed {
            let index = self.lanes.iter().position(|lane| lane.app == app).unwrap_or_else(|| {
                runtime.separate_clock(&app);
                self.lanes.push(Lane::new(app));
                self.lanes.len() - 1
            });
            let times = &mut self.lanes[index].times;
            (times.lateness, times.idle) = (lateness, idle.unwrap_or(IDLE_MILLIS));
        }
        Ok(())
    }

    fn route(&mut self, name: &Name, runtime: &mut Runtime) -> Result<Option<Route>, Failed> {
        if let Some(route) = self.routes.get(name) {
            return Ok(route.clone());
        }
        let graph = runtime.graph()?.clone();
        let Ok((app, stream)) = runtime.find_stream(name) else { return Ok(None) };
        let route = self.lanes.iter().position(|lane| lane.app == app.name).map(|lane| {
            let defined = app.streams.iter().take_while(|other| other.name != stream.name).count() as u32;
            Route {
                lane,
                field: stream.config("time").map(|field| field.to_string().into()),
                any_case: app.dialect == Dialect::Sql,
                lateness: millis(stream, "lateness").unwrap_or(0),
                rank: u32::from(!graph.feeds_variable(&app.full_name(&stream.name))) << 31 | defined,
            }
        });
        Ok(self.routes.entry(name.clone()).or_insert(route).clone())
    }

    /// Takes events one by one, and says what happens because of them. `now` is the time on the shared clock.
    fn order(&mut self, arrivals: Arrivals, routes: &[Option<Route>], mut now: i64) -> Released {
        let (places, Arrivals { parts, times, .. }) = (arrivals.places(), arrivals);
        let parts: Vec<_> = parts.into_iter().map(Arc::new).collect();
        let own_times: Vec<_> =
            parts.iter().zip(routes).map(|(part, route)| route.as_ref()?.times(&part.batch)).collect();
        let mut released = Released::default();
        for (number, (index, row)) in places.into_iter().enumerate() {
            let arrival = times.as_ref().map_or(Clock::UNSET, |times| times[number]);
            match &routes[index] {
                None => released.pass(&parts[index], row, arrival),
                Some(route) => {
                    if arrival > now {
                        released.tick(arrival);
                    }
                    let time = own_times[index].as_ref().map(|times| times[row as usize]);
                    self.admit((&parts[index], row), route, time, arrival.max(now), &mut released);
                }
            }
            now = now.max(arrival);
        }
        released
    }

    /// Puts an event in its lane. `time` is what its time field reads as, if its stream has one.
    fn admit(
        &mut self,
        (part, row): (&Arc<Part>, u32),
        route: &Route,
        time: Option<Option<i64>>,
        arrival: i64,
        released: &mut Released,
    ) {
        let lane = &mut self.lanes[route.lane];
        let started = lane.times.watermark != Clock::UNSET;
        let (time, rank, verdict) = match time {
            None => (lane.times.newest.max(lane.times.watermark), u32::MAX, Verdict::Believed),
            Some(Some(time)) => (time, route.rank, lane.times.judge(time, route.lateness, arrival)),
            Some(None) => {
                let field = route.field.as_deref().unwrap_or_default();
                return released.reject(part, row, format!("`{field}` is not epoch milliseconds or a date-time"));
            }
        };
        match verdict {
            Verdict::Believed => lane.hold(time, rank, (part.clone(), row)),
            // It may wait for years, and should not keep its whole chunk in memory.
            Verdict::FarAhead => {
                let mut alone = Group::new(part);
                let row = alone.push(part, row);
                lane.hold(time, rank, (alone.into_part(), row));
            }
            Verdict::Late(cause) => {
                self.late += 1;
                released.reject(part, row, cause);
            }
            Verdict::Refused(cause) => released.reject(part, row, cause),
        }
        released.release(lane, lane.times.watermark);
        if !started {
            released.settle();
        }
    }
}

impl Route {
    fn times(&self, batch: &Batch) -> Option<Vec<Option<i64>>> {
        let field = self.field.as_ref()?;
        let names = || batch.fields.iter().map(|(name, _)| name);
        let other_case = || names().find(|name| self.any_case && same_letters(name, field));
        let column = batch.column(names().find(|name| *name == field).or_else(other_case).unwrap_or(field));
        let in_any_case = |row| {
            let (mut found, rest) = (None, batch.rest.as_ref().filter(|_| self.any_case)?);
            rest.visit(row, &mut |name, cell| {
                found = found.or_else(|| instant(cell).filter(|_| same_letters(name, field)))
            });
            found
        };
        let time = |row| match column.cell(row) {
            Cell::Null => in_any_case(row),
            cell => instant(cell),
        };
        Some((0..batch.len()).map(time).collect())
    }
}

impl Host {
    /// From now on, puts the events of streams that have `@config(time=...)` in the order of their times. That is for
    /// logs and servers; files are sorted before they get here.
    pub fn order_by_event_time(&mut self) -> Result<(), Failed> {
        self.timing.get_or_insert_default();
        self.survey_streams()
    }

    /// Lets events arrive. They happen at once, unless their app is on event time.
    pub fn send(&mut self, arrivals: Arrivals) -> Result<(), Failed> {
        match self.timing.as_mut().filter(|timing| !timing.is_empty()) {
            Some(timing) => timing.send(&mut self.runtime, arrivals),
            None => self.runtime.send(arrivals),
        }
    }

    /// Moves an app's clock, or the shared one, forward to `time`. The events that waited for that time happen.
    pub fn advance(&mut self, app: Option<&str>, time: i64) -> Result<(), Failed> {
        let app = app.map(|app| self.runtime.catalog().find_app(app).map_or(app.into(), |app| app.name.clone()));
        let mut lanes = self.timing.iter_mut().flat_map(|timing| &mut timing.lanes);
        let Some(lane) = lanes.find(|lane| Some(&lane.app) == app.as_ref()) else {
            return self.runtime.advance(app.as_deref(), time);
        };
        let mut released = Released::default();
        lane.times.watermark = lane.times.watermark.max(time);
        released.release(lane, lane.times.watermark);
        released.play(&mut self.runtime)
    }

    /// The apps that are on event time.
    pub fn paces(&self) -> impl Iterator<Item = Pace<'_>> {
        self.timing.iter().flat_map(|timing| &timing.lanes).map(|Lane { app, times, held }| Pace {
            app,
            idle: times.idle,
            heard: times.heard,
            newest: times.newest,
            held: held.len(),
            first_held: held.peek().map(lane::Held::time),
        })
    }

    /// How many events have been rejected as late.
    pub fn late_events(&self) -> u64 {
        self.timing.as_ref().map_or(0, |timing| timing.late)
    }

    /// Lets all the events happen that wait in one app, or in every app.
    pub(super) fn release(&mut self, app: Option<&str>) -> Result<(), Failed> {
        for lane in self.timing.iter_mut().flat_map(|timing| &mut timing.lanes) {
            if app.is_none_or(|app| app == lane.app) {
                let mut released = Released::default();
                released.release(lane, i64::MAX);
                released.play(&mut self.runtime)?;
                lane.times.watermark = self.runtime.now(Some(&lane.app)).unwrap_or(Clock::UNSET);
            }
        }
        Ok(())
    }

    /// Gives a lane to each app that is on event time now, and takes it from each that no longer is.
    pub(super) fn survey_streams(&mut self) -> Result<(), Failed> {
        self.timing.as_mut().map_or(Ok(()), |timing| timing.survey(&mut self.runtime))
    }
}
