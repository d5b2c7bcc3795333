//! The cursor of a sink: where it starts, how it moves, and who takes it over.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::context::{Context, Outcome};
use super::delivery::{Message, Parcel};
use super::intake::rejection;
use crate::journal::{Cursor, Start};
use crate::server::{Connector, Outline, Server, State, Submission};

/// How long a cursor may be behind what has been delivered, while deliveries succeed.
pub const SAVE_PERIOD: Duration = Duration::from_millis(200);

/// What a cursor holds besides its row.
#[derive(Serialize, Deserialize)]
pub struct Note {
    /// The random part of ids, which tells these rows from those of other streams and servers.
    pub series: u64,
    /// The write that a file sink was about to make.
    pub intent: Option<Intent>,
}

/// Says that the rows from the cursor's up to `end_row` may be in a file already, starting at `offset`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {
    pub path: PathBuf,
    pub offset: u64,
    pub end_row: u64,
}

/// How far a sink has got.
pub struct Progress<'a> {
    pub context: &'a Context,
    /// The first row that has not been delivered.
    pub row: u64,
    pub note: Note,
    /// When it first got ahead of the stored cursor, if it is.
    pub unsaved: Option<Instant>,
}

impl<'a> Progress<'a> {
    pub fn load(context: &'a Context) -> Outcome<Progress<'a>> {
        let cursor = context.server.output().cursors().remove(&context.connector.id).ok_or("it has no cursor")?;
        Ok(Progress { context, row: cursor.row, note: serde_json::from_slice(&cursor.note)?, unsaved: None })
    }

    /// Moves past the next parcels, which have been delivered.
    pub fn pass(&mut self, parcels: &[Parcel<'_>]) -> Outcome<()> {
        let rows: u64 = parcels.iter().map(|parcel| parcel.rows.len() as u64).sum();
        self.row += rows;
        self.context.status.rows.fetch_add(rows, Relaxed);
        self.context.set(State::Running);
        if self.unsaved.get_or_insert_with(Instant::now).elapsed() >= SAVE_PERIOD { self.save() } else { Ok(()) }
    }

    pub fn save(&mut self) -> Outcome<()> {
        let Context { server, connector, .. } = self.context;
        let cursor = Cursor { stream: connector.stream.clone(), row: self.row, note: serde_json::to_vec(&self.note)? };
        block_in_place(|| server.output().save_cursor(&connector.id, cursor))?;
        self.unsaved = None;
        Ok(())
    }

    /// Puts rows that the receiver can never take in `_errors`, each with its cause.
    pub async fn reject(&self, rows: &[(&Message, String)]) -> Outcome<()> {
        let (title, author) = (self.context.connector.title(), self.context.author());
        let item = |(row, cause): &(&Message, String)| {
            rejection(&String::from_utf8_lossy(&row.event), format_args!("{title}: {cause}"))
        };
        let items: Vec<_> = rows.iter().map(item).collect();
        if !items.is_empty() {
            self.context
                .server
                .submit(Submission { author, items, keep_bad_rows: true, ..Submission::default() })
                .await?;
        }
        Ok(())
    }
}

/// Gives each new sink a cursor, and removes those of sinks that are gone. A new sink takes over the cursor of one that
/// has just left its stream, so correcting an address loses no row. The output of the deployment is complete.
pub fn hand_over(server: &Server, outline: &Outline) -> Outcome<()> {
    let (output, mut left) = (server.output(), server.output().cursors());
    let new: Vec<_> = outline.connectors.iter().filter(|it| it.is_sink && left.remove(&it.id).is_none()).collect();
    block_in_place(|| {
        let mut taken = Vec::new();
        for sink in new {
            let heirloom = left.extract_if(.., |_, cursor| cursor.stream == sink.stream).next();
            taken.extend(heirloom.as_ref().map(|(id, _)| id.clone()));
            output.save_cursor(&sink.id, heirloom.map_or_else(|| first_cursor(server, sink), |(_, it)| Ok(it))?)?;
        }
        for Cursor { stream, row, .. } in left.values() {
            let rows = output.extents().get(stream).map_or(0, |extent| extent.rows.saturating_sub(*row));
            if rows > 0 {
                tracing::warn!(%stream, rows, "removed a sink that had not delivered the last rows of its stream");
            }
        }
        Ok(left.keys().chain(&taken).try_for_each(|id| output.remove_cursor(id))?)
    })
}

/// The cursor at the first row that the deployment of a sink, or anything after it, has caused.
fn first_cursor(server: &Server, sink: &Connector) -> Outcome<Cursor> {
    let (output, stream) = (server.output(), sink.stream.clone());
    let so_far = output.extents().get(&stream).map_or(0, |extent| extent.rows);
    let mut reader = output.read(&stream, Start::After(sink.since.saturating_sub(1))).or_else(|error| {
        tracing::error!(connector = sink.title(), %error, "its first rows were trimmed before it started");
        output.read(&stream, Start::Oldest)
    })?;
    let row = reader.next(u64::MAX)?.map_or(so_far, |rows| rows.first);
    Ok(Cursor { stream, row, note: serde_json::to_vec(&Note { series: getrandom::u64()?, intent: None })? })
}
