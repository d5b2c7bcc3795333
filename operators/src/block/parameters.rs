//! The values of a block's parameters, read as Rust types.

use super::signature::Argument;
use super::{Block, Signature};
use crate::data::{Name, Value};
use crate::expr::Expr;

/// The values that a [`Block`] is made from.
#[derive(Clone, Copy, Debug)]
pub struct Parameters<'a> {
    declared: &'a [Argument],
    values: &'a [Value],
}

impl Parameters<'_> {
    /// A parameter, or its default if it is null. One that is optional is read as an `Option`.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T, String> {
        let found = self.declared.iter().zip(self.values).find(|(declared, _)| declared.name == name);
        let value = match found.ok_or_else(|| format!("it has no parameter `{name}`"))? {
            (Argument { default: Some(Expr::Literal(default)), .. }, Value::Null) => default,
            (_, value) => value,
        };
        T::from_value(value).ok_or_else(|| format!("`{name}` cannot be {value}"))
    }

    /// The item of `meanings` that is in the place of a [`Kind::Choice`](super::Kind::Choice) parameter's value.
    pub fn choose<T, const N: usize>(&self, name: &str, meanings: [T; N]) -> Result<T, String> {
        let chosen: Name = self.get(name)?;
        let place = self.declared.iter().find_map(|declared| match declared.kind {
            super::Kind::Choice(choices) if declared.name == name => choices.iter().position(|&text| text == chosen),
            _ => None,
        });
        place.and_then(|place| meanings.into_iter().nth(place)).ok_or_else(|| format!("`{name}` cannot be {chosen}"))
    }
}

/// Fails unless a parameter can take a value, whatever the other parameters are.
pub(super) fn check(parameter: &Argument, value: &Value) -> Result<(), String> {
    if value.is_null() && parameter.default.is_none() {
        return Err(parameter.refusal(value.cell()));
    }
    parameter.check(value.cell())
}

/// Makes a block from a value for each of its parameters.
pub(super) fn build<B: Block>(signature: &Signature, values: &[Value]) -> Result<B, String> {
    signature.parameters.iter().zip(values).try_for_each(|(parameter, value)| check(parameter, value))?;
    super::run::contain(|| B::new(&Parameters { declared: &signature.parameters, values }))
}

/// Whether nothing can tell two lists of values apart. Equality is not enough: `2` and `2.0` are written differently.
pub(super) fn identical(left: &[Value], right: &[Value]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.is_identical(b))
}

/// A type that a parameter can be read as.
pub trait FromValue: Sized {
    /// The value as this type, if it is one.
    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! from_value {
    ($($target:ty: $read:expr),* $(,)?) => {$(
        impl FromValue for $target {
            fn from_value(value: &Value) -> Option<Self> {
                let read: fn(&Value) -> Option<Self> = $read;
                read(value)
            }
        }
    )*};
}

from_value! {
    Value: |value| Some(value.clone()),
    f64: |value| value.cell().as_f64(),
    i64: |value| value.cell().as_whole(),
    usize: |value| value.cell().as_whole()?.try_into().ok(),
    bool: |value| if let Value::Bool(flag) = value { Some(*flag) } else { None },
    Name: |value| value.cell().as_str().map(Into::into),
    String: |value| value.cell().as_str().map(Into::into),
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::Array(items) = value else { return None };
        items.iter().map(T::from_value).collect()
    }
}

impl<T: FromValue, const N: usize> FromValue for [T; N] {
    fn from_value(value: &Value) -> Option<Self> {
        Vec::from_value(value)?.try_into().ok()
    }
}
