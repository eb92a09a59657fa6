//! The wire protocols. A request has two halves with two kinds of failure: opening, which ends at the
//! first content, and relaying the rest.

mod anthropic;
mod bedrock;
mod blocks;
mod calls;
mod content;
mod embeddings;
mod fault;
mod list;
mod logprobs;
mod openai;
mod openaicompat;
mod opened;
mod reply;
mod responses;
mod systemone;
#[cfg(test)]
mod tests;
mod think;
mod wire;
mod worker;

use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use reqwest::Method;
use serde_json::Value;
use tokio::time::timeout;
use waypost_api::{Driver, Entry, Finish, Model, ModelKind, Provider, Quirks};
use waypost_core::config::Deadlines;
use waypost_core::prompt::Prompt;
use waypost_protocols::ChatRequest;
use waypost_runs::Step;
use waypost_store::secrets::Secret;

pub use self::bedrock::region;
use self::content::Decoder;
pub use self::fault::{Cause, Fault};
pub use self::logprobs::MAX_LETTERS;
use self::openaicompat::Passage;
pub use self::opened::{Broken, NotOpened, Opened, Report};
use self::opened::{Form, within};
use self::reply::Reply;
use self::wire::Accepted;
use self::worker::Workers;
use super::Request;

/// Someone is watching a dialog during a probe or a listing.
const INTERACTIVE_DEADLINE: Duration = Duration::from_secs(60);
/// A search goes on by words alone after this.
const QUERY_DEADLINE: Duration = Duration::from_secs(4);
/// Providers count the limit against the context and against rate limits, so a model's own is not asked for in full.
const MAX_OUTPUT_TOKENS: u32 = 32_000;

#[derive(Clone)]
pub struct Drivers {
    http: reqwest::Client,
    deadlines: Deadlines,
    pub workers: Workers,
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

impl Drivers {
    pub fn new(deadlines: Deadlines, worker_folder: PathBuf) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("waypost/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(deadlines.connect)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .build()?;
        Ok(Self {
            workers: Workers::new(worker_folder, http.clone()),
            http,
            deadlines,
        })
    }

    /// Takes a [`Step`], so that no model can be asked outside a run.
    pub async fn open(
        &self,
        target: &Target<'_>,
        step: &mut Step<'_>,
        request: Request<'_>,
        report: &mut Report,
    ) -> Result<Opened, NotOpened> {
        let (
            model,
            Deadlines {
                first_content,
                whole_reply,
                idle,
                ..
            },
        ) = (step.model(), self.deadlines);
        let passes = target.provider.driver == Driver::OpenaiCompat;
        let deadline = match request {
            _ if step.is_probe() => self.interactive_deadline(),
            Request::Questions(..) => self.deadlines.decision,
            _ if request.is_awaited() => first_content.min(QUERY_DEADLINE),
            Request::Chat(chat) if passes && !chat.stream => whole_reply,
            _ => first_content,
        };
        let opening = async {
            let form = match request {
                Request::Embedding(embedding) => Form::Whole(
                    embeddings::embed(&self.http, target, model, embedding, report).await?,
                    Vec::new(),
                ),
                Request::Texts(texts) => {
                    report.vectors =
                        embeddings::vectors(&self.http, target, model, texts.texts, report).await?;
                    Form::Taken
                }
                Request::Questions(state, [only]) if passes => {
                    report.odds = vec![
                        logprobs::ask(&self.http, target, model, (state, only), report).await?,
                    ];
                    Form::Taken
                }
                Request::Questions(state, all) => {
                    report.odds =
                        systemone::ask(&self.http, target, model, (state, all), report).await?;
                    Form::Taken
                }
                Request::Chat(chat) if passes => self.pass_on(target, step, chat, report).await?,
                Request::Chat(chat) => {
                    let prompt = chat
                        .prompt()
                        .map_err(|error| Fault::own(Cause::Unsupported, error.message))?;
                    self.translate(target, step, prompt, report).await?
                }
                Request::Prompt(prompt) => self.translate(target, step, prompt, report).await?,
            };
            match report.finish {
                _ if report.output_bytes > 0 || request.kind() != ModelKind::Chat => Ok(form),
                finish if request.accepts_nothing(finish) => Ok(form),
                Some(Finish::Length) => Err(Fault::new(Cause::OutputLimit)),
                Some(Finish::Filtered) => Err(Fault::new(Cause::Filtered)),
                _ => Err(Fault::new(Cause::Empty)),
            }
        };
        let form = timeout(deadline, opening)
            .await
            .unwrap_or_else(|_| Err(Fault::timed_out("No content came", deadline)));
        form.inspect(|_| step.mark_first_content())
            .map(|form| Opened { form, idle })
            .map_err(NotOpened)
    }

    async fn translate(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        prompt: &Prompt,
        report: &mut Report,
    ) -> Result<Form, Fault> {
        let reply = match target.provider.driver {
            Driver::ClaudeCode => {
                let events = self
                    .workers
                    .ask(target, step, prompt, self.deadlines.whole_reply)
                    .boxed()
                    .await?;
                Reply::new(
                    events,
                    Box::<anthropic::Events>::default(),
                    target.keys.clone(),
                )
            }
            _ => read(self.send(target, step.model(), prompt).await?, target).await?,
        };
        decode(reply, report).await
    }

    /// A server that streams when asked not to, or the reverse, is decoded like one of another protocol.
    async fn pass_on(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        chat: &ChatRequest,
        report: &mut Report,
    ) -> Result<Form, Fault> {
        let body = openaicompat::passed_body(target, step.model(), chat);
        let accepted = wire::send(
            openai::post(&self.http, target, Driver::OpenaiCompat.chat_path(), body),
            target,
        )
        .await?;
        let mut passage = Passage::new(
            chat.wants_usage,
            step.run().keeps_output(),
            target.keys.clone(),
        );
        if chat.stream && !accepted.says_it_is("json") {
            passage
                .open(accepted.events(wire::sse).await?, report)
                .await?;
            Ok(Form::Passing(Box::new(passage)))
        } else if !chat.stream && !accepted.says_it_is("event-stream") {
            let body = accepted.bytes(wire::MAX_PIECE_BYTES).await?;
            let parts = passage.whole(&body, report)?;
            Ok(Form::Whole(body, parts))
        } else {
            decode(read(accepted, target).await?, report).await
        }
    }

    pub async fn list_models(&self, target: &Target<'_>) -> Result<Vec<Model>, Fault> {
        let Some(request) = self.list_request(target) else {
            return Ok(Vec::new());
        };
        let deadline = self.interactive_deadline();
        let reply = timeout(deadline, async {
            wire::send(request, target).await?.json().await
        })
        .await;
        list::models(
            &reply.unwrap_or_else(|_| Err(Fault::timed_out("No list of models came", deadline)))?,
            target,
        )
    }

    /// Any reply to a request for its list of models counts.
    pub async fn is_awake(&self, target: &Target<'_>, within: Duration) -> bool {
        let Some(request) = self.list_request(target) else {
            return true;
        };
        request.timeout(within).send().await.is_ok()
    }

    fn list_request(&self, target: &Target<'_>) -> Option<reqwest::RequestBuilder> {
        match target.provider.driver {
            Driver::OpenaiCompat | Driver::OpenaiResponses => {
                Some(openai::endpoint(&self.http, target, Method::GET, "models"))
            }
            Driver::Anthropic => Some(anthropic::endpoint(
                &self.http,
                target,
                Method::GET,
                "v1/models?limit=1000",
            )),
            Driver::SystemOne => Some(openai::endpoint(
                &self.http,
                target,
                Method::GET,
                "v1/models",
            )),
            Driver::Bedrock | Driver::ClaudeCode => None,
        }
    }

    async fn send(
        &self,
        target: &Target<'_>,
        model: &Model,
        prompt: &Prompt,
    ) -> Result<Accepted, Fault> {
        let (driver, body) = (target.provider.driver, body(target, model, prompt));
        let request = match driver {
            Driver::OpenaiCompat | Driver::OpenaiResponses => {
                openai::endpoint(&self.http, target, Method::POST, driver.chat_path()).json(&body)
            }
            Driver::Anthropic => {
                anthropic::endpoint(&self.http, target, Method::POST, driver.chat_path())
                    .json(&body)
            }
            Driver::Bedrock => bedrock::request(&self.http, target, model, &body)?,
            Driver::SystemOne | Driver::ClaudeCode => return Err(Fault::new(Cause::Unsupported)),
        };
        drop(body);
        wire::send(request, target).await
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
        Driver::SystemOne | Driver::ClaudeCode => Value::Null,
    }
}

/// The field of a chat completion that the driver has no way to say, if the prompt needs one.
pub fn untranslatable(driver: Driver, prompt: &Prompt) -> Option<&str> {
    let own = match driver {
        Driver::OpenaiCompat => return None,
        Driver::OpenaiResponses => responses::untranslatable(prompt),
        Driver::Anthropic => anthropic::untranslatable(prompt),
        Driver::Bedrock => bedrock::untranslatable(prompt),
        Driver::ClaudeCode => worker::untranslatable(prompt),
        Driver::SystemOne => Some("messages"),
    };
    own.or(prompt.options.others.keys().next().map(String::as_str))
}

/// Reads up to the first content, or to the end if there is none.
async fn decode(reply: Reply, report: &mut Report) -> Result<Form, Fault> {
    let mut reply = Box::new(reply);
    Ok(Form::Decoded(
        reply.next(report).await?.unwrap_or_default(),
        reply,
    ))
}

async fn read(accepted: Accepted, target: &Target<'_>) -> Result<Reply, Fault> {
    let (framing, decoder): (fn(_) -> _, Box<dyn Decoder>) = match target.provider.driver {
        Driver::OpenaiCompat => (wire::sse, Box::<openaicompat::Chunks>::default()),
        Driver::OpenaiResponses => (wire::sse, Box::new(responses::Events)),
        Driver::Anthropic => (wire::sse, Box::<anthropic::Events>::default()),
        Driver::Bedrock => (bedrock::events, Box::<bedrock::Events>::default()),
        Driver::SystemOne | Driver::ClaudeCode => return Err(Fault::new(Cause::Unsupported)),
    };
    Ok(Reply::new(
        accepted.events(framing).await?,
        decoder,
        target.keys.clone(),
    ))
}

/// For the protocols whose own default is missing or small.
fn output_limit(model: &Model, prompt: &Prompt) -> Option<u32> {
    prompt.max_output_tokens.or(model
        .max_output_tokens
        .map(|own| own.unsigned_abs().min(MAX_OUTPUT_TOKENS)))
}

/// Sets each field that has a value.
fn set(object: &mut Value, fields: impl IntoIterator<Item = (&'static str, Value)>) {
    let is_given =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    fields
        .into_iter()
        .filter(|(_, value)| is_given(value))
        .for_each(|(name, value)| object[name] = value);
}

/// An object of the fields that have a value; null if none has.
fn given(fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let mut object = Value::Null;
    set(&mut object, fields);
    object
}

impl Target<'_> {
    fn is(&self, origin: &Entry, model: &Model) -> bool {
        origin.provider == self.provider.name && origin.model == model.id
    }
}

impl Keys {
    fn scrub(&self, text: &str) -> String {
        let all = [&self.key, &self.access_key_id, &self.session_token];
        all.into_iter()
            .flatten()
            .fold(text.to_owned(), |text, key| key.scrub(&text))
    }
}
