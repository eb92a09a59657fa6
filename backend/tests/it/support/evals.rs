//! Helpers that import eval cases and run a suite to its end.

use serde_json::{Value, json};

use super::{Server, eventually, merge, string};

impl Server {
    /// Imports rows into one part of the suite's set `mine`.
    pub async fn import_eval_cases(&self, suite: &str, part: &str, rows: &[Value]) {
        let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
        self.upload(
            "PUT",
            &format!("eval-suites/{suite}/mine?part={part}"),
            lines,
        )
        .await
        .assert_ok();
    }

    pub async fn run_eval(&self, new: Value) -> Value {
        self.wait_for_eval(&self.post("evals", new).await.assert_ok())
            .await
    }

    pub async fn run_eval_on_cases(&self, suite: &str, cases: &[Value], settings: Value) -> Value {
        self.import_eval_cases(suite, "dev", cases).await;
        self.run_eval(merge(json!({"suite": suite, "set": "mine"}), settings))
            .await
    }

    pub async fn wait_for_eval(&self, eval: &Value) -> Value {
        let endpoint = format!("evals/{}", string(&eval["id"]));
        eventually(async || {
            Some(self.get(&endpoint).await).filter(|eval| eval["status"] != "running")
        })
        .await
    }

    /// Returns an eval's cases in the order in which they ran.
    pub async fn eval_cases(&self, eval: &Value) -> Value {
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

/// Asserts an eval's metrics. Each item is a metric's name, its value and its number of cases.
#[track_caller]
pub fn assert_metrics(eval: &Value, expected: &[(&str, f64, u64)]) {
    for (name, value, n) in expected {
        let figure = &eval["metrics"][name];
        let is_right = figure["value"]
            .as_f64()
            .is_some_and(|found| (found - value).abs() < 0.001)
            && figure["n"] == *n;
        assert!(is_right, "{name} is not {value} of {n}: {eval:#}");
    }
}
