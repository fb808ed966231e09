//! What can be exported, and how it is narrowed. The ledger is read a page at a time, so no reader stays open.

use std::{collections::BTreeSet, str::FromStr, sync::Arc};

use bytes::Bytes;
use doorbuster_core::{
    BuyerId, Moment, Money, Order, OrderId, OrderStatus, PaymentStatus, RefundStatus, Refusal, SaleId, Sku,
};
use doorbuster_ledger::{Fault, FaultKind, Ledger, Page, PaymentRecord};
use futures_util::{
    Stream, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{
    ImageAddress, Product, imports,
    sheet::{self, Column, Format, Value, Zone},
};
use crate::engine::Failure;

const ROWS_PER_PAGE: usize = 1000;

pub type FileStream = BoxStream<'static, Result<Bytes, Failure>>;

/// A filter that is left out lets everything through.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ExportOptions {
    /// CSV if left out, unless the file's name ends in .xlsx
    #[arg(long, value_enum)]
    #[param(inline)]
    pub format: Option<Format>,
    /// In which times are written, such as Asia/Shanghai; UTC if left out
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    #[param(value_type = Option<String>)]
    pub time_zone: Option<Zone>,
    /// Orders and payments of this sale; without it, rehearsals are left out
    #[arg(long)]
    pub sale: Option<SaleId>,
    /// Orders and payments with this status
    #[arg(long)]
    pub status: Option<String>,
    /// Orders and payments made at this time or later
    #[arg(long, value_name = "TIME")]
    pub from: Option<Moment>,
    /// Orders and payments made before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<Moment>,
    /// Orders and payments of this buyer
    #[arg(long)]
    pub buyer: Option<BuyerId>,
    /// Orders of this item
    #[arg(long)]
    pub sku: Option<Sku>,
    /// Products of this category
    #[arg(long)]
    pub category: Option<String>,
}

impl ExportOptions {
    /// A filter that was ignored in silence would give more than was asked for.
    pub(super) fn allow(&self, filters: &[&str]) -> Result<(), Refusal> {
        let given = serde_json::to_value(self).unwrap_or_default();
        let mut given = given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        match given.find(|(name, _)| !["format", "time_zone"].iter().chain(filters).any(|allowed| allowed == name)) {
            Some((name, _)) => Err(Refusal::invalid(name.clone(), "is no filter of this export")),
            None => Ok(()),
        }
    }

    pub(super) fn status<Status: FromStr>(&self) -> Result<Option<Status>, Refusal> {
        let status = self.status.as_deref().map(str::parse).transpose();
        status.or(Err(Refusal::invalid("status", "is not one that these records can have")))
    }

    /// Whether something that was made at that time, for that order, passes every filter but the status.
    pub(super) async fn filter(
        &self,
        ledger: &Ledger,
    ) -> Result<impl Fn(&Order, Moment) -> bool + Clone + use<>, Failure> {
        let sales: BTreeSet<_> = match &self.sale {
            Some(sale) => [ledger.sale(sale.clone()).await?.ok_or(Refusal::NotFound("sale"))?.id].into(),
            None => ledger.sale_ids(None, false, i32::MAX as usize).await?.rows.into_iter().collect(),
        };
        let shared = Arc::new((sales, self.clone()));
        Ok(move |order: &Order, time: Moment| {
            let (sales, Self { from, until, buyer, sku, .. }) = &*shared;
            sales.contains(&order.sale)
                && from.is_none_or(|from| from <= time)
                && until.is_none_or(|until| time < until)
                && buyer.as_ref().is_none_or(|buyer| *buyer == order.buyer)
                && sku.as_ref().is_none_or(|sku| *sku == order.sku)
        })
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        header: Vec<&'static str>,
        pages: impl Stream<Item = Result<Vec<T>, Failure>> + Send + 'static,
        cells: fn(&T) -> Vec<Value>,
    ) -> Result<FileStream, Failure> {
        sheet::write(self.format.unwrap_or_default(), self.time_zone.clone(), header, pages, cells).await
    }
}

/// Follows a list to its end, and keeps the rows that are wanted.
pub(super) fn pages<T, Cursor, Read: Future<Output = Result<Page<T, Cursor>, Fault>>>(
    read: impl Fn(Option<Cursor>, usize) -> Read,
    is_wanted: impl Fn(&T) -> bool,
) -> impl Stream<Item = Result<Vec<T>, Failure>> {
    let next = move |cursor: Option<Option<Cursor>>| {
        let page = cursor.map(|after| read(after, ROWS_PER_PAGE));
        async {
            let Some(page) = page else { return Ok(None) };
            let Page { rows, next } = page.await?;
            Ok(Some((rows, next.map(Some))))
        }
    };
    stream::try_unfold(Some(None), next).map_ok(move |mut rows: Vec<T>| {
        rows.retain(&is_wanted);
        rows
    })
}

/// Of one sale in the order in which they were placed, or of all in the order of their ids.
pub(super) async fn order_pages<Wanted: Fn(&Order) -> bool>(
    ledger: Ledger,
    options: &ExportOptions,
    is_wanted: Wanted,
) -> Result<impl Stream<Item = Result<Vec<Order>, Failure>> + use<Wanted>, Failure> {
    let (passes, sale) = (options.filter(&ledger).await?, options.sale.clone());
    let read = move |after: Option<i64>, count| {
        let (ledger, sale, after) = (ledger.clone(), sale.clone(), after.unwrap_or(0));
        async move {
            let Some(sale) = sale else {
                let page = ledger.orders_after(OrderId(after), count).await?;
                return Ok(Page { rows: page.rows, next: page.next.map(|id| id.0) });
            };
            ledger.orders_of_sale(sale, after, count).await
        }
    };
    Ok(pages(read, move |order: &Order| passes(order, order.created_at) && is_wanted(order)))
}

pub async fn export_orders(ledger: Ledger, options: &ExportOptions) -> Result<FileStream, Failure> {
    options.allow(&["sale", "status", "from", "until", "buyer", "sku"])?;
    let status = options.status::<OrderStatus>()?;
    let pages = order_pages(ledger, options, move |order| status.is_none_or(|status| order.status == status)).await?;
    let header = vec![
        "id",
        "sale",
        "sku",
        "buyer",
        "quantity",
        "price",
        "amount",
        "currency",
        "status",
        "created_at",
        "expires_at",
        "checkout",
        "metadata",
    ];
    let cells = |order: &Order| {
        vec![
            Value::text(&order.id),
            Value::text(&order.sale),
            Value::text(&order.sku),
            Value::text(&order.buyer),
            Value::Whole(order.quantity.get()),
            Value::Money(order.price, order.currency),
            Value::Money(order.amount, order.currency),
            Value::text(&order.currency),
            Value::text(&<&str>::from(order.status)),
            Value::Time(order.created_at),
            order.expires_at.map_or(Value::Empty, Value::Time),
            Value::text(&order.checkout_id()),
            Value::optional(order.metadata.as_ref().map(|metadata| metadata.as_str()).as_ref()),
        ]
    };
    options.write(header, pages, cells).await
}

/// In the order of their checkouts. The sale and the buyer are those of the checkout's first order.
pub async fn export_payments(ledger: Ledger, options: &ExportOptions) -> Result<FileStream, Failure> {
    options.allow(&["sale", "status", "from", "until", "buyer"])?;
    let (status, passes) = (options.status::<PaymentStatus>()?, options.filter(&ledger).await?);
    let read = move |after, count| {
        let ledger = ledger.clone();
        async move { ledger.payments_after(after, count).await }
    };
    let is_wanted = move |PaymentRecord { payment, order, .. }: &PaymentRecord| {
        passes(order, payment.created_at) && status.is_none_or(|status| payment.status == status)
    };
    let header =
        vec!["checkout", "reference", "sale", "buyer", "amount", "refunded", "currency", "status", "created_at"];
    let cells = |PaymentRecord { payment, order, refunds }: &PaymentRecord| {
        // A refund that names no payment gave back part of the one that paid for the orders.
        let returned = refunds.iter().filter(|refund| {
            matches!(refund.status, RefundStatus::Succeeded | RefundStatus::Settled)
                && refund
                    .payment
                    .as_ref()
                    .map_or(payment.status == PaymentStatus::Applied, |named| *named == payment.reference)
        });
        let refunded = returned.map(|refund| refund.amount).try_fold(Money::ZERO, Money::plus);
        vec![
            Value::text(&payment.checkout),
            Value::text(&payment.reference),
            Value::text(&order.sale),
            Value::text(&order.buyer),
            Value::Money(payment.amount, payment.currency),
            refunded.map_or(Value::Empty, |refunded| Value::Money(refunded, payment.currency)),
            Value::text(&payment.currency),
            Value::text(&<&str>::from(payment.status)),
            Value::Time(payment.created_at),
        ]
    };
    options.write(header, pages(read, is_wanted), cells).await
}

/// In the columns that an import reads.
pub async fn export_products(ledger: Ledger, options: &ExportOptions) -> Result<FileStream, Failure> {
    options.allow(&["category"])?;
    let read = move |after, count| {
        let ledger = ledger.clone();
        async move {
            let Page { rows, next } = ledger.products_after(after, count).await?;
            let rows = rows.iter().map(|json| serde_json::from_str(json)).collect::<Result<_, _>>();
            Ok(Page { rows: rows.map_err(|error| Fault::new(FaultKind::Rejected, error))?, next })
        }
    };
    let category = options.category.clone();
    let is_wanted = move |product: &Product| category.is_none() || product.category == category;
    let cells = |product: &Product| {
        let images: Vec<_> = product.images.iter().map(ImageAddress::as_str).collect();
        vec![
            Value::text(&product.sku),
            Value::text(&product.name),
            Value::optional(product.title.as_ref()),
            Value::optional(product.description.as_ref()),
            Value::optional(product.category.as_ref()),
            Value::Money(product.price, product.currency),
            Value::text(&product.currency),
            Value::Text(images.join(" ")),
        ]
    };
    options.write(imports::products::COLUMNS.iter().map(Column::name).collect(), pages(read, is_wanted), cells).await
}
