//! Products' images, each named for its content and never changed.

use crate::{
    Fault, Ledger,
    ledger::{in_transaction, on_link},
    sql::{Link, Table, list, values},
};

pub(super) const IMAGES: Table =
    Table { name: "images", columns: &["name", "part", "base64"], key: "name, part", changeable: &[] };

const PART_BYTES: usize = 8192;

impl Ledger {
    /// Saving an image again changes nothing.
    pub async fn save_image(&self, name: String, base64: String) -> Result<(), Fault> {
        let image = (name, base64);
        in_transaction!(self, image, |link| {
            let (name, base64) = image;
            if !among(link, std::slice::from_ref(name)).await?.is_empty() {
                return Ok(());
            }
            let parts = base64.as_bytes().chunks(PART_BYTES).map(str::from_utf8);
            let parts: Vec<_> = parts.collect::<Result<_, _>>().map_err(Fault::rejected)?;
            let cells = parts.into_iter().enumerate().flat_map(|(number, part)| values![name, number, part]);
            link.insert(&IMAGES, cells.collect()).await
        })
    }

    /// In base64, and empty if there is no such image.
    pub async fn image(&self, name: String) -> Result<String, Fault> {
        on_link!(self, Read, |link| {
            let statement = "SELECT base64 FROM images WHERE name = ? ORDER BY part";
            Ok(link.all(statement, values![&name], |row| row.next::<String>()).await?.concat())
        })
    }

    /// Those of up to some thousands of names that are stored.
    pub async fn images_among(&self, names: Vec<String>) -> Result<Vec<String>, Fault> {
        on_link!(self, Read, |link| among(link, &names).await)
    }
}

async fn among(link: &mut Link, names: &[String]) -> Result<Vec<String>, Fault> {
    link.all("SELECT name FROM images WHERE name IN ? AND part = 0", vec![list(names)], |row| row.next()).await
}
