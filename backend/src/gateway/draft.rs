//! A provider as someone sent it, cleaned and checked. Nothing else can be probed or saved.

use rust_decimal::Decimal;
use url::Url;
use waypost_api::{Model, Provider, Usd, trim_base_url};

use super::Presets;
use crate::error::{Error, Result};
use crate::field;
use crate::secrets::{Secret, SecretRef};

const MAX_MODELS: usize = 1000;
const MAX_PRICE: u32 = 100_000;
/// These are endpoints under `providers/`.
const RESERVED: [&str; 2] = ["validate", "models"];

pub struct Draft {
    pub provider: Provider,
    /// A key that came with the request, and is stored only if the provider is.
    pub pasted: Option<Secret>,
}

impl Draft {
    pub fn check(mut provider: Provider, presets: &Presets) -> Result<Self> {
        provider.name = field::name(&provider.name, &RESERVED)?;
        provider.base_url = base_url(&provider.base_url).map_err(|why| Error::invalid("base_url", why))?;
        if let Some(id) = provider.preset.as_ref().filter(|id| presets.named(id).is_none()) {
            return Err(Error::not_found("preset", id).blame("preset"));
        }

        let reference = provider.credential_ref.as_deref().filter(|typed| !typed.trim().is_empty());
        let reference = reference.map(SecretRef::parse).transpose();
        let reference = reference.map_err(|why| Error::invalid("credential_ref", why))?;
        let pasted = provider.credential.take().map(|pasted| Secret::new(pasted.expose())).transpose();
        let pasted = pasted.map_err(|why| Error::invalid("credential", format!("The key {why}.")))?;
        if pasted.is_some() && matches!(reference, Some(SecretRef::Env(_) | SecretRef::File(_))) {
            let message = "A pasted key is kept under a store: ref. Give one, or set credential_ref to null.";
            return Err(Error::invalid("credential_ref", message));
        }
        provider.credential_ref = reference.as_ref().map(SecretRef::to_string);

        if provider.models.len() > MAX_MODELS {
            return Err(Error::invalid("models", format!("A provider holds at most {MAX_MODELS} models.")));
        }
        for at in 0..provider.models.len() {
            let (earlier, rest) = provider.models.split_at_mut(at);
            check_model(&format!("models[{at}]"), &mut rest[0], earlier)?;
        }
        Ok(Self { provider, pasted })
    }

    /// Listing a provider's models is the one thing that can be done before any is chosen.
    pub fn with_models(self) -> Result<Self> {
        if self.provider.models.is_empty() {
            return Err(Error::invalid("models", "Choose at least one model."));
        }
        Ok(self)
    }

    /// Whether a probe could tell anything that was not known of `saved`.
    pub fn reaches_further_than(&self, saved: &Provider) -> bool {
        let new = &self.provider;
        self.pasted.is_some()
            || (new.driver, &new.base_url, &new.credential_ref)
                != (saved.driver, &saved.base_url, &saved.credential_ref)
            || new.models.iter().any(|model| saved.model(&model.id).is_none())
    }
}

/// An error never repeats the text: people put keys in URLs.
fn base_url(typed: &str) -> Result<String, &'static str> {
    let url = Url::parse(typed.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("The base URL must be an address that begins with http:// or https://.")?;
    if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
        return Err("The base URL cannot hold a user, a password, a ? or a #. Give the key separately.");
    }
    if url.as_str().len() > 2000 {
        return Err("The base URL is longer than 2000 characters.");
    }
    Ok(trim_base_url(url.as_str()).to_owned())
}

fn check_model(path: &str, model: &mut Model, earlier: &[Model]) -> Result<()> {
    let id = format!("{path}.id");
    model.id = field::text(&id, &model.id, 256)?;
    if model.id.is_empty() || model.id.contains(char::is_control) {
        return Err(Error::invalid(id, "A model's id is one line of text."));
    }
    if earlier.iter().any(|other| other.id == model.id) {
        return Err(Error::invalid(id, format!("The model “{}” is listed twice.", model.id)));
    }
    for (name, price) in [
        ("input", model.input_usd_per_mtok),
        ("output", model.output_usd_per_mtok),
        ("cache_read", model.cache_read_usd_per_mtok),
        ("cache_write", model.cache_write_usd_per_mtok),
    ] {
        if price.is_some_and(|price| price < Usd::ZERO || price.0 > Decimal::from(MAX_PRICE)) {
            let message = format!("A price is 0 to {MAX_PRICE} dollars per million tokens.");
            return Err(Error::invalid(format!("{path}.{name}_usd_per_mtok"), message));
        }
    }
    if model.context_tokens.is_some_and(|tokens| tokens < 1) {
        return Err(Error::invalid(format!("{path}.context_tokens"), "A context holds at least one token."));
    }
    Ok(())
}
