//! Reads a price per token, as model lists and price catalogues give it.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value;
use waypost_api::Usd;

/// No model may have a higher price than this, in dollars per million tokens.
pub const MAX_USD_PER_MTOK: u32 = 100_000;
/// Rounding to this many places takes off the noise of binary fractions.
const DECIMAL_PLACES: u32 = 9;

/// Converts dollars per token, as a number or as text, to dollars per million tokens. Returns
/// `None` for anything that is not a valid price.
pub fn per_million(per_token: &Value) -> Option<Usd> {
    let per_token = Usd::deserialize(per_token).ok()?;
    let exact = per_token.0.checked_mul(Decimal::from(1_000_000))?;
    let price = Usd(exact.round_dp(DECIMAL_PLACES).normalize());
    is_valid(price).then_some(price)
}

/// Returns whether a price per million tokens is within the allowed range.
pub fn is_valid(price: Usd) -> bool {
    (Decimal::ZERO..=Decimal::from(MAX_USD_PER_MTOK)).contains(&price.0)
}
