//! A process that is killed in the middle of delivering.

use rustix::process::Signal;
use serde_json::json;

use super::{
    feed::read_feed,
    receiver::{Hook, Reaction, Receiver, TAKE, sorted},
};
use crate::{
    binary::process::{Folder, KNOWN_SECRETS, SERVE, Server},
    harness::rush,
};

const ORDERS: usize = 400;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_event_is_missing_after_a_kill() {
    let folder = Folder::new();
    let serve = async || {
        let retries = "--webhook-retry-seconds=1,1,2,2,4,4,8,8,16,16";
        Server::start(folder.command(&SERVE).arg(retries).envs(KNOWN_SECRETS)).await
    };
    let server = serve().await;
    server.open_sale(ORDERS, json!({})).await;
    // The kill finds events that are unanswered, refused, taken after those, and not yet sent.
    let mut count = 0;
    let receiver = Receiver::start(move |_| {
        count += 1;
        match count {
            50 | 200.. => Reaction::Hang,
            20 | 100 => Reaction::Status(500),
            _ => TAKE,
        }
    })
    .await;
    let hook = Hook::to(&server, &receiver).await;
    rush(server.crowd(ORDERS)).await.assert(ORDERS, "");
    hook.until_logged("delivered", 196).await;

    server.stop(Signal::KILL).await;
    receiver.mend();
    let server = serve().await;

    assert_eq!(receiver.until_taken(ORDERS).await, sorted(read_feed(&server.operator(), ORDERS).await));
}
