//! Reads LiteLLM's price catalogue, whole or as the extract in `config/`, and makes that extract. No IO.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use waypost_api::{Model, ModelKind, PriceTier, Usd};
use waypost_core::error::{Error, Kind, Result};

use crate::draft::MAX_PRICE;
use crate::presets;

/// In the order of [`Model::prices_mut`], and in dollars per token.
const PRICES: [&str; 4] = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
];
const FACTS: [&str; 6] = [
    "litellm_provider",
    "mode",
    "max_input_tokens",
    "max_output_tokens",
    "supports_function_calling",
    "supports_vision",
];

#[derive(Serialize)]
pub struct Listed {
    /// Empty if the entry names none.
    pub vendor: String,
    pub model: Model,
}

/// The chat and embedding models that have a price.
pub fn read(catalogue: &Map<String, Value>) -> Result<Vec<Listed>> {
    let mut listed = BTreeMap::new();
    for (key, entry) in catalogue {
        if let Some((vendor, id)) = identify(key, entry) {
            listed.insert(
                (vendor.clone(), id),
                Listed {
                    vendor,
                    model: model(key, id, entry)?,
                },
            );
        }
    }
    if listed.is_empty() {
        let message = "This is not LiteLLM's price catalogue: no chat or embedding model in it has an input_cost_per_token.";
        return Err(Error::new(Kind::Invalid, message));
    }
    Ok(listed.into_values().collect())
}

/// Only the presets' vendors, and the fields that [`read`] uses.
pub fn extract(mut catalogue: Map<String, Value>) -> Map<String, Value> {
    catalogue
        .retain(|key, entry| identify(key, entry).is_some_and(|(vendor, _)| has_preset(&vendor)));
    for fields in catalogue.values_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, _| FACTS.contains(&name.as_str()) || price_field(name).is_some());
    }
    catalogue
}

fn has_preset(vendor: &str) -> bool {
    presets::all()
        .iter()
        .any(|preset| preset.vendor.as_deref() == Some(vendor))
}

/// The vendor and the model's id. Any other vendor's prefix stays in the id: many hosts sell the same open model, and
/// one of their prices must not pass for that of someone's own server.
fn identify<'a>(key: &'a str, entry: &Value) -> Option<(String, &'a str)> {
    let word = |field: &str| {
        entry[field]
            .as_str()
            .unwrap_or_default()
            .trim()
            .to_lowercase()
    };
    let vendor = word("litellm_provider")
        .trim_end_matches("_converse")
        .to_owned();
    let id = key
        .strip_prefix(&format!("{vendor}/"))
        .filter(|_| has_preset(&vendor))
        .unwrap_or(key);
    let is_usable = matches!(
        word("mode").as_str(),
        "" | "chat" | "responses" | "embedding"
    ) && key != "sample_spec";
    // Bedrock's keys with a slash are for one region or one commitment.
    let is_id = id.len() <= 256 && !(vendor == "bedrock" && id.contains('/'));
    let is_text = !id.contains(char::is_control) && !vendor.contains(char::is_control);
    (is_usable && is_id && is_text && !entry[PRICES[0]].is_null()).then_some((vendor, id))
}

/// Which price a field is, and above how many tokens it applies.
fn price_field(name: &str) -> Option<(usize, u32)> {
    let (price, above) = match name.split_once("_above_") {
        Some((price, size)) => (
            price,
            size.strip_suffix("k_tokens")?
                .parse::<u32>()
                .ok()?
                .checked_mul(1000)?,
        ),
        None => (name, 0),
    };
    Some((PRICES.iter().position(|known| *known == price)?, above))
}

fn model(key: &str, id: &str, entry: &Value) -> Result<Model> {
    let mut by_size = BTreeMap::<u32, [Option<Usd>; 4]>::new();
    for (name, value) in entry
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        if let Some((which, above)) = price_field(name) {
            let wrong = || {
                Error::new(
                    Kind::Invalid,
                    format!("“{name}” of “{key}” is not a price in dollars per token."),
                )
            };
            by_size.entry(above).or_default()[which] = Some(per_million(value).ok_or_else(wrong)?);
        }
    }
    let tokens = |name| {
        i32::try_from(<Decimal as Deserialize>::deserialize(&entry[name]).ok()?)
            .ok()
            .filter(|count| *count > 0)
    };
    let mut model = Model {
        id: id.to_owned(),
        kind: if entry["mode"] == "embedding" {
            ModelKind::Embedding
        } else {
            ModelKind::Chat
        },
        context_tokens: tokens("max_input_tokens"),
        max_output_tokens: tokens("max_output_tokens"),
        tools: entry["supports_function_calling"].as_bool(),
        images: entry["supports_vision"].as_bool(),
        ..Model::default()
    };
    for (price, listed) in model
        .prices_mut()
        .into_iter()
        .zip(by_size.remove(&0).unwrap_or_default())
    {
        *price = listed;
    }
    let tier = |(above_tokens, [input, output, read, write]): (u32, [Option<Usd>; 4])| PriceTier {
        above_tokens,
        input_usd_per_mtok: input,
        output_usd_per_mtok: output,
        cache_read_usd_per_mtok: read,
        cache_write_usd_per_mtok: write,
    };
    Ok(Model {
        tiers: by_size.into_iter().map(tier).collect(),
        ..model
    })
}

/// From a price per token, as a number or as text. Rounding takes off the noise of binary fractions.
pub fn per_million(per_token: &Value) -> Option<Usd> {
    let price = Usd::deserialize(per_token)
        .ok()?
        .0
        .checked_mul(Decimal::from(1_000_000))?
        .round_dp(9)
        .normalize();
    (Decimal::ZERO..=Decimal::from(MAX_PRICE))
        .contains(&price)
        .then_some(Usd(price))
}
