//! RabbitMQ dies, freezes, blocks or forgets, each time with claims in its queue.

use std::fs;

use futures_util::StreamExt;
use lapin::{Connection, ConnectionProperties, Consumer};
use tokio::time::timeout;

use super::Harm;
use crate::{
    faults::shop::{Case, Plan, Shop},
    harness::PATIENCE,
    servers::{Database, RabbitMq, SqlKind::Postgres},
};

const CLAIMS_HELD: u16 = 10;

/// A consumer that takes some claims and never acknowledges them. Workers empty the queue in milliseconds, so
/// without it a fault would seldom find a claim there.
pub(super) struct Hoarder {
    connection: Connection,
    _consumer: Consumer,
}

impl Hoarder {
    pub async fn take_from(broker: &RabbitMq, shop: &Shop<'_>) -> Self {
        let connection = Connection::connect(&broker.url(), ConnectionProperties::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.basic_qos(CLAIMS_HELD, Default::default()).await.unwrap();
        let queue = format!("{}:claims", shop.namespace().await).into();
        let mut consumer =
            channel.basic_consume(queue, "".into(), Default::default(), Default::default()).await.unwrap();
        for _ in 0..CLAIMS_HELD {
            timeout(PATIENCE, consumer.next()).await.expect("no claim was queued").unwrap().unwrap();
        }
        Self { connection, _consumer: consumer }
    }

    async fn give_back(self) {
        // A broker that was killed has closed it already.
        let _ = self.connection.close(200, "done".into()).await;
    }
}

#[tokio::test]
async fn selling_goes_on_while_rabbitmq_is_dead_and_its_claims_are_decided_once() {
    rabbitmq_is(Harm::Killed).await;
}

#[tokio::test]
async fn selling_goes_on_while_rabbitmq_is_frozen_and_its_claims_are_decided_once() {
    rabbitmq_is(Harm::Frozen).await;
}

#[tokio::test]
async fn under_a_memory_alarm_claims_go_straight_to_the_writer_and_the_queue_drains() {
    alarm_rings("memory", "set_vm_memory_high_watermark", ["0.000001", "0.6"]).await;
}

#[cfg(feature = "long-tests")]
#[tokio::test]
async fn under_a_disk_alarm_claims_go_straight_to_the_writer_and_the_queue_drains() {
    alarm_rings("disk", "set_disk_free_limit", ["1000000GB", "50MB"]).await;
}

#[tokio::test]
async fn every_ticket_gets_a_final_answer_when_rabbitmq_loses_its_data() {
    let case = Case::named("RabbitMQ's data lost").await;
    let (database, broker) = (Database::fresh(Postgres).await, RabbitMq::start().await);
    let plan = Plan { amqp: Some(broker.url()), claim_timeout_seconds: Some(5), ..Plan::on(database.url()) };
    let shop = case.open(plan).await;
    let _hoarder = Hoarder::take_from(&broker, &shop).await;

    broker.kill();
    fs::remove_dir_all(broker.folder().join("data")).unwrap();
    shop.until_claims_go_straight_to_the_writer().await;
    broker.run().await;

    let history = shop.close().await;
    assert!(history.iter().any(|exchange| exchange.told.is_refusal("timed_out")), "no claim was lost");
}

async fn rabbitmq_is(harm: Harm) {
    let case = Case::named(harm.name("RabbitMQ")).await;
    let (database, broker) = (Database::fresh(Postgres).await, RabbitMq::start().await);
    let shop = case.open(Plan { amqp: Some(broker.url()), ..Plan::on(database.url()) }).await;
    let hoarder = Hoarder::take_from(&broker, &shop).await;

    harm.strike(&broker);
    shop.until_claims_go_straight_to_the_writer().await;
    harm.undo(&broker).await;
    hoarder.give_back().await;

    // No claim is old enough to time out, so each answer is a worker's.
    shop.until_tickets_are_answered().await;
    shop.close().await;
}

async fn alarm_rings(resource: &str, setting: &str, [tight, roomy]: [&str; 2]) {
    let case = Case::named(format!("RabbitMQ's {resource} alarm")).await;
    let (database, broker) = (Database::fresh(Postgres).await, RabbitMq::start().await);
    let shop = case.open(Plan { amqp: Some(broker.url()), ..Plan::on(database.url()) }).await;
    let hoarder = Hoarder::take_from(&broker, &shop).await;

    broker.control(&[setting, tight]).await;
    shop.until_claims_go_straight_to_the_writer().await;
    hoarder.give_back().await;
    shop.until_tickets_are_answered().await;
    // The publishes that it blocked now arrive, and their claims were decided long ago.
    broker.control(&[setting, roomy]).await;

    shop.close().await;
}
