//! Reading variables by name.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Serialize, Serializer};
use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Json, Name, Value};
use weir_operators::dataflow::Save;

use super::Host;
use crate::Error;
use crate::catalog::{App, VariableDef, full_name};
use crate::diagnostic::Diagnostic;

/// A variable as it stands.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reading {
    /// The app.
    pub app: Name,
    /// The name within the app.
    pub name: Name,
    /// The value: that of the key which was asked for, or the default.
    pub value: Shown,
    /// The field by which it is keyed, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<Name>,
    /// The keys that have values of their own, if one variable and no key was asked for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<Name, Shown>,
    /// The changes that wait for the clock, soonest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scheduled: Vec<Scheduled>,
}

/// A change that waits for the clock.
#[derive(Clone, Debug, Serialize)]
pub struct Scheduled {
    /// The time at which it applies.
    pub at: i64,
    /// The key that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
    /// The value; none returns the key to the default.
    pub value: Option<Shown>,
}

/// A value that serializes as plain JSON.
#[derive(Clone, Debug, Default)]
pub struct Shown(pub Value);

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Json(self.0.cell()).serialize(serializer)
    }
}

impl Host {
    /// The full name of the variable that a name means, in `app` if that is given; or that of an option in each pump
    /// that it stands for.
    pub fn locate(&mut self, app: Option<&str>, name: &str) -> Result<Vec<Name>, Error> {
        match self.runtime.catalog().find_variable(app, name) {
            Ok((app, variable)) => Ok(vec![app.full_name(&variable.name)]),
            Err(unknown) => {
                Ok(self.find_options(app, name, unknown)?.iter().map(|it| full_name(&it.app, &it.name)).collect())
            }
        }
    }

    /// One variable: for a key, or with all its keys. An option of several pumps has them as its keys, and a value only
    /// if they agree.
    pub fn reading(&mut self, app: Option<&str>, name: &str, key: Option<Name>) -> Result<Reading, Error> {
        let mut reading = match self.runtime.catalog().find_variable(app, name) {
            Ok((app, variable)) => self.describe(app, variable),
            Err(unknown) => return Ok(Reading::merge(name, self.find_options(app, name, unknown)?)),
        };
        let variable = full_name(&reading.app, &reading.name);
        let save = match (&reading.per, &key) {
            (Some(_), None) => Save::Variable(variable),
            (None, Some(_)) => return Err(Error::refused(format!("`{name}` has no keys"))),
            _ => Save::Scopes(variable, vec![Scope { instance: 0, key: key.clone() }, Scope::default()]),
        };
        let settings = self.runtime.flush_and_save(save)?.wait()?.settings;
        let mut values: BTreeMap<_, _> =
            settings.into_iter().filter_map(|it| Some((it.scope.key, Shown(it.value?)))).collect();
        reading.value = values.remove(&key).or_else(|| values.remove(&None)).unwrap_or_default();
        reading.keys = values.into_iter().filter_map(|(key, value)| Some((key?, value))).collect();
        Ok(reading)
    }

    /// The variables and pump options of an app, or of all apps, without their keys.
    pub fn readings(&mut self, app: Option<&str>) -> Result<Vec<Reading>, Error> {
        let only = app.map(|app| self.runtime.catalog().find_app(app).map(|app| app.name.clone())).transpose()?;
        let settings = self.runtime.flush_and_save(Save::Variables)?.wait()?.settings;
        let defaults = settings.into_iter().filter(|setting| setting.scope == Scope::default());
        let mut values: HashMap<_, _> = defaults.filter_map(|it| Some((it.variable, Shown(it.value?)))).collect();
        let mut readings = Vec::new();
        for app in &self.runtime.catalog().apps {
            readings.extend(app.variables.iter().map(|variable| Reading {
                value: values.remove(&app.full_name(&variable.name)).unwrap_or_default(),
                ..self.describe(app, variable)
            }));
        }
        readings.extend(self.options(None)?.into_iter().map(Reading::of_option));
        readings.retain(|reading| only.as_ref().is_none_or(|only| *only == reading.app));
        Ok(readings)
    }

    fn find_options(&mut self, app: Option<&str>, name: &str, unknown: Diagnostic) -> Result<Vec<Reading>, Error> {
        let options = self.options(Some(&app.map_or(name.into(), |app| full_name(app, name))))?;
        if options.is_empty() { Err(unknown.into()) } else { Ok(options.into_iter().map(Reading::of_option).collect()) }
    }

    /// A variable, without its values.
    fn describe(&self, app: &App, VariableDef { name, key, .. }: &VariableDef) -> Reading {
        let variable = app.full_name(name);
        let own = self.runtime.scheduled(Some(&app.name)).filter(|(_, setting)| setting.variable == variable);
        let show =
            |(at, it): (i64, &Setting)| Scheduled { at, key: it.scope.key.clone(), value: it.value.clone().map(Shown) };
        let (app, name, per) = (app.name.clone(), name.clone(), key.clone());
        Reading { app, name, per, scheduled: own.map(show).collect(), ..Reading::default() }
    }
}

impl Reading {
    fn of_option((app, name, value): (Name, Name, Value)) -> Reading {
        Reading { app, name, value: Shown(value), ..Reading::default() }
    }

    /// One option of some pumps, as one variable.
    fn merge(name: &str, options: Vec<Reading>) -> Reading {
        let mut merged = options.first().cloned().unwrap_or_default();
        if options.iter().any(|other| other.value.0 != merged.value.0) {
            merged.value = Shown::default();
        }
        if options.len() > 1 {
            merged.name = name.into();
            merged.keys = options.into_iter().map(|it| (full_name(&it.app, &it.name), it.value)).collect();
        }
        merged
    }
}
