//! Evaluating an expression for a whole batch.

use smallvec::SmallVec;

use super::compare::{connect, negate};
use super::{Expr, Function};
use crate::data::{Batch, Cell, Column, Needs, Value};
use crate::operator::Context;

/// The rows for which an expression has no value, each with the cause. A row's first entry is the one that counts.
pub type Failures = Vec<(u32, String)>;

impl Expr {
    /// The value for each row of `batch`. A row that fails reads as null, and is added to `failures`.
    pub fn eval(&self, batch: &Batch, context: &Context<'_>, failures: &mut Failures) -> Column {
        let rows = 0..batch.len();
        match self {
            Expr::Literal(value) => Column::Same(value.clone()),
            Expr::Field(name) => batch.column(name),
            Expr::Variable(name, key) => {
                let keys = key.as_ref().map(|key| key.eval(batch, context, failures));
                context.control.variable(name).column(batch, keys.as_ref())
            }
            Expr::Now => Column::Int(rows.map(|row| context.now(batch.stamp(row))).collect()),
            Expr::Compare(comparison, nulls, pair) => {
                let left = pair[0].eval(batch, context, failures);
                comparison.on_columns(*nulls, &left, &pair[1].eval(batch, context, failures), rows.end)
            }
            Expr::And(pair) | Expr::Or(pair) => {
                let decisive = matches!(self, Expr::Or(_));
                let left = pair[0].eval(batch, context, failures);
                let right = pair[1].eval_where(batch, context, failures, |row| left.cell(row) != Cell::Bool(decisive));
                match (&left, &right) {
                    (Column::Bool(a), Column::Bool(b)) if decisive => {
                        Column::Bool(a.iter().zip(b.iter()).map(|(a, b)| a | b).collect())
                    }
                    (Column::Bool(a), Column::Bool(b)) => {
                        Column::Bool(a.iter().zip(b.iter()).map(|(a, b)| a & b).collect())
                    }
                    _ => rows.map(|row| connect(decisive, left.cell(row), right.cell(row))).collect(),
                }
            }
            Expr::Not(inner) => match inner.eval(batch, context, failures) {
                Column::Bool(flags) => Column::Bool(flags.iter().map(|flag| !flag).collect()),
                other => rows.map(|row| negate(other.cell(row))).collect(),
            },
            Expr::If(parts) => choose(parts, batch, context, failures),
            Expr::Call(function, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|expr| expr.eval(batch, context, failures)).collect();
                call(function, &arguments, rows.end, failures)
            }
            Expr::Closure(closure) => rows.map(|row| or_null(row, closure.0(&batch.row(row)), failures)).collect(),
        }
    }

    /// The value for each of some `rows`, which ascend.
    fn eval_rows(&self, batch: &Batch, rows: &[u32], context: &Context<'_>, failures: &mut Failures) -> Column {
        if let Expr::Literal(value) = self {
            return Column::Same(value.clone());
        }
        let (mut needs, mut narrow, known) = (Needs::default(), batch.clone(), failures.len());
        self.add_needs(&mut needs);
        narrow.prune(&needs);
        let column = self.eval(&narrow.take(rows), context, failures);
        failures[known..].iter_mut().for_each(|(row, _)| *row = rows[*row as usize]);
        column
    }

    /// Evaluates for every row, but counts only the failures of the rows that `reached` this expression.
    pub fn eval_where(
        &self,
        batch: &Batch,
        context: &Context<'_>,
        failures: &mut Failures,
        reached: impl Fn(usize) -> bool,
    ) -> Column {
        let mut own = Failures::new();
        let column = self.eval(batch, context, &mut own);
        failures.extend(own.into_iter().filter(|(row, _)| reached(*row as usize)));
        column
    }
}

/// Evaluates each branch of an [`Expr::If`] for only the rows that take it.
fn choose(
    [condition, then, otherwise]: &[Expr; 3],
    batch: &Batch,
    context: &Context<'_>,
    failures: &mut Failures,
) -> Column {
    let chosen = condition.eval(batch, context, failures).true_rows(batch.len());
    if chosen.is_empty() || chosen.len() == batch.len() {
        return if chosen.is_empty() { otherwise } else { then }.eval(batch, context, failures);
    }
    let mut holds = vec![false; batch.len()];
    chosen.iter().for_each(|&row| holds[row as usize] = true);
    let others: Vec<_> = (0..batch.len() as u32).filter(|&row| !holds[row as usize]).collect();
    let then = then.eval_rows(batch, &chosen, context, failures);
    let (branches, mut taken) = ([otherwise.eval_rows(batch, &others, context, failures), then], [0, 0]);
    let next = |holds: bool| {
        let branch = usize::from(holds);
        taken[branch] += 1;
        branches[branch].cell(taken[branch] - 1)
    };
    holds.into_iter().map(next).collect()
}

fn call(function: &Function, arguments: &[Column], len: usize, failures: &mut Failures) -> Column {
    let apply = |row| (function.apply)(&arguments.iter().map(|column| column.cell(row)).collect::<SmallVec<[_; 4]>>());
    if arguments.iter().all(|column| matches!(column, Column::Same(_)))
        && let Ok(value) = apply(0)
    {
        return Column::Same(value);
    }
    let whole = function.kernel.and_then(|kernel| kernel(arguments, len));
    whole.unwrap_or_else(|| (0..len).map(|row| or_null(row, apply(row), failures)).collect())
}

#[inline]
fn or_null(row: usize, result: Result<Value, String>, failures: &mut Failures) -> Value {
    result.unwrap_or_else(|cause| {
        failures.push((row as u32, cause));
        Value::Null
    })
}
