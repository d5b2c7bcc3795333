//! The blocks that a program can call.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::call::{Validate, Wiring};
use super::clause::{Invocation, Start};
use super::definition::Program;
use super::run::Runner;
use super::signature::repeated;
use super::{Block, Bound, Call, CallError, Culprit, Definition, Signature, library, parameters};
use crate::data::Name;
use crate::expr::Expr;
use crate::keyed::Keyed;
use crate::plan::Layout;

/// Blocks by name. The default has the built-in library; a block that is added hides an earlier one of its name.
#[derive(Clone)]
pub struct Registry(BTreeMap<Name, Entry>);

#[derive(Clone)]
struct Entry {
    signature: Arc<Signature>,
    layout: Layout,
    validate: Validate,
    start: Arc<Start>,
    reads: Vec<Expr>,
}

impl Default for Registry {
    fn default() -> Registry {
        let mut registry = Registry(BTreeMap::new());
        library::install(&mut registry);
        registry
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

impl Registry {
    /// Adds a block that is written in Rust. It fails if the signature has no output, or has a name twice.
    pub fn register<B: Block>(&mut self) -> Result<(), CallError> {
        check_signature(&B::signature())?;
        self.insert::<B>();
        Ok(())
    }

    /// Adds a block that is written in a program.
    pub fn define(&mut self, definition: &Definition) -> Result<(), CallError> {
        let signature = definition.signature();
        check_signature(&signature)?;
        let program = Program::compile(definition, &signature)?;
        let entry = Entry {
            signature: Arc::new(signature),
            layout: definition.layout(),
            validate: |_, _| Ok(()),
            reads: program.variables.clone(),
            start: Arc::new(move |wiring| program.start(wiring)),
        };
        self.0.insert(definition.name.clone(), entry);
        Ok(())
    }

    /// The names of the blocks, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    /// Turns a call into clauses.
    pub fn bind(&self, call: &Call) -> Result<Bound, CallError> {
        let Entry { signature, layout, validate, start, reads } =
            self.0.get(&call.name).cloned().ok_or_else(|| CallError {
                message: format!("there is no block `{}`", call.name),
                culprit: Culprit::Name,
                unknown: Some((call.name.clone(), self.names().cloned().collect())),
            })?;
        let wiring = Wiring::new(signature, call)?;
        Ok(Bound { checks: wiring.checks(validate)?, clauses: Invocation { wiring, layout, start, reads }.clauses() })
    }

    pub(super) fn insert<B: Block>(&mut self) {
        let signature = Arc::new(B::signature());
        let entry = Entry {
            layout: Layout { kind: format!("block.{}", signature.name), version: B::VERSION },
            validate: |signature, values| parameters::build::<B>(signature, values).map(drop),
            start: Arc::new(|wiring| Keyed::start(Runner::<B>::new(wiring))),
            reads: Vec::new(),
            signature,
        };
        self.0.insert(entry.signature.name.clone(), entry);
    }
}

fn check_signature(signature: &Signature) -> Result<(), CallError> {
    let arguments = signature.arguments().into_iter().map(|argument| &argument.name);
    let cause = match repeated(arguments).or_else(|| repeated(signature.outputs.iter().map(|(name, _)| name))) {
        Some((_, name)) => format!("`{name}` is declared twice"),
        None if signature.outputs.is_empty() => "it has no output".into(),
        None => return Ok(()),
    };
    Err(CallError::new(Culprit::Name, signature.blame(cause)))
}
