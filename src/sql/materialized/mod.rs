//! Materialized views: queries over retained rows, whose whole result follows a change of their options.
//!
//! A view is an object with columns, and a pump of the same name that users never see as one. So its options are
//! set, scheduled, checked and saved just as a pump's are. In the catalog it is two streams: one for its contents, when
//! they are asked for, and one for its changes.

mod lower;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_operators::clause::Filter;
use weir_operators::data::Name;
use weir_operators::dataflow::{Failed, Save};
use weir_operators::expr::{Closure, Expr};
use weir_operators::plan::{Clause, Query};
use weir_operators::view::Contents;

use super::Database;
use super::bind::{Binding, STARTED_AT, Variables, rename};
use super::mistake::{Mistake, Outcome};
use super::objects::ObjectName;
use super::pumps::setting;
use super::session::ResultColumn;
use super::syntax::{Kind, Text};
use super::template::{Compiled, Template};
use crate::catalog::StreamDef;
use crate::runtime::Runtime;

/// The end of the name of the variable that asks a view for its contents.
const REQUEST: &str = "contents";

/// What a [`Template`] has besides its text, if it is that of a materialized view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Materialized {
    /// The view.
    pub name: ObjectName,
    /// The number of its pump.
    pub number: u32,
    /// New names for its columns, if there are any.
    pub aliases: Vec<Name>,
    /// For how many milliseconds it retains a row, if not for ever.
    pub retention: Option<i64>,
}

impl ObjectName {
    /// The stream of the changes of the materialized view with this name.
    pub fn changes(&self) -> ObjectName {
        ObjectName { schema: self.schema.clone(), name: format!("{}#changes", self.name).into() }
    }

    /// The query that follows those changes.
    pub fn subscription(&self) -> String {
        format!("SELECT STREAM * FROM CHANGES({})", self.quoted())
    }
}

impl Materialized {
    /// Compiles its template. `text` is the query, in the place that mistakes are to point at.
    pub fn compile(&self, template: &Template, database: &Database, text: Text<'_>) -> Outcome<Compiled> {
        let prefix = template.prefix();
        let variable = |name: &str| Name::from([&*prefix, name].concat());
        let mut binding = Binding::new(database, Variables::Control(&prefix));
        binding.retains = true;
        let mut relation = binding.query(text, &template.schema, false)?;
        rename(&mut relation.columns, &self.aliases)?;
        let columns = ResultColumn::of(&relation.columns);
        let lowering = lower::Lowering::new(database, self.retention);
        let flow = lowering.view(relation, &columns, self.number, variable(REQUEST));
        let flow = flow.map_err(|mistake| mistake.at(text.span()))?;
        if flow.clauses().iter().flat_map(|clause| clause.expressions()).any(Expr::reads_clock) {
            let mistake = Mistake::unsupported("the clock in a materialized view").at(text.span());
            return Err(mistake.hint("ROWTIME is the time of a row, and OPTIONS (retention '1h') lets old rows go"));
        }
        let read = flow.variables();
        let (id, app, into) = (template.id.clone(), template.app.clone(), vec![self.name.full()]);
        let uses: Vec<_> = binding.uses.into_iter().collect();
        Ok(Compiled {
            query: Query { id, app, flow, into, lifetime: None },
            reads: binding.reads.into_iter().filter(|known| read.contains(&known.variable)).collect(),
            demands: binding.demands,
            lifetime: variable("running"),
            started_at: Some(variable(STARTED_AT)).filter(|name| read.contains(name)),
            stopping: None,
            sources: uses.clone(),
            uses,
            target: Some((self.name.changes(), false)),
            columns,
        })
    }
}

/// The two streams of a view, given the one that a stream with its columns would be.
pub fn streams(name: &ObjectName, plain: StreamDef) -> [StreamDef; 2] {
    let refusal = format!("{name} is a materialized view, and takes no rows from outside");
    let entry: Arc<dyn Clause> = Arc::new(Filter(Expr::Closure(Closure(Arc::new(move |_| Err(refusal.clone()))))));
    let contents = StreamDef { entry: vec![entry], internal: true, ..plain };
    [StreamDef { name: name.changes().name, ..contents.clone() }, contents]
}

/// What the view with this query id holds at the runtime's position.
pub fn contents(query: &Name, runtime: &mut Runtime) -> Result<Contents, Failed> {
    let snapshot = runtime.flush_and_save(Save::Report(query.clone()))?.wait()?;
    let Some(report) = snapshot.states.values().flat_map(|state| state.keys()).next() else {
        return Ok(Contents::default());
    };
    postcard::from_bytes(report.map_err(Failed)?.bytes).map_err(|error| Failed(error.to_string()))
}

impl Database {
    /// Makes the materialized views whose streams are delivered put out their contents, as they are now.
    pub fn publish_views(&self, runtime: &mut Runtime) -> Result<(), Failed> {
        let graph = runtime.graph()?.clone();
        for template in self.pumps.templates.values() {
            if let Some(view) = template.view.as_ref().filter(|view| graph.exits.contains_key(&view.name.full())) {
                let request = [&*template.prefix(), REQUEST].concat().into();
                runtime.set([setting(&request, view.number, Some(true.into()))]);
            }
        }
        runtime.flush()
    }

    /// The query of a template. A view works out its changes only while something reads them.
    pub(super) fn query_of(&self, template: u32) -> Query {
        let mut query = self.pumps.compiled(template).query.clone();
        let changes = self.pumps.templates[&template].view.as_ref().map(|view| view.name.changes());
        query.into.extend(changes.filter(|name| self.pumps.users(name).next().is_some()).map(|name| name.full()));
        query
    }

    /// Whether a change to a pump must not wait for the time of the newest event: that to a view, which reaches back to
    /// earlier events anyway, and the start of a query that follows one, which must miss nothing.
    pub(super) fn changes_at_once(&self, pump: u32) -> bool {
        self.pumps.all.get(&pump).is_some_and(|pump| {
            let is_changes = |source: &ObjectName| !self.definitions.objects.contains_key(source);
            self.pumps.kind(pump.template) == Kind::Materialized
                || self.pumps.compiled(pump.template).sources.iter().all(is_changes)
        })
    }
}
