//! The form in which batches cross the wire: column by column, and checked on arrival.

use fearless_simd::{Level, dispatch};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Batch, Buffer, Column, Each, Name, Path, Rest};

/// A batch as it arrives, before its parts are known to fit together.
#[derive(Deserialize)]
pub(super) struct Unchecked {
    #[serde(with = "ascending")]
    positions: Buffer<u64>,
    paths: Each<Path>,
    grouped: Each<bool>,
    instances: Each<u32>,
    keys: Column,
    fields: Vec<(Name, Column)>,
    rest: Option<Rest>,
}

impl TryFrom<Unchecked> for Batch {
    type Error = &'static str;

    fn try_from(
        Unchecked { positions, paths, grouped, instances, keys, fields, rest }: Unchecked,
    ) -> Result<Batch, Self::Error> {
        fn each<T>(items: &Each<T>) -> Option<usize> {
            if let Each::Rows(items) = items { Some(items.len()) } else { None }
        }
        let columns = fields.iter().map(|(_, column)| column).chain([&keys]).map(Column::stored_len);
        let others = [each(&paths), each(&grouped), each(&instances), rest.as_ref().map(|rest| rest.rows.len())];
        if columns.chain(others).flatten().any(|len| len != positions.len()) {
            return Err("the columns of a batch differ in length");
        }
        Ok(Batch { positions, paths, grouped, instances, keys, fields, rest })
    }
}

impl Batch {
    /// The bytes that cross the wire. Keys that are one of the fields go only once.
    pub fn pack(mut self) -> Result<Vec<u8>, String> {
        let key_field = self.fields.iter().position(|(_, column)| column.is_clone_of(&self.keys));
        if key_field.is_some() {
            self.keys = Column::NULL;
        }
        let room = Vec::with_capacity(8 * self.len() * (self.fields.len() + 1));
        postcard::to_extend(&(key_field, self), room).map_err(|error| error.to_string())
    }

    /// Checks and reads what [`Batch::pack`] gave.
    pub fn unpack(bytes: &[u8]) -> Result<Batch, String> {
        let (key_field, mut batch): (Option<usize>, Batch) =
            postcard::from_bytes(bytes).map_err(|error| error.to_string())?;
        if let Some(field) = key_field {
            batch.keys = batch.fields.get(field).ok_or("its keys are missing")?.1.clone();
        }
        Ok(batch)
    }
}

/// Integers as their steps from one to the next, each in the fewest bytes that hold the largest. Positions and times
/// mostly take one byte.
fn pack<T: Copy>(numbers: &[T], convert: impl Fn(T) -> i64 + Copy) -> (i64, u8, Vec<u8>) {
    #[inline(always)]
    fn narrow<const WIDTH: usize>(steps: impl ExactSizeIterator<Item = i64>) -> (u8, Vec<u8>) {
        let mut bytes = vec![0; WIDTH * steps.len()];
        for (bytes, step) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(steps) {
            bytes.copy_from_slice(&step.to_le_bytes()[..WIDTH]);
        }
        (WIDTH as u8, bytes)
    }
    let Some((&first, later)) = numbers.split_first() else { return Default::default() };
    let steps = || numbers.iter().zip(later).map(move |(&one, &next)| convert(next).wrapping_sub(convert(one)));
    let (width, bytes) = dispatch!(Level::new(), _simd => {
        let mut spread = 0;
        for step in steps() {
            spread |= step ^ (step >> 63);
        }
        match spread {
            ..0x80 => narrow::<1>(steps()),
            0x80..0x8000 => narrow::<2>(steps()),
            0x8000..0x8000_0000 => narrow::<4>(steps()),
            _ => narrow::<8>(steps()),
        }
    });
    (convert(first), width, bytes)
}

fn unpack<T>(first: i64, width: u8, bytes: &[u8], convert: impl Fn(i64) -> T) -> Option<Vec<T>> {
    fn widen<const WIDTH: usize, T>(
        first: i64,
        bytes: &[u8],
        step: impl Fn([u8; WIDTH]) -> i64,
        convert: impl Fn(i64) -> T,
    ) -> Option<Vec<T>> {
        let (steps, []) = bytes.as_chunks() else { return None };
        let (mut numbers, mut number) = (Vec::with_capacity(steps.len() + 1), first);
        numbers.push(convert(first));
        numbers.extend(steps.iter().map(move |&bytes| {
            number = number.wrapping_add(step(bytes));
            convert(number)
        }));
        Some(numbers)
    }
    match width {
        0 => Some(Vec::new()),
        1 => widen(first, bytes, |bytes| i8::from_le_bytes(bytes).into(), convert),
        2 => widen(first, bytes, |bytes| i16::from_le_bytes(bytes).into(), convert),
        4 => widen(first, bytes, |bytes| i32::from_le_bytes(bytes).into(), convert),
        8 => widen(first, bytes, i64::from_le_bytes, convert),
        _ => None,
    }
}

fn write_integers<T: Copy, S: Serializer>(
    numbers: &[T],
    convert: impl Fn(T) -> i64 + Copy,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let (first, width, bytes) = pack(numbers, convert);
    (first, width, serde_bytes::Bytes::new(&bytes)).serialize(serializer)
}

fn read_integers<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    convert: impl Fn(i64) -> T,
) -> Result<Vec<T>, D::Error> {
    let (first, width, bytes) = <(i64, u8, serde_bytes::ByteBuf)>::deserialize(deserializer)?;
    unpack(first, width, &bytes, convert).ok_or_else(|| D::Error::custom("a column of integers is cut short"))
}

/// The serde form of a column of integers.
pub(super) mod integers {
    use super::{Buffer, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(numbers: &Buffer<i64>, serializer: S) -> Result<S::Ok, S::Error> {
        super::write_integers(numbers, |number| number, serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Buffer<i64>, D::Error> {
        super::read_integers(deserializer, |number| number).map(Buffer::from)
    }
}

/// The serde form of positions.
pub(super) mod ascending {
    use super::{Buffer, Deserializer, Error, Serializer};

    pub fn serialize<S: Serializer>(positions: &Buffer<u64>, serializer: S) -> Result<S::Ok, S::Error> {
        super::write_integers(positions, |position| position as i64, serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Buffer<u64>, D::Error> {
        let positions = super::read_integers(deserializer, |position| position as u64)?;
        if positions.is_sorted() {
            Ok(positions.into())
        } else {
            Err(D::Error::custom("the positions of a batch are out of order"))
        }
    }
}

/// The serde form of a column of floats.
pub(super) mod floats {
    use super::{Buffer, Deserialize, Deserializer, Error, Serializer};

    pub fn serialize<S: Serializer>(floats: &Buffer<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(floats.iter().map(|float| float.to_le_bytes()).collect::<Vec<_>>().as_flattened())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Buffer<f64>, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        let (floats, []) = bytes.as_chunks() else { return Err(D::Error::custom("a column of floats is cut short")) };
        Ok(floats.iter().copied().map(f64::from_le_bytes).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Row, Value};

    fn sample(rng: &mut fastrand::Rng) -> Batch {
        let bits = rng.u32(0..64);
        let mut row = |index: i64| Row {
            fields: vec![
                ("int".into(), (rng.i64(..) >> bits).into()),
                ("float".into(), rng.f64().into()),
                ("text".into(), "é".repeat(rng.usize(0..3)).into()),
                ("mixed".into(), rng.bool().then_some(index).into()),
            ],
            rest: vec![("other".into(), Value::from(index))].into(),
        };
        let batch = Batch::from_rows((0..i64::from(bits % 9)).map(&mut row).collect());
        Batch { keys: batch.column(["int", "text", "mixed"][rng.usize(..3)]), ..batch }
    }

    #[test]
    fn a_batch_arrives_as_it_left_and_damage_never_panics() {
        let mut rng = fastrand::Rng::with_seed(7);
        let rows = |batch: &Batch| {
            (0..batch.len())
                .map(|row| (batch.stamp(row).to_stamp(), batch.keys.value(row), batch.row(row)))
                .collect::<Vec<_>>()
        };
        let mut refused = 0;
        for _ in 0..2000 {
            let batch = sample(&mut rng);
            let mut bytes = batch.clone().pack().unwrap();
            assert_eq!(rows(&Batch::unpack(&bytes).unwrap()), rows(&batch));
            let place = rng.usize(..bytes.len());
            bytes[place] ^= 1 << rng.u8(0..8);
            match Batch::unpack(&bytes) {
                Ok(damaged) => assert_eq!(rows(&damaged).len(), damaged.len()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 100, "only {refused} damaged batches were refused");
    }
}
