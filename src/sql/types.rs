//! The types of SQL, and the conversions between them.
//!
//! | Type | Held as |
//! |---|---|
//! | The integers, `DECIMAL` without a scale | An integer |
//! | `DOUBLE`, `DECIMAL` with a scale | A float; a decimal is rounded to its scale after each operation |
//! | `TIMESTAMP`, `DATE`, `TIME`, intervals | Milliseconds |
//! | `BINARY` | Hexadecimal text |

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_operators::data::Value;
use weir_operators::expr::function::sql::{cast, text, time};
use weir_operators::expr::{Expr, Function};

use super::build::{call, literal, named};
use super::mistake::{Mistake, Outcome};
use super::syntax::{Cursor, fold};

/// The most digits in a `DECIMAL`.
const MOST_DIGITS: u32 = 19;
/// The longest `CHAR`, to which every value is padded.
const LONGEST_CHAR: u32 = 1 << 20;

/// A type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Type {
    /// The type of a bare `NULL`, which converts to any other.
    Null,
    /// The type of a block's output, which is known only from its value.
    Any,
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    /// With its precision and its scale.
    Decimal(u32, u32),
    Double,
    Char(u32),
    Varchar(Option<u32>),
    Binary,
    Date,
    Time,
    Timestamp,
    Interval,
}

impl Type {
    /// Text of any length.
    pub const TEXT: Type = Type::Varchar(None);

    /// Reads the type of a column or a cast.
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Outcome<Type> {
        let (first, name) = (cursor.span(), fold(cursor.token()));
        cursor.name().map_err(|_| cursor.expected("a type"))?;
        let varying = cursor.eat("VARYING");
        cursor.eat("PRECISION");
        let size = |cursor: &mut Cursor<'_>| {
            let wrong = cursor.expected("a size");
            cursor.number().and_then(|number| number.parse().ok()).ok_or(wrong)
        };
        let sizes: Vec<u32> = if cursor.is("(") { cursor.enclosed(size)? } else { Vec::new() };
        cursor.eat_all(&["WITHOUT", "TIME", "ZONE"]);
        let name = if varying && name.starts_with("CHAR") { "VARCHAR" } else { &name };
        Type::named(name, &sizes).map_err(|mistake| mistake.at(cursor.since(&first)))
    }

    fn named(name: &str, sizes: &[u32]) -> Outcome<Type> {
        let decimal = matches!(name, "DECIMAL" | "DEC" | "NUMERIC");
        Ok(match (name, sizes) {
            ("BOOLEAN" | "BOOL", []) => Type::Boolean,
            ("TINYINT" | "SMALLINT" | "INT2", []) => Type::SmallInt,
            ("INTEGER" | "INT" | "INT4", []) => Type::Integer,
            ("BIGINT" | "INT8", []) => Type::BigInt,
            ("DOUBLE" | "FLOAT" | "REAL" | "FLOAT4" | "FLOAT8", []) => Type::Double,
            (_, []) if decimal => Type::Decimal(MOST_DIGITS, 0),
            (_, &[precision @ 1..=MOST_DIGITS]) if decimal => Type::Decimal(precision, 0),
            (_, &[precision @ 1..=MOST_DIGITS, scale]) if decimal && scale <= precision => {
                Type::Decimal(precision, scale)
            }
            ("CHAR" | "CHARACTER", []) => Type::Char(1),
            ("CHAR" | "CHARACTER", &[length @ 1..=LONGEST_CHAR]) => Type::Char(length),
            ("VARCHAR" | "TEXT", [] | [1..=u32::MAX]) => Type::Varchar(sizes.first().copied()),
            ("BINARY" | "VARBINARY", [] | [_]) => Type::Binary,
            ("DATE", []) => Type::Date,
            ("TIME", [] | [3]) => Type::Time,
            ("TIMESTAMP", [] | [3]) => Type::Timestamp,
            _ => {
                let sized = if sizes.is_empty() { "" } else { " of this size" };
                return Err(Mistake::unsupported(format!("the type `{name}`{sized}")).hint(format!(
                    "the types are BOOLEAN, SMALLINT, INTEGER, BIGINT, DECIMAL (up to {MOST_DIGITS} digits), REAL, \
                     DOUBLE, CHAR, VARCHAR, BINARY, VARBINARY, DATE, TIME and TIMESTAMP"
                )));
            }
        })
    }

    /// The widest decimal with this scale, or `DOUBLE` if a float cannot hold that many digits.
    pub(super) fn decimal(scale: u32) -> Type {
        if i64::from(scale) > cast::EXACT_DIGITS { Type::Double } else { Type::Decimal(MOST_DIGITS, scale) }
    }

    /// The digits after the point, if it is an exact number.
    pub fn scale(self) -> Option<u32> {
        match self {
            Type::SmallInt | Type::Integer | Type::BigInt => Some(0),
            Type::Decimal(_, scale) => Some(scale),
            _ => None,
        }
    }

    /// Whether it is a number.
    pub fn is_number(self) -> bool {
        self == Type::Double || self.scale().is_some()
    }

    /// Whether it is text.
    pub fn is_text(self) -> bool {
        matches!(self, Type::Char(_) | Type::Varchar(_))
    }

    /// Whether it is a point in time.
    pub fn is_instant(self) -> bool {
        matches!(self, Type::Date | Type::Timestamp)
    }

    /// The type that holds the values of both, if they are of one family.
    pub(super) fn common(self, other: Type) -> Option<Type> {
        match (self, other) {
            (Type::Null, only) | (only, Type::Null) => Some(only),
            (Type::Any, only) | (only, Type::Any) => Some(only),
            _ if self == other => Some(self),
            _ if self.is_text() && other.is_text() => Some(Type::TEXT),
            _ if self.is_instant() && other.is_instant() => Some(Type::Timestamp),
            _ if self.is_number() && other.is_number() => Some(match self.scale().zip(other.scale()) {
                Some((0, 0)) => Type::BigInt,
                Some((own, other)) => Type::decimal(own.max(other)),
                None => Type::Double,
            }),
            _ => None,
        }
    }

    /// Converts a value of any kind from outside. What the type cannot hold is refused, apart from further decimals.
    pub(super) fn admit(self, value: Expr) -> Expr {
        let unary = |function: &'static Function| call(function, [value.clone()]);
        let sized = |length: u32| call(&cast::TEXT, [value.clone(), literal(length)]);
        match self {
            Type::Null | Type::Any => value,
            Type::Boolean => unary(&cast::BOOLEAN),
            Type::Decimal(precision, scale @ 1..) => call(&cast::DECIMAL, [value, literal(precision), literal(scale)]),
            Type::SmallInt | Type::Integer | Type::BigInt | Type::Decimal(..) | Type::Interval => {
                call(&cast::WHOLE, [value, literal(self.largest())])
            }
            Type::Double => unary(&cast::DOUBLE),
            Type::Char(length) => named("rpad", [sized(length), literal(length)]),
            Type::Varchar(length) => sized(length.unwrap_or(u32::MAX)),
            Type::Binary => unary(&cast::BINARY),
            Type::Date => day_of(unary(&time::DATE)),
            Type::Time => unary(&time::TIME),
            Type::Timestamp => unary(&time::TIMESTAMP),
        }
    }

    /// Converts a value of type `from`, rounding it if need be; none if the types do not convert.
    pub(super) fn convert(self, value: Expr, from: Type) -> Option<Expr> {
        let related = self.common(from).is_some() || from.is_text() || (from, self) == (Type::Timestamp, Type::Time);
        match self {
            _ if self == from || from == Type::Null || self == Type::TEXT && from.is_text() => Some(value),
            Type::Decimal(MOST_DIGITS, scale @ 1..) if from.scale().is_some_and(|own| own <= scale) => {
                Some(Type::Double.admit(value))
            }
            _ if self.is_text() => Some(self.admit(from.spell(value))),
            _ if !related => None,
            Type::Date if from == Type::Timestamp => Some(day_of(from.admit(value))),
            _ if self.scale() == Some(0) => Some(call(&cast::INTEGER, [value, literal(self.largest())])),
            _ => Some(self.admit(value)),
        }
    }

    /// `CAST`. Unlike [`Type::convert`], it cuts text that is too long.
    pub(super) fn cast(self, value: Expr, from: Type) -> Option<Expr> {
        match self {
            Type::Char(length) | Type::Varchar(Some(length)) if from.is_text() => {
                Some(self.admit(call(&text::SUBSTRING, [value, literal(1), literal(length)])))
            }
            Type::Timestamp if from.is_text() => Some(call(&time::FULL_TIMESTAMP, [value])),
            _ => self.convert(value, from),
        }
    }

    /// The value that a variable's text has in this type.
    pub(super) fn parse(self, text: Value) -> Result<Value, String> {
        let converted = self.convert(Expr::Literal(text), Type::TEXT);
        converted.and_then(|expr| expr.constant()).unwrap_or_else(|| Err(format!("text does not convert to {self}")))
    }

    /// A value as it leaves weir: times become text.
    pub(super) fn present(self, value: Expr) -> Expr {
        match self {
            Type::Timestamp => call(&time::TIMESTAMP_TEXT, [value]),
            Type::Date => call(&time::DATE_TEXT, [value]),
            Type::Time => call(&time::TIME_TEXT, [value]),
            _ => value,
        }
    }

    fn spell(self, value: Expr) -> Expr {
        match self {
            Type::Boolean => named("upper", [value]),
            Type::Decimal(_, scale @ 1..) => call(&cast::DECIMAL_TEXT, [value, literal(scale)]),
            _ => self.present(value),
        }
    }

    fn largest(self) -> i64 {
        match self {
            Type::SmallInt => i16::MAX.into(),
            Type::Integer => i32::MAX.into(),
            Type::Decimal(precision, _) => 10_i64.checked_pow(precision).map_or(i64::MAX, |limit| limit - 1),
            _ => i64::MAX,
        }
    }
}

fn day_of(instant: Expr) -> Expr {
    call(&time::STEP, [instant, literal(time::DAY)])
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Decimal(precision, scale) => write!(f, "DECIMAL({precision}, {scale})"),
            Type::Char(length) => write!(f, "CHAR({length})"),
            Type::Varchar(Some(length)) => write!(f, "VARCHAR({length})"),
            Type::Varchar(None) => f.write_str("VARCHAR"),
            plain => f.write_str(&format!("{plain:?}").to_uppercase()),
        }
    }
}
