//! Notices input that runs without a fault, but probably not as its writer meant.
//!
//! It looks at segments on their way to the host, and changes none of them. [`unseen`](super::unseen) does the like for
//! decoded files; the events of a log are still text here, so only the first of each stream are looked into.

use std::collections::{BTreeMap, BTreeSet};

use weir_operators::clause::same_letters;
use weir_operators::data::{Cell, Clock, Name, Rest, descend, inside};
use weir_operators::dataflow::Failed;
use weir_operators::expr::function::time::EPOCH_SECONDS;
use weir_operators::relational::ROWTIME;

use crate::catalog::Dialect;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Entry, Host, Segment};
use crate::runtime::{Arrivals, Line, Part};

/// How many events of a stream are searched for the fields that the programs read.
const MOST_SEARCHED: usize = 100_000;

/// What has been noticed so far.
#[derive(Default)]
pub(super) struct Doubts {
    /// The greatest time so far.
    newest: Option<i64>,
    /// The first time that reads better as epoch seconds, and its line.
    in_seconds: Option<(i64, Line)>,
    /// The first line whose time the clock had passed, and how many there are.
    past: Option<(Line, u64)>,
    /// For each variable that began as a number, the first line that gives it text.
    retyped: BTreeMap<Name, Line>,
    /// The fields that some event has.
    present: BTreeSet<Name>,
    /// By each name that a log has for a stream.
    searches: BTreeMap<Name, Search>,
}

/// The search of one stream's events for fields.
#[derive(Default)]
struct Search {
    events: usize,
    absent: Vec<Name>,
    /// The fields of the first event.
    sample: Vec<Name>,
}

impl Doubts {
    /// Looks at the times and the assignments of a segment that is about to happen.
    pub fn note(&mut self, host: &Host, Segment { arrivals, entries }: &Segment, is_log: bool) {
        // Files have been merged by time, so a segment's first and last events say all that its others would.
        if let Some(&first) = arrivals.times.as_deref().and_then(<[i64]>::first) {
            self.note_unit(first, || line_of(arrivals, 0));
        }
        let mut done = if is_log { 0 } else { arrivals.len.saturating_sub(1) };
        for entry in entries {
            self.note_events(arrivals, done..entry.before);
            done = done.max(entry.before);
            // Nothing runs at the wrong time for a late tick, which a server's log can have.
            let is_idle =
                |time| matches!(&entry.command, Command::Tick(app) if app.is_some() || self.newest > Some(time));
            if let Some(time) = entry.time.filter(|&time| !is_idle(time)) {
                self.note_time(time, || entry.line.clone());
            }
            self.note_assignment(host, entry);
        }
        self.note_events(arrivals, done..arrivals.len);
    }

    fn note_events(&mut self, arrivals: &Arrivals, numbers: std::ops::Range<usize>) {
        let Some(times) = &arrivals.times else { return };
        for number in numbers.filter(|&number| times[number] != Clock::UNSET) {
            self.note_time(times[number], || line_of(arrivals, number));
        }
    }

    #[inline]
    fn note_unit(&mut self, time: i64, line: impl Fn() -> Option<Line>) {
        if self.in_seconds.is_none() && EPOCH_SECONDS.contains(&time) {
            self.in_seconds = line().map(|line| (time, line));
        }
    }

    #[inline]
    fn note_time(&mut self, time: i64, line: impl Fn() -> Option<Line>) {
        self.note_unit(time, &line);
        match &mut self.past {
            _ if self.newest <= Some(time) => self.newest = Some(time),
            Some((_, count)) => *count += 1,
            None => self.past = line().map(|line| (line, 1)),
        }
    }

    fn note_assignment(&mut self, host: &Host, Entry { command, line, .. }: &Entry) {
        let (Command::Set(set), Some(line)) = (command, line) else { return };
        for (name, value) in &set.values {
            if let Some(Cell::Str(_)) = value.as_ref().map(|value| value.cell())
                && !self.retyped.contains_key(name)
                && let Ok((_, variable)) = host.runtime.catalog().find_variable(set.app.as_deref(), name)
                && variable.initial.cell().as_f64().is_some()
            {
                self.retyped.insert(name.clone(), line.clone());
            }
        }
    }

    /// Searches events of a log, which have just happened, for the fields that no event has had yet.
    pub fn search(&mut self, host: &mut Host, parts: &[Part]) -> Result<(), Failed> {
        for Part { stream, batch, .. } in parts {
            let search = self.searches.entry(stream.clone()).or_default();
            let Some(rest) = batch.rest.as_ref().filter(|_| search.events < MOST_SEARCHED) else { continue };
            let graph = host.runtime.graph()?.clone();
            let Ok((app, found)) = host.runtime.find_stream(stream) else { continue };
            let needed = graph.needs_of(&app.full_name(&found.name)).into_iter().flat_map(|needs| &needs.fields);
            search.absent =
                needed.filter(|field| *field != ROWTIME && !self.present.contains(*field)).cloned().collect();
            search.look_into(rest, batch.len(), app.dialect == Dialect::Sql, &mut self.present);
        }
        Ok(())
    }

    /// What there is to say at the end of the input.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let at =
            |Line { file, number }: &Line, message| Diagnostic::warning(format!("{file}, line {number}: {message}"));
        let mut warnings = Vec::new();
        if let Some((time, line)) = self.in_seconds.as_ref().filter(|_| self.newest > Some(10 * EPOCH_SECONDS.end)) {
            let message = format!("the time {time} is in 1970, decades before other times of this run");
            warnings.push(at(line, message).hint("times are epoch milliseconds, not seconds"));
        }
        if let Some((line, count)) = &self.past {
            let message = format!("the clock had passed this line's time, and did not go back ({count} such in all)");
            let hint =
                "a log runs as written; to sort events by a field, give their stream @config(time=..., lateness=...)";
            warnings.push(at(line, message).hint(hint));
        }
        for (name, line) in &self.retyped {
            let message = format!("`{name}` began as a number, and is given text");
            warnings.push(at(line, message).hint("text is neither less nor greater than a number"));
        }
        for (stream, Search { events, absent, sample }) in &self.searches {
            let which =
                if *events < MOST_SEARCHED { "no event".into() } else { format!("none of the first {events} events") };
            warnings.extend(absent.iter().filter(|field| !self.present.contains(*field)).map(|field| {
                Diagnostic::warning(format!("{which} of {stream} has the field `{field}`"))
                    .suggest(field, sample.iter().map(Name::as_str))
            }));
        }
        warnings
    }
}

impl Search {
    /// Moves the fields that one of `len` events has from `absent` to `present`.
    fn look_into(&mut self, events: &Rest, len: usize, any_case: bool, present: &mut BTreeSet<Name>) {
        for row in 0..len.min(MOST_SEARCHED - self.events) {
            if self.absent.is_empty() {
                return;
            }
            events.visit(row, &mut |field, cell| {
                let has = |wanted: &mut Name| match inside(wanted, field) {
                    Some(tail) => !descend(cell, tail).is_null(),
                    None => wanted == field || any_case && same_letters(wanted, field),
                };
                present.extend(self.absent.extract_if(.., has));
                self.sample.extend((self.events == 0).then(|| field.into()));
            });
            self.events += 1;
        }
    }
}

fn line_of(arrivals: &Arrivals, number: usize) -> Option<Line> {
    arrivals.parts.iter().find_map(|part| {
        let (row, (file, lines)) = (part.batch.positions.binary_search(&(number as u64)).ok()?, part.origin.as_ref()?);
        Some(Line { file: file.clone(), number: lines.get(row) })
    })
}
