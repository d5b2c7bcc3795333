//! Tables, and the join of a stream with one.
//!
//! A table is a keyed variable: each key is a row, and its value is an array with the row's columns. So every worker has
//! all of it, a change to it has a position like any other, and a checkpoint holds it. Keys sort in order of insertion.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::control::{Change, Scope, Setting};
use crate::data::{Batch, Cell, ColumnBuilder, Each, Name, Needs, Row, Stamp, StampRef, Value};
use crate::expr::{Expr, list};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;
use crate::rules::{Derived, Follower, Preparation};

/// Adds each row to a table.
#[derive(Clone, Debug)]
pub struct Store {
    /// The table's variable.
    pub variable: Name,
    /// The value of each column.
    pub columns: Vec<Expr>,
}

impl Clause for Store {
    fn describe(&self) -> String {
        format!("add to table ${}", self.variable)
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.columns.iter().collect()
    }

    fn writes(&self) -> Vec<Name> {
        vec![self.variable.clone()]
    }
}

impl Stateless for Store {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (batch, columns) = context.evaluate(batch, &self.columns, effects);
        effects.changes.extend((0..batch.len()).map(|row| {
            let stamp = Stamp { position: batch.positions[row], path: batch.paths.get(row).with(0) };
            let mut key = format!("{:016x}", stamp.position);
            stamp.path.bytes().iter().for_each(|byte| _ = write!(key, "{byte:02x}"));
            let value = Some(Value::Array(columns.iter().map(|column| column.value(row)).collect()));
            let scope = Scope { instance: 0, key: Some(key.into()) };
            Change { stamp, setting: Setting { variable: self.variable.clone(), scope, value } }
        }));
        None
    }
}

/// Where the rows of a [`Lookup`] come from.
#[derive(Clone, Debug)]
pub enum TableRows {
    /// A table's variable.
    Variable(Name),
    /// Constants: an array for each row.
    Constant(Vec<Value>),
}

/// Joins each row with the rows that a table has at its stamp, in their order of insertion.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The table.
    pub rows: TableRows,
    /// The field for each of its columns.
    pub fields: Vec<Name>,
    /// What is done to its rows, without reading a variable. One for which a step fails is left out.
    pub preparations: Vec<Preparation>,
    /// Values of a row, each with the value of a table row that it must equal.
    pub keys: Vec<(Expr, Expr)>,
    /// What a pair must meet besides. All must be true.
    pub conditions: Vec<Expr>,
    /// Whether a row without a partner goes on.
    pub outer: bool,
    /// Which of its partners a row goes on with.
    pub partners: Partners,
}

/// Which of a row's partners count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partners {
    /// Each makes a row.
    All,
    /// Only the first.
    First,
    /// A row that has several is rejected.
    Sole,
}

impl Lookup {
    /// The fields that come from the table.
    pub fn supplied(&self) -> impl Iterator<Item = &Name> {
        self.fields.iter().chain(self.preparations.iter().filter_map(Preparation::field))
    }

    /// The key and the fields of a table row; none if it can have no partner.
    fn prepare(&self, columns: &Value) -> Option<(Vec<Value>, Row)> {
        let Value::Array(columns) = columns else { return None };
        let mut row = Row::new(self.fields.iter().cloned().zip(columns.iter().cloned()).collect());
        let value = |expr: &Expr, row: &Row| expr.eval_alone(&|name| row.get(name).to_value()).ok();
        for step in &self.preparations {
            match step {
                Preparation::Keep(condition) => value(condition, &row)?.cell().is_true().then_some(())?,
                Preparation::Set(name, expr) => row.set(name, value(expr, &row)?),
            }
        }
        let key = self.keys.iter().map(|(_, own)| value(own, &row).filter(|part| !part.is_null()));
        Some((key.collect::<Option<_>>()?, row))
    }
}

impl Clause for Lookup {
    fn describe(&self) -> String {
        let table = match &self.rows {
            TableRows::Variable(name) => format!("table ${name}"),
            TableRows::Constant(rows) => format!("{} constant rows", rows.len()),
        };
        let keys = self.keys.iter().map(|(row, table)| format!("{row} == {table}"));
        let kind = if self.outer { "outer join" } else { "join" };
        format!("{kind} with {table} on {}", list(keys.chain(self.conditions.iter().map(Expr::to_string))))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let mut index = Index { clause: self.clone(), by_key: HashMap::new(), keys: HashMap::new() };
        let variables = match &self.rows {
            TableRows::Variable(name) => vec![name.clone()],
            TableRows::Constant(rows) => {
                rows.iter().zip(0_u64..).for_each(|(row, number)| index.put(format!("{number:016x}").into(), row));
                Vec::new()
            }
        };
        Box::new(Joiner { follower: Follower::new(variables), index })
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.keys.iter().map(|(row, _)| row).chain(&self.conditions).collect()
    }

    fn reads(&self) -> Vec<Name> {
        let mut names = if let TableRows::Variable(name) = &self.rows { vec![name.clone()] } else { Vec::new() };
        self.expressions().iter().for_each(|expr| expr.add_variables(&mut names));
        names
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.expressions().iter().for_each(|expr| expr.add_needs(&mut needs));
        self.supplied().for_each(|name| needs.supply(name));
        needs
    }

    fn always_runs(&self) -> bool {
        true
    }
}

struct Index {
    clause: Arc<Lookup>,
    /// The rows with each key, by their names in the variable.
    by_key: HashMap<Vec<Value>, BTreeMap<Name, Row>>,
    keys: HashMap<Name, Vec<Value>>,
}

impl Index {
    fn put(&mut self, name: Name, columns: &Value) {
        if let Some(key) = self.keys.remove(&name) {
            self.by_key.entry(key).and_replace_entry_with(|_, mut rows| {
                rows.remove(&name);
                Some(rows).filter(|rows| !rows.is_empty())
            });
        }
        if let Some((key, row)) = self.clause.prepare(columns) {
            self.by_key.entry(key.clone()).or_default().insert(name.clone(), row);
            self.keys.insert(name, key);
        }
    }

    /// The partners of a row, whose key is `key`.
    fn partners(
        &self,
        key: &[Value],
        batch: &Batch,
        row: usize,
        context: &Context<'_>,
    ) -> Result<SmallVec<[&Row; 2]>, String> {
        let (mut partners, moment) = (SmallVec::new(), context.moment(batch.stamp(row), *batch.instances.get(row)));
        'rows: for candidate in self.by_key.get(key).into_iter().flat_map(BTreeMap::values) {
            let own = |name: &str| candidate.fields.iter().find(|(field, _)| field == name);
            let field = |name: &str| own(name).map_or_else(|| batch.value(row, name), |(_, value)| value.clone());
            for condition in &self.clause.conditions {
                if !condition.eval_row(&moment, &field)?.cell().is_true() {
                    continue 'rows;
                }
            }
            partners.push(candidate);
            match (self.clause.partners, partners.len()) {
                (Partners::First, _) => break,
                (Partners::Sole, 2) => return Err("a subquery that stands for one value gives several rows".into()),
                _ => {}
            }
        }
        Ok(partners)
    }
}

impl Derived for Index {
    fn refresh(&mut self, scope: &Scope, stamp: StampRef<'_>, context: &Context<'_>) {
        if let (TableRows::Variable(variable), Some(name)) = (&self.clause.rows, &scope.key) {
            let columns = context.control.variable(variable).at(stamp, 0, Some(Cell::Str(name)));
            self.put(name.clone(), columns);
        }
    }
}

struct Joiner {
    follower: Follower,
    index: Index,
}

impl Operator for Joiner {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        let clause = self.index.clause.clone();
        let batch = Batch::merge(inputs.into_iter().map(|(_, batch)| batch).collect());
        let (batch, keys) = context.evaluate(batch, clause.keys.iter().map(|(row, _)| row), effects);
        let wanted = clause.supplied().enumerate().filter(|(_, name)| context.node.needs_after.includes(name));
        let mut columns: Vec<_> =
            wanted.map(|(index, name)| (index, name, ColumnBuilder::with_capacity(batch.len()))).collect();
        let (mut rows, mut numbers, mut key) = (Vec::new(), Vec::new(), Vec::new());
        self.follower.walk(&mut self.index, &batch, context, |index, run| {
            for row in run {
                key.clear();
                key.extend(keys.iter().map(|column| column.value(row)));
                let partners = match index.partners(&key, &batch, row, context) {
                    Ok(partners) => partners,
                    Err(cause) => {
                        effects.rejections.push(batch.rejection(row, cause));
                        continue;
                    }
                };
                for nth in 0..partners.len().max(clause.outer.into()) {
                    let cell = |index: usize| partners.get(nth).map_or(Cell::Null, |row| row.fields[index].1.cell());
                    columns.iter_mut().for_each(|(index, _, column)| column.push(cell(*index)));
                    rows.push(row as u32);
                    numbers.push(nth as u64);
                }
            }
        });
        let mut joined = batch.take(&rows);
        joined.paths = match (&joined.paths, Each::from(numbers)) {
            (Each::Same(path), Each::Same(nth)) => Each::Same(path.with(nth)),
            (paths, numbers) => Each::Rows((0..rows.len()).map(|row| paths.get(row).with(*numbers.get(row))).collect()),
        };
        columns.into_iter().for_each(|(_, name, column)| joined.set(name, column.finish()));
        effects.emit(joined);
    }
}
