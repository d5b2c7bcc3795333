//! Latency under an open loop. Every request has a moment at which it is due, whatever became of those before it, and
//! its latency counts from then, up to its row reaching a follower.
//!
//! Each millisecond has a batch, of which one event is put out and carries the batch's due time. Some have a change
//! too, due just before the batch, which sets a variable to its own due time: its effect is the first row that shows it.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::http::{self, Connection};
use crate::{Outcome, TICKS, on_connections, write_tick};

/// Times are in microseconds from the start.
const BATCH_EVERY: u64 = 1000;
const CHANGE_EVERY: u64 = 10_000;
const CHANGE_LEAD: u64 = 200;
const WARM_UP: u64 = 500_000;

/// Enough that a request does not wait for a free one.
const CONNECTIONS: u64 = 64;

pub fn of_server(address: &str, rate: u64, seconds: u64) -> Outcome<()> {
    let batches = (1..=seconds * 1_000_000 / BATCH_EVERY).map(|number| number * BATCH_EVERY);
    let with_change = |due| [(due % CHANGE_EVERY == 0).then_some((due - CHANGE_LEAD, true)), Some((due, false))];
    let schedule: Vec<(u64, bool)> = batches.clone().flat_map(with_change).flatten().collect();
    let mut filler = Vec::new();
    (1..rate * BATCH_EVERY / 1_000_000).for_each(|number| write_tick(&mut filler, 0, number, number % 990));
    let mut follower = Connection::open(address)?;
    follower.call(&http::request("GET", "/v1/apps/served/streams/Out?follow=true&after=now", b""))?;
    let (next, start, rows) = (AtomicU64::new(0), Instant::now(), batches.count());
    let following = std::thread::spawn(move || follow(follower, start, rows));
    on_connections(address, CONNECTIONS, |connection| {
        while let Some(&(due, is_change)) = schedule.get(next.fetch_add(1, Relaxed) as usize) {
            let request = request(due, is_change, &filler);
            std::thread::sleep(Duration::from_micros(due).saturating_sub(start.elapsed()));
            connection.call(&request)?;
        }
        Ok(())
    })?;
    let [events, changes] = following.join().map_err(|_| "the follower panicked")??;
    print("event", &events);
    print("change", &changes);
    Ok(())
}

fn request(due: u64, is_change: bool, filler: &[u8]) -> Vec<u8> {
    if is_change {
        return http::request("PUT", "/v1/apps/served/variables/changed", format!(r#"{{"value":{due}}}"#).as_bytes());
    }
    let mut body = filler.to_vec();
    write_tick(&mut body, due, 0, 999);
    http::request("POST", TICKS, &body)
}

/// Reads some rows, and returns the latencies of their events and of the changes that they show.
fn follow(mut follower: Connection, start: Instant, mut rows: usize) -> Outcome<[Histogram<u64>; 2]> {
    let (mut events, mut changes, mut last_change) = (Histogram::new(3)?, Histogram::new(3)?, None);
    while rows > 0 {
        let (line, now) = (follower.line()?, start.elapsed().as_micros() as u64);
        let number = |key: &str| line.split_once(key)?.1.split([',', '}']).next()?.parse::<u64>().ok();
        // The other lines give the lengths of chunks.
        let Some((due, changed)) = number(r#""ts":"#).zip(number(r#""changed":"#)) else { continue };
        rows -= 1;
        let is_new = last_change.replace(changed).is_some_and(|last| last != changed);
        if due >= WARM_UP {
            events += now - due;
            if is_new {
                changes += now - changed;
            }
        }
    }
    Ok([events, changes])
}

/// Appends as much as a batch has, and syncs it, over and over.
pub fn of_disk(folder: &Path) -> Outcome<()> {
    let (path, mut syncs) = (folder.join("fsync-probe"), Histogram::new(3)?);
    let mut file = std::fs::File::create_new(&path)?;
    for _ in 0..3000 {
        file.write_all(&[b'x'; 8192])?;
        let start = Instant::now();
        file.sync_data()?;
        syncs += start.elapsed().as_micros() as u64;
    }
    print("fsync", &syncs);
    Ok(std::fs::remove_file(path)?)
}

fn print(what: &str, micros: &Histogram<u64>) {
    println!(
        "{what} {}",
        [0.5, 0.9, 0.99, 0.999].map(|quantile| micros.value_at_quantile(quantile).to_string()).join(" ")
    );
}
