//! The options by which a stream is exported or imports.

use weir_operators::clause::same_letters;
use weir_operators::data::{Name, Value};
use weir_operators::port::{ORIGIN, Term};
use weir_operators::subscription::{Kind, Properties, Schema};

use super::build::literal;
use super::mistake::{Mistake, Outcome};
use super::objects::{Object, ObjectName};
use super::types::Type;
use crate::catalog::{App, EXPORT_KEYS, IMPORT_KEYS, Options, StreamDef};

/// The option that holds an export's properties, as a JSON object.
const PROPERTIES: &str = "properties";

/// The names of the options.
pub fn keys() -> impl Iterator<Item = &'static str> {
    [PROPERTIES].into_iter().chain(EXPORT_KEYS).chain(IMPORT_KEYS)
}

/// The option that `name` is, in any letter case and with or without underscores.
pub fn key(name: &str) -> Option<&'static str> {
    keys().find(|key| same_letters(key, &name.replace('_', "")))
}

/// Reads properties from a JSON object.
pub fn properties(json: &str) -> Outcome<Properties> {
    let object: serde_json::Map<_, _> = serde_json::from_str(json)
        .map_err(|error| Mistake::new(format!("bad properties: {error}")).hint(r#"write them as '{"name": value}'"#))?;
    Properties::new(object.into_iter().map(|(name, value)| (name, value.into()))).map_err(Mistake::new)
}

impl Object {
    /// Whether it is exported, and whether it imports. A `streamId` is an import's if there is an `applicationName`.
    pub(super) fn port_kinds(&self) -> (bool, bool) {
        let has = |wanted| self.options.iter().any(|(name, _)| key(name) == Some(wanted));
        let exports = has(PROPERTIES) || has("allowFilter") || has("streamId") && !has("applicationName");
        (exports, has("subscription") || has("filter") || has("applicationName"))
    }

    /// A stream with just the export and the import that its options declare. `app` has the streams before it.
    pub(super) fn ports(&self, app: &App, name: &ObjectName) -> Outcome<StreamDef> {
        let (mut stream, (exports, imports)) = (StreamDef::default(), self.port_kinds());
        let given: Vec<_> = self.options.iter().filter_map(|(name, value)| Some((key(name)?, value))).collect();
        let imports_by_name = given.iter().any(|(key, _)| *key == "applicationName");
        let options = |keys: &[&str], with_id: bool| {
            let own = given.iter().filter(|(key, _)| keys.contains(key) && (with_id || *key != "streamId"));
            Options(own.map(|&(key, value)| (key.into(), literal(typed(key, value)))).collect())
        };
        if exports {
            let mut options = options(&EXPORT_KEYS, !imports_by_name);
            for (_, json) in given.iter().filter(|(key, _)| *key == PROPERTIES) {
                options.0.extend(properties(json)?.iter().map(|(name, value)| (name.clone(), literal(value.clone()))));
            }
            stream.export = Some(app.export(&name.name, &options, Some(self.schema())).map_err(|(_, cause)| cause)?);
        }
        if imports {
            let options = options(&IMPORT_KEYS, imports_by_name);
            let import = app.import(&name.name, &options, Some(self.schema())).map_err(|(_, cause)| cause)?;
            for term in [Term::Subscription, Term::Filter] {
                options
                    .value(&term.to_string())
                    .map(|text| import.check(term, &text))
                    .transpose()
                    .map_err(Mistake::new)?;
            }
            stream.import = Some(import);
        }
        match given.first().filter(|_| !exports && !imports) {
            Some((key, _)) => Err(Mistake::new(format!("`{key}` needs a stream that is exported or imports"))),
            None => Ok(stream),
        }
    }

    /// Its columns, but for the one in which an import has each row's export.
    fn schema(&self) -> Schema {
        let columns = self.columns.iter().filter(|column| !same_letters(&column.name, ORIGIN));
        Schema(columns.map(|column| (column.name.clone(), kind(column.ty))).collect())
    }
}

fn typed(key: &str, text: &Name) -> Value {
    let flag = text.to_lowercase().parse::<bool>().ok().filter(|_| key == "allowFilter");
    flag.map_or_else(|| text.clone().into(), Value::Bool)
}

fn kind(ty: Type) -> Kind {
    match ty {
        Type::Boolean => Kind::Boolean,
        Type::SmallInt | Type::Integer | Type::BigInt | Type::Decimal(_, 0) | Type::Interval => Kind::Integer,
        Type::Decimal(..) | Type::Double => Kind::Float,
        Type::Date | Type::Time | Type::Timestamp => Kind::Time,
        Type::Null | Type::Any | Type::Char(_) | Type::Varchar(_) | Type::Binary => Kind::Text,
    }
}
