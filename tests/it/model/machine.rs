//! The sequential machine: one input at a time, depth first, by plain recursion.

use std::collections::BTreeMap;

use serde_json::Value;

use super::program::{Clause, Event, Input, Operand, Program, Setting, Source, Target, VARIABLES, Window};
use super::value::{Rejected, Variables, aggregate, equal, get, key_text, put};
use super::window::Schedule;
use super::{pattern, window};

/// A time, and the turn at which it was set.
pub type Deadline = (i64, u64);

/// A query, and a place in it: 0 for its source, and then its clauses.
type Place = (usize, usize);

/// What windows and patterns can see.
pub struct World {
    pub variables: Variables,
    pub now: i64,
    /// How many arrivals at clauses there have been.
    pub turn: u64,
}

/// The machine has no answer: the program runs away, or the end of the input releases in an order that is not modelled.
pub struct Unknown;

type Done = Result<(), Unknown>;

/// Events that travel together, and the partition that they are in.
#[derive(Clone)]
struct Parcel {
    events: Vec<Event>,
    is_batch: bool,
    key: Vec<Value>,
}

#[derive(Default)]
struct Partition {
    key: Vec<Value>,
    window: window::Instance,
    pattern: pattern::Instance,
    singles: Vec<Event>,
}

pub struct Machine<'a> {
    program: &'a Program,
    world: World,
    partitions: BTreeMap<Place, Vec<Partition>>,
    schedules: BTreeMap<Place, Schedule>,
    scheduled: Vec<(i64, Setting)>,
    depth: usize,
    pub output: BTreeMap<usize, Vec<Event>>,
    pub rejected: usize,
}

impl<'a> Machine<'a> {
    pub fn run(program: &'a Program, log: &[(i64, Input)]) -> Result<Machine<'a>, Unknown> {
        let variables = VARIABLES.iter().map(|&(name, first)| ((name, None), first.into())).collect();
        let world = World { variables, now: 0, turn: 0 };
        let shared = program.windows().filter(|(place, window)| program.shares_schedule(*place, window));
        let schedules =
            shared.map(|(place, it)| (place, Schedule::aligned(0, it.lengths(&Event::new(), &world)))).collect();
        let (partitions, scheduled, output) = Default::default();
        let mut machine = Machine { program, world, partitions, schedules, scheduled, depth: 0, output, rejected: 0 };
        log.iter().try_for_each(|(time, input)| machine.input(*time, input)).map(|()| machine)
    }

    fn input(&mut self, time: i64, input: &Input) -> Done {
        self.scheduled.sort_by_key(|(at, _)| *at);
        for (at, setting) in self.scheduled.extract_if(.., |(at, _)| *at <= time).collect::<Vec<_>>() {
            self.advance(at)?;
            self.assign(setting);
            self.advance(at)?;
        }
        self.advance(time)?;
        match input {
            Input::Event(stream, event) => self.insert(*stream, vec![event.clone()], false)?,
            Input::Set { setting, .. } if !self.program.accepts(setting) => self.rejected += 1,
            Input::Set { setting, at: Some(at) } if *at > time => self.scheduled.push((*at, setting.clone())),
            Input::Set { setting, .. } => self.assign(setting.clone()),
            Input::Tick => {}
            Input::End => return self.end(),
        }
        self.advance(time)
    }

    /// Every deadline, in the order in which they fire, with its place and the index of its partition.
    fn deadlines(&self) -> impl Iterator<Item = (i64, Place, u64, usize)> {
        let all = self.partitions.iter().flat_map(|(&place, all)| all.iter().enumerate().map(move |it| (place, it)));
        all.filter_map(|(place, (index, partition))| {
            let (time, set_at) = match (&self.program.0[place.0].source, self.program.window(place)) {
                (Source::Pattern(pattern), _) if place.1 == 0 => partition.pattern.deadline(pattern, &self.world)?,
                (_, window) => partition.window.deadline(window?)?,
            };
            Some((time, place, set_at, index))
        })
    }

    /// Fires the deadlines up to `time`. Those that a change puts behind the one in hand wait for another round.
    fn advance(&mut self, time: i64) -> Done {
        loop {
            let mut last = None;
            while let Some(next) = self.deadlines().filter(|next| next.0 <= time && Some(*next) > last).min() {
                last = Some(next);
                self.fire(next)?;
            }
            self.world.now = time;
            if last.is_none() {
                return Ok(());
            }
        }
    }

    fn fire(&mut self, (time, place, set_at, index): (i64, Place, u64, usize)) -> Done {
        self.world.now = self.world.now.max(time);
        let partition = &mut self.partitions.get_mut(&place).unwrap()[index];
        if let (Source::Pattern(pattern), 0) = (&self.program.0[place.0].source, place.1) {
            let events = partition.pattern.fire(pattern, (time, set_at), &self.world);
            return self.pass(place, Parcel { events, is_batch: !pattern.everys.is_empty(), key: Vec::new() });
        }
        let (batches, key) =
            (partition.window.fire(self.program.window(place).unwrap(), self.world.now), partition.key.clone());
        batches.into_iter().try_for_each(|events| self.pass(place, Parcel { events, is_batch: true, key: key.clone() }))
    }

    fn end(&mut self) -> Done {
        let pending = |machine: &Machine| {
            machine
                .deadlines()
                .any(|(_, place, _, at)| place.1 > 0 && !machine.partitions[&place][at].window.is_empty())
        };
        self.release_external(false)?;
        let (mut last, clock) = (None, self.world.now);
        while pending(self) {
            let next = self.deadlines().filter(|(_, place, ..)| place.1 > 0).min();
            if next < last {
                return Err(Unknown);
            }
            last = next;
            self.fire(next.unwrap())?;
        }
        self.world.now = clock;
        self.release_external(true)?;
        if pending(self) { Err(Unknown) } else { Ok(()) }
    }

    /// Releases the external windows that come after something on the clock, or those that do not.
    fn release_external(&mut self, after_clock: bool) -> Done {
        for (place, _) in self.program.windows().filter(|(_, window)| window.is_external()) {
            let partitions = self.partitions.get(&place).into_iter().flatten().enumerate();
            let mut open: Vec<_> = partitions.filter_map(|(index, it)| Some((it.window.opened_at()?, index))).collect();
            open.sort();
            if !open.is_empty() && !self.program.runs_forward() {
                return Err(Unknown);
            }
            for (set_at, index) in open.into_iter().filter(|_| self.program.follows_clock(place) == after_clock) {
                self.fire((0, place, set_at, index))?;
            }
        }
        Ok(())
    }

    fn assign(&mut self, Setting { variable, key, value }: Setting) {
        match value {
            Some(value) => self.world.variables.insert((variable, key), value),
            None => self.world.variables.remove(&(variable, key)),
        };
        let operand = Operand::Variable(variable);
        for (place, window) in self.program.windows().filter(|(_, window)| window.lengths.contains(&operand)) {
            for partition in self.partitions.entry(place).or_default() {
                partition.window.tune(window, self.schedules.get(&place), &self.world);
            }
            if let Some(schedule) = self.schedules.get_mut(&place) {
                schedule.tune(self.world.now, window.lengths(&Event::new(), &self.world));
            }
        }
        for (query, pattern) in
            self.program.patterns().filter(|(_, pattern)| pattern.amounts().any(|it| *it == operand))
        {
            let partitions = self.partitions.entry((query, 0)).or_default();
            partitions.iter_mut().for_each(|partition| partition.pattern.tune(pattern, &self.world));
        }
    }

    fn insert(&mut self, stream: usize, events: Vec<Event>, is_batch: bool) -> Done {
        self.depth += 1;
        if self.depth > 40 {
            return Err(Unknown);
        }
        let readers = self.program.0.iter().enumerate().filter(|(_, query)| query.reads(stream));
        if readers.clone().count() == 0 && self.program.writes(stream) {
            self.output.entry(stream).or_default().extend(events.clone());
        }
        for (index, query) in readers {
            match &query.source {
                Source::Stream(_) => {
                    self.pass((index, 0), Parcel { events: events.clone(), is_batch, key: Vec::new() })?
                }
                Source::Pattern(pattern) => {
                    for event in &events {
                        self.world.turn += 1;
                        let key = Vec::from_iter(pattern.per_key.then(|| get(event, "k")));
                        let automaton = &mut partition(&mut self.partitions, (index, 0), &key).pattern;
                        let events = automaton.arrive(pattern, stream, event.clone(), &self.world);
                        if automaton.len() > 100 {
                            return Err(Unknown);
                        }
                        self.pass(
                            (index, 0),
                            Parcel { events, is_batch: !pattern.everys.is_empty(), key: Vec::new() },
                        )?;
                    }
                }
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Hands what comes out of one place to the next.
    fn pass(&mut self, (query, from): Place, parcel: Parcel) -> Done {
        self.world.turn += parcel.events.len() as u64;
        let Some(last) = parcel.events.last() else { return Ok(()) };
        if self.world.turn > 20_000 {
            return Err(Unknown);
        }
        match (self.program.0[query].clauses.get(from), self.program.0[query].target) {
            (Some(clause), _) => return self.apply(clause, (query, from + 1), parcel),
            (None, Target::Insert(stream)) => return self.insert(stream, parcel.events, parcel.is_batch),
            (None, Target::Update(variable)) => {
                let Some(value) = last.get(variable) else { return Ok(()) };
                let is_keyed = variable.starts_with("keyed");
                let setting =
                    Setting { variable, key: key_text(last).filter(|_| is_keyed), value: Some(value.clone()) };
                match self.program.accepts(&setting) && setting.key.is_some() == is_keyed {
                    true => self.assign(setting),
                    false => self.rejected += 1,
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, clause: &Clause, place: Place, Parcel { mut events, mut is_batch, key }: Parcel) -> Done {
        let size = events.len() as i64;
        match clause {
            Clause::Window(window) => return events.into_iter().try_for_each(|it| self.hold(window, place, it, &key)),
            Clause::Partition { keys, unordered } => {
                return events.into_iter().try_for_each(|event| {
                    let mut values: Vec<_> = keys.iter().map(|name| get(&event, name)).collect();
                    if *unordered {
                        values.sort_by_key(|value| value.as_f64().map_or(value.to_string(), |it| it.to_string()));
                    }
                    self.pass(place, Parcel { events: vec![event], is_batch: false, key: [&key[..], &values].concat() })
                });
            }
            Clause::Aggregate(items) => {
                if !is_batch {
                    let singles = &mut partition(&mut self.partitions, place, &key).singles;
                    singles.append(&mut events);
                    events = singles.clone();
                }
                let mut last = events[events.len() - 1].clone();
                for (function, field, name) in items {
                    put(&mut last, name, aggregate(function, events.iter().map(|event| get(event, field)).collect()));
                }
                (events, is_batch) = (vec![last], false);
            }
            Clause::Pick(positions) => {
                let inside = positions.iter().map(|&at| if at < 0 { at + size } else { at }).filter(|&at| at >= 0);
                events = inside.filter_map(|at| events.get(at as usize).cloned()).collect();
            }
            Clause::Limit(bounds) => {
                events.truncate(*bounds.iter().filter(|&&n| n <= size).max().unwrap_or(&size) as usize)
            }
            Clause::Ensure(bounds) => {
                events.resize(*bounds.iter().filter(|&&n| n >= size).min().unwrap_or(&size) as usize, Event::new());
            }
            _ => events.retain_mut(|event| {
                let kept = edit(clause, event, &self.world.variables);
                self.rejected += usize::from(kept.is_err());
                kept.unwrap_or(false)
            }),
        }
        is_batch |= matches!(clause, Clause::Pick(_) | Clause::Limit(_) | Clause::Ensure(_));
        self.pass(place, Parcel { events, is_batch, key })
    }

    fn hold(&mut self, window: &Window, place: Place, event: Event, key: &[Value]) -> Done {
        self.world.turn += 1;
        let instance = &mut partition(&mut self.partitions, place, key).window;
        let batches = instance.arrive(window, event, self.schedules.get(&place), &self.world);
        self.rejected += usize::from(batches.is_err());
        let mut batches = batches.into_iter().flatten();
        batches.try_for_each(|events| self.pass(place, Parcel { events, is_batch: true, key: key.to_vec() }))
    }
}

fn partition<'p>(all: &'p mut BTreeMap<Place, Vec<Partition>>, place: Place, key: &[Value]) -> &'p mut Partition {
    let partitions = all.entry(place).or_default();
    match partitions.iter().position(|partition| partition.key.iter().zip(key).all(|(a, b)| equal(a, b))) {
        Some(known) => &mut partitions[known],
        None => partitions.push_mut(Partition { key: key.to_vec(), ..Partition::default() }),
    }
}

/// Applies a clause that looks at one event at a time, and says whether the event stays.
fn edit(clause: &Clause, event: &mut Event, variables: &Variables) -> Result<bool, Rejected> {
    match clause {
        Clause::Filter(condition) => return condition.holds(event, variables),
        Clause::Select(names) => event.retain(|name, _| names.contains(&name.as_str())),
        Clause::Map { guard: Some(guard), .. } if !guard.holds(event, variables)? => {}
        Clause::Map { source, copy, name, .. } => {
            let value = source.value(event, variables)?;
            if let (Operand::Field(moved), false) = (source, copy) {
                event.remove(moved);
            }
            put(event, name, value);
        }
        _ => unreachable!("the other clauses work on whole batches"),
    }
    Ok(true)
}
