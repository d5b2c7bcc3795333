//! Follows a file as it grows. Only whole records are read, and each is journaled with the place after it.

use std::fs::File;

use tokio::task::block_in_place;
use tokio::time::sleep;
use weir_operators::data::Name;

use super::rotation::{self, Place};
use super::{Source, read_at, records};
use crate::connector::context::{Context, Outcome, POLL};
use crate::connector::intake::Intake;
use crate::format::{BadRow, Format, Heading, LONGEST_RECORD, Wanted, decode_bytes, parse_json};
use crate::server::State;

/// How many bytes are read at once, unless a record is longer.
const PIECE: usize = 512 << 10;

/// The generation that is being read.
struct Tail<'a> {
    source: &'a Source,
    context: &'a Context,
    file: File,
    place: Place,
    /// The header, once a CSV file has shown it.
    heading: Option<Heading>,
    /// The names in the header of the generation before.
    earlier_names: Vec<Name>,
}

/// What a look at the file came to.
enum Look<'a> {
    Read(Intake<'a>),
    /// It has gone on to another generation.
    Moved,
    /// There is nothing to read but so many bytes of a record.
    Idle(usize),
}

pub async fn read(source: &Source, context: &Context) -> Outcome<()> {
    let name = format!("file {} {}", context.connector.stream, source.path.display()).into();
    let stored: Option<Place> = context.offset(&name).await?;
    let path = context.reach().file(&source.path)?;
    let mut tail = block_in_place(|| Tail::new(source, context, rotation::resume(&path, stored.as_ref())?))?;
    loop {
        match block_in_place(|| tail.look())? {
            Look::Read(intake) => intake.submit_at(&name, &tail.place).await?,
            Look::Moved => tokio::task::yield_now().await,
            Look::Idle(unfinished) => {
                let waiting = || State::Waiting(format!("the last {unfinished} bytes are not a whole line yet"));
                context.set(if unfinished == 0 { State::Running } else { waiting() });
                sleep(POLL).await;
            }
        }
    }
}

/// Refuses a file whose lines cannot be told apart by their bytes.
fn check_start(bytes: &[u8]) -> Outcome<()> {
    let line_end = memchr::memchr2(b'\r', b'\n', bytes).map(|end| &bytes[end..]);
    match (bytes, line_end) {
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => Err("it is UTF-16; save it as UTF-8, or write follow=false".into()),
        (_, Some([b'\r', next, ..])) if !b"\r\n".contains(next) => {
            Err("its lines end in CR alone; save it with LF, or write follow=false".into())
        }
        _ => Ok(()),
    }
}

impl<'a> Tail<'a> {
    fn new(source: &'a Source, context: &'a Context, (file, offset): (File, u64)) -> Outcome<Tail<'a>> {
        Ok(Tail { source, context, place: Place::new(&file, offset)?, file, heading: None, earlier_names: Vec::new() })
    }

    fn look(&mut self) -> Outcome<Look<'a>> {
        let path = self.context.reach().file(&self.source.path)?;
        // Asked first, so that all that the writer put in this file before it moved on is read below.
        let next = rotation::successor(&path, &self.file)?;
        let (mut intake, mut size) = (Intake::new(self.context), PIECE);
        let (taken, unfinished) = loop {
            let bytes = read_at(&self.file, self.place.offset, size)?;
            let (length, at_end) = (bytes.len(), bytes.len() < size);
            match self.take(bytes, at_end, at_end && next.is_some(), &mut intake)? {
                0 if !at_end && size < LONGEST_RECORD => size = (2 * size).min(LONGEST_RECORD),
                0 if !at_end => break (self.skip_line(next.is_some(), &mut intake)?, length),
                taken => break (taken as u64, length),
            }
        };
        let after = Place::new(&self.file, self.place.offset + taken)?;
        // Asked last, so that nothing counts that was read from a file which has been truncated and written again.
        let moved = match next {
            _ if !self.place.is_in(&self.file)? => rotation::resume(&path, Some(&self.place))?,
            _ if taken > 0 => {
                self.place = after;
                return Ok(Look::Read(intake));
            }
            Some(next) => (next, 0),
            None => {
                self.heading.take_if(|_| self.place.offset == 0);
                return Ok(Look::Idle(unfinished));
            }
        };
        let earlier = self.heading.take().map_or_else(|| self.heading_read(), |heading| Ok(Some(heading)))?;
        let earlier_names = earlier.map_or_else(|| std::mem::take(&mut self.earlier_names), |heading| heading.names);
        *self = Tail { earlier_names, ..Tail::new(self.source, self.context, moved)? };
        Ok(Look::Moved)
    }

    /// Adds the whole records at the start of `bytes`, and returns their length. If the file has `ended`, all are whole.
    fn take(&mut self, mut bytes: Vec<u8>, at_end: bool, ended: bool, intake: &mut Intake<'_>) -> Outcome<usize> {
        let (format, length) = (self.source.format, bytes.len());
        if self.place.offset == 0 {
            check_start(&bytes)?;
        }
        let lines = memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1);
        let is_object =
            |last: &[u8]| last.ends_with(b"}") && str::from_utf8(last).is_ok_and(|it| parse_json(it).is_ok());
        if ended && lines < length {
            bytes.push(b'\n');
        }
        if bytes.is_empty() {
            return Ok(0);
        } else if format.is_csv() {
            return Ok(self.take_rows(&bytes, at_end, ended, intake)?.min(length));
        }
        let is_whole = ended || at_end && format == Format::JsonLines && is_object(&bytes[lines..]);
        let whole = if is_whole { length } else { lines };
        bytes.truncate(whole);
        intake.records(format, bytes);
        Ok(whole)
    }

    /// The header of a CSV file of which something has been read. That is known to hold it.
    fn heading_read(&self) -> Outcome<Option<Heading>> {
        let (format, read) = (self.source.format, LONGEST_RECORD.min(self.place.offset as usize));
        let start = format.is_csv().then(|| read_at(&self.file, 0, read)).transpose()?;
        Ok(start.and_then(|start| Heading::find(&start, format, &self.source.wanted(self.context), true)))
    }

    /// The header at the start of a file.
    fn first_heading(&self, bytes: &[u8], wanted: &Wanted, at_end: bool, ended: bool) -> Outcome<Option<Heading>> {
        // Lines of one cell could be a title, but a file that has several and nothing else must not wait for more.
        let is_list = at_end && bytes.ends_with(b"\n") && memchr::memchr_iter(b'\n', bytes).nth(1).is_some();
        let heading = Heading::find(bytes, self.source.format, wanted, ended || is_list);
        let is_row = |it: &Heading| it.names.iter().all(|name| !self.earlier_names.contains(name));
        if wanted.layout.is_none() && !self.earlier_names.is_empty() && heading.as_ref().is_some_and(is_row) {
            return Err(
                "its first line names no column of the file before; a CSV file needs its header after a rotation too"
                    .into(),
            );
        }
        Ok(heading)
    }

    fn take_rows(&mut self, bytes: &[u8], at_end: bool, ended: bool, intake: &mut Intake<'_>) -> Outcome<usize> {
        let (format, wanted) = (self.source.format, self.source.wanted(self.context));
        if self.heading.is_none() {
            self.heading = if self.place.offset == 0 {
                self.first_heading(bytes, &wanted, at_end, ended)?
            } else {
                self.heading_read()?
            };
        }
        let Some(heading) = &self.heading else { return Ok(0) };
        let decode = |rows: &[u8]| decode_bytes([&heading.bytes, rows].concat(), format, &wanted);
        // Where SQL gives the columns, the first line may be a row. It enters once, and is skipped from then on.
        let first = decode(&[])?;
        if self.place.offset == 0 {
            first.into_iter().for_each(|chunk| self.source.add(chunk, 0, intake));
            return Ok(heading.bytes.len());
        }
        let (whole, mut skipped) = (heading.whole_records(bytes, ended), first.iter().map(records).sum::<usize>());
        for chunk in decode(&bytes[..whole])? {
            let left = skipped.saturating_sub(records(&chunk));
            self.source.add(chunk, std::mem::replace(&mut skipped, left), intake);
        }
        Ok(whole)
    }

    /// Rejects the first line of a record that is too long, and returns its length; 0 if its end has not been written.
    fn skip_line(&self, ended: bool, intake: &mut Intake<'_>) -> Outcome<u64> {
        let mut length = 0;
        loop {
            let bytes = read_at(&self.file, self.place.offset + length, PIECE)?;
            let end = memchr::memchr(b'\n', &bytes);
            length += end.map_or(bytes.len(), |end| end + 1) as u64;
            if end.is_some() || bytes.is_empty() && ended {
                break;
            } else if bytes.is_empty() {
                return Ok(0);
            }
        }
        let start = read_at(&self.file, self.place.offset, PIECE.min(length as usize))?;
        let (path, limit) = (self.source.path.display(), LONGEST_RECORD >> 20);
        intake
            .reject(&BadRow::new(0, 0, &start, "").text, format_args!("{path}: the record is longer than {limit} MiB"));
        Ok(length)
    }
}
