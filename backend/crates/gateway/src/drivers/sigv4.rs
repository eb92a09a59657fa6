//! Signs requests to Bedrock with AWS's SigV4. Only the provider's own keys are used, and no other
//! source of credentials is ever asked.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tracing::subscriber::{NoSubscriber, with_default};
use waypost_api::Provider;

use super::fault::Fault;
use super::target::Target;
use crate::keys::Keys;

/// Returns the region that was given, or else the one in the host's name, as in
/// `bedrock-runtime.eu-west-1.amazonaws.com`.
pub fn signing_region(provider: &Provider) -> Option<&str> {
    if let Some(region) = &provider.region {
        return Some(region);
    }
    let host = provider.base_url.split('/').nth(2)?;
    host.split('.').find(|label| looks_like_region(label))
}

fn looks_like_region(label: &str) -> bool {
    let words: Vec<_> = label.split('-').collect();
    words.len() >= 3 && words[0].len() == 2
}

pub(super) fn signed_headers(
    target: &Target<'_>,
    url: &str,
    body: &str,
) -> Result<HeaderMap, Fault> {
    // The library traces what it signs, the session token included.
    let headers = with_default(NoSubscriber::default(), || try_sign(target, url, body));
    headers.ok_or_else(|| {
        Fault::no_key("The request could not be signed with these access keys.".to_owned())
    })
}

fn try_sign(target: &Target<'_>, url: &str, body: &str) -> Option<HeaderMap> {
    let identity = credentials(&target.keys)?.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(signing_region(target.provider)?)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()
        .ok()?;
    let covered_headers = [("content-type", "application/json")].into_iter();
    let body = SignableBody::Bytes(body.as_bytes());
    let request = SignableRequest::new("POST", url, covered_headers, body).ok()?;
    let (instructions, _) = sign(request, &parameters.into()).ok()?.into_parts();

    let mut headers = HeaderMap::new();
    for (name, value) in instructions.headers() {
        let mut value = HeaderValue::from_str(value).ok()?;
        value.set_sensitive(true);
        headers.append(HeaderName::try_from(name).ok()?, value);
    }
    Some(headers)
}

fn credentials(keys: &Keys) -> Option<Credentials> {
    let id = keys.access_key_id.as_ref()?.expose();
    let secret = keys.key.as_ref()?.expose();
    let session_token = keys
        .session_token
        .as_ref()
        .map(|token| token.expose().to_owned());
    Some(Credentials::new(id, secret, session_token, None, "waypost"))
}
