//! What OpenAI's protocols share: the bearer key, and usage.

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use waypost_api::Usd;
use waypost_core::usage::Usage;

use super::content::count;
use super::{Report, Target};

/// Dollars. A larger figure for one request is in some other unit.
const MAX_REPORTED_COST: f64 = 10_000.0;

pub fn endpoint(http: &Client, target: &Target<'_>, method: Method, path: &str) -> RequestBuilder {
    let request = http.request(method, format!("{}/{path}", target.provider.base_url));
    match &target.keys.key {
        Some(key) => request.bearer_auth(key.expose()),
        None => request,
    }
}

pub fn post(http: &Client, target: &Target<'_>, path: &str, json: Vec<u8>) -> RequestBuilder {
    endpoint(http, target, Method::POST, path)
        .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
        .body(json)
}

/// Usage is a running total wherever it comes, so the last one stands.
pub fn note(chunk: &Value, report: &mut Report) {
    report.usage = usage(&chunk["usage"]).or(report.usage);
    report.cost = cost(&chunk["usage"]).or(report.cost);
    report.note_model(&chunk["model"]);
    report.note_service_tier(&chunk["service_tier"]);
    report.note_surcharges(&chunk["usage"]);
}

fn usage(usage: &Value) -> Option<Usage> {
    let either = |one: &'static str, other: &'static str| usage.get(one).unwrap_or(&usage[other]);
    // Servers that do not count tokens send zeros.
    let prompt = count(either("prompt_tokens", "input_tokens")).filter(|tokens| *tokens > 0)?;
    let details = either("prompt_tokens_details", "input_tokens_details");
    let cache_read = count(&details["cached_tokens"])
        .or(count(&usage["prompt_cache_hit_tokens"]))
        .unwrap_or(0);
    let cache_write = count(&details["cache_write_tokens"]).unwrap_or(0);
    // Some leave thinking out of the output, and bill it all the same.
    let rest = count(&usage["total_tokens"]).map(|total| total.saturating_sub(prompt));
    let output = count(either("completion_tokens", "output_tokens")).max(rest)?;
    Some(Usage {
        input: prompt
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        output,
        cache_read,
        cache_write,
    })
}

/// With a key of one's own behind OpenRouter, `cost` is only its fee, and the vendor bills the rest.
pub fn cost(usage: &Value) -> Option<Usd> {
    let amount = |value: &Value| {
        Usd::deserialize(value)
            .ok()
            .filter(|usd| (0.0..MAX_REPORTED_COST).contains(&usd.as_f64()))
    };
    let upstream = if usage["is_byok"] == true {
        amount(&usage["cost_details"]["upstream_inference_cost"])?
    } else {
        Usd::ZERO
    };
    Some(Usd((amount(&usage["cost"])?.0 + upstream.0).round_dp(12)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_token_is_counted_twice_and_zeros_are_not_a_count() {
        let details = json!({"cached_tokens": 70, "cache_write_tokens": 20});
        let cached = usage(
            &json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details}),
        );
        assert_eq!(
            cached,
            Some(Usage {
                input: 10,
                output: 5,
                cache_read: 70,
                cache_write: 20
            })
        );
        let thinking =
            usage(&json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}));
        assert_eq!(
            thinking,
            Some(Usage {
                input: 10,
                output: 35,
                ..Usage::default()
            })
        );
        assert_eq!(
            usage(&json!({"prompt_tokens": 0, "completion_tokens": 0})),
            None
        );
        assert_eq!(usage(&json!({"prompt_tokens": 10})), None);
    }

    #[test]
    fn a_reported_cost_is_the_whole_bill_or_nothing() {
        let own_key = json!({"cost": 0.001, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.02}});
        assert_eq!(cost(&own_key), "0.021".parse().ok());
        for usage in [
            json!({"cost": 0.001, "is_byok": true}),
            json!({"cost": -1}),
            json!({"cost": {"total": 1}}),
        ] {
            assert_eq!(cost(&usage), None);
        }
    }
}
