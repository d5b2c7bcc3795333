//! What the tests put at the far end of a connection: a web server, and a relay that can be cut.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::server::rig::eventually;

/// Listens on a port of its own, and returns its address.
fn listen(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            std::thread::spawn(move || serve(stream));
        }
    });
    address
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the path.
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
    fn read(stream: &mut impl BufRead) -> Option<Request> {
        let mut lines = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let target = lines.next()?.rsplit_once(' ')?.0.to_owned();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
        stream.read_exact(&mut body).ok()?;
        Some(Request { target, headers, body: String::from_utf8(body).ok()? })
    }

    /// The id and the body.
    pub fn delivery(&self) -> (String, Value) {
        (self.headers["weir-id"].clone(), serde_json::from_str(&self.body).unwrap())
    }
}

/// A web server. It answers a body that has `poison` in it with 422, and any other as it has been told to.
pub struct Receiver {
    pub address: String,
    state: Arc<Mutex<(String, Vec<Request>)>>,
}

impl Receiver {
    /// `answer` is a status with its reason, and any headers.
    pub fn new(answer: &str) -> Receiver {
        let state = Arc::new(Mutex::new((answer.to_owned(), Vec::new())));
        let shared = state.clone();
        let address = listen(move |stream| {
            let mut reader = BufReader::new(&stream);
            while let Some(request) = Request::read(&mut reader) {
                let (answer, taken) = &mut *shared.lock().unwrap();
                let answer = if request.body.contains("poison") { "422 No" } else { answer };
                taken.extend(answer.starts_with('2').then_some(request));
                _ = (&stream).write_all(format!("HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n").as_bytes());
            }
        });
        Receiver { address, state }
    }

    pub fn answer(&self, answer: &str) {
        self.state.lock().unwrap().0 = answer.into();
    }

    /// The requests that it has accepted, once there are so many.
    #[track_caller]
    pub fn taken(&self, count: usize) -> Vec<Request> {
        eventually(|| Some(self.state.lock().unwrap().1.clone()).filter(|taken| taken.len() >= count))
    }

    #[track_caller]
    pub fn bodies(&self, count: usize) -> Value {
        self.taken(count).iter().map(|request| request.delivery().1).collect()
    }
}

/// Passes connections on to a broker, unless it has been cut.
pub struct Relay {
    pub address: String,
    /// The connections; none while it is cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub fn to(broker: &str) -> Relay {
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let (shared, broker) = (open.clone(), broker.to_owned());
        let address = listen(move |near| {
            if shared.lock().unwrap().as_mut().map(|open| open.push(near.try_clone().unwrap())).is_some() {
                let far = TcpStream::connect(&broker).unwrap();
                let pass = |mut from: &TcpStream, mut to: &TcpStream| {
                    _ = std::io::copy(&mut from, &mut to);
                    _ = to.shutdown(Shutdown::Both);
                };
                std::thread::scope(|scope| {
                    scope.spawn(|| pass(&near, &far));
                    pass(&far, &near);
                });
            }
        });
        Relay { address, open }
    }

    pub fn cut(&self) {
        self.open.lock().unwrap().take().into_iter().flatten().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub fn mend(&self) {
        *self.open.lock().unwrap() = Some(Vec::new());
    }
}
