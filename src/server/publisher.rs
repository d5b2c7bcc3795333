//! The thread that turns deliveries into retained output, and says how far that may be read.
//!
//! The engine's positions differ from run to run, so rows are given those of the journal: the sequencer leaves a
//! [`Mark`] wherever it starts on another step. Its other [`Note`]s wait here for the epochs that came before them.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use weir_operators::data::{Events, Name, Path};
use weir_operators::dataflow::Delivery;

use super::Server;
use super::history::{CHANGES, Change, UPDATES};
use super::sequencer::Message;
use crate::format::json_event;
use crate::journal::{self, Extent, SavedOutput, start_line};

/// How many rows are encoded before they are handed to the output.
const ROWS_AT_ONCE: usize = 2048;

/// From an engine position on, rows belong to these journal positions, one each, and then all to the last.
#[derive(Clone)]
pub(super) struct Mark {
    pub engine: u64,
    pub positions: Range<u64>,
}

/// What the sequencer and the publisher both write and read.
#[derive(Default)]
pub(super) struct Board {
    pub marks: Vec<Mark>,
    /// The first deadline of each app, as of the last delivery.
    pub deadlines: BTreeMap<Name, i64>,
}

pub(super) type SharedBoard = Arc<Mutex<Board>>;

pub(super) enum Post {
    Delivery(Delivery),
    /// Something to do once this many epochs have been delivered.
    Note(usize, Note),
    /// The deliveries from now on are those of another host, with this board.
    NewHost(SharedBoard),
    Stop,
}

pub(super) enum Note {
    /// Lines of the history, how many they are, and their position.
    History(Vec<u8>, usize, u64),
    /// The journal is on disk up to this position. The oldest request since the last such note came at that moment.
    Durable(u64, Option<Instant>),
    /// A checkpoint wants to know how much output there is.
    Save(Sender<Result<SavedOutput, journal::Error>>),
    /// Up to the next `Durable`, the rows are made again from when each stream had so many.
    Rewind(BTreeMap<Name, u64>),
}

pub(super) struct Publisher {
    server: Server,
    board: SharedBoard,
    marks: VecDeque<Mark>,
    notes: VecDeque<(usize, Note)>,
    delivered: usize,
    lines: Vec<u8>,
    /// For each stream, how many of the coming rows the output has already.
    repeats: BTreeMap<Name, u64>,
}

impl Publisher {
    pub fn new(server: Server, board: SharedBoard) -> Publisher {
        let (marks, notes, lines, repeats) = Default::default();
        Publisher { server, board, marks, notes, delivered: 0, lines, repeats }
    }

    pub fn run(mut self, posts: &Receiver<Post>) {
        for post in posts {
            match post {
                Post::Delivery(delivery) => self.publish(delivery),
                Post::Note(epochs, note) => self.notes.push_back((epochs, note)),
                Post::NewHost(board) => self = Publisher::new(self.server, board),
                Post::Stop => return,
            }
            while let Some((_, note)) = self.notes.pop_front_if(|(epochs, _)| *epochs <= self.delivered) {
                self.act_on(note);
            }
        }
    }

    fn act_on(&mut self, note: Note) {
        let shared = &self.server.0;
        match note {
            Note::History(lines, count, position) => {
                if pass_over(&mut self.repeats, &CHANGES, count) < count {
                    shared.output.append(&CHANGES, &lines, count, position);
                }
            }
            Note::Rewind(before) => {
                let since = |(stream, extent): (Name, Extent)| {
                    let rows = extent.rows.saturating_sub(before.get(&stream).copied().unwrap_or(0));
                    (stream, rows)
                };
                self.repeats = shared.output.extents().into_iter().map(since).collect();
            }
            Note::Durable(position, oldest) => {
                self.repeats.clear();
                shared.visible.send_replace(position);
                oldest.into_iter().for_each(|oldest| shared.metrics.visible.record([oldest.elapsed()]));
            }
            Note::Save(reply) => {
                // The stream of a connection's query is of no use to anyone once it has been cancelled.
                let graph = self.server.outline().graph.clone();
                let removed = shared.output.remove(|name| name.contains("._query_") && !graph.exits.contains_key(name));
                _ = reply.send(removed.and_then(|()| shared.output.save()));
            }
        }
    }

    fn publish(&mut self, mut delivery: Delivery) {
        let mut board = self.board.lock();
        self.marks.extend(board.marks.drain(..));
        if board.deadlines != delivery.deadlines {
            board.deadlines = std::mem::take(&mut delivery.deadlines);
            _ = self.server.tell(Message::Wake);
        }
        drop(board);
        for (stream, batch) in &delivery.streams {
            if let Some(shape) = delivery.graph.shape_of(stream) {
                let events = Events::new(batch, shape);
                self.append(stream, &batch.positions, |row, position, lines| {
                    start_line(lines, position);
                    json_event(&events, row, lines);
                    lines.extend_from_slice(b"}\n");
                });
            }
        }
        // The sequencer has told the history of those that came from outside.
        delivery.changes.retain(|change| change.stamp.path != Path::input());
        let positions: Vec<_> = delivery.changes.iter().map(|change| change.stamp.position).collect();
        self.append(&UPDATES, &positions, |row, position, lines| {
            Change { origin: "query", ..Change::default() }
                .of_setting(&delivery.changes[row].setting)
                .write(position, lines);
        });
        let end = delivery.epoch().positions.end;
        self.marks.drain(..self.marks.partition_point(|mark| mark.engine <= end).saturating_sub(1));
        self.delivered += 1;
    }

    /// Adds a line for each of some ascending engine positions. `write` is given the row and its journal position.
    fn append(&mut self, stream: &Name, positions: &[u64], mut write: impl FnMut(usize, u64, &mut Vec<u8>)) {
        let (mut marks, mut mark) = (self.marks.iter().peekable(), &Mark { engine: 0, positions: 0..1 });
        let known = pass_over(&mut self.repeats, stream, positions.len());
        for (chunk, first_row) in positions[known..].chunks(ROWS_AT_ONCE).zip((known..).step_by(ROWS_AT_ONCE)) {
            let mut position = 0;
            self.lines.clear();
            for (&engine, row) in chunk.iter().zip(first_row..) {
                while let Some(next) = marks.next_if(|next| next.engine <= engine) {
                    mark = next;
                }
                position = (mark.positions.start + (engine - mark.engine)).min(mark.positions.end - 1);
                write(row, position, &mut self.lines);
            }
            self.server.output().append(stream, &self.lines, chunk.len(), position);
        }
    }
}

/// How many of the next `count` rows of a stream are repeats.
fn pass_over(repeats: &mut BTreeMap<Name, u64>, stream: &Name, count: usize) -> usize {
    let Some(left) = repeats.get_mut(stream) else { return 0 };
    let passed = (*left).min(count as u64);
    *left -= passed;
    passed as usize
}
