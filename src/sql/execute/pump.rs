//! Creates pumps, and makes their queries again when what they read is replaced.

use weir_operators::data::Name;

use super::Run;
use crate::sql::continuity::unfit_kinds;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{ObjectName, OptionList};
use crate::sql::pumps::Pump;
use crate::sql::session::Reply;
use crate::sql::syntax::{Alteration, Conflict, Creation, Kind, Text, as_option};
use crate::sql::template::{Compiled, Template};

impl Run<'_> {
    /// `CREATE PUMP`. If another pump has the same text, this only sets variables.
    pub(super) fn create_pump(&mut self, creation: Creation<'_>) -> Outcome<()> {
        let name = creation.name.within(&self.session.schema());
        self.check_schema(&name.schema).map_err(|mistake| mistake.at(creation.name.span.clone()))?;
        let old = self.database.pumps.number(&name);
        if !self.may_create(&creation, old.map(|old| self.database.pumps.kind(old)), &name)? {
            return Ok(());
        }
        super::alter::check_names(&creation.options)?;
        let (schema, now) =
            (self.session.schema.clone().unwrap_or_else(|| name.schema.clone()), self.now(&name.schema));
        let known = self.database.pumps.template_for(&name.schema, &schema, creation.body);
        let number = self.database.last_number.saturating_add(1);
        let new = known
            .is_none()
            .then(|| self.new_template(template(&name, number, schema, creation.body), creation.body, old))
            .transpose()?;
        let mut pump = Pump {
            name,
            template: known.unwrap_or(number),
            options: Vec::new(),
            started: None,
            description: creation.description,
        };
        let alterations = [Some(Alteration::Set(creation.options)), creation.started.then_some(Alteration::Start)];
        alterations.iter().flatten().for_each(|alteration| pump.alter(alteration, now.unwrap_or(0)));
        let name = pump.name.clone();
        self.add_pump(pump, new, old)?;
        self.database.history.note(now, &name, "CREATE", None);
        for alteration in alterations.iter().flatten() {
            self.database.history.note_alteration(now, &name, alteration);
            if self.runtime.reports_changes() {
                self.database.history.note_assignments(None, &name, alteration);
            }
            self.advise(&[number], alteration);
        }
        Ok(())
    }

    /// A bare `SELECT STREAM`: a pump that has the session's variables as they are now, and runs until it is cancelled.
    pub(super) fn watch(&mut self, text: Text<'_>, app: Name) -> Outcome<Reply> {
        let number = self.database.last_number.saturating_add(1);
        let name = ObjectName { schema: app, name: format!("_query_{number}").into() };
        let watch = Some((self.name.clone(), name.name.clone()));
        let (template, compiled) =
            self.new_template(Template { watch, ..template(&name, number, self.session.schema(), text) }, text, None)?;
        let parameters = self
            .parameters
            .iter()
            .zip(1..)
            .filter_map(|(value, number): (_, u32)| Some((number.to_string().into(), as_option(value)?)));
        let options: OptionList = self.session.variables.clone().into_iter().chain(parameters).collect();
        let reply = Reply {
            columns: compiled.columns.clone(),
            stream: compiled.query.into.first().cloned(),
            ..Reply::tagged("SELECT")
        };
        let started = Some(self.now(&name.schema).unwrap_or(0));
        self.add_pump(
            Pump { name, template: number, options, started, description: None },
            Some((template, compiled)),
            None,
        )?;
        Ok(reply)
    }

    /// Compiles a template for a pump that takes the place of the `old` one.
    pub(super) fn new_template(
        &self,
        template: Template,
        text: Text<'_>,
        old: Option<u32>,
    ) -> Outcome<(Template, Compiled)> {
        let (compiled, pumps) = (template.compile(self.database, text)?, &self.database.pumps);
        let leaving = old.map(|old| pumps.all[&old].template).filter(|&template| pumps.members(template).len() == 1);
        self.check_flow(&compiled, leaving)?;
        Ok((template, compiled))
    }

    /// Refuses a query whose rows would come back to it, or that would read and write one foreign stream.
    fn check_flow(&self, compiled: &Compiled, ignored: Option<u32>) -> Outcome<()> {
        if let Some(stream) = self.database.pumps.cycle(compiled, ignored) {
            return Err(Mistake::new(format!("the pump would close a cycle: its rows would come back to {stream}")));
        }
        let reads = compiled.sources.iter().map(|source| (source, true));
        reads
            .chain(compiled.target.iter().map(|(target, _)| (target, false)))
            .try_for_each(|(name, reads)| self.check_direction(name, reads))
    }

    /// Refuses to read a foreign stream that is written, or to write one that is read.
    pub(super) fn check_direction(&self, name: &ObjectName, reads: bool) -> Outcome<()> {
        let foreign = self.database.definitions.objects.get(name).filter(|object| object.foreign.is_some());
        match foreign.map(|object| self.database.traffic(name, object)) {
            Some((is_read, is_written)) if if reads { is_written } else { is_read } => {
                Err(Mistake::new(format!("the foreign stream {name} would be both read and written"))
                    .hint("define one for each direction"))
            }
            _ => Ok(()),
        }
    }

    /// Adds a pump, with its template if that is `new`, at the position at which the `old` one goes.
    pub(super) fn add_pump(&mut self, pump: Pump, new: Option<(Template, Compiled)>, old: Option<u32>) -> Outcome<()> {
        let (number, mut settings) = (self.database.last_number.saturating_add(1), Vec::new());
        let compiled =
            new.as_ref().map_or_else(|| &**self.database.pumps.compiled(pump.template), |(_, compiled)| compiled);
        pump.settings((number, compiled), |_| true, true, &mut settings).map_err(Mistake::new)?;
        settings.retain(|setting| setting.value.is_some());
        self.next_number()?;
        self.ensure_schema(&pump.name.schema);
        self.database.pumps.add(number, pump);
        let target = new.and_then(|(template, compiled)| {
            let target = compiled.target.clone();
            self.database.pumps.templates.insert(number, template);
            self.database.pumps.install(number, compiled);
            self.news.restructured = true;
            target
        });
        self.database.history.begin();
        settings.extend(old.map(|old| self.take_out(&[old])).unwrap_or_default());
        self.news.changes.push((None, settings));
        target.filter(|(_, own_time)| *own_time).map_or(Ok(()), |(target, _)| self.give_own_time(&target))
    }

    /// Notes that the rows of a stream have times of their own, which its readers must now go by.
    pub(super) fn give_own_time(&mut self, name: &ObjectName) -> Outcome<()> {
        let mut open = vec![name.clone()];
        while let Some(name) = open.pop() {
            let stream = self.database.definitions.objects.get_mut(&name);
            let Some(stream) = stream.filter(|stream| !stream.own_time && stream.kind != Kind::Table) else { continue };
            (stream.own_time, self.news.restructured) = (true, true);
            open.extend(self.recompile_users(&name)?);
        }
        Ok(())
    }

    /// Compiles again the templates that name an object. Returns the streams to which they give times of their own.
    pub(super) fn recompile_users(&mut self, object: &ObjectName) -> Outcome<Vec<ObjectName>> {
        let mut own_times = Vec::new();
        for number in self.database.pumps.users(object).map(|(number, _)| number).collect::<Vec<_>>() {
            let (pumps, mut settings) = (&self.database.pumps, Vec::new());
            let blame =
                |member: u32| move |mistake: Mistake| mistake.within(format!("pump {}", pumps.all[&member].name));
            let (template, first) = (&pumps.templates[&number], pumps.members(number).next().unwrap_or(number));
            let compiled = template.compile(self.database, Text::new(&template.text)).map_err(blame(first))?;
            self.check_flow(&compiled, Some(number)).map_err(blame(first))?;
            for member in pumps.members(number) {
                pumps.all[&member]
                    .settings((member, &compiled), |_| true, true, &mut settings)
                    .map_err(Mistake::new)
                    .map_err(blame(member))?;
            }
            own_times
                .extend(compiled.target.iter().filter(|(_, own_time)| *own_time).map(|(target, _)| target.clone()));
            let unfit = unfit_kinds(&pumps.compiled(number).query.flow, &compiled.query.flow);
            if pumps.kind(number) != Kind::Materialized && !unfit.is_empty() {
                self.news.emptied.extend(unfit.into_iter().map(|kind| (compiled.query.id.clone(), kind)));
                let running = pumps.members(number).map(|member| &pumps.all[&member]).find(|it| it.started.is_some());
                if let Some(pump) = running {
                    let warning = Mistake::warning(format!("the pump {} starts a window or a join afresh", pump.name));
                    self.warn(warning.hint(format!("what it has kept does not fit the new {object}")));
                }
            }
            self.database.pumps.install(number, compiled);
            self.news.changes.push((None, settings));
            self.reschedule(number)?;
        }
        Ok(own_times)
    }

    /// Whether a `CREATE` goes ahead, given the kind of what has its name already.
    pub(super) fn may_create(
        &self,
        creation: &Creation<'_>,
        existing: Option<Kind>,
        name: &impl std::fmt::Display,
    ) -> Outcome<bool> {
        let mistake = match (existing, creation.conflict) {
            (None, _) => return Ok(true),
            (Some(kind), conflict) if kind == creation.kind && conflict != Conflict::Refuse => {
                return Ok(conflict == Conflict::Replace);
            }
            (Some(kind), _) if kind == creation.kind => {
                Mistake::new(format!("the {kind} {name} exists already")).hint("write CREATE OR REPLACE")
            }
            (Some(kind), _) => Mistake::new(format!("{name} exists already, as a {kind}")).hint("DROP it first"),
        };
        Err(mistake.at(creation.name.span.clone()))
    }
}

/// The template whose first pump has this name and number.
pub(super) fn template(name: &ObjectName, number: u32, schema: Name, text: Text<'_>) -> Template {
    Template {
        id: format!("{name}#{number}").into(),
        app: name.schema.clone(),
        schema,
        text: text.text.into(),
        watch: None,
        view: None,
    }
}
