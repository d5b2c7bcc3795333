//! The clocks, and the changes that wait for them. Apps share the first clock, unless they have their own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_operators::control::Setting;
use weir_operators::data::{Buffer, Clock, Epoch, Name, ascends};
use weir_operators::port::Term;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<Dial>")]
pub(super) struct Clocks(Vec<Dial>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Dial {
    app: Name,
    /// The time before the open epoch.
    before: i64,
    /// The time at each position of the open epoch, as far as the last one at which it moved.
    ticks: Buffer<i64>,
    /// For each time, the groups of settings that are due then, in the order in which they were scheduled.
    schedule: BTreeMap<i64, Vec<Vec<Setting>>>,
    /// The time for changes that have none of their own.
    date: i64,
}

impl Dial {
    fn new(app: Name) -> Dial {
        Dial { app, before: Clock::UNSET, ticks: Buffer::default(), schedule: BTreeMap::new(), date: Clock::UNSET }
    }

    fn now(&self) -> i64 {
        self.ticks.last().copied().unwrap_or(self.before)
    }

    fn close(&mut self, epoch: &Epoch) -> Clock {
        let (now, len) = (self.now(), (epoch.positions.end - epoch.positions.start) as usize);
        if (1..len).contains(&self.ticks.len()) {
            self.ticks.edit(|ticks| ticks.resize(len, now));
        }
        let (before, ticks) = (std::mem::replace(&mut self.before, now), std::mem::take(&mut self.ticks));
        Clock { first: epoch.positions.start, before, ticks }
    }
}

impl Default for Clocks {
    fn default() -> Self {
        Clocks(vec![Dial::new(Name::default())])
    }
}

impl TryFrom<Vec<Dial>> for Clocks {
    type Error = &'static str;

    fn try_from(dials: Vec<Dial>) -> Result<Clocks, Self::Error> {
        let has_shared = dials.first().is_some_and(|shared| shared.app.is_empty());
        if has_shared { Ok(Clocks(dials)) } else { Err("the shared clock is missing") }
    }
}

impl Clocks {
    /// The index of the shared clock.
    pub const SHARED: usize = 0;

    /// The index of an app's clock.
    pub fn index(&self, app: Option<&str>) -> usize {
        app.and_then(|app| self.0.iter().position(|dial| dial.app == app)).unwrap_or(Clocks::SHARED)
    }

    pub fn now(&self, app: Option<&str>) -> Option<i64> {
        Some(self.0[self.index(app)].now()).filter(|&now| now != Clock::UNSET)
    }

    pub fn is_before(&self, clock: usize, time: i64) -> bool {
        self.0[clock].now() < time
    }

    pub fn separate(&mut self, app: &Name) {
        if self.index(Some(app)) == Clocks::SHARED {
            self.0.push(Dial::new(app.clone()));
        }
    }

    /// Puts an app on the shared clock again, and returns the changes that waited for its own.
    pub fn share(&mut self, app: &str) -> impl Iterator<Item = Vec<Setting>> + use<> {
        let own = Some(self.index(Some(app))).filter(|&clock| clock != Clocks::SHARED);
        own.map(|clock| self.0.remove(clock).schedule).unwrap_or_default().into_values().flatten()
    }

    pub fn date_changes(&mut self, app: &str, time: i64) {
        let clock = self.index(Some(app));
        self.0[clock].date = time;
    }

    /// An app's name and the time for a change to it, if it has a clock of its own and that time is not now.
    pub fn date_of(&self, app: &Name) -> Option<(Name, i64)> {
        let own = self.0[1..].iter().find(|dial| dial.app == *app);
        own.filter(|dial| dial.date > dial.now()).map(|dial| (dial.app.clone(), dial.date))
    }

    /// Whether a change to some app would have to wait.
    pub fn any_date(&self) -> bool {
        self.0[1..].iter().any(|dial| dial.date > dial.now())
    }

    /// The app for whose own clock an `earlier` change waits, and the time for one that must follow it.
    pub fn date_behind(&self, earlier: impl Fn(&Setting) -> bool) -> Option<(Name, i64)> {
        let waits = |dial: &&Dial| dial.schedule.values().flatten().flatten().any(&earlier);
        self.0[1..].iter().find(waits).map(|dial| (dial.app.clone(), dial.date))
    }

    /// The changes that wait for a clock, each with its time, soonest first.
    pub fn scheduled(&self, clock: usize) -> impl Iterator<Item = (i64, &Setting)> {
        self.0[clock].schedule.iter().flat_map(|(&time, groups)| groups.iter().flatten().map(move |one| (time, one)))
    }

    /// Forgets an app's clock, and the changes scheduled for the variables and ports that it `owns`.
    pub fn remove(&mut self, app: &Name, owns: impl Fn(&str) -> bool) {
        self.0.retain(|dial| dial.app != *app || dial.app.is_empty());
        for settings in self.0.iter_mut().flat_map(|dial| dial.schedule.values_mut()).flatten() {
            settings.retain(|it| !owns(Term::row(it).map_or(&it.variable, |(_, port)| port)));
        }
    }

    pub fn schedule(&mut self, app: Option<&str>, time: i64, settings: Vec<Setting>) {
        let clock = self.index(app);
        self.0[clock].schedule.entry(time).or_default().push(settings);
    }

    /// The time of the first change that waits for a clock.
    pub fn next_due(&self, clock: usize) -> Option<i64> {
        self.0[clock].schedule.keys().next().copied()
    }

    /// The next stop on a clock's way to `time`, and the settings that are due there.
    pub fn take_due(&mut self, clock: usize, time: i64) -> (i64, Vec<Vec<Setting>>) {
        let due = self.0[clock].schedule.first_entry().filter(|first| *first.key() <= time);
        due.map_or((time, Vec::new()), |due| due.remove_entry())
    }

    /// Moves a clock to each of `times` in turn, at the positions from `offset` within the open epoch. They may be
    /// known to be `in_order`.
    pub fn tick(&mut self, clock: usize, offset: usize, times: Buffer<i64>, in_order: bool) {
        let dial = &mut self.0[clock];
        let mut now = dial.now();
        if offset == 0 && times.first() >= Some(&now) && (in_order || ascends(&times)) {
            return dial.ticks = times;
        }
        dial.ticks.edit(|ticks| {
            ticks.resize(offset, now);
            ticks.extend(times.iter().map(|&time| {
                now = now.max(time);
                now
            }));
        });
    }

    /// Gives a finished epoch its clocks.
    pub fn close(&mut self, epoch: &mut Epoch) {
        epoch.clock = self.0[Clocks::SHARED].close(epoch);
        epoch.app_clocks = self.0[1..].iter_mut().map(|dial| (dial.app.clone(), dial.close(epoch))).collect();
    }
}
