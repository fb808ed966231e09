//! One connection to RabbitMQ, with the queues declared.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{bail, ensure};
use lapin::{
    BasicProperties, Channel, Confirmation, Connection, ConnectionProperties,
    options::{BasicPublishOptions, BasicQosOptions, ConfirmSelectOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable, ShortString},
    uri::AMQPUri,
};
use tokio::{runtime::Handle, time::timeout};
use url::Url;

use crate::backends::{
    Backlog,
    circuit::{first_that_serves, within},
};

/// Declaring a quorum queue for the first time holds an election.
const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// A broker that hangs is noticed after two of these.
const HEARTBEAT_SECONDS: u16 = 5;
/// Workers count a claim's three tries themselves. This is for a message that is never answered because it takes
/// its worker down, and is well above what restarts cost a good one.
const DELIVERIES_MAX: i32 = 20;
pub(super) const PERSISTENT: u8 = 2;

/// Where the queues are, and what they are called.
pub(super) struct Queues {
    addresses: Vec<AMQPUri>,
    /// Each connection starts at the next address, so that a node that hangs does not delay them all.
    turn: AtomicUsize,
    pub claims: ShortString,
    pub dead: ShortString,
    /// An exchange.
    pub events: ShortString,
}

pub(super) struct Link {
    pub connection: ClosedOnDrop,
    pub channel: Channel,
    /// A count on the other channel would hold up its publishes.
    counting: Channel,
    pub claims: ShortString,
    pub dead: ShortString,
}

/// A connection that is dropped while a call awaits its reply can otherwise stay open, and keep the claims that were
/// delivered to it from every other worker.
pub(super) struct ClosedOnDrop(Arc<Connection>);

impl Deref for ClosedOnDrop {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl Drop for ClosedOnDrop {
    fn drop(&mut self) {
        if let Some(runtime) = Handle::try_current().ok().filter(|_| self.status().connected()) {
            let connection = self.0.clone();
            runtime.spawn(async move { timeout(CONNECT_TIME_MAX, connection.close(200, "done".into())).await });
        }
    }
}

impl Queues {
    pub fn new(urls: &[Url], namespace: &str) -> anyhow::Result<Self> {
        Ok(Self {
            addresses: urls.iter().map(address).collect::<anyhow::Result<_>>()?,
            turn: AtomicUsize::new(0),
            claims: format!("{namespace}:claims").into(),
            dead: format!("{namespace}:dead-letters").into(),
            events: format!("{namespace}:events").into(),
        })
    }

    pub async fn connect(&self) -> anyhow::Result<Link> {
        let count = self.addresses.len();
        let addresses = self.addresses.iter().cycle().skip(self.turn.fetch_add(1, Relaxed) % count).take(count);
        first_that_serves(addresses, |address| within(CONNECT_TIME_MAX, self.open(address))).await
    }

    async fn open(&self, address: &AMQPUri) -> anyhow::Result<Link> {
        let properties = ConnectionProperties::default().with_connection_name("doorbuster".into());
        let connection = ClosedOnDrop(Arc::new(Connection::connect_uri(address.clone(), properties).await?));
        let (channel, counting) = (connection.create_channel().await?, connection.create_channel().await?);
        channel.confirm_select(ConfirmSelectOptions::default()).await?;

        let text = |text: &str| AMQPValue::LongString(text.into());
        // Listing dead letters delivers them, and RabbitMQ 4 would drop one after 20 deliveries.
        let dead = [("x-queue-type", text("quorum")), ("x-delivery-limit", i32::MAX.into())];
        let claims = [
            ("x-queue-type", text("quorum")),
            ("x-delivery-limit", DELIVERIES_MAX.into()),
            ("x-dead-letter-exchange", text("")),
            ("x-dead-letter-routing-key", text(self.dead.as_str())),
            ("x-dead-letter-strategy", text("at-least-once")),
            ("x-overflow", text("reject-publish")),
        ];
        for (queue, arguments) in [(&self.dead, &dead[..]), (&self.claims, &claims[..])] {
            let mut table = FieldTable::default();
            for (name, value) in arguments {
                table.insert((*name).into(), value.clone());
            }
            if let Err(error) = channel.queue_declare(queue.clone(), QueueDeclareOptions::durable(), table).await {
                bail!("cannot declare the quorum queue {queue} (RabbitMQ 3.10 or later is needed): {error}");
            }
        }
        Ok(Link { connection, channel, counting, claims: self.claims.clone(), dead: self.dead.clone() })
    }
}

impl Link {
    pub async fn publish(&self, message: &[u8]) -> anyhow::Result<()> {
        let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
        let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
        match self.channel.basic_publish("".into(), self.claims.clone(), options, message, properties).await?.await? {
            Confirmation::Ack(None) => Ok(()),
            Confirmation::Ack(Some(_)) => bail!("the queue {} is gone", self.claims),
            Confirmation::Nack(_) | Confirmation::NotRequested => bail!("the broker did not take a claim"),
        }
    }

    /// An alarm shows only once something is published, so this sends a message to nowhere. It waits out the alarm
    /// on this connection, since a blocked one cannot even be closed.
    pub async fn await_publishing(&self) -> anyhow::Result<()> {
        let mut confirmed = std::pin::pin!(async {
            let nowhere = format!("{}:probe", self.claims).into();
            self.channel.basic_publish("".into(), nowhere, Default::default(), &[0], Default::default()).await?.await
        });
        loop {
            match timeout(PROBE_INTERVAL, &mut confirmed).await {
                Ok(confirmation) => return Ok(confirmation.map(drop)?),
                Err(_) => ensure!(self.connection.status().blocked(), "the broker confirms nothing"),
            }
        }
    }

    /// A round trip that changes nothing, and that no queue has a part in.
    pub async fn ping(&self) -> lapin::Result<()> {
        self.counting.basic_qos(0, BasicQosOptions::default()).await
    }

    pub async fn count(&self) -> anyhow::Result<Backlog> {
        let look = |queue: &ShortString| {
            self.counting.queue_declare(queue.clone(), QueueDeclareOptions::default().passive(), FieldTable::default())
        };
        let (claims, dead) = (look(&self.claims).await?, look(&self.dead).await?);
        Ok(Backlog {
            depth: claims.message_count().into(),
            workers: claims.consumer_count().into(),
            dead_letters: dead.message_count().into(),
        })
    }

    pub async fn close(self) -> anyhow::Result<()> {
        self.channel.close(200, "done".into()).await?;
        Ok(self.connection.close(200, "done".into()).await?)
    }
}

fn address(url: &Url) -> anyhow::Result<AMQPUri> {
    ensure!(["amqp", "amqps"].contains(&url.scheme()), "the URL must start with amqp:// or amqps://");
    if let Some((name, _)) = url.query_pairs().find(|(name, _)| name != "heartbeat") {
        bail!("`{name}` is not among the URL's parameters: heartbeat");
    }
    // The parser's own message would repeat the URL, password and all.
    let Ok(mut address) = url.as_str().parse::<AMQPUri>() else { bail!("this is not a valid AMQP URL") };
    address.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
    // People write a trailing slash for the default virtual host, which the standard reads as one with no name.
    if address.vhost.is_empty() {
        address.vhost = "/".to_owned();
    }
    Ok(address)
}
