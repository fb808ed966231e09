//! Carries the core's types into statements and out of rows. Every column is an integer or text.

use std::fmt::Display;

use doorbuster_core::{
    BuyerId, BuyerLimit, ChargeStatus, Currency, EntryStatus, HoldSeconds, IdempotencyKey, ListName, Metadata, Moment,
    Money, Note, OrderId, OrderStatus, PaymentMethod, PaymentStatus, ProviderName, Quantity, Reference, RefundStatus,
    SaleId, SaleName, Seed, Sku, Stock, StockDelta, Switch, Tag,
};

use crate::Fault;

/// A null has a type too, because PostgreSQL asks for it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    /// Never empty, and all of one type. Only PostgreSQL's driver meets one.
    List(Vec<Value<'a>>),
}

pub trait Row {
    fn int(&self, column: usize) -> Result<Option<i64>, Fault>;
    fn text(&self, column: usize) -> Result<Option<&str>, Fault>;
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

pub(crate) fn list<'a>(members: impl IntoIterator<Item: Into<Value<'a>>>) -> Value<'a> {
    Value::List(members.into_iter().map(Into::into).collect())
}

/// For a column that is null in the usual case.
pub(crate) fn json_unless_default<T: Default + PartialEq + serde::Serialize>(
    value: &T,
) -> Result<Option<String>, Fault> {
    (*value != T::default()).then(|| serde_json::to_string(value)).transpose().map_err(Fault::rejected)
}

impl<'a> Value<'a> {
    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(int) = self { *int } else { None }
    }

    pub(crate) fn as_text(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { *text } else { None }
    }

    pub(super) fn is_empty_list(&self) -> bool {
        matches!(self, Self::List(members) if members.is_empty())
    }
}

/// Turns rows into a list per column.
pub(super) fn transpose(cells: Vec<Value<'_>>, width: usize) -> Vec<Value<'_>> {
    let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(cells.len() / width)).collect();
    for (index, cell) in cells.into_iter().enumerate() {
        columns[index % width].push(cell);
    }
    columns.into_iter().map(Value::List).collect()
}

/// Reads a row from left to right.
pub(crate) struct Columns<'a> {
    row: &'a dyn Row,
    next: usize,
}

impl<'a> Columns<'a> {
    pub(super) fn of(row: &'a dyn Row) -> Self {
        Self { row, next: 0 }
    }

    pub fn next<T: FromColumn>(&mut self) -> Result<T, Fault> {
        self.optional()?.ok_or_else(|| damaged(self.next - 1, "is null"))
    }

    pub fn optional_json<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>, Fault> {
        self.next += 1;
        let text = self.row.text(self.next - 1)?;
        text.map(serde_json::from_str).transpose().map_err(|reason| damaged(self.next - 1, reason))
    }

    pub fn optional<T: FromColumn>(&mut self) -> Result<Option<T>, Fault> {
        self.next += 1;
        T::read(self.row, self.next - 1)
    }
}

pub(crate) trait FromColumn: Sized {
    fn read(row: &dyn Row, column: usize) -> Result<Option<Self>, Fault>;
}

fn damaged(column: usize, reason: impl Display) -> Fault {
    Fault::rejected(format!("the ledger holds a damaged row: column {} {reason}", column + 1))
}

macro_rules! int_columns {
    ($($type:ty: $to_int:expr, $from_int:expr;)*) => {$(
        impl From<$type> for Value<'_> {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for Value<'_> {
            fn from(value: Option<$type>) -> Self {
                Self::Int(value.map($to_int))
            }
        }

        impl FromColumn for $type {
            fn read(row: &dyn Row, column: usize) -> Result<Option<Self>, Fault> {
                row.int(column)?.map($from_int).transpose().map_err(|reason| damaged(column, reason))
            }
        }
    )*};
}

fn always<T>(convert: fn(i64) -> T) -> impl Fn(i64) -> Result<T, std::convert::Infallible> {
    move |int| Ok(convert(int))
}

int_columns! {
    i64: |int| int, always(|int| int);
    usize: |count| i64::try_from(count).unwrap_or(i64::MAX), usize::try_from;
    bool: i64::from, always(|int| int != 0);
    OrderId: |id| id.0, always(OrderId);
    Tag: |tag| tag.0, always(Tag);
    doorbuster_core::AccountId: |id| id.0, always(doorbuster_core::AccountId);
    Moment: Moment::millis, always(Moment::from_millis);
    Money: Money::get, Money::try_from;
    Quantity: Quantity::get, Quantity::try_from;
    Stock: Stock::get, Stock::try_from;
    StockDelta: StockDelta::get, StockDelta::try_from;
    BuyerLimit: BuyerLimit::get, BuyerLimit::try_from;
    HoldSeconds: HoldSeconds::get, HoldSeconds::try_from;
}

macro_rules! text_columns {
    ($to_text:expr; $($type:ty),*) => {$(
        impl<'a> From<&'a $type> for Value<'a> {
            fn from(value: &'a $type) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<&'a $type>> for Value<'a> {
            fn from(value: Option<&'a $type>) -> Self {
                Self::Text(value.map($to_text))
            }
        }

        impl FromColumn for $type {
            fn read(row: &dyn Row, column: usize) -> Result<Option<Self>, Fault> {
                row.text(column)?.map(str::parse).transpose().map_err(|reason| damaged(column, reason))
            }
        }
    )*};
}

text_columns!(|text| text.as_str(); String, SaleId, SaleName, Sku, BuyerId, IdempotencyKey, Reference, Metadata, Currency);
text_columns!(|text| text.as_str(); ListName, Note, Seed);
text_columns!(Into::into; EntryStatus, OrderStatus, PaymentStatus, Switch);
text_columns!(|text| text.as_str(); doorbuster_core::KeyName, doorbuster_core::Email);
text_columns!(Into::into; crate::Scope, doorbuster_core::Language);
text_columns!(Into::into; doorbuster_core::EventType, crate::DeliveryStatus, crate::WebhookStatus);

text_columns!(Into::into; ChargeStatus, PaymentMethod, ProviderName, RefundStatus);

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}
