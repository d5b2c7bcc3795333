//! Materialized views as FROM items: their contents, and `CHANGES(view)`.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};
use weir_operators::data::Name;
use weir_operators::relational::{ROWTIME, Timing};
use weir_operators::view::{DIFF, TIME};

use super::{Binder, Binding, Variables};
use crate::sql::build::field;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{Object, ObjectName};
use crate::sql::relation::{Column, Plan, Relation, Typed};
use crate::sql::syntax::query::name;
use crate::sql::syntax::{Kind, Reference};
use crate::sql::types::Type;

impl Object {
    /// Makes sure that it is a materialized view.
    pub fn check_materialized(&self, name: &ObjectName) -> Outcome<()> {
        match self.kind {
            Kind::Materialized => Ok(()),
            other => Err(Mistake::new(format!("{name} is a {other}, and not a {}", Kind::Materialized))),
        }
    }
}

impl Binder<'_, '_> {
    /// `CHANGES(view)`: a stream with the view's columns, and `DIFF`.
    pub(super) fn changes(&mut self, arguments: &ast::TableFunctionArgs) -> Outcome<Relation> {
        let parts = match &arguments.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Identifier(only)))] => std::slice::from_ref(only),
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::CompoundIdentifier(parts)))] => parts,
            _ => return Err(Mistake::new("CHANGES takes the name of a materialized view")),
        };
        let span = self.source.span(ast::Spanned::span(&arguments.args[0]));
        let (binding, reference) = (&mut *self.binding, Reference::new(parts.iter().map(name).collect(), span)?);
        let (view, object) = binding.database.definitions.find(&reference, self.schema)?;
        object.check_materialized(&view)?;
        if binding.retains {
            return Err(Mistake::unsupported("CHANGES in a materialized view"));
        }
        let own = object.columns.iter().map(|column| (column.name.clone(), column.name.clone(), column.ty));
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (shown, carried, ty) in own.chain([("DIFF".into(), DIFF.into(), Type::BigInt)]) {
            let own = binding.field(&shown);
            columns.push(Column::new(shown, Typed::new(field(&own), ty)));
            fields.push((own, carried));
        }
        let time = binding.field(ROWTIME);
        fields.push((time.clone(), TIME.into()));
        binding.uses.extend([view.changes(), view.clone()]);
        let relation = Relation { plan: Plan::Stream(view.changes(), fields), columns, timing: None };
        Ok(relation.retimed(Timing { time: field(&time), own: false }))
    }
}

impl Binding<'_> {
    /// The contents of a materialized view, with a field for each column.
    pub(super) fn contents(&self, name: &ObjectName, view: &Object, fields: Vec<Name>) -> Outcome<Plan> {
        if matches!(self.variables, Variables::Control(prefix) if !prefix.is_empty()) {
            let mistake = Mistake::unsupported(format!("the materialized view {name} in a query that keeps running"));
            return Err(mistake.hint(format!("a pump can follow it: SELECT STREAM * FROM CHANGES({})", name.name)));
        }
        Ok(Plan::View(self.database.pumps.templates[&view.number].id.clone(), fields))
    }
}
