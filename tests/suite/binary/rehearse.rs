//! `doorbuster rehearse`, through the real binary and with small crowds.
#![cfg(test)]

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Output, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A working folder, with a temporary folder of its own so that leftovers show.
struct Desk(TempDir);

/// A process that does not outlive its test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Desk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        Self(folder)
    }

    fn with_sale(limit: Option<u32>, items: &Value) -> Self {
        let sale = json!({"id": "drop", "name": "Mugs <b>& more</b>", "currency": "USD", "per_buyer_limit": limit,
            "hold_seconds": 7200, "starts_at": "2999-01-01T00:00:00Z", "items": items});
        let desk = Self::new();
        fs::write(desk.0.path().join("sale.json"), sale.to_string()).unwrap();
        desk
    }

    fn with_mugs(stock: u32) -> Self {
        Self::with_sale(Some(2), &json!([{"sku": "mug", "price": 500, "stock": stock}]))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_doorbuster"));
        command.args(line.split(' ')).current_dir(&self.0).env_clear().env("TMPDIR", self.0.path().join("tmp"));
        command
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&stdout(self.command(line).arg("--json"))).unwrap()
    }

    fn error(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(!output.status.success() && output.stdout.is_empty(), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Starts a server that has the desk's sale, and gives its URL.
    fn serve(&self) -> (Running, String) {
        let mut command = self.command("serve --listen 127.0.0.1:0 --log-level warn");
        let (mut server, mut line) = (Running(command.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("Listening on ").unwrap().to_owned();
        self.json(&format!("sale create sale.json --url {url}"));
        (server, url)
    }

    fn temporary_folders(&self) -> Vec<std::path::PathBuf> {
        fs::read_dir(self.0.path().join("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// The sale of a ledger that has orders, if there is one yet.
    fn sale_with_orders(&self, data_dir: &Path) -> Option<String> {
        let audit = self.command("audit --json --data-dir").arg(data_dir).output().unwrap();
        let audit: Value = serde_json::from_slice(&audit.stdout).ok()?;
        let sale = audit["sales"].as_array()?.iter().find(|sale| sale["orders"] != 0)?;
        Some(sale["sale"].as_str()?.to_owned())
    }

    /// Starts an hour's rehearsal, and interrupts it once `has_begun` gives something.
    #[cfg(unix)]
    fn interrupt<T>(&self, options: &str, has_begun: impl Fn() -> Option<T>) -> T {
        let mut command = self.command(&format!("rehearse --buyers 100 --seconds 3600 {options}"));
        let mut rehearsal = Running(command.stderr(Stdio::piped()).spawn().unwrap());
        let found = loop {
            assert_eq!(rehearsal.0.try_wait().unwrap(), None);
            if let Some(found) = has_begun() {
                break found;
            }
        };
        stdout(Command::new("sh").args(["-c", &format!("kill -INT {}", rehearsal.0.id())]));
        // A server of its own shares this pipe, so the read ends only once that has gone too.
        let said = std::io::read_to_string(rehearsal.0.stderr.take().unwrap()).unwrap();
        assert_eq!((rehearsal.0.wait().unwrap().code(), &*said), (Some(130), "the rehearsal was interrupted\n"));
        found
    }
}

fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success() && stderr.is_empty(), "{command:?}: {status}\n{stdout}\n{stderr}");
    stdout
}

fn answers(report: &Value, request: &str, code: &str) -> u64 {
    let rows = report["answers"].as_array().unwrap().iter();
    rows.filter(|row| row["request"] == request && row["code"] == code).map(|row| row["count"].as_u64().unwrap()).sum()
}

/// Sold, held and available.
fn counts(item: &Value) -> Value {
    json!([item["sold"], item["held"], item["available"]])
}

#[test]
fn alone_it_sells_exactly_the_618_stock_and_leaves_nothing_behind() {
    let desk = Desk::new();
    let report = desk.json("rehearse --buyers 3000 --connections 32 --seed 1");
    assert_eq!((&report["passed"], &report["sale"]), (&json!(true), &json!("618")));
    assert_eq!(report["outcomes"], json!({"ordered": 1010, "sold_out": 1990}));
    assert_eq!([&report["orders"], &report["audit"]["orders"], &report["failed_requests"]], [1010, 1010, 0]);
    for (item, stock) in report["items"].as_array().unwrap().iter().zip([1000, 10]) {
        assert_eq!(item["sold"].as_u64().unwrap() + item["held"].as_u64().unwrap(), stock);
    }
    assert_eq!(report["server_peak_memory_bytes"].as_u64() > Some(1 << 20), cfg!(target_os = "linux"));
    assert!(desk.temporary_folders().is_empty());
}

#[test]
fn the_environment_reaches_neither_its_server_nor_its_aim() {
    let desk = Desk::with_mugs(3);
    let mut command = desk.command("rehearse --sale-file sale.json --buyers 10");
    command.env("DOORBUSTER_URL", "not a URL").env("DOORBUSTER_QUEUE_SIZE", "0").env("DOORBUSTER_ADMIN_KEY", "short");
    let text = stdout(&mut command);
    assert!(text.ends_with("All 10 checks passed: 10 buyers, 3 orders.\n"), "{text}");
}

#[test]
fn every_winner_who_retries_gets_the_same_order() {
    let report = Desk::with_mugs(20).json("rehearse --sale-file sale.json --buyers 100 --retry 100 --pay 100");
    assert_eq!([&report["orders"], &report["winners_retries"], &report["requests"]], [20, 20, 220]);
    assert_eq!([answers(&report, "retry", "held"), answers(&report, "retry", "sold_out")], [20, 80]);
    assert_eq!(counts(&report["items"][0]), json!([20, 0, 0]));
}

#[test]
fn cancelled_units_go_to_later_buyers() {
    let report = Desk::with_mugs(1).json("rehearse --sale-file sale.json --buyers 30 --connections 1 --cancel 100");
    assert_eq!((&report["orders"], answers(&report, "cancel", "cancelled")), (&json!(30), 30));
    assert_eq!(counts(&report["items"][0]), json!([0, 0, 1]));
}

#[test]
fn winners_who_walk_away_leave_their_units_held() {
    let report = Desk::with_mugs(20).json("rehearse --sale-file sale.json --buyers 50 --retry 0 --walk-away 100");
    assert_eq!((&report["requests"], counts(&report["items"][0])), (&json!(50), json!([0, 20, 0])));
}

#[test]
fn a_seed_repeats_what_the_buyers_do() {
    let items = json!([{"sku": "mug", "price": 500, "stock": null}, {"sku": "coupon", "price": 0, "stock": null}]);
    let desk = Desk::with_sale(None, &items);
    let play = |seed| {
        let shares = "--retry 30 --pay 40 --cancel 30";
        desk.json(&format!("rehearse --sale-file sale.json --buyers 200 {shares} --seed {seed}"))
    };
    let [first, again, other] = [7, 7, 8].map(play);
    assert_eq!((&first["answers"], &first["items"]), (&again["answers"], &again["items"]));
    assert_ne!(first["answers"], other["answers"]);
    assert_eq!(first["orders"], 200);
    assert_eq!(first["items"][1]["sold"], first["items"][1]["wanted_by"]);
}

#[test]
fn a_schedule_sends_every_buyer_at_their_planned_time() {
    let report = Desk::with_mugs(5).json("rehearse --sale-file sale.json --buyers 40 --seconds 0.2 --curve steady");
    assert_eq!(report["outcomes"], json!({"ordered": 5, "sold_out": 35}));
    let (slot_ms, slots) = (report["timeline"]["slot_ms"].as_u64().unwrap(), &report["timeline"]["slots"]);
    let last_due = slots.as_array().unwrap().iter().rposition(|slot| slot["arrived"] != 0).unwrap();
    assert_eq!(last_due as u64, 195 / slot_ms);
}

#[test]
fn the_page_is_self_contained_and_escapes_the_sellers_text() {
    let desk = Desk::with_sale(Some(1), &json!([{"sku": "<script>alert(1)</script>", "price": 500, "stock": 5}]));
    desk.json("rehearse --sale-file sale.json --buyers 50 --html report.html");
    let page = fs::read_to_string(desk.0.path().join("report.html")).unwrap();
    assert_eq!(page.matches("<svg").count(), 4);
    for wanted in ["All 10 checks passed", "Mugs &#60;b&#62;&#38; more", "&#60;script&#62;alert(1)"] {
        assert!(page.contains(wanted), "{wanted}");
    }
    for unwanted in ["<script", "<b>", "src=", "href=", "url(", "NaN"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn on_a_running_server_it_plays_a_copy_and_ends_it() {
    let desk = Desk::with_mugs(20);
    let (_server, url) = desk.serve();
    let show = |id: &str| desk.json(&format!("sale show {id} --url {url}"));
    let before = show("drop");
    let report = desk.json(&format!("rehearse --url {url} --url {url}/ --sale drop --buyers 200 --retry 50 --pay 100"));
    assert_eq!(report["outcomes"], json!({"ordered": 20, "sold_out": 180}));
    assert_eq!((&report["copy_of"], &report["server_peak_memory_bytes"]), (&json!("drop"), &Value::Null));
    assert_eq!(desk.json(&format!("sale list --url {url}")), json!([before]));

    let copy = show(report["sale"].as_str().unwrap());
    let terms = ["status", "rehearsal", "per_buyer_limit", "hold_seconds"].map(|term| &copy[term]);
    assert_eq!(json!(terms), json!(["ended", true, 2, 7200]));
    assert_eq!(
        copy["items"],
        json!([{"sku": "mug", "price": 500, "stock": 20, "available": 0, "held": 0, "sold": 20}])
    );
}

#[test]
fn a_wrong_secret_sale_or_node_is_one_clear_error() {
    let (desk, elsewhere) = (Desk::with_mugs(20), Desk::with_mugs(20));
    let ((_server, url), (_other_server, other_url)) = (desk.serve(), elsewhere.serve());
    let wrong = "x".repeat(32);
    for (options, message) in [
        ("--sale nope".to_owned(), "cannot read the sale nope: the server answered not_found"),
        (format!("--sale drop --admin-key {wrong}"), "the server answered unauthorized"),
        (format!("--sale drop --token-secret {wrong}"), "refuses the buyers' tokens"),
        (format!("--sale drop --url {other_url}"), "all nodes must share one ledger"),
    ] {
        let error = desk.error(&format!("rehearse --buyers 10 --url {url} {options}"));
        assert!(error.contains(message), "{options}: {error}");
    }
    let audit = desk.json("audit");
    let copies = audit["sales"].as_array().unwrap().iter().filter(|sale| sale["sale"] != "drop");
    let show = |copy: &Value| desk.json(&format!("sale show {} --url {url}", copy["sale"].as_str().unwrap()));
    assert_eq!(copies.map(|copy| show(copy)["status"].take()).collect::<Vec<_>>(), ["ended", "ended"]);
}

#[test]
fn a_sale_that_its_server_refuses_leaves_nothing_behind() {
    let desk = Desk::with_sale(Some(1), &json!([]));
    assert!(desk.error("rehearse --sale-file sale.json --buyers 10").contains("a sale has 1 to 1000 items"));
    assert!(desk.temporary_folders().is_empty());
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_its_server_and_removes_the_folder() {
    let desk = Desk::new();
    desk.interrupt("--seed 1", || desk.sale_with_orders(desk.temporary_folders().first()?));
    assert!(desk.temporary_folders().is_empty());
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_copy() {
    let desk = Desk::with_mugs(20);
    let (_server, url) = desk.serve();
    let copy =
        desk.interrupt(&format!("--url {url} --sale drop"), || desk.sale_with_orders("doorbuster-data".as_ref()));
    assert_eq!(desk.json(&format!("sale show {copy} --url {url}"))["status"], "ended");
}

#[test]
fn bad_options_are_named_with_their_limits() {
    let desk = Desk::new();
    for (options, message) in [
        ("--buyers 0", "from 1 to 100000000"),
        ("--connections 10001", "from 1 to 10000"),
        ("--seconds NaN", "from 0.1 to 3600"),
        ("--curve ramp", "--seconds"),
        ("--seconds 1 --curve wave", "spike, ramp, steady"),
        ("--retry 101", "from 0 to 100"),
        ("--cancel 0.5", "a whole number"),
        ("--pay 70 --cancel 40", "must add up to 100, not 110"),
        ("--sale 618", "--url"),
        ("--url http://127.0.0.1:0", "--sale"),
        ("--url localhost:0 --sale 618", "must be an address such as"),
        ("--url http://127.0.0.1:0 --sale 618", "holds no admin_key"),
        ("--url http://127.0.0.1:0 --sale 618 --sale-file sale.json", "cannot be used with"),
        ("--sale-file missing.toml", "missing.toml"),
        ("--html missing/report.html", "a folder that exists"),
    ] {
        let error = desk.error(&format!("rehearse {options}"));
        assert!(error.contains(message), "{options}: {error}");
    }
}

/// By chance the scripts win 10 of the 200 units; more than 40 is rarer than once in 10^12 runs.
#[test]
fn scripts_that_come_first_take_a_plain_sale_and_only_their_share_of_a_waiting_room() {
    let (desk, crowd) = (Desk::with_mugs(200), "rehearse --sale-file sale.json --buyers 2000 --connections 8");
    let fair = desk.json(&format!("{crowd} --scripts 5 --waiting-room"));
    let plain = Desk::with_mugs(10).json(&format!("{crowd} --scripts 1"));

    assert_eq!(json!([fair["passed"], fair["orders"], fair["scripts"]["percent_of_buyers"]]), json!([true, 200, 5.0]));
    assert!(fair["scripts"]["orders"].as_u64().unwrap() <= 40, "{}", fair["scripts"]);
    assert!(fair["requests"].as_u64().unwrap() >= 2 * (1900 + 100 * 100));
    assert_eq!(plain["scripts"]["percent_of_orders"], 100.0);
}
