//! A client for the server's API. It acts as the admin, unless a test builds a request of its own.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::{MockProvider, Server, TOKEN, assert_contains, merge, string};

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// The stream of a run's server-sent events.
pub struct RunEvents(BoxStream<'static, Sse>);

pub struct RunEvent {
    pub id: String,
    pub name: String,
    pub data: Value,
}

impl Response {
    /// Sends the request, and reads the whole response.
    pub async fn fetch(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Self {
            status,
            headers,
            text: response.text().await.unwrap(),
        }
    }

    /// Asserts a 2xx status, and returns the body as JSON, or null if it is not JSON.
    #[track_caller]
    pub fn assert_ok(&self) -> Value {
        assert!(
            (200..300).contains(&self.status),
            "{}: {}",
            self.status,
            self.text
        );
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Asserts an error with this status, about this field, whose message contains `words`.
    #[track_caller]
    pub fn assert_refused(&self, status: u16, field: Option<&str>, words: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        let error = &serde_json::from_str::<Value>(&self.text).unwrap()["error"];
        assert_eq!(
            error.get("param").unwrap_or(&error["field"]).as_str(),
            field,
            "{error}"
        );
        assert_contains(&error["message"], words);
    }

    /// Asserts the 503 of a decision that could not be made, with a message that contains `words`.
    #[track_caller]
    pub fn assert_undecided(&self, words: &str) {
        let body: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!(self.status, 503, "{body}");
        assert_eq!(body["retry"], json!(true), "{body}");
        assert_contains(&body["error"], words);
    }

    /// Returns a header's value, or an empty string if the header is missing.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

impl RunEvents {
    /// Returns the next event, or `None` once the stream has ended.
    pub async fn next(&mut self) -> Option<RunEvent> {
        let Sse {
            id, event, data, ..
        } = self.0.next().await?;
        Some(RunEvent {
            id: id.unwrap(),
            name: event.unwrap(),
            data: serde_json::from_str(&data.unwrap()).unwrap(),
        })
    }

    /// Reads until exactly this text has arrived, and returns the id of the last event.
    pub async fn read_until(&mut self, text: &str) -> String {
        let mut seen = String::new();
        loop {
            let event = self.next().await.expect("the run ended");
            seen += event.data["text"].as_str().unwrap_or_default();
            if seen == text {
                return event.id;
            }
        }
    }

    /// Reads the remaining events, and returns their text and the run as it ended.
    pub async fn read_to_end(mut self) -> (String, Value) {
        let mut text = String::new();
        loop {
            let RunEvent { name, data, .. } = self.next().await.expect("no end came");
            if name == "end" {
                assert!(self.next().await.is_none());
                return (text, data);
            }
            text += data["text"]
                .as_str()
                .filter(|_| data["type"] == "text")
                .unwrap_or_default();
        }
    }
}

impl Server {
    /// Builds a request without credentials.
    pub fn anonymous_request(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(
            method.parse::<Method>().unwrap(),
            format!("{}{path}", self.url),
        )
    }

    /// Builds a request to an endpoint under `/api/v1`, with the admin's token.
    pub fn request(&self, method: &str, endpoint: &str) -> RequestBuilder {
        self.anonymous_request(method, &format!("/api/v1/{endpoint}"))
            .bearer_auth(TOKEN)
    }

    pub async fn get(&self, endpoint: &str) -> Value {
        Response::fetch(self.request("GET", endpoint))
            .await
            .assert_ok()
    }

    pub async fn post(&self, endpoint: &str, body: Value) -> Response {
        Response::fetch(self.request("POST", endpoint).json(&body)).await
    }

    pub async fn put(&self, endpoint: &str, body: Value) -> Response {
        Response::fetch(self.request("PUT", endpoint).json(&body)).await
    }

    pub async fn patch(&self, endpoint: &str, body: Value) -> Response {
        Response::fetch(self.request("PATCH", endpoint).json(&body)).await
    }

    pub async fn delete(&self, endpoint: &str) -> Response {
        Response::fetch(self.request("DELETE", endpoint)).await
    }

    pub async fn metrics(&self) -> String {
        Response::fetch(self.anonymous_request("GET", "/metrics").bearer_auth(TOKEN))
            .await
            .text
    }

    /// Starts a mock provider and adds it without a probe, so that it has seen no request.
    pub async fn add_provider(&self, name: &str) -> MockProvider {
        let provider = MockProvider::start().await;
        self.post("providers?validate=false", provider.config(name))
            .await
            .assert_ok();
        provider
    }

    /// Creates a chat and returns its id. The chat has a title, so that no model is asked for one.
    pub async fn create_chat(&self) -> String {
        self.create_chat_with(json!({})).await
    }

    pub async fn create_chat_with(&self, settings: Value) -> String {
        string(
            &self
                .post("chats", merge(json!({"title": "Test"}), settings))
                .await
                .assert_ok()["id"],
        )
        .to_owned()
    }

    /// Raises the classifier's timeouts, so that a busy machine does not make it late.
    pub async fn raise_classifier_timeouts(&self) {
        self.patch(
            "settings",
            json!({"awake_seconds": 100, "classify_seconds": 100}),
        )
        .await
        .assert_ok();
    }

    /// Sends a message, and returns its run's id without waiting for the answer.
    pub async fn send_message(&self, chat: &str, text: &str) -> String {
        let response = self
            .post(&format!("chats/{chat}/messages"), json!({"text": text}))
            .await;
        assert_eq!(response.status, 202, "{}", response.text);
        string(&response.assert_ok()["run_id"]).to_owned()
    }

    /// Opens a run's events after the event `last_seen`, or from the start if that is empty.
    pub async fn follow_run(&self, run: &str, last_seen: &str) -> RunEvents {
        let request = self
            .request("GET", &format!("runs/{run}/events"))
            .header("last-event-id", last_seen);
        let events = SseStream::from_bytes_stream(request.send().await.unwrap().bytes_stream());
        let events = events
            .take_while(|event| std::future::ready(event.is_ok()))
            .map(Result::unwrap);
        RunEvents(
            events
                .filter(|event| std::future::ready(event.data.is_some()))
                .boxed(),
        )
    }

    /// Waits for a run to end and returns it. Asserts that the streamed answer is the stored one.
    pub async fn wait_for_run(&self, run: &str) -> Value {
        let (streamed, run) = self.follow_run(run, "").await.read_to_end().await;
        assert_eq!(run["answer"], streamed);
        run
    }

    /// Sends a message, and returns its run once that has ended.
    pub async fn run_turn(&self, chat: &str, text: &str) -> Value {
        self.wait_for_run(&self.send_message(chat, text).await)
            .await
    }

    /// Does the same as `run_turn`, with the whole body of the message.
    pub async fn run_turn_with(&self, chat: &str, message: Value) -> Value {
        self.wait_for_run(string(
            &self
                .post(&format!("chats/{chat}/messages"), message)
                .await
                .assert_ok()["run_id"],
        ))
        .await
    }

    /// Sends "Hello" in a new chat, and returns the run once it has ended.
    pub async fn say_hello(&self) -> Value {
        self.run_turn(&self.create_chat().await, "Hello").await
    }
}
