//! Tests two replicas under mixed load, through one fault after another. With `--nocapture` the
//! test prints its timings, but it never passes or fails by them.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response as HttpResponse};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// Each replica has five clients: two that stream, two that want whole replies, and one that chats.
const CLIENTS: usize = 5;
/// This text marks a request that is sent while it cannot be recorded.
const UNRECORDED: &str = "while Postgres is away";

/// The providers and the clients count here what they have seen.
#[derive(Default)]
struct Observations {
    requests: AtomicUsize,
    /// This counts the provider requests that hold `UNRECORDED`, which must never arrive.
    unrecorded: AtomicUsize,
    is_misbehaving: std::sync::atomic::AtomicBool,
    /// This counts the answers of each replica.
    answered: [AtomicUsize; 2],
    refused: AtomicUsize,
    finished_calls: Mutex<HashSet<String>>,
    accepted_messages: Mutex<HashSet<String>>,
}

/// Serves both providers. `/a` is first on the route and misbehaves on demand, and `/b` never does.
async fn serve_provider(
    State(seen): State<Arc<Observations>>,
    uri: axum::http::Uri,
    body: String,
) -> HttpResponse {
    let number = seen.requests.fetch_add(1, Relaxed);
    seen.unrecorded
        .fetch_add(usize::from(body.contains(UNRECORDED)), Relaxed);
    let events = |chunks: Vec<Value>| {
        chunks
            .iter()
            .map(|chunk| format!("data: {chunk}\n\n"))
            .collect::<String>()
    };
    let streamed = |body: Body| ([("content-type", "text/event-stream")], body).into_response();
    let then_nothing = |first: String| {
        Body::from_stream(stream::iter([std::io::Result::Ok(first)]).chain(stream::pending()))
    };
    match number % 12 {
        _ if body.contains("flood") => {
            return streamed(then_nothing(events(vec![
                text_chunk(
                    &"word ".repeat(20_000)
                );
                35
            ])));
        }
        _ if !seen.is_misbehaving.load(Relaxed) || uri.path().starts_with("/b") => {}
        0 => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        3 => {
            return streamed(
                b"data: {\"choices\": [\xff\xfe\0<html>\n\n"
                    .as_slice()
                    .into(),
            );
        }
        6 => return streamed(then_nothing(events(vec![text_chunk("Half")]))),
        9 => return std::future::pending().await,
        _ => {}
    }
    if body.contains("\"stream\":true") {
        return streamed(
            (events(vec![
                text_chunk("Hi"),
                finish_chunk("stop"),
                usage_chunk(1000, 200),
            ]) + "data: [DONE]\n\n")
                .into(),
        );
    }
    let choice = json!({
        "index": 0,
        "message": {"role": "assistant", "content": "Hi"},
        "finish_reason": "stop",
    });
    axum::Json(json!({"choices": [choice], "usage": usage_chunk(1000, 200)["usage"]}))
        .into_response()
}

/// Sends a request, and returns the run's id and the body if it succeeded. A failed connection, a
/// 502 or a 503 gives `None`. Any other failure would be Waypost's own, and fails the test.
async fn exchange(
    request: reqwest::RequestBuilder,
    seen: &Observations,
) -> Option<(String, String)> {
    let response = request.bearer_auth(TOKEN).send().await.ok()?;
    let status = response.status().as_u16();
    let run = response.headers().get("x-waypost-run").cloned();
    let body = response.text().await.ok()?;
    assert!(
        [200, 201, 202, 502, 503].contains(&status),
        "{status}: {body}"
    );
    seen.refused.fetch_add(usize::from(status == 503), Relaxed);
    (status < 300).then(|| {
        (
            run.map(|run| run.to_str().unwrap().to_owned())
                .unwrap_or_default(),
            body,
        )
    })
}

async fn ask_once(
    http: &reqwest::Client,
    url: &str,
    client: usize,
    seen: &Observations,
) -> Option<()> {
    if client > 0 {
        let call = http
            .post(format!("{url}/v1/chat/completions"))
            .json(&completion_body(
                json!({"stream": client.is_multiple_of(2)}),
            ));
        let (run, _) = exchange(call, seen)
            .await
            .filter(|(_, body)| body.contains("\"stop\""))?;
        return seen.finished_calls.lock().insert(run).then_some(());
    }
    let field = |(_, body): (String, String), name: &str| {
        string(&serde_json::from_str::<Value>(&body).unwrap()[name]).to_owned()
    };
    let chat = field(
        exchange(
            http.post(format!("{url}/api/v1/chats"))
                .json(&json!({"title": "Load"})),
            seen,
        )
        .await?,
        "id",
    );
    let message = http
        .post(format!("{url}/api/v1/chats/{chat}/messages"))
        .json(&json!({"text": "Hello"}));
    let run = field(exchange(message, seen).await?, "run_id");
    seen.accepted_messages.lock().insert(run.clone());
    exchange(http.get(format!("{url}/api/v1/runs/{run}/events")), seen)
        .await
        .map(drop)
}

struct Load {
    seen: Arc<Observations>,
    stop: CancellationToken,
    clients: JoinSet<()>,
}

impl Load {
    async fn start(seen: &Arc<Observations>, servers: [&Server; 2]) -> Self {
        let mut load = Self {
            seen: seen.clone(),
            stop: CancellationToken::new(),
            clients: JoinSet::new(),
        };
        for (at, client) in (0..2).flat_map(|at| (0..CLIENTS).map(move |client| (at, client))) {
            let http = servers[at].http.clone();
            let url = servers[at].url.clone();
            let seen = seen.clone();
            let stop = load.stop.clone();
            load.clients.spawn(async move {
                while !stop.is_cancelled() {
                    let is_answered = ask_once(&http, &url, client, &seen).await.is_some();
                    seen.answered[at].fetch_add(is_answered.into(), Relaxed);
                    tokio::time::sleep(Duration::from_millis(40)).await;
                }
            });
        }
        load.wait_for_answers(&[0, 1], 30).await;
        load
    }

    /// Waits until each of these replicas has given that many more answers.
    async fn wait_for_answers(&self, replicas: &[usize], answers: usize) {
        let wanted: Vec<_> = replicas
            .iter()
            .map(|at| (*at, self.seen.answered[*at].load(Relaxed) + answers))
            .collect();
        eventually(async || {
            wanted
                .iter()
                .all(|(at, wanted)| self.seen.answered[*at].load(Relaxed) >= *wanted)
                .then_some(())
        })
        .await;
    }

    /// Stops the load, and waits until no run is left. Nothing that was acknowledged may be
    /// missing, and at most `may_lack` provider requests may be without a step.
    async fn stop_and_verify(self, shared: &Shared, may_lack: usize, figures: &str) {
        self.stop.cancel();
        self.clients.join_all().await;
        let database = shared.database().await;
        let seen = self.seen;
        let steps = eventually(async || {
            let steps = count(&database, "SELECT count(*) FROM steps").await as usize;
            let is_quiet = count(
                &database,
                "SELECT count(*) FROM runs WHERE status = 'running'",
            )
            .await
                == 0;
            (is_quiet && steps + may_lack >= seen.requests.load(Relaxed)).then_some(steps)
        })
        .await;
        for (acknowledged, query) in [
            (
                &seen.finished_calls,
                "SELECT run_id::text FROM steps WHERE status = 'done' AND cost_usd = 0.0014",
            ),
            (
                &seen.accepted_messages,
                "SELECT run_id::text FROM turns WHERE message->0->>'text' = 'Hello'",
            ),
        ] {
            let stored: HashSet<String> = sqlx::query_scalar(query)
                .fetch_all(&database)
                .await
                .unwrap()
                .into_iter()
                .collect();
            assert_eq!(
                acknowledged.lock().difference(&stored).next(),
                None,
                "{figures}"
            );
        }
        assert_totals_are_the_sum_of_the_steps(&database).await;
        assert_eq!(seen.unrecorded.load(Relaxed), 0);
        let calls = seen.finished_calls.lock().len();
        let messages = seen.accepted_messages.lock().len();
        println!(
            "{figures}. So far: {calls} calls, {messages} messages, {:?} refusals, {:?} requests, \
             {steps} steps",
            seen.refused, seen.requests
        );
    }
}

/// Returns how long it takes until `condition` holds.
async fn time_until(mut condition: impl AsyncFnMut() -> bool) -> Duration {
    let began = Instant::now();
    eventually(async || condition().await.then_some(began.elapsed())).await
}

async fn wait_for_readiness(servers: [&Server; 2], status: u16, words: &str) -> Duration {
    let holds = async |server: &Server| {
        let response = Response::fetch(server.anonymous_request("GET", "/readyz")).await;
        response.status == status && response.text.contains(words)
    };
    time_until(async || holds(servers[0]).await && holds(servers[1]).await).await
}

/// Asserts that both servers refuse new work, and returns how long the slower one took.
async fn assert_new_work_is_refused(servers: [&Server; 2]) -> Duration {
    let mut slowest = Duration::ZERO;
    for server in servers {
        let began = Instant::now();
        server
            .complete(json!({"user": UNRECORDED}))
            .await
            .assert_refused(503, None, "unreachable");
        server
            .post("dispatch", json!({"text": UNRECORDED}))
            .await
            .assert_refused(503, None, "unreachable");
        assert_eq!(
            Response::fetch(server.anonymous_request("GET", "/healthz"))
                .await
                .status,
            200
        );
        slowest = slowest.max(began.elapsed());
    }
    slowest
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_fault_loses_what_was_acknowledged_or_needs_a_person() {
    let mut shared = Shared::start().await;
    let seen = Arc::new(Observations::default());
    let site = MockSite::start(
        Router::new()
            .fallback(serve_provider)
            .with_state(seen.clone()),
    )
    .await;
    let launch = || {
        shared
            .replica()
            .with("WAYPOST_IDLE_TIMEOUT", "2")
            .with("WAYPOST_FIRST_CONTENT_TIMEOUT", "2")
            .with("WAYPOST_WHOLE_REPLY_TIMEOUT", "2")
    };
    let one = launch().start().await;
    for name in ["a", "b"] {
        let models = json!([{"id": "small", "input_usd_per_mtok": 1, "output_usd_per_mtok": 2}]);
        let provider = json!({
            "name": name,
            "driver": "openaicompat",
            "base_url": format!("{}/{name}", site.url),
            "models": models,
        });
        one.post("providers?validate=false", provider)
            .await
            .assert_ok();
    }
    let two = launch().start().await;
    let both = [&one, &two];
    let has_noticed = async |times: usize| {
        time_until(async || {
            both.iter()
                .all(|server| server.log().matches("Postgres is away").count() >= times)
        })
        .await
    };

    let load = Load::start(&seen, both).await;
    seen.is_misbehaving.store(true, Relaxed);
    load.wait_for_answers(&[0, 1], 60).await;
    seen.is_misbehaving.store(false, Relaxed);
    load.stop_and_verify(
        &shared,
        0,
        "A provider that stalls, flaps and sends garbage",
    )
    .await;

    let load = Load::start(&seen, both).await;
    let mut deaf = Vec::new();
    let body = completion_body(json!({"stream": true, "user": "flood"})).to_string();
    for server in [both, both].concat() {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(1024).unwrap();
        let mut socket = socket
            .connect(server.url.trim_start_matches("http://").parse().unwrap())
            .await
            .unwrap();
        let head = format!(
            "POST /v1/chat/completions HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {TOKEN}\r\n\
             content-length: {}",
            body.len()
        );
        socket
            .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
            .await
            .unwrap();
        socket.readable().await.unwrap();
        deaf.push(socket);
    }
    load.wait_for_answers(&[0, 1], 60).await;
    drop(deaf);
    load.stop_and_verify(&shared, 0, "Clients that never read")
        .await;

    let load = Load::start(&seen, both).await;
    let (key, endpoint) = one.create_key(json!({})).await;
    let key_gets = async |status: u16| {
        time_until(async || {
            Response::fetch(two.anonymous_request("GET", "/v1/models").bearer_auth(&key))
                .await
                .status
                == status
        })
        .await
    };
    let usually = key_gets(200).await;
    let cut = "
        SELECT count(pg_terminate_backend(pid)) FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 2
          AND database = (SELECT oid FROM pg_database WHERE datname = 'shared')";
    assert_eq!(count(&shared.database().await, cut).await, 2);
    one.delete(&endpoint).await.assert_ok();
    let revoked = key_gets(401).await;
    load.stop_and_verify(
        &shared,
        0,
        &format!(
            "LISTEN cut: a new key took {usually:.2?} before it, \
             a revocation {revoked:.2?} across it"
        ),
    )
    .await;

    let load = Load::start(&seen, both).await;
    shared.stop_postgres();
    let noticed = has_noticed(1).await;
    let refusal = assert_new_work_is_refused(both).await;
    // The outage lasts longer than a run may go without a heartbeat.
    tokio::time::sleep(Duration::from_secs(9)).await;
    shared.start_postgres().await;
    let back = wait_for_readiness(both, 200, "ok").await;
    load.wait_for_answers(&[0, 1], 30).await;
    load.stop_and_verify(
        &shared,
        0,
        &format!(
            "Postgres restarted: noticed in {noticed:.2?}, \
             refusals within {refusal:.2?}, back in {back:.2?}"
        ),
    )
    .await;

    let load = Load::start(&seen, both).await;
    let before = both.map(|server| server.log().matches("Postgres is away").count());
    shared.silence(true);
    let noticed = has_noticed(before[0].max(before[1]) + 1).await;
    let refusal = assert_new_work_is_refused(both).await;
    shared.silence(false);
    let back = wait_for_readiness(both, 200, "ok").await;
    load.wait_for_answers(&[0, 1], 30).await;
    load.stop_and_verify(
        &shared,
        0,
        &format!(
            "Postgres silent: noticed in {noticed:.2?}, \
             refusals within {refusal:.2?}, back in {back:.2?}"
        ),
    )
    .await;

    let load = Load::start(&seen, both).await;
    let run = one.send_message(&one.create_chat().await, "flood").await;
    let _gone = one.kill();
    let began = Instant::now();
    assert_eq!(two.wait_for_run(&run).await["status"], "interrupted");
    let interrupted = began.elapsed();
    load.wait_for_answers(&[1], 30).await;
    // A call is written when it ends or has lasted a moment, so a kill can take the steps of those
    // under way.
    load.stop_and_verify(
        &shared,
        2 * (CLIENTS - 1),
        &format!("A replica killed: its run interrupted in {interrupted:.2?}"),
    )
    .await;
}
