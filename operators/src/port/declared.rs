//! What a stream declares: that it is exported, or that it imports.

use std::fmt;

use super::ORIGIN;
use crate::clause::same_letters;
use crate::control::{Control, Scope, Setting};
use crate::data::{Cell, Json, Name, StampRef, Value};
use crate::expr::Expr;
use crate::subscription::{Expression, Kind, Properties, Schema};

/// An exported stream.
#[derive(Clone, Debug, Default)]
pub struct Export {
    /// Its full name.
    pub stream: Name,
    /// Its app.
    pub app: Name,
    /// Only imports of this scope see it.
    pub scope: Name,
    /// Its stream id, if it is exported by name and not by properties.
    pub id: Option<Name>,
    /// Whether an import that has a filter may connect.
    pub allows_filter: bool,
    /// Its first properties. Those that read variables follow them.
    pub properties: Vec<(Name, Expr)>,
    /// Its attributes, if it declares them.
    pub schema: Option<Schema>,
}

/// A stream that imports.
#[derive(Clone, Debug)]
pub struct Import {
    /// Its full name.
    pub stream: Name,
    /// It sees only the exports of this scope.
    pub scope: Name,
    /// The app and the stream id of its export, if it imports by name and not by subscription.
    pub source: Option<(Name, Name)>,
    /// The text of its first subscription. If that reads variables, it follows them.
    pub subscription: Expr,
    /// The text of its first filter, likewise.
    pub filter: Expr,
    /// Its attributes, if it declares them.
    pub schema: Option<Schema>,
}

/// What can change about an export or import. Each is a variable of the control collection, keyed by port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// An object.
    Properties,
    /// Text.
    Subscription,
    /// Text.
    Filter,
}

impl Term {
    /// All of them.
    pub const ALL: [Term; 3] = [Term::Properties, Term::Subscription, Term::Filter];

    /// The variable that holds it.
    pub fn variable(self) -> Name {
        Name::new_static(match self {
            Term::Properties => "_properties",
            Term::Subscription => "_subscription",
            Term::Filter => "_filter",
        })
    }

    /// The term that a variable holds, if it holds one.
    pub fn of(variable: &str) -> Option<Term> {
        Term::ALL.into_iter().find(|term| term.variable() == variable)
    }

    /// Parses a subscription or a filter. Null is the empty one.
    pub fn parse(self, text: &Value) -> Result<Expression, String> {
        let parsed = match text {
            Value::Null => return Ok(Expression::default()),
            Value::Str(text) if self == Term::Filter => Expression::filter(text),
            Value::Str(text) => Expression::subscription(text),
            other => return Err(format!("a {self} is a string, and {} is not", Json(other.cell()))),
        };
        parsed.map_err(|error| format!("bad {self}: {error}"))
    }

    pub(crate) fn setting(self, port: &Name, value: Option<Value>) -> Setting {
        Setting { variable: self.variable(), scope: Scope { instance: 0, key: Some(port.clone()) }, value }
    }

    /// The term and the port that a setting is for, if it is for one.
    pub fn row(setting: &Setting) -> Option<(Term, &Name)> {
        Term::of(&setting.variable).zip(setting.scope.key.as_ref())
    }

    pub(crate) fn at<'a>(self, port: &Name, control: &'a Control, stamp: StampRef<'_>) -> &'a Value {
        control.variable(&self.variable()).at(stamp, 0, Some(Cell::Str(port)))
    }

    /// A reader's own term if it has one, and otherwise its import's.
    pub(crate) fn of_reader<'a>(
        self,
        import: &Import,
        key: Option<&Name>,
        read: impl Fn(&Name) -> &'a Value,
    ) -> &'a Value {
        key.map(&read).filter(|own| !own.is_null()).unwrap_or_else(|| read(&import.stream))
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.variable()[1..])
    }
}

impl Export {
    /// Refuses an export by name, which has no properties.
    pub fn require_properties(&self) -> Result<(), String> {
        self.id
            .as_ref()
            .map_or(Ok(()), |id| Err(format!("`{}` has no properties: it is exported as `{id}`", self.stream)))
    }
}

impl Import {
    /// Parses a subscription or filter, if this import can have it.
    pub fn check(&self, term: Term, text: &Value) -> Result<Expression, String> {
        if let (Term::Subscription, Some((app, id))) = (term, &self.source) {
            return Err(format!("`{}` has no subscription: it imports `{id}` from `{app}`", self.stream));
        }
        let expression = term.parse(text)?;
        let schema = self.schema.as_ref().filter(|_| term == Term::Filter);
        let readable =
            |Schema(own): &Schema| Schema(own.iter().cloned().chain([(ORIGIN.into(), Kind::Text)]).collect());
        schema
            .map_or(Ok(()), |schema| readable(schema).check(&expression))
            .map_err(|cause| format!("bad filter: {cause}"))?;
        Ok(expression)
    }

    /// Whether an export with these properties connects to this import, if it has this subscription and filter.
    pub fn connects(&self, [subscription, filter]: [&Expression; 2], export: &Export, properties: &Properties) -> bool {
        (export.allows_filter || filter.is_empty()) && self.wants(subscription, export, properties)
    }

    /// The reasons why [`Import::connects`] is false.
    pub fn obstacles(
        &self,
        [subscription, filter]: [&Expression; 2],
        export: &Export,
        properties: &Properties,
    ) -> Vec<String> {
        let mut reasons = match (&self.source, &export.id) {
            (Some(_), None) => vec!["it is exported by properties, not by name".into()],
            (None, Some(id)) => vec![format!("it is exported by name, as `{id}`")],
            (Some(_), Some(id)) if !self.names(export) => vec![format!("it is `{id}` of `{}`", export.app)],
            (Some(_), Some(_)) => Vec::new(),
            (None, None) if subscription.is_empty() => vec!["the subscription is empty".into()],
            (None, None) => {
                let objections = subscription.objections(properties).into_iter();
                objections.map(|(test, found)| format!("`{test}` is false: {found}")).collect()
            }
        };
        if export.scope != self.scope {
            reasons.push(format!("it is in the scope `{}`, not `{}`", export.scope, self.scope));
        }
        if let Some((theirs, ours)) = self.conflict(export) {
            reasons.push(format!("its attributes are {theirs}, not {ours}"));
        }
        if !export.allows_filter && !filter.is_empty() {
            reasons.push("it allows no filter".into());
        }
        reasons
    }

    /// Whether it connects to an export with these properties, if it has this subscription and no filter.
    pub(crate) fn wants(&self, subscription: &Expression, export: &Export, properties: &Properties) -> bool {
        let addressed =
            self.names(export) || self.source.is_none() && export.id.is_none() && subscription.matches(properties);
        addressed && export.scope == self.scope && self.conflict(export).is_none()
    }

    /// An app whose streams declare their attributes is a SQL schema, whose name has no letter case.
    fn names(&self, export: &Export) -> bool {
        self.source.as_ref().is_some_and(|(app, id)| {
            export.id.as_ref() == Some(id)
                && (export.app == *app || export.schema.is_some() && same_letters(&export.app, app))
        })
    }

    fn conflict<'a>(&'a self, export: &'a Export) -> Option<(&'a Schema, &'a Schema)> {
        export.schema.as_ref().zip(self.schema.as_ref()).filter(|(theirs, ours)| !theirs.agrees_with(ours))
    }
}
