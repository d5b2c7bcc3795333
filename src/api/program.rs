//! Builds a program, and starts it.

use weir_operators::block::{Block, Registry};
use weir_operators::data::Value;
use weir_operators::dataflow::Settings;

use super::{Engine, Query};
use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::wisdom::ast::{self, ExprKind};
use crate::wisdom::parser::Fragments;
use crate::wisdom::{Compiled, lower};

/// Streams, variables, blocks and queries, in any order. Text and built pieces can be mixed.
///
/// ```
/// use weir::api::{Event, Program, Query};
///
/// let engine = Program::new("meters")
///     .text("def stream Readings; def stream Peaks; def variable peak per meter = 0;")
///     .query(Query::from("Readings").filter("watts > $peak").map("watts", "peak").update("peak"))
///     .start()?;
/// for watts in [5, 9, 7] {
///     engine.send("Readings", Event::new().with("meter", "m1").with("watts", watts))?;
/// }
/// assert_eq!(engine.get_for("peak", "m1")?, 9.into());
/// # Ok::<(), weir::Error>(())
/// ```
pub struct Program {
    name: String,
    tree: ast::Program,
    fragments: Fragments,
    blocks: Registry,
    settings: Settings,
    start_time: Option<i64>,
}

impl Program {
    /// An empty program. It runs on one worker and by the wall clock, unless it is told otherwise.
    pub fn new(name: &str) -> Program {
        let settings = Settings { workers: 1, ..Settings::default() };
        let (tree, fragments, blocks) = Default::default();
        Program { name: name.to_owned(), tree, fragments, blocks, settings, start_time: None }
    }

    /// Adds definitions and queries in the Wisdom language.
    pub fn text(mut self, text: &str) -> Program {
        self.fragments.parser(text).program(&mut self.tree);
        self
    }

    /// Defines a stream.
    pub fn stream(mut self, name: &str) -> Program {
        self.tree.streams.push(ast::Stream { annotations: Vec::new(), name: name.into() });
        self
    }

    /// Defines a variable.
    pub fn variable(self, name: &str, initial: impl Into<Value>) -> Program {
        self.define(name, None, initial.into())
    }

    /// Defines a variable that has a value for each value of the attribute `key`.
    pub fn keyed_variable(self, name: &str, key: &str, default: impl Into<Value>) -> Program {
        self.define(name, Some(key.into()), default.into())
    }

    fn define(mut self, name: &str, key: Option<ast::Name>, initial: Value) -> Program {
        let initial = Some(ExprKind::Literal(initial).into());
        self.tree.variables.push(ast::Variable { annotations: Vec::new(), name: name.into(), key, initial });
        self
    }

    /// Makes a block that is written in Rust callable, under the name in its signature.
    pub fn block<B: Block>(mut self) -> Program {
        if let Err(error) = self.blocks.register::<B>() {
            self.fragments.report.add(ast::Span::default(), Diagnostic::error(error.message));
        }
        self
    }

    /// Adds a query. The readers of a stream have their turns in the order in which they were added.
    pub fn query(mut self, query: Query) -> Program {
        self.tree.queries.push(query.into_tree(&mut self.fragments));
        self
    }

    /// Sets the number of worker threads. The output does not depend on it.
    pub fn workers(mut self, workers: usize) -> Program {
        self.settings.workers = workers;
        self
    }

    /// Starts the clock at `time`, in epoch milliseconds. From there only [`Engine::advance`] moves it.
    pub fn manual_clock(self, time: i64) -> Program {
        Program { start_time: Some(time), ..self }
    }

    /// Compiles the program and starts its workers. A refusal lists every mistake.
    pub fn start(self) -> Result<Engine, Error> {
        let Fragments { text, mut report } = self.fragments;
        let app = lower::program(&self.tree, &self.name, self.blocks, &mut report);
        let mut compiled = Compiled::unless_wrong(app, report.finish(&self.name, &text))?;
        for stream in &compiled.app.streams {
            let name = &stream.name;
            if stream.annotated("source").chain(stream.annotated("sink")).next().is_some() {
                compiled.warnings.push(Diagnostic::warning(format!("the library runs no source or sink of `{name}`")));
            }
        }
        Engine::start(compiled, &self.settings, self.start_time)
    }
}
