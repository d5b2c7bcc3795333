//! The syntax tree of a Wisdom program. The parser and the Rust builder both make one.

use weir_operators::block;
use weir_operators::data::{self, Value};
use weir_operators::expr::{Closure, Comparison};

/// A range of bytes in the program's text. It is empty in a tree that was built in Rust.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// A name, and where it was written.
#[derive(Clone, Debug, Default)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Name { text: text.to_owned(), span: Span::default() }
    }
}

impl From<&Name> for data::Name {
    fn from(name: &Name) -> Self {
        name.text.as_str().into()
    }
}

/// A whole program: each kind of item in the order written.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub app: Option<Call>,
    pub streams: Vec<Stream>,
    pub variables: Vec<Variable>,
    pub blocks: Vec<Block>,
    pub queries: Vec<Query>,
}

/// `def stream NAME`.
#[derive(Clone, Debug)]
pub struct Stream {
    pub annotations: Vec<Call>,
    pub name: Name,
}

/// `def variable NAME per KEY = INITIAL`.
#[derive(Clone, Debug)]
pub struct Variable {
    pub annotations: Vec<Call>,
    pub name: Name,
    pub key: Option<Name>,
    pub initial: Option<Expr>,
}

/// `def block NAME { ... }`.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub name: Name,
    pub inputs: Vec<Name>,
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub state: Vec<(Name, Option<Expr>)>,
    pub statements: Vec<(block::Target, Assignment)>,
    /// Whether all of it could be parsed.
    pub complete: bool,
}

/// A value for a name, if a condition holds: an item of `map`, or a statement of a block.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: Name,
    pub value: Expr,
    pub guard: Option<Expr>,
}

/// `from SOURCE CLAUSE... TARGET`. A part that could not be parsed is absent.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub annotations: Vec<Call>,
    /// Where its `from` is.
    pub span: Span,
    pub source: Option<Pattern>,
    pub per: Vec<Name>,
    pub clauses: Vec<Clause>,
    pub target: Option<Target>,
    /// Its tokens without comments or layout, by which a query that has no name is known.
    pub text: String,
}

/// Where the events of a query go.
#[derive(Clone, Debug)]
pub enum Target {
    Insert(Name),
    Update(Name),
}

/// One stage of a query.
#[derive(Clone, Debug)]
pub enum Clause {
    Filter(Expr),
    Map(Vec<Assignment>),
    /// Attributes, or positions in a batch. None at all is `select *`.
    Select(Vec<Expr>),
    Limit(Vec<Expr>),
    Ensure(Vec<Expr>),
    Window(Call),
    Aggregate(Vec<(Call, Name)>),
    Partition {
        keys: Vec<Name>,
        unordered: bool,
    },
    Block(Call, Outputs),
}

/// The attributes that take a block's outputs.
#[derive(Clone, Debug)]
pub enum Outputs {
    /// `as name`.
    First(Name),
    /// `as (output as name, ...)`.
    Named(Vec<(Name, Name)>),
}

/// What stands after `from`. A plain stream is a step with nothing but a name.
#[derive(Clone, Debug)]
pub enum Pattern {
    Step(Box<Step>),
    And(Vec<Pattern>),
    Or(Vec<Pattern>),
    /// Each part with the `within` that follows it.
    Sequence(Vec<(Pattern, Option<Expr>)>),
    Every(Box<Pattern>),
    Not(Box<Pattern>),
}

/// `STREAM[CONDITION]<COUNT> as ALIAS`.
#[derive(Clone, Debug)]
pub struct Step {
    pub stream: Name,
    pub condition: Option<Expr>,
    pub count: Option<Count>,
    pub alias: Option<Name>,
}

impl Step {
    /// The name under which a match has the step's attributes.
    pub fn alias(&self) -> &Name {
        self.alias.as_ref().unwrap_or(&self.stream)
    }
}

/// `<LEAST:MOST>`.
#[derive(Clone, Debug)]
pub struct Count {
    pub least: Option<Expr>,
    pub most: Option<Expr>,
}

/// A name with arguments: a function, aggregate, window, block or annotation.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Argument>,
}

impl Call {
    /// The value of the argument with this name, as it is written.
    pub fn named(&self, key: &str) -> Option<&Expr> {
        let has_key = |argument: &&Argument| argument.name.as_ref().is_some_and(|name| name.text == key);
        self.arguments.iter().find(has_key).map(|argument| &argument.value)
    }
}

/// `VALUE` or `NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

impl Argument {
    /// Where it was written, with its name.
    pub fn span(&self) -> Span {
        self.name.as_ref().map_or(self.value.span, |name| name.span.to(self.value.span))
    }
}

/// An expression, and where it was written.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Self {
        Expr { kind, span: Span::default() }
    }
}

/// The forms of an expression.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Value),
    Array(Vec<Expr>),
    /// An attribute by its whole text: `a`, `a.x`, `a[0].x`.
    Field(String),
    Variable(String),
    /// `time.UNIT(AMOUNT)`.
    Duration(Name, Box<Expr>),
    Call(Call),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// Rust code, which only the builder can put here.
    Closure(Closure),
}

/// An operator between two operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Compare(Comparison),
    In,
    Matches,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}
