//! Other suites rely on these servers to fail, to come back and to go away when told.

use std::{env, process::Stdio};

use rustix::process::Pid;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{RabbitMq, Redis, RedisCluster, Sentinels, SqlKind, SqlServer, daemon::parent_of};
use crate::harness::{PATIENCE, eventually};

async fn database_keeps_its_rows_through_a_kill(kind: SqlKind) {
    let database = SqlServer::start(kind).await.database().await;
    database.sql("CREATE TABLE notes (note INT); INSERT INTO notes VALUES (7)").await;
    database.server.freeze();
    database.server.thaw();
    assert_eq!(database.sql("SELECT note FROM notes").await, "7");

    database.server.kill();
    database.server.run().await;
    assert_eq!(database.sql("SELECT note FROM notes").await, "7");

    let (pid, folder) = (database.server.pid(), database.server.folder().path().to_owned());
    drop(database);
    assert!(parent_of(pid).is_none() && !folder.exists());
}

#[tokio::test]
async fn postgres_keeps_its_rows_through_a_kill() {
    database_keeps_its_rows_through_a_kill(SqlKind::Postgres).await;
}

#[tokio::test]
async fn mysql_keeps_its_rows_through_a_kill() {
    database_keeps_its_rows_through_a_kill(SqlKind::MySql).await;
}

#[tokio::test]
async fn rabbitmq_keeps_its_virtual_hosts_through_a_kill() {
    let broker = RabbitMq::start().await;
    broker.control(&["add_vhost", "shop"]).await;
    broker.kill();
    broker.run().await;
    assert!(broker.control(&["list_vhosts"]).await.contains("shop"));
}

#[tokio::test]
async fn redis_sets_start_with_their_replicas_following() {
    let (set, cluster) = tokio::join!(Sentinels::start(), RedisCluster::start_with_replicas());
    assert_eq!(set.primary.info("connected_slaves").await, "1");
    for primary in &cluster.nodes[..3] {
        assert_eq!(primary.info("connected_slaves").await, "1");
    }
}

/// It runs itself as a second process, which it kills.
#[tokio::test]
async fn frozen_server_and_its_folder_go_when_the_test_process_is_killed() {
    const VICTIM: &str = "DOORBUSTER_TEST_VICTIM";
    if env::var_os(VICTIM).is_some() {
        let redis = Redis::start().await;
        redis.freeze();
        println!("{VICTIM} {} {}", redis.pid().as_raw_nonzero(), redis.folder().path().display());
        tokio::time::sleep(PATIENCE).await;
        panic!("this process was not killed");
    }
    let mut victim = Command::new(env::current_exe().unwrap());
    victim.args(["--nocapture", "frozen_server_and_its_folder_go"]).env(VICTIM, "1").stdout(Stdio::piped());
    let mut victim = victim.kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let mut line = String::new();
    while !line.contains(VICTIM) {
        line = lines.next_line().await.unwrap().expect("the second process started a server");
    }
    let (pid, folder) = line.split_once(VICTIM).unwrap().1.trim().split_once(' ').unwrap();
    let (pid, folder) = (Pid::from_raw(pid.parse().unwrap()).unwrap(), std::path::Path::new(folder));
    assert!(parent_of(pid).is_some() && folder.exists());

    victim.kill().await.unwrap();
    eventually("both are gone", async || parent_of(pid).is_none() && !folder.exists()).await;
}
