//! Counters and latencies, and their text for Prometheus.

use std::fmt::{Display, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use weir_operators::plan::ERRORS;

use super::cluster::Outage;
use super::status::Report;
use super::{Refusal, Server};
use crate::cluster::Membership;

const QUANTILES: [f64; 5] = [0.5, 0.9, 0.99, 0.999, 1.0];

/// What has happened since the server started.
pub(super) struct Metrics {
    pub started: Instant,
    pub events: AtomicU64,
    pub changes: AtomicU64,
    pub refused: AtomicU64,
    pub checkpoints: AtomicU64,
    pub failed_checkpoints: AtomicU64,
    pub fsync: Latencies,
    pub acknowledge: Latencies,
    pub visible: Latencies,
}

/// Durations, in microseconds.
pub(super) struct Latencies(Mutex<Histogram<u64>>);

impl Latencies {
    fn new() -> Latencies {
        Latencies(Mutex::new(Histogram::new(3).expect("three significant figures are allowed")))
    }

    pub fn record(&self, durations: impl IntoIterator<Item = Duration>) {
        let mut histogram = self.0.lock();
        // A histogram without bounds grows to take any value.
        durations.into_iter().for_each(|duration| _ = histogram.record(duration.as_micros() as u64));
    }
}

impl Metrics {
    pub fn new() -> Metrics {
        Metrics {
            started: Instant::now(),
            events: 0.into(),
            changes: 0.into(),
            refused: 0.into(),
            checkpoints: 0.into(),
            failed_checkpoints: 0.into(),
            fsync: Latencies::new(),
            acknowledge: Latencies::new(),
            visible: Latencies::new(),
        }
    }
}

/// Metrics in Prometheus's text format. A name that ends in `_total` is a counter, and any other a gauge.
#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, line: std::fmt::Arguments<'_>) {
        // A string takes any write.
        _ = writeln!(self.0, "{line}");
    }

    fn heading(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.line(format_args!("# HELP weir_{name} {help}\n# TYPE weir_{name} {kind}"));
    }

    fn one(&mut self, name: &str, help: &str, value: impl Display) {
        self.heading(name, help);
        self.line(format_args!("weir_{name} {value}"));
    }

    fn each(&mut self, name: &str, help: &str, label: &str, values: impl IntoIterator<Item = (impl AsRef<str>, u64)>) {
        self.heading(name, help);
        for (of, value) in values {
            let of = of.as_ref().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            self.line(format_args!("weir_{name}{{{label}=\"{of}\"}} {value}"));
        }
    }

    fn connectors(&mut self, reports: &[Report]) {
        let mut gauge = |name, help, read: fn(&Report) -> Option<u64>| {
            self.each(name, help, "connector", reports.iter().filter_map(|it| Some((&it.name, read(it)?))));
        };
        gauge("connector_up", "0 while a source or sink is retrying, else 1.", |it| Some((!it.state.is_down()).into()));
        gauge("connector_rows_total", "Rows that a source or sink has handled.", |it| Some(it.rows));
        gauge("connector_failures_total", "Failed attempts of a source or sink.", |it| Some(it.failures));
        gauge("connector_backlog_rows", "Rows that a sink has yet to deliver.", |it| it.backlog);
    }

    fn cluster(&mut self, membership: &Membership, outage: Option<&Outage>) {
        self.one("cluster_up", "1 while the cluster is whole, else 0.", u8::from(outage.is_none()));
        let is_up = |process| outage.is_none_or(|outage| !outage.missing.contains(&process));
        let processes = membership.hosts.iter().enumerate().map(|(process, host)| (host, is_up(process).into()));
        self.each("process_up", "0 while this process is not connected to that one, else 1.", "host", processes);
    }

    fn summary(&mut self, name: &str, help: &str, latencies: &Latencies) {
        let histogram = latencies.0.lock().clone();
        self.line(format_args!("# HELP weir_{name} {help}\n# TYPE weir_{name} summary"));
        for quantile in QUANTILES {
            let seconds = histogram.value_at_quantile(quantile) as f64 / 1e6;
            self.line(format_args!("weir_{name}{{quantile=\"{quantile}\"}} {seconds}"));
        }
        let (count, sum) = (histogram.len(), histogram.mean() * histogram.len() as f64 / 1e6);
        self.line(format_args!("weir_{name}_sum {sum}\nweir_{name}_count {count}"));
    }
}

/// The metrics of a process other than 0.
pub(super) fn of_helper(membership: &Membership, outage: Option<&Outage>) -> String {
    let mut page = Page::default();
    page.cluster(membership, outage);
    page.0
}

impl Server {
    /// The metrics, in Prometheus's text format.
    pub(super) async fn metrics_text(&self) -> Result<String, Refusal> {
        let timing = self.inspect(|host| {
            let held: Vec<_> = host.paces().map(|pace| (pace.app.clone(), pace.held as u64)).collect();
            (host.late_events(), held)
        });
        let ((late, held), position) = (timing.await?, self.settled().await?);
        let (metrics, extents, mut page) = (&self.0.metrics, self.output().extents(), Page::default());
        page.one("uptime_seconds", "Time since the server started.", metrics.started.elapsed().as_secs_f64());
        page.one("position", "The last durable position.", position);
        page.one("apps", "Deployed apps.", self.outline().catalog.apps.len());
        for (name, help, counter) in [
            ("events_total", "Events accepted since the start.", &metrics.events),
            ("changes_total", "Changes accepted since the start.", &metrics.changes),
            ("refused_total", "Submissions refused since the start.", &metrics.refused),
            ("checkpoints_total", "Checkpoints written since the start.", &metrics.checkpoints),
            ("failed_checkpoints_total", "Checkpoints that could not be written.", &metrics.failed_checkpoints),
        ] {
            page.one(name, help, counter.load(Relaxed));
        }
        page.one("rejected_rows_total", "Rows sent to _errors.", extents.get(ERRORS).map_or(0, |extent| extent.rows));
        page.one("late_rows_total", "Rows rejected as late.", late);
        page.each("held_events", "Events that wait for their time.", "app", held);
        page.each("stream_rows_total", "Rows of a stream.", "stream", extents.iter().map(|(name, it)| (name, it.rows)));
        page.each("stream_bytes", "Retained output.", "stream", extents.iter().map(|(name, it)| (name, it.bytes)));
        self.config().membership.iter().for_each(|membership| page.cluster(membership, self.outage().as_ref()));
        page.connectors(&self.reports());
        page.one("journal_bytes", "The size of the journal.", self.0.folder.journal_bytes()?);
        page.summary("fsync_seconds", "The time that a sync of the journal takes.", &metrics.fsync);
        page.summary("acknowledge_latency_seconds", "From a submission to its being durable.", &metrics.acknowledge);
        page.summary("visible_latency_seconds", "From the first submission of a sync to its output.", &metrics.visible);
        Ok(page.0)
    }
}
