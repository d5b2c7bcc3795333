//! Random programs and logs. Values, times and lengths come from small ranges, so that ties are common.
//!
//! An event has the keys `k` and `j`, the values `x` and `y`, a serial number `n`, a time `t`, and in `h` how often it
//! has gone round a cycle.

use fastrand::Rng;
use serde_json::{Value, json};

use super::program::*;
use super::value::put;

/// The streams below this one get the log's events.
const INPUTS: usize = 2;
const FIELDS: [&str; 7] = ["k", "j", "x", "x", "y", "n", "t"];
const FUNCTIONS: [&str; 11] =
    ["count", "sum", "avg", "min", "max", "collect", "distinctCount", "stddev", "percentile", "first", "last"];
/// Each window with its number of lengths.
const WINDOWS: [(&str, usize); 12] = [
    ("lengthBatch", 1),
    ("unique:lengthBatch", 1),
    ("externalTimeBatch", 1),
    ("unique:externalTimeBatch", 1),
    ("externalIdleTimeBatch", 1),
    ("externalIdleTimeLengthBatch", 2),
    ("timeBatch", 1),
    ("idleTimeLengthBatch", 2),
    ("tumbling", 1),
    ("hopping", 2),
    ("sliding", 1),
    ("session", 1),
];

pub struct Generator {
    rng: Rng,
    /// Whether keyed variables may be read. After a pattern their key is found by other rules.
    keyed: bool,
    /// Whether to prefer what is keyed by `k`, so that feedback can run on several workers.
    by_key: bool,
    /// The streams that get events, from the log or from the queries so far.
    fed: Vec<usize>,
}

fn field(name: impl Into<String>) -> Operand {
    Operand::Field(name.into())
}

fn number(number: i64) -> Operand {
    Operand::Literal(number.into())
}

fn copy(source: Operand, name: &'static str) -> Clause {
    Clause::Map { source, copy: true, name, guard: None }
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { rng: Rng::with_seed(seed), keyed: true, by_key: seed.is_multiple_of(5), fed: (0..INPUTS).collect() }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn variable(&mut self, plain: [&'static str; 2], keyed: &'static str) -> &'static str {
        if self.keyed && (self.by_key || self.chance(30)) { keyed } else { self.pick(&plain) }
    }

    fn value(&mut self) -> Value {
        match self.rng.u8(..30) {
            0 => Value::Null,
            1 => "text".into(),
            2..7 => (f64::from(self.rng.u8(..90)) / 10.0).into(),
            _ => self.rng.i64(0..9).into(),
        }
    }

    fn operand(&mut self) -> Operand {
        match self.rng.u8(..10) {
            0..4 => number(self.rng.i64(0..9)),
            4..8 => Operand::Variable(self.variable(["u", "v"], "keyed")),
            _ => field(self.pick(&FIELDS)),
        }
    }

    fn sum(&mut self) -> Operand {
        Operand::Plus(Box::new([field(self.pick(&FIELDS)), self.operand()]))
    }

    /// A condition whose comparisons have `other` on one side.
    fn condition(&mut self, other: &mut impl FnMut(&mut Self) -> Operand) -> Condition {
        match self.rng.u8(..10) {
            0 => Condition::Not(Box::new(self.condition(other))),
            1 => Condition::And(Box::new([self.condition(other), self.condition(other)])),
            2 => Condition::Or(Box::new([self.condition(other), self.condition(other)])),
            _ => {
                let mut sides = [field(self.pick(&["x", "x", "y", "j"])), other(self)];
                self.rng.shuffle(&mut sides);
                let [left, right] = sides;
                Condition::Compare(left, self.pick(&["==", "!=", "!=", "<", "<=", "<=", ">", ">=", ">="]), right)
            }
        }
    }

    fn filter(&mut self) -> Condition {
        self.condition(&mut |this| if this.chance(10) { this.sum() } else { this.operand() })
    }

    fn length(&mut self, most: i64) -> Operand {
        match self.chance(55) {
            true => Operand::Variable(self.variable(["short", "long"], "keyed_length")),
            false => number(self.rng.i64(1..=most)),
        }
    }

    fn aggregate(&mut self) -> Clause {
        let mut names = ["y", "x", "w"].into_iter();
        Clause::Aggregate(self.some(3, |this| (this.pick(&FUNCTIONS), this.pick(&FIELDS), names.next().unwrap())))
    }

    fn add_clause(&mut self, clauses: &mut Vec<Clause>) {
        let bounds = self.some(2, |this| this.rng.i64(1..5));
        let clause = match self.rng.u8(..24) {
            0..3 => Clause::Filter(self.filter()),
            3..6 => Clause::Map {
                source: if self.chance(40) { self.sum() } else { self.operand() },
                copy: self.chance(60),
                name: self.pick(&["x", "y", "w", "j"]),
                guard: self.chance(30).then(|| self.filter()),
            },
            6 | 7 => Clause::Select(["n", "t", "x", "k", "h", "y", "j"][..self.rng.usize(3..8)].to_vec()),
            8 => Clause::Pick(self.some(3, |this| this.rng.i64(-2..3))),
            9 => Clause::Limit(bounds),
            10 => Clause::Ensure(bounds),
            11..15 => {
                let keys = self.pick(&[&["k"][..], &["k"], &["k"], &["j"], &["k", "j"]]).to_vec();
                Clause::Partition { unordered: keys.len() > 1 && self.chance(50), keys }
            }
            15 | 16 => self.aggregate(),
            _ => {
                let (name, lengths) = self.pick(&WINDOWS);
                clauses.push(Clause::Window(Window { name, lengths: (0..lengths).map(|_| self.length(9)).collect() }));
                return clauses.extend(self.chance(50).then(|| self.aggregate()));
            }
        };
        clauses.push(clause);
    }

    /// A stage whose steps read streams up to `highest`. `earlier` has the prefixes of what may have been matched.
    fn stage(&mut self, highest: usize, index: usize, earlier: &mut Vec<String>) -> Stage {
        let shape: &[usize] = self.pick(&[&[1][..], &[1], &[1], &[1], &[1], &[2], &[1, 1], &[2, 1]]);
        let mut aliases = ('a'..).map(|letter| format!("{letter}{index}"));
        let mut other = |this: &mut Self| match !earlier.is_empty() && this.chance(50) {
            true => field(format!("{}.{}", this.pick(earlier), this.pick(&["x", "j"]))),
            false => this.operand(),
        };
        let mut step = || Step {
            stream: if self.chance(70) { self.rng.usize(..INPUTS) } else { highest },
            condition: self.chance(55).then(|| self.condition(&mut other)),
            alias: aliases.next().unwrap(),
        };
        let sides: Vec<Vec<_>> = shape.iter().map(|&steps| (0..steps).map(|_| step()).collect()).collect();
        let negated = self.chance(20);
        let count = (shape == [1] && !negated && self.chance(25)).then(|| {
            let least = if self.chance(25) { Operand::Variable("few") } else { number(self.rng.i64(0..3)) };
            (least, self.chance(70).then(|| self.rng.i64(2..5)))
        });
        let prefix = |step: &Step| format!("{}{}", step.alias, if count.is_some() { "[0]" } else { "" });
        earlier.extend(sides.iter().flatten().filter(|_| !negated).map(prefix));
        Stage { sides, count, negated, within: None }
    }

    /// A pattern, and clauses that give its matches the usual fields.
    fn pattern(&mut self, highest: usize) -> (Pattern, Vec<Clause>) {
        let (len, per_key, mut matched) = (self.pick(&[1, 2, 2, 2, 3, 3, 4]), self.chance(35), Vec::new());
        self.keyed = per_key;
        let mut stages: Vec<_> = (0..len).map(|index| self.stage(highest, index, &mut matched)).collect();
        if matched.is_empty() {
            return self.pattern(highest);
        }
        let mut everys = Vec::new();
        if self.chance(70) {
            let first = if self.chance(60) { 0 } else { self.rng.usize(..len) };
            let last = if self.chance(60) { first } else { self.rng.usize(first..len) };
            everys.push(first..=last);
            match self.rng.u8(..10) {
                0 if last + 1 < len => everys.push(last + 1..=last + 1),
                1 if first < last => everys.insert(0, last..=last),
                _ => {}
            }
        }
        self.keyed = true;
        for (index, stage) in stages.iter_mut().enumerate().skip(1) {
            let opens_longer = everys.iter().any(|every| *every.start() == index && *every.end() > index);
            if if stage.negated { index + 1 == len } else { !opens_longer && self.chance(40) } {
                stage.within = Some(self.length(20));
            }
        }
        self.keyed = false;
        let prefix = self.pick(&matched);
        let usual = ["k", "x", "n", "t", "h"].map(|name| copy(field(format!("{prefix}.{name}")), name));
        (Pattern { stages, everys, per_key }, usual.into())
    }

    fn query(&mut self, forward: bool) -> (usize, Query) {
        let from = self.fed[self.rng.usize(..self.fed.len())];
        self.keyed = true;
        let (source, mut clauses) = match !self.by_key && self.chance(35) {
            true => {
                let (pattern, clauses) = self.pattern(from);
                (Source::Pattern(pattern), clauses)
            }
            false => (Source::Stream(from), Vec::new()),
        };
        clauses.extend(self.by_key.then(|| Clause::Partition { keys: vec!["k"], unordered: false }));
        (0..self.rng.usize(..4)).for_each(|_| self.add_clause(&mut clauses));
        let target = if !forward && self.chance(25) {
            let variable = if self.chance(50) {
                self.variable(["u", "v"], "keyed")
            } else {
                self.variable(["short", "long"], "keyed_length")
            };
            clauses.push(copy(field("x"), variable));
            Target::Update(variable)
        } else if !forward && self.chance(15) {
            clauses.push(Clause::Filter(Condition::Compare(field("h"), "<", number(2))));
            clauses.push(copy(Operand::Plus(Box::new([field("h"), number(1)])), "h"));
            Target::Insert(self.rng.usize(..=from))
        } else {
            let into = self.rng.usize(INPUTS.max(from + 1)..STREAMS);
            self.fed.extend((into < STREAMS - 2).then_some(into));
            Target::Insert(into)
        };
        (from, Query { source, clauses, target })
    }

    pub fn program(&mut self) -> Program {
        let forward = self.chance(30);
        let mut queries: Vec<_> = (0..self.rng.usize(2..8)).map(|_| self.query(forward)).collect();
        self.rng.shuffle(&mut queries);
        queries.sort_by_key(|(from, _)| if forward { *from } else { 0 });
        let mut queries: Vec<_> = queries.into_iter().map(|(_, query)| query).collect();
        // The streams in between show in the output too, with the variables as they were then.
        for stream in (INPUTS..STREAMS - 2).filter(|_| self.chance(80)) {
            let clauses = ["u", "keyed", "short"].map(|name| copy(Operand::Variable(name), name)).into();
            queries.push(Query { source: Source::Stream(stream), clauses, target: Target::Insert(STREAMS - 1) });
        }
        Program(queries)
    }

    fn event(&mut self, keys: &[Value], serial: usize, time: i64) -> Event {
        let mut event = Event::new();
        let own_time = if self.chance(3) { Value::Null } else { (time - self.rng.i64(0..3)).into() };
        let values = [self.pick(keys), self.rng.i64(0..4).into(), self.value(), self.value(), serial.into(), own_time];
        ["k", "j", "x", "y", "n", "t"].into_iter().zip(values).for_each(|(name, value)| put(&mut event, name, value));
        put(&mut event, "h", 0.into());
        event
    }

    fn setting(&mut self) -> Setting {
        let (variable, _) = self.pick(&VARIABLES);
        let key = (variable.starts_with("keyed") && self.chance(70)).then(|| self.pick(&["1", "2", "a"]).to_owned());
        let value = if variable == "few" { self.rng.i64(0..3).into() } else { self.value() };
        let unset = key.is_some() && self.chance(20);
        Setting { variable, key, value: (!unset).then(|| if value.is_null() { 12.into() } else { value }) }
    }

    /// A log that finishes with the end of the input.
    pub fn log(&mut self) -> Vec<(i64, Input)> {
        let mut time = self.rng.i64(100..130);
        let keys = self.pick(&[json!([1, 1, 2, 2.0, "a", "a", "1", null]), json!([1, 2, 3]), json!(["1", "2", "a"])]);
        let mut log = Vec::new();
        for serial in 0..self.rng.usize(20..90) {
            time += self.pick(&[0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 3, 12]);
            let input = match self.rng.u8(..20) {
                0 => Input::Tick,
                1..5 => Input::Set { setting: self.setting(), at: self.chance(25).then(|| time + self.rng.i64(0..8)) },
                _ => Input::Event(self.rng.usize(..INPUTS), self.event(keys.as_array().unwrap(), serial, time)),
            };
            log.push((time, input));
        }
        log.push((time, Input::End));
        log
    }
}
