//! What a query reads: a stream, or a pattern.

use weir_operators::expr::Expr;
use weir_operators::pattern::{Count, Pattern, Step, count_check};
use weir_operators::plan::Flow;

use super::Lowering;
use super::clause::fields;
use crate::wisdom::ast;

impl Lowering<'_> {
    /// The flow of a query's source. For a pattern, it notes the steps' aliases for the clauses that follow.
    pub(super) fn source(&mut self, source: &ast::Pattern, per: &[ast::Name]) -> Option<Flow> {
        if let ast::Pattern::Step(step) = source
            && let ast::Step { stream, condition: None, count: None, alias: None } = &**step
        {
            if let Some(key) = per.first() {
                return self.report.fail(key.span, "`per` belongs to a pattern", "write `partition by` instead");
            }
            return self.readable_stream(stream).map(Flow::Read);
        }
        let mut steps = Vec::new();
        let pattern = self.pattern(source, &mut steps);
        let prefix = |step: &&ast::Step| step.alias().text.clone() + if step.count.is_some() { "[0]" } else { "" };
        self.aliases = steps.iter().map(prefix).collect();
        let span = steps.first()?.stream.span.to(steps.last()?.alias().span);
        let flow = pattern?.flow(&fields(per));
        flow.map_or_else(|cause| self.report.fail(span, cause, "docs/patterns.md shows the forms of a pattern"), Some)
    }

    /// Lowers a pattern, and adds its steps to `steps`.
    fn pattern<'p>(&mut self, pattern: &'p ast::Pattern, steps: &mut Vec<&'p ast::Step>) -> Option<Pattern> {
        match pattern {
            ast::Pattern::Step(step) => self.step(steps.push_mut(step)).map(|step| Pattern::Step(Box::new(step))),
            ast::Pattern::And(parts) => self.each(parts, |this, part| this.pattern(part, steps)).map(Pattern::And),
            ast::Pattern::Or(parts) => self.each(parts, |this, part| this.pattern(part, steps)).map(Pattern::Or),
            ast::Pattern::Every(inner) => Some(Pattern::Every(Box::new(self.pattern(inner, steps)?))),
            ast::Pattern::Not(inner) => Some(Pattern::Not(Box::new(self.pattern(inner, steps)?))),
            ast::Pattern::Sequence(parts) => {
                let parts = self.each(parts, |this, (part, within)| this.pattern(part, steps).zip(this.amount(within)));
                parts.map(Pattern::Sequence)
            }
        }
    }

    fn step(&mut self, step: &ast::Step) -> Option<Step> {
        let (stream, condition) = (self.readable_stream(&step.stream), self.guard(&step.condition));
        let count = match &step.count {
            Some(ast::Count { least, most }) => Some(Count { least: self.amount(least)?, most: self.amount(most)? }),
            None => None,
        };
        Some(Step { stream: stream?, condition: condition?, count, alias: step.alias().into() })
    }

    /// An optional count or time limit.
    fn amount(&mut self, amount: &Option<ast::Expr>) -> Option<Option<Expr>> {
        amount.as_ref().map_or(Some(None), |amount| self.setting(amount, count_check()).map(Some))
    }
}
