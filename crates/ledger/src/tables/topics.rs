//! A version for each kind of record that nodes keep in memory, so that one poll shows whether any has changed.

use strum::{EnumCount, EnumString, IntoStaticStr};

use crate::{
    Fault,
    sql::{Link, Table, values},
};

pub(super) const TOPICS: Table = Table { name: "topics", columns: &["name", "version"], key: "name", changeable: &[] };

/// No sale's id starts with `#`, so both can come back from one statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumString, IntoStaticStr)]
pub enum Topic {
    #[strum(serialize = "#lists")]
    Lists,
    #[strum(serialize = "#operator_keys")]
    OperatorKeys,
    #[strum(serialize = "#sign_outs")]
    SignOuts,
    #[strum(serialize = "#mails")]
    Mails,
    /// Its version is the position of the feed's last event.
    #[strum(serialize = "#feed")]
    Feed,
    #[strum(serialize = "#webhooks")]
    Webhooks,
    #[strum(serialize = "#products")]
    Products,
    #[strum(serialize = "#providers")]
    Providers,
}

impl Topic {
    pub const COUNT: usize = <Self as EnumCount>::COUNT;
}

/// Gives the topic's next version, and locks it until the commit. Versions therefore commit in order, and a node
/// that reads the rows stamped above the last version that it saw misses none.
pub(crate) async fn advance(link: &mut Link, topic: Topic) -> Result<i64, Fault> {
    advance_by(link, topic, 1).await
}

/// With no steps, it only takes the lock.
pub(crate) async fn advance_by(link: &mut Link, topic: Topic, steps: i64) -> Result<i64, Fault> {
    let name: &str = topic.into();
    if link.run("UPDATE topics SET version = version + ? WHERE name = ?", values![steps, name]).await? == 0 {
        link.insert(&TOPICS, values![name, steps]).await?;
    }
    link.one("SELECT version FROM topics WHERE name = ?", values![name], |row| row.next()).await
}
