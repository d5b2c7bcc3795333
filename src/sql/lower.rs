//! From a relational [`Plan`] to the clauses that run it.

use std::sync::Arc;

use weir_operators::clause::{Assignment, Filter, Junction, Map, Partition, Pass, Select};
use weir_operators::data::{Name, Value};
use weir_operators::expr::{Expr, Nulls};
use weir_operators::plan::Flow;
use weir_operators::relational::{Lookup, TableRows};
use weir_operators::rules::{Preparation, Rules, Test};

use super::bind::limit_ranks;
use super::build::field;
use super::mistake::{Mistake, Outcome};
use super::objects::ObjectName;
use super::relation::{Plan, Step};

/// Where the rows of a plan come from, which differs between a query that keeps running and one that runs once.
pub trait Sources {
    /// The flow of a plan that has no input. It may take work out of the `steps` that follow.
    fn leaf(&mut self, leaf: Plan, steps: &mut Vec<Step>) -> Outcome<Flow>;

    /// The rows of a finite plan, for a lookup that has these fields.
    fn table(&mut self, plan: Plan, fields: &[Name]) -> Outcome<TableRows>;

    /// Readies a run of steps that follow one another.
    fn prepare(&mut self, _steps: &mut Vec<Step>) {}
}

/// The clauses of a plan.
pub fn lower(mut plan: Plan, sources: &mut impl Sources) -> Outcome<Flow> {
    let mut steps = Vec::new();
    while let Plan::Then(input, step) = plan {
        steps.push(*step);
        plan = *input;
    }
    steps.reverse();
    limit_ranks(&mut steps);
    sources.prepare(&mut steps);
    let first = match plan {
        Plan::Union(inputs, reorder) => {
            let inputs = inputs.into_iter().map(|input| lower(input, sources)).collect::<Outcome<_>>()?;
            match (reorder, steps.first()) {
                (Some(reorder), _) => Flow::Apply(Arc::new(reorder), inputs),
                (None, Some(Step::Join(join))) => {
                    let joined = join.clone().after_each(inputs);
                    steps.remove(0);
                    joined
                }
                (None, _) => Flow::Apply(Arc::new(Pass), inputs),
            }
        }
        leaf => sources.leaf(leaf, &mut steps)?,
    };
    steps.into_iter().try_fold(first, |flow, step| {
        Ok(match step {
            Step::Filter(condition) => flow.then(Filter(condition)),
            Step::Map(values) => {
                flow.then(Map(values.into_iter().map(|(name, value)| Assignment::new(name, value)).collect()))
            }
            Step::Group(group) => group.after(flow),
            Step::Hop(hop) => hop.after(flow),
            Step::Rank(rank) => rank.after(flow),
            Step::Over(over) => over.after(flow),
            Step::Join(join) => join.after(flow),
            Step::Sort(sort) => sort.after(flow),
            Step::Tile(tile) => flow.then(tile),
            Step::Reorder(reorder) => flow.then(reorder),
            Step::Lookup(table, lookup) => flow.then(Lookup { rows: sources.table(table, &lookup.fields)?, ..lookup }),
            Step::Block(keys, block) if keys.is_empty() => block.after(flow),
            Step::Block(keys, block) => block.after(flow.then(Partition { keys, unordered: false })).then(Junction),
        })
    })
}

/// The sources of a query that pumps share.
pub struct Shared {
    /// The variable that says which pumps run.
    pub lifetime: Name,
    /// The variable that says which pumps are about to stop.
    pub stopping: Name,
    /// Whether the query reads more than one stream, or one more than once.
    pub reads_several: bool,
    /// The streams that it has read so far.
    pub streams: Vec<ObjectName>,
    /// How many variables have been kept with rows so far.
    pub captured: usize,
}

impl Sources for Shared {
    fn leaf(&mut self, leaf: Plan, steps: &mut Vec<Step>) -> Outcome<Flow> {
        let Plan::Stream(stream, fields) = leaf else { return Err(Mistake::new("the query reads no stream")) };
        let (common, tests) = take_tests(steps, |name| fields.iter().any(|(own, _)| own == name));
        let renamed = fields.iter().map(|(name, column)| (name.clone(), field(column))).collect();
        let flow = Flow::ReadShared(stream.full()).then(Select(renamed));
        let read = self.reads_several.then_some(self.streams.len() as u64);
        self.streams.push(stream);
        Ok(Expr::all(common).map(Filter).into_iter().fold(flow, Flow::then).then(Rules {
            lifetime: self.lifetime.clone(),
            tests,
            preparations: take_filters(steps),
            read,
        }))
    }

    fn table(&mut self, plan: Plan, _fields: &[Name]) -> Outcome<TableRows> {
        let constant = |cell: &Expr| match cell.constant() {
            Some(value) => value.map_err(Mistake::new),
            None => Err(Mistake::unsupported("a variable or the clock in the VALUES that a stream is joined with")),
        };
        let row = |row: &Vec<Expr>| row.iter().map(constant).collect::<Outcome<Vec<_>>>().map(Value::from);
        match plan {
            Plan::Table(variable, _) => Ok(TableRows::Variable(variable)),
            Plan::Values(_, rows) => rows.iter().map(row).collect::<Outcome<_>>().map(TableRows::Constant),
            _ => Err(Mistake::unsupported("joining a stream with tables that are grouped, sorted, merged or joined")
                .hint("put the stream first and join one table at a time, or INSERT the result into a table")),
        }
    }

    /// A window of time holds a row until time moves on, but the row is still to see the variables as they were when it
    /// came. So it takes their values along, and it leaves before its pump stops.
    fn prepare(&mut self, steps: &mut Vec<Step>) {
        let mut index = 0;
        while let Some(step) = steps.get_mut(index) {
            index += 1;
            if let Step::Over(over) = step
                && over.operation.frame.range
            {
                over.operation.release = Expr::Variable(self.stopping.clone(), None);
                let captures = self.capture(&mut steps[index..]);
                if !captures.is_empty() {
                    steps.insert(index - 1, Step::Map(captures));
                    index += 1;
                }
            }
        }
    }
}

impl Shared {
    /// Makes the steps up to the next group read fields in place of variables, and returns those fields.
    fn capture(&mut self, steps: &mut [Step]) -> Vec<(Name, Expr)> {
        let mut captures = Vec::new();
        for step in steps.iter_mut().take_while(|step| {
            !matches!(step, Step::Group(_) | Step::Hop(_) | Step::Rank(_) | Step::Sort(_) | Step::Reorder(_))
        }) {
            let expressions: Vec<&mut Expr> = match step {
                Step::Filter(condition) => vec![condition],
                Step::Map(values) => values.iter_mut().map(|(_, value)| value).collect(),
                _ => Vec::new(),
            };
            expressions.into_iter().for_each(|expr| self.capture_in(expr, &mut captures));
        }
        captures
    }

    fn capture_in(&mut self, expr: &mut Expr, captures: &mut Vec<(Name, Expr)>) {
        if let Expr::Variable(..) = expr {
            self.captured += 1;
            let name = Name::from(format!("#variable {}", self.captured));
            captures.push((name.clone(), std::mem::replace(expr, Expr::Field(name))));
        }
        expr.children_mut().iter_mut().for_each(|child| self.capture_in(child, captures));
    }
}

/// Takes out of the filters that follow a stream before any window the conditions that are the same for all pumps, and those
/// that an index can answer.
///
/// A condition that can fail stays where it is, so that it rejects a row only if a running pump gets that far with it.
fn take_tests(steps: &mut Vec<Step>, is_own: impl Fn(&Name) -> bool + Copy) -> (Vec<Expr>, Vec<Test>) {
    let leading =
        steps.iter().take_while(|step| matches!(step, Step::Filter(_) | Step::Map(_) | Step::Lookup(..))).count();
    let test = |condition: &Expr| as_test(condition).filter(|test| test.subject.reads_only(is_own));
    let conditions =
        |step: &Step| if let Step::Filter(condition) = step { condition.clone().conjuncts() } else { Vec::new() };
    let indexed: Vec<_> =
        steps[..leading].iter().flat_map(conditions).filter(|condition| test(condition).is_some()).collect();
    let (is_exact, mut common) = (!indexed.iter().any(Expr::can_fail), Vec::new());
    let later = steps.split_off(leading);
    steps.retain_mut(|step| {
        let Step::Filter(condition) = step else { return true };
        let is_common = |part: &Expr| !part.reads_variables() && !part.can_fail() && part.reads_only(is_own);
        let (shared, mut own): (Vec<_>, Vec<_>) = condition.clone().conjuncts().into_iter().partition(is_common);
        own.retain(|part| !is_exact || test(part).is_none());
        common.extend(shared);
        Expr::all(own).map(|rest| *condition = rest).is_some()
    });
    steps.extend(later);
    (common, indexed.iter().filter_map(test).collect())
}

/// Takes the filters that directly follow a stream, with the assignments before them.
fn take_filters(steps: &mut Vec<Step>) -> Vec<Preparation> {
    let leading = steps.iter().take_while(|step| matches!(step, Step::Filter(_) | Step::Map(_))).count();
    let count = steps[..leading].iter().rposition(|step| matches!(step, Step::Filter(_))).map_or(0, |last| last + 1);
    let preparations = |step| match step {
        Step::Map(values) => values.into_iter().map(|(name, value)| Preparation::Set(name, value)).collect(),
        Step::Filter(condition) => vec![Preparation::Keep(condition)],
        _ => Vec::new(),
    };
    steps.drain(..count).flat_map(preparations).collect()
}

/// A condition as a comparison of something in the row with something that only variables decide.
pub fn as_test(condition: &Expr) -> Option<Test> {
    let Expr::Compare(comparison, Nulls::Unknown, pair) = condition else { return None };
    let ways = [(&pair[0], *comparison, &pair[1]), (&pair[1], comparison.flipped(), &pair[0])];
    let fits = |(subject, _, bound): &(&Expr, _, &Expr)| {
        !subject.reads_variables() && bound.reads_variables() && !bound.reads_rows()
    };
    let (subject, comparison, bound) = ways.into_iter().find(fits)?;
    Some(Test { subject: subject.clone(), comparison, bound: bound.clone() })
}
