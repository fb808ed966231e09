//! Engines and the ledger with no HTTP and no threads, in paused time, over wires that count, delay and fail.

mod audit;
mod checkouts;
mod control;
mod costs;
mod faults;
mod feed;
mod format;
mod overload;
mod rig;
mod tags;
mod two_nodes;
mod wire;
