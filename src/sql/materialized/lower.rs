//! From the [`Plan`] of a view's query to the [`View`] that keeps it up to date.
//!
//! Conditions move down as far as they can. At a stream, those without variables go in front of the view, so the rows
//! that fail them are never retained, and comparisons with variables become its tests. Only fields that something reads
//! are kept.

use std::sync::Arc;

use weir_operators::clause::{Filter, Select};
use weir_operators::data::{Name, Needs};
use weir_operators::expr::{Comparison, Expr};
use weir_operators::plan::Flow;
use weir_operators::relational::{self, Frame, ROWTIME, Sort, SortKey};
use weir_operators::rules::Preparation;
use weir_operators::view::{
    Direction, Group, Join, Measure, Relation, Retention, Source, Stream, TIME, Test, Top, View,
};

use crate::sql::Database;
use crate::sql::bind::take_keys;
use crate::sql::build::{NULL, field};
use crate::sql::lower::as_test;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::ObjectName;
use crate::sql::relation::{self, Plan, Step};
use crate::sql::session::ResultColumn;

/// The lowering of one view.
pub struct Lowering<'d> {
    database: &'d Database,
    retention: Option<i64>,
    /// The flow for each input port so far.
    inputs: Vec<Flow>,
}

fn keeping(conditions: Vec<Expr>) -> Vec<Preparation> {
    conditions.into_iter().map(Preparation::Keep).collect()
}

/// Steps that give values to new fields, and those fields.
fn assigning(role: &str, values: impl IntoIterator<Item = Expr>) -> (Vec<Preparation>, Vec<Name>) {
    let assign = |(index, value)| {
        let name = Name::from(format!("#{role} {index}"));
        (Preparation::Set(name.clone(), value), name)
    };
    values.into_iter().enumerate().map(assign).unzip()
}

fn direction(key: &SortKey) -> Direction {
    Direction { descending: key.descending, nulls_first: key.nulls_first }
}

/// Drops the assignments that nothing reads. Returns the fields that the steps need to give the `wanted` ones.
fn prune(steps: &mut Vec<Preparation>, wanted: &[Name]) -> Vec<Name> {
    let mut needed: Vec<Name> = Vec::new();
    let add = |needed: &mut Vec<Name>, name: &Name| needed.extend((!needed.contains(name)).then(|| name.clone()));
    wanted.iter().for_each(|name| add(&mut needed, name));
    steps.reverse();
    steps.retain(|step| {
        if let Preparation::Set(name, _) = step {
            let Some(index) = needed.iter().position(|known| known == name) else { return false };
            needed.remove(index);
        }
        let mut needs = Needs::default();
        step.expr().add_needs(&mut needs);
        needs.fields.iter().for_each(|name| add(&mut needed, name));
        true
    });
    steps.reverse();
    needed
}

/// Takes out of `steps` the conditions that can go before them all. One that can fail overtakes no other.
fn take_conditions(steps: &mut Vec<Preparation>) -> Vec<Expr> {
    let (mut conditions, mut aliases, mut computed) = (Vec::new(), Vec::<(Expr, Expr)>::new(), Vec::new());
    let mut is_guarded = false;
    for step in std::mem::take(steps) {
        let mut resolved = step.expr().clone();
        resolved.replace(&|part| aliases.iter().find(|(alias, _)| alias == part).map(|(_, own)| own.clone()));
        match &step {
            Preparation::Set(name, Expr::Field(_)) => aliases.push((field(name), resolved)),
            Preparation::Set(name, _) => computed.push(name.clone()),
            Preparation::Keep(_) => {
                for part in resolved.conjuncts() {
                    let stays = !part.reads_only(|name| !computed.contains(name)) || is_guarded && part.can_fail();
                    is_guarded |= stays;
                    if stays { steps.push(Preparation::Keep(part)) } else { conditions.push(part) }
                }
                continue;
            }
        }
        steps.push(step);
    }
    conditions
}

/// A plan without the filters and assignments at its end, which are put before `steps`. A mere order is dropped.
fn peel(mut plan: Plan, steps: &mut Vec<Preparation>) -> Plan {
    while let Plan::Then(input, step) = plan {
        let earlier = match *step {
            Step::Filter(condition) => vec![Preparation::Keep(condition)],
            Step::Map(values) => values.into_iter().map(|(name, value)| Preparation::Set(name, value)).collect(),
            Step::Sort(sort) if sort.operation.offset == NULL && sort.operation.limit == NULL => Vec::new(),
            other => return Plan::Then(input, other.into()),
        };
        steps.splice(..0, earlier);
        plan = *input;
    }
    plan
}

/// The side of a join, and its keys, which the binder assigns last, before the mark of the side.
fn side_of(plan: Plan) -> Option<(Plan, Vec<Expr>)> {
    let Plan::Then(input, step) = plan else { return None };
    let Step::Map(mut assignments) = *step else { return None };
    assignments.pop();
    Some((*input, assignments.into_iter().map(|(_, key)| key).collect()))
}

fn unsupported(what: &str) -> Mistake {
    Mistake::unsupported(format!("{what} in a materialized view"))
}

impl<'d> Lowering<'d> {
    /// A lowering for a view that retains rows for this many milliseconds, or for ever.
    pub fn new(database: &'d Database, retention: Option<i64>) -> Lowering<'d> {
        Lowering { database, retention, inputs: Vec::new() }
    }

    /// The flow that ends in the view. See [`View`] for `instance` and `request`.
    pub fn view(
        mut self,
        query: relation::Relation,
        columns: &[ResultColumn],
        instance: u32,
        request: Name,
    ) -> Outcome<Flow> {
        let keys = match &query.plan {
            Plan::Then(_, step) if let Step::Sort(sort) = &**step => sort.operation.keys.clone(),
            _ => Vec::new(),
        };
        let values = query.columns.into_iter().map(|column| column.value.expr);
        let (mut steps, mut wanted) = (Vec::new(), Vec::new());
        for (index, value) in values.chain(keys.iter().map(|key| key.value.clone())).enumerate() {
            let name = if let Expr::Field(name) = &value { name.clone() } else { format!("#result {index}").into() };
            steps.extend((value != field(&name)).then(|| Preparation::Set(name.clone(), value)));
            wanted.push(name);
        }
        let relation = self.relation(query.plan, steps, wanted)?;
        let (columns, order) =
            (columns.iter().map(|it| it.name.clone()).collect(), keys.iter().map(direction).collect());
        Ok(Flow::Apply(Arc::new(View { relation, columns, order, instance, request }), self.inputs))
    }

    /// The `wanted` fields of the rows of a plan, after `steps`.
    fn relation(&mut self, plan: Plan, mut steps: Vec<Preparation>, wanted: Vec<Name>) -> Outcome<Relation> {
        let source = match peel(plan, &mut steps) {
            Plan::Stream(name, fields) => Source::Stream(self.stream(&name, fields, &mut steps, &wanted)),
            Plan::Table(variable, fields) => Source::Table(variable, fields),
            Plan::Values(fields, rows) => {
                let constant = |cell: &Expr| cell.constant().ok_or_else(|| unsupported("a variable in VALUES"));
                let row = |row: &Vec<Expr>| row.iter().map(|cell| constant(cell)?.map_err(Mistake::new)).collect();
                Source::Values(fields, rows.iter().map(row).collect::<Outcome<_>>()?)
            }
            Plan::Union(inputs, _) => {
                let each = std::mem::take(&mut steps);
                let branches = inputs.into_iter().map(|input| self.relation(input, each.clone(), wanted.clone()));
                Source::Union(branches.collect::<Outcome<_>>()?)
            }
            Plan::Then(input, step) => match *step {
                Step::Join(join) => self.join(*input, join.operation, &mut steps, &wanted)?,
                Step::Group(group) => self.group(*input, group.operation)?,
                Step::Sort(sort) => self.top(*input, sort.operation, prune(&mut steps, &wanted))?,
                Step::Lookup(..) => {
                    return Err(unsupported("a subquery in an expression").hint("join with the subquery instead"));
                }
                _ => return Err(unsupported("OVER, or a block,").hint("let a pump work it out, and read its stream")),
            },
            Plan::View(..) => return Err(unsupported("another materialized view")),
        };
        prune(&mut steps, &wanted);
        Ok(Relation { source, steps, fields: wanted })
    }

    /// Adds an input port, and takes out of `steps` the conditions that it and the tests see to.
    fn stream(
        &mut self,
        name: &ObjectName,
        columns: Vec<(Name, Name)>,
        steps: &mut Vec<Preparation>,
        wanted: &[Name],
    ) -> Stream {
        let (mut fixed, mut tests, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for condition in take_conditions(steps) {
            let can_lead = |expr: &Expr| tests.is_empty() && others.is_empty() || !expr.can_fail();
            match as_test(&condition).filter(|test| test.comparison != Comparison::NotEqual && can_lead(&test.subject))
            {
                Some(test) => tests.push(test),
                None if !condition.reads_variables() && can_lead(&condition) => fixed.push(condition),
                None => others.push(condition),
            }
        }
        steps.splice(..0, keeping(others));
        let mut retained = Select::fields(prune(steps, wanted)).0;
        let test = |weir_operators::rules::Test { subject, comparison, bound }| {
            let place = retained.iter().position(|(_, known)| *known == subject).unwrap_or_else(|| {
                let name =
                    if let Expr::Field(own) = &subject { own.clone() } else { format!("#{}", retained.len()).into() };
                retained.push((name, subject));
                retained.len() - 1
            });
            Test { subject: place, comparison, bound }
        };
        let (tests, fields) = (tests.into_iter().map(test).collect(), retained.iter().map(|it| it.0.clone()).collect());
        let own_time = self.database.definitions.objects.get(name).is_some_and(|stream| stream.own_time);
        let retention = self.retention.map(|length| Retention { length, own_time });
        retained.extend((own_time && retention.is_some()).then(|| (TIME.into(), field(&TIME.into()))));
        let renamed = columns.into_iter().chain([(TIME.into(), ROWTIME.into())]);
        let flow = Flow::Read(name.full()).then(Select(renamed.map(|(name, column)| (name, field(&column))).collect()));
        self.inputs.push(Expr::all(fixed).map(Filter).into_iter().fold(flow, Flow::then).then(Select(retained)));
        Stream { fields, tests, retention }
    }

    fn join(
        &mut self,
        input: Plan,
        join: relational::Join,
        steps: &mut Vec<Preparation>,
        wanted: &[Name],
    ) -> Outcome<Source> {
        let relational::Join { mut conditions, frames, outer, .. } = join;
        if frames != [Frame::CURRENT_TIME; 2] {
            return Err(unsupported("a window on a join").hint("OPTIONS (retention '1h') lets old rows go"));
        }
        let inputs = if let Plan::Union(inputs, _) = input { inputs } else { Vec::new() };
        let sides = <[_; 2]>::try_from(inputs.into_iter().filter_map(side_of).collect::<Vec<_>>());
        let [(first, first_keys), (second, second_keys)] = sides.map_err(|_| unsupported("this join"))?;
        let (second_fields, mut later) = (second.fields(), take_conditions(steps));
        let is_second = |name: &Name| second_fields.contains(name);
        if outer == [false; 2] {
            conditions.append(&mut later);
        }
        let found = take_keys(&mut conditions, is_second);
        let keys: (Vec<_>, Vec<_>) = first_keys.into_iter().zip(second_keys).chain(found).unzip();
        let pushed = [0, 1].map(|side| {
            let is_own = |part: &mut Expr| part.reads_only(|name| is_second(name) == (side == 1));
            let joining = conditions.extract_if(.., |part| !outer[side] && is_own(part));
            keeping(joining.chain(later.extract_if(.., |part| !outer[1 - side] && is_own(part))).collect())
        });
        steps.splice(..0, keeping(later));
        let mut conditions = keeping(conditions);
        let (needed, key_count) = (prune(&mut conditions, &prune(steps, wanted)), keys.0.len());
        let mut lower = |side: usize, plan, keys| {
            let (assignments, mut fields) = assigning("key", keys);
            fields.extend(needed.iter().filter(|name| is_second(name) == (side == 1)).cloned());
            self.relation(plan, [&pushed[side][..], &assignments].concat(), fields)
        };
        let sides = [lower(0, first, keys.0)?, lower(1, second, keys.1)?];
        Ok(Source::Join(Join { sides, keys: key_count, conditions, outer }.into()))
    }

    fn group(&mut self, input: Plan, group: relational::Group) -> Outcome<Source> {
        // The row that makes a group without keys exist is of no use here.
        let input = match input {
            Plan::Union(mut inputs, _) if group.labels.is_empty() => inputs.swap_remove(0),
            input => input,
        };
        if group.aggregates.iter().any(|aggregate| !Measure::supports(aggregate.function)) {
            return Err(unsupported("FIRST_VALUE or LAST_VALUE").hint("the rows of a view have no order"));
        }
        let (steps, arguments) = assigning("argument", group.aggregates.iter().map(|it| it.argument.clone()));
        let input = self.relation(input, steps, [group.labels, arguments].concat())?;
        let measure = |relational::Grouped { name, function, distinct, .. }| Measure { name, function, distinct };
        Ok(Source::Group(Group { input, measures: group.aggregates.into_iter().map(measure).collect() }.into()))
    }

    fn top(&mut self, input: Plan, Sort { keys, offset, limit, .. }: Sort, needed: Vec<Name>) -> Outcome<Source> {
        let (order, (steps, fields)) =
            (keys.iter().map(direction).collect(), assigning("rank", keys.into_iter().map(|key| key.value)));
        Ok(Source::Top(
            Top { input: self.relation(input, steps, [fields, needed].concat())?, order, offset, limit }.into(),
        ))
    }
}
