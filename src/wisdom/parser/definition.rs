//! The top level of a program: annotations, and the definitions of streams, variables and blocks.

use weir_operators::block::Target;

use super::Parser;
use crate::wisdom::ast::{Assignment, Block, Call, Expr, ExprKind, Name, Program, Stream, Variable};
use crate::wisdom::lexer::Kind;

const KINDS: [&str; 3] = ["stream", "variable", "block"];

impl Parser<'_, '_> {
    /// Adds the items of the text to `program`.
    pub fn program(mut self, program: &mut Program) {
        let mut annotations = Vec::new();
        while !self.at_end() {
            if !self.eat(";") && self.item(program, &mut annotations).is_none() {
                self.skip_until(Self::at_item);
            }
        }
        self.refuse(annotations, "put it before the stream, variable or query that it describes");
    }

    /// Reports annotations that stand where none can.
    fn refuse(&mut self, annotations: Vec<Call>, hint: &str) {
        for Call { name, .. } in annotations {
            self.report.fail::<()>(name.span, format!("`@{}` cannot stand here", name.text), hint);
        }
    }

    /// Reads one annotation, or the item that takes the `annotations` read so far.
    fn item(&mut self, program: &mut Program, annotations: &mut Vec<Call>) -> Option<()> {
        if self.eat("@") {
            let annotation = self.annotation()?;
            match annotation.name.text.as_str() {
                "app" if program.app.is_some() => self.refuse(vec![annotation], "a program has one `@app`"),
                "app" => program.app = Some(annotation),
                _ => annotations.push(annotation),
            }
            return Some(());
        }
        let annotations = std::mem::take(annotations);
        if self.one_of("a definition or a query", &["def", "from"])? == "def" {
            return self.definition(program, annotations);
        }
        let start = self.at;
        let query = program.queries.push_mut(self.query(annotations));
        let tokens = self.tokens[start..self.at].iter().filter(|token| token.kind != Kind::Symbol(";"));
        query.text = tokens.flat_map(|token| [&self.text[token.span.start..token.span.end], " "]).collect();
        query.target.as_ref().map(drop)
    }

    /// The next token, which must be one of `keywords`. A misspelt one is reported and then taken as meant.
    pub(super) fn one_of(&mut self, what: &str, keywords: &[&'static str]) -> Option<&'static str> {
        if self.at_end() {
            return self.expected(what, "the program stops short");
        }
        keywords.iter().copied().find(|keyword| self.eat(keyword)).or_else(|| self.stray(what, keywords))
    }

    fn annotation(&mut self) -> Option<Call> {
        let name = self.name("an annotation")?;
        if self.word(0) == "(" { self.arguments(name) } else { Some(Call { name, arguments: Vec::new() }) }
    }

    /// A definition with a mistake still declares its name, so that its uses are not reported too.
    fn definition(&mut self, program: &mut Program, annotations: Vec<Call>) -> Option<()> {
        let kind = self.one_of("what to define", &KINDS)?;
        let name = self.name(&format!("a name for the {kind}"))?;
        match kind {
            "stream" => {
                program.streams.push(Stream { annotations, name });
                if self.word(0) == "(" {
                    return self.report.fail(self.peek(0).span, "a stream has no schema", "leave out the attributes");
                }
                Some(())
            }
            "variable" => {
                let variable = program.variables.push_mut(Variable { annotations, name, key: None, initial: None });
                variable.key = self.after("per", Self::field)?;
                variable.initial = self.after("=", Self::expression)?;
                Some(())
            }
            _ => {
                self.refuse(annotations, "a block takes no annotations");
                self.block_body(program.blocks.push_mut(Block { name, ..Block::default() }))
            }
        }
    }

    fn block_body(&mut self, block: &mut Block) -> Option<()> {
        self.expect("{", "write def block NAME { input x; state total = 0; total = total + x; output total; }")?;
        let mut complete = true;
        while !self.eat("}") {
            if self.at_end() || self.at_item() {
                return self.expected("`}`", "close the block");
            }
            let start = self.at;
            if !self.eat(";") && self.statement(block).is_none() {
                self.skip_until(|it| it.at > start && (matches!(it.word(0), ";" | "}") || it.peek(0).starts_line));
                complete = false;
            }
        }
        block.complete = complete;
        Some(())
    }

    fn statement(&mut self, block: &mut Block) -> Option<()> {
        if self.word(1) == "=" {
            block.statements.push((Target::State, self.assignment()?));
            return Some(());
        }
        match self.one_of("a statement", &["input", "parameter", "state", "let", "output"])? {
            "input" => block.inputs.extend(self.separated(",", |parser| parser.name("a name for the input"))?),
            "parameter" => block.parameters.extend(self.separated(",", Self::declaration)?),
            "state" => block.state.extend(self.separated(",", Self::declaration)?),
            "let" => block.statements.push((Target::Local, self.assignment()?)),
            _ => block.statements.extend(self.separated(",", Self::block_output)?),
        }
        Some(())
    }

    fn declaration(&mut self) -> Option<(Name, Option<Expr>)> {
        Some((self.name("a name")?, self.after("=", Self::expression)?))
    }

    fn assignment(&mut self) -> Option<Assignment> {
        let name = self.name("a name")?;
        self.expect("=", "write NAME = VALUE")?;
        Some(Assignment { name, value: self.expression()?, guard: self.after("if", Self::expression)? })
    }

    fn block_output(&mut self) -> Option<(Target, Assignment)> {
        let value = self.expression()?;
        let name = match (self.after("as", |parser| parser.name("a name for the output"))?, &value.kind) {
            (Some(name), _) => name,
            (None, ExprKind::Field(text)) => Name { text: text.clone(), span: value.span },
            (None, _) => return self.expected("`as`", "name the output: output total / n as mean"),
        };
        Some((Target::Output, Assignment { name, value, guard: self.after("if", Self::expression)? }))
    }
}
