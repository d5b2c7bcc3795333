//! The query behind `@app(stats='S')`.

use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;
use weir_operators::plan::Query;
use weir_operators::statistics::Statistics;
use weir_operators::window::length_check;

use super::Lowering;
use crate::wisdom::ast::{self, Call};

/// The period of the reports if `stats_freq` is not given, in milliseconds.
const PERIOD: i64 = 60_000;

impl Lowering<'_> {
    pub(super) fn statistics(&mut self, annotation: &Call) -> Option<Query> {
        let target = ast::Name { text: self.app.options.text("stats")?, span: annotation.named("stats")?.span };
        let into = self.defined_stream(&target);
        let period = match annotation.named("stats_freq") {
            Some(period) => self.global(period).and_then(|_| self.setting(period, length_check()))?,
            None => Expr::Literal(PERIOD.into()),
        };
        self.app.options.0.push(("stats_freq".into(), period.clone()));
        let extras = self.statistics_extras(annotation);
        let marked = self.app.streams.iter().filter(|stream| stream.config("stats") == Some(true.into()));
        let streams: Vec<_> = marked.map(|stream| (self.app.full_name(&stream.name), stream.name.clone())).collect();
        if streams.is_empty() {
            self.warn(target.span, "there are statistics of no stream", "mark streams with @config(stats=true)");
            return None;
        }
        let app = self.app.name.clone();
        let flow = Statistics { app: app.clone(), period, streams, extras: extras? }.flow();
        Some(Query { id: self.app.full_name("@stats"), app, flow, into: vec![into?], lifetime: None })
    }

    /// The keys of `@app` that `stats_vars` lists, with their values.
    fn statistics_extras(&mut self, annotation: &Call) -> Option<Vec<(Name, Expr)>> {
        let Some(Value::Array(keys)) = self.app.options.value("stats_vars") else { return Some(Vec::new()) };
        self.each(keys.iter().map(Value::to_string), |this, key| match this.app.options.get(&key) {
            Some(value) => Some((key.into(), value.clone())),
            None => {
                let message = format!("`stats_vars` lists `{key}`, which is no key of this `@app`");
                this.warn(annotation.named("stats_vars")?.span, message, "the reports will not have it");
                Some((key.into(), Expr::Literal(Value::Null)))
            }
        })
    }
}
