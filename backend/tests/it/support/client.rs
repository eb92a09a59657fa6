//! Talks to the server as the admin, unless a test builds a request of its own.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::{Provider, Server, TOKEN, assert_says, string, with};

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub struct Events(BoxStream<'static, Sse>);

impl Response {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self {
            status,
            headers,
            text: response.text().await.unwrap(),
        }
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(
            (200..300).contains(&self.status),
            "{}: {}",
            self.status,
            self.text
        );
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, field: Option<&str>, words: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        let error = &serde_json::from_str::<Value>(&self.text).unwrap()["error"];
        assert_eq!(
            error.get("param").unwrap_or(&error["field"]).as_str(),
            field,
            "{error}"
        );
        assert_says(&error["message"], words);
    }

    #[track_caller]
    pub fn undecided(&self, words: &str) {
        let body: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!((self.status, &body["retry"]), (503, &json!(true)), "{body}");
        assert_says(&body["error"], words);
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

impl Events {
    /// The id, name and data of the next event.
    pub async fn next(&mut self) -> Option<(String, String, Value)> {
        let Sse {
            id, event, data, ..
        } = self.0.next().await?;
        Some((
            id.unwrap(),
            event.unwrap(),
            serde_json::from_str(&data.unwrap()).unwrap(),
        ))
    }

    /// Reads on until this text has come, and gives the id of its last event.
    pub async fn until(&mut self, text: &str) -> String {
        let mut seen = String::new();
        loop {
            let (id, _, part) = self.next().await.expect("the run ended");
            seen += part["text"].as_str().unwrap_or_default();
            if seen == text {
                return id;
            }
        }
    }

    /// The rest of the text, and the run as it ended.
    pub async fn rest(mut self) -> (String, Value) {
        let mut text = String::new();
        loop {
            let (_, name, data) = self.next().await.expect("no end came");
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
    pub fn anonymous(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(
            method.parse::<Method>().unwrap(),
            format!("{}{path}", self.url),
        )
    }

    pub fn request(&self, method: &str, endpoint: &str) -> RequestBuilder {
        self.anonymous(method, &format!("/api/v1/{endpoint}"))
            .bearer_auth(TOKEN)
    }

    pub async fn get(&self, endpoint: &str) -> Value {
        Response::to(self.request("GET", endpoint)).await.ok()
    }

    pub async fn post(&self, endpoint: &str, body: Value) -> Response {
        Response::to(self.request("POST", endpoint).json(&body)).await
    }

    pub async fn put(&self, endpoint: &str, body: Value) -> Response {
        Response::to(self.request("PUT", endpoint).json(&body)).await
    }

    pub async fn patch(&self, endpoint: &str, body: Value) -> Response {
        Response::to(self.request("PATCH", endpoint).json(&body)).await
    }

    pub async fn delete(&self, endpoint: &str) -> Response {
        Response::to(self.request("DELETE", endpoint)).await
    }

    pub async fn metrics(&self) -> String {
        Response::to(self.anonymous("GET", "/metrics").bearer_auth(TOKEN))
            .await
            .text
    }

    /// Unprobed, so that the provider has seen no request.
    pub async fn add_provider(&self, name: &str) -> Provider {
        let provider = Provider::start().await;
        self.post("providers?validate=false", provider.named(name))
            .await
            .ok();
        provider
    }

    /// With a title, so that no request is made for one.
    pub async fn chat(&self) -> String {
        self.chat_with(json!({})).await
    }

    pub async fn chat_with(&self, settings: Value) -> String {
        string(
            &self
                .post("chats", with(json!({"title": "Test"}), settings))
                .await
                .ok()["id"],
        )
        .to_owned()
    }

    /// So that no classifier is late because the machine is busy.
    pub async fn be_patient(&self) {
        self.patch(
            "settings",
            json!({"awake_seconds": 100, "classify_seconds": 100}),
        )
        .await
        .ok();
    }

    /// Gives the run's id.
    pub async fn send(&self, chat: &str, text: &str) -> String {
        let response = self
            .post(&format!("chats/{chat}/messages"), json!({"text": text}))
            .await;
        assert_eq!(response.status, 202, "{}", response.text);
        string(&response.ok()["run_id"]).to_owned()
    }

    pub async fn follow(&self, run: &str, last_seen: &str) -> Events {
        let request = self
            .request("GET", &format!("runs/{run}/events"))
            .header("last-event-id", last_seen);
        let events = SseStream::from_bytes_stream(request.send().await.unwrap().bytes_stream());
        let events = events
            .take_while(|event| std::future::ready(event.is_ok()))
            .map(Result::unwrap);
        Events(
            events
                .filter(|event| std::future::ready(event.data.is_some()))
                .boxed(),
        )
    }

    /// The run once it has ended. What was streamed must be what was stored.
    pub async fn ended(&self, run: &str) -> Value {
        let (streamed, run) = self.follow(run, "").await.rest().await;
        assert_eq!(run["answer"], streamed);
        run
    }

    pub async fn turn(&self, chat: &str, text: &str) -> Value {
        self.ended(&self.send(chat, text).await).await
    }

    pub async fn turn_with(&self, chat: &str, message: Value) -> Value {
        self.ended(string(
            &self
                .post(&format!("chats/{chat}/messages"), message)
                .await
                .ok()["run_id"],
        ))
        .await
    }

    /// One message in a new chat.
    pub async fn ask(&self) -> Value {
        self.turn(&self.chat().await, "Hello").await
    }
}
