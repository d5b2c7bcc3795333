//! Reads one partition. Its records are journaled with the offset after them, which is then committed to the group.

use std::time::Instant;

use tokio::task::block_in_place;
use tokio::time::sleep;
use weir_operators::data::Name;

use super::claim::{Claim, Committed};
use super::fetch::{Fetched, Fetcher, Found, Start};
use super::{Layout, Source};
use crate::connector::context::{Context, Outcome, POLL};
use crate::connector::intake::Intake;
use crate::server::State;

/// How many times a claim is renewed in the time after which another reader would take over.
const RENEWALS: u32 = 6;

/// A reader of one partition.
pub struct Partition<'a> {
    source: &'a Source,
    context: &'a Context,
    /// The name under which it holds the partition.
    reader: &'a str,
    number: i32,
    layout: Layout,
    claim: Claim<'a>,
    /// The name of its offset in the journal, which the readers of one group share.
    name: Name,
}

impl<'a> Partition<'a> {
    pub async fn open(
        source: &'a Source,
        reader: &'a str,
        number: i32,
        context: &'a Context,
    ) -> Outcome<Partition<'a>> {
        let Source { topic, group, .. } = source;
        let mut broker = topic.any_broker(context).await?;
        let layout = topic.layout(&mut broker).await?;
        let claim = Claim::open((topic, group, number), &mut broker, context).await?;
        let name = format!("kafka {} {} {number} {}", layout.cluster, topic.name.0, group.0).into();
        Ok(Partition { source, context, reader, number, layout, claim, name })
    }

    /// Takes the partition when it is free, and reads it until something fails.
    pub async fn read(mut self) -> Outcome<()> {
        let committed = self.until_free().await?;
        let mut fetcher = Fetcher::open(self.source, self.number, self.layout.leader(self.number)?, self.context)?;
        let mut offset = match self.resume_at(&committed).await? {
            Some(offset) => offset,
            None => fetcher.fetch(if self.source.from_latest { Start::Latest } else { Start::Earliest }).await?.next,
        };
        self.claim.commit(offset, Some(self.reader)).await?;
        // Of two readers that took it at the same moment, the later one's claim stands.
        sleep(POLL).await;
        let mut renewed = Instant::now();
        loop {
            let Fetched { found, next } = fetcher.fetch(Start::At(offset)).await?;
            if next != offset || renewed.elapsed() >= self.source.takeover / RENEWALS {
                if self.claim.committed().await?.holder() != Some(self.reader) {
                    return Err(format!("another reader of the group has taken partition {}", self.number).into());
                } else if next != offset {
                    block_in_place(|| self.intake(found)).submit_at(&self.name, &next).await?;
                }
                self.claim.commit(next, Some(self.reader)).await?;
                (offset, renewed) = (next, Instant::now());
            }
            self.context.set(State::Running);
        }
    }

    /// Lets go of the partition, if it holds it, at the offset that is in the journal.
    pub async fn release(mut self) -> Outcome<()> {
        let committed = self.claim.committed().await?;
        match self.resume_at(&committed).await? {
            Some(offset) if committed.holder() == Some(self.reader) => self.claim.commit(offset, None).await,
            _ => Ok(()),
        }
    }

    async fn until_free(&mut self) -> Outcome<Committed> {
        let (mut last, mut changed) = (Committed::default(), Instant::now());
        loop {
            let committed = self.claim.committed().await?;
            if committed != last {
                (last, changed) = (committed, Instant::now());
            }
            if last.holder().is_none_or(|holder| holder == self.reader) || changed.elapsed() >= self.source.takeover {
                return Ok(last);
            }
            let (number, group) = (self.number, &self.source.group.0);
            self.context.set(State::Waiting(format!("another reader of the group {group} holds partition {number}")));
            sleep(POLL).await;
        }
    }

    /// The journal is ahead of the group after a crash, and behind it if another server has read the partition since.
    async fn resume_at(&self, committed: &Committed) -> Outcome<Option<i64>> {
        Ok(self.context.offset(&self.name).await?.max(committed.offset))
    }

    fn intake(&self, found: Vec<(i64, Found)>) -> Intake<'a> {
        let (topic, number, mut intake) = (&self.source.topic.name.0, self.number, Intake::new(self.context));
        for (offset, found) in found {
            let place = format_args!("{topic} partition {number} offset {offset}");
            match found {
                Found::Value(value) => intake.message(self.source.payload, &value, place),
                Found::Gap(cause) => intake.reject(&place.to_string(), cause),
            }
        }
        intake
    }
}
