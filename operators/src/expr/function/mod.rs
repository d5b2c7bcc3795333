//! Scalar functions. Each exists once; a language maps its own names to them while lowering.

pub mod arithmetic;

use std::fmt;
use std::ops::RangeInclusive;

use crate::data::{Cell, Column, Value};

/// Computes a function for whole columns of the given length, or declines, for instance because a row would fail.
pub type Kernel = fn(&[Column], usize) -> Option<Column>;

/// A scalar function.
pub struct Function {
    /// The name shown in plans and messages.
    pub name: &'static str,
    /// How many arguments it takes. Front ends check this, so `apply` may index them.
    pub arity: RangeInclusive<usize>,
    /// The result for one row, or the cause for rejecting the row.
    pub apply: fn(&[Cell<'_>]) -> Result<Value, String>,
    /// A quicker way to the same results.
    pub kernel: Option<Kernel>,
}

impl Function {
    /// A function without a kernel.
    pub const fn new(
        name: &'static str,
        arity: RangeInclusive<usize>,
        apply: fn(&[Cell<'_>]) -> Result<Value, String>,
    ) -> Function {
        Function { name, arity, apply, kernel: None }
    }

    /// This function with a kernel.
    pub const fn with_kernel(self, kernel: Kernel) -> Function {
        Function { kernel: Some(kernel), ..self }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
