//! Readies a sale's window and rules for a rehearsal, and opens one that draws once the crowd has joined its line.

use std::time::Duration;

use anyhow::ensure;
use doorbuster_core::{Clock, HoldSeconds, LineKind, LineRule, Rules, SaleId, SaleTerms};
use tokio::time::{Instant, sleep};

use super::{Crowd, Venue, venue::LIFE};
use crate::{clock::SystemClock, http::ItemCounts};

const DRAW_TIME_MAX: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(10);

pub(super) fn draws(rules: &Rules) -> bool {
    rules.line.as_ref().is_some_and(|line| line.kind != LineKind::WaitingList)
}

/// Only the rules that shape a rush are kept: this crowd is on no list, has one address, and answers no challenge.
pub(super) fn staged(terms: SaleTerms, crowd: Crowd) -> SaleTerms {
    let kind = crowd.waiting_room.then_some(LineKind::WaitingRoom).or(terms.rules.line.map(|line| line.kind));
    // Each buyer comes once, so a turn must last until they do.
    let line = kind.map(|kind| LineRule { kind, turn_seconds: Some(HoldSeconds::MAX), opens_at: None });
    let (rules, now) = (Rules { line, admission: terms.rules.admission, ..Rules::default() }, SystemClock.now());
    // Even a rehearsal that is killed outright leaves nothing open for good.
    SaleTerms { starts_at: draws(&rules).then(|| now + LIFE / 2), ends_at: Some(now + LIFE), rules, ..terms }
}

/// Gives the time from opening the sale until every unit that is wanted has been set aside for a turn.
pub(super) async fn open(venue: &Venue, sale: &SaleId) -> anyhow::Result<Duration> {
    let began = Instant::now();
    let mut counts = venue.admin().start_sale_now(sale).await?;
    let is_dealt = |item: &ItemCounts| item.wanted == Some(0) || item.reserved == item.available;
    while !counts.items.iter().all(is_dealt) {
        ensure!(began.elapsed() < DRAW_TIME_MAX, "the turns were not given within {DRAW_TIME_MAX:?} of the start");
        sleep(PAUSE).await;
        counts = venue.admin().sale(sale).await?;
    }
    Ok(began.elapsed())
}
