//! What the pumps that read a foreign stream ask of its source.

use weir_operators::data::Name;

use super::Database;
use super::objects::{Foreign, ObjectName};
use super::syntax::fold;
use super::template::Compiled;

impl Foreign {
    /// The variable in `PARTITIONS '$(name)'`.
    fn partitions_variable(&self) -> Option<Name> {
        let (_, value) = self.sources.first()?.iter().find(|(key, _)| key.eq_ignore_ascii_case("partitions"))?;
        let name = value.trim().strip_prefix("$(")?.strip_suffix(')')?.trim();
        Some(name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).map_or_else(|| fold(name), Name::from))
    }
}

impl Database {
    fn partitions_variable(&self, stream: &ObjectName) -> Option<Name> {
        self.definitions.objects.get(stream)?.foreign.as_ref()?.partitions_variable()
    }

    /// Whether a variable says which partitions are read for a query.
    pub(super) fn steers_source(&self, query: &Compiled, variable: &str) -> bool {
        query.sources.iter().any(|stream| self.partitions_variable(stream).is_some_and(|name| name == variable))
    }

    /// For each started pump that reads a foreign stream, its value of the variable that gives the partitions.
    pub fn started_readers(&self, schema: &str, stream: &str) -> impl Iterator<Item = Option<&Name>> + use<'_> {
        let stream = ObjectName { schema: schema.into(), name: stream.into() };
        let variable = self.partitions_variable(&stream);
        let templates = self.pumps.users(&stream).filter(move |(_, query)| query.sources.contains(&stream));
        let pumps = templates.flat_map(|(template, _)| self.pumps.members(template)).map(|pump| &self.pumps.all[&pump]);
        pumps.filter(|pump| pump.started.is_some()).map(move |pump| pump.option(variable.as_ref()?))
    }
}
