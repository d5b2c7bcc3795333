//! Reads the options of a source or sink. A key that nothing has asked for is a mistake.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;

use crate::diagnostic::Diagnostic;
use crate::duration;
use crate::server::{Access, Connector, Reason, Refusal};

/// `${NAME}`: a secret, which is the value of an environment variable.
static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("the pattern is valid"));

/// Why a login that is written out is refused.
pub const WOULD_BE_STORED: &str =
    "would be stored with the program; put it in the environment, and write '${WEIR_SECRET_NAME}'";

/// The names of the secrets that a text refers to.
pub fn secret_names(text: &str) -> impl Iterator<Item = &str> {
    SECRET.captures_iter(text).map(|found| found.extract::<1>().1[0])
}

/// Refuses the value of a key.
pub fn wrong(key: &str, cause: impl std::fmt::Display) -> Refusal {
    Reason::Invalid.because(format!("`{key}` {cause}"))
}

/// What a source or sink may reach.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    access: &'a Access,
    trusted: bool,
}

impl<'a> Reach<'a> {
    pub fn of(connector: &Connector, access: &'a Access) -> Reach<'a> {
        Reach { access, trusted: connector.trusted }
    }

    /// The file to open for a path.
    pub fn file(self, path: &Path) -> Result<PathBuf, Refusal> {
        if self.trusted { Ok(path.into()) } else { self.access.file(path).map_err(|it| Reason::Forbidden.with(it)) }
    }

    /// Whether it may connect to a `HOST:PORT`, or to the host of a URL.
    pub fn host(self, address: &str) -> Result<(), Refusal> {
        if self.trusted { Ok(()) } else { self.access.host(address).map_err(|it| Reason::Forbidden.with(it)) }
    }
}

/// The options of a source or sink, and which of them have been asked for.
pub struct Keys<'a> {
    pub connector: &'a Connector,
    pub reach: Reach<'a>,
    known: Vec<Name>,
}

impl<'a> Keys<'a> {
    pub fn new(connector: &'a Connector, access: &'a Access) -> Keys<'a> {
        Keys { connector, reach: Reach::of(connector, access), known: vec!["type".into()] }
    }

    /// The value of a key that may follow variables.
    pub fn live(&mut self, key: &str) -> Option<&'a Expr> {
        self.known.push(key.into());
        self.connector.options.get(key)
    }

    pub fn value(&mut self, key: &str) -> Result<Option<Value>, Refusal> {
        let Some(expr) = self.live(key) else { return Ok(None) };
        match expr.constant() {
            Some(Ok(Value::Str(text))) if text.starts_with("$(") => Err(wrong(key, "cannot follow a variable")),
            Some(value) => value.map(Some).map_err(|cause| wrong(key, format!("has no value: {cause}"))),
            None => Err(wrong(key, "cannot follow a variable")),
        }
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>, Refusal> {
        match self.value(key)?.map(|value| value.to_string()) {
            Some(text) if text.is_empty() => Err(wrong(key, "is empty")),
            text => Ok(text),
        }
    }

    pub fn required(&mut self, key: &str) -> Result<String, Refusal> {
        self.text(key)?.ok_or_else(|| wrong(key, "is missing"))
    }

    /// Which of `choices` a key is, in any letter case.
    pub fn choice(&mut self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>, Refusal> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        let found = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text));
        found
            .map(|&choice| Some(choice))
            .ok_or_else(|| wrong(key, format!("is {}, not `{text}`", choices.join(" or "))))
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>, Refusal> {
        Ok(self.choice(key, &["true", "false"])?.map(|flag| flag == "true"))
    }

    pub fn duration(&mut self, key: &str, default: Duration) -> Result<Duration, Refusal> {
        match self.value(key)?.map(|value| duration::of_option(&value)) {
            None => Ok(default),
            Some(Ok(millis @ 1..=86_400_000)) => Ok(Duration::from_millis(millis.unsigned_abs())),
            Some(_) => Err(wrong(key, "is a duration of up to a day, such as '30s'")),
        }
    }

    /// The format of messages, by any of the names that the two languages have for it. The first choice is the default.
    pub fn format(&mut self, choices: &[&'static str]) -> Result<&'static str, Refusal> {
        let mut format = None;
        for key in ["format", "mapping", if self.connector.is_sink { "formatter" } else { "parser" }] {
            format = format.or(self.choice(key, choices)?);
        }
        Ok(format.unwrap_or(choices[0]))
    }

    /// A text with the values of the secrets that it refers to.
    pub fn reveal(&self, text: &str) -> Result<String, Refusal> {
        let (mut revealed, mut done) = (String::new(), 0);
        for found in SECRET.captures_iter(text) {
            let secret = Access::secret(&found[1], self.connector.trusted).map_err(|it| Reason::Invalid.with(it))?;
            revealed.extend([&text[done..found.get_match().start()], &secret.0]);
            done = found.get_match().end();
        }
        Ok(revealed + &text[done..])
    }

    pub fn refuse_others(&self) -> Result<(), Refusal> {
        let Some((key, _)) = self.connector.options.0.iter().find(|(key, _)| !self.known.contains(key)) else {
            return Ok(());
        };
        let unknown = Diagnostic::error(format!("it has no key `{key}`"));
        let hinted = unknown.hint(format!("its keys are {}", self.known.join(", ")));
        Err(Reason::Invalid.with(hinted.suggest(key, self.known.iter().map(Name::as_str))))
    }
}
