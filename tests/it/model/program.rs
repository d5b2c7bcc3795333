//! The model's own form of programs and logs, and their text for weir.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use serde_json::{Value, json};

/// An event. It never holds a null.
pub type Event = serde_json::Map<String, Value>;

/// The number of streams, which are `S0`, `S1` and so on.
pub const STREAMS: usize = 6;
/// The variables with their first values. Those whose names begin with `keyed` are per `k`.
pub const VARIABLES: [(&str, i64); 7] =
    [("u", 2), ("v", 5), ("keyed", 3), ("short", 2), ("long", 7), ("keyed_length", 3), ("few", 2)];

pub struct Program(pub Vec<Query>);

pub struct Query {
    pub source: Source,
    pub clauses: Vec<Clause>,
    pub target: Target,
}

pub enum Source {
    Stream(usize),
    Pattern(Pattern),
}

#[derive(Clone, Copy)]
pub enum Target {
    Insert(usize),
    Update(&'static str),
}

#[derive(Clone, PartialEq)]
pub enum Operand {
    Literal(Value),
    Field(String),
    Variable(&'static str),
    Plus(Box<[Operand; 2]>),
}

pub enum Condition {
    Compare(Operand, &'static str, Operand),
    And(Box<[Condition; 2]>),
    Or(Box<[Condition; 2]>),
    Not(Box<Condition>),
}

pub enum Clause {
    Filter(Condition),
    /// A bare field is moved, unless `copy`.
    Map {
        source: Operand,
        copy: bool,
        name: &'static str,
        guard: Option<Condition>,
    },
    Select(Vec<&'static str>),
    Pick(Vec<i64>),
    Limit(Vec<i64>),
    Ensure(Vec<i64>),
    Partition {
        keys: Vec<&'static str>,
        unordered: bool,
    },
    /// Each with its function, its attribute and its name.
    Aggregate(Vec<(&'static str, &'static str, &'static str)>),
    Window(Window),
}

/// A window by its name. External ones read `t`, and unique ones `j`.
pub struct Window {
    pub name: &'static str,
    pub lengths: Vec<Operand>,
}

pub struct Pattern {
    pub stages: Vec<Stage>,
    /// Inner ones first.
    pub everys: Vec<RangeInclusive<usize>>,
    pub per_key: bool,
}

pub struct Stage {
    /// An `or` of `and`s.
    pub sides: Vec<Vec<Step>>,
    /// Only for a stage of one step.
    pub count: Option<(Operand, Option<i64>)>,
    pub negated: bool,
    pub within: Option<Operand>,
}

pub struct Step {
    pub stream: usize,
    pub condition: Option<Condition>,
    pub alias: String,
}

/// What a line of a log does once it has moved the clock.
pub enum Input {
    Event(usize, Event),
    Set { setting: Setting, at: Option<i64> },
    Tick,
    End,
}

/// Without a value, it returns the key to the default.
#[derive(Clone)]
pub struct Setting {
    pub variable: &'static str,
    pub key: Option<String>,
    pub value: Option<Value>,
}

impl Window {
    pub fn is_external(&self) -> bool {
        self.name.contains("external")
    }

    pub fn is_on_clock(&self) -> bool {
        !self.is_external() && !self.name.ends_with("lengthBatch")
    }
}

impl Input {
    pub fn line(&self, time: i64) -> String {
        let mut line = match self {
            Input::Event(stream, event) => json!({"stream": format!("S{stream}"), "event": event}),
            Input::Set { setting: Setting { variable, key, value: Some(value) }, at } => {
                json!({"set": {*variable: value}, "key": key, "at": at})
            }
            Input::Set { setting, at } => json!({"unset": setting.variable, "key": setting.key, "at": at}),
            Input::Tick => json!({}),
            Input::End => json!({"end": true}),
        };
        line["time"] = time.into();
        line.to_string()
    }
}

fn join<T: Display>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

fn optional(item: &Option<impl Display>, before: &str, after: &str) -> String {
    item.as_ref().map(|item| format!("{before}{item}{after}")).unwrap_or_default()
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", join((0..STREAMS).map(|stream| format!("def stream S{stream};")), " "))?;
        for (name, first) in VARIABLES {
            write!(f, "def variable {name}{} = {first}; ", if name.starts_with("keyed") { " per k" } else { "" })?;
        }
        for Query { source, clauses, target } in &self.0 {
            match source {
                Source::Stream(stream) => write!(f, "\nfrom S{stream}")?,
                Source::Pattern(pattern) => write!(f, "\nfrom {pattern}")?,
            }
            clauses.iter().try_for_each(|clause| write!(f, "\n    {clause};"))?;
            match target {
                Target::Insert(stream) => write!(f, "\ninsert into S{stream};")?,
                Target::Update(variable) => write!(f, "\nupdate {variable};")?,
            }
        }
        Ok(())
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Operand::Literal(value) => write!(f, "{value}"),
            Operand::Field(name) => write!(f, "{name}"),
            Operand::Variable(name) => write!(f, "${name}"),
            Operand::Plus(pair) => write!(f, "{} + {}", pair[0], pair[1]),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Condition::Compare(left, operator, right) => write!(f, "{left} {operator} {right}"),
            Condition::And(pair) => write!(f, "({} and {})", pair[0], pair[1]),
            Condition::Or(pair) => write!(f, "({} or {})", pair[0], pair[1]),
            Condition::Not(inner) => write!(f, "not ({inner})"),
        }
    }
}

impl Display for Clause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Clause::Filter(condition) => write!(f, "filter {condition}"),
            Clause::Map { source, copy, name, guard } => match source {
                Operand::Field(field) if *copy => {
                    write!(f, "map copy('{field}') as {name}{}", optional(guard, " if ", ""))
                }
                _ => write!(f, "map {source} as {name}{}", optional(guard, " if ", "")),
            },
            Clause::Select(names) => write!(f, "select {}", join(names, ", ")),
            Clause::Pick(positions) => write!(f, "select {}", join(positions, ", ")),
            Clause::Limit(bounds) => write!(f, "limit {}", join(bounds, ", ")),
            Clause::Ensure(bounds) => write!(f, "ensure {}", join(bounds, ", ")),
            Clause::Partition { keys, unordered } => {
                write!(f, "partition by {}", join(keys, if *unordered { " + " } else { ", " }))
            }
            Clause::Aggregate(items) => {
                let item = |&(function, field, name): &(&str, &str, &str)| match function {
                    "count" => format!("count() as {name}"),
                    "percentile" => format!("percentile('{field}', 25) as {name}"),
                    _ => format!("{function}('{field}') as {name}"),
                };
                write!(f, "aggregate {}", join(items.iter().map(item), ", "))
            }
            Clause::Window(window) => {
                let unique = if window.name.starts_with("unique") { "'j', " } else { "" };
                let time = if window.is_external() { "'t', " } else { "" };
                write!(f, "window.{}({unique}{time}{})", window.name, join(&window.lengths, ", "))
            }
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, stage) in self.stages.iter().enumerate() {
            let opened = self.everys.iter().filter(|every| *every.start() == index).count();
            let closed = self.everys.iter().filter(|every| *every.end() == index).count();
            let count = stage.count.as_ref().map(|(least, most)| format!("<{least}:{}>", optional(most, "", "")));
            let step = |Step { stream, condition, alias }: &Step| {
                format!("S{stream}{}{} as {alias}", optional(condition, "[", "]"), optional(&count, "", ""))
            };
            let steps = join(stage.sides.iter().map(|side| join(side.iter().map(step), " and ")), " or ");
            let (arrow, not) = (if index > 0 { " -> " } else { "" }, if stage.negated { "not " } else { "" });
            let within = optional(&stage.within, " within ", "");
            // A `within` follows the arrow that leads to its stage, which is outside any `every` that begins there.
            let (inner, outer) = (")".repeat(opened.min(closed)), ")".repeat(closed.saturating_sub(opened)));
            write!(f, "{arrow}{}{not}({steps}){inner}{within}{outer}", "every(".repeat(opened))?;
        }
        f.write_str(if self.per_key { " per k" } else { "" })
    }
}
