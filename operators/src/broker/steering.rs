//! Terms that follow variables.
//!
//! When such a variable changes, the [`Steering`] clause works the term out again and changes it at the same stamp. So
//! the terms in the control collection are all that a broker needs, and the latest change holds whoever made it. A
//! term that cannot apply is rejected, and the old one stands.

use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Ports, Terms};
use crate::control::{Change, Control, Setting};
use crate::data::{Batch, Name, Rejection, Stamp, Value};
use crate::expr::{Expr, Moment, list, variables};
use crate::operator::{Context, Effects, Operator};
use crate::plan::{Clause, Plan, Taker};
use crate::port::{Export, Import, OwnPorts, Term};
use crate::subscription::Properties;

/// How a term of one port is worked out.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Formula {
    pub term: Term,
    pub key: Name,
    /// For properties, each with its name. An expression without a name gives the whole term.
    parts: Vec<(Option<Name>, Expr)>,
    /// Whether its one variable is there only for a block to ask through.
    pub requested: bool,
}

impl Formula {
    pub fn of_export(export: &Export) -> Formula {
        let parts = export.properties.iter().map(|(name, value)| (Some(name.clone()), value.clone())).collect();
        Formula { term: Term::Properties, key: export.stream.clone(), parts, requested: false }
    }

    pub fn of_import(import: &Import) -> [Formula; 2] {
        [(Term::Subscription, &import.subscription), (Term::Filter, &import.filter)].map(|(term, text)| Formula {
            term,
            key: import.stream.clone(),
            parts: vec![(None, text.clone())],
            requested: false,
        })
    }

    /// Gives the clauses that use their ports those ports, and returns the formulas by which they steer.
    pub fn of_blocks(plan: &mut Plan, ports: &Ports) -> Vec<Formula> {
        let mut formulas = Vec::new();
        for query in &mut plan.queries {
            let taker = Taker::Query(query.id.clone());
            let own = || {
                let mut readers =
                    query.flow.reads().into_iter().flat_map(|stream| &ports.readers[ports.readers_of(stream)]);
                let reader = readers.find(|reader| reader.taker == taker);
                let export = query.into.first().and_then(|stream| ports.export(stream));
                OwnPorts {
                    query: query.id.clone(),
                    reader: reader.and_then(|reader| Some((reader.import.clone(), reader.key.clone()?))),
                    export: export.map(|export| ports.exports[export].clone()),
                }
            };
            let Some(own) =
                query.flow.clauses().iter().any(|clause| clause.with_ports(&OwnPorts::default()).is_some()).then(own)
            else {
                continue;
            };
            query.flow.replace_clauses(&|clause| clause.with_ports(&own));
            formulas.extend(Term::ALL.into_iter().filter_map(|term| {
                let parts = vec![(None, Expr::Variable(own.request(term), None))];
                Some(Formula { term, key: own.key(term).ok()?.clone(), parts, requested: true })
            }));
        }
        formulas
    }

    pub fn variables(&self) -> Vec<Name> {
        variables(self.parts.iter().map(|(_, expr)| expr))
    }

    /// The settings that it makes when the variables `changed` have, or when it starts if there are none.
    pub fn settings(
        &self,
        changed: &[&Name],
        moment: &Moment<'_>,
        ports: &Ports,
        terms: &Terms,
    ) -> Result<Vec<Setting>, String> {
        let present = if changed.is_empty() { &Value::Null } else { terms.get(self.term, &self.key) };
        let mut properties = Properties::from_value(present);
        for (name, expr) in &self.parts {
            if changed.is_empty() || variables([expr]).iter().any(|name| changed.contains(&name)) {
                let value = expr.eval_row(moment, &|_| Value::Null)?;
                let Some(name) = name else { return self.whole(value, ports) };
                properties.replace(name, value)?;
            }
        }
        self.whole(properties.to_value(), ports)
    }

    fn whole(&self, value: Value, ports: &Ports) -> Result<Vec<Setting>, String> {
        if let Some(import) = ports.import(&self.key).filter(|_| self.term != Term::Properties && !value.is_null()) {
            import.check(self.term, &value)?;
        }
        Ok(ports.assign(self.term, &self.key, Some(if value.is_null() { "".into() } else { value })))
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of {}", self.term, self.key)
    }
}

/// Keeps the terms of some ports in step with their variables. It does so on the first worker, and has no rows.
#[derive(Debug)]
pub(super) struct Steering {
    pub ports: Arc<Ports>,
    pub formulas: Vec<Formula>,
    /// What it is said to write. Were that the terms themselves, every broker would depend on every steering.
    pub token: Name,
}

impl Clause for Steering {
    fn describe(&self) -> String {
        format!("steer {}", list(&self.formulas))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let mut users: HashMap<Name, Vec<usize>> = HashMap::new();
        for (index, formula) in self.formulas.iter().enumerate() {
            formula.variables().into_iter().for_each(|name| users.entry(name).or_default().push(index));
        }
        let declared = self.formulas.iter().zip(0..).filter(|(formula, _)| !formula.requested);
        let declared = declared.map(|(formula, index)| ((formula.term, formula.key.clone()), index)).collect();
        let watched = users.keys().cloned().chain(Term::ALL.map(Term::variable)).collect();
        Box::new(Helm { steering: self, watched, users, declared, seen: Stamp::default(), terms: None })
    }

    fn reads(&self) -> Vec<Name> {
        self.formulas.iter().flat_map(Formula::variables).collect()
    }

    /// A block reads back what it asked for, so it runs in a cycle with its steering.
    fn writes(&self) -> Vec<Name> {
        let requests = self.formulas.iter().filter(|formula| formula.requested).flat_map(Formula::variables);
        requests.chain([self.token.clone()]).collect()
    }

    fn always_runs(&self) -> bool {
        true
    }
}

struct Helm {
    steering: Arc<Steering>,
    watched: Vec<Name>,
    /// The formulas that read each variable.
    users: HashMap<Name, Vec<usize>>,
    /// The formula that starts a term whenever the term is unset, which is how a deployment asks for that.
    declared: HashMap<(Term, Name), usize>,
    /// Changes up to this stamp have been handled.
    seen: Stamp,
    /// Its own changes may reach the control collection only epochs later, so it keeps a copy.
    terms: Option<Terms>,
}

/// A change: where, of which variable, and for which key.
type Due<'a> = (&'a Stamp, &'a Name, Option<&'a Name>);

impl Helm {
    fn due<'a>(&'a self, control: &'a Control) -> impl Iterator<Item = impl Iterator<Item = Due<'a>>> {
        self.watched.iter().map(move |name| {
            control
                .variable(name)
                .changes_after(self.seen.borrow())
                .map(move |(at, scope)| (at, name, scope.key.as_ref()))
        })
    }

    /// Handles the changes at one stamp.
    fn handle(&self, changes: &[Due<'_>], terms: &mut Terms, context: &Context<'_>, effects: &mut Effects) {
        let (stamp, mut fired) = (changes[0].0, Vec::new());
        for &(_, variable, key) in changes {
            fired.extend(self.users.get(variable).into_iter().flatten().map(|&formula| (formula, Some(variable))));
            if let Some((term, key)) = Term::of(variable).zip(key) {
                let value =
                    Some(term.at(key, context.control, stamp.borrow()).clone()).filter(|value| !value.is_null());
                fired.extend(self.declared.get(&(term, key.clone())).filter(|_| value.is_none()).map(|&it| (it, None)));
                terms.apply(&[term.setting(key, value)]);
            }
        }
        fired.sort_unstable();
        let (moment, mut settings) = (context.moment(stamp.borrow(), 0), Vec::new());
        let mut reject = |text, cause| effects.rejections.push(Rejection { stamp: stamp.clone(), text, cause });
        let mut sound = Vec::new();
        for causes in fired.chunk_by(|a, b| a.0 == b.0) {
            let formula = &self.steering.formulas[causes[0].0];
            let changed: Option<Vec<_>> = causes.iter().map(|(_, variable)| *variable).collect();
            match formula.settings(&changed.unwrap_or_default(), &moment, &self.steering.ports, terms) {
                Ok(more) => {
                    settings.extend(more);
                    sound.push(formula);
                }
                Err(cause) => reject(formula.to_string(), cause),
            }
        }
        match terms.try_apply(&settings) {
            Ok(_) => {
                effects.changes.extend(settings.into_iter().map(|setting| Change { stamp: stamp.clone(), setting }))
            }
            Err(cause) => reject(list(sound), cause),
        }
    }
}

impl Operator for Helm {
    fn run(&mut self, _inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        if context.worker != 0 {
            return;
        }
        let mut terms = self.terms.take().unwrap_or_else(|| {
            let rows = Term::ALL.into_iter().flat_map(|term| {
                let scopes = context.control.variable(&term.variable()).scopes_at(self.seen.borrow());
                scopes.filter_map(move |(scope, value)| Some(term.setting(scope.key.as_ref()?, Some(value.clone()))))
            });
            Terms::new(self.steering.ports.clone(), rows)
        });
        let due =
            self.due(context.control).flat_map(|changes| changes.take_while(|(at, ..)| at.borrow() <= context.until));
        let mut due: Vec<_> = due.collect();
        due.sort_unstable();
        due.chunk_by(|a, b| a.0 == b.0).for_each(|changes| self.handle(changes, &mut terms, context, effects));
        (self.seen, self.terms) = (context.until.to_stamp(), Some(terms));
    }

    fn next_wake(&mut self, context: &Context<'_>) -> Option<Stamp> {
        let next = self.due(context.control).filter_map(|mut changes| changes.next()).map(|(at, ..)| at).min()?;
        (context.worker == 0 && next.borrow() <= context.until).then(|| next.clone())
    }
}
