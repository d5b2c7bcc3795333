//! `block.rounding`: rounds a number as it is written in decimal, so that 1.1 rounded up to two places is 1.1.

use std::cmp::Ordering;

use smol_str::format_smolstr;

use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::{Cell, Value};

const MOST_DECIMALS: i64 = 18;

pub struct Rounding {
    rule: Rule,
    decimals: i64,
}

#[derive(Clone, Copy)]
enum Rule {
    Up,
    Down,
    TowardsZero,
    Nearest,
    Even,
}

impl Rule {
    /// Whether a number between `floor` and the next integer goes up, given how it compares with their midpoint.
    fn goes_up(self, floor: i64, to_midpoint: Ordering) -> bool {
        match self {
            Rule::Up => true,
            Rule::Down => false,
            Rule::TowardsZero => floor < 0,
            Rule::Nearest => to_midpoint.is_ge(),
            Rule::Even => to_midpoint.is_gt() || to_midpoint.is_eq() && floor % 2 != 0,
        }
    }
}

/// Moves the decimal point, without the error of a multiplication.
fn shift(number: f64, places: i64) -> Option<f64> {
    if places == 0 { Some(number) } else { format_smolstr!("{number}e{places}").parse().ok() }
}

impl Rounding {
    fn integer(&self, number: i64) -> Option<i64> {
        let unit = 10_i64.pow((-self.decimals).max(0) as u32);
        let (floor, rest) = (number.div_euclid(unit), number.rem_euclid(unit));
        (floor + i64::from(rest != 0 && self.rule.goes_up(floor, (2 * rest).cmp(&unit)))).checked_mul(unit)
    }

    fn float(&self, number: f64) -> Option<f64> {
        let shifted = shift(number, self.decimals)?;
        let floor = shifted.floor();
        if shifted == floor {
            return Some(number);
        }
        let goes_up = self.rule.goes_up(floor as i64, shifted.total_cmp(&(floor + 0.5)));
        shift(floor + f64::from(goes_up), -self.decimals)
    }
}

impl Block for Rounding {
    type State = ();

    fn signature() -> Signature {
        let rules = Kind::Choice(&["up", "down", "towards_zero", "nearest", "even"]);
        let signature = Signature::new("rounding").input("value", Kind::Number).parameter_or("rule", rules, "nearest");
        signature.parameter_or("decimals", Kind::Integer, 0).output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Rounding, String> {
        let rule = parameters.choose("rule", [Rule::Up, Rule::Down, Rule::TowardsZero, Rule::Nearest, Rule::Even])?;
        match parameters.get("decimals")? {
            decimals if (-MOST_DECIMALS..=MOST_DECIMALS).contains(&decimals) => Ok(Rounding { rule, decimals }),
            _ => Err(format!("`decimals` must be from -{MOST_DECIMALS} to {MOST_DECIMALS}")),
        }
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        let rounded = match step.input("value") {
            Cell::Null => Some(Value::Null),
            Cell::Int(number) => self.integer(number).map(Value::Int),
            other => other.as_f64().and_then(|number| self.float(number)).map(Value::Float),
        };
        step.output("value", rounded.ok_or("the result is out of range")?);
        Ok(())
    }
}
