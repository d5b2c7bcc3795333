//! Hands delivered rows to the code that asked for them.

use weir_operators::data::{Events, Name, Row};
use weir_operators::dataflow::Delivery;
use weir_operators::plan::ERRORS;

use super::Event;

/// What is called with each event of a stream.
pub type Listener = Box<dyn FnMut(Event) + Send>;

/// The listeners, each with the full name of its stream.
#[derive(Default)]
pub struct Listeners {
    pub all: Vec<(Name, Listener)>,
    /// How many rows have gone to `_errors`.
    pub rejected: u64,
}

impl Listeners {
    pub fn deliver(&mut self, delivery: &Delivery) {
        for (stream, batch) in &delivery.streams {
            self.rejected += if stream == ERRORS { batch.len() as u64 } else { 0 };
            let Some(shape) = delivery.graph.shape_of(stream) else { continue };
            let events = Events::new(batch, shape);
            for (_, listener) in self.all.iter_mut().filter(|(wanted, _)| wanted == stream) {
                (0..batch.len()).for_each(|row| listener(Event(Row::new(events.fields(row)))));
            }
        }
    }
}
