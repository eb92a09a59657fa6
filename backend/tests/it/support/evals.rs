//! Importing cases, and running a suite to its end.

use serde_json::{Value, json};

use super::{Server, eventually, string, with};

impl Server {
    /// Into the set `mine`.
    pub async fn import(&self, suite: &str, part: &str, rows: &[Value]) {
        let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
        self.upload(
            "PUT",
            &format!("eval-suites/{suite}/mine?part={part}"),
            lines,
        )
        .await
        .ok();
    }

    pub async fn eval(&self, new: Value) -> Value {
        self.eval_ended(&self.post("evals", new).await.ok()).await
    }

    pub async fn eval_of(&self, suite: &str, cases: &[Value], settings: Value) -> Value {
        self.import(suite, "dev", cases).await;
        self.eval(with(json!({"suite": suite, "set": "mine"}), settings))
            .await
    }

    pub async fn eval_ended(&self, eval: &Value) -> Value {
        let endpoint = format!("evals/{}", string(&eval["id"]));
        eventually(async || {
            Some(self.get(&endpoint).await).filter(|eval| eval["status"] != "running")
        })
        .await
    }

    /// In the order in which they ran.
    pub async fn cases_of(&self, eval: &Value) -> Value {
        let mut cases = self
            .get(&format!("evals/{}/cases", string(&eval["id"])))
            .await["items"]
            .take();
        cases
            .as_array_mut()
            .unwrap()
            .sort_by_key(|case| case["number"].as_i64());
        cases
    }
}

/// Each is a metric with its value and its n.
#[track_caller]
pub fn assert_figures(eval: &Value, expected: &[(&str, f64, u64)]) {
    for (name, value, n) in expected {
        let figure = &eval["metrics"][name];
        let is_right = figure["value"]
            .as_f64()
            .is_some_and(|found| (found - value).abs() < 0.001)
            && figure["n"] == *n;
        assert!(is_right, "{name} is not {value} of {n}: {eval:#}");
    }
}
