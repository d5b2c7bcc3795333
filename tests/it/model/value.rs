//! Values, conditions and aggregate functions, straight from their definitions.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::Value;

use super::program::{Condition, Event, Operand};

/// The value of each variable: for a key, or the default.
pub type Variables = BTreeMap<(&'static str, Option<String>), Value>;

/// An event cannot be handled.
pub struct Rejected;

pub fn get(event: &Event, name: &str) -> Value {
    event.get(name).cloned().unwrap_or_default()
}

pub fn put(event: &mut Event, name: &str, value: Value) {
    if value.is_null() {
        event.remove(name)
    } else {
        event.insert(name.into(), value)
    };
}

/// The text by which a keyed variable knows an event.
pub fn key_text(event: &Event) -> Option<String> {
    let key = event.get("k")?;
    Some(key.as_str().map(str::to_owned).or(key.as_f64().map(|number| number.to_string())).unwrap_or(key.to_string()))
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

pub fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        _ => order(a, b).map_or(a == b, Ordering::is_eq),
    }
}

impl Operand {
    pub fn value(&self, event: &Event, variables: &Variables) -> Result<Value, Rejected> {
        Ok(match self {
            Operand::Literal(value) => value.clone(),
            Operand::Field(name) => get(event, name),
            Operand::Variable(name) => {
                variables.get(&(name, key_text(event))).unwrap_or(&variables[&(*name, None)]).clone()
            }
            Operand::Plus(pair) => match (pair[0].value(event, variables)?, pair[1].value(event, variables)?) {
                (Value::Null, _) | (_, Value::Null) => Value::Null,
                (a, b) => match a.as_i64().zip(b.as_i64()) {
                    Some((a, b)) => (a + b).into(),
                    None => (a.as_f64().ok_or(Rejected)? + b.as_f64().ok_or(Rejected)?).into(),
                },
            },
        })
    }

    /// The value as a length, a duration or a count.
    pub fn amount(&self, event: &Event, variables: &Variables) -> i64 {
        self.value(event, variables).ok().and_then(|value| value.as_f64()).unwrap() as i64
    }
}

impl Condition {
    pub fn holds(&self, event: &Event, variables: &Variables) -> Result<bool, Rejected> {
        Ok(match self {
            Condition::And(pair) => pair[0].holds(event, variables)? && pair[1].holds(event, variables)?,
            Condition::Or(pair) => pair[0].holds(event, variables)? || pair[1].holds(event, variables)?,
            Condition::Not(inner) => !inner.holds(event, variables)?,
            Condition::Compare(left, operator, right) => {
                let (left, right) = (left.value(event, variables)?, right.value(event, variables)?);
                match *operator {
                    "==" => equal(&left, &right),
                    "!=" => !equal(&left, &right),
                    "<" => order(&left, &right).is_some_and(Ordering::is_lt),
                    "<=" => order(&left, &right).is_some_and(Ordering::is_le),
                    ">" => order(&left, &right).is_some_and(Ordering::is_gt),
                    _ => order(&left, &right).is_some_and(Ordering::is_ge),
                }
            }
        })
    }
}

/// An aggregate function of one value for each event.
pub fn aggregate(function: &str, all: Vec<Value>) -> Value {
    let values: Vec<_> = all.iter().filter(|value| !value.is_null()).cloned().collect();
    let mut numbers: Vec<_> = values.iter().filter_map(Value::as_f64).collect();
    let (sum, count) = (numbers.iter().fold(0.0, |sum, number| sum + number), numbers.len() as f64);
    match function {
        "count" => all.len().into(),
        "collect" => all.into(),
        "sum" => sum.into(),
        "first" => values.first().cloned().into(),
        "last" => values.last().cloned().into(),
        "min" => extreme(&values, Ordering::Less),
        "max" => extreme(&values, Ordering::Greater),
        "distinctCount" => {
            (0..values.len()).filter(|&at| !values[..at].iter().any(|old| equal(old, &values[at]))).count().into()
        }
        _ if numbers.is_empty() => Value::Null,
        "avg" => ((sum / count * 10000.0 + 0.5).floor() / 10000.0).into(),
        "percentile" => {
            numbers.sort_by(f64::total_cmp);
            let rank = (count - 1.0) / 4.0;
            let (below, above) = (numbers[rank as usize], numbers[rank.ceil() as usize]);
            (below + (above - below) * rank.fract()).into()
        }
        _ => {
            let (mut mean, mut squares) = (0.0, 0.0);
            for (number, seen) in numbers.iter().zip(1..) {
                let distance = number - mean;
                mean += distance / f64::from(seen);
                squares += distance * (number - mean);
            }
            (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()).into()
        }
    }
}

/// The first extreme among the numbers, or else among the strings, or else the first value.
fn extreme(values: &[Value], side: Ordering) -> Value {
    let among = |kind: fn(&Value) -> bool| {
        let candidates = values.iter().filter(|value| kind(value));
        candidates.reduce(|best, value| if order(value, best) == Some(side) { value } else { best })
    };
    among(Value::is_number).or(among(Value::is_string)).or(values.first()).cloned().into()
}
