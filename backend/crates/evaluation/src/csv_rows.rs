//! Reads rows from CSV as spreadsheets save it: with a comma, a semicolon or a tab between the
//! fields, and perhaps with a title above the header.

use csv::StringRecord;
use regex::Regex;
use waypost_core::field::excerpt;

use crate::columns::{Column, RawRow, column_name, required_names};

/// How many lines are searched for the header, since a title and notes may stand above it.
pub const HEADER_SEARCH_LINES: usize = 20;

/// Where a file's header is.
pub struct HeaderPosition {
    /// The header's line, counted from 1.
    line: usize,
    byte_offset: usize,
    delimiter: u8,
}

/// Returns the rows below the header, without the blank ones.
pub fn read(text: &str, columns: &[Column]) -> Result<Vec<RawRow>, String> {
    let position = find_header(text, columns)?;
    let table = &text[position.byte_offset..];
    let delimiter = char::from(position.delimiter);
    let well_quoted = well_quoted_record(delimiter)?;

    let mut reader = csv_reader(table, position.delimiter);
    let mut record = StringRecord::new();
    let mut header: Option<StringRecord> = None;
    let mut rows = Vec::new();
    let mut next_line = position.line;
    let mut next_offset = 0;
    while reader
        .read_record(&mut record)
        .map_err(|error| format!("Line {next_line}: {error}."))?
    {
        let raw = &table[next_offset..reader.position().byte() as usize];
        let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
        let line = next_line + blank_lines;
        next_line += raw.matches('\n').count();
        next_offset += raw.len();

        if !well_quoted.is_match(raw.trim_matches('\n')) || has_split_quotation(&record, raw) {
            return Err(format!(
                "Line {line}: a quotation mark is not closed, or does not enclose its whole field."
            ));
        }
        let Some(header) = &header else {
            header = Some(record.clone());
            continue;
        };
        if has_cell_without_heading(&record, header) {
            return Err(format!(
                "Line {line}: it has more fields than the header. Put quotation marks around one \
                 that holds {delimiter:?}."
            ));
        }
        if record.iter().all(is_blank) {
            continue;
        }
        let cells = header
            .iter()
            .zip(&record)
            .filter(|(heading, _)| !is_blank(heading))
            .map(|(heading, value)| (heading.to_owned(), value.to_owned()))
            .collect();
        rows.push(RawRow { line, cells });
    }
    Ok(rows)
}

/// Finds the first line that names every required column.
pub fn find_header(text: &str, columns: &[Column]) -> Result<HeaderPosition, String> {
    let required = required_names(columns);
    let mut byte_offset = 0;
    let lines = text.split_inclusive('\n').take(HEADER_SEARCH_LINES);
    for (index, line) in lines.enumerate() {
        for delimiter in *b",;\t" {
            let Some(Ok(headings)) = csv_reader(line, delimiter).into_records().next() else {
                continue;
            };
            let names: Vec<_> = headings
                .iter()
                .filter_map(|heading| column_name(columns, heading))
                .collect();
            if required.iter().all(|name| names.contains(name)) {
                return Ok(HeaderPosition {
                    line: index + 1,
                    byte_offset,
                    delimiter,
                });
            }
        }
        byte_offset += line.len();
    }

    let Some((index, first_line)) = text.lines().enumerate().find(|(_, line)| !is_blank(line))
    else {
        return Err("It is empty.".to_owned());
    };
    Err(format!(
        "Line {}: no header with the columns “{}” is here or just below. The line reads “{}”.",
        index + 1,
        required.join("” and “"),
        excerpt(first_line, 80)
    ))
}

/// Returns a pattern for a record whose quoted fields are all closed. The `csv` crate does not
/// check this: it drops a stray quotation mark, or takes the rows after it for one field.
fn well_quoted_record(delimiter: char) -> Result<Regex, String> {
    let delimiter = regex::escape(&delimiter.to_string());
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"\n{delimiter}][^\n{delimiter}]*)?"#);
    Regex::new(&format!(r"\A{cell}(?:{delimiter}{cell})*\z")).map_err(|error| error.to_string())
}

/// Returns whether a space before a quotation mark made the reader split the quoted field, as it
/// does in `a, "b, c"`.
fn has_split_quotation(record: &StringRecord, raw: &str) -> bool {
    let is_split = |cell: &str| cell.starts_with(" \"") && cell.matches('"').count() % 2 == 1;
    record.iter().any(is_split) && !raw.contains("\"\"")
}

fn has_cell_without_heading(record: &StringRecord, header: &StringRecord) -> bool {
    // The first column is skipped, because pandas numbers the rows in it and gives it no heading.
    let mut cells = record.iter().enumerate().skip(1);
    cells.any(|(index, cell)| !is_blank(cell) && header.get(index).is_none_or(is_blank))
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn csv_reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}
