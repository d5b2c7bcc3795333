//! Changes to the terms of exports and imports.

use weir_operators::broker::{Terms, Wiring};
use weir_operators::control::Setting;
use weir_operators::data::Name;
use weir_operators::dataflow::Failed;
use weir_operators::expr::list;
use weir_operators::plan::Plan;
use weir_operators::port::Term;

use super::{Call, Runtime};
use crate::Error;
use crate::catalog::Catalog;

impl Runtime {
    /// The ports of the apps as they are now.
    pub fn wiring(&mut self) -> Result<&Wiring, Failed> {
        self.graph()?;
        Ok(&self.wiring)
    }

    /// The present terms of all ports, with the changes that variables and blocks have made.
    pub fn terms(&mut self) -> Result<&Terms, Failed> {
        if self.wiring()?.is_steered() {
            self.tell_witness(|| Call::Terms);
            let witness = self.witness.take();
            let rows = Term::ALL.map(|term| self.values(&term.variable()));
            self.witness = witness;
            for (term, rows) in Term::ALL.into_iter().zip(rows) {
                self.wiring.catch_up(term, rows?);
            }
        }
        Ok(self.wiring.terms())
    }

    /// Applies a user's settings of terms, all at one position, unless they close a cycle. If they concern an export
    /// whose app [dates its changes](Runtime::date_changes), they wait for that date, behind others for the same port.
    pub fn change_terms(&mut self, settings: Vec<Setting>) -> Result<(), Error> {
        let mut date = None;
        if self.clocks.any_date() {
            self.terms()?;
            let exports = self.wiring.concerned(&settings).map_err(Error::refused)?;
            let same_port =
                |earlier: &Setting| Term::row(earlier).is_some() && settings.iter().any(|it| it.scope == earlier.scope);
            date = self.clocks.date_behind(same_port).or_else(|| exports.iter().find_map(|it| self.date_of(it)));
        }
        match date {
            Some((app, time)) => self.schedule(Some(&app), time, settings),
            None => {
                self.set_terms(settings.clone())?;
                self.note(None, &settings);
            }
        }
        Ok(())
    }

    /// Applies settings whose time has come. Terms are checked again, since the ports may have changed.
    pub(super) fn set_due(&mut self, mut settings: Vec<Setting>) -> Result<(), Failed> {
        if settings.first().and_then(Term::row).is_none() {
            self.set(settings);
            return Ok(());
        }
        settings.retain(|it| Term::row(it).is_some_and(|(term, key)| self.wiring.terms().ports().has(term, key)));
        let text = list(settings.iter().filter_map(|setting| setting.value.as_ref()));
        match self.set_terms(settings) {
            Ok(()) => {}
            Err(Error::Refused(cause)) => self.reject(None, text, cause.brief()),
            Err(Error::Failed(failed)) => return Err(failed),
        }
        self.graph().map(drop)
    }

    fn set_terms(&mut self, settings: Vec<Setting>) -> Result<(), Error> {
        let wiring = self.wiring()?;
        if wiring.terms().could_loop(&settings) && wiring.steers_relays() {
            self.terms()?;
        }
        if self.wiring.change(&settings).map_err(Error::refused)? {
            self.edit()?;
        }
        self.set(settings);
        Ok(())
    }

    /// Refuses settings of variables that would steer a subscription or a property into a cycle.
    pub fn check_steering(&mut self, settings: &[Setting]) -> Result<(), Error> {
        let changed: Vec<_> = settings.iter().map(|setting| &setting.variable).collect();
        if !self.may_steer() || self.wiring()?.levers(&changed).is_empty() {
            return Ok(());
        }
        self.terms()?;
        let mut values = self.values_of(self.wiring.levers(&changed))?;
        values.extend_from_slice(settings);
        self.wiring.foresee(&values, &changed).map_err(Error::refused)
    }

    /// The plan that `catalog` would have in place of the present one. It is refused if a `chosen` app would be on a
    /// cycle. `fresh` has the first values of the variables that are new.
    pub fn rehearse(
        &mut self,
        catalog: &Catalog,
        chosen: impl Fn(&Name) -> bool,
        fresh: &[Setting],
    ) -> Result<Plan, Error> {
        if self.may_steer() {
            self.terms()?;
        }
        let mut plan = catalog.plan(&self.exits);
        let (mut wiring, _) = self.wiring.rewire(&mut plan);
        let changed: Vec<_> = fresh.iter().map(|setting| &setting.variable).collect();
        let mut values = self.values_of(wiring.levers(&changed).into_iter().filter(|name| !changed.contains(&name)))?;
        values.extend_from_slice(fresh);
        wiring.refuse_loops(chosen).and_then(|()| wiring.foresee(&values, &changed)).map_err(Error::refused)?;
        Ok(plan)
    }

    /// Whether a term may follow a variable. It does not make a graph to find out.
    fn may_steer(&self) -> bool {
        self.wiring.is_steered() || self.restructuring.as_ref().is_some_and(|pending| pending.steers)
    }

    fn values_of(&mut self, variables: impl IntoIterator<Item = Name>) -> Result<Vec<Setting>, Failed> {
        Ok(variables.into_iter().map(|name| self.values(&name)).collect::<Result<Vec<_>, _>>()?.concat())
    }
}
