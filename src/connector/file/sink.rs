//! Appends rows to a file, each exactly once.
//!
//! Before a write, the cursor is stored with the offset at which the write begins. After a crash the same rows encode to
//! the same bytes, so those that are in the file already are recognized and skipped. No whole line is ever taken back,
//! and a program that follows the file sees each row once.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use tokio::task::block_in_place;
use weir_operators::data::{Cell, Name, Value};

use super::{can_grow, open, path_and_format, read_at};
use crate::connector::console::Labeller;
use crate::connector::context::{Context, Outcome};
use crate::connector::delivery::{Message, Outlet, Parcel};
use crate::connector::keys::{Keys, wrong};
use crate::connector::progress::{Intent, Progress};
use crate::format::{Format, Heading, Wanted, csv_row};
use crate::server::Refusal;

/// The most bytes in the header of a CSV file that is appended to.
const LONGEST_HEADER: usize = 256 << 10;

/// A file sink.
pub struct Sink {
    path: PathBuf,
    format: Format,
    /// For `file.text`, what writes its lines.
    labeller: Option<Labeller>,
}

/// The lines for some rows.
#[derive(Default)]
struct Lines<'a> {
    bytes: Vec<u8>,
    /// Where the line of each row ends. A refused row has no bytes.
    ends: Vec<usize>,
    refused: Vec<(&'a Message, String)>,
}

fn fields(row: &Message) -> Outcome<Vec<(Name, Value)>> {
    Ok(if let Value::Object(fields) = row.value()? { fields.to_vec() } else { Vec::new() })
}

impl Sink {
    pub fn new(keys: &mut Keys<'_>) -> Result<Sink, Refusal> {
        let (path, format) = path_and_format(keys)?;
        if !can_grow(&path, format) {
            return Err(wrong(
                "path",
                "must be a file that rows can be added to: JSON Lines, CSV or TSV, not compressed",
            ));
        }
        let labeller = (keys.connector.kind() == "file.text").then(|| Labeller::new(keys.connector.stream_name()));
        Ok(Sink { path, format, labeller })
    }

    /// Opens the file anew for each write, so that it can be rotated. Other sinks of the same file wait for the lock.
    fn open(&self, context: &Context) -> Outcome<File> {
        let path = std::path::absolute(context.reach().file(&self.path)?)?;
        let (folder, is_new) = (path.parent().unwrap_or(Path::new("/")), !path.exists());
        if is_new {
            std::fs::create_dir_all(folder)?;
        }
        let file = open(&path, File::options().read(true).append(true).create(true))?;
        if is_new && cfg!(unix) {
            File::open(folder)?.sync_all()?;
        }
        file.lock()?;
        Ok(file)
    }

    /// The header of a CSV file. An empty file is given the names of the first rows and of the plan, if there are any.
    fn header(&self, mut file: &File, parcels: &[Parcel<'_>], context: &Context) -> Outcome<Option<Heading>> {
        let find = |start: &[u8]| Heading::find(start, self.format, &Wanted::all(), true);
        if file.metadata()?.len() > 0 {
            let start = read_at(file, 0, LONGEST_HEADER)?;
            let mut heads = memchr::memchr_iter(b'\n', &start).take(2).map(|end| &start[..=end]);
            return Ok(Some(heads.find_map(find).ok_or("its first line is not a header")?));
        }
        let mut names = Vec::new();
        for parcel in parcels {
            names.extend(fields(parcel.first())?.into_iter().map(|(name, _)| name));
        }
        let outline = context.server.outline();
        names.extend(outline.graph.shape_of(&context.connector.stream).iter().flat_map(|shape| shape.names.clone()));
        let (mut seen, mut line) = (hashbrown::HashSet::new(), Vec::new());
        names.retain(|name| seen.insert(name.clone()));
        if !names.is_empty() {
            csv_row(self.format, names.iter().map(|name| Cell::Str(name)), &mut line);
            file.write_all(&line).inspect_err(|_| _ = file.set_len(0))?;
            file.sync_data()?;
        }
        Ok(find(&line))
    }

    /// Appends the line for a row, or says why there can be none.
    fn encode(&self, row: &Message, header: Option<&Heading>, bytes: &mut Vec<u8>) -> Outcome<Option<String>> {
        match (&self.labeller, self.format) {
            (Some(labeller), _) => labeller.write(row, bytes),
            (_, Format::JsonLines) => [&row.event[..], b"\n"].iter().for_each(|part| bytes.extend_from_slice(part)),
            (_, Format::Lines) => match &fields(row)?[..] {
                [(_, only)] if !only.to_string().contains('\n') => writeln!(bytes, "{only}")?,
                _ => return Ok(Some("a file of lines takes events of one field, with no line end".into())),
            },
            _ => {
                let Some(header) = header else {
                    return Ok(Some("the event has no fields to make a header of".into()));
                };
                let fields = fields(row)?;
                if let Some((name, _)) =
                    fields.iter().find(|(name, value)| !value.is_null() && !header.names.contains(name))
                {
                    return Ok(Some(format!(
                        "the file's header lacks `{name}`; select the fields, or write JSON Lines"
                    )));
                }
                let cell = |name| fields.iter().find(|(own, _)| own == name).map_or(Cell::Null, |(_, it)| it.cell());
                header.write_row(header.names.iter().map(cell), bytes);
            }
        }
        Ok(None)
    }

    fn lines<'a>(&self, file: &File, parcels: &[Parcel<'a>], context: &Context) -> Outcome<Lines<'a>> {
        let header = if self.format.is_csv() { self.header(file, parcels, context)? } else { None };
        let mut lines = Lines::default();
        for row in parcels.iter().map(Parcel::first) {
            lines.refused.extend(self.encode(row, header.as_ref(), &mut lines.bytes)?.map(|cause| (row, cause)));
            lines.ends.push(lines.bytes.len());
        }
        Ok(lines)
    }

    /// Passes the rows that an interrupted write has put in the file, and returns how many they are.
    fn recover(
        &self,
        file: &File,
        lines: &Lines<'_>,
        parcels: &[Parcel<'_>],
        progress: &mut Progress<'_>,
    ) -> Outcome<usize> {
        let Some(mut intent) = progress.note.intent.clone().filter(|intent| intent.path == self.path) else {
            return Ok(0);
        };
        let intended = &lines.ends[..lines.ends.len().min(intent.end_row.saturating_sub(progress.row) as usize)];
        let found = read_at(file, intent.offset, intended.last().copied().unwrap_or(0))?;
        let same = found.iter().zip(&lines.bytes).take_while(|(found, meant)| found == meant).count();
        let rows = intended.partition_point(|&end| end <= same);
        let (start, end) = (intent.offset, intent.offset + intended[..rows].last().map_or(0, |&end| end as u64));
        // A power cut can leave zeros where the bytes had not reached the disk.
        let is_torn = rows < intended.len() && found[same..].iter().all(|&byte| byte == 0);
        if is_torn && (end + 1..=start + found.len() as u64).contains(&file.metadata()?.len()) {
            file.set_len(end)?;
        }
        file.sync_data()?;
        intent.offset = end;
        progress.note.intent = (rows == parcels.len()).then_some(intent);
        progress.pass(&parcels[..rows])?;
        Ok(rows)
    }

    fn append(
        &self,
        mut file: &File,
        bytes: &[u8],
        parcels: &[Parcel<'_>],
        progress: &mut Progress<'_>,
    ) -> Outcome<()> {
        let mut offset = file.metadata()?.len();
        if offset > 0 && read_at(file, offset - 1, 1)? != b"\n" {
            file.write_all(b"\n")?;
            offset += 1;
        }
        let end_row = progress.row + parcels.len() as u64;
        progress.note.intent = Some(Intent { path: self.path.clone(), offset, end_row });
        progress.save()?;
        file.write_all(bytes)?;
        file.sync_data()?;
        progress.note.intent = None;
        progress.pass(parcels)
    }

    async fn write(&self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()> {
        let file = block_in_place(|| self.open(progress.context))?;
        let lines = block_in_place(|| self.lines(&file, parcels, progress.context))?;
        progress.reject(&lines.refused).await?;
        block_in_place(|| match self.recover(&file, &lines, parcels, progress)? {
            found if found == parcels.len() => Ok(()),
            found => {
                let start = lines.ends[..found].last().copied().unwrap_or(0);
                self.append(&file, &lines.bytes[start..], &parcels[found..], progress)
            }
        })
    }
}

impl Outlet for Sink {
    async fn send(&mut self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()> {
        self.write(parcels, progress).await.map_err(|failure| failure.at(self.path.display()))
    }
}
