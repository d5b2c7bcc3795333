//! Columns for one worker. Between processes they travel in abomonation's format, which is memory as it is.
//!
//! Decoding that format trusts the sender completely, so it is only a yardstick for weir's checked one.
#![allow(unsafe_code)]

use std::io::Write;

use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use timely::progress::Stamp;

/// The worker that rows are for; their times, values, symbols padded to eight bytes, numbers in their chunk, and
/// whether each is written; and lines of output. Alignment falls along the tuple, so every vector lands aligned.
pub type Columns = (usize, Vec<i64>, Vec<f64>, Vec<u64>, Vec<u32>, Vec<bool>, Vec<u8>);

#[derive(Clone, Default)]
pub struct Packet(pub Columns);

impl Accountable for Packet {
    fn record_count(&self) -> i64 {
        self.0.4.len() as i64
    }
}

impl ContainerBytes for Packet {
    fn from_bytes(bytes: Bytes) -> Packet {
        // Decoding patches pointers in place, and timely's buffer is shared, so it happens in an aligned copy.
        let mut words = vec![0_u64; bytes.len() / 8];
        let copy: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        copy.copy_from_slice(&bytes);
        // SAFETY: the bytes are aligned, and come from `into_bytes` in this same binary.
        Packet(unsafe { abomonation::decode::<Columns>(copy) }.expect("a packet is whole").0.clone())
    }

    fn length_in_bytes(&self) -> usize {
        abomonation::measure(&self.0).next_multiple_of(8)
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let padding = &[0; 8][..self.length_in_bytes() - abomonation::measure(&self.0)];
        // SAFETY: the type is made of integers, floats, booleans and vectors of them.
        let encoded = unsafe { abomonation::encode(&self.0, writer) };
        encoded.and_then(|()| writer.write_all(padding)).expect("timely's buffer has room");
    }
}

/// Sends each packet to the worker that it names.
pub struct Addressed;

impl Distributor<Packet> for Addressed {
    fn partition<T: Clone, P: Push<Message<T, Packet>>>(
        &mut self,
        packet: &mut Packet,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let worker = packet.0.0;
        Message::push_at(packet, stamp.clone(), &mut pushers[worker]);
    }

    fn flush<T: Clone, P: Push<Message<T, Packet>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
