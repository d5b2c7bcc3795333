//! An app's queries and streams, with the rows that each has been given.

use std::sync::atomic::Ordering::Relaxed;

use axum::Json;
use axum::extract::State;
use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::{Value, json};
use weir_operators::data::Name;
use weir_operators::plan::{Node, Query, Role};

use super::search::Search;
use crate::catalog::{App, StreamDef};
use crate::server::http::{Asked, summary};
use crate::server::{Refusal, Server, wall_clock};

/// The most streams that are shown although no query uses them.
const MOST_UNUSED: usize = 25;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    app: String,
    #[serde(default)]
    search: String,
    #[serde(default)]
    offset: usize,
}

/// A page of the queries, with the streams that they use.
pub(super) async fn of_app(
    State(server): State<Server>,
    Asked(options): Asked<Options>,
) -> Result<Json<Value>, Refusal> {
    let (pumps, outline) = (server.inspect(|host| host.sql.count_pumps()).await?, server.outline());
    let app = outline.app(&options.app)?;
    let text = |query: &&Query| format!("{} {}", query.id, streams_of(query).map(Name::as_str).collect::<String>());
    let queries = Search::new(options.search, options.offset).page(&app.queries, text);

    let mut steps: HashMap<&Name, Vec<&Node>> = queries.items.iter().map(|query| (&query.id, Vec::new())).collect();
    for node in outline.graph.nodes.iter().filter(|node| node.role == Role::Clause) {
        steps.entry(&node.owner).and_modify(|steps| steps.push(node));
    }
    let (extents, streams) = (server.output().extents(), shown_streams(app, &queries.items));
    let streams = streams.into_iter().map(|(name, stream)| {
        json!({
            "rows": extents.get(&name).map_or(0, |extent| extent.rows),
            "name": name,
            "import": stream.import.is_some(),
            "export": stream.export.is_some(),
            "source": stream.annotated("source").next().is_some(),
            "sink": stream.annotated("sink").next().is_some(),
        })
    });
    let mut graph = summary(app);
    graph["time"] = wall_clock().into();
    graph["streams"] = streams.collect();
    graph["queries"] = json!(queries.map(|query| describe(app, query, &steps[&query.id], pumps.get(&query.id))));
    Ok(Json(graph))
}

fn streams_of(query: &Query) -> impl Iterator<Item = &Name> {
    query.flow.reads().into_iter().chain(&query.into)
}

/// The streams of these queries, and some that no query of the app uses. Each comes with its full name.
fn shown_streams<'a>(app: &'a App, queries: &[&Query]) -> Vec<(Name, &'a StreamDef)> {
    let wanted: HashSet<_> = queries.iter().copied().flat_map(streams_of).collect();
    let used: HashSet<_> = app.queries.iter().flat_map(streams_of).collect();
    let streams = app.streams.iter().filter(|stream| !stream.internal).map(|it| (app.full_name(&it.name), it));
    let unused = streams.clone().filter(|(name, _)| !used.contains(name)).take(MOST_UNUSED);
    streams.filter(|(name, _)| wanted.contains(name)).chain(unused).collect()
}

fn describe(app: &App, query: &Query, steps: &[&Node], pumps: Option<&usize>) -> Value {
    let touched: HashSet<_> =
        steps.iter().flat_map(|node| [node.clause.reads(), node.clause.writes()]).flatten().collect();
    let variables = app.variables.iter().map(|it| &it.name).filter(|name| touched.contains(&app.full_name(name)));
    let step = |node: &&Node| json!({ "text": node.clause.describe(), "rows": node.rows.load(Relaxed) });
    json!({
        "id": query.id,
        "pumps": pumps,
        "reads": query.flow.reads(),
        "into": query.into,
        "variables": variables.collect::<Vec<_>>(),
        "steps": steps.iter().map(step).collect::<Vec<_>>(),
    })
}
