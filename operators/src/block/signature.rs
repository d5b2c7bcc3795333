//! What a block takes and gives.

use crate::data::{Cell, Json, Name, Value};
use crate::expr::{Expr, list};

/// The values that an input or a parameter takes. Null stands for no value, whatever the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Anything.
    Any,
    /// A finite number.
    Number,
    /// A whole number.
    Integer,
    /// `true` or `false`.
    Boolean,
    /// A string.
    Text,
    /// An array.
    Array,
    /// A whole number of milliseconds, at least 1.
    Duration,
    /// A whole number of milliseconds, which may be 0.
    Delay,
    /// One of these strings.
    Choice(&'static [&'static str]),
}

impl Kind {
    #[inline]
    fn admits(self, value: Cell<'_>) -> bool {
        match (self, value) {
            (Kind::Any, _) | (_, Cell::Null) => true,
            (Kind::Number, _) => value.as_f64().is_some_and(f64::is_finite),
            (Kind::Integer, _) => value.as_whole().is_some(),
            (Kind::Duration, _) => value.as_whole().is_some_and(|length| length > 0),
            (Kind::Delay, _) => value.as_whole().is_some_and(|length| length >= 0),
            (Kind::Choice(choices), Cell::Str(text)) => choices.contains(&text),
            (Kind::Boolean, Cell::Bool(_)) | (Kind::Text, Cell::Str(_)) | (Kind::Array, Cell::Array(_)) => true,
            _ => false,
        }
    }

    fn wanted(self) -> String {
        match self {
            Kind::Any => "a value".into(),
            Kind::Number => "a number".into(),
            Kind::Integer => "a whole number".into(),
            Kind::Boolean => "true or false".into(),
            Kind::Text => "a string".into(),
            Kind::Array => "an array".into(),
            Kind::Duration => "a positive whole number of milliseconds".into(),
            Kind::Delay => "a whole number of milliseconds, 0 or more".into(),
            Kind::Choice(choices) => format!("one of {}", list(choices.iter().map(|choice| format!("'{choice}'")))),
        }
    }
}

/// How long the value of an argument lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    Level,
    Pulse,
}

/// An input or a parameter.
#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub name: Name,
    pub kind: Kind,
    /// What stands in if a call leaves it out. Without one it is required.
    pub default: Option<Expr>,
    pub role: Role,
    /// Its place among the arguments of a call.
    pub position: usize,
}

impl Argument {
    /// Fails unless the value is of the argument's kind.
    #[inline]
    pub fn check(&self, value: Cell<'_>) -> Result<(), String> {
        if self.kind.admits(value) { Ok(()) } else { Err(self.refusal(value)) }
    }

    #[cold]
    pub fn refusal(&self, value: Cell<'_>) -> String {
        format!("`{}` must be {}, not {}", self.name, self.kind.wanted(), Json(value))
    }
}

/// A block's name, arguments and outputs. Positional arguments come in the order in which they are declared here.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub(super) name: Name,
    pub(super) inputs: Vec<Argument>,
    pub(super) parameters: Vec<Argument>,
    /// Each with what it reads as in a step that gives it no value.
    pub(super) outputs: Vec<(Name, Value)>,
    pub(super) timed: bool,
    pub(super) timed_with: Vec<Name>,
    pub(super) pooled: bool,
    pub(super) ported: bool,
}

const NOTHING: Option<Expr> = Some(Expr::Literal(Value::Null));

impl Signature {
    /// A block that is called as `block.NAME`.
    pub fn new(name: &str) -> Signature {
        Signature { name: name.into(), ..Signature::default() }
    }

    /// Adds a required input, which is read from each event afresh.
    pub fn input(self, name: &str, kind: Kind) -> Signature {
        self.with_input(name, kind, None, Role::Plain)
    }

    /// Adds a required input that keeps its last value through events in which it is null, and for timers.
    pub fn level(self, name: &str, kind: Kind) -> Signature {
        self.with_input(name, kind, None, Role::Level)
    }

    /// Adds an optional input that counts in each event for which it is true.
    pub fn pulse(self, name: &str) -> Signature {
        self.with_input(name, Kind::Boolean, NOTHING, Role::Pulse)
    }

    /// Adds a required parameter.
    pub fn parameter(self, name: &str, kind: Kind) -> Signature {
        self.with_parameter(name, kind, None)
    }

    /// Adds a parameter with a default.
    pub fn parameter_or(self, name: &str, kind: Kind, default: impl Into<Value>) -> Signature {
        self.with_parameter(name, kind, Some(Expr::Literal(default.into())))
    }

    /// Lets calls leave out the input or parameter that was added last.
    pub fn optional(mut self) -> Signature {
        if let Some(last) = self.inputs.iter_mut().chain(&mut self.parameters).max_by_key(|found| found.position) {
            last.default = last.default.take().or(NOTHING);
        }
        self
    }

    /// Adds an output, which is null in a step that gives it no value. `as name` takes the first one.
    pub fn output(mut self, name: &str) -> Signature {
        self.outputs.push((name.into(), Value::Null));
        self
    }

    /// Adds an output that is false except in the steps that [fire](super::Step::fire) it.
    pub fn pulse_output(mut self, name: &str) -> Signature {
        self.outputs.push((name.into(), false.into()));
        self
    }

    /// Says that the block needs a clock. Only such a block has timers.
    pub fn timed(self) -> Signature {
        Signature { timed: true, ..self }
    }

    /// Makes the block [timed](Signature::timed) in calls that give the parameter that was added last.
    pub fn timed_if_given(mut self) -> Signature {
        self.timed_with.extend(self.parameters.last().map(|parameter| parameter.name.clone()));
        self
    }

    /// Gives the block one state for all partitions, on one worker. Its events have its outputs and nothing else.
    pub fn pooled(self) -> Signature {
        Signature { pooled: true, ..self }
    }

    /// Lets the block use the [input](super::Step::input_port) and [output](super::Step::output_port) ports of its
    /// query. If the query imports or exports, the block then runs on one worker, one event at a time.
    pub fn with_ports(self) -> Signature {
        Signature { ported: true, ..self }
    }

    /// The inputs and parameters, in positional order.
    pub(super) fn arguments(&self) -> Vec<&Argument> {
        let mut arguments: Vec<_> = self.inputs.iter().chain(&self.parameters).collect();
        arguments.sort_by_key(|argument| argument.position);
        arguments
    }

    /// A cause, with the block that it comes from.
    pub(super) fn blame(&self, cause: impl std::fmt::Display) -> String {
        format!("block.{}: {cause}", self.name)
    }

    pub(super) fn with_parameter(mut self, name: &str, kind: Kind, default: Option<Expr>) -> Signature {
        self.parameters.push(self.next_argument(name, kind, default, Role::Plain));
        self
    }

    fn with_input(mut self, name: &str, kind: Kind, default: Option<Expr>, role: Role) -> Signature {
        self.inputs.push(self.next_argument(name, kind, default, role));
        self
    }

    fn next_argument(&self, name: &str, kind: Kind, default: Option<Expr>, role: Role) -> Argument {
        Argument { name: name.into(), kind, default, role, position: self.inputs.len() + self.parameters.len() }
    }
}

/// The first name that is there twice.
pub(super) fn repeated<'n>(names: impl IntoIterator<Item = &'n Name>) -> Option<(usize, &'n Name)> {
    let mut seen = hashbrown::HashSet::new();
    names.into_iter().enumerate().find(|(_, name)| !seen.insert(*name))
}
