//! Evaluating an expression for one row: for timers, pattern steps and other places that have no batch.

use smallvec::SmallVec;

use super::Expr;
use super::compare::{connect, negate};
use crate::control::{Control, Scope, Setting};
use crate::data::{Cell, Name, Stamp, StampRef, Value};

/// Where and when an expression is evaluated.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    /// The variables.
    pub control: &'a Control,
    /// The stamp as of which they are read.
    pub stamp: StampRef<'a>,
    /// The instance for which they are read.
    pub instance: u32,
    /// The clock.
    pub now: i64,
}

impl Moment<'_> {
    /// Calls `evaluate` outside any run: only these variables are set, and the clock has not started.
    pub(crate) fn assuming<T>(settings: &[Setting], evaluate: impl FnOnce(&Moment<'_>) -> T) -> T {
        let (mut control, stamp) = (Control::default(), Stamp::default());
        control.restore(settings);
        evaluate(&Moment { control: &control, stamp: stamp.borrow(), instance: 0, now: 0 })
    }
}

impl Expr {
    /// The value at `moment`, for a row whose fields `field` gives; or why there is none.
    pub fn eval_row(&self, moment: &Moment<'_>, field: &dyn Fn(&str) -> Value) -> Result<Value, String> {
        let eval = |expr: &Expr| expr.eval_row(moment, field);
        Ok(match self {
            Expr::Literal(value) => value.clone(),
            Expr::Field(name) => field(name),
            Expr::Variable(name, key) => {
                let key = key.as_deref().map(eval).transpose()?;
                moment.control.variable(name).at(moment.stamp, moment.instance, key.as_ref().map(Value::cell)).clone()
            }
            Expr::Now => Value::Int(moment.now),
            Expr::Compare(comparison, nulls, pair) => {
                comparison.on_cells(*nulls, eval(&pair[0])?.cell(), eval(&pair[1])?.cell()).to_value()
            }
            Expr::And(pair) | Expr::Or(pair) => {
                let decisive = matches!(self, Expr::Or(_));
                match eval(&pair[0])? {
                    Value::Bool(left) if left == decisive => Value::Bool(left),
                    left => connect(decisive, left.cell(), eval(&pair[1])?.cell()).to_value(),
                }
            }
            Expr::Not(inner) => negate(eval(inner)?.cell()).to_value(),
            Expr::If(parts) => eval(&parts[if eval(&parts[0])?.cell().is_true() { 1 } else { 2 }])?,
            Expr::Call(function, arguments) => {
                let values = arguments.iter().map(eval).collect::<Result<SmallVec<[Value; 4]>, _>>()?;
                (function.apply)(&values.iter().map(Value::cell).collect::<SmallVec<[Cell<'_>; 4]>>())?
            }
            Expr::Closure(_) => return Err("a closure can stand only in a filter or a map".into()),
        })
    }

    /// The value of an expression that reads no field, variable or clock; none if it reads one.
    pub fn constant(&self) -> Option<Result<Value, String>> {
        self.given(None)
    }

    /// The value when a variable has a value, for every key; none if it depends on anything else.
    pub fn given(&self, variable: Option<(&Name, &Value)>) -> Option<Result<Value, String>> {
        self.follows_only(variable.map(|(name, _)| name)).then(|| {
            let set = |(name, value): (&Name, &Value)| Setting {
                variable: name.clone(),
                scope: Scope::default(),
                value: Some(value.clone()),
            };
            Moment::assuming(variable.map(set).as_slice(), |moment| self.eval_row(moment, &|_| Value::Null))
        })
    }

    fn follows_only(&self, variable: Option<&Name>) -> bool {
        match self {
            Expr::Variable(name, _) => Some(name) == variable,
            Expr::Field(_) | Expr::Now | Expr::Closure(_) => false,
            _ => self.children().iter().all(|child| child.follows_only(variable)),
        }
    }

    /// The value for a row whose fields `field` gives, where no variable is set and the clock has not started.
    pub fn eval_alone(&self, field: &dyn Fn(&str) -> Value) -> Result<Value, String> {
        Moment::assuming(&[], |moment| self.eval_row(moment, field))
    }
}
