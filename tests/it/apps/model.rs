//! A sequential model of apps that import and export. It shares no code with the brokers: it has its own expressions,
//! looks at every app for every event, and finds cycles by trying all paths.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// The queries that can have terms of their own. The third reader, which steers, always has those of the import.
pub const READERS: [&str; 2] = ["watch", "pass"];

/// Alternatives, each a list of comparisons of a name with an integer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition(pub Vec<Vec<(&'static str, &'static str, i64)>>);

impl Condition {
    pub fn text(&self) -> String {
        let all = |tests: &Vec<_>| {
            tests.iter().map(|(name, op, n)| format!("{name} {op} {n}")).collect::<Vec<_>>().join(" && ")
        };
        self.0.iter().map(all).collect::<Vec<_>>().join(" || ")
    }

    fn holds(&self, of: &Value) -> bool {
        let test = |&(name, op, n): &(&str, &str, i64)| {
            of[name].as_i64().is_some_and(|value| match op {
                "==" => value == n,
                "!=" => value != n,
                "<" => value < n,
                _ => value >= n,
            })
        };
        self.0.iter().any(|tests| tests.iter().all(test))
    }
}

/// What a program says. A term that is none follows a variable.
#[derive(Clone, Debug)]
pub struct Program {
    /// The subscription and the filter.
    pub import: Option<(Option<Condition>, Condition)>,
    /// The properties `kind` and `level`.
    pub export: Option<(i64, Option<i64>)>,
    pub allows_filter: bool,
    /// Whether events set the variable `wanted`.
    pub listens: bool,
}

impl Program {
    pub fn text(&self) -> String {
        let import = self.import.as_ref().map_or(String::new(), |(subscription, filter)| {
            let subscription = subscription.as_ref().map_or("$wanted".into(), |it| format!("'{}'", it.text()));
            format!("@import(subscription={subscription}, filter='{}')", filter.text())
        });
        let export = self.export.map_or(String::new(), |(kind, level)| {
            let level = level.map_or("$level".into(), |level| level.to_string());
            format!("@export(kind={kind}, level={level}, allowFilter={})", self.allows_filter)
        });
        format!(
            "def variable wanted = 'kind == 0'; def variable level = 1;
             {import} def stream In; {export} def stream Out; def stream Seen;
             @query(name='watch') from In block.sum(n) as total select id, _export, total insert into Seen;
             @query(name='pass') from In map n + 1 as n select id, n, wanted insert into Out; {}",
            if self.listens { "from In update wanted;" } else { "" }
        )
    }
}

#[derive(Clone)]
struct App {
    name: String,
    program: Program,
    wanted: Condition,
    level: i64,
    total: i64,
    properties: Value,
    /// For each reader.
    subscriptions: [Condition; 3],
    filters: [Condition; 3],
}

impl App {
    fn follow_wanted(&mut self) {
        if let Some((None, _)) = self.program.import {
            self.subscriptions.fill(self.wanted.clone());
        }
    }

    fn declare(&mut self, program: Program) {
        let old = std::mem::replace(&mut self.program, program.clone());
        if let Some((subscription, filter)) = program.import {
            if old.import.as_ref().is_none_or(|old| old.0 != subscription) {
                self.subscriptions.fill(subscription.unwrap_or(self.wanted.clone()));
            }
            if old.import.is_none_or(|old| old.1 != filter) {
                self.filters.fill(filter);
            }
        }
        if let Some((kind, level)) = program.export.filter(|_| old.export != program.export) {
            self.properties = json!({"kind": kind, "level": level.unwrap_or(self.level)});
        }
    }

    fn subscribes(&self, reader: usize, to: &App) -> bool {
        self.program.import.is_some() && to.program.export.is_some() && self.subscriptions[reader].holds(&to.properties)
    }
}

/// One line of a log, for one app.
#[derive(Clone, Debug)]
pub enum Action {
    /// An `id`, an `n`, and perhaps a subscription for the apps that listen.
    Event(i64, i64, Option<Condition>),
    Deploy(Program),
    Undeploy,
    Properties(Value),
    /// The reader, the subscription and the filter.
    Import(Option<usize>, Option<Condition>, Option<Condition>),
    Want(Condition),
    Level(i64),
}

#[derive(Default)]
pub struct Model {
    apps: Vec<App>,
    pub seen: BTreeMap<String, Vec<Value>>,
    pub rejected: usize,
    pub cycles: usize,
}

impl Model {
    pub fn apply(&mut self, name: &str, action: &Action) {
        match (self.apps.iter().position(|app| app.name == name), action) {
            (Some(app), Action::Event(id, n, wanted)) => {
                (0..3).for_each(|reader| self.read(app, reader, (*id, *n, wanted), None))
            }
            (Some(app), Action::Undeploy) => drop(self.apps.remove(app)),
            (Some(app), _) => self.attempt(|apps| change(&mut apps[app], action)),
            (None, Action::Deploy(program)) => {
                self.attempt(|apps| change(apps.push_mut(blank(name)), &Action::Deploy(program.clone())))
            }
            (None, _) => self.rejected += 1,
        }
    }

    fn attempt(&mut self, change: impl FnOnce(&mut Vec<App>) -> bool) {
        let mut apps = self.apps.clone();
        let applies = change(&mut apps);
        let loops = apps.iter().any(|app| runs_on(&apps, app, apps.len()));
        self.cycles += usize::from(loops);
        if applies && !loops { self.apps = apps } else { self.rejected += 1 }
    }

    fn read(&mut self, index: usize, reader: usize, event: (i64, i64, &Option<Condition>), origin: Option<&str>) {
        let (app, (id, n, wanted)) = (&mut self.apps[index], event);
        match (reader, wanted) {
            (0, _) => {
                app.total += n;
                self.seen.entry(app.name.clone()).or_default().push(json!([id, origin, app.total as f64]));
            }
            (1, _) => self.export(index, (id, n + 1, wanted)),
            (_, Some(wanted)) if app.program.listens => {
                app.wanted = wanted.clone();
                self.attempt(|apps| change(&mut apps[index], &Action::Want(wanted.clone())));
            }
            _ => {}
        }
    }

    fn export(&mut self, from: usize, event: (i64, i64, &Option<Condition>)) {
        let (apps, fields) = (self.apps.clone(), json!({"id": event.0, "n": event.1}));
        for (index, app) in apps.iter().enumerate() {
            for (reader, filter) in app.filters.iter().enumerate() {
                let passes = filter.0.is_empty() || apps[from].program.allows_filter && filter.holds(&fields);
                if app.subscribes(reader, &apps[from]) && passes {
                    self.read(index, reader, event, Some(&format!("{}.Out", apps[from].name)));
                }
            }
        }
    }
}

fn blank(name: &str) -> App {
    App {
        name: name.into(),
        program: Program { import: None, export: None, allows_filter: true, listens: false },
        wanted: Condition(vec![vec![("kind", "==", 0)]]),
        level: 1,
        total: 0,
        properties: Value::Null,
        subscriptions: Default::default(),
        filters: Default::default(),
    }
}

/// Whether what `from` exports can be passed on this many times.
fn runs_on(apps: &[App], from: &App, times: usize) -> bool {
    times == 0 || apps.iter().any(|next| next.subscribes(1, from) && runs_on(apps, next, times - 1))
}

/// Says whether the app has what the action changes.
fn change(app: &mut App, action: &Action) -> bool {
    match action.clone() {
        Action::Deploy(program) => app.declare(program),
        Action::Properties(properties) if app.program.export.is_some() => app.properties = properties,
        Action::Import(reader, subscription, filter) if app.program.import.is_some() => {
            let readers = reader.map_or(0..3, |reader| reader..reader + 1);
            subscription.into_iter().for_each(|new| app.subscriptions[readers.clone()].fill(new));
            filter.into_iter().for_each(|new| app.filters[readers.clone()].fill(new));
        }
        Action::Want(wanted) => {
            app.wanted = wanted;
            app.follow_wanted();
        }
        Action::Level(level) => {
            app.level = level;
            if let Some((_, None)) = app.program.export {
                app.properties["level"] = level.into();
            }
        }
        _ => return false,
    }
    true
}
