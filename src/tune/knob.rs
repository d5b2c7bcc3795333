//! The trainable variables, and the values that each may take.

use weir_operators::data::{Name, Value};

use super::Choice;
use crate::catalog::{Catalog, VariableDef};
use crate::diagnostic::Diagnostic;
use crate::whatif::Steps;

/// For each of some knobs, the index of one of its values.
pub(super) type Point = Vec<u64>;

/// A trainable variable.
#[derive(Clone, Debug)]
pub(super) struct Knob {
    /// The name, as users write it.
    name: Name,
    /// The field by which it is keyed, if it is.
    pub key: Option<Name>,
    initial: f64,
    steps: Steps,
    /// The `step` as it was declared, or 0.
    step: f64,
}

impl Knob {
    fn new(name: Name, VariableDef { initial, key, options, .. }: &VariableDef) -> Result<Knob, Diagnostic> {
        let wrong = |cause: &str| {
            Diagnostic::error(format!("`{name}` cannot be tuned: {cause}"))
                .hint("declare it as in @config(trainable=true, minimum=0, maximum=100, step=1)")
        };
        let option = |key| options.value(key).and_then(|value| value.cell().as_f64());
        let (minimum, maximum) = option("minimum").zip(option("maximum")).ok_or_else(|| wrong("it lacks a bound"))?;
        if minimum > maximum {
            return Err(wrong("its minimum is above its maximum"));
        }
        let is_int = |value: Option<Value>| matches!(value, Some(Value::Int(_)));
        let whole =
            is_int(Some(initial.clone())) && is_int(options.value("minimum")) && is_int(options.value("maximum"));
        let step = option("step").unwrap_or(0.0);
        let distance = match step {
            0.0 if whole || minimum == maximum => 1.0,
            0.0 => format!("1e{}", (maximum - minimum).log10().floor() - 3.0).parse().unwrap_or(1.0),
            declared => declared,
        };
        let steps = Steps::new(minimum, maximum, distance).map_err(|cause| wrong(&cause))?;
        Ok(Knob { key: key.clone(), initial: initial.cell().as_f64().unwrap_or(minimum), steps, step, name })
    }

    /// How many values it has.
    pub fn len(&self) -> u64 {
        self.steps.len
    }

    /// The value that is nearest to the variable's first one.
    pub fn first(&self) -> u64 {
        self.steps.nearest(self.initial)
    }

    /// Which of equally good values is preferred: the end that the sign of the step points to, if any.
    pub fn preferred(&self) -> Option<u64> {
        (self.step != 0.0).then(|| if self.step > 0.0 { self.len() - 1 } else { 0 })
    }
}

/// The trainable variables of all apps.
pub(super) fn trainable(catalog: &Catalog) -> Result<Vec<Knob>, Diagnostic> {
    let variables = catalog.apps.iter().flat_map(|app| app.variables.iter().map(move |variable| (app, variable)));
    let trainable = variables.filter(|(_, variable)| variable.options.value("trainable") == Some(true.into()));
    let knobs: Vec<_> =
        trainable.map(|(app, it)| Knob::new(catalog.label(app, &it.name), it)).collect::<Result<_, _>>()?;
    if knobs.is_empty() {
        let hint = "put @config(trainable=true, minimum=0, maximum=100, step=1) before a `def variable`";
        return Err(Diagnostic::error("no variable is trainable").hint(hint));
    }
    Ok(knobs)
}

/// The field that tells the keys of events and alerts apart: the one that is given, or else that of the keyed knobs.
pub(super) fn key_field(knobs: &[Knob], given: Option<&Name>) -> Result<Option<Name>, Diagnostic> {
    let mut fields = knobs.iter().filter_map(|knob| knob.key.as_ref()).chain(given);
    let first = fields.next();
    match first.zip(fields.find(|field| Some(*field) != first)) {
        Some((one, other)) => {
            Err(Diagnostic::error(format!("tuning is for one key at a time, not both `{one}` and `{other}`")))
        }
        None => Ok(first.cloned()),
    }
}

/// The values at a point, for one key or for all.
pub(super) fn choices(knobs: &[Knob], point: &Point, key: Option<&Name>) -> impl Iterator<Item = Choice> {
    let choice = move |(knob, &index): (&Knob, _)| Choice {
        name: knob.name.clone(),
        key: key.cloned(),
        value: knob.steps.value(index),
    };
    knobs.iter().zip(point).map(choice)
}
