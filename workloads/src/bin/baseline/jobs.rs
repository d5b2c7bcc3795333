//! What the two workloads do with a chunk of ticks.

use std::io;
use std::path::Path;

use hashbrown::HashMap;
use weir::format::{Format, Reader, Wanted};
use weir::operators::data::{Batch, Column, Needs};
use weir::operators::expr::function::arithmetic::{floats, ints};

use crate::packet::Packet;

/// A workload: a stateless half that addresses rows to workers, and a half that sees them in order.
pub trait Job: Clone + Send + Sync + 'static {
    const FIELDS: &[&str];
    const HEADER: &str;
    /// Whether the values that it writes are integers.
    const WHOLE: bool;

    fn split(&self, ticks: &Batch, worker: usize, peers: usize) -> Vec<Packet>;

    /// Calls `write` with the index and the value of each row of the packet that is written.
    fn fold(&mut self, packet: &Packet, write: impl FnMut(usize, f64));
}

/// A reader of some fields of a file.
pub fn open(path: &Path, fields: &[&str]) -> io::Result<Reader> {
    let needs = Needs { fields: fields.iter().map(|&field| field.into()).collect(), all: false };
    Reader::open(path, Format::from_path(path).unwrap_or(Format::Csv), Wanted { needs, ..Wanted::all() })
}

fn integers(batch: &Batch, field: &str) -> Vec<i64> {
    ints(&batch.column(field), batch.len()).expect("the column holds integers").into_owned()
}

fn word(symbol: &str) -> u64 {
    symbol.bytes().rev().fold(0, |word, byte| word << 8 | u64::from(byte))
}

/// The times of the changes, and the threshold from each on.
#[derive(Clone)]
pub struct Threshold(Vec<i64>, Vec<i64>);

impl Threshold {
    pub fn read(path: &Path) -> io::Result<Threshold> {
        let mut changes = Threshold(vec![i64::MIN], vec![1000]);
        for job in open(path, &["ts", "value"])? {
            let batch = job?().batch;
            if !batch.is_empty() {
                changes.0.extend(integers(&batch, "ts"));
                changes.1.extend(integers(&batch, "value"));
            }
        }
        Ok(changes)
    }
}

impl Job for Threshold {
    const FIELDS: &[&str] = &["ts", "symbol", "price"];
    const HEADER: &str = "ts,symbol,price\n";
    const WHOLE: bool = false;

    fn split(&self, ticks: &Batch, worker: usize, _: usize) -> Vec<Packet> {
        let [Column::Int(times), Column::Str(symbols), Column::Float(prices)] =
            ["ts", "symbol", "price"].map(|field| ticks.column(field))
        else {
            panic!("the ticks are not clean");
        };
        let (mut packet, mut change) = (Packet::default(), self.0.partition_point(|&at| at <= times[0]));
        let (to, out_times, out_prices, out_symbols, numbers, ..) = &mut packet.0;
        *to = worker;
        for (row, (&time, &price)) in times.iter().zip(prices.iter()).enumerate() {
            while self.0.get(change).is_some_and(|&at| at <= time) {
                change += 1;
            }
            if price > self.1[change - 1] as f64 {
                out_times.push(time);
                out_prices.push(price);
                out_symbols.push(word(symbols.get(row)));
                numbers.push(row as u32);
            }
        }
        vec![packet]
    }

    fn fold(&mut self, packet: &Packet, mut write: impl FnMut(usize, f64)) {
        packet.0.2.iter().enumerate().for_each(|(row, &price)| write(row, price));
    }
}

/// The total of each symbol.
#[derive(Clone, Default)]
pub struct Running(HashMap<u64, f64>);

impl Job for Running {
    const FIELDS: &[&str] = &["ts", "symbol", "price", "volume"];
    const HEADER: &str = "ts,symbol,total\n";
    const WHOLE: bool = true;

    fn split(&self, ticks: &Batch, _: usize, peers: usize) -> Vec<Packet> {
        let [Column::Int(times), Column::Str(symbols), Column::Float(prices), volumes] =
            ["ts", "symbol", "price", "volume"].map(|field| ticks.column(field))
        else {
            panic!("the ticks are not clean");
        };
        let volumes = floats(&volumes, ticks.len()).expect("the volumes are numbers");
        let room = 2 * ticks.len() / peers;
        let empty = |worker| {
            Packet((
                worker,
                Vec::with_capacity(room),
                Vec::with_capacity(room),
                Vec::with_capacity(room),
                Vec::with_capacity(room),
                Vec::with_capacity(room),
                Vec::new(),
            ))
        };
        let mut packets: Vec<_> = (0..peers).map(empty).collect();
        for (row, symbol) in symbols.iter().map(word).enumerate() {
            let owner = ((symbol.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * peers as u64) >> 32;
            let (_, out_times, out_volumes, out_symbols, numbers, written, _) = &mut packets[owner as usize].0;
            out_times.push(times[row]);
            out_volumes.push(volumes[row]);
            out_symbols.push(symbol);
            numbers.push(row as u32);
            written.push(prices[row] > 990.0);
        }
        packets
    }

    fn fold(&mut self, packet: &Packet, mut write: impl FnMut(usize, f64)) {
        let (_, _, volumes, symbols, _, written, _) = &packet.0;
        for (row, ((symbol, volume), &written)) in symbols.iter().zip(volumes).zip(written).enumerate() {
            let total = self.0.entry(*symbol).or_default();
            *total += volume;
            if written {
                write(row, *total);
            }
        }
    }
}
