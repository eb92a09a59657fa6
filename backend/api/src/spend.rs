//! Totals from the ledger.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::Usd;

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
