//! Downloads a price catalogue.

use std::time::Duration;

use reqwest::Client;
use serde_json::{Map, Value};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;

pub const MAX_CATALOGUE_BYTES: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

pub async fn download(url: &str) -> Result<Map<String, Value>> {
    let failed = |error: reqwest::Error| {
        let cause = anyhow::Error::from(error.without_url())
            .root_cause()
            .to_string();
        Error::new(Kind::NoAnswer, format!("{url} could not be read: {cause}."))
    };
    let client = Client::builder().timeout(TIMEOUT).build().map_err(failed)?;
    let response = client.get(url).send().await.map_err(failed)?;
    let mut response = response.error_for_status().map_err(failed)?;

    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_CATALOGUE_BYTES {
            let message = format!("{url} is larger than {} MiB.", MAX_CATALOGUE_BYTES >> 20);
            return Err(Error::new(Kind::NoAnswer, message));
        }
    }
    field::json_object(url, &bytes)
}
