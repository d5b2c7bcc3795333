//! The pumps, as lists show them.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::Serialize;
use weir_operators::data::Name;

use super::pumps::Pump;
use super::{Database, SHARED_SESSION};
use crate::Error;
use crate::runtime::Runtime;

/// A pump as it stands.
#[derive(Clone, Debug, Serialize)]
pub struct ListedPump {
    /// Its schema.
    pub app: Name,
    /// Its name within the schema.
    pub name: Name,
    /// Whether it runs.
    pub started: bool,
    /// The id of the query that it shares with the pumps of the same text.
    pub query: Name,
    /// That text.
    pub sql: Arc<str>,
    /// The options that it has or reads, each with its value if it is set.
    pub options: BTreeMap<Name, Option<Name>>,
}

impl Database {
    /// The pumps, in order of creation.
    pub fn list_pumps(&mut self, runtime: &mut Runtime) -> Result<Vec<ListedPump>, Error> {
        // Running no statement enters the scheduled changes that have come due.
        self.execute(runtime, &mut Runtime::send_group, SHARED_SESSION, "", &[])
            .into_iter()
            .try_for_each(|outcome| outcome.map(drop))?;
        let mut texts = HashMap::<u32, Arc<str>>::new();
        let list = |(_, pump): (u32, &Pump)| {
            let template = &self.pumps.templates[&pump.template];
            let read = self.pumps.compiled(pump.template).reads.iter().map(|read| (read.option.clone(), None));
            let set = pump.options.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
            ListedPump {
                app: pump.name.schema.clone(),
                name: pump.name.name.clone(),
                started: pump.started.is_some(),
                query: template.id.clone(),
                sql: texts.entry(pump.template).or_insert_with(|| template.text.as_str().into()).clone(),
                options: read.chain(set).collect(),
            }
        };
        Ok(self.pumps.listed().map(list).collect())
    }

    /// How many pumps share each query, by its id.
    pub fn count_pumps(&self) -> HashMap<Name, usize> {
        let templates = self.pumps.templates.iter().filter(|(_, template)| template.is_listed());
        templates.map(|(&number, template)| (template.id.clone(), self.pumps.members(number).len())).collect()
    }
}
