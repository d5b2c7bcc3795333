//! Finds the part of a plan in which candidates can differ, and gives it the clauses that tell them apart.

use std::any::Any;
use std::sync::Arc;

use hashbrown::HashSet;

use super::Candidates;
use super::apart::Apart;
use super::sieve::Sieve;
use crate::clause::{Filter, Junction, Map, Partition, Pass, Select, Ungroup, Update};
use crate::data::Name;
use crate::expr::Expr;
use crate::plan::{Clause, ERRORS, Flow, Graph, Node, Placement, Plan, Query};
use crate::statistics::Statistics;

/// Whom the rows at some point of a flow are for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    Everyone,
    Spans,
    OneEach,
}

fn cast<T: Clause>(clause: &dyn Clause) -> Option<&T> {
    (clause as &dyn Any).downcast_ref()
}

/// Whether what becomes of a row depends on no other row.
fn is_row_by_row(clause: &dyn Clause) -> bool {
    let any = clause as &dyn Any;
    let reshapes = any.is::<Filter>() || any.is::<Map>() || any.is::<Select>();
    reshapes || any.is::<Partition>() || any.is::<Ungroup>() || any.is::<Junction>() || any.is::<Pass>()
}

impl Candidates {
    /// The graph in which the candidates run `plan`, and which takes over from `before`. If there is none, the cause
    /// is also kept as the [obstacle](Candidates::obstacle).
    pub fn graph(&mut self, plan: Plan, before: &Graph) -> Result<Graph, String> {
        let graph = self.rewrite(plan).and_then(|plan| Graph::new(&plan));
        let graph = graph.and_then(|graph| check(&graph, before).map(|()| graph));
        self.obstacle = graph.as_ref().err().cloned();
        graph.map(|graph| Graph { candidates: self.clone(), ..graph })
    }

    /// What differs spreads along streams and variables, so the queries are gone through until nothing more does.
    fn rewrite(&mut self, plan: Plan) -> Result<Plan, String> {
        let mut rewriter = Rewriter { candidates: self, updated: HashSet::new() };
        loop {
            let before = rewriter.extent();
            let queries = plan.queries.iter().map(|query| rewriter.query(query, &plan)).collect::<Result<_, _>>()?;
            let streams = &mut rewriter.candidates.streams;
            for bridge in &plan.bridges {
                if bridge.from.iter().any(|stream| streams.contains(stream)) {
                    streams.extend(bridge.into.iter().map(|tap| tap.stream.clone()));
                }
            }
            if rewriter.extent() == before {
                return Ok(Plan { queries, ..plan });
            }
        }
    }
}

/// Refuses what the graph shows to be common to all candidates, and must not be.
fn check(graph: &Graph, before: &Graph) -> Result<(), String> {
    let keeps_apart = |node: &&Node| node.clause.placement() == Placement::ByPartition;
    let heirs: HashSet<_> = graph.nodes.iter().filter(keeps_apart).map(|node| &node.id).collect();
    if before.nodes.iter().filter(keeps_apart).any(|node| !heirs.contains(&node.id)) {
        return Err("a deployment replaces a query in which each candidate has state".into());
    }
    let differs = |node: &&Node| cast::<Apart>(&*node.clause).is_some() || cast::<Sieve>(&*node.clause).is_some();
    let goes_round = |node: &Node| node.outputs.iter().flatten().any(|edge| graph.fed_by(edge.to)[node.index]);
    // The limits of a cycle are on all that one input causes.
    if graph.nodes.iter().filter(differs).any(|node| graph.units[node.unit].cyclic && goes_round(node)) {
        return Err("a varied variable affects a cycle of streams".into());
    }
    Ok(())
}

struct Rewriter<'a> {
    candidates: &'a mut Candidates,
    /// The variables that candidates update for themselves.
    updated: HashSet<Name>,
}

impl Rewriter<'_> {
    fn extent(&self) -> [usize; 3] {
        [self.candidates.variables.len(), self.candidates.streams.len(), self.updated.len()]
    }

    fn query(&mut self, query: &Query, plan: &Plan) -> Result<Query, String> {
        if query.flow.reads().into_iter().any(|stream| stream == ERRORS) {
            return Err(format!("a query reads {ERRORS}"));
        }
        let (flow, audience) = self.flow(&query.flow)?;
        if audience != Audience::Everyone {
            let is_sql = || plan.streams.iter().any(|stream| stream.app == query.app && stream.any_case);
            if query.lifetime.is_some() || is_sql() {
                return Err("a varied variable affects SQL".into());
            }
            self.candidates.streams.extend(query.into.iter().cloned());
        }
        Ok(Query { flow, ..query.clone() })
    }

    fn flow(&mut self, flow: &Flow) -> Result<(Flow, Audience), String> {
        match flow {
            Flow::Read(stream) | Flow::ReadShared(stream) => {
                let differs = self.candidates.streams.contains(stream);
                Ok((flow.clone(), if differs { Audience::Spans } else { Audience::Everyone }))
            }
            Flow::Apply(clause, inputs) => {
                let (inputs, audiences): (Vec<_>, Vec<_>) =
                    inputs.iter().map(|input| self.flow(input)).collect::<Result<_, _>>()?;
                let joined = audiences.into_iter().reduce(|a, b| if a == b { a } else { Audience::Spans });
                self.apply(clause.clone(), inputs, joined.unwrap_or(Audience::Everyone))
            }
        }
    }

    fn apply(
        &mut self,
        clause: Arc<dyn Clause>,
        inputs: Vec<Flow>,
        audience: Audience,
    ) -> Result<(Flow, Audience), String> {
        let (count, writes) = (self.candidates.count, clause.writes());
        let is_varied = clause.reads().iter().any(|name| self.candidates.variables.contains(name));
        if !is_varied && (audience == Audience::Everyone || is_row_by_row(&*clause)) {
            return Ok((Flow::Apply(clause, inputs), audience));
        }
        if let Some(Filter(condition)) = cast(&*clause).filter(|_| audience != Audience::OneEach) {
            if let Expr::And(pair) = condition {
                let (first, audience) = self.apply(Arc::new(Filter(pair[0].clone())), inputs, audience)?;
                return self.apply(Arc::new(Filter(pair[1].clone())), vec![first], audience);
            }
            let sieve = Sieve::new(condition, count, |expr| reads_any(expr, &self.candidates.variables));
            if let Some(sieve) = sieve.filter(|_| !reads_any(condition, &self.updated)) {
                return Ok((Flow::Apply(Arc::new(sieve), inputs), Audience::Spans));
            }
        }
        if cast::<Statistics>(&*clause).is_some() {
            return Err("a varied variable affects a statistics stream".into());
        }
        if !writes.is_empty() && cast::<Update>(&*clause).is_none() {
            return Err("a varied variable affects an export's properties or an import's subscription".into());
        }
        self.candidates.variables.extend(writes.iter().cloned());
        self.updated.extend(writes);
        self.candidates.run_apart = true;
        Ok((Flow::Apply(Arc::new(Apart { clause, count }), inputs), Audience::OneEach))
    }
}

fn reads_any(expr: &Expr, variables: &HashSet<Name>) -> bool {
    expr.has(|part| matches!(part, Expr::Variable(name, _) if variables.contains(name)))
}
