//! One `doorbuster serve` process, which comes back on the same port.

use std::{fs, net::Ipv4Addr};

use rustix::process::Signal;
use tokio::process::Command;

use crate::{
    binary::process::{Finished, Folder, KNOWN_SECRETS, Process, Server},
    harness::{Site, eventually},
    servers::Port,
};

const LOG_LINES_SHOWN: usize = 40;

pub struct Node {
    pub role: &'static str,
    pub site: Site,
    pub folder: Folder,
    flags: Vec<String>,
    server: Option<Server>,
    earlier_logs: String,
    _port: Port,
}

impl Node {
    /// It is not started yet.
    pub fn new(role: &'static str, mut flags: Vec<String>) -> Self {
        let port = Port::reserve();
        let site = Site::at((Ipv4Addr::LOCALHOST, port.number()).into());
        flags.extend([format!("--role={role}"), format!("--listen={}", site.address), "--log-format=text".into()]);
        Self { role, site, folder: Folder::new(), flags, server: None, earlier_logs: String::new(), _port: port }
    }

    pub fn command(&self) -> Command {
        let mut command = self.folder.command(&["serve"]);
        command.args(&self.flags).envs(KNOWN_SECRETS);
        command
    }

    pub async fn start(&mut self) {
        self.server = Some(Server::start(&mut self.command()).await);
    }

    pub async fn stop(&mut self, signal: Signal) -> Finished {
        let finished = self.server.take().expect("the node is running").stop(signal).await;
        self.earlier_logs += &finished.stderr;
        finished
    }

    /// Returns once every thread has stopped.
    pub async fn freeze(&self) {
        self.process().signal(Signal::STOP);
        let threads = format!("/proc/{}/task", self.process().pid().as_raw_nonzero());
        let runs = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| !stat.contains(") T "))
        };
        eventually("the node is frozen", async || !fs::read_dir(&threads).unwrap().flatten().any(runs)).await;
    }

    pub fn thaw(&self) {
        self.process().signal(Signal::CONT);
    }

    pub fn process(&self) -> &Process {
        &self.server.as_ref().expect("the node is running").process
    }

    /// `series` is as the page of metrics has it, less the prefix. Some are absent while a server is down.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        Some(self.site.metric(series).await).filter(|value| !value.is_nan())
    }

    pub async fn until_metric(&self, series: &str, value: f64) {
        self.site.until_metric(series, value).await;
    }

    /// Over all its lives.
    pub fn log_tail(&self) -> String {
        let log = self.earlier_logs.clone() + &self.server.as_ref().map(|up| up.process.log()).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
    }
}
