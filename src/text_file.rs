//! Reads the text files that users bring: settings, sales and saved draws.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, ensure};

pub fn read(path: &Path) -> anyhow::Result<String> {
    read_at_most(path, 1)
}

/// UTF-8, or UTF-16 with a byte order mark, as Windows saves it.
pub fn read_at_most(path: &Path, mebibytes: u64) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((mebibytes << 20) + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= mebibytes << 20, "{} is larger than the limit of {mebibytes} MiB", path.display());
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed && !text.contains('\0'), "{} is not UTF-8: save it with that encoding", path.display());
    Ok(text.into_owned())
}

pub fn read_toml(path: &Path) -> anyhow::Result<toml::Table> {
    let text = read(path)?;
    // The parser's own report quotes the line, which may hold a secret.
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("{}, line {}: {}", path.display(), before.matches('\n').count() + 1, error.message())
    })
}
