//! Packet captures, pcap and pcapng. The serial half takes the frames out of the file, and the jobs read their headers.

mod packet;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use pcap_file::DataLink;
use pcap_file::pcap::{PcapParseError, PcapParser};
use pcap_file::pcapng::{Block, PcapNgParseError, PcapNgParser};

use self::packet::Frame;
use super::reader::Jobs;
use super::split::{Cut, Splitter};
use super::{Chunk, Wanted, invalid};

/// What a pcapng file starts with.
const SECTION_HEADER: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

#[derive(Default)]
enum Parser {
    #[default]
    Unknown,
    Pcap(PcapParser),
    PcapNg(PcapNgParser),
}

pub(super) fn jobs(mut splitter: Splitter, wanted: Arc<Wanted>) -> Jobs {
    let (mut parser, mut number) = (Parser::default(), 1);
    Box::new(move || {
        let (mut frames, mut failure) = (Vec::new(), None);
        let cut = splitter.next(|bytes, ended| match parser.take_frames(bytes, &mut frames) {
            Ok(0) if ended && !bytes.is_empty() => fail(&mut failure, invalid("the capture is cut short"), bytes),
            Ok(length) => length,
            Err(error) => fail(&mut failure, error, bytes),
        })?;
        if let Some(error) =
            failure.or_else(|| if let Some(Cut::TooLong(bad)) = &cut { Some(invalid(&bad.cause)) } else { None })
        {
            return Err(invalid(format!("packet {}: {error}", number + frames.len() as u64)));
        }
        let (wanted, first, bytes) = (wanted.clone(), number, splitter.progress());
        number += frames.len() as u64;
        Ok(cut.map(|_| Box::new(move || Chunk { bytes, ..packet::decode(frames, first, &wanted) }) as _))
    })
}

/// Notes an error, and gives up on `bytes`.
fn fail(failure: &mut Option<io::Error>, error: io::Error, bytes: &[u8]) -> usize {
    *failure = Some(error);
    bytes.len()
}

impl Parser {
    /// Adds the whole frames at the start of `bytes`, and returns their length. An error waits until it comes first.
    fn take_frames(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) -> io::Result<usize> {
        let mut rest = bytes;
        loop {
            match self.step(rest, frames) {
                Ok(Some(later)) => rest = later,
                Err(error) if rest.len() == bytes.len() => return Err(error),
                _ => return Ok(bytes.len() - rest.len()),
            }
        }
    }

    /// Reads a header, a frame or another block, and returns what follows; none if it is not all there.
    fn step<'a>(&mut self, bytes: &'a [u8], frames: &mut Vec<Frame>) -> io::Result<Option<&'a [u8]>> {
        match self {
            Parser::Unknown if bytes.len() < SECTION_HEADER.len() => Ok(None),
            Parser::Unknown if bytes.starts_with(&SECTION_HEADER) => {
                let Some((rest, parser)) = whole_block(PcapNgParser::new(bytes))? else { return Ok(None) };
                *self = Parser::PcapNg(parser);
                Ok(Some(rest))
            }
            Parser::Unknown => {
                let Some((rest, parser)) = whole(PcapParser::new(bytes))? else { return Ok(None) };
                *self = Parser::Pcap(parser);
                Ok(Some(rest))
            }
            Parser::Pcap(parser) => {
                let Some((rest, packet)) = whole(parser.next_packet(bytes))? else { return Ok(None) };
                frames.push(frame(parser.header().datalink, Some(packet.timestamp()), packet.data())?);
                Ok(Some(rest))
            }
            Parser::PcapNg(parser) => {
                let Some((rest, block)) = whole_block(parser.next_block(bytes))? else { return Ok(None) };
                let (interface, time, data) = match &block {
                    Block::EnhancedPacket(packet) => {
                        (packet.interface_id as usize, Some(packet.timestamp), &packet.data)
                    }
                    Block::Packet(packet) => (packet.interface_id.into(), Some(packet.timestamp), &packet.data),
                    Block::SimplePacket(packet) => (0, None, &packet.data),
                    _ => return Ok(Some(rest)),
                };
                let interface =
                    parser.interfaces().get(interface).ok_or_else(|| invalid("its interface is not described"))?;
                frames.push(frame(interface.linktype, time, data)?);
                Ok(Some(rest))
            }
        }
    }
}

fn frame(link: DataLink, time: Option<Duration>, data: &[u8]) -> io::Result<Frame> {
    Frame::new(link, time, data).ok_or_else(|| invalid(format!("the link type {link:?} is not supported")))
}

fn whole<T>(parsed: Result<T, PcapParseError>) -> io::Result<Option<T>> {
    match parsed {
        Err(PcapParseError::IncompleteBuffer(..)) => Ok(None),
        other => other.map(Some).map_err(|error| invalid(format!("not a valid capture: {error}"))),
    }
}

fn whole_block<T>(parsed: Result<T, PcapNgParseError>) -> io::Result<Option<T>> {
    match parsed {
        Err(PcapNgParseError::IncompleteBuffer(..)) => Ok(None),
        other => other.map(Some).map_err(|error| invalid(format!("not a valid capture: {error}"))),
    }
}
