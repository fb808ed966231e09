//! The ledger's server dies or freezes, and comes back.

use std::time::Duration;

use tokio::time::sleep;

use super::{Harm, name_of};
use crate::{
    binary::process::Process,
    faults::{
        crowd::{AMPLE, GONE},
        history::{Asked, Exchange, Purchase, Told},
        node::Node,
        shop::{A_FEW, Case, Plan, Shop},
    },
    harness::eventually,
    servers::{
        RabbitMq, Redis,
        SqlKind::{self, MySql, Postgres},
        SqlServer,
    },
};

#[tokio::test]
async fn while_postgres_is_dead_claims_queue_and_then_are_decided() {
    ledger_is(Harm::Killed, Postgres, Some(RabbitMq::shared().await)).await;
}

#[tokio::test]
async fn while_postgres_is_frozen_claims_are_busy_and_then_sell() {
    ledger_is(Harm::Frozen, Postgres, None).await;
}

#[tokio::test]
async fn while_mariadb_is_dead_claims_are_busy_and_then_sell() {
    ledger_is(Harm::Killed, MySql, None).await;
}

#[tokio::test]
async fn while_mariadb_is_frozen_claims_queue_and_then_are_decided() {
    ledger_is(Harm::Frozen, MySql, Some(RabbitMq::shared().await)).await;
}

async fn ledger_is(harm: Harm, kind: SqlKind, broker: Option<&RabbitMq>) {
    let case = Case::named(harm.name(name_of(kind))).await;
    let database = SqlServer::start(kind).await.database().await;
    let (redis, amqp) = (Some(Redis::shared().await.url()), broker.map(RabbitMq::url));
    let mut shop = case.open(Plan { redis, amqp, ..Plan::on(database.url()) }).await;

    harm.strike(&database.server);
    tokio::join!(assert_nodes_serve_from_memory(&shop), assert_a_new_node_never_gets_ready(database.url()));
    harm.undo(&database.server).await;
    shop.note_ledger_is_back();

    shop.close().await;
}

/// For as long as the ledger is away.
pub(super) async fn assert_nodes_serve_from_memory(shop: &Shop<'_>) {
    for (index, node) in shop.api_nodes().iter().enumerate() {
        node.until_metric("ledger_up", 0.0).await;
        node.site.get("/readyz").once().await.unwrap().ok();
        assert_eq!(node.site.view().once().await.unwrap().ok()["status"], "open");

        let buyer = format!("in-the-dark-{index}");
        let told = shop.client.ask(index, Asked::Buy(Purchase::unkeyed(&buyer, GONE, 1)), &buyer).await;
        assert!(told.is_refusal("sold_out"), "{told:?}");

        // Until the node has given up on the ledger, a claim can wait for longer than the client does.
        eventually("a claim is queued where it can be, and otherwise busy", async || {
            let purchase = Purchase::keyed(&format!("{buyer}-keyed"), AMPLE, 1);
            let told = shop.client.ask(index, Asked::Buy(purchase.clone()), &purchase.buyer).await;
            assert!(!told.is_final(), "with no ledger, a claim was told {told:?}");
            if shop.plan.amqp.is_some() { matches!(told, Told::Queued(_)) } else { told.is_refusal("busy") }
        })
        .await;
    }
    let is_put_off = |one: &&Exchange| one.ticket().is_some() || one.told.is_refusal("busy");
    shop.until("the crowd is put off", |recent| recent.iter().filter(is_put_off).count() >= 2 * A_FEW).await;
}

async fn assert_a_new_node_never_gets_ready(ledger: String) {
    let node = Node::new("all", vec![format!("--ledger={ledger}")]);
    let never_answers = async {
        loop {
            let answer = node.site.get("/readyz").once().await;
            assert!(!answer.is_ok_and(|answer| answer.status == 200), "it is ready with no ledger");
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        finished = Process::spawn(&mut node.command()).finish() => finished.failed_saying("--ledger"),
        () = never_answers => {}
    }
}
