//! Finds a file's header, and hands each row under it to a parser that asks for cells by column.

use std::{collections::BTreeMap, ops::ControlFlow};

use bytes::Bytes;
use doorbuster_core::Refusal;
use unicode_normalization::UnicodeNormalization;

use super::{Cell, Flaw, Flaws, ImportError, ReadOptions, bad_file, cell::Content, source::Source};
use crate::shop::off_thread;

/// Rows that are not blank, above the header.
const TITLE_ROWS_MAX: usize = 50;
const SHOWN_CHARS_MAX: usize = 60;

/// A header matches one of its names whatever its case, width, spaces and punctuation.
pub struct Column {
    /// The first is the one that exports and messages use.
    pub names: &'static [&'static str],
    /// Whether the header must have it.
    pub is_required: bool,
}

impl Column {
    pub const fn required(names: &'static [&'static str]) -> Self {
        Self { names, is_required: true }
    }

    pub const fn optional(names: &'static [&'static str]) -> Self {
        Self { names, is_required: false }
    }

    pub const fn name(&self) -> &'static str {
        self.names[0]
    }
}

pub struct Table<T> {
    /// Each after its number.
    pub rows: Vec<(usize, T)>,
    /// The format that was found, for people.
    pub read_as: String,
    pub ignored_columns: Vec<String>,
    header: Header,
}

#[derive(Default)]
struct Header {
    row: usize,
    titles: Vec<String>,
    positions: BTreeMap<&'static str, usize>,
    /// A title that names a column which an earlier one names too.
    repeated: Option<(usize, usize)>,
}

pub struct Row<'a> {
    number: usize,
    cells: &'a [Content<'a>],
    header: &'a Header,
    options: &'a ReadOptions,
    flaws: &'a mut Flaws,
}

impl<T> Table<T> {
    pub fn has(&self, column: &Column) -> bool {
        self.header.positions.contains_key(column.name())
    }

    /// For what is found wrong after the file has been read.
    pub fn flaw(&self, row: usize, column: &Column, reason: impl Into<String>) -> Flaw {
        self.header.flaw(row, column, reason.into())
    }
}

impl Row<'_> {
    pub fn number(&self) -> usize {
        self.number
    }

    pub fn options(&self) -> &ReadOptions {
        self.options
    }

    /// `None` if the cell is empty or wrong, which is then among the file's errors.
    pub fn required<T>(&mut self, column: &Column, parse: impl FnOnce(&Cell<'_>) -> Result<T, String>) -> Option<T> {
        self.optional(column, parse)?.or_else(|| self.refuse(column, "is empty"))
    }

    /// `None` if the cell is wrong, and `Some(None)` if it is empty or the file has no such column.
    pub fn optional<T>(
        &mut self,
        column: &Column,
        parse: impl FnOnce(&Cell<'_>) -> Result<T, String>,
    ) -> Option<Option<T>> {
        let content = self.header.positions.get(column.name()).and_then(|position| self.cells.get(*position));
        let Some(content) = content.filter(|content| !content.is_empty()) else { return Some(None) };
        let parsed = match content {
            Content::Error(_) => Err("is the error of a formula".to_owned()),
            _ => parse(&Cell { content, options: self.options }),
        };
        parsed.map_or_else(
            |reason| self.refuse(column, format!("{:?} {reason}", cut(content))),
            |value| Some(Some(value)),
        )
    }

    /// Adds to the file's errors, and gives `None`.
    pub fn refuse<T>(&mut self, column: &Column, reason: impl Into<String>) -> Option<T> {
        self.flaws.add(self.header.flaw(self.number, column, reason.into()));
        None
    }
}

/// `parse` gives `None` for a row with an error. It should ask for every cell first, so that all errors are reported.
pub async fn read<T: Send + 'static>(
    file: Bytes,
    options: &ReadOptions,
    columns: &'static [Column],
    rows_max: usize,
    mut parse: impl FnMut(&mut Row<'_>) -> Option<T> + Send + 'static,
) -> Result<Table<T>, ImportError> {
    let options = options.clone();
    off_thread(move || {
        let mut source = Source::open(&file, &options, |line| mentions(line, columns))?;
        let (sheet, header) = find_header(&mut source, &options, columns)?;
        let (mut rows, mut flaws, mut count) = (Vec::new(), Flaws::default(), 0);
        source.walk(&sheet, &mut |number, cells| {
            // Files that were joined repeat their header.
            let is_header =
                cells.iter().map(Content::shown).take(header.titles.len()).eq(header.titles.iter().map(String::as_str));
            if number <= header.row || is_header {
                return ControlFlow::Continue(());
            }
            count += 1;
            // A workbook's cells cannot slip into the next column, so there it is only a note in the margin.
            match cells.iter().skip(header.titles.len()).find(|cell| sheet.is_empty() && !cell.is_empty()) {
                Some(stray) => {
                    let reason = format!(
                        "has {:?} past the last column: put quotes round a cell that holds the delimiter",
                        cut(stray)
                    );
                    flaws.add(Flaw { row: number, column: None, reason });
                }
                None => {
                    let mut row = Row { number, cells, header: &header, options: &options, flaws: &mut flaws };
                    rows.extend(parse(&mut row).map(|parsed| (number, parsed)));
                }
            }
            if count > rows_max { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if count > rows_max {
            return Err(bad_file(format!("has more rows than the limit of {rows_max}: split it")).into());
        }
        flaws.into_result()?;
        let is_ignored = |(position, title): &(usize, &String)| {
            !title.is_empty() && !header.positions.values().any(|used| used == position)
        };
        let ignored_columns =
            header.titles.iter().enumerate().filter(is_ignored).map(|(_, title)| title.clone()).collect();
        Ok(Table { rows, read_as: source.describe(&sheet), ignored_columns, header })
    })
    .await
}

/// The first row that names every required column, on the one sheet that has such a row.
fn find_header(
    source: &mut Source<'_>,
    options: &ReadOptions,
    columns: &[Column],
) -> Result<(String, Header), Refusal> {
    let mut sheets = source.sheets();
    if let Some(wanted) = &options.sheet {
        let reason = format!("is not among the file's sheets, which are {sheets:?}");
        sheets = vec![sheets.into_iter().find(|sheet| sheet == wanted).ok_or(Refusal::invalid("sheet", reason))?];
    }
    let (mut found, mut nearest) = (Vec::new(), (String::new(), Header::default()));
    for sheet in sheets {
        let mut rows_seen = 0;
        source.walk(&sheet, &mut |number, cells| {
            let header = Header::of(number, cells, columns);
            if header.lacks(columns).is_empty() && !header.positions.is_empty() {
                found.push((sheet.clone(), header));
                return ControlFlow::Break(());
            }
            if nearest.1.row == 0 || header.positions.len() > nearest.1.positions.len() {
                nearest = (sheet.clone(), header);
            }
            rows_seen += 1;
            if rows_seen > TITLE_ROWS_MAX { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
    }
    match (found.pop(), found.pop()) {
        (Some((one, _)), Some((other, _))) => {
            Err(bad_file(format!("has the columns on both {other:?} and {one:?}: set `sheet`")))
        }
        (Some((_, Header { repeated: Some((one, other)), titles, row, .. })), _) => Err(bad_file(format!(
            "row {row} has {:?} and {:?}, which mean the same: remove one",
            titles[one], titles[other]
        ))),
        (Some(only), _) => Ok(only),
        _ if nearest.1.row == 0 => Err(bad_file("is empty")),
        _ => {
            let (sheet, header) = nearest;
            let all: Vec<_> = columns.iter().map(Column::name).collect();
            let lacking = Some(header.lacks(columns)).filter(|lacking| !lacking.is_empty()).unwrap_or(all);
            Err(bad_file(format!(
                "has no header with the column {}; read as {}, row {} has {:?}",
                lacking.join(", "),
                source.describe(&sheet),
                header.row,
                &header.titles[..header.titles.len().min(20)],
            )))
        }
    }
}

impl Header {
    fn of(row: usize, cells: &[Content<'_>], columns: &[Column]) -> Self {
        let mut header = Self { row, titles: cells.iter().map(cut).collect(), ..Self::default() };
        for (position, title) in header.titles.iter().map(|title| simplified(title)).enumerate() {
            let column = columns.iter().find(|column| column.names.iter().any(|name| simplified(name) == title));
            if let Some(earlier) = column.and_then(|column| header.positions.insert(column.name(), position)) {
                header.repeated = Some((earlier, position));
            }
        }
        header
    }

    fn lacks(&self, columns: &[Column]) -> Vec<&'static str> {
        let required = columns.iter().filter(|column| column.is_required).map(Column::name);
        required.filter(|name| !self.positions.contains_key(name)).collect()
    }

    fn flaw(&self, row: usize, column: &Column, reason: String) -> Flaw {
        let title = self.positions.get(column.name()).map_or(column.name(), |position| &self.titles[*position]);
        Flaw { row, column: Some(title.to_owned()), reason }
    }
}

/// Whether the line names every required column, whichever delimiter divides its cells.
fn mentions(line: &str, columns: &[Column]) -> bool {
    let cells: Vec<_> = line.split([',', ';', '\t', '|']).map(simplified).collect();
    let is_named = |column: &Column| column.names.iter().any(|name| cells.contains(&simplified(name)));
    columns.iter().any(is_named) && columns.iter().filter(|column| column.is_required).all(is_named)
}

fn simplified(title: &str) -> String {
    title.nfkc().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn cut(content: &Content<'_>) -> String {
    content.shown().chars().take(SHOWN_CHARS_MAX).collect()
}
