//! Real nodes and real servers, killed, frozen and cut off while a crowd buys.
//!
//! A case opens a [`shop::Shop`], does its harm, and closes it. Closing waits for every node to recover by itself,
//! sells what is left, and holds all that clients were told against the ledger. No case asserts on time, but each
//! prints a line of figures, which mean most with `--test-threads 1` on a quiet machine.

mod books;
mod cases;
mod checker;
mod client;
mod closing;
mod crowd;
mod figures;
mod history;
mod node;
mod shop;
