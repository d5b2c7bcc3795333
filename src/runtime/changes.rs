//! Changes that users make: at once, at a time of their choosing, or just after the newest event.

use weir_operators::control::Setting;
use weir_operators::data::Name;

use super::Runtime;

impl Runtime {
    /// Applies a user's settings, all at one position: now, or at the [date](Runtime::date_changes) of their app.
    pub fn change(&mut self, settings: Vec<Setting>) {
        match settings.first().and_then(|first| self.date_of(&first.variable)) {
            Some((app, time)) => self.schedule(Some(&app), time, settings),
            None => self.change_now(settings),
        }
    }

    /// Whether [`Runtime::change`] can differ from [`Runtime::change_now`].
    pub fn dates_changes(&self) -> bool {
        self.clocks.any_date()
    }

    /// The app that a variable or a port belongs to, and the time for a change to it, if that is not now.
    pub(super) fn date_of(&self, full_name: &str) -> Option<(Name, i64)> {
        self.clocks.date_of(&self.catalog.owner(full_name)?.name)
    }

    /// Like [`Runtime::change`], whatever the date.
    pub fn change_now(&mut self, mut settings: Vec<Setting>) {
        self.held.amend(&mut settings);
        self.note(None, &settings);
        self.set(settings);
    }

    /// Applies settings when an app's clock, or the shared one, reaches `time`: after the deadlines at that time, and
    /// before its events. The caller has made sure that the time is not past.
    pub fn schedule(&mut self, app: Option<&str>, time: i64, mut settings: Vec<Setting>) {
        self.held.amend(&mut settings);
        self.note(Some(time), &settings);
        match self.now(app) {
            Some(now) if now >= time => self.set(settings),
            _ => self.clocks.schedule(app, time, settings),
        }
    }

    /// Makes [`Runtime::change`] wait for `time`, for an app that has a clock of its own.
    pub fn date_changes(&mut self, app: &str, time: i64) {
        self.clocks.date_changes(app, time);
    }

    /// The settings that wait for an app's clock, or the shared one, each with its time, soonest first.
    pub fn scheduled(&self, app: Option<&str>) -> impl Iterator<Item = (i64, &Setting)> {
        self.clocks.scheduled(self.clocks.index(app))
    }

    /// The settings that users have made since the last call, each with its time if it was given one. They are kept
    /// only with [`Settings::report_changes`](weir_operators::dataflow::Settings::report_changes).
    pub fn take_changes(&mut self) -> Vec<(Option<i64>, Setting)> {
        self.noted.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Whether the settings that users make are kept for [`Runtime::take_changes`].
    pub fn reports_changes(&self) -> bool {
        self.noted.is_some()
    }

    pub(super) fn note(&mut self, time: Option<i64>, settings: &[Setting]) {
        if let Some(noted) = &mut self.noted {
            noted.extend(settings.iter().map(|setting| (time, setting.clone())));
        }
    }
}
