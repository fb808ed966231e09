//! The statements for each table, written once for every dialect.

pub(crate) mod events;
pub(crate) mod orders;
pub(crate) mod payments;
pub(crate) mod restocks;
pub(crate) mod sales;
pub(crate) mod tags;
