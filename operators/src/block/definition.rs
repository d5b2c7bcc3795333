//! `def block`: a block made of statements, which run from top to bottom for each event.
//!
//! Names become the indices of slots when the block is defined. The slots are the inputs, the parameters, the
//! variables that the statements read, the state fields and the locals, in that order.

use super::call::Wiring;
use super::parameters::identical;
use super::signature::repeated;
use super::step::Results;
use super::{CallError, Culprit, Kind, Signature};
use crate::data::{Name, Value, descend, inside};
use crate::expr::function::argument::bounded;
use crate::expr::{Expr, Moment, list};
use crate::keyed::{Activation, Keyed, Logic, Setup};
use crate::operator::Operator;
use crate::plan::Layout;

/// A block as a program writes it. The fields of its expressions are its inputs, parameters, state fields and locals.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// The name, without `block.`.
    pub name: Name,
    /// The inputs, which come first in a call.
    pub inputs: Vec<Name>,
    /// The parameters, each with its default if it has one.
    pub parameters: Vec<(Name, Option<Expr>)>,
    /// The state fields, each with the value that it starts with. That is worked out at a partition's first event.
    pub state: Vec<(Name, Expr)>,
    /// The statements.
    pub statements: Vec<Statement>,
}

/// Gives a name a value, if a condition holds.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What the name is.
    pub target: Target,
    /// The name.
    pub name: Name,
    /// The value.
    pub value: Expr,
    /// The condition.
    pub guard: Option<Expr>,
}

/// What a [`Statement`] assigns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A state field.
    State,
    /// A local, which lasts for one event and is null until it is assigned.
    Local,
    /// An output.
    Output,
}

impl Definition {
    pub(super) fn signature(&self) -> Signature {
        let signature =
            self.inputs.iter().fold(Signature::new(&self.name), |so_far, name| so_far.input(name, Kind::Any));
        let mut signature = (self.parameters.iter())
            .fold(signature, |so_far, (name, default)| so_far.with_parameter(name, Kind::Any, default.clone()));
        for statement in self.statements.iter().filter(|statement| statement.target == Target::Output) {
            if signature.outputs.iter().all(|(name, _)| *name != statement.name) {
                signature = signature.output(&statement.name);
            }
        }
        signature
    }

    pub(super) fn layout(&self) -> Layout {
        Layout::new(format!("def block {}({})", self.name, list(self.state.iter().map(|(name, _)| name))))
    }
}

/// A definition whose names are slots.
#[derive(Clone, Default)]
pub(super) struct Program {
    /// The variables that it reads. They are evaluated with the arguments, since their keys are fields of the event.
    pub variables: Vec<Expr>,
    /// The name of each slot; empty for a variable.
    names: Vec<Name>,
    first_state: usize,
    initial: Vec<Expr>,
    /// Each statement, with the slot or output that it assigns.
    statements: Vec<(usize, Statement)>,
}

impl Program {
    pub fn compile(definition: &Definition, signature: &Signature) -> Result<Program, CallError> {
        let mut program = Program::default();
        let bodies = definition.statements.iter().flat_map(|found| found.guard.iter().chain([&found.value]));
        for expr in definition.state.iter().map(|(_, initial)| initial).chain(bodies) {
            expr.walk(&mut |expr| {
                if matches!(expr, Expr::Variable(..)) && !program.variables.contains(expr) {
                    program.variables.push(expr.clone());
                }
            });
        }
        program.names.extend(signature.arguments().iter().map(|argument| argument.name.clone()));
        program.first_state = program.names.len() + program.variables.len();
        program.names.resize(program.first_state, Name::default());
        for (name, initial) in &definition.state {
            program.initial.push(program.resolve(initial, signature, Culprit::Name)?);
            program.names.push(name.clone());
        }
        if let Some((_, name)) = repeated(program.names.iter().filter(|name| !name.is_empty())) {
            return Err(CallError::new(Culprit::Name, signature.blame(format!("`{name}` is declared twice"))));
        }
        for (index, statement) in definition.statements.iter().enumerate() {
            program.add(statement, signature, Culprit::Statement(index))?;
        }
        Ok(program)
    }

    pub fn start(&self, wiring: Wiring) -> Box<dyn Operator> {
        let fresh = self.initial.iter().map(|expr| expr.constant()?.ok()).collect();
        Keyed::start(Interpreter {
            program: self.clone(),
            results: Results::new(&wiring),
            wiring,
            fresh,
            slots: Vec::new(),
        })
    }

    fn state(&self) -> std::ops::Range<usize> {
        self.first_state..self.first_state + self.initial.len()
    }

    fn add(&mut self, statement: &Statement, signature: &Signature, culprit: Culprit) -> Result<(), CallError> {
        let resolve = |expr| self.resolve(expr, signature, culprit);
        let (value, guard) = (resolve(&statement.value)?, statement.guard.as_ref().map(resolve).transpose()?);
        let (name, state) = (&statement.name, self.state());
        let target = match (statement.target, self.names.iter().position(|known| known == name)) {
            (Target::Output, _) => CallError::look_up(
                signature,
                ("output", culprit),
                name,
                signature.outputs.iter().map(|(name, _)| name),
            )?,
            (Target::State, _) => {
                state.start + CallError::look_up(signature, ("state field", culprit), name, self.names[state].iter())?
            }
            (Target::Local, Some(slot)) if slot >= state.end => slot,
            (Target::Local, Some(_)) => {
                return Err(CallError::new(culprit, signature.blame(format!("`{name}` is declared twice"))));
            }
            (Target::Local, None) => {
                self.names.push(name.clone());
                self.names.len() - 1
            }
        };
        self.statements.push((target, Statement { value, guard, ..statement.clone() }));
        Ok(())
    }

    /// The expression, with each name and variable replaced by a field that [`read`] takes.
    fn resolve(&self, expr: &Expr, signature: &Signature, culprit: Culprit) -> Result<Expr, CallError> {
        let mut resolved = expr.clone();
        let mut unvisited = vec![&mut resolved];
        while let Some(expr) = unvisited.pop() {
            if let Some(index) = self.variables.iter().position(|variable| variable == expr) {
                *expr = Expr::Field((self.first_state - self.variables.len() + index).to_string().into());
            } else if let Expr::Field(name) = expr {
                *name = self.slot_name(name, signature, culprit)?;
            } else {
                unvisited.extend(expr.children_mut());
            }
        }
        Ok(resolved)
    }

    fn slot_name(&self, name: &Name, signature: &Signature, culprit: Culprit) -> Result<Name, CallError> {
        let named = || self.names.iter().enumerate().filter(|(_, known)| !known.is_empty());
        if let Some((slot, tail)) = named().find_map(|(slot, known)| Some((slot, inside(name, known)?))) {
            return Ok(format!("{slot}.{tail}").into());
        }
        let what = ("input, parameter, state field or local", culprit);
        let index = CallError::look_up(signature, what, name, named().map(|(_, known)| known))?;
        Ok(named().nth(index).map_or(0, |(slot, _)| slot).to_string().into())
    }
}

/// Reads a resolved name: the index of a slot, and after a dot the way into its value.
#[inline]
fn read(slots: &[Value], name: &str) -> Value {
    let digits = name.bytes().take_while(u8::is_ascii_digit);
    let (slot, length) =
        digits.fold((0, 0), |(slot, length), digit| (slot * 10 + usize::from(digit - b'0'), length + 1));
    name.get(length + 1..).map_or_else(|| slots[slot].clone(), |tail| descend(slots[slot].cell(), tail).to_value())
}

struct Interpreter {
    program: Program,
    wiring: Wiring,
    /// The state that every partition starts with, if that is constant.
    fresh: Option<Vec<Value>>,
    slots: Vec<Value>,
    results: Results,
}

impl Interpreter {
    /// Runs the statements on the slots, which leaves `state` as it was if one fails.
    fn run(&mut self, state: Option<&[Value]>, activation: &Activation<'_>) -> Result<(), String> {
        let (program, slots, moment) = (&self.program, &mut self.slots, activation.moment());
        slots.clear();
        slots.extend((0..program.first_state).map(|index| activation.argument(index).to_value()));
        match state {
            Some(state) => slots.extend_from_slice(state),
            None => {
                for initial in &program.initial {
                    slots.push(evaluate(initial, slots, &moment)?);
                }
            }
        }
        slots.resize(program.names.len(), Value::Null);
        for (target, statement) in &program.statements {
            let guard = statement.guard.as_ref().map(|guard| evaluate(guard, slots, &moment)).transpose()?;
            if guard.is_none_or(|guard| guard.cell().is_true()) {
                let value = evaluate(&statement.value, slots, &moment)?;
                match statement.target {
                    Target::Output => self.results.set(*target, value),
                    _ => slots[*target] = bounded(value).map_err(|cause| format!("`{}`: {cause}", statement.name))?,
                }
            }
        }
        Ok(())
    }
}

fn evaluate(expr: &Expr, slots: &[Value], moment: &Moment<'_>) -> Result<Value, String> {
    expr.eval_row(moment, &|name| read(slots, name))
}

impl Logic for Interpreter {
    type State = Option<Box<[Value]>>;

    fn setup(&self) -> Setup {
        let arguments = self.wiring.expressions().chain(&self.program.variables).cloned().collect();
        Setup { arguments: vec![arguments], results: self.wiring.fields().collect(), ..Setup::default() }
    }

    fn row(&mut self, state: &mut Self::State, activation: &mut Activation<'_>) {
        if let Err(cause) = self.run(state.as_deref(), activation) {
            self.results.discard();
            return activation.reject(self.wiring.signature.blame(cause));
        }
        let after = &mut self.slots[self.program.state()];
        match state {
            _ if self.fresh.as_ref().is_some_and(|fresh| identical(fresh, after)) => *state = None,
            Some(state) if state.len() == after.len() => state.swap_with_slice(after),
            _ => *state = Some((&*after).into()),
        }
        if self.results.any {
            activation.pass(self.results.take());
        }
    }

    fn is_fresh(&self, state: &Self::State) -> bool {
        state.is_none()
    }
}
