//! A route's entries in the order that the next request would try them, with what decided it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Entry, Reason, Strategy};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Resolved {
    pub provider: String,
    pub model: String,
    /// What its step would record.
    pub reason: Reason,
    /// The weighted mean of the factors, times uptime. Null under `ordered`.
    pub score: Option<f64>,
    pub factors: Factors,
    pub uptime: f64,
    /// Whether the ledger has any request of it that counts. If not, uptime is taken to be 1.
    pub has_history: bool,
    /// To first content.
    pub latency_ms: Option<f64>,
    pub tokens_per_second: Option<f64>,
    /// Whether it failed most of its recent requests.
    pub failing: bool,
    pub cooling_until: Option<DateTime<Utc>>,
}

impl Resolved {
    pub fn is(&self, entry: &Entry) -> bool {
        self.provider == entry.provider && self.model == entry.model
    }
}

/// Each from 0 to 1: a ratio to the best entry of the chain, or 0.5 without data.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Factors {
    pub price: f64,
    pub latency: f64,
    pub speed: f64,
}

impl Factors {
    /// What price, latency and speed each add to the weighted mean. `None` under `ordered`.
    pub fn shares(self, strategy: Strategy) -> Option<[f64; 3]> {
        let [price, latency, speed] = match strategy {
            Strategy::Ordered => return None,
            Strategy::Auto => [0.6, 0.1, 0.05],
            Strategy::Price => [0.9, 0.02, 0.02],
            Strategy::Latency => [0.1, 0.6, 0.1],
        };
        Some(
            [
                price * self.price,
                latency * self.latency,
                speed * self.speed,
            ]
            .map(|part| part / (price + latency + speed)),
        )
    }
}
