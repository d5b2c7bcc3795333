//! The links between processes: heartbeats, numbered messages, letters, and leave-taking.
//!
//! A link has threads of its own, so a busy process still beats. One that is killed, frozen or cut off does not.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::{Condvar, Mutex};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_operators::dataflow::Failed;

use super::Membership;

/// How long a process may be silent before it counts as lost.
pub const SILENCE: Duration = Duration::from_secs(6);
const HEARTBEAT: Duration = Duration::from_millis(500);
/// How long a failing process tries to get its last word out, and how long a broken connection waits to be explained.
const LAST_WORD: Duration = Duration::from_millis(200);

/// What a series of messages is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// What process 0 tells the others before they start.
    Start,
    /// What the sequencer must know about each chunk of the input with this index.
    Chunks(usize),
    /// What process 0 has decided to do next.
    Steps,
}

#[derive(Serialize, Deserialize)]
enum Frame<'a> {
    Heartbeat,
    Message(Topic, u64, #[serde(with = "serde_bytes")] &'a [u8]),
    /// The sender is done, or has failed for this cause.
    Leave(Option<String>),
    /// The rest of the frame is a letter.
    Letter,
}

pub(super) struct Links {
    /// The index of each peer, and the frames for it.
    outboxes: Vec<(usize, Sender<Arc<[u8]>>)>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    messages: HashMap<(Topic, u64), Vec<u8>>,
    letters: VecDeque<Vec<u8>>,
    /// How many peers are done.
    done: usize,
    failure: Option<Failed>,
    on_failure: Option<Box<dyn Fn(Failed) + Send + Sync>>,
    closed: bool,
}

impl fmt::Debug for Links {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} links", self.outboxes.len())
    }
}

impl Links {
    pub fn start(membership: &Membership, streams: Vec<Option<TcpStream>>) -> io::Result<Arc<Links>> {
        let streams: Vec<_> = streams
            .into_iter()
            .enumerate()
            .filter_map(|(peer, stream)| Some((membership.name(peer), stream?)))
            .collect();
        let (outboxes, queues): (Vec<_>, Vec<_>) = streams.iter().map(|_| crossbeam_channel::unbounded()).unzip();
        let outboxes = membership.peers().zip(outboxes).collect();
        let links = Arc::new(Links { outboxes, state: Mutex::default(), changed: Condvar::new() });
        for ((peer, stream), queue) in streams.into_iter().zip(queues) {
            stream.set_read_timeout(Some(SILENCE))?;
            let (writer, links) = (stream.try_clone()?, links.clone());
            // A write that fails shows on the reading side too, which knows whether it matters.
            std::thread::spawn(move || write_all(writer, &queue));
            std::thread::spawn(move || links.read_all(stream, &peer));
        }
        Ok(links)
    }

    pub fn on_failure(&self, fail: Box<dyn Fn(Failed) + Send + Sync>) {
        let mut state = self.state.lock();
        state.failure.iter().cloned().for_each(&fail);
        state.on_failure = Some(fail);
    }

    pub fn fail(&self, cause: String) {
        let mut state = self.state.lock();
        let failure = state.failure.get_or_insert(Failed(cause)).clone();
        state.on_failure.iter().for_each(|fail| fail(failure.clone()));
        self.changed.notify_all();
    }

    pub fn failure(&self) -> Option<Failed> {
        self.state.lock().failure.clone()
    }

    /// Fails, and ends every [`Links::wait_until_closed`].
    pub fn close(&self, cause: String) {
        self.state.lock().closed = true;
        self.fail(cause);
    }

    pub fn wait_until_closed(&self) {
        self.changed.wait_while(&mut self.state.lock(), |state| !state.closed);
    }

    /// Fails for a broken connection, unless a link brings a better cause, or everyone's leave, in a moment.
    pub fn lost(&self, cause: String) {
        std::thread::sleep(LAST_WORD);
        if self.state.lock().done < self.outboxes.len() {
            self.fail(cause);
        }
    }

    pub fn publish(&self, topic: Topic, number: u64, bytes: Vec<u8>) {
        self.send(&Frame::Message(topic, number, &bytes));
    }

    pub fn receive(&self, topic: Topic, number: u64) -> Result<Vec<u8>, Failed> {
        self.wait_for(|state| state.messages.remove(&(topic, number)))
    }

    pub fn post(&self, chosen: impl Fn(usize) -> bool, letter: &impl Serialize) {
        self.send_to(chosen, &(Frame::Letter, letter));
    }

    pub fn next_letter<T: DeserializeOwned>(&self) -> Result<T, Failed> {
        let bytes = self.wait_for(|state| state.letters.pop_front())?;
        let letter = postcard::from_bytes(&bytes).map(|(_, letter): (Frame<'_>, T)| letter);
        letter.map_err(|error| Failed(format!("a letter from another process is damaged: {error}")))
    }

    pub fn leave(&self, failure: Option<String>) -> Result<(), Failed> {
        let failed = failure.is_some();
        self.send(&Frame::Leave(failure));
        let outcome =
            if failed { Ok(()) } else { self.wait_for(|state| (state.done == self.outboxes.len()).then_some(())) };
        // A writer takes this only after it has flushed all before it.
        self.send(&Frame::Heartbeat);
        let started = std::time::Instant::now();
        while self.outboxes.iter().any(|(_, outbox)| !outbox.is_empty()) && started.elapsed() < LAST_WORD {
            std::thread::sleep(Duration::from_micros(200));
        }
        outcome
    }

    fn send(&self, frame: &Frame<'_>) {
        self.send_to(|_| true, frame);
    }

    fn send_to(&self, chosen: impl Fn(usize) -> bool, frame: &impl Serialize) {
        let outboxes = self.outboxes.iter().filter(|(peer, _)| chosen(*peer));
        match postcard::to_stdvec(frame).map(Arc::<[u8]>::from) {
            Ok(bytes) => outboxes.for_each(|(_, outbox)| _ = outbox.send(bytes.clone())),
            Err(error) => self.fail(error.to_string()),
        }
    }

    fn wait_for<T>(&self, mut ready: impl FnMut(&mut State) -> Option<T>) -> Result<T, Failed> {
        let mut state = self.state.lock();
        loop {
            if let Some(found) = ready(&mut state) {
                return Ok(found);
            }
            state.failure.clone().map_or(Ok(()), Err)?;
            self.changed.wait(&mut state);
        }
    }

    fn read_all(&self, stream: TcpStream, peer: &str) {
        let mut reader = BufReader::new(stream);
        let cause = loop {
            let bytes = match read_frame(&mut reader, u64::MAX) {
                Ok(bytes) => bytes,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    break format!("{peer} has been silent for {} s: it is frozen or cut off", SILENCE.as_secs());
                }
                Err(_) => break format!("{peer} is gone: its connection has closed"),
            };
            match postcard::from_bytes(&bytes) {
                Ok(Frame::Heartbeat) => continue,
                Ok(Frame::Message(topic, number, message)) => {
                    drop(self.state.lock().messages.insert((topic, number), message.into()))
                }
                Ok(Frame::Letter) => self.state.lock().letters.push_back(bytes),
                Ok(Frame::Leave(None)) => {
                    self.state.lock().done += 1;
                    self.changed.notify_all();
                    // Unread heartbeats would turn this process's exit into a reset, which can discard its last word.
                    return drop(io::copy(&mut reader, &mut io::sink()));
                }
                Ok(Frame::Leave(Some(cause))) => break format!("{peer} failed: {cause}"),
                Err(error) => break format!("{peer} sent a damaged message: {error}"),
            }
            self.changed.notify_all();
        };
        self.fail(cause);
    }
}

fn write_all(stream: TcpStream, queue: &Receiver<Arc<[u8]>>) -> io::Result<()> {
    let heartbeat: Arc<[u8]> = postcard::to_stdvec(&Frame::Heartbeat).map_err(io::Error::other)?.into();
    let mut writer = BufWriter::with_capacity(1 << 16, stream);
    loop {
        match queue.recv_timeout(HEARTBEAT) {
            Ok(frame) => write_frame(&mut writer, &frame)?,
            Err(RecvTimeoutError::Timeout) => write_frame(&mut writer, &heartbeat)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        writer.flush()?;
    }
}

pub(super) fn write_frame(writer: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    writer.write_all(&(bytes.len() as u64).to_le_bytes())?;
    writer.write_all(bytes)
}

/// Reads a frame of at most `longest` bytes. Memory follows the bytes that come, not the length that is claimed.
pub(super) fn read_frame(reader: &mut impl Read, longest: u64) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    reader.read_exact(&mut length)?;
    let length = Some(u64::from_le_bytes(length)).filter(|length| *length <= longest).ok_or(ErrorKind::InvalidData)?;
    let mut bytes = Vec::with_capacity(length.min(1 << 16) as usize);
    match reader.take(length).read_to_end(&mut bytes)? as u64 == length {
        true => Ok(bytes),
        false => Err(ErrorKind::UnexpectedEof.into()),
    }
}
