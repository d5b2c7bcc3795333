//! Gives events their positions.
//!
//! Events are *staged* in bulk and then *played* up to a number. Changes can be made between two plays without
//! cutting the batches: they only shift the positions of the events that follow.

use std::ops::Range;

use weir_operators::data::{Buffer, Clock, Origin, Places};
use weir_operators::dataflow::{Entering, Failed};
use weir_operators::expr::function::time::instant;

use super::clocks::Clocks;
use super::{Arrivals, Holder, Part, Runtime};

#[derive(Default)]
pub(super) struct Staged {
    arrivals: Arrivals,
    /// The number of the first event that has not been played.
    played: usize,
    /// The runs of played events that are not in the open epoch yet, each with its first position.
    runs: Vec<(Range<usize>, u64)>,
    /// For each clock that the events move, the time of each event. It is worked out again when the apps change.
    pub(super) times: Option<Vec<(usize, Buffer<i64>)>>,
}

impl Runtime {
    /// Sends events.
    pub fn send(&mut self, arrivals: Arrivals) -> Result<(), Failed> {
        let len = arrivals.len;
        self.stage(arrivals);
        self.play_to(len)
    }

    /// Readies events for [`Runtime::play_to`]. Those staged before have all been played.
    pub fn stage(&mut self, arrivals: Arrivals) {
        self.admit_played();
        self.staged = Staged { arrivals, ..Staged::default() };
    }

    /// Lets the staged events before number `end` happen.
    pub fn play_to(&mut self, end: usize) -> Result<(), Failed> {
        if self.staged.played >= end {
            return Ok(());
        }
        self.graph()?;
        let times = self.staged.times.take().unwrap_or_else(|| self.staged_times());
        while self.staged.played < end {
            let start = self.staged.played;
            let first_due = |(clock, times): &(usize, Buffer<i64>)| {
                let due = self.clocks.next_due(*clock)?;
                times[start..end].iter().position(|&time| time >= due)
            };
            let run = start..times.iter().filter_map(first_due).min().map_or(end, |offset| start + offset);
            if run.is_empty() {
                times.iter().try_for_each(|(clock, times)| self.advance_clock(*clock, times[start]))?;
                continue;
            }
            let first = self.take_positions(run.len());
            let offset = (first - self.open.epoch.positions.start) as usize;
            for (clock, times) in &times {
                let in_order = *clock == Clocks::SHARED && self.staged.arrivals.in_order;
                self.clocks.tick(*clock, offset, times.slice(run.clone()), in_order);
            }
            self.staged.played = run.end;
            self.staged.runs.push((run, first));
        }
        self.staged.times = Some(times);
        Ok(())
    }

    fn staged_times(&self) -> Vec<(usize, Buffer<i64>)> {
        let Arrivals { len, parts, times, .. } = &self.staged.arrivals;
        let mut own: Vec<(usize, Vec<i64>)> = Vec::new();
        for part in parts {
            let Ok((app, _)) = self.find_stream(&part.stream) else { continue };
            let played_back = |field| {
                let column = part.batch.column(field);
                (0..part.batch.len()).map(|row| instant(column.cell(row)).unwrap_or(Clock::UNSET)).collect()
            };
            let clock = self.clocks.index(Some(&app.name));
            let part_times = part.times.clone().or_else(|| app.playback.as_deref().map(played_back));
            let Some(part_times) = part_times.filter(|_| clock != Clocks::SHARED) else { continue };
            let known = own.iter().position(|(known, _)| *known == clock).unwrap_or_else(|| {
                own.push((clock, vec![Clock::UNSET; *len]));
                own.len() - 1
            });
            part.batch
                .positions
                .iter()
                .zip(&*part_times)
                .for_each(|(&number, &time)| own[known].1[number as usize] = time);
        }
        let shared = times.clone().map(|times| (Clocks::SHARED, times));
        shared.into_iter().chain(own.into_iter().map(|(clock, times)| (clock, times.into()))).collect()
    }

    /// Moves the events that have been played into the open epoch.
    pub(super) fn admit_played(&mut self) {
        let runs = std::mem::take(&mut self.staged.runs);
        let (Some((first, _)), Some((last, _))) = (runs.first(), runs.last()) else { return };
        let places: Places = runs.iter().map(|(run, first)| (run.start as u64..run.end as u64, *first)).collect();
        for Part { stream, batch, origin, holder, maker, .. } in &self.staged.arrivals.parts {
            let rows_before = |number: usize| batch.positions.partition_point(|&other| other < number as u64);
            let rows = rows_before(first.start)..rows_before(last.end);
            if rows.is_empty() {
                continue;
            }
            let (mut batch, places) = (batch.slice(rows.clone()), places.clone());
            if let Some((file, lines)) = origin {
                let (file, numbers, lines) = (file.clone(), batch.positions.clone(), lines.slice(rows));
                self.open.epoch.origins.push(Origin { file, numbers, places: places.clone(), lines });
            }
            let entry = self.graph.entries.get(stream).copied().map_or_else(
                || self.find_stream(stream).map(|(app, stream)| self.graph.entries[&app.full_name(&stream.name)]),
                Ok,
            );
            match (entry, holder) {
                (Ok(node), Holder::All) => self.open.events.push(Entering { node, batch, places, maker: *maker }),
                (Ok(node), Holder::This) => self.open.own_events.push(Entering { node, batch, places, maker: *maker }),
                (Ok(_), Holder::Other) => {}
                (Err(unknown), _) => {
                    batch.positions = places.positions(&batch.positions);
                    self.rejections.extend((0..batch.len()).map(|row| batch.rejection(row, unknown.brief())))
                }
            }
        }
    }
}
