//! Decimal dollars, and how they read: small sums keep their digits, and unknown is never zero.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::number::{read_as, read_sum, write_unambiguously};

/// US dollars.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema, sqlx::Type))]
#[cfg_attr(feature = "server", schema(value_type = f64), sqlx(transparent))]
pub struct Usd(pub Decimal);

impl Usd {
    pub const ZERO: Self = Self(Decimal::ZERO);

    /// Reads a budget, a cap or a limit from a form's field. An empty field holds none.
    pub fn from_typed(typed: &str) -> Result<Option<Self>, String> {
        if typed.trim().is_empty() {
            return Ok(None);
        }
        let sum = read_sum(typed.trim().trim_matches('$'))?;
        Ok(Some(Self(sum)))
    }

    /// Reads a price for tokens from a form's field. Such prices often have three decimals, as in
    /// `1.125`.
    pub fn price_from_typed(typed: &str) -> Result<Option<Self>, String> {
        if typed.trim().is_empty() {
            return Ok(None);
        }
        typed.parse().map(Some)
    }

    /// Writes an amount for a form's field.
    pub fn as_typed(amount: Option<Self>) -> String {
        amount
            .map(|amount| write_unambiguously(amount.0))
            .unwrap_or_default()
    }

    /// Converts the amount for charts and gauges. Sums are made in decimal first.
    pub fn as_f64(self) -> f64 {
        self.0.as_f64()
    }
}

impl fmt::Display for Usd {
    /// Cents from one dollar up, and three significant digits below.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < Decimal::ZERO { "−" } else { "" };
        let size = self.0.abs();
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
    fn a_budget_with_three_decimals_is_refused_and_a_price_is_not() {
        assert_eq!(
            Usd::from_typed("$1.500").unwrap_err(),
            "“1.500” can be read two ways. Write 1.5 or 1500."
        );
        assert_eq!(Usd::from_typed("0.005"), Ok(Some(usd("0.005"))));
        assert_eq!(Usd::price_from_typed("1.125"), Ok(Some(usd("1.125"))));
    }

    #[test]
    fn a_stored_amount_can_be_saved_again_as_it_is_shown() {
        let stored = Some(usd("1.125"));
        assert_eq!(Usd::from_typed(&Usd::as_typed(stored)), Ok(stored));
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
