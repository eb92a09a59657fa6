//! What the tests share.

mod calls;
mod client;
mod decider;
mod evals;
mod messengers;
mod missions;
mod people;
mod protocols;
mod provider;
mod reading;
mod replicas;
mod server;
mod subjects;

use std::time::Duration;

use serde_json::Value;

pub use self::calls::{hello, with};
pub use self::client::Response;
pub use self::evals::assert_figures;
pub use self::messengers::{Messenger, delivered, without_html};
pub use self::missions::{Counter, plans};
pub use self::protocols::{
    DRIVERS, anthropic_says, bedrock_events, calls_weather, frames, says_at,
};
pub use self::provider::{Live, Provider, Reply, delta, finish, text, usage};
pub use self::reading::{Site, assert_each_says, docx, pdf, zipped};
pub use self::replicas::{Shared, assert_totals_are_the_sum_of_the_steps, count, secret_key};
pub use self::server::{Launch, PASSWORD, Server, TOKEN};

/// Only ends a test that hangs. No test passes or fails by its speed.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let waiting = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, waiting)
        .await
        .expect("it never happened")
}

/// A day's total starts again at midnight UTC, so a test of it waits for one that is near to pass.
pub async fn clear_of_midnight() {
    let left = 86_400 - chrono::Utc::now().timestamp().unsigned_abs() % 86_400;
    if left < 120 {
        tokio::time::sleep(Duration::from_secs(left + 1)).await;
    }
}

/// A server whose default route tries the providers A and B, in that order.
pub async fn pair() -> (Server, Provider, Provider) {
    pair_with(Launch::new()).await
}

pub async fn pair_with(launch: Launch) -> (Server, Provider, Provider) {
    let server = launch.start().await;
    let (a, b) = (
        server.add_provider("A").await,
        server.add_provider("B").await,
    );
    (server, a, b)
}

/// A script beside the tests, with the packages that `scripts/test` installs.
pub fn python(script: &str) -> tokio::process::Command {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = tokio::process::Command::new(root.join("../target/tools/python/bin/python"));
    command
        .arg(root.join("tests/it").join(script))
        .kill_on_drop(true);
    command
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

pub fn string(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

/// Holds if `actual` has everything in `expected`. Lists must be equally long.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => expected
                .iter()
                .all(|(name, value)| actual.get(name).is_some_and(|found| has(found, value))),
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len()
                    && actual
                        .iter()
                        .zip(expected)
                        .all(|(found, value)| has(found, value))
            }
            (Value::Number(actual), Value::Number(expected)) => {
                actual.as_f64() == expected.as_f64()
            }
            _ => actual == expected,
        }
    }
    assert!(
        has(actual, &expected),
        "{actual:#}\nlacks some of\n{expected:#}"
    );
}

#[track_caller]
pub fn assert_says(value: &Value, words: &str) {
    assert!(
        string(value).contains(words),
        "{value} does not say “{words}”"
    );
}
