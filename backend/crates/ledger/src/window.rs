//! Calendar windows in UTC, whatever the zone of the server, the database or the browser.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, Utc};

#[derive(Clone, Copy)]
pub struct Window {
    pub start: DateTime<Utc>,
    /// The first instant that is no longer in it.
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

    /// From text such as `2026-12`.
    pub fn named_month(typed: &str) -> Option<Self> {
        let first = NaiveDate::parse_from_str(&format!("{}-01", typed.trim()), "%Y-%m-%d").ok()?;
        (1970..=9999)
            .contains(&first.year())
            .then(|| Self::month(first.and_time(NaiveTime::MIN).and_utc()))
    }
}
