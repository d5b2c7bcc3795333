//! What a block can see and change of the ports of its own query.
//!
//! A block asks for a change by setting a variable of its query's own, which steers the term. The
//! change has the stamp of the event in hand, so what the block puts out for that event crosses under the new terms.

use std::sync::Arc;

use super::{Export, Import, Term};
use crate::control::{Scope, Setting};
use crate::data::{Name, Value};
use crate::expr::Moment;
use crate::subscription::{Expression, Properties};

/// The ports of one query: the first import that it reads, and the export that it writes.
#[derive(Clone, Debug, Default)]
pub struct OwnPorts {
    pub(crate) query: Name,
    /// The import, and the key of the query's own terms.
    pub(crate) reader: Option<(Arc<Import>, Name)>,
    pub(crate) export: Option<Arc<Export>>,
}

/// How the stream that a query writes is exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ExportKind {
    NotExported,
    ByName,
    ByProperties,
}

/// How the stream that a query reads imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ImportKind {
    NotImported,
    ByName,
    BySubscription,
}

impl OwnPorts {
    /// The variables that a clause which uses these ports reads and writes.
    pub fn variables(&self) -> Vec<Name> {
        Term::ALL.into_iter().filter(|&term| self.key(term).is_ok()).map(|term| self.request(term)).collect()
    }

    /// The input port at `moment`. Changes are added to `requests`, which the clause must make at that moment.
    pub fn input<'a>(&'a self, moment: Moment<'a>, requests: &'a mut Vec<Setting>) -> InputPort<'a> {
        InputPort(Access { own: self, moment, requests })
    }

    /// The output port, likewise.
    pub fn output<'a>(&'a self, moment: Moment<'a>, requests: &'a mut Vec<Setting>) -> OutputPort<'a> {
        OutputPort(Access { own: self, moment, requests })
    }

    pub(crate) fn request(&self, term: Term) -> Name {
        format!("{}/{term}", self.query).into()
    }

    fn reader(&self) -> Result<&(Arc<Import>, Name), String> {
        self.reader.as_ref().ok_or_else(|| "the query reads no import".into())
    }

    /// The key of a term, if the port has that term.
    pub(crate) fn key(&self, term: Term) -> Result<&Name, String> {
        if term == Term::Properties {
            let export = self.export.as_ref().ok_or("the query writes no export")?;
            return export.require_properties().map(|()| &export.stream);
        }
        let (import, key) = self.reader()?;
        import.check(term, &Value::Null).map(|_| key)
    }
}

struct Access<'a> {
    own: &'a OwnPorts,
    moment: Moment<'a>,
    requests: &'a mut Vec<Setting>,
}

impl Access<'_> {
    /// A term, or what this event has asked it to be.
    fn get(&self, term: Term) -> Result<&Value, String> {
        let (key, request, Moment { control, stamp, .. }) = (self.own.key(term)?, self.own.request(term), self.moment);
        let in_this_step = self.requests.iter().rfind(|it| it.variable == request).and_then(|it| it.value.as_ref());
        let asked = control.variable(&request);
        let by_earlier_block = asked.changes_at(stamp).then(|| asked.at(stamp, 0, None));
        Ok(in_this_step.or(by_earlier_block).unwrap_or_else(|| match &self.own.reader {
            Some((import, _)) if term != Term::Properties => {
                term.of_reader(import, Some(key), |key| term.at(key, control, stamp))
            }
            _ => term.at(key, control, stamp),
        }))
    }

    fn set(&mut self, term: Term, value: Value) -> Result<(), String> {
        self.own.key(term)?;
        self.requests.push(Setting { variable: self.own.request(term), scope: Scope::default(), value: Some(value) });
        Ok(())
    }
}

/// The stream that a block's query writes. All but [`OutputPort::kind`] fail unless it is exported by properties.
pub struct OutputPort<'a>(Access<'a>);

impl OutputPort<'_> {
    /// How it is exported.
    pub fn kind(&self) -> ExportKind {
        match &self.0.own.export {
            None => ExportKind::NotExported,
            Some(export) if export.id.is_some() => ExportKind::ByName,
            Some(_) => ExportKind::ByProperties,
        }
    }

    /// All its properties.
    pub fn properties(&self) -> Result<Properties, String> {
        self.0.get(Term::Properties).map(Properties::from_value)
    }

    /// Replaces all its properties.
    pub fn set_properties(&mut self, properties: &Properties) -> Result<(), String> {
        self.0.set(Term::Properties, properties.to_value())
    }

    /// Whether it has a property.
    pub fn has_property(&self, name: &str) -> Result<bool, String> {
        Ok(self.properties()?.get(name).is_some())
    }

    /// A property that exists.
    pub fn property(&self, name: &str) -> Result<Value, String> {
        self.properties()?.remove(name)
    }

    /// Adds a property that does not exist yet.
    pub fn add_property(&mut self, name: &str, value: impl Into<Value>) -> Result<(), String> {
        self.edit(|properties| properties.add(name, value))
    }

    /// Changes a property that exists.
    pub fn set_property(&mut self, name: &str, value: impl Into<Value>) -> Result<(), String> {
        self.edit(|properties| properties.set(name, value))
    }

    /// Removes a property that exists.
    pub fn remove_property(&mut self, name: &str) -> Result<(), String> {
        self.edit(|properties| properties.remove(name).map(drop))
    }

    fn edit(&mut self, edit: impl FnOnce(&mut Properties) -> Result<(), String>) -> Result<(), String> {
        let mut properties = self.properties()?;
        edit(&mut properties)?;
        self.set_properties(&properties)
    }
}

/// The stream that a block's query reads. A change is for this query alone, and holds from the next exported event.
pub struct InputPort<'a>(Access<'a>);

impl InputPort<'_> {
    /// How it imports.
    pub fn kind(&self) -> ImportKind {
        match &self.0.own.reader {
            None => ImportKind::NotImported,
            Some((import, _)) if import.source.is_some() => ImportKind::ByName,
            Some(_) => ImportKind::BySubscription,
        }
    }

    /// Its subscription. It fails unless the import is by subscription.
    pub fn subscription(&self) -> Result<Expression, String> {
        Term::Subscription.parse(self.0.get(Term::Subscription)?)
    }

    /// Replaces its subscription. The filter stays.
    pub fn set_subscription(&mut self, subscription: &Expression) -> Result<(), String> {
        self.set(Term::Subscription, subscription)
    }

    /// Its filter, which is empty if it has none.
    pub fn filter(&self) -> Result<Expression, String> {
        Term::Filter.parse(self.0.get(Term::Filter)?)
    }

    /// Replaces its filter. The empty expression removes it.
    pub fn set_filter(&mut self, filter: &Expression) -> Result<(), String> {
        self.set(Term::Filter, filter)
    }

    fn set(&mut self, term: Term, expression: &Expression) -> Result<(), String> {
        let text = expression.to_string().into();
        self.0.own.reader()?.0.check(term, &text)?;
        self.0.set(term, text)
    }
}
