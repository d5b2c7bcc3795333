//! What makes one candidate's alerts better than another's.

use std::path::PathBuf;
use std::str::FromStr;

use weir_operators::data::Name;

use super::Score;
use crate::diagnostic::Diagnostic;
use crate::duration::parse_millis;

/// What to tune for. With windows or labels, that is the best F1: the harmonic mean of precision and recall.
#[derive(Clone, Debug)]
pub enum Goal {
    /// Alerts inside the time windows that a file lists.
    Windows(PathBuf),
    /// Alerts for the input events that a field marks.
    Label {
        /// The field.
        field: Name,
        /// How many milliseconds after such an event an alert may come. Without it, the event must cause the alert.
        within: Option<i64>,
    },
    /// So many alerts; for each key if a variable is keyed.
    Rate(Rate),
}

/// A number of alerts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    /// For each input event: `0.5%`.
    PerEvent(f64),
    /// For each millisecond: `3/h`, `1/15m`.
    PerMillisecond(f64),
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Rate, String> {
        let wrong =
            || "expected alerts in a time, such as 3/h or 1/15m, or a share of the events, such as 0.5%".to_owned();
        let amount =
            |text: &str| text.trim().parse().ok().filter(|it: &f64| (0.0..f64::MAX).contains(it)).ok_or_else(wrong);
        if let Some(percent) = text.strip_suffix('%') {
            return Ok(Rate::PerEvent(amount(percent)? / 100.0));
        }
        let (alerts, time) = text.split_once('/').ok_or_else(wrong)?;
        let time = if time.starts_with(char::is_alphabetic) { format!("1{time}") } else { time.into() };
        match parse_millis(&time)? {
            ..=0 => Err(wrong()),
            millis => Ok(Rate::PerMillisecond(amount(alerts)? / millis as f64)),
        }
    }
}

impl Goal {
    /// How bad a score is, that is the total of so many keys.
    pub(super) fn loss(&self, score: &Score, keys: usize) -> f64 {
        let wanted = match self {
            Goal::Rate(Rate::PerEvent(share)) => share * score.events as f64,
            Goal::Rate(Rate::PerMillisecond(rate)) => rate * score.millis.unwrap_or(0) as f64 * keys as f64,
            Goal::Windows(_) | Goal::Label { .. } => match score.f1() {
                Some(f1) => return 1.0 - f1,
                None => 0.0,
            },
        };
        (score.alerts as f64 - wanted).abs()
    }

    /// Fails if the tuning part, of which this is a score, has nothing to go by.
    pub(super) fn check(&self, score: &Score) -> Result<(), Diagnostic> {
        let needs_time = !matches!(self, Goal::Rate(Rate::PerEvent(_)) | Goal::Label { within: None, .. });
        let (message, hint): (String, _) = match self {
            _ if score.events == 0 => ("the tuning part has no events".into(), "check the input, or lower --holdout"),
            _ if needs_time && score.millis.unwrap_or(0) == 0 => {
                ("no time passes in the tuning part".into(), "name the event-time field with --time FIELD")
            }
            Goal::Windows(path) if score.targets == Some(0) => (
                format!("no window of {} is in the tuning part", path.display()),
                "check the times, or lower --holdout",
            ),
            Goal::Label { field, .. } if score.targets == Some(0) => (
                format!("no event of the tuning part is marked by `{field}`"),
                "a mark is any value but null, false, 0, no and the empty text",
            ),
            _ => return Ok(()),
        };
        Err(Diagnostic::error(message).hint(hint))
    }
}
