//! Reads a finished file of any format, once for each deployment of its source.

use std::fs::File;

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{Source, open, records};
use crate::connector::context::{Context, Outcome};
use crate::connector::intake::Intake;
use crate::format::Reader;
use crate::server::State;

/// How far the file has been read. A compressed file has no offset to go back to, so this counts records.
#[derive(Default, Serialize, Deserialize)]
struct Done {
    /// The position of the deployment.
    since: u64,
    records: usize,
    finished: bool,
}

pub async fn read(source: &Source, context: &Context) -> Outcome<()> {
    let (name, since) = (&context.connector.id, context.connector.since);
    let stored = context.offset::<Done>(name).await?.filter(|done| done.since == since);
    let mut done = stored.unwrap_or(Done { since, ..Done::default() });
    if !done.finished {
        // With a folder before it, `-` is a file like any other.
        let path = std::path::absolute(context.reach().file(&source.path)?)?;
        open(&path, File::options().read(true))?;
        let (mut reader, mut seen) = (Reader::open(&path, source.format, source.wanted(context))?, 0);
        while let Some(chunk) = block_in_place(|| reader.next().map(|job| job.map(|job| job()))).transpose()? {
            let skipped = done.records.saturating_sub(seen);
            seen += records(&chunk);
            if seen > done.records {
                let mut intake = Intake::new(context);
                block_in_place(|| source.add(chunk, skipped, &mut intake));
                done.records = seen;
                intake.submit_at(name, &done).await?;
            }
        }
        Intake::new(context).submit_at(name, &Done { finished: true, ..done }).await?;
    }
    context.set(State::Finished);
    Ok(())
}
