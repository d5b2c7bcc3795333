//! Runs a finite query: its clauses go to an engine of their own, which is given the rows and then the end of its input.

use std::sync::Arc;

use weir_operators::clause::Select;
use weir_operators::data::{Batch, Clock, Epoch, Name, Rejection, Row, Stamp, Value};
use weir_operators::dataflow::{Delivery, Engine, Entering, Failed, Input, Rendering, Settings};
use weir_operators::expr::Expr;
use weir_operators::plan::{self, ERRORS, Flow, Graph, Query, Stream};
use weir_operators::relational::TableRows;

use super::build::field;
use super::lower::{Sources, lower};
use super::materialized;
use super::mistake::{Mistake, Outcome};
use super::relation::{Plan, Step};
use crate::runtime::Runtime;

const RESULT: &str = "result";

/// The outcome of a finite query.
#[derive(Default)]
pub struct Answer {
    /// The rows.
    pub rows: Vec<Vec<Value>>,
    /// The rows that failed.
    pub rejections: Vec<Rejection>,
}

/// The values of `outputs` for each row of a plan, with the tables as they are at the runtime's position.
pub fn run(plan: Plan, outputs: &[Expr], runtime: &mut Runtime) -> Outcome<Answer> {
    let mut sources = Finite { runtime, inputs: Vec::new(), rejections: Vec::new() };
    let rows = match plan {
        Plan::Values(fields, rows) => {
            let rows = sources.evaluate(&fields, rows);
            let output =
                |row: &Row| outputs.iter().map(|expr| expr.eval_alone(&|name| row.get(name).to_value())).collect();
            rows.iter().filter_map(|row| sources.unless_failed(output(row), outputs)).collect()
        }
        plan => {
            let names = (0..outputs.len()).map(|index| Name::from(index.to_string()));
            let flow = lower(plan, &mut sources)?.then(Select(names.clone().zip(outputs.iter().cloned()).collect()));
            let batches = sources.play(flow)?;
            let names: Vec<_> = names.collect();
            let row = |batch: &Batch, row| names.iter().map(|name| batch.value(row, name)).collect();
            batches.iter().flat_map(|batch| (0..batch.len()).map(|index| row(batch, index))).collect()
        }
    };
    Ok(Answer { rows, rejections: sources.rejections })
}

struct Finite<'r> {
    runtime: &'r mut Runtime,
    /// The rows of each input, which is a stream that is named by its index.
    inputs: Vec<Batch>,
    rejections: Vec<Rejection>,
}

impl Sources for Finite<'_> {
    /// A table's plan may have one field more than the table has columns, for the key of each row.
    fn leaf(&mut self, leaf: Plan, _steps: &mut Vec<Step>) -> Outcome<Flow> {
        let rows = match leaf {
            Plan::Values(fields, rows) => self.evaluate(&fields, rows),
            Plan::Table(variable, fields) => {
                let mut settings = self.runtime.values(&variable)?;
                settings.sort_by(|a, b| a.scope.cmp(&b.scope));
                let rows = settings.into_iter().filter_map(|setting| {
                    let Value::Array(columns) = setting.value? else { return None };
                    let values = columns.iter().cloned().chain([setting.scope.key.into()]);
                    Some(Row::new(fields.iter().cloned().zip(values).collect()))
                });
                rows.collect()
            }
            Plan::View(query, fields) => {
                let contents = materialized::contents(&query, self.runtime)?;
                self.rejections.extend(contents.rejections(&Stamp::default()));
                contents.rows.into_iter().map(|row| Row::new(fields.iter().cloned().zip(row).collect())).collect()
            }
            _ => return Err(Mistake::new("a finite query cannot read a stream")),
        };
        self.inputs.push(Batch::from_rows(rows));
        Ok(Flow::Read((self.inputs.len() - 1).to_string().into()))
    }

    fn table(&mut self, plan: Plan, fields: &[Name]) -> Outcome<TableRows> {
        let Answer { rows, rejections } = run(plan, &fields.iter().map(field).collect::<Vec<_>>(), self.runtime)?;
        self.rejections.extend(rejections);
        Ok(TableRows::Constant(rows.into_iter().map(Value::from).collect()))
    }
}

impl Finite<'_> {
    fn evaluate(&mut self, fields: &[Name], rows: Vec<Vec<Expr>>) -> Vec<Row> {
        let values = |row: &[Expr]| row.iter().map(|cell| cell.eval_alone(&|_| Value::Null)).collect();
        let rows = rows.iter().filter_map(|row| self.unless_failed(values(row), row));
        rows.map(|values| Row::new(fields.iter().cloned().zip(values).collect())).collect()
    }

    fn unless_failed(&mut self, row: Result<Vec<Value>, String>, written: &[Expr]) -> Option<Vec<Value>> {
        let rejection = |cause| Rejection { stamp: Stamp::default(), text: weir_operators::expr::list(written), cause };
        row.map_err(|cause| self.rejections.push(rejection(cause))).ok()
    }

    /// The batches that a flow makes of the inputs.
    fn play(&mut self, flow: Flow) -> Result<Vec<Batch>, Failed> {
        let input =
            |index: usize| Stream { name: index.to_string().into(), entry: Some(Vec::new()), ..Stream::default() };
        let result = Stream { name: RESULT.into(), exit: Some(Vec::new()), ..Stream::default() };
        let query = Query { id: "query".into(), app: Name::default(), flow, into: vec![RESULT.into()], lifetime: None };
        let plan = plan::Plan {
            streams: (0..self.inputs.len()).map(input).chain([result]).collect(),
            queries: vec![query],
            ..Default::default()
        };
        let graph = Arc::new(Graph::new(&plan).map_err(Failed)?);
        let (sender, deliveries) = crossbeam_channel::unbounded();
        let deliver =
            move |delivery: Delivery| delivery.streams.iter().for_each(|stream| _ = sender.send(stream.clone()));
        let mut engine = Engine::start(&Settings { workers: 1, ..Settings::default() }, deliver)?;
        engine.render(Rendering { graph: graph.clone(), ..Rendering::default() });
        let (mut events, mut end) = (Vec::new(), 1);
        for (index, batch) in self.inputs.drain(..).enumerate() {
            let positions = (end..end + batch.len() as u64).collect();
            end += batch.len() as u64;
            events.push(Entering::new(graph.entries[index.to_string().as_str()], Batch { positions, ..batch }));
        }
        engine.submit(Input { epoch: epoch(0..end, false), events, ..Input::default() })?;
        engine.submit(Input { epoch: epoch(end..end + 1, true), ..Input::default() })?;
        engine.drain()?;
        let (errors, results): (Vec<_>, Vec<_>) = deliveries.try_iter().partition(|(stream, _)| stream == ERRORS);
        for (_, batch) in errors {
            let text = |row, name| batch.value(row, name).to_string();
            let rejection =
                |row| Rejection { stamp: Stamp::default(), text: text(row, "text"), cause: text(row, "cause") };
            self.rejections.extend((0..batch.len()).map(rejection));
        }
        Ok(results.into_iter().map(|(_, batch)| batch).collect())
    }
}

fn epoch(positions: std::ops::Range<u64>, end: bool) -> Epoch {
    let clock = Clock { first: positions.start, before: Clock::UNSET, ..Clock::default() };
    Epoch { positions, clock, end, ..Epoch::default() }
}
