//! Reads a node's metrics.

use super::Site;

impl Site {
    /// `series` is a name after the prefix, with its labels. One that is absent is NaN, which equals nothing.
    pub async fn metric(&self, series: &str) -> f64 {
        let (page, start) = (self.operator().get("/metrics").await.text, format!("doorbuster_{series} "));
        page.lines().find_map(|line| line.strip_prefix(&start)).map_or(f64::NAN, |value| value.parse().unwrap())
    }

    #[cfg(feature = "system-tests")]
    pub async fn until_metric(&self, series: &str, value: f64) {
        super::eventually(&format!("{series} is {value}"), async || self.metric(series).await == value).await;
    }
}
