//! Lays out a line chart, in the coordinates of the template's SVG.

const LEFT: f64 = 58.0;
const RIGHT: f64 = 484.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 190.0;
/// An axis has at most this many steps.
const STEPS_MAX: f64 = 5.0;

pub(super) struct Chart {
    pub title: &'static str,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
    pub lines: Vec<Line>,
}

pub(super) struct Tick {
    pub at: f64,
    pub label: String,
}

pub(super) struct Line {
    pub name: &'static str,
    /// For a `polyline`, and for the `polygon` under it.
    pub points: String,
    pub area: String,
}

/// Runs from zero to a round number.
struct Axis {
    step: f64,
    steps: u32,
    label: fn(f64) -> String,
}

impl Chart {
    /// A point is seconds after the start, and a value that `label` can write.
    pub fn new(title: &'static str, series: &[(&'static str, Vec<(f64, f64)>)], label: fn(f64) -> String) -> Self {
        let points = || series.iter().flat_map(|(_, points)| points);
        let x = Axis::up_to(points().map(|point| point.0).fold(0.001, f64::max), |seconds| ms_label(seconds * 1e3));
        let y = Axis::up_to(points().map(|point| point.1).fold(1.0, f64::max), label);
        let place = |&(seconds, value): &(f64, f64)| {
            format!("{:.1},{:.1} ", x.place(seconds, LEFT, RIGHT), y.place(value, BOTTOM, TOP))
        };
        let lines = series.iter().filter_map(|(name, values)| {
            let points: String = values.iter().map(place).collect();
            let area = format!("{}{points}{}", place(&(values.first()?.0, 0.0)), place(&(values.last()?.0, 0.0)));
            Some(Line { name, points, area })
        });
        Self { title, lines: lines.collect(), x_ticks: x.ticks(LEFT, RIGHT), y_ticks: y.ticks(BOTTOM, TOP) }
    }
}

impl Axis {
    fn up_to(max: f64, label: fn(f64) -> String) -> Self {
        let power = 10f64.powf((max / STEPS_MAX).log10().floor());
        let step = [1.0, 2.0, 2.5, 5.0].map(|round| round * power).into_iter().find(|step| step * STEPS_MAX >= max);
        let step = step.unwrap_or(10.0 * power);
        Self { step, steps: (max / step).ceil() as u32, label }
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * value / (self.step * f64::from(self.steps))
    }

    fn ticks(&self, from: f64, to: f64) -> Vec<Tick> {
        let values = (0..=self.steps).map(|step| f64::from(step) * self.step);
        let label = |value| if value == 0.0 { "0".to_owned() } else { (self.label)(value) };
        values.map(|value| Tick { at: self.place(value, from, to).round(), label: label(value) }).collect()
    }
}

pub(super) fn count_label(count: f64) -> String {
    match count {
        ..1e3 => short(count, ""),
        ..1e6 => short(count / 1e3, "k"),
        _ => short(count / 1e6, "M"),
    }
}

pub(super) fn ms_label(ms: f64) -> String {
    if ms < 1e3 { short(ms, " ms") } else { short(ms / 1e3, " s") }
}

fn short(number: f64, unit: &str) -> String {
    format!("{}{unit}", (number * 100.0).round() / 100.0)
}
