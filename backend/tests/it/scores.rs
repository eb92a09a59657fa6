//! Tests routes that are ordered by score. The entry that `resolve` shows first must be the one
//! that answers.

use serde_json::{Value, json};

use crate::support::*;

/// Starts a server whose default route lists A's expensive model before B's cheap one.
async fn start_with_expensive_first(strategy: &str) -> (Server, MockProvider, MockProvider) {
    let (server, a, b) = start_with_two_providers().await;
    let chain = json!([{"provider": "A", "model": "large"}, {"provider": "B", "model": "small"}]);
    server
        .put(
            "routes/default",
            json!({"strategy": strategy, "chain": chain}),
        )
        .await
        .assert_ok();
    (server, a, b)
}

async fn resolved_providers(server: &Server, query: &str) -> Value {
    pluck(
        &server.get(&format!("routes/default/resolve?{query}")).await["items"],
        "provider",
    )
}

/// Describes each step of a run by its provider and its reason, such as "B failover".
fn step_summaries(run: &Value) -> Value {
    run["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", string(&step["provider"]), string(&step["reason"])))
        .collect()
}

#[tokio::test]
async fn a_preview_changes_nothing_and_the_saved_strategy_serves_what_it_showed() {
    let (server, _a, _b) = start_with_expensive_first("ordered").await;
    let preview = server.get("routes/default/resolve?strategy=price").await;
    let cheap = json!({
        "provider": "B",
        "reason": "score",
        "uptime": 1,
        "factors": {"price": 1, "latency": 0.5, "speed": 0.5},
    });
    assert_json_includes(
        &preview["items"],
        json!([cheap, {"provider": "A", "factors": {"price": 1.25 / 8.75}}]),
    );
    assert_eq!(resolved_providers(&server, "").await, json!(["A", "B"]));

    server
        .patch("routes/default", json!({"strategy": "price"}))
        .await
        .assert_ok();
    let run = server.say_hello().await;
    assert_eq!(step_summaries(&run), json!(["B score"]));
    assert!((run["steps"][0]["score"].as_f64().unwrap() - 0.92 / 0.94).abs() < 1e-9);
}

#[tokio::test]
async fn a_chat_sticks_until_the_route_is_edited_or_an_hour_passes() {
    for strategy in ["ordered", "price"] {
        let (server, a, _b) = start_with_two_providers().await;
        server
            .patch("routes/default", json!({"strategy": strategy}))
            .await
            .assert_ok();
        server
            .patch(
                "providers/B",
                json!({
                    "models": [{"id": "small", "input_usd_per_mtok": 9, "output_usd_per_mtok": 9}],
                }),
            )
            .await
            .assert_ok();
        let usual = if strategy == "price" {
            "A score"
        } else {
            "A written_order"
        };
        let stuck = async || {
            let chat = server.create_chat().await;
            a.enqueue(Reply::error(500, "Once"));
            assert_eq!(
                step_summaries(&server.run_turn(&chat, "One").await),
                json!([usual, "B failover"])
            );
            server
                .put("routes/default", server.get("routes/default").await)
                .await
                .assert_ok();
            assert_eq!(
                resolved_providers(&server, &format!("chat_id={chat}")).await,
                json!(["B", "A"])
            );
            assert_eq!(
                step_summaries(&server.run_turn(&chat, "Two").await),
                json!(["B sticky"])
            );
            assert_eq!(step_summaries(&server.say_hello().await), json!([usual]));
            chat
        };
        let chat = stuck().await;
        server
            .patch("routes/default", json!({"retries": 2}))
            .await
            .assert_ok();
        assert_eq!(
            step_summaries(&server.run_turn(&chat, "Three").await),
            json!([usual])
        );

        let chat = stuck().await;
        let idle = sqlx::query("UPDATE runs SET finished_at = finished_at - interval '61 minutes'");
        idle.execute(&server.database().await).await.unwrap();
        assert_eq!(
            step_summaries(&server.run_turn(&chat, "Three").await),
            json!([usual])
        );
    }
}

#[tokio::test]
async fn retry_after_cools_an_entry_even_for_its_own_chat_and_across_a_restart() {
    let (server, a, b) = start_with_two_providers().await;
    let chat = server.create_chat().await;
    server.run_turn(&chat, "One").await;
    a.enqueue(Reply::error(429, "Slow down").header("retry-after", "300"));
    assert_eq!(
        step_summaries(&server.say_hello().await),
        json!(["A written_order", "B failover"])
    );

    let server = server.stop().start().await;
    let step = json!({
        "provider": "B",
        "reason": "written_order",
        "note": "small via A was cooling down.",
    });
    assert_json_includes(&server.run_turn(&chat, "Two").await["steps"], json!([step]));
    b.enqueue(Reply::error(500, "Down"));
    assert_eq!(
        step_summaries(&server.say_hello().await),
        json!(["B written_order", "A failover"])
    );
    assert_eq!(resolved_providers(&server, "").await, json!(["A", "B"]));

    a.enqueue(Reply::error(429, "Slow down").header("retry-after", "300"));
    server.say_hello().await;
    server
        .patch("providers/A", json!({"credential": "sk-another-account"}))
        .await
        .assert_ok();
    assert_eq!(resolved_providers(&server, "").await, json!(["A", "B"]));
}

#[tokio::test]
async fn statistics_come_from_the_ledger_without_probes_or_the_caller_s_errors() {
    let (server, _a, b) = start_with_expensive_first("price").await;
    let standing = async |server: &Server| {
        let items = server.get("routes/default/resolve").await["items"].clone();
        items
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["provider"] == "B")
            .unwrap()
            .clone()
    };
    b.enqueue(Reply::error(500, "Down"))
        .enqueue(Reply::error(400, "Bad message"));
    assert_eq!(
        server.post("providers/B/test", json!({})).await.assert_ok()["ok"],
        false
    );
    assert_eq!(server.say_hello().await["status"], "failed");
    assert_json_includes(
        &standing(&server).await,
        json!({"uptime": 1, "has_history": false}),
    );

    server.say_hello().await;
    for _ in 0..3 {
        b.enqueue(Reply::error(503, "Down"));
        assert_eq!(server.say_hello().await["steps"][1]["provider"], "A");
    }
    let before = standing(&server).await;
    let after = standing(&server.stop().start().await).await;
    assert_json_includes(
        &after,
        json!({"failing": true, "latency_ms": before["latency_ms"]}),
    );
    assert!(
        [before, after]
            .iter()
            .all(|item| (0.75..0.8).contains(&item["uptime"].as_f64().unwrap()))
    );
}

#[tokio::test]
async fn a_recovered_entry_is_given_a_trial_that_resolve_announces() {
    let (server, _a, b) = start_with_expensive_first("price").await;
    for _ in 0..3 {
        b.enqueue(Reply::error(503, "Down"));
        server.say_hello().await;
    }
    let database = server.database().await;
    let earlier =
        "UPDATE steps SET started_at = started_at - interval '5 minutes' WHERE provider = 'B'";
    sqlx::query(earlier).execute(&database).await.unwrap();
    let server = server.stop().start().await;
    assert_json_includes(
        &server.get("routes/default/resolve").await["items"][0],
        json!({"provider": "B", "reason": "trial", "failing": true}),
    );
    assert_eq!(
        step_summaries(&server.say_hello().await),
        json!(["B trial"])
    );
}

#[tokio::test]
async fn a_chain_that_ran_out_on_a_passing_fault_is_tried_once_more() {
    let (server, a, b) = start_with_two_providers().await;
    a.enqueue(Reply::error(401, "Who?"));
    b.enqueue(Reply::error(429, "Soon").header("retry-after", "0.01"));
    assert_eq!(
        step_summaries(&server.say_hello().await),
        json!(["A written_order", "B failover", "B retry"])
    );

    server
        .patch("providers/A", json!({"enabled": false}))
        .await
        .assert_ok();
    b.enqueue(Reply::error(503, "Down").header("retry-after", "86400"))
        .enqueue(Reply::error(503, "Down"));
    assert_json_includes(
        &server.say_hello().await,
        json!({"status": "failed", "steps": [{}, {"reason": "retry"}]}),
    );
    b.enqueue(Reply::error(429, "insufficient_quota"));
    assert_json_includes(
        &server.say_hello().await,
        json!({"status": "failed", "steps": [{}]}),
    );
    b.enqueue(Reply::error(503, "Down"));
    assert_json_includes(
        &server.post("providers/B/test", json!({})).await.assert_ok()["models"],
        json!([{"answers": false}]),
    );
    server
        .patch("routes/default", json!({"retries": 0}))
        .await
        .assert_ok();
    b.enqueue(Reply::error(503, "Down"));
    assert_json_includes(
        &server.say_hello().await,
        json!({"status": "failed", "steps": [{}]}),
    );
}

#[tokio::test]
async fn an_overflow_goes_on_only_to_a_window_that_may_be_larger() {
    let (server, a, b) = start_with_two_providers().await;
    let _c = server.add_provider("C").await;
    for provider in ["providers/A", "providers/B"] {
        server
            .patch(
                provider,
                json!({"models": [{"id": "small", "context_tokens": 8000}]}),
            )
            .await
            .assert_ok();
    }
    a.enqueue(Reply::error(400, "prompt is too long"));
    let steps = json!([
        {"provider": "A"},
        {"provider": "C", "note": "small via B was skipped: its context is no larger."},
    ]);
    assert_json_includes(&server.say_hello().await["steps"], steps);
    assert!(b.requests().is_empty());
}
