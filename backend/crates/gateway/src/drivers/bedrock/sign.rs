//! SigV4, from the provider's own refs. No other source of credentials is ever asked.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tracing::subscriber::{NoSubscriber, with_default};
use waypost_api::Provider;
use waypost_store::secrets::Secret;

use crate::drivers::{Fault, Keys, Target};

/// The one that was given, or else the one in the host's name, as in `bedrock-runtime.eu-west-1.amazonaws.com`.
pub fn region(provider: &Provider) -> Option<&str> {
    let host = provider.base_url.split('/').nth(2).unwrap_or_default();
    let is_region = |label: &&str| {
        label.split('-').count() >= 3 && label.split('-').next().is_some_and(|area| area.len() == 2)
    };
    provider
        .region
        .as_deref()
        .or_else(|| host.split('.').find(is_region))
}

pub fn headers(target: &Target<'_>, url: &str, body: &str) -> Result<HeaderMap, Fault> {
    // The library traces what it signs, the session token included.
    let signed = with_default(NoSubscriber::default(), || {
        signed(&target.keys, region(target.provider)?, url, body)
    });
    signed.ok_or_else(|| {
        Fault::no_key("The request could not be signed with these access keys.".to_owned())
    })
}

fn signed(keys: &Keys, region: &str, url: &str, body: &str) -> Option<HeaderMap> {
    let exposed =
        |secret: &Option<Secret>| secret.as_ref().map(|secret| secret.expose().to_owned());
    let (id, key) = (exposed(&keys.access_key_id)?, exposed(&keys.key)?);
    let identity = Credentials::new(id, key, exposed(&keys.session_token), None, "waypost").into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock");
    let parameters = parameters
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()
        .ok()?
        .into();
    let covered = [("content-type", "application/json")].into_iter();
    let request =
        SignableRequest::new("POST", url, covered, SignableBody::Bytes(body.as_bytes())).ok()?;
    let (instructions, _) = sign(request, &parameters).ok()?.into_parts();
    let header = |(name, value): (&str, &str)| {
        let mut value = HeaderValue::from_str(value).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    };
    instructions.headers().map(header).collect()
}
