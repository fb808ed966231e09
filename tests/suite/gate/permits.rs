//! Taking, noting, settling and resetting, through the `Gate` trait.

use std::time::Duration;

use doorbuster::backends::PermitRequest;

use super::{
    keyspace::{Keyspace, SHARDS},
    taker::{Taker, item, request, requests},
};
use crate::servers::Port;

on_every_topology!(
    shared: permits_add_up_to_what_is_available,
    each_primary_holds_an_equal_part_of_one_item,
    take_that_runs_twice_takes_one_permit,
    buyer_who_floods_takes_one_permit,
    items_have_permits_of_their_own,
    item_that_the_last_reset_left_out_lets_everyone_go_on,
    reset_gives_what_is_available_less_what_is_waiting,
    settled_notes_stop_counting_at_the_next_reset,
    note_counts_into_the_next_period_and_then_lapses,
    largest_stock_and_quantity_are_counted_exactly,
    dead_first_address_is_passed_over,
);

async fn permits_add_up_to_what_is_available(keyspace: &Keyspace<'_>) {
    let taker = Taker::connect(keyspace).await;
    for available in [1000, 0, 1, 11, 12, 13] {
        taker.reset(&[available]).await;
        assert_eq!(keyspace.permits().await, Some(available));
    }
    assert_eq!(taker.units_granted(&requests(0..5, 2)).await, 10);
    assert_eq!(keyspace.permits().await, Some(3));
}

async fn each_primary_holds_an_equal_part_of_one_item(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 1200).await;
    let primaries = keyspace.primaries.len();
    assert_eq!(keyspace.shares(0).await, vec![vec![100; SHARDS / primaries]; primaries]);

    assert_eq!(taker.units_granted(&requests(0..600, 1)).await, 600);
    let left = keyspace.shares(0).await.concat();
    assert!(left.iter().all(|share| (25..=75).contains(share)), "buyers are not spread evenly: {left:?}");
}

async fn take_that_runs_twice_takes_one_permit(keyspace: &Keyspace<'_>) {
    let (first, second) = (Taker::with_permits(keyspace, 30).await, Taker::connect(keyspace).await);
    // Some of these find their home shard empty, and borrow.
    let batch = requests(0..25, 1);
    for taker in [&first, &first, &second] {
        assert_eq!(taker.take(&batch).await, [true; 25]);
        assert_eq!(keyspace.permits().await, Some(5));
    }
}

async fn buyer_who_floods_takes_one_permit(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 6).await;
    // Half the shards are empty, so some floods begin with a loan.
    for buyer in 0..6 {
        assert_eq!(taker.take(&vec![request(buyer, 1); 200]).await, [true; 200]);
        assert_eq!(keyspace.permits().await, Some(5 - buyer as i64));
    }
    assert_eq!(taker.take(&vec![request(6, 1); 200]).await, [false; 200]);
}

async fn items_have_permits_of_their_own(keyspace: &Keyspace<'_>) {
    let taker = Taker::connect(keyspace).await;
    taker.reset(&[3, 0, 7]).await;
    let batch: Vec<_> = (0..60).map(|buyer| PermitRequest { item: item(buyer % 3), ..request(buyer, 1) }).collect();
    let mut granted = [0; 3];
    for (buyer, answer) in taker.take(&batch).await.into_iter().enumerate() {
        granted[buyer % 3] += i64::from(answer);
    }
    assert_eq!(granted, [3, 0, 7]);

    taker.reset(&[10, 10, 10]).await;
    for (position, left) in [7, 10, 3].into_iter().enumerate() {
        assert_eq!(keyspace.shares(position).await.concat().iter().sum::<i64>(), left);
    }
}

async fn item_that_the_last_reset_left_out_lets_everyone_go_on(keyspace: &Keyspace<'_>) {
    let taker = Taker::connect(keyspace).await;
    let batch: Vec<_> = (0..30).map(|buyer| PermitRequest { item: item(1), ..request(buyer, 1) }).collect();
    assert_eq!(taker.take(&batch).await, [true; 30]);
    taker.reset(&[0, 0]).await;
    assert_eq!(taker.take(&batch).await, [false; 30]);
    taker.reset(&[0]).await;
    assert_eq!(taker.take(&batch).await, [true; 30]);
}

async fn reset_gives_what_is_available_less_what_is_waiting(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 100).await;
    assert_eq!(taker.units_granted(&requests(0..10, 3)).await, 30);
    for (available, permits) in [(100, 70), (150, 120), (30, 0), (4, 0)] {
        taker.reset(&[available]).await;
        assert_eq!(keyspace.permits().await, Some(permits), "of {available}");
    }
    assert!(!taker.take_one(10, 1).await);
}

async fn settled_notes_stop_counting_at_the_next_reset(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 30).await;
    assert_eq!(taker.units_granted(&requests(0..10, 3)).await, 30);
    // Neither a second settlement nor one for a stranger frees anything more.
    for buyers in [0..4, 0..4, 50..60] {
        taker.settle(buyers).await;
    }
    assert_eq!(keyspace.permits().await, Some(0));
    assert!(!taker.take_one(0, 3).await, "a settled buyer needs a new permit");

    taker.reset(&[30]).await;
    assert_eq!(keyspace.permits().await, Some(12));
}

async fn note_counts_into_the_next_period_and_then_lapses(keyspace: &Keyspace<'_>) {
    let mut taker = Taker::with_permits(keyspace, 20).await;
    assert_eq!(taker.units_granted(&requests(0..10, 1)).await, 10);

    taker.now = taker.now + Duration::from_millis(3999);
    assert!(taker.take_one(9, 1).await);
    taker.settle(0..3).await;
    taker.reset(&[20]).await;
    assert_eq!(keyspace.permits().await, Some(13));

    taker.now = taker.now + Duration::from_millis(1);
    taker.reset(&[20]).await;
    assert_eq!(keyspace.permits().await, Some(20));
}

async fn largest_stock_and_quantity_are_counted_exactly(keyspace: &Keyspace<'_>) {
    const STOCK: i64 = 1_000_000_000_000;
    let taker = Taker::with_permits(keyspace, STOCK).await;
    assert_eq!(taker.units_granted(&requests(0..500, 10_000)).await, 5_000_000);
    assert_eq!(keyspace.permits().await, Some(STOCK - 5_000_000));

    taker.settle(0..100).await;
    taker.reset(&[STOCK]).await;
    assert_eq!(keyspace.permits().await, Some(STOCK - 4_000_000));

    taker.reset(&[4_029_999]).await;
    assert_eq!(taker.units_granted(&requests(500..1000, 10_000)).await, 20_000);
    assert_eq!(keyspace.permits().await, Some(9999));
}

async fn dead_first_address_is_passed_over(keyspace: &Keyspace<'_>) {
    let dead = Port::reserve();
    let mut first: url::Url = keyspace.url.split(',').next().unwrap().parse().unwrap();
    first.set_port(Some(dead.number())).unwrap();
    let taker = Taker::connect_to(keyspace, &format!("{first},{}", keyspace.url), &keyspace.prefix).await;
    taker.reset(&[5]).await;
    assert_eq!(taker.units_granted(&requests(0..20, 1)).await, 5);
    assert_eq!(keyspace.permits().await, Some(0));
}
