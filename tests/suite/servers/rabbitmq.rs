//! One RabbitMQ node.

use std::{env, ops::Deref, path::PathBuf, process::Command, sync::Arc};

use tokio::sync::OnceCell;

use super::{Daemon, Port, ServerFolder, output_of, program, programs::conda_program};

/// Erlang's schedulers would otherwise spin while idle, and it would start a port mapper that nothing ends.
const ERLANG_FLAGS: &str =
    "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";

pub struct RabbitMq {
    daemon: Daemon,
    peers: Arc<Peers>,
    _distribution_port: Port,
}

/// What nodes must share to form a cluster.
struct Peers {
    port_mapper: Daemon,
    cookie: String,
}

impl RabbitMq {
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<RabbitMq> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await
    }

    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Each setting is a line of `rabbitmq.conf`.
    pub async fn start_with(settings: &[&str]) -> Self {
        let (port, epmd) = (Port::reserve(), find("epmd"));
        let number = port.to_string();
        let port_mapper = Daemon::new(ServerFolder::new(), port, move |folder| {
            let mut command = folder.command(&epmd);
            command.args(["-address", "127.0.0.1", "-port", &number]);
            command
        });
        port_mapper.run().await;
        Self::launch(Arc::new(Peers { port_mapper, cookie: format!("{:x}", rand::random::<u128>()) }), settings).await
    }

    /// Another node, which `join_cluster` can join to this one.
    pub async fn start_peer(&self, settings: &[&str]) -> Self {
        Self::launch(self.peers.clone(), settings).await
    }

    async fn launch(peers: Arc<Peers>, settings: &[&str]) -> Self {
        let (folder, port, distribution_port) = (ServerFolder::new(), Port::reserve(), Port::reserve());
        folder.write(".erlang.cookie", &peers.cookie);
        folder.write("rabbitmq.conf", &format!("listeners.tcp.1 = 127.0.0.1:{port}\n{}\n", settings.join("\n")));
        folder.write("plugins", "[].");
        let (number, mapper, distribution) = (port.number(), peers.port_mapper.port(), distribution_port.to_string());
        let daemon = Daemon::new(folder, port, move |folder| {
            let mut command = command("rabbitmq-server", folder, number, mapper);
            command.env("RABBITMQ_DIST_PORT", &distribution).env("RABBITMQ_LOGS", "-");
            command
        });
        daemon.run().await;
        Self { daemon, peers, _distribution_port: distribution_port }
    }

    pub fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}/%2f", self.port())
    }

    pub fn node_name(&self) -> String {
        node_name(self.port())
    }

    /// Runs `rabbitmqctl` on this node, and gives what it printed.
    pub async fn control(&self, arguments: &[&str]) -> String {
        self.tool("rabbitmqctl", arguments).await
    }

    /// Runs another of RabbitMQ's commands, such as `rabbitmq-queues`.
    pub async fn tool(&self, name: &str, arguments: &[&str]) -> String {
        let mut tool = command(name, self.folder(), self.port(), self.peers.port_mapper.port());
        tool.arg("--quiet").args(arguments);
        output_of(tool).await.unwrap_or_else(|complaint| panic!("{name} {arguments:?}: {complaint}"))
    }
}

impl Deref for RabbitMq {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

fn find(name: &str) -> PathBuf {
    conda_program(name).unwrap_or_else(|| program(name, "rabbitmq-server"))
}

fn node_name(port: u16) -> String {
    format!("node{port}@localhost")
}

fn command(name: &str, folder: &ServerFolder, port: u16, mapper_port: u16) -> Command {
    let mut command = folder.command(find(name));
    // The scripts look for `erl` there.
    command
        .env("PATH", env::join_paths([find("erl").parent().unwrap(), "/usr/bin".as_ref(), "/bin".as_ref()]).unwrap());
    command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", mapper_port.to_string());
    command.env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", ERLANG_FLAGS).env("RABBITMQ_CTL_ERL_ARGS", ERLANG_FLAGS);
    command.env("RABBITMQ_NODENAME", node_name(port));
    // Each has a default under /etc or /var, which belongs to the system's own server.
    for (variable, file) in [
        ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
        ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
        ("RABBITMQ_CONFIG_FILES", "conf.d"),
        ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
        ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
        ("RABBITMQ_MNESIA_BASE", "data"),
        ("RABBITMQ_LOG_BASE", "log"),
    ] {
        command.env(variable, folder.join(file));
    }
    command
}
