//! A provider's own list of models, with what it says of each.

use serde_json::Value;
use waypost_api::{Driver, Model, ModelKind};

use super::{Cause, Fault, Target};
use crate::prices::per_million;

/// OpenRouter's names, in the order of [`Model::prices_mut`].
const PRICES: [&str; 4] = [
    "prompt",
    "completion",
    "input_cache_read",
    "input_cache_write",
];

pub fn models(reply: &Value, target: &Target<'_>) -> Result<Vec<Model>, Fault> {
    let decides = target.provider.driver == Driver::SystemOne;
    // Ollama's list is null before any model has been pulled.
    let list = reply
        .get("data")
        .or(reply.get("models").filter(|_| decides))
        .or(Some(reply).filter(|bare| bare.is_array()))
        .ok_or(Fault::new(Cause::Garbled))?;
    let prefix = target
        .quirks
        .and_then(|quirks| quirks.listed_prefix.as_deref())
        .unwrap_or_default();
    let mut models: Vec<_> = list
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| model(item, prefix))
        .collect();
    models
        .iter_mut()
        .filter(|_| decides)
        .for_each(|model| model.kind = ModelKind::Decision);
    models.sort_by(|a, b| a.id.cmp(&b.id));
    models.dedup_by(|a, b| a.id == b.id);
    Ok(models)
}

fn model(item: &Value, prefix: &str) -> Option<Model> {
    let id = item["id"]
        .as_str()
        .or(item["name"].as_str())
        .filter(|id| !id.contains(char::is_control))?;
    let tokens = |name: &str| {
        item[name]
            .as_i64()
            .and_then(|count| i32::try_from(count).ok())
            .filter(|count| *count > 0)
    };
    let lists = |list: &Value, word: &str| {
        list.as_array()
            .map(|list| list.iter().any(|listed| listed == word))
    };
    let mut model = Model {
        context_tokens: ["max_input_tokens", "context_length", "max_model_len"]
            .into_iter()
            .find_map(tokens),
        tools: lists(&item["supported_parameters"], "tools"),
        images: lists(&item["architecture"]["input_modalities"], "image"),
        ..Model::named(id.strip_prefix(prefix).unwrap_or(id).to_owned())
    };
    for (price, name) in model.prices_mut().into_iter().zip(PRICES) {
        *price = per_million(&item["pricing"][name]);
    }
    Some(model)
}
