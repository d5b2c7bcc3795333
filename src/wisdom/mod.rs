//! The Wisdom query language: from a program's text to an [`App`].
//!
//! The lexer and the parser make a syntax tree, and the lowering resolves its names and turns it into the plan that
//! SQL shares. Each goes on after a mistake, so one run reports them all.

pub(crate) mod ast;
mod lexer;
pub(crate) mod lower;
pub(crate) mod parser;
pub(crate) mod report;

use weir_operators::block::Registry;

use crate::catalog::App;
use crate::diagnostic::{Diagnostic, Diagnostics};
use report::Report;

/// A program without errors.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What it defines.
    pub app: App,
    /// What its author should know.
    pub warnings: Vec<Diagnostic>,
}

/// The stream whose events assign the trainable variables of an app that has any.
pub const THRESHOLDS: &str = "_ThresholdStream";

/// Compiles `text`, which diagnostics call `file`. Without `@app`, the app is called `name`.
pub fn compile(file: &str, name: &str, text: &str) -> Result<Compiled, Diagnostics> {
    compile_with(Registry::default(), file, name, text)
}

/// As [`compile`], for a program that may call any of `blocks`.
pub fn compile_with(blocks: Registry, file: &str, name: &str, text: &str) -> Result<Compiled, Diagnostics> {
    let mut report = Report::default();
    let mut program = ast::Program::default();
    parser::Parser::new(text, 0, &mut report).program(&mut program);
    let app = App { text: Some(text.into()), ..lower::program(&program, name, blocks, &mut report) };
    Compiled::unless_wrong(app, report.finish(file, text))
}

impl Compiled {
    pub(crate) fn unless_wrong(app: App, found: Diagnostics) -> Result<Compiled, Diagnostics> {
        if found.has_errors() { Err(found) } else { Ok(Compiled { app, warnings: found.0 }) }
    }
}
