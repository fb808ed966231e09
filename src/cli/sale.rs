//! `doorbuster sale`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use comfy_table::{Table, presets::NOTHING};
use doorbuster_core::SaleId;

use super::{Server, print, print_json, sale_file};
use crate::http::{ItemCounts, SaleCounts};

#[derive(Args)]
pub(super) struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Create a sale from a TOML or JSON file
    Create {
        file: PathBuf,
        #[command(flatten)]
        server: Server,
    },
    /// List the sales
    List {
        #[command(flatten)]
        server: Server,
    },
    /// Show a sale with its exact counts
    Show {
        id: SaleId,
        #[command(flatten)]
        server: Server,
    },
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    let (Action::Create { server, .. } | Action::List { server } | Action::Show { server, .. }) = &options.action;
    let sale = match &options.action {
        Action::Create { file, .. } => {
            let terms = sale_file::read(file)?;
            server.client()?.create_sale(&terms).await?
        }
        Action::Show { id, .. } => server.client()?.sale(id).await?,
        Action::List { .. } => {
            let sales = server.client()?.sales().await?;
            return if server.json { print_json(&sales) } else { Ok(print(list(&sales))?) };
        }
    };
    if server.json { print_json(&sale) } else { Ok(print(describe(&sale))?) }
}

fn list(sales: &[SaleCounts]) -> String {
    let rows = sales.iter().map(|sale| {
        let total =
            |count: fn(&ItemCounts) -> Option<i64>| or_unlimited(sale.items.iter().map(count).sum::<Option<i64>>());
        [
            sale.id.to_string(),
            <&str>::from(sale.status).to_owned(),
            sale.starts_at.to_string(),
            total(|item| item.available),
            total(|item| Some(item.held)),
            total(|item| Some(item.sold)),
            sale.name.to_string(),
        ]
    });
    table(["ID", "STATUS", "STARTS", "AVAILABLE", "HELD", "SOLD", "NAME"], rows)
}

fn describe(sale: &SaleCounts) -> String {
    let rows = sale.items.iter().map(|item| {
        [
            item.sku.to_string(),
            sale.currency.display(item.price),
            or_unlimited(item.stock),
            or_unlimited(item.available),
            item.held.to_string(),
            item.sold.to_string(),
        ]
    });
    format!(
        "{}: {}\nStatus: {}\nStarts: {}\nEnds: {}\nUnits per buyer: {}\nHold: {} s\n\n{}",
        sale.id,
        sale.name,
        <&str>::from(sale.status),
        sale.starts_at,
        sale.ends_at.map_or("never".to_owned(), |end| end.to_string()),
        or_unlimited(sale.per_buyer_limit),
        sale.hold_seconds,
        table(["SKU", "PRICE", "STOCK", "AVAILABLE", "HELD", "SOLD"], rows),
    )
}

fn or_unlimited(count: Option<impl ToString>) -> String {
    count.map_or("unlimited".to_owned(), |count| count.to_string())
}

pub(super) fn table<const WIDTH: usize>(header: [&str; WIDTH], rows: impl Iterator<Item = [String; WIDTH]>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
