//! Load for a server that runs `programs/served.wisdomql`.
//!
//! - `load flood ADDRESS EVENTS BATCH CONNECTIONS KEYS` sends as fast as it is acknowledged, and prints events a second.
//! - `load latency ADDRESS EVENTS_A_SECOND SECONDS` prints quantiles of latency under an open loop.
//! - `load fsync FOLDER` prints the same quantiles for the disk alone.

mod http;
mod latency;

use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use http::Connection;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TICKS: &str = "/v1/apps/served/streams/Ticks";

/// How many different events a flood has, at least.
const DISTINCT_EVENTS: u64 = 100_000;

fn main() -> Outcome<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let numbers = arguments.iter().skip(2).map(|number| number.parse()).collect::<Result<Vec<u64>, _>>()?;
    match (arguments.first().map(String::as_str), &numbers[..]) {
        (Some("flood"), &[events, batch @ (1..), connections, keys @ (1..)]) => {
            flood(&arguments[1], events / batch, batch, connections, keys)
        }
        (Some("latency"), &[rate, seconds]) => latency::of_server(&arguments[1], rate, seconds),
        (Some("fsync"), []) if arguments.len() == 2 => latency::of_disk(arguments[1].as_ref()),
        _ => {
            Err("usage: load flood ADDRESS EVENTS BATCH CONNECTIONS KEYS | latency ADDRESS RATE SECONDS | fsync FOLDER"
                .into())
        }
    }
}

/// Appends a tick as a line of JSON. The program puts out those with a price of 990 or more.
fn write_tick(body: &mut Vec<u8>, ts: u64, key: u64, price: u64) {
    let volume = 1 + key % 1000;
    // A vector takes any write.
    _ = writeln!(body, r#"{{"ts":{ts},"symbol":"S{key:04}","price":{price}.25,"volume":{volume},"venue":"XNYS"}}"#);
}

/// Runs `work` on some threads, each with a connection of its own.
fn on_connections(address: &str, count: u64, work: impl Fn(&mut Connection) -> Outcome<()> + Sync) -> Outcome<()> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(|| work(&mut Connection::open(address)?))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a sender panicked")?)
    })
}

fn flood(address: &str, requests: u64, batch: u64, connections: u64, keys: u64) -> Outcome<()> {
    let request = |index: u64| {
        let mut body = Vec::new();
        for number in index * batch..(index + 1) * batch {
            write_tick(&mut body, weir_workloads::ticks::START + number, number % keys, number * 7919 % 1000);
        }
        http::request("POST", TICKS, &body)
    };
    let distinct: Vec<_> = (0..keys.max(DISTINCT_EVENTS).div_ceil(batch)).map(request).collect();
    let (next, start) = (AtomicU64::new(0), Instant::now());
    on_connections(address, connections, |connection| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < requests);
        indices.into_iter().try_for_each(|index| connection.call(&distinct[index as usize % distinct.len()]))
    })?;
    // This is answered only when all that was acknowledged has been through the program.
    Connection::open(address)?.call(&http::request("GET", "/v1/apps/served", b""))?;
    println!("{:.0}", (requests * batch) as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
