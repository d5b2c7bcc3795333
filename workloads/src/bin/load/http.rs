//! As little HTTP as the driver needs, since it shares its cores with the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::Outcome;

/// A request, ready to be sent.
pub fn request(method: &str, path: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/x-ndjson\r\n");
    [head.as_bytes(), format!("content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

pub struct Connection(BufReader<TcpStream>, String);

impl Connection {
    pub fn open(address: &str) -> Outcome<Connection> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Connection(BufReader::new(stream), String::new()))
    }

    /// Sends a request, and waits until it has succeeded. The body of a chunked reply is left for [`Connection::line`].
    pub fn call(&mut self, request: &[u8]) -> Outcome<()> {
        self.0.get_mut().write_all(request)?;
        let (succeeded, mut length) = (self.line()?.starts_with("HTTP/1.1 200"), 0);
        while let Some((name, value)) = self.line()?.split_once(": ") {
            if name == "content-length" {
                length = value.parse()?;
            }
        }
        self.1.clear();
        self.0.by_ref().take(length).read_to_string(&mut self.1)?;
        if succeeded { Ok(()) } else { Err(format!("a request was refused: {}", self.1).into()) }
    }

    pub fn line(&mut self) -> Outcome<&str> {
        self.1.clear();
        if self.0.read_line(&mut self.1)? == 0 { Err("the server hung up".into()) } else { Ok(self.1.trim_end()) }
    }
}
