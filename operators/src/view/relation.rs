//! The query of a view, as plain data.

use std::fmt::Write;

use super::Direction;
use crate::aggregate::Aggregator;
use crate::data::{Name, Value};
use crate::expr::{Comparison, Expr, list};
use crate::rules::Preparation;

/// The rows of a source, after some steps.
#[derive(Clone, Debug)]
pub struct Relation {
    /// Where the rows come from.
    pub source: Source,
    /// What is done to each. A row for which a step fails is left out.
    pub steps: Vec<Preparation>,
    /// The fields that are left at the end, in order. One may be there twice.
    pub fields: Vec<Name>,
}

/// Where the rows of a [`Relation`] come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The retained rows of an input port. Ports are numbered from left to right in the query.
    Stream(Stream),
    /// A table: its variable, and the field for each column.
    Table(Name, Vec<Name>),
    /// Constant rows, with these fields.
    Values(Vec<Name>, Vec<Vec<Value>>),
    /// The rows of relations that have the same fields.
    Union(Vec<Relation>),
    /// A join.
    Join(Box<Join>),
    /// Groups.
    Group(Box<Group>),
    /// The first rows in an order.
    Top(Box<Top>),
}

/// The retained rows of a stream that pass some tests.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The fields that are retained.
    pub fields: Vec<Name>,
    /// The tests. When the bound of one moves, only the rows that it passes over are visited.
    pub tests: Vec<Test>,
    /// How long rows are retained, if not for ever.
    pub retention: Option<Retention>,
}

/// A comparison of a retained field with something that only variables decide.
#[derive(Clone, Debug)]
pub struct Test {
    /// The index of the field.
    pub subject: usize,
    /// How it must compare with the bound: in any way but [`Comparison::NotEqual`].
    pub comparison: Comparison,
    /// An expression that reads no field.
    pub bound: Expr,
}

/// How long the rows of a stream are retained.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// A row leaves when time has moved on by this many milliseconds since it came. At least 1.
    pub length: i64,
    /// Whether time is that of the rows, in the field [`TIME`](super::TIME), rather than that of the clock.
    pub own_time: bool,
}

/// Pairs of rows. Its fields are the keys, the other fields of the first side, and those of the second.
#[derive(Clone, Debug)]
pub struct Join {
    /// The two sides.
    pub sides: [Relation; 2],
    /// How many fields at the start of both sides must be equal, and not null.
    pub keys: usize,
    /// What a pair must meet besides.
    pub conditions: Vec<Preparation>,
    /// For each side, whether its rows without a partner are kept.
    pub outer: [bool; 2],
}

/// A row for each key. Its fields are the keys and the measures. Without keys, there is always one row.
#[derive(Clone, Debug)]
pub struct Group {
    /// Its fields are the keys, and then the argument of each measure.
    pub input: Relation,
    /// The aggregates.
    pub measures: Vec<Measure>,
}

/// An aggregate of a [`Group`].
#[derive(Clone, Debug)]
pub struct Measure {
    /// The field that takes the result.
    pub name: Name,
    /// The function, which [can be retracted from](Measure::supports).
    pub function: Aggregator,
    /// Whether each value counts only once.
    pub distinct: bool,
}

/// The first rows in an order. Rows with equal keys are in the order of their other fields.
#[derive(Clone, Debug)]
pub struct Top {
    /// Its first fields are the keys.
    pub input: Relation,
    /// The direction of each key.
    pub order: Vec<Direction>,
    /// How many rows to leave out at the start; null for none. It reads no field.
    pub offset: Expr,
    /// How many rows to keep; null for all. It reads no field.
    pub limit: Expr,
}

impl Group {
    /// The number of keys.
    pub(super) fn keys(&self) -> usize {
        self.input.fields.len() - self.measures.len()
    }
}

impl Source {
    /// The fields of its rows.
    pub(super) fn fields(&self) -> Vec<Name> {
        match self {
            Source::Stream(Stream { fields, .. }) | Source::Table(_, fields) | Source::Values(fields, _) => {
                fields.clone()
            }
            Source::Union(inputs) => inputs.first().map(|first| first.fields.clone()).unwrap_or_default(),
            Source::Join(join) => [&join.sides[0].fields[..], &join.sides[1].fields[join.keys..]].concat(),
            Source::Group(group) => {
                let measures = group.measures.iter().map(|measure| &measure.name);
                group.input.fields[..group.keys()].iter().chain(measures).cloned().collect()
            }
            Source::Top(top) => top.input.fields.clone(),
        }
    }

    fn inputs(&self) -> &[Relation] {
        match self {
            Source::Stream(_) | Source::Table(..) | Source::Values(..) => &[],
            Source::Union(inputs) => inputs,
            Source::Join(join) => &join.sides,
            Source::Group(group) => std::slice::from_ref(&group.input),
            Source::Top(top) => std::slice::from_ref(&top.input),
        }
    }

    fn describe(&self) -> String {
        match self {
            Source::Stream(Stream { fields, tests, retention }) => {
                let time = retention.map_or("ever".into(), |retention| format!("{} ms", retention.length));
                let test = |test: &Test| {
                    let (subject, comparison) = (&fields[test.subject], test.comparison.symbol());
                    format!("; ordered for {subject} {comparison} {}: a change visits the rows it passes", test.bound)
                };
                format!("retain [{}] for {time}{}", list(fields), tests.iter().map(test).collect::<String>())
            }
            Source::Table(variable, _) => format!("table ${variable}"),
            Source::Values(_, rows) => format!("{} constant rows", rows.len()),
            Source::Union(_) => "union".into(),
            Source::Join(join) => {
                let kind = if join.outer.contains(&true) { "outer join" } else { "join" };
                format!("{kind} of two arrangements by {} keys", join.keys)
            }
            Source::Group(group) => {
                let measures = group.measures.iter().map(|it| format!("{:?} as {}", it.function, it.name));
                format!("group by [{}]: {}", list(&group.input.fields[..group.keys()]), list(measures))
            }
            Source::Top(top) => {
                let keys = list(&top.input.fields[..top.order.len()]);
                format!("rank by [{keys}], offset {}, limit {}", top.offset, top.limit)
            }
        }
    }
}

impl Relation {
    /// This relation and all that feed it, from left to right.
    pub(super) fn parts(&self) -> Vec<&Relation> {
        [self].into_iter().chain(self.source.inputs().iter().flat_map(Relation::parts)).collect()
    }

    /// The stream on each input port.
    pub(super) fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.parts().into_iter().filter_map(|part| if let Source::Stream(it) = &part.source { Some(it) } else { None })
    }

    /// Its steps, after the conditions of its join if it is one.
    fn all_steps(&self) -> impl DoubleEndedIterator<Item = &Preparation> {
        let conditions = if let Source::Join(join) = &self.source { &join.conditions[..] } else { &[] };
        conditions.iter().chain(&self.steps)
    }

    /// Its own expressions, without those of its inputs.
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        let mut expressions: Vec<_> = self.all_steps().map(Preparation::expr).collect();
        match &self.source {
            Source::Stream(stream) => expressions.extend(stream.tests.iter().map(|test| &test.bound)),
            Source::Top(top) => expressions.extend([&top.offset, &top.limit]),
            _ => {}
        }
        expressions
    }

    /// Adds lines for `weir explain`, each after those that it feeds.
    pub(super) fn explain(&self, depth: usize, text: &mut String) {
        let margin = "  ".repeat(depth);
        for step in self.all_steps().rev() {
            _ = write!(text, "\n{margin}{step}");
            if step.expr().reads_variables() {
                text.push_str(": a change re-evaluates every row that gets here");
            }
        }
        _ = write!(text, "\n{margin}{}", self.source.describe());
        self.source.inputs().iter().for_each(|input| input.explain(depth + 1, text));
    }
}
