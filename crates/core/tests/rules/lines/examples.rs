//! One behaviour of the line per test.

use doorbuster_core::{
    Books, Command, EntryStatus, Event, LineCommand, OrderStatus, PlaceStatus::*, Refusal, RefusalCode, Roster,
    SaleCommand,
};
use serde_json::json;

use super::{Line, START_SECONDS as START, TURN_SECONDS as TURN};
use crate::{
    examples::shop::{SALE, Shop, invalid_field, item},
    samples::{at, text},
};

/// Those who join after the start are served in order.
fn open_line(kind: &str, phones: i64, buyers: &[&str]) -> Line {
    let mut line = Line::new(kind, phones);
    line.run_at(START);
    line.join_all(buyers);
    line.run_at(START);
    line
}

#[test]
fn only_the_turn_buys_and_a_lapsed_turn_passes_on() {
    let mut line = open_line("waiting_room", 1, &["ann", "bob", "cy"]);
    assert_eq!(line.place("ann").turn_ends_at, Some(at(START + TURN)));
    let cy = line.place("cy");
    assert_eq!((cy.status, cy.position, cy.estimated_wait_seconds), (Waiting, Some(2), Some(2 * TURN as u64)));
    assert_eq!([line.buy("bob"), line.buy("stranger")], [Err(Refusal::TurnRequired), Err(Refusal::TurnRequired)]);

    line.run_at(START + TURN - 1);
    assert_eq!(line.place("ann").status, Turn);
    line.run_at(START + TURN);
    assert_eq!(["ann", "bob", "cy"].map(|buyer| line.place(buyer).status), [Lapsed, Turn, Waiting]);
    assert_eq!(line.buy("ann"), Err(Refusal::TurnRequired));
    let order = line.buy("bob").expect("it is his turn");
    assert_eq!(["bob", "cy"].map(|buyer| line.place(buyer).status), [Used, Waiting]);

    line.pay(&order, "pay-1").expect("it is held");
    assert_eq!(line.place("cy").status, NothingLeft);
    assert_eq!(line.join("late"), Err(Refusal::SoldOut));
    let turns = line.events().iter().filter_map(|event| if let Event::Turn(turn) = event { Some(turn) } else { None });
    assert_eq!(turns.map(|turn| turn.buyer.as_str()).collect::<Vec<_>>(), ["ann", "bob"]);
}

#[test]
fn returned_and_added_units_go_to_the_waiting_list_and_spare_ones_to_anyone() {
    let mut line = Line::new("waiting_list", 1);
    assert_eq!(line.join("early").map_err(|refusal| refusal.code()), Err(RefusalCode::NotStarted));
    line.run_at(START);
    let order = line.buy("ann").expect("nobody waits");
    line.join_all(&["bob", "cy"]);

    line.cancel(&order).expect("it is held");
    assert_eq!(line.buy("quick"), Err(Refusal::TurnRequired), "before the job has run");
    line.restock(2, None).expect("it is valid");
    assert!(line.buy("quick").is_ok());
    assert_eq!(line.buy("quicker"), Err(Refusal::TurnRequired));
    line.run_at(START);
    assert_eq!(invalid_field(line.restock(-1, None)), "add");
    assert!(line.buy("cy").is_ok() && line.buy("bob").is_ok());
}

#[test]
fn late_money_takes_no_unit_from_the_line() {
    let mut line = Line::new("waiting_list", 1);
    line.run_at(START);
    let late = line.buy_and_let_expire("ann");
    line.join_all(&["bob"]);

    assert_eq!(line.pay(&late, "while-bob-waits"), Err(Refusal::RefundDue));
    line.run_at(2000);
    assert_eq!(line.pay(&late, "in-his-turn"), Err(Refusal::RefundDue));
    line.keep(LineCommand::Leave(text("bob"))).expect("he is in line");
    assert_eq!(line.pay(&late, "once-he-has-left"), Ok(OrderStatus::Paid));
}

#[test]
fn a_raffle_closes_at_the_draw_and_sells_to_nobody_else() {
    let mut line = Line::new("raffle", 5);
    line.join_all(&["ann"]);
    assert_eq!(line.place("ann").status, Entered);
    line.run_at(START);

    assert_eq!(line.join("bob").map_err(|refusal| refusal.code()), Err(RefusalCode::LineClosed));
    assert_eq!(line.buy("bob"), Err(Refusal::TurnRequired));
    assert!(line.buy("ann").is_ok());
    assert_eq!(invalid_field(Shop::empty().create(&json!({"rules": {"line": {"kind": "raffle"}}}))), "starts_at");
}

#[test]
fn each_size_has_its_own_line_and_a_short_turn_is_for_what_there_is() {
    let terms = json!({"per_buyer_limit": 3, "items": [item("small", 100, 2), item("large", 100, 1)]});
    let mut line = Line::with(0, "waiting_room", &terms);
    line.run_at(START);
    for (buyer, sku, quantity) in [("ann", "small", 3), ("bob", "small", 1), ("cy", "large", 1)] {
        line.join_with(buyer, &json!({"sku": sku, "quantity": quantity})).expect("the line is open");
    }
    line.run_at(START);

    assert_eq!(["ann", "bob", "cy"].map(|buyer| line.place(buyer).status), [Turn, Waiting, Turn]);
    assert_eq!(line.place("ann").quantity.get(), 2);
    assert_eq!(line.buy_with("ann", &json!({"sku": "large"}), None), Err(Refusal::TurnRequired));
    line.buy_with("ann", &json!({"sku": "small"}), None).expect("she may take fewer");
    line.run_at(START);
    assert_eq!(line.place("bob").status, Turn);
}

#[test]
fn a_pause_stops_the_time_of_turns() {
    let mut line = open_line("waiting_room", 1, &["ann", "bob"]);
    line.run_at(START + 10);
    line.operate(SaleCommand::Pause).expect("it is open");
    line.run_at(START + 1010);
    line.operate(SaleCommand::Resume).expect("it is paused");

    line.run_at(START + 1000 + TURN - 1);
    assert_eq!(line.place("ann").turn_ends_at, Some(at(START + 1000 + TURN)));
    line.run_at(START + 1000 + TURN);
    assert_eq!(line.place("bob").turn_ends_at, Some(at(START + 1000 + 2 * TURN)));
}

#[test]
fn a_strike_is_final_and_only_before_the_draw() {
    let mut line = Line::new("raffle", 5);
    line.join_all(&["ann", "bot"]);
    let strike = |buyer| LineCommand::Strike(vec![text(buyer), text("absent")], text("one of 400 like accounts"));
    assert_eq!(line.keep(strike("bot")).map(|struck| struck.len()), Ok(1));
    assert_eq!(line.join("bot").map(|entry| entry.status), Ok(EntryStatus::Struck));
    line.join_all(&["sly"]);
    line.keep(LineCommand::Leave(text("sly"))).expect("it is in line");
    assert_eq!(line.keep(strike("sly")).map(|struck| struck.len()), Ok(1));
    assert_eq!(line.join("sly").map(|entry| entry.status), Ok(EntryStatus::Struck));

    line.run_at(START);
    assert_eq!(line.keep(strike("ann")).map_err(|refusal| refusal.code()), Err(RefusalCode::LineClosed));
    assert_eq!(["ann", "bot"].map(|buyer| line.place(buyer).status), [Turn, Struck]);
}

#[test]
fn joining_again_is_at_the_back_within_the_limit_and_ten_times_at_most() {
    let mut line = open_line("waiting_room", 1, &["ann", "bob"]);
    line.buy("ann").expect("it is her turn");
    assert_eq!(line.join("ann").map_err(|refusal| refusal.code()), Err(RefusalCode::LimitReached));
    for number in 3..12 {
        line.keep(LineCommand::Leave(text("bob"))).expect("he is in line");
        assert_eq!(line.join("bob").map(|entry| entry.number), Ok(number));
    }
    line.keep(LineCommand::Leave(text("bob"))).expect("he is in line");
    assert_eq!(line.join("bob").map_err(|refusal| refusal.code()), Err(RefusalCode::LineClosed));
}

#[test]
fn a_revealed_seed_is_never_used_again() {
    let mut line = Line::new("waiting_room", 1);
    let (before, _) = line.published();
    line.run_at(START);
    assert_eq!((before.seed, line.published().0.commitment), (None, before.commitment.clone()));

    line.store.entropy = [1; 32];
    line.edit(&json!({"starts_at": at(2 * START)})).expect("nobody was in that draw");
    let (again, _) = line.published();
    assert!(again.seed.is_none() && again.commitment != before.commitment);
    line.join_all(&["ann"]);
    line.run_at(2 * START);
    assert_eq!(line.place("ann").status, Turn);
    assert_eq!(invalid_field(line.edit(&json!({"starts_at": at(3 * START)}))), "starts_at");
}

#[test]
fn a_line_that_is_not_loaded_decides_nothing() {
    let mut line = open_line("waiting_room", 1, &["ann"]);
    let claim = line.claim(SALE, "ann", &json!({}));
    let mut books = Books::new(line.now, [0; 32]);
    books.load_sale(line.sale().clone());

    for command in [Command::Join(claim.clone()), Command::Queued(claim)] {
        assert_eq!(books.apply(&command), Err(Refusal::Busy));
    }
    assert_eq!(books.into_changes().new_verdicts, []);
}

#[test]
fn a_turn_is_not_promised_past_the_end_of_the_sale() {
    let mut line = Line::with(0, "raffle", &json!({"ends_at": at(START + 10), "items": [item("phone", 100, 1)]}));
    line.join_all(&["ann"]);
    line.run_at(START);

    assert_eq!(line.place("ann").turn_ends_at, Some(at(START + 10)));
    assert!(line.events().iter().any(|event| matches!(event, Event::Turn(turn) if turn.ends_at == at(START + 10))));
    line.edit(&json!({"ends_at": null})).expect("it is valid");
    assert_eq!(line.place("ann").turn_ends_at, Some(at(START + TURN)));
}

#[test]
fn the_line_of_a_sale_that_was_ended_keeps_no_unit_from_late_money_or_the_seller() {
    let mut line = open_line("waiting_list", 2, &[]);
    let late = line.buy_and_let_expire("ann");
    line.join_all(&["bob", "cy", "dee"]);
    line.run_at(2000);
    line.operate(SaleCommand::End).expect("it is open");

    assert_eq!(line.pay(&late, "after-the-end"), Ok(OrderStatus::Paid));
    line.restock(-1, None).expect("nobody can use a turn");
}

#[test]
fn a_roster_that_is_forgotten_during_its_shuffle_stays_empty() {
    let mut line = Line::new("raffle", 1);
    line.join_all(&["ann", "bob"]);
    line.run_at(START);

    line.roster = Roster::default();
    line.roster.arrange(line.shop.sale().line.draw.expect("the start has passed"), [2, 1]);

    assert_eq!(line.next_step(), None);
}
