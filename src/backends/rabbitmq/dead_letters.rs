//! Lists and replays dead letters. A queue can only be read by taking from it, so this takes care to put back.

use std::time::Duration;

use lapin::{
    ErrorKind,
    message::Delivery,
    options::{BasicAckOptions, BasicGetOptions, BasicNackOptions, QueueDeclareOptions},
    protocol::{AMQPErrorKind, AMQPSoftError},
    types::FieldTable,
};
use tokio::time::sleep;

use super::link::Link;

const TURN_PAUSE: Duration = Duration::from_millis(50);
const RETURN_PAUSE: Duration = Duration::from_millis(1);
/// Past 32 unconfirmed commands a channel merges its returns, and a quorum queue shuffles what comes back together.
const RETURNS_AT_ONCE: usize = 16;

/// The oldest, which are moved to the queue of claims or else left as they were.
pub(super) async fn visit(link: Link, count_max: usize, replay: bool) -> anyhow::Result<Vec<Vec<u8>>> {
    await_turn(&link).await?;
    let mut letters = Vec::new();
    // Counted first, since a replayed letter may be back before the last is taken.
    for _ in 0..count_max.min(link.count().await?.dead_letters as usize) {
        let Some(taken) = link.channel.basic_get(link.dead.clone(), BasicGetOptions::default()).await? else { break };
        if replay {
            link.publish(&taken.delivery.data).await?;
            taken.delivery.acker.ack(BasicAckOptions::default()).await?;
        }
        letters.push(taken.delivery);
    }
    if !replay {
        put_back(&link, &letters).await?;
    }
    link.close().await?;
    Ok(letters.into_iter().map(|letter| letter.data).collect())
}

/// Letters in one visitor's hands are hidden from another, so visitors on all nodes take turns. An exclusive queue
/// is the lock: the broker frees it when its connection ends.
async fn await_turn(link: &Link) -> anyhow::Result<()> {
    let exclusive = QueueDeclareOptions { exclusive: true, ..QueueDeclareOptions::default() };
    loop {
        // A refusal closes the channel.
        let channel = link.connection.create_channel().await?;
        let Err(error) =
            channel.queue_declare(format!("{}:turn", link.dead).into(), exclusive, FieldTable::default()).await
        else {
            return Ok(channel.close(200, "done".into()).await?);
        };
        let is_taken = AMQPErrorKind::Soft(AMQPSoftError::RESOURCELOCKED);
        if !matches!(error.kind(), ErrorKind::ProtocolError(refusal) if *refusal.kind() == is_taken) {
            return Err(error.into());
        }
        sleep(TURN_PAUSE).await;
    }
}

/// In their order, and all there again before the next visitor counts them.
async fn put_back(link: &Link, letters: &[Delivery]) -> anyhow::Result<()> {
    for some in letters.chunks(RETURNS_AT_ONCE) {
        let expected = link.count().await?.dead_letters + some.len() as u64;
        for letter in some {
            letter.acker.nack(BasicNackOptions { multiple: false, requeue: true }).await?;
        }
        while link.count().await?.dead_letters < expected {
            sleep(RETURN_PAUSE).await;
        }
    }
    Ok(())
}
