//! The `aggregate` clause.

use weir_operators::aggregate::{Aggregate, Aggregator, Measure, percent_check};
use weir_operators::data::Value;
use weir_operators::expr::Expr;

use super::Lowering;
use super::arguments::same_name;
use crate::wisdom::ast::{Call, Name};

const AGGREGATES: [(&str, Aggregator); 18] = [
    ("count", Aggregator::CountValues),
    ("sum", Aggregator::FloatSum),
    ("avg", Aggregator::RoundedAvg),
    ("min", Aggregator::Min),
    ("max", Aggregator::Max),
    ("collect", Aggregator::Collect),
    ("first", Aggregator::First),
    ("last", Aggregator::Last),
    ("count_distinct", Aggregator::Distinct),
    ("distinct_count", Aggregator::Distinct),
    ("stddev", Aggregator::SampleDeviation),
    ("stddev_samp", Aggregator::SampleDeviation),
    ("stddev_pop", Aggregator::PopulationDeviation),
    ("variance", Aggregator::SampleVariance),
    ("var_samp", Aggregator::SampleVariance),
    ("var_pop", Aggregator::PopulationVariance),
    ("percentile", Aggregator::Percentile),
    ("median", Aggregator::Percentile),
];

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, items: &[(Call, Name)]) -> Option<Aggregate> {
        let mut names = hashbrown::HashSet::new();
        items.iter().filter(|(_, name)| !names.insert(&name.text)).for_each(|(_, name)| self.twice("result", name));
        self.each(items, |this, (call, name)| this.measure(call, name)).map(Aggregate)
    }

    fn measure(&mut self, call: &Call, name: &Name) -> Option<Measure> {
        let Name { text: called, span } = &call.name;
        let Some((known, function)) = AGGREGATES.into_iter().find(|(known, _)| same_name(known, called)) else {
            let known = AGGREGATES.map(|(known, _)| known);
            return self.report.unknown("aggregate", (called, *span), known, format!("there are {}", known.join(", ")));
        };
        let name = self.result_field(name);
        if known == "count" && call.arguments.is_empty() {
            return Some(Measure::new(name, Aggregator::Count, Expr::Literal(Value::Null)));
        }
        let parameters: &[&str] = if known == "percentile" { &["attr", "percent"] } else { &["attr"] };
        let bound = self.bind(call, parameters, parameters.len())?;
        let argument = self.attribute(bound[0]?);
        let percent = match known {
            "percentile" => Some(self.setting(bound[1]?, percent_check())?),
            "median" => Some(Expr::Literal(50.into())),
            _ => None,
        };
        Some(Measure { percent, ..Measure::new(name, function, argument?) })
    }
}
