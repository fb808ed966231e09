//! Each check fails on a history that was doctored to break its promise and no other.

use doorbuster_core::{
    OrderId,
    OrderStatus::{self, Cancelled, Expired, Held, Paid},
    PaymentStatus::{Applied, RefundDue},
};

use super::broken_promises;
use crate::faults::{
    books::{Books, Entry},
    history::{Asked, Exchange, Purchase, Told},
};

const SKU: &str = "phone";
const HOLD_MS: i64 = 1000;

struct Story {
    history: Vec<Exchange>,
    books: Books,
}

impl Story {
    /// Of three units, Ann pays for one; Bob queues for two and cancels; Cat finds none; and Dan then holds the two.
    fn sound() -> Self {
        let books = Books { read_ms: 900, stock: [(SKU.to_owned(), 3)].into(), orders: vec![], differences: vec![] };
        let mut story = Self { history: Vec::new(), books };
        story.tell(100, Asked::Buy(ann()), Told::OutcomeUnknown).store(101, 1, &ann(), Paid);
        story.tell(110, Asked::Buy(ann()), order(1, Held)).tell(120, Asked::Pay(OrderId(1), 500), order(1, Paid));
        story.tell(200, Asked::Buy(bob()), Told::Queued("ticket".into())).store(201, 2, &bob(), Cancelled);
        story.tell(210, poll(), refused("busy")).tell(220, poll(), order(2, Held));
        story.tell(300, Asked::Buy(cat()), refused("sold_out"));
        story.tell(400, Asked::Cancel(OrderId(2)), order(2, Cancelled)).tell(410, poll(), order(2, Cancelled));
        story.tell(500, Asked::Buy(dan()), order(3, Held)).store(501, 3, &dan(), Held);
        story
    }

    fn tell(&mut self, sent_ms: i64, asked: Asked, told: Told) -> &mut Self {
        self.history.push(Exchange { node: 0, sent_ms, answered_ms: sent_ms + 5, asked, told });
        self
    }

    fn store(&mut self, created_ms: i64, id: i64, purchase: &Purchase, status: OrderStatus) {
        let Purchase { label, buyer, quantity, .. } = purchase.clone();
        let (id, sku, expires_ms) = (OrderId(id), SKU.to_owned(), created_ms + HOLD_MS);
        let payments = if status == Paid { vec![Applied] } else { Vec::new() };
        self.books.orders.push(Entry { id, label, buyer, sku, quantity, status, created_ms, expires_ms, payments });
    }

    /// An order that came and went before the story begins.
    fn store_expired(&mut self, id: i64, purchase: &Purchase) {
        self.store(-5000, id, purchase, Expired);
    }

    fn retell(&mut self, sent_ms: i64, told: Told) {
        self.history.iter_mut().find(|exchange| exchange.sent_ms == sent_ms).unwrap().told = told;
    }

    fn entry(&mut self, id: i64) -> &mut Entry {
        self.books.orders.iter_mut().find(|order| order.id == OrderId(id)).unwrap()
    }
}

fn ann() -> Purchase {
    Purchase::keyed("ann", SKU, 1)
}

fn bob() -> Purchase {
    Purchase::unkeyed("bob", SKU, 2)
}

fn cat() -> Purchase {
    Purchase::unkeyed("cat", SKU, 1)
}

fn dan() -> Purchase {
    Purchase::keyed("dan", SKU, 2)
}

fn poll() -> Asked {
    Asked::Poll(bob(), "ticket".into())
}

fn order(id: i64, status: OrderStatus) -> Told {
    Told::Order(OrderId(id), status)
}

fn refused(code: &str) -> Told {
    Told::Refused(code.to_owned())
}

#[track_caller]
fn assert_breaks(promise: &str, doctor: impl FnOnce(&mut Story)) {
    let mut story = Story::sound();
    doctor(&mut story);
    story.history.sort_by_key(|exchange| exchange.sent_ms);
    let broken = broken_promises(&story.history, &story.books);
    assert!(!broken.is_empty() && broken.iter().all(|line| line.starts_with(&format!("{promise}: "))), "{broken:#?}");
}

#[test]
fn a_sound_history_breaks_no_promise() {
    let story = Story::sound();
    assert_eq!(broken_promises(&story.history, &story.books), [""; 0]);
}

#[test]
fn a_unit_too_many_is_oversold_even_if_it_was_given_back() {
    let eve = Purchase::unkeyed("eve", SKU, 1);
    assert_breaks("oversold", |story| {
        story.tell(5000, Asked::Buy(eve.clone()), order(4, Held)).store(5001, 4, &eve, Held);
    });
    assert_breaks("oversold", |story| {
        story.tell(310, Asked::Buy(eve.clone()), order(4, Held)).store(311, 4, &eve, Cancelled);
        story.tell(320, Asked::Cancel(OrderId(4)), order(4, Cancelled));
    });
}

#[test]
fn a_buyer_with_too_many_units_is_past_the_limit() {
    assert_breaks("past the limit", |story| {
        let again = Purchase { buyer: "ann".into(), ..dan() };
        story.history.last_mut().unwrap().asked = Asked::Buy(again);
        story.entry(3).buyer = "ann".into();
    });
}

#[test]
fn units_that_nobody_could_buy_and_holds_that_never_end_are_stranded() {
    assert_breaks("stranded", |story| story.entry(3).status = Expired);
    assert_breaks("stranded", |story| story.books.read_ms = 60_000);
}

#[test]
fn a_paid_order_needs_exactly_one_payment_and_a_payment_needs_its_goods() {
    assert_breaks("money", |story| story.entry(1).payments.clear());
    assert_breaks("money", |story| story.entry(1).payments.push(RefundDue));
    assert_breaks("money", |story| story.entry(2).payments.push(Applied));
}

#[test]
fn an_acknowledged_order_that_is_missing_or_is_another_is_lost() {
    assert_breaks("lost", |story| story.retell(300, order(9, Held)));
    assert_breaks("lost", |story| story.retell(300, order(3, Held)));
}

#[test]
fn an_acknowledged_payment_cancellation_or_refund_due_that_is_missing_is_lost() {
    assert_breaks("lost", |story| *story.entry(1) = Entry { status: Held, payments: vec![], ..story.entry(1).clone() });
    assert_breaks("lost", |story| story.entry(2).status = Expired);
    assert_breaks("lost", |story| _ = story.tell(600, Asked::Pay(OrderId(2), 1000), refused("refund_due")));
}

#[test]
fn two_orders_of_one_key_are_doubled() {
    assert_breaks("doubled", |story| story.tell(-5001, Asked::Buy(ann()), Told::Nothing).store_expired(4, &ann()));
}

#[test]
fn an_order_whose_every_attempt_was_refused_is_a_false_no() {
    assert_breaks("false no", |story| story.retell(500, refused("busy")));
    assert_breaks("false no", |story| story.store_expired(4, &Purchase::unkeyed("nobody", SKU, 1)));
    assert_breaks("false no", |story| [220, 410].into_iter().for_each(|at| story.retell(at, refused("timed_out"))));
}

#[test]
fn a_retry_that_finds_the_order_does_not_excuse_the_refusal_that_made_it() {
    assert_breaks("false no", |story| story.retell(100, refused("busy")));
}

#[test]
fn sold_out_before_the_stock_was_ever_taken_is_a_false_no() {
    assert_breaks("false no", |story| _ = story.tell(150, Asked::Buy(cat()), refused("sold_out")));
}

#[test]
fn a_refusal_of_a_key_that_has_won_is_an_unsafe_retry() {
    assert_breaks("unsafe retry", |story| _ = story.tell(600, Asked::Buy(ann()), refused("sold_out")));
}

#[test]
fn a_ticket_must_get_a_final_answer_and_keep_it() {
    assert_breaks("unanswered", |story| [220, 410].into_iter().for_each(|at| story.retell(at, Told::Nothing)));
    assert_breaks("changed answer", |story| story.retell(410, refused("timed_out")));
}

#[test]
fn an_answer_that_the_client_gave_no_cause_for_is_wrong() {
    assert_breaks("wrong answer", |story| story.retell(300, refused("internal")));
    assert_breaks("wrong answer", |story| story.retell(120, refused("not_found")));
    assert_breaks("wrong answer", |story| story.retell(400, order(2, Held)));
}

#[test]
fn a_difference_in_the_audit_is_unbalanced() {
    assert_breaks("unbalanced", |story| story.books.differences.push("held is 2, and the orders hold 1".into()));
}
