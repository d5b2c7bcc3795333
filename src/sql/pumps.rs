//! The pumps, and the templates that they share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Name, Value};

use super::objects::{ObjectName, OptionList};
use super::syntax::{Alteration, Kind, Text};
use super::template::{Compiled, Template};

/// A pump. Its number is its instance in the dataflow, so pumps that match one row run in order of creation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pump {
    /// The name.
    pub name: ObjectName,
    /// The number of its template.
    pub template: u32,
    /// Its variables.
    pub options: OptionList,
    /// The time on the clock at which it was started, if it runs.
    pub started: Option<i64>,
    /// Its description.
    pub description: Option<Name>,
}

/// An `ALTER PUMP` whose names have been looked up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// The pumps, by number. One that is dropped before the change applies is passed over.
    pub pumps: Vec<u32>,
    /// What happens to them.
    pub alteration: Alteration,
    /// When, if not at once.
    pub at: Option<i64>,
}

/// All the pumps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pumps {
    /// The pumps by number.
    pub all: BTreeMap<u32, Pump>,
    numbers: HashMap<ObjectName, u32>,
    /// The templates, each by the number of its first pump.
    pub templates: BTreeMap<u32, Template>,
    members: HashMap<u32, BTreeSet<u32>>,
    /// For each schema, the changes that wait for its clock, by time. The runtime has their settings already.
    pub scheduled: BTreeMap<Name, BTreeMap<i64, Vec<Change>>>,
    #[serde(skip)]
    compiled: HashMap<u32, Arc<Compiled>>,
    #[serde(skip)]
    by_text: HashMap<(Name, Name, String), u32>,
    /// The templates that name each object.
    #[serde(skip)]
    users: HashMap<ObjectName, BTreeSet<u32>>,
}

impl Pump {
    /// The value of an option.
    pub fn option(&self, name: &str) -> Option<&Name> {
        self.options.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Makes an alteration at time `now`.
    pub fn alter(&mut self, alteration: &Alteration, now: i64) {
        match alteration {
            Alteration::Start => self.started = self.started.or(Some(now)),
            Alteration::Stop => self.started = None,
            Alteration::Set(assignments) => assignments.iter().for_each(|assignment| {
                self.options.retain(|(name, _)| *name != assignment.name);
                self.options.extend(assignment.value.clone().map(|value| (assignment.name.clone(), value)));
            }),
        }
    }

    /// Adds the settings that tell the dataflow of its options for which `is_wanted` holds, and of whether it runs if
    /// `with_state`. It fails if a value does not suit the query.
    pub fn settings(
        &self,
        (number, compiled): (u32, &Compiled),
        is_wanted: impl Fn(&Name) -> bool,
        with_state: bool,
        settings: &mut Vec<Setting>,
    ) -> Result<(), String> {
        for read in compiled.reads.iter().filter(|read| is_wanted(&read.option)) {
            settings.push(setting(&read.variable, number, read.convert(self.option(&read.option))?));
        }
        if with_state {
            settings.push(setting(&compiled.lifetime, number, self.started.map(|_| true.into())));
            settings.extend(compiled.started_at.iter().map(|name| setting(name, number, self.started.map(Value::Int))));
            settings.extend(compiled.stopping.iter().map(|name| setting(name, number, None)));
        }
        compiled.check_demands(|name| self.option(name))
    }
}

/// A value of a variable for one pump.
pub fn setting(variable: &Name, pump: u32, value: Option<Value>) -> Setting {
    Setting { variable: variable.clone(), scope: Scope { instance: pump, key: None }, value }
}

impl Pumps {
    /// Whether every number in it is that of a pump or a template that it has, as it must be when it is restored.
    pub fn is_whole(&self) -> bool {
        let mut numbers = self.numbers.values().chain(self.members.values().flatten());
        numbers.all(|number| self.all.contains_key(number))
            && self.all.values().all(|pump| self.templates.contains_key(&pump.template))
    }

    /// The number of a pump.
    pub fn number(&self, name: &ObjectName) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    /// The pumps that users have created, which the watches and the views are not.
    pub fn listed(&self) -> impl Iterator<Item = (u32, &Pump)> + Clone {
        let is_listed = |pump: &Pump| self.templates[&pump.template].is_listed();
        self.all.iter().filter(move |(_, pump)| is_listed(pump)).map(|(number, pump)| (*number, pump))
    }

    /// What users know a pump as: a pump, or a materialized view.
    pub fn kind(&self, number: u32) -> Kind {
        let is_view = self.templates.get(&number).is_some_and(|template| template.view.is_some());
        if is_view { Kind::Materialized } else { Kind::Pump }
    }

    /// The watches of the sessions for which `is_meant` holds.
    pub fn watches(&self, is_meant: impl Fn(&Name) -> bool) -> Vec<u32> {
        let is_watch = |template: &Template| template.watch.as_ref().is_some_and(|(session, _)| is_meant(session));
        self.templates.iter().filter(|(_, template)| is_watch(template)).map(|(number, _)| *number).collect()
    }

    /// The template for a pump of `app` with this text. In a long script it is nearly always that of the pump before.
    pub fn template_for(&self, app: &Name, schema: &Name, text: Text<'_>) -> Option<u32> {
        let is_same = |known: &Template| {
            known.text == text.text && (&known.app, &known.schema, &known.watch) == (app, schema, &None)
        };
        let latest =
            self.all.last_key_value().map(|(_, pump)| pump.template).filter(|number| is_same(&self.templates[number]));
        latest.or_else(|| self.by_text.get(&Template::key(app, schema, text)).copied())
    }

    /// What has been made of a template.
    pub fn compiled(&self, template: u32) -> &Arc<Compiled> {
        &self.compiled[&template]
    }

    /// The pumps of a template.
    pub fn members(&self, template: u32) -> impl ExactSizeIterator<Item = u32> {
        static NONE: BTreeSet<u32> = BTreeSet::new();
        self.members.get(&template).unwrap_or(&NONE).iter().copied()
    }

    /// The templates that name an object, each with what has been made of it.
    pub fn users(&self, object: &ObjectName) -> impl Iterator<Item = (u32, &Compiled)> + use<'_> {
        self.users.get(object).into_iter().flatten().map(|&template| (template, &**self.compiled(template)))
    }

    /// Adds a pump, whose template is there.
    pub fn add(&mut self, number: u32, pump: Pump) {
        self.numbers.insert(pump.name.clone(), number);
        self.members.entry(pump.template).or_default().insert(number);
        self.all.insert(number, pump);
    }

    /// Removes a pump. If it was the last of its template, that goes too, and is returned.
    pub fn remove(&mut self, number: u32) -> Option<Template> {
        let pump = self.all.remove(&number)?;
        if self.number(&pump.name) == Some(number) {
            self.numbers.remove(&pump.name);
        }
        let members = self.members.get_mut(&pump.template)?;
        members.remove(&number);
        members.is_empty().then_some(())?;
        self.members.remove(&pump.template);
        self.uninstall(pump.template);
        let template = self.templates.remove(&pump.template)?;
        self.by_text.remove(&Template::key(&template.app, &template.schema, Text::new(&template.text)));
        Some(template)
    }

    /// Gives a template what has been made of it, in place of what it had.
    pub fn install(&mut self, number: u32, compiled: Compiled) {
        self.uninstall(number);
        compiled.uses.iter().for_each(|object| _ = self.users.entry(object.clone()).or_default().insert(number));
        self.compiled.insert(number, compiled.into());
        if let Some(template) = self.templates.get(&number).filter(|template| template.is_listed()) {
            self.by_text.insert(Template::key(&template.app, &template.schema, Text::new(&template.text)), number);
        }
    }

    fn uninstall(&mut self, number: u32) {
        for object in self.compiled.remove(&number).iter().flat_map(|compiled| &compiled.uses) {
            self.users.entry(object.clone()).and_replace_entry_with(|_, mut users| {
                users.remove(&number);
                Some(users).filter(|users| !users.is_empty())
            });
        }
    }

    /// A source of `compiled` that its own rows would come back to, through any template but the `ignored` one.
    pub fn cycle<'a>(&'a self, compiled: &'a Compiled, ignored: Option<u32>) -> Option<&'a ObjectName> {
        let (mut open, mut seen) = (vec![&compiled.target.as_ref()?.0], HashSet::new());
        while let Some(stream) = open.pop() {
            if compiled.sources.contains(stream) {
                return Some(stream);
            }
            let readers = self
                .users(stream)
                .filter(|(template, user)| Some(*template) != ignored && user.sources.contains(stream));
            open.extend(
                readers.filter_map(|(_, reader)| Some(&reader.target.as_ref()?.0)).filter(|next| seen.insert(*next)),
            );
        }
        None
    }

    /// The templates, each after those that feed it. Their equal deadlines then fire in the order in which rows flow.
    pub fn in_flow_order(&self) -> Vec<u32> {
        let mut writers: HashMap<&ObjectName, usize> = HashMap::new();
        self.compiled
            .values()
            .flat_map(|compiled| &compiled.target)
            .for_each(|(target, _)| *writers.entry(target).or_default() += 1);
        let is_ready = |template: &u32, writers: &HashMap<&ObjectName, usize>| {
            self.compiled(*template).sources.iter().all(|source| writers.get(source).is_none_or(|left| *left == 0))
        };
        let mut ready: BTreeSet<u32> =
            self.templates.keys().copied().filter(|template| is_ready(template, &writers)).collect();
        let mut order = Vec::new();
        while let Some(template) = ready.pop_first() {
            order.push(template);
            let Some((target, _)) = &self.compiled(template).target else { continue };
            if *writers.entry(target).and_modify(|left| *left -= 1).or_default() == 0 {
                let readers = self.users(target).filter(|(_, user)| user.sources.contains(target));
                ready.extend(readers.map(|(reader, _)| reader).filter(|reader| is_ready(reader, &writers)));
            }
        }
        order
    }
}
