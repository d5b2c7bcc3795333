//! The filters of one audience, indexed so that an event costs what it matches.
//!
//! Each branch of a filter's outermost `||` is a rule, made of the equalities and ranges that the branch requires.
//! Rules of one form share a [`RuleIndex`]. It finds the candidates, and the filter itself has the last word.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;

use crate::data::{Cell, Column, Name, Value};
use crate::expr::Comparison;
use crate::rules::RuleIndex;
use crate::subscription::{Expression, Op, Operand, Predicate};

/// Below this, integers and floats compare alike whether or not the integer is first made a float.
const EXACT: f64 = (1_u64 << 53) as f64;

/// What rules must have in common to share an index.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Form {
    /// The attributes that the whole filter reads.
    names: Vec<Name>,
    tests: Vec<(Operand, Op)>,
}

#[derive(Default)]
pub(super) struct Filters {
    /// The readers that take every event.
    pub unfiltered: BTreeSet<usize>,
    indexes: HashMap<Form, RuleIndex>,
    /// The reader and the whole filter of each rule.
    rules: Vec<(usize, Rc<Expression>)>,
    vacant: Vec<u32>,
    rules_of: HashMap<usize, Vec<(Form, u32)>>,
}

/// The comparisons that must all hold for `expression` to, as far as an index judges them as the language does.
pub(super) fn required(expression: &Expression) -> Vec<&Predicate> {
    match expression {
        Expression::Predicate(test) => {
            let exact = test.literal.cell().as_f64().is_none_or(|number| number.abs() < EXACT);
            Vec::from_iter(comparison(test.op).filter(|_| exact).map(|_| test))
        }
        Expression::And(children) => children.iter().flat_map(required).collect(),
        Expression::Or(_) => Vec::new(),
    }
}

/// The comparison, if the index can look it up.
fn comparison(op: Op) -> Option<Comparison> {
    op.comparison().filter(|&comparison| comparison != Comparison::NotEqual)
}

impl Form {
    fn index(&self) -> RuleIndex {
        let subject = |operand| self.tests.iter().position(|(first, _)| first == operand);
        RuleIndex::new(self.tests.iter().filter_map(|(operand, op)| subject(operand).zip(comparison(*op))).collect())
    }

    fn column<'a>(&self, name: &Name, columns: &'a [Column]) -> &'a Column {
        self.names.binary_search(name).map_or(&Column::NULL, |index| &columns[index])
    }

    /// The left side of each test, given the column of each name.
    fn subjects(&self, columns: &[Column], len: usize) -> Vec<Column> {
        let subject = |(operand, _): &(Operand, Op)| match self.column(&operand.name, columns) {
            column if operand.is_bare() => column.clone(),
            column => (0..len).map(|row| operand.read(column.cell(row)).unwrap_or(Cell::Null)).collect(),
        };
        self.tests.iter().map(subject).collect()
    }
}

impl Filters {
    /// Adds a reader that is not there.
    pub fn insert(&mut self, reader: usize, filter: Expression) {
        if filter.is_empty() {
            self.unfiltered.insert(reader);
            return;
        }
        let filter = Rc::new(filter);
        let names: BTreeSet<_> = filter.predicates().into_iter().map(|test| test.operand.name.clone()).collect();
        let branches = if let Expression::Or(branches) = &*filter { branches } else { std::slice::from_ref(&*filter) };
        for branch in branches {
            let (tests, bounds): (_, Vec<Value>) = required(branch)
                .into_iter()
                .map(|test| ((test.operand.clone(), test.op), test.literal.clone()))
                .unzip();
            let form = Form { names: names.iter().cloned().collect(), tests };
            let rule = self.vacant.pop().unwrap_or(self.rules.len() as u32);
            match self.rules.get_mut(rule as usize) {
                Some(slot) => *slot = (reader, filter.clone()),
                None => self.rules.push((reader, filter.clone())),
            }
            self.indexes.entry(form.clone()).or_insert_with(|| form.index()).insert(rule, bounds);
            self.rules_of.entry(reader).or_default().push((form, rule));
        }
    }

    /// Removes a reader, and says whether it was the last.
    pub fn remove(&mut self, reader: usize) -> bool {
        self.unfiltered.remove(&reader);
        for (form, rule) in self.rules_of.remove(&reader).into_iter().flatten() {
            self.vacant.push(rule);
            self.indexes.entry(form).and_replace_entry_with(|_, mut index| {
                index.remove(rule);
                Some(index).filter(|index| !index.is_empty())
            });
        }
        self.unfiltered.is_empty() && self.rules_of.is_empty()
    }

    /// Calls `found` with each of `rows` and each reader whose filter passes it, perhaps more than once.
    pub fn matches(
        &self,
        rows: &Range<usize>,
        mut attribute: impl FnMut(&Name) -> Column,
        mut found: impl FnMut(usize, usize),
    ) {
        for (form, index) in &self.indexes {
            let columns: Vec<_> = form.names.iter().map(|name| attribute(name).slice(rows.clone())).collect();
            index.matches(&form.subjects(&columns, rows.len()), 0..rows.len(), |row, rule| {
                let (reader, filter) = &self.rules[rule as usize];
                if filter.passes(|name| form.column(name, &columns).cell(row as usize)) {
                    found(rows.start + row as usize, *reader);
                }
            });
        }
    }
}
