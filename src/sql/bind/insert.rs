//! The columns of an `INSERT`, alone or in a pump.

use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::ROWTIME;

use super::Binding;
use crate::sql::build::NULL;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{ColumnDef, Object, ObjectName};
use crate::sql::relation::{Column, Relation};
use crate::sql::syntax::{Insertion, Kind};
use crate::sql::types::Type;

/// The rows of an `INSERT`, as those of its target.
pub struct Inserted {
    /// The target.
    pub target: ObjectName,
    /// The query.
    pub relation: Relation,
    /// The value of each column of the target, and of `ROWTIME` if the statement gives one.
    pub columns: Vec<(Name, Expr)>,
}

impl Binding<'_> {
    /// Binds an `INSERT`.
    pub fn insertion(&mut self, insertion: &Insertion<'_>, schema: &Name) -> Outcome<Inserted> {
        let (target, object) = self.database.definitions.find(&insertion.target, schema)?;
        let unwritable = match (object.kind, &object.foreign) {
            (Kind::View | Kind::Materialized, _) => Some("it is a view"),
            (_, Some(foreign)) => foreign.sink.as_ref().err().map(String::as_str),
            _ => None,
        };
        if let Some(cause) = unwritable {
            return Err(Mistake::new(format!("{target} cannot be written: {cause}")).at(insertion.target.span.clone()));
        }
        self.uses.insert(target.clone());
        let listed = listed_columns(insertion, &target, object)?;
        self.expected = listed.iter().map(|column| column.ty).collect();
        let relation = self.query(insertion.query, schema, true)?;
        let placed = |mistake: Mistake| mistake.at(insertion.query.span());
        let given = align(&relation.columns, listed.len()).ok_or_else(|| {
            let mistake = Mistake::new(format!(
                "the query has {} columns, and {target} takes {}",
                relation.columns.len(),
                listed.len()
            ));
            placed(mistake.hint("list the columns after the name to give only some"))
        })?;
        let mut columns = Vec::new();
        for column in object.columns.iter().chain(listed.iter().filter(|column| !object.columns.contains(column))) {
            let value = match (listed.iter().position(|listed| listed == column), &relation.timing) {
                (Some(index), _) => self.store(relation.columns[given[index]].value.clone(), column).map_err(placed)?,
                (None, Some(timing)) if column.name == ROWTIME && object.kind != Kind::Table => timing.time.clone(),
                (None, _) if column.required => {
                    return Err(placed(Mistake::new(format!(
                        "the column {} is NOT NULL, and is not given",
                        column.name
                    ))));
                }
                (None, _) => NULL,
            };
            columns.push((column.name.clone(), value));
        }
        Ok(Inserted { target, relation, columns })
    }
}

fn listed_columns(insertion: &Insertion<'_>, target: &ObjectName, object: &Object) -> Outcome<Vec<ColumnDef>> {
    let mut listed: Vec<ColumnDef> = Vec::new();
    for (name, span) in &insertion.columns {
        let column = match object.column(name, target) {
            _ if listed.iter().any(|known| known.name == *name) => {
                Err(Mistake::new(format!("`{name}` is listed twice")))
            }
            Err(_) if name == ROWTIME && object.kind != Kind::Table => {
                Ok(ColumnDef { name: name.clone(), ty: Type::Timestamp, required: false })
            }
            index => index.map(|index| object.columns[index].clone()),
        };
        listed.push(column.map_err(|mistake| mistake.at(span.clone()))?);
    }
    Ok(if listed.is_empty() { object.columns.clone() } else { listed })
}

/// Which of a query's columns go to the `wanted` columns of its target. A `ROWTIME` that is one too many goes to none.
pub(super) fn align(columns: &[Column], wanted: usize) -> Option<Vec<usize>> {
    let given: Vec<_> =
        (0..columns.len()).filter(|&index| columns.len() == wanted || columns[index].name != ROWTIME).collect();
    (given.len() == wanted).then_some(given)
}
