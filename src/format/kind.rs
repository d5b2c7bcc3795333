//! The names of formats, and what a file's name says about it.

use std::path::Path;
use std::str::FromStr;

/// A way of writing events down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A header and rows, separated by commas; when reading, also by semicolons, tabs or bars.
    Csv,
    /// CSV in which text that a spreadsheet would run is left as it is.
    RawCsv,
    /// A header and rows, separated by tabs.
    Tsv,
    /// One JSON object a line.
    JsonLines,
    /// A JSON array of objects; when reading, also objects one after another.
    Json,
    /// Each line as the field `line`.
    Lines,
    /// Apache Parquet.
    Parquet,
    /// A packet capture, pcap or pcapng.
    Pcap,
}

const NAMES: [(&str, Format); 12] = [
    ("csv", Format::Csv),
    ("csv-raw", Format::RawCsv),
    ("tsv", Format::Tsv),
    ("tab", Format::Tsv),
    ("jsonl", Format::JsonLines),
    ("ndjson", Format::JsonLines),
    ("json", Format::Json),
    ("lines", Format::Lines),
    ("parquet", Format::Parquet),
    ("pcap", Format::Pcap),
    ("pcapng", Format::Pcap),
    ("cap", Format::Pcap),
];

impl Format {
    /// The name that reads back as this format.
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, format)| *format == self).map_or("", |(name, _)| name)
    }

    /// Whether a file's name says that it is compressed.
    pub fn is_compressed(path: &Path) -> bool {
        Compression::of(path).is_some()
    }

    /// Whether it is rows under a header.
    pub fn is_csv(self) -> bool {
        matches!(self, Format::Csv | Format::RawCsv | Format::Tsv)
    }

    /// The format that a file's extension names, looking through `.gz` and `.zst`.
    pub fn from_path(path: &Path) -> Option<Format> {
        let inner = if Compression::of(path).is_some() { Path::new(path.file_stem()?) } else { path };
        inner.extension()?.to_str()?.parse().ok()
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Format, String> {
        let known = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.map(|&(_, format)| format).ok_or_else(|| {
            format!("`{name}` is not a format; use csv, csv-raw, tsv, jsonl, json, lines, parquet or pcap")
        })
    }
}

/// How a whole file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub(super) fn of(path: &Path) -> Option<Compression> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" => Some(Compression::Gzip),
            "zst" => Some(Compression::Zstd),
            _ => None,
        }
    }
}
