//! The wire protocols. A request has two halves with two kinds of failure: opening, which ends at the
//! first content, and relaying the rest.

mod fault;
mod openaicompat;
mod wire;

use std::time::Duration;

use tokio::time::timeout;
use waypost_api::{Driver, Finish, ModelKind, Part, Provider, Quirks};

pub use self::fault::{Cause, Fault};
use self::openaicompat::Reply;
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

#[derive(Clone)]
pub struct Drivers {
    http: reqwest::Client,
    deadlines: Deadlines,
}

/// Where a request goes.
pub struct Target<'a> {
    pub provider: &'a Provider,
    pub quirks: Option<&'a Quirks>,
    pub key: Option<Secret>,
}

/// What the provider has said about its reply so far. The caller holds it, so that it outlives a cancelled request.
#[derive(Debug, Default)]
pub struct Report {
    pub usage: Option<Usage>,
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
        let Driver::OpenaiCompat = target.provider.driver;
        let (model, idle) = (step.model(), self.deadlines.idle);
        let opening = async {
            if model.kind == ModelKind::Embedding {
                openaicompat::try_embedding(&self.http, target, model, report).await?;
                return Ok(Opened { first: Vec::new(), rest: None, idle });
            }
            let mut reply = openaicompat::chat(&self.http, target, model, prompt).await?;
            match reply.next(report).await? {
                Some(first) => Ok(Opened { first, rest: Some(reply), idle }),
                None if report.finish == Some(Finish::Length) => Err(Fault::new(Cause::OutputLimit)),
                None => Err(Fault::new(Cause::Empty)),
            }
        };
        let deadline = if step.is_probe() { self.interactive_deadline() } else { self.deadlines.first_content };
        let opened =
            timeout(deadline, opening).await.unwrap_or_else(|_| Err(Fault::timed_out("No content came", deadline)));
        opened.inspect(|_| step.mark_first_content()).map_err(NotOpened)
    }

    pub async fn list_models(&self, target: &Target<'_>) -> Result<Vec<String>, Fault> {
        let Driver::OpenaiCompat = target.provider.driver;
        let deadline = self.interactive_deadline();
        let listed = timeout(deadline, openaicompat::list_models(&self.http, target)).await;
        listed.unwrap_or_else(|_| Err(Fault::timed_out("No list of models came", deadline)))
    }

    fn interactive_deadline(&self) -> Duration {
        self.deadlines.first_content.min(INTERACTIVE_DEADLINE)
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
