//! The statements that read or write rows: queries, `INSERT`, `UPDATE` and `DELETE`.

use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Batch, Name, Row, Value};
use weir_operators::expr::Expr;
use weir_operators::relational::ROWTIME;

use super::Run;
use crate::catalog::RESULTS;
use crate::sql::bind::{Binding, Inserted, Variables};
use crate::sql::build::field;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::once::{self, Answer};
use crate::sql::relation::{Plan, Step};
use crate::sql::session::{Reply, ResultColumn, SHARED_SESSION};
use crate::sql::syntax::{Insertion, Kind, Revision, Text};
use crate::sql::types::Type;

impl Run<'_> {
    /// A binding for a statement that runs once.
    fn binding(&self) -> Binding<'_> {
        let now = self.now(&self.session.schema()).unwrap_or(0);
        Binding::new(
            self.database,
            Variables::Session { values: &self.session.variables, parameters: self.parameters, now },
        )
    }

    /// Runs a finite plan. In a rehearsal, only one that is written out is run, which needs nothing of the runtime.
    fn answer(&mut self, plan: Plan, outputs: &[Expr]) -> Outcome<Answer> {
        self.skipped_rows = true;
        match (self.rehearsing, &plan) {
            (false, _) => self.tell()?,
            (true, Plan::Values(..)) => {}
            (true, _) => return Ok(Answer::default()),
        }
        once::run(plan, outputs, self.runtime)
    }

    /// The rows for a statement that changes something, which is refused whole if one of them fails.
    fn all_rows(&mut self, plan: Plan, outputs: &[Expr]) -> Outcome<Vec<Vec<Value>>> {
        let Answer { rows, rejections } = self.answer(plan, outputs)?;
        rejections.first().map_or(Ok(rows), |first| Err(Mistake::new(&first.cause).hint("no row was changed")))
    }

    pub(super) fn query(&mut self, text: Text<'_>) -> Outcome<Reply> {
        let relation = self.binding().query(text, &self.session.schema(), true)?;
        if let Some(stream) = relation.plan.streams().first() {
            return self.watch(text, stream.schema.clone());
        }
        let columns = ResultColumn::of(&relation.columns);
        let outputs: Vec<_> =
            relation.columns.iter().map(|column| column.value.ty.present(column.value.expr.clone())).collect();
        let Answer { rows, rejections } = self.answer(relation.plan, &outputs)?;
        if self.name != SHARED_SESSION {
            let lost =
                rejections.first().map(|first| format!("{} rows are left out: {}", rejections.len(), first.cause));
            lost.into_iter().for_each(|message| self.warn(Mistake::warning(message)));
        } else if !self.rehearsing {
            rejections.into_iter().for_each(|rejection| self.runtime.reject(None, rejection.text, rejection.cause));
            let object = |row: &Vec<Value>| {
                Value::Object(columns.iter().map(|column| column.name.clone()).zip(row.iter().cloned()).collect())
            };
            let objects: Vec<_> = rows.iter().map(object).collect();
            self.runtime.send_group(RESULTS, Batch::new(rows.len(), Vec::new(), Some(objects.into())))?;
        }
        Ok(Reply { tag: format!("SELECT {}", rows.len()), columns, rows, ..Reply::default() })
    }

    /// Writes rows to a stream or a table, at one position unless they wait for event time. Returns how many.
    pub(super) fn insert(&mut self, insertion: &Insertion<'_>) -> Outcome<usize> {
        let Inserted { target, relation, columns } = self.binding().insertion(insertion, &self.session.schema())?;
        if relation.timing.is_some() {
            let mistake = Mistake::new("an INSERT that reads a stream would never end");
            return Err(mistake.hint("make it a pump: CREATE PUMP name STARTED AS INSERT ..."));
        }
        self.check_direction(&target, false)?;
        let (names, values): (Vec<Name>, Vec<Expr>) = columns.into_iter().unzip();
        let rows = self.all_rows(relation.plan, &values)?;
        if names.iter().any(|name| name == ROWTIME) {
            self.give_own_time(&target)?;
        }
        let unwritten = self
            .database
            .definitions
            .objects
            .get_mut(&target)
            .filter(|object| !object.written && object.kind != Kind::Table);
        unwritten.into_iter().for_each(|stream| (stream.written, self.news.restructured) = (true, true));
        let count = rows.len();
        if !self.rehearsing {
            self.tell()?;
            let rows = rows.into_iter().map(|row| Row::new(names.iter().cloned().zip(row).collect()));
            let (stream, rows) = (target.full(), Batch::from_rows(rows.collect()));
            match &mut self.inlet {
                Some(inlet) => inlet(self.runtime, &stream, rows)?,
                None => self.runtime.send_group(&stream, rows)?,
            }
        }
        Ok(count)
    }

    /// Updates or deletes rows of a table, at one position. Returns how many.
    pub(super) fn revise(&mut self, revision: &Revision<'_>) -> Outcome<usize> {
        let (variable, plan, outputs) = self.bind_revision(revision)?;
        let setting = |mut row: Vec<Value>| {
            let scope = Scope { instance: 0, key: row.pop().map(|key| key.cell().key_text()) };
            Setting { variable: variable.clone(), scope, value: (!row.is_empty()).then(|| row.into()) }
        };
        let settings: Vec<_> = self.all_rows(plan, &outputs)?.into_iter().map(setting).collect();
        let count = settings.len();
        if !self.rehearsing {
            self.runtime.set(settings);
        }
        Ok(count)
    }

    /// The table's variable, the rows to change, and for each its new columns, if it is updated, and then its key.
    fn bind_revision(&self, revision: &Revision<'_>) -> Outcome<(Name, Plan, Vec<Expr>)> {
        let (schema, mut binding) = (self.session.schema(), self.binding());
        let (name, table) = self.database.definitions.find(&revision.table, &schema)?;
        let (mut relation, key) = (binding.object(name.clone(), table)?, binding.field("key"));
        let (Plan::Table(_, fields), Kind::Table) = (&mut relation.plan, table.kind) else {
            return Err(Mistake::new(format!(
                "{name} is a {}, and only the rows of a table can be changed",
                table.kind
            )));
        };
        let mut outputs: Vec<_> = fields.iter().filter(|_| !revision.assignments.is_empty()).map(field).collect();
        fields.push(key.clone());
        relation.columns.iter_mut().for_each(|column| column.table = Some(name.name.clone()));
        if let Some(text) = revision.condition {
            let (probed, condition) = binding.expression(text, &schema, relation)?;
            relation = probed.then(Step::Filter(binding.coerce(condition, Type::Boolean)?.expr));
        }
        for (column, text) in &revision.assignments {
            let (index, value) = (table.column(column, &name)?, binding.expression(*text, &schema, relation)?);
            outputs[index] =
                binding.store(value.1, &table.columns[index]).map_err(|mistake| mistake.at(text.span()))?;
            relation = value.0;
        }
        outputs.push(field(&key));
        Ok((table.variable(&name), relation.plan, outputs))
    }
}
