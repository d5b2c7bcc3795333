//! `block.sum`: a running total, which is an integer for as long as its values are.

use serde::{Deserialize, Serialize};

use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::Cell;

pub struct Sum;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Total {
    Int(i64),
    Float(f64),
}

impl Default for Total {
    fn default() -> Total {
        Total::Int(0)
    }
}

impl Total {
    #[inline(always)]
    fn plus(self, value: Cell<'_>) -> Option<Total> {
        let float = match (self, value) {
            (_, Cell::Null) => return Some(self),
            (Total::Int(total), Cell::Int(value)) => return total.checked_add(value).map(Total::Int),
            (Total::Int(total), _) => total as f64 + value.as_f64()?,
            (Total::Float(total), _) => total + value.as_f64()?,
        };
        float.is_finite().then_some(Total::Float(float))
    }
}

/// The ports by index, which spares looking for their names.
const VALUE: usize = 0;
const RESET: usize = 1;
const SUM: usize = 0;

impl Block for Sum {
    type State = Total;

    fn signature() -> Signature {
        Signature::new("sum").input("value", Kind::Number).pulse("reset").output("sum")
    }

    fn new(_: &Parameters<'_>) -> Result<Sum, String> {
        Ok(Sum)
    }

    #[inline(always)]
    fn process(&self, total: &mut Total, step: &mut Step<'_>) -> Result<(), String> {
        let before = if step.is_true(RESET) { Total::default() } else { *total };
        *total = before.plus(step.input(VALUE)).ok_or("the sum is out of range")?;
        match *total {
            Total::Int(total) => step.output(SUM, total),
            Total::Float(total) => step.output(SUM, total),
        }
        Ok(())
    }

    #[inline]
    fn process_integer(&self, total: &mut Total, value: i64) -> Option<i64> {
        let after @ Total::Int(sum) = total.plus(Cell::Int(value))? else { return None };
        *total = after;
        Some(sum)
    }

    #[inline]
    fn process_float(&self, total: &mut Total, value: f64) -> Option<f64> {
        let after @ Total::Float(sum) = total.plus(Cell::Float(value))? else { return None };
        *total = after;
        Some(sum)
    }
}
