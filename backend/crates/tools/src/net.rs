//! HTTP and timeout helpers for the tools that use the network. Each error is a sentence that can
//! be shown to a model or a person.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use waypost_core::field::excerpt;

const USER_AGENT: &str = concat!("waypost/", env!("CARGO_PKG_VERSION"));
const MAX_BODY_MIB: usize = 8;
const MAX_BODY_BYTES: usize = MAX_BODY_MIB << 20;
const MAX_CAUSE_CHARS: usize = 300;

/// Starts building a client that names Waypost as its agent and follows no redirects.
pub(crate) fn client_builder() -> ClientBuilder {
    Client::builder()
        .user_agent(USER_AGENT)
        .redirect(Policy::none())
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response, String> {
    request.send().await.map_err(describe_error)
}

/// Reads a response's whole body, and fails as soon as it grows past the limit.
pub(crate) async fn read_body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe_error)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err(format!("The reply is larger than {MAX_BODY_MIB} MiB."));
        }
    }
    Ok(body)
}

/// Describes a failed request without repeating its URL.
pub(crate) fn describe_error(error: reqwest::Error) -> String {
    let cause = root_cause(&error.without_url());
    format!("It could not be reached: {cause}.")
}

/// Returns the message of the innermost error, as one short line.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(source) => root_cause(source),
        None => excerpt(&error.to_string(), MAX_CAUSE_CHARS),
    }
}

pub(crate) async fn with_timeout<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    match tokio::time::timeout(timeout, work).await {
        Ok(result) => result,
        Err(_) => Err(format!("No answer came within {} s.", timeout.as_secs())),
    }
}
