//! Counts each candidate's rows, and those that it has more or fewer of than candidate 0.
//!
//! Equal events may come at any distance from each other, so each row is entered in a ledger as 96 bits of its
//! fingerprint and its span. Read in order, the entries for one event are together.

use std::collections::BTreeMap;
use std::io;

use weir_operators::candidate::{Span, fingerprint};
use weir_operators::data::{Cell, Events, Name, key_hash};

use super::ledger::{self, Ledger};
use super::{Candidate, Observer, Outcome, Output, Totals};
use crate::run::Error;

pub(super) struct Tally {
    count: u32,
    /// The rows of each stream, by its full name, with its label.
    rows: BTreeMap<Name, (Name, Totals)>,
    ledger: Ledger,
}

fn entry(event: u128, span: Span) -> u128 {
    event << 32 | u128::from(span.start << 16 | span.end)
}

fn event_and_span(entry: u128) -> (u128, Span) {
    (entry >> 32, entry as u32 >> 16..(entry as u16).into())
}

impl Observer for Tally {
    fn observe(&mut self, outputs: &[Output<'_>]) -> Result<(), Error> {
        for output in outputs.iter().filter(|output| output.counts) {
            let (events, stream) = (Events::new(output.batch, output.shape), key_hash(0, Cell::Str(output.stream)));
            let new = || (output.label.clone(), Totals::new(self.count));
            let (_, rows) = self.rows.entry(output.stream.clone()).or_insert_with(new);
            for row in 0..output.batch.len() {
                let span = output.span(row);
                rows.add(span.clone(), 1);
                // A row that all have makes no difference between any two.
                if span != (0..self.count) {
                    let event = fingerprint(&events, row) ^ u128::from(stream);
                    self.ledger.add(entry(event, span)).map_err(ledger::failure)?;
                }
            }
        }
        Ok(())
    }
}

impl Tally {
    pub fn new(count: u32) -> Tally {
        Tally { count, rows: BTreeMap::new(), ledger: Ledger::default() }
    }

    pub fn outcomes(self, candidates: &[Candidate]) -> io::Result<Vec<Outcome>> {
        let mut differences =
            Differences { gained: Totals::new(self.count), lost: Totals::new(self.count), edges: Vec::new() };
        let mut last = None;
        self.ledger.read(|entry, times| {
            let (event, span) = event_and_span(entry);
            if last.replace(event) != Some(event) {
                differences.close(self.count);
            }
            differences.edges.extend([(span.start, times.into()), (span.end, -i64::from(times))]);
        })?;
        differences.close(self.count);
        let (gained, lost) = (differences.gained.counts(), differences.lost.counts());
        let rows: Vec<_> = self.rows.into_values().map(|(label, rows)| (label, rows.counts())).collect();
        let outcome = |(index, candidate): (usize, &Candidate)| Outcome {
            values: candidate.clone(),
            rows: rows.iter().map(|(_, counts)| counts[index]).sum(),
            gained: gained[index],
            lost: lost[index],
            streams: rows.iter().map(|(label, counts)| (label.clone(), counts[index])).collect(),
        };
        Ok(candidates.iter().enumerate().map(outcome).collect())
    }
}

struct Differences {
    gained: Totals,
    lost: Totals,
    /// For the event in hand: the candidates at which the number of its copies changes, and by how much.
    edges: Vec<(u32, i64)>,
}

impl Differences {
    /// Compares how many copies of the event in hand each of `count` candidates has with how many candidate 0 has.
    fn close(&mut self, count: u32) {
        self.edges.sort_unstable();
        let present: i64 = self.edges.iter().take_while(|(at, _)| *at == 0).map(|(_, change)| change).sum();
        let (mut from, mut copies) = (0, 0);
        for (at, change) in self.edges.drain(..).chain([(count, 0)]) {
            let totals = if copies > present { &mut self.gained } else { &mut self.lost };
            totals.add(from..at, present.abs_diff(copies));
            (from, copies) = (at, copies + change);
        }
    }
}
