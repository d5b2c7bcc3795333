//! Reading variables by name.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Serialize, Serializer};
use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Json, Name, Value};
use weir_operators::dataflow::Save;

use super::Host;
use crate::Error;

/// Where the values of a variable are kept.
#[derive(Clone, Debug)]
pub struct Located {
    /// The app.
    pub app: Name,
    /// The name within the app.
    pub name: Name,
    /// The name in the control collection.
    pub variable: Name,
    /// The rule that it is for, or 0.
    pub instance: u32,
    /// The field by which it is keyed, if it is.
    pub per: Option<Name>,
}

/// A variable as it stands.
#[derive(Clone, Debug, Serialize)]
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
    /// The variable that a name means, in `app` if that is given.
    pub fn locate(&self, app: Option<&str>, name: &str) -> Result<Located, Error> {
        let (app, found) = self.runtime.catalog().find_variable(app, name)?;
        let (name, per) = (found.name.clone(), found.key.clone());
        Ok(Located { app: app.name.clone(), variable: app.full_name(&name), name, instance: 0, per })
    }

    /// One variable: for a key, or with all its keys.
    pub fn reading(&mut self, app: Option<&str>, name: &str, key: Option<Name>) -> Result<Reading, Error> {
        let located = self.locate(app, name)?;
        let (variable, instance) = (located.variable.clone(), located.instance);
        let save = match (&located.per, &key) {
            (Some(_), None) => Save::Variable(variable),
            _ => Save::Scopes(variable, vec![Scope { instance, key: key.clone() }, Scope { instance, key: None }]),
        };
        let settings = self.runtime.flush_and_save(save)?.wait()?.settings;
        let mut values: BTreeMap<_, _> =
            settings.into_iter().filter_map(|it| Some((it.scope.key, Shown(it.value?)))).collect();
        let value = values.remove(&key).or_else(|| values.remove(&None)).unwrap_or_default();
        let keys = values.into_iter().filter_map(|(key, value)| Some((key?, value))).collect();
        Ok(Reading { keys, ..self.describe(located, value) })
    }

    /// The variables of an app, or of all apps, without their keys.
    pub fn readings(&mut self, app: Option<&str>) -> Result<Vec<Reading>, Error> {
        let only = app.map(|app| self.runtime.catalog().find_app(app).map(|app| app.name.clone())).transpose()?;
        let settings = self.runtime.flush_and_save(Save::Variables)?.wait()?.settings;
        let defaults = settings.into_iter().filter(|setting| setting.scope.key.is_none());
        let mut values: HashMap<_, _> = defaults.map(|it| ((it.variable, it.scope.instance), it.value)).collect();
        let located = self.all_variables().into_iter().filter(|it| only.as_ref().is_none_or(|only| *only == it.app));
        let read = |located: Located| {
            let value = values.remove(&(located.variable.clone(), located.instance)).flatten();
            self.describe(located, Shown(value.unwrap_or_default()))
        };
        Ok(located.map(read).collect())
    }

    fn all_variables(&self) -> Vec<Located> {
        let apps = self.runtime.catalog().apps.iter();
        let declared = apps.flat_map(|app| app.variables.iter().map(move |variable| (app, variable)));
        let locate = |(app, variable): (&crate::catalog::App, &crate::catalog::VariableDef)| Located {
            app: app.name.clone(),
            name: variable.name.clone(),
            variable: app.full_name(&variable.name),
            instance: 0,
            per: variable.key.clone(),
        };
        declared.map(locate).collect()
    }

    fn describe(&self, Located { app, name, variable, instance, per }: Located, value: Shown) -> Reading {
        let own = self
            .runtime
            .scheduled(Some(&app))
            .filter(|(_, it)| it.variable == variable && it.scope.instance == instance);
        let show =
            |(at, it): (i64, &Setting)| Scheduled { at, key: it.scope.key.clone(), value: it.value.clone().map(Shown) };
        let scheduled = own.map(show).collect();
        Reading { app, name, value, per, keys: BTreeMap::new(), scheduled }
    }
}
