//! A generated row, and how it is spelled in CSV and in JSON Lines.

use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

/// A text format for ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Comma-separated values under a header.
    Csv,
    /// One JSON object a line.
    JsonLines,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "csv" => Ok(Self::Csv),
            "jsonl" => Ok(Self::JsonLines),
            _ => Err(format!("unknown format `{name}`: use csv or jsonl")),
        }
    }
}

/// An amount in hundredths, shown with two decimals.
#[derive(Clone, Copy)]
pub(crate) struct Cents(pub u64);

impl fmt::Display for Cents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0 / 100, self.0 % 100)
    }
}

/// The name of the n-th symbol.
#[derive(Clone, Copy)]
pub(crate) struct Symbol(pub u64);

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "S{:04}", self.0)
    }
}

/// The value of one field.
#[derive(Clone, Copy)]
pub(crate) enum Cell {
    Null,
    Integer(u64),
    Decimal(Cents),
    Symbol(Symbol),
    /// Text that needs no quoting or escaping.
    Word(&'static str),
    /// Text of about 50 bytes a sentence, with commas, quotes and non-ASCII letters.
    Prose {
        sentences: usize,
    },
    /// Objects and arrays three levels deep, whose inner keys repeat the tick's own.
    Book {
        depth: u64,
    },
}

/// A named cell.
pub(crate) type Field<'a> = (&'a str, Cell);

impl Format {
    /// Writes what precedes the first row.
    pub(crate) fn write_header(self, out: &mut impl Write, row: &[Field]) -> io::Result<()> {
        match self {
            Self::Csv => writeln!(out, "{}", row.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(",")),
            Self::JsonLines => Ok(()),
        }
    }

    /// Writes one line.
    pub(crate) fn write_row(self, out: &mut impl Write, row: &[Field]) -> io::Result<()> {
        for (index, (name, cell)) in row.iter().enumerate() {
            match self {
                Self::Csv if index == 0 => {}
                Self::Csv => out.write_all(b",")?,
                Self::JsonLines => write!(out, "{}\"{name}\":", if index == 0 { '{' } else { ',' })?,
            }
            self.write_cell(out, *cell)?;
        }
        out.write_all(self.pick("\n", "}\n").as_bytes())
    }

    fn write_cell(self, out: &mut impl Write, cell: Cell) -> io::Result<()> {
        let quote = self.pick("", "\"");
        let inner_quote = self.pick("\"\"", "\\\"");
        match cell {
            Cell::Null => out.write_all(self.pick("", "null").as_bytes()),
            Cell::Integer(number) => write!(out, "{number}"),
            Cell::Decimal(cents) => write!(out, "{cents}"),
            Cell::Symbol(symbol) => write!(out, "{quote}{symbol}{quote}"),
            Cell::Word(word) => write!(out, "{quote}{word}{quote}"),
            Cell::Prose { sentences } => {
                let sentence = format!("Routed via Zürich, marked {inner_quote}good till close{inner_quote}. ");
                write!(out, "\"{}\"", sentence.repeat(sentences))
            }
            Cell::Book { depth } => {
                let levels: Vec<_> =
                    (0..depth).map(|level| format!(r#"{{"price":{level}.5,"volume":{depth}}}"#)).collect();
                let json = format!(r#"{{"feed":{{"ts":0,"tags":["l2","live"]}},"bids":[{}]}}"#, levels.join(","));
                match self {
                    Self::Csv => write!(out, "\"{}\"", json.replace('"', inner_quote)),
                    Self::JsonLines => out.write_all(json.as_bytes()),
                }
            }
        }
    }

    fn pick(self, csv: &'static str, json: &'static str) -> &'static str {
        match self {
            Self::Csv => csv,
            Self::JsonLines => json,
        }
    }
}
