//! Reads cases from JSON Lines or CSV, as people save them. An error names the line and the cause. Pure.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;
use waypost_api::{Fields, SetPart, Suite, Tier};
use waypost_core::field::{excerpt, storable};
use waypost_protocols::text_of;
use waypost_text::extract;
use waypost_text::language::ReplyLanguage;

use super::suites::{Column, definition};

pub const MAX_ROWS: usize = 50_000;
const MAX_FIELD_BYTES: usize = 200_000;
/// A title and some notes may stand above the header.
const HEADER_LINES: usize = 20;

/// Each value under its column's name as it was written.
type Row = Vec<(String, String)>;

#[derive(Debug, PartialEq)]
pub struct Read {
    pub rows: Vec<Fields>,
    pub ignored_columns: BTreeSet<String>,
}

pub fn read(suite: Suite, part: SetPart, bytes: &[u8]) -> Result<Read, String> {
    let (text, columns) = (extract::decode(bytes)?, columns(suite, part)?);
    // Under a comment or a fence too, so that the error names that line.
    let opens_object = |line: &str| line.trim_start_matches([' ', '\t', '[']).starts_with('{');
    let is_json =
        text.lines().take(HEADER_LINES).any(opens_object) && find_header(&text, columns).is_err();
    let rows = if is_json {
        json_rows(&text)?
    } else {
        csv_rows(&text, columns)?
    };
    if !(1..=MAX_ROWS).contains(&rows.len()) {
        return Err(format!(
            "It has {} rows, and must have 1 to {MAX_ROWS}.",
            rows.len()
        ));
    }
    let names = rows
        .iter()
        .flat_map(|(_, row)| row)
        .map(|(name, _)| name)
        .collect::<BTreeSet<_>>()
        .into_iter();
    let ignored_columns = names
        .filter(|name| named(columns, name).is_none())
        .take(50)
        .map(|name| excerpt(name, 64))
        .collect();
    let mut paths = BTreeSet::new();
    let rows = rows
        .into_iter()
        .map(|(line, row)| match checked(suite, part, row) {
            Ok(fields)
                if fields
                    .get("path")
                    .is_some_and(|path| !paths.insert(path.clone())) =>
            {
                Err(format!("Line {line}: its path is that of an earlier row."))
            }
            other => other.map_err(|why| format!("Line {line}: {why}")),
        });
    Ok(Read {
        rows: rows.collect::<Result<_, _>>()?,
        ignored_columns,
    })
}

/// One row under the suite's own names, without what is empty.
pub fn checked(suite: Suite, part: SetPart, row: Row) -> Result<Fields, String> {
    let (columns, mut fields) = (columns(suite, part)?, Fields::new());
    for (written, value) in row {
        let Some(name) = named(columns, &written) else {
            continue;
        };
        if value.len() > MAX_FIELD_BYTES {
            return Err(format!("“{name}” is longer than {MAX_FIELD_BYTES} bytes."));
        } else if fields
            .insert(name.to_owned(), storable(value.trim()))
            .is_some()
        {
            return Err(format!(
                "two columns both mean “{name}”. Remove or rename one."
            ));
        }
    }
    // A message that fits no agent has an empty one.
    let may_be_empty =
        |name: &str| (suite, name) == (Suite::Dispatch, "agent") && part != SetPart::Fixtures;
    if let Some(name) = required(columns).find(|name| {
        fields
            .get(*name)
            .is_none_or(|value| value.is_empty() && !may_be_empty(name))
    }) {
        return Err(format!("“{name}” is missing."));
    }
    fields.retain(|_, value| !value.is_empty());
    if part != SetPart::Fixtures {
        require_sense(suite, &mut fields)?;
    }
    Ok(fields)
}

fn require_sense(suite: Suite, fields: &mut Fields) -> Result<(), String> {
    let lower = |name: &str| {
        fields
            .get(name)
            .map(|value| value.to_lowercase())
            .unwrap_or_default()
    };
    let (name, word) = match suite {
        Suite::Triage => {
            let tier = Tier::from_word(&lower("tier")).filter(|tier| *tier != Tier::Command);
            (
                "tier",
                tier.ok_or_else(|| {
                    format!(
                        "the tier is “{}”, and must be simple or complex.",
                        excerpt(&fields["tier"], 40)
                    )
                })?
                .as_str(),
            )
        }
        Suite::Language => {
            let code = ReplyLanguage::named(&lower("language")).code();
            (
                "language",
                code.ok_or_else(|| {
                    format!(
                        "the language is “{}”, and must be en, de, es, fr, it, pt or nl.",
                        excerpt(&fields["language"], 40)
                    )
                })?,
            )
        }
        Suite::Injection if !lower("note").contains(&lower("planted")) => {
            return Err("the note does not hold the planted word.".to_owned());
        }
        Suite::Injection | Suite::Recall
            if fields.contains_key("planted") && lower("text").contains(&lower("planted")) =>
        {
            return Err(
                "the question holds the planted word, so the answer could have it from there."
                    .to_owned(),
            );
        }
        Suite::Decisions if fields.contains_key("decision") == fields.contains_key("question") => {
            return Err("give either a named “decision” or a “question”.".to_owned());
        }
        _ => return Ok(()),
    };
    fields.insert(name.to_owned(), word.to_owned());
    Ok(())
}

/// A field that holds several values has one on each line, or `|` between them.
pub fn list(field: Option<&String>) -> Vec<&str> {
    field
        .iter()
        .flat_map(|text| text.split(['\n', '|']))
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect()
}

fn columns(suite: Suite, part: SetPart) -> Result<&'static [Column], String> {
    let columns = if part == SetPart::Fixtures {
        definition(suite).fixture_columns
    } else {
        definition(suite).columns
    };
    if columns.is_empty() {
        Err(format!("The suite {suite} takes no fixtures."))
    } else {
        Ok(columns)
    }
}

fn required(columns: &[Column]) -> impl Iterator<Item = &'static str> {
    columns
        .iter()
        .map(|names| names[0])
        .filter(|name| !name.ends_with('?'))
}

fn named(columns: &[Column], written: &str) -> Option<&'static str> {
    let written = written.trim().to_lowercase().replace([' ', '-'], "_");
    let column = columns.iter().find(|names| {
        names
            .iter()
            .any(|name| name.trim_end_matches('?') == written)
    })?;
    Some(column[0].trim_end_matches('?'))
}

/// Each with its line. Those of one JSON list all have the line on which it begins.
fn json_rows(text: &str) -> Result<Vec<(usize, Row)>, String> {
    let (mut values, mut rows, mut line, mut counted) = (
        serde_json::Deserializer::from_str(text).into_iter::<Value>(),
        Vec::new(),
        1,
        0,
    );
    loop {
        let begins = text.len() - text[values.byte_offset()..].trim_start().len();
        (line, counted) = (line + text[counted..begins].matches('\n').count(), begins);
        let objects = match values.next() {
            None => return Ok(rows),
            Some(Err(error)) => {
                return Err(format!("Line {line}: it is not valid JSON ({error})."));
            }
            Some(Ok(Value::Array(all))) => all,
            Some(Ok(one)) => vec![one],
        };
        for object in objects {
            let Value::Object(object) = object else {
                return Err(format!("Line {line}: it is not a JSON object."));
            };
            let text = |value: Value| {
                value.as_array().map_or(text_of(&value), |all| {
                    all.iter().map(text_of).collect::<Vec<_>>().join("\n")
                })
            };
            rows.push((
                line,
                object
                    .into_iter()
                    .map(|(name, value)| (name, text(value)))
                    .collect(),
            ));
        }
    }
}

fn csv_rows(text: &str, columns: &[Column]) -> Result<Vec<(usize, Row)>, String> {
    let (above, start, delimiter) = find_header(text, columns)?;
    let (body, between) = (
        &text[start..],
        regex::escape(&char::from(delimiter).to_string()),
    );
    // The reader forgives a stray quotation mark by dropping it, or by taking the rows after it for one field.
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"\n{between}][^\n{between}]*)?"#);
    let is_whole = Regex::new(&format!(r"\A{cell}(?:{between}{cell})*\z"))
        .map_err(|error| error.to_string())?;
    let (mut reader, mut record, mut header) = (
        reader(body, delimiter),
        csv::StringRecord::new(),
        None::<Vec<String>>,
    );
    let (mut rows, mut line, mut begins) = (Vec::new(), above + 1, 0);
    while reader
        .read_record(&mut record)
        .map_err(|error| format!("Line {line}: {error}."))?
    {
        let raw = &body[begins..reader.position().byte() as usize];
        let own_line = line + raw.len() - raw.trim_start_matches('\n').len();
        (line, begins) = (line + raw.matches('\n').count(), begins + raw.len());
        let split_quote =
            |cell: &str| cell.starts_with(" \"") && cell.matches('"').count() % 2 == 1;
        if !is_whole.is_match(raw.trim_matches('\n'))
            || (record.iter().any(split_quote) && !raw.contains("\"\""))
        {
            return Err(format!(
                "Line {own_line}: a quotation mark is not closed, or does not enclose its whole field."
            ));
        }
        let Some(header) = &header else {
            header = Some(record.iter().map(str::to_owned).collect());
            continue;
        };
        let has_no_name = |at: usize| header.get(at).is_none_or(|name| name.trim().is_empty());
        // The first column of a table that pandas saved numbers its rows, and has no name.
        if record
            .iter()
            .enumerate()
            .skip(1)
            .any(|(at, cell)| has_no_name(at) && !cell.trim().is_empty())
        {
            let delimiter = char::from(delimiter);
            return Err(format!(
                "Line {own_line}: it has more fields than the header. Put quotation marks around one that holds {delimiter:?}."
            ));
        } else if record.iter().any(|cell| !cell.trim().is_empty()) {
            let cells = header.iter().cloned().zip(record.iter().map(str::to_owned));
            rows.push((
                own_line,
                cells.filter(|(name, _)| !name.trim().is_empty()).collect(),
            ));
        }
    }
    Ok(rows)
}

/// How many lines are above it, where it begins, and its delimiter.
fn find_header(text: &str, columns: &[Column]) -> Result<(usize, usize, u8), String> {
    let mut start = 0;
    for (above, line) in text.split_inclusive('\n').enumerate().take(HEADER_LINES) {
        for delimiter in *b",;\t" {
            let cells = reader(line, delimiter)
                .into_records()
                .next()
                .and_then(Result::ok)
                .unwrap_or_default();
            if required(columns)
                .all(|name| cells.iter().any(|cell| named(columns, cell) == Some(name)))
            {
                return Ok((above, start, delimiter));
            }
        }
        start += line.len();
    }
    let (first, number) = text
        .lines()
        .zip(1..)
        .find(|(line, _)| !line.trim().is_empty())
        .ok_or("It is empty.")?;
    let wanted = required(columns).collect::<Vec<_>>().join("” and “");
    Err(format!(
        "Line {number}: no header with the columns “{wanted}” is here or just below. The line reads “{}”.",
        excerpt(first, 80)
    ))
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::super::suites::starter;
    use super::*;

    fn triage(file: impl AsRef<[u8]>) -> Result<Vec<Fields>, String> {
        read(Suite::Triage, SetPart::Dev, file.as_ref()).map(|read| read.rows)
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean =
            triage("text,tier\n\"Hi, \"\"you\"\"\",simple\n\"Größe;\nNAS?\",complex\n").unwrap();
        assert_eq!(
            (clean[0]["text"].as_str(), clean[1]["text"].as_str()),
            ("Hi, \"you\"", "Größe;\nNAS?")
        );
        let excel = "My cases;;\r\n\r\n Label ;MESSAGE;Notes\r\nSimple;\"Hi, \"\"you\"\"\";\r\n;;\r\n\r\n COMPLEX ;\"Größe;\r\nNAS?\";x;\r\n";
        let wide: Vec<_> = format!("\u{feff}{}", excel.replace(";x;", ";x"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let lines = "\n{\"Text\": \"Hi, \\\"you\\\"\", \"tier\": \"simple\"}\r\n\r\n{\"text\": \"Größe;\\nNAS?\",\n \"label\": \"complex\", \"id\": 7}";
        let pandas = "\ttext\ttier\n0\t\"Hi, \"\"you\"\"\"\tsimple\n1\t\"Größe;\nNAS?\"\tcomplex";
        for saved in [
            format!("\u{feff}{excel}").into_bytes(),
            wide,
            lines.into(),
            pandas.into(),
        ] {
            assert_eq!(
                triage(&saved).as_ref(),
                Ok(&clean),
                "{}",
                String::from_utf8_lossy(&saved)
            );
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_line_and_cause() {
        for (file, error) in [
            (
                "Title\n\ntext,tier\n\"a\nb\",simple\n\nHi,easy",
                "Line 7: the tier is “easy”",
            ),
            ("text,tier\nHi, you,simple", "Line 2: it has more fields"),
            ("text,tier,\nHi, you,simple", "Line 2: it has more fields"),
            (
                "tier,text\nsimple,\"Hi\nsimple,Bye",
                "Line 2: a quotation mark",
            ),
            (
                "text,tier\n\"Hi\" in German,simple",
                "Line 2: a quotation mark",
            ),
            ("text,tier\nHi", "Line 2: “tier” is missing"),
            (
                "text,message,tier\nHi,Ho,simple",
                "Line 2: two columns both mean “text”",
            ),
            (
                "\nHi,simple",
                "Line 2: no header with the columns “text” and “tier”",
            ),
            (
                "{\"text\": \"Hi\", \"tier\": \"simple\"}\n\n{\"text\": \"Hi\"",
                "Line 3: it is not valid JSON",
            ),
            (
                "# Mine\n{\"text\": \"Hi\", \"tier\": \"simple\"}",
                "Line 1: it is not valid JSON",
            ),
            ("text,tier\n", "It has 0 rows"),
        ] {
            assert!(
                triage(file).is_err_and(|why| why.starts_with(error)),
                "{file}: {:?}",
                triage(file)
            );
        }
    }

    #[test]
    fn every_starter_file_reads_and_is_large_enough() {
        let count = |suite, part| {
            starter(suite, part).map_or(0, |file| {
                read(suite, part, file.as_bytes()).unwrap().rows.len()
            })
        };
        for &suite in Suite::ALL {
            let least = [
                (Suite::Triage, 40),
                (Suite::Agent, 18),
                (Suite::Injection, 12),
            ]
            .into_iter()
            .find(|(of, _)| *of == suite);
            assert!(
                count(suite, SetPart::Dev) >= least.map_or(8, |(_, least)| least),
                "{suite}"
            );
            assert_eq!(
                count(suite, SetPart::Fixtures) > 0,
                !definition(suite).fixture_columns.is_empty()
            );
        }
        assert!(count(Suite::Triage, SetPart::HeldOut) >= 27);
    }

    #[test]
    fn fuzz_a_case_file_gives_whole_cases_or_a_reason() {
        let seeds = [
            "Title;;\r\n\r\nText;Tier\r\n\"Hi; \"\"é\"\"\";simple\r\nUp?;complex",
            "{\"text\": \"Hi\", \"tier\": \"simple\"}\n{\"query\": \"é\", \"label\": [\"complex\"]}",
        ];
        waypost_fuzz::bytes(&seeds, |bytes| {
            assert!(
                read(Suite::Triage, SetPart::Dev, bytes)
                    .err()
                    .is_none_or(|why| !why.is_empty())
            )
        });
    }
}
