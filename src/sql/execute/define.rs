//! Creates and replaces schemas, servers, streams, tables and views.

use weir_operators::data::Name;
use weir_operators::relational::ROWTIME;

use super::Run;
use crate::catalog::Dialect;
use crate::sql::apps::STREAM_OPTIONS;
use crate::sql::bind::{Binding, Variables, rename};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{Foreign, Object, ObjectName, OptionList, Server, View};
use crate::sql::syntax::{Assignment, Creation, Kind, Text, fold};
use crate::sql::types::Type;
use crate::sql::{foreign, ports};

/// The most columns in a stream or table.
const MOST_COLUMNS: usize = 4096;

impl Run<'_> {
    /// Any `CREATE` but that of a pump.
    pub(super) fn create(&mut self, creation: &Creation<'_>) -> Outcome<()> {
        let (definitions, name) = (&self.database.definitions, &creation.name.name);
        match creation.kind {
            Kind::Schema => {
                if self.may_create(creation, definitions.schemas.contains(name).then_some(Kind::Schema), name)? {
                    self.check_app_name(name)?;
                    self.ensure_schema(name);
                }
                Ok(())
            }
            Kind::Server => self.create_server(creation),
            Kind::Materialized => self.create_materialized(creation),
            _ => self.create_object(creation),
        }
    }

    /// Makes sure that something can be put in a schema.
    pub(super) fn check_schema(&self, name: &Name) -> Outcome<()> {
        self.database.definitions.check_schema(name).and_then(|()| self.check_app_name(name))
    }

    fn check_app_name(&self, name: &Name) -> Outcome<()> {
        match self.runtime.catalog().app(name) {
            Some(app) if app.dialect != Dialect::Sql => {
                Err(Mistake::new(format!("a Wisdom app is called `{name}` already")))
            }
            _ if name.contains('.') => Err(Mistake::new("the name of a schema cannot have a dot")),
            _ => Ok(()),
        }
    }

    /// Creates a schema, unless it exists.
    pub(super) fn ensure_schema(&mut self, name: &Name) {
        if !self.database.definitions.schemas.contains(name) {
            self.database.definitions.schemas.push(name.clone());
            self.news.restructured = true;
        }
    }

    fn create_server(&mut self, creation: &Creation<'_>) -> Outcome<()> {
        let (name, wrapper) = (&creation.name.name, creation.server.clone().unwrap_or_default());
        if self.may_create(
            creation,
            self.database.definitions.servers.contains_key(name).then_some(Kind::Server),
            name,
        )? {
            foreign::connector(&wrapper)?;
            if let Some(stream) = self.streams_on(name).first() {
                return Err(Mistake::new(format!("the server {name} cannot be replaced: {stream} uses it")));
            }
            self.database
                .definitions
                .servers
                .insert(name.clone(), Server { wrapper, options: listed(&creation.options) });
        }
        Ok(())
    }

    fn create_object(&mut self, creation: &Creation<'_>) -> Outcome<()> {
        let name = creation.name.within(&self.session.schema());
        self.check_schema(&name.schema).map_err(|mistake| mistake.at(creation.name.span.clone()))?;
        let old = self.database.definitions.objects.get(&name).cloned();
        if !self.may_create(creation, old.as_ref().map(|old| old.kind), &name)? {
            return Ok(());
        }
        let mut object = self.object(creation, &name)?;
        object.number = self.next_number()?;
        match old {
            Some(old) => self.atomically(|run| run.replace(&name, &old, object)),
            None => {
                self.ensure_schema(&name.schema);
                self.news.restructured |= object.kind != Kind::View;
                self.database.definitions.objects.insert(name, object);
                Ok(())
            }
        }
    }

    fn object(&self, creation: &Creation<'_>, name: &ObjectName) -> Outcome<Object> {
        check_columns(creation)?;
        let options = listed(&creation.options);
        let view = (creation.kind == Kind::View).then(|| {
            let schema = self.session.schema.clone().unwrap_or_else(|| name.schema.clone());
            let view =
                View { text: creation.body.text.into(), schema, aliases: creation.aliases.clone(), uses: Vec::new() };
            self.checked_view(view, name, creation.body)
        });
        let mut object = Object {
            view: view.transpose()?,
            foreign: creation.server.as_ref().map(|server| self.foreign(server, &options)).transpose()?,
            options,
            ..Object::of(creation)
        };
        object.own_time = object.kind != Kind::Table && object.declares_rowtime();
        for option in &creation.options {
            check_option(option, &object).map_err(|mistake| option.place(mistake))?;
        }
        self.check_ports(name, &object)?;
        Ok(object)
    }

    fn foreign(&self, server: &Name, own: &OptionList) -> Outcome<Foreign> {
        let defined = self.database.definitions.servers.get(server);
        let kind = foreign::connector(defined.map_or(server, |defined| &defined.wrapper))?;
        let inherited = defined
            .iter()
            .flat_map(|defined| &defined.options)
            .filter(|(key, _)| own.iter().all(|(other, _)| other != key));
        foreign::foreign(
            server.clone(),
            kind,
            &inherited.chain(own).filter(|(key, _)| ports::key(key).is_none()).cloned().collect(),
        )
    }

    /// A view, with the objects that it uses. `text` is its text, in the place that mistakes are to point at.
    fn checked_view(&self, view: View, name: &ObjectName, text: Text<'_>) -> Outcome<View> {
        let mut binding = Binding::new(self.database, Variables::Control(""));
        rename(&mut binding.query(text, &view.schema, false)?.columns, &view.aliases)?;
        if binding.uses.contains(name) {
            return Err(Mistake::new(format!("the view {name} would read itself")));
        }
        Ok(View { uses: binding.uses.into_iter().collect(), ..view })
    }

    /// Replaces an object, if all that depends on it is still right afterwards.
    pub(super) fn replace(&mut self, name: &ObjectName, old: &Object, new: Object) -> Outcome<()> {
        self.check_not_retained(name)?;
        let pumps = &self.database.pumps;
        let running = pumps
            .users(name)
            .flat_map(|(template, _)| pumps.members(template))
            .map(|number| &pumps.all[&number])
            .find(|pump| pump.started.is_some());
        if let Some(pump) = running.filter(|_| old.kind != Kind::View) {
            let mistake = Mistake::new(format!("{name} cannot be replaced while the pump {} runs", pump.name));
            return Err(mistake.hint("STOP the pump first"));
        }
        self.news.forgotten.extend((old.kind == Kind::Table).then(|| old.variable(name)));
        self.news.restructured = true;
        self.database.definitions.objects.insert(name.clone(), new);
        for dependant in self.views_on(name) {
            let Some(view) = self.database.definitions.objects[&dependant].view.clone() else { continue };
            let text = view.text.clone();
            let view = self
                .checked_view(view, &dependant, Text::new(&text))
                .map_err(|mistake| mistake.within(format!("view {dependant}")))?;
            self.database.definitions.objects.entry(dependant).and_modify(|object| object.view = Some(view));
        }
        self.recompile_users(name)?.iter().try_for_each(|stream| self.give_own_time(stream))
    }

    /// The views that read an object, directly or through others.
    pub(super) fn views_on(&self, name: &ObjectName) -> Vec<ObjectName> {
        let reads = |object: &Object| object.view.as_ref().is_some_and(|view| view.uses.contains(name));
        self.database
            .definitions
            .objects
            .iter()
            .filter(|(_, object)| reads(object))
            .map(|(view, _)| view.clone())
            .collect()
    }

    /// The foreign streams on a server.
    pub(super) fn streams_on(&self, server: &Name) -> Vec<ObjectName> {
        let is_on = |object: &Object| object.foreign.as_ref().is_some_and(|foreign| foreign.server == *server);
        self.database
            .definitions
            .objects
            .iter()
            .filter(|(_, object)| is_on(object))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

impl Object {
    /// An object with no more than the kind, the columns and the description that a statement gives.
    pub(super) fn of(creation: &Creation<'_>) -> Object {
        Object {
            kind: creation.kind,
            number: 0,
            columns: creation.columns.clone(),
            options: Vec::new(),
            description: creation.description.clone(),
            view: None,
            foreign: None,
            own_time: false,
            written: false,
        }
    }
}

/// The options of a stream or a server, whose names are the same in any letter case.
fn listed(options: &[Assignment]) -> OptionList {
    options.iter().filter_map(|option| Some((fold(&option.name), option.value.clone()?))).collect()
}

fn check_columns(Creation { columns, kind, .. }: &Creation<'_>) -> Outcome<()> {
    if columns.len() > MOST_COLUMNS {
        return Err(Mistake::new(format!("a {kind} has at most {MOST_COLUMNS} columns")));
    }
    for (index, column) in columns.iter().enumerate() {
        if columns[..index].iter().any(|earlier| earlier.name == column.name) {
            return Err(Mistake::new(format!("two columns are called `{}`", column.name)));
        } else if column.name == ROWTIME && column.ty != Type::Timestamp && *kind != Kind::Table {
            return Err(Mistake::new("a column that is called ROWTIME must be a TIMESTAMP"));
        }
    }
    Ok(())
}

fn check_option(option: &Assignment, stream: &Object) -> Outcome<()> {
    match (fold(&option.name).as_str(), option.value.as_deref().unwrap_or_default()) {
        ("LATENESS", "all") | ("IDLE", "never") | ("TIME", _) => Ok(()),
        ("LATENESS" | "IDLE", duration) => crate::duration::parse_millis(duration).map(drop).map_err(Mistake::new),
        (other, _) if stream.foreign.is_some() || ports::key(other).is_some() => Ok(()),
        (other, _) => {
            let hint = format!("a stream takes {}, and the options of exports and imports", STREAM_OPTIONS.join(", "));
            let known = STREAM_OPTIONS.into_iter().chain(ports::keys());
            Err(Mistake::unsupported(format!("the option `{other}`")).hint(hint).suggest(other, known))
        }
    }
}
