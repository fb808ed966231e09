//! `doorbuster backup` and `doorbuster restore`, for an embedded ledger.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use doorbuster_ledger::{Access, LedgerAudit};

use crate::{
    config::{DataDirSetting, LedgerSetting},
    data_dir::{self, DataDir},
};

#[derive(clap::Args)]
#[command(mut_arg("ledger", |ledger| ledger.hide(true)))]
pub(super) struct Options {
    /// The backup, which is one SQLite file
    file: PathBuf,

    #[command(flatten)]
    data: DataDirSetting,

    // Read only to be refused: settings that name a server ledger mean that the embedded one is not in use.
    #[command(flatten)]
    pub ledger: LedgerSetting,
}

pub(super) async fn backup(options: Options) -> anyhow::Result<()> {
    let (ledger, file) = (options.folder()?.read_ledger().await?, &options.file);
    ensure!(!file.exists(), "{} exists, and a backup overwrites nothing", file.display());
    let draft = data_dir::draft_of(file)?;
    let path = draft.path().to_str().context("the backup's path must be UTF-8")?.to_owned();
    ledger.back_up(path).await.with_context(|| format!("cannot write {}", file.display()))?;
    let audit = data_dir::open_ledger_file(draft.path(), Access::ReadOnly).await?.audit_all().await?;
    // Books that do not balance are still worth a backup.
    data_dir::keep(draft, file)?;
    report(&audit, "Backed up", file)
}

pub(super) async fn restore(options: Options) -> anyhow::Result<()> {
    let (folder, file) = (options.folder()?, &options.file);
    let mut source = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(!log_of(file).exists(), "{} is a live ledger, not a backup: run `doorbuster backup` on it", file.display());
    let (_lock, path) = (folder.lock()?, folder.ledger_path());
    // A log that outlived its ledger would be replayed into the restored one.
    for taken in [&path, &log_of(&path)] {
        ensure!(!taken.exists(), "{} exists: restore into a new data folder, or move it away", taken.display());
    }
    let mut draft = data_dir::draft_of(&path)?;
    std::io::copy(&mut source, &mut draft).with_context(|| format!("cannot write {}", path.display()))?;
    let upgrade = async {
        let ledger = data_dir::open_ledger_file(draft.path(), Access::ReadWrite).await?;
        anyhow::Ok((ledger.audit_all().await?, ledger.is_empty().await?))
    };
    let (audit, is_empty) = upgrade.await.with_context(|| format!("{} is not a usable backup", file.display()))?;
    ensure!(!is_empty, "{} holds no sales or other records, so there is nothing to restore", file.display());
    data_dir::keep(draft, &path)?;
    report(&audit, "Restored", &path)
}

impl Options {
    fn folder(&self) -> anyhow::Result<DataDir> {
        ensure!(self.ledger.urls.is_none(), "the settings name a server ledger: use that server's own backup tools");
        Ok(DataDir::at(&self.data.data_dir))
    }
}

fn log_of(ledger: &Path) -> PathBuf {
    let mut name = ledger.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

fn report(audit: &LedgerAudit, done: &str, path: &Path) -> anyhow::Result<()> {
    super::print(format_args!(
        "{done} {} sales and {} orders to {}",
        audit.sales.len(),
        audit.orders(),
        path.display()
    ))?;
    ensure!(audit.differences.is_empty(), "the books do not balance:\n  {}", audit.differences.join("\n  "));
    Ok(super::print("The books balance.")?)
}
