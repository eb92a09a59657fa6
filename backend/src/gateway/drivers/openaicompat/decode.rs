//! Turns the chunks of a reply into parts, and notes what they say about usage and the finish. No IO.

use serde_json::Value;
use waypost_api::{Finish, Part};

use super::Report;
use super::calls::Calls;
use super::think::ThinkSplitter;
use crate::ledger::Usage;

#[derive(Default)]
pub struct Decoder {
    think: ThinkSplitter,
    calls: Calls,
    sealed: Vec<Value>,
    /// Of text, reasoning and tool calls so far. Roles, keep-alives and leading space do not count.
    pub content_bytes: usize,
}

/// The chunk is the provider's report of an error.
pub struct Failed;

impl Decoder {
    pub fn feed(&mut self, chunk: &Value, report: &mut Report) -> Result<Vec<Part>, Failed> {
        note(chunk, report);
        let choice = &chunk["choices"][0];
        if !chunk["error"].is_null() || choice["finish_reason"] == "error" {
            return Err(Failed);
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let first_of =
            |fields: [&str; 2]| fields.iter().find_map(|field| delta[field].as_str().filter(|text| !text.is_empty()));

        let thought = first_of(["reasoning_content", "reasoning"])
            .filter(|text| self.content_bytes > 0 || !text.trim().is_empty());
        let mut parts = Vec::from_iter(thought.map(|text| Part::Reasoning { text: text.to_owned() }));
        parts.extend(self.think.feed(first_of(["content", "refusal"]).unwrap_or_default()));
        self.content_bytes += parts.iter().map(Part::size).sum::<usize>();
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            self.content_bytes += self.calls.feed(piece);
        }
        self.sealed.extend(delta["reasoning_details"].as_array().into_iter().flatten().cloned());

        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            report.finish = Some(match reason {
                "length" => Finish::Length,
                "tool_calls" => Finish::ToolCalls,
                "content_filter" | "sensitive" => Finish::Filtered,
                _ => Finish::Complete,
            });
            parts.extend(self.finish());
        }
        Ok(parts)
    }

    /// Everything that was waiting for the end of the reply.
    pub fn finish(&mut self) -> Vec<Part> {
        let mut parts = self.flush_text();
        if !self.sealed.is_empty() {
            parts.push(Part::SealedReasoning { data: std::mem::take(&mut self.sealed).into() });
        }
        parts.extend(self.calls.finish().map(Part::ToolCall));
        parts
    }

    pub fn flush_text(&mut self) -> Vec<Part> {
        Vec::from_iter(self.think.flush().inspect(|part| self.content_bytes += part.size()))
    }
}

/// Usage is a running total wherever it comes, so the last one stands.
pub fn note(chunk: &Value, report: &mut Report) {
    report.usage = usage(&chunk["usage"]).or(report.usage);
    if report.model.is_none() {
        report.model = chunk["model"].as_str().filter(|model| !model.is_empty()).map(str::to_owned);
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    let count = |place: &str| u32::try_from(usage.pointer(place)?.as_u64()?).ok();
    // Servers that do not count tokens send zeros.
    let prompt = count("/prompt_tokens").filter(|tokens| *tokens > 0)?;
    let cache_read = count("/prompt_tokens_details/cached_tokens").or(count("/prompt_cache_hit_tokens")).unwrap_or(0);
    let cache_write = count("/prompt_tokens_details/cache_write_tokens").unwrap_or(0);
    // Some leave thinking out of `completion_tokens`, and bill it all the same.
    let output = count("/completion_tokens").max(count("/total_tokens").map(|total| total.saturating_sub(prompt)))?;
    Some(Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        output,
        cache_read,
        cache_write,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_token_is_counted_twice_and_zeros_are_not_a_count() {
        let details = json!({"cached_tokens": 70, "cache_write_tokens": 20});
        let cached = usage(&json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details}));
        assert_eq!(cached, Some(Usage { input: 10, output: 5, cache_read: 70, cache_write: 20 }));
        let thinking = usage(&json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}));
        assert_eq!(thinking, Some(Usage { input: 10, output: 35, ..Usage::default() }));
        assert_eq!(usage(&json!({"prompt_tokens": 0, "completion_tokens": 0})), None);
        assert_eq!(usage(&json!({"prompt_tokens": 10})), None);
    }
}
