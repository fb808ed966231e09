//! The queue of claims, on real RabbitMQ with a PostgreSQL ledger.

mod backlog;
mod broker;
mod dead_letters;
mod deadlines;
mod deployment;
mod refusals;
mod tap;
mod tickets;
mod workers;
