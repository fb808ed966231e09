//! Opens a file as CSV or as xlsx, and walks its rows.

use std::{
    borrow::Cow,
    io::{self, Cursor, Read},
    ops::ControlFlow,
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use doorbuster_core::Refusal;
use encoding_rs::{BIG5, Encoding, SHIFT_JIS, WINDOWS_1252};

use super::{Delimiter, ReadOptions, bad_file, cell::Content, quoting};

const UNPACKED_BYTES_MAX: u64 = 256 << 20;
const COLUMNS_MAX: usize = 256;
/// How much the libraries are shown of a file, to tell its encoding and its delimiter.
const SAMPLE_BYTES: usize = 64 << 10;
/// With fewer bytes outside ASCII the library takes GBK for Hebrew or Korean, unless it is told to expect Chinese.
const EVIDENCE_BYTES_MIN: usize = 32;
/// Follows the text as a row of its own, unless a quote that is never closed swallows it.
const END_MARK: &str = "\0";

pub(super) enum Source<'a> {
    Csv { text: String, delimiter: u8, encoding: &'static Encoding },
    Workbook(Box<Xlsx<Cursor<&'a [u8]>>>),
}

/// Is given each row that is not blank, after its number.
pub(super) type EachRow<'a> = dyn FnMut(usize, &[Content<'_>]) -> ControlFlow<()> + 'a;

impl<'a> Source<'a> {
    pub fn open(file: &'a [u8], options: &ReadOptions, may_be_header: impl Fn(&str) -> bool) -> Result<Self, Refusal> {
        match file {
            [b'P', b'K', 3, 4, ..] => {
                check_unpacked_size(file)?;
                Ok(Self::Workbook(Box::new(Xlsx::new(Cursor::new(file)).map_err(not_xlsx)?)))
            }
            [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                Err(bad_file("is an old .xls workbook, or one with a password: save it as .xlsx or CSV, with none"))
            }
            _ => {
                let (text, encoding) = decode(file, options)?;
                let delimiter =
                    options.delimiter.map_or_else(|| delimiter_of(&text, may_be_header), |given| given as u8);
                Ok(Self::Csv { text, delimiter, encoding })
            }
        }
    }

    /// The visible ones. A CSV file is one sheet with no name.
    pub fn sheets(&self) -> Vec<String> {
        let Self::Workbook(book) = self else { return vec![String::new()] };
        let sheets = book.sheets_metadata().iter();
        let shown = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        shown.map(|sheet| sheet.name.clone()).collect()
    }

    pub fn describe(&self, sheet: &str) -> String {
        match self {
            Self::Csv { delimiter, encoding, .. } => {
                format!("CSV in {}, with {:?} between cells", encoding.name(), char::from(*delimiter))
            }
            Self::Workbook(_) => format!("sheet {sheet:?} of a workbook"),
        }
    }

    pub fn walk(&mut self, sheet: &str, each: &mut EachRow<'_>) -> Result<(), Refusal> {
        let mut each = |number, cells: &[Content<'_>]| {
            if cells.iter().all(Content::is_empty) { ControlFlow::Continue(()) } else { each(number, cells) }
        };
        match self {
            Self::Csv { text, delimiter, .. } => walk_csv(text, *delimiter, &mut each),
            Self::Workbook(book) => walk_sheet(book, sheet, &mut each),
        }
    }
}

fn decode(file: &[u8], options: &ReadOptions) -> Result<(String, &'static Encoding), Refusal> {
    let encoding = match &options.encoding {
        Some(label) => Encoding::for_label(label.as_bytes())
            .ok_or(Refusal::invalid("encoding", "must be the name of an encoding, such as utf-8, gbk or utf-16le"))?,
        None => {
            let sample = &file[..file.len().min(Encoding::ascii_valid_up_to(file) + SAMPLE_BYTES)];
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(sample, sample.len() == file.len());
            let is_scant = sample.iter().filter(|byte| !byte.is_ascii()).count() < EVIDENCE_BYTES_MIN;
            let guess = detector.guess(None, Utf8Detection::Allow);
            // It seldom takes GBK for these, and would take them for GBK if it were told so.
            let is_sure = !is_scant || [WINDOWS_1252, BIG5, SHIFT_JIS].contains(&guess);
            if is_sure { guess } else { detector.guess(Some(b"cn"), Utf8Detection::Allow) }
        }
    };
    // A byte order mark overrules both.
    let (text, encoding, is_malformed) = encoding.decode(file);
    if is_malformed || text.contains('\0') {
        return Err(bad_file(format!(
            "is neither an xlsx workbook nor text in {}: save it as CSV UTF-8, or name its `encoding`",
            encoding.name()
        )));
    }
    Ok((text.replace("\r\n", "\n").replace('\r', "\n") + "\n" + END_MARK, encoding))
}

/// A title would mislead the library, which would also split a file of one column at its spaces or colons.
fn delimiter_of(text: &str, may_be_header: impl Fn(&str) -> bool) -> u8 {
    let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let lines = sample.rsplit_once('\n').map_or(sample, |(whole, _)| whole);
    let title: usize = lines.split_inclusive('\n').take_while(|line| !may_be_header(line)).map(str::len).sum();
    let lines = if title < lines.len() { &lines[title..] } else { lines };
    let found = csv_nose::Sniffer::new().sniff_bytes(lines.as_bytes()).map(|found| found.dialect.delimiter);
    // The tabs that end ids in an export can mislead it too, but the header has none.
    let header = lines.lines().next().unwrap_or_default().as_bytes();
    let known = <Delimiter as clap::ValueEnum>::value_variants().iter().map(|known| *known as u8);
    let possible: Vec<_> = known.filter(|known| header.contains(known)).collect();
    found.ok().filter(|found| possible.contains(found)).or(possible.first().copied()).unwrap_or(b',')
}

fn walk_csv(text: &str, delimiter: u8, each: &mut EachRow<'_>) -> Result<(), Refusal> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let (mut record, mut number) = (csv::StringRecord::new(), 0);
    loop {
        // The reader skips empty lines, which a spreadsheet counts as rows.
        number += 1 + text[reader.position().byte() as usize..].bytes().take_while(|byte| *byte == b'\n').count();
        let has_more = reader.read_record(&mut record).map_err(|error| bad_file(format!("is not CSV: {error}")))?;
        if !has_more || record.as_slice() == END_MARK {
            return Ok(());
        }
        if record.as_slice().ends_with(END_MARK) {
            return Err(bad_file(format!("row {number} opens a quote that is never closed")));
        }
        if record.iter().skip(COLUMNS_MAX).any(|cell| !cell.is_empty()) {
            return Err(too_wide(number));
        }
        let cells = record.iter().take(COLUMNS_MAX).map(|cell| Content::Text(quoting::unwrap_formula(cell).into()));
        if each(number, &cells.collect::<Vec<_>>()).is_break() {
            return Ok(());
        }
    }
}

/// Cell by cell: read whole, a sheet with two cells far apart would fill the memory with the space between them.
fn walk_sheet(book: &mut Xlsx<Cursor<&[u8]>>, sheet: &str, each: &mut EachRow<'_>) -> Result<(), Refusal> {
    let mut reader = book.worksheet_cells_reader(sheet).map_err(not_xlsx)?;
    let (mut number, mut cells) = (0, Vec::new());
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(not_xlsx)? {
        let (row, column) = (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
        if row != number && each(std::mem::replace(&mut number, row), &std::mem::take(&mut cells)).is_break() {
            return Ok(());
        }
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let zeros = format.map(|format| &format.format_code).filter(|code| code.bytes().all(|byte| byte == b'0'));
        let content = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::SharedString(text) => Content::Text(Cow::Borrowed(*text)),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                Content::Text(text.clone().into())
            }
            DataRef::Bool(flag) => Content::Text(if *flag { "TRUE" } else { "FALSE" }.into()),
            DataRef::Int(number) => Content::Number(*number as f64, zeros.map_or(0, String::len)),
            DataRef::Float(number) => Content::Number(*number, zeros.map_or(0, String::len)),
            DataRef::DateTime(time) => Content::Time(*time),
            DataRef::Error(error) => Content::Error(error.to_string()),
        };
        if column >= COLUMNS_MAX {
            return Err(too_wide(number));
        }
        cells.resize(cells.len().max(column + 1), Content::EMPTY);
        cells[column] = content;
    }
    let _ = each(number, &cells);
    Ok(())
}

/// The sizes that an archive declares may be false, so it is unpacked to count.
fn check_unpacked_size(file: &[u8]) -> Result<(), Refusal> {
    let too_large = || bad_file(format!("unpacks to more than the limit of {} MiB", UNPACKED_BYTES_MAX >> 20));
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).map_err(not_xlsx)?;
    let mut room = UNPACKED_BYTES_MAX;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(not_xlsx)?;
        room.checked_sub(part.size()).ok_or_else(too_large)?;
        let size = io::copy(&mut part.take(room + 1), &mut io::sink()).map_err(not_xlsx)?;
        room = room.checked_sub(size).ok_or_else(too_large)?;
    }
    Ok(())
}

fn not_xlsx(error: impl std::fmt::Display) -> Refusal {
    bad_file(format!("cannot be read as an xlsx workbook: {error}"))
}

fn too_wide(row: usize) -> Refusal {
    bad_file(format!("row {row} is wider than the limit of {COLUMNS_MAX} columns"))
}
