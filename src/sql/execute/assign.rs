//! Sets the options of pumps by the names that are given outside SQL: on the command line, in a log, or over HTTP.

use std::collections::BTreeSet;

use weir_operators::clause::same_letters;
use weir_operators::control::Setting;
use weir_operators::data::{Name, Value};

use super::Run;
use super::alter::with_nearest;
use crate::Error;
use crate::catalog::full_name;
use crate::diagnostic::{Diagnostic, Severity};
use crate::runtime::Runtime;
use crate::sql::Database;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::ObjectName;
use crate::sql::pumps::{Change, Pump};
use crate::sql::session::SHARED_SESSION;
use crate::sql::syntax::{Alteration, Assignment, fold};

impl Database {
    /// Whether there are pumps.
    pub fn has_pumps(&self) -> bool {
        !self.pumps.all.is_empty()
    }

    /// Sets options at one position, now or `at` a time, `along` with the settings of other apps. Returns the warnings.
    ///
    /// A name is `[SCHEMA.]PUMP.NAME` for one pump, or `[SCHEMA.]NAME` for every pump that reads it, in any letter case.
    pub fn assign(
        &mut self,
        runtime: &mut Runtime,
        values: &[(Name, Option<Value>)],
        at: Option<i64>,
        along: Vec<Setting>,
    ) -> Result<Vec<Diagnostic>, Error> {
        let only_sql = runtime.catalog().apps.iter().all(|app| app.variables.is_empty());
        let mut run = Run::new(self, runtime, SHARED_SESSION, &[]);
        let mut unread = Vec::new();
        let change = |(name, value): &(Name, Option<Value>)| {
            let (pumps, name) = match run.database.find_option(name) {
                // SQL's variables need no declaration. Beside a Wisdom variable, the name may be a mistake for that.
                Err(mistake) if only_sql && !name.contains('.') => {
                    unread.push(Diagnostic { severity: Severity::Warning, ..mistake.into_diagnostic() });
                    (Vec::new(), name.clone())
                }
                found => found?,
            };
            let value = value.as_ref().filter(|value| !value.is_null()).map(|value| value.to_string().into());
            Ok(Change { pumps, alteration: Alteration::Set(vec![Assignment { name, value, span: None }]), at })
        };
        let applied = values.iter().map(change).collect::<Outcome<_>>().and_then(|changes| run.apply(changes, along));
        let warnings = run.warnings.drain(..).map(Mistake::into_diagnostic).chain(unread).collect();
        run.finish()?;
        applied.map(|()| warnings).map_err(|mistake| mistake.into_diagnostic().into())
    }

    /// The present value of an option in each pump that a name stands for, as [`Database::assign`] reads it; or of all
    /// options. Each comes with its schema, and is named `PUMP.NAME`.
    pub fn options(&mut self, runtime: &mut Runtime, name: Option<&str>) -> Result<Vec<(Name, Name, Value)>, Error> {
        Run::new(self, runtime, SHARED_SESSION, &[]).finish()?;
        let read = |pump: &Pump, name: &Name| {
            (pump.name.schema.clone(), full_name(&pump.name.name, name), pump.option(name).cloned().into())
        };
        let Some(name) = name else {
            let pumps = self.pumps.listed().map(|(_, pump)| pump);
            return Ok(pumps.flat_map(|pump| pump.options.iter().map(move |(name, _)| read(pump, name))).collect());
        };
        let (numbers, name) = self.find_option(name).map_err(Mistake::into_diagnostic)?;
        Ok(numbers.iter().map(|number| read(&self.pumps.all[number], &name)).collect())
    }

    /// The options that the last text or assignment set or scheduled, each as a variable `SCHEMA.PUMP.NAME`.
    pub fn take_assignments(&mut self) -> Vec<(Option<i64>, Setting)> {
        std::mem::take(&mut self.history.assignments)
    }

    /// Whether some pump reads an option of this bare name.
    pub fn reads_option(&self, name: &str) -> bool {
        self.has_pumps() && !name.contains('.') && self.find_option(name).is_ok()
    }

    /// The pumps and the variable that a name stands for.
    fn find_option(&self, written: &str) -> Outcome<(Vec<u32>, Name)> {
        let (owner, name) = written.rsplit_once('.').unwrap_or(("", written));
        let pump = self.find_pump(owner)?;
        let is_meant = |app: &Name| owner.is_empty() || same_letters(app, owner);
        let templates: Vec<u32> = match pump {
            Some(number) => vec![self.pumps.all[&number].template],
            None => self
                .pumps
                .templates
                .iter()
                .filter(|(_, it)| it.watch.is_none() && is_meant(&it.app))
                .map(|(number, _)| *number)
                .collect(),
        };
        let reads = templates.iter().flat_map(|&template| &self.pumps.compiled(template).reads);
        let read: BTreeSet<_> = reads.map(|read| read.option.as_str()).collect();
        let known = read
            .get(name)
            .or_else(|| read.iter().find(|known| same_letters(known, name)))
            .map(|&known| Name::from(known));
        match (pump, known) {
            (Some(number), known) => Ok((vec![number], known.unwrap_or_else(|| fold(name)))),
            (None, Some(known)) => {
                let readers =
                    templates.into_iter().filter(|&template| self.pumps.compiled(template).reads_option(&known));
                Ok((readers.flat_map(|template| self.pumps.members(template)).collect(), known))
            }
            (None, None) if templates.is_empty() && !owner.is_empty() => {
                let names = self.pumps.listed().map(|(_, pump)| pump.name.name.as_str());
                Err(Mistake::new(format!("there is no variable `{written}`, and no pump `{owner}`"))
                    .suggest(&fold(owner), names))
            }
            (None, None) => Err(with_nearest(
                Mistake::new(format!("there is no variable `{written}`: no pump reads it")),
                &fold(name),
                read,
            )),
        }
    }

    /// The pump that is called `PUMP` or `SCHEMA.PUMP`: exactly, or else in another letter case.
    fn find_pump(&self, written: &str) -> Outcome<Option<u32>> {
        let (schema, name) = written.split_once('.').map_or((None, written), |(schema, name)| (Some(schema), name));
        let schemas = || {
            self.definitions.schemas.iter().filter(move |known| schema.is_none_or(|schema| same_letters(known, schema)))
        };
        let called = |name: Name| -> Vec<u32> {
            schemas()
                .filter_map(|schema| self.pumps.number(&ObjectName { schema: schema.clone(), name: name.clone() }))
                .collect()
        };
        let found =
            [name.into(), fold(name)].into_iter().map(called).find(|found| !found.is_empty()).unwrap_or_else(|| {
                let is_meant = |pump: &ObjectName| {
                    same_letters(&pump.name, name) && schemas().any(|schema| *schema == pump.schema)
                };
                self.pumps
                    .listed()
                    .filter(|(_, pump)| !name.is_empty() && is_meant(&pump.name))
                    .map(|(number, _)| number)
                    .collect()
            });
        match found[..] {
            [first, second, ..] => {
                let hint = format!("write `{}` or `{}`", self.pumps.all[&first].name, self.pumps.all[&second].name);
                Err(Mistake::new(format!("more than one pump is called `{written}`")).hint(hint))
            }
            _ => Ok(found.first().copied()),
        }
    }
}
