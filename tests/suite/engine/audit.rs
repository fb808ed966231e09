//! The audit names each way in which rows can disagree.

use doorbuster_core::{CheckoutCommand, Command, Refusal};
use serde_json::json;

use super::rig::{Rig, claim, payment, refund};
use crate::harness::SALE;

/// Order 1 is held, 2 paid, 3 refunded with restock, and 4 cancelled with a payment that is due back.
async fn books() -> Rig {
    let rig = Rig::with_sale(3, json!({})).await;
    let place = async |id, buyer| rig.apply(Command::Claim(claim(id, SALE, buyer, Some("k")))).await.unwrap();
    place(1, "alice").await;
    place(2, "bob").await;
    rig.change(2, payment("pay-2", 500)).await.unwrap();
    place(3, "carol").await;
    rig.change(3, payment("pay-3", 500)).await.unwrap();
    rig.change(3, refund(3, true)).await.unwrap();
    place(4, "dave").await;
    rig.change(4, CheckoutCommand::Cancel).await.unwrap();
    assert_eq!(rig.change(4, payment("pay-4", 500)).await, Err(Refusal::RefundDue));
    assert_eq!(rig.ledger.audit_all().await.unwrap().differences, [""; 0]);
    rig
}

macro_rules! tamperings {
    ($($name:ident: $statement:literal => $difference:literal,)+) => {$(
        #[tokio::test(start_paused = true)]
        async fn $name() {
            let rig = books().await;
            rig.tamper($statement).await;
            let found = rig.ledger.audit_all().await.unwrap().differences;
            assert!(found.iter().any(|text| text.contains(SALE) && text.contains($difference)), "{found:?}");
        }
    )+};
}

tamperings! {
    names_a_wrong_held_count:
        "UPDATE items SET held = 0" => "item phone: held is 0, but its orders come to 1",
    names_a_wrong_sold_count:
        "UPDATE items SET sold = 2" => "item phone: sold is 2, but its orders come to 1",
    names_an_oversold_item:
        "UPDATE orders SET quantity = 3 WHERE id = 1" => "item phone is oversold: orders take 4 of a stock of 3",
    names_an_order_for_no_item:
        "UPDATE orders SET sku = 'tablet' WHERE id = 4" => "1 orders are for tablet, which is no item",
    names_a_deleted_order:
        "DELETE FROM orders WHERE id = 4" => "4 orders were placed, but 3 exist",
    names_a_gap_in_the_places:
        "UPDATE orders SET place = 9 WHERE id = 4" => "the last at place 9",
    names_missing_events:
        "DELETE FROM events WHERE sale_version = 2" => "8 events are recorded, but the orders and payments call for 9",
    names_a_buyer_past_the_limit:
        "UPDATE orders SET buyer = 'alice' WHERE id = 2" => "buyer \"alice\" has 2 units, past the limit of 1",
    names_a_key_with_two_orders:
        "UPDATE orders SET buyer = 'alice' WHERE id = 4" => "order 4 shares its buyer and idempotency key",
    names_an_unknown_status:
        "UPDATE orders SET status = 'shipped' WHERE id = 4" => "order 4 has an unknown status",
    names_a_hold_with_no_end:
        "UPDATE orders SET expires_at = NULL WHERE id = 1" => "order 1 is held with no end",
    names_a_paid_order_with_no_payment:
        "DELETE FROM payments WHERE checkout_id = 2" => "order 2 is paid or refunded without exactly one applied",
    names_money_kept_for_a_cancelled_order:
        "UPDATE payments SET status = 'applied' WHERE checkout_id = 4" => "order 4 is paid or refunded without",
    names_a_payment_of_another_amount:
        "UPDATE payments SET amount = 1 WHERE checkout_id = 2" => "order 2 has a payment of another amount",
    names_a_payment_in_another_currency:
        "UPDATE payments SET currency = 'EUR' WHERE checkout_id = 2" => "order 2 has a payment of another amount",
    names_a_payment_marked_as_returned_with_no_refund:
        "UPDATE payments SET status = 'returned' WHERE checkout_id = 4" => "order 4 has a payment that is returned",
    names_a_refunded_order_with_no_refund:
        "DELETE FROM refunds" => "order 3 is refunded without exactly one refund",
    names_a_refund_of_an_order_that_is_not_refunded:
        "UPDATE orders SET status = 'paid' WHERE id = 3" => "order 3 has a refund but is not refunded",
    names_a_sale_with_no_row:
        "DELETE FROM sales" => "lacks its own row or its items",
    names_a_sale_with_no_items:
        "DELETE FROM items" => "lacks its own row or its items",
}

#[tokio::test(start_paused = true)]
async fn names_orders_that_their_buyers_could_not_find() {
    let rig = books().await;
    rig.tamper("DELETE FROM order_tags WHERE order_id = 2").await;
    let found = rig.ledger.audit_all().await.unwrap().differences;
    assert_eq!(found, ["the index of buyers and keys has 6 entries, but the orders call for 8"]);
}
