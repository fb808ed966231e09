//! Buyers meet a scripted server, for the answers that a healthy one on its embedded ledger never gives.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    guard::{Expected, Tokens},
    rehearse::{Crowd, Shares, Venue, rush, tally::Tally},
};

type Answer = Response<Full<Bytes>>;

fn answer(status: u16, body: &serde_json::Value) -> Answer {
    let head = Response::builder().status(status).header("retry-after", "0").header("location", "/v1/tickets/t");
    head.body(body.to_string().into()).unwrap()
}

fn problem(status: u16, code: &str) -> Answer {
    answer(status, &json!({"code": code}))
}

fn queued() -> Answer {
    answer(202, &json!({"status": "queued"}))
}

fn order(status: u16) -> Answer {
    let order = json!({"id": "7", "sku": "mug", "buyer": "ann", "quantity": 1, "amount": 500, "currency": "USD",
        "status": "held"});
    answer(status, &order)
}

/// Gives the tally, and each request's method, target and key. Once the answers run out, the server is `busy`.
async fn play(buyers: u64, answers: impl Into<VecDeque<Answer>>) -> (Tally, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/shop", listener.local_addr().unwrap()).parse().unwrap();
    let (answers, seen) = (Mutex::new(answers.into()), Arc::new(Mutex::new(Vec::new())));
    let service = service_fn(|request: Request<Incoming>| async {
        let key = request.headers().get("idempotency-key").map_or("-", |key| key.to_str().unwrap());
        seen.lock().push(format!("{} {} {key}", request.method(), request.uri()));
        request.into_body().collect().await?;
        Ok::<_, hyper::Error>(answers.lock().pop_front().unwrap_or_else(|| problem(503, "busy")))
    });
    let serve = async {
        let (stream, _) = listener.accept().await.unwrap();
        let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    };
    let sale = json!({"id": "mugs", "name": "Mugs", "currency": "USD", "status": "open", "ends_at": null,
        "starts_at": "2030-01-01T00:00:00Z", "created_at": "2030-01-01T00:00:00Z", "per_buyer_limit": 1,
        "hold_seconds": 900, "rehearsal": true, "orders_placed": 0,
        "items": [{"sku": "mug", "price": 500, "stock": 2, "available": 2, "held": 0, "sold": 0}]});
    let (sale, shares) = (serde_json::from_value(sale).unwrap(), Shares::new(0, Some(0), 0, None).unwrap());
    let venue = Venue::new(&[url], &"key".into(), Tokens::new(&"secret".into(), Expected::default())).unwrap();
    let crowd = Crowd { buyers, connections: 1, schedule: None, shares, scripts: 0, waiting_room: false, seed: 0 };
    let (tally, ()) = tokio::join!(rush::run(&venue, &sale, crowd), serve);
    (tally.unwrap(), seen.lock().clone())
}

const BUY: &str = "POST /shop/v1/sales/mugs/orders 0";
const POLL: &str = "GET /shop/v1/tickets/t?wait=10 -";

#[tokio::test]
async fn a_ticket_is_polled_until_it_is_an_order() {
    let (tally, seen) = play(1, [queued(), queued(), problem(503, "busy"), order(200)]).await;
    assert_eq!(seen, [BUY, POLL, POLL, POLL]);
    assert_eq!(tally.winners[0].order.id.0, 7);
}

#[tokio::test]
async fn a_ticket_can_end_in_a_refusal() {
    let (tally, seen) = play(1, [queued(), problem(409, "sold_out")]).await;
    assert_eq!(seen, [BUY, POLL]);
    assert_eq!((tally.outcomes["sold_out"], tally.failed_requests(), tally.in_doubt.len()), (1, 0, 0));
}

#[tokio::test]
async fn a_buyer_who_is_put_off_comes_back_with_the_same_key() {
    let (tally, seen) = play(1, [problem(503, "outcome_unknown"), problem(429, "rate_limited"), order(201)]).await;
    assert_eq!(seen, [BUY; 3]);
    assert_eq!((tally.winners.len(), tally.failed_requests(), tally.in_doubt.len()), (1, 1, 0));
}

#[tokio::test]
async fn the_crowd_gives_up_on_a_server_that_decides_nothing() {
    let (tally, seen) = play(1000, [problem(503, "outcome_unknown")]).await;
    assert_eq!(seen, [BUY; 5]);
    assert_eq!((tally.outcomes["gave_up"], tally.visits(), tally.in_doubt.len()), (1, 1, 1));
}
