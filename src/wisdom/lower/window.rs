//! Windows, by their names and the names of their parameters.

use weir_operators::expr::Expr;
use weir_operators::window::{Window, length_check};

use super::Lowering;
use super::arguments::same_name;
use crate::wisdom::ast::{Call, Name};

/// A window's name, its parameters, and what makes it from a supplier of their values in that order.
type Form = (&'static str, &'static [&'static str], fn(&mut dyn FnMut() -> Option<Expr>) -> Option<Window>);

const WINDOWS: [Form; 13] = [
    ("tumbling", &["duration"], |next| Some(Window::Tumbling { length: next()? })),
    ("hopping", &["duration", "hop"], |next| Some(Window::Hopping { length: next()?, hop: next()? })),
    ("sliding", &["duration"], |next| Some(Window::Sliding { length: next()? })),
    ("session", &["gap"], |next| Some(Window::Session { gap: next()? })),
    ("length", &["length"], |next| Some(Window::Length { length: next()?, unique: None })),
    ("lengthBatch", &["length"], |next| Some(Window::Length { length: next()?, unique: None })),
    ("timeBatch", &["duration"], |next| Some(Window::Time { duration: next()? })),
    ("idleTimeLengthBatch", &["duration", "length"], |next| Some(Window::Idle { duration: next()?, length: next()? })),
    ("externalTimeBatch", &["timestampKey", "duration"], |next| {
        Some(Window::ExternalTime { time: next()?, duration: next()?, unique: None })
    }),
    ("externalIdleTimeBatch", &["timestampKey", "duration"], |next| {
        Some(Window::ExternalIdle { time: next()?, duration: next()?, length: None })
    }),
    ("externalIdleTimeLengthBatch", &["timestampKey", "duration", "length"], |next| {
        Some(Window::ExternalIdle { time: next()?, duration: next()?, length: next() })
    }),
    ("unique:lengthBatch", &["uniqueKey", "length"], |next| Some(Window::Length { unique: next(), length: next()? })),
    ("unique:externalTimeBatch", &["uniqueKey", "timestampKey", "duration"], |next| {
        Some(Window::ExternalTime { unique: next(), time: next()?, duration: next()? })
    }),
];

impl Lowering<'_> {
    pub(super) fn window(&mut self, call: &Call, partition: &[&Name]) -> Option<Window> {
        let name = &call.name;
        let Some((_, parameters, make)) = WINDOWS.iter().find(|(known, ..)| same_name(known, &name.text)) else {
            let known = WINDOWS.map(|(known, ..)| known);
            return self.report.unknown(
                "window",
                (&name.text, name.span),
                known,
                format!("there are {}", known.join(", ")),
            );
        };
        let bound = self.bind(call, parameters, parameters.len())?;
        let mut arguments = self
            .each(parameters.iter().zip(bound), |this, (parameter, argument)| match parameter.ends_with("Key") {
                true => this.attribute(argument?),
                false => this
                    .setting(argument?, length_check())
                    .inspect(|it| this.warn_of_mixed_keys(it, partition, name.span)),
            })?
            .into_iter();
        let window = make(&mut || arguments.next())?;
        if !partition.is_empty() && matches!(window, Window::ExternalTime { .. } | Window::ExternalIdle { .. }) {
            let message = format!("in a partition, `{}` closes only on that key's next event", name.text);
            let hint = "window.tumbling and window.session close when time passes, even if the key stays silent";
            self.warn(name.span, message, hint);
        }
        Some(window)
    }
}
