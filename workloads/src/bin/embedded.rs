//! Runs a program through the library: `embedded PROGRAM TICKS.jsonl WORKERS`.
//!
//! It sends the ticks to `Ticks` one by one, and prints the seconds until the last had been handled, and then the events
//! of `Out` as JSON Lines. Reading and printing are not timed. The input is not ended, so open windows stay open.

use std::error::Error;
use std::io::{BufWriter, Write};
use std::time::Instant;

use weir::api::{Event, Program};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let [program, ticks, workers] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: embedded PROGRAM TICKS.jsonl WORKERS".into());
    };
    let event = |line| Ok(Event::try_from(serde_json::from_str::<serde_json::Value>(line)?)?);
    let ticks = std::fs::read_to_string(ticks)?;
    let ticks = ticks.lines().map(event).collect::<Result<Vec<_>, Box<dyn Error>>>()?;
    let engine = Program::new("embedded").text(&std::fs::read_to_string(program)?).workers(workers.parse()?).start()?;
    let results = engine.receiver("Out")?;

    let start = Instant::now();
    ticks.into_iter().try_for_each(|tick| engine.send("Ticks", tick))?;
    engine.drain()?;

    let mut out = BufWriter::new(std::io::stdout().lock());
    writeln!(out, "{}", start.elapsed().as_secs_f64())?;
    results.try_iter().try_for_each(|event| writeln!(out, "{event}"))?;
    Ok(out.flush()?)
}
