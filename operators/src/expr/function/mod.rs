//! Scalar functions. Each exists once; a language maps its own names to them while lowering.

pub mod argument;
pub mod arithmetic;
pub mod array;
pub mod cast;
mod kernel;
pub mod math;
pub mod regexp;
pub mod sql;
mod text;
pub mod time;

use std::fmt;
use std::ops::RangeInclusive;

use crate::data::{Cell, Column, Value};

/// Computes a function for whole columns of the given length, or declines, for instance because a row would fail.
pub type Kernel = fn(&[Column], usize) -> Option<Column>;

/// Says why no call could succeed with this value for an argument.
pub type Check = fn(Cell<'_>) -> Result<(), String>;

/// The functions that programs call by name. Those behind operators are statics of their modules.
pub fn all() -> impl Iterator<Item = &'static Function> {
    [array::FUNCTIONS, cast::FUNCTIONS, math::FUNCTIONS, regexp::FUNCTIONS, text::FUNCTIONS, time::FUNCTIONS]
        .into_iter()
        .flatten()
}

/// The function called `name`.
pub fn named(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

/// A scalar function.
pub struct Function {
    /// The name shown in plans and messages. The [layouts](crate::plan::Layout) of saved state have it too, so what a
    /// program's call is lowered to keeps its name from one release to the next.
    pub name: &'static str,
    /// How many arguments it takes. Front ends check this, so `apply` may index them.
    pub arity: RangeInclusive<usize>,
    /// The result for one row, or the cause for rejecting the row.
    pub apply: fn(&[Cell<'_>]) -> Result<Value, String>,
    /// A quicker way to the same results.
    pub kernel: Option<Kernel>,
    /// For each of the first arguments that can be checked before any row comes, such as a regex: its check.
    checks: [Option<Check>; 3],
}

impl Function {
    /// A function without a kernel.
    pub const fn new(
        name: &'static str,
        arity: RangeInclusive<usize>,
        apply: fn(&[Cell<'_>]) -> Result<Value, String>,
    ) -> Function {
        Function { name, arity, apply, kernel: None, checks: [None; 3] }
    }

    /// This function with a kernel.
    pub const fn with_kernel(self, kernel: Kernel) -> Function {
        Function { kernel: Some(kernel), ..self }
    }

    /// This function with a check of the argument at `index`.
    pub const fn with_check(mut self, index: usize, check: Check) -> Function {
        self.checks[index] = Some(check);
        self
    }

    /// Those of a call's arguments that have a check, each with it. It applies if they are constants or variables.
    pub fn checked<'a, T>(&self, arguments: &'a [T]) -> impl Iterator<Item = (&'a T, Check)> + use<'a, T> {
        arguments.iter().zip(self.checks).filter_map(|(argument, check)| Some((argument, check?)))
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
