//! Runs the binary in a folder of its own, with none of the caller's environment.

use std::{
    fs,
    ops::Deref,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use doorbuster::clock::SystemClock;
use doorbuster_core::Clock;
use doorbuster_ledger::{Access, Ledger, SqliteFile};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

use crate::harness::{ADMIN_KEY, PATIENCE, Site, TOKEN_SECRET, eventually};

pub const BINARY: &str = env!("CARGO_BIN_EXE_doorbuster");
pub const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];
/// With these a server knows the harness's buyers and operator.
pub const KNOWN_SECRETS: [(&str, &str); 2] =
    [("DOORBUSTER_ADMIN_KEY", ADMIN_KEY), ("DOORBUSTER_TOKEN_SECRET", TOKEN_SECRET)];
/// The default, within the working folder.
pub const DATA_DIR: &str = "doorbuster-data";

/// The working folder of every process that a case starts.
pub struct Folder(TempDir);

/// It is killed when it is dropped.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct Server {
    pub process: Process,
    site: Site,
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.join(name), text).unwrap();
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("TMPDIR", self.0.path());
        // Cases poll and flood freely.
        command.env("DOORBUSTER_BUYER_RATE", "0");
        command.current_dir(self.0.path()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Finished {
        Process::spawn(&mut self.command(arguments)).finish().await
    }

    pub async fn serve(&self) -> Server {
        Server::start(self.command(&SERVE).envs(KNOWN_SECRETS)).await
    }

    pub async fn serve_with_own_secrets(&self) -> Server {
        Server::start(&mut self.command(&SERVE)).await
    }

    pub fn ledger_path(&self) -> PathBuf {
        self.join(DATA_DIR).join("ledger.sqlite")
    }

    pub async fn ledger(&self) -> Ledger {
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        let file = SqliteFile::open(&self.ledger_path(), Access::ReadOnly, &clock).unwrap();
        Ledger::open_existing(Arc::new(file)).await.unwrap()
    }
}

impl Process {
    /// Output goes to files, which unlike pipes never fill up and block it.
    pub fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let spawned = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let program = command.as_std().get_program().display();
        let child = spawned.unwrap_or_else(|error| panic!("this test needs {program}, which did not start: {error}"));
        Self { child, stdout, stderr }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().expect("it has not been reaped").cast_signed()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// All that it has printed, once that has `part` and ends in a whole line.
    pub async fn until_printed(&mut self, part: &str) -> String {
        let mut printed = String::new();
        eventually(&format!("`{part}` is printed"), async || {
            assert_eq!(self.child.try_wait().unwrap(), None, "it stopped: {}", self.log());
            printed = fs::read_to_string(&self.stdout).unwrap();
            printed.contains(part) && printed.ends_with('\n')
        })
        .await;
        printed
    }

    pub async fn finish(self) -> Finished {
        self.finish_within(PATIENCE).await
    }

    pub async fn finish_within(mut self, patience: Duration) -> Finished {
        let status = timeout(patience, self.child.wait()).await.expect("it did not exit").unwrap();
        Finished { status, stdout: fs::read_to_string(&self.stdout).unwrap(), stderr: self.log() }
    }
}

impl Server {
    pub async fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let printed = process.until_printed("Listening on").await;
        let address = printed.trim_end().strip_prefix("Listening on http://").unwrap().parse().unwrap();
        Self { process, site: Site::at(address) }
    }

    pub async fn stop(self, signal: Signal) -> Finished {
        self.process.signal(signal);
        self.process.finish().await
    }
}

impl Deref for Server {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Finished {
    /// Gives what it printed.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status.code(), Some(0), "{self:?}");
        self.stdout
    }

    /// It failed with a message that has `part`, and with neither a signal nor a panic.
    #[track_caller]
    pub fn failed_saying(&self, part: &str) {
        assert!(matches!(self.status.code(), Some(1 | 2)) && self.stderr.contains(part), "{self:?}");
    }
}
