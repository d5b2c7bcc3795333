//! Queries and their clauses.

use super::Parser;
use crate::wisdom::ast::{Assignment, Call, Clause, Name, Outputs, Query, Target};

/// The words that start a clause and, last, the two that end a query.
pub const CLAUSES: [&str; 11] =
    ["filter", "map", "select", "limit", "ensure", "window", "aggregate", "partition", "block", "insert", "update"];

impl Parser<'_, '_> {
    /// Reads a query whose `from` has been read.
    pub(super) fn query(&mut self, annotations: Vec<Call>) -> Query {
        let mut query = Query { annotations, span: self.previous(), source: self.pattern(), ..Query::default() };
        let mut sound = query.source.is_some();
        while sound && self.eat(";") {}
        if sound && self.eat("per") {
            query.per = self.separated(",", Self::field).unwrap_or_default();
            sound = !query.per.is_empty();
        }
        loop {
            if !sound {
                self.skip_until(|parser| parser.at_boundary() || parser.at_target() || parser.word(0) == "@");
            }
            while self.eat(";") {}
            if self.at_end() || self.at_item() {
                let hint = "end it with `insert into STREAM` or `update VARIABLE`";
                self.report.fail::<()>(query.span, "this query sends its events nowhere", hint);
                return query;
            }
            match self.keyword() {
                Some(keyword @ ("insert" | "update")) => return Query { target: self.target(keyword), ..query },
                keyword => {
                    let clause = keyword.and_then(|keyword| self.clause(keyword));
                    sound = clause.is_some();
                    query.clauses.extend(clause);
                }
            }
        }
    }

    fn at_target(&self) -> bool {
        self.word(0) == "update" || (self.word(0), self.word(1)) == ("insert", "into")
    }

    /// The keyword of the next clause. A misspelt one is reported and then taken as meant, if it starts a line.
    fn keyword(&mut self) -> Option<&'static str> {
        let meant = self.peek(0).starts_line || self.word(1) == "into";
        let exact = CLAUSES.into_iter().find(|keyword| self.eat(keyword));
        exact.or_else(|| self.stray("a clause", &CLAUSES).filter(|_| meant))
    }

    fn target(&mut self, keyword: &str) -> Option<Target> {
        if keyword == "update" {
            if self.word(0) == "$" {
                return self.expected("a variable", "leave out the `$`, which is only for reading");
            }
            return self.name("a variable").map(Target::Update);
        }
        self.expect("into", "write `insert into STREAM`")?;
        self.name("a stream").map(Target::Insert)
    }

    /// A clause with its keyword.
    pub fn any_clause(&mut self) -> Option<Clause> {
        let inner = &CLAUSES[..CLAUSES.len() - 2];
        self.one_of("a clause", inner).and_then(|keyword| self.clause(keyword))
    }

    /// A clause whose `keyword` has been read.
    pub fn clause(&mut self, keyword: &str) -> Option<Clause> {
        match keyword {
            "filter" => self.expression().map(Clause::Filter),
            "map" => self.separated(",", Self::map_item).map(Clause::Map),
            "select" => self.select(),
            "limit" => self.separated(",", Self::sum).map(Clause::Limit),
            "ensure" => self.separated(",", Self::sum).map(Clause::Ensure),
            "window" => {
                self.expect(".", "write window.NAME(...), as in window.tumbling(time.minutes(1))")?;
                self.window().map(Clause::Window)
            }
            "aggregate" => self.separated(",", Self::aggregate).map(Clause::Aggregate),
            "partition" => self.partition(),
            _ => self.block_call(),
        }
    }

    fn alias(&mut self) -> Option<Name> {
        self.expect("as", "name the result: ... as total")?;
        self.field()
    }

    fn map_item(&mut self) -> Option<Assignment> {
        Some(Assignment { value: self.expression()?, name: self.alias()?, guard: self.after("if", Self::expression)? })
    }

    fn select(&mut self) -> Option<Clause> {
        let items = if self.eat("*") { Vec::new() } else { self.separated(",", Self::sum)? };
        if self.word(0) == "as" {
            return self.report.fail(
                self.peek(0).span,
                "`select` does not rename",
                "use `map a as b`, then `select b`",
            );
        }
        Some(Clause::Select(items))
    }

    /// What follows `window.`.
    pub fn window(&mut self) -> Option<Call> {
        let mut name = self.name("a window")?;
        if let Some(rest) = self.after(":", |parser| parser.name("a window"))? {
            name = Name { text: format!("{}:{}", name.text, rest.text), span: name.span.to(rest.span) };
        }
        self.arguments(name)
    }

    fn aggregate(&mut self) -> Option<(Call, Name)> {
        if (self.word(1), self.word(2)) == ("(", "*") {
            return self.report.fail(self.peek(2).span, "an aggregate does not take `*`", "write count()");
        }
        Some((self.call("an aggregate")?, self.alias()?))
    }

    fn partition(&mut self) -> Option<Clause> {
        self.expect("by", "write `partition by ATTRIBUTE`")?;
        let mut keys = self.separated("+", Self::field)?;
        let unordered = keys.len() > 1;
        if !unordered {
            keys.extend(self.after(",", |parser| parser.separated(",", Self::field))?.into_iter().flatten());
        }
        if matches!(self.word(0), "," | "+") {
            return self.report.fail(
                self.peek(0).span,
                "a partition mixes `,` and `+`",
                "write two `partition by` clauses",
            );
        }
        Some(Clause::Partition { keys, unordered })
    }

    fn block_call(&mut self) -> Option<Clause> {
        self.expect(".", "write block.NAME(...) as out")?;
        let call = self.call("a block")?;
        self.expect("as", "name the output: `as total`, or `as (breached, crossed as c)` for several")?;
        let outputs = match self.after("(", |parser| parser.list(")", Self::output))? {
            Some(named) => Outputs::Named(named),
            None => Outputs::First(self.field()?),
        };
        Some(Clause::Block(call, outputs))
    }

    fn output(&mut self) -> Option<(Name, Name)> {
        let output = self.name("an output of the block")?;
        let attribute = self.after("as", Self::field)?.unwrap_or_else(|| output.clone());
        Some((output, attribute))
    }
}
