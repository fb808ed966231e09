//! Shows that the default histories meet every kind of outcome, so that no property holds for want of cases.

use std::collections::BTreeMap;

use doorbuster_core::{
    CheckoutCommand, Claim, Command, Done, Order, OrderStatus, Outcome, Phase, Refusal, RefusalCode, SaleCommand,
};

use super::{each_command, history::history, queued_id, runner::DEFAULT_SEEDS};
use crate::store::Store;

/// A case met once or twice could vanish with the next change to the generator.
const TIMES_MIN: usize = 5;

/// The layers in front of the core give these.
const NOT_FROM_THE_CORE: &[RefusalCode] =
    &[RefusalCode::Unauthorized, RefusalCode::Forbidden, RefusalCode::RateLimited, RefusalCode::Busy];
/// These histories give a sale no rules, and have no cart.
const FROM_RULES: &[RefusalCode] = &[
    RefusalCode::Denied,
    RefusalCode::MembersOnly,
    RefusalCode::AppOnly,
    RefusalCode::PassRequired,
    RefusalCode::ChallengeFailed,
    RefusalCode::NotAdmitted,
    RefusalCode::TurnRequired,
    RefusalCode::LineClosed,
    RefusalCode::AddressLimitReached,
    RefusalCode::PriceChanged,
    RefusalCode::CouponUnusable,
    RefusalCode::AddressRequired,
    RefusalCode::NotShippable,
];

/// The histories have no provider; the simulation of money does.
const FROM_PROVIDERS: &[RefusalCode] = &[RefusalCode::NotPayable, RefusalCode::ProviderFailed];

const CASES: &[&str] = &[
    "create: changed",
    "create: invalid ends_at",
    "create: invalid items",
    "edit: changed",
    "edit: unchanged",
    "edit: invalid ends_at",
    "edit: invalid items[0].price",
    "edit: invalid items[0].stock",
    "edit: invalid items[1].sku",
    "pause: changed",
    "pause: ended",
    "resume: changed",
    "resume: ended",
    "end: changed",
    "add stock: changed",
    "add stock: unchanged",
    "add stock: key_reused",
    "add stock: invalid add",
    "add stock: invalid sku",
    "take stock: changed",
    "take stock: invalid add",
    "claim: changed",
    "claim: unchanged",
    "claim: key_reused",
    "claim: invalid quantity",
    "claim: invalid sku",
    "claim together: changed",
    "claim together: unchanged",
    "claim together: key_reused",
    "claim together: invalid items",
    "claim together: limit_reached",
    "claim together: sold_out",
    "deliver: changed",
    "deliver: sold_out",
    "deliver: limit_reached",
    "deliver: timed_out",
    "deliver again: unchanged",
    "deliver again: invalid sku",
    "deliver again: key_reused",
    "deliver again: limit_reached",
    "deliver again: not_found",
    "deliver again: not_started",
    "deliver again: paused",
    "deliver again: ended",
    "deliver again: sold_out",
    "deliver again: timed_out",
    "time out: changed",
    "time out: timed_out",
    "time out too late: unchanged",
    "time out too late: sold_out",
    "cancel held: changed",
    "cancel cancelled: unchanged",
    "cancel expired: not_cancellable",
    "cancel paid: not_cancellable",
    "expire held: changed",
    "expire held: unchanged",
    "expire paid: unchanged",
    "pay held: changed",
    "pay held: invalid amount",
    "pay held: invalid currency",
    "pay expired: changed",
    "pay expired: refund_due",
    "pay cancelled: refund_due",
    "pay paid: unchanged",
    "pay paid: refund_due",
    "pay refunded: refund_due",
    "refund held: not_refundable",
    "refund paid: changed",
    "refund paid: key_reused",
    "refund paid: invalid payment",
    "refund refunded: unchanged",
    "refund cancelled: changed",
    "refund expired: changed",
    "free order",
    "order of unlimited stock",
    "order in a rehearsal",
    "checkout across sales",
    "replay in a closed sale",
    "replay after sell-out",
    "revival of several orders",
    "revival under a new limit",
    "refund with restock",
    "refund without restock",
    "clock stepped back",
];

#[test]
fn default_histories_reach_every_kind_of_outcome() {
    let mut seen = BTreeMap::<String, usize>::new();
    let mut note = |case: &str| *seen.entry(case.to_owned()).or_default() += 1;
    for history in DEFAULT_SEEDS.map(history) {
        history.windows(2).filter(|pair| pair[1].now < pair[0].now).for_each(|_| note("clock stepped back"));
        let played = each_command(&history, |before, command, outcome, after| {
            note(&format!("{}: {}", action(command, before), answer(outcome, before != after)));
            match outcome {
                Err(refusal) => note(refusal.code().as_str()),
                Ok(Done::Orders(orders)) => circumstances(command, orders, before).into_iter().for_each(&mut note),
                Ok(_) => {}
            }
            Ok(())
        });
        played.unwrap();
    }

    let codes = RefusalCode::ALL.iter().filter(|code| !FROM_PROVIDERS.contains(code));
    let codes =
        codes.filter(|code| !NOT_FROM_THE_CORE.contains(code) && !FROM_RULES.contains(code)).map(|code| code.as_str());

    let is_rare = |case: &&str| seen.get(*case).is_none_or(|times| *times < TIMES_MIN);
    let rare: Vec<_> = codes.chain(CASES.iter().copied()).filter(is_rare).collect();
    assert!(rare.is_empty(), "{rare:?} came up fewer than {TIMES_MIN} times in {seen:#?}");
}

fn action(command: &Command, before: &Store) -> String {
    let is_decided =
        queued_id(command).is_some_and(|id| before.orders.contains_key(&id) || before.verdicts.contains_key(&id));
    let plain = match command {
        Command::CreateSale(_) => "create",
        Command::Sale(_, SaleCommand::Edit(_)) => "edit",
        Command::Sale(_, SaleCommand::Pause) => "pause",
        Command::Sale(_, SaleCommand::Resume) => "resume",
        Command::Sale(_, SaleCommand::End) => "end",
        Command::Sale(_, SaleCommand::Restock(restock, _)) if restock.add.get() < 0 => "take stock",
        Command::Sale(_, SaleCommand::Restock(..)) => "add stock",
        Command::ClaimTogether(claims) if claims.len() > 1 => "claim together",
        Command::Claim(_) | Command::ClaimTogether(_) => "claim",
        Command::Queued(_) if is_decided => "deliver again",
        Command::Queued(_) => "deliver",
        Command::TimeOut(..) if is_decided => "time out too late",
        Command::TimeOut(..) => "time out",
        Command::Replay(_) | Command::Join(_) | Command::Line(..) => unreachable!("`lines` has histories of its own"),
        Command::Checkout(checkout, command) => {
            let (verb, order) = match command {
                CheckoutCommand::Extras(_) => unreachable!("the histories have no extras"),
                CheckoutCommand::Cancel => ("cancel", &checkout.id),
                CheckoutCommand::Expire => ("expire", &checkout.id),
                CheckoutCommand::Pay(_) => ("pay", &checkout.id),
                CheckoutCommand::Refund(order, _) => ("refund", order),
                CheckoutCommand::Provider(_) => ("provider", &checkout.id),
            };
            return format!("{verb} {}", before.orders.get(order).map_or("missing", |order| order.status.into()));
        }
    };
    plain.to_owned()
}

fn answer(outcome: &Outcome, changed: bool) -> String {
    match outcome {
        Ok(_) if changed => "changed".to_owned(),
        Ok(_) => "unchanged".to_owned(),
        Err(Refusal::Invalid { field, .. }) => format!("invalid {field}"),
        Err(refusal) => refusal.code().as_str().to_owned(),
    }
}

fn circumstances(command: &Command, orders: &[Order], before: &Store) -> Vec<&'static str> {
    let first = &orders[0];
    let (sale, was) = (&before.sales[&first.sale], before.orders.get(&first.id));
    let phase = sale.phase(sale.changed_at);
    let is_new = was.is_none();
    let is_replay = command.claims().first().is_some_and(|Claim { id, .. }| *id != first.id);
    let went = |from, to| was.is_some_and(|was| was.status == from) && first.status == to;
    let (is_revived, is_refunded) =
        (went(OrderStatus::Expired, OrderStatus::Paid), went(OrderStatus::Paid, OrderStatus::Refunded));
    let cases = [
        ("free order", is_new && first.status == OrderStatus::Paid),
        (
            "order of unlimited stock",
            is_new && sale.items.iter().any(|item| item.sku == first.sku && item.stock.is_none()),
        ),
        ("order in a rehearsal", is_new && sale.rehearsal),
        ("checkout across sales", is_new && orders.iter().any(|order| order.sale != first.sale)),
        ("replay in a closed sale", is_replay && matches!(phase, Phase::Paused | Phase::Ended)),
        ("replay after sell-out", is_replay && phase == Phase::SoldOut),
        ("revival of several orders", is_revived && orders.len() > 1),
        ("revival under a new limit", is_revived && was.is_some_and(|was| was.buyer_limit != first.buyer_limit)),
        ("refund with restock", is_refunded && first.restocked),
        ("refund without restock", is_refunded && !first.restocked),
    ];
    cases.into_iter().filter_map(|(case, applies)| applies.then_some(case)).collect()
}
