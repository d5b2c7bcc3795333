//! What the options of an export or an import mean. Both languages share them.

use std::sync::Arc;

use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;
use weir_operators::port::{Export, Import, Term};
use weir_operators::subscription::Schema;

use super::{App, Options, StreamDef};
use crate::diagnostic::Diagnostic;

const SCOPE: &str = "applicationScope";

/// The keys of an export that are not properties.
pub const EXPORT_KEYS: [&str; 4] = ["streamId", "allowFilter", "congestionPolicy", SCOPE];
/// The keys of an import.
pub const IMPORT_KEYS: [&str; 5] = ["subscription", "filter", "streamId", "applicationName", SCOPE];

/// What is wrong, and the key that it is wrong about.
pub type Mistake = (Name, Diagnostic);

fn mistake<T>(key: &str, message: impl Into<String>, hint: impl Into<String>) -> Result<T, Mistake> {
    Err((key.into(), Diagnostic::error(message).hint(hint)))
}

impl App {
    /// The export of one of its streams. The values of properties are for the caller to check.
    pub fn export(&self, stream: &str, options: &Options, schema: Option<Schema>) -> Result<Arc<Export>, Mistake> {
        let properties: Vec<_> = options.0.iter().filter(|(key, _)| !EXPORT_KEYS.contains(&&**key)).cloned().collect();
        let id = fixed_text(options, "streamId")?;
        if let Some((_, (key, _))) = id.as_ref().zip(properties.first()) {
            return mistake(key, "an export with a `streamId` cannot have properties", "remove one or the other");
        }
        let mut others = self.streams.iter().filter(|other| other.name != stream).filter_map(|it| it.export.as_ref());
        if let Some((id, other)) = id.as_ref().and_then(|id| Some((id, others.find(|it| it.id.as_ref() == Some(id))?)))
        {
            return mistake(
                "streamId",
                format!("`{}` is already exported as `{id}`", other.stream),
                "choose another id",
            );
        }
        if let Some(policy) = fixed_text(options, "congestionPolicy")?.filter(|policy| policy != "wait") {
            let hint = "the only policy is 'wait': weir never drops an event for a slow importer";
            return mistake("congestionPolicy", format!("the congestion policy `{policy}` is not supported"), hint);
        }
        let allows_filter = match options.get("allowFilter").map(Expr::constant) {
            None => true,
            Some(Some(Ok(Value::Bool(allowed)))) => allowed,
            Some(_) => {
                return mistake("allowFilter", "`allowFilter` must be a constant boolean", "write true or false");
            }
        };
        let (stream, app, scope) = (self.full_name(stream), self.name.clone(), self.scope(options)?);
        Ok(Arc::new(Export { stream, app, scope, id, allows_filter, properties, schema }))
    }

    /// The import of one of its streams. The subscription and the filter are for the caller to check.
    pub fn import(&self, stream: &str, options: &Options, schema: Option<Schema>) -> Result<Arc<Import>, Mistake> {
        if let Some((key, _)) = options.0.iter().find(|(key, _)| !IMPORT_KEYS.contains(&&**key)) {
            let unknown = Diagnostic::error(format!("an import has no option `{key}`"));
            return Err((
                key.clone(),
                unknown.hint(format!("it takes {}", IMPORT_KEYS.join(", "))).suggest(key, IMPORT_KEYS),
            ));
        }
        let source = match (fixed_text(options, "streamId")?, fixed_text(options, "applicationName")?) {
            (Some(_), _) if options.get("subscription").is_some() => {
                return mistake(
                    "streamId",
                    "an import cannot have both a `streamId` and a `subscription`",
                    "remove one",
                );
            }
            (Some(_), None) => {
                return mistake(
                    "streamId",
                    "an import by `streamId` needs an `applicationName`",
                    "name the app that exports it",
                );
            }
            (id, app) => app.zip(id),
        };
        let text = |term: Term| options.get(&term.to_string()).cloned().unwrap_or(Expr::Literal(Value::Null));
        let (subscription, filter) = (text(Term::Subscription), text(Term::Filter));
        Ok(Arc::new(Import {
            stream: self.full_name(stream),
            scope: self.scope(options)?,
            source,
            subscription,
            filter,
            schema,
        }))
    }

    fn scope(&self, options: &Options) -> Result<Name, Mistake> {
        Ok(fixed_text(options, SCOPE)?.or(fixed_text(&self.options, SCOPE)?).unwrap_or_else(|| "Default".into()))
    }
}

impl StreamDef {
    /// Whether its properties, subscription or filter follow a variable.
    pub fn is_steered(&self) -> bool {
        let properties = self.export.iter().flat_map(|export| &export.properties).map(|(_, value)| value);
        let texts = self.import.iter().flat_map(|import| [&import.subscription, &import.filter]);
        properties.chain(texts).any(|expr| expr.constant().is_none())
    }
}

fn fixed_text(options: &Options, key: &str) -> Result<Option<Name>, Mistake> {
    match options.get(key).map(Expr::constant) {
        None => Ok(None),
        Some(Some(Ok(Value::Str(text)))) if !text.is_empty() => Ok(Some(text)),
        Some(_) => mistake(key, format!("`{key}` must be a constant string that is not empty"), "write it in quotes"),
    }
}
