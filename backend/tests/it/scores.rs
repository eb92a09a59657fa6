//! Scored routes as they serve: what `resolve` shows first is what answers.

use serde_json::{Value, json};

use crate::support::*;

/// `default` has A's dear model written before B's cheap one.
async fn dear_first(strategy: &str) -> (Server, Provider, Provider) {
    let (server, a, b) = pair().await;
    let chain = json!([{"provider": "A", "model": "large"}, {"provider": "B", "model": "small"}]);
    server
        .put(
            "routes/default",
            json!({"strategy": strategy, "chain": chain}),
        )
        .await
        .ok();
    (server, a, b)
}

async fn order(server: &Server, query: &str) -> Value {
    each(
        &server.get(&format!("routes/default/resolve?{query}")).await["items"],
        "provider",
    )
}

fn who(run: &Value) -> Value {
    run["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", string(&step["provider"]), string(&step["reason"])))
        .collect()
}

#[tokio::test]
async fn a_preview_changes_nothing_and_the_saved_strategy_serves_what_it_showed() {
    let (server, _a, _b) = dear_first("ordered").await;
    let preview = server.get("routes/default/resolve?strategy=price").await;
    let cheap = json!({"provider": "B", "reason": "score", "uptime": 1, "factors": {"price": 1, "latency": 0.5, "speed": 0.5}});
    assert_has(
        &preview["items"],
        json!([cheap, {"provider": "A", "factors": {"price": 1.25 / 8.75}}]),
    );
    assert_eq!(order(&server, "").await, json!(["A", "B"]));

    server
        .patch("routes/default", json!({"strategy": "price"}))
        .await
        .ok();
    let run = server.ask().await;
    assert_eq!(who(&run), json!(["B score"]));
    assert!((run["steps"][0]["score"].as_f64().unwrap() - 0.92 / 0.94).abs() < 1e-9);
}

#[tokio::test]
async fn a_chat_sticks_until_the_route_is_edited_or_an_hour_passes() {
    for strategy in ["ordered", "price"] {
        let (server, a, _b) = pair().await;
        server
            .patch("routes/default", json!({"strategy": strategy}))
            .await
            .ok();
        server
            .patch(
                "providers/B",
                json!({"models": [{"id": "small", "input_usd_per_mtok": 9, "output_usd_per_mtok": 9}]}),
            )
            .await
            .ok();
        let usual = if strategy == "price" {
            "A score"
        } else {
            "A written_order"
        };
        let stuck = async || {
            let chat = server.chat().await;
            a.then(Reply::error(500, "Once"));
            assert_eq!(
                who(&server.turn(&chat, "One").await),
                json!([usual, "B failover"])
            );
            server
                .put("routes/default", server.get("routes/default").await)
                .await
                .ok();
            assert_eq!(
                order(&server, &format!("chat_id={chat}")).await,
                json!(["B", "A"])
            );
            assert_eq!(who(&server.turn(&chat, "Two").await), json!(["B sticky"]));
            assert_eq!(who(&server.ask().await), json!([usual]));
            chat
        };
        let chat = stuck().await;
        server
            .patch("routes/default", json!({"retries": 2}))
            .await
            .ok();
        assert_eq!(who(&server.turn(&chat, "Three").await), json!([usual]));

        let chat = stuck().await;
        let idle = sqlx::query("UPDATE runs SET finished_at = finished_at - interval '61 minutes'");
        idle.execute(&server.database().await).await.unwrap();
        assert_eq!(who(&server.turn(&chat, "Three").await), json!([usual]));
    }
}

#[tokio::test]
async fn retry_after_cools_an_entry_even_for_its_own_chat_and_across_a_restart() {
    let (server, a, b) = pair().await;
    let chat = server.chat().await;
    server.turn(&chat, "One").await;
    a.then(Reply::error(429, "Slow down").header("retry-after", "300"));
    assert_eq!(
        who(&server.ask().await),
        json!(["A written_order", "B failover"])
    );

    let server = server.stop().start().await;
    let step = json!({"provider": "B", "reason": "written_order", "note": "small via A was cooling down."});
    assert_has(&server.turn(&chat, "Two").await["steps"], json!([step]));
    b.then(Reply::error(500, "Down"));
    assert_eq!(
        who(&server.ask().await),
        json!(["B written_order", "A failover"])
    );
    assert_eq!(order(&server, "").await, json!(["A", "B"]));

    a.then(Reply::error(429, "Slow down").header("retry-after", "300"));
    server.ask().await;
    server
        .patch("providers/A", json!({"credential": "sk-another-account"}))
        .await
        .ok();
    assert_eq!(order(&server, "").await, json!(["A", "B"]));
}

#[tokio::test]
async fn statistics_come_from_the_ledger_without_probes_or_the_caller_s_errors() {
    let (server, _a, b) = dear_first("price").await;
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
    b.then(Reply::error(500, "Down"))
        .then(Reply::error(400, "Bad message"));
    assert_eq!(
        server.post("providers/B/test", json!({})).await.ok()["ok"],
        false
    );
    assert_eq!(server.ask().await["status"], "failed");
    assert_has(
        &standing(&server).await,
        json!({"uptime": 1, "has_history": false}),
    );

    server.ask().await;
    for _ in 0..3 {
        b.then(Reply::error(503, "Down"));
        assert_eq!(server.ask().await["steps"][1]["provider"], "A");
    }
    let before = standing(&server).await;
    let after = standing(&server.stop().start().await).await;
    assert_has(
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
    let (server, _a, b) = dear_first("price").await;
    for _ in 0..3 {
        b.then(Reply::error(503, "Down"));
        server.ask().await;
    }
    let database = server.database().await;
    let earlier =
        "UPDATE steps SET started_at = started_at - interval '5 minutes' WHERE provider = 'B'";
    sqlx::query(earlier).execute(&database).await.unwrap();
    let server = server.stop().start().await;
    assert_has(
        &server.get("routes/default/resolve").await["items"][0],
        json!({"provider": "B", "reason": "trial", "failing": true}),
    );
    assert_eq!(who(&server.ask().await), json!(["B trial"]));
}

#[tokio::test]
async fn a_chain_that_ran_out_on_a_passing_fault_is_tried_once_more() {
    let (server, a, b) = pair().await;
    a.then(Reply::error(401, "Who?"));
    b.then(Reply::error(429, "Soon").header("retry-after", "0.01"));
    assert_eq!(
        who(&server.ask().await),
        json!(["A written_order", "B failover", "B retry"])
    );

    server
        .patch("providers/A", json!({"enabled": false}))
        .await
        .ok();
    b.then(Reply::error(503, "Down").header("retry-after", "86400"))
        .then(Reply::error(503, "Down"));
    assert_has(
        &server.ask().await,
        json!({"status": "failed", "steps": [{}, {"reason": "retry"}]}),
    );
    b.then(Reply::error(429, "insufficient_quota"));
    assert_has(
        &server.ask().await,
        json!({"status": "failed", "steps": [{}]}),
    );
    b.then(Reply::error(503, "Down"));
    assert_has(
        &server.post("providers/B/test", json!({})).await.ok()["models"],
        json!([{"answers": false}]),
    );
    server
        .patch("routes/default", json!({"retries": 0}))
        .await
        .ok();
    b.then(Reply::error(503, "Down"));
    assert_has(
        &server.ask().await,
        json!({"status": "failed", "steps": [{}]}),
    );
}

#[tokio::test]
async fn an_overflow_goes_on_only_to_a_window_that_may_be_larger() {
    let (server, a, b) = pair().await;
    let _c = server.add_provider("C").await;
    for provider in ["providers/A", "providers/B"] {
        server
            .patch(
                provider,
                json!({"models": [{"id": "small", "context_tokens": 8000}]}),
            )
            .await
            .ok();
    }
    a.then(Reply::error(400, "prompt is too long"));
    let steps = json!([{"provider": "A"}, {"provider": "C", "note": "small via B was skipped: its context is no larger."}]);
    assert_has(&server.ask().await["steps"], steps);
    assert!(b.asked().is_empty());
}
