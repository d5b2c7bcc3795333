//! `block.group_statistics`: the time-weighted statistics of all partitions together, once each period.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::moments::{History, Moments, measurement};
use super::next_period;
use super::recent::Summary;
use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};
use crate::data::Value;

pub struct GroupStatistics {
    window: Option<i64>,
    period: i64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The number of each partition that has had a value.
    members: BTreeMap<Value, usize>,
    /// The members' levels, then the totals of each two of those, and so on up to a single total.
    tiers: Vec<Vec<Moments>>,
    history: History,
    /// When it last reported, or else when its first value came.
    reported: Option<i64>,
}

impl Group {
    /// Gives a member a level, and returns the total of all levels.
    fn set(&mut self, member: Value, mut total: Moments) -> Moments {
        let next = self.members.len();
        let mut index = *self.members.entry(member).or_insert(next);
        for height in 0.. {
            if height == self.tiers.len() {
                self.tiers.push(Vec::new());
            }
            let tier = &mut self.tiers[height];
            tier.resize(tier.len().max(index + 1), Moments::default());
            tier[index] = total;
            if tier.len() == 1 {
                break;
            }
            total = tier.get(index ^ 1).map_or(total, |sibling| sibling.merge(&total));
            index /= 2;
        }
        total
    }
}

impl Block for GroupStatistics {
    type State = Group;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        let signature = Signature::new("group_statistics").input("value", Kind::Number).window();
        let signature = signature.parameter_or("period", Kind::Duration, 5000).timed().pooled();
        ["minimum", "maximum", "count", "average", "deviation", "variance"]
            .into_iter()
            .fold(signature, Signature::output)
    }

    fn new(parameters: &Parameters<'_>) -> Result<Self, String> {
        Ok(GroupStatistics { window: parameters.get("window")?, period: parameters.get("period")? })
    }

    fn process(&self, group: &mut Group, step: &mut Step<'_>) -> Result<(), String> {
        if let Some(value) = measurement(step)? {
            let level = group.set(step.partition().into(), Moments::of(value));
            group.history.record(step.now(), self.window, Some(level));
            group.reported.get_or_insert(step.now());
        }
        Ok(())
    }

    fn deadline(&self, group: &Group) -> Option<i64> {
        group.reported.map(|reported| next_period(0, self.period, reported))
    }

    fn timer(&self, group: &mut Group, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        group.reported = Some(step.now());
        group.history.record(step.now(), self.window, None);
        if let Some(moments) = group.history.distribution(step.now()) {
            step.output("minimum", moments.minimum);
            step.output("maximum", moments.maximum);
            step.output("count", group.members.len() as i64);
            step.output("average", moments.mean());
            step.output("deviation", moments.variance().sqrt());
            step.output("variance", moments.variance());
        }
        Ok(())
    }

    fn retune(&self, group: &mut Group, now: i64) {
        group.history.resize(now, self.window);
    }
}
