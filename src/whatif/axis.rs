//! The values that `--vary` names, and their combinations.

use std::str::FromStr;

use weir_operators::data::Value;

use super::{Candidate, MOST_CANDIDATES, too_many_candidates};
use crate::diagnostic::Diagnostic;
use crate::run::Assignment;

/// Numbers at equal distances, each with no more decimals than the first and the distance have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    from: f64,
    step: f64,
    decimals: usize,
    /// How many there are.
    pub len: u64,
}

impl Steps {
    /// The numbers from `from` as far as `to`, which is among them if a step lands on it. The sign of `step` is ignored.
    pub fn new(from: f64, to: f64, step: f64) -> Result<Steps, String> {
        const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
        if step == 0.0 || ![from, to, step].iter().all(|number| number.abs() <= LARGEST_EXACT) {
            return Err("a range needs numbers of at most 2^53, and a step other than 0".into());
        }
        let decimals_of = |number: f64| number.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
        let (step, decimals) = (step.copysign(to - from), decimals_of(from).max(decimals_of(step)));
        let nearest = ((to - from) / step).round().min(LARGEST_EXACT) as u64;
        let steps = Steps { from, step, decimals, len: nearest + 1 };
        let overshoots = (steps.number(nearest) - to) * step > 0.0;
        Ok(Steps { len: steps.len - u64::from(overshoots && nearest > 0), ..steps })
    }

    fn number(&self, index: u64) -> f64 {
        let number = self.from + index as f64 * self.step;
        // Adding zero turns a negative zero into the plain one.
        format!("{number:.*}", self.decimals).parse().unwrap_or(number) + 0.0
    }

    /// One of the numbers: an integer if all are.
    pub fn value(&self, index: u64) -> Value {
        if self.decimals == 0 { Value::Int(self.number(index) as i64) } else { Value::Float(self.number(index)) }
    }

    /// The index of the number that is nearest to `number`.
    pub fn nearest(&self, number: f64) -> u64 {
        (((number - self.from) / self.step).round() as u64).min(self.len - 1)
    }
}

/// The values to try for one variable: `NAME=A,B`, where each item may be a range `FROM..TO:STEP`.
#[derive(Clone, Debug)]
pub struct Axis(Vec<Assignment>);

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Axis, String> {
        let whole: Assignment = text.parse().map_err(|_| "expected NAME=FROM..TO:STEP or NAME=A,B")?;
        let mut texts = Vec::new();
        for item in items(&whole.text).into_iter().map(str::trim) {
            match range(item).transpose()? {
                Some(steps) if texts.len() as u64 + steps.len > MOST_CANDIDATES as u64 => {
                    return Err(too_many_candidates().brief());
                }
                Some(steps) => texts.extend((0..steps.len).map(|index| steps.value(index).to_string())),
                None if item.is_empty() => return Err("a value is missing; write the empty text as ''".into()),
                None => texts.push(item.into()),
            }
        }
        let assign = |text| Assignment { name: whole.name.clone(), key: whole.key.clone(), text };
        Ok(Axis(texts.into_iter().map(assign).collect()))
    }
}

/// Splits a list at the commas that are outside quotes and brackets.
fn items(list: &str) -> Vec<&str> {
    let (mut quote, mut escaped, mut depth, mut previous) = (None, false, 0, ',');
    let separates = |c: char| {
        let (was_escaped, after_word) = (std::mem::take(&mut escaped), previous.is_alphanumeric());
        previous = c;
        match (quote, c) {
            (Some(_), _) if was_escaped => {}
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '\'' | '"') if !after_word => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            (None, _) => return c == ',' && depth <= 0,
        }
        false
    };
    list.split(separates).collect()
}

/// Reads an item as a range, if it starts with a number and two dots.
fn range(item: &str) -> Option<Result<Steps, String>> {
    let (from, tail) = item.split_once("..")?;
    let (from, (to, step)) = (from.trim().parse().ok()?, tail.split_once(':').unwrap_or((tail, "1")));
    Some(match (to.trim().parse(), step.trim().parse()) {
        (Ok(to), Ok(step)) => Steps::new(from, to, step),
        _ => Err(format!("`{item}` is not a range such as 900..990:10")),
    })
}

/// Every combination of one value from each axis. The last axis changes fastest.
pub fn combinations(axes: &[Axis]) -> Result<Vec<Candidate>, Diagnostic> {
    axes.iter().try_fold(vec![Candidate::new()], |candidates, Axis(values)| {
        if candidates[0].iter().any(|earlier| (&earlier.name, &earlier.key) == (&values[0].name, &values[0].key)) {
            let message = format!("`{}` is varied twice", values[0].name);
            return Err(Diagnostic::error(message).hint("put all its values in one list"));
        } else if candidates.len() * values.len() > MOST_CANDIDATES {
            return Err(too_many_candidates());
        }
        let with = |candidate: &Candidate, value: &Assignment| candidate.iter().chain([value]).cloned().collect();
        Ok(candidates.iter().flat_map(|candidate| values.iter().map(move |value| with(candidate, value))).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(list: &str) -> Result<String, String> {
        let Axis(values) = format!("x={list}").parse()?;
        Ok(values.into_iter().map(|value| value.text).collect::<Vec<_>>().join(" | "))
    }

    #[test]
    fn ranges_include_both_ends_and_keep_their_decimals() {
        assert_eq!(values("900..930:10").unwrap(), "900 | 910 | 920 | 930");
        assert_eq!(values("-0.3..0.1:0.1").unwrap(), "-0.3 | -0.2 | -0.1 | 0.0 | 0.1");
        assert_eq!(values("3..1,7..15:5,4..4").unwrap(), "3 | 2 | 1 | 7 | 12 | 4");
        for wrong in ["1..5:0", "1..x", "1..1e9", "0..inf", "1,,2"] {
            assert!(values(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn commas_inside_a_value_do_not_split_it() {
        assert_eq!(values(r#"'a,b',[1,2],"c\",d",it's,a..b"#).unwrap(), r#"'a,b' | [1,2] | "c\",d" | it's | a..b"#);
    }
}
