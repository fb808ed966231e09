//! A server's process, which can be killed, frozen, thawed and started again on the same data.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::{Port, ServerFolder, output_of};

/// Several servers may be starting at once on a small machine.
const START_TIME_MAX: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(25);
const LOG: &str = "output.log";
const LOG_LINES_SHOWN: usize = 30;

type Recipe = Box<dyn Fn(&ServerFolder) -> Command + Send + Sync>;

/// Dropping it kills the server and removes its folder.
pub struct Daemon {
    folder: ServerFolder,
    port: Port,
    serve: Recipe,
    probe: Option<Recipe>,
    /// Behind a lock so that a load and a fault can both borrow the server.
    child: Mutex<Option<Child>>,
}

impl Daemon {
    /// It is not started yet.
    pub fn new(
        folder: ServerFolder,
        port: Port,
        serve: impl Fn(&ServerFolder) -> Command + Send + Sync + 'static,
    ) -> Self {
        Self { folder, port, serve: Box::new(serve), probe: None, child: Mutex::new(None) }
    }

    /// For a server that opens its port before it is ready: it is ready when this command succeeds.
    pub fn probed_by(mut self, probe: impl Fn(&ServerFolder) -> Command + Send + Sync + 'static) -> Self {
        self.probe = Some(Box::new(probe));
        self
    }

    /// Runs a command that makes the server's data, to its end.
    pub async fn prepare(&self, command: Command) {
        self.spawn(command);
        self.until("its data is made", async || self.exit_status().is_some()).await;
        assert!(self.exit_status().unwrap().success(), "a server's data was not made:\n{}", self.log_tail());
        *self.child.lock() = None;
    }

    /// Starts it, for the first time or after [`Self::kill`], and waits until it serves.
    pub async fn run(&self) {
        self.spawn((self.serve)(&self.folder));
        self.until("it serves", async || {
            assert_eq!(self.exit_status(), None, "a server stopped as it started:\n{}", self.log_tail());
            match &self.probe {
                Some(probe) => self.port.is_open() && output_of(probe(&self.folder)).await.is_ok(),
                None => self.port.is_open(),
            }
        })
        .await;
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.child.lock().as_ref().expect("the server is running"))
    }

    pub fn folder(&self) -> &ServerFolder {
        &self.folder
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(LOG)).unwrap_or_default()).into_owned()
    }

    /// SIGKILL, for it and all its descendants. They are dead when this returns.
    pub fn kill(&self) {
        if self.child.lock().is_none() {
            return;
        }
        let tree = if self.exit_status().is_none() { signal_tree(self.pid(), Signal::STOP) } else { Vec::new() };
        for pid in &tree {
            let _ = kill_process(*pid, Signal::KILL);
        }
        self.folder.set_running(None);
        self.child.lock().take().unwrap().wait().unwrap();
        // PostgreSQL does not start while one of its old processes is left.
        let deadline = Instant::now() + START_TIME_MAX;
        while tree.iter().any(|pid| parent_of(*pid).is_some()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// SIGSTOP, for it and all its descendants: connections stay open, and nothing answers.
    pub fn freeze(&self) {
        signal_tree(self.pid(), Signal::STOP);
    }

    pub fn thaw(&self) {
        signal_tree(self.pid(), Signal::CONT);
    }

    fn spawn(&self, mut command: Command) {
        let mut running = self.child.lock();
        assert!(running.is_none(), "the server is running already");
        let log = File::options().create(true).append(true).open(self.folder.join(LOG)).unwrap();
        let spawned = command.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let child =
            spawned.unwrap_or_else(|error| panic!("{} did not start: {error}", command.get_program().display()));
        self.folder.set_running(Some(child.id()));
        *running = Some(child);
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        // Once it is reaped, its id may be given to a stranger.
        self.child.lock().as_mut()?.try_wait().unwrap().inspect(|_| self.folder.set_running(None))
    }

    async fn until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        let deadline = Instant::now() + START_TIME_MAX;
        while !holds().await {
            assert!(Instant::now() < deadline, "gave up on a server before {what}:\n{}", self.log_tail());
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Gives the processes that it reached. A process group would not do: PostgreSQL and Erlang start sessions.
fn signal_tree(root: Pid, signal: Signal) -> Vec<Pid> {
    let (mut tree, mut generation) = (Vec::new(), vec![root]);
    while !generation.is_empty() {
        // Parents go first, since one that is stopped has no more children.
        generation.retain(|pid| kill_process(*pid, signal).is_ok());
        tree.extend(&generation);
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        let all = names.filter_map(|name| Pid::from_raw(name.to_str()?.parse().ok()?));
        generation = all.filter(|pid| parent_of(*pid).is_some_and(|parent| generation.contains(&parent))).collect();
    }
    tree
}

/// `None` if the process is dead.
pub(super) fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let (state, parent, threads) = (fields[0], fields[1], fields[17]);
    // The first thread can be a zombie while the others still hold the port.
    Pid::from_raw(parent.parse().ok().filter(|_| state != "Z" || threads != "1")?)
}
