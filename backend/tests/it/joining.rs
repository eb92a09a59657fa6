//! The routes that a new provider joins. The hosted addresses are reserved for examples, and nothing is sent to them.

use serde_json::{Value, json};

use crate::support::*;

fn hosted(name: &str) -> Value {
    let models = json!([{"id": "chat"}, {"id": "vectors", "kind": "embedding"}]);
    json!({"name": name, "driver": "openaicompat", "base_url": "https://192.0.2.1/v1", "models": models})
}

async fn joined(server: &Server, provider: Value) -> Value {
    server.post("providers?validate=false", provider).await.ok()["used_by"].clone()
}

#[tokio::test]
async fn a_hosted_provider_joins_no_route_of_local_models_unless_that_is_chosen() {
    let server = Launch::new().start().await;
    let _local = server.add_provider("Local").await;
    let offers = server.post("route-offers", hosted("Cloud")).await.ok()["items"].clone();
    assert_eq!(
        each(&offers, "route"),
        json!(["default", "summarize", "embedding"])
    );
    assert_says(&offers[0]["warning"], "chats would go");
    assert_says(&offers[2]["warning"], "Auto");
    assert_eq!(joined(&server, hosted("Cloud")).await, json!([]));

    // Emptying the route for titles is no leave to send chats' text elsewhere.
    server
        .patch("routes/summarize", json!({"chain": []}))
        .await
        .ok();
    assert_eq!(joined(&server, hosted("Second")).await, json!([]));

    let unknown = with(hosted("Third"), json!({"join_routes": ["classify"]}));
    server
        .post("providers?validate=false", unknown)
        .await
        .refused(422, Some("join_routes"), "classify");
    assert_eq!(
        joined(
            &server,
            with(hosted("Third"), json!({"join_routes": ["default"]}))
        )
        .await,
        json!(["default"])
    );
    assert_eq!(
        joined(&server, hosted("Fourth")).await,
        json!(["default", "embedding", "summarize"])
    );
    assert_eq!(
        joined(&server, with(hosted("Fifth"), json!({"join_routes": []}))).await,
        json!([])
    );
}

#[tokio::test]
async fn only_a_local_provider_embeds_the_sources_that_exist_by_default() {
    let server = Launch::new().start().await;
    server.post("sources", json!({"name": "Diary"})).await.ok();
    assert_eq!(
        joined(&server, hosted("Cloud")).await,
        json!(["default", "summarize"])
    );
    let _local = server.add_embedder("Local").await;
    assert_eq!(
        server.get("providers/Local").await["used_by"],
        json!(["embedding"])
    );
}

#[tokio::test]
async fn a_model_whose_name_does_not_resolve_may_be_local() {
    let server = Launch::new().start().await;
    // A label of this length is refused without asking any name server.
    let base_url = format!("http://{}.example/v1", "a".repeat(64));
    joined(
        &server,
        with(hosted("Office"), json!({"base_url": base_url})),
    )
    .await;
    assert_eq!(joined(&server, hosted("Cloud")).await, json!([]));
}

#[tokio::test]
async fn a_cloud_model_behind_a_local_ollama_is_hosted() {
    let server = Launch::new().start().await;
    let local = server.add_provider("Local").await;
    let ollama = with(
        local.named("Ollama"),
        json!({"preset": "ollama", "models": [{"id": "big:cloud"}]}),
    );
    assert_eq!(joined(&server, ollama).await, json!([]));
}
