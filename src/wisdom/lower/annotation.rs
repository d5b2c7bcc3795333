//! Annotations. Most are passed on as data, for the part of weir that gives them meaning.

use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;

use super::Lowering;
use crate::catalog::{Annotation, Options};
use crate::wisdom::ast::{self, Argument, Call};

/// The annotations whose values may follow variables.
const LIVE: [&str; 4] = ["export", "import", "source", "sink"];

/// The keys that need a value of one type: the annotation, the key, the type, and whether the key is required.
const TYPED_KEYS: [(&str, &str, &str, bool); 13] = [
    ("app", "name", "a string", true),
    ("app", "playback", "a string", false),
    ("app", "stats", "a string", false),
    ("app", "stats_vars", "an array", false),
    ("query", "name", "a string", true),
    ("source", "type", "a string", true),
    ("sink", "type", "a string", true),
    ("config", "time", "a string", false),
    ("config", "stats", "a boolean", false),
    ("config", "trainable", "a boolean", false),
    ("config", "minimum", "a number", false),
    ("config", "maximum", "a number", false),
    ("config", "step", "a number", false),
];

impl Lowering<'_> {
    pub(super) fn app(&mut self, annotation: &Call) {
        let options = self.options(annotation);
        match options.text("name").as_deref() {
            Some("") => _ = self.report.fail::<()>(annotation.name.span, "the app's name is empty", "give it one"),
            Some(name) => self.app.name = name.into(),
            None => {}
        }
        self.app.playback = options.text("playback").map(Name::from);
        self.app.options = options;
    }

    /// The annotations of an item of this `kind`, which takes those that are `allowed`.
    pub(super) fn annotations(&mut self, kind: &str, calls: &[Call], allowed: &[&str]) -> Vec<Annotation> {
        let lower = |call: &Call| {
            let name = call.name.text.as_str();
            if !allowed.contains(&name) {
                let hint = format!("a {kind} takes @{}", allowed.join(", @"));
                let kind = format!("{kind} annotation");
                return self.report.unknown(&kind, (name, call.name.span), allowed.iter().copied(), hint);
            }
            Some(Annotation { name: name.into(), options: self.options(call) })
        };
        calls.iter().filter_map(lower).collect()
    }

    /// The options of all the annotations of an item that takes only those called `name`.
    pub(super) fn merged_options(&mut self, kind: &str, calls: &[Call], name: &str) -> Options {
        Options(self.annotations(kind, calls, &[name]).into_iter().flat_map(|it| it.options.0).collect())
    }

    fn options(&mut self, Call { name: annotation, arguments }: &Call) -> Options {
        let (mut options, mut seen) = (Options::default(), hashbrown::HashSet::new());
        for Argument { name, value } in arguments {
            match name {
                None => _ = self.report.fail::<()>(value.span, "this value has no key", "write key=value"),
                Some(key) if !seen.insert(key.text.as_str()) => self.twice("key", key),
                // It may read variables, which are defined later, and so waits for the statistics.
                Some(key) if (&*annotation.text, &*key.text) == ("app", "stats_freq") => {}
                Some(key) => {
                    let value = self.option(&annotation.text, &key.text, value);
                    options.0.extend(value.map(|value| (key.into(), value)));
                }
            }
        }
        for (owner, key, _, required) in TYPED_KEYS {
            if required && owner == annotation.text && !seen.contains(key) {
                let message = format!("`@{owner}` needs a `{key}`");
                self.report.fail::<()>(annotation.span, message, format!("write @{owner}({key}='...')"));
            }
        }
        options
    }

    fn option(&mut self, annotation: &str, key: &str, value: &ast::Expr) -> Option<Expr> {
        let typed = TYPED_KEYS.iter().find(|(owner, known, ..)| (*owner, *known) == (annotation, key));
        if (annotation, key) == ("source", "partitions") {
            let partitions = self.global(value)?;
            self.demand(&partitions, value.span, crate::catalog::Partitions::check())?;
            return Some(partitions);
        }
        if LIVE.contains(&annotation) && typed.is_none() {
            return self.global(value);
        }
        let constant: Value = self.constant(value)?;
        if let ("config", "lateness" | "idle", Err(cause)) = (annotation, key, crate::duration::of_option(&constant)) {
            return self.report.fail(value.span, cause, format!("write {key}='90s'"));
        }
        match (typed, constant.cell().kind()) {
            (Some((_, _, wanted, _)), kind) if *wanted != kind => {
                self.report.fail(value.span, format!("`{key}` is {kind} here"), format!("it must be {wanted}"))
            }
            _ => Some(Expr::Literal(constant)),
        }
    }
}
