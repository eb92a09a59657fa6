//! The price of one step, from its tokens.

use rust_decimal::Decimal;
use waypost_api::{Model, ModelKind, Usd};
use waypost_core::usage::Usage;

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy)]
pub struct Prices {
    pub input: Option<Usd>,
    pub output: Option<Usd>,
    pub cache_read: Option<Usd>,
    pub cache_write: Option<Usd>,
}

impl Prices {
    /// The prices of a request with this usage. A prompt that crosses a tier reprices all of it. A model without cache
    /// prices has no cache discount: those tokens are input like any other. A decision's output is free unless it has a price.
    pub fn of(model: &Model, usage: Usage) -> Self {
        let prompt: u64 = [usage.input, usage.cache_read, usage.cache_write]
            .map(u64::from)
            .iter()
            .sum();
        let crossed = model
            .tiers
            .iter()
            .filter(|tier| prompt > tier.above_tokens.into());
        let tier = crossed
            .max_by_key(|tier| tier.above_tokens)
            .cloned()
            .unwrap_or_default();
        let input = tier.input_usd_per_mtok.or(model.input_usd_per_mtok);
        Self {
            input,
            output: tier
                .output_usd_per_mtok
                .or(model.output_usd_per_mtok)
                .or((model.kind == ModelKind::Decision).then_some(Usd::ZERO)),
            cache_read: tier
                .cache_read_usd_per_mtok
                .or(model.cache_read_usd_per_mtok)
                .or(input),
            cache_write: tier
                .cache_write_usd_per_mtok
                .or(model.cache_write_usd_per_mtok)
                .or(input),
        }
    }

    /// `None` if any token has no price.
    pub fn cost(&self, usage: Usage) -> Option<Usd> {
        let charges = [
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read),
            (usage.cache_write, self.cache_write),
        ];
        let used = charges.into_iter().filter(|(tokens, _)| *tokens > 0);
        let millionths: Decimal = used
            .map(|(tokens, price)| Some(price?.0 * Decimal::from(tokens)))
            .sum::<Option<_>>()?;
        Some(Usd((millionths / Decimal::from(1_000_000)).normalize()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usd(amount: &str) -> Option<Usd> {
        amount.parse().ok()
    }

    #[test]
    fn each_kind_of_token_has_its_own_price() {
        let prices = Prices {
            input: usd("2"),
            output: usd("10"),
            cache_read: usd("0.20"),
            cache_write: usd("2.50"),
        };
        assert_eq!(
            prices.cost(Usage {
                input: 100,
                output: 50,
                cache_read: 10_000,
                cache_write: 1_000
            }),
            usd("0.0052")
        );
    }

    #[test]
    fn a_missing_price_makes_the_cost_unknown_only_where_it_is_needed() {
        let prices = Prices::of(
            &Model {
                input_usd_per_mtok: usd("0.042"),
                ..Model::default()
            },
            Usage::default(),
        );
        assert_eq!(
            prices.cost(Usage {
                input: 400,
                cache_read: 80,
                ..Usage::default()
            }),
            usd("0.00002016")
        );
        assert_eq!(
            prices.cost(Usage {
                input: 400,
                output: 1,
                ..Usage::default()
            }),
            None
        );
    }
}
