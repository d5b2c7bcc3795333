//! The history of changes to pumps, which the system view `CHANGES` shows.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_operators::control::Setting;
use weir_operators::data::Name;

use super::objects::ObjectName;
use super::pumps::setting;
use super::syntax::Alteration;

/// How many entries the history keeps.
const LENGTH: usize = 100_000;

/// The latest changes to pumps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    entries: Entries,
    /// The number of the latest change. All that takes effect at one position is one change.
    change: i64,
    /// The options that the statements being run have set, each with its time if it has one.
    #[serde(skip)]
    pub assignments: Vec<(Option<i64>, Setting)>,
}

/// Something that happened to a pump.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The number of the change that it was part of.
    pub change: i64,
    /// The time on the clock.
    pub time: Option<i64>,
    /// The pump.
    pub pump: ObjectName,
    /// What happened.
    pub action: Name,
    /// The option that was set, and its value.
    pub option: Option<(Name, Option<Name>)>,
}

/// Entries in postcard's encoding, which takes a quarter of the room. They are seldom read.
#[derive(Clone, Debug, Default)]
struct Entries {
    /// [`LENGTH`] entries, or none.
    older: Vec<u8>,
    newer: Vec<u8>,
    /// How many entries `newer` has.
    count: usize,
}

impl Entries {
    fn push(&mut self, entry: &Entry) {
        if self.count == LENGTH {
            (self.older, self.count) = (std::mem::take(&mut self.newer), 0);
        }
        self.newer = postcard::to_extend(entry, std::mem::take(&mut self.newer)).expect("a vector takes any entry");
        self.count += 1;
    }

    /// The last [`LENGTH`] entries, oldest first.
    fn decode(&self) -> Vec<Entry> {
        fn all(bytes: &[u8]) -> impl Iterator<Item = Entry> {
            let next = |bytes| postcard::take_from_bytes(bytes).ok();
            std::iter::successors(next(bytes), move |(_, rest)| next(rest)).map(|(entry, _)| entry)
        }
        all(&self.older).skip(self.count).chain(all(&self.newer)).collect()
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.decode().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Entries, D::Error> {
        let mut entries = Entries::default();
        Vec::deserialize(deserializer)?.iter().for_each(|entry| entries.push(entry));
        Ok(entries)
    }
}

impl History {
    /// The entries, oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        self.entries.decode()
    }

    /// Begins a new change.
    pub fn begin(&mut self) {
        self.change += 1;
    }

    /// Notes that something happened to a pump when the clock showed `time`.
    pub fn note(
        &mut self,
        time: Option<i64>,
        pump: &ObjectName,
        action: &'static str,
        option: Option<(Name, Option<Name>)>,
    ) {
        self.entries.push(&Entry {
            change: self.change,
            time,
            pump: pump.clone(),
            action: Name::new_static(action),
            option,
        });
    }

    /// Notes the options that an alteration sets, now or `at` a later time.
    pub fn note_assignments(&mut self, at: Option<i64>, pump: &ObjectName, alteration: &Alteration) {
        let Alteration::Set(all) = alteration else { return };
        let variable = |name| crate::catalog::full_name(&pump.full(), name);
        let settings = all.iter().map(|one| setting(&variable(&one.name), 0, one.value.clone().map(Into::into)));
        self.assignments.extend(settings.map(|setting| (at, setting)));
    }

    /// Notes an alteration.
    pub fn note_alteration(&mut self, time: Option<i64>, pump: &ObjectName, alteration: &Alteration) {
        match alteration {
            Alteration::Start => self.note(time, pump, "START", None),
            Alteration::Stop => self.note(time, pump, "STOP", None),
            Alteration::Set(all) => {
                all.iter().for_each(|one| self.note(time, pump, "SET", Some((one.name.clone(), one.value.clone()))))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_latest_entries_also_after_saving() {
        let (mut history, pump) = (History::default(), ObjectName { schema: "S".into(), name: "P".into() });
        let last = 2 * LENGTH as i64 + 6;
        (0..=last).for_each(|time| history.note(Some(time), &pump, "START", None));
        let restored: History = postcard::from_bytes(&postcard::to_stdvec(&history).unwrap()).unwrap();
        assert!(restored.entries().into_iter().map(|entry| entry.time).eq((LENGTH as i64 + 7..=last).map(Some)));
    }
}
