//! The query that all pumps with one text share, and the values that it needs of each.

use serde::{Deserialize, Serialize};
use weir_operators::clause::Check;
use weir_operators::data::{Name, Value};
use weir_operators::expr::{Expr, variables};
use weir_operators::plan::{Flow, Query};
use weir_operators::relational::{Conform, ROWTIME, Record, Reorder};

use super::Database;
use super::bind::{Binding, Demand, Inserted, Read, STARTED_AT, Variables};
use super::build::field;
use super::lower::{Shared, lower};
use super::materialized::Materialized;
use super::mistake::{Mistake, Outcome};
use super::objects::ObjectName;
use super::relation::{Column, Relation, Step};
use super::session::{ResultColumn, SHARED_SESSION};
use super::syntax::{Insertion, Kind, Text};
use crate::catalog::{RESULTS, full_name};

/// The text that some pumps share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    /// The query's id: the full name of its first pump, and that pump's number.
    pub id: Name,
    /// The schema of its pumps.
    pub app: Name,
    /// The schema of the names in it that have none.
    pub schema: Name,
    /// `INSERT INTO ... SELECT STREAM ...`, or for a watch the query alone.
    pub text: String,
    /// If it is a *watch*, a bare `SELECT STREAM`: the session that started it, and the stream for its rows.
    pub watch: Option<(Name, Name)>,
    /// If its one pump stands for a materialized view: that view. The text is then its query.
    pub view: Option<Materialized>,
}

/// What is made of a template.
#[derive(Debug)]
pub struct Compiled {
    /// The query.
    pub query: Query,
    /// The variables that it reads.
    pub reads: Vec<Read>,
    /// What it demands of them.
    pub demands: Vec<Demand>,
    /// The variable that says that a pump runs, and if the query reads them, those of its start and its coming stop.
    pub lifetime: Name,
    pub started_at: Option<Name>,
    pub stopping: Option<Name>,
    /// The objects that it names, also through views.
    pub uses: Vec<ObjectName>,
    /// The streams that it reads.
    pub sources: Vec<ObjectName>,
    /// The stream or table that it writes, and whether the rows have times of their own.
    pub target: Option<(ObjectName, bool)>,
    /// The columns of a watch or a materialized view.
    pub columns: Vec<ResultColumn>,
}

impl Template {
    /// What makes two pumps share a template.
    pub fn key(app: &Name, schema: &Name, text: Text<'_>) -> (Name, Name, String) {
        (app.clone(), schema.clone(), text.normalized())
    }

    /// Whether its pumps are those that `CREATE PUMP` makes.
    pub fn is_listed(&self) -> bool {
        self.watch.is_none() && self.view.is_none()
    }

    /// The start of the names of all its variables.
    pub fn prefix(&self) -> Name {
        full_name(&self.id, "")
    }

    /// Compiles it. `text` is its own text, in the place that mistakes are to point at.
    pub fn compile(&self, database: &Database, text: Text<'_>) -> Outcome<Compiled> {
        if let Some(view) = &self.view {
            return view.compile(self, database, text);
        }
        let prefix = self.prefix();
        let mut binding = Binding::new(database, Variables::Control(&prefix));
        let (target, relation, values, columns) = if self.watch.is_some() {
            let relation = binding.query(text, &self.schema, true)?;
            let columns = ResultColumn::of(&relation.columns);
            let shown = |(column, Column { value, .. }): (&ResultColumn, &Column)| {
                (column.name.clone(), value.ty.present(value.expr.clone()))
            };
            let values = columns.iter().zip(&relation.columns).map(shown).collect();
            (None, relation, values, columns)
        } else {
            let Inserted { target, relation, mut columns } =
                binding.insertion(&Insertion::parse(text)?, &self.schema)?;
            let is_stream = database.definitions.objects.get(&target).is_some_and(|object| object.kind != Kind::Table);
            let relation = if is_stream { with_rowtime(relation, &mut columns, &mut binding) } else { relation };
            (Some(target), relation, columns, Vec::new())
        };
        let Some(timing) = relation.timing.clone() else {
            let mistake = Mistake::new("the query of a pump must read a stream").hint("a plain INSERT copies a table");
            return Err(mistake.at(text.span()));
        };
        let variable = |name: &str| Name::from([&*prefix, name].concat());
        let (lifetime, stopping, reads_several) =
            (variable("running"), variable("stopping"), relation.plan.streams().len() > 1);
        let mut shared = Shared { lifetime, stopping, reads_several, streams: Vec::new(), captured: 0 };
        let flow = lower(relation.plan, &mut shared).map_err(|mistake| mistake.at(text.span()))?;
        let query = self.query(
            flow.then(Conform { columns: values, rowtime: timing.time, on_clock: false }),
            target.as_ref(),
            &shared,
        );
        let read = query.flow.variables();
        Ok(Compiled {
            query,
            reads: binding.reads.into_iter().filter(|known| read.contains(&known.variable)).collect(),
            demands: binding.demands,
            lifetime: shared.lifetime,
            started_at: Some(variable(STARTED_AT)).filter(|name| read.contains(name)),
            stopping: Some(shared.stopping).filter(|name| read.contains(name)),
            uses: binding.uses.into_iter().collect(),
            sources: shared.streams,
            target: target.map(|target| (target, timing.own)),
            columns,
        })
    }

    fn query(&self, flow: Flow, target: Option<&ObjectName>, shared: &Shared) -> Query {
        let (flow, into) = match &self.watch {
            Some((session, _)) if session == SHARED_SESSION => (flow.then(Record), Some(RESULTS.into())),
            Some((_, stream)) => (flow, Some(full_name(&self.app, stream))),
            None => (flow, target.map(ObjectName::full)),
        };
        let lifetime = Some(shared.lifetime.clone());
        Query { id: self.id.clone(), app: self.app.clone(), flow, into: into.into_iter().collect(), lifetime }
    }
}

/// Makes what a pump gives for the column `ROWTIME` its rowtime, unless it is that already.
fn with_rowtime(relation: Relation, columns: &mut [(Name, Expr)], binding: &mut Binding<'_>) -> Relation {
    let is_new = |value: &Expr| relation.timing.as_ref().is_some_and(|timing| timing.time != *value);
    let Some((_, value)) = columns.iter_mut().find(|(name, _)| name == ROWTIME) else { return relation };
    if !is_new(value) {
        return relation;
    }
    let mut assignments = Vec::new();
    *value = field(&binding.assign(ROWTIME, value.clone(), &mut assignments));
    relation.then(Step::Map(assignments)).promote(Reorder::in_order(value.clone()))
}

impl Compiled {
    /// Whether it reads a variable.
    pub fn reads_option(&self, name: &str) -> bool {
        self.reads.iter().any(|read| read.option == name)
    }

    /// Makes sure that a pump whose options `option` gives meets all the demands of the query.
    pub fn check_demands<'a>(&self, option: impl Fn(&Name) -> Option<&'a Name>) -> Result<(), String> {
        for Demand(expr, check) in &self.demands {
            let (variables, mut filled) = (variables([expr]), expr.clone());
            let reads: Vec<_> = self.reads.iter().filter(|read| variables.contains(&read.variable)).collect();
            for read in &reads {
                let value = read.convert(option(&read.option))?.unwrap_or_default();
                let is_read = |part: &Expr| matches!(part, Expr::Variable(name, _) if *name == read.variable);
                filled.replace(&|part| is_read(part).then(|| Expr::Literal(value.clone())));
            }
            let names = weir_operators::expr::list(reads.iter().map(|read| &read.option));
            match filled.eval_alone(&|_| Value::Null) {
                Ok(Value::Null) => {}
                Ok(value) => Check::all(check.as_slice(), &names, &value)?,
                Err(cause) => return Err(format!("`{names}` cannot have this value: {cause}")),
            }
        }
        Ok(())
    }
}

impl Read {
    /// The value of the control variable for an option's text.
    pub fn convert(&self, text: Option<&Name>) -> Result<Option<Value>, String> {
        let refusal = |cause| format!("`{}` is read as {}: {cause}", self.option, self.ty);
        text.map(|text| self.ty.parse(text.clone().into()).map_err(refusal)).transpose()
    }
}
