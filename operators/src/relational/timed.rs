//! Runs an [`Operation`] for each key, with its deadlines on one of two kinds of time.
//!
//! - **On the clock.** A row's time is the clock's, so the clock tells every key that time has passed. Keys are
//!   independent, and are spread over the workers.
//! - **On the rows' own time.** Only a row says that time has passed, and it says so for all keys. So the keys of an
//!   instance stay together on one worker, and a row that is older than an earlier one is late.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{NO_TIME, late};
use crate::clause::{Junction, Partition};
use crate::data::{Cells, Name, Needs, Stamp, Value};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Keyed, Logic, Quiet, Setup, States};
use crate::operator::Operator;
use crate::plan::{Clause, Flow, Layout};

/// What is done with the rows of one key, as time passes.
pub trait Operation: Clone + Debug + Send + Sync + 'static {
    /// The state of one key.
    type State: Default + Serialize + DeserializeOwned;

    /// A line for `weir explain`.
    fn describe(&self) -> String;

    /// What its saved state means: see [`Layout::kind`].
    fn kind(&self) -> String {
        self.describe()
    }

    /// Its arguments, its parameters, which it is [retuned](Operation::retune) for, and its results.
    fn setup(&self) -> Setup;

    /// The expressions that it evaluates itself, over rows that it holds.
    fn conditions(&self) -> &[Expr] {
        &[]
    }

    /// The fields that it hands on from its input, if what follows it needs `after`.
    fn needs(&self, after: &Needs) -> Needs {
        after.clone()
    }

    /// Whether its results come only when time passes.
    fn waits(&self) -> bool {
        true
    }

    /// Handles a row. All that was due up to its `time` has fired.
    fn row(&self, state: &mut Self::State, time: i64, activation: &mut Activation<'_>);

    /// Like [`Logic::quiet_rows`], for rows with these `times`. A row at whose time something is due is not quiet.
    fn quiet_rows(&self, _rows: Quiet<'_>, _times: Cells<'_>, _states: States<'_, Self::State>) -> usize {
        0
    }

    /// When it next wants to fire. No two keys give the same stamp.
    fn due<'s>(&self, state: &'s Self::State) -> Option<Deadline<'s>>;

    /// Handles the deadline, which was for `time`.
    fn fire(&self, state: &mut Self::State, time: i64, activation: &mut Activation<'_>);

    /// Takes in new parameters at `time`. It puts out nothing.
    fn retune(&self, _state: &mut Self::State, _time: i64, _activation: &Activation<'_>) {}

    /// Whether the state cannot be told from the default.
    fn is_fresh(&self, state: &Self::State) -> bool;
}

/// Where a row's time comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// The time, in milliseconds.
    pub time: Expr,
    /// Whether it is the rows' own, and has nothing to do with the clock.
    pub own: bool,
}

impl Timing {
    /// The timing of a finite relation, in which nothing is due until the input ends.
    pub const FINITE: Timing = Timing { time: Expr::Literal(Value::Int(0)), own: true };
}

/// An operation with its keys and its time.
#[derive(Clone, Debug)]
pub struct Timed<T> {
    /// The values that make up the key.
    pub keys: Vec<Expr>,
    /// The time.
    pub timing: Timing,
    /// The operation.
    pub operation: T,
}

impl<T: Operation> Timed<T> {
    /// `input`, which is in no partition, followed by this.
    pub fn after(self, input: Flow) -> Flow {
        self.after_each(vec![input])
    }

    /// This with a port for each of one or two inputs, whose rows it treats alike. Unlike a union, that leaves their
    /// columns apart.
    pub fn after_each(mut self, inputs: Vec<Flow>) -> Flow {
        if self.timing.own || self.keys.is_empty() {
            return Flow::Apply(Arc::new(self), inputs);
        }
        let partition = Partition { keys: std::mem::take(&mut self.keys), unordered: false };
        Flow::Apply(Arc::new(self), inputs.into_iter().map(|input| input.then(partition.clone())).collect())
            .then(Junction)
    }

    fn with_keys_and_time(&self, operation: String) -> String {
        let keys = if self.keys.is_empty() { String::new() } else { format!(" for each {}", list(&self.keys)) };
        let kind = if self.timing.own { "own time" } else { "clock time" };
        format!("{operation}{keys}, on {kind} {}", self.timing.time)
    }

    /// The operation's setup, with the time and then the keys after its own arguments.
    fn setup(&self) -> Setup {
        let mut setup = self.operation.setup();
        setup.arguments.resize(1, Vec::new());
        setup.arguments[0].extend([&self.timing.time].into_iter().chain(&self.keys).cloned());
        setup.arguments.push(setup.arguments[0].clone());
        Setup { retunes: !setup.parameters.is_empty(), ..setup }
    }
}

impl<T: Operation> Clause for Timed<T> {
    fn describe(&self) -> String {
        self.with_keys_and_time(self.operation.describe())
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let time = self.setup().arguments[0].len() - self.keys.len() - 1;
        match self.timing.own {
            true => Keyed::start(OnRows { clause: self, time }),
            false => Keyed::start(OnClock { clause: self, time }),
        }
    }

    fn reads(&self) -> Vec<Name> {
        let (setup, mut names) = (self.setup(), Vec::new());
        setup.arguments[0].iter().chain(&setup.parameters).for_each(|expr| expr.add_variables(&mut names));
        self.operation.conditions().iter().for_each(|expr| expr.add_variables(&mut names));
        names
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let (setup, mut needs) = (self.setup(), self.operation.needs(after));
        setup.results.iter().for_each(|name| needs.supply(name));
        setup.arguments[0].iter().chain(self.operation.conditions()).for_each(|expr| expr.add_needs(&mut needs));
        needs
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::new(self.with_keys_and_time(self.operation.kind())))
    }

    fn needs_clock(&self) -> bool {
        !self.timing.own && self.operation.waits()
    }
}

/// The time of the activation's row; none if it has been rejected for having none.
pub(super) fn time_of(activation: &mut Activation<'_>, argument: usize) -> Option<i64> {
    let time = activation.argument(argument).as_i64();
    if time.is_none() {
        activation.reject(NO_TIME);
    }
    time
}

struct OnClock<T> {
    clause: Arc<Timed<T>>,
    /// Which argument is the time.
    time: usize,
}

impl<T: Operation> Logic for OnClock<T> {
    type State = T::State;

    fn setup(&self) -> Setup {
        self.clause.setup()
    }

    #[inline]
    fn row(&mut self, state: &mut T::State, activation: &mut Activation<'_>) {
        let (operation, Some(time)) = (&self.clause.operation, time_of(activation, self.time)) else { return };
        // A row that another deadline released can arrive before this key's deadline at that time has had its turn.
        while let Some(due) = operation.due(state).map(|due| due.time).filter(|&due| due <= time) {
            operation.fire(state, due, activation);
        }
        operation.row(state, time, activation);
    }

    fn quiet_rows(&mut self, rows: Quiet<'_>, states: States<'_, T::State>) -> usize {
        let times = rows.arguments[self.time];
        self.clause.operation.quiet_rows(rows, times, states)
    }

    #[inline]
    fn deadline<'s>(&self, state: &'s T::State, _end: bool) -> Option<Deadline<'s>> {
        self.clause.operation.due(state)
    }

    fn timer(&mut self, state: &mut T::State, activation: &mut Activation<'_>) {
        if let Some(due) = self.clause.operation.due(state).map(|due| due.time) {
            self.clause.operation.fire(state, due, activation);
        }
    }

    fn retune(&mut self, state: &mut T::State, activation: &mut Activation<'_>) {
        self.clause.operation.retune(state, activation.now(), activation);
    }

    fn is_fresh(&self, state: &T::State) -> bool {
        self.clause.operation.is_fresh(state)
    }
}

struct OnRows<T> {
    clause: Arc<Timed<T>>,
    /// Which argument is the time. The keys follow it.
    time: usize,
}

/// All the keys of one instance.
#[derive(Default, Serialize, Deserialize)]
struct Keys<S> {
    /// The time of the latest row, and the stamp of the first.
    reached: Option<(i64, Stamp)>,
    states: HashMap<Vec<Value>, S>,
    /// The key that each deadline is for.
    deadlines: BTreeMap<(i64, Stamp), Vec<Value>>,
}

impl<T: Operation> OnRows<T> {
    /// Lets `act` work on the state of a key, and then sees to its deadline.
    fn visit(&self, keys: &mut Keys<T::State>, key: Vec<Value>, act: impl FnOnce(&mut T::State)) {
        let operation = &self.clause.operation;
        let due = |state: &T::State| operation.due(state).map(|due| (due.time, due.set_at.clone()));
        let state = keys.states.entry_ref(&key[..]).or_default();
        let before = due(state);
        act(state);
        let after = due(state);
        if operation.is_fresh(state) {
            keys.states.remove(&key);
        }
        if before != after {
            before.and_then(|before| keys.deadlines.remove(&before));
            keys.deadlines.extend(after.map(|after| (after, key)));
        }
    }

    fn fire_until(&self, keys: &mut Keys<T::State>, time: i64, activation: &mut Activation<'_>) {
        while let Some((&(due, _), key)) = keys.deadlines.first_key_value().filter(|((due, _), _)| *due <= time) {
            self.visit(keys, key.clone(), |state| self.clause.operation.fire(state, due, activation));
        }
    }
}

impl<T: Operation> Logic for OnRows<T> {
    type State = Keys<T::State>;

    fn setup(&self) -> Setup {
        Setup { has_quiet_rows: false, ..self.clause.setup() }
    }

    fn row(&mut self, keys: &mut Self::State, activation: &mut Activation<'_>) {
        let Some(time) = time_of(activation, self.time) else { return };
        let (reached, _) = keys.reached.get_or_insert_with(|| (time, activation.stamp().to_stamp()));
        if time < *reached {
            return activation.reject(late(time, *reached));
        }
        *reached = time;
        self.fire_until(keys, time, activation);
        let key = (1..=self.clause.keys.len()).map(|part| activation.argument(self.time + part).to_value()).collect();
        self.visit(keys, key, |state| self.clause.operation.row(state, time, activation));
    }

    fn deadline<'s>(&self, keys: &'s Self::State, end: bool) -> Option<Deadline<'s>> {
        let (_, set_at) = keys.reached.as_ref().filter(|_| end && !keys.deadlines.is_empty())?;
        Some(Deadline { time: Deadline::AT_ONCE, set_at })
    }

    fn timer(&mut self, keys: &mut Self::State, activation: &mut Activation<'_>) {
        self.fire_until(keys, i64::MAX, activation);
    }

    fn retune(&mut self, keys: &mut Self::State, activation: &mut Activation<'_>) {
        let Some((time, _)) = keys.reached else { return };
        for key in keys.states.keys().cloned().collect::<Vec<_>>() {
            self.visit(keys, key, |state| self.clause.operation.retune(state, time, activation));
        }
        self.fire_until(keys, time, activation);
    }

    fn is_fresh(&self, keys: &Self::State) -> bool {
        keys.reached.is_none()
    }
}
