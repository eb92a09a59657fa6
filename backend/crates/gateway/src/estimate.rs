//! What a request may cost before its provider has said so, and what the model's prices do not cover.

use waypost_api::{Driver, Model, ModelKind, Provider, Usd};
use waypost_core::prompt::{BYTES_A_TOKEN, TOKENS_AN_IMAGE};
use waypost_core::usage::Usage;
use waypost_ledger::{Prices, Surcharge};
use waypost_protocols::Question;
use waypost_runs::Run;

use super::Request;

/// The output that is allowed for when a request sets no limit. It leaves room for reasoning that is never shown.
const USUAL_OUTPUT_TOKENS: usize = 8192;
/// The most that is allowed for, on a model whose own limit is not known.
const MAX_OUTPUT_TOKENS: usize = 131_072;
/// Models with these in their ids search the web by themselves, for a fee.
const SEARCHING_MODELS: [&str; 4] = ["-search", "deep-research", ":online", "sonar"];

impl Request<'_> {
    /// What a step of this run reserves against its caps. A run without a cap reserves nothing.
    pub(super) fn reservation(self, run: &Run, provider: &Provider, model: &Model) -> Option<Usd> {
        if !run.is_capped() || provider.is_subscription() {
            return None;
        }
        self.estimate(provider, model, 0)
    }

    /// A high guess at the cost, given that `output_bytes` of the reply have come. An unpriced model has none.
    pub(super) fn estimate(
        self,
        provider: &Provider,
        model: &Model,
        output_bytes: usize,
    ) -> Option<Usd> {
        if model.is_free() {
            return Some(Usd::ZERO);
        }
        let mut input = self.input_tokens();
        if let (ModelKind::Chat, Some(window)) = (model.kind, model.context_tokens) {
            input = input.min(window.unsigned_abs() as usize);
        }
        let output = self
            .output_allowance(model)
            .max(output_bytes.div_ceil(BYTES_A_TOKEN));
        let count = |tokens: usize| u32::try_from(tokens).unwrap_or(u32::MAX);
        let usage = Usage {
            input: count(input),
            output: count(output),
            ..Usage::default()
        };
        let plain = Prices::of(model, usage).cost(usage)?;
        Some(
            self.surcharge(provider, model, None)
                .map_or(plain, |surcharge| surcharge.estimate(plain)),
        )
    }

    /// What the request asks for that has other prices. The tier that the provider says it used counts before the one
    /// that was asked for.
    pub(super) fn surcharge(
        self,
        provider: &Provider,
        model: &Model,
        used_tier: Option<&str>,
    ) -> Option<Surcharge> {
        // Only this driver passes on the fields that ask for any of it.
        let passed = match self {
            Self::Chat(chat) if provider.driver == Driver::OpenaiCompat => Some(chat),
            _ => None,
        };
        let tier = match used_tier {
            Some(tier) => Surcharge::of_service_tier(tier),
            None => passed.and_then(|chat| Surcharge::of_service_tier(&chat.service_tier()?)),
        };
        let model_searches = model.kind == ModelKind::Chat
            && SEARCHING_MODELS.iter().any(|sign| model.id.contains(sign));
        let searches = model_searches || passed.is_some_and(|chat| chat.asks_for_search());
        let has_media = passed.is_some_and(|chat| chat.has_audio_or_makes_images());
        tier.max(searches.then_some(Surcharge::Search))
            .max(has_media.then_some(Surcharge::Media))
    }

    fn input_tokens(self) -> usize {
        let text_bytes = match self {
            Self::Prompt(prompt) => return prompt.tokens(),
            Self::Chat(chat) => {
                let images = chat.images();
                let text_bytes = chat.fields.size().saturating_sub(images.bytes);
                return text_bytes.div_ceil(BYTES_A_TOKEN) + images.count * TOKENS_AN_IMAGE;
            }
            Self::Embedding(embedding) => embedding.fields.size(),
            Self::Texts(texts) => texts.texts.iter().map(|text| text.len()).sum(),
            Self::Questions(state, all) => {
                state.get().len() + all.iter().map(Question::text_bytes).sum::<usize>()
            }
        };
        text_bytes.div_ceil(BYTES_A_TOKEN)
    }

    fn output_allowance(self, model: &Model) -> usize {
        let (limit, choices) = match self {
            Self::Prompt(prompt) => (prompt.max_output_tokens, 1),
            Self::Chat(chat) => (chat.max_output_tokens(), chat.choices()),
            Self::Embedding(_) | Self::Texts(_) | Self::Questions(..) => return 0,
        };
        let model_limit = model
            .max_output_tokens
            .map_or(MAX_OUTPUT_TOKENS, |tokens| tokens.unsigned_abs() as usize);
        let for_one_choice = limit
            .map_or(USUAL_OUTPUT_TOKENS, |tokens| tokens as usize)
            .min(model_limit);
        for_one_choice * usize::from(choices)
    }
}
