//! Builds the URL of a Prometheus query, and puts the reply into words.

use reqwest::StatusCode;
use serde_json::Value;
use url::Url;
use waypost_core::field::excerpt;

const MAX_SERIES: usize = 25;
const MAX_ERROR_CHARS: usize = 300;
const MAX_QUERY_CHARS: usize = 200;

/// Returns the URL of an instant query. `address` may be the server's root, or an address that was
/// copied from its API or its graph page.
pub(super) fn query_url(address: &str, query: &str) -> Result<Url, String> {
    let mut url = Url::parse(address).map_err(|error| error.to_string())?;
    let root = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/query")
        .trim_end_matches("/api/v1")
        .trim_end_matches("/graph");
    url.set_path(&format!("{root}/api/v1/query"));
    url.query_pairs_mut().clear().append_pair("query", query);
    Ok(url)
}

pub(super) fn describe_reply(
    query: &str,
    status: StatusCode,
    body: &[u8],
) -> Result<String, String> {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(error) = reply["error"].as_str() {
        let error = excerpt(error, MAX_ERROR_CHARS);
        return Err(format!("Prometheus refused the query: {error}"));
    }
    if reply["status"] != "success" {
        return Err(format!("The reply (HTTP {status}) was not Prometheus's."));
    }

    let query = excerpt(query, MAX_QUERY_CHARS);
    let values = describe_result(&reply["data"])?;
    Ok(format!("{query} gives {values}"))
}

fn describe_result(data: &Value) -> Result<String, String> {
    let series = match data["result"].as_array() {
        Some(series) if !series.is_empty() => series,
        _ => return Err("The query matched no series.".to_owned()),
    };
    match data["resultType"].as_str() {
        Some("scalar" | "string") => Ok(sample_value(&data["result"]).to_owned()),
        Some("vector") => Ok(describe_vector(series)),
        _ => Err("The query gives a range of values. It must give one for each series.".to_owned()),
    }
}

fn describe_vector(series: &[Value]) -> String {
    let shown = series.iter().take(MAX_SERIES);
    let mut parts: Vec<_> = shown.map(describe_series).collect();
    if series.len() > MAX_SERIES {
        parts.push(format!("and {} more series", series.len() - MAX_SERIES));
    }
    parts.join("; ")
}

fn describe_series(series: &Value) -> String {
    let mut labels = Vec::new();
    for (name, value) in series["metric"].as_object().into_iter().flatten() {
        if name != "__name__" {
            labels.push(format!("{name}={value}"));
        }
    }

    let value = sample_value(&series["value"]);
    if labels.is_empty() {
        value.to_owned()
    } else {
        format!("{value} for {{{}}}", labels.join(", "))
    }
}

/// Returns the value of a sample, which Prometheus writes as `[timestamp, "value"]`.
fn sample_value(sample: &Value) -> &str {
    sample[1].as_str().unwrap_or("no number")
}
