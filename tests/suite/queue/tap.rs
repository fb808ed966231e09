//! A deployment's queue of claims, reached with none of the product's code.

use lapin::{
    BasicProperties, Channel, Connection, Queue,
    message::Delivery,
    options::{BasicGetOptions, QueueDeclareOptions},
};

use crate::{harness::eventually, servers::RabbitMq};

pub struct Tap {
    /// The start of the names of the deployment's queues.
    pub namespace: String,
    channel: Channel,
    _connection: Connection,
}

impl Tap {
    pub async fn on(broker: &RabbitMq, ledger_id: &str) -> Self {
        let connection = Connection::connect(&broker.url(), Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        Self { namespace: format!("doorbuster:{ledger_id}"), channel, _connection: connection }
    }

    /// Removes the oldest message.
    pub async fn take(&self) -> Delivery {
        self.try_take().await.expect("a message is queued")
    }

    pub async fn try_take(&self) -> Option<Delivery> {
        let taken = self.channel.basic_get(self.claims().into(), BasicGetOptions { no_ack: true }).await.unwrap();
        taken.map(|taken| taken.delivery)
    }

    pub async fn publish(&self, message: &[u8]) {
        let properties = BasicProperties::default().with_delivery_mode(2);
        let sent = self.channel.basic_publish("".into(), self.claims().into(), Default::default(), message, properties);
        assert!(sent.await.unwrap().await.unwrap().is_ack());
    }

    /// Messages that no worker holds.
    pub async fn depth(&self) -> usize {
        self.look().await.message_count() as usize
    }

    pub async fn consumers(&self) -> u32 {
        self.look().await.consumer_count()
    }

    pub async fn until_depth(&self, depth: usize) {
        eventually(&format!("{depth} messages are queued"), async || self.depth().await == depth).await;
    }

    async fn look(&self) -> Queue {
        let passive = QueueDeclareOptions::default().passive();
        self.channel.queue_declare(self.claims().into(), passive, Default::default()).await.unwrap()
    }

    fn claims(&self) -> String {
        format!("{}:claims", self.namespace)
    }
}
