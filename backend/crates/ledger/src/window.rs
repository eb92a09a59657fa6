//! Finds the day or month that spend is counted in. It is always in UTC, whatever the time zone of
//! the server, the database or the browser.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, Utc};

/// One calendar day or month in UTC.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: DateTime<Utc>,
    /// The first instant after the window.
    pub end: DateTime<Utc>,
}

impl Window {
    pub fn day(now: DateTime<Utc>) -> Self {
        let start = now.date_naive().and_time(NaiveTime::MIN).and_utc();
        Self {
            start,
            end: start + Days::new(1),
        }
    }

    pub fn month(now: DateTime<Utc>) -> Self {
        let start = Self::day(now).start - Days::new(now.day0().into());
        Self {
            start,
            end: start + Months::new(1),
        }
    }

    /// Parses a month such as `2026-12`.
    pub fn named_month(typed: &str) -> Option<Self> {
        let first_day = format!("{}-01", typed.trim());
        let first_day = NaiveDate::parse_from_str(&first_day, "%Y-%m-%d").ok()?;
        if !(1970..=9999).contains(&first_day.year()) {
            return None;
        }
        Some(Self::month(first_day.and_time(NaiveTime::MIN).and_utc()))
    }
}
