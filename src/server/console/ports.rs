//! The imports and exports, their terms, and how they are connected.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_operators::data::Name;
use weir_operators::port::{Import, Term};
use weir_operators::subscription::Properties;

use super::search::{Page, Search};
use crate::host::{Host, Shown};
use crate::server::http::Asked;
use crate::server::{Reason, Refusal, Server};

/// The most exports for which it is said why an import does not match them.
const MOST_UNMATCHED: usize = 50;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Import,
    Export,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Port {
    kind: Kind,
    name: Name,
}

pub(super) async fn list(State(server): State<Server>, Asked(search): Asked<Search>) -> Json<Page<Port>> {
    let outline = server.outline();
    let streams = || outline.catalog.streams().map(|(_, stream)| stream);
    let imports =
        streams().filter_map(|it| Some(Port { kind: Kind::Import, name: it.import.as_ref()?.stream.clone() }));
    let exports =
        streams().filter_map(|it| Some(Port { kind: Kind::Export, name: it.export.as_ref()?.stream.clone() }));
    Json(search.page(imports.chain(exports), |port| format!("{:?} {}", port.kind, port.name)))
}

pub(super) async fn describe(State(server): State<Server>, Asked(port): Asked<Port>) -> Result<Json<Value>, Refusal> {
    let name = server.outline().stream(None, &port.name)?;
    let describe = match port.kind {
        Kind::Import => import,
        Kind::Export => export,
    };
    server.inspect(move |host| describe(host, &name)).await?.map(Json)
}

fn import(host: &mut Host, name: &Name) -> Result<Value, Refusal> {
    let mut reports = host.connections(name)?;
    for report in &mut reports {
        report.unlisted = report.unmatched.len().saturating_sub(MOST_UNMATCHED);
        report.unmatched.truncate(MOST_UNMATCHED);
    }
    let terms = host.runtime.terms()?;
    let written = |term| terms.get(term, name).cell().as_str().unwrap_or_default();
    Ok(json!({ "subscription": written(Term::Subscription), "filter": written(Term::Filter), "connections": reports }))
}

fn export(host: &mut Host, name: &Name) -> Result<Value, Refusal> {
    let imports: Vec<_> = host.runtime.catalog().streams().filter_map(|(_, stream)| stream.import.clone()).collect();
    let terms = host.runtime.terms()?;
    let export = terms.ports().exports.iter().find(|export| export.stream == *name);
    let export = export.ok_or_else(|| Reason::Unknown.because(format!("`{name}` is not exported")))?;
    let properties = Properties::from_value(terms.get(Term::Properties, name));
    let takes = |import: &&Arc<Import>| {
        let parse = |term: Term| term.parse(terms.get(term, &import.stream)).unwrap_or_default();
        import.connects([&parse(Term::Subscription), &parse(Term::Filter)], export, &properties)
    };
    let imports: Vec<_> = imports.iter().filter(takes).map(|import| &import.stream).collect();
    let shown = Shown(properties.iter().cloned().collect::<Vec<_>>().into());
    Ok(json!({ "id": export.id, "properties": shown, "connected": imports }))
}
