//! Comparisons and logic, on cells and on columns.

use fearless_simd::{Level, dispatch};

use crate::data::{Cell, Column, Value, rows_where};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

/// What a comparison with null gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// Null is a value that equals itself and has no order, as in the Wisdom language.
    Ordinary,
    /// The result is null, as in SQL.
    Unknown,
}

impl Comparison {
    /// The operator as it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Comparison::Equal => "==",
            Comparison::NotEqual => "!=",
            Comparison::Less => "<",
            Comparison::LessEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterEqual => ">=",
        }
    }

    /// The operator that gives the same answer when the operands change places.
    pub fn flipped(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessEqual => Comparison::GreaterEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterEqual => Comparison::LessEqual,
            symmetric => symmetric,
        }
    }

    /// Whether the comparison holds. Values that have no order are neither less nor greater.
    #[inline]
    pub fn holds(self, left: Cell<'_>, right: Cell<'_>) -> bool {
        match self {
            Comparison::Equal => left == right,
            Comparison::NotEqual => left != right,
            Comparison::Less => left.compare(right).is_some_and(|order| order.is_lt()),
            Comparison::LessEqual => left.compare(right).is_some_and(|order| order.is_le()),
            Comparison::Greater => left.compare(right).is_some_and(|order| order.is_gt()),
            Comparison::GreaterEqual => left.compare(right).is_some_and(|order| order.is_ge()),
        }
    }

    #[inline]
    pub(super) fn on_cells(self, nulls: Nulls, left: Cell<'_>, right: Cell<'_>) -> Cell<'static> {
        let unknown = nulls == Nulls::Unknown && (left.is_null() || right.is_null());
        if unknown { Cell::Null } else { Cell::Bool(self.holds(left, right)) }
    }

    /// Compares two columns of `len` rows.
    pub fn on_columns(self, nulls: Nulls, left: &Column, right: &Column, len: usize) -> Column {
        let typed = match (left, right) {
            (Column::Same(a), Column::Same(b)) => {
                return Column::Same(self.on_cells(nulls, a.cell(), b.cell()).to_value());
            }
            (Column::Same(_), _) | (Column::Int(_), Column::Float(_)) => {
                return self.flipped().on_columns(nulls, right, left, len);
            }
            (Column::Int(a), &Column::Same(Value::Int(b))) => Some(self.on_pairs(a.iter().map(move |a| (*a, b)))),
            (Column::Int(a), Column::Int(b)) => Some(self.on_pairs(a.iter().zip(b.iter()))),
            (Column::Str(a), Column::Same(Value::Str(b))) => Some(self.on_pairs(a.iter().map(|a| (a, b.as_str())))),
            (Column::Float(a), Column::Same(b)) => {
                exact_float(b).map(|b| self.on_pairs(a.iter().map(move |a| (*a, b))))
            }
            (Column::Int(a), Column::Same(b)) if fit_floats(a) => {
                exact_float(b).map(|b| self.on_pairs(a.iter().map(move |a| (*a as f64, b))))
            }
            (Column::Float(a), Column::Int(b)) if fit_floats(b) => {
                Some(self.on_pairs(a.iter().zip(b.iter()).map(|(a, b)| (*a, *b as f64))))
            }
            // NaN equals itself here, as it must for keys, and the processor's equality says otherwise.
            (Column::Float(a), Column::Float(b)) if !matches!(self, Comparison::Equal | Comparison::NotEqual) => {
                Some(self.on_pairs(a.iter().zip(b.iter())))
            }
            _ => None,
        };
        typed.unwrap_or_else(|| (0..len).map(|row| self.on_cells(nulls, left.cell(row), right.cell(row))).collect())
    }

    fn on_pairs<T: PartialOrd>(self, pairs: impl ExactSizeIterator<Item = (T, T)>) -> Column {
        #[inline(always)]
        fn fill<T>(flags: &mut [bool], pairs: impl Iterator<Item = (T, T)>, holds: impl Fn(T, T) -> bool) {
            for (flag, (a, b)) in flags.iter_mut().zip(pairs) {
                *flag = holds(a, b);
            }
        }
        let mut flags = vec![false; pairs.len()];
        dispatch!(Level::new(), _simd => match self {
            Comparison::Equal => fill(&mut flags, pairs, |a, b| a == b),
            Comparison::NotEqual => fill(&mut flags, pairs, |a, b| a != b),
            Comparison::Less => fill(&mut flags, pairs, |a, b| a < b),
            Comparison::LessEqual => fill(&mut flags, pairs, |a, b| a <= b),
            Comparison::Greater => fill(&mut flags, pairs, |a, b| a > b),
            Comparison::GreaterEqual => fill(&mut flags, pairs, |a, b| a >= b),
        });
        Column::Bool(flags.into())
    }
}

/// Whether all these integers are small enough for floats to hold them exactly.
fn fit_floats(ints: &[i64]) -> bool {
    const HALF: u64 = 1 << 53;
    rows_where(ints, |int| (int as u64).wrapping_add(HALF) >= 2 * HALF).is_empty()
}

fn exact_float(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(float) if !float.is_nan() => Some(float),
        Value::Int(int) if fit_floats(&[int]) => Some(int as f64),
        _ => None,
    }
}

/// `and` if `decisive` is false, `or` if it is true: either side settles the result by being that value.
#[inline]
pub(super) fn connect(decisive: bool, left: Cell<'_>, right: Cell<'_>) -> Cell<'static> {
    match (left, right) {
        (Cell::Bool(side), _) | (_, Cell::Bool(side)) if side == decisive => Cell::Bool(decisive),
        (Cell::Bool(_), Cell::Bool(_)) => Cell::Bool(!decisive),
        _ => Cell::Null,
    }
}

#[inline]
pub(super) fn negate(cell: Cell<'_>) -> Cell<'static> {
    if let Cell::Bool(flag) = cell { Cell::Bool(!flag) } else { Cell::Null }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_compare_as_their_cells_do() {
        let ints = [0, 2, -3, (1 << 53) + 1, i64::MAX].map(Value::from);
        let floats = [0.0, 2.0, -2.5, (1_i64 << 53) as f64, f64::NAN].map(Value::from);
        let others = [Value::Null, "a".into(), "b".into(), true.into(), 2.into()];
        let mut columns: Vec<Column> = Vec::new();
        for values in [&ints[..3], &ints[2..], &floats[..3], &floats[2..], &others[..3], &others[2..]] {
            columns.push(values.iter().cloned().collect());
            columns.extend(values.iter().cloned().map(Column::Same));
        }
        columns.push(["b", "", "a"].map(Value::from).into_iter().collect());
        use Comparison::*;
        for comparison in [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual] {
            for (left, right) in columns.iter().flat_map(|left| columns.iter().map(move |right| (left, right))) {
                let result = comparison.on_columns(Nulls::Unknown, left, right, 3);
                for row in 0..3 {
                    let expected = comparison.on_cells(Nulls::Unknown, left.cell(row), right.cell(row));
                    assert_eq!(result.cell(row), expected, "{left:?} {comparison:?} {right:?}");
                }
            }
        }
    }
}
