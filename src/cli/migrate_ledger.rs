//! `doorbuster migrate-ledger`.

use std::sync::Arc;

use anyhow::{Context, ensure};
use doorbuster_ledger::{Access, Server};

use crate::{
    config::{DataDirSetting, LedgerSetting},
    data_dir::{self, DataDir},
};

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    data: DataDirSetting,

    #[command(flatten)]
    ledger: LedgerSetting,
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    let target = options.ledger.urls.context("give --ledger, the URL of the empty database to copy to")?;
    let folder = DataDir::at(&options.data.data_dir);
    let path = folder.ledger_path();
    ensure!(path.exists(), "there is no ledger at {}: give the server's --data-dir", path.display());
    let _lock = folder.lock().context("stop the server first, so that no order is left behind")?;
    folder.check_not_moved()?;
    let source = data_dir::open_ledger_file(&path, Access::ReadWrite).await?;

    let audit = target.connect("ledger", async |urls| Ok(source.copy_to(Arc::new(Server::new(&urls)?)).await?)).await?;
    folder.mark_moved()?;
    let (sales, orders) = (audit.sales.len(), audit.orders());
    Ok(super::print(format_args!(
        "Copied {sales} sales and {orders} orders. The copy's books balance, and equal the original's.\n\
         Start every node with --ledger and the same admin key and token secret as before.\n\
         {} is as it was, and can be kept as a backup. It will not be served again.",
        path.display()
    ))?)
}
