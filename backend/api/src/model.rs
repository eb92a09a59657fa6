//! A model with its prices, and how what someone typed combines with what the price catalogue lists.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::Usd;
use crate::word::words;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Model {
    pub id: String,
    #[serde(default)]
    pub kind: ModelKind,
    pub input_usd_per_mtok: Option<Usd>,
    pub output_usd_per_mtok: Option<Usd>,
    /// Left out, cached tokens are charged as input.
    pub cache_read_usd_per_mtok: Option<Usd>,
    /// Left out, tokens written to the cache are charged as input.
    pub cache_write_usd_per_mtok: Option<Usd>,
    #[serde(default)]
    pub tiers: Vec<PriceTier>,
    pub context_tokens: Option<i32>,
    pub max_output_tokens: Option<i32>,
    /// Whether it can call tools; null if that is not known.
    pub tools: Option<bool>,
    /// Whether it can read images; null if that is not known.
    pub images: Option<bool>,
    /// Those of the values above that the catalogue filled in. Sent back unchanged, they go on following it.
    #[cfg_attr(feature = "server", schema(no_recursion))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed: Option<Box<Model>>,
}

/// The prices of a whole request whose prompt, cached tokens included, is longer than `above_tokens`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct PriceTier {
    pub above_tokens: u32,
    pub input_usd_per_mtok: Option<Usd>,
    pub output_usd_per_mtok: Option<Usd>,
    pub cache_read_usd_per_mtok: Option<Usd>,
    pub cache_write_usd_per_mtok: Option<Usd>,
}

words! {
    #[derive(Default)]
    ModelKind {
        #[default]
        Chat = "chat",
        Embedding = "embedding",
        Decision = "decision",
    }
}

/// Calls `$apply(&mut a.field, &mut b.field)` for each field that the catalogue can fill in.
macro_rules! for_each_listed_field {
    ($apply:ident, $a:expr, $b:expr) => {
        $apply(&mut $a.input_usd_per_mtok, &mut $b.input_usd_per_mtok);
        $apply(&mut $a.output_usd_per_mtok, &mut $b.output_usd_per_mtok);
        $apply(
            &mut $a.cache_read_usd_per_mtok,
            &mut $b.cache_read_usd_per_mtok,
        );
        $apply(
            &mut $a.cache_write_usd_per_mtok,
            &mut $b.cache_write_usd_per_mtok,
        );
        $apply(&mut $a.tiers, &mut $b.tiers);
        $apply(&mut $a.context_tokens, &mut $b.context_tokens);
        $apply(&mut $a.max_output_tokens, &mut $b.max_output_tokens);
        $apply(&mut $a.tools, &mut $b.tools);
        $apply(&mut $a.images, &mut $b.images);
    };
}

impl PriceTier {
    /// In the order of [`Model::prices_mut`].
    pub fn prices_mut(&mut self) -> [&mut Option<Usd>; 4] {
        [
            &mut self.input_usd_per_mtok,
            &mut self.output_usd_per_mtok,
            &mut self.cache_read_usd_per_mtok,
            &mut self.cache_write_usd_per_mtok,
        ]
    }
}

impl Model {
    /// With no price, and a kind guessed from the id.
    pub fn named(id: String) -> Self {
        let embeds = ["embed", "minilm", "bge-"]
            .iter()
            .any(|sign| id.to_lowercase().contains(sign));
        Self {
            id,
            kind: if embeds {
                ModelKind::Embedding
            } else {
                ModelKind::Chat
            },
            ..Self::default()
        }
    }

    /// Input, output, cache read and cache write.
    pub fn prices_mut(&mut self) -> [&mut Option<Usd>; 4] {
        [
            &mut self.input_usd_per_mtok,
            &mut self.output_usd_per_mtok,
            &mut self.cache_read_usd_per_mtok,
            &mut self.cache_write_usd_per_mtok,
        ]
    }

    /// What was typed wins. A typed price that differs from the listed one holds for prompts of any size, and a
    /// different input price scales the listed cache prices with it.
    pub fn filled_from(mut self, mut listed: Model) -> Self {
        fn fill<T: Default + PartialEq + Clone>(typed: &mut T, listed: &mut T) {
            if *typed == T::default() {
                *typed = listed.clone()
            } else {
                *listed = T::default()
            }
        }
        let (typed, known) = (
            self.prices_mut().map(|price| *price),
            listed.prices_mut().map(|price| *price),
        );
        let differs = |at: usize| typed[at].is_some() && typed[at] != known[at];
        for tier in &mut listed.tiers {
            for (at, price) in tier.prices_mut().into_iter().enumerate() {
                price.take_if(|_| differs(at) || (at >= 2 && differs(0)));
            }
        }
        listed
            .tiers
            .retain_mut(|tier| tier.prices_mut().iter().any(|price| price.is_some()));
        if differs(0) {
            let scaled = |cache: Option<Usd>| {
                Some(Usd((cache?.0 * typed[0]?.0)
                    .checked_div(known[0]?.0)?
                    .round_dp(9)))
            };
            (
                listed.cache_read_usd_per_mtok,
                listed.cache_write_usd_per_mtok,
            ) = (scaled(known[2]), scaled(known[3]));
        }
        for_each_listed_field!(fill, self, listed);
        Self {
            listed: Some(Box::new(listed)),
            ..self
        }
    }

    /// The reverse of [`filled_from`](Self::filled_from).
    pub fn typed(mut self) -> Self {
        fn clear<T: Default + PartialEq>(value: &mut T, listed: &mut T) {
            if value == listed {
                *value = T::default();
            }
        }
        if let Some(mut listed) = self.listed.take() {
            for_each_listed_field!(clear, self, listed);
        }
        self
    }

    /// Whether every request to the model costs nothing, however many tokens it has.
    pub fn is_free(&self) -> bool {
        let is_zero = |price: Option<Usd>| price.is_none_or(|price| price == Usd::ZERO);
        self.blended_price() == Some(Usd::ZERO)
            && is_zero(self.output_usd_per_mtok)
            && is_zero(self.cache_read_usd_per_mtok)
            && is_zero(self.cache_write_usd_per_mtok)
            && self.tiers.is_empty()
    }

    /// One figure to compare models by: input and output weighed 3 to 1.
    pub fn blended_price(&self) -> Option<Usd> {
        let input = self.input_usd_per_mtok?;
        match self.kind {
            ModelKind::Chat => Some(Usd((input.0 * Decimal::from(3)
                + self.output_usd_per_mtok?.0)
                / Decimal::from(4))),
            ModelKind::Embedding | ModelKind::Decision => Some(input),
        }
    }
}

/// The price catalogue as it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Catalogue {
    pub models: i64,
    /// Of its newest entries.
    pub date: chrono::NaiveDate,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn model(fields: serde_json::Value) -> Model {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_typed_price_wins_and_survives_the_round_trip() {
        let listed = model(json!({
            "id": "m", "input_usd_per_mtok": 2, "output_usd_per_mtok": 10, "cache_read_usd_per_mtok": 0.2,
            "tiers": [{"above_tokens": 100, "input_usd_per_mtok": 4, "output_usd_per_mtok": 15,
                       "cache_read_usd_per_mtok": 0.4}],
            "tools": true,
        }));
        let typed = model(json!({"id": "m", "input_usd_per_mtok": 1}));
        let filled = typed.clone().filled_from(listed.clone());
        let expected = model(json!({
            "id": "m", "input_usd_per_mtok": 1, "output_usd_per_mtok": 10, "cache_read_usd_per_mtok": 0.1,
            "tiers": [{"above_tokens": 100, "output_usd_per_mtok": 15}], "tools": true,
        }));
        assert_eq!(
            Model {
                listed: None,
                ..filled.clone()
            },
            expected
        );
        assert_eq!(filled.typed(), typed);

        let same_as_listed = model(json!({"id": "m", "input_usd_per_mtok": 2}));
        let filled = same_as_listed.clone().filled_from(listed.clone());
        assert_eq!(filled.tiers, listed.tiers);
        assert_eq!(filled.typed(), same_as_listed);
    }
}
