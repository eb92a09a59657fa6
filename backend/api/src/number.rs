//! The one reader of numbers that people type. It refuses a number that can be read in two ways.

use std::str::FromStr;

use rust_decimal::Decimal;

/// Reads `1500`, `1 500`, `1,500,000`, `1.500,25`, `0,15` or `1e-2`.
///
/// `1,500` is refused, because its comma is a decimal mark in some countries and groups thousands
/// in others. So is `1.000`, which nobody types to mean 1.
pub fn read_number(typed: &str) -> Result<Decimal, String> {
    read_as("a number", typed)
}

/// Like [`read_number`]. `what` is what an error calls the thing that was expected, such as “an
/// amount”.
pub(crate) fn read_as(what: &str, typed: &str) -> Result<Decimal, String> {
    let text = typed.trim();
    if let Some(readings) = two_readings(text) {
        return Err(readings.refusal(text));
    }
    let number = without_grouping(text).and_then(|plain| parse(&plain));
    number.ok_or_else(|| match text {
        "" => format!("Give {what}."),
        _ => format!("“{text}” is not {what}. Write one like 10 or 0.15."),
    })
}

/// Reads a sum of money. Unlike a price for tokens it has no third decimal, so `1.500` may well
/// mean 1500.
pub(crate) fn read_sum(typed: &str) -> Result<Decimal, String> {
    let text = typed.trim();
    match readings_at('.', text) {
        Some(readings) => Err(readings.refusal(text)),
        None => read_as("an amount", text),
    }
}

/// Writes a number so that every reader here takes it back as it is.
pub(crate) fn write_unambiguously(number: Decimal) -> String {
    let mut text = number.normalize().to_string();
    if readings_at('.', &text).is_some() {
        text.push('0');
    }
    text
}

/// Reads a count, in the forms that [`read_number`] takes.
pub fn read_whole_number<T: TryFrom<u64>>(typed: &str) -> Result<T, String> {
    let text = typed.trim();
    if let Some(Readings { as_thousands, .. }) = two_readings(text) {
        return Err(format!(
            "“{text}” can be read two ways. Write it in digits alone, like {as_thousands}."
        ));
    }
    let number =
        read_number(text).map_err(|_| format!("“{text}” is not a number. Write one like 60."))?;
    if !number.is_integer() {
        return Err(format!(
            "“{text}” is not a whole number. Write one in digits alone, like 60."
        ));
    }
    if number < Decimal::ZERO {
        return Err(format!("“{text}” is below zero."));
    }
    let count = u64::try_from(number)
        .ok()
        .and_then(|count| T::try_from(count).ok());
    count.ok_or_else(|| format!("“{text}” is too large."))
}

/// The two meanings of a number whose only mark could be a decimal mark or a thousands separator.
struct Readings {
    as_fraction: Decimal,
    as_thousands: Decimal,
}

impl Readings {
    fn refusal(&self, text: &str) -> String {
        let as_fraction = write_unambiguously(self.as_fraction);
        let as_thousands = self.as_thousands;
        format!("“{text}” can be read two ways. Write {as_fraction} or {as_thousands}.")
    }
}

/// Finds the forms that are ambiguous in any field: a comma before three digits, and a point before
/// three zeros.
fn two_readings(text: &str) -> Option<Readings> {
    let mark = if text.ends_with(".000") { '.' } else { ',' };
    readings_at(mark, text)
}

/// Returns both readings if `text` is digits, then `mark`, then exactly three digits.
fn readings_at(mark: char, text: &str) -> Option<Readings> {
    let (whole, fraction) = text.split_once(mark)?;
    let digits = whole.trim_start_matches(['-', '+']);
    if !is_digits(digits) || digits.starts_with('0') {
        return None;
    }
    if fraction.len() != 3 || !is_digits(fraction) {
        return None;
    }
    Some(Readings {
        as_fraction: parse(&format!("{whole}.{fraction}"))?,
        as_thousands: parse(&format!("{whole}{fraction}"))?,
    })
}

/// Removes thousands separators, and writes the decimal mark as a point. Returns `None` if a group
/// is malformed.
fn without_grouping(text: &str) -> Option<String> {
    let last_mark = text.chars().rfind(|c| matches!(c, '.' | ','));
    let decimal_mark = last_mark.filter(|mark| text.matches(*mark).count() == 1);
    let (whole, fraction) = decimal_mark
        .and_then(|mark| text.split_once(mark))
        .unwrap_or((text, ""));

    let is_separator = |c: char| matches!(c, '.' | ',' | '_' | '\'' | '’') || c.is_whitespace();
    let mut groups = whole.split(is_separator);
    let mut plain = groups.next()?.to_owned();
    for group in groups {
        if plain.is_empty() || group.len() != 3 || !is_digits(group) {
            return None;
        }
        plain.push_str(group);
    }
    if !fraction.is_empty() {
        plain.push('.');
        plain.push_str(fraction);
    }
    Some(plain)
}

fn parse(plain: &str) -> Option<Decimal> {
    let number = Decimal::from_str(plain).or_else(|_| Decimal::from_scientific(plain));
    number.ok().map(|number| number.normalize())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_with_one_reading_is_read() {
        for (typed, meant) in [
            (" 1000 ", "1000"),
            ("1 000", "1000"),
            ("1\u{202f}000", "1000"),
            ("1'000", "1000"),
            ("1,000,000", "1000000"),
            ("1.000.000", "1000000"),
            ("1,000.50", "1000.5"),
            ("1.000,50", "1000.5"),
            ("1,5", "1.5"),
            ("0,150", "0.15"),
            ("1.125", "1.125"),
            ("30.", "30"),
            ("1.5e-1", "0.15"),
        ] {
            assert_eq!(read_number(typed).unwrap().to_string(), meant, "{typed}");
        }
    }

    #[test]
    fn a_number_with_two_readings_is_refused_with_both() {
        assert_eq!(
            read_number("1,000").unwrap_err(),
            "“1,000” can be read two ways. Write 1 or 1000."
        );
        assert_eq!(
            read_number("1.000").unwrap_err(),
            "“1.000” can be read two ways. Write 1 or 1000."
        );
        assert_eq!(
            read_number("1,250").unwrap_err(),
            "“1,250” can be read two ways. Write 1.25 or 1250."
        );
        for malformed in [
            "1 0", "1,00,0", "1.2.3", "ten", "30 days", "NaN", "inf", ",", "1e99",
        ] {
            assert!(
                read_number(malformed).unwrap_err().contains("not a number"),
                "{malformed}"
            );
        }
    }

    #[test]
    fn a_count_is_never_rounded_or_wrapped() {
        assert_eq!(read_whole_number::<u32>("128 000"), Ok(128_000));
        for (typed, cause) in [
            ("1,000", "two ways"),
            ("1.500", "whole"),
            ("-1", "below zero"),
            ("5e9", "too large"),
        ] {
            assert!(
                read_whole_number::<u32>(typed).unwrap_err().contains(cause),
                "{typed}"
            );
        }
    }
}
