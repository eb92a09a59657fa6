//! Tests routes, and a new provider's place in them.

use serde_json::{Value, json};

use crate::support::*;

fn entry(provider: &str, model: &str) -> Value {
    json!({"provider": provider, "model": model})
}

#[tokio::test]
async fn a_new_provider_is_appended_and_embedding_is_only_seeded() {
    let server = Launch::new().start().await;
    let provider = MockProvider::start().await;
    let add = async |name| {
        let mut body = provider.config(name);
        let more = [
            json!({"id": "unpriced"}),
            json!({"id": "embedder", "kind": "embedding"}),
        ];
        body["models"].as_array_mut().unwrap().extend(more);
        server
            .post("providers?validate=false", body)
            .await
            .assert_ok();
    };
    let chain = async |route| server.get(&format!("routes/{route}")).await["chain"].clone();
    add("A").await;
    assert_eq!(chain("default").await, json!([entry("A", "small")]));
    server
        .put(
            "routes/default",
            json!({"chain": [entry("A", "large"), entry("A", "small")]}),
        )
        .await
        .assert_ok();
    add("B").await;
    assert_eq!(
        chain("default").await,
        json!([
            entry("A", "large"),
            entry("A", "small"),
            entry("B", "small")
        ])
    );
    assert_eq!(
        chain("summarize").await,
        json!([entry("A", "small"), entry("B", "small")])
    );
    assert_eq!(chain("embedding").await, json!([entry("A", "embedder")]));

    let on_embedding = json!({"name": "Odd", "route": "embedding"});
    server.post("agents", on_embedding).await.assert_refused(
        422,
        Some("route"),
        "holds embedding models",
    );
    let mixed = json!({"chain": [entry("A", "embedder")]});
    server.put("routes/default", mixed).await.assert_refused(
        422,
        Some("chain[0].model"),
        "holds chat models",
    );
}

#[tokio::test]
async fn a_disabled_provider_is_skipped_and_a_dead_route_fails_by_its_name() {
    let (server, a, _b) = start_with_two_providers().await;
    server
        .patch("providers/A", json!({"enabled": false}))
        .await
        .assert_ok();
    assert_json_includes(
        &server.say_hello().await["steps"],
        json!([{"provider": "B", "reason": "written_order"}]),
    );
    for (change, error) in [
        (
            json!({"chain": [entry("A", "small")]}),
            "Every provider on the route “default” is disabled.",
        ),
        (
            json!({"chain": []}),
            "The route “default” is empty. Add a model to it.",
        ),
        (
            json!({"enabled": false}),
            "The route “default” is disabled.",
        ),
    ] {
        server.patch("routes/default", change).await.assert_ok();
        assert_json_includes(
            &server.say_hello().await,
            json!({"status": "failed", "error": error, "steps": []}),
        );
    }
    assert!(a.requests().is_empty());
}

#[tokio::test]
async fn a_route_keeps_its_fields_across_a_restart_and_stays_while_in_use() {
    let (server, _a, _b) = start_with_two_providers().await;
    let route =
        json!({"strategy": "price", "chain": [entry("B", "large")], "enabled": true, "retries": 3});
    server.put("routes/deep", route.clone()).await.assert_ok();
    server
        .post(
            "agents",
            json!({"name": "Poet", "route": "default", "review_route": "deep"}),
        )
        .await
        .assert_ok();
    server
        .patch("routes/deep", json!({"name": "deeper"}))
        .await
        .assert_ok();

    let server = server.stop().start().await;
    assert_json_includes(&server.get("routes/deeper").await, route);
    server
        .delete("routes/deeper")
        .await
        .assert_refused(409, None, "agent “Poet”");
    server
        .delete("routes/summarize")
        .await
        .assert_refused(409, None, "Waypost itself");
    server
        .patch("agents/Poet", json!({"review_route": null}))
        .await
        .assert_ok();
    server.delete("routes/deeper").await.assert_ok();
}

#[tokio::test]
async fn a_bad_chain_names_its_entry_and_changes_nothing() {
    let (server, _a, _b) = start_with_two_providers().await;
    let before = server.get("routes").await;
    for (second, field, words) in [
        (entry("C", "small"), "chain[1].provider", "no provider “C”"),
        (entry("A", "tiny"), "chain[1].model", "no model “tiny”"),
        (entry("B", "large"), "chain[1].model", "twice"),
    ] {
        server
            .put(
                "routes/default",
                json!({"chain": [entry("B", "large"), second]}),
            )
            .await
            .assert_refused(422, Some(field), words);
    }
    assert_eq!(server.get("routes").await, before);
}
