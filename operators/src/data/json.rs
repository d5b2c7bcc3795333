//! Values as users see them in JSON.

use std::fmt;

use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Cell, Value};

/// Serializes and displays a cell as plain JSON. A float that is not finite becomes `null`.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(pub Cell<'a>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Cell::Null => serializer.serialize_unit(),
            Cell::Bool(b) => serializer.serialize_bool(b),
            Cell::Int(i) => serializer.serialize_i64(i),
            Cell::Float(f) => serializer.serialize_f64(f),
            Cell::Str(text) => serializer.serialize_str(text),
            Cell::Big(digits) => {
                serde_json::from_str::<&RawValue>(digits).map_err(S::Error::custom)?.serialize(serializer)
            }
            Cell::Array(items) => serializer.collect_seq(items.iter().map(|item| Json(item.cell()))),
            Cell::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, Json(value.cell()))))
            }
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Tree;
        match json {
            Tree::Null => Value::Null,
            Tree::Bool(b) => b.into(),
            Tree::Number(n) if n.is_i64() => n.as_i64().into(),
            Tree::Number(n) if n.is_u64() => Value::Big(n.to_string().into()),
            Tree::Number(n) => n.as_f64().into(),
            Tree::String(text) => text.into(),
            Tree::Array(items) => Value::Array(items.into_iter().map(Value::from).collect()),
            Tree::Object(fields) => Value::Object(fields.into_iter().map(|(k, v)| (k.into(), v.into())).collect()),
        }
    }
}
