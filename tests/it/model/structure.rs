//! What can be told about a program without running it.

use super::program::{Clause, Operand, Pattern, Program, Query, STREAMS, Setting, Source, Target, Window};

impl Query {
    pub fn reads(&self, stream: usize) -> bool {
        match &self.source {
            Source::Stream(source) => *source == stream,
            Source::Pattern(pattern) => {
                pattern.stages.iter().flat_map(|stage| stage.sides.iter().flatten()).any(|step| step.stream == stream)
            }
        }
    }

    fn feeds(&self, other: &Query) -> bool {
        (0..STREAMS).any(|stream| matches!(self.target, Target::Insert(into) if into == stream) && other.reads(stream))
    }
}

impl Pattern {
    pub fn withins(&self) -> impl Iterator<Item = &Operand> {
        self.stages.iter().filter_map(|stage| stage.within.as_ref())
    }

    pub fn amounts(&self) -> impl Iterator<Item = &Operand> {
        self.withins().chain(self.stages.iter().filter_map(|stage| Some(&stage.count.as_ref()?.0)))
    }
}

impl Program {
    /// The window at a place: a query, and a clause counted from 1.
    pub fn window(&self, (query, clause): (usize, usize)) -> Option<&Window> {
        if let Clause::Window(window) = self.0[query].clauses.get(clause.checked_sub(1)?)? {
            Some(window)
        } else {
            None
        }
    }

    pub fn windows(&self) -> impl Iterator<Item = ((usize, usize), &Window)> {
        let places =
            self.0.iter().enumerate().flat_map(|(at, query)| (1..=query.clauses.len()).map(move |it| (at, it)));
        places.filter_map(|place| Some((place, self.window(place)?)))
    }

    pub fn patterns(&self) -> impl Iterator<Item = (usize, &Pattern)> {
        self.0.iter().enumerate().filter_map(|(index, query)| match &query.source {
            Source::Pattern(pattern) => Some((index, pattern)),
            Source::Stream(_) => None,
        })
    }

    pub fn writes(&self, stream: usize) -> bool {
        self.0.iter().any(|query| matches!(query.target, Target::Insert(into) if into == stream))
    }

    /// Whether a setting is possible: a length must stay at least 1, and a `within` a number.
    pub fn accepts(&self, Setting { variable, value, .. }: &Setting) -> bool {
        let Some(value) = value else { return true };
        let lengths = self.windows().flat_map(|(_, window)| &window.lengths).map(|length| (length, 1.0));
        let withins = self.patterns().flat_map(|(_, pattern)| pattern.withins()).map(|within| (within, 0.0));
        let mut demands = lengths.chain(withins).filter(|(operand, _)| **operand == Operand::Variable(variable));
        demands.all(|(_, least)| value.as_f64().is_some_and(|number| number >= least))
    }

    /// Whether the partitions of an aligned window all follow one schedule.
    pub fn shares_schedule(&self, (query, clause): (usize, usize), window: &Window) -> bool {
        window.is_aligned()
            && self.0[query].clauses[..clause].iter().any(|clause| matches!(clause, Clause::Partition { .. }))
            && !window.lengths.contains(&Operand::Variable("keyed_length"))
    }

    /// Whether every query affects only later ones.
    pub fn runs_forward(&self) -> bool {
        self.0.iter().enumerate().all(|(index, query)| {
            matches!(query.target, Target::Insert(_)) && !self.0[..=index].iter().any(|earlier| query.feeds(earlier))
        })
    }

    /// Whether events get to a place from something on the clock, in a program that runs forward.
    pub fn follows_clock(&self, (query, clause): (usize, usize)) -> bool {
        let feeders = self.0[..query].iter().enumerate().filter(|(_, earlier)| earlier.feeds(&self.0[query]));
        (1..clause).any(|earlier| self.window((query, earlier)).is_some_and(Window::is_on_clock))
            || matches!(&self.0[query].source, Source::Pattern(pattern) if pattern.withins().count() > 0)
            || feeders.into_iter().any(|(index, feeder)| self.follows_clock((index, feeder.clauses.len() + 1)))
    }
}
