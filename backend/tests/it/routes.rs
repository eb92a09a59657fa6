//! Routes, and a new provider's place in them.

use serde_json::{Value, json};

use crate::support::*;

fn entry(provider: &str, model: &str) -> Value {
    json!({"provider": provider, "model": model})
}

#[tokio::test]
async fn a_new_provider_is_appended_and_embedding_is_only_seeded() {
    let (server, provider) = (Launch::new().start().await, Provider::start().await);
    let add = async |name| {
        let mut body = provider.named(name);
        let more = [
            json!({"id": "unpriced"}),
            json!({"id": "embedder", "kind": "embedding"}),
        ];
        body["models"].as_array_mut().unwrap().extend(more);
        server.post("providers?validate=false", body).await.ok();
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
        .ok();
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
    server
        .post("agents", on_embedding)
        .await
        .refused(422, Some("route"), "holds embedding models");
    let mixed = json!({"chain": [entry("A", "embedder")]});
    server.put("routes/default", mixed).await.refused(
        422,
        Some("chain[0].model"),
        "holds chat models",
    );
}

#[tokio::test]
async fn a_disabled_provider_is_skipped_and_a_dead_route_fails_by_its_name() {
    let (server, a, _b) = pair().await;
    server
        .patch("providers/A", json!({"enabled": false}))
        .await
        .ok();
    assert_has(
        &server.ask().await["steps"],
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
        server.patch("routes/default", change).await.ok();
        assert_has(
            &server.ask().await,
            json!({"status": "failed", "error": error, "steps": []}),
        );
    }
    assert!(a.asked().is_empty());
}

#[tokio::test]
async fn a_route_keeps_its_fields_across_a_restart_and_stays_while_in_use() {
    let (server, _a, _b) = pair().await;
    let route =
        json!({"strategy": "price", "chain": [entry("B", "large")], "enabled": true, "retries": 3});
    server.put("routes/deep", route.clone()).await.ok();
    server
        .post(
            "agents",
            json!({"name": "Poet", "route": "default", "review_route": "deep"}),
        )
        .await
        .ok();
    server
        .patch("routes/deep", json!({"name": "deeper"}))
        .await
        .ok();

    let server = server.stop().start().await;
    assert_has(&server.get("routes/deeper").await, route);
    server
        .delete("routes/deeper")
        .await
        .refused(409, None, "agent “Poet”");
    server
        .delete("routes/summarize")
        .await
        .refused(409, None, "Waypost itself");
    server
        .patch("agents/Poet", json!({"review_route": null}))
        .await
        .ok();
    server.delete("routes/deeper").await.ok();
}

#[tokio::test]
async fn a_bad_chain_names_its_entry_and_changes_nothing() {
    let (server, _a, _b) = pair().await;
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
            .refused(422, Some(field), words);
    }
    assert_eq!(server.get("routes").await, before);
}
