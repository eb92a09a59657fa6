//! Calls from other programs, in OpenAI's protocol. Each is a run, whose reply ends only after its commit.

mod answer;

use bytes::Bytes;
use waypost_agents::{Agents, Conversation};
use waypost_api::{ModelKind, Purpose, RunKind};
use waypost_core::error::{Error, Kind, Result};
use waypost_gateway::{Gateway, Request};
use waypost_protocols::{ChatRequest, EmbeddingRequest};
use waypost_runs::{NewRun, Runs};
use waypost_store::auth::{Access, Caller};

pub use self::answer::{Answer, Body};
use self::answer::{Form, Underway};

/// Before an agent's name, in place of a route's.
pub const AGENT_PREFIX: &str = "agent/";
/// These ask for a reply of another shape than an agent's.
const SHAPING_FIELDS: [&str; 6] = [
    "n",
    "logprobs",
    "top_logprobs",
    "modalities",
    "audio",
    "functions",
];

pub struct Calls {
    runs: Runs,
    gateway: Gateway,
    agents: Agents,
}

impl Calls {
    pub fn new(runs: Runs, gateway: Gateway, agents: Agents) -> Self {
        Self {
            runs,
            gateway,
            agents,
        }
    }

    /// An error means that the call was refused before it became a run.
    pub async fn chat(&self, by: &Caller, body: Bytes) -> Result<Answer> {
        let chat = ChatRequest::parse(&body)?;
        let form = Form {
            stream: chat.stream,
            wants_usage: chat.wants_usage,
            has_tools: chat.has_tools(),
        };
        if let Some(agent) = chat.model.strip_prefix(AGENT_PREFIX) {
            return Ok(Box::pin(self.agent_turn(by, agent, &chat, &body))
                .await?
                .answer(form)
                .await);
        }
        self.gateway.require_route(&chat.model, ModelKind::Chat)?;
        let (run, listener) = self
            .runs
            .start_call(new_run(by, None, &chat.model), &body)?;
        let gateway = self.gateway.clone();
        let task = tokio::spawn(async move {
            let outcome = gateway
                .ask(&run, &chat.model, Purpose::Answer, Request::Chat(&chat))
                .await;
            run.finish(outcome.map(drop)).await
        });
        Ok(Underway { listener, task }.answer(form).await)
    }

    pub async fn embed(&self, by: &Caller, body: Bytes) -> Result<Answer> {
        let embedding = EmbeddingRequest::parse(&body)?;
        self.gateway
            .require_route(&embedding.model, ModelKind::Embedding)?;
        let (run, listener) = self
            .runs
            .start_call(new_run(by, None, &embedding.model), &body)?;
        let gateway = self.gateway.clone();
        let task = tokio::spawn(async move {
            let outcome = gateway
                .ask(
                    &run,
                    &embedding.model,
                    Purpose::Embedding,
                    Request::Embedding(&embedding),
                )
                .await;
            run.finish(outcome.map(drop)).await
        });
        Ok(Underway { listener, task }.answer(Form::default()).await)
    }

    /// The caller holds the history, so the turn belongs to no chat.
    async fn agent_turn(
        &self,
        by: &Caller,
        name: &str,
        chat: &ChatRequest,
        body: &Bytes,
    ) -> Result<Underway> {
        by.require(Access::TO_AGENTS)?;
        let agent = self
            .agents
            .get(name)
            .await
            .map_err(|error| error.at("model"))?;
        if !agent.enabled {
            return Err(
                Error::new(Kind::NotFound, format!("The agent “{name}” is disabled.")).at("model"),
            );
        }
        if chat.has_tools() {
            let message = format!(
                "An agent takes no “tools”. To run your own, ask its route, “{}”.",
                agent.route
            );
            return Err(Error::invalid("tools", message));
        }
        let history = chat.translate()?;
        if let Some(field) = SHAPING_FIELDS
            .into_iter()
            .find(|field| history.options.others.contains_key(*field))
        {
            let message = format!(
                "An agent gives one answer in text, so it takes no “{field}”. Ask its route instead."
            );
            return Err(Error::invalid(field, message));
        }
        let (run, listener) = self
            .runs
            .start_call(new_run(by, Some(&agent.name), &agent.route), body)?;
        let (agents, by) = (self.agents.clone(), by.clone());
        let body = body.clone();
        let task = tokio::spawn(async move {
            // The history is a copy of the body, so the body's share of the memory budget is held as long.
            let _body = body;
            let outcome = agents
                .answer(&run, &by, &agent, None, Conversation::of(history))
                .await;
            run.finish(outcome).await
        });
        Ok(Underway { listener, task })
    }
}

fn new_run<'a>(by: &'a Caller, agent: Option<&'a str>, route: &'a str) -> NewRun<'a> {
    NewRun {
        by,
        kind: RunKind::Call,
        chat: None,
        agent,
        route: Some(route),
    }
}
