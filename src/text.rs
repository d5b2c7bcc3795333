//! Text that is read whole, such as a program or a list of hosts, as editors and shells save it.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::format::split::NOT_UTF8;

/// The text of a file: see [`decode`].
pub fn read(path: &Path) -> io::Result<String> {
    decode(&std::fs::read(path)?)
}

/// The text of UTF-8, or of UTF-16 with a byte order mark. If its only line ends are carriage returns, they become line
/// feeds: a comment would otherwise run to the end of the file.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let text = String::from_utf8(without_mark(bytes)?).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count();
        io::Error::new(io::ErrorKind::InvalidData, format!("line {line}: {NOT_UTF8}"))
    })?;
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// The bytes after any byte order mark, as UTF-8 if the mark says UTF-16. Nothing checks the others.
pub fn without_mark(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::with_capacity(bytes.len());
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes).read_to_end(&mut plain)?;
    Ok(plain)
}
