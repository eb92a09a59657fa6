//! A scripted provider that speaks each protocol on loopback.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

const MODELS: [&str; 3] = ["small", "large", "embedder"];

pub struct Provider {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _serving: AbortOnDropHandle<io::Result<()>>,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    key: Option<String>,
    asked: Vec<Sent>,
    looks: usize,
}

#[derive(Clone)]
pub struct Sent {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub struct Reply(Response);

/// A reply that the test writes as it goes. Dropping it closes the stream.
pub struct Live(mpsc::UnboundedSender<io::Result<String>>);

pub fn delta(delta: Value) -> Value {
    json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]})
}

pub fn text(text: &str) -> Value {
    delta(json!({"content": text}))
}

pub fn finish(reason: &str) -> Value {
    json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

pub fn usage(input: u32, output: u32) -> Value {
    json!({"object": "chat.completion.chunk", "choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}})
}

impl Reply {
    pub fn says(answer: &str) -> Self {
        Self::chunks([text(answer), finish("stop"), usage(1000, 200)])
    }

    /// Not streamed.
    pub fn completion(mut message: Value, finish: &str) -> Self {
        message["role"] = json!("assistant");
        let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
        Self::json(
            json!({"object": "chat.completion", "choices": choices, "usage": usage(1000, 200)["usage"]}),
        )
    }

    pub fn json(body: Value) -> Self {
        Self::whole(200, "application/json", body.to_string())
    }

    /// Ends with `[DONE]`.
    pub fn chunks(chunks: impl IntoIterator<Item = Value>) -> Self {
        let events = chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n"));
        Self::pieces(
            events
                .chain(["data: [DONE]\n\n".to_owned()])
                .map(String::into_bytes),
        )
    }

    /// Each piece is a chunk of its own on the wire.
    pub fn pieces(pieces: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let pieces: Vec<_> = pieces
            .into_iter()
            .map(|piece| io::Result::Ok(Bytes::from(piece)))
            .collect();
        Self::whole(
            200,
            "text/event-stream",
            Body::from_stream(stream::iter(pieces)),
        )
    }

    pub fn whole(status: u16, media_type: &'static str, body: impl Into<Body>) -> Self {
        Self(
            (
                StatusCode::from_u16(status).unwrap(),
                [("content-type", media_type)],
                body.into(),
            )
                .into_response(),
        )
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::whole(
            status,
            "application/json",
            json!({"error": {"message": message}}).to_string(),
        )
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().insert(name, value.parse().unwrap());
        self
    }

    pub fn redirect(to: &str) -> Self {
        Self(axum::response::Redirect::temporary(to).into_response())
    }
}

impl Live {
    pub fn send(&self, chunk: Value) -> &Self {
        self.raw(&format!("data: {chunk}\n\n"))
    }

    pub fn raw(&self, bytes: &str) -> &Self {
        let _ = self.0.send(Ok(bytes.to_owned()));
        self
    }

    /// Ends the connection in the middle of the body.
    pub fn cut(&self) {
        let _ = self.0.send(Err(io::ErrorKind::ConnectionReset.into()));
    }

    /// Resolves when Waypost has hung up.
    pub async fn abandoned(&self) {
        super::eventually(async || self.raw(": ping\n\n").0.is_closed().then_some(())).await;
    }
}

impl Provider {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, script) = (
            format!("http://{}/v1", listener.local_addr().unwrap()),
            Arc::default(),
        );
        let router = Router::new()
            .route("/v1/models", get(list))
            .route("/v1/embeddings", post(answer))
            .route("/v1/chat/completions", post(answer))
            .route("/v1/responses", post(answer))
            .route("/v1/systemone", post(answer))
            .route("/v1/messages", post(answer))
            .route("/model/{id}/converse-stream", post(answer))
            .route("/v1/prices.json", get(answer))
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&script));
        Self {
            url,
            script,
            _serving: AbortOnDropHandle::new(tokio::spawn(
                axum::serve(listener, router).into_future(),
            )),
        }
    }

    /// The body that adds it. An unscripted answer from `small` costs $0.0014.
    pub fn named(&self, name: &str) -> Value {
        let models = json!([
            {"id": "large", "input_usd_per_mtok": 5, "output_usd_per_mtok": 20},
            {"id": "small", "input_usd_per_mtok": 1, "output_usd_per_mtok": 2},
        ]);
        json!({"name": name, "driver": "openaicompat", "base_url": self.url, "models": models})
    }

    /// The body that adds it with this driver, and under that name.
    pub fn speaking(&self, driver: &str) -> Value {
        let mut body = self.named(driver);
        body["driver"] = json!(driver);
        if !driver.starts_with("openai") {
            body["base_url"] = json!(self.url.trim_end_matches("/v1"));
        }
        body
    }

    /// Scripts the reply to one request. Without a script, it says “Hi”.
    pub fn then(&self, reply: Reply) -> &Self {
        self.script.lock().replies.push_back(reply);
        self
    }

    pub fn then_live(&self) -> Live {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let body = stream::poll_fn(move |context| receiver.poll_recv(context)).boxed();
        self.then(Reply::whole(
            200,
            "text/event-stream",
            Body::from_stream(body),
        ));
        Live(sender)
    }

    /// Any other key is refused, and echoed in the refusal.
    pub fn require_key(&self, key: &str) {
        self.script.lock().key = Some(format!("Bearer {key}"));
    }

    /// The bodies of the requests so far.
    pub fn asked(&self) -> Vec<Value> {
        self.script
            .lock()
            .asked
            .iter()
            .map(|sent| serde_json::from_str(&sent.body).unwrap())
            .collect()
    }

    /// How often its list of models was asked for.
    pub fn looks(&self) -> usize {
        self.script.lock().looks
    }

    pub fn last(&self) -> Sent {
        self.script.lock().asked.last().unwrap().clone()
    }
}

async fn list(State(script): State<Arc<Mutex<Script>>>) -> Json<Value> {
    script.lock().looks += 1;
    Json(json!({"data": MODELS.map(|id| json!({"id": id}))}))
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut script = script.lock();
    let headers: BTreeMap<_, _> = headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()))
        .collect();
    let sent = headers.get("authorization").map_or("", String::as_str);
    let request = serde_json::from_str::<Value>(&body).unwrap_or_default();
    let model = &request["model"];
    let reply = match script.replies.pop_front() {
        Some(reply) => reply,
        None if script.key.as_ref().is_some_and(|key| key != sent) => {
            Reply::error(401, &format!("Not known: {sent}"))
        }
        None if uri.path().ends_with("systemone") => super::decider::decides_all(&request),
        None if model.as_str().is_some_and(|id| !MODELS.contains(&id)) => {
            Reply::error(404, "The model does not exist")
        }
        None if uri.path().ends_with("completions") && request["stream"] != true => {
            Reply::completion(json!({"content": "Hi"}), "stop")
        }
        None => super::says_at(uri.path(), "Hi"),
    };
    script.asked.push(Sent {
        path: uri.path().to_owned(),
        headers,
        body,
    });
    reply.0
}
