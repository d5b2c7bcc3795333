//! File formats: decoders that turn bytes into batches, and encoders that turn batches into bytes.
//!
//! Reading has a serial half and a parallel one. A [`Reader`] only cuts its input at record boundaries; each [`Job`]
//! that it yields decodes one piece, on any thread. A plain file of text also has [`Blocks`], which need no serial half.
//! Writing mirrors that with [`encode`] and [`Writer`].

mod blocks;
mod cells;
mod chunk;
mod csv;
pub(crate) mod json;
mod kind;
mod lines;
mod number;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod pcap;
mod reader;
mod shared;
mod simd;
pub(crate) mod source;
mod spare;
pub(crate) mod split;
mod text;

pub use blocks::{Blocks, Extent};
pub use chunk::{BadRow, Chunk, Job, Wanted};
pub use csv::{Heading, csv_row};
pub use json::{json_event, parse_json};
pub use kind::Format;
pub use output::{Encoded, Refused, Writer, encode};
pub use reader::{Reader, decode_bytes};

/// The most bytes that one record may have.
pub const LONGEST_RECORD: usize = 16 << 20;

/// How deep arrays and objects may nest.
pub const DEEPEST_NESTING: usize = 100;

/// The error for Parquet in a build without it.
#[cfg(not(feature = "parquet"))]
fn without_parquet() -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::Unsupported, "this build of weir lacks the `parquet` feature")
}

/// An error for input that cannot be read any further.
fn invalid(cause: impl ToString) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, cause.to_string())
}
