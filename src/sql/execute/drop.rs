//! `DROP`.

use std::collections::BTreeSet;

use weir_operators::control::Setting;

use super::Run;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::ObjectName;
use crate::sql::pumps::setting;
use crate::sql::syntax::{Kind, Reference, Removal};

/// What a `DROP` takes away, besides a schema or a server.
#[derive(Default)]
struct Doomed {
    objects: BTreeSet<ObjectName>,
    pumps: BTreeSet<u32>,
}

impl Run<'_> {
    pub(super) fn find_pump(&self, reference: &Reference) -> Outcome<u32> {
        let (name, pumps) = (reference.within(&self.session.schema()), &self.database.pumps);
        pumps.number(&name).filter(|&number| pumps.kind(number) == Kind::Pump).ok_or_else(|| {
            let known = pumps.listed().map(|(_, pump)| &pump.name);
            self.database.definitions.missing("pump", &name, known).at(reference.span.clone())
        })
    }

    pub(super) fn drop(&mut self, removal: &Removal) -> Outcome<()> {
        let mut doomed = match self.find_doomed(removal) {
            Err(_) if removal.if_exists && !self.exists(removal) => return Ok(()),
            found => found.map_err(|mistake| mistake.at(removal.name.span.clone()))?,
        };
        let named = removal.name.within(&self.session.schema());
        let (pumps, mut open) = (&self.database.pumps, Vec::from_iter(doomed.objects.clone()));
        while let Some(object) = open.pop() {
            let users = || pumps.users(&object).map(|(template, _)| template);
            let own = pumps.number(&object).filter(|&number| pumps.kind(number) == Kind::Materialized);
            doomed.pumps.extend(users().flat_map(|template| pumps.members(template)).chain(own));
            let retaining = users().filter_map(|template| Some(pumps.templates[&template].view.as_ref()?.name.clone()));
            open.extend(retaining.chain(self.views_on(&object)).filter(|view| doomed.objects.insert(view.clone())));
        }
        let is_holder = matches!(removal.kind, Kind::Schema | Kind::Server);
        let other_object = doomed.objects.iter().find(|object| is_holder || **object != named);
        let pump = doomed
            .pumps
            .iter()
            .find(|&&number| removal.kind != Kind::Pump && pumps.kind(number) == Kind::Pump)
            .map(|number| &self.database.pumps.all[number].name);
        if let Some(dependant) = other_object.or(pump).filter(|_| !removal.cascade) {
            let mistake = Mistake::new(format!(
                "the {} {} cannot be dropped: {dependant} depends on it",
                removal.kind, removal.name.name
            ));
            return Err(mistake.hint("add CASCADE to drop that too").at(removal.name.span.clone()));
        }
        self.remove_pumps(&doomed.pumps.into_iter().collect::<Vec<_>>());
        let definitions = &mut self.database.definitions;
        for (name, object) in doomed.objects.iter().filter_map(|name| definitions.objects.remove_entry(name)) {
            self.news.forgotten.extend((object.kind == Kind::Table).then(|| object.variable(&name)));
        }
        match removal.kind {
            Kind::Schema => definitions.schemas.retain(|schema| *schema != removal.name.name),
            Kind::Server => _ = definitions.servers.remove(&removal.name.name),
            _ => {}
        }
        self.news.restructured |= removal.kind != Kind::Pump;
        Ok(())
    }

    fn exists(&self, Removal { kind, name, .. }: &Removal) -> bool {
        let is_object = !matches!(kind, Kind::Schema | Kind::Server | Kind::Pump);
        is_object && self.database.definitions.objects.contains_key(&name.within(&self.session.schema()))
    }

    /// What a `DROP` names, or what the schema or server that it names holds.
    fn find_doomed(&self, Removal { kind, name, .. }: &Removal) -> Outcome<Doomed> {
        let (definitions, mut doomed) = (&self.database.definitions, Doomed::default());
        match kind {
            Kind::Pump => doomed.pumps.extend([self.find_pump(name)?]),
            Kind::Schema => {
                definitions.check_schema(&name.name)?;
                doomed.objects.extend(definitions.objects.keys().filter(|object| object.schema == name.name).cloned());
                doomed.pumps.extend(
                    self.database
                        .pumps
                        .all
                        .iter()
                        .filter(|(_, pump)| pump.name.schema == name.name)
                        .map(|(number, _)| number),
                );
            }
            Kind::Server if definitions.servers.contains_key(&name.name) => {
                doomed.objects.extend(self.streams_on(&name.name))
            }
            Kind::Server => return Err(Mistake::new(format!("there is no server {} that was created", name.name))),
            _ => match definitions.find(name, &self.session.schema())? {
                (found, object) if object.kind == *kind || (object.kind, *kind) == (Kind::Materialized, Kind::View) => {
                    doomed.objects.extend([found])
                }
                (found, object) => {
                    let mistake = Mistake::new(format!("{found} is a {}", object.kind));
                    return Err(mistake.hint(format!("write DROP {}", object.kind.keywords())));
                }
            },
        }
        Ok(doomed)
    }

    /// Stops and removes pumps, at one position.
    pub(super) fn remove_pumps(&mut self, numbers: &[u32]) {
        if !numbers.is_empty() {
            self.database.history.begin();
            let settings = self.take_out(numbers);
            self.news.changes.extend((!settings.is_empty()).then_some((None, settings)));
        }
    }

    /// Removes pumps from the database, and returns the settings that stop them and free their variables.
    pub(super) fn take_out(&mut self, numbers: &[u32]) -> Vec<Setting> {
        self.announce_stop(numbers, None);
        let mut settings = Vec::new();
        for &number in numbers {
            let pumps = &self.database.pumps;
            let (pump, compiled) = (&pumps.all[&number], pumps.compiled(pumps.all[&number].template));
            let variables = compiled.reads.iter().map(|read| &read.variable).chain([&compiled.lifetime]);
            settings.extend(
                variables.chain(&compiled.started_at).chain(&compiled.stopping).map(|name| setting(name, number, None)),
            );
            if pumps.templates[&pump.template].watch.is_none() {
                self.database.history.note(self.runtime.now(Some(&pump.name.schema)), &pump.name, "DROP", None);
            }
            if let Some(template) = self.database.pumps.remove(number) {
                self.news.forgotten.push(template.prefix());
                self.news.restructured = true;
            }
        }
        settings
    }
}
