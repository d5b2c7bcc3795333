//! What an import is connected to, and why it is not connected to the other exports.

use std::fmt;

use serde::Serialize;
use weir_operators::broker::Terms;
use weir_operators::data::Name;
use weir_operators::expr::list;
use weir_operators::plan::Taker;
use weir_operators::port::{Export, Import, Term};
use weir_operators::subscription::{Expression, Properties};

use super::Host;
use crate::Error;
use crate::diagnostic::nearest;

/// An import under one subscription and filter, and how it stands with every export.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Connections {
    /// The full name of the stream that imports.
    pub import: Name,
    /// The query that has these terms for itself; none for the terms of the import.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<Name>,
    /// The app and the stream id that it imports, if it does so by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<(Name, Name)>,
    /// The subscription.
    pub subscription: String,
    /// The filter.
    pub filter: String,
    /// The exports that it is connected to.
    pub connected: Vec<Name>,
    /// The other exports, as far as they are listed.
    pub unmatched: Vec<Mismatch>,
    /// How many more exports do not match.
    pub unlisted: usize,
}

/// An export that an import is not connected to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mismatch {
    /// The full name of the exported stream.
    pub export: Name,
    /// Why not.
    pub reasons: Vec<String>,
}

impl Host {
    /// How an import stands with the exports: first under its own terms, then under those of each query that has others.
    pub fn connections(&mut self, stream: &str) -> Result<Vec<Connections>, Error> {
        let import = self.find_import(stream)?;
        Ok(Survey::new(self.runtime.terms()?, usize::MAX).of(&import))
    }

    /// [`Host::connections`] for every import, with at most `listed` of the exports that each does not match.
    pub fn all_connections(&mut self, listed: usize) -> Result<Vec<Connections>, Error> {
        let imports: Vec<_> =
            self.runtime.catalog().streams().filter_map(|(_, stream)| stream.import.clone()).collect();
        let survey = Survey::new(self.runtime.terms()?, listed);
        Ok(imports.iter().flat_map(|import| survey.of(import)).collect())
    }
}

struct Survey<'a> {
    terms: &'a Terms,
    exports: Vec<(&'a Export, Properties)>,
    listed: usize,
}

impl<'a> Survey<'a> {
    fn new(terms: &'a Terms, listed: usize) -> Self {
        let properties = |export: &Export| Properties::from_value(terms.get(Term::Properties, &export.stream));
        Survey { terms, exports: terms.ports().exports.iter().map(|it| (&**it, properties(it))).collect(), listed }
    }

    fn of(&self, import: &Import) -> Vec<Connections> {
        let (ports, both) = (self.terms.ports(), [Term::Subscription, Term::Filter]);
        let shared = both.map(|term| self.terms.get(term, &import.stream));
        let own = ports.readers_of(&import.stream).filter_map(|reader| match &ports.readers[reader].taker {
            Taker::Query(id) => Some((Some(id), both.map(|term| self.terms.of_reader(term, reader)))),
            _ => None,
        });
        let report = |(query, [subscription, filter]): (Option<&Name>, [_; 2])| {
            let parse = |term: Term, text| term.parse(text).unwrap_or_default();
            self.under(import, query.cloned(), [&parse(Term::Subscription, subscription), &parse(Term::Filter, filter)])
        };
        [(None, shared)].into_iter().chain(own.filter(|(_, texts)| *texts != shared)).map(report).collect()
    }

    fn under(&self, import: &Import, query: Option<Name>, terms: [&Expression; 2]) -> Connections {
        let (connected, others): (Vec<_>, Vec<_>) =
            self.exports.iter().partition(|(export, properties)| import.connects(terms, export, properties));
        let mismatch = |(export, properties): &&(&Export, Properties)| {
            let mut reasons = import.obstacles(terms, export, properties);
            reasons.extend(misspellings(terms[0], properties));
            Mismatch { export: export.stream.clone(), reasons }
        };
        Connections {
            import: import.stream.clone(),
            query,
            source: import.source.clone(),
            subscription: terms[0].to_string(),
            filter: terms[1].to_string(),
            connected: connected.iter().map(|(export, _)| export.stream.clone()).collect(),
            unmatched: others.iter().take(self.listed).map(mismatch).collect(),
            unlisted: others.len().saturating_sub(self.listed),
        }
    }
}

fn misspellings(subscription: &Expression, properties: &Properties) -> Vec<String> {
    let names = subscription.objections(properties).into_iter().map(|(test, _)| &test.operand.name);
    let near = |name: &Name| {
        let near = nearest(name, properties.iter().map(|(known, _)| known.as_str()))?;
        Some(format!("is `{name}` meant to be `{near}`?"))
    };
    names.filter(|name| properties.get(name).is_none()).filter_map(near).collect()
}

impl fmt::Display for Connections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "import {}", self.import)?;
        self.query.iter().try_for_each(|query| write!(f, " for the query {query}"))?;
        match &self.source {
            Some((app, id)) => writeln!(f, ": `{id}` of `{app}`")?,
            None if self.subscription.is_empty() => writeln!(f, ": no subscription")?,
            None => writeln!(f, ": {}", self.subscription)?,
        }
        if !self.filter.is_empty() {
            writeln!(f, "  filter {}", self.filter)?;
        }
        writeln!(
            f,
            "  connected to {}",
            if self.connected.is_empty() { "nothing".into() } else { list(&self.connected) }
        )?;
        self.unmatched.iter().try_for_each(|it| writeln!(f, "  not to {}: {}", it.export, it.reasons.join("; ")))?;
        if self.unlisted > 0 { writeln!(f, "  nor to {} more", self.unlisted) } else { Ok(()) }
    }
}
