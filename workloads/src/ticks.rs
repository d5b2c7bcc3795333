//! The event stream: one trade a millisecond. A shape's ticks have the same values in every format.

use std::io::{self, Write};

use fastrand::Rng;

use crate::row::{Cell, Cents, Field, Format, Symbol};
use crate::shape::Shape;

/// The time of the first tick, in epoch milliseconds: the start of a minute.
pub const START: u64 = 1_700_000_040_000;

/// How many symbols the standard ticks have.
pub const SYMBOLS: u64 = 1_000;

/// Prices are below this many cents.
pub(crate) const PRICE_LIMIT: u64 = 100_000;

const SEED: u64 = 1;
const VENUES: [&str; 4] = ["XNYS", "XLON", "XTKS", "XPAR"];
const WIDE_FIELDS: usize = 30;

/// [`Shape::Disorder`] shuffles blocks of this many ticks.
const BLOCK: usize = 1_000;

/// Writes `rows` ticks.
pub fn write(out: &mut impl Write, rows: u64, format: Format, shape: Shape) -> io::Result<()> {
    let wide_names: Vec<_> = (0..WIDE_FIELDS).map(|index| format!("field_{index}")).collect();
    let mut values = Rng::with_seed(SEED);
    let mut layout = values.fork();
    let mut row = Vec::new();
    for (index, ts) in times(rows, shape, values.fork()).enumerate() {
        row.clear();
        row.extend(standard_fields(ts, shape, &mut values));
        add_fields(&mut row, shape, &wide_names, &mut layout);
        if shape == Shape::ShuffledKeys && format == Format::JsonLines {
            layout.shuffle(&mut row);
        }
        if index == 0 {
            format.write_header(out, &row)?;
        }
        format.write_row(out, &row)?;
    }
    Ok(())
}

/// Each of the `rows` milliseconds from [`START`], once.
fn times(rows: u64, shape: Shape, mut rng: Rng) -> impl Iterator<Item = u64> {
    let end = START.saturating_add(rows);
    (START..end).step_by(BLOCK).flat_map(move |first| {
        let mut block: Vec<_> = (first..end).take(BLOCK).collect();
        if shape == Shape::Disorder {
            rng.shuffle(&mut block);
        }
        block
    })
}

fn standard_fields(ts: u64, shape: Shape, rng: &mut Rng) -> [Field<'static>; 5] {
    let symbol = match shape {
        Shape::MillionKeys => rng.u64(..1_000_000),
        Shape::HotKey if rng.u8(..10) > 0 => 0,
        _ => rng.u64(..SYMBOLS),
    };
    let cents = if shape == Shape::Passing { rng.u64(99_001..99_100) } else { rng.u64(..PRICE_LIMIT) };
    let mut price = Cell::Decimal(Cents(cents));
    let mut venue = Cell::Word(VENUES[rng.usize(..VENUES.len())]);
    if shape == Shape::MixedTypes {
        price = vary(price, Cell::Integer(cents / 100), rng);
        venue = vary(venue, Cell::Integer(symbol), rng);
    }
    [
        ("ts", Cell::Integer(ts)),
        ("symbol", Cell::Symbol(Symbol(symbol))),
        ("price", price),
        ("volume", Cell::Integer(rng.u64(1..=1_000))),
        ("venue", venue),
    ]
}

/// `usual` six times in ten, `other` three times, and nothing once.
fn vary(usual: Cell, other: Cell, rng: &mut Rng) -> Cell {
    match rng.u8(..10) {
        0 => Cell::Null,
        1..=3 => other,
        _ => usual,
    }
}

/// Adds the fields that no workload reads, placed so that a decoder must get past them.
fn add_fields<'a>(row: &mut Vec<Field<'a>>, shape: Shape, wide_names: &'a [String], rng: &mut Rng) {
    match shape {
        Shape::Wide => {
            row.extend(wide_names.iter().enumerate().map(|(index, name)| (name.as_str(), filler(index, rng))));
            row.rotate_right(wide_names.len() / 2);
        }
        Shape::Nested => row.insert(0, ("book", Cell::Book { depth: rng.u64(1..=4) })),
        Shape::LongStrings => row.insert(1, ("note", Cell::Prose { sentences: rng.usize(2..=10) })),
        _ => {}
    }
}

fn filler(column: usize, rng: &mut Rng) -> Cell {
    match column % 3 {
        0 => Cell::Integer(rng.u64(..1_000_000)),
        1 => Cell::Decimal(Cents(rng.u64(..PRICE_LIMIT))),
        _ => Cell::Word(VENUES[rng.usize(..VENUES.len())]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(rows: u64, format: Format, shape: Shape) -> String {
        let mut out = Vec::new();
        write(&mut out, rows, format, shape).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn every_shape_is_repeatable_and_has_a_line_for_each_row() {
        for (name, shape) in Shape::ALL {
            assert_eq!(text(1_500, Format::Csv, shape).lines().count(), 1_501, "{name}");
            assert_eq!(text(1_500, Format::JsonLines, shape).lines().count(), 1_500, "{name}");
            assert_eq!(text(50, Format::JsonLines, shape), text(50, Format::JsonLines, shape), "{name}");
        }
    }

    #[test]
    fn formats_hold_the_same_values() {
        let (csv, json) = (text(100, Format::Csv, Shape::Standard), text(100, Format::JsonLines, Shape::Standard));
        for (csv, json) in csv.lines().skip(1).zip(json.lines()) {
            let [ts, symbol, price, volume, venue] = csv.split(',').collect::<Vec<_>>()[..] else { panic!("{csv}") };
            let expected =
                format!(r#"{{"ts":{ts},"symbol":"{symbol}","price":{price},"volume":{volume},"venue":"{venue}"}}"#);
            assert_eq!(json, expected);
        }
    }

    #[test]
    fn disorder_permutes_the_times() {
        let mut shuffled: Vec<_> = times(2_500, Shape::Disorder, Rng::with_seed(7)).collect();
        assert!(!shuffled.is_sorted());
        shuffled.sort_unstable();
        assert!(shuffled.into_iter().eq(START..START + 2_500));
    }
}
