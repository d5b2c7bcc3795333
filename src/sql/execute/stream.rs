//! `ALTER STREAM`, and the checks on definitions that concern exports and imports.

use weir_operators::data::Value;
use weir_operators::port::Term;

use super::Run;
use crate::catalog::{App, Dialect, StreamDef};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{Object, ObjectName};
use crate::sql::ports;
use crate::sql::syntax::{Assignment, Reference};

impl Run<'_> {
    /// Changes the properties, the subscription or the filter of a stream, all at one position.
    pub(super) fn alter_stream(&mut self, stream: &Reference, assignments: &[Assignment]) -> Outcome<()> {
        let (name, object) = self.database.definitions.find(stream, &self.session.schema())?;
        let stream = object.ports(&App { name: name.schema.clone(), ..App::default() }, &name)?;
        let check = |assignment: &Assignment| term(&name, &stream, assignment).map_err(|it| assignment.place(it));
        let terms: Vec<_> = assignments.iter().map(check).collect::<Outcome<_>>()?;
        self.skipped_rows = true;
        if self.rehearsing {
            return Ok(());
        }
        self.tell()?;
        let ports = self.runtime.wiring()?.terms().ports();
        let settings =
            terms.into_iter().flat_map(|(term, value)| ports.assign(term, &name.full(), Some(value))).collect();
        Ok(self.runtime.change_terms(settings)?)
    }

    /// Checks the options of a stream that is about to be created.
    pub(super) fn check_ports(&self, name: &ObjectName, object: &Object) -> Outcome<()> {
        let mut app = App { name: name.schema.clone(), ..App::default() };
        if object.ports(&app, name)?.export.is_some_and(|export| export.id.is_some()) {
            let others = self.database.definitions.objects.iter().filter(|(other, _)| other.schema == name.schema);
            let stream = |(other, it): (&ObjectName, &Object)| {
                Some(StreamDef { name: other.name.clone(), ..it.ports(&app, other).ok()? })
            };
            app.streams = others.filter_map(stream).collect();
            object.ports(&app, name)?;
        }
        Ok(())
    }

    /// Runs a `CREATE`, unless it closes a cycle. A script is looked at once, as a whole.
    pub(super) fn without_cycles(
        &mut self,
        adds_port: bool,
        create: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let has_port = |object: &Object| object.port_kinds() != (false, false);
        match !self.in_script && (adds_port || self.database.definitions.objects.values().any(has_port)) {
            true => self.atomically(|run| create(run).and_then(|()| run.refuse_cycles())),
            false => create(self),
        }
    }

    /// Fails if the definitions that the runtime has yet to hear of would close a cycle of exports and imports.
    pub(super) fn refuse_cycles(&mut self) -> Outcome<()> {
        let kinds = || self.database.definitions.objects.values().map(Object::port_kinds);
        if !(self.news.restructured && kinds().any(|(exports, _)| exports) && kinds().any(|(_, imports)| imports)) {
            return Ok(());
        }
        let mut catalog = self.runtime.catalog().clone();
        catalog.apps.retain(|app| app.dialect != Dialect::Sql);
        catalog.apps.extend(self.database.apps());
        self.runtime.rehearse(&catalog, |app| self.database.definitions.schemas.contains(app), &[])?;
        Ok(())
    }
}

/// The term that an assignment sets, with its value.
fn term(name: &ObjectName, stream: &StreamDef, assignment: &Assignment) -> Outcome<(Term, Value)> {
    let Some(term) = Term::ALL.into_iter().find(|term| ports::key(&assignment.name) == Some(&term.to_string())) else {
        let fixed = Mistake::unsupported(format!("changing the option `{}`", assignment.name));
        return Err(fixed.hint("ALTER STREAM sets properties, subscription and filter"));
    };
    match (term, &stream.export, &stream.import) {
        (Term::Properties, None, _) => Err(Mistake::new(format!("{name} is not exported"))),
        (Term::Properties, Some(export), _) => {
            export.require_properties().map_err(Mistake::new)?;
            Ok((term, ports::properties(assignment.value.as_deref().unwrap_or("{}"))?.to_value()))
        }
        (_, _, None) => Err(Mistake::new(format!("{name} does not import"))),
        (_, _, Some(import)) => {
            let text = assignment.value.clone().unwrap_or_default().into();
            import.check(term, &text).map(|_| (term, text)).map_err(Mistake::new)
        }
    }
}
