//! Providers, their models and prices, and the presets that fill them in.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::word::words;
use crate::{Pasted, Usd};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Provider {
    pub name: String,
    pub driver: Driver,
    pub base_url: String,
    /// `env:NAME`, `file:NAME` or `store:NAME`.
    #[serde(default)]
    pub credential_ref: Option<String>,
    /// Write-only: a key to keep under `credential_ref`, stored only if the provider is.
    #[serde(default)]
    #[cfg_attr(not(feature = "client"), serde(skip_serializing))]
    pub credential: Option<Pasted>,
    /// The id of the preset whose quirks apply.
    #[serde(default)]
    pub preset: Option<String>,
    pub models: Vec<Model>,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
    /// Read-only: the routes that hold one of its models.
    #[serde(default)]
    pub used_by: Vec<String>,
}

words! {
    /// A wire protocol.
    Driver {
        OpenaiCompat = "openaicompat",
    }
}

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
    pub context_tokens: Option<i32>,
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

impl Provider {
    pub fn model(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.id == id)
    }

    /// Unpriced models come last, and a tie goes to the one written first.
    pub fn cheapest(&self, kind: ModelKind) -> Option<&Model> {
        let of_kind = self.models.iter().filter(|model| model.kind == kind);
        of_kind.min_by_key(|model| model.blended_price().unwrap_or(Decimal::MAX))
    }
}

impl Model {
    /// A start for someone to correct: the preset's prices, or else a kind guessed from the id.
    pub fn suggested(id: String, preset: Option<&Preset>) -> Self {
        if let Some(known) = preset.and_then(|preset| preset.models.iter().find(|model| model.id == id)) {
            return known.clone();
        }
        let embeds = ["embed", "minilm", "bge-"].iter().any(|sign| id.to_lowercase().contains(sign));
        let kind = if embeds { ModelKind::Embedding } else { ModelKind::Chat };
        let price = preset.is_some_and(|preset| preset.free).then_some(Usd::ZERO);
        Self { id, kind, input_usd_per_mtok: price, output_usd_per_mtok: price, ..Self::default() }
    }

    /// One figure to compare models by: input and output weighed 3 to 1.
    fn blended_price(&self) -> Option<Decimal> {
        let input = self.input_usd_per_mtok?.0;
        match self.kind {
            ModelKind::Chat => Some((input * Decimal::from(3) + self.output_usd_per_mtok?.0) / Decimal::from(4)),
            ModelKind::Embedding | ModelKind::Decision => Some(input),
        }
    }
}

/// The outcome of a probe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Validation {
    pub ok: bool,
    pub message: String,
    /// The provider's field that most likely needs mending.
    pub field: Option<String>,
}

/// What Waypost knows about one brand of provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Preset {
    pub id: String,
    pub name: String,
    pub summary: String,
    pub driver: Driver,
    #[serde(default)]
    pub base_url: String,
    /// Whether the address is the same for everyone.
    #[serde(default)]
    pub hosted: bool,
    /// Where to get a key. A preset without one needs no key.
    pub key_hint: Option<String>,
    pub credential_ref: Option<String>,
    /// The model to probe, when it is among the chosen ones.
    pub validation_model: Option<String>,
    /// Whether its models start out priced at zero.
    #[serde(default)]
    pub free: bool,
    #[serde(default)]
    pub quirks: Quirks,
    /// Models whose prices are known.
    #[serde(default)]
    pub models: Vec<Model>,
}

/// The ways in which a brand departs from its driver's protocol.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Quirks {
    /// The name of the output limit, where it is not `max_tokens`.
    pub token_limit_field: Option<String>,
}
