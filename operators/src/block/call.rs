//! A call of a block: matching its arguments and outputs with the signature, and checking what is known of them.

use std::sync::Arc;

use super::signature::{Argument, repeated};
use super::{Kind, Signature, parameters};
use crate::clause::Check;
use crate::data::{Name, Value};
use crate::expr::{Expr, list, variables};
use crate::plan::{Clause, Flow};
use crate::port::OwnPorts;

/// `block.NAME(ARGUMENTS) as OUTPUTS`.
#[derive(Clone, Debug)]
pub struct Call {
    /// The block, without `block.`.
    pub name: Name,
    /// The arguments as written, each with its name if it has one.
    pub arguments: Vec<(Option<Name>, Expr)>,
    /// The fields that take the outputs.
    pub outputs: Outputs,
}

/// The outputs that a call takes.
#[derive(Clone, Debug)]
pub enum Outputs {
    /// The first output, in this field.
    First(Name),
    /// Outputs by name, each with its field.
    Named(Vec<(Name, Name)>),
}

/// A call that is ready to run.
#[derive(Clone, Debug)]
pub struct Bound {
    /// The clauses, in order.
    pub clauses: Vec<Arc<dyn Clause>>,
    /// What the call demands of variables, by their full names.
    pub checks: Vec<(Name, Check)>,
}

impl Bound {
    /// A flow followed by the block.
    pub fn after(&self, flow: Flow) -> Flow {
        self.clauses.iter().fold(flow, |flow, clause| Flow::Apply(clause.clone(), vec![flow]))
    }
}

/// A mistake in a call or a definition.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// What is wrong.
    pub message: String,
    /// Where it is wrong.
    pub culprit: Culprit,
    /// If a name is unknown: that name, and the ones that would do, from which to suggest the nearest.
    pub unknown: Option<(Name, Vec<Name>)>,
}

/// A part of a call or a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// The block's name, which stands for the whole.
    Name,
    /// One of [`Call::arguments`].
    Argument(usize),
    /// One of [`Outputs::Named`].
    Output(usize),
    /// One of [`Definition::statements`](super::Definition::statements).
    Statement(usize),
}

impl CallError {
    pub(super) fn new(culprit: Culprit, message: String) -> CallError {
        CallError { message, culprit, unknown: None }
    }

    /// The index of `name` among the `known` names of a block's arguments, outputs or state fields.
    pub(super) fn look_up<'n>(
        signature: &Signature,
        (what, culprit): (&str, Culprit),
        name: &Name,
        known: impl Iterator<Item = &'n Name> + Clone,
    ) -> Result<usize, CallError> {
        known.clone().position(|known| known == name).ok_or_else(|| {
            let known: Vec<_> = known.cloned().collect();
            let has = if known.is_empty() { "none".into() } else { list(&known) };
            let message = format!("block.{} has no {what} `{name}`; it has {has}", signature.name);
            CallError { message, culprit, unknown: Some((name.clone(), known)) }
        })
    }
}

/// An input that is a string names a field, as it does for an aggregate.
fn unquote(input: Expr) -> Expr {
    if let Expr::Literal(Value::Str(name)) = input { Expr::Field(name) } else { input }
}

/// Validates a value for each parameter of a block.
pub(super) type Validate = fn(&Signature, &[Value]) -> Result<(), String>;

/// A call, matched with its block's signature.
#[derive(Clone, Debug)]
pub(super) struct Wiring {
    pub signature: Arc<Signature>,
    /// The expression for each input and each parameter.
    pub inputs: Vec<Expr>,
    pub parameters: Vec<Expr>,
    /// For each argument by position, which one of the call gave it.
    pub given: Vec<Option<usize>>,
    /// The chosen outputs, each with its field.
    pub outputs: Vec<(usize, Name)>,
    /// Whether the block has a clock and timers in this call.
    pub timed: bool,
    /// The ports of the query, if the block uses them.
    pub ports: OwnPorts,
}

impl Wiring {
    pub fn new(signature: Arc<Signature>, call: &Call) -> Result<Wiring, CallError> {
        let given = match_arguments(&signature, call)?;
        let expression = |argument: &Argument| {
            let written = given[argument.position].map(|index| &call.arguments[index].1);
            written.or(argument.default.as_ref()).cloned().ok_or_else(|| {
                CallError::new(Culprit::Name, format!("block.{} needs the argument `{}`", call.name, argument.name))
            })
        };
        let times = |found: &Argument| given[found.position].is_some() && signature.timed_with.contains(&found.name);
        Ok(Wiring {
            ports: OwnPorts::default(),
            inputs: signature.inputs.iter().map(|input| expression(input).map(unquote)).collect::<Result<_, _>>()?,
            parameters: signature.parameters.iter().map(expression).collect::<Result<_, _>>()?,
            outputs: match_outputs(&signature, &call.outputs)?,
            timed: signature.timed || signature.parameters.iter().any(times),
            given,
            signature,
        })
    }

    /// The fields that take the outputs.
    pub fn fields(&self) -> impl Iterator<Item = Name> {
        self.outputs.iter().map(|(_, field)| field.clone())
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.inputs.iter().chain(&self.parameters)
    }

    /// Whether the call leads from the first input, a number, to the first output, with no clock and no other port.
    pub fn is_simple(&self) -> bool {
        let [first, others @ ..] = &self.signature.inputs[..] else { return false };
        matches!((first.kind, &self.outputs[..]), (Kind::Number, [(0, _)]))
            && others.iter().all(|input| self.given[input.position].is_none())
            && !(self.timed || self.signature.pooled)
    }

    pub fn describe(&self) -> String {
        let declared = self.signature.inputs.iter().chain(&self.signature.parameters);
        let given = declared.zip(self.expressions()).filter(|(argument, _)| self.given[argument.position].is_some());
        let arguments = list(given.map(|(argument, expr)| format!("{}={expr}", argument.name)));
        let output = |(output, field): &(usize, Name)| format!("{} as {field}", self.signature.outputs[*output].0);
        format!("block.{}({arguments}) as ({})", self.signature.name, list(self.outputs.iter().map(output)))
    }

    /// Checks the constant arguments now, and returns a check for each variable that the others read.
    pub fn checks(&self, validate: Validate) -> Result<Vec<(Name, Check)>, CallError> {
        self.check(None, validate)?;

        let check = |variable: Name| {
            let (wiring, name) = (self.clone(), variable.clone());
            let check =
                move |value: &Value| wiring.check(Some((&name, value)), validate).map_err(|error| error.message);
            (variable, Check::new(check))
        };
        Ok(variables(self.expressions()).into_iter().map(check).collect())
    }

    /// Checks each argument that `setting` decides, and the parameters together if it decides them all.
    fn check(&self, setting: Option<(&Name, &Value)>, validate: Validate) -> Result<(), CallError> {
        let known = |expr: &Expr| expr.given(setting);
        let blame = |culprit, cause| CallError::new(culprit, self.signature.blame(cause));
        let at = |argument: &Argument| self.given[argument.position].map_or(Culprit::Name, Culprit::Argument);
        for (input, expr) in self.signature.inputs.iter().zip(&self.inputs) {
            let verdict = known(expr).map(|value| input.check(value?.cell()));
            verdict.transpose().map_err(|cause| blame(at(input), cause))?;
        }
        let mut values = Vec::new();
        for (parameter, expr) in self.signature.parameters.iter().zip(&self.parameters) {
            let checked = |value: Value| parameters::check(parameter, &value).map(|()| value);
            let value = known(expr).map(|value| checked(value?)).transpose();
            values.extend(value.map_err(|cause| blame(at(parameter), cause))?);
        }
        if values.len() == self.parameters.len() {
            validate(&self.signature, &values).map_err(|cause| blame(Culprit::Name, cause))?;
        }
        Ok(())
    }
}

fn match_arguments(signature: &Signature, call: &Call) -> Result<Vec<Option<usize>>, CallError> {
    let declared = signature.arguments();
    let names = || declared.iter().map(|argument| &argument.name);
    let (mut given, mut any_named) = (vec![None; declared.len()], false);
    for (index, (name, _)) in call.arguments.iter().enumerate() {
        let culprit = Culprit::Argument(index);
        let refuse = |cause: String| Err(CallError::new(culprit, signature.blame(cause)));
        let position = match name {
            Some(name) => CallError::look_up(signature, ("argument", culprit), name, names())?,
            None if any_named => return refuse("an argument without a name cannot follow one with a name".into()),
            None if index >= declared.len() => return refuse(format!("too many arguments for ({})", list(names()))),
            None => index,
        };
        any_named |= name.is_some();
        if given[position].replace(index).is_some() {
            return refuse(format!("`{}` is given twice", declared[position].name));
        }
    }
    Ok(given)
}

fn match_outputs(signature: &Signature, outputs: &Outputs) -> Result<Vec<(usize, Name)>, CallError> {
    let named = match outputs {
        Outputs::First(field) => return Ok(vec![(0, field.clone())]),
        Outputs::Named(named) => named,
    };
    let twice = repeated(named.iter().map(|pair| &pair.0)).or_else(|| repeated(named.iter().map(|pair| &pair.1)));
    if let Some((index, name)) = twice {
        return Err(CallError::new(Culprit::Output(index), signature.blame(format!("`{name}` is there twice"))));
    }
    let find = |(index, (output, field)): (usize, &(Name, Name))| {
        let known = signature.outputs.iter().map(|(name, _)| name);
        Ok((CallError::look_up(signature, ("output", Culprit::Output(index)), output, known)?, field.clone()))
    };
    named.iter().enumerate().map(find).collect()
}
