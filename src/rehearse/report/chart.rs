//! Lays out a line chart, in the coordinates of the template's SVG.

const LEFT: f64 = 58.0;
const RIGHT: f64 = 484.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 190.0;
/// An axis has at most this many steps.
const STEPS_MAX: f64 = 6.0;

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
    /// SVG paths: the line, and the area under it.
    pub stroke: String,
    pub area: String,
}

/// Seconds after the start, and the value then. The line breaks where there is none.
pub(super) type Point = (f64, Option<f64>);

/// Runs from zero, with ticks at round numbers.
struct Axis {
    end: f64,
    step: f64,
    label: fn(f64) -> String,
}

impl Chart {
    pub fn new(title: &'static str, series: &[(&'static str, Vec<Point>)], label: fn(f64) -> String) -> Self {
        let points = || series.iter().flat_map(|(_, points)| points);
        let x = Axis::up_to(points().map(|point| point.0).fold(0.001, f64::max), |seconds| ms_label(seconds * 1e3));
        let y = Axis::up_to(points().filter_map(|point| point.1).fold(1.0, f64::max), label).rounded_up();
        let place =
            |seconds, value| format!("{:.1},{:.1} ", x.place(seconds, LEFT, RIGHT), y.place(value, BOTTOM, TOP));
        let lines = series.iter().map(|(name, points)| {
            let mut line = Line { name, stroke: String::new(), area: String::new() };
            for run in points.split(|point| point.1.is_none()).filter(|run| !run.is_empty()) {
                let path: String = run.iter().filter_map(|&(seconds, value)| Some(place(seconds, value?))).collect();
                // The step of no length makes a lone point show as a dot.
                line.stroke += &format!("M{path}h0");
                line.area += &format!("M{}{path}{}z", place(run[0].0, 0.0), place(run[run.len() - 1].0, 0.0));
            }
            line
        });
        Self { title, lines: lines.collect(), x_ticks: x.ticks(LEFT, RIGHT), y_ticks: y.ticks(BOTTOM, TOP) }
    }
}

impl Axis {
    fn up_to(end: f64, label: fn(f64) -> String) -> Self {
        let power = 10f64.powf((end / STEPS_MAX).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|round| round * power).into_iter().find(|step| step * STEPS_MAX >= end);
        Self { end, step: step.unwrap_or(10.0 * power), label }
    }

    fn rounded_up(self) -> Self {
        Self { end: (self.end / self.step).ceil() * self.step, ..self }
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * value / self.end
    }

    fn ticks(&self, from: f64, to: f64) -> Vec<Tick> {
        let values = (0..).map(|step| f64::from(step) * self.step).take_while(|value| *value <= self.end);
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
