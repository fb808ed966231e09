//! Checks a sale's rules, and settles what follows from them, when an operator creates or changes it.

use crate::{LineKind, Moment, Phase, Refusal, Sale, Seed, Switch};

/// `before` is `None` for a new sale.
pub(super) fn settle(before: Option<&Sale>, mut sale: Sale, entropy: &[u8; 32], now: Moment) -> Result<Sale, Refusal> {
    let now = sale.time(now);
    if sale.line.draw.is_some() && !sale.has_started(now) {
        if sale.line.entries > 0 {
            return Err(Refusal::invalid(
                "starts_at",
                "cannot be put off once the line has been drawn: pause the sale",
            ));
        }
        // Nobody was in that draw, but its seed has been revealed.
        (sale.line.draw, sale.seed) = (None, None);
    }
    if sale.seed.is_none() && (sale.rules.line.is_some() || sale.rules.admission.is_some()) {
        sale.seed = Some(Seed::new(entropy, &sale.id));
    }
    // A gift that has since run out must not stop any other change.
    if let Some(gift) = &sale.rules.gift
        && before.is_none_or(|before| before.rules.gift != sale.rules.gift)
    {
        gift.check(now.max(sale.starts_at))?;
    }
    check_line(before, &sale, now)?;
    stop_or_start_turns(&mut sale, now);

    // A crowd that has been kept waiting arrives all at once, so the share starts small again.
    let goes_on = |before: &Sale| {
        before.rules.admission == sale.rules.admission
            && (*before == sale || [before, &sale].iter().all(|sale| sale.phase(now) == Phase::Open))
    };
    if !before.is_some_and(goes_on) {
        let (rule, seed) = (sale.rules.admission.as_ref(), sale.seed.as_ref());
        rule.map_or(Ok(()), |rule| rule.check())?;
        sale.admission = rule.zip(seed).map(|(rule, seed)| rule.begin(&sale, seed.salt(), now));
    }
    Ok(sale)
}

fn check_line(before: Option<&Sale>, sale: &Sale, now: Moment) -> Result<(), Refusal> {
    let is_raffle = |sale: &Sale| sale.rules.line.as_ref().is_some_and(|rule| rule.kind == LineKind::Raffle);
    if !is_raffle(sale) {
        return Ok(());
    }
    if sale.has_started(now) && sale.line.entries == 0 && !before.is_some_and(is_raffle) {
        return Err(Refusal::invalid("starts_at", "must be in the future, because a raffle is drawn at the start"));
    }
    let opens_at = sale.rules.line.as_ref().and_then(|rule| rule.opens_at);
    if !sale.has_started(now) && opens_at.is_some_and(|opening| opening >= sale.starts_at) {
        return Err(Refusal::invalid("rules.line.opens_at", "must be before the start, when a raffle is drawn"));
    }
    Ok(())
}

fn stop_or_start_turns(sale: &mut Sale, now: Moment) {
    let line = &mut sale.line;
    if sale.switch == Switch::Paused && line.turns > 0 {
        line.paused_since.get_or_insert(now);
    } else if let Some(since) = line.paused_since.take() {
        line.paused_ms += now.millis() - since.millis();
    }
}
