//! Moves the sequencer between a host that spans the cluster and one on this process alone.
//!
//! The journal, the output and the clients' connections stay. A cluster starts from a checkpoint that is taken on the
//! spot. When it breaks up, its state is lost with it, so the host is recovered as after a crash, and the publisher
//! passes over the rows that it has already.

use bytes::Bytes;
use weir_operators::data::{Name, Value};
use weir_operators::dataflow::{Failed, Settings};

use super::Sequencer;
use super::start::start_host;
use crate::Error;
use crate::journal::Stored;
use crate::server::cluster::{Order, Team};
use crate::server::publisher::{Note, Post, SharedBoard};
use crate::sql::Reply;

impl Sequencer {
    /// Goes on with helpers. The journal has been synced.
    pub(super) fn join(&mut self, team: Team) -> Result<(), Failed> {
        let checkpoint = self.host.checkpoint()?.wait()?.to_bytes();
        let checkpoint = Bytes::from(checkpoint.map_err(|error| Failed(format!("cannot encode the state: {error}")))?);
        let settings =
            Settings { network: Some(team.start_from(&checkpoint)), ..self.server.config().settings.clone() };
        self.replace_host(settings, Some(team))?;
        let restored =
            self.restore(Some(&checkpoint), self.journal.position()).and_then(|()| self.host.runtime.drain());
        self.outlast_loss(0)?;
        if let Some(team) = &self.team {
            restored?;
            self.host.runtime.replace_witness(Some(team.witness()));
            team.declare_whole(&self.server);
        }
        self.commit()
    }

    /// Does `work`, and does it again on this process alone if the cluster has broken up. The last `unapplied` positions
    /// of the journal are its to apply.
    pub(super) fn despite_loss<T, E: From<Failed>>(
        &mut self,
        unapplied: u64,
        mut work: impl FnMut(&mut Sequencer) -> Result<T, E>,
    ) -> Result<T, E> {
        let outcome = work(self);
        if self.outlast_loss(unapplied)? { work(self) } else { outcome }
    }

    /// Recovers on this process alone, if the cluster has broken up. Says whether it had.
    pub(super) fn outlast_loss(&mut self, unapplied: u64) -> Result<bool, Failed> {
        if self.loss().is_none() {
            return Ok(false);
        }
        self.replace_host(self.server.config().settings.clone(), None)?;
        self.checkpoints.wait();
        let stored = Stored::latest(&self.server.0.folder)?;
        self.note(Note::Rewind(stored.as_ref().map(|stored| stored.output.rows()).unwrap_or_default()))?;
        let replayed = self.replay(stored, self.journal.position() - unapplied)?;
        tracing::info!(replayed, "recovered on this process alone");
        Ok(true)
    }

    /// Why the cluster that the host spans has broken up, if it has.
    pub fn loss(&self) -> Option<Failed> {
        self.team.as_ref()?.failure()
    }

    /// Runs SQL that is not journaled. A streaming query changes the graph, so the helpers run it too.
    pub fn query(&mut self, session: &Name, text: &str, parameters: &[Value]) -> Option<Result<Reply, Error>> {
        if let Some(team) = &self.team {
            let order = Order::Query { session: session.clone(), text: text.into(), parameters: parameters.into() };
            team.order(&self.host.runtime, order);
        }
        self.as_ordered(|sequencer| sequencer.host.run_sql(session, text, parameters).pop())
    }

    /// Does what the helpers have been ordered to, so they need not hear of each call.
    pub(super) fn as_ordered<T>(&mut self, work: impl FnOnce(&mut Sequencer) -> T) -> T {
        let witness = self.host.runtime.replace_witness(None);
        let outcome = work(self);
        self.host.runtime.replace_witness(witness);
        outcome
    }

    fn replace_host(&mut self, settings: Settings, team: Option<Team>) -> Result<(), Failed> {
        self.host.runtime.abort();
        self.host = start_host(settings, &self.posts)?;
        (self.team, self.board) = (team, SharedBoard::default());
        (self.silences, self.restructured) = (Default::default(), true);
        self.server.0.pool.send_replace(self.host.runtime.pool().clone());
        self.post(Post::NewHost(self.board.clone()))
    }
}

impl Drop for Sequencer {
    /// The workers would otherwise wait for those of the helpers.
    fn drop(&mut self) {
        self.host.runtime.abort();
    }
}
