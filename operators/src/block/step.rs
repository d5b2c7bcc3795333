//! What a block sees and does while it handles one event or timer.

use super::Timer;
use super::call::Wiring;
use super::signature::Role;
use super::timer::Order;
use crate::control::Setting;
use crate::data::{Cell, Name, Value};
use crate::keyed::Activation;
use crate::port::{InputPort, OutputPort};

/// An input or an output: its name, or its index among the inputs or the outputs of the signature.
pub trait Port: Copy {
    /// The index among `names`. A name that the block has not declared is a panic, which rejects the event.
    fn index<'n>(self, names: impl Iterator<Item = &'n Name>) -> usize;
}

impl Port for usize {
    #[inline]
    fn index<'n>(self, _: impl Iterator<Item = &'n Name>) -> usize {
        self
    }
}

impl Port for &str {
    #[inline]
    fn index<'n>(self, mut names: impl Iterator<Item = &'n Name>) -> usize {
        names.position(|name| name == self).unwrap_or_else(|| panic!("`{self}` is not in its signature"))
    }
}

/// The outputs of one step, in the order in which the call chose them.
pub(super) struct Results {
    /// The place of each output of the block, if it was chosen.
    places: Vec<Option<usize>>,
    blanks: Vec<Value>,
    values: Vec<Option<Value>>,
    /// Whether any has a value.
    pub any: bool,
}

impl Results {
    pub fn new(wiring: &Wiring) -> Results {
        let (declared, chosen) = (&wiring.signature.outputs, &wiring.outputs);
        Results {
            places: (0..declared.len()).map(|output| chosen.iter().position(|(found, _)| *found == output)).collect(),
            blanks: chosen.iter().map(|(output, _)| declared[*output].1.clone()).collect(),
            values: vec![None; chosen.len()],
            any: false,
        }
    }

    #[inline(always)]
    pub fn set(&mut self, output: usize, value: impl Into<Value>) {
        if let Some(place) = self.places[output] {
            self.values[place] = Some(value.into());
            self.any = true;
        }
    }

    /// Takes the values, which must all be read.
    #[inline(always)]
    pub fn take(&mut self) -> impl Iterator<Item = Value> {
        self.any = false;
        self.values.iter_mut().zip(&self.blanks).map(|(value, blank)| value.take().unwrap_or_else(|| blank.clone()))
    }

    pub fn discard(&mut self) {
        self.take().for_each(drop);
    }
}

/// One call of a block, for one partition.
pub struct Step<'a> {
    pub(super) wiring: &'a Wiring,
    pub(super) activation: &'a Activation<'a>,
    /// The last value of each level, by input.
    pub(super) levels: &'a [Value],
    pub(super) results: &'a mut Results,
    pub(super) orders: &'a mut Vec<Order>,
    pub(super) requests: &'a mut Vec<Setting>,
}

impl<'a> Step<'a> {
    /// The clock, in epoch milliseconds. A timer sees its own time.
    #[inline]
    pub fn now(&self) -> i64 {
        self.activation.now()
    }

    /// The partition's key. A [pooled](super::Signature::pooled) block gets that of the event.
    pub fn partition(&self) -> Cell<'a> {
        match self.wiring.signature.pooled {
            true => self.activation.argument(self.wiring.inputs.len()),
            false => self.activation.key().cell(),
        }
    }

    /// An input: its value in this event, or else the last one if it is a level, or else null.
    #[inline(always)]
    pub fn input(&self, input: impl Port) -> Cell<'a> {
        let index = self.input_index(input);
        match self.activation.argument(index) {
            Cell::Null => self.levels.get(index).map_or(Cell::Null, Value::cell),
            new => new,
        }
    }

    /// An input, if it has a value.
    #[inline]
    pub fn value(&self, input: impl Port) -> Option<Cell<'a>> {
        Some(self.input(input)).filter(|value| !value.is_null())
    }

    /// An input, if it is a number.
    #[inline]
    pub fn number(&self, input: impl Port) -> Option<f64> {
        self.input(input).as_f64()
    }

    /// Whether an input is true, which for a pulse is whether it fires.
    #[inline]
    pub fn is_true(&self, input: impl Port) -> bool {
        self.input(input).is_true()
    }

    /// Whether this event brings a value for an input.
    pub fn is_new(&self, input: impl Port) -> bool {
        !self.activation.argument(self.input_index(input)).is_null()
    }

    /// Whether this event brings a level a value other than the one that it had.
    pub fn is_changed(&self, input: impl Port) -> bool {
        self.input(input) != self.levels.get(self.input_index(input)).map_or(Cell::Null, Value::cell)
    }

    /// Whether this event brings a value for any input, or fires any pulse.
    pub fn has_news(&self) -> bool {
        self.wiring.signature.inputs.iter().enumerate().any(|(index, input)| match input.role {
            Role::Pulse => self.is_true(index),
            _ => self.is_new(index),
        })
    }

    /// Returns `state` to its default if a pulse fires, and says whether it did.
    pub fn reset<S: Default>(&self, pulse: impl Port, state: &mut S) -> bool {
        let fires = self.is_true(pulse);
        if fires {
            *state = S::default();
        }
        fires
    }

    /// Whether the call gives an input.
    pub fn is_connected(&self, input: impl Port) -> bool {
        self.wiring.given[self.wiring.signature.inputs[self.input_index(input)].position].is_some()
    }

    /// Gives an output a value, which may be null. The event goes on if the call chose this output.
    #[inline(always)]
    pub fn output(&mut self, output: impl Port, value: impl Into<Value>) {
        self.results.set(output.index(self.wiring.signature.outputs.iter().map(|(name, _)| name)), value);
    }

    /// Fires a pulse output, if `condition` holds.
    pub fn fire(&mut self, output: impl Port, condition: bool) {
        if condition {
            self.output(output, true);
        }
    }

    /// Sets a timer. It fails if the time is past, or if the block is not [timed](super::Signature::timed).
    pub fn set_timer(&mut self, timer: Timer) -> Result<(), String> {
        if !self.wiring.timed {
            return Err("it sets a timer, but its signature is not `timed`".into());
        }
        self.orders.push(Order::Set(timer.first_time(self.now())?, timer));
        Ok(())
    }

    /// Cancels the partition's timer of this name, if there is one.
    pub fn cancel_timer(&mut self, name: &str) {
        self.orders.push(Order::Cancel(name.into()));
    }

    /// Cancels all the timers that the partition has set.
    pub fn cancel_timers(&mut self) {
        self.orders.push(Order::CancelAll);
    }

    /// The import that the block's query reads. It fails unless the signature is
    /// [`with_ports`](super::Signature::with_ports).
    pub fn input_port(&mut self) -> Result<InputPort<'_>, String> {
        self.require_ports().map(|()| self.wiring.ports.input(self.activation.moment(), self.requests))
    }

    /// The export that the block's query writes, likewise.
    pub fn output_port(&mut self) -> Result<OutputPort<'_>, String> {
        self.require_ports().map(|()| self.wiring.ports.output(self.activation.moment(), self.requests))
    }

    fn require_ports(&self) -> Result<(), String> {
        if self.wiring.signature.ported {
            Ok(())
        } else {
            Err("it uses a port, but its signature is not `with_ports`".into())
        }
    }

    #[inline(always)]
    fn input_index(&self, input: impl Port) -> usize {
        input.index(self.wiring.signature.inputs.iter().map(|input| &input.name))
    }
}
