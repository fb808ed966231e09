//! A server in a child process and a temporary folder. As a process of its own, its memory can be measured.

use std::{path::Path, process::Stdio, time::Duration};

use anyhow::Context;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use super::Venue;
use crate::{
    config::SecretSettings,
    data_dir::{DataDir, Secret},
    guard::{Expected, Tokens},
};

const START_TIME_MAX: Duration = Duration::from_secs(60);

/// Dropping it also kills the process and then removes the folder, but waits for neither.
pub(super) struct OwnServer {
    child: Child,
    folder: TempDir,
}

impl OwnServer {
    pub fn spawn(program: &Path) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("doorbuster-rehearsal-").tempdir();
        let folder = folder.context("cannot create a temporary folder")?;
        let mut command = Command::new(program);
        command.args(["serve", "--listen", "127.0.0.1:0", "--log-level", "warn", "--data-dir"]).arg(folder.path());
        // The caller's settings could point it at a real ledger.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"DOORBUSTER_")) {
            command.env_remove(name);
        }
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot run {}", program.display()))?, folder })
    }

    /// Waits until it listens.
    pub async fn venue(&mut self) -> anyhow::Result<Venue> {
        let mut lines = BufReader::new(self.child.stdout.as_mut().expect("it is piped")).lines();
        let line = timeout(START_TIME_MAX, lines.next_line()).await.context("the server did not start in time")??;
        let url = line.as_deref().and_then(|line| line.strip_prefix("Listening on "));
        let url = url.context("the server did not start")?.parse()?;
        let generated = SecretSettings::default();
        let secret = |secret| DataDir::at(self.folder.path()).secret(secret, &generated);
        Venue::new(
            &[url],
            &secret(Secret::AdminKey)?,
            Tokens::new(&secret(Secret::TokenSecret)?.into(), Expected::default()),
        )
    }

    /// The most that has been resident at once. Only Linux tells.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()?)).ok()?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(peak.strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
    }

    /// Its data is thrown away, so there is nothing to shut down gracefully for.
    pub async fn stop(mut self) -> anyhow::Result<()> {
        self.child.kill().await.context("cannot stop the server")?;
        self.folder.close().context("cannot remove the server's temporary folder")
    }
}
