//! Puts the rows of several inputs into time order.
//!
//! Chunks are sorted on the workers, and stay as they are from then on: a [`Sorter`] holds those of one input until no
//! earlier row can come, and [`merge`] only numbers their rows. Ties go by input, then by line.

mod merge;
mod run;
mod sorter;

pub use merge::merge;
pub use run::{Items, Run};
pub use sorter::{Lateness, MOST_OUT_OF_PLACE, OutOfPlace, Sorter};

/// How many rows, roughly, are merged at once.
const MERGE_ROWS: usize = 1 << 15;

/// The input that must be read before more can be merged; none when all have ended.
pub fn next_to_read(sorters: &[Sorter]) -> Option<usize> {
    bound(sorters).map(|(_, input)| input)
}

/// Takes some of the rows that no unread row can precede, as runs with their inputs; none if there are no such rows.
pub fn take_ready(sorters: &mut [Sorter]) -> Vec<(usize, Run)> {
    let (time, input) = bound(sorters).unwrap_or((i64::MAX, usize::MAX));
    // At the bound's own time, only the inputs that win the tie may go ahead.
    let limit = |index: usize, cut: i64| {
        if index <= input { Some(cut) } else { time.checked_sub(1).map(|before| before.min(cut)) }
    };
    let ready = |cut| -> usize {
        sorters.iter().enumerate().filter_map(|(index, sorter)| Some(sorter.count_until(limit(index, cut)?))).sum()
    };
    let earliest = sorters.iter().filter_map(Sorter::earliest).min().unwrap_or(time);
    // The rows of a lone input seldom need numbering, so even a row group of Parquet can go whole.
    let most = if sorters.len() == 1 { 4 * MERGE_ROWS } else { 2 * MERGE_ROWS };
    let cut = if ready(time) > most { first_time(earliest, time, |cut| ready(cut) >= MERGE_ROWS) } else { time };
    let limits = sorters.iter_mut().enumerate().filter_map(|(index, sorter)| Some((index, sorter, limit(index, cut)?)));
    limits
        .flat_map(|(index, sorter, limit)| sorter.take_until(limit).into_iter().map(move |run| (index, run)))
        .collect()
}

/// The least (time, input) that an unread row can have.
fn bound(sorters: &[Sorter]) -> Option<(i64, usize)> {
    sorters.iter().enumerate().filter_map(|(index, sorter)| Some((sorter.watermark()?, index))).min()
}

/// The first time in `low..=high` that is `enough`, or `high`. Any time after one that is enough is enough too.
fn first_time(mut low: i64, mut high: i64, enough: impl Fn(i64) -> bool) -> i64 {
    while low < high {
        let middle = low + (high.abs_diff(low) / 2) as i64;
        if enough(middle) { high = middle } else { low = middle + 1 }
    }
    high
}

#[cfg(test)]
mod tests {
    use weir_operators::data::{Batch, Column, Lines};

    use super::*;
    use crate::runtime::Part;

    /// The (input, line) of each event in merged order, and how many were rejected; or what stopped the run.
    type Outcome = Result<(Vec<(usize, u64)>, usize), OutOfPlace>;

    fn order(inputs: &[Vec<i64>], lateness: Lateness, mut chunk_rows: impl FnMut() -> usize) -> Outcome {
        let mut sorters: Vec<_> = inputs.iter().map(|_| Sorter::new(lateness)).collect();
        let (mut read, mut events, mut rejected) = (vec![0; inputs.len()], Vec::new(), 0);
        loop {
            let ready = take_ready(&mut sorters);
            if !ready.is_empty() {
                let segment = merge(ready);
                let mut merged = vec![None; segment.arrivals.len];
                for Part { stream, batch, origin, .. } in &segment.arrivals.parts {
                    for (row, &number) in batch.positions.iter().enumerate() {
                        merged[number as usize] =
                            stream.parse().ok().map(|input| (input, origin.as_ref().unwrap().1.get(row)));
                    }
                }
                rejected += merged.iter().filter(|event| event.is_none()).count();
                events.extend(merged.into_iter().flatten());
                continue;
            }
            let Some(input) = next_to_read(&sorters) else { return Ok((events, rejected)) };
            let rows = read[input]..inputs[input].len().min(read[input] + chunk_rows());
            read[input] = rows.end;
            let times = &inputs[input][rows.clone()];
            let batch = Batch::new(times.len(), vec![("t".into(), Column::Int(times.to_vec().into()))], None);
            let origin = Some(("f".into(), Lines { first: rows.start as u64, offsets: None }));
            match rows.is_empty() {
                true => sorters[input].close(),
                false => sorters[input].push(Run::of_events(
                    Part { origin, ..Part::new(input.to_string(), batch) },
                    times.to_vec().into(),
                ))?,
            }
        }
    }

    #[test]
    fn any_chunking_gives_the_order_of_a_plain_sort() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let inputs: Vec<Vec<i64>> = (0..rng.usize(1..4))
                .map(|_| (0..rng.i64(0..80)).map(|row| row / 3 - rng.i64(0..6)).collect())
                .collect();
            let (lateness, allowed) =
                [(Lateness::Rows, 99), (Lateness::All, 99), (Lateness::Millis(0), 0), (Lateness::Millis(3), 3)]
                    [seed as usize % 4];
            let (mut kept, mut late) = (Vec::new(), 0);
            for (input, times) in inputs.iter().enumerate() {
                for (line, &time) in times.iter().enumerate() {
                    match times[..line].iter().any(|&earlier| earlier - time > allowed) {
                        true => late += 1,
                        false => kept.push((time, input, line as u64)),
                    }
                }
            }
            kept.sort_unstable();
            let (events, rejected) = order(&inputs, lateness, || rng.usize(1..20)).unwrap();
            assert_eq!(events, kept.iter().map(|&(_, input, line)| (input, line)).collect::<Vec<_>>(), "seed {seed}");
            assert_eq!(rejected, late, "seed {seed}");
        }
    }

    #[test]
    fn the_limit_on_rows_out_of_place_is_exact() {
        let with_straggler_behind = |rows: usize| vec![(0..rows as i64 + 5).chain([4, i64::MAX]).collect::<Vec<_>>()];
        let (events, _) = order(&with_straggler_behind(MOST_OUT_OF_PLACE), Lateness::Rows, || 7000).unwrap();
        assert_eq!(events[5], (0, MOST_OUT_OF_PLACE as u64 + 5));
        let stopped = order(&with_straggler_behind(MOST_OUT_OF_PLACE + 1), Lateness::Rows, || 7000).unwrap_err();
        assert_eq!((stopped.line, stopped.behind), (MOST_OUT_OF_PLACE as u64 + 6, MOST_OUT_OF_PLACE as u64 + 1));
    }
}
