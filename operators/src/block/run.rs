//! Runs a [`Block`] as keyed logic: follows its parameters, holds its levels and timers, and contains its failures.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::call::Wiring;
use super::clause::PARTITION;
use super::parameters::{build, identical};
use super::signature::Role;
use super::step::Results;
use super::timer::{Order, Timers};
use super::{Block, Saved, Step};
use crate::control::Setting;
use crate::data::{Batch, Buffer, Column, Row, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Deadline, Leading, Logic, Setup, States};
use crate::operator::panic_message;

/// Calls code that a user may have written, and turns a panic into an error.
#[inline(always)]
pub(super) fn contain<T>(call: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_message(&*panic))))
}

/// The results of `process` for `values`, up to the first that it declines or panics at; none if there are none.
fn leading<S, T: Copy>(
    values: &[T],
    mut states: States<'_, Kept<S>>,
    column: fn(Buffer<T>) -> Column,
    process: impl Fn(&mut S, T) -> Option<T>,
) -> Option<Leading> {
    let mut results = Vec::with_capacity(values.len());
    let all = values.iter().enumerate().map_while(|(row, &value)| process(&mut states.of(row).state, value));
    _ = catch_unwind(AssertUnwindSafe(|| all.for_each(|result| results.push(result))));
    (!results.is_empty()).then(|| Leading { rows: results.len(), results: vec![column(results.into())] })
}

/// What is kept for one partition.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Kept<S> {
    extras: Option<Box<Extras>>,
    state: S,
}

/// What only a block with levels or timers needs.
#[derive(Default, Serialize, Deserialize)]
struct Extras {
    levels: Vec<Value>,
    timers: Timers,
    /// The latest event, unless `latest_index` has a later one.
    latest: Row,
    /// The latest event's index in the batch in hand, from which it is copied only once.
    #[serde(skip)]
    latest_index: Option<usize>,
}

impl Extras {
    fn latest(&self, inputs: &[Batch]) -> Row {
        self.latest_index.map_or_else(|| self.latest.clone(), |index| inputs[0].row(index))
    }
}

pub(super) struct Runner<B> {
    wiring: Wiring,
    /// The block for `values`, or why they make none.
    block: Result<B, String>,
    values: Vec<Value>,
    /// Whether a parameter can change.
    varies: bool,
    has_levels: bool,
    results: Results,
    orders: Vec<Order>,
    requests: Vec<Setting>,
}

impl<B: Block> Runner<B> {
    pub fn new(wiring: Wiring) -> Runner<B> {
        let constants: Vec<_> = wiring.parameters.iter().map(|expr| expr.constant()?.ok()).collect();
        let varies = constants.contains(&None);
        let values: Vec<_> = constants.into_iter().map(Option::unwrap_or_default).collect();
        Runner {
            block: build(&wiring.signature, &values),
            values,
            varies,
            has_levels: wiring.signature.inputs.iter().any(|input| input.role == Role::Level),
            results: Results::new(&wiring),
            orders: Vec::new(),
            requests: Vec::new(),
            wiring,
        }
    }

    #[inline(always)]
    fn follow_parameters(&mut self, activation: &Activation<'_>) {
        if self.varies && !identical(&self.values, activation.parameters()) {
            self.values.clone_from_slice(activation.parameters());
            self.block = build(&self.wiring.signature, &self.values);
        }
    }

    /// Calls the block, and returns its deadline. A failure leaves no output and no order.
    #[inline(always)]
    fn step(
        &mut self,
        kept: &mut Kept<B::State>,
        activation: &mut Activation<'_>,
        call: impl FnOnce(&B, &mut B::State, &mut Step<'_>) -> Result<(), String>,
    ) -> Result<Option<i64>, String> {
        self.follow_parameters(activation);
        let block = self.block.as_ref().map_err(String::clone)?;
        let levels = kept.extras.as_ref().map_or(&[][..], |extras| &extras.levels);
        let (results, orders, requests) = (&mut self.results, &mut self.orders, &mut self.requests);
        let mut step = Step { wiring: &self.wiring, activation, levels, results, orders, requests };
        let before = B::ROLLS_BACK.then(|| kept.state.clone());
        let outcome = contain(|| call(block, &mut kept.state, &mut step).map(|()| block.deadline(&kept.state)));
        if outcome.is_err() {
            self.results.discard();
            self.orders.clear();
            self.requests.clear();
            if let Some(before) = before {
                kept.state = before;
            }
        } else if !self.requests.is_empty() {
            self.requests.drain(..).for_each(|setting| activation.change(setting));
        }
        outcome
    }

    /// Keeps what later steps need of an event that the block has accepted.
    fn remember(&mut self, extras: &mut Extras, deadline: Option<i64>, activation: &Activation<'_>) {
        for (index, input) in self.wiring.signature.inputs.iter().enumerate() {
            if input.role == Role::Level && !activation.argument(index).is_null() {
                extras.levels.resize(extras.levels.len().max(index + 1), Value::Null);
                extras.levels[index] = activation.argument(index).to_value();
            }
        }
        if self.wiring.timed {
            extras.latest_index = (!self.wiring.signature.pooled).then(|| activation.index());
            extras.timers.latest = activation.stamp().to_stamp();
            extras.timers.set_deadline(deadline, Deadline::AT_ONCE + 1);
            self.orders.drain(..).for_each(|order| extras.timers.obey(order, i64::MIN, || activation.row()));
        }
        self.orders.clear();
    }

    /// Puts out the results, added to `event`.
    fn emit(&mut self, event: Row, activation: &mut Activation<'_>) {
        let event = if self.wiring.signature.pooled { Row::default() } else { event };
        let results: SmallVec<[_; 4]> = self.wiring.fields().zip(self.results.take()).collect();
        activation.emit_with(&event, &results);
    }
}

impl<B: Block> Logic for Runner<B> {
    type State = Kept<B::State>;

    fn setup(&self) -> Setup {
        let Wiring { inputs, parameters, signature, timed, .. } = &self.wiring;
        let partition = signature.pooled.then(|| Expr::Field(PARTITION.into()));
        // A parameter that fails would read as null. As an argument it rejects the event, with the cause.
        let fallible = parameters.iter().filter(|expr| self.varies && !expr.children().is_empty()).cloned();
        Setup {
            arguments: vec![inputs.iter().cloned().chain(partition).chain(fallible).collect()],
            parameters: if self.varies { parameters.clone() } else { Vec::new() },
            results: self.wiring.fields().collect(),
            retunes: self.varies && *timed,
            ..Setup::default()
        }
    }

    #[inline(always)]
    fn row(&mut self, kept: &mut Self::State, activation: &mut Activation<'_>) {
        let outcome = self.step(kept, activation, |block, state, step| {
            let mut inputs = step.wiring.signature.inputs.iter().enumerate();
            inputs.try_for_each(|(index, input)| input.check(step.activation.argument(index)))?;
            block.process(state, step)
        });
        match outcome {
            Err(cause) => return activation.reject(self.wiring.signature.blame(cause)),
            Ok(deadline) if self.has_levels || self.wiring.timed => {
                self.remember(kept.extras.get_or_insert_default(), deadline, activation);
            }
            Ok(_) => self.orders.clear(),
        }
        match (self.results.any, self.wiring.signature.pooled) {
            (true, false) => activation.pass(self.results.take()),
            (true, true) => self.emit(Row::default(), activation),
            (false, _) => {}
        }
    }

    fn leading_rows(&mut self, arguments: &[Column], states: States<'_, Self::State>) -> Option<Leading> {
        let block = self.block.as_ref().ok().filter(|_| !self.varies && !self.has_levels && self.wiring.is_simple())?;
        match arguments.first()? {
            Column::Int(values) => {
                leading(values, states, Column::Int, |state, value| block.process_integer(state, value))
            }
            Column::Float(values) => {
                let process =
                    |state: &mut _, value: f64| value.is_finite().then(|| block.process_float(state, value))?;
                leading(values, states, Column::Float, process)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn deadline<'s>(&self, kept: &'s Self::State, end: bool) -> Option<Deadline<'s>> {
        kept.extras.as_ref().filter(|_| !end)?.timers.next()
    }

    fn timer(&mut self, kept: &mut Self::State, activation: &mut Activation<'_>) {
        let Some((time, set_at)) = self.deadline(kept, false).map(|due| (due.time, due.set_at.clone())) else { return };
        let (position, inputs) = (activation.stamp().position, activation.inputs());
        let clock = activation.context().clock.at(position);
        while let Some((fired, earliest)) =
            kept.extras.get_or_insert_default().timers.pop((time, &set_at), position, clock)
        {
            let outcome = self.step(kept, activation, |block, state, step| block.timer(state, &fired.timer, step));
            let extras = kept.extras.get_or_insert_default();
            let wanted = self.results.any || !self.orders.is_empty();
            let event = fired.event.or_else(|| wanted.then(|| extras.latest(inputs))).unwrap_or_default();
            match outcome {
                Ok(deadline) => extras.timers.set_deadline(deadline, earliest),
                Err(cause) => activation.reject(self.wiring.signature.blame(cause)),
            }
            self.orders.drain(..).for_each(|order| extras.timers.obey(order, earliest, || event.clone()));
            if self.results.any {
                self.emit(event, activation);
            }
        }
    }

    fn retune(&mut self, kept: &mut Self::State, activation: &mut Activation<'_>) {
        let outcome = self.step(kept, activation, |block, state, step| {
            block.retune(state, step.now());
            Ok(())
        });
        // Parameters that do not go together are reported by the next event or timer, which has a stamp of its own.
        if let (Ok(deadline), Some(extras)) = (outcome, &mut kept.extras) {
            extras.timers.set_deadline(deadline, Deadline::AT_ONCE + 1);
        }
    }

    #[inline]
    fn settle(&mut self, kept: &mut Self::State, inputs: &[Batch]) {
        if let Some(extras) = &mut kept.extras
            && let Some(index) = extras.latest_index.take()
        {
            extras.latest = inputs[0].row(index);
        }
    }

    #[inline]
    fn is_fresh(&self, kept: &Self::State) -> bool {
        kept.extras.as_ref().is_none_or(|extras| extras.levels.is_empty() && extras.timers.is_empty())
            && kept.state == B::State::default()
    }

    fn decode(&self, version: u32, bytes: &[u8]) -> Result<Self::State, String> {
        let (extras, state) = postcard::take_from_bytes(bytes).map_err(|error| error.to_string())?;
        let state =
            contain(|| if version == B::VERSION { Saved(state).read() } else { B::migrate(version, Saved(state)) });
        Ok(Kept { extras, state: state.map_err(|cause| self.wiring.signature.blame(cause))? })
    }
}
