//! The report's figures in words, once for both the terminal and the page.

use indicatif::HumanCount;

use super::{Percentiles, Report, Scripts};
use crate::rehearse::{Curve, Shares, crowd::SCRIPT_REPEATS};

pub(super) struct Table {
    pub title: &'static str,
    pub header: &'static [&'static str],
    /// How many columns at the left hold words. The others hold numbers.
    pub labels: usize,
    pub rows: Vec<Vec<String>>,
}

impl Report {
    pub(super) fn verdict(&self) -> String {
        match self.checks.iter().filter(|check| !check.passed).count() {
            0 => format!("All {} checks passed", self.checks.len()),
            failed => format!("{failed} of {} checks FAILED", self.checks.len()),
        }
    }

    pub(super) fn setting(&self) -> Vec<(&'static str, String)> {
        let (crowd, Shares { retry, pay, cancel, walk_away }) = (self.crowd, self.crowd.shares);
        let sale = match &self.copy_of {
            Some(original) => format!("{}, a copy of {original}, at {}", self.sale, self.nodes.join(", ")),
            None => format!("{}, on a temporary server", self.sale),
        };
        let arrival = crowd.schedule.map_or("as fast as the server answers".to_owned(), |schedule| {
            let shape = match schedule.curve {
                Curve::Spike => "in a spike",
                Curve::Ramp => "in a ramp",
                Curve::Steady => "steadily",
            };
            format!("{shape} over {} s", schedule.seconds)
        });
        let (buyers, connections) = (counted(crowd.buyers, "buyer"), counted(crowd.connections.into(), "connection"));
        let winners = format!("{pay}% pay, {cancel}% cancel and {walk_away}% walk away");
        let draw = self
            .draw_seconds
            .map(|seconds| ("Line", format!("all joined before the start; drawn in {}", time(seconds * 1000.0))));
        let scripts = self.scripts.as_ref().map(|Scripts { orders, percent_of_buyers, percent_of_orders }| {
            let habit = format!("came first and sent {SCRIPT_REPEATS} times as much");
            let won = format!("{percent_of_orders:.2}% of the orders ({})", count(*orders));
            ("Scripts", format!("{percent_of_buyers:.2}% of the buyers {habit}, and won {won}"))
        });
        let always = [
            ("Sale", sale),
            ("Crowd", format!("{buyers} on {connections}, {arrival}; seed {}", crowd.seed)),
            ("Habits", format!("{retry}% retry; of the winners, {winners}")),
        ];
        always.into_iter().chain(draw).chain(scripts).collect()
    }

    pub(super) fn peak_memory(&self) -> Option<String> {
        self.server_peak_memory_bytes.map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6))
    }

    pub(super) fn tables(&self) -> [Table; 4] {
        [self.outcome_table(), self.answer_table(), self.latency_table(), self.stock_table()]
    }

    fn outcome_table(&self) -> Table {
        let rows = self.outcomes.iter().map(|(code, &buyers)| {
            vec![code.clone(), count(buyers), format!("{:.2}%", 100.0 * buyers as f64 / self.crowd.buyers as f64)]
        });
        Table { title: "Outcomes", header: &["Outcome", "Buyers", "Share"], labels: 1, rows: rows.collect() }
    }

    fn answer_table(&self) -> Table {
        let rows = self.answers.iter().map(|row| vec![row.request.name().to_owned(), row.label(), count(row.count)]);
        Table { title: "Requests", header: &["Request", "Answer", "Count"], labels: 2, rows: rows.collect() }
    }

    fn latency_table(&self) -> Table {
        let kinds = [("orders", self.latency_ms.orders), ("refusals", self.latency_ms.refusals)];
        let rows = kinds.into_iter().filter_map(|(kind, percentiles)| {
            let Percentiles { p50, p90, p99, p999, max } = percentiles?;
            Some([kind.to_owned()].into_iter().chain([p50, p90, p99, p999, max].map(time)).collect())
        });
        let header = &["Latency of", "p50", "p90", "p99", "p99.9", "max"];
        Table { title: "Latency", header, labels: 1, rows: rows.collect() }
    }

    fn stock_table(&self) -> Table {
        let units = |units: Option<i64>| match units {
            Some(units) => u64::try_from(units).map_or(units.to_string(), count),
            None => "unlimited".to_owned(),
        };
        let rows = self.items.iter().map(|item| {
            let counts = [item.stock.map(|stock| stock.get()), Some(item.sold), Some(item.held), item.available];
            let sold_out = item.sold_out_after_ms.map_or("-".to_owned(), time);
            [item.sku.to_string(), count(item.wanted_by)]
                .into_iter()
                .chain(counts.map(units))
                .chain([sold_out])
                .collect()
        });
        let header = &["Item", "Wanted by", "Stock", "Sold", "Held", "Available", "Sold out after"];
        Table { title: "Stock", header, labels: 1, rows: rows.collect() }
    }
}

pub(super) fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub(super) fn time(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{ms:.2} ms"),
        ..1000.0 => format!("{ms:.1} ms"),
        _ => format!("{:.2} s", ms / 1000.0),
    }
}
