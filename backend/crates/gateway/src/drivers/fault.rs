//! Why a request to a provider failed. A provider's own words get in only scrubbed, and then cut.

use std::time::Duration;

use serde_json::Value;
use waypost_core::error::Kind;
use waypost_core::field::excerpt;

use super::{Keys, Target};

const MAX_DETAIL_CHARS: usize = 400;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub cause: Cause,
    /// The provider never took the request on, so it costs nothing.
    pub refused: bool,
    pub retry_after: Option<Duration>,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    NoKey,
    Unreachable,
    TimedOut,
    Closed,
    KeyRefused,
    NoCredit,
    RateLimited,
    NoEndpoint,
    UnknownModel,
    ContextOverflow,
    OutputLimit,
    Unavailable,
    Garbled,
    Empty,
    Filtered,
    Unsupported,
    RequestRefused,
    // The rest are a worker's.
    NoProgram,
    NoSandbox,
    Exited,
    /// It had a tool or a result that was not Waypost's.
    Breach,
    PlanLimit,
    Busy,
}

/// An empty balance hides under any status.
const NO_CREDIT: &[&str] = &[
    "credit balance",
    "insufficient quota",
    "insufficient balance",
    "insufficient credit",
    "out of credit",
    "balance exhausted",
    "spend limit",
    "usage limit",
    "budget exceeded",
];

/// What the text shows where the status says only that the request was refused. The first match counts.
const REFUSALS: [(Cause, &[&str]); 6] = [
    (Cause::NoCredit, &["current quota", "billing"]),
    (Cause::OutputLimit, &["output limit was reached"]),
    (
        Cause::ContextOverflow,
        &[
            "context length",
            "context size",
            "context window",
            "input token count",
        ],
    ),
    (
        Cause::ContextOverflow,
        &[
            "prompt is too long",
            "prompt too long",
            "prompt length",
            "input is too long",
            "tokens exceed",
        ],
    ),
    (
        Cause::KeyRefused,
        &[
            "invalid api key",
            "incorrect api key",
            "api key not valid",
            "valid api key",
        ],
    ),
    (
        Cause::UnknownModel,
        &[
            "unknown model",
            "invalid model name",
            "not a valid model",
            "no such model",
            "model identifier",
        ],
    ),
];

impl Cause {
    /// Whether it says that the provider is unwell, and not that it is the wrong one for this request.
    pub fn counts_against_provider(self) -> bool {
        !matches!(
            self,
            Self::RequestRefused
                | Self::ContextOverflow
                | Self::OutputLimit
                | Self::Filtered
                | Self::Unsupported
                | Self::Busy
        )
    }

    /// A provider that refuses its key has not refused the caller's.
    pub fn kind(self) -> Kind {
        match self {
            Self::ContextOverflow => Kind::TooLong,
            Self::RateLimited | Self::PlanLimit | Self::Busy => Kind::RateLimited,
            _ if self.counts_against_provider() => Kind::NoAnswer,
            _ => Kind::Invalid,
        }
    }

    /// Whether the same request may succeed a moment later.
    pub fn may_pass(self) -> bool {
        matches!(
            self,
            Self::Unreachable
                | Self::TimedOut
                | Self::Closed
                | Self::RateLimited
                | Self::Unavailable
                | Self::Empty
        )
    }

    /// `status` is `None` for an error that came inside a 200.
    fn of(status: Option<u16>, body: &str) -> Self {
        let text = body.to_lowercase().replace('_', " ").replace('’', "'");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let lacks_feature = says(&[
            "not support",
            "n't support",
            "unsupported",
            "no longer support",
            "that support",
            "requires --",
        ]) && says(&["model", "tool", "function", "image", "vision"]);
        let lacks_model =
            says(&["model"]) && !says(&["/models"]) && says(&["not found", "not exist"]);
        let told = match REFUSALS.iter().find(|(_, phrases)| says(phrases)) {
            Some((cause, _)) => Some(*cause),
            None if lacks_feature => Some(Self::Unsupported),
            None => lacks_model.then_some(Self::UnknownModel),
        };
        match status {
            _ if says(NO_CREDIT) => Self::NoCredit,
            Some(401 | 403) => Self::KeyRefused,
            Some(402) => Self::NoCredit,
            Some(429) => Self::RateLimited,
            Some(400 | 413 | 422) => told.unwrap_or(Self::RequestRefused),
            Some(404) => told.unwrap_or(Self::NoEndpoint),
            Some(300..=399 | 405) => Self::NoEndpoint,
            // llama.cpp's answer to an image for a model without eyes.
            Some(500) if lacks_feature => Self::Unsupported,
            // And to too long a text to embed.
            Some(500) if says(&["too large to process"]) => Self::ContextOverflow,
            Some(_) => Self::Unavailable,
            None if says(&["invalid request error", "validationexception"]) => {
                told.unwrap_or(Self::RequestRefused)
            }
            None if says(&["rate limit", "throttling"]) => Self::RateLimited,
            None => told.unwrap_or(Self::Unavailable),
        }
    }

    fn summary(self) -> &'static str {
        match self {
            Self::NoKey => "The key is missing",
            Self::Unreachable => "The provider could not be reached",
            Self::TimedOut => "The provider took too long",
            Self::Closed => "The connection closed before the answer was complete",
            Self::KeyRefused => "The provider refused the key",
            Self::NoCredit => "The account is out of credit",
            Self::RateLimited => "The provider is limiting requests",
            Self::NoEndpoint => "There is no such API at this address",
            Self::UnknownModel => "The provider does not know the model",
            Self::ContextOverflow => "The prompt is too long for the model",
            Self::OutputLimit => "The model ran out of tokens before it said anything",
            Self::Unavailable => "The provider reported an error",
            Self::Garbled => "The reply was not in the provider's protocol",
            Self::Empty => "The reply was empty",
            Self::Filtered => "The provider's content filter refused to answer",
            Self::Unsupported => "The model cannot do what the request needs",
            Self::RequestRefused => "The provider refused the request",
            Self::NoProgram => "The program could not be started",
            Self::NoSandbox => "The sandbox could not be made",
            Self::Exited => "The program ended without an answer",
            Self::Breach => "Waypost ended the worker",
            Self::PlanLimit => "The subscription has reached its limit",
            Self::Busy => "Every copy of the program is busy",
        }
    }
}

impl Fault {
    pub fn new(cause: Cause) -> Self {
        Self::own(cause, format!("{}.", cause.summary()))
    }

    /// With a sentence that holds no words of the provider's.
    pub(super) fn own(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            refused: false,
            retry_after: None,
            message: message.into(),
        }
    }

    pub fn is_about_tools(&self) -> bool {
        let said = self.message.to_lowercase();
        self.cause == Cause::Unsupported && (said.contains("tool") || said.contains("function"))
    }

    pub fn is_about_temperature(&self) -> bool {
        matches!(self.cause, Cause::Unsupported | Cause::RequestRefused)
            && self.message.to_lowercase().contains("temperature")
    }

    pub fn no_key(why: String) -> Self {
        Self {
            refused: true,
            ..Self::own(Cause::NoKey, why)
        }
    }

    pub(super) fn unsent(self) -> Self {
        Self {
            refused: true,
            ..self
        }
    }

    pub fn timed_out(what: &str, after: Duration) -> Self {
        Self::own(
            Cause::TimedOut,
            format!("{what} within {} s.", after.as_secs_f64()),
        )
    }

    pub(super) fn quoting(cause: Cause, status: Option<u16>, said: &str, keys: &Keys) -> Self {
        let said = excerpt(&keys.scrub(said), MAX_DETAIL_CHARS);
        let status = status
            .map(|status| format!(" ({status})"))
            .unwrap_or_default();
        let said = said.trim_end_matches('.');
        Self::own(
            cause,
            format!(
                "{}{status}{}{said}.",
                cause.summary(),
                if said.is_empty() { "" } else { ": " }
            ),
        )
    }

    /// From an error reply.
    pub(super) fn refusal(
        status: u16,
        body: &str,
        retry_after: Option<Duration>,
        target: &Target<'_>,
    ) -> Self {
        let code =
            serde_json::from_str::<Value>(body).unwrap_or_default()["error"]["code"].to_string();
        let has_code = |codes: &[String]| codes.iter().any(|known| known == code.trim_matches('"'));
        let known = match target.quirks {
            Some(quirks) if has_code(&quirks.no_credit_codes) => Some(Cause::NoCredit),
            Some(quirks) if has_code(&quirks.overflow_codes) => Some(Cause::ContextOverflow),
            _ => None,
        };
        Self {
            refused: true,
            retry_after,
            ..Self::from_body(known, Some(status), body, &target.keys)
        }
    }

    /// From an error that came inside a 200.
    pub(super) fn reported(body: &str, keys: &Keys) -> Self {
        Self::from_body(None, None, body, keys)
    }

    pub(super) fn from_body(
        known: Option<Cause>,
        status: Option<u16>,
        body: &str,
        keys: &Keys,
    ) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // A failed response comes whole, with the request's own instructions in it.
        let json = json.pointer("/response/error").unwrap_or(&json);
        let places = [
            "/error/message",
            "/0/error/message",
            "/error",
            "/message",
            "/Message",
            "/detail",
            "/detail/message",
        ];
        let message = places
            .iter()
            .find_map(|place| json.pointer(place)?.as_str());
        // A proxy's error page says nothing that its status does not.
        let plain = if body.trim_start().starts_with('<') {
            ""
        } else {
            body
        };
        let telling = if json.is_null() {
            plain.to_owned()
        } else {
            json.to_string()
        };
        Self::quoting(
            known.unwrap_or_else(|| Cause::of(status, &telling)),
            status,
            message.unwrap_or(plain),
            keys,
        )
    }

    pub(super) fn transport(error: &reqwest::Error, keys: &Keys) -> Self {
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
            error.source()
        })
        .last();
        let said = root.map(ToString::to_string).unwrap_or_default();
        let cause = if error.is_connect() {
            Cause::Unreachable
        } else {
            Cause::Closed
        };
        let said = if error.is_timeout() {
            "the connection timed out"
        } else {
            &said
        };
        Self {
            refused: error.is_connect(),
            ..Self::quoting(cause, None, said, keys)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_and_the_status_classify_together() {
        for (status, body, cause) in [
            (
                400,
                r#"{"error":{"message":"Your credit balance is too low"}}"#,
                Cause::NoCredit,
            ),
            (
                429,
                r#"{"error":{"message":"Pay up","type":"insufficient_quota"}}"#,
                Cause::NoCredit,
            ),
            (
                400,
                r#"{"error":{"message":"You have reached your specified API usage limits."}}"#,
                Cause::NoCredit,
            ),
            (
                400,
                r#"{"message":"This model doesn't support tool use."}"#,
                Cause::Unsupported,
            ),
            (
                404,
                r#"{"error":{"type":"not_found_error","message":"model: x"}}"#,
                Cause::UnknownModel,
            ),
            (
                429,
                "Rate limit reached: input token count per minute exceeded",
                Cause::RateLimited,
            ),
            (
                500,
                "failed to allocate context size 8192",
                Cause::Unavailable,
            ),
            (
                400,
                "Invalid model parameter: temperature must be <= 2",
                Cause::RequestRefused,
            ),
            (400, "You exceeded your current quota", Cause::NoCredit),
            (
                400,
                r#"{"error":{"message":"Over","type":"budget_exceeded"}}"#,
                Cause::NoCredit,
            ),
            (
                400,
                "This model's maximum prompt length is 131072",
                Cause::ContextOverflow,
            ),
            (
                400,
                "Input tokens exceed the configured limit of 272000",
                Cause::ContextOverflow,
            ),
            (
                400,
                "Invocation of model ID x with on-demand throughput isn’t supported",
                Cause::Unsupported,
            ),
            (400, "Image input is unsupported", Cause::Unsupported),
            (
                400,
                "auto tool choice requires --enable-auto-tool-choice",
                Cause::Unsupported,
            ),
            (413, "Request too large", Cause::RequestRefused),
            (
                529,
                r#"{"error":{"type":"overloaded_error"}}"#,
                Cause::Unavailable,
            ),
            (429, "slow down", Cause::RateLimited),
            (
                400,
                r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#,
                Cause::ContextOverflow,
            ),
            (
                400,
                r#"[{"error":{"message":"API key not valid."}}]"#,
                Cause::KeyRefused,
            ),
            (
                404,
                r#"{"error":{"message":"model 'x' not found"}}"#,
                Cause::UnknownModel,
            ),
            (
                404,
                r#"{"error":"GET /models not found"}"#,
                Cause::NoEndpoint,
            ),
            (
                404,
                "<html>The model page was not found</html>",
                Cause::NoEndpoint,
            ),
            (
                400,
                r#"{"error":{"message":"messages must not be empty"}}"#,
                Cause::RequestRefused,
            ),
        ] {
            assert_eq!(
                Fault::from_body(None, Some(status), body, &Keys::default()).cause,
                cause,
                "{body}"
            );
        }
    }

    #[test]
    fn a_bad_request_is_one_inside_a_stream_too() {
        let event = r#"{"type":"error","error":{"type":"invalid_request_error","message":"messages: bad"}}"#;
        assert_eq!(
            Fault::reported(event, &Keys::default()).cause,
            Cause::RequestRefused
        );
    }

    #[test]
    fn a_key_that_straddles_the_cut_is_scrubbed_first() {
        let keys = Keys {
            key: waypost_store::secrets::Secret::new("sk-0123456789abcdef").ok(),
            ..Keys::default()
        };
        let body = format!("{} sk-0123456789abcdef", "x".repeat(MAX_DETAIL_CHARS - 6));
        assert!(!Fault::reported(&body, &keys).to_string().contains("sk-0"));
    }
}
