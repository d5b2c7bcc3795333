//! The operator behind all keyed logic: it merges rows, deadlines and changes into stamp order.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::activation::{Activation, Arrival};
use super::machine::{self, Call, Machine};
use super::output::Output;
use super::parameters::{Parameters, changed_scopes, next_change};
use super::table::{CACHED_KEYS, Table};
use super::timers::Timers;
use super::{Logic, Quiet, Setup};
use crate::data::{Batch, Cell, Cells, Column, Each, Path, Row, Stamp, StampRef};
use crate::dataflow::{SavedKey, SavedState, worker_of_key};
use crate::operator::{Context, Effects, Operator};
use crate::plan::Placement;

/// Runs a [`Logic`] on one worker.
pub struct Keyed {
    machine: Box<dyn Machine>,
    setup: Setup,
    parameters: Parameters,
    table: Table,
    timers: Timers,
    /// The first position of the epoch being run.
    epoch: Option<u64>,
    /// Changes up to this stamp have been handled.
    seen: Stamp,
    /// Whether an entry that may come first was added to `timers` since the next event was worked out.
    rearmed: bool,
    /// Whether this is the first worker, which saves what all have in common.
    leads: bool,
}

/// What is being worked on in one call.
struct Pass<'a> {
    context: &'a Context<'a>,
    inputs: &'a [Batch],
    output: Output,
}

/// Something other than a row that has a stamp.
enum Event {
    /// The first call of all, or the end of the input: every key is asked for its deadline.
    Survey,
    Change,
    Timer,
}

impl Keyed {
    /// The operator for `logic`.
    pub fn start(logic: impl Logic) -> Box<dyn Operator> {
        Keyed::boxed(logic.setup(), machine::of(logic))
    }

    fn boxed(setup: Setup, machine: Box<dyn Machine>) -> Box<dyn Operator> {
        Box::new(Keyed {
            parameters: Parameters::new(setup.parameters.clone()),
            machine,
            setup,
            table: Table::default(),
            timers: Timers::default(),
            epoch: None,
            seen: Stamp::default(),
            rearmed: false,
            leads: false,
        })
    }

    /// The slot of a key, which is made if there is none.
    fn find(&mut self, instance: u32, key: Cell<'_>) -> u32 {
        let slot = self.table.find(instance, key);
        self.machine.grow(self.table.slots.len());
        slot
    }

    /// The slot of each row.
    fn slots_of(&mut self, batch: &Batch) -> Vec<u32> {
        let slots = self.table.slots_of(batch);
        self.machine.grow(self.table.slots.len());
        if self.table.len() >= CACHED_KEYS {
            self.machine.fetch(&slots);
        }
        slots
    }

    fn next_event(&mut self, context: &Context<'_>) -> Option<(Stamp, Event)> {
        self.rearmed = false;
        let start = context.epoch.positions.start;
        if self.epoch.is_none() || context.epoch.end && self.epoch != Some(start) {
            return Some((Stamp { position: start, path: Path::default() }, Event::Survey));
        }
        // Changes that another worker's share of a cycle made in earlier epochs are for keys that are not here.
        if self.seen.position < start {
            self.seen = Stamp { position: start, path: Path::default() };
        }
        let watched = self.parameters.variables.iter().chain(&context.node.lifetime);
        match (next_change(watched, &self.seen, context), self.timers.next(context)) {
            (Some(change), timer) if timer.as_ref().is_none_or(|timer| change <= *timer) => {
                Some((change, Event::Change))
            }
            (_, timer) => timer.map(|timer| (timer, Event::Timer)),
        }
    }

    /// Handles the events up to `until`, and returns the stamp of the next.
    fn catch_up(&mut self, until: StampRef<'_>, pass: &mut Pass<'_>) -> Option<Stamp> {
        loop {
            match self.next_event(pass.context)? {
                (stamp, _) if stamp.borrow() > until => return Some(stamp),
                (stamp, Event::Survey) => self.survey(&stamp, pass),
                (stamp, Event::Change) => self.change(stamp, pass),
                (stamp, Event::Timer) => self.fire(&stamp, pass),
            }
        }
    }

    fn survey(&mut self, stamp: &Stamp, pass: &mut Pass<'_>) {
        let (context, first) = (pass.context, self.epoch.is_none());
        self.epoch = Some(stamp.position);
        if self.setup.starts_itself
            && worker_of_key(&context.node.route, 0, Cell::Null, context.peers) == context.worker
        {
            self.find(0, Cell::Null);
        }
        self.timers = Timers::default();
        self.leads = context.worker == 0;
        let retunes = first && self.setup.retunes;
        if retunes {
            let variables = self.parameters.variables.iter().map(|name| context.control.variable(name));
            let scopes = variables.flat_map(|variable| variable.scopes_at(stamp.borrow()));
            let instances: BTreeSet<_> = scopes.map(|(scope, _)| scope.instance).chain([0]).collect();
            instances.into_iter().for_each(|instance| self.machine.observe(instance, stamp.borrow(), context));
        }
        for slot in 0..self.table.slots.len() {
            self.table.slots[slot].armed = None;
            if self.table.slots[slot].occupied {
                self.activate(
                    slot as u32,
                    stamp.borrow(),
                    None,
                    pass,
                    if retunes { Call::Retune } else { Call::Nothing },
                );
            }
        }
    }

    fn change(&mut self, stamp: Stamp, pass: &mut Pass<'_>) {
        let context = pass.context;
        let instances =
            |variable: &str| changed_scopes(variable, &self.seen, &stamp, context).map(|scope| scope.instance);
        let mut stopped = HashSet::new();
        if let Some(lifetime) = &context.node.lifetime {
            let runs = |&instance: &u32| {
                context.control.variable(lifetime).at(stamp.borrow(), instance, None).cell().is_true()
            };
            stopped.extend(instances(lifetime).filter(|instance| !runs(instance)));
        }
        let mut retuned = BTreeSet::new();
        if self.setup.retunes {
            retuned.extend(self.parameters.variables.iter().flat_map(|variable| instances(variable)));
        }
        self.parameters.invalidate();
        retuned.iter().rev().for_each(|&instance| self.machine.observe(instance, stamp.borrow(), context));
        let everyone = retuned.contains(&0);
        let visited = match (stopped.is_empty(), retuned.is_empty()) {
            (true, true) => Some(Vec::new()),
            (true, false) => self.slots_of_changed_keys(&stamp, context),
            (false, _) => None,
        };
        for index in visited.unwrap_or_else(|| (0..self.table.slots.len() as u32).collect()) {
            let slot = &mut self.table.slots[index as usize];
            if slot.occupied && stopped.contains(&slot.instance) {
                slot.armed = None;
                self.machine.reset(index);
                self.table.activate(index);
            } else if slot.occupied && (everyone || retuned.contains(&slot.instance)) && !self.machine.is_fresh(index) {
                self.table.activate(index);
                self.activate(index, stamp.borrow(), None, pass, Call::Retune);
            }
        }
        self.seen = stamp;
    }

    /// The only slots that the changes at `stamp` can affect, if those are for single keys that can be looked up.
    fn slots_of_changed_keys(&mut self, stamp: &Stamp, context: &Context<'_>) -> Option<Vec<u32>> {
        let has_instances = context.node.shared || context.node.clause.placement() == Placement::ByPartition;
        if !self.parameters.by_own_key || has_instances {
            return None;
        }
        let scopes = self.parameters.variables.iter().flat_map(|name| changed_scopes(name, &self.seen, stamp, context));
        let texts = scopes.map(|scope| scope.key.as_ref()).collect::<Option<Vec<_>>>()?;
        let keys = texts.into_iter().flat_map(|text| [Cell::Str(text)].into_iter().chain(text.parse().map(Cell::Int)));
        Some(keys.map(|key| self.find(0, key)).collect())
    }

    fn fire(&mut self, stamp: &Stamp, pass: &mut Pass<'_>) {
        let Some(entry) = self.timers.pop(stamp) else { return };
        let slot = &mut self.table.slots[entry.slot as usize];
        if slot.armed.take_if(|(_, id)| *id == entry.id).is_none() {
            return;
        }
        let deadline = self.machine.deadline(entry.slot, pass.context.epoch.end);
        let due = deadline.is_some_and(|deadline| deadline.time == entry.time && *deadline.set_at == entry.set_at);
        self.table.activate(entry.slot);
        self.activate(entry.slot, stamp.borrow(), None, pass, if due { Call::Timer } else { Call::Nothing });
    }

    /// Calls the logic for one key, and then sees to that key's deadline.
    #[inline(always)]
    fn activate(
        &mut self,
        index: u32,
        stamp: StampRef<'_>,
        arrival: Option<Arrival<'_>>,
        pass: &mut Pass<'_>,
        call: Call,
    ) {
        let slot = &mut self.table.slots[index as usize];
        if let Some(arrival) = arrival {
            self.parameters.remember(&mut slot.scope, arrival.batch, arrival.index);
        }
        self.parameters.compare(&slot.key, slot.scope.as_deref());
        let rejected = pass.output.rejections.len();
        let mut activation = Activation {
            context: pass.context,
            inputs: pass.inputs,
            arrival,
            stamp,
            instance: slot.instance,
            key: &slot.key,
            parameters: self.parameters.at(stamp, slot.instance, slot.scope.as_deref(), pass.context),
            output: &mut pass.output,
            emissions: 0,
        };
        if let Some(deadline) = self.machine.call(call, index, &mut activation)
            && slot.armed.is_none_or(|(time, _)| deadline.time < time)
        {
            slot.armed = self.timers.arm(index, deadline, stamp, pass.context);
            self.rearmed |= self.timers.may_be_first(slot.armed);
            if slot.armed.is_none() {
                activation.reject("deadlines keep setting deadlines that are already past");
            }
        }
        if arrival.is_some() && pass.output.rejections.len() > rejected {
            self.parameters.forget(&mut slot.scope);
        }
    }

    /// The arguments for [`Logic::quiet_rows`], if that can be tried on these inputs.
    fn quiet_arguments<'a>(&self, inputs: &[Batch], arguments: &'a [Vec<Column>]) -> Option<Vec<Cells<'a>>> {
        let ([Batch { paths: Each::Same(path), .. }], [arguments]) = (inputs, arguments) else { return None };
        let may_be_quiet = self.setup.has_quiet_rows && self.parameters.reads_no_field();
        (may_be_quiet && path.deadline_reached().is_none()).then(|| arguments.iter().map(Column::cells).collect())
    }

    /// Handles the rows of all ports, and the events among them.
    fn handle_rows(&mut self, arguments: &[Vec<Column>], pass: &mut Pass<'_>) {
        let inputs = pass.inputs;
        let Some(first) = inputs.iter().filter(|batch| !batch.is_empty()).map(|batch| batch.stamp(0)).min() else {
            return;
        };
        let mut next = self.catch_up(first, pass);
        let slots: Vec<_> = inputs.iter().map(|batch| self.slots_of(batch)).collect();
        let mut handled = 0;
        if let ([arguments], [slots], None) = (arguments, &slots[..], &next)
            && let Some(leading) = self.machine.leading_rows(arguments, slots)
        {
            handled = leading.rows;
            pass.output.pass_leading(leading, slots.len());
        }
        let clock = pass.context.clock;
        if pass.context.node.clause.needs_clock() {
            inputs.iter().for_each(|batch| clock.fetch(&batch.positions));
        }
        let cells = self.quiet_arguments(inputs, arguments);
        for (port, rows) in interleave(inputs) {
            let (batch, arguments, slots) = (&inputs[port], &arguments[port][..], &slots[port][..]);
            let positions = &*batch.positions;
            // The rows before `calm` come before the next event.
            let (mut index, mut calm) = (rows.start.max(handled), 0);
            while index < rows.end {
                if self.rearmed || index >= calm {
                    if self.rearmed || next.as_ref().is_some_and(|next| next.position <= positions[index]) {
                        next = self.catch_up(batch.stamp(index), pass);
                    }
                    let near = next.as_ref().filter(|next| next.position <= positions[rows.end - 1]);
                    calm = near.map_or(rows.end, |next| batch.rows_before(index + 1, next.borrow()).min(rows.end));
                }
                if let Some(arguments) = &cells {
                    let quiet = Quiet { rows: index..calm, arguments, latest: clock.at(positions[calm - 1]) };
                    index += self.machine.quiet_rows(quiet, slots);
                }
                if index < calm {
                    let arrival = Some(Arrival { port, batch, arguments, index });
                    self.activate(slots[index], batch.stamp(index), arrival, pass, Call::Row);
                    index += 1;
                }
            }
        }
    }
}

/// Runs of rows, each with its port, that together go through all the batches in stamp order.
fn interleave(batches: &[Batch]) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let mut done = vec![0; batches.len()];
    std::iter::from_fn(move || {
        let heads =
            || (0..batches.len()).filter(|&p| done[p] < batches[p].len()).map(|p| (batches[p].stamp(done[p]), p));
        let (_, port) = heads().min()?;
        let rival = heads().filter(|(_, other)| *other != port).min();
        let (batch, start) = (&batches[port], done[port]);
        done[port] = rival.map_or(batch.len(), |(stamp, _)| batch.rows_before(start + 1, stamp));
        Some((port, start..done[port]))
    })
}

impl Operator for Keyed {
    fn run(&mut self, arrived: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        let mut ports = vec![Vec::new(); if arrived.is_empty() { 0 } else { context.node.needs.len() }];
        for (port, mut batch) in arrived {
            batch.prune(&context.node.needs[port]);
            ports[port].push(batch);
        }
        let evaluate = |(port, batches)| {
            context.evaluate(Batch::merge(batches), self.setup.arguments.get(port).into_iter().flatten(), effects)
        };
        let (inputs, arguments): (Vec<_>, Vec<_>) = ports.into_iter().enumerate().map(evaluate).unzip();
        let output = Output::new(&self.setup.results, inputs.first().map_or(0, Batch::len));
        let mut pass = Pass { context, inputs: &inputs, output };
        self.handle_rows(&arguments, &mut pass);
        self.catch_up(context.until, &mut pass);
        self.table.sweep(|active| self.machine.settle(active, &inputs));
        let slots = &self.table.slots;
        self.timers
            .tidy(self.table.len(), |entry| slots[entry.slot as usize].armed.is_some_and(|(_, id)| id == entry.id));
        pass.output.finish(inputs.first().cloned(), context, effects);
    }

    fn next_wake(&mut self, context: &Context<'_>) -> Option<Stamp> {
        self.next_event(context).map(|(stamp, _)| stamp)
    }

    fn next_deadline(&self) -> Option<i64> {
        self.timers.earliest()
    }

    fn save(&self, saved: &mut SavedState) -> Result<(), String> {
        if self.leads {
            self.machine.save_shared(saved)?;
        }
        let mut occupied = self.table.slots.iter().enumerate().filter(|(_, slot)| slot.occupied);
        occupied.try_for_each(|(index, slot)| self.machine.save(index, slot, saved))
    }

    fn restore(&mut self, version: u32, saved: SavedKey<'_>) -> Result<(), String> {
        if saved.instance == SavedState::SHARED {
            return self.machine.restore_shared(saved.bytes);
        }
        let (scope, state): (Option<Box<Row>>, _) =
            postcard::take_from_bytes(saved.bytes).map_err(|e| e.to_string())?;
        let slot = self.find(saved.instance, saved.key.cell());
        self.table.slots[slot as usize].scope = scope;
        self.machine.restore(slot, version, state)
    }
}
