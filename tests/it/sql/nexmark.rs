//! The programs of the Nexmark benchmark on a small auction, against its reference queries in SQLite.
//!
//! The events have Nexmark's columns, but far more ties, gaps and bids out of time than its generator makes.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};

use super::oracle::rows;
use crate::cli::Folder;

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/programs/nexmark");
const TABLES: [&str; 4] = ["person", "auction", "bid", "side"];
const SCHEMA: &str = "CREATE TABLE person (id INT, name, email, credit_card, city, state, ts INT, extra);
    CREATE TABLE auction (id INT, item, description, initial_bid INT, reserve INT, ts INT, expires INT, seller INT,
        category INT, extra);
    CREATE TABLE bid (auction INT, bidder INT, price INT, channel, url, ts INT, extra);
    CREATE TABLE side (id INT, label, ts INT);";

/// The lines of each of [`TABLES`].
fn events(rng: &mut Rng) -> [Vec<String>; 4] {
    let (mut people, mut auctions, mut bids, mut ts) = (Vec::new(), Vec::new(), Vec::new(), 1_752_609_480_000_i64);
    for number in 0..1500 {
        ts += [0, 0, 100, 100, 250][rng.usize(..5)];
        let extra: String = (0..30).map(|_| rng.char('a'..='f')).collect();
        let mut recent = |known: &Vec<String>| known.len().saturating_sub(rng.usize(..6)) + 100;
        let (person, auction) = (recent(&people), recent(&auctions));
        if number % 25 == 0 {
            let state = ["or", "id", "ca", "wa"][rng.usize(..4)];
            people.push(format!("{},name {number},a@b,1 2,city,{state},{ts},{extra}", people.len() + 100));
        } else if number % 8 == 0 {
            let (id, expires, category) = (auctions.len() + 100, ts + rng.i64(0..40) * 100, rng.u8(10..13));
            auctions.push(format!("{id},item,about it,1,2,{ts},{expires},{person},{category},{extra}"));
        } else {
            let price = [5_000, 10_000, 700_000, 1_000_000, 30_000_000][rng.usize(..5)] * rng.u64(1..3);
            let channel = ["Apple", "Baidu", "channel-1", "channel-2"][rng.usize(..4)];
            let url = ["https://h/a/b/c/i?q=1", "https://h/d/e_/f/i?q=1&channel_id=77"][rng.usize(..2)];
            bids.push(format!("{auction},{person},{price},{channel},{url},{ts},{extra}"));
        }
    }
    [people, auctions, bids, (0..400).map(|id| format!("{id},label-{id},0")).collect()]
}

/// SQLite with the events, the functions of DuckDB that it lacks, and the reference queries.
fn reference(events: &[Vec<String>; 4]) -> Connection {
    let sqlite = Connection::open_in_memory().unwrap();
    let define = |name: &str, count, function: fn(&mut Context<'_>) -> rusqlite::Result<String>| {
        sqlite.create_scalar_function(name, count, FunctionFlags::SQLITE_INNOCUOUS, function).unwrap();
    };
    define("epoch_ms", 1, |call| {
        let time = jiff::Timestamp::from_millisecond(call.get(0)?).unwrap();
        Ok(time.strftime("%F %T%.3f").to_string().replace(".000", ""))
    });
    define("strftime", 2, |call| {
        let time: jiff::civil::DateTime = call.get::<String>(0)?.parse().unwrap();
        Ok(time.strftime(&call.get::<String>(1)?).to_string())
    });
    define("split_part", 3, |call| {
        let (text, separator, number) = (call.get::<String>(0)?, call.get::<String>(1)?, call.get::<u8>(2)?);
        Ok(text.split(&separator).nth(usize::from(number) - 1).unwrap_or_default().into())
    });
    sqlite.execute_batch(SCHEMA).unwrap();
    for (table, lines) in TABLES.iter().zip(events) {
        let values = lines.join("\n").replace(',', "','").replace('\n', "'), ('");
        sqlite.execute_batch(&format!("INSERT INTO {table} VALUES ('{values}')")).unwrap();
    }
    sqlite.execute_batch(&fs::read_to_string(Path::new(PROGRAMS).join("reference.sql")).unwrap()).unwrap();
    sqlite
}

#[test]
fn every_query_gives_the_rows_of_its_reference() {
    let (events, folder) = (events(&mut Rng::with_seed(1)), Folder::with(&[]));
    for (table, lines) in TABLES.iter().zip(&events) {
        let header = if *table == "side" { "id,label,ts\n" } else { "" };
        fs::create_dir(folder.path().join(table)).unwrap();
        fs::write(folder.path().join(table).join("0.csv"), format!("{header}{}\n", lines.join("\n"))).unwrap();
    }
    for program in fs::read_dir(PROGRAMS).unwrap().map(Result::unwrap) {
        fs::copy(program.path(), folder.path().join(program.file_name())).unwrap();
    }
    let sqlite = reference(&events);
    for query in (0..=22).filter(|&query| query != 12) {
        let side = if query == 13 { "--input side=side/0.csv --time ts" } else { "" };
        let ended = folder.run(&format!("streams.sql q{query}.sql {side} --output result=- --format result=csv"));
        let mut found: Vec<_> = ended.expect(0, &[]).stdout.lines().skip(1).map(|row| row.replace(',', " ")).collect();
        let mut expected = rows(&sqlite, &format!("SELECT * FROM q{query}"));
        found.sort();
        expected.sort();
        assert!(!expected.is_empty(), "q{query} gives no rows");
        assert_eq!(found, expected, "q{query}");
    }
}
