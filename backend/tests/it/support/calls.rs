//! Talks to the server as a program does, under `/v1`.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Provider, Response, Server, TOKEN, string};

/// A chat completion for the default route, with these fields added or replaced.
pub fn hello(fields: Value) -> Value {
    with(
        json!({"model": "default", "messages": [{"role": "user", "content": "Hello"}]}),
        fields,
    )
}

pub fn with(mut object: Value, fields: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    object
}

impl Server {
    pub fn completion(&self, key: &str) -> RequestBuilder {
        self.anonymous("POST", "/v1/chat/completions")
            .bearer_auth(key)
    }

    pub async fn call(&self, fields: Value) -> Response {
        self.call_with(TOKEN, fields).await
    }

    pub async fn call_with(&self, key: &str, fields: Value) -> Response {
        Response::to(self.completion(key).json(&hello(fields))).await
    }

    /// A request to the API with this key in place of the admin token.
    pub async fn send_with(
        &self,
        key: &str,
        method: &str,
        endpoint: &str,
        body: Value,
    ) -> Response {
        Response::to(
            self.anonymous(method, &format!("/api/v1/{endpoint}"))
                .bearer_auth(key)
                .json(&body),
        )
        .await
    }

    pub async fn run_of(&self, response: &Response) -> Value {
        self.get(&format!("runs/{}", response.header("x-waypost-run")))
            .await
    }

    /// A chat key of the admin's, and its endpoint.
    pub async fn key(&self, settings: Value) -> (String, String) {
        let made = self
            .post(
                "keys",
                with(json!({"name": "Script", "scopes": ["chat"]}), settings),
            )
            .await
            .ok();
        (
            string(&made["key"]).to_owned(),
            format!("keys/{}", string(&made["id"])),
        )
    }

    /// A provider and a route, both named after the driver.
    pub async fn route_through(&self, driver: &str) -> Provider {
        let provider = Provider::start().await;
        self.post(
            "providers?validate=false",
            with(provider.speaking(driver), json!({"credential": "sk-key"})),
        )
        .await
        .ok();
        self.put(
            &format!("routes/{driver}"),
            json!({"chain": [{"provider": driver, "model": "small"}]}),
        )
        .await
        .ok();
        provider
    }

    /// Puts the provider's `embedder` on the route `embedding`, at $0.001 a token.
    pub async fn add_embedder(&self, name: &str) -> Provider {
        let provider = Provider::start().await;
        let models = json!([{"id": "embedder", "kind": "embedding", "input_usd_per_mtok": 1000}, {"id": "large", "kind": "embedding"}]);
        self.post(
            "providers?validate=false",
            with(provider.named(name), json!({"models": models})),
        )
        .await
        .ok();
        provider
    }
}

impl Response {
    /// The chunks of a stream, with `[DONE]` as a string.
    pub fn chunks(&self) -> Vec<Value> {
        assert_eq!(
            (self.status, self.header("content-type")),
            (200, "text/event-stream"),
            "{}",
            self.text
        );
        let data = self
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("data: "));
        data.map(|data| serde_json::from_str(data).unwrap_or(json!(data)))
            .collect()
    }

    pub fn streamed_text(&self) -> String {
        self.chunks()
            .iter()
            .filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str())
            .collect()
    }

    pub fn error_code(&self) -> Value {
        serde_json::from_str::<Value>(&self.text).unwrap()["error"]["code"].clone()
    }
}
