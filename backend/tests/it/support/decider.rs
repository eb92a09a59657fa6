//! A scripted decision model.

use serde_json::{Value, json};

use super::{Provider, Reply, Server, with};

impl Server {
    /// As the provider Jev, which a new Waypost puts on the route `decide`. An answer costs $0.00002016.
    pub async fn add_decider(&self) -> Provider {
        let provider = Provider::start().await;
        let named =
            json!({"name": "Jev", "credential": "ts-key", "models": [{"id": "jev-latest"}]});
        self.post(
            "providers?validate=false",
            with(provider.speaking("systemone"), named),
        )
        .await
        .ok();
        provider
    }
}

impl Reply {
    pub fn decides(answers: Value) -> Self {
        Self::json(
            json!({"model": "jev-1.14.0", "usage": {"input_tokens": 480, "output_tokens": 60}, "answers": answers}),
        )
    }

    /// The probability of yes, for each question by its name.
    pub fn nouls<Name: ToString>(all: impl IntoIterator<Item = (Name, f64)>) -> Self {
        Self::decides(
            all.into_iter()
                .map(|(name, yes)| (name.to_string(), json!({"type": "noul", "noul": yes})))
                .collect(),
        )
    }

    /// With a confidence of 1, which must never count.
    pub fn chooses(question: &str, choice: &str, probabilities: Value) -> Self {
        Self::decides(
            json!({question: {"type": "choice", "choice": choice, "confidence": 1, "probabilities": probabilities}}),
        )
    }

    /// A chat model's one letter, with each letter's probability.
    pub fn letters(shares: &[f64]) -> Self {
        let rivals: Vec<_> = shares
            .iter()
            .zip('A'..)
            .map(|(share, letter)| json!({"token": letter, "logprob": share.ln()}))
            .collect();
        let choice = json!({"message": {"content": "A"}, "logprobs": {"content": [{"token": "A", "top_logprobs": rivals}]}});
        Self::json(
            json!({"model": "small", "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 1}}),
        )
    }
}

/// Answers every question of a request: yes with 0.9, or else with its first option.
pub fn decides_all(request: &Value) -> Reply {
    let answer = |question: &Value| match &question["criteria"] {
        _ if question["type"] == "noul" => json!({"type": "noul", "noul": 0.9}),
        Value::Object(options) => {
            let first = options.keys().next().unwrap();
            json!({"type": "choice", "choice": first, "probabilities": {first: 1}})
        }
        _ => json!({"type": "score", "score": 0.25, "probabilities": {"0": 0.75, "1": 0.25}}),
    };
    Reply::decides(
        request["questions"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, question)| (name.clone(), answer(question)))
            .collect(),
    )
}
