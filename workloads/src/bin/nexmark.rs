//! Writes the events of Nexmark as CSV without headers: `nexmark EVENTS PARTS FOLDER`.
//!
//! They are those of the `nexmark` crate with its defaults, from a fixed time on. Like a topic, each kind of event has
//! several partitions, `KIND/N.csv`, which take turns by the second. `side/0.csv` is the table of the query q13,
//! with a header and a time before all events.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};

/// 2025-07-15 19:58:00 UTC, so that the hour soon changes.
const BASE_TIME: u64 = 1_752_609_480_000;
const LABELS: usize = 10_000;

fn write(events: usize, parts: NonZeroUsize, folder: &Path) -> io::Result<()> {
    let create = |kind, part| {
        fs::create_dir_all(folder.join(kind))?;
        File::create(folder.join(format!("{kind}/{part}.csv"))).map(BufWriter::new)
    };
    let kinds = |part| Ok([create("person", part)?, create("auction", part)?, create("bid", part)?]);
    let mut files = (0..parts.get()).map(kinds).collect::<io::Result<Vec<_>>>()?;
    for event in EventGenerator::new(NexmarkConfig { base_time: BASE_TIME, ..Default::default() }).take(events) {
        write_event(&mut files[(event.timestamp() / 1000) as usize % parts], event)?;
    }
    let mut side = create("side", 0)?;
    writeln!(side, "id,label,ts")?;
    (0..LABELS).try_for_each(|id| writeln!(side, "{id},label-{id},0"))?;
    files.iter_mut().flatten().chain([&mut side]).try_for_each(Write::flush)
}

/// No text has a comma or a quote.
fn write_event([people, auctions, bids]: &mut [impl Write; 3], event: Event) -> io::Result<()> {
    match event {
        Event::Person(Person { id, name, email_address, credit_card, city, state, date_time, extra }) => {
            writeln!(people, "{id},{name},{email_address},{credit_card},{city},{state},{date_time},{extra}")
        }
        Event::Auction(auction) => {
            let Auction { id, item_name, description, initial_bid, reserve, .. } = &auction;
            write!(auctions, "{id},{item_name},{description},{initial_bid},{reserve},")?;
            let Auction { date_time, expires, seller, category, extra, .. } = auction;
            writeln!(auctions, "{date_time},{expires},{seller},{category},{extra}")
        }
        Event::Bid(Bid { auction, bidder, price, channel, url, date_time, extra }) => {
            writeln!(bids, "{auction},{bidder},{price},{channel},{url},{date_time},{extra}")
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [events, parts, folder] = &arguments[..] else { return Err("usage: nexmark EVENTS PARTS FOLDER".into()) };
    Ok(write(events.parse()?, parts.parse()?, Path::new(folder))?)
}
