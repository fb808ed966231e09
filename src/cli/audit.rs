//! `doorbuster audit`.

use std::{process::ExitCode, sync::Arc};

use anyhow::Context;
use doorbuster_core::SaleId;
use doorbuster_ledger::{Ledger, SaleAudit, Server};
use serde::Serialize;

use crate::{
    config::{DataDirSetting, LedgerSetting},
    data_dir::DataDir,
};

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    data: DataDirSetting,

    #[command(flatten)]
    pub ledger: LedgerSetting,

    /// Audit this sale alone
    #[arg(long, value_name = "ID")]
    sale: Option<SaleId>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    balanced: bool,
    differences: Vec<String>,
    sales: Vec<SaleAudit>,
}

pub(super) async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let ledger = match &options.ledger.urls {
        Some(urls) => {
            urls.connect("ledger", async |urls| Ok(Ledger::open_existing(Arc::new(Server::new(&urls)?)).await?)).await?
        }
        None => DataDir::at(&options.data.data_dir).read_ledger().await?,
    };

    let (sales, differences) = match options.sale {
        Some(id) => {
            let audit = ledger.audit(id.clone()).await?.with_context(|| format!("there is no sale {id}"))?;
            let differences = audit.named_differences().collect();
            (vec![audit], differences)
        }
        None => {
            let all = ledger.audit_all().await?;
            (all.sales, all.differences)
        }
    };
    let report = Report { balanced: differences.is_empty(), differences, sales };
    if options.json {
        super::print_json(&report)?;
    } else {
        print_text(&report)?;
    }
    Ok(if report.balanced { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_text(report: &Report) -> std::io::Result<()> {
    for audit in &report.sales {
        let (held, sold) = audit.items.iter().fold((0, 0), |(held, sold), item| (held + item.held, sold + item.sold));
        super::print(format_args!("sale {}: {} orders, {held} units held, {sold} sold", audit.sale, audit.orders))?;
    }
    if report.balanced {
        return super::print("The books balance.");
    }
    super::print(format_args!("The books do NOT balance:\n  {}", report.differences.join("\n  ")))
}
