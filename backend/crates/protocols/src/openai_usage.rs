//! Reads usage and cost in OpenAI's form, which chat completions, Responses, embeddings and System
//! One share.

use serde::Deserialize;
use serde_json::Value;
use waypost_api::Usd;
use waypost_core::usage::Usage;

use crate::json::token_count;
use crate::neutral::Metadata;

/// A larger figure for one request must be in some other unit than dollars.
const MAX_REPORTED_COST_USD: f64 = 10_000.0;
const COST_DECIMAL_PLACES: u32 = 12;

/// Records what a reply, or one chunk of it, says about itself. Usage is a running total wherever
/// it comes, so the last one stands.
pub(crate) fn record(reply: &Value, metadata: &mut Metadata) {
    let usage = &reply["usage"];
    metadata.usage = read_tokens(usage).or(metadata.usage);
    metadata.cost = read_cost(usage).or(metadata.cost);
    metadata.record_model(&reply["model"]);
    metadata.record_service_tier(&reply["service_tier"]);
    metadata.record_extras(usage);
}

fn read_tokens(usage: &Value) -> Option<Usage> {
    // Chat completions use the first name of each pair, and Responses the second.
    let field = |first: &str, second: &str| usage.get(first).unwrap_or(&usage[second]);

    let prompt = token_count(field("prompt_tokens", "input_tokens"))?;
    if prompt == 0 {
        // Servers that do not count tokens send zeros.
        return None;
    }

    let details = field("prompt_tokens_details", "input_tokens_details");
    let cache_read = token_count(&details["cached_tokens"])
        .or(token_count(&usage["prompt_cache_hit_tokens"]))
        .unwrap_or(0);
    let cache_write = token_count(&details["cache_write_tokens"]).unwrap_or(0);
    let input = prompt
        .saturating_sub(cache_read)
        .saturating_sub(cache_write);

    // Some providers leave thinking out of the output count, and bill it all the same.
    let stated_output = token_count(field("completion_tokens", "output_tokens"));
    let total = token_count(&usage["total_tokens"]);
    let implied_output = total.map(|total| total.saturating_sub(prompt));
    let output = stated_output.max(implied_output)?;

    Some(Usage {
        input,
        output,
        cache_read,
        cache_write,
    })
}

/// Returns the whole bill for a request, or `None` if any part of it is unknown.
pub(crate) fn read_cost(usage: &Value) -> Option<Usd> {
    let mut total = read_amount(&usage["cost"])?.0;
    // With a key of one's own behind OpenRouter, `cost` is only its fee. The vendor bills the rest.
    if usage["is_byok"] == true {
        total += read_amount(&usage["cost_details"]["upstream_inference_cost"])?.0;
    }
    Some(Usd(total.round_dp(COST_DECIMAL_PLACES)))
}

fn read_amount(value: &Value) -> Option<Usd> {
    let amount = Usd::deserialize(value).ok()?;
    let is_plausible = (0.0..MAX_REPORTED_COST_USD).contains(&amount.as_f64());
    is_plausible.then_some(amount)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_token_is_counted_twice() {
        let usage = json!({
            "prompt_tokens": 100,
            "completion_tokens": 5,
            "prompt_tokens_details": {"cached_tokens": 70, "cache_write_tokens": 20},
        });
        let expected = Usage {
            input: 10,
            output: 5,
            cache_read: 70,
            cache_write: 20,
        };
        assert_eq!(read_tokens(&usage), Some(expected));
    }

    #[test]
    fn thinking_that_is_only_in_the_total_counts_as_output() {
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45});
        let expected = Usage {
            input: 10,
            output: 35,
            ..Usage::default()
        };
        assert_eq!(read_tokens(&usage), Some(expected));
    }

    #[test]
    fn zeros_and_half_a_count_are_not_usage() {
        let zeros = json!({"prompt_tokens": 0, "completion_tokens": 0});
        assert_eq!(read_tokens(&zeros), None);
        assert_eq!(read_tokens(&json!({"prompt_tokens": 10})), None);
    }

    #[test]
    fn a_reported_cost_is_the_whole_bill_or_nothing() {
        let own_key = json!({
            "cost": 0.001,
            "is_byok": true,
            "cost_details": {"upstream_inference_cost": 0.02},
        });
        assert_eq!(read_cost(&own_key), "0.021".parse().ok());

        for usage in [
            json!({"cost": 0.001, "is_byok": true}),
            json!({"cost": -1}),
            json!({"cost": {"total": 1}}),
        ] {
            assert_eq!(read_cost(&usage), None);
        }
    }
}
