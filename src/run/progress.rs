//! What a run says on standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

/// Moves to the start of the line, and erases it.
const ERASE_LINE: &str = "\r\x1b[K";

/// Prints a message, over the progress line if there is one. A closed standard error is no reason to stop.
pub(super) fn say(message: &dyn Display) {
    let erase = if stderr().is_terminal() { ERASE_LINE } else { "" };
    _ = writeln!(stderr(), "{erase}{message}");
}

/// A line that shows how far a long run is, on a terminal only.
pub(super) struct Progress {
    started: Instant,
    /// When to draw next; never, off a terminal.
    next: Option<Duration>,
    drawn: bool,
    /// The size of all the input, if it is known.
    total: Option<u64>,
    bytes: u64,
    rows: u64,
}

impl Progress {
    /// Progress through files of `total` bytes. Input of unknown size, such as a pipe, has no end to show.
    pub fn new(total: Option<u64>) -> Progress {
        let next = (stderr().is_terminal() && total.is_some()).then_some(Duration::from_secs(1));
        Progress { started: Instant::now(), next, drawn: false, total, bytes: 0, rows: 0 }
    }

    pub fn add(&mut self, rows: usize, bytes: u64) {
        (self.rows, self.bytes) = (self.rows + rows as u64, self.bytes + bytes);
        let elapsed = self.started.elapsed();
        if self.next.is_some_and(|next| elapsed >= next) {
            let share = self
                .total
                .filter(|_| self.bytes > 0)
                .map(|total| format!("{:>3}%  ", (100 * self.bytes / total.max(1)).min(100)));
            let millions = self.rows as f64 / 1e6;
            let rate = millions / elapsed.as_secs_f64();
            _ = write!(stderr(), "{ERASE_LINE}{}{millions:.1} M rows, {rate:.1} M a second", share.unwrap_or_default());
            (self.next, self.drawn) = (Some(elapsed + Duration::from_millis(200)), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn {
            _ = write!(stderr(), "{ERASE_LINE}");
        }
    }
}
