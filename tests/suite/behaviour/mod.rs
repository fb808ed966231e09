//! What buyers and operators can rely on, on every stack, over HTTP.
//!
//! A server ledger has its own clock, so no case here injects one. A case with a hold or a window of one second must
//! also pass when that second is over before its next request.

mod events;
mod holds;
mod lists;
mod money;
mod orders;
mod restocks;
mod retries;
mod rushes;
mod sales;
