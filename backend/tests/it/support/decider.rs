//! A mock decision model, and the replies that it can give.

use serde_json::{Value, json};

use super::{MockProvider, Reply, Server, merge};

impl Server {
    /// Adds the mock as the provider Jev, which a new Waypost puts on the route `decide`. An answer
    /// costs $0.00002016.
    pub async fn add_decision_provider(&self) -> MockProvider {
        let provider = MockProvider::start().await;
        let named =
            json!({"name": "Jev", "credential": "ts-key", "models": [{"id": "jev-latest"}]});
        self.post(
            "providers?validate=false",
            merge(provider.config_for_driver("systemone"), named),
        )
        .await
        .assert_ok();
        provider
    }
}

impl Reply {
    pub fn decision(answers: Value) -> Self {
        Self::json(json!({
            "model": "jev-1.14.0",
            "usage": {"input_tokens": 480, "output_tokens": 60},
            "answers": answers,
        }))
    }

    /// Answers yes-or-no questions, whose type in the protocol is `noul`. Each item is a question's
    /// name and the probability of yes.
    pub fn yes_probabilities<Name: ToString>(all: impl IntoIterator<Item = (Name, f64)>) -> Self {
        Self::decision(
            all.into_iter()
                .map(|(name, yes)| (name.to_string(), json!({"type": "noul", "noul": yes})))
                .collect(),
        )
    }

    /// Answers a choice. The reply claims a confidence of 1, which Waypost must never rely on.
    pub fn choice(question: &str, choice: &str, probabilities: Value) -> Self {
        Self::decision(json!({
            question: {
                "type": "choice",
                "choice": choice,
                "confidence": 1,
                "probabilities": probabilities,
            },
        }))
    }

    /// Answers as a chat model does, with one letter and the probability of each letter from A on.
    pub fn letter_logprobs(shares: &[f64]) -> Self {
        let rivals: Vec<_> = shares
            .iter()
            .zip('A'..)
            .map(|(share, letter)| json!({"token": letter, "logprob": share.ln()}))
            .collect();
        let choice = json!({
            "message": {"content": "A"},
            "logprobs": {"content": [{"token": "A", "top_logprobs": rivals}]},
        });
        Self::json(json!({
            "model": "small",
            "choices": [choice],
            "usage": {"prompt_tokens": 100, "completion_tokens": 1},
        }))
    }
}

/// Answers every question of a request: yes with a probability of 0.9, the first option of a
/// choice, or a score of 0.25.
pub fn default_decision(request: &Value) -> Reply {
    let answer = |question: &Value| match &question["criteria"] {
        _ if question["type"] == "noul" => json!({"type": "noul", "noul": 0.9}),
        Value::Object(options) => {
            let first = options.keys().next().unwrap();
            json!({"type": "choice", "choice": first, "probabilities": {first: 1}})
        }
        _ => json!({"type": "score", "score": 0.25, "probabilities": {"0": 0.75, "1": 0.25}}),
    };
    Reply::decision(
        request["questions"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, question)| (name.clone(), answer(question)))
            .collect(),
    )
}
