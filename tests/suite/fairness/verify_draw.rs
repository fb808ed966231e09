//! `doorbuster verify-draw`, through the real binary and with no key.

use serde_json::{Value, json};

use super::{fill_line, path, start_now};
use crate::{
    binary::process::Folder,
    harness::{SALE, Stack},
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_real_draw_verifies_from_data_that_names_nobody_and_a_doctored_one_does_not() {
    let (stack, folder) = (Stack::embedded().await, Folder::new());
    let node = stack.start().await;
    let (operator, _) = fill_line(&node, "raffle", 4, 1100).await;
    let (url, view) = (node.url(), node.view().await.ok());
    let commitment = view["rules"]["line"]["commitment"].as_str().unwrap();
    assert_eq!(node.get(&path("draw")).await.ok()["seed"], Value::Null);
    folder.run(&["verify-draw", SALE, "--url", &url]).await.failed_saying(commitment);

    start_now(&operator, 4).await;
    crate::harness::eventually("the node shows the turns", async || node.get(&path("draw")).await.ok()["turns"] == 4)
        .await;
    let fetch = ["verify-draw", SALE, "--url", &url, "--commitment", commitment, "--save", "draw.json"];
    assert!(folder.run(&fetch).await.succeeded().contains("1100 entries, 1100 of them shuffled; 4 turns"));
    let text = std::fs::read_to_string(folder.join("draw.json")).unwrap();
    assert!(!text.contains("buyer"));

    let mut saved: Value = text.parse().unwrap();
    let index_of = |turn: Value| saved["entries"].as_array().unwrap().iter().position(|entry| entry["turn"] == turn);
    let (winner, loser) = (index_of(json!(1)).unwrap(), index_of(Value::Null).unwrap());
    let check = ["verify-draw", "--file", "draw.json", "--json", "--entry", &(winner + 1).to_string()];
    let finding: Value = folder.run(&check).await.succeeded().parse().unwrap();
    assert_eq!(
        json!([finding["fair"], finding["entry"]["rank"], finding["entry"]["status"]]),
        json!([true, 1, "turn"])
    );
    assert_eq!(folder.run(&["verify-draw", "--file", "draw.json", "--commitment", "00"]).await.status.code(), Some(1));

    (saved["entries"][winner]["turn"], saved["entries"][loser]["turn"]) = (Value::Null, json!(1));
    folder.write("draw.json", &saved.to_string());
    let finished = folder.run(&["verify-draw", "--file", "draw.json"]).await;
    assert!(!finished.status.success() && finished.stdout.contains("ranks ahead"), "{finished:?}");
}
