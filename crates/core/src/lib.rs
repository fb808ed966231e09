//! Every business rule of Doorbuster, as plain synchronous code with no I/O, clock or randomness.
//!
//! The ledger loads what a batch touches into [`Books`], applies each [`Command`], and saves the [`Changes`].

mod account;
mod admission;
mod books;
mod charge;
mod command;
mod coupon;
mod currency;
mod event;
mod extras;
mod line;
mod lists;
mod metadata;
mod moment;
mod names;
mod numbers;
mod order;
mod payment;
mod refusal;
mod rules;
mod sale;
mod seed;
mod shipping;
mod tag;
mod terms;
mod verdict;

pub use account::{AccountId, Email, Language};
pub use admission::{Admission, AdmissionRule};
pub use books::{Books, Changes, SaleChange};
pub use charge::{
    CLOSE_WAIT, Charge, ChargeId, ChargeNews, ChargeStatus, Handoff, PaymentMethod, ProviderCommand, ProviderName,
    Remedy, Resolution, Sum, Transfer, TransferId, TransferNews, Trouble,
};
pub use command::{BasketLine, Checkout, CheckoutCommand, Claim, Command, Done, Outcome, Restock, SaleCommand, Wish};
pub use coupon::{Coupon, CouponCode, CouponStatus, CouponUse, Discount, Gift, GiftRule, IssuedCoupon};
pub use currency::Currency;
pub use event::{Event, EventType};
pub use extras::{Extras, ExtrasCommand, Step};
pub use line::{
    Demand, Draw, DrawRecord, Entry, EntryStatus, LineCommand, LineKind, LineRule, LineState, Place, PlaceStatus,
    PublishedEntry, Roster, Turn,
};
pub use lists::{AddressRange, ListEntry, ListEntryFields, ListMember};
pub use metadata::Metadata;
pub use moment::{Clock, Moment};
pub use names::{
    AddressPart, BuyerId, IdempotencyKey, KeyName, ListName, Note, Phone, Reference, SaleId, SaleName, Sku, WebAddress,
};
pub use numbers::{
    AddressLimit, BuyerLimit, ChallengeWork, CrowdSize, DoublingSeconds, HoldSeconds, Money, OrderId, Quantity, Stock,
    StockDelta, StockMultiple, ValidDays,
};
pub use order::{Order, OrderStatus};
pub use payment::{Payment, PaymentReport, PaymentStatus, Refund, RefundReport, RefundStatus, owed};
pub use refusal::{BadValue, Refusal, RefusalCode};
pub use rules::{AllowList, AppOnly, ChallengeRule, Rules, RulesEdit};
pub use sale::{Item, Phase, Sale, Switch};
pub use seed::Seed;
pub use shipping::{Country, Delivery, GivenAddress, PostalAddress, Shipment, ShipmentReport, ShippingRule};
pub use tag::Tag;
pub use terms::{ItemEdit, ItemTerms, SaleEdit, SaleTerms, present};
pub use verdict::Verdict;
