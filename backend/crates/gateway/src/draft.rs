//! A provider as someone sent it, cleaned and checked. Nothing else can be probed or saved.

use rust_decimal::Decimal;
use url::Url;
use waypost_api::{Driver, Model, ModelKind, Provider, SECRET_FIELDS, Usd, trim_base_url};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_store::secrets::{Secret, SecretRef};

use super::{drivers, ownership, presets};

const MAX_MODELS: usize = 1000;
const MAX_TIERS: usize = 10;
pub const MAX_PRICE: u32 = 100_000;
/// These are endpoints under `providers/`.
const RESERVED: [&str; 2] = ["validate", "models"];

/// Keys that came with the request, in the order of [`SECRET_FIELDS`]. They are stored only if the provider is.
pub type PastedKeys = [Option<Secret>; 3];

pub struct Draft {
    /// Its models hold only what was typed.
    pub provider: Provider,
    pub pasted: PastedKeys,
}

impl Draft {
    pub fn check(mut provider: Provider) -> Result<Self> {
        provider.name = field::name(&provider.name, &RESERVED)?;
        provider.base_url = base_url(provider.driver, &provider.base_url)
            .map_err(|why| Error::invalid("base_url", why))?;
        if let Some(id) = provider
            .preset
            .as_ref()
            .filter(|id| presets::named(id).is_none())
        {
            return Err(Error::not_found("preset", id).blame("preset"));
        }
        let pasted = take_keys(&mut provider)?;
        check_signing(&mut provider, &pasted)?;
        ownership::check(&mut provider, &pasted)?;

        if provider.models.len() > MAX_MODELS {
            return Err(Error::invalid(
                "models",
                format!("A provider holds at most {MAX_MODELS} models."),
            ));
        }
        for (at, sent) in std::mem::take(&mut provider.models).into_iter().enumerate() {
            let mut model = sent.typed();
            check_model(&format!("models[{at}]"), &mut model, &provider)?;
            provider.models.push(model);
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

    /// Whether it is reached as `saved` is, so that what is known of that one's health still holds.
    pub fn has_access_of(&self, saved: &Provider) -> bool {
        self.pasted.iter().all(Option::is_none) && is_reached_alike(&self.provider, saved)
    }

    /// Whether a probe could tell anything that was not known of `saved`.
    pub fn reaches_further_than(&self, saved: &Provider) -> bool {
        !self.has_access_of(saved)
            || self
                .provider
                .models
                .iter()
                .any(|model| saved.model(&model.id).is_none())
    }
}

pub fn is_reached_alike(new: &Provider, saved: &Provider) -> bool {
    (new.driver, &new.base_url, &new.region) == (saved.driver, &saved.base_url, &saved.region)
        && (new.refs(), &new.worker) == (saved.refs(), &saved.worker)
}

fn take_keys(provider: &mut Provider) -> Result<PastedKeys> {
    let mut keys = PastedKeys::default();
    for (((reference, pasted), key), field) in provider
        .secrets_mut()
        .into_iter()
        .zip(&mut keys)
        .zip(SECRET_FIELDS)
    {
        let ref_field = format!("{field}_ref");
        let parsed = reference
            .as_deref()
            .filter(|typed| !typed.trim().is_empty())
            .map(SecretRef::parse)
            .transpose();
        let parsed = parsed.map_err(|why| Error::invalid(&ref_field, why))?;
        let secret = pasted
            .take()
            .map(|pasted| Secret::new(pasted.expose()))
            .transpose();
        *key = secret.map_err(|why| Error::invalid(field, format!("The key {why}.")))?;
        if key.is_some() && matches!(parsed, Some(SecretRef::Env(_) | SecretRef::File(_))) {
            let message = format!(
                "A pasted key is kept under a store: ref. Give one, or set {ref_field} to null."
            );
            return Err(Error::invalid(ref_field, message));
        }
        *reference = parsed.as_ref().map(SecretRef::to_string);
    }
    Ok(keys)
}

fn check_signing(provider: &mut Provider, pasted: &PastedKeys) -> Result<()> {
    provider.region = provider
        .region
        .as_ref()
        .map(|typed| typed.trim().to_lowercase())
        .filter(|region| !region.is_empty());
    let [has_key, signs, has_session] =
        [0, 1, 2].map(|at| provider.refs()[at].is_some() || pasted[at].is_some());
    let is_region = |region: &str| {
        region.len() <= 32
            && region
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (field, problem) = if signs && provider.driver != Driver::Bedrock {
        (
            "access_key_id_ref",
            "Only the bedrock driver signs with an access key.",
        )
    } else if has_session && !signs {
        (
            "access_key_id_ref",
            "A session token needs its access key id.",
        )
    } else if signs && !has_key {
        (
            "credential_ref",
            "An access key id needs its secret access key.",
        )
    } else if drivers::region(provider).map_or(signs, |region| !is_region(region)) {
        ("region", "Give the region to sign for, such as us-east-1.")
    } else {
        return Ok(());
    };
    Err(Error::invalid(field, problem))
}

/// An error never repeats the text: people put keys in URLs.
fn base_url(driver: Driver, typed: &str) -> Result<String, &'static str> {
    let url = Url::parse(typed.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("The base URL must be an address that begins with http:// or https://.")?;
    if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
        return Err(
            "The base URL cannot hold a user, a password, a ? or a #. Give the key separately.",
        );
    }
    if url.as_str().len() > 2000 {
        return Err("The base URL is longer than 2000 characters.");
    }
    Ok(trim_base_url(driver, url.as_str()).to_owned())
}

fn check_model(path: &str, model: &mut Model, provider: &Provider) -> Result<()> {
    let id = format!("{path}.id");
    model.id = field::text(&id, &model.id, 256)?;
    if model.id.is_empty() || model.id.contains(char::is_control) {
        return Err(Error::invalid(id, "A model's id is one line of text."));
    }
    if provider.model(&model.id).is_some() {
        return Err(Error::invalid(
            id,
            format!("The model “{}” is listed twice.", model.id),
        ));
    }
    if model.kind == ModelKind::Embedding && !provider.driver.is_openai() {
        return Err(Error::invalid(
            format!("{path}.kind"),
            format!("The {} driver has no embeddings.", provider.driver),
        ));
    }
    if provider.driver == Driver::SystemOne {
        model.kind = ModelKind::Decision;
    }
    if model.tiers.len() > MAX_TIERS {
        return Err(Error::invalid(
            format!("{path}.tiers"),
            format!("A model has at most {MAX_TIERS} tiers."),
        ));
    }
    check_prices(path, model.prices_mut())?;
    for (at, tier) in model.tiers.iter_mut().enumerate() {
        check_prices(&format!("{path}.tiers[{at}]"), tier.prices_mut())?;
    }
    for (name, tokens) in [
        ("context_tokens", model.context_tokens),
        ("max_output_tokens", model.max_output_tokens),
    ] {
        if tokens.is_some_and(|tokens| tokens < 1) {
            return Err(Error::invalid(
                format!("{path}.{name}"),
                "A number of tokens is 1 or more.",
            ));
        }
    }
    Ok(())
}

fn check_prices(path: &str, prices: [&mut Option<Usd>; 4]) -> Result<()> {
    for (name, price) in ["input", "output", "cache_read", "cache_write"]
        .into_iter()
        .zip(prices)
    {
        if price.is_some_and(|price| price < Usd::ZERO || price.0 > Decimal::from(MAX_PRICE)) {
            let message = format!("A price is 0 to {MAX_PRICE} dollars per million tokens.");
            return Err(Error::invalid(
                format!("{path}.{name}_usd_per_mtok"),
                message,
            ));
        }
    }
    Ok(())
}
