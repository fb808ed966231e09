//! Loans between shards neither strand a permit nor make one.

use futures_util::future::join_all;

use super::{
    keyspace::Keyspace,
    taker::{Taker, request, requests},
};

on_every_topology!(
    shared: last_unit_is_found_from_every_home_shard,
    batch_takes_every_unit_and_no_more,
    quantity_is_gathered_from_shards_that_hold_one_unit_each,
    request_for_too_many_leaves_the_units_to_smaller_ones,
    concurrent_takers_get_exactly_the_permits_that_exist,
    concurrent_takers_of_mixed_quantities_neither_lose_nor_make_permits,
);

async fn last_unit_is_found_from_every_home_shard(keyspace: &Keyspace<'_>) {
    let taker = Taker::connect(keyspace).await;
    for buyer in 0..40 {
        taker.reset(&[1]).await;
        assert!(taker.take_one(buyer, 1).await, "buyer {buyer}");
        assert!(!taker.take_one(buyer + 1, 1).await, "after buyer {buyer}");
        taker.settle(buyer..buyer + 1).await;
    }
}

async fn batch_takes_every_unit_and_no_more(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 100).await;
    assert_eq!(taker.take(&requests(0..99, 1)).await, [true; 99]);
    assert_eq!(taker.units_granted(&requests(99..300, 1)).await, 1);
    assert_eq!(keyspace.permits().await, Some(0));
}

async fn quantity_is_gathered_from_shards_that_hold_one_unit_each(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 12).await;
    assert!(taker.take_one(0, 12).await);
    assert_eq!(keyspace.permits().await, Some(0));

    taker.reset(&[24]).await;
    assert_eq!(taker.units_granted(&requests(1..10, 5)).await, 10);
    assert!(taker.take_one(10, 2).await);
    assert_eq!(keyspace.permits().await, Some(0));
}

async fn request_for_too_many_leaves_the_units_to_smaller_ones(keyspace: &Keyspace<'_>) {
    let taker = Taker::with_permits(keyspace, 9).await;
    assert!(!taker.take_one(0, 10).await);
    assert_eq!(keyspace.permits().await, Some(9));

    let batch = [request(1, 10), request(2, 4), request(3, 10_000), request(4, 5)];
    assert_eq!(taker.take(&batch).await, [false, true, false, true]);
    assert_eq!(keyspace.permits().await, Some(0));
}

async fn concurrent_takers_get_exactly_the_permits_that_exist(keyspace: &Keyspace<'_>) {
    assert_eq!(race(keyspace, 250, |_| 1).await, 250);
    assert_eq!(keyspace.permits().await, Some(0));
}

async fn concurrent_takers_of_mixed_quantities_neither_lose_nor_make_permits(keyspace: &Keyspace<'_>) {
    let granted = race(keyspace, 500, |buyer| 2 + buyer as i64 % 7).await;
    assert!((400..=500).contains(&granted), "{granted}");
    assert_eq!(keyspace.permits().await, Some(500 - granted));
}

/// The units that 400 buyers are granted, in small batches on four connections at once.
async fn race(keyspace: &Keyspace<'_>, available: i64, units: fn(usize) -> i64) -> i64 {
    let takers = join_all((0..4).map(|_| Taker::connect(keyspace))).await;
    takers[0].reset(&[available]).await;
    let races = takers.iter().enumerate().map(async |(number, taker)| {
        let own: Vec<_> = (number * 100..(number + 1) * 100).map(|buyer| request(buyer, units(buyer))).collect();
        let mut granted = 0;
        for batch in own.chunks(5) {
            granted += taker.units_granted(batch).await;
        }
        granted
    });
    join_all(races).await.into_iter().sum()
}
