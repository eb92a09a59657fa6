//! Finds out whether a provider works, saved or not, and which field to mend if it does not.

use uuid::Uuid;
use waypost_api::{Model, ModelKind, Part, Parts, Provider, Purpose, Reason, RunKind, Validation};

use super::Gateway;
use super::draft::Draft;
use super::drivers::{Cause, Fault};
use super::failover::Miss;
use crate::error::{Error, Result};
use crate::prompt::Prompt;
use crate::runs::{EarlyEnd, NewRun, NewStep, Run};

/// Reasoning models refuse a smaller limit.
const PROBE_TOKENS: u32 = 16;
/// Each is a paid request, so only this many models that the provider does not list are tried.
const MAX_UNLISTED: usize = 5;

impl Gateway {
    /// Probes a provider that has not been saved.
    pub async fn validate(&self, owner: Uuid, sent: Provider) -> Result<Validation> {
        self.probe(owner, &Draft::check(sent, &self.presets)?.with_models()?).await
    }

    pub async fn test_provider(&self, owner: Uuid, name: &str) -> Result<Validation> {
        self.validate(owner, self.provider(name).await?).await
    }

    /// The provider's own list, with the prices that its preset knows.
    pub async fn list_models(&self, sent: Provider) -> Result<Vec<Model>> {
        let draft = Draft::check(sent, &self.presets)?;
        let preset = self.presets.of(&draft.provider);
        let ids = self.listed(&draft).await.map_err(|fault| blame(&draft.provider, None, &fault))?;
        Ok(ids.into_iter().map(|id| Model::suggested(id, preset)).collect())
    }

    pub(super) async fn require_probe(&self, owner: Uuid, draft: &Draft) -> Result<()> {
        match self.probe(owner, draft).await? {
            Validation { ok: true, .. } => Ok(()),
            Validation { message, field, .. } => Err(Error { field, ..Error::invalid("", message) }),
        }
    }

    async fn probe(&self, owner: Uuid, draft: &Draft) -> Result<Validation> {
        let provider = &draft.provider;
        let named = self.presets.of(provider).and_then(|preset| provider.model(preset.validation_model.as_ref()?));
        let model = named.or_else(|| provider.cheapest(ModelKind::Chat)).or(provider.cheapest(ModelKind::Embedding));
        let model = model.ok_or_else(|| Error::invalid("models", "This driver has no decision models."))?;

        let new = NewRun { owner, kind: RunKind::Probe, chat: None, agent: None, route: None };
        let run = self.runs.start(&mut *self.pool.acquire().await?, new).await?;
        let outcome = self.probe_models(&run, draft, model).await;
        run.finish(outcome.clone().map_err(|error| EarlyEnd::Failed(error.message))).await;
        Ok(match outcome {
            Ok(()) => Validation { ok: true, message: format!("“{}” answered.", model.id), field: None },
            Err(Error { message, field, .. }) => Validation { ok: false, message, field },
        })
    }

    /// Asks `first`, then the models that the provider's own list leaves in doubt.
    async fn probe_models(&self, run: &Run, draft: &Draft, first: &Model) -> Result<()> {
        let answered_by = self.probe_model(run, draft, first).await?;
        // Listing is optional in the protocol, and without a list nothing more can be learnt cheaply.
        let listed = self.listed(draft).await.unwrap_or_default();
        let doubtful = |model: &&Model| !listed.is_empty() && !listed.contains(&model.id);
        let testable = draft.provider.models.iter().filter(|model| model.kind != ModelKind::Decision);
        for model in testable.filter(doubtful).take(MAX_UNLISTED) {
            let answered_by =
                if model == first { answered_by.clone() } else { self.probe_model(run, draft, model).await? };
            // Some servers answer to any name with whatever they have loaded. An alias begins like its model.
            if let Some(other) = answered_by.filter(|other| listed.contains(other) && !is_alias(&model.id, other)) {
                let message = format!("The provider has no model “{}”: “{other}” answered in its place.", model.id);
                return Err(Error::invalid("models", message));
            }
        }
        Ok(())
    }

    /// Gives the name under which the provider answered.
    async fn probe_model(&self, run: &Run, draft: &Draft, model: &Model) -> Result<Option<String>> {
        let provider = &draft.provider;
        let mut prompt = Prompt { max_output_tokens: Some(PROBE_TOKENS), ..Prompt::default() };
        prompt.push_message(Parts(vec![Part::text("Reply with OK.")]));
        let new =
            NewStep { purpose: Purpose::Probe, reason: Reason::Named, route: None, provider: &provider.name, model };
        let ended = |end: EarlyEnd| Error::invalid("base_url", end.message());
        match self.attempt(run.step(new).await.map_err(ended)?, provider, draft.pasted.as_ref(), &prompt).await {
            Ok(report) => Ok(report.model),
            Err(Miss::NotOpened(fault)) => Err(blame(provider, Some(model), &fault)),
            Err(Miss::Ended(end)) => Err(ended(end)),
        }
    }

    async fn listed(&self, draft: &Draft) -> Result<Vec<String>, Fault> {
        self.drivers.list_models(&self.target(&draft.provider, draft.pasted.as_ref()).await?).await
    }
}

fn is_alias(asked: &str, answered: &str) -> bool {
    answered.starts_with(asked.trim_end_matches("latest").trim_end_matches(['-', ':']))
}

/// The field that most likely caused a fault, with what to try.
fn blame(provider: &Provider, model: Option<&Model>, fault: &Fault) -> Error {
    let url = &provider.base_url;
    let last_segment = url.rsplit('/').next().unwrap_or_default();
    let has_version = last_segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let (field, advice) = match (fault.cause, model) {
        (Cause::NoKey, _) => ("credential_ref", String::new()),
        (Cause::KeyRefused, _) => ("credential_ref", "Check the key, and that it belongs to this provider.".to_owned()),
        (Cause::NoCredit | Cause::RateLimited, _) => ("credential_ref", "Check the account behind the key.".to_owned()),
        (Cause::UnknownModel | Cause::RequestRefused | Cause::ContextOverflow, Some(model)) => {
            ("models", format!("Check the id and the kind of “{}”.", model.id))
        }
        (Cause::NoEndpoint | Cause::Garbled, _) if !has_version => ("base_url", format!("Try {url}/v1.")),
        (Cause::Unreachable | Cause::TimedOut, _) => ("base_url", format!("Check that a server is running at {url}.")),
        (Cause::Unavailable | Cause::Empty, _) => ("base_url", "Try again in a moment.".to_owned()),
        _ => ("base_url", format!("Check that {url} is the base URL of its API.")),
    };
    Error::invalid(field, format!("{fault} {advice}").trim_end())
}
