//! `CREATE MATERIALIZED VIEW`, `ALTER VIEW` and `SUBSCRIBE`.

use super::Run;
use super::alter::check_names;
use super::pump::template;
use crate::sql::materialized::Materialized;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{ColumnDef, Object, ObjectName};
use crate::sql::pumps::{Change, Pump};
use crate::sql::session::{Reply, ResultColumn};
use crate::sql::syntax::{Alteration, Assignment, Creation, Kind, Reference, Text};
use crate::sql::template::Template;

fn is_retention(option: &Assignment) -> bool {
    option.name.eq_ignore_ascii_case("retention")
}

/// The value of the option `retention`, in milliseconds.
fn retention(options: &[Assignment]) -> Outcome<Option<i64>> {
    let Some((option, text)) =
        options.iter().rfind(|it| is_retention(it)).and_then(|it| Some((it, it.value.as_ref()?)))
    else {
        return Ok(None);
    };
    match crate::duration::parse_millis(text) {
        Ok(length @ 1..) => Ok(Some(length)),
        Ok(_) => Err(option.place(Mistake::new("the retention must be longer than 0"))),
        Err(cause) => Err(option.place(Mistake::new(cause))),
    }
}

impl Run<'_> {
    /// `CREATE MATERIALIZED VIEW`. A view that is replaced loses its retained rows.
    pub(super) fn create_materialized(&mut self, creation: &Creation<'_>) -> Outcome<()> {
        let name = creation.name.within(&self.session.schema());
        self.check_schema(&name.schema).map_err(|mistake| mistake.at(creation.name.span.clone()))?;
        let (old, old_pump) =
            (self.database.definitions.objects.get(&name).cloned(), self.database.pumps.number(&name));
        let pump_kind = old_pump.map(|number| self.database.pumps.kind(number));
        if !self.may_create(creation, old.as_ref().map(|old| old.kind).or(pump_kind), &name)? {
            return Ok(());
        }
        check_names(&creation.options)?;
        let (number, aliases) = (self.database.last_number.saturating_add(1), creation.aliases.clone());
        let view = Materialized { name: name.clone(), number, aliases, retention: retention(&creation.options)? };
        let schema = self.session.schema.clone().unwrap_or_else(|| name.schema.clone());
        let template = Template { view: Some(view), ..template(&name, number, schema, creation.body) };
        let (template, compiled) = self.new_template(template, creation.body, old_pump)?;
        let column =
            |ResultColumn { name, ty }: &ResultColumn| ColumnDef { name: name.clone(), ty: *ty, required: false };
        let object = Object { number, columns: compiled.columns.iter().map(column).collect(), ..Object::of(creation) };
        let (now, description) = (self.now(&name.schema), creation.description.clone());
        let mut pump = Pump { name: name.clone(), template: number, options: Vec::new(), started: None, description };
        let options = Alteration::Set(creation.options.iter().filter(|it| !is_retention(it)).cloned().collect());
        [&options, &Alteration::Start].into_iter().for_each(|alteration| pump.alter(alteration, now.unwrap_or(0)));
        if let Some(unset) = compiled.reads.iter().find(|read| pump.option(&read.option).is_none()) {
            let warning =
                Mistake::warning(format!("`{}` is unset in the view {name}, and reads as NULL", unset.option));
            self.warn(warning.hint("give it OPTIONS, or ALTER VIEW ... SET"));
        }
        self.atomically(|run| {
            run.add_pump(pump, Some((template, compiled)), old_pump)?;
            match old {
                Some(old) => run.replace(&name, &old, object),
                None => {
                    run.database.definitions.objects.insert(name.clone(), object);
                    Ok(())
                }
            }
        })?;
        self.database.history.note(now, &name, "CREATE", None);
        self.database.history.note_alteration(now, &name, &options);
        self.database.history.note_assignments(None, &name, &options);
        self.advise(&[number], &options);
        Ok(())
    }

    /// The name of a materialized view, and the number of its pump.
    fn find_materialized(&self, reference: &Reference) -> Outcome<(ObjectName, u32)> {
        let (name, object) = self.database.definitions.find(reference, &self.session.schema())?;
        object.check_materialized(&name).map_err(|mistake| mistake.at(reference.span.clone()))?;
        Ok((name, object.number))
    }

    /// `ALTER VIEW ... SET`.
    pub(super) fn alter_view(&mut self, view: &Reference, options: Vec<Assignment>, at: Option<i64>) -> Outcome<()> {
        let (_, number) = self.find_materialized(view)?;
        if let Some(option) = options.iter().find(|option| is_retention(option)) {
            return Err(option.place(Mistake::unsupported("changing the retention").hint("replace the view")));
        }
        self.change(Change { pumps: vec![number], alteration: Alteration::Set(options), at })
    }

    /// `SUBSCRIBE`: the contents as insertions, and a query for the changes after them.
    pub(super) fn subscribe(&mut self, view: &Reference) -> Outcome<Reply> {
        let (name, _) = self.find_materialized(view)?;
        let mut run = |text: String| self.query(Text::new(&text)).map_err(Mistake::unplaced);
        let rows = run(format!("SELECT *, 1 AS DIFF FROM {}", name.quoted()))?.rows;
        Ok(Reply { rows, ..run(name.subscription())? })
    }

    /// Refuses to replace an object under a materialized view, whose retained rows would no longer be right.
    pub(super) fn check_not_retained(&self, name: &ObjectName) -> Outcome<()> {
        let pumps = &self.database.pumps;
        match pumps.users(name).find_map(|(template, _)| pumps.templates[&template].view.as_ref()) {
            Some(view) => Err(Mistake::new(format!(
                "{name} cannot be replaced: the {} {} reads it",
                Kind::Materialized,
                view.name
            ))
            .hint("DROP the view first")),
            None => Ok(()),
        }
    }
}
