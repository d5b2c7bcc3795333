//! The sink that prints rows as `weir run` does.

use std::io::Write;

use tokio::task::spawn_blocking;
use weir_operators::data::{Cell, Json};

use super::context::{Context, Outcome};
use super::delivery::{Message, Outlet, Parcel};
use super::progress::Progress;

/// Standard output.
pub struct Console;

/// Writes `{"stream":...,"event":...}` lines.
pub struct Labeller(String);

impl Labeller {
    pub fn new(label: &str) -> Labeller {
        Labeller(format!(r#"{{"stream":{},"event":"#, Json(Cell::Str(label))))
    }

    pub fn write(&self, row: &Message, lines: &mut Vec<u8>) {
        [self.0.as_bytes(), &row.event, b"}\n"].iter().for_each(|part| lines.extend_from_slice(part));
    }
}

impl Outlet for Console {
    async fn send(&mut self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()> {
        let Context { server, connector, .. } = progress.context;
        let catalog = &server.outline().catalog;
        let label = catalog.app(&connector.app).map(|app| catalog.label(app, &connector.stream_name().into()));
        let (labeller, mut lines) = (Labeller::new(label.as_ref().unwrap_or(&connector.stream)), Vec::new());
        parcels.iter().for_each(|parcel| labeller.write(parcel.first(), &mut lines));
        spawn_blocking(move || std::io::stdout().write_all(&lines)).await??;
        progress.pass(parcels)
    }
}
