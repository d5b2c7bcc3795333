//! Setting variables by name.

use weir_operators::clause::Check;
use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Json, Name, Value};
use weir_operators::dataflow::Save;

use super::{Host, Set};
use crate::Error;
use crate::diagnostic::Diagnostic;

impl Host {
    /// Applies or schedules an assignment. If any part of it cannot apply, none does.
    pub fn set(&mut self, set: &Set) -> Result<(), Error> {
        if self.set_options(set)? {
            return Ok(());
        }
        let (app, settings) = self.check_set(set)?;
        match set.at {
            Some(time) => self.runtime.schedule(app.as_deref(), time, settings),
            None => self.runtime.change(settings),
        }
        Ok(())
    }

    /// The settings that an assignment makes, and the app whose clock dates them; or why it cannot apply.
    pub fn check_set(&mut self, set: &Set) -> Result<(Option<Name>, Vec<Setting>), Error> {
        let (mut first_app, mut settings) = (None, Vec::with_capacity(set.values.len()));
        for (name, value) in &set.values {
            let (app, variable) = self.runtime.catalog().find_variable(set.app.as_deref(), name)?;
            match (&set.key, &variable.key, value) {
                (Some(_), None, _) => {
                    let hint = format!("a keyed variable is declared as `def variable {name} per FIELD`");
                    return Err(Diagnostic::error(format!("`{name}` has no keys")).hint(hint).into());
                }
                (None, _, None) => return Err(Error::refused(format!("unsetting `{name}` needs a key"))),
                (_, _, Some(value)) => Check::all(&variable.checks, name, value).map_err(Error::refused)?,
                _ => {}
            }
            first_app.get_or_insert_with(|| app.name.clone());
            let scope = Scope { instance: 0, key: set.key.clone() };
            settings.push(Setting { variable: app.full_name(&variable.name), scope, value: value.clone() });
        }
        if let Some((time, now)) = set.at.zip(self.runtime.now(first_app.as_deref())).filter(|(time, now)| time < now) {
            return Err(Error::refused(format!("the time {time} is past: the clock is at {now}")));
        }
        if set.at.is_none() {
            self.runtime.check_steering(&settings)?;
        }
        if set.keep_type {
            settings.iter().try_for_each(|setting| self.check_type(setting))?;
        }
        Ok((first_app, settings))
    }

    /// The present value of a variable, given by its full name: for a key, or the default.
    pub fn value(&mut self, variable: &Name, key: Option<&str>) -> Result<Value, Error> {
        let scopes = vec![Scope { instance: 0, key: key.map(Name::from) }, Scope::default()];
        let settings = self.runtime.flush_and_save(Save::Scopes(variable.clone(), scopes))?.wait()?.settings;
        Ok(settings.into_iter().find_map(|setting| setting.value).unwrap_or_default())
    }

    /// A mistyped value would make every comparison with it false, and so turn a rule off without a word.
    fn check_type(&mut self, Setting { variable, scope, value }: &Setting) -> Result<(), Error> {
        let present = self.value(variable, scope.key.as_deref())?;
        let (was, Some(new)) = (present.cell(), value.as_ref().map(Value::cell)) else { return Ok(()) };
        if was.is_null() || was.kind() == new.kind() {
            return Ok(());
        }
        let message = format!("`{variable}` is {}, and {} is {}", was.kind(), Json(new), new.kind());
        Err(Diagnostic::error(message).hint("force the change if the type is meant to change").into())
    }
}
