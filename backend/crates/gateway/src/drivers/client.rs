//! Chooses how a request is sent to its provider, and waits for the first content of the reply.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;
use waypost_api::{Driver, Finish, Model, ModelKind};
use waypost_core::config::ProviderTimeouts;
use waypost_core::prompt::Prompt;
use waypost_protocols::openai_chat::{self, PassThrough, PassThroughOptions};
use waypost_protocols::{Cause, ChatProtocol, ChatRequest, Metadata, model_list};
use waypost_runs::Step;

use super::decoded::DecodedStream;
use super::endpoint;
use super::fault::Fault;
use super::opened::{NotOpened, OpenReply, Opened};
use super::pass_through::PassThroughStream;
use super::target::Target;
use super::transport::{self, MAX_MESSAGE_BYTES};
use super::unstreamed::Exchange;
use super::worker::{self, Workers};
use crate::request::Request;

/// Someone is watching a dialog during a probe or a listing.
const INTERACTIVE_DEADLINE: Duration = Duration::from_secs(60);
/// A search goes on by words alone if its query has no vector after this long.
const QUERY_DEADLINE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Drivers {
    http: reqwest::Client,
    timeouts: ProviderTimeouts,
    pub workers: Workers,
}

impl Drivers {
    pub fn new(timeouts: ProviderTimeouts, worker_folder: PathBuf) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("waypost/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(timeouts.connect)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .build()?;
        let workers = Workers::new(worker_folder, http.clone());
        Ok(Self {
            http,
            timeouts,
            workers,
        })
    }

    /// Sends the request, and waits for the first content. It takes a [`Step`], so that no model
    /// can be asked outside a run.
    pub async fn open(
        &self,
        target: &Target<'_>,
        step: &mut Step<'_>,
        request: Request<'_>,
        metadata: &mut Metadata,
    ) -> Result<Opened, NotOpened> {
        let deadline = self.opening_deadline(target, step, request);
        let reply = match timeout(deadline, self.send(target, step, request, metadata)).await {
            Ok(result) => result.map_err(NotOpened)?,
            Err(_) => return Err(NotOpened(Fault::timed_out("No content came", deadline))),
        };
        require_content(request, metadata).map_err(NotOpened)?;
        step.mark_first_content();
        Ok(Opened {
            reply,
            idle_timeout: self.timeouts.idle,
        })
    }

    pub async fn list_models(&self, target: &Target<'_>) -> Result<Vec<Model>, Fault> {
        let Some(request) = endpoint::model_list(&self.http, target) else {
            return Ok(Vec::new());
        };
        let deadline = self.interactive_deadline();
        let fetch = async { transport::send(request, target).await?.json().await };
        let reply = timeout(deadline, fetch)
            .await
            .map_err(|_| Fault::timed_out("No list of models came", deadline))??;
        model_list::read(&reply, target.provider.driver, target.quirks)
            .map_err(|error| Fault::from_reply(error, &target.keys))
    }

    /// Returns whether the provider replies in time, with any status, to a request for its models.
    pub async fn is_awake(&self, target: &Target<'_>, deadline: Duration) -> bool {
        let Some(request) = endpoint::model_list(&self.http, target) else {
            return true;
        };
        request.timeout(deadline).send().await.is_ok()
    }

    async fn send(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        request: Request<'_>,
        metadata: &mut Metadata,
    ) -> Result<OpenReply, Fault> {
        if let Some(chat) = request.passed_through(target.provider) {
            return self.pass_through(target, step, chat, metadata).await;
        }
        let exchange = Exchange {
            http: &self.http,
            target,
            model: step.model(),
        };
        match request {
            Request::Prompt(prompt) => {
                let mut stream = self.send_prompt(target, step, prompt).await?;
                stream.collect_parts();
                open_decoded(stream, metadata).await
            }
            Request::Chat(chat) => {
                let prompt = chat
                    .prompt()
                    .map_err(|error| Fault::with_message(Cause::Unsupported, error.message))?;
                let stream = self.send_prompt(target, step, prompt).await?;
                open_decoded(stream, metadata).await
            }
            Request::Embedding(embedding) => {
                let body = exchange.pass_embeddings(embedding, metadata).await?;
                Ok(OpenReply::Whole {
                    body,
                    parts: Vec::new(),
                })
            }
            Request::Texts(texts) => {
                let vectors = exchange.embed(texts.texts, metadata).await?;
                Ok(OpenReply::Vectors(vectors))
            }
            Request::Questions(state, questions) => {
                let odds = exchange.decide(state, questions, metadata).await?;
                Ok(OpenReply::Odds(odds))
            }
        }
    }

    async fn send_prompt(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        prompt: &Prompt,
    ) -> Result<DecodedStream, Fault> {
        let keys = target.keys.clone();
        if target.provider.driver == Driver::ClaudeCode {
            // The future is boxed, so that its size is not added to that of every other request.
            let time_limit = self.timeouts.whole_reply;
            let events = self
                .workers
                .ask(target, step, prompt, time_limit)
                .boxed()
                .await?;
            return Ok(DecodedStream::new(events, ChatProtocol::Anthropic, keys));
        }
        let Some(protocol) = ChatProtocol::of(target.provider.driver) else {
            return Err(Fault::new(Cause::Unsupported));
        };
        let request = endpoint::chat(&self.http, target, protocol, step.model(), prompt)?;
        let body = transport::send(request, target).await?;
        let events = body.events(protocol).await?;
        Ok(DecodedStream::new(events, protocol, keys))
    }

    async fn pass_through(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        chat: &ChatRequest,
        metadata: &mut Metadata,
    ) -> Result<OpenReply, Fault> {
        let json = openai_chat::pass_request(target.recipient(step.model()), chat);
        let path = Driver::OpenaiCompat.chat_path();
        let request = endpoint::post_json(&self.http, target, path, json);
        let body = transport::send(request, target).await?;

        let options = PassThroughOptions {
            forwards_usage: chat.wants_usage,
            keeps_parts: step.run().keeps_output(),
        };
        if !chat.stream && !body.media_type_contains("event-stream") {
            let body = body.bytes(MAX_MESSAGE_BYTES).await?;
            let parts = PassThrough::new(options)
                .read_whole(&body, metadata)
                .map_err(|error| Fault::from_reply(error, &target.keys))?;
            return Ok(OpenReply::Whole { body, parts });
        }

        let streams_as_asked = chat.stream && !body.media_type_contains("json");
        let events = body.events(ChatProtocol::OpenaiChat).await?;
        let keys = target.keys.clone();
        if streams_as_asked {
            let reply = PassThrough::new(options);
            let mut stream = Box::new(PassThroughStream::new(events, reply, keys));
            stream.open(metadata).await?;
            return Ok(OpenReply::PassThrough(stream));
        }

        // The server streams although it was asked not to, or the reverse. Its reply is decoded
        // like one of another protocol.
        let stream = DecodedStream::new(events, ChatProtocol::OpenaiChat, keys);
        open_decoded(stream, metadata).await
    }

    /// Returns how long the first content may take.
    fn opening_deadline(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        request: Request<'_>,
    ) -> Duration {
        let passed_through = request.passed_through(target.provider);
        if step.is_probe() {
            self.interactive_deadline()
        } else if request.kind() == ModelKind::Decision {
            self.timeouts.decision
        } else if request.is_interactive() {
            self.timeouts.first_content.min(QUERY_DEADLINE)
        } else if passed_through.is_some_and(|chat| !chat.stream) {
            self.timeouts.whole_reply
        } else {
            self.timeouts.first_content
        }
    }

    fn interactive_deadline(&self) -> Duration {
        self.timeouts.first_content.min(INTERACTIVE_DEADLINE)
    }
}

/// Returns a field that the prompt needs and that the driver has no way to say. The field is named
/// as in a chat completion.
pub fn unsupported_field(driver: Driver, prompt: &Prompt) -> Option<&str> {
    if driver == Driver::ClaudeCode {
        return worker::unsupported_field(prompt);
    }
    match ChatProtocol::of(driver) {
        Some(protocol) => protocol.unsupported_field(prompt),
        None => Some("messages"),
    }
}

async fn open_decoded(stream: DecodedStream, metadata: &mut Metadata) -> Result<OpenReply, Fault> {
    let mut stream = Box::new(stream);
    stream.open(metadata).await?;
    Ok(OpenReply::Decoded(stream))
}

/// Fails if a chat model's reply ended before it had any content.
fn require_content(request: Request<'_>, metadata: &Metadata) -> Result<(), Fault> {
    if metadata.output_bytes > 0
        || request.kind() != ModelKind::Chat
        || request.accepts_empty_reply(metadata.finish)
    {
        return Ok(());
    }
    let cause = match metadata.finish {
        Some(Finish::Length) => Cause::OutputLimit,
        Some(Finish::Filtered) => Cause::Filtered,
        _ => Cause::Empty,
    };
    Err(Fault::new(cause))
}
