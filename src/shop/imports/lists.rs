//! Imports entries into an allow list or a deny list: a row is a buyer or an address.

use bytes::Bytes;
use doorbuster_core::{ListEntry, ListMember, ListName, Moment};
use foldhash::HashMap;

use super::ImportReport;
use crate::{
    engine::Engine,
    shop::{
        off_thread,
        sheet::{self, Column, ImportError, ReadOptions, Row},
    },
};

const ROWS_MAX: usize = 1_000_000;

const BUYER: Column = Column::optional(&[
    "buyer",
    "buyer id",
    "user id",
    "customer id",
    "买家",
    "买家ID",
    "用户ID",
    "用户编号",
    "会员号",
]);
const ADDRESS: Column = Column::optional(&["address", "ip", "ip address", "IP地址"]);
const EXPIRES_AT: Column = Column::optional(&["expires_at", "expires", "到期时间", "过期时间"]);
const NOTE: Column = Column::optional(&["note", "reason", "备注", "原因"]);
const COLUMNS: &[Column] = &[BUYER, ADDRESS, EXPIRES_AT, NOTE];

pub async fn import_list(
    engine: &Engine,
    list: ListName,
    file: Bytes,
    options: &ReadOptions,
) -> Result<ImportReport, ImportError> {
    let (now, mut rows_by_member) = (engine.now(), HashMap::default());
    let mut table =
        sheet::read(file, options, COLUMNS, ROWS_MAX, move |row| parse(row, now, &mut rows_by_member)).await?;
    let rows = std::mem::take(&mut table.rows);
    let mut entries: Vec<_> = off_thread(|| rows.into_iter().filter_map(|(_, entry)| entry).collect()).await;
    let report = ImportReport::of(&table, options, entries.iter());
    engine.check_list_room(entries.len())?;
    if !options.preview && !entries.is_empty() {
        let sorted = off_thread(|| {
            // In the order of the ledger's keys, a transaction touches few pages.
            entries.sort_unstable_by(|a, b| a.member.cmp(&b.member));
            entries
        });
        engine.import_list(engine.ledger().begin_edition(rand::random()).await?, list, sorted.await).await?;
    }
    Ok(report)
}

/// `Some(None)` for a row that only repeats an earlier one, as lists drawn from logs do.
fn parse(
    row: &mut Row<'_>,
    now: Moment,
    earlier: &mut HashMap<ListMember, (usize, Option<Moment>)>,
) -> Option<Option<ListEntry>> {
    let (buyer, address) = (row.optional(&BUYER, |cell| cell.id()), row.optional(&ADDRESS, |cell| cell.text()));
    let expires_at = row
        .optional(&EXPIRES_AT, |cell| Some(cell.moment()?).filter(|end| *end > now).ok_or("is in the past".to_owned()));
    let note = row.optional(&NOTE, |cell| cell.text());
    let member = match (buyer?, address?) {
        (Some(buyer), None) => ListMember::Buyer(buyer),
        (None, Some(range)) => ListMember::Address(range),
        _ => return row.refuse(&BUYER, "a row must have either a buyer or an address"),
    };
    let entry = ListEntry { member: member.clone(), expires_at: expires_at?, note: note? };
    match *earlier.entry(member).or_insert((row.number(), entry.expires_at)) {
        (first, _) if first == row.number() => Some(Some(entry)),
        (_, end) if end == entry.expires_at => Some(None),
        (first, _) => row.refuse(&EXPIRES_AT, format!("differs from row {first}, which has the same member")),
    }
}
