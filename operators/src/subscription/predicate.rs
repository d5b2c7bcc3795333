//! One test of one property or attribute.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use super::scan::ESCAPES;
use crate::data::{Cell, Name, Value};
use crate::expr::Comparison;

/// A test of one property or attribute against a literal.
#[derive(Clone, Debug, PartialEq)]
pub struct Predicate {
    /// What is tested.
    pub operand: Operand,
    /// How.
    pub op: Op,
    /// Against what.
    pub literal: Value,
}

/// A property or attribute, or one of its elements, after any arithmetic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The name.
    pub name: Name,
    /// The element of a list, from 0.
    pub index: Option<i64>,
    /// What is done to the value, in order. A subscription allows one remainder, and nothing else.
    pub steps: Vec<Step>,
}

/// A comparison, or membership of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Op {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    In,
}

/// An operation on the value that is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// `!`, on a boolean.
    Not,
    /// `~`, on an integer.
    Complement,
    /// An operator on an integer, with its right operand.
    Apply(Arithmetic, i64),
}

/// An operator on two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    And,
    Xor,
    Or,
}

impl Predicate {
    /// Compares `name` with a literal; with [`Op::In`], looks for the literal in the list `name`.
    pub fn new(name: impl Into<Name>, op: Op, literal: impl Into<Value>) -> Predicate {
        Predicate {
            operand: Operand { name: name.into(), index: None, steps: Vec::new() },
            op,
            literal: literal.into(),
        }
    }

    /// The same test of one element of a list.
    pub fn at(mut self, index: i64) -> Predicate {
        self.operand.index = Some(index);
        self
    }

    /// The same test of the remainder after division by `divisor`.
    pub fn modulo(self, divisor: i64) -> Predicate {
        self.after(Step::Apply(Arithmetic::Remainder, divisor))
    }

    /// The same test after one more operation on the value.
    pub fn after(mut self, step: Step) -> Predicate {
        self.operand.steps.push(step);
        self
    }

    /// The divisor, if this tests a remainder.
    pub fn divisor(&self) -> Option<i64> {
        if let [Step::Apply(Arithmetic::Remainder, divisor)] = self.operand.steps[..] { Some(divisor) } else { None }
    }

    /// Whether it holds of the property or attribute `value`; none if it reaches past the end of a list.
    #[inline]
    pub(crate) fn test(&self, value: Cell<'_>) -> Option<bool> {
        let holds = |value| compare(value, self.literal.cell()).is_some_and(|order| self.op.accepts(order));
        Some(match (self.op, self.operand.read(value)?) {
            (Op::In, Cell::Array(items)) => items.iter().any(|item| holds(item.cell())),
            (Op::In, _) => false,
            (_, value) => holds(value),
        })
    }

    /// What is the matter with `value`, of which the test does not hold.
    pub(super) fn objection(&self, value: Cell<'_>) -> String {
        let Predicate { operand, op, literal } = self;
        let (name, wants_list) = (&operand.name, operand.index.is_some() || *op == Op::In);
        match (value, operand.read(value)) {
            (Cell::Null, _) => format!("there is no property `{name}`"),
            (Cell::Array(_), _) if !wants_list => format!("`{name}` is a list"),
            (Cell::Array(_), None) => format!("`{name}` is {}, which has no such element", Literal(value)),
            (Cell::Array(_), _) if *op == Op::In => format!("`{name}` is {}", Literal(value)),
            (Cell::Int(_) | Cell::Float(_) | Cell::Str(_), _) if wants_list => format!("`{name}` is not a list"),
            (_, None | Some(Cell::Null)) => format!("`{name}` is {}, and `%` needs an integer", Literal(value)),
            (_, Some(read)) if read.kind() != literal.cell().kind() => {
                format!("`{operand}` is {}, not {}", read.kind(), literal.cell().kind())
            }
            (_, Some(read)) => format!("`{operand}` is {}", Literal(read)),
        }
    }
}

/// An integer meets a float as a float.
#[inline]
fn compare(value: Cell<'_>, literal: Cell<'_>) -> Option<Ordering> {
    match (value, literal) {
        (Cell::Int(int), Cell::Float(float)) => (int as f64).partial_cmp(&float),
        (Cell::Float(float), Cell::Int(int)) => float.partial_cmp(&(int as f64)),
        _ => value.compare(literal),
    }
}

impl Operand {
    /// Whether it is just a name.
    pub fn is_bare(&self) -> bool {
        self.index.is_none() && self.steps.is_empty()
    }

    /// Its value, given that of its name: null if it does not apply, and none if it reaches past the end of a list.
    #[inline]
    pub(crate) fn read<'a>(&self, value: Cell<'a>) -> Option<Cell<'a>> {
        let value = match (self.index, value) {
            (None, _) => value,
            (Some(index), Cell::Array(items)) => items.get(usize::try_from(index).ok()?)?.cell(),
            (Some(_), _) => Cell::Null,
        };
        Some(if self.steps.is_empty() { value } else { self.compute(value).unwrap_or(Cell::Null) })
    }

    /// 128 bits hold signed and unsigned attributes alike.
    fn compute(&self, value: Cell<'_>) -> Option<Cell<'static>> {
        let start: i128 = match value {
            Cell::Bool(flag) => {
                return self
                    .steps
                    .iter()
                    .try_fold(flag, |flag, step| (*step == Step::Not).then_some(!flag))
                    .map(Cell::Bool);
            }
            Cell::Int(int) => int.into(),
            Cell::Big(digits) => digits.parse().ok()?,
            _ => return None,
        };
        let result = self.steps.iter().try_fold(start, |int, step| match *step {
            Step::Not => None,
            Step::Complement => Some(!int),
            Step::Apply(operator, right) => operator.apply(int, right),
        })?;
        Some(i64::try_from(result).map_or(Cell::Float(result as f64), Cell::Int))
    }
}

impl Op {
    /// The comparisons, each before any that its symbol starts with.
    pub(super) const COMPARISONS: [Op; 6] =
        [Op::Equal, Op::NotEqual, Op::LessEqual, Op::GreaterEqual, Op::Less, Op::Greater];

    /// How it is written.
    pub fn symbol(self) -> &'static str {
        self.comparison().map_or("in", Comparison::symbol)
    }

    /// The same operator in an expression; none for [`Op::In`].
    pub(crate) fn comparison(self) -> Option<Comparison> {
        match self {
            Op::Equal => Some(Comparison::Equal),
            Op::NotEqual => Some(Comparison::NotEqual),
            Op::Less => Some(Comparison::Less),
            Op::LessEqual => Some(Comparison::LessEqual),
            Op::Greater => Some(Comparison::Greater),
            Op::GreaterEqual => Some(Comparison::GreaterEqual),
            Op::In => None,
        }
    }

    #[inline]
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Op::Equal | Op::In => order.is_eq(),
            Op::NotEqual => order.is_ne(),
            Op::Less => order.is_lt(),
            Op::LessEqual => order.is_le(),
            Op::Greater => order.is_gt(),
            Op::GreaterEqual => order.is_ge(),
        }
    }
}

impl Arithmetic {
    /// How tightly comparisons bind, on the scale of [`Arithmetic::TABLE`].
    pub(super) const COMPARISON: u8 = 4;

    /// Each operator, in the order of the variants, with its symbol and how tightly it binds.
    pub(super) const TABLE: [(Arithmetic, &'static str, u8); 10] = [
        (Arithmetic::Multiply, "*", 7),
        (Arithmetic::Divide, "/", 7),
        (Arithmetic::Remainder, "%", 7),
        (Arithmetic::Add, "+", 6),
        (Arithmetic::Subtract, "-", 6),
        (Arithmetic::ShiftLeft, "<<", 5),
        (Arithmetic::ShiftRight, ">>", 5),
        (Arithmetic::And, "&", 3),
        (Arithmetic::Xor, "^", 2),
        (Arithmetic::Or, "|", 1),
    ];

    fn apply(self, left: i128, right: i64) -> Option<i128> {
        let (shift, right) = (u32::try_from(right).ok(), i128::from(right));
        match self {
            Arithmetic::Multiply => left.checked_mul(right),
            Arithmetic::Divide => left.checked_div(right),
            Arithmetic::Remainder => left.checked_rem(right),
            Arithmetic::Add => left.checked_add(right),
            Arithmetic::Subtract => left.checked_sub(right),
            Arithmetic::ShiftLeft => left.checked_mul(2_i128.checked_pow(shift?)?),
            Arithmetic::ShiftRight => left.checked_shr(shift?),
            Arithmetic::And => Some(left & right),
            Arithmetic::Xor => Some(left ^ right),
            Arithmetic::Or => Some(left | right),
        }
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let literal = Literal(self.literal.cell());
        match self.op {
            Op::In => write!(f, "{literal} in {}", self.operand),
            op => write!(f, "{} {} {literal}", self.operand, op.symbol()),
        }
    }
}

/// It has the parentheses that it needs on the left of a comparison.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.index.map_or_else(|| self.name.to_string(), |index| format!("{}[{index}]", self.name));
        let within = |(text, binds): (String, u8), needed| if binds < needed { format!("({text})") } else { text };
        let whole = self.steps.iter().fold((start, u8::MAX), |inner, step| match *step {
            Step::Not => (format!("!{}", within(inner, u8::MAX)), u8::MAX),
            Step::Complement => (format!("~{}", within(inner, u8::MAX)), u8::MAX),
            Step::Apply(operator, right) => {
                let (_, symbol, binds) = Arithmetic::TABLE[operator as usize];
                (format!("{} {symbol} {right}", within(inner, binds)), binds)
            }
        });
        f.write_str(&within(whole, Arithmetic::COMPARISON))
    }
}

/// A value as the languages write it.
pub(super) struct Literal<'a>(pub Cell<'a>);

impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cell::Str(text) = self.0 else { return self.0.fmt(f) };
        f.write_char('"')?;
        for character in text.chars() {
            match ESCAPES.iter().find(|(_, meant)| *meant == character) {
                Some((letter, _)) => write!(f, "\\{letter}")?,
                None if character.is_control() => write!(f, "\\u{:04x}", u32::from(character))?,
                None => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}
