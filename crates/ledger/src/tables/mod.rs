//! The statements for each table, written once for every dialect.

pub(crate) mod account_codes;
pub(crate) mod accounts;
pub(crate) mod carts;
pub(crate) mod challenges;
pub(crate) mod charges;
pub(crate) mod entries;
pub(crate) mod events;
pub(crate) mod feed;
pub(crate) mod images;
pub(crate) mod list_imports;
pub(crate) mod lists;
pub(crate) mod mails;
pub(crate) mod nodes;
pub(crate) mod operator_keys;
pub(crate) mod operator_log;
pub(crate) mod orders;
pub(crate) mod payments;
pub(crate) mod products;
pub(crate) mod restocks;
pub(crate) mod sales;
pub(crate) mod sign_outs;
pub(crate) mod tags;
pub(crate) mod topics;
pub(crate) mod verdicts;
pub(crate) mod webhook_deliveries;
pub(crate) mod webhooks;

use crate::sql::Table;

/// Every table that holds the shop's data.
pub(crate) const BOOKS: &[&Table] = &[
    &sales::SALES,
    &sales::ITEMS,
    &restocks::RESTOCKS,
    &orders::ORDERS,
    &tags::ORDER_TAGS,
    &payments::PAYMENTS,
    &payments::REFUNDS,
    &charges::CHARGES,
    &events::EVENTS,
    &feed::FEED,
    &feed::MARKS,
    &feed::CURSORS,
    &webhooks::WEBHOOKS,
    &webhook_deliveries::DELIVERIES,
    &verdicts::VERDICTS,
    &topics::TOPICS,
    &entries::ENTRIES,
    &carts::CART_LINES,
    &lists::LIST_ENTRIES,
    &list_imports::LIST_IMPORTS,
    &list_imports::STAGED_ENTRIES,
    &challenges::SPENT_CHALLENGES,
    &products::EDITIONS,
    &products::PRODUCTS,
    &images::IMAGES,
    &operator_keys::OPERATOR_KEYS,
    &operator_log::OPERATOR_LOG,
    &accounts::ACCOUNTS,
    &account_codes::ACCOUNT_CODES,
    &sign_outs::SIGN_OUTS,
    &mails::MAILS,
];

/// The tables that describe one installation, and stay behind when the books move.
pub(crate) const LOCAL: &[&str] = &["ledger_format", "ledger_identity", "nodes"];
