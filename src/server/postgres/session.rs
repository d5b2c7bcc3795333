//! A connection's SQL session: runs its statements through the sequencer.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use pgwire::messages::response::TransactionStatus;
use pgwire::messages::startup::SecretKey;
use tokio::sync::watch;
use weir_operators::data::{Name, Value};
use weir_operators::dataflow::Pool;

use super::wire::Fault;
use crate::journal::{Author, Item, Start};
use crate::server::{Follower, Refusal, Server, Submission};
use crate::sql::{Description, Reply};

/// The way to each connection's streaming query, by the key that its client was given.
#[derive(Default)]
pub(super) struct Cancels(Mutex<HashMap<(i32, i32), watch::Sender<()>>>);

impl Cancels {
    pub fn cancel(&self, process: i32, secret: &SecretKey) {
        if let Some(signal) = secret.as_i32().and_then(|secret| self.0.lock().get(&(process, secret)).cloned()) {
            signal.send_replace(());
        }
    }
}

pub(super) struct Session {
    pub server: Server,
    /// What the client must show to cancel a query.
    pub key: (i32, i32),
    /// Changes when it has.
    pub cancelled: watch::Receiver<()>,
    /// Changes when the server goes on with other workers, which do not have the streaming query.
    pub workers: watch::Receiver<Pool>,
    /// Whether the client is psql, which shows the rows of a query only if that ends without an error.
    pub is_psql: bool,
    name: Name,
    author: Author,
    cancels: Arc<Cancels>,
    /// Whether a transaction is open, and if so whether it has failed.
    transaction: Option<bool>,
    used: bool,
    streaming: bool,
}

impl Session {
    pub fn begin(
        server: Server,
        peer: SocketAddr,
        parameters: &BTreeMap<String, String>,
        cancels: Arc<Cancels>,
    ) -> Result<Session, Fault> {
        let random = || getrandom::u64().map_err(|error| Fault::fatal("58000", error.to_string()));
        let (name, bits) = (format!("sql-{:016x}", random()?).into(), random()?);
        let (key, (signal, cancelled)) = (((bits >> 33) as i32, bits as i32), watch::channel(()));
        cancels.0.lock().insert(key, signal);
        let author =
            Author { origin: format!("sql {peer}").into(), by: parameters.get("user").cloned(), ..Author::default() };
        let is_psql = parameters.get("application_name").is_some_and(|application| application == "psql");
        Ok(Session {
            workers: server.0.pool.subscribe(),
            server,
            key,
            cancelled,
            is_psql,
            name,
            author,
            cancels,
            transaction: None,
            used: false,
            streaming: false,
        })
    }

    pub fn status(&self) -> TransactionStatus {
        match self.transaction {
            None => TransactionStatus::Idle,
            Some(false) => TransactionStatus::Transaction,
            Some(true) => TransactionStatus::Error,
        }
    }

    /// Notes an error, which fails the open transaction even if no statement got as far as the journal.
    pub fn fail(&mut self) {
        self.transaction = self.transaction.and(Some(true));
    }

    pub async fn describe(&self, text: &str, parameters: &[Value]) -> Result<Description, Refusal> {
        let (name, text, parameters) = (self.name.clone(), text.to_owned(), parameters.to_vec());
        Ok(self.server.inspect(move |host| host.sql.describe(&name, &text, &parameters)).await??)
    }

    /// Runs one statement. A streaming query comes with the way to its rows.
    pub async fn run(&mut self, text: &str, parameters: Vec<Value>) -> Result<(Reply, Option<Follower>), Fault> {
        self.stop_streaming().await?;
        self.used = true;
        self.cancelled.mark_unchanged();
        self.workers.mark_unchanged();
        let word = text.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
        let commits = ["COMMIT", "END"].iter().any(|end| word.eq_ignore_ascii_case(end));
        let text = if commits && self.transaction == Some(true) { "ROLLBACK" } else { text };
        // Inside a transaction even a query counts, since one that is refused fails it.
        let (reply, position) = match self.transaction.is_some() || self.describe(text, &parameters).await?.changes {
            true => self.run_journaled(text, parameters).await?,
            false => self.run_query(text, parameters).await?,
        };
        self.streaming = reply.stream.is_some();
        let follower = reply.stream.as_ref().map(|stream| self.server.follow(stream, Start::After(position)));
        Ok((reply, follower.transpose()?))
    }

    /// The reply to a statement that changes nothing that lasts, and the position as of which it ran.
    async fn run_query(&self, text: &str, parameters: Vec<Value>) -> Result<(Reply, u64), Refusal> {
        let (name, text, server) = (self.name.clone(), text.to_owned(), self.server.clone());
        let (reply, position) =
            self.server.ask(move |sequencer| (sequencer.query(&name, &text, &parameters), server.durable())).await?;
        Ok((reply.transpose()?.unwrap_or_default(), position))
    }

    async fn run_journaled(&mut self, text: &str, parameters: Vec<Value>) -> Result<(Reply, u64), Fault> {
        let parameters = (!parameters.is_empty()).then_some(parameters);
        let line = Item::line([
            ("sql", text.into()),
            ("session", self.name.clone().into()),
            ("parameters", parameters.into()),
        ]);
        let mut receipt = self.server.submit(Submission::new(self.author.clone(), line)).await?;
        let name = self.name.clone();
        let open = self.server.inspect(move |host| host.sql.transaction(&name)).await?;
        self.transaction = open.map(|failed| failed || self.transaction == Some(true));
        Ok((receipt.replies.pop().transpose()?.unwrap_or_default(), receipt.place.position))
    }

    /// Ends the streaming query, if there is one.
    pub async fn stop_streaming(&mut self) -> Result<(), Refusal> {
        match std::mem::take(&mut self.streaming) {
            true => end(&self.server, &self.name, "cancel", self.author.clone()).await,
            false => Ok(()),
        }
    }

    pub async fn close(self) {
        self.cancels.0.lock().remove(&self.key);
        if self.used
            && let Err(refusal) = end(&self.server, &self.name, "close", self.author).await
        {
            tracing::warn!(%refusal, "a SQL session stays open until the next start");
        }
    }
}

/// Journals the end of a session (`close`), or of its streaming query (`cancel`).
pub(super) async fn end(server: &Server, session: &Name, how: &str, author: Author) -> Result<(), Refusal> {
    server
        .submit(Submission::new(author, Item::line([("session", session.clone().into()), (how, true.into())])))
        .await
        .map(drop)
}
