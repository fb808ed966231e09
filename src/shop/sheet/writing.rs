//! Writes rows as CSV or as xlsx, a page at a time, so that memory does not grow with their number.

use std::{
    fs::File,
    io::{Read, Seek},
    pin::pin,
};

use bytes::Bytes;
use doorbuster_core::{Currency, Moment, Money};
use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use rust_xlsxwriter::{Format as Style, Workbook, Worksheet, XlsxError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Zone, quoting};
use crate::{engine::Failure, shop::off_thread};

/// Without it, Excel reads UTF-8 as the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel's limit. Further rows go on a new sheet.
const ROWS_PER_SHEET: u32 = 1_048_576;
/// A spreadsheet keeps 15 digits of a number.
const EXACT_MAX: i64 = 999_999_999_999_999;
const COLUMN_WIDTH: u8 = 22;
const CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Csv,
    Xlsx,
}

pub enum Value {
    Empty,
    /// It stays text in a spreadsheet, be it a long id or a formula.
    Text(String),
    Whole(i64),
    /// In major units.
    Money(Money, Currency),
    /// As RFC 3339 text, since a spreadsheet's own times have no zone.
    Time(Moment),
}

impl Value {
    pub fn text(text: &impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn optional(text: Option<&impl ToString>) -> Self {
        text.map_or(Self::Empty, Self::text)
    }

    fn into_text(self, zone: Option<&Zone>) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => text,
            Self::Whole(number) => number.to_string(),
            Self::Money(money, currency) => currency.major_units(money),
            Self::Time(moment) => zone.map_or_else(|| moment.to_string(), |zone| zone.show(moment)),
        }
    }
}

/// The file's bytes. A failure on the first page, or anywhere in a workbook, comes before any of them.
pub async fn write<T: Send + 'static>(
    format: Format,
    zone: Option<Zone>,
    header: Vec<&'static str>,
    pages: impl Stream<Item = Result<Vec<T>, Failure>> + Send + 'static,
    cells: fn(&T) -> Vec<Value>,
) -> Result<BoxStream<'static, Result<Bytes, Failure>>, Failure> {
    if format == Format::Xlsx {
        let (mut book, mut pages) = (Book::new(header, zone).map_err(unwritten)?, pin!(pages));
        while let Some(page) = pages.try_next().await? {
            let added = off_thread(move || page.iter().try_for_each(|row| book.add(cells(row))).map(|()| book));
            book = added.await.map_err(unwritten)?;
        }
        return Ok(stream::try_unfold(off_thread(|| book.finish()).await.map_err(unwritten)?, next_chunk).boxed());
    }
    let encode = move |page: Vec<T>| {
        let zone = zone.clone();
        off_thread(move || csv_of(page.iter().map(cells), zone.as_ref()).map_err(unwritten))
    };
    let mut chunks = pages.and_then(encode).boxed();
    let first = chunks.try_next().await?.unwrap_or_default();
    let start = [format!("{BYTE_ORDER_MARK}{}\r\n", header.join(",")).into(), first];
    Ok(stream::iter(start).map(Ok).chain(chunks).boxed())
}

/// Every cell is in quotes, so that a spreadsheet which splits at semicolons or tabs finds no formula after one.
fn csv_of(rows: impl Iterator<Item = Vec<Value>>, zone: Option<&Zone>) -> anyhow::Result<Bytes> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|value| match value {
            Value::Text(text) => quoting::quote(text),
            _ => value.into_text(zone),
        }))?;
    }
    Ok(writer.into_inner()?.into())
}

/// Its rows are in temporary files.
struct Book {
    workbook: Workbook,
    header: Vec<&'static str>,
    zone: Option<Zone>,
    next_row: u32,
    /// By the number of decimals.
    money_styles: [Style; 5],
    text_style: Style,
}

impl Book {
    fn new(header: Vec<&'static str>, zone: Option<Zone>) -> Result<Self, XlsxError> {
        let money_styles = ["0", "0.0", "0.00", "0.000", "0.0000"].map(|code| Style::new().set_num_format(code));
        let text_style = Style::new().set_num_format("@");
        let mut book = Self { workbook: Workbook::new(), header, zone, next_row: 0, money_styles, text_style };
        book.begin_sheet()?;
        Ok(book)
    }

    fn begin_sheet(&mut self) -> Result<(), XlsxError> {
        let sheet = self.workbook.add_worksheet_with_constant_memory()?;
        sheet.set_freeze_panes(1, 0)?.set_column_range_width(0, self.header.len() as u16 - 1, COLUMN_WIDTH)?;
        sheet.write_row_with_format(0, 0, self.header.iter().copied(), &Style::new().set_bold())?;
        self.next_row = 1;
        Ok(())
    }

    fn add(&mut self, cells: Vec<Value>) -> Result<(), XlsxError> {
        if self.next_row == ROWS_PER_SHEET {
            self.begin_sheet()?;
        }
        let sheet: &mut Worksheet = self.workbook.worksheets_mut().last_mut().expect("a book begins with a sheet");
        for (column, value) in (0..).zip(cells) {
            match value {
                Value::Empty => continue,
                Value::Whole(number) if number.abs() <= EXACT_MAX => {
                    sheet.write_number(self.next_row, column, number as f64)
                }
                Value::Money(money, currency) if money.get() <= EXACT_MAX => {
                    let major = money.get() as f64 / 10_f64.powi(currency.exponent().into());
                    sheet.write_number_with_format(
                        self.next_row,
                        column,
                        major,
                        &self.money_styles[usize::from(currency.exponent())],
                    )
                }
                _ => {
                    let text = value.into_text(self.zone.as_ref());
                    // A cell of text needs no quoting, unless an import would take its own apostrophe for one.
                    let text = if quoting::unquote(&text) == text { text } else { quoting::quote(text) };
                    sheet.write_string_with_format(self.next_row, column, text, &self.text_style)
                }
            }?;
        }
        self.next_row += 1;
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<File> {
        let mut file = tempfile::tempfile()?;
        self.workbook.save_to_writer(&mut file)?;
        file.rewind()?;
        Ok(file)
    }
}

async fn next_chunk(file: File) -> Result<Option<(Bytes, File)>, Failure> {
    off_thread(|| {
        let mut chunk = Vec::new();
        let size = (&file).take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(unwritten)?;
        Ok((size > 0).then(|| (chunk.into(), file)))
    })
    .await
}

fn unwritten(error: impl std::fmt::Display) -> Failure {
    tracing::error!(%error, "cannot write an export");
    Failure::Internal
}
