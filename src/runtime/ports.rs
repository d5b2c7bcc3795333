//! Changes to the terms of exports and imports.

use weir_operators::broker::{Terms, Wiring};
use weir_operators::control::Setting;
use weir_operators::data::Name;
use weir_operators::dataflow::Failed;
use weir_operators::plan::Plan;
use weir_operators::port::Term;

use super::Runtime;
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
            for term in Term::ALL {
                let rows = self.values(&term.variable())?;
                self.wiring.catch_up(term, rows);
            }
        }
        Ok(self.wiring.terms())
    }

    /// Applies settings of terms, all at one position, unless they close a cycle.
    pub fn set_terms(&mut self, settings: Vec<Setting>) -> Result<(), Error> {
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

    /// The plan that `catalog` would have in place of the present one. It is refused if `app` would be on a cycle of
    /// connections. `fresh` has the first values of the variables that are new.
    pub fn rehearse(&mut self, catalog: &Catalog, app: &str, fresh: &[Setting]) -> Result<Plan, Error> {
        if self.may_steer() {
            self.terms()?;
        }
        let mut plan = catalog.plan(&self.exits);
        let (mut wiring, _) = self.wiring.rewire(&mut plan);
        let changed: Vec<_> = fresh.iter().map(|setting| &setting.variable).collect();
        let mut values = self.values_of(wiring.levers(&changed).into_iter().filter(|name| !changed.contains(&name)))?;
        values.extend_from_slice(fresh);
        wiring.refuse_loops(app).and_then(|()| wiring.foresee(&values, &changed)).map_err(Error::refused)?;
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
