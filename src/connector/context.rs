//! What the task of a source or sink works with, and how it retries.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::sleep;

use super::keys::{Reach, secret_names};
use crate::journal::Author;
use crate::server::{Connector, Server, State, Status};

/// The waits between attempts: the first, and the longest.
const BACK_OFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));

/// How long to wait before looking again at something that gives no notice of a change.
pub const POLL: Duration = Duration::from_millis(100);

/// Why an attempt ended early.
#[derive(Debug)]
pub enum Failure {
    /// What a source had read was no longer wanted when its turn came.
    Unwanted,
    Fault(String),
}

/// The result of a part of an attempt.
pub type Outcome<T> = Result<T, Failure>;

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::Fault(error.to_string())
    }
}

impl Failure {
    /// Says which file or address failed.
    pub fn at(self, place: impl Display) -> Failure {
        if let Failure::Fault(cause) = self { Failure::Fault(format!("{place}: {cause}")) } else { self }
    }
}

/// A running source or sink, or one partition of a source.
#[derive(Clone)]
pub struct Context {
    pub server: Server,
    pub connector: Arc<Connector>,
    pub status: Arc<Status>,
    pub partition: Option<i32>,
    /// Once it is to end, the last position whose rows a sink should deliver.
    pub end: watch::Receiver<Option<u64>>,
}

impl Context {
    pub fn reach(&self) -> Reach<'_> {
        Reach::of(&self.connector, &self.server.config().access)
    }

    pub fn author(&self) -> Author {
        Author { origin: self.connector.title().into(), ..Author::default() }
    }

    /// Shows a state, and logs the start and the end of trouble.
    pub fn set(&self, state: State) {
        let (old, connector) = (self.status.set(self.partition, Some(state.clone())), || self.connector.title());
        match (&state, old) {
            (State::Retrying(cause), old) if old.as_ref() != Some(&state) => {
                tracing::warn!(connector = connector(), partition = self.partition, cause, "failed, and will retry");
            }
            (State::Running | State::Finished, Some(State::Retrying(_))) => {
                tracing::info!(connector = connector(), partition = self.partition, "works again");
            }
            _ => {}
        }
    }

    /// Waits until it is to end, and returns the last position that a sink should deliver.
    pub async fn ending(&self) -> u64 {
        self.end.clone().wait_for(Option::is_some).await.ok().and_then(|end| *end).unwrap_or(0)
    }

    /// Does work that can be dropped at any point, until the end.
    pub async fn unless_ending(&self, work: impl Future<Output = Outcome<()>>) -> Outcome<()> {
        tokio::select! {
            biased;
            _ = self.ending() => Ok(()),
            outcome = work => outcome,
        }
    }

    /// Makes attempts until one succeeds, or until one fails after the end has come.
    pub async fn keep_trying<F: Future<Output = Outcome<()>>>(&self, mut attempt: impl FnMut() -> F) {
        let mut wait = BACK_OFF.0;
        loop {
            let (began, rows) = (Instant::now(), self.status.rows.load(Relaxed));
            match guarded(attempt()).await {
                Ok(()) => return,
                Err(Failure::Unwanted) => wait = BACK_OFF.0,
                Err(Failure::Fault(cause)) => {
                    self.status.failures.fetch_add(1, Relaxed);
                    self.set(State::Retrying(conceal(&self.connector, cause)));
                }
            }
            if self.end.borrow().is_some() {
                return;
            } else if self.status.rows.load(Relaxed) > rows || began.elapsed() > BACK_OFF.1 {
                wait = BACK_OFF.0;
            }
            // Clients that failed together should not all come back together.
            let share = 0.5 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 2.0;
            tokio::select! {
                _ = self.ending() => {}
                () = self.server.until_mended() => wait = BACK_OFF.0,
                () = sleep(wait.mul_f64(share)) => wait = (2 * wait).min(BACK_OFF.1),
            }
        }
    }
}

/// Makes a panic in `work` its failure.
pub async fn guarded<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err("it panicked, which is a bug".into()))
}

/// Takes the values of a connector's secrets out of what a library or a peer has said.
pub fn conceal(connector: &Connector, text: String) -> String {
    secret_names(&connector.id).fold(text, |text, name| match std::env::var(name) {
        Ok(value) if !value.is_empty() => text.replace(&value, &format!("${{{name}}}")),
        _ => text,
    })
}
