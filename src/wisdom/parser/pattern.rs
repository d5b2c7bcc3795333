//! Patterns, from the loosest operator to the tightest: `->`, `or`, `and`, then `not`, `every` and steps.

use super::Parser;
use crate::wisdom::ast::{Count, Expr, Pattern, Step};

impl Parser<'_, '_> {
    pub fn pattern(&mut self) -> Option<Pattern> {
        let first = self.alternatives()?;
        if self.word(0) == "within" {
            let hint = "it limits the time across an arrow: A -> B within time.sec(5)";
            return self.report.fail(self.peek(0).span, "`within` has no arrow before it", hint);
        }
        if self.word(0) != "->" {
            return Some(first);
        }
        let mut parts = vec![(first, None)];
        while self.eat("->") {
            parts.push((self.alternatives()?, self.after("within", Self::sum)?));
        }
        Some(Pattern::Sequence(parts))
    }

    fn alternatives(&mut self) -> Option<Pattern> {
        self.joined("or", |parser| parser.joined("and", |parser| parser.nested(Self::part), Pattern::And), Pattern::Or)
    }

    fn part(&mut self) -> Option<Pattern> {
        if self.eat("not") {
            Some(Pattern::Not(Box::new(self.nested(Self::part)?)))
        } else if self.eat("every") {
            Some(Pattern::Every(Box::new(self.nested(Self::part)?)))
        } else if self.eat("(") {
            let inner = self.pattern()?;
            self.expect(")", "close the parenthesis").map(|()| inner)
        } else {
            Some(Pattern::Step(Box::new(self.step()?)))
        }
    }

    fn step(&mut self) -> Option<Step> {
        let stream = self.name("a stream")?;
        let condition = self.after("[", |parser| {
            let condition = parser.expression()?;
            parser.expect("]", "close the condition: Stream[a > 1]").map(|()| condition)
        })?;
        let count = self.after("<", Self::count)?;
        let alias = self.after("as", |parser| parser.name("a name for the step"))?;
        Some(Step { stream, condition, count, alias })
    }

    fn count(&mut self) -> Option<Count> {
        let least = self.bound_before(":")?;
        let most = if self.eat(":") { self.bound_before(">")? } else { least.clone() };
        self.expect(">", "a count is <3>, <2:5>, <2:> or <:5>")?;
        Some(Count { least, most })
    }

    /// One end of a count, which is left out if `end` comes at once.
    fn bound_before(&mut self, end: &str) -> Option<Option<Expr>> {
        if self.word(0) == end { Some(None) } else { self.sum().map(Some) }
    }
}
