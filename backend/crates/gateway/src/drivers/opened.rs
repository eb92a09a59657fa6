//! A reply from its first content on, and what the provider has reported about it.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;
use waypost_api::{Finish, Part, Usd};
use waypost_core::usage::Usage;
use waypost_ledger::Surcharge;
use waypost_runs::{Delivery, Step};

use super::openaicompat::Passage;
use super::reply::Reply;
use super::{Cause, Fault};

/// How long usage may take to follow the finish reason.
const USAGE_GRACE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// Where in a reply's usage the providers count audio, generated images and searches.
const SURCHARGED_COUNTS: [(&str, Surcharge); 8] = [
    ("/prompt_tokens_details/audio_tokens", Surcharge::Media),
    ("/input_tokens_details/audio_tokens", Surcharge::Media),
    ("/completion_tokens_details/audio_tokens", Surcharge::Media),
    ("/output_tokens_details/audio_tokens", Surcharge::Media),
    ("/completion_tokens_details/image_tokens", Surcharge::Media),
    ("/server_tool_use/web_search_requests", Surcharge::Search),
    ("/num_search_queries", Surcharge::Search),
    ("/num_sources_used", Surcharge::Search),
];

/// What the provider has said about its reply so far. The caller holds it, so that it outlives a cancelled request.
#[derive(Debug, Default)]
pub struct Report {
    pub usage: Option<Usage>,
    pub cost: Option<Usd>,
    /// The tier of service that the provider says it used.
    pub service_tier: Option<String>,
    /// Something in the usage that has other prices than the model's.
    pub surcharge: Option<Surcharge>,
    pub finish: Option<Finish>,
    /// The name under which the model answered.
    pub model: Option<String>,
    /// Of content, roughly.
    pub output_bytes: usize,
    /// For [`Request::Texts`].
    pub vectors: Vec<Vec<f32>>,
    /// For [`Request::Questions`].
    pub odds: Vec<waypost_protocols::Odds>,
    /// The text of an aside.
    pub said: String,
}

/// No content came, so another provider may be tried.
pub struct NotOpened(pub Fault);

/// Content came and then stopped, so no other provider may be tried.
pub struct Broken(pub Fault);

/// A reply that has shown its first content.
pub struct Opened {
    pub(super) form: Form,
    pub(super) idle: Duration,
}

pub(super) enum Form {
    /// Its first parts, and the rest.
    Decoded(Vec<Part>, Box<Reply>),
    /// A stream in the caller's own protocol.
    Passing(Box<Passage>),
    /// A whole reply in the caller's own protocol, with what it says.
    Whole(Vec<u8>, Vec<Part>),
    /// All of it is in the report.
    Taken,
}

impl Opened {
    /// Emits the reply until it ends. Once a finish reason has come, the answer is whole whatever happens next.
    pub async fn relay(self, step: &Step<'_>, report: &mut Report) -> Result<(), Broken> {
        let relayed = match self.form {
            Form::Decoded(first, reply) => reply.relay(first, step, report, self.idle).await,
            Form::Passing(passage) => passage.relay(step, report, self.idle).await,
            Form::Taken => Ok(()),
            Form::Whole(body, parts) => {
                step.keep(parts);
                step.pass_on(Delivery::Last(body)).await;
                Ok(())
            }
        };
        if report.finish.is_some() {
            Ok(())
        } else {
            relayed.map_err(Broken)
        }
    }
}

impl Report {
    /// How long the next piece of the reply may take, unless the reply has grown too large for one.
    pub(super) fn patience(&self, idle: Duration) -> Result<Duration, Fault> {
        if self.output_bytes > MAX_OUTPUT_BYTES {
            return Err(Fault::own(Cause::Garbled, "The answer grew past 4 MiB."));
        }
        Ok(if self.finish.is_some() {
            USAGE_GRACE.min(idle)
        } else {
            idle
        })
    }

    pub(super) fn note_service_tier(&mut self, tier: &Value) {
        if let Some(tier) = tier.as_str() {
            self.service_tier = Some(tier.to_owned());
        }
    }

    /// Looks through a reply's usage, of any protocol, for counts of what has other prices than text.
    pub(super) fn note_surcharges(&mut self, usage: &Value) {
        if !usage.is_object() {
            return;
        }
        self.note_service_tier(&usage["service_tier"]);
        for (pointer, surcharge) in SURCHARGED_COUNTS {
            if usage
                .pointer(pointer)
                .and_then(Value::as_f64)
                .is_some_and(|count| count > 0.0)
            {
                self.surcharge = self.surcharge.max(Some(surcharge));
            }
        }
    }

    pub(super) fn note_model(&mut self, name: &Value) {
        if self.model.is_none() {
            self.model = name
                .as_str()
                .filter(|name| !name.is_empty())
                .map(str::to_owned);
        }
    }
}

pub(super) async fn within<T>(
    patience: Duration,
    next: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(patience, next)
        .await
        .unwrap_or_else(|_| Err(Fault::timed_out("No more content came", patience)))
}
