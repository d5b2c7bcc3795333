//! The library's latency under an open loop: `latency WORKERS EVENTS_A_SECOND SECONDS`.
//!
//! Every event and change has a moment at which it is due, whatever became of those before it, and its latency counts
//! from then. A stall therefore shows in all that it delays. One event in a hundred is put out. Every millisecond a
//! change sets a variable to its own due time, and its effect is the first output that shows that value.
//!
//! `latency FILE` gives the same quantiles of another engine's samples: lines of `event` or `change`, and nanoseconds.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use weir::api::{Event, Program};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PROGRAM: &str = "def stream In; def stream Out; def variable changed = 0;
    from In filter price >= 990 map $changed as changed select due, changed insert into Out";
const CHANGE_EVERY: Duration = Duration::from_millis(1);
const WARM_UP: Duration = Duration::from_millis(500);
const KINDS: [&str; 2] = ["event", "change"];

/// Nanoseconds, for each of [`KINDS`].
type Latencies = [Histogram<u64>; 2];

fn main() -> Result<(), Box<dyn Error>> {
    let empty = [Histogram::new(3)?, Histogram::new(3)?];
    let latencies = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [file] => read(&std::fs::read_to_string(file)?, empty)?,
        [workers, rate, seconds] => measure(workers.parse()?, rate.parse()?, seconds.parse()?, empty)?,
        _ => return Err("usage: latency WORKERS EVENTS_A_SECOND SECONDS, or latency FILE".into()),
    };
    for (kind, histogram) in KINDS.into_iter().zip(latencies) {
        let micros = [0.5, 0.9, 0.99, 0.999].map(|quantile| (histogram.value_at_quantile(quantile) / 1000).to_string());
        println!("{kind} {}", micros.join(" "));
    }
    Ok(())
}

fn read(samples: &str, mut latencies: Latencies) -> Result<Latencies, Box<dyn Error>> {
    for (kind, histogram) in KINDS.into_iter().zip(&mut latencies) {
        for nanoseconds in samples.lines().filter_map(|line| line.strip_prefix(kind)) {
            *histogram += nanoseconds.trim().parse::<u64>()?;
        }
    }
    Ok(latencies)
}

fn measure(workers: usize, rate: u64, seconds: u64, latencies: Latencies) -> Result<Latencies, Box<dyn Error>> {
    let engine = Program::new("latency").text(PROGRAM).workers(workers).start()?;
    let (latencies, start) = (Arc::new(Mutex::new(latencies)), Instant::now());
    let (recorded, mut last_change) = (latencies.clone(), 0);
    engine.listen("Out", move |event| {
        let [due, changed] = ["due", "changed"].map(|field| event.get(field).as_i64().unwrap_or(0) as u64);
        let (now, [events, changes]) = (start.elapsed().as_nanos() as u64, &mut *recorded.lock().unwrap());
        if due >= WARM_UP.as_nanos() as u64 {
            *events += now - due;
            if std::mem::replace(&mut last_change, changed) != changed {
                *changes += now - changed;
            }
        }
    })?;

    let events_between_changes = (rate * CHANGE_EVERY.as_micros() as u64 / 1_000_000).max(1);
    for number in 0..rate * seconds {
        let due = Duration::from_nanos(number * 1_000_000_000 / rate);
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        let (due, changes) = (due.as_nanos() as i64, number % events_between_changes == 0);
        if changes {
            engine.set("changed", due)?;
        }
        // The event after a change is put out, so that the effect shows as soon as there is one.
        let price = if changes { 999 } else { (number * 7919 % 1000) as i64 };
        engine.send("In", Event::new().with("due", due).with("symbol", "S0001").with("price", price))?;
    }
    engine.finish()?;
    Ok(latencies.lock().unwrap().clone())
}
