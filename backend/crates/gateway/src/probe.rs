//! Finds out whether each model of a provider works, saved or not, and which field to mend if one does not.

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::json;
use waypost_api::{
    Driver, Entry, Finish, Model, ModelCheck, ModelKind, Part, Parts, Provider, Purpose, Reason,
    RunKind, Validation,
};
use waypost_core::error::{Error, Result};
use waypost_core::prompt::{Prompt, Tool};
use waypost_protocols::{EmbeddingRequest, Question, Questions};
use waypost_runs::{EarlyEnd, NewRun, NewStep, Run};
use waypost_store::auth::Caller;

use super::attempt::Miss;
use super::draft::Draft;
use super::drivers::{Cause, Fault, Report};
use super::ownership::claimed;
use super::{Gateway, Request, presets};

/// Reasoning models refuse a smaller limit.
const PROBE_TOKENS: u32 = 16;
/// Room to think before the call.
const TOOL_PROBE_TOKENS: u32 = 512;
const AT_ONCE: usize = 4;

/// A check, with the error that makes it fail the whole probe.
type Checked = (ModelCheck, Option<Error>);

struct Probe<'a> {
    gateway: &'a Gateway,
    run: &'a Run,
    draft: &'a Draft,
    with_tools: bool,
}

impl Gateway {
    /// Probes a provider that has not been saved.
    pub async fn validate(
        &self,
        by: &Caller,
        sent: Provider,
        with_tools: bool,
    ) -> Result<Validation> {
        self.probe(
            by,
            &Draft::check(claimed(by, None, sent)?)?.with_models()?,
            with_tools,
        )
        .await
    }

    pub async fn test_provider(
        &self,
        by: &Caller,
        name: &str,
        with_tools: bool,
    ) -> Result<Validation> {
        self.probe(
            by,
            &Draft::check(self.provider(name).await?)?.with_models()?,
            with_tools,
        )
        .await
    }

    /// Those that a route holds. If there is none, the first stands for the provider.
    pub async fn test_routed_models(&self, by: &Caller, name: &str) -> Result<Validation> {
        let (mut provider, routes) = (self.provider(name).await?, self.routes().await?);
        let is_routed = |model: &Model| {
            routes
                .iter()
                .flat_map(|route| &route.chain)
                .any(|entry| (&*entry.provider, &entry.model) == (name, &model.id))
        };
        match provider.models.iter().any(is_routed) {
            true => provider.models.retain(is_routed),
            false => provider.models.truncate(1),
        }
        self.probe(by, &Draft::check(provider)?, false).await
    }

    /// The provider's own list, filled in from the catalogue. Bedrock keeps its list elsewhere, so it gets the catalogue's.
    pub async fn list_models(&self, sent: Provider) -> Result<Vec<Model>> {
        let draft = Draft::check(sent)?;
        self.runs.require_released()?;
        let mut models = match draft.provider.driver {
            Driver::Bedrock => self.listed_chat_models("bedrock").await?,
            Driver::ClaudeCode => presets::of(&draft.provider)
                .iter()
                .flat_map(|preset| &preset.models)
                .map(|model| Model::named(model.id.clone()))
                .collect(),
            _ => self
                .own_list(&draft)
                .await
                .map_err(|fault| blame(&draft.provider, None, &fault))?,
        };
        self.fill_in(presets::of(&draft.provider), &mut models)
            .await?;
        Ok(models)
    }

    pub(super) async fn require_probe(&self, by: &Caller, draft: &Draft) -> Result<()> {
        match self.probe(by, draft, false).await? {
            Validation { ok: true, .. } => Ok(()),
            Validation { message, field, .. } => Err(Error {
                field,
                ..Error::invalid("", message)
            }),
        }
    }

    /// Probes one saved model as a decision model.
    pub async fn require_deciding(&self, by: &Caller, entry: &Entry) -> Result<()> {
        let provider = self
            .provider(&entry.provider)
            .await
            .map_err(|error| error.blame("provider"))?;
        let model = provider
            .model(&entry.model)
            .ok_or_else(|| Error::not_found("model", &entry.model).blame("model"))?;
        if !provider.enabled {
            return Err(Error::invalid(
                "provider",
                format!("The provider “{}” is disabled.", provider.name),
            ));
        } else if !provider.driver.can_decide() || model.kind == ModelKind::Embedding {
            return Err(Error::invalid(
                "model",
                "Decisions need a systemone model, or an openaicompat chat model with logprobs.",
            ));
        }
        let models = vec![Model {
            kind: ModelKind::Decision,
            ..model.clone()
        }];
        self.require_probe(by, &Draft::check(Provider { models, ..provider })?)
            .await
            .map_err(|error| error.at("model"))
    }

    async fn probe(&self, by: &Caller, draft: &Draft, with_tools: bool) -> Result<Validation> {
        let preset = presets::of(&draft.provider);
        let mut models = draft.provider.models.clone();
        self.fill_in(preset, &mut models).await?;
        models.retain(|model| {
            model.kind != ModelKind::Decision || draft.provider.driver.can_decide()
        });
        let named = preset.and_then(|preset| preset.validation_model.as_ref());
        models.sort_by_key(|model| {
            (
                Some(&model.id) != named,
                model.kind != ModelKind::Chat,
                model.blended_price().is_none(),
                model.blended_price(),
            )
        });
        let (first, rest) = models
            .split_first()
            .ok_or_else(|| Error::invalid("models", "This driver has no decision models."))?;

        let new = NewRun {
            by,
            kind: RunKind::Probe,
            chat: None,
            agent: None,
            route: None,
        };
        let run = self
            .runs
            .start(&mut *self.pool.acquire().await?, new)
            .await?;
        let validation = summary(
            Probe {
                gateway: self,
                run: &run,
                draft,
                with_tools,
            }
            .all(first, rest)
            .await,
        );
        if let Err(halt) = run.require_going() {
            return run.finish(Err(halt)).await.map(|()| validation);
        }
        let _ = run
            .finish(if validation.ok {
                Ok(())
            } else {
                Err(EarlyEnd::failed(&validation.message))
            })
            .await;
        Ok(validation)
    }

    async fn own_list(&self, draft: &Draft) -> Result<Vec<Model>, Fault> {
        self.drivers
            .list_models(&self.target(&draft.provider, &draft.pasted).await?)
            .await
    }
}

impl Probe<'_> {
    /// If the first shows that the address or the worker is wrong, the others are not asked.
    async fn all(&self, first: &Model, rest: &[Model]) -> Vec<Checked> {
        let mut checks = vec![self.check(first).await];
        if checks[0].1.as_ref().is_none_or(|error| {
            !error
                .field
                .as_ref()
                .is_some_and(|field| field == "base_url" || field.starts_with("worker"))
        }) {
            let others: Vec<_> = rest.iter().map(|model| self.check(model).boxed()).collect();
            checks.extend(
                stream::iter(others)
                    .buffered(AT_ONCE)
                    .collect::<Vec<_>>()
                    .await,
            );
        }
        checks
    }

    async fn check(&self, model: &Model) -> Checked {
        let mut check = ModelCheck {
            id: model.id.clone(),
            answers: false,
            calls_tools: None,
            problem: None,
        };
        let outcome = async {
            self.require_answer(model).await?;
            check.answers = true;
            if self.with_tools && model.kind == ModelKind::Chat {
                (check.calls_tools, check.problem) = self.try_tool(model).await?;
            }
            Ok::<_, Error>(())
        };
        let error = outcome.await.err();
        check.problem = error
            .as_ref()
            .map(|error| error.message.clone())
            .or(check.problem);
        (check, error)
    }

    async fn require_answer(&self, model: &Model) -> Result<()> {
        let report = self
            .ask(model, "Reply with OK.", Vec::new())
            .await
            .map_err(|miss| self.blame(model, miss))?;
        // Some servers answer to any name with whatever they have loaded. An alias begins like its model.
        let Some(other) = report.model.filter(|other| !is_alias(&model.id, other)) else {
            return Ok(());
        };
        self.run.require_going()?;
        let listed = self.gateway.own_list(self.draft).await.unwrap_or_default();
        let is_listed = |id: &str| listed.iter().any(|listed| listed.id == id);
        if is_listed(&other) && !is_listed(&model.id) {
            let message = format!(
                "The provider has no model “{}”: “{other}” answered in its place.",
                model.id
            );
            return Err(Error::invalid("models", message));
        }
        Ok(())
    }

    /// A model without tools is still of use, so only a failure that is not about tools is an error.
    async fn try_tool(&self, model: &Model) -> Result<(Option<bool>, Option<String>)> {
        let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
        let tool = Tool {
            name: "get_weather".into(),
            description: "Gives the weather in a city.".into(),
            parameters,
            strict: false,
        };
        match self
            .ask(
                model,
                "What is the weather in Paris? Use the tool.",
                vec![tool],
            )
            .await
        {
            Ok(Report {
                finish: Some(Finish::ToolCalls),
                ..
            }) => Ok((Some(true), None)),
            Ok(Report {
                finish: Some(Finish::Length),
                ..
            }) => Ok((None, Some("It ran out of tokens before any call.".into()))),
            Ok(_) => Ok((
                Some(false),
                Some("It answered without calling the tool.".into()),
            )),
            Err(Miss::NotOpened(fault))
                if matches!(fault.cause, Cause::Unsupported | Cause::RequestRefused) =>
            {
                Ok((Some(false), Some(fault.to_string())))
            }
            Err(miss) => Err(self.blame(model, miss)),
        }
    }

    async fn ask(&self, model: &Model, text: &str, tools: Vec<Tool>) -> Result<Report, Miss> {
        let max_output_tokens = Some(if tools.is_empty() {
            PROBE_TOKENS
        } else {
            TOOL_PROBE_TOKENS
        });
        let mut prompt = Prompt {
            max_output_tokens,
            tools,
            ..Prompt::default()
        };
        prompt.push_message(Parts(vec![Part::text(text)]));
        let (provider, purpose) = (&self.draft.provider, Purpose::Probe);
        let new = NewStep {
            purpose,
            reason: Reason::Named,
            score: None,
            note: None,
            route: None,
            provider: &provider.name,
            model,
            // A probe asks for a few tokens, so it reserves nothing.
            estimate: None,
        };
        let (word, questions);
        let request = if model.kind == ModelKind::Embedding {
            let body = json!({"model": model.id, "input": text}).to_string().into();
            word = EmbeddingRequest::parse(&body).map_err(|error| Miss::Ended(error.into()))?;
            Request::Embedding(&word)
        } else if model.kind == ModelKind::Decision {
            let question = Question::noul("probe", "Is this about the weather?");
            questions = Questions::new(&"It is raining.".into(), vec![question])
                .map_err(|error| Miss::Ended(error.into()))?;
            Request::Questions(&questions.state, &questions.all)
        } else {
            Request::Prompt(&prompt)
        };
        self.gateway
            .attempt(
                self.run.step(new).await.map_err(Miss::Ended)?,
                provider,
                &self.draft.pasted,
                request,
                None,
            )
            .await
    }

    fn blame(&self, model: &Model, miss: Miss) -> Error {
        match miss {
            Miss::NotOpened(fault) => blame(&self.draft.provider, Some(model), &fault),
            Miss::Ended(end) => Error::invalid("base_url", Error::from(end).message),
        }
    }
}

fn summary(checks: Vec<Checked>) -> Validation {
    let failed = checks
        .iter()
        .find_map(|(check, error)| Some((&check.id, error.clone()?)));
    let (message, field) = match (failed, checks.as_slice()) {
        (None, [(only, _)]) => (format!("“{}” answered.", only.id), None),
        (None, all) => (format!("All {} models answered.", all.len()), None),
        // The address and the key work, so what is left to change is the choice of models.
        (Some((id, error)), all) if all.iter().any(|(check, _)| check.answers) => {
            (format!("“{id}” failed. {error}"), Some("models".to_owned()))
        }
        (Some((_, error)), _) => (error.message, error.field),
    };
    Validation {
        ok: field.is_none(),
        message,
        field,
        models: checks.into_iter().map(|(check, _)| check).collect(),
    }
}

fn is_alias(asked: &str, answered: &str) -> bool {
    answered.starts_with(
        asked
            .trim_end_matches("latest")
            .trim_end_matches(['-', ':']),
    )
}

/// The field that most likely caused a fault, with what to try.
fn blame(provider: &Provider, model: Option<&Model>, fault: &Fault) -> Error {
    let url = &provider.base_url;
    let last_segment = url.rsplit('/').next().unwrap_or_default();
    let has_version = last_segment
        .strip_prefix('v')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let (field, advice) = match (fault.cause, model) {
        (Cause::NoSandbox, _) => ("worker.sandbox", String::new()),
        (Cause::NoProgram | Cause::Exited | Cause::Breach, _) => ("worker.program", String::new()),
        (Cause::KeyRefused | Cause::PlanLimit | Cause::Busy, _) if provider.is_subscription() => {
            ("worker", String::new())
        }
        (Cause::NoKey, _) => ("credential_ref", String::new()),
        (Cause::KeyRefused, _) => (
            "credential_ref",
            "Check the key, and what it is allowed to use.".to_owned(),
        ),
        (Cause::NoCredit | Cause::RateLimited, _) => (
            "credential_ref",
            "Check the account behind the key.".to_owned(),
        ),
        (
            Cause::Unsupported,
            Some(Model {
                kind: ModelKind::Decision,
                ..
            }),
        ) => ("models", String::new()),
        (
            Cause::UnknownModel
            | Cause::RequestRefused
            | Cause::Unsupported
            | Cause::ContextOverflow,
            Some(model),
        ) => (
            "models",
            format!("Check the id and the kind of “{}”.", model.id),
        ),
        (Cause::NoEndpoint | Cause::Garbled, _) if provider.driver.is_openai() && !has_version => {
            ("base_url", format!("Try {url}/v1."))
        }
        (Cause::Unreachable | Cause::TimedOut, _) => (
            "base_url",
            format!("Check that a server is running at {url}."),
        ),
        (Cause::Unavailable | Cause::Empty, _) => ("base_url", "Try again in a moment.".to_owned()),
        _ => (
            "base_url",
            format!("Check that {url} is the base URL of its API."),
        ),
    };
    Error::invalid(field, format!("{fault} {advice}").trim_end())
}
