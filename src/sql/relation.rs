//! What a query becomes once its names and types are known: a tree of relational steps.
//!
//! Every column is a field whose name is used once in the whole query. So a step only ever adds fields, the two sides
//! of a join never clash, and the plan drops each field after its last use.

use weir_operators::block;
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{Group, Hop, Join, Lookup, Over, Rank, Reorder, Sort, Tile, Timed, Timing};

use super::objects::ObjectName;
use super::types::Type;

/// A step, with the steps that feed it.
#[derive(Clone, Debug)]
pub enum Plan {
    /// A stream: each field, with the column that it takes.
    Stream(ObjectName, Vec<(Name, Name)>),
    /// A table: its variable, and the field for each column.
    Table(Name, Vec<Name>),
    /// The contents of a materialized view: the id of its query, and the field for each column.
    View(Name, Vec<Name>),
    /// Rows that are written out, with a value for each field.
    Values(Vec<Name>, Vec<Vec<Expr>>),
    /// The rows of all inputs, merged by time if they carry their own.
    Union(Vec<Plan>, Option<Reorder>),
    /// A step with one input.
    Then(Box<Plan>, Box<Step>),
}

/// What is done to the rows of one input.
#[derive(Clone, Debug)]
pub enum Step {
    /// Keeps the rows for which this is true.
    Filter(Expr),
    /// Assigns fields.
    Map(Vec<(Name, Expr)>),
    /// `GROUP BY` and `DISTINCT`. Only its own fields are left afterwards.
    Group(Timed<Group>),
    /// `GROUP BY HOP`.
    Hop(Timed<Hop>),
    /// Ranking functions.
    Rank(Timed<Rank>),
    /// `OVER`.
    Over(Timed<Over>),
    /// A join. Its input is the union of its two sides, each of which has assigned the fields of its keys.
    Join(Timed<Join>),
    /// A join with a finite relation: the plan of its rows, which has the lookup's fields.
    Lookup(Plan, Lookup),
    /// `ORDER BY` and `LIMIT`.
    Sort(Timed<Sort>),
    /// The bounds of windows of a variable length.
    Tile(Tile),
    /// A new rowtime, whose order is restored or checked.
    Reorder(Reorder),
    /// A block, with the keys of its partition.
    Block(Vec<Expr>, block::Bound),
}

impl Plan {
    /// This plan followed by a step.
    pub fn then(self, step: Step) -> Plan {
        match step {
            Step::Map(assignments) if assignments.is_empty() => self,
            step => Plan::Then(self.into(), step.into()),
        }
    }

    /// The fields that its rows have, other than those that only the steps of streams add.
    pub fn fields(&self) -> Vec<Name> {
        let (mut fields, step) = match self {
            Plan::Stream(_, fields) => return fields.iter().map(|(name, _)| name.clone()).collect(),
            Plan::Table(_, fields) | Plan::View(_, fields) | Plan::Values(fields, _) => return fields.clone(),
            Plan::Union(inputs, _) => (inputs.iter().flat_map(Plan::fields).collect::<Vec<_>>(), None),
            Plan::Then(input, step) => (input.fields(), Some(&**step)),
        };
        match step {
            Some(Step::Map(assignments)) => fields.extend(assignments.iter().map(|(name, _)| name.clone())),
            Some(Step::Lookup(_, lookup)) => fields.extend(lookup.supplied().cloned()),
            Some(Step::Rank(rank)) => fields.extend(rank.operation.functions.iter().map(|(_, name)| name.clone())),
            Some(Step::Group(Timed { operation: Group { labels, aggregates, .. }, .. })) => {
                fields = labels.iter().chain(aggregates.iter().map(|aggregate| &aggregate.name)).cloned().collect();
            }
            _ => {}
        }
        fields.sort();
        fields.dedup();
        fields
    }

    /// The streams that it reads, once for each read.
    pub fn streams(&self) -> Vec<&ObjectName> {
        match self {
            Plan::Stream(name, _) => vec![name],
            Plan::Union(inputs, _) => inputs.iter().flat_map(Plan::streams).collect(),
            Plan::Then(input, _) => input.streams(),
            Plan::Table(..) | Plan::View(..) | Plan::Values(..) => Vec::new(),
        }
    }

    /// The number of steps on the longest way through it.
    pub fn depth(&self) -> usize {
        match self {
            Plan::Union(inputs, _) => 1 + inputs.iter().map(Plan::depth).max().unwrap_or(0),
            Plan::Then(input, _) => 1 + input.depth(),
            _ => 1,
        }
    }
}

/// A plan, and the columns that a query can name.
#[derive(Clone, Debug)]
pub struct Relation {
    /// The plan.
    pub plan: Plan,
    /// The columns.
    pub columns: Vec<Column>,
    /// Its rowtime, if it is a stream. That is always a field.
    pub timing: Option<Timing>,
}

impl Relation {
    /// This relation followed by a step.
    pub fn then(self, step: Step) -> Relation {
        Relation { plan: self.plan.then(step), ..self }
    }

    /// Whether a field is that of one of its columns.
    pub fn has_field(&self, name: &Name) -> bool {
        self.columns.iter().any(|column| matches!(&column.value.expr, Expr::Field(own) if own == name))
    }

    /// Its rowtime, or the one time that all rows of a finite relation have.
    pub fn timing_or_finite(&self) -> Timing {
        self.timing.clone().unwrap_or(Timing::FINITE)
    }
}

/// A column of a relation.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name or alias of its FROM item.
    pub table: Option<Name>,
    /// The name.
    pub name: Name,
    /// Its value, which is a field.
    pub value: Typed,
    /// Whether only a name with the table before it finds it, and a bare `*` leaves it out.
    pub hidden: bool,
}

impl Column {
    /// A column of no FROM item.
    pub fn new(name: Name, value: Typed) -> Column {
        Column { table: None, name, value, hidden: false }
    }
}

/// An expression with its type.
#[derive(Clone, Debug)]
pub struct Typed {
    /// The expression.
    pub expr: Expr,
    /// Its type.
    pub ty: Type,
    /// How it follows time, if it never decreases along its stream.
    pub monotone: Option<Box<Monotone>>,
}

impl Typed {
    /// An expression that is not known to follow time.
    pub fn new(expr: Expr, ty: Type) -> Typed {
        Typed { expr, ty, monotone: None }
    }

    /// A stream's rowtime.
    pub fn rowtime(timing: &Timing) -> Typed {
        let monotone = Monotone { timing: timing.clone(), growth: Growth::Offset(0) };
        Typed { expr: timing.time.clone(), ty: Type::Timestamp, monotone: Some(monotone.into()) }
    }
}

/// How a value follows a time.
#[derive(Clone, Debug)]
pub struct Monotone {
    /// The time: the rowtime, or a value that is taken on trust never to decrease.
    pub timing: Timing,
    /// The way in which it does.
    pub growth: Growth,
}

/// The way in which a value follows a time.
#[derive(Clone, Debug)]
pub enum Growth {
    /// It is the time plus this many milliseconds.
    Offset(i64),
    /// It stays the same until this time.
    Until(Expr),
    /// It is the time plus an offset, rounded down to steps whose length reads variables.
    Steps(i64, Expr),
}
