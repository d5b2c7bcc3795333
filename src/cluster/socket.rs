//! The connection that timely's threads use. They would panic at an error, so they are never shown one.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use timely::communication::allocator::zero_copy::stream::Stream;

use super::link::Links;

#[derive(Clone)]
pub(super) struct Socket(Arc<(TcpStream, String, Arc<Links>)>);

impl Socket {
    /// A connection to `peer`, whose errors fail the cluster through `links`.
    pub fn new(stream: TcpStream, peer: String, links: Arc<Links>) -> Socket {
        Socket(Arc::new((stream, peer, links)))
    }

    fn guarded<T>(&self, mut operation: impl FnMut(&TcpStream) -> io::Result<T>) -> io::Result<T> {
        let (stream, peer, links) = &*self.0;
        let error = loop {
            match operation(stream) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break error,
                done => return done,
            }
        };
        // Whether a closed connection is a failure is for the link to say: it knows if the peer has taken its leave.
        if !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::NotConnected) {
            links.lost(format!("the connection to {peer} broke: {error}"));
        }
        // Timely's threads have no way out but to unwind, which is silent, and harmless once the workers have gone.
        links.wait_until_closed();
        std::panic::resume_unwind(Box::new(error))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.guarded(|mut stream| match stream.read(buffer)? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        })
    }
}

impl Write for Socket {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.guarded(|mut stream| stream.write(buffer))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.0.0.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.guarded(|stream| stream.shutdown(how))
    }
}
