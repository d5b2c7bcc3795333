//! What an expression reads, and the terms of a condition.

use super::Expr;
use crate::data::{Name, Needs};

impl Expr {
    /// Whether `test` holds for this expression or for anything in it.
    pub fn has(&self, test: impl Fn(&Expr) -> bool + Copy) -> bool {
        test(self) || self.children().iter().any(|child| child.has(test))
    }

    /// Whether it reads a variable.
    pub fn reads_variables(&self) -> bool {
        self.has(|part| matches!(part, Expr::Variable(..)))
    }

    /// Whether it reads the clock.
    pub fn reads_clock(&self) -> bool {
        self.has(|part| *part == Expr::Now)
    }

    /// Whether it can differ from one row to the next while no variable changes.
    pub fn reads_rows(&self) -> bool {
        self.has(|part| matches!(part, Expr::Field(_) | Expr::Now | Expr::Closure(_)))
    }

    /// Whether every field that it names is one for which `known` holds.
    pub fn reads_only(&self, known: impl Fn(&Name) -> bool) -> bool {
        !self.has(|part| matches!(part, Expr::Field(name) if !known(name)))
    }

    /// Whether it could reject a row.
    pub fn can_fail(&self) -> bool {
        self.has(|part| matches!(part, Expr::Call(..) | Expr::Closure(_)))
    }

    /// Adds the fields that this reads to `needs`.
    pub fn add_needs(&self, needs: &mut Needs) {
        self.walk(&mut |expr| match expr {
            Expr::Field(name) => drop(needs.fields.insert(name.clone())),
            Expr::Closure(_) => needs.all = true,
            _ => {}
        });
    }

    /// Adds the variables that this reads to `names`, unless they are there.
    pub fn add_variables(&self, names: &mut Vec<Name>) {
        self.walk(&mut |expr| match expr {
            Expr::Variable(name, _) if !names.contains(name) => names.push(name.clone()),
            _ => {}
        });
    }

    /// The terms that `and` joins in it, in order.
    pub fn conjuncts(self) -> Vec<Expr> {
        match self {
            Expr::And(pair) => pair.into_iter().flat_map(Expr::conjuncts).collect(),
            single => vec![single],
        }
    }

    /// Joins `terms` with [`Expr::And`]; none if there are none.
    pub fn all(terms: Vec<Expr>) -> Option<Expr> {
        Expr::connect(terms, Expr::And)
    }

    /// Joins `terms` in their order, as a tree whose depth stays small however many they are.
    pub fn connect(mut terms: Vec<Expr>, connective: fn(Box<[Expr; 2]>) -> Expr) -> Option<Expr> {
        if terms.len() <= 1 {
            return terms.pop();
        }
        let later = terms.split_off(terms.len() / 2);
        Some(connective(Box::new([Expr::connect(terms, connective)?, Expr::connect(later, connective)?])))
    }
}

/// The variables that some expressions read, each once.
pub fn variables<'e>(expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<Name> {
    let mut names = Vec::new();
    expressions.into_iter().for_each(|expr| expr.add_variables(&mut names));
    names
}
