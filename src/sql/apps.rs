//! The app that each schema is.

use std::sync::Arc;

use weir_operators::clause::Select;
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::plan::{Clause, Flow, Query};
use weir_operators::relational::{Conform, ROWTIME, Reorder, Store};

use super::Database;
use super::build::{NULL, field, literal};
use super::materialized;
use super::objects::{ColumnDef, Object, ObjectName, OptionList};
use super::session::SHARED_SESSION;
use super::syntax::Kind;
use super::types::Type;
use crate::catalog::{Annotation, App, Dialect, FileLayout, Options, StreamDef};

/// The options of any stream, which become keys of its `@config`.
pub const STREAM_OPTIONS: [&str; 3] = ["TIME", "LATENESS", "IDLE"];

impl Database {
    /// The apps, in the order in which their schemas were created.
    pub(super) fn apps(&self) -> Vec<App> {
        let app = |name: &Name| App { name: name.clone(), dialect: Dialect::Sql, ..App::default() };
        let mut apps: Vec<_> = self.definitions.schemas.iter().map(app).collect();
        let places: hashbrown::HashMap<_, _> = self.definitions.schemas.iter().zip(0..).collect();
        let mut objects: Vec<_> =
            self.definitions.objects.iter().filter(|(_, object)| object.kind != Kind::View).collect();
        objects.sort_by_key(|(_, object)| object.number);
        for (name, object) in objects {
            let app: &mut App = &mut apps[places[&name.schema]];
            match object.kind {
                Kind::Materialized => app.streams.extend(materialized::streams(name, self.stream(name, object))),
                _ => app.streams.push(self.stream(name, object)),
            }
            app.queries.extend((object.kind == Kind::Table).then(|| store(name, object)));
        }
        for number in self.pumps.in_flow_order() {
            let template = &self.pumps.templates[&number];
            let app = &mut apps[places[&template.app]];
            let watched = template.watch.iter().filter(|(session, _)| session != SHARED_SESSION);
            app.streams.extend(watched.map(|(_, stream)| StreamDef { name: stream.clone(), ..StreamDef::default() }));
            app.queries.push(self.query_of(number));
        }
        apps
    }

    /// Whether a pump reads a stream, and whether a pump or a statement writes it.
    pub(super) fn traffic(&self, name: &ObjectName, object: &Object) -> (bool, bool) {
        let users = || self.pumps.users(name).map(|(_, user)| user);
        let is_written = users().any(|user| user.target.as_ref().is_some_and(|(target, _)| target == name));
        let (exports, imports) = object.port_kinds();
        (exports || users().any(|user| user.sources.contains(name)), imports || is_written || object.written)
    }

    /// A stream; or the way into a table, which is a stream that adds its rows to it.
    fn stream(&self, name: &ObjectName, object: &Object) -> StreamDef {
        let config = object.options.iter().filter(|(key, _)| STREAM_OPTIONS.contains(&key.as_str()));
        let mut annotations = vec![annotation("config", &config.cloned().collect())];
        if let Some(foreign) = &object.foreign {
            let (is_read, is_written) = self.traffic(name, object);
            annotations.extend(foreign.sources.iter().filter(|_| is_read).map(|source| annotation("source", source)));
            annotations.extend(foreign.sink.iter().filter(|_| is_written).map(|sink| annotation("sink", sink)));
        }
        let textual = object.columns.iter().filter(|column| column.ty.is_text() || column.ty == Type::Binary);
        let binary = textual.clone().filter(|column| column.ty == Type::Binary);
        let shown = |column: &ColumnDef| (column.name.clone(), column.ty.present(field(&column.name)));
        let layout = |has_header| FileLayout {
            columns: object.columns.iter().map(|column| column.name.clone()).collect(),
            has_header,
        };
        StreamDef {
            name: name.name.clone(),
            annotations,
            text_fields: textual.map(|column| column.name.clone()).collect(),
            binary_fields: binary.map(|column| column.name.clone()).collect(),
            is_table: object.kind == Kind::Table,
            file_layout: object.foreign.as_ref().and_then(|foreign| foreign.has_header).map(layout),
            entry: entry(object),
            exit: vec![Arc::new(Select(object.columns.iter().map(shown).collect()))],
            written: object.written,
            ..object.ports(&App { name: name.schema.clone(), ..App::default() }, name).unwrap_or_default()
        }
    }
}

fn annotation(name: &str, options: &OptionList) -> Annotation {
    let option = |(key, value): &(Name, Name)| (key.to_lowercase().into(), literal(value.clone()));
    Annotation { name: name.into(), options: Options(options.iter().map(option).collect()) }
}

fn entry(object: &Object) -> Vec<Arc<dyn Clause>> {
    let admitted = |column: &ColumnDef| (column.name.clone(), column.checked(column.ty.admit(field(&column.name))));
    let rowtime = Expr::Field(ROWTIME.into());
    let conform = Conform {
        columns: object.columns.iter().map(admitted).collect(),
        rowtime: if object.kind == Kind::Table { NULL } else { Type::Timestamp.admit(rowtime.clone()) },
        on_clock: !object.own_time,
    };
    let mut clauses: Vec<Arc<dyn Clause>> = vec![Arc::new(conform)];
    if object.own_time {
        clauses.push(Arc::new(Reorder::in_order(rowtime)));
    }
    clauses
}

fn store(name: &ObjectName, table: &Object) -> Query {
    let (variable, columns) = (table.variable(name), table.columns.iter().map(|column| field(&column.name)).collect());
    let flow = Flow::Read(name.full()).then(Store { variable: variable.clone(), columns });
    Query { id: variable, app: name.schema.clone(), flow, into: Vec::new(), lifetime: None }
}
