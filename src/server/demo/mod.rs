//! `weir serve --demo`: three apps about a river, and generated readings for them.

use std::fmt::Write;
use std::time::Duration;

use tokio::time::MissedTickBehavior;
use weir_operators::data::Name;

use super::{Reason, Refusal, Server, Submission};
use crate::diagnostic::Diagnostic;
use crate::format::Format;
use crate::journal::{Author, Item};
use crate::run::Error;

/// The origin of all that the demo does, and the offset that says that a state folder is the demo's.
const DEMO: Name = Name::new_static("demo");

const STREAM: Name = Name::new_static("river.Readings");

/// The gauges, each with its usual depth in centimetres.
const GAUGES: [(&str, f64); 6] =
    [("moor", 190.), ("ford", 210.), ("mill", 230.), ("bridge", 245.), ("lock", 260.), ("estuary", 275.)];

/// How often readings come, and how many at a time.
const PERIOD: Duration = Duration::from_millis(100);
const READINGS: usize = 24;

/// One reading in this many has no flow, so that there are rejected rows to see.
const BROKEN: u32 = 2000;

fn author() -> Author {
    Author { origin: DEMO, ..Author::default() }
}

/// Deploys the apps, unless the state folder has had them before. One that has other apps is left alone.
pub(super) async fn deploy(server: &Server) -> Result<(), Error> {
    let deployed = async {
        if server.offset(DEMO).await?.is_some() {
            return Ok(());
        } else if !server.outline().catalog.apps.is_empty() {
            let in_use = Diagnostic::error(format!("{} has apps of its own", server.config().state.display()));
            return Err(Reason::Invalid.with(in_use.hint("give the demo an empty state folder, or name none")));
        }
        let items = vec![
            Item::line([("deploy", include_str!("river.wisdomql").into())]),
            Item::line([("deploy", include_str!("rescue.wisdomql").into())]),
            Item::line([("sql", include_str!("towns.sql").into())]),
        ];
        let offsets = vec![(DEMO, "1".into())];
        server.submit(Submission { author: author(), items, offsets, ..Submission::default() }).await.map(drop)
    };
    deployed.await.map_err(|refusal: Refusal| refusal.diagnostics.into())
}

/// Sends readings until the server stops.
pub(super) async fn feed(server: Server) {
    let (mut ticks, mut random) = (tokio::time::interval(PERIOD), fastrand::Rng::with_seed(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    for tick in 0u32.. {
        tokio::select! {
            _ = ticks.tick() => {}
            () = server.stopping() => return,
        }
        let body = readings((PERIOD * tick).as_secs_f64(), &mut random);
        let events = server.outline().events(STREAM, Format::JsonLines, body.into());
        // The app may have been removed, and may come back.
        if let Err(refusal) = server.submit(Submission::new(author(), events)).await {
            tracing::debug!(error = %refusal, "the demo's readings were refused");
        }
    }
}

/// The readings of one period, as JSON Lines: a slow swell, with noise.
fn readings(seconds: f64, random: &mut fastrand::Rng) -> String {
    let mut lines = String::new();
    for (gauge, usual) in GAUGES.into_iter().cycle().take(READINGS) {
        let cm = usual + 6. * (seconds / 8.).sin() + 100. * (random.f64() - random.f64());
        let flow = cm / 6. + 20. * (random.f64() - 0.5);
        let flow = if random.u32(..BROKEN) == 0 { r#""offline""#.into() } else { format!("{flow:.1}") };
        // A string takes any write.
        _ = writeln!(lines, r#"{{"gauge":"{gauge}","cm":{cm:.0},"flow":{flow}}}"#);
    }
    lines
}
