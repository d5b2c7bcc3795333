//! The extended protocol's prepared statements and portals, and the few statements that belong to the protocol.

use std::sync::{Arc, LazyLock};

use hashbrown::HashMap;
use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{Bind, BindComplete, CloseComplete, Execute, Parse, ParseComplete};
use pgwire::messages::response::{EmptyQueryResponse, TransactionStatus};
use regex::Regex;
use weir_operators::data::Value;

use super::results::{Formats, Results};
use super::session::Session;
use super::values::{TEXT, parameter, stand_in};
use super::wire::{Fault, Wire};
use crate::sql::{Description, Reply};

/// The most prepared statements, and the most portals, that a connection may have.
const MOST_PREPARED: usize = 1000;
/// The `target_type` of a statement; any other is a portal.
const STATEMENT: u8 = b'S';

/// The statements that are answered here: `COPY (query) TO STDOUT`, `DEALLOCATE`, and settings that drivers make.
static OWN: LazyLock<Regex> = LazyLock::new(|| {
    let copy = r"COPY\s*\((?<query>.*)\)\s*TO\s+STDOUT";
    let deallocate = r#"DEALLOCATE\s+(?:PREPARE\s+)?"?(?<prepared>\w+)"?"#;
    Regex::new(&format!(r"(?is)^\s*(?:{copy}|{deallocate}|SET\s+(?:application_name|extra_float_digits)\b.*)\s*$"))
        .expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct Prepared {
    statements: HashMap<String, Arc<Statement>>,
    portals: HashMap<String, Portal>,
}

struct Statement {
    /// None if it is empty.
    text: Option<String>,
    /// The types that the client gave its parameters.
    types: Vec<u32>,
}

struct Portal {
    statement: Arc<Statement>,
    parameters: Vec<Value>,
    formats: Formats,
    results: Option<Results>,
}

impl Prepared {
    pub async fn handle(&mut self, wire: &mut Wire, session: &mut Session, message: Frontend) -> Result<(), Fault> {
        wire.flush_if_full().await?;
        match message {
            Frontend::Parse(parse) => self.parse(parse).and_then(|()| wire.send(&ParseComplete::new())),
            Frontend::Bind(bind) => self.bind(bind).and_then(|()| wire.send(&BindComplete::new())),
            Frontend::Describe(describe) => {
                self.describe(wire, session, describe.target_type, &describe.name.unwrap_or_default()).await
            }
            Frontend::Execute(execute) => self.execute(wire, session, execute).await,
            Frontend::Close(close) => {
                match close.target_type {
                    STATEMENT => drop(self.statements.remove(&close.name.unwrap_or_default())),
                    _ => drop(self.portals.remove(&close.name.unwrap_or_default())),
                }
                wire.send(&CloseComplete::new())
            }
            _ => Err(Fault::fatal("08P01", "this message has no place here")),
        }
    }

    /// Outside a transaction, portals end when the client is told that the server is ready.
    pub async fn end_cycle(&mut self, session: &mut Session) -> Result<(), Fault> {
        if session.status() == TransactionStatus::Idle {
            self.portals.clear();
            session.stop_streaming().await?;
        }
        Ok(())
    }

    /// Runs one statement, and sends its warnings.
    pub async fn run(
        &mut self,
        wire: &mut Wire,
        session: &mut Session,
        text: &str,
        parameters: Vec<Value>,
    ) -> Result<Results, Fault> {
        let own = OWN.captures(text);
        let done = |tag: &str| Ok(Results::new(Reply { tag: tag.into(), ..Reply::default() }, None));
        let query = match own.as_ref().map(|own| (own.name("query"), own.name("prepared"))) {
            None => text,
            Some((Some(query), _)) => query.as_str(),
            Some((None, Some(name))) => {
                self.statements.retain(|known, _| known != name.as_str() && !name.as_str().eq_ignore_ascii_case("all"));
                return done("DEALLOCATE");
            }
            Some((None, None)) => return done("SET"),
        };
        if own.is_some() && session.describe(query, &parameters).await?.columns.is_empty() {
            return Err(Fault::error("42601", "COPY needs a query"));
        }
        let (reply, follower) = session.run(query, parameters).await?;
        reply.warnings.iter().try_for_each(|warning| wire.warn(warning))?;
        let mut results = Results::new(reply, follower);
        results.copies = own.is_some();
        Ok(results)
    }

    fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<(), Fault> {
        let mut statements = crate::sql::statements(&query);
        let (text, None) = (statements.next().map(Into::into), statements.next()) else {
            return Err(Fault::error("42601", "a prepared statement can be only one statement"));
        };
        insert(&mut self.statements, name, Arc::new(Statement { text, types: type_oids }))
    }

    fn bind(&mut self, bind: Bind) -> Result<(), Fault> {
        let statement = self.statement(&bind.statement_name.unwrap_or_default())?;
        let formats = Formats(bind.parameter_format_codes);
        let decode = |(index, bytes): (usize, &Option<bytes::Bytes>)| {
            let oid = statement.types.get(index).copied().filter(|&oid| oid != 0).unwrap_or(TEXT);
            bytes.as_ref().map_or(Ok(Value::Null), |bytes| parameter(oid, formats.is_binary(index), bytes))
        };
        let parameters = bind.parameters.iter().enumerate().map(decode).collect::<Result<_, _>>()?;
        insert(
            &mut self.portals,
            bind.portal_name,
            Portal { statement, parameters, formats: Formats(bind.result_column_format_codes), results: None },
        )
    }

    async fn describe(&self, wire: &mut Wire, session: &Session, target: u8, name: &str) -> Result<(), Fault> {
        let (statement, formats) = match target {
            STATEMENT => (self.statement(name)?, Formats::default()),
            _ => self
                .portals
                .get(name)
                .map(|portal| (portal.statement.clone(), portal.formats.clone()))
                .ok_or_else(|| no_portal(name))?,
        };
        let description = match statement.text.as_ref().filter(|text| !OWN.is_match(text)) {
            Some(text) => {
                session.describe(text, &Vec::from_iter(statement.types.iter().copied().map(stand_in))).await?
            }
            None => Description::default(),
        };
        if target == STATEMENT {
            let oid = |index| statement.types.get(index).copied().filter(|&oid| oid != 0).unwrap_or(TEXT);
            wire.send(&ParameterDescription::new(
                (0..description.parameters.max(statement.types.len())).map(oid).collect(),
            ))?;
        }
        if description.columns.is_empty() {
            wire.send(&NoData::new())
        } else {
            wire.send(&formats.describe(&description.columns))
        }
    }

    async fn execute(
        &mut self,
        wire: &mut Wire,
        session: &mut Session,
        Execute { name, max_rows, .. }: Execute,
    ) -> Result<(), Fault> {
        let name = name.unwrap_or_default();
        let mut portal = self.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        let mut results = match (portal.results.take(), &portal.statement.text) {
            (Some(results), _) => results,
            (None, Some(text)) => self.run(wire, session, text, std::mem::take(&mut portal.parameters)).await?,
            (None, None) => return wire.send(&EmptyQueryResponse::new()),
        };
        results.formats = portal.formats.clone();
        results.send(wire, session, usize::try_from(max_rows).ok().filter(|&most| most > 0)).await?;
        self.portals.insert(name, Portal { results: Some(results), ..portal });
        Ok(())
    }

    fn statement(&self, name: &str) -> Result<Arc<Statement>, Fault> {
        self.statements
            .get(name)
            .cloned()
            .ok_or_else(|| Fault::error("26000", format!("there is no prepared statement `{name}`")))
    }
}

fn insert<T>(named: &mut HashMap<String, T>, name: Option<String>, item: T) -> Result<(), Fault> {
    if named.len() >= MOST_PREPARED {
        return Err(Fault::error(
            "54000",
            format!("a connection can have {MOST_PREPARED} prepared statements and as many portals"),
        ));
    }
    named.insert(name.unwrap_or_default(), item);
    Ok(())
}

fn no_portal(name: &str) -> Fault {
    Fault::error("34000", format!("there is no portal `{name}`"))
}
