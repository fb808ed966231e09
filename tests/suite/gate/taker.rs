//! A connection to the gate, used as a node would use it but at a time that stands still.

use std::ops::Range;

use doorbuster::backends::{Gate, ItemKey, PermitRequest, RedisGate};
use doorbuster_core::{Moment, Tag};

use super::keyspace::Keyspace;
use crate::harness::SALE;

pub const NOW: &str = "2030-01-01T00:00:00Z";

pub struct Taker<'a> {
    pub gate: RedisGate,
    pub now: Moment,
    keyspace: &'a Keyspace<'a>,
}

pub fn item(position: usize) -> ItemKey {
    ItemKey(SALE.parse().unwrap(), position)
}

/// For units of the first item.
pub fn request(buyer: usize, units: i64) -> PermitRequest {
    let buyer = Tag::of_buyer(&SALE.parse().unwrap(), &format!("taker-{buyer}").parse().unwrap());
    PermitRequest { item: item(0), buyer, units }
}

pub fn requests(buyers: Range<usize>, units: i64) -> Vec<PermitRequest> {
    buyers.map(|buyer| request(buyer, units)).collect()
}

impl<'a> Taker<'a> {
    pub async fn connect(keyspace: &'a Keyspace<'a>) -> Self {
        Self::connect_to(keyspace, &keyspace.url, &keyspace.prefix).await
    }

    pub async fn connect_to(keyspace: &'a Keyspace<'a>, urls: &str, namespace: &str) -> Self {
        let urls: Vec<_> = urls.split(',').map(|url| url.parse().unwrap()).collect();
        Self {
            gate: RedisGate::connect(&urls, namespace, crate::harness::PATIENCE).await.unwrap(),
            now: NOW.parse().unwrap(),
            keyspace,
        }
    }

    pub async fn with_permits(keyspace: &'a Keyspace<'a>, available: i64) -> Self {
        let taker = Self::connect(keyspace).await;
        taker.reset(&[available]).await;
        taker
    }

    /// What is available of each item in turn.
    pub async fn reset(&self, available: &[i64]) {
        let items: Vec<_> = available.iter().enumerate().map(|(position, units)| (item(position), *units)).collect();
        self.gate.reset(&items, self.now).await.unwrap();
        self.keyspace.prolong().await;
    }

    pub async fn take(&self, requests: &[PermitRequest]) -> Vec<bool> {
        self.gate.take(requests, self.now).await.unwrap()
    }

    pub async fn take_one(&self, buyer: usize, units: i64) -> bool {
        self.take(&[request(buyer, units)]).await[0]
    }

    /// The units of the requests that may go on.
    pub async fn units_granted(&self, requests: &[PermitRequest]) -> i64 {
        requests.iter().zip(self.take(requests).await).filter(|(_, granted)| *granted).map(|(one, _)| one.units).sum()
    }

    pub async fn settle(&self, buyers: Range<usize>) {
        let buyers: Vec<_> = buyers.map(|buyer| request(buyer, 1).buyer).collect();
        self.gate.settle(&buyers, self.now).await.unwrap();
    }
}
