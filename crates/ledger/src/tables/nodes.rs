//! The nodes that share a ledger: their ids, and which of them runs the jobs. Both are leases, renewed by heartbeat.

use doorbuster_core::Moment;

use super::sales;
use crate::{
    Fault,
    sql::{Columns, Link, Table, values},
};

const NODES: Table = Table {
    name: "nodes",
    columns: &["id", "holder", "seen_at", "runs_jobs", "admin_key_print", "token_secret_print"],
    key: "id",
    changeable: &["holder", "seen_at", "runs_jobs", "admin_key_print", "token_secret_print"],
};

/// Id 0 is an embedded ledger's one node, unless it has a broker.
const NODE_ID_MAX: i64 = 1023;
pub const NODE_LEASE_MS: i64 = 10_000;
const JOBS_LEASE_MS: i64 = 2_500;

/// One running process.
#[derive(Clone, Debug)]
pub struct Member {
    /// Random, and new at each start. A node that has left is stored with 0.
    pub holder: i64,
    pub can_run_jobs: bool,
    /// One-way prints of the secrets, by which nodes find out that they differ.
    pub admin_key_print: String,
    /// That of the secret which the node signs with, then after a space that of any other which it honours.
    pub token_secret_print: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leases {
    pub node_id: u16,
    pub runs_jobs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exclusion {
    #[error(
        "this node's {0} differs from that of a node already on this ledger; give every node the same one (a \
         node that was killed counts for 10 s more)"
    )]
    SecretDiffers(&'static str),
    #[error("this ledger already has 1023 running nodes, which is the limit")]
    NoFreeId,
}

struct Node {
    id: i64,
    holder: i64,
    seen_at: Moment,
    runs_jobs: bool,
    admin_key_print: String,
    token_secret_print: String,
}

/// Stores `candidate` unless the ledger has an id.
pub(crate) async fn identity(link: &mut Link, candidate: &str) -> Result<String, Fault> {
    let stored = link.all("SELECT id FROM ledger_identity", values![], |row| row.next()).await?.pop();
    if stored.is_none() {
        link.run("INSERT INTO ledger_identity (only_row, id) VALUES (1, ?)", values![candidate]).await?;
    }
    Ok(stored.unwrap_or_else(|| candidate.to_owned()))
}

pub(crate) async fn heartbeat(link: &mut Link, me: &Member) -> Result<Result<Leases, Exclusion>, Fault> {
    link.one("SELECT only_row FROM ledger_identity {FOR_UPDATE}", values![], |row| row.next::<i64>()).await?;
    let now = sales::now(link).await?;
    // A time in the future counts as far away too, or a clock that stepped back would prolong a dead node's lease.
    let condition = "seen_at BETWEEN ? AND ? OR holder = ?";
    let window = values![now.millis() - NODE_LEASE_MS, now.millis() + NODE_LEASE_MS, me.holder];
    let nodes = link.all(&NODES.select(condition), window, read).await?;
    let (mine, others): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|node| node.holder == me.holder);

    if let Some(secret) = differing_secret(&others, me) {
        return Ok(Err(Exclusion::SecretDiffers(secret)));
    }
    let id = match mine.first() {
        Some(node) => node.id,
        None => longest_unused_id(link).await?,
    };
    if others.iter().any(|other| other.id == id) {
        return Ok(Err(Exclusion::NoFreeId));
    }
    let holds_jobs = |node: &Node| node.runs_jobs && (now.millis() - node.seen_at.millis()).abs() < JOBS_LEASE_MS;
    let runs_jobs = me.can_run_jobs && !others.iter().any(holds_jobs);
    link.upsert(&NODES, values![id, me.holder, now, runs_jobs, &me.admin_key_print, &me.token_secret_print]).await?;
    Ok(Ok(Leases { node_id: u16::try_from(id).map_err(Fault::rejected)?, runs_jobs }))
}

/// The next id in turn for an embedded ledger's node. It needs no lease, so `seen_at` only counts the turns.
pub(crate) async fn next_embedded_id(link: &mut Link) -> Result<u16, Fault> {
    let id = longest_unused_id(link).await?;
    let last_turn = link.one("SELECT MAX(seen_at) FROM nodes", values![], |row| row.optional::<i64>()).await?;
    link.upsert(&NODES, values![id, 0_i64, last_turn.unwrap_or(0) + 1, false, "", ""]).await?;
    u16::try_from(id).map_err(Fault::rejected)
}

/// Whether the nodes that were running when the ledger last heard of any have other secrets. After an outage their
/// leases have lapsed although they still run, and a newcomer must not get in first and shut them out.
pub(crate) async fn last_seen_differ(link: &mut Link, me: &Member) -> Result<bool, Fault> {
    let condition = "holder <> 0 AND seen_at >= (SELECT MAX(seen_at) FROM nodes) - ?";
    let nodes = link.all(&NODES.select(condition), values![NODE_LEASE_MS], read).await?;
    Ok(differing_secret(&nodes, me).is_some())
}

/// Ends both leases now, so that nobody waits for them to run out.
pub(crate) async fn leave(link: &mut Link, holder: i64) -> Result<(), Fault> {
    let statement = "UPDATE nodes SET seen_at = {NOW} - ?, runs_jobs = 0, holder = 0 WHERE holder = ?";
    link.run(statement, values![2 * NODE_LEASE_MS, holder]).await.map(drop)
}

pub(crate) async fn any_running(link: &mut Link) -> Result<bool, Fault> {
    let statement = "SELECT COUNT(*) FROM nodes WHERE seen_at >= {NOW} - ?";
    link.one(statement, values![NODE_LEASE_MS], |row| row.next()).await
}

fn differing_secret(others: &[Node], me: &Member) -> Option<&'static str> {
    if others.iter().any(|other| !honour_each_other(&other.token_secret_print, &me.token_secret_print)) {
        return Some("token_secret");
    }
    others.iter().any(|other| other.admin_key_print != me.admin_key_print).then_some("admin_key")
}

fn honour_each_other(one: &str, other: &str) -> bool {
    let honours = |prints: &str, signer: &str| prints.split(' ').any(|print| signer.split(' ').next() == Some(print));
    honours(one, other) && honours(other, one)
}

/// A node that is cut off from the ledger goes on using its id, so ids are reused as late as possible.
async fn longest_unused_id(link: &mut Link) -> Result<i64, Fault> {
    match link.one("SELECT COUNT(*) FROM nodes", values![], |row| row.next::<i64>()).await? {
        used if used < NODE_ID_MAX => Ok(used + 1),
        _ => link.one("SELECT id FROM nodes ORDER BY seen_at LIMIT 1", values![], |row| row.next()).await,
    }
}

fn read(row: &mut Columns<'_>) -> Result<Node, Fault> {
    Ok(Node {
        id: row.next()?,
        holder: row.next()?,
        seen_at: row.next()?,
        runs_jobs: row.next()?,
        admin_key_print: row.next()?,
        token_secret_print: row.next()?,
    })
}
