//! Totals from the ledger.

use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::word::words;
use crate::{TriageSaving, Usd};

/// Spend in the current UTC day and month.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Spend {
    pub day: SpendWindow,
    pub month: SpendWindow,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SpendWindow {
    pub spend_usd: Usd,
    /// Steps that `spend_usd` leaves out.
    pub unpriced_steps: i64,
    pub resets_at: DateTime<Utc>,
    /// The budget. For a caller who sees only their own spend, their cap.
    pub limit_usd: Option<Usd>,
    /// Whether spend is above the limit. A budget refuses no request for that.
    pub over: bool,
}

impl SpendWindow {
    /// Whether 80% of the limit, or more, is spent.
    pub fn warns(&self) -> bool {
        self.over
            || self.limit_usd.is_some_and(|limit| {
                self.spend_usd > Usd::ZERO && self.spend_usd.0 * Decimal::new(125, 2) >= limit.0
            })
    }
}

/// What one member or one key has spent in the current UTC month.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct MonthlySpend {
    pub spend_usd: Usd,
    /// Steps that `spend_usd` leaves out.
    pub unpriced_steps: i64,
    /// What a cap counts: the spend, and an estimate for each step of a priced model whose cost is unknown.
    pub counted_usd: Usd,
}

/// Null is no limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Budgets {
    pub day_usd: Option<Usd>,
    pub month_usd: Option<Usd>,
}

words! {
    #[derive(Default)]
    SpendBy {
        #[default]
        Model = "model",
        Agent = "agent",
        Route = "route",
        Member = "member",
        Key = "key",
    }
}

/// One UTC month.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SpendMonth {
    pub first_day: NaiveDate,
    pub spend_usd: Usd,
    pub unpriced_steps: i64,
    /// Spend by the month's end at the pace of the last seven days. Only for the current month.
    pub projected_usd: Option<Usd>,
    /// What cached tokens would have cost as plain input, less what reading and writing them did cost.
    pub cache_saved_usd: Usd,
    /// Null if no message was triaged.
    pub triage: Option<TriageSaving>,
    /// The dearest first.
    pub groups: Vec<SpendGroup>,
}

/// One model, agent, route, member or key in one month.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SpendGroup {
    /// Null for the steps that have no agent, no route or no key.
    pub name: Option<String>,
    pub spend_usd: Usd,
    pub steps: i64,
    pub unpriced_steps: i64,
    pub tokens: i64,
    /// One for each day of the month.
    pub days_usd: Vec<Usd>,
}

/// The steps that began in one hour.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SpendHour {
    pub hour: DateTime<Utc>,
    pub steps: i64,
    pub failed_steps: i64,
    pub unpriced_steps: i64,
    pub spend_usd: Usd,
}
