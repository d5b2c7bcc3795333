//! Stamps: the total order of everything that happens.
//!
//! An input has a *position*. Whatever it causes shares that position and has a *path*: the [`Phase`], then the index
//! of the reader at each fan-out and of the emission wherever one row becomes several. Comparing (position, path)
//! gives the order of a sequential, depth-first machine, on whichever worker the rows were made. The rows of one
//! Wisdom batch share a stamp; no other rows that meet do.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// When, within a position, something happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Phase(pub u64);

impl Phase {
    /// Deadlines that the clock reached on its way to this position.
    pub const DEADLINES: Phase = Phase(0);
    /// The event or change itself.
    pub const INPUT: Phase = Phase(100);

    /// The phase in which deadlines fire that this one made overdue.
    pub fn next(self) -> Phase {
        Phase(self.0 + if self.0 + 1 == Phase::INPUT.0 { 2 } else { 1 })
    }
}

/// A sequence of numbers, encoded so that comparing the bytes compares the sequences.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(SmallVec<[u8; 24]>);

/// A derived one would go byte by byte.
impl Clone for Path {
    #[inline]
    fn clone(&self) -> Path {
        Path(SmallVec::from_slice(&self.0))
    }
}

/// A number below this is one byte. A larger one is this plus its length less one, then its big-endian bytes.
const WIDE: u8 = 0xF0;
/// Sorts after every number.
const AFTER: u8 = 0xFF;
/// Only this much of a path breaks ties between deadlines, so that timers that set timers cannot grow it for ever.
const LONGEST_TIE_BREAK: usize = 128;

/// The most bytes that a number takes.
const LONGEST_NUMBER: usize = 9;

/// Writes a number at the start of `room`, which has [`LONGEST_NUMBER`] bytes or more, and returns its length.
#[inline]
fn write(number: u64, room: &mut [u8]) -> usize {
    if number < u64::from(WIDE) {
        room[0] = number as u8;
        return 1;
    }
    let skipped = number.leading_zeros() as usize / 8;
    room[0] = WIDE + 7 - skipped as u8;
    room[1..LONGEST_NUMBER].copy_from_slice(&(number << (8 * skipped)).to_be_bytes());
    LONGEST_NUMBER - skipped
}

impl Path {
    /// The path of an event or change as it enters.
    pub fn input() -> Path {
        Path::default().with(Phase::INPUT.0)
    }

    /// The path at which a deadline fires: earliest first, then in program order, then in the order of setting.
    pub fn deadline(phase: Phase, time: i64, clause: usize, set_at: &Stamp) -> Path {
        // Room for a time and three numbers. Writing whole words into it is much quicker than appending.
        let mut bytes = [0; 8 + 3 * LONGEST_NUMBER];
        let mut len = write(phase.0, &mut bytes);
        bytes[len..len + 8].copy_from_slice(&(time as u64 ^ 1 << 63).to_be_bytes());
        len += 8;
        len += write(clause as u64, &mut bytes[len..]);
        len += write(set_at.position, &mut bytes[len..]);
        let mut path = Path(SmallVec::from_slice(&bytes[..len]));
        set_at.path.0.iter().take(LONGEST_TIE_BREAK).for_each(|&byte| path.0.push(byte));
        path
    }

    /// A path after every other one.
    pub fn last() -> Path {
        Path(SmallVec::from_slice(&[AFTER]))
    }

    /// Appends a number.
    #[inline]
    pub fn push(&mut self, number: u64) {
        if number < u64::from(WIDE) {
            self.0.push(number as u8);
        } else {
            let mut bytes = [0; LONGEST_NUMBER];
            let len = write(number, &mut bytes);
            bytes[..len].iter().for_each(|&byte| self.0.push(byte));
        }
    }

    /// This path and one more number.
    #[inline]
    pub fn with(&self, number: u64) -> Path {
        let mut path = self.clone();
        path.push(number);
        path
    }

    /// This path followed by another.
    #[inline]
    pub fn join(&self, tail: &Path) -> Path {
        let mut path = self.clone();
        path.0.extend_from_slice(&tail.0);
        path
    }

    /// The path of the `index`th thing emitted here. It follows all that the row itself causes further on.
    #[inline]
    pub fn emission(&self, index: u64) -> Path {
        let mut path = self.clone();
        path.0.push(AFTER);
        path.push(index);
        path
    }

    /// The bytes, which compare as paths do.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether the path has no numbers.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The phase, which is the first number.
    #[inline]
    pub fn phase(&self) -> Phase {
        Phase(match *self.0 {
            [] => 0,
            [first, ..] if first < WIDE => first.into(),
            [first, ref bytes @ ..] => {
                bytes.iter().take(usize::from(first - WIDE) + 1).fold(0, |number, &byte| number << 8 | u64::from(byte))
            }
        })
    }

    /// The deadline that caused this, if the clock reached it in the ordinary way. The empty path comes before all
    /// deadlines.
    #[inline]
    pub fn deadline_reached(&self) -> Option<i64> {
        if self.is_empty() {
            return Some(i64::MIN);
        }
        let [0, ref bytes @ ..] = *self.0 else { return None };
        Some((u64::from_be_bytes(*bytes.first_chunk()?) ^ 1 << 63) as i64)
    }
}

/// A place in the total order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// The place of the input in the input order.
    pub position: u64,
    /// The place among the things that the input causes.
    pub path: Path,
}

/// A borrowed [`Stamp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StampRef<'a> {
    /// See [`Stamp::position`].
    pub position: u64,
    /// See [`Stamp::path`].
    pub path: &'a Path,
}

impl Stamp {
    /// The stamp of the input at a position.
    pub fn input(position: u64) -> Stamp {
        Stamp { position, path: Path::input() }
    }

    /// Borrows the stamp.
    #[inline]
    pub fn borrow(&self) -> StampRef<'_> {
        StampRef { position: self.position, path: &self.path }
    }
}

impl StampRef<'_> {
    /// Copies the stamp.
    #[inline]
    pub fn to_stamp(self) -> Stamp {
        Stamp { position: self.position, path: self.path.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_compare_as_their_numbers_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut numbers = || -> Vec<u64> { (0..rng.usize(1..4)).map(|_| rng.u64(..) >> rng.u32(0..64)).collect() };
        let encode = |numbers: &[u64]| numbers.iter().fold(Path::default(), |path, &number| path.with(number));
        for _ in 0..5000 {
            let (a, b) = (numbers(), numbers());
            assert_eq!(encode(&a).cmp(&encode(&b)), a.cmp(&b), "{a:?} {b:?}");
            assert_eq!(encode(&a).phase(), Phase(a[0]));
            assert!(encode(&a).emission(0) > encode(&a).join(&encode(&b)));
        }
    }

    #[test]
    fn a_deadline_reads_back_and_precedes_the_input() {
        for time in [i64::MIN, -1, 0, 1_760_000_000_000] {
            let path = Path::deadline(Phase::DEADLINES, time, 3, &Stamp::input(9));
            assert_eq!(path.deadline_reached(), Some(time));
            assert!(path < Path::input());
        }
    }
}
