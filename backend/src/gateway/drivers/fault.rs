//! Why a request to a provider failed. A provider's own words get in only scrubbed, and then cut.

use std::time::Duration;

use serde_json::Value;

use crate::field::excerpt;
use crate::secrets::Secret;

const MAX_DETAIL_CHARS: usize = 400;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub cause: Cause,
    /// The provider never took the request on, so it costs nothing.
    pub refused: bool,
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
    RequestRefused,
}

/// What an error's text shows, whatever its status. The first match counts.
const TELLING_PHRASES: [(Cause, &[&str]); 5] = [
    (
        Cause::NoCredit,
        &["credit balance", "insufficient quota", "insufficient balance", "insufficient credit", "spend limit"],
    ),
    (Cause::OutputLimit, &["output limit was reached"]),
    (
        Cause::ContextOverflow,
        &["context length", "context size", "context window", "prompt is too long", "prompt too long"],
    ),
    (Cause::KeyRefused, &["invalid api key", "incorrect api key", "api key not valid", "valid api key"]),
    (Cause::UnknownModel, &["model not found", "unknown model", "invalid model", "not a valid model", "no such model"]),
];

impl Cause {
    /// Whether the trouble lies with this provider or model, so that another may do better.
    pub fn is_providers_own(self) -> bool {
        self != Self::RequestRefused
    }

    /// `status` is `None` for an error that came inside a 200.
    fn of(status: Option<u16>, body: &str) -> Self {
        let text = body.to_lowercase().replace('_', " ");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        if let Some((cause, _)) = TELLING_PHRASES.iter().find(|(_, phrases)| says(phrases)) {
            return *cause;
        }
        let lacks_model = says(&["model"]) && !says(&["/models"]) && says(&["not found", "not exist"]);
        match status {
            Some(401 | 403) => Self::KeyRefused,
            Some(402) => Self::NoCredit,
            Some(400 | 404 | 422) if lacks_model => Self::UnknownModel,
            Some(300..=399 | 404 | 405) => Self::NoEndpoint,
            Some(413) => Self::ContextOverflow,
            Some(429) => Self::RateLimited,
            Some(400 | 422) => Self::RequestRefused,
            _ => Self::Unavailable,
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
            Self::ContextOverflow => "The chat is too long for the model",
            Self::OutputLimit => "The model ran out of tokens before it said anything",
            Self::Unavailable => "The provider reported an error",
            Self::Garbled => "The reply was not in the provider's protocol",
            Self::Empty => "The reply was empty",
            Self::RequestRefused => "The provider refused the request",
        }
    }
}

impl Fault {
    pub fn new(cause: Cause) -> Self {
        Self::own(cause, format!("{}.", cause.summary()))
    }

    /// With a sentence that holds no words of the provider's.
    pub(super) fn own(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, refused: false, message: message.into() }
    }

    pub fn no_key(why: String) -> Self {
        Self { refused: true, ..Self::own(Cause::NoKey, why) }
    }

    pub(super) fn timed_out(what: &str, after: Duration) -> Self {
        Self::own(Cause::TimedOut, format!("{what} within {} s.", after.as_secs_f64()))
    }

    pub(super) fn quoting(cause: Cause, status: Option<u16>, said: &str, key: Option<&Secret>) -> Self {
        let said = excerpt(&key.map_or_else(|| said.to_owned(), |key| key.scrub(said)), MAX_DETAIL_CHARS);
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        let said = said.trim_end_matches('.');
        Self::own(cause, format!("{}{status}{}{said}.", cause.summary(), if said.is_empty() { "" } else { ": " }))
    }

    /// From the body of an error reply, or of an error event.
    pub(super) fn reported(status: Option<u16>, body: &str, key: Option<&Secret>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail"];
        let message = places.iter().find_map(|place| json.pointer(place)?.as_str());
        // A proxy's error page says nothing that its status does not.
        let plain = if body.trim_start().starts_with('<') { "" } else { body };
        let cause = Cause::of(status, plain);
        Self { refused: status.is_some(), ..Self::quoting(cause, status, message.unwrap_or(plain), key) }
    }

    pub(super) fn transport(error: &reqwest::Error, key: Option<&Secret>) -> Self {
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let said = root.map(ToString::to_string).unwrap_or_default();
        let cause = if error.is_connect() { Cause::Unreachable } else { Cause::Closed };
        let said = if error.is_timeout() { "the connection timed out" } else { &said };
        Self { refused: error.is_connect(), ..Self::quoting(cause, None, said, key) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_classifies_before_the_status_does() {
        for (status, body, cause) in [
            (400, r#"{"error":{"message":"Your credit balance is too low"}}"#, Cause::NoCredit),
            (429, r#"{"error":{"message":"Pay up","type":"insufficient_quota"}}"#, Cause::NoCredit),
            (429, "slow down", Cause::RateLimited),
            (400, r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#, Cause::ContextOverflow),
            (400, r#"[{"error":{"message":"API key not valid."}}]"#, Cause::KeyRefused),
            (404, r#"{"error":{"message":"model 'x' not found"}}"#, Cause::UnknownModel),
            (404, r#"{"error":"GET /models not found"}"#, Cause::NoEndpoint),
            (404, "<html>The model page was not found</html>", Cause::NoEndpoint),
            (400, r#"{"error":{"message":"messages must not be empty"}}"#, Cause::RequestRefused),
        ] {
            assert_eq!(Fault::reported(Some(status), body, None).cause, cause, "{body}");
        }
    }

    #[test]
    fn a_key_that_straddles_the_cut_is_scrubbed_first() {
        let key = Secret::new("sk-0123456789abcdef").unwrap();
        let body = format!("{} sk-0123456789abcdef", "x".repeat(MAX_DETAIL_CHARS - 6));
        assert!(!Fault::reported(Some(401), &body, Some(&key)).to_string().contains("sk-0"));
    }
}
