//! The client for `/api/v1`. Resources read; a write, or a healed connection, makes every open one read again.

mod changes;
mod follow;
mod work;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use gloo_net::http::{Method, Request, RequestBuilder};
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;
use waypost_api::{ErrorReply, MAX_FILE_BYTES, Page, Problem, Undecided};

pub use self::changes::{Baseline, changes, changes_as_shown};
pub use self::follow::follow;
pub use self::work::Work;
use crate::browser::{encode, href};

pub type Result<T> = std::result::Result<T, Problem>;
pub type Data<T> = LocalResource<Result<T>>;

pub static OFFLINE: LazyLock<ArcRwSignal<bool>> = LazyLock::new(ArcRwSignal::default);
static CHANGED: LazyLock<ArcTrigger> = LazyLock::new(ArcTrigger::new);
/// The code of the problem that a lost connection gives.
pub const UNREACHABLE: &str = "unreachable";
/// The code of the problem that a write gives if it would overwrite something.
pub const CONFLICT: &str = "conflict";
/// How many writes of this page have ended.
static WRITES: AtomicU32 = AtomicU32::new(0);
const RETRY_MS: u32 = 1000;

pub fn resource<T: 'static, F: Future<Output = Result<T>> + 'static>(
    read: impl Fn() -> F + 'static,
) -> Data<T> {
    LocalResource::new(move || {
        CHANGED.track();
        read()
    })
}

/// Reads again until no write has ended during the read. A view that shows an edit before it is saved needs this,
/// because a read that began before the write would put the older state back.
pub async fn after_writes<T>(read: impl AsyncFn() -> Result<T>) -> Result<T> {
    loop {
        let writes_before = WRITES.load(Ordering::Relaxed);
        let outcome = read().await;
        if WRITES.load(Ordering::Relaxed) == writes_before {
            return outcome;
        }
    }
}

/// For figures that change by themselves: reads again every few seconds, while the view is there and seen.
pub fn keep_fresh(read: impl Fn() + 'static) {
    every(5, read);
}

pub fn every(seconds: u64, read: impl Fn() + 'static) {
    let timer = set_interval_with_handle(
        move || _ = (!document().hidden()).then(&read),
        Duration::from_secs(seconds),
    );
    on_cleanup(move || timer.into_iter().for_each(|timer| timer.clear()));
}

pub fn refresh() {
    CHANGED.notify();
}

pub fn url(path: &str) -> String {
    href(&format!("/api/v1{path}"))
}

pub async fn get<T: DeserializeOwned>(path: impl AsRef<str>) -> Result<T> {
    parse(&exchange(Request::get(&url(path.as_ref())).build()).await?)
}

pub async fn list<T: DeserializeOwned>(path: &str) -> Result<Vec<T>> {
    Ok(get::<Page<T>>(path).await?.items)
}

/// The first `count` pages as one. `path` has a query already.
pub async fn pages<T: DeserializeOwned>(path: String, count: usize) -> Result<Page<T>> {
    let mut all: Page<T> = get(&path).await?;
    for _ in 1..count {
        let Some(cursor) = all.next.take() else { break };
        let page: Page<T> = get(format!("{path}&cursor={}", encode(&cursor))).await?;
        all.items.extend(page.items);
        all.next = page.next;
    }
    Ok(all)
}

pub async fn post<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    parse(&write(Method::POST, path, body).await?)
}

/// A POST that changes nothing, so nothing is read again after it.
pub async fn query<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    parse(&exchange(Request::post(&url(path)).json(body)).await?)
}

pub async fn upload<T: DeserializeOwned>(path: &str, file: web_sys::File) -> Result<T> {
    parse(&send_file(Method::POST, path, file).await?)
}

pub async fn put_file(path: &str, file: web_sys::File) -> Result<()> {
    send_file(Method::PUT, path, file).await.map(drop)
}

pub async fn import<T: DeserializeOwned>(path: &str, file: web_sys::File) -> Result<T> {
    parse(&send_file(Method::PUT, path, file).await?)
}

pub async fn post_form<T: DeserializeOwned>(path: &str, form: web_sys::FormData) -> Result<T> {
    parse(&change(Request::post(&url(path)).body(form)).await?)
}

pub async fn put(path: &str, body: &impl Serialize) -> Result<()> {
    write(Method::PUT, path, body).await.map(drop)
}

pub async fn patch(path: &str, body: &impl Serialize) -> Result<()> {
    write(Method::PATCH, path, body).await.map(drop)
}

pub async fn delete(path: &str) -> Result<()> {
    write(Method::DELETE, path, &()).await.map(drop)
}

pub fn problem(field: Option<&str>, message: impl Into<String>) -> Problem {
    Problem {
        code: "invalid".to_owned(),
        message: message.into(),
        field: field.map(str::to_owned),
    }
}

/// A browser reports a file that is refused while it is being sent, or that it cannot read, as a lost connection.
async fn send_file(method: Method, path: &str, file: web_sys::File) -> Result<String> {
    if file.size() > MAX_FILE_BYTES as f64 {
        return Err(problem(
            None,
            format!(
                "“{}” is larger than {} MiB.",
                file.name(),
                MAX_FILE_BYTES >> 20
            ),
        ));
    } else if file.array_buffer().await.is_err() {
        return Err(problem(
            None,
            format!(
                "“{}” is a folder, or cannot be read. Choose its files.",
                file.name()
            ),
        ));
    }
    change(RequestBuilder::new(&url(path)).method(method).body(file)).await
}

async fn write(method: Method, path: &str, body: &impl Serialize) -> Result<String> {
    change(RequestBuilder::new(&url(path)).method(method).json(body)).await
}

/// A refused write refreshes too: it often means that what is shown is out of date.
async fn change(request: std::result::Result<Request, gloo_net::Error>) -> Result<String> {
    let reply = exchange(request).await;
    WRITES.fetch_add(1, Ordering::Relaxed);
    refresh();
    reply
}

async fn exchange(request: std::result::Result<Request, gloo_net::Error>) -> Result<String> {
    let request = request.map_err(|error| problem(None, error.to_string()))?;
    let response = request.send().await.map_err(|_| lose_connection())?;
    let body = response.text().await.map_err(|_| lose_connection())?;
    match response.status() {
        200..300 => Ok(body),
        503 if let Ok(Undecided { error, .. }) = serde_json::from_str(&body) => {
            Err(problem(None, error))
        }
        502..=504 => Err(match serde_json::from_str::<ErrorReply>(&body) {
            Ok(reply) if reply.error.code == "unavailable" => Problem {
                message: reply.error.message,
                ..lose_connection()
            },
            Ok(reply) => reply.error,
            // A proxy has answered in Waypost's place.
            Err(_) => lose_connection(),
        }),
        status => {
            if status == 401 {
                // The server sends a page without a login to the login form, and back afterwards.
                let _ = location().reload();
            }
            let reply = serde_json::from_str::<ErrorReply>(&body).map(|reply| reply.error);
            Err(reply.unwrap_or_else(|_| {
                problem(
                    None,
                    format!("The request failed: {status} {}.", response.status_text()),
                )
            }))
        }
    }
}

fn parse<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(|error| {
        problem(
            None,
            format!("The reply was not understood ({error}). Reload the page."),
        )
    })
}

fn lose_connection() -> Problem {
    if !OFFLINE.get_untracked() {
        OFFLINE.set(true);
        spawn_local(async {
            loop {
                TimeoutFuture::new(RETRY_MS).await;
                if Request::get(&href("/readyz"))
                    .send()
                    .await
                    .is_ok_and(|response| response.ok())
                {
                    break;
                }
            }
            OFFLINE.set(false);
            refresh();
        });
    }
    Problem {
        code: UNREACHABLE.to_owned(),
        ..problem(None, "Waypost cannot be reached.")
    }
}

/// The key only has to differ from the same person's other keys. Unlike `crypto.randomUUID`, this works over plain HTTP.
pub fn new_idempotency_key() -> String {
    let random = || (js_sys::Math::random() * f64::from(u32::MAX)) as u32;
    format!(
        "{:x}-{:08x}{:08x}",
        js_sys::Date::now() as u64,
        random(),
        random()
    )
}
