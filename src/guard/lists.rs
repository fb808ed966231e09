//! The deny lists and allow lists, in memory.

use std::collections::BTreeMap;

use doorbuster_core::{BuyerId, ListEntry, ListMember, ListName, Moment};
use foldhash::HashMap;
use ipnet::IpNet;

use super::Address;

/// The list that applies to every sale.
pub(super) const DENIED_EVERYWHERE: &str = "deny";
const NEVER: Moment = Moment::from_millis(i64::MAX);

#[derive(Default)]
pub struct Lists(BTreeMap<ListName, List>);

/// Each member, with the time at which it expires.
#[derive(Default)]
struct List {
    buyers: HashMap<BuyerId, Moment>,
    /// By the length of the prefix, so that a look-up costs one probe for each length in use.
    ranges: BTreeMap<u8, HashMap<IpNet, Moment>>,
}

impl Lists {
    pub fn put(&mut self, name: ListName, entry: ListEntry, now: Moment) {
        let (list, end) = (self.0.entry(name).or_default(), entry.expires_at.unwrap_or(NEVER));
        match entry.member {
            ListMember::Buyer(buyer) => put(&mut list.buyers, buyer, end, now),
            ListMember::Address(range) => {
                put(list.ranges.entry(range.net().prefix_len()).or_default(), range.net(), end, now);
            }
        }
    }

    pub fn forget_expired(&mut self, now: Moment) {
        for list in self.0.values_mut() {
            list.buyers.retain(|_, end| *end > now);
            list.ranges.values_mut().for_each(|ranges| ranges.retain(|_, end| *end > now));
        }
    }

    /// Each list that has members, with their count. Some may have expired since they were last forgotten.
    pub fn sizes(&self) -> impl Iterator<Item = (&ListName, usize)> {
        let size = |list: &List| list.buyers.len() + list.ranges.values().map(HashMap::len).sum::<usize>();
        self.0.iter().map(move |(name, list)| (name, size(list))).filter(|(_, size)| *size > 0)
    }

    pub(super) fn has(&self, name: &str, buyer: &BuyerId, address: Option<Address>, now: Moment) -> bool {
        let Some(list) = self.0.get(name) else { return false };
        let by_address = list.ranges.iter().filter_map(|(length, ranges)| ranges.get(&address?.range(*length)?));
        list.buyers.get(buyer).into_iter().chain(by_address).any(|end| *end > now)
    }
}

fn put<Member: Eq + std::hash::Hash>(members: &mut HashMap<Member, Moment>, member: Member, end: Moment, now: Moment) {
    if end > now {
        members.insert(member, end)
    } else {
        members.remove(&member)
    };
}
