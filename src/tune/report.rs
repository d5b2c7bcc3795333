//! The chosen values, and how they do.

use std::collections::BTreeMap;

use serde_json::json;
use weir_operators::data::{Json, Name, Value};

use super::Score;
use crate::run::{Assignment, table};
use crate::whatif::Notes;

/// The results of tuning.
#[derive(Clone, Debug)]
pub struct Report {
    /// The chosen values: those for all keys, and then each key's own.
    pub values: Vec<Choice>,
    /// How the present values do.
    pub present: Scores,
    /// How the chosen ones do.
    pub tuned: Scores,
    /// How they do for each key.
    pub keys: BTreeMap<Name, Scores>,
    /// How many candidates were tried.
    pub candidates: u64,
    /// What else came to light.
    pub notes: Notes,
}

/// A value for a variable.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The variable.
    pub name: Name,
    /// The one key that it is for, if it is not for all.
    pub key: Option<Name>,
    /// The value.
    pub value: Value,
}

/// How some values do on each part of the input.
#[derive(Clone, Copy, Debug)]
pub struct Scores {
    /// On the part that values were chosen on.
    pub tuning: Score,
    /// On the later part.
    pub held_out: Score,
}

/// A word that a POSIX shell reads as `text`.
fn quoted(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.=:/+".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl Choice {
    pub(super) fn assignment(&self) -> Assignment {
        Assignment { name: self.name.clone(), key: self.key.clone(), text: self.value.to_string() }
    }

    /// The command that gives a server this value.
    pub fn command(&self) -> String {
        let key = |key: &Name| format!(" --key{}{}", if key.starts_with('-') { '=' } else { ' ' }, quoted(key));
        let key = self.key.as_ref().map(key).unwrap_or_default();
        format!("weir set {}{key}", quoted(&format!("{}={}", self.name, self.value)))
    }

    /// The line of a log that sets this value.
    pub fn log_line(&self) -> serde_json::Value {
        let set = json!({ &*self.name: Json(self.value.cell()) });
        self.key.as_ref().map_or_else(|| json!({ "set": set }), |key| json!({ "set": set, "key": key }))
    }
}

impl Scores {
    fn json(&self) -> serde_json::Value {
        let part = |score: &Score| {
            let mut object = json!(score);
            for (name, share) in [("precision", score.precision()), ("recall", score.recall()), ("f1", score.f1())] {
                object[name] = json!(share);
            }
            object
        };
        json!({ "tuning": part(&self.tuning), "held_out": part(&self.held_out) })
    }

    fn lines(&self, values: &str) -> [Value; 2] {
        [("tuning", self.tuning), ("held out", self.held_out)].map(|(part, score)| {
            let decimal = |number: Option<f64>| number.map_or("-".into(), |number| format!("{number:.3}"));
            let per = |amount: f64| decimal((amount > 0.0).then(|| score.alerts as f64 / amount));
            let mut cells = vec![("values", values.into()), ("part", part.into())];
            cells.extend([("events", score.events.to_string()), ("alerts", score.alerts.to_string())]);
            match score.targets {
                Some(targets) => cells.extend([
                    ("found", format!("{} of {targets}", score.found)),
                    ("precision", decimal(score.precision())),
                    ("recall", decimal(score.recall())),
                    ("F1", decimal(score.f1())),
                ]),
                None => cells.extend([
                    ("% of events", per(score.events as f64 / 100.0)),
                    ("an hour", per(score.millis.unwrap_or(0) as f64 / 3_600_000.0)),
                ]),
            }
            cells.into_iter().map(|(name, cell)| (Name::from(name), Value::from(cell))).collect::<Vec<_>>().into()
        })
    }
}

impl Report {
    /// The lines of a log that set the chosen values.
    pub fn log(&self) -> String {
        self.values.iter().map(|choice| format!("{}\n", choice.log_line())).collect()
    }

    /// The scores as a table, and the values as commands and as lines of a log.
    pub fn text(&self) -> String {
        let keys = self.keys.iter().map(|(key, scores)| scores.lines(&format!("tuned: {key}")));
        let lines: Vec<_> =
            [self.present.lines("present"), self.tuned.lines("tuned")].into_iter().chain(keys).flatten().collect();
        // A key that a terminal would obey is shown only in its line of the log, where it is escaped.
        let printable = self.values.iter().map(Choice::command).filter(|command| !command.contains(char::is_control));
        let commands: String = printable.map(|command| command + "\n").collect();
        format!("{}{commands}\n{}", table(&lines), self.log())
    }

    /// All of it as one object. A value is under the name that `--set` takes it by.
    pub fn json(&self) -> serde_json::Value {
        let value = |choice: &Choice| (choice.assignment().target().to_string(), json!(Json(choice.value.cell())));
        let keys = self.keys.iter().map(|(key, scores)| (key.to_string(), scores.json()));
        json!({
            "values": self.values.iter().map(value).collect::<serde_json::Map<_, _>>(),
            "log": self.values.iter().map(Choice::log_line).collect::<Vec<_>>(),
            "present": self.present.json(),
            "tuned": self.tuned.json(),
            "keys": keys.collect::<serde_json::Map<_, _>>(),
            "candidates": self.candidates,
        })
    }
}
