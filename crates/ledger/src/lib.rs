//! The ledger of Doorbuster: all of its SQL, and the one transaction that can say yes.

mod audit;
mod batch;
mod bulk;
mod copy;
mod drivers;
mod fault;
mod feed_events;
mod ledger;
mod migrations;
mod search_index;
pub mod sql;
mod tables;

pub use audit::{ItemRecount, LedgerAudit, SaleAudit};
pub use batch::{Batch, Decided, KnownBuyers, SaleUpdate};
pub use bulk::{PaymentRecord, SaleRefusals};
pub use drivers::{Access, Server, SqliteConnection, SqliteFile};
pub use fault::{Fault, FaultKind};
pub use feed_events::{EventData, EventId, FeedEvent};
pub use ledger::{CheckoutRecord, Ledger, Page};
pub use search_index::{SearchEntry, SearchIndex, TermFilter};
pub use tables::{
    account_codes::CodeRequest,
    accounts::{Account, AccountChange, Standing},
    carts::{CartChanges, CartLine},
    charges::{PaymentProblem, ProviderWork},
    entries::{EntryChanges, KnownEntries},
    events::EventBatch,
    feed::Marks,
    lists::ListChange,
    mails::{Letter, Mail, PaidItem},
    nodes::{Exclusion, Leases, Member, NODE_LEASE_MS},
    operator_keys::{OperatorKey, Scope},
    operator_log::LogEntry,
    orders::BuyerTags,
    products::{Edition, OutboxPosition, PRODUCTS_MAX, ProductChange, ProductChanges, ProductRow, StoredProduct},
    sales::{SaleVersions, VersionQuery},
    sign_outs::{SIGN_IN_LIFE, SignOut},
    tags::{FOLD_SLICES, TAGS_PER_RUN},
    topics::Topic,
    verdicts::Outcomes,
    webhook_deliveries::{Delivery, DeliveryStatus},
    webhooks::{WEBHOOKS_MAX, Webhook, WebhookChange, WebhookStatus},
};
