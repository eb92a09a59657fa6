//! The wire protocols. A request has two halves with two kinds of failure: opening, which ends at the
//! first content, and relaying the rest.

mod anthropic;
mod bedrock;
mod blocks;
mod calls;
mod content;
mod fault;
mod list;
mod openai;
mod openaicompat;
mod reply;
mod responses;
#[cfg(test)]
mod tests;
mod think;
mod wire;

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::time::timeout;
use waypost_api::{Driver, Entry, Finish, Model, ModelKind, Part, Provider, Quirks, Usd};

pub use self::bedrock::region;
use self::content::Decoder;
pub use self::fault::{Cause, Fault};
use self::reply::Reply;
use self::wire::Accepted;
use crate::config::Deadlines;
use crate::ledger::Usage;
use crate::prompt::Prompt;
use crate::runs::Step;
use crate::secrets::Secret;

/// Someone is watching a dialog during a probe or a listing.
const INTERACTIVE_DEADLINE: Duration = Duration::from_secs(60);
/// How long usage may take to follow the finish reason.
const USAGE_GRACE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// Providers count the limit against the context and against rate limits, so a model's own is not asked for in full.
const MAX_OUTPUT_TOKENS: u32 = 32_000;

#[derive(Clone)]
pub struct Drivers {
    http: reqwest::Client,
    deadlines: Deadlines,
}

/// Where a request goes.
pub struct Target<'a> {
    pub provider: &'a Provider,
    pub quirks: Option<&'a Quirks>,
    pub keys: Keys,
}

#[derive(Clone, Default)]
pub struct Keys {
    pub key: Option<Secret>,
    pub access_key_id: Option<Secret>,
    pub session_token: Option<Secret>,
}

/// What the provider has said about its reply so far. The caller holds it, so that it outlives a cancelled request.
#[derive(Debug, Default)]
pub struct Report {
    pub usage: Option<Usage>,
    pub cost: Option<Usd>,
    pub finish: Option<Finish>,
    /// The name under which the model answered.
    pub model: Option<String>,
}

/// No content came, so another provider may be tried.
pub struct NotOpened(pub Fault);

/// Content came and then stopped, so no other provider may be tried.
pub struct Broken(pub Fault);

/// A reply that has shown its first content.
pub struct Opened {
    first: Vec<Part>,
    rest: Option<Reply>,
    idle: Duration,
}

impl Drivers {
    pub fn new(deadlines: Deadlines) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("waypost/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(deadlines.connect)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        Ok(Self { http: http.build()?, deadlines })
    }

    /// Takes a [`Step`], so that no model can be asked outside a run.
    pub async fn open(
        &self,
        target: &Target<'_>,
        step: &mut Step<'_>,
        prompt: &Prompt,
        report: &mut Report,
    ) -> Result<Opened, NotOpened> {
        let (model, idle) = (step.model(), self.deadlines.idle);
        let opening = async {
            if model.kind == ModelKind::Embedding {
                openai::try_embedding(&self.http, target, model, report).await?;
                return Ok(Opened { first: Vec::new(), rest: None, idle });
            }
            let accepted = wire::send(self.request(target, model, prompt)?, target).await?;
            let mut reply = read(accepted, target).await?;
            match reply.next(report).await? {
                Some(first) => Ok(Opened { first, rest: Some(reply), idle }),
                None if report.finish == Some(Finish::Length) => Err(Fault::new(Cause::OutputLimit)),
                None if report.finish == Some(Finish::Filtered) => Err(Fault::new(Cause::Filtered)),
                None => Err(Fault::new(Cause::Empty)),
            }
        };
        let deadline = if step.is_probe() { self.interactive_deadline() } else { self.deadlines.first_content };
        let opened =
            timeout(deadline, opening).await.unwrap_or_else(|_| Err(Fault::timed_out("No content came", deadline)));
        opened.inspect(|_| step.mark_first_content()).map_err(NotOpened)
    }

    pub async fn list_models(&self, target: &Target<'_>) -> Result<Vec<Model>, Fault> {
        let request = match target.provider.driver {
            Driver::OpenaiCompat | Driver::OpenaiResponses => {
                openai::endpoint(&self.http, target, Method::GET, "models")
            }
            Driver::Anthropic => anthropic::endpoint(&self.http, target, Method::GET, "v1/models?limit=1000"),
            Driver::Bedrock => return Ok(Vec::new()),
        };
        let deadline = self.interactive_deadline();
        let reply = timeout(deadline, async { wire::send(request, target).await?.json().await }).await;
        list::models(&reply.unwrap_or_else(|_| Err(Fault::timed_out("No list of models came", deadline)))?, target)
    }

    fn request(&self, target: &Target<'_>, model: &Model, prompt: &Prompt) -> Result<RequestBuilder, Fault> {
        let (driver, body) = (target.provider.driver, body(target, model, prompt));
        let endpoint = match driver {
            Driver::OpenaiCompat | Driver::OpenaiResponses => openai::endpoint,
            Driver::Anthropic => anthropic::endpoint,
            Driver::Bedrock => return bedrock::request(&self.http, target, model, &body),
        };
        Ok(endpoint(&self.http, target, Method::POST, driver.chat_path()).json(&body))
    }

    fn interactive_deadline(&self) -> Duration {
        self.deadlines.first_content.min(INTERACTIVE_DEADLINE)
    }
}

fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    match target.provider.driver {
        Driver::OpenaiCompat => openaicompat::body(target, model, prompt),
        Driver::OpenaiResponses => responses::body(target, model, prompt),
        Driver::Anthropic => anthropic::body(target, model, prompt),
        Driver::Bedrock => bedrock::body(target, model, prompt),
    }
}

async fn read(accepted: Accepted, target: &Target<'_>) -> Result<Reply, Fault> {
    let (framing, decoder): (fn(_) -> _, Box<dyn Decoder>) = match target.provider.driver {
        Driver::OpenaiCompat => (wire::sse, Box::<openaicompat::Chunks>::default()),
        Driver::OpenaiResponses => (wire::sse, Box::new(responses::Events)),
        Driver::Anthropic => (wire::sse, Box::<anthropic::Events>::default()),
        Driver::Bedrock => (bedrock::events, Box::<bedrock::Events>::default()),
    };
    Ok(Reply::new(accepted.events(framing).await?, decoder, target.keys.clone()))
}

/// For the protocols whose own default is missing or small.
fn output_limit(model: &Model, prompt: &Prompt) -> Option<u32> {
    prompt.max_output_tokens.or(model.max_output_tokens.map(|own| own.unsigned_abs().min(MAX_OUTPUT_TOKENS)))
}

impl Target<'_> {
    fn is(&self, origin: &Entry, model: &Model) -> bool {
        origin.provider == self.provider.name && origin.model == model.id
    }
}

impl Keys {
    fn scrub(&self, text: &str) -> String {
        let all = [&self.key, &self.access_key_id, &self.session_token];
        all.into_iter().flatten().fold(text.to_owned(), |text, key| key.scrub(&text))
    }
}

impl Report {
    fn note_model(&mut self, name: &Value) {
        if self.model.is_none() {
            self.model = name.as_str().filter(|name| !name.is_empty()).map(str::to_owned);
        }
    }
}

impl Opened {
    /// Emits the reply until it ends. Once a finish reason has come, the answer is whole whatever happens next.
    pub async fn relay(self, step: &Step<'_>, report: &mut Report) -> Result<(), Broken> {
        let Self { first: mut parts, rest: Some(mut reply), idle } = self else { return Ok(()) };
        loop {
            parts.into_iter().for_each(|part| step.emit(part));
            let patience = if report.finish.is_some() { USAGE_GRACE.min(idle) } else { idle };
            let next = match reply.content_bytes() {
                0..=MAX_OUTPUT_BYTES => timeout(patience, reply.next(report)).await,
                _ => Ok(Err(Fault::own(Cause::Garbled, "The answer grew past 4 MiB."))),
            };
            parts = match next.unwrap_or_else(|_| Err(Fault::timed_out("No more content came", idle))) {
                Ok(Some(parts)) => parts,
                Ok(None) => return Ok(()),
                Err(fault) => {
                    reply.flush().into_iter().for_each(|part| step.emit(part));
                    return if report.finish.is_some() { Ok(()) } else { Err(Broken(fault)) };
                }
            };
        }
    }
}
