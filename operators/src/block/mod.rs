//! Blocks: small stateful steps with parameters, named inputs and outputs, and timers.
//!
//! A [`Block`] is written in Rust and a [`Definition`] in a program. A [`Registry`] knows both by name, along with
//! the built-in library, and binds a [`Call`] to the clauses that run it on the [keyed](crate::keyed) facility.
//!
//! A block passes an event on, with the chosen outputs added, if it gives at least one of them a value; otherwise the
//! event ends there. What a timer puts out is added to the partition's latest event.

mod call;
mod clause;
mod definition;
mod library;
mod parameters;
mod registry;
mod run;
mod signature;
mod step;
mod timer;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use call::{Bound, Call, CallError, Culprit, Outputs};
pub use definition::{Definition, Statement, Target};
pub use parameters::{FromValue, Parameters};
pub use registry::Registry;
pub use signature::{Kind, Signature};
pub use step::{Port, Step};
pub use timer::Timer;

/// A block. A value of the type is a set of validated parameters, and all that changes is in [`Block::State`].
///
/// ```
/// use weir_operators::block::{Block, Kind, Parameters, Registry, Signature, Step};
///
/// struct Smooth {
///     alpha: f64,
/// }
///
/// impl Block for Smooth {
///     type State = Option<f64>;
///
///     fn signature() -> Signature {
///         Signature::new("smooth").input("value", Kind::Number).parameter_or("alpha", Kind::Number, 0.2).output("level")
///     }
///
///     fn new(parameters: &Parameters) -> Result<Self, String> {
///         let alpha = parameters.get("alpha")?;
///         if (0.0..=1.0).contains(&alpha) { Ok(Smooth { alpha }) } else { Err("`alpha` must be from 0 to 1".into()) }
///     }
///
///     fn process(&self, level: &mut Option<f64>, step: &mut Step) -> Result<(), String> {
///         if let Some(value) = step.number("value") {
///             *level = Some(level.map_or(value, |level| level + self.alpha * (value - level)));
///         }
///         step.output("level", *level);
///         Ok(())
///     }
/// }
///
/// let mut registry = Registry::default();
/// registry.register::<Smooth>().unwrap();
/// ```
///
/// A state that cannot be serialized does not compile:
///
/// ```compile_fail,E0277
/// # use weir_operators::block::{Block, Parameters, Signature, Step};
/// struct Stopwatch;
///
/// impl Block for Stopwatch {
///     type State = Option<std::time::Instant>;
/// #   fn signature() -> Signature { Signature::new("stopwatch").output("elapsed") }
/// #   fn new(_: &Parameters) -> Result<Self, String> { Ok(Stopwatch) }
/// #   fn process(&self, _: &mut Self::State, _: &mut Step) -> Result<(), String> { Ok(()) }
/// }
/// ```
pub trait Block: Sized + 'static {
    /// The state of one partition. It starts as the default, and is freed when it equals the default again.
    ///
    /// It is saved with `postcard`, which stores no names: a change to the type needs a new [`Block::VERSION`].
    type State: Default + Clone + PartialEq + Serialize + DeserializeOwned;

    /// The version of [`Block::State`]. See [`Block::migrate`].
    const VERSION: u32 = 1;

    /// Whether the state is copied before each step, and put back if the step fails. A block with a large state turns
    /// this off, and fails only before it has changed anything.
    const ROLLS_BACK: bool = true;

    /// The name, arguments and outputs.
    fn signature() -> Signature;

    /// Validates parameters, each of which is already of its [`Kind`]. It is called again when one changes.
    fn new(parameters: &Parameters<'_>) -> Result<Self, String>;

    /// Handles an event. An error or a panic rejects that event, along with the outputs and timers of the step.
    fn process(&self, state: &mut Self::State, step: &mut Step<'_>) -> Result<(), String>;

    /// A quicker [`Block::process`], for calls with constant parameters that give only the first input and take only
    /// the first output. It returns that output, or declines without having changed the state.
    fn process_integer(&self, _state: &mut Self::State, _value: i64) -> Option<i64> {
        None
    }

    /// As [`Block::process_integer`], for a finite float.
    fn process_float(&self, _state: &mut Self::State, _value: f64) -> Option<f64> {
        None
    }

    /// When [`Block::timer`] is next wanted, apart from the timers that were [set](Step::set_timer). It is asked after
    /// each step and each change of a parameter, so a wait that is worked out here follows its variable.
    fn deadline(&self, _state: &Self::State) -> Option<i64> {
        None
    }

    /// Handles a timer, or the [deadline](Block::deadline), which is a timer without name or payload.
    fn timer(&self, _state: &mut Self::State, _timer: &Timer, _step: &mut Step<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Adapts the state of a [timed](Signature::timed) block at the time `now`, when a parameter may have changed.
    fn retune(&self, _state: &mut Self::State, _now: i64) {}

    /// Converts a state that an earlier `version` saved.
    fn migrate(version: u32, _saved: Saved<'_>) -> Result<Self::State, String> {
        Err(format!("it has no migration from version {version} of its state"))
    }
}

/// The state of one partition, as some version of a block saved it.
#[derive(Clone, Copy, Debug)]
pub struct Saved<'a>(&'a [u8]);

impl Saved<'_> {
    /// Reads the state as the type that it was saved from.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, String> {
        match postcard::take_from_bytes(self.0) {
            Ok((state, [])) => Ok(state),
            _ => Err(format!("its saved state is not a `{}`", std::any::type_name::<T>())),
        }
    }
}
