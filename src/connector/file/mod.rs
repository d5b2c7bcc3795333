//! Files: read once, followed as they grow, or appended to.

mod follow;
mod once;
mod rotation;
mod sink;

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use weir_operators::data::{Events, Shape};

pub use sink::Sink;

use super::context::{Context, Outcome};
use super::intake::Intake;
use super::keys::{Keys, wrong};
use crate::format::{Chunk, Format, Wanted, json_event};
use crate::run::connectors::{Columns, named_file};
use crate::server::{Reason, Refusal};

/// A file source.
pub struct Source {
    path: PathBuf,
    format: Format,
    columns: Columns,
    follow: bool,
}

/// The path as it is written, and the format.
fn path_and_format(keys: &mut Keys<'_>) -> Result<(PathBuf, Format), Refusal> {
    keys.required("path")?;
    if keys.connector.kind() == "file" {
        keys.text("format")?;
    }
    let named = named_file(&keys.connector.options).map_err(|cause| Reason::Invalid.because(cause))?;
    let (path, format) = named.ok_or_else(|| wrong("type", "is written in lower case"))?;
    let unknown = || wrong("path", "does not show the format; end it in .csv or .jsonl, or write type='file.csv'");
    let format = format.or_else(|| Format::from_path(&path)).ok_or_else(unknown)?;
    Ok((path, format))
}

/// Whether records can be added to the end of a file, and read from there.
fn can_grow(path: &Path, format: Format) -> bool {
    (format.is_csv() || matches!(format, Format::JsonLines | Format::Lines)) && !Format::is_compressed(path)
}

/// Opens a regular file. Anything else could block, and has no offsets.
fn open(path: &Path, options: &OpenOptions) -> io::Result<File> {
    match path.exists() && !path.is_file() {
        true => Err(io::Error::other("it is not a regular file")),
        false => options.open(path),
    }
}

/// Up to `most` bytes from an offset on.
fn read_at(mut file: &File, offset: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// How many records a chunk has, good and bad.
fn records(chunk: &Chunk) -> usize {
    chunk.batch.len() + chunk.bad.len()
}

impl Source {
    pub fn new(keys: &mut Keys<'_>) -> Result<Source, Refusal> {
        let ((path, format), columns) = (path_and_format(keys)?, Columns::of(&keys.connector.options));
        columns.names().try_for_each(|name| keys.required(name).map(drop))?;
        let follow = keys.flag("follow")?.unwrap_or(can_grow(&path, format));
        let format = if follow && format == Format::Json { Format::JsonLines } else { format };
        if follow && !can_grow(&path, format) {
            return Err(wrong("follow", "needs a file of CSV, TSV, JSON Lines or lines that is not compressed"));
        }
        Ok(Source { path, format, columns, follow })
    }

    pub async fn read(&self, context: &Context) -> Outcome<()> {
        context.until_wanted().await?;
        let outcome = if self.follow { follow::read(self, context).await } else { once::read(self, context).await };
        outcome.map_err(|failure| failure.at(self.path.display()))
    }

    /// What to decode: whole records.
    fn wanted(&self, Context { server, connector, .. }: &Context) -> Wanted {
        let outline = server.outline();
        let layout = outline.catalog.find_stream(&connector.stream).ok().and_then(|(_, it)| it.file_layout.clone());
        let mut wanted = Wanted { layout, ..outline.wanted(&connector.stream) };
        self.columns.restrict(&mut wanted, None);
        wanted
    }

    /// Adds the records of a chunk, as JSON, except for the first `skipped` of them.
    fn add(&self, mut chunk: Chunk, skipped: usize, intake: &mut Intake<'_>) {
        let mut unfit = self.columns.convert(&mut chunk);
        unfit.sort_by_key(|bad| bad.before);
        unfit.dedup_by_key(|bad| bad.before);
        let (mut bad, mut unfit) = (chunk.bad.iter().peekable(), unfit.iter().peekable());
        let shape = Shape::open();
        let (events, mut row) = (Events::new(&chunk.batch, &shape), 0);
        for record in 0..records(&chunk) {
            let unreadable = bad.next_if(|bad| bad.before <= row || row == chunk.batch.len());
            match unreadable.or_else(|| unfit.next_if(|bad| bad.before == row)) {
                _ if record < skipped => {}
                Some(bad) => intake.reject(&bad.text, format_args!("{}: {}", self.path.display(), bad.cause)),
                None => {
                    json_event(&events, row, &mut intake.lines);
                    intake.lines.push(b'\n');
                }
            }
            row += usize::from(unreadable.is_none());
        }
    }
}
