//! Definitions and calls of blocks. The registry checks them; here its findings get their places in the text.

use std::sync::Arc;

use weir_operators::block::{self, CallError, Culprit, Definition, Statement};
use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;
use weir_operators::plan::Clause;

use super::Lowering;
use crate::wisdom::ast::{self, Outputs, Span};

impl Lowering<'_> {
    pub(super) fn define_blocks(&mut self, blocks: &[ast::Block]) {
        let mut names = hashbrown::HashSet::new();
        for block in blocks {
            if !names.insert(&block.name.text) {
                self.twice("block", &block.name);
            } else if self.define_block(block).is_none() {
                self.broken_blocks.insert(block.name.text.clone());
            }
        }
    }

    fn define_block(&mut self, block: &ast::Block) -> Option<()> {
        let (parameters, state) = (self.declarations(&block.parameters), self.declarations(&block.state));
        let statements = self.each(&block.statements, |this, (target, ast::Assignment { name, value, guard })| {
            let (value, guard) = (this.expression(value), this.guard(guard));
            Some(Statement { target: *target, name: name.into(), value: value?, guard: guard? })
        });
        let definition = Definition {
            name: (&block.name).into(),
            inputs: block.inputs.iter().map(Name::from).collect(),
            parameters: parameters?,
            state: state?
                .into_iter()
                .map(|(name, first)| (name, first.unwrap_or(Expr::Literal(Value::Null))))
                .collect(),
            statements: statements?,
        };
        let Err(error) = block.complete.then(|| self.blocks.define(&definition))? else { return Some(()) };
        let span = match error.culprit {
            Culprit::Statement(index) => block.statements[index].1.name.span,
            _ => block.name.span,
        };
        self.refuse_block(error, span, "a block declares each name once, by `input`, `parameter`, `state` or `let`")
    }

    fn declarations(&mut self, declared: &[(ast::Name, Option<ast::Expr>)]) -> Option<Vec<(Name, Option<Expr>)>> {
        self.each(declared, |this, (name, value)| match value {
            Some(value) => Some((name.into(), Some(this.expression(value)?))),
            None => Some((name.into(), None)),
        })
    }

    pub(super) fn call_block(&mut self, call: &ast::Call, outputs: &Outputs) -> Option<Vec<Arc<dyn Clause>>> {
        let arguments = self.each(&call.arguments, |this, ast::Argument { name, value }| {
            Some((name.as_ref().map(Name::from), this.expression(value)?))
        })?;
        if self.broken_blocks.contains(&call.name.text) {
            return None;
        }
        let chosen = match outputs {
            Outputs::First(field) => block::Outputs::First(self.result_field(field)),
            Outputs::Named(named) => block::Outputs::Named(
                named.iter().map(|(output, field)| (output.into(), self.result_field(field))).collect(),
            ),
        };
        match self.blocks.bind(&block::Call { name: (&call.name).into(), arguments, outputs: chosen }) {
            Ok(bound) => {
                self.each(bound.checks, |this, (variable, check)| this.constrain(&variable, check, call.name.span))?;
                Some(bound.clauses)
            }
            Err(error) => {
                let span = match (error.culprit, outputs) {
                    (Culprit::Argument(index), _) => call.arguments[index].span(),
                    (Culprit::Output(index), Outputs::Named(named)) => named[index].0.span,
                    _ => call.name.span,
                };
                self.refuse_block(error, span, "docs/blocks.md lists the blocks and their arguments")
            }
        }
    }

    fn refuse_block<T>(&mut self, error: CallError, span: Span, hint: &str) -> Option<T> {
        let (name, known) = error.unknown.unwrap_or_default();
        self.report.misspelt(error.message, (&name, span), known.iter().map(Name::as_str), hint)
    }
}
