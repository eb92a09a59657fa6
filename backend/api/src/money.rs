//! Decimal dollars, and how they read: small sums keep their digits, and unknown is never zero.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::number::read_as;

/// US dollars.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema, sqlx::Type), schema(value_type = f64), sqlx(transparent))]
pub struct Usd(pub Decimal);

impl Usd {
    pub const ZERO: Self = Self(Decimal::ZERO);

    /// From a form's field, where nothing is no amount.
    pub fn from_typed(typed: &str) -> Result<Option<Self>, String> {
        (!typed.trim().is_empty())
            .then(|| typed.parse())
            .transpose()
    }

    /// For a form's field.
    pub fn as_typed(amount: Option<Self>) -> String {
        amount
            .map(|amount| amount.0.normalize().to_string())
            .unwrap_or_default()
    }

    /// For charts and gauges. Sums are made in decimal first.
    pub fn as_f64(self) -> f64 {
        self.0.as_f64()
    }
}

impl fmt::Display for Usd {
    /// Cents from one dollar up, and three significant digits below.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, size) = (if self.0 < Decimal::ZERO { "−" } else { "" }, self.0.abs());
        let rounded = if size >= Decimal::ONE {
            size.round_dp(2)
        } else {
            size.round_sf(3).unwrap_or(size)
        };
        let mut digits = rounded.normalize();
        digits.rescale(digits.scale().max(2));
        write!(f, "{sign}${digits}")
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.map(|amount| amount.0).sum())
    }
}

impl FromStr for Usd {
    type Err = String;

    /// Reads an amount as people type it: `2`, `$0.15`, `0,15` or `1e-2`.
    fn from_str(typed: &str) -> Result<Self, String> {
        read_as("an amount", typed.trim().trim_matches('$')).map(Self)
    }
}

/// A total as a person reads it, with the steps that it leaves out.
pub fn total_text(cost: Option<Usd>, unpriced_steps: i64) -> String {
    match (cost, unpriced_steps) {
        (Some(cost), 0) => cost.to_string(),
        (Some(cost), steps) if cost > Usd::ZERO => format!("{cost} + {steps} unpriced"),
        _ => "unpriced".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usd(text: &str) -> Usd {
        text.parse().unwrap()
    }

    #[test]
    fn small_sums_keep_their_digits() {
        let shown = [
            "0", "0.00002", "0.014249", "0.5", "0.9999", "12.3", "1234.567",
        ]
        .map(|sum| usd(sum).to_string());
        assert_eq!(
            shown,
            [
                "$0.00", "$0.00002", "$0.0142", "$0.50", "$1.00", "$12.30", "$1234.57"
            ]
        );
    }

    #[test]
    fn amounts_are_read_as_people_type_them() {
        for typed in ["0.15", " $0.15 ", "0,15", ".15", "0,150", "1.5e-1", "0.15$"] {
            assert_eq!(usd(typed), Usd(Decimal::new(15, 2)), "{typed}");
        }
        assert!("1,250".parse::<Usd>().unwrap_err().contains("two ways"));
        assert!(
            "cheap"
                .parse::<Usd>()
                .unwrap_err()
                .contains("not an amount")
        );
    }

    #[test]
    fn json_numbers_carry_no_binary_noise() {
        let parsed: Usd = serde_json::from_str("0.1").unwrap();
        assert_eq!(parsed.0.to_string(), "0.1");
        assert_eq!(serde_json::to_string(&usd("0.0027")).unwrap(), "0.0027");
    }

    #[test]
    fn unknown_cost_never_reads_as_zero() {
        assert_eq!(total_text(None, 1), "unpriced");
        assert_eq!(total_text(Some(Usd::ZERO), 2), "unpriced");
        assert_eq!(total_text(Some(usd("0.2")), 2), "$0.20 + 2 unpriced");
        assert_eq!(total_text(Some(Usd::ZERO), 0), "$0.00");
    }
}
