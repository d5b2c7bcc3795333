//! Proposes combinations of values, a round at a time, and remembers the best.
//!
//! The first round covers each variable's range evenly. Later ones take the best points' neighbours, and jumps from
//! them whose lengths are as likely to be of one order of magnitude as of another. No point is proposed twice.

use fastrand::Rng;
use hashbrown::HashSet;

use super::knob::{Knob, Point};

/// How many of the best points are jumped from.
const LEADERS: usize = 6;
/// How often a round looks for each new point before it does with fewer.
const ATTEMPTS: usize = 20;

pub(super) struct Search<'a> {
    knobs: &'a [Knob],
    home: &'a Point,
    rng: Rng,
    /// Whether the budget reaches to every point, so that they are taken in order.
    exhaustive: bool,
    budget: u64,
    proposed: u64,
    seen: HashSet<Point>,
    /// The best points in order, each with its loss and its distance from the preferred point.
    leaders: Vec<((f64, f64), Point)>,
}

impl<'a> Search<'a> {
    /// A search that starts at `home`, and proposes at most `budget` of the `size` points.
    pub fn new(knobs: &'a [Knob], home: &'a Point, size: u64, budget: u64, rng: Rng) -> Search<'a> {
        let (exhaustive, budget) = (size <= budget, budget.min(size));
        Search { knobs, home, rng, exhaustive, budget, proposed: 0, seen: HashSet::new(), leaders: Vec::new() }
    }

    /// At most `count` new points; none when the search is over.
    pub fn propose(&mut self, count: usize) -> Vec<Point> {
        let numbers = self.proposed..self.budget.min(self.proposed + count as u64);
        let count = (numbers.end - numbers.start) as usize;
        self.proposed = numbers.end;
        if self.exhaustive {
            return numbers.map(|number| self.nth(number)).collect();
        }
        let mut planned = if self.leaders.is_empty() { self.spread(count) } else { self.neighbours() }.into_iter();
        let mut points = Vec::new();
        for _ in 0..count * ATTEMPTS {
            let point = planned.next().unwrap_or_else(|| self.jump());
            if points.len() < count && self.seen.insert(point.clone()) {
                points.push(point);
            }
        }
        points
    }

    /// Takes in how a point did. Among equals, the steps' signs decide if it `leans`, and otherwise nearness to home.
    pub fn learn(&mut self, point: Point, loss: f64, leans: bool) {
        let distance = |((knob, &home), &index): ((&Knob, &u64), &u64)| {
            index.abs_diff(knob.preferred().filter(|_| leans).unwrap_or(home)) as f64 / knob.len() as f64
        };
        let rank = (loss, self.knobs.iter().zip(self.home).zip(&point).map(distance).sum());
        let place = self.leaders.partition_point(|(other, other_point)| (*other, other_point) < (rank, &point));
        self.leaders.insert(place, (rank, point));
        self.leaders.truncate(LEADERS);
    }

    pub fn best(self) -> Point {
        self.leaders.into_iter().next().map_or_else(|| self.home.clone(), |(_, point)| point)
    }

    /// The point with this number, where the first knob changes fastest.
    fn nth(&self, mut number: u64) -> Point {
        let digit = |knob: &Knob| {
            let index = number % knob.len();
            number /= knob.len();
            index
        };
        self.knobs.iter().map(digit).collect()
    }

    /// Home, and points that have a value from each of as many equal parts of every knob's range.
    fn spread(&mut self, count: usize) -> Vec<Point> {
        let mut points = vec![Point::new(); count.saturating_sub(1)];
        let parts = points.len() as f64;
        for knob in self.knobs {
            self.rng.shuffle(&mut points);
            for (part, point) in points.iter_mut().enumerate() {
                point.push((((part as f64 + self.rng.f64()) / parts * knob.len() as f64) as u64).min(knob.len() - 1));
            }
        }
        points.insert(0, self.home.clone());
        points
    }

    /// The points that are one step from the best.
    fn neighbours(&self) -> Vec<Point> {
        let moves = (0..self.knobs.len()).flat_map(|knob| [(knob, -1), (knob, 1)]);
        moves.map(|(knob, steps)| self.moved(self.leaders[0].1.clone(), knob, steps)).collect()
    }

    fn moved(&self, mut point: Point, knob: usize, steps: i64) -> Point {
        point[knob] = point[knob].saturating_add_signed(steps).min(self.knobs[knob].len() - 1);
        point
    }

    /// A point near a leader or, one time in five, anywhere.
    fn jump(&mut self) -> Point {
        if self.leaders.is_empty() || self.rng.u8(..5) == 0 {
            return self.knobs.iter().map(|knob| self.rng.u64(..knob.len())).collect();
        }
        let leader = self.rng.usize(..self.leaders.len()).min(self.rng.usize(..self.leaders.len()));
        let (mut point, certain) = (self.leaders[leader].1.clone(), self.rng.usize(..self.knobs.len()));
        for knob in 0..self.knobs.len() {
            if knob == certain || self.rng.bool() {
                let magnitude = self.rng.u32(..=self.knobs[knob].len().ilog2());
                let steps = self.rng.i64(1..=1 << magnitude) * if self.rng.bool() { 1 } else { -1 };
                point = self.moved(point, knob, steps);
            }
        }
        point
    }
}
