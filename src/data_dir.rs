//! The folder in which a node keeps its embedded ledger and its generated secrets.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::Clock;
use doorbuster_ledger::{Access, Ledger, SqliteFile};
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;

use crate::{clock::SystemClock, config::SecretSettings};

const MOVED_MARK: &str = "moved-to-server";
/// What RFC 7518 asks of an HS256 key.
pub const TOKEN_SECRET_BYTES_MIN: usize = 32;

pub struct DataDir(PathBuf);

/// While this is held, no other server can use the folder.
pub struct DataDirLock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

#[derive(Clone, Copy)]
pub enum Secret {
    AdminKey,
    TokenSecret,
}

impl DataDir {
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn ledger_path(&self) -> PathBuf {
        self.0.join("ledger.sqlite")
    }

    /// Creates the folder if need be.
    pub fn lock(&self) -> anyhow::Result<DataDirLock> {
        let folder = self.0.display();
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0).with_context(|| format!("cannot create the data folder {folder}"))?;
        let file = open_private(&self.0.join("lock")).with_context(|| format!("cannot write to {folder}"))?;
        match file.try_lock() {
            Ok(()) => Ok(DataDirLock(file)),
            Err(TryLockError::WouldBlock) => bail!("another Doorbuster is using the data folder {folder}"),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {folder}")),
        }
    }

    /// After this, no server will sell from the embedded ledger.
    pub fn mark_moved(&self) -> anyhow::Result<()> {
        let path = self.0.join(MOVED_MARK);
        keep(draft_of(&path)?, &path)
    }

    /// A ledger that was copied to a server still has the same stock, and would sell it a second time.
    pub fn check_not_moved(&self) -> anyhow::Result<()> {
        let mark = self.0.join(MOVED_MARK);
        ensure!(
            !mark.exists(),
            "the ledger in {} has moved to a server: give --ledger. Only if that copy is not in use, delete {}",
            self.0.display(),
            mark.display()
        );
        Ok(())
    }

    /// For reading alone, which is safe beside a running server.
    pub async fn read_ledger(&self) -> anyhow::Result<Ledger> {
        let path = self.ledger_path();
        ensure!(path.exists(), "there is no ledger at {}: give the server's --data-dir", path.display());
        open_ledger_file(&path, Access::ReadOnly).await
    }

    /// Creates or upgrades it.
    pub async fn open_ledger(&self, _: &DataDirLock, clock: &Arc<dyn Clock>) -> anyhow::Result<Ledger> {
        self.check_not_moved()?;
        self.create_ledger_file()?;
        open_with_clock(&self.ledger_path(), Access::ReadWrite, clock).await
    }

    /// SQLite would make the file, and after it the log, readable by everyone. Call it before SQLite opens the
    /// file: closing any handle to it drops the process's locks.
    fn create_ledger_file(&self) -> anyhow::Result<()> {
        let path = self.ledger_path();
        if !path.exists() {
            open_private(&path).with_context(|| format!("cannot create {}", path.display()))?;
        }
        Ok(())
    }

    /// The setting, or else what a server stored here.
    pub fn secret(&self, secret: Secret, settings: &SecretSettings) -> anyhow::Result<SecretString> {
        self.find_secret(secret, settings)?.with_context(|| {
            let (name, folder) = (secret.name(), self.0.display());
            format!("{folder} holds no {name}: give the server's --data-dir, or set DOORBUSTER_{}", name.to_uppercase())
        })
    }

    /// Like [`secret`](Self::secret), for a node that others must agree with, and which therefore makes up none.
    pub fn shared_secret(&self, secret: Secret, settings: &SecretSettings) -> anyhow::Result<SecretString> {
        self.find_secret(secret, settings)?.with_context(|| {
            format!(
                "nodes on a server ledger must share their secrets, so none is generated: set DOORBUSTER_{} to the \
                 same value on every node (`openssl rand -hex 32` makes one)",
                secret.name().to_uppercase()
            )
        })
    }

    /// Like [`secret`](Self::secret), but generates and stores one if there is none.
    pub fn secret_or_new(&self, secret: Secret, settings: &SecretSettings) -> anyhow::Result<SecretString> {
        if let Some(found) = self.find_secret(secret, settings)? {
            return Ok(found);
        }
        let path = self.0.join(secret.name());
        let new = URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        let mut draft = draft_of(&path)?;
        writeln!(draft, "{new}").with_context(|| format!("cannot write {}", path.display()))?;
        keep(draft, &path)?;
        tracing::info!(file = %path.display(), "generated the {}", secret.name());
        Ok(new.into())
    }

    fn find_secret(&self, secret: Secret, settings: &SecretSettings) -> anyhow::Result<Option<SecretString>> {
        let (setting, bytes_min) = match secret {
            Secret::AdminKey => (&settings.admin_key, 16),
            Secret::TokenSecret => (&settings.token_secret, TOKEN_SECRET_BYTES_MIN),
        };
        let path = self.0.join(secret.name());
        let found = match setting {
            Some(given) => given.clone(),
            None => match fs::read_to_string(&path) {
                Ok(stored) => stored.trim().into(),
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
            },
        };
        let text = found.expose_secret();
        ensure!(text.len() >= bytes_min, "{} must have at least {bytes_min} bytes", secret.name());
        ensure!(
            matches!(secret, Secret::TokenSecret) || text.bytes().all(|byte| byte.is_ascii_graphic()),
            "admin_key travels in a header, so it must be printable ASCII with no spaces"
        );
        Ok(Some(found))
    }
}

impl Secret {
    /// Of the setting, and of the file.
    fn name(self) -> &'static str {
        match self {
            Self::AdminKey => "admin_key",
            Self::TokenSecret => "token_secret",
        }
    }
}

/// With write access, a ledger of an older format is upgraded.
pub async fn open_ledger_file(path: &Path, access: Access) -> anyhow::Result<Ledger> {
    open_with_clock(path, access, &(Arc::new(SystemClock) as Arc<dyn Clock>)).await
}

/// A private file beside `path`, so that a crash cannot leave half of it under the real name.
pub fn draft_of(path: &Path) -> anyhow::Result<NamedTempFile> {
    NamedTempFile::new_in(folder_of(path)).with_context(|| format!("cannot write {}", path.display()))
}

/// Gives the draft its real name, durably.
pub fn keep(draft: NamedTempFile, path: &Path) -> anyhow::Result<()> {
    let keep = || {
        draft.as_file().sync_all()?;
        draft.persist_noclobber(path)?;
        #[cfg(unix)]
        File::open(folder_of(path))?.sync_all()?;
        std::io::Result::Ok(())
    };
    keep().with_context(|| format!("cannot write {}", path.display()))
}

async fn open_with_clock(path: &Path, access: Access, clock: &Arc<dyn Clock>) -> anyhow::Result<Ledger> {
    let open = async {
        let file = Arc::new(SqliteFile::open(path, access, clock)?);
        match access {
            Access::ReadWrite => Ledger::open(file).await,
            Access::ReadOnly => Ledger::open_existing(file).await,
        }
    };
    open.await.with_context(|| format!("cannot open the ledger {}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn open_private(path: &Path) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}
