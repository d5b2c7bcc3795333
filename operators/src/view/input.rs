//! What feeds the dataflow: the retained rows of a stream, and a table.
//!
//! The rows of a stream that the dataflow has are always those that are retained, pass the tests and survive the steps
//! under the present options. Each function here changes one of those, and sends the difference.

use hashbrown::HashMap;

use super::circuit::Circuit;
use super::retained::{Retained, Rows, Segment};
use super::{Relation, Retention, Row, Stream, TIME, Test, canonical};
use crate::control::Scope;
use crate::data::{Batch, Buffer, Cell, Column, Name, StampRef, Value};
use crate::expr::{Expr, Nulls};
use crate::operator::{Context, Effects};
use crate::rules::Preparation;

/// The variables that a view reads, with their values.
#[derive(Clone, Default)]
pub(super) struct Options {
    pub names: Vec<Name>,
    pub values: Row,
}

impl Options {
    fn fill(&self, step: &Preparation) -> Preparation {
        let value = |name: &Name| self.names.iter().zip(&self.values).find(|(known, _)| *known == name);
        step.with_variables(|name| Expr::Literal(value(name).map(|(_, value)| value.clone()).into()))
    }

    /// The value of an expression that reads no field.
    pub fn evaluate(&self, expr: &Expr) -> Result<Value, String> {
        self.fill(&Preparation::Keep(expr.clone())).expr().eval_alone(&|_| Value::Null)
    }
}

/// The way from retained rows into the dataflow, under some options.
struct Sieve {
    stream: Stream,
    /// The value of each test's bound, or why it has none. No row passes that test then.
    bounds: Vec<Result<Value, String>>,
    /// The steps, with values in place of their variables.
    steps: Vec<Preparation>,
    fields: Vec<Name>,
    inlet: usize,
}

impl Sieve {
    fn bound(&self, test: usize) -> &Value {
        self.bounds[test].as_ref().unwrap_or(&Value::Null)
    }

    /// Inserts or retracts those of `rows` that get through, each at its position.
    fn send(&self, rows: Rows, positions: Buffer<u64>, diff: isize, circuit: &mut Circuit, context: &Context<'_>) {
        let fields = self.stream.fields.iter().cloned().zip(rows.columns).collect();
        let mut batch = Batch { fields, ..Batch::at(positions) };
        for (index, Test { subject, comparison, .. }) in self.stream.tests.iter().enumerate() {
            let (subject, bound) = (&batch.fields[*subject].1, Column::Same(self.bound(index).clone()));
            let passing = comparison.on_columns(Nulls::Unknown, subject, &bound, batch.len()).true_rows(batch.len());
            batch = batch.keep(&passing);
        }
        let mut effects = Effects::default();
        let batch = self.steps.iter().fold(batch, |batch, step| step.apply(batch, context, &mut effects));
        effects.rejections.into_iter().for_each(|rejection| circuit.faults.add(rejection.cause, diff));
        let columns: Vec<_> = self.fields.iter().map(|name| batch.column(name)).collect();
        circuit.feed(self.inlet, &columns, &batch.positions, diff);
    }

    /// Like [`Sieve::send`], all at one position.
    fn send_at(&self, rows: Option<Rows>, position: u64, diff: isize, circuit: &mut Circuit, context: &Context<'_>) {
        if let Some(rows) = rows {
            let positions = vec![position; rows.len].into();
            self.send(rows, positions, diff, circuit, context);
        }
    }
}

/// A stream.
pub(super) struct Input {
    /// The steps as they are written.
    steps: Vec<Preparation>,
    sieve: Sieve,
    pub retained: Retained,
    /// The time of the newest row, if rows have their own.
    pub newest: i64,
}

impl Input {
    /// An input without rows, which is to be [started](Input::start).
    pub fn new(stream: &Stream, relation: &Relation, inlet: usize) -> Input {
        let width = stream.fields.len() + usize::from(stream.retention.is_some());
        let subjects = (0..width).map(|column| stream.tests.iter().any(|test| test.subject == column)).collect();
        let (bounds, steps, fields) = (Vec::new(), Vec::new(), relation.fields.clone());
        let sieve = Sieve { stream: stream.clone(), bounds, steps, fields, inlet };
        Input { steps: relation.steps.clone(), sieve, retained: Retained::new(subjects), newest: i64::MIN }
    }

    /// Takes its first options, and sends the rows that were restored.
    pub fn start(&mut self, options: &Options, position: u64, circuit: &mut Circuit, context: &Context<'_>) {
        self.sieve.bounds = self.sieve.stream.tests.iter().map(|test| options.evaluate(&test.bound)).collect();
        self.sieve.steps = self.steps.iter().map(|step| options.fill(step)).collect();
        self.send_all(position, 1, circuit, context);
    }

    /// Why tests have no bound.
    pub fn faults(&self) -> impl Iterator<Item = &String> {
        self.sieve.bounds.iter().filter_map(|bound| bound.as_ref().err())
    }

    /// Takes new options at a position.
    pub fn revise(&mut self, options: &Options, position: u64, circuit: &mut Circuit, context: &Context<'_>) {
        if !self.steps.iter().map(|step| options.fill(step)).eq(self.sieve.steps.iter().cloned()) {
            self.send_all(position, -1, circuit, context);
            return self.start(options, position, circuit, context);
        }
        for index in 0..self.sieve.bounds.len() {
            let Test { subject, comparison, ref bound } = self.sieve.stream.tests[index];
            let moved = options.evaluate(bound);
            if moved == self.sieve.bounds[index] {
                continue;
            }
            let bounds = [self.sieve.bound(index).clone(), moved.clone().unwrap_or_default()];
            let passing =
                |segment: &Segment| bounds.each_ref().map(|it| segment.passing(subject, comparison, it.cell()));
            let places: Vec<_> = self.retained.segments().map(|segment| (segment, passing(segment))).collect();
            for (segment, [old, new]) in &places {
                self.sieve.send_at(segment.between(subject, old, new), position, -1, circuit, context);
            }
            self.sieve.bounds[index] = moved;
            for (segment, [old, new]) in &places {
                self.sieve.send_at(segment.between(subject, new, old), position, 1, circuit, context);
            }
        }
    }

    /// Inserts or retracts every row. Only those that pass the strictest test are visited.
    fn send_all(&mut self, position: u64, diff: isize, circuit: &mut Circuit, context: &Context<'_>) {
        for segment in self.retained.segments() {
            let tests = self.sieve.stream.tests.iter().enumerate();
            let places = tests.map(|(index, test)| {
                (test.subject, segment.passing(test.subject, test.comparison, self.sieve.bound(index).cell()))
            });
            let rows = match places.min_by_key(|(_, places)| places.len()) {
                Some((subject, places)) => segment.between(subject, &places, &(0..0)),
                None => Some(segment.all()),
            };
            self.sieve.send_at(rows, position, diff, circuit, context);
        }
    }

    /// Takes in the rows that come before the position `end`, and retracts those that expire before it.
    pub fn advance(&mut self, batch: &Batch, end: u64, circuit: &mut Circuit, context: &Context<'_>) {
        let (stream, clock) = (&self.sieve.stream, context.clock);
        let (retention, mut columns) =
            (stream.retention, stream.fields.iter().map(|name| batch.column(name)).collect::<Vec<_>>());
        let times = retention.map(|retention| self.times(batch, retention, context));
        if !batch.is_empty() {
            columns.extend(times.clone().map(Column::Int));
            let rows = Rows { len: batch.len(), columns };
            self.retained.push(&rows);
            self.sieve.send(rows, batch.positions.clone(), 1, circuit, context);
        }
        let Some((Retention { length, own_time }, times)) = retention.zip(times) else { return };
        let now = if own_time { times.last().copied() } else { (end > clock.first).then(|| clock.at(end - 1)) };
        let reached = |deadline: i64| match own_time {
            true => batch.positions[times.partition_point(|&time| time < deadline)],
            false => clock.reaches(deadline).unwrap_or(end - 1),
        };
        while let Some(rows) = now.and_then(|now| self.retained.expire(now.checked_sub(length)?)) {
            let came = |row| rows.columns[rows.columns.len() - 1].cell(row).as_i64().unwrap_or(i64::MIN);
            let positions = (0..rows.len).map(|row| reached(came(row) + length)).collect();
            self.sieve.send(rows, positions, -1, circuit, context);
        }
    }

    /// The time at which each row comes.
    fn times(&mut self, batch: &Batch, retention: Retention, context: &Context<'_>) -> Buffer<i64> {
        if !retention.own_time {
            return batch.positions.iter().map(|&position| context.clock.at(position)).collect();
        }
        let own = batch.column(TIME);
        let time = |row| {
            self.newest = self.newest.max(own.cell(row).as_i64().unwrap_or(i64::MIN));
            self.newest
        };
        (0..batch.len()).map(time).collect()
    }

    /// The time on the clock at which the next row expires.
    pub fn next_deadline(&self) -> Option<i64> {
        let retention = self.sieve.stream.retention.filter(|retention| !retention.own_time)?;
        self.retained.oldest()?.checked_add(retention.length)
    }
}

/// A table. The control collection has its rows, so nothing of it is saved.
pub(super) struct Table {
    variable: Name,
    /// The rows that the dataflow has, by their keys in the variable.
    rows: HashMap<Name, Value>,
    inlet: usize,
}

impl Table {
    pub fn new(variable: &Name, inlet: usize) -> Table {
        Table { variable: variable.clone(), rows: HashMap::new(), inlet }
    }

    /// Sends the rows that it has at `stamp`.
    pub fn start(&mut self, stamp: StampRef<'_>, circuit: &mut Circuit, context: &Context<'_>) {
        for (scope, _) in context.control.variable(&self.variable).scopes_at(stamp) {
            self.refresh(&scope, stamp, circuit, context);
        }
    }

    /// Sends the changes after `seen`.
    pub fn advance(&mut self, seen: StampRef<'_>, circuit: &mut Circuit, context: &Context<'_>) {
        let changes = context.control.variable(&self.variable).changes_after(seen);
        for (stamp, scope) in changes.take_while(|(stamp, _)| stamp.borrow() <= context.until) {
            self.refresh(scope, stamp.borrow(), circuit, context);
        }
    }

    fn refresh(&mut self, scope: &Scope, stamp: StampRef<'_>, circuit: &mut Circuit, context: &Context<'_>) {
        let Some(key) = &scope.key else { return };
        let new = context.control.variable(&self.variable).at(stamp, 0, Some(Cell::Str(key)));
        let old = if new.is_null() { self.rows.remove(key) } else { self.rows.insert(key.clone(), new.clone()) };
        for (row, diff) in [(&old.unwrap_or_default(), -1), (new, 1)] {
            if let Value::Array(values) = row {
                circuit.feed_row(self.inlet, values.iter().cloned().map(canonical).collect(), stamp.position, diff);
            }
        }
    }
}
