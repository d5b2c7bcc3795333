//! From a [`Relation`] to differential operators. Every collection has one type of row, so each is compiled once.
//!
//! The options are a collection of one row. Steps that read them, other than those of a stream, join their rows with it.

use differential_dataflow::input::InputSession;
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::operators::vec::Map;

use super::circuit::{Faults, Inlet, Summary};
use super::input::{Input, Options, Table};
use super::ordered::totals;
use super::rank::first_rows;
use super::tally::Tally;
use super::{Direction, Group, Join, Measure, Relation, Row, Source, Top, canonical};
use crate::aggregate::Aggregator;
use crate::data::{Cell, Name, Value};
use crate::expr::{Expr, variables};
use crate::relational::frame_length;
use crate::rules::Preparation;

type Rows<'s> = VecCollection<'s, u64, Row, isize>;
type Tallies<'s> = VecCollection<'s, u64, Row, Tally>;
/// Boxed, so that the operator around it is compiled once for each set of types.
type Conversion<A, B, R> = Box<dyn Fn(A, isize) -> Option<(B, R)>>;

/// A limit that no view reaches. Two of them can be added.
const UNLIMITED: isize = isize::MAX / 4;

/// Makes at most one update of each, at the same time.
fn convert<'s, A: 'static, B: Clone + 'static, R: Clone + 'static>(
    input: VecCollection<'s, u64, A, isize>,
    logic: impl Fn(A, isize) -> Option<(B, R)> + 'static,
) -> VecCollection<'s, u64, B, R> {
    fn boxed<'s, A: 'static, B: Clone + 'static, R: Clone + 'static>(
        input: VecCollection<'s, u64, A, isize>,
        logic: Conversion<A, B, R>,
    ) -> VecCollection<'s, u64, B, R> {
        let update = move |(row, time, diff)| logic(row, diff).map(|(row, diff)| (row, time, diff));
        input.inner.flat_map(update).as_collection()
    }
    boxed(input, Box::new(logic))
}

fn map<'s>(rows: Rows<'s>, logic: impl Fn(Row) -> Option<Row> + 'static) -> Rows<'s> {
    convert(rows, move |row, diff| Some((logic(row)?, diff)))
}

/// The pairs whose first `keys` fields are equal: each is those, and the other fields of both.
fn pair<'s>(sides: [Rows<'s>; 2], keys: usize) -> Rows<'s> {
    let keyed = move |mut row: Row, diff: isize| {
        let rest = row.split_off(keys);
        row.shrink_to_fit();
        Some(((row, rest), diff))
    };
    let [first, second] = sides.map(|side| convert(side, keyed));
    first.join_map(second, |key, first, second| [&key[..], first, second].concat())
}

fn count(times: isize) -> Tally {
    Tally::of_row(&[], |_| Cell::Null, times as i64)
}

fn distinct(rows: Rows<'_>) -> Rows<'_> {
    totals(convert(rows, |row, diff| Some((row, count(diff)))), Vec::new())
}

/// Builds the dataflow of one view.
pub(super) struct Builder<'s> {
    options: Rows<'s>,
    /// The variable for each field of `options`.
    variables: Vec<Name>,
    faults: Faults,
    pub inlets: Vec<Inlet>,
    pub inputs: Vec<Input>,
    pub tables: Vec<Table>,
}

impl<'s> Builder<'s> {
    pub fn new(options: Rows<'s>, variables: Vec<Name>, faults: Faults) -> Builder<'s> {
        Builder { options, variables, faults, inlets: Vec::new(), inputs: Vec::new(), tables: Vec::new() }
    }

    pub fn relation(&mut self, relation: &Relation) -> Rows<'s> {
        let rows = match &relation.source {
            Source::Stream(stream) => {
                self.inputs.push(Input::new(stream, relation, self.inlets.len()));
                return self.inlet();
            }
            Source::Table(variable, _) => {
                self.tables.push(Table::new(variable, self.inlets.len()));
                self.inlet()
            }
            Source::Values(_, rows) => {
                let rows = rows.clone();
                self.options.clone().flat_map(move |_| rows.clone())
            }
            Source::Union(inputs) => {
                let inputs: Vec<_> = inputs.iter().map(|input| self.relation(input)).collect();
                differential_dataflow::collection::concatenate(self.options.scope(), inputs)
            }
            Source::Join(join) => self.join(join, relation.source.fields()),
            Source::Group(group) => self.group(group),
            Source::Top(top) => self.top(top),
        };
        self.steps(rows, relation.source.fields(), &relation.steps, &relation.fields)
    }

    fn inlet(&mut self) -> Rows<'s> {
        let mut session = InputSession::new();
        let rows = session.to_collection(self.options.scope());
        self.inlets.push(Inlet { rows: Some(session), summary: None });
        rows
    }

    /// Takes rows that have the fields `names` through steps, and leaves the `wanted` fields.
    fn steps(&self, mut rows: Rows<'s>, mut names: Vec<Name>, steps: &[Preparation], wanted: &[Name]) -> Rows<'s> {
        if steps.is_empty() && names == wanted {
            return rows;
        }
        let variables = variables(steps.iter().map(Preparation::expr));
        if !variables.is_empty() {
            let values = self.steps(self.options.clone(), self.variables.clone(), &[], &variables);
            rows = pair([rows, values], 0);
            names.extend(variables);
        }
        let steps: Vec<_> = steps.iter().map(|step| step.with_variables(|name| Expr::Field(name.clone()))).collect();
        names.extend(steps.iter().filter_map(Preparation::field).cloned());
        let places: Vec<_> = wanted.iter().map(|name| names.iter().rposition(|known| known == name)).collect();
        let faults = self.faults.clone();
        convert(rows, move |mut row: Row, diff| {
            for step in &steps {
                let field = |name: &str| names[..row.len()].iter().rposition(|it| it == name).map(|it| row[it].clone());
                let value = step.expr().eval_alone(&|name| field(name).into());
                match (step, value.map_err(|cause| faults.add(cause, diff)).ok()?) {
                    (Preparation::Keep(_), verdict) => verdict.cell().is_true().then_some(())?,
                    (Preparation::Set(..), value) => row.push(canonical(value)),
                }
            }
            Some((places.iter().map(|place| place.map(|place| row[place].clone()).into()).collect::<Row>(), diff))
        })
    }

    fn join(&mut self, join: &Join, fields: Vec<Name>) -> Rows<'s> {
        let (keys, sides) = (join.keys, join.sides.each_ref().map(|side| self.relation(side)));
        let keyed =
            sides.clone().map(|side| map(side, move |row| (!row[..keys].contains(&Value::Null)).then_some(row)));
        let pairs = self.steps(pair(keyed.clone(), keys), fields.clone(), &join.conditions, &fields);
        let (boundary, width, mut all) = (join.sides[0].fields.len(), fields.len(), pairs.clone());
        for (side, rows) in sides.into_iter().enumerate().filter(|(side, _)| join.outer[*side]) {
            let [own, other] =
                if side == 0 { [keys..boundary, boundary..width] } else { [boundary..width, keys..boundary] };
            // Without conditions, the key of a row says whether it has a partner. With them, only the whole row does.
            let (matched, telling) = match join.conditions.is_empty() {
                true => (map(keyed[1 - side].clone(), move |row| Some(row[..keys].to_vec())), keys),
                false => {
                    let telling = keys + own.len();
                    (map(pairs.clone(), move |row| Some([&row[..keys], &row[own.clone()]].concat())), telling)
                }
            };
            let alone = pair([rows.clone(), distinct(matched)], telling).negate().concat(rows);
            all = all.concat(map(alone, move |mut row| {
                row.splice(other.start..other.start, other.clone().map(|_| Value::Null));
                Some(row)
            }));
        }
        all
    }

    fn group(&mut self, group: &Group) -> Rows<'s> {
        let (keys, measures, rows) = (group.keys(), group.measures.clone(), self.relation(&group.input));
        let mut tallies = match (&group.input.source, self.inlets.last_mut()) {
            (Source::Stream(_), Some(inlet)) => {
                let tallies = inlet.summary.insert(Summary::new(&measures)).session.to_collection(rows.scope());
                // Closing the input of rows leaves a collection that stays empty.
                inlet.rows.take_if(|_| measures.iter().all(Measure::is_additive));
                tallies
            }
            _ => convert(rows.clone(), move |row: Row, diff| {
                Some((row[..keys].to_vec(), Tally::of_row(&measures, |index| row[keys + index].cell(), diff as i64)))
            }),
        };
        if keys == 0 {
            tallies = tallies.concat(convert(self.options.clone(), |_, diff| Some((Row::new(), count(diff)))));
        }
        for (index, measure) in group.measures.iter().enumerate().filter(|(_, measure)| !measure.is_additive()) {
            tallies = tallies.concat(self.measure(rows.clone(), keys, index, measure.function));
        }
        totals(tallies, group.measures.clone())
    }

    /// The tallies of a measure that takes the least value, the greatest, or each distinct one.
    fn measure(&self, rows: Rows<'s>, keys: usize, index: usize, function: Aggregator) -> Tallies<'s> {
        let values = map(rows, move |mut row| {
            row.swap(keys, keys + index);
            row.truncate(keys + 1);
            (!row[keys].is_null()).then_some(row)
        });
        let chosen = match function {
            Aggregator::Min | Aggregator::Max => {
                let direction = Direction { descending: function == Aggregator::Max, nulls_first: false };
                self.first(values, keys, vec![direction], |_| 1)
            }
            _ => distinct(values),
        };
        convert(chosen, move |mut row: Row, diff| {
            let tally = Tally::of_value(index, function, row.pop()?.cell(), diff as i64);
            Some((row, tally))
        })
    }

    fn top(&mut self, Top { input, order, offset, limit }: &Top) -> Rows<'s> {
        let counter = |expr: &Expr, otherwise: isize| {
            let expr = expr.clone();
            move |options: &Options| {
                let count = options.evaluate(&expr).and_then(|value| frame_length(value.cell()));
                count.map_or(otherwise, |count| count.min(UNLIMITED as i64) as isize)
            }
        };
        let (rows, skipped, kept) = (self.relation(input), counter(offset, 0), counter(limit, UNLIMITED));
        let end = self.first(rows.clone(), 0, order.clone(), move |options| skipped(options) + kept(options));
        match offset {
            Expr::Literal(Value::Null) => end,
            _ => self.first(rows, 0, order.clone(), counter(offset, 0)).negate().concat(end),
        }
    }

    /// The first rows of each group: as many as `limit` makes of the options.
    fn first(
        &self,
        rows: Rows<'s>,
        keys: usize,
        order: Vec<Direction>,
        limit: impl Fn(&Options) -> isize + 'static,
    ) -> Rows<'s> {
        let names = self.variables.clone();
        let limits = convert(self.options.clone(), move |values, diff| {
            Some((None, diff * limit(&Options { names: names.clone(), values })))
        });
        first_rows(convert(rows, |row, diff| Some((Some(row), diff))).concat(limits), keys, order)
    }
}
