//! After sell-out, the servers' load has a cap that no crowd moves. The servers themselves count it.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::deployment::Deployment;
use crate::{
    binary::process::Server,
    harness::{eventually, rush},
    servers::{Redis, SqlKind, SqlServer},
};

const NODES: usize = 2;
const CROWDS: [u32; 2] = [1000, 10_000];
/// Each crowd arrives evenly over this time, if the machine keeps up.
const ARRIVAL_SPAN: Duration = Duration::from_secs(3);
const REQUESTS_AT_ONCE: usize = 200;

/// A second's polls on one node: unprompted, and while keyed attempts wait for them.
const POLLS_IDLE: usize = 5;
const POLLS_MAX: usize = 50;
/// Two heartbeats of at most 8 statements.
const HEARTBEAT_STATEMENTS: usize = 2 * 8;
/// One node looks for overdue holds five times a second, and asks the time first.
const EXPIRY_STATEMENTS: usize = 5 * 2;
/// One node resets the gate four times a second. On each shard that is two scripts, which make five calls.
const REDIS_COMMANDS_MAX: usize = 4 * SHARDS * (2 + 5);
const SHARDS: usize = 12;

on_both_databases!(after_sell_out_statements_and_redis_commands_do_not_grow_with_the_crowd);

async fn after_sell_out_statements_and_redis_commands_do_not_grow_with_the_crowd(kind: SqlKind) {
    let (server, redis) = tokio::join!(counting_server(kind), Redis::start());
    let database = server.database().await;
    let deployment = Deployment::on(&database).with("redis", &redis.url());
    let nodes = join_all((0..NODES).map(|_| deployment.start())).await;
    nodes[0].open_sale(10, json!({})).await;
    rush(nodes[0].crowd(20)).await.assert(10, "sold_out");
    for node in &nodes {
        // A keyed refusal follows a poll, after which the node knows the winners too.
        node.buyer("late").buy().key("k").await.refused("sold_out");
    }
    eventually("the gate is being reset", async || redis.call(&["KEYS", "*permits*"]).await.contains("permits")).await;
    let counts = async || {
        let commands: f64 = redis.info("total_commands_processed").await.parse().unwrap();
        (statements(&server).await, commands)
    };

    for (is_keyed, size) in [false, true].into_iter().flat_map(|is_keyed| CROWDS.map(|size| (is_keyed, size))) {
        let began = Instant::now();
        let before = counts().await;
        refuse_crowd(&nodes, size, is_keyed).await;
        let after = counts().await;
        let seconds = began.elapsed().as_secs_f64();

        let (statements, commands) = (after.0 - before.0, after.1 - before.1);
        let polls = if is_keyed { POLLS_MAX } else { POLLS_IDLE };
        let statements_max = NODES * (polls + HEARTBEAT_STATEMENTS) + EXPIRY_STATEMENTS;
        let measured = format!(
            "{kind:?}, {size} buyers, keyed {is_keyed}, {seconds:.1} s: {:.0} statements/s (cap {statements_max}), \
             {:.0} Redis commands/s (cap {REDIS_COMMANDS_MAX})",
            statements / seconds,
            commands / seconds
        );
        println!("{measured}");
        // The extra second is for work that straddles either end, and for the counting itself.
        let allowed = |per_second: usize| 1.0..=per_second as f64 * (seconds + 1.0);
        assert!(allowed(statements_max).contains(&statements), "{measured}");
        assert!(allowed(REDIS_COMMANDS_MAX).contains(&commands), "{measured}");
    }
}

async fn refuse_crowd(nodes: &[Server], size: u32, is_keyed: bool) {
    let began = Instant::now();
    let attempts = stream::iter(0..size).for_each_concurrent(REQUESTS_AT_ONCE, async |number| {
        sleep_until(began + ARRIVAL_SPAN * number / size).await;
        let buy = nodes[number as usize % nodes.len()].buyer(&format!("late-{size}-{number}")).buy();
        if is_keyed { buy.key("k") } else { buy }.await.refused("sold_out");
    });
    attempts.await;
}

async fn counting_server(kind: SqlKind) -> Arc<SqlServer> {
    if kind == SqlKind::MySql {
        return SqlServer::start(kind).await;
    }
    let server = SqlServer::start_with(kind, &["shared_preload_libraries=pg_stat_statements"]).await;
    server.sql("CREATE EXTENSION pg_stat_statements").await;
    server
}

async fn statements(server: &SqlServer) -> f64 {
    let question = match server.kind {
        SqlKind::Postgres => "SELECT SUM(calls) FROM pg_stat_statements",
        SqlKind::MySql => "SHOW GLOBAL STATUS LIKE 'Questions'",
    };
    server.sql(question).await.rsplit('\t').next().unwrap().parse().unwrap()
}
