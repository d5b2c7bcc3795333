//! The library's latency under an open loop: `latency WORKERS EVENTS_A_SECOND SECONDS`.
//!
//! Every event and change has a moment at which it is due, whatever became of those before it, and its latency counts
//! from then. A stall therefore shows in all that it delays. One event in a hundred is put out. Every millisecond a
//! change sets a variable to its own due time, and its effect is the first output that shows that value.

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

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = std::env::args().skip(1).map(|argument| argument.parse()).collect::<Result<Vec<u64>, _>>()?;
    let [workers, rate, seconds] = arguments[..] else {
        return Err("usage: latency WORKERS EVENTS_A_SECOND SECONDS".into());
    };
    let engine = Program::new("latency").text(PROGRAM).workers(workers as usize).start()?;
    let histogram = || Histogram::<u64>::new(3);
    let (latencies, start) = (Arc::new(Mutex::new([histogram()?, histogram()?])), Instant::now());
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
    for (what, histogram) in ["event", "change"].into_iter().zip(latencies.lock().unwrap().iter()) {
        let micros = [0.5, 0.9, 0.99, 0.999].map(|quantile| (histogram.value_at_quantile(quantile) / 1000).to_string());
        println!("{what} {}", micros.join(" "));
    }
    Ok(())
}
