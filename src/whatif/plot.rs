//! A report as an SVG bar chart: the rows kept and gained above the axis, and those lost below it.

use weir_operators::expr::list;

use super::{Outcome, Report};
use crate::run::Assignment;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 440.0;
/// The edges of the area that has the bars.
const LEFT: f64 = 92.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 56.0;
const BOTTOM: f64 = HEIGHT - 64.0;
/// About how wide a character of a label is.
const CHARACTER: f64 = 7.0;
const LONGEST_LABEL: usize = 28;

const KEPT: (&str, &str) = ("kept", "#9aa5b1");
const GAINED: (&str, &str) = ("gained", "#1f6fd0");
const LOST: (&str, &str) = ("lost", "#e0761f");
const DASHED: &str = r##"stroke="#1f2933" stroke-dasharray="5 4""##;

/// The vertical axis, which starts and ends at a multiple of its step.
struct Scale {
    step: u64,
    steps_below: u64,
    steps_above: u64,
}

impl Scale {
    fn new(below: u64, above: u64) -> Scale {
        let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let step = steps.find(|step| (below + above) / step < 7).unwrap_or(u64::MAX);
        Scale { step, steps_below: below.div_ceil(step), steps_above: above.div_ceil(step).max(1) }
    }

    fn y(&self, rows: f64) -> f64 {
        let from_top = self.steps_above as f64 - rows / self.step as f64;
        TOP + (BOTTOM - TOP) * from_top / (self.steps_above + self.steps_below) as f64
    }

    fn grid(&self) -> impl Iterator<Item = String> {
        (-(self.steps_below as i64)..=self.steps_above as i64).map(|steps| {
            let y = self.y(steps as f64 * self.step as f64);
            let stroke = if steps == 0 { r##"stroke="#52606d""## } else { r##"stroke="#e4e7eb""## };
            rule(LEFT, RIGHT, y, stroke) + &text(LEFT - 8.0, y + 4.0, "end", &grouped(steps.unsigned_abs() * self.step))
        })
    }
}

fn escaped(text: &str) -> String {
    let plain = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A number with commas between its thousands.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escaped(content))
}

fn rule(from: f64, to: f64, y: f64, stroke: &str) -> String {
    format!(r#"<line x1="{from:.1}" x2="{to:.1}" y1="{y:.1}" y2="{y:.1}" {stroke}/>"#)
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(r#"<rect x="{x:.2}" y="{y:.2}" width="{width:.3}" height="{height:.2}" fill="{colour}"/>"#)
}

fn label(outcome: &Outcome) -> String {
    list(outcome.values.iter().map(|assignment| &assignment.text))
}

impl Report {
    /// The chart.
    pub fn plot(&self) -> String {
        let most =
            |count: fn(&Outcome) -> u64| self.candidates.iter().chain([&self.present]).map(count).max().unwrap_or(0);
        let scale = Scale::new(most(|it| it.lost), most(|it| it.rows));
        let names = list(self.candidates.iter().take(1).flat_map(|first| &first.values).map(Assignment::target));
        let mut parts = vec![
            format!(
                r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" font-size="12" fill="#1f2933">"##
            ),
            rectangle(0.0, 0.0, WIDTH, HEIGHT, "white"),
            format!(
                r#"<g font-size="15" font-weight="bold">{}</g>"#,
                text(24.0, 32.0, "start", "Rows for each candidate")
            ),
            text((LEFT + RIGHT) / 2.0, HEIGHT - 18.0, "middle", &names),
        ];
        parts.extend(scale.grid().chain(self.bars(&scale)).chain(self.labels()).chain(self.legend()));
        parts.push(rule(LEFT, RIGHT, scale.y(self.present.rows as f64), DASHED) + "\n</svg>\n");
        parts.join("\n")
    }

    /// The width that each candidate has.
    fn slot(&self) -> f64 {
        (RIGHT - LEFT) / self.candidates.len().max(1) as f64
    }

    fn middle(&self, index: usize) -> f64 {
        LEFT + self.slot() * (index as f64 + 0.5)
    }

    fn bars(&self, scale: &Scale) -> impl Iterator<Item = String> {
        let width = (self.slot() * 0.8).min(64.0);
        self.candidates.iter().enumerate().map(move |(index, outcome @ &Outcome { rows, gained, lost, .. })| {
            let part = |top: u64, length: u64, (_, colour)| {
                let height = scale.y(0.0) - scale.y(length as f64);
                rectangle(self.middle(index) - width / 2.0, scale.y(top as f64), width, height, colour)
            };
            let title = escaped(&format!("{}: {rows} rows, {gained} gained, {lost} lost", label(outcome)));
            let parts = [part(rows - gained, rows - gained, KEPT), part(rows, gained, GAINED), part(0, lost, LOST)];
            format!("<g><title>{title}</title>{}</g>", parts.concat())
        })
    }

    /// The values of as many candidates as there is room for.
    fn labels(&self) -> impl Iterator<Item = String> {
        let labels: Vec<String> =
            self.candidates.iter().map(|it| label(it).chars().take(LONGEST_LABEL).collect()).collect();
        let widest = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0) as f64 * CHARACTER;
        let every = ((widest + 16.0) / self.slot()).ceil() as usize;
        let shown = labels.into_iter().enumerate().step_by(every.max(1));
        shown.map(|(index, label)| text(self.middle(index), BOTTOM + 20.0, "middle", &label))
    }

    fn legend(&self) -> impl Iterator<Item = String> {
        let x = |place: usize| 400.0 + 76.0 * place as f64;
        let present = format!("present: {}", grouped(self.present.rows));
        let keys = [KEPT, GAINED, LOST].into_iter().enumerate().map(move |(place, (name, colour))| {
            rectangle(x(place), 22.0, 12.0, 12.0, colour) + &text(x(place) + 17.0, 32.0, "start", name)
        });
        keys.chain([rule(x(3), x(3) + 24.0, 28.0, DASHED) + &text(x(3) + 30.0, 32.0, "start", &present)])
    }
}
