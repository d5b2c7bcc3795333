//! `ALTER PUMP`, `ALTER SESSION` and transactions. A statement, or a whole transaction, is one position.

use std::collections::{BTreeMap, BTreeSet};

use weir_operators::control::Setting;
use weir_operators::data::Name;

use super::Run;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::pumps::{Change, setting};
use crate::sql::syntax::{Alteration, Assignment, Pumps};

/// The settings of changes, by their time and then by the schema whose clock dates them.
type Timetable = BTreeMap<(Option<i64>, Name), Vec<Setting>>;

/// Refuses the names of settings that other systems have, so that none is taken for a variable that does nothing.
pub(super) fn check_names(assignments: &[Assignment]) -> Outcome<()> {
    let is_setting = |name: &Name| name.get(..11).is_some_and(|start| start.eq_ignore_ascii_case("checkpoint."));
    assignments.iter().find(|assignment| is_setting(&assignment.name)).map_or(Ok(()), |assignment| {
        let mistake = Mistake::unsupported(format!("the setting `{}`", assignment.name.to_lowercase()));
        Err(assignment
            .place(mistake.hint("`weir serve` checkpoints all pumps together, and `weir run` needs no checkpoint")))
    })
}

impl Assignment {
    /// Places a mistake at it.
    pub(super) fn place(&self, mistake: Mistake) -> Mistake {
        self.span.clone().into_iter().fold(mistake, Mistake::at)
    }
}

impl Run<'_> {
    pub(super) fn alter_session(&mut self, assignments: Vec<Assignment>) -> Outcome<()> {
        check_names(&assignments)?;
        for Assignment { name, value, .. } in assignments {
            match value {
                Some(value) => self.session.variables.insert(name, value),
                None => self.session.variables.remove(&name),
            };
        }
        Ok(())
    }

    pub(super) fn alter_pumps(&mut self, list: &[Pumps], alteration: Alteration, at: Option<i64>) -> Outcome<()> {
        let (pumps, schema, mut numbers) = (&self.database.pumps, self.session.schema(), BTreeSet::new());
        for item in list {
            match item {
                Pumps::One(reference) => numbers.extend([self.find_pump(reference)?]),
                Pumps::All(written) => {
                    let schema = written.as_ref().unwrap_or(&schema);
                    self.database.definitions.check_schema(schema)?;
                    numbers.extend(
                        pumps.listed().filter(|(_, pump)| pump.name.schema == *schema).map(|(number, _)| number),
                    );
                }
            }
        }
        self.change(Change { pumps: numbers.into_iter().collect(), alteration, at })
    }

    /// Makes a change, or adds it to the open transaction.
    pub(super) fn change(&mut self, change: Change) -> Outcome<()> {
        if self.session.transaction.is_none() {
            return self.apply(vec![change], Vec::new());
        }
        self.rehearse(std::slice::from_ref(&change))?;
        self.session.transaction.get_or_insert_default().changes.push(change);
        Ok(())
    }

    pub(super) fn begin(&mut self) -> &'static str {
        if self.session.transaction.is_some() {
            self.warn(Mistake::warning("a transaction is open already"));
        }
        self.session.transaction.get_or_insert_default();
        "BEGIN"
    }

    pub(super) fn end_transaction(&mut self, commits: bool) -> Outcome<()> {
        match self.session.transaction.take() {
            None => self.warn(Mistake::warning("no transaction is open")),
            Some(transaction) if commits && transaction.failed => {
                return Err(Mistake::new("the transaction is rolled back, because a statement in it was refused"));
            }
            Some(transaction) if commits => self.apply(transaction.changes, Vec::new())?,
            Some(_) => {}
        }
        Ok(())
    }

    /// Makes or schedules changes, or none of them. Settings of other apps can go `along` at the same position.
    pub(super) fn apply(&mut self, changes: Vec<Change>, along: Vec<Setting>) -> Outcome<()> {
        let mut timetable = self.rehearse(&changes)?;
        if let Some(mut first) = timetable.first_entry() {
            first.get_mut().extend(along);
        }
        self.database.history.begin();
        for change in changes {
            for pump in change.pumps.iter().filter_map(|number| self.database.pumps.all.get(number)) {
                self.database.history.note_assignments(change.at, &pump.name, &change.alteration);
            }
            if matches!(change.alteration, Alteration::Stop) {
                self.announce_stop(&change.pumps, change.at);
            }
            match change.at {
                None => self.record(&change, None),
                Some(time) => self.postpone(&change, time),
            }
            self.advise(&change.pumps, &change.alteration);
        }
        self.news
            .changes
            .extend(timetable.into_iter().map(|((at, schema), settings)| (at.map(|time| (schema, time)), settings)));
        self.catch_up();
        Ok(())
    }

    /// The settings that changes would make, or why they cannot be made.
    fn rehearse(&self, changes: &[Change]) -> Outcome<Timetable> {
        let mut altered = BTreeMap::new();
        for Change { pumps, alteration, at } in changes {
            if let Alteration::Set(assignments) = alteration {
                check_names(assignments)?;
            }
            for (number, pump) in
                pumps.iter().filter_map(|number| Some((*number, self.database.pumps.all.get(number)?)))
            {
                let now = self.now(&pump.name.schema);
                if let Some((time, now)) = at.zip(now).filter(|(time, now)| time < now) {
                    return Err(Mistake::new(format!("the time {time} is past: the clock is at {now}")));
                }
                let (pump, alterations) =
                    altered.entry((*at, number)).or_insert_with(|| (pump.clone(), Vec::<&Alteration>::new()));
                pump.alter(alteration, at.or(now).unwrap_or(0));
                alterations.push(alteration);
            }
        }
        let mut timetable = Timetable::new();
        for ((at, number), (pump, alterations)) in altered {
            let assignments = || alterations.iter().flat_map(|alteration| alteration.assignments());
            let with_state = alterations.iter().any(|alteration| !matches!(alteration, Alteration::Set(_)));
            let (compiled, settings) = (
                self.database.pumps.compiled(pump.template),
                timetable.entry((at, pump.name.schema.clone())).or_default(),
            );
            let made = pump.settings(
                (number, compiled),
                |name| assignments().any(|known| known.name == *name),
                with_state,
                settings,
            );
            made.map_err(|cause| {
                Mistake::new(format!("{} {}: {cause}", self.database.pumps.kind(number), pump.name))
                    .hint("the old value stands")
            })?;
        }
        Ok(timetable)
    }

    /// Lets the rows that pumps hold back only for the others of their time leave, just before the pumps stop.
    pub(super) fn announce_stop(&mut self, numbers: &[u32], at: Option<i64>) {
        let mut by_schema: BTreeMap<Name, Vec<Setting>> = BTreeMap::new();
        for (number, pump) in numbers.iter().filter_map(|number| Some((*number, self.database.pumps.all.get(number)?)))
        {
            if let Some(stopping) = &self.database.pumps.compiled(pump.template).stopping {
                by_schema.entry(pump.name.schema.clone()).or_default().push(setting(
                    stopping,
                    number,
                    Some(true.into()),
                ));
            }
        }
        self.news
            .changes
            .extend(by_schema.into_iter().map(|(schema, settings)| (at.map(|time| (schema, time)), settings)));
    }

    /// Makes a change in the database, at its own time or else at that of each pump's clock.
    fn record(&mut self, change: &Change, time: Option<i64>) {
        for number in &change.pumps {
            let Some(pump) = self.database.pumps.all.get_mut(number) else { continue };
            let time = time.or_else(|| self.runtime.now(Some(&pump.name.schema)));
            pump.alter(&change.alteration, time.unwrap_or(0));
            self.database.history.note_alteration(time, &pump.name, &change.alteration);
        }
    }

    fn postpone(&mut self, change: &Change, time: i64) {
        let (pumps, mut by_schema) = (&mut self.database.pumps, BTreeMap::<Name, Vec<u32>>::new());
        for (number, pump) in change.pumps.iter().filter_map(|number| Some((*number, pumps.all.get(number)?))) {
            by_schema.entry(pump.name.schema.clone()).or_default().push(number);
        }
        for (schema, numbers) in by_schema {
            let part = Change { pumps: numbers, alteration: change.alteration.clone(), at: change.at };
            pumps.scheduled.entry(schema).or_default().entry(time).or_default().push(part);
        }
    }

    /// Records the scheduled changes whose time has come. The runtime has made them by itself.
    pub(super) fn catch_up(&mut self) {
        let mut due = Vec::new();
        self.database.pumps.scheduled.retain(|schema, waiting| {
            let now = self.runtime.now(Some(schema));
            due.extend(waiting.extract_if(..=now.unwrap_or(i64::MIN), |_, _| true));
            !waiting.is_empty()
        });
        due.sort_by_key(|(time, _)| *time);
        for (time, changes) in due {
            self.database.history.begin();
            changes.iter().for_each(|change| self.record(change, Some(time)));
        }
    }

    /// Schedules again the changes that wait for the pumps of a template, which may now read other variables.
    pub(super) fn reschedule(&mut self, template: u32) -> Outcome<()> {
        let pumps = &self.database.pumps;
        let is_member = |number: &u32| pumps.all.get(number).is_some_and(|pump| pump.template == template);
        let waiting = pumps.scheduled.values().flat_map(BTreeMap::values).flatten();
        let own = waiting
            .map(|change| Change { pumps: change.pumps.iter().copied().filter(is_member).collect(), ..change.clone() });
        let timetable = self.rehearse(&own.collect::<Vec<_>>())?;
        self.news
            .changes
            .extend(timetable.into_iter().map(|((at, schema), settings)| (at.map(|time| (schema, time)), settings)));
        Ok(())
    }

    /// Warns of a variable that is set but that none of the pumps reads, and of one that a started pump lacks.
    pub(super) fn advise(&mut self, numbers: &[u32], alteration: &Alteration) {
        let (pumps, mut warnings) = (&self.database.pumps, Vec::new());
        let all = numbers.iter().filter_map(|number| pumps.all.get(number));
        let all: Vec<_> = all.map(|pump| (pump, pumps.compiled(pump.template))).collect();
        let named = || all.iter().copied();
        let is_read =
            |name: &str| named().any(|(_, query)| query.reads_option(name) || self.database.steers_source(query, name));
        for assignment in alteration.assignments().iter().filter(|one| !is_read(&one.name)) {
            let read: BTreeSet<_> =
                named().flat_map(|(_, query)| &query.reads).map(|read| read.option.as_str()).collect();
            let warning = Mistake::warning(format!("no pump that is named here reads `{}`", assignment.name));
            warnings.push(assignment.place(with_nearest(warning, &assignment.name, read)));
        }
        let lacking = named().filter(|_| matches!(alteration, Alteration::Start)).find_map(|(pump, query)| {
            query.reads.iter().find(|read| pump.option(&read.option).is_none()).map(|read| (pump, &read.option))
        });
        if let Some((pump, name)) = lacking {
            let warning =
                Mistake::warning(format!("the pump {} starts with `{name}` unset, which reads as NULL", pump.name));
            let warning = warning
                .hint("a pump does not inherit the variables of a session: give it OPTIONS, or ALTER PUMP ... SET");
            warnings.push(warning.suggest(name, pump.options.iter().map(|(known, _)| known.as_str())));
        }
        warnings.into_iter().for_each(|warning| self.warn(warning));
    }
}

/// Hints at the nearest of the variables that are `read`, or else at them all.
pub(super) fn with_nearest(mistake: Mistake, name: &str, read: BTreeSet<&str>) -> Mistake {
    let some: Vec<_> = read.iter().take(10).copied().collect();
    if read.is_empty() {
        mistake
    } else {
        mistake.hint(format!("the variables that are read: {}", some.join(", "))).suggest(name, read)
    }
}
