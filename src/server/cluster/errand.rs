//! Work that a source has another process do, such as fetching a partition.
//!
//! An errand is a series of questions and answers. It holds no place in any input: process 0 journals what it brings.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use weir_operators::data::Name;
use weir_operators::dataflow::{Failed, Network};

use super::{Letter, Standing};
use crate::catalog::Catalog;
use crate::cluster::Cluster;
use crate::server::{Config, Connector, Reason, Refusal, Server};

/// What process 0 says about an errand.
#[derive(Serialize, Deserialize)]
pub(super) enum Word {
    /// It is for this source.
    Begin {
        app: Name,
        source: Name,
        trusted: bool,
    },
    Question(Bytes),
    End,
}

/// An answer, or why there is none.
type Answer = Result<Bytes, String>;

/// Process 0's side of all errands, for as long as one cluster lasts.
pub(in crate::server) struct Dispatch {
    cluster: Arc<Cluster>,
    numbers: AtomicU64,
    /// Who waits for an answer in each errand.
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
}

impl Dispatch {
    pub(super) fn new(cluster: Arc<Cluster>) -> Dispatch {
        Dispatch { cluster, numbers: 0.into(), waiting: Mutex::default() }
    }

    /// Hands out the helpers' answers until the cluster breaks up, and returns why it has.
    pub(super) fn take_answers(&self) -> Failed {
        loop {
            match self.cluster.next_letter::<(u64, Answer)>() {
                Ok((number, answer)) => drop(self.waiting.lock().remove(&number).map(|asker| asker.send(answer))),
                Err(failed) => {
                    self.waiting.lock().clear();
                    return failed;
                }
            }
        }
    }
}

/// An errand that another process runs until this is dropped.
pub struct Errand {
    dispatch: Arc<Dispatch>,
    number: u64,
    process: usize,
}

impl Server {
    /// Begins an errand for a source, on the process whose `turn` it is; none if that is this one.
    pub fn errand(&self, source: &Connector, turn: usize) -> Result<Option<Errand>, Refusal> {
        let dispatch = match &*self.0.standing.borrow() {
            Standing::Alone => return Ok(None),
            Standing::Whole(dispatch) => dispatch.clone(),
            Standing::Short(outage) => return Err(outage.refusal()),
        };
        let (number, process) = (dispatch.numbers.fetch_add(1, Relaxed), turn % dispatch.cluster.processes());
        let begin = Word::Begin { app: source.app.clone(), source: source.id.clone(), trusted: source.trusted };
        Ok((process != 0).then(|| Errand { dispatch, number, process }).inspect(|errand| errand.say(begin)))
    }
}

impl Errand {
    /// Asks a question, and waits for the answer.
    pub async fn ask<T: DeserializeOwned>(&mut self, question: &(impl Serialize + Sync)) -> Result<T, Refusal> {
        let (asker, answer) = oneshot::channel();
        let blame = |cause: String| Reason::Unavailable.because(format!("on process {}: {cause}", self.process));
        let lost = || self.dispatch.cluster.failure().map_or(Ok(()), Err);
        self.dispatch.waiting.lock().insert(self.number, asker);
        lost()?;
        self.say(Word::Question(encode(question).map_err(blame)?));
        let answer = answer.await.map_err(|_| lost().err().map_or_else(Refusal::stopped, Refusal::from))?;
        answer.and_then(|answer| decode(&answer)).map_err(blame)
    }

    fn say(&self, word: Word) {
        self.dispatch.cluster.post(|peer| peer == self.process, &Letter::Errand(self.number, word));
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.dispatch.waiting.lock().remove(&self.number);
        self.say(Word::End);
    }
}

/// A helper's side of all errands, for as long as one cluster lasts.
pub(super) struct Errands {
    cluster: Arc<Cluster>,
    config: Arc<Config>,
    network: tokio::runtime::Handle,
    running: HashMap<u64, mpsc::UnboundedSender<Bytes>>,
}

impl Errands {
    pub fn new(cluster: Arc<Cluster>, config: Arc<Config>, network: tokio::runtime::Handle) -> Errands {
        Errands { cluster, config, network, running: HashMap::new() }
    }

    pub fn hear(&mut self, number: u64, word: Word, catalog: &Catalog) {
        match word {
            Word::Begin { app, source, trusted } => {
                let mut deployed = catalog.app(&app).into_iter().flat_map(Connector::all);
                let Some(source) = deployed.find(|connector| connector.id == source) else { return };
                let (asker, questions) = mpsc::unbounded_channel();
                let requests = Requests { cluster: self.cluster.clone(), number, questions };
                self.running.insert(number, asker);
                self.network.spawn(run(Connector { trusted, ..source }, self.config.clone(), requests));
            }
            Word::Question(question) => {
                if self.running.get(&number).is_none_or(|asker| asker.send(question).is_err()) {
                    answer(&self.cluster, number, Err("the source is not running there".into()));
                }
            }
            Word::End => drop(self.running.remove(&number)),
        }
    }
}

/// The questions of one errand, on the process that runs it.
pub struct Requests {
    cluster: Arc<Cluster>,
    number: u64,
    questions: mpsc::UnboundedReceiver<Bytes>,
}

impl Requests {
    /// The next question, which must be [answered](Requests::answer); none once the errand has ended.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<Result<T, String>> {
        Some(decode(&self.questions.recv().await?))
    }

    /// Answers the last question, or says why it cannot.
    pub fn answer(&self, outcome: Result<impl Serialize, String>) {
        answer(&self.cluster, self.number, outcome.and_then(|answer| encode(&answer)));
    }
}

async fn run(source: Connector, config: Arc<Config>, requests: Requests) {
    if let Some(transports) = config.transports {
        transports.run_errand(&source, &config.access, requests).await;
    }
}

fn answer(cluster: &Cluster, number: u64, answer: Answer) {
    cluster.post(|peer| peer == 0, &(number, answer));
}

fn encode(value: &impl Serialize) -> Result<Bytes, String> {
    postcard::to_stdvec(value).map(Bytes::from).map_err(|error| error.to_string())
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    postcard::from_bytes(bytes).map_err(|error| error.to_string())
}
