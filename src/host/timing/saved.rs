//! Held events in a form that no longer refers to the chunks in which they came.

use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use weir_operators::data::{Batch, Lines, Name, Value};

use super::Timing;
use super::lane::Lane;
use crate::runtime::Part;

/// The events that wait for their time, as a checkpoint has them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedTiming {
    /// The lanes. An event is its place in `groups`.
    lanes: Vec<Lane<(usize, u32)>>,
    groups: Vec<Group>,
    late: u64,
}

/// Events of one stream from one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Group {
    stream: Name,
    file: Option<Name>,
    lines: Vec<u64>,
    events: Vec<Value>,
}

impl Group {
    /// No events, for those of `part`.
    pub fn new(part: &Part) -> Group {
        let file = part.origin.as_ref().map(|(file, _)| file.clone());
        Group { stream: part.stream.clone(), file, lines: Vec::new(), events: Vec::new() }
    }

    /// Copies an event, and returns its row.
    pub fn push(&mut self, part: &Part, row: u32) -> u32 {
        let (batch, row) = (&part.batch, row as usize);
        self.events.push(batch.rest.as_ref().map_or_else(|| batch.row(row).fields.into(), |rest| rest.object(row)));
        self.lines.extend(part.origin.as_ref().map(|(_, lines)| lines.get(row)));
        self.events.len() as u32 - 1
    }

    pub fn into_part(self) -> Arc<Part> {
        let origin = self.file.map(|file| (file, Lines { first: 0, offsets: Some(self.lines.into()) }));
        let batch = Batch::new(self.events.len(), Vec::new(), Some(self.events.into()));
        Arc::new(Part { origin, ..Part::new(self.stream, batch) })
    }
}

impl From<Timing> for SavedTiming {
    fn from(Timing { lanes, late, .. }: Timing) -> SavedTiming {
        let (mut groups, mut index) = (Vec::new(), HashMap::new());
        let mut save = |(part, row): (Arc<Part>, u32)| {
            let key = (part.stream.clone(), part.origin.as_ref().map(|(file, _)| file.clone()));
            let group = *index.entry(key).or_insert_with(|| {
                groups.push(Group::new(&part));
                groups.len() - 1
            });
            (group, groups[group].push(&part, row))
        };
        let lanes = lanes.into_iter().map(|lane| lane.map(&mut save)).collect();
        SavedTiming { lanes, groups, late }
    }
}

impl TryFrom<SavedTiming> for Timing {
    type Error = &'static str;

    fn try_from(SavedTiming { lanes, groups, late }: SavedTiming) -> Result<Timing, Self::Error> {
        let has = |&(group, row): &(usize, u32)| {
            let whole = |group: &&Group| group.file.is_none() || group.lines.len() == group.events.len();
            groups.get(group).filter(whole).is_some_and(|group| (row as usize) < group.events.len())
        };
        if !lanes.iter().flat_map(|lane| &lane.held).all(|held| has(&held.row)) {
            return Err("it lacks some of the events that wait for their time");
        }
        let parts: Vec<_> = groups.into_iter().map(Group::into_part).collect();
        let lanes = lanes.into_iter().map(|lane| lane.map(|(group, row)| (parts[group].clone(), row))).collect();
        Ok(Timing { lanes, late, routes: HashMap::new() })
    }
}
