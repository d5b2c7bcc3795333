//! From the syntax tree to an [`App`]: resolves names, checks arguments, and picks the shared operators.
//!
//! Whatever cannot be lowered is reported and left out, and the rest is still looked at. The app is of use only if
//! the report has no errors.

mod aggregate;
mod annotation;
mod arguments;
mod block;
mod call;
mod clause;
mod expression;
mod keys;
mod pattern;
mod port;
mod query;
mod statistics;
mod variable;
mod window;

use hashbrown::{HashMap, HashSet};
use weir_operators::block::Registry;
use weir_operators::clause::Assignment;
use weir_operators::data::Name;
use weir_operators::plan::ERRORS;

use super::ast::{self, Span};
use super::report::Report;
use crate::catalog::{App, StreamDef};
use crate::diagnostic::Diagnostic;

/// Lowers a program that can call `blocks`. Without `@app`, the app is called `name`.
pub fn program(program: &ast::Program, name: &str, blocks: Registry, report: &mut Report) -> App {
    let mut lowering = Lowering {
        report,
        app: App { name: name.into(), ..App::default() },
        streams: HashSet::new(),
        variables: HashMap::new(),
        uses: variable::Uses::default(),
        aliases: Vec::new(),
        renames: Vec::new(),
        blocks,
        broken_blocks: HashSet::new(),
    };
    program.app.iter().for_each(|annotation| lowering.app(annotation));
    program.variables.iter().for_each(|variable| lowering.variable(variable));
    program.streams.iter().for_each(|stream| lowering.stream(stream));
    lowering.define_blocks(&program.blocks);
    let statistics = program.app.as_ref().and_then(|annotation| lowering.statistics(annotation));
    lowering.app.queries.extend(statistics);
    lowering.queries(&program.queries);
    lowering.warn_of_missing_dollars();
    lowering.app
}

struct Lowering<'a> {
    report: &'a mut Report,
    app: App,
    streams: HashSet<Name>,
    /// The place of each variable in the app.
    variables: HashMap<Name, usize>,
    uses: variable::Uses,
    /// After a pattern: what the names of its steps' attributes start with.
    aliases: Vec<String>,
    /// What must follow the clause in hand: see [`Lowering::result_field`].
    renames: Vec<Assignment>,
    blocks: Registry,
    /// The blocks whose definitions have mistakes. Calls of them are not checked.
    broken_blocks: HashSet<String>,
}

impl Lowering<'_> {
    fn stream(&mut self, ast::Stream { annotations: calls, name }: &ast::Stream) {
        let annotations = self.annotations("stream", calls, &["config", "source", "sink", "export", "import"]);
        let mut stream = StreamDef { name: name.into(), annotations, ..StreamDef::default() };
        self.ports(&mut stream, calls);
        if name.text == ERRORS {
            self.report.fail::<()>(name.span, "`_errors` is built in", "read it without defining it");
        } else if !self.add_stream(stream) {
            self.twice("stream", name);
        }
    }

    /// Adds a stream, unless there is one of that name.
    fn add_stream(&mut self, stream: StreamDef) -> bool {
        let new = self.streams.insert(stream.name.clone());
        self.app.streams.extend(new.then_some(stream));
        new
    }

    /// The full name of a stream that the program defines.
    fn defined_stream(&mut self, name: &ast::Name) -> Option<Name> {
        if self.streams.contains(name.text.as_str()) {
            return Some(self.app.full_name(&name.text));
        }
        let known = self.streams.iter().map(Name::as_str).chain([ERRORS]).filter(|known| *known != name.text);
        match name.text.as_str() {
            ERRORS => self.report.fail(name.span, "only weir writes to `_errors`", "insert into a stream of your own"),
            text => self.report.unknown("stream", (text, name.span), known, format!("add `def stream {text};`")),
        }
    }

    /// The full name of a stream that a query may read.
    fn readable_stream(&mut self, name: &ast::Name) -> Option<Name> {
        if name.text == ERRORS { Some(ERRORS.into()) } else { self.defined_stream(name) }
    }

    fn twice(&mut self, kind: &str, name: &ast::Name) {
        self.report.fail::<()>(name.span, format!("the {kind} `{}` is given twice", name.text), "remove or rename one");
    }

    fn warn(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.report.add(span, Diagnostic::warning(message).hint(hint));
    }

    /// Lowers every item, so that all their mistakes are reported, and gives the results if there was none.
    fn each<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut lower: impl FnMut(&mut Self, I) -> Option<T>,
    ) -> Option<Vec<T>> {
        let lowered: Vec<_> = items.into_iter().map(|item| lower(self, item)).collect();
        lowered.into_iter().collect()
    }
}
