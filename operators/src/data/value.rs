//! Values, and the one equality and order that every clause shares.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use super::{Json, key_hash};

/// The name of a field, stream or variable; also short text. Cloning one never allocates.
pub type Name = SmolStr;

/// An owned value. Its serde form is for storage; [`Json`] is the form that users see.
///
/// Equality is by meaning (`2 == 2.0`), and the `Ord` is a total order that agrees with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    /// Null, which is also what a missing field reads as.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// A 64-bit integer.
    Int(i64),
    /// A 64-bit float.
    Float(f64),
    /// Text.
    Str(Name),
    /// A JSON integer beyond 64 bits, kept as its digits so that it leaves as it came.
    Big(Arc<str>),
    /// An array.
    Array(Arc<[Value]>),
    /// An object, with its fields in the order in which they were written.
    Object(Arc<[(Name, Value)]>),
}

/// A borrowed [`Value`], which is what reading a column gives.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(&'a str),
    Big(&'a str),
    Array(&'a [Value]),
    Object(&'a [(Name, Value)]),
}

impl Value {
    /// Borrows the value.
    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Value::Null => Cell::Null,
            Value::Bool(b) => Cell::Bool(*b),
            Value::Int(i) => Cell::Int(*i),
            Value::Float(f) => Cell::Float(*f),
            Value::Str(s) => Cell::Str(s),
            Value::Big(digits) => Cell::Big(digits),
            Value::Array(items) => Cell::Array(items),
            Value::Object(fields) => Cell::Object(fields),
        }
    }

    /// Whether the two are written alike, which `2` and `2.0` are not.
    pub fn is_identical(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
            (Value::Array(a), Value::Array(b)) => {
                a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.is_identical(b))
            }
            (Value::Object(a), Value::Object(b)) => {
                a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.0 == b.0 && a.1.is_identical(&b.1))
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other) && self == other,
        }
    }

    /// Whether this is null.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }
}

impl<'a> Cell<'a> {
    /// Copies the cell.
    #[inline]
    pub fn to_value(self) -> Value {
        match self {
            Cell::Null => Value::Null,
            Cell::Bool(b) => Value::Bool(b),
            Cell::Int(i) => Value::Int(i),
            Cell::Float(f) => Value::Float(f),
            Cell::Str(s) => Value::Str(s.into()),
            Cell::Big(digits) => Value::Big(digits.into()),
            Cell::Array(items) => Value::Array(items.into()),
            Cell::Object(fields) => Value::Object(fields.into()),
        }
    }

    /// Whether this is null.
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Cell::Null)
    }

    /// Whether this is the boolean `true`, the only value that passes a filter.
    #[inline]
    pub fn is_true(self) -> bool {
        matches!(self, Cell::Bool(true))
    }

    /// Any number, as a float.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Cell::Int(i) => Some(i as f64),
            Cell::Float(f) => Some(f),
            Cell::Big(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// A number cut toward zero, if that fits in 64 bits.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        match self {
            Cell::Int(i) => Some(i),
            Cell::Float(f) if (-I64_SPAN..I64_SPAN).contains(&f) => Some(f as i64),
            _ => None,
        }
    }

    /// The text of a string.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        if let Cell::Str(s) = self { Some(s) } else { None }
    }

    /// The integer that this number equals exactly.
    #[inline]
    pub fn as_whole(self) -> Option<i64> {
        self.as_i64().filter(|&i| !matches!(self, Cell::Float(f) if f != i as f64))
    }

    /// The text by which a keyed variable knows this value: `6005`, `6005.0` and `"6005"` are one key.
    pub fn key_text(self) -> Name {
        match (self, self.as_whole()) {
            (Cell::Str(s), _) => s.into(),
            (_, Some(i)) => itoa::Buffer::new().format(i).into(),
            _ => self.to_smolstr(),
        }
    }

    /// The type's name with its article, for messages.
    pub fn kind(self) -> &'static str {
        match self {
            Cell::Null => "null",
            Cell::Bool(_) => "a boolean",
            Cell::Int(_) | Cell::Float(_) | Cell::Big(_) => "a number",
            Cell::Str(_) => "a string",
            Cell::Array(_) => "an array",
            Cell::Object(_) => "an object",
        }
    }

    /// The order behind `<`: two numbers, two strings or two booleans. Any other pair has none.
    #[inline]
    pub fn compare(self, other: Cell<'_>) -> Option<Ordering> {
        match (self, other) {
            (Cell::Int(a), Cell::Int(b)) => Some(a.cmp(&b)),
            (Cell::Float(a), Cell::Float(b)) => a.partial_cmp(&b),
            (Cell::Int(a), Cell::Float(b)) => compare_exactly(a, b),
            (Cell::Float(a), Cell::Int(b)) => compare_exactly(b, a).map(Ordering::reverse),
            (Cell::Str(a), Cell::Str(b)) => Some(a.cmp(b)),
            (Cell::Bool(a), Cell::Bool(b)) => Some(a.cmp(&b)),
            (Cell::Big(a), Cell::Big(b)) => Some(compare_digits(a, b)),
            (Cell::Big(a), Cell::Int(_)) => Some(compare_digits(a, "0")),
            (Cell::Big(a), Cell::Float(b)) => a.parse::<f64>().ok()?.partial_cmp(&b).map(|o| o.then(Ordering::Greater)),
            (Cell::Int(_) | Cell::Float(_), Cell::Big(_)) => other.compare(self).map(Ordering::reverse),
            _ => None,
        }
    }

    /// A total order that extends [`Cell::compare`]: null, booleans, numbers, NaN, strings, arrays, objects.
    pub fn total_order(self, other: Cell<'_>) -> Ordering {
        match (self, other) {
            (Cell::Array(a), Cell::Array(b)) => a.cmp(b),
            (Cell::Object(a), Cell::Object(b)) => by_name(a).cmp(&by_name(b)),
            _ => self.compare(other).unwrap_or_else(|| self.rank().cmp(&other.rank())),
        }
    }

    fn rank(self) -> u8 {
        match self {
            Cell::Null => 0,
            Cell::Bool(_) => 1,
            Cell::Float(f) if f.is_nan() => 3,
            Cell::Int(_) | Cell::Float(_) | Cell::Big(_) => 2,
            Cell::Str(_) => 4,
            Cell::Array(_) => 5,
            Cell::Object(_) => 6,
        }
    }
}

/// 2^63, the first float that no `i64` reaches.
const I64_SPAN: f64 = 9_223_372_036_854_775_808.0;

/// Compares without rounding the integer, which a cast would do above 2^53.
#[inline]
fn compare_exactly(int: i64, float: f64) -> Option<Ordering> {
    match (int as f64).partial_cmp(&float)? {
        Ordering::Equal if float >= I64_SPAN => Some(Ordering::Less),
        Ordering::Equal => Some(int.cmp(&(float as i64))),
        unequal => Some(unequal),
    }
}

fn compare_digits(a: &str, b: &str) -> Ordering {
    match (a.starts_with('-'), b.starts_with('-')) {
        (false, false) => (a.len(), a).cmp(&(b.len(), b)),
        (true, true) => (b.len(), b).cmp(&(a.len(), a)),
        (a_negative, b_negative) => b_negative.cmp(&a_negative),
    }
}

fn by_name(fields: &[(Name, Value)]) -> Vec<&(Name, Value)> {
    let mut sorted: Vec<_> = fields.iter().collect();
    sorted.sort();
    sorted
}

impl PartialEq for Cell<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Cell::Str(a), Cell::Str(b)) => a == b,
            (Cell::Int(a), Cell::Int(b)) => a == b,
            (Cell::Null, Cell::Null) => true,
            _ => self.total_order(*other).is_eq(),
        }
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cell() == other.cell()
    }
}

impl Eq for Value {}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.cell().total_order(other.cell())
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(key_hash(0, self.cell()));
    }
}

/// A string shows as its text, and anything else as JSON.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cell::Str(text) | Cell::Big(text) => f.write_str(text),
            Cell::Float(float) => f.write_str(zmij::Buffer::new().format(*float)),
            _ => Json(*self).fmt(f),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cell().fmt(f)
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Value::$variant(source.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Int, i32 => Int, u32 => Int, f64 => Float, &str => Str, String => Str, Name => Str);
value_from!(Vec<Value> => Array, Vec<(Name, Value)> => Object);

impl From<Cell<'_>> for Value {
    fn from(cell: Cell<'_>) -> Self {
        cell.to_value()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(source: Option<T>) -> Self {
        source.map_or(Value::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_hash_alike_and_types_stay_apart() {
        let object = |a: &str, b: &str| Value::from(vec![(a.into(), a.into()), (b.into(), b.into())]);
        for (a, b) in [(2.into(), 2.0.into()), (0.into(), (-0.0).into()), (object("x", "y"), object("y", "x"))] {
            let (a, b): (Value, Value) = (a, b);
            assert_eq!(a, b);
            assert_eq!(key_hash(0, a.cell()), key_hash(0, b.cell()));
        }
        assert_ne!(Value::from(1), Value::from("1"));
        assert_ne!(Value::from(1), Value::from(true));
    }

    #[test]
    fn large_integers_compare_exactly() {
        let limit = 1_i64 << 53;
        assert!(Value::from(limit + 1) > Value::from(limit as f64));
        assert!(Value::from(i64::MAX) < Value::from(I64_SPAN));
        assert!(Value::Big("12345678901234567891".into()) > Value::Big("12345678901234567890".into()));
        assert!(Value::Big("-12345678901234567890".into()) < Value::from(i64::MIN));
    }
}
