//! Adding, replacing and removing apps while the others run. Everything is checked before anything changes.

use std::collections::BTreeSet;

use hashbrown::HashSet;
use weir_operators::clause::Check;
use weir_operators::data::{Name, inside};
use weir_operators::dataflow::Save;
use weir_operators::plan::{Graph, Node};

use super::Host;
use super::ports::short_name;
use crate::Error;
use crate::catalog::{App, Dialect};
use crate::diagnostic::Diagnostic;
use crate::runtime::heirs;

impl Host {
    /// Adds an app, or replaces the one with its name. A replacement that would discard state is refused unless it is
    /// forced.
    pub fn deploy(&mut self, app: App, force: bool) -> Result<(), Error> {
        let Some(old) = self.runtime.catalog().app(&app.name).cloned() else { return self.add(vec![app]) };
        self.check_replacement(&old, &app, force)?;
        Ok(self.runtime.deploy(app)?)
    }

    /// Adds apps with new names, unless they close a cycle.
    pub(super) fn add(&mut self, apps: Vec<App>) -> Result<(), Error> {
        let relays = apps.iter().filter(|app| {
            app.streams.iter().any(|it| it.import.is_some()) && app.streams.iter().any(|it| it.export.is_some())
        });
        let relays: HashSet<_> = relays.map(|app| app.name.clone()).collect();
        if !relays.is_empty() {
            let mut catalog = self.runtime.catalog().clone();
            catalog.apps.extend(apps.iter().cloned());
            let values: Vec<_> = apps.iter().flat_map(|app| app.first_values(&App::default())).collect();
            self.runtime.rehearse(&catalog, |name| relays.contains(name), &values)?;
        }
        Ok(apps.into_iter().try_for_each(|app| self.runtime.deploy(app))?)
    }

    /// Removes an app, with its state, its variables and its terms.
    pub fn undeploy(&mut self, name: &str) -> Result<(), Error> {
        let app = self.runtime.catalog().find_app(name)?;
        self.check_removal(app, &App::default())?;
        let name = app.name.clone();
        self.release(Some(&name))?;
        Ok(self.runtime.undeploy(&name)?)
    }

    /// Refuses to remove a schema, or a stream that another app uses and that `new` lacks.
    fn check_removal(&self, old: &App, new: &App) -> Result<(), Error> {
        if old.dialect == Dialect::Sql {
            return Err(Diagnostic::error(format!("`{}` is a SQL schema", old.name))
                .hint("change or drop it in SQL")
                .into());
        }
        let streams = |app: &App| app.streams.iter().map(|stream| old.full_name(&stream.name)).collect::<HashSet<_>>();
        let gone = &streams(old) - &streams(new);
        for query in self.runtime.catalog().apps.iter().filter(|app| app.name != old.name).flat_map(|app| &app.queries)
        {
            if let Some(stream) =
                query.flow.reads().into_iter().chain(&query.into).find(|stream| gone.contains(*stream))
            {
                return Err(Error::refused(format!("`{stream}` cannot go: `{}` uses it", query.app)));
            }
        }
        Ok(())
    }

    fn check_replacement(&mut self, old: &App, new: &App, force: bool) -> Result<(), Error> {
        self.check_removal(old, new)?;
        let before = self.runtime.graph()?.clone();
        let mut losses = self.check_variables(old, new)?;
        let plan = self.runtime.rehearse(
            &self.runtime.catalog().with(new.clone()),
            |name| *name == new.name,
            &new.first_values(old),
        )?;
        losses.extend(self.check_state(old, new, &before, &Graph::new(&plan).map_err(Error::refused)?)?);
        if losses.is_empty() {
            return Ok(());
        }
        let (name, losses) = (&old.name, losses.join("; "));
        if !force {
            let refusal = Diagnostic::error(format!("replacing `{name}` would discard state: {losses}"));
            return Err(refusal.hint("force the deployment if that is meant").into());
        }
        self.warnings.push(Diagnostic::warning(format!("replacing `{name}` discarded state: {losses}")));
        Ok(())
    }

    /// Refuses kept values that the new readers cannot use. Returns the values that are lost.
    fn check_variables(&mut self, old: &App, new: &App) -> Result<Vec<String>, Error> {
        let mut losses = Vec::new();
        for (before, after) in new.variables.iter().filter_map(|after| Some((old.variable(&after.name)?, after))) {
            if before.key == after.key && after.checks.is_empty() {
                continue;
            }
            let name = old.full_name(&after.name);
            let settings = self.runtime.values(&name)?;
            let scheduled =
                self.runtime.scheduled(Some(&old.name)).map(|(_, setting)| setting).filter(|it| it.variable == name);
            let mut values = settings.iter().chain(scheduled).filter_map(|setting| setting.value.as_ref());
            if before.key == after.key {
                let hint = "a replacement keeps the values of variables: set it first, or give it another name";
                let verdict = values.try_for_each(|value| Check::all(&after.checks, &after.name, value));
                verdict.map_err(|cause| Diagnostic::error(cause).hint(hint))?;
            } else if values.any(|value| *value != before.initial) {
                losses.push(format!("the values of `{}`, whose key changes", after.name));
            }
        }
        Ok(losses)
    }

    /// Refuses state that its heir fails to read. Returns the state that has no heir, or lacks what its heir reads.
    fn check_state(&mut self, old: &App, new: &App, before: &Graph, after: &Graph) -> Result<Vec<String>, Error> {
        let successors = old.successors(new);
        let nodes: Vec<_> =
            heirs(before, after, &successors).into_iter().filter(|(node, _)| node.app == old.name).collect();
        let ids = nodes.iter().map(|(node, _)| node.id.clone()).collect();
        let states = self.runtime.flush_and_save(Save::Nodes(ids))?.wait()?.states;
        let describe =
            |node: &Node| format!("`{}` in the query {}", node.clause.describe(), short_name(&old.name, &node.owner));
        let mut losses = Vec::new();
        for (node, heir) in nodes {
            let Some(state) = states.get(&node.id).filter(|state| !state.bytes.is_empty()) else { continue };
            let keys = state.own_keys().count();
            let held = || format!("{} ({keys} key{})", describe(node), if keys == 1 { "" } else { "s" });
            let Some(heir) = heir else {
                losses.extend((keys > 0).then(held));
                continue;
            };
            let unkept = unkept(node, heir).filter(|_| keys > 0);
            losses.extend(unkept.map(|fields| format!("the events in {} were kept without {fields}", held())));
            let mut trial = heir.clause.clone().start();
            let restored = state.keys().try_for_each(|key| trial.restore(state.layout.version, key?));
            restored.map_err(|cause| {
                Error::refused(format!("the state of {} cannot be migrated: {cause}", describe(node)))
            })?;
        }
        Ok(losses)
    }
}

/// The fields that `heir` would read of the events that `node` has kept, and that `node` had no use for.
fn unkept(node: &Node, heir: &Node) -> Option<String> {
    let mut fields = BTreeSet::new();
    for (port, had) in node.needs.iter().enumerate().filter(|(_, had)| !had.all) {
        let (mut wanted, before, after) =
            (heir.clause.kept(port, &heir.needs_after), &node.shapes[port], &heir.shapes[port]);
        if wanted.all && after.open {
            return Some("the fields that nothing read".into());
        }
        wanted.fields.extend(after.names.iter().filter(|_| wanted.all).cloned());
        let was_kept = |name: &Name| had.fields.iter().any(|own| own == name || inside(name, own).is_some());
        // One that only the new text assigns is not lost: the events never had it.
        let was_there = |name: &Name| before.names.contains(name) || before.open && !after.names.contains(name);
        fields.extend(wanted.fields.into_iter().filter(|name| was_there(name) && !was_kept(name)));
    }
    (!fields.is_empty()).then(|| fields.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", "))
}
