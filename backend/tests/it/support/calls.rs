//! A client for the OpenAI-compatible API under `/v1`, and helpers for the keys and routes that its
//! tests need.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{MockProvider, Response, Server, TOKEN, string};

/// Returns the body of a chat completion for the default route, with these fields added or
/// replaced.
pub fn completion_body(fields: Value) -> Value {
    merge(
        json!({"model": "default", "messages": [{"role": "user", "content": "Hello"}]}),
        fields,
    )
}

/// Returns `object` with these top-level fields added or replaced.
pub fn merge(mut object: Value, fields: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    object
}

impl Server {
    pub fn completion_request(&self, key: &str) -> RequestBuilder {
        self.anonymous_request("POST", "/v1/chat/completions")
            .bearer_auth(key)
    }

    /// Requests a chat completion with the admin's token. See `completion_body` for `fields`.
    pub async fn complete(&self, fields: Value) -> Response {
        self.complete_with_key(TOKEN, fields).await
    }

    pub async fn complete_with_key(&self, key: &str, fields: Value) -> Response {
        Response::fetch(self.completion_request(key).json(&completion_body(fields))).await
    }

    /// Sends a request to an endpoint under `/api/v1`, with this key in place of the admin's token.
    pub async fn send_with_key(
        &self,
        key: &str,
        method: &str,
        endpoint: &str,
        body: Value,
    ) -> Response {
        Response::fetch(
            self.anonymous_request(method, &format!("/api/v1/{endpoint}"))
                .bearer_auth(key)
                .json(&body),
        )
        .await
    }

    /// Returns the run that a response names in its `x-waypost-run` header.
    pub async fn run_of(&self, response: &Response) -> Value {
        self.get(&format!("runs/{}", response.header("x-waypost-run")))
            .await
    }

    /// Creates a key for the admin, by default with the scope `chat`. Returns the key and its
    /// endpoint.
    pub async fn create_key(&self, settings: Value) -> (String, String) {
        let made = self
            .post(
                "keys",
                merge(json!({"name": "Script", "scopes": ["chat"]}), settings),
            )
            .await
            .assert_ok();
        (
            string(&made["key"]).to_owned(),
            format!("keys/{}", string(&made["id"])),
        )
    }

    /// Adds a mock provider and a route to it, both named after the driver.
    pub async fn add_driver_route(&self, driver: &str) -> MockProvider {
        let provider = MockProvider::start().await;
        self.post(
            "providers?validate=false",
            merge(
                provider.config_for_driver(driver),
                json!({"credential": "sk-key"}),
            ),
        )
        .await
        .assert_ok();
        self.put(
            &format!("routes/{driver}"),
            json!({"chain": [{"provider": driver, "model": "small"}]}),
        )
        .await
        .assert_ok();
        provider
    }

    /// Adds a mock provider whose model `embedder` joins the route `embedding`, at $0.001 a token.
    pub async fn add_embedder(&self, name: &str) -> MockProvider {
        let provider = MockProvider::start().await;
        let models = json!([
            {"id": "embedder", "kind": "embedding", "input_usd_per_mtok": 1000},
            {"id": "large", "kind": "embedding"},
        ]);
        self.post(
            "providers?validate=false",
            merge(provider.config(name), json!({"models": models})),
        )
        .await
        .assert_ok();
        provider
    }
}

impl Response {
    /// Returns the chunks of a streamed response, with `[DONE]` as a string.
    pub fn chunks(&self) -> Vec<Value> {
        assert_eq!(self.status, 200, "{}", self.text);
        assert_eq!(
            self.header("content-type"),
            "text/event-stream",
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
