//! Spend and budgets. An admin sees everyone's spend, and a member only their own.
//!
//! A `month` is written like `2026-12`. Without one, it is the current month in UTC.

use waypost_api::{Budgets, Run, Spend, SpendBy, SpendHour, SpendMonth};

use super::{Baseline, Reply, Topic, Topics, request};
use crate::browser::encode;

/// Returns the spend of the current day and month.
pub fn current() -> Reply<Spend> {
    request::read(Topic::Spend, "/spend")
}

/// Returns the steps and spend of each of the last 48 hours, oldest first.
pub fn recent_hours() -> Reply<Vec<SpendHour>> {
    request::read_list(Topic::Spend, "/spend/hours")
}

fn month_query(month: Option<&str>) -> String {
    match month {
        Some(month) => format!("month={}", encode(month)),
        None => String::new(),
    }
}

/// Returns a month's spend, day by day, for each group.
pub fn month(month: Option<&str>, by: SpendBy) -> Reply<SpendMonth> {
    let path = format!("/spend/month?by={by}&{}", month_query(month));
    request::read(Topic::Spend, &path)
}

pub fn most_expensive_runs(month: Option<&str>) -> Reply<Vec<Run>> {
    request::read_list(Topic::Runs, &format!("/spend/runs?{}", month_query(month)))
}

/// Returns the address of a month's spend as CSV.
pub fn export_url(month: Option<&str>) -> String {
    request::url(&format!("/spend/export?{}", month_query(month)))
}

/// Returns the budgets of the day and the month, with the spend in each.
pub fn budgets() -> Reply<Spend> {
    request::read(Topic::Spend, "/budgets")
}

pub fn update_budgets(baseline: Baseline, budgets: &Budgets) -> Reply<()> {
    let changed = Topics::of(&[Topic::Spend, Topic::Audit]);
    baseline.save("/budgets", budgets, changed)
}
