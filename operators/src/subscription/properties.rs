//! The named values that describe an export.

use crate::data::{Cell, Json, Name, Value};

/// The properties of an export. Each is an integer, a float, a string, or a list of one of those.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Properties(Vec<(Name, Value)>);

impl Properties {
    /// Checks names and values.
    pub fn new<N: Into<Name>>(entries: impl IntoIterator<Item = (N, Value)>) -> Result<Properties, String> {
        let check = |(name, value): (N, Value)| {
            let name = name.into();
            checked(&name, value).map(|value| (name, value))
        };
        let entries: Vec<_> = entries.into_iter().map(check).collect::<Result<_, _>>()?;
        let mut names = hashbrown::HashSet::new();
        let repeated = entries.iter().map(|(name, _)| name).find(|name| !names.insert(*name)).cloned();
        drop(names);
        repeated.map_or(Ok(Properties(entries)), |name| Err(format!("the property `{name}` is given twice")))
    }

    /// The properties that [`Properties::to_value`] gave. Any other value has none.
    pub fn from_value(value: &Value) -> Properties {
        if let Value::Object(entries) = value { Properties(entries.to_vec()) } else { Properties::default() }
    }

    /// The properties as an object.
    pub fn to_value(&self) -> Value {
        self.0.clone().into()
    }

    /// The names and values, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = &(Name, Value)> {
        self.0.iter()
    }

    /// A property, if there is one of this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Adds a property that does not exist yet.
    pub fn add(&mut self, name: &str, value: impl Into<Value>) -> Result<(), String> {
        if self.get(name).is_some() {
            return Err(format!("there is already a property `{name}`"));
        }
        self.0.push((name.into(), checked(name, value.into())?));
        Ok(())
    }

    /// Changes a property that exists.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<(), String> {
        let index = self.index_of(name)?;
        self.0[index].1 = checked(name, value.into())?;
        Ok(())
    }

    /// Removes a property that exists.
    pub fn remove(&mut self, name: &str) -> Result<Value, String> {
        Ok(self.0.remove(self.index_of(name)?).1)
    }

    /// Adds, changes or, for null, removes a property.
    pub(crate) fn replace(&mut self, name: &str, value: Value) -> Result<(), String> {
        match (self.get(name), value) {
            (None, Value::Null) => Ok(()),
            (Some(_), Value::Null) => self.remove(name).map(drop),
            (None, value) => self.add(name, value),
            (Some(_), value) => self.set(name, value),
        }
    }

    pub(crate) fn cell(&self, name: &str) -> Cell<'_> {
        self.get(name).map_or(Cell::Null, Value::cell)
    }

    fn index_of(&self, name: &str) -> Result<usize, String> {
        self.0.iter().position(|(known, _)| known == name).ok_or_else(|| format!("there is no property `{name}`"))
    }
}

/// The value as a property. A list of integers and floats becomes one of floats.
fn checked(name: &str, value: Value) -> Result<Value, String> {
    let items = if let Value::Array(items) = &value { &items[..] } else { std::slice::from_ref(&value) };
    let all = |test: fn(&Value) -> bool| items.iter().all(test);
    if all(|item| matches!(item, Value::Int(_))) || all(|item| matches!(item, Value::Str(_))) {
        return Ok(value);
    }
    if !all(|item| matches!(item, Value::Int(_) | Value::Float(_))) {
        let allowed = "a 64-bit integer, a float, a string, or a list of one of those";
        return Err(format!("the property `{name}` cannot be {}: a property is {allowed}", Json(value.cell())));
    }
    Ok(match &value {
        Value::Array(items) => Value::Array(items.iter().map(|item| item.cell().as_f64().into()).collect()),
        _ => value,
    })
}
