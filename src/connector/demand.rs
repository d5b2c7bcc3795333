//! Whether a source is to read now, and which partitions.
//!
//! The sequencer asks again at the place of each submission, so nothing enters after a change that has ruled it out:
//! a removal, the stop of the last pump, or another list of partitions.

use hashbrown::HashMap;
use tokio::time::sleep;
use weir_operators::data::Value;
use weir_operators::expr::{Expr, variables};

use super::context::{Context, Outcome, POLL};
use super::keys::{Keys, wrong};
use crate::catalog::{Dialect, Partitions};
use crate::host::Host;
use crate::server::{Condition, Connector, Refusal, State};

const KEY: &str = "partitions";

/// The partitions to read, or why nothing is to be read.
pub type Demand = Result<Partitions, String>;

/// Whether a value is SQL's `$(name)`.
fn is_sql_variable(value: &Value) -> bool {
    matches!(value, Value::Str(text) if text.trim().starts_with("$(") && text.trim().ends_with(')'))
}

/// Refuses a constant that is not a list of partitions.
pub fn check_partitions(keys: &mut Keys<'_>) -> Result<(), Refusal> {
    let constant = keys.live(KEY).and_then(|expr| expr.constant()?.ok()).filter(|value| !is_sql_variable(value));
    constant
        .iter()
        .try_for_each(|value| Partitions::read(value).map(drop))
        .map_err(|it| wrong(KEY, format!("is wrong: {it}")))
}

fn demand(host: &mut Host, connector: &Connector) -> Demand {
    let app = host.runtime.catalog().app(&connector.app);
    let app = app.filter(|app| Connector::all(app).iter().any(|it| it.id == connector.id)).ok_or("it was removed")?;
    if app.dialect == Dialect::Sql {
        let mut readers = host.sql.started_readers(&connector.app, connector.stream_name()).peekable();
        readers.peek().ok_or("no pump that reads the stream is started")?;
        if connector.options.value(KEY).is_some_and(|value| is_sql_variable(&value)) {
            return readers.map(|value| Partitions::read(&value.cloned().into())).collect();
        }
    }
    connector.options.get(KEY).map_or(Ok(Partitions::all()), |expr| Partitions::read(&evaluate(host, expr.clone())?))
}

/// The value of an expression over variables, as they are now.
fn evaluate(host: &mut Host, mut expr: Expr) -> Result<Value, String> {
    let mut values = HashMap::new();
    for name in variables([&expr]) {
        let settings = host.runtime.values(&name).map_err(|failed| failed.0)?;
        values.insert(name, settings.into_iter().find_map(|setting| setting.value).unwrap_or_default());
    }
    expr.replace(&|part| match part {
        Expr::Variable(name, _) => values.get(name).cloned().map(Expr::Literal),
        _ => None,
    });
    expr.eval_alone(&|_| Value::Null)
}

impl Context {
    pub async fn demand(&self) -> Outcome<Demand> {
        let connector = self.connector.clone();
        Ok(self.server.inspect(move |host| demand(host, &connector)).await?)
    }

    /// Waits until the source is to read.
    pub async fn until_wanted(&self) -> Outcome<()> {
        while let Err(reason) = self.demand().await? {
            self.set(State::Waiting(reason));
            sleep(POLL).await;
        }
        Ok(())
    }

    /// The condition that what this source, or this partition of it, has read is wanted.
    pub fn is_wanted(&self) -> Condition {
        let (connector, partition) = (self.connector.clone(), self.partition);
        Condition(Box::new(move |host| {
            demand(host, &connector).is_ok_and(|wanted| partition.is_none_or(|partition| wanted.contains(partition)))
        }))
    }
}
