//! The dataflow of both workloads: decode and split, exchange, fold in order, and write in order on the first worker.
//! The timestamp is the number of the chunk.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::{Arc, Barrier, Mutex};

use timely::CommunicationConfig;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::operators::core::input::Handle;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{ProbeHandle, Stream};
use weir::cluster::Cluster;
use weir::operators::dataflow::Network;

use crate::jobs::{Job, open};
use crate::packet::{Addressed, Packet};

/// How many chunks for each worker may be ahead of the output.
const AHEAD: u64 = 6;

pub struct Setup {
    pub ticks: PathBuf,
    pub output: PathBuf,
    pub workers: usize,
    pub cluster: Option<Arc<Cluster>>,
}

/// Runs a job, and exits.
pub fn run<J: Job>(Setup { ticks, output, workers, cluster }: Setup, job: J) -> Result<(), Box<dyn Error>> {
    let (process, processes) = cluster.as_ref().map_or((0, 1), |cluster| (cluster.process(), cluster.processes()));
    let allocators = match &cluster {
        Some(cluster) => cluster.connect(workers, Box::new(|failed| panic!("{failed}")))?,
        None => CommunicationConfig::Process(workers).try_build()?.0,
    };
    let mut reader = open(&ticks, J::FIELDS)?;
    let _header = reader.next().transpose()?;
    let blocks = reader.blocks().ok_or("the ticks must be a plain CSV file")?;
    let numbers = Mutex::new((0..blocks.count()).skip(process).step_by(processes));
    let file = Mutex::new((process == 0).then(|| File::create(&output)).transpose()?);
    let finished = Barrier::new(workers);
    timely::execute::execute_from(allocators, Box::new(()), Default::default(), move |worker| {
        let (index, peers) = (worker.index(), worker.peers());
        let (mut input, probe) = (Handle::<u64, CapacityContainerBuilder<Packet>>::new(), ProbeHandle::new());
        let mut file =
            (index == 0).then(|| BufWriter::new(file.lock().unwrap().take().expect("the first worker has the file")));
        file.iter_mut().for_each(|file| file.write_all(J::HEADER.as_bytes()).expect("the output can be written"));
        worker.dataflow(|scope| {
            let mut folding = job.clone();
            let lines = in_order(input.to_stream(scope), "Fold", move |packets| format(&mut folding, &packets));
            let written = in_order(lines, "Write", move |packets| {
                file.iter_mut().for_each(|file| write(file, &packets).expect("the output can be written"));
                Packet::default()
            });
            written.probe_with(&probe);
        });
        while let Some(number) = { || numbers.lock().unwrap().next() }() {
            input.advance_to(number);
            worker.step_or_park_while(None, || probe.less_than(&number.saturating_sub(AHEAD * peers as u64)));
            let batch = blocks.decode(number).expect("the ticks can be read").0.batch;
            if !batch.is_empty() {
                job.split(&batch, index, peers).iter_mut().for_each(|packet| input.send_batch(packet));
            }
            (0..3).for_each(|_| _ = worker.step());
        }
        drop(input);
        while worker.has_dataflows() {
            worker.step_or_park(None);
        }
        if finished.wait().is_leader() {
            std::process::exit(cluster.as_ref().is_some_and(|cluster| cluster.leave(None).is_err()).into());
        }
        loop {
            std::thread::park();
        }
    })?;
    Ok(())
}

/// Sends packets to the workers that they name, and calls `handle` with those of each chunk, chunk by chunk.
fn in_order<'scope>(
    packets: Stream<'scope, u64, Packet>,
    name: &str,
    mut handle: impl FnMut(Vec<Packet>) -> Packet + 'static,
) -> Stream<'scope, u64, Packet> {
    packets.unary_frontier::<CapacityContainerBuilder<Packet>, _, _, _>(DistributorPact(|_| Addressed), name, |_, _| {
        let mut waiting = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|capability, packet| {
                let capability = capability.retain_least(0).expect("a packet has a time");
                waiting.entry(*capability.time()).or_insert((capability, Vec::new())).1.push(std::mem::take(packet));
            });
            while let Some(first) = waiting.first_entry().filter(|first| !frontier.less_equal(first.key())) {
                let (capability, packets) = first.remove();
                output.session(&capability).give_container(&mut handle(packets));
            }
        }
    })
}

/// The lines of output for one chunk, as a packet for the first worker.
fn format<J: Job>(job: &mut J, packets: &[Packet]) -> Packet {
    let mut lines = Packet::default();
    let (.., numbers, _, text) = &mut lines.0;
    for packet in packets {
        let (_, times, _, symbols, rows, ..) = &packet.0;
        job.fold(packet, |row, value| {
            numbers.push(rows[row]);
            text.extend_from_slice(itoa::Buffer::new().format(times[row]).as_bytes());
            text.push(b',');
            text.extend(symbols[row].to_le_bytes().into_iter().take_while(|&byte| byte != 0));
            text.push(b',');
            match J::WHOLE {
                true => text.extend_from_slice(itoa::Buffer::new().format(value as i64).as_bytes()),
                false => text.extend_from_slice(zmij::Buffer::new().format(value).as_bytes()),
            }
            text.push(b'\n');
        });
    }
    lines
}

fn write(file: &mut impl Write, packets: &[Packet]) -> std::io::Result<()> {
    if let [only] = packets {
        return file.write_all(&only.0.6);
    }
    let numbered =
        packets.iter().flat_map(|packet| packet.0.4.iter().zip(packet.0.6.split_inclusive(|&byte| byte == b'\n')));
    let mut lines: Vec<_> = numbered.collect();
    lines.sort_by_key(|(number, _)| **number);
    lines.into_iter().try_for_each(|(_, line)| file.write_all(line))
}
