//! A provider whose vectors know two subjects: cats and cars.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Server, Site};

#[derive(Default)]
pub struct Embedder {
    pub is_down: bool,
    pub texts: Vec<String>,
}

impl Server {
    /// As the provider E, with the models `one` and `two`.
    pub async fn add_subjects(&self) -> (Site, Arc<Mutex<Embedder>>) {
        let state = Arc::new(Mutex::new(Embedder::default()));
        let shared = state.clone();
        let answer = async move |Json(body): Json<Value>| {
            let (mut state, texts) = (
                shared.lock(),
                serde_json::from_value::<Vec<String>>(body["input"].clone()).unwrap(),
            );
            if state.is_down || texts.iter().any(|text| text.contains("indigestible")) {
                return Err(if state.is_down {
                    StatusCode::SERVICE_UNAVAILABLE
                } else {
                    StatusCode::BAD_REQUEST
                });
            }
            let about = |text: &str, words: [&str; 2]| {
                f32::from(words.iter().any(|word| text.contains(word)))
            };
            let vector = |text| {
                [
                    about(text, ["kitten", "feline"]),
                    about(text, ["truck", "vehicle"]),
                    0.1,
                ]
            };
            let data: Vec<_> = texts
                .iter()
                .enumerate()
                .rev()
                .map(|(at, text)| json!({"index": at, "embedding": vector(text)}))
                .collect();
            state.texts.extend(texts);
            Ok(Json(json!({"data": data, "usage": {"prompt_tokens": 10}})))
        };
        let site = Site::start(Router::new().route("/embeddings", post(answer))).await;
        let models = ["one", "two"]
            .map(|id| json!({"id": id, "kind": "embedding", "input_usd_per_mtok": 100}));
        self.post(
            "providers?validate=false",
            json!({"name": "E", "driver": "openaicompat", "base_url": site.url, "models": models}),
        )
        .await
        .ok();
        (site, state)
    }
}
