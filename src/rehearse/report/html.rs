//! The report as one page that loads nothing and runs nothing.

use askama::Template;

use super::{
    Report,
    chart::{Chart, count_label, ms_label},
    figures::{Table, count, time},
};
use crate::rehearse::timeline::Slot;

#[derive(Template)]
#[template(path = "rehearsal.html")]
struct Page<'a> {
    report: &'a Report,
    headlines: Vec<(&'static str, String)>,
    charts: [Chart; 4],
    tables: [Table; 4],
}

impl Report {
    pub fn html(&self) -> anyhow::Result<String> {
        let mut headlines = vec![
            ("Buyers", count(self.crowd.buyers)),
            ("Orders", count(self.orders)),
            ("Duration", time(self.seconds * 1000.0)),
            ("Requests a second", count(self.requests_per_second)),
            ("Failed requests", count(self.failed_requests)),
        ];
        headlines.extend(self.peak_memory().map(|peak| ("Peak server RAM", peak)));
        Ok(Page { report: self, headlines, charts: self.charts(), tables: self.tables() }.render()?)
    }

    fn charts(&self) -> [Chart; 4] {
        let slot_seconds = self.timeline.slot_ms as f64 / 1000.0;
        let over_time = |value: &dyn Fn(&Slot) -> Option<f64>| -> Vec<_> {
            let slots = self.timeline.slots.iter().zip(0..);
            slots.map(|(slot, n)| ((f64::from(n) + 0.5) * slot_seconds, value(slot))).collect()
        };
        let rate = |buyers: fn(&Slot) -> u64| {
            let mut points = over_time(&|slot| Some(buyers(slot) as f64 / slot_seconds));
            // The rush ended part of the way through the last slot, which would read as a collapse.
            points.pop();
            points
        };
        let latency =
            |micros: fn(&Slot) -> u64| over_time(&|slot| (slot.answered > 0).then(|| micros(slot) as f64 / 1e3));

        let mut rates = vec![("answered", rate(|slot| slot.answered))];
        rates.extend(self.crowd.schedule.map(|_| ("due", rate(|slot| slot.arrived))));
        let orders = self.orders_over_time.iter().map(|&(seconds, orders)| (seconds, Some(orders))).collect();
        let mean = latency(|slot| slot.latency_sum_micros / slot.answered);
        [
            Chart::new("Buyers a second", &rates, count_label),
            Chart::new("Orders, up to the last one", &[("acknowledged", orders)], count_label),
            Chart::new("Mean latency", &[("all buyers", mean)], ms_label),
            Chart::new("Worst latency", &[("all buyers", latency(|slot| slot.latency_max_micros))], ms_label),
        ]
    }
}
