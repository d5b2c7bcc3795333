//! Reading logs.

use weir::host::{Command, Segment};
use weir::log::{Content, Reader, decode, parse_line};
use weir::operators::data::{Clock, Json, descend};

use super::json::{damaged, random_object};

#[test]
fn events_that_stay_text_equal_those_that_are_parsed() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut line = |time: usize| {
        let (event, more) = (random_object(&mut rng, 0), ["", "", ",\"app\":\"x\"", ",\"time\":1"][rng.usize(..4)]);
        damaged(&mut rng, format!("{{\"time\":{time},\"stream\":\"S{}\",\"event\":{event}{more}}}", time % 3))
    };
    let log: Vec<_> = (0..3000).map(&mut line).collect();
    let Segment { arrivals, entries } = decode(log.join("\n").as_bytes(), &"log".into(), 2);
    assert_eq!(arrivals.len + entries.len(), log.len());
    assert!(entries.iter().all(|entry| !matches!(parse_line(entry.text.as_bytes()), Ok((_, Content::Event(..))))));
    for part in &arrivals.parts {
        let column = part.batch.column("a.b");
        for row in 0..part.batch.len() {
            let line = &log[part.origin.as_ref().unwrap().1.get(row) as usize - 2];
            let Ok((time, Content::Event(stream, event))) = parse_line(line.as_bytes()) else { panic!("{line}") };
            assert_eq!((&part.stream, part.batch.row(row).rest.to_string()), (&stream, event.to_string()));
            assert_eq!(Json(column.cell(row)).to_string(), Json(descend(event.cell(), "a.b")).to_string());
            assert_eq!(
                arrivals.times.as_ref().unwrap()[part.batch.positions[row] as usize],
                time.unwrap_or(Clock::UNSET)
            );
        }
    }
}

#[test]
fn a_change_keeps_a_long_integer() {
    let Ok((_, Content::Command(Command::Set(set)))) = parse_line(br#"{"set":{"id":123456789012345678901}}"#) else {
        panic!()
    };
    assert_eq!(set.values[0].1.as_ref().unwrap().to_string(), "123456789012345678901");
}

#[test]
fn the_first_line_that_is_not_blank_starts_the_clock() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}\r\n{\"stream\":\"S\",\"event\":{}}\r\n{\"stream\":\"S\",\"event\":{}}").unwrap();
    let times =
        |reader: Reader| reader.flat_map(|job| job.unwrap()().arrivals.times.unwrap().to_vec()).collect::<Vec<_>>();
    assert_eq!(times(Reader::open(file.path()).unwrap()), [0, Clock::UNSET]);
    assert_eq!(times(Reader::open(file.path()).unwrap().without_clock_start()), [Clock::UNSET; 2]);
}
