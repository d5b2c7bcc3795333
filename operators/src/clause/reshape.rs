//! `select 0, -1`, `limit` and `ensure`: the clauses that change which events a group has.

use std::sync::Arc;

use crate::data::{Batch, Column, Each, Rest, Value};
use crate::expr::{Expr, list};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// Makes a new group out of each group, or out of each single event as a group of one.
#[derive(Clone, Debug)]
pub struct Reshape {
    /// What it does.
    pub how: Reshaping,
    /// The positions or bounds, read at the group's last event.
    pub numbers: Vec<Expr>,
}

/// The ways to reshape a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reshaping {
    /// Takes the events at these positions; negative ones count from the end, and those outside are skipped.
    Pick,
    /// Cuts it to the largest bound that is not above its size.
    Limit,
    /// Adds empty events up to the smallest bound that is not below its size.
    Ensure,
}

impl Reshaping {
    /// The largest size to which `ensure` pads a group.
    pub const MOST_PADDED: i64 = 1_000_000;

    /// The offsets of the events that a group of `size` is left with; an offset of `size` is an empty event.
    fn offsets(self, size: i64, numbers: &[i64]) -> Result<Vec<i64>, String> {
        let numbers = numbers.iter().copied();
        Ok(match self {
            Reshaping::Pick => numbers.filter(|n| (-size..size).contains(n)).map(|n| n.rem_euclid(size)).collect(),
            Reshaping::Limit => (0..numbers.filter(|&n| n <= size).max().unwrap_or(size)).collect(),
            Reshaping::Ensure => match numbers.filter(|&n| n >= size).min().unwrap_or(size) {
                padded if padded > size.max(Self::MOST_PADDED) => {
                    return Err(format!("ensure pads to at most {} events, not {padded}", Self::MOST_PADDED));
                }
                padded => (0..padded).map(|offset| offset.min(size)).collect(),
            },
        })
    }
}

impl Clause for Reshape {
    fn describe(&self) -> String {
        let word = match self.how {
            Reshaping::Pick => "select",
            Reshaping::Limit => "limit",
            Reshaping::Ensure => "ensure",
        };
        format!("{word} {}", list(&self.numbers))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.numbers.iter().collect()
    }
}

impl Stateless for Reshape {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (batch, columns) = context.evaluate(batch, &self.numbers, effects);
        let (mut rows, mut empty) = (Vec::new(), Vec::new());
        for group in batch.groups() {
            let (size, last) = (group.len() as i64, group.end - 1);
            let number = |column: &Column| {
                column.cell(last).as_i64().ok_or_else(|| format!("`{}` is not a count of events", column.cell(last)))
            };
            let numbers: Result<Vec<_>, _> = columns.iter().map(number).collect();
            match numbers.and_then(|numbers| self.how.offsets(size, &numbers)) {
                Ok(offsets) => {
                    rows.extend(offsets.iter().map(|&offset| last.min(group.start + offset as usize) as u32));
                    empty.extend(offsets.iter().map(|&offset| offset == size));
                }
                Err(cause) => effects.rejections.extend(group.map(|row| batch.rejection(row, cause.clone()))),
            }
        }
        let mut batch = Batch { grouped: Each::Same(true), ..batch.take(&rows) };
        if empty.contains(&true) {
            let blanked = |value: &dyn Fn(usize) -> Value| -> Vec<Value> {
                empty.iter().enumerate().map(|(row, &empty)| if empty { Value::Null } else { value(row) }).collect()
            };
            for (_, column) in &mut batch.fields {
                *column = blanked(&|row| column.value(row)).into_iter().collect();
            }
            batch.rest = batch.rest.map(|rest| Rest::from(blanked(&|row| rest.object(row))));
        }
        Some(batch)
    }
}
