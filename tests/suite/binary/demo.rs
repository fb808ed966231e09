//! What `demo` tells a newcomer to try works.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::process::{Folder, Process};
use crate::harness::{Site, id_of};

async fn start(folder: &Folder) -> (Process, String) {
    let mut demo = Process::spawn(&mut folder.command(&["demo", "--listen", "127.0.0.1:0"]));
    let printed = demo.until_printed("Ctrl-C").await;
    (demo, printed)
}

fn lines_starting<'a>(printed: &'a str, start: &str) -> Vec<&'a str> {
    printed.lines().map(str::trim).filter(|line| line.starts_with(start)).collect()
}

#[tokio::test]
async fn the_demos_links_and_token_command_work_and_ctrl_c_deletes_its_data() {
    let folder = Folder::new();
    let (demo, printed) = start(&folder).await;

    let links = lines_starting(&printed, "http://");
    let site = Site::at(links[0].split('/').nth(2).unwrap().parse().unwrap());
    for link in links {
        let path = link.split_whitespace().next().unwrap().strip_prefix(&site.url()).unwrap();
        assert_eq!(site.get(path).await.status, 200, "{link}");
    }
    let command: Vec<_> = lines_starting(&printed, "doorbuster token")[0].splitn(5, ' ').collect();
    let token = folder.run(&command[1..]).await.succeeded();
    let bob = site.bearer_of(token.trim());
    let order = bob.buy_in("618").body(json!({"sku": "phone"})).await.created();
    let way = bob.post(&format!("/v1/orders/{}/payments", id_of(&order))).await.ok();
    assert_eq!(bob.post(way["redirect_url"].as_str().unwrap()).await.status, 200);
    assert_eq!(bob.order(&order).await.ok()["status"], "paid");

    assert_eq!(fs::read_dir(folder.join(".")).unwrap().count(), 1);
    demo.signal(Signal::INT);
    demo.finish().await.succeeded();
    assert_eq!(fs::read_dir(folder.join(".")).unwrap().count(), 0);
}

#[cfg(feature = "system-tests")]
#[tokio::test]
async fn the_demos_curl_lines_buy_a_power_bank_and_show_the_counts() {
    let folder = Folder::new();
    let (_demo, printed) = start(&folder).await;

    let mut answers = Vec::<serde_json::Value>::new();
    for line in lines_starting(&printed, "curl ") {
        let output = Process::spawn(folder.program("sh").args(["-c", line])).finish().await.succeeded();
        answers.push(serde_json::from_str(&output).unwrap());
    }

    assert_eq!([&answers[0]["buyer"], &answers[0]["sku"], &answers[0]["status"]], ["alice", "power-bank", "held"]);
    assert_eq!(answers[1]["items"][0]["available"], 999);
}
