//! One Redis server.

use std::ops::Deref;

use tokio::sync::OnceCell;

use super::{Daemon, Port, ServerFolder, output_of, program};

/// It saves nothing unless it is told to, so it comes back empty.
pub struct Redis(Daemon);

impl Redis {
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Redis> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await
    }

    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Each setting is a line of `redis.conf`.
    pub async fn start_with(settings: &[&str]) -> Self {
        Self::launch(Port::reserve(), &[&["save ''", "repl-diskless-sync-delay 0"], settings].concat(), &[]).await
    }

    pub(super) async fn launch(port: Port, settings: &[&str], flags: &'static [&str]) -> Self {
        let (folder, server) = (ServerFolder::new(), program("redis-server", "redis-server"));
        let (socket, settings) = (folder.join("socket"), settings.join("\n"));
        let file =
            folder.write("redis.conf", &format!("bind 127.0.0.1\nport {port}\nunixsocket {socket}\n{settings}\n"));
        let daemon = Daemon::new(folder, port, move |folder| {
            let mut command = folder.command(&server);
            command.arg(&file).args(flags);
            command
        });
        daemon.run().await;
        Self(daemon)
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    /// The reply as `redis-cli` prints it, be it an error.
    pub async fn call(&self, words: &[&str]) -> String {
        let mut client = self.folder().command(program("redis-cli", "redis-tools"));
        client.args(["-s", &self.folder().join("socket")]).args(words);
        output_of(client).await.unwrap_or_else(|complaint| panic!("{words:?}: {complaint}")).trim_end().to_owned()
    }

    /// One field of `INFO`; empty if there is none of that name.
    pub async fn info(&self, field: &str) -> String {
        let info = self.call(&["INFO", "ALL"]).await;
        info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap_or_default().to_owned()
    }
}

impl Deref for Redis {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.0
    }
}
