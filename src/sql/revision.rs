//! The statements that take a database from one version of a script to the next.
//!
//! Whatever both versions define alike is left as it is, with its state. The pumps that exist keep their options, and
//! run or stand still as they did, whatever the new version says: stored values win.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use weir_operators::data::Name;

use super::Database;
use super::objects::{DEFAULT_SCHEMA, ObjectName, quoted};
use super::pumps::Pump;
use super::syntax::{self, Creation, Kind, Statement, Text};

/// A statement of a script, with the schema in which it runs.
struct Written<'a> {
    schema: Name,
    text: Text<'a>,
    statement: Statement<'a>,
}

impl Written<'_> {
    /// What is the same for two statements that differ only in layout.
    fn essence(&self) -> (Name, String) {
        (self.schema.clone(), self.text.normalized())
    }

    fn creates(&self) -> Option<(Kind, ObjectName)> {
        let Statement::Create(Creation { kind, name, .. }) = &self.statement else { return None };
        let is_global = matches!(kind, Kind::Schema | Kind::Server);
        Some((*kind, name.within(&if is_global { Name::default() } else { self.schema.clone() })))
    }
}

fn read(script: &str) -> Vec<Written<'_>> {
    let mut schema = Name::new_static(DEFAULT_SCHEMA);
    let read = |text| {
        let statement = syntax::parse(text, &[]).ok()?;
        if let Statement::SetSchema(name) = &statement {
            schema = name.clone();
        }
        Some(Written { schema: schema.clone(), text, statement })
    };
    syntax::statements(script).filter_map(read).collect()
}

impl Database {
    /// The statements that make this database, which has run the script `old`, agree with `new`. `fresh` has run `new`
    /// from nothing.
    pub fn revise_script(&self, old: &str, new: &str, fresh: &Database) -> Vec<String> {
        let (before, after) = (read(old), read(new));
        let unchanged: HashSet<_> = before.iter().map(Written::essence).collect();
        let changed = after.iter().filter(|written| !unchanged.contains(&written.essence()));
        let changed: Vec<_> = changed.filter_map(Written::creates).collect();
        let removed = before.iter().rev().filter_map(Written::creates);
        let removed = removed.filter(|(kind, name)| self.has(*kind, name) && !fresh.has(*kind, name));
        let (dead_pumps, dead_objects): (Vec<_>, Vec<_>) = removed.partition(|(kind, _)| *kind == Kind::Pump);
        let drop = |(kind, name): &(Kind, ObjectName)| format!("DROP {} {}", kind.keywords(), name.quoted());

        let mut statements = vec![format!("SET SCHEMA '{DEFAULT_SCHEMA}'")];
        let mut pumps = self.pumps_in_the_way(&changed);
        statements.extend(pumps.keys().map(|name| format!("ALTER PUMP {} STOP", name.quoted())));
        statements.extend(dead_pumps.iter().map(drop));
        dead_pumps.iter().for_each(|(_, name)| _ = pumps.remove(name));
        let remade: BTreeSet<_> = changed.iter().map(|(_, name)| name).collect();
        for written in &after {
            let is_new = !unchanged.contains(&written.essence());
            statements.extend(match &written.statement {
                Statement::Create(Creation { kind, name, .. }) if is_new => Some(format!(
                    "CREATE OR REPLACE {} {}",
                    kind.keywords(),
                    &new[name.span.start..written.text.span().end]
                )),
                Statement::SetSchema(_) | Statement::AlterSession(_) => Some(written.text.text.into()),
                Statement::Insert(rows) if remade.contains(&rows.target.within(&written.schema)) => {
                    Some(written.text.text.into())
                }
                Statement::AlterPump(_, _, None) | Statement::Begin | Statement::Commit | Statement::Rollback => None,
                _ => is_new.then(|| written.text.text.into()),
            });
            // A pump is ready before any later statement gives it rows.
            if let Some((_, name)) = written.creates().filter(|(kind, _)| is_new && *kind == Kind::Pump) {
                pumps.remove(&name);
                statements.extend(settle(fresh.pump(&name), self.pump(&name)));
            }
        }
        statements.extend(dead_objects.iter().map(drop));
        statements.extend(pumps.into_values().flat_map(|pump| settle(None, Some(pump))));
        statements.extend(self.new_options(&after, &remade, fresh));
        statements
    }

    fn pump(&self, name: &ObjectName) -> Option<&Pump> {
        self.pumps.all.get(&self.pumps.number(name)?)
    }

    fn has(&self, kind: Kind, name: &ObjectName) -> bool {
        match kind {
            Kind::Schema => self.definitions.schemas.contains(&name.name),
            Kind::Server => self.definitions.servers.contains_key(&name.name),
            Kind::Pump => self.pump(name).is_some(),
            _ => self.definitions.objects.contains_key(name),
        }
    }

    /// The running pumps that use streams and tables which are to be replaced.
    fn pumps_in_the_way(&self, changed: &[(Kind, ObjectName)]) -> BTreeMap<ObjectName, &Pump> {
        let objects = changed.iter().filter(|(kind, _)| !matches!(kind, Kind::Pump | Kind::View));
        let templates = objects.flat_map(|(_, name)| self.pumps.users(name)).map(|(template, _)| template);
        let pumps = templates.flat_map(|template| self.pumps.members(template)).map(|number| &self.pumps.all[&number]);
        pumps.filter(|pump| pump.started.is_some()).map(|pump| (pump.name.clone(), pump)).collect()
    }

    /// Sets the options that the script now gives to pumps which it has not changed, and which have no value yet.
    fn new_options(&self, script: &[Written<'_>], remade: &BTreeSet<&ObjectName>, fresh: &Database) -> Vec<String> {
        let kept = script.iter().filter_map(Written::creates).filter(|(_, name)| !remade.contains(name));
        let lacking = |(_, name): (Kind, ObjectName)| {
            let (stored, written) = (self.pump(&name)?, fresh.pump(&name)?);
            set_options(&name, written.options.iter().filter(|(option, _)| stored.option(option).is_none()))
        };
        kept.filter_map(lacking).collect()
    }
}

/// Gives a pump its options and starts or stops it: as it is `stored`, and for the rest as it is `written`.
fn settle(written: Option<&Pump>, stored: Option<&Pump>) -> Vec<String> {
    let Some(pump) = stored.or(written) else { return Vec::new() };
    let options: BTreeMap<_, _> = written.into_iter().chain(stored).flat_map(|pump| pump.options.clone()).collect();
    let state = format!("ALTER PUMP {} {}", pump.name.quoted(), if pump.started.is_some() { "START" } else { "STOP" });
    set_options(&pump.name, &Vec::from_iter(options)).into_iter().chain([state]).collect()
}

fn set_options<'a>(pump: &ObjectName, options: impl IntoIterator<Item = &'a (Name, Name)>) -> Option<String> {
    let options =
        options.into_iter().map(|(name, value)| format!("{} = '{}'", quoted(name), value.replace('\'', "''")));
    let options: Vec<_> = options.collect();
    (!options.is_empty()).then(|| format!("ALTER PUMP {} SET {}", pump.quoted(), options.join(", ")))
}
