//! Tests search by meaning, against a provider whose embeddings know two topics.

use serde_json::json;

use crate::support::*;

async fn set_embedding_model(server: &Server, model: &str) {
    server
        .put(
            "routes/embedding",
            json!({"chain": [{"provider": "E", "model": model}], "retries": 0}),
        )
        .await
        .assert_ok();
}

#[tokio::test]
async fn meaning_finds_what_words_miss_and_each_text_is_embedded_once_for_each_model() {
    let (server, a, _b) = start_with_two_providers().await;
    let pet = server.write_file("notes/pet.md", "The kitten eats at six.");
    server.write_file("notes/work.md", "The truck leaves at six.");
    server.write_file("notes/odd.md", "An indigestible text.");
    server.add_source("notes").await;
    assert_eq!(server.search_paths("feline").await, json!([]));

    let (_site, state) = server.add_topic_embedder().await;
    set_embedding_model(&server, "one").await;
    assert_json_includes(
        &server.wait_until_indexed("notes").await,
        json!({"status": "ready", "vectors": {"model": "one", "documents": 2, "error": null}}),
    );
    assert_eq!(
        [
            server.search_paths("feline").await[0].clone(),
            server.search_paths("six vehicle").await[0].clone()
        ],
        ["pet.md", "work.md"]
    );
    assert_eq!(
        server.get("runs?kind=search").await["items"][0]["cost_usd"],
        0.001
    );

    a.enqueue(Reply::tool_calls(&[("search", json!({"query": "feline"}))]));
    let run = server.say_hello().await;
    assert_eq!(
        pluck(&run["steps"], "purpose"),
        json!(["answer", "embedding", "answer"])
    );
    assert!(
        run["cost_usd"] == 0.0038 && a.tool_results()[0].contains("kitten"),
        "{run}"
    );

    let kittens = || {
        state
            .lock()
            .texts
            .iter()
            .filter(|text| text.contains("kitten"))
            .count()
    };
    let launch = server.stop();
    std::fs::create_dir(launch.path("notes/home")).unwrap();
    std::fs::rename(pet, launch.path("notes/home/pet.md")).unwrap();
    let server = launch.start().await;
    server.wait_until_indexed("notes").await;
    assert_eq!(server.search_paths("feline").await[0], json!("home/pet.md"));
    assert_eq!(kittens(), 1);
    set_embedding_model(&server, "two").await;
    assert_eq!(
        server.wait_until_indexed("notes").await["vectors"]["model"],
        json!("two")
    );
    assert_eq!(kittens(), 2);
}

#[tokio::test]
async fn words_go_on_working_while_the_provider_is_down() {
    let server = Launch::new().start().await;
    let (_site, state) = server.add_topic_embedder().await;
    set_embedding_model(&server, "one").await;
    server.write_file("notes/pet.md", "The kitten eats at six.");
    server.add_source("notes").await;

    state.lock().is_down = true;
    server.write_file("notes/work.md", "The truck leaves at six.");
    server
        .post("sources/notes/refresh", json!({}))
        .await
        .assert_ok();
    let source = server.wait_until_indexed("notes").await;
    assert_json_includes(
        &source,
        json!({"status": "ready", "documents": 2, "vectors": {"documents": 1}}),
    );
    assert_contains(&source["vectors"]["error"], "503");
    assert_eq!(server.search_paths("truck").await, json!(["work.md"]));

    state.lock().is_down = false;
    server
        .post("sources/notes/refresh", json!({}))
        .await
        .assert_ok();
    eventually(async || {
        (server.get("sources/notes").await["vectors"]["documents"] == 2).then_some(())
    })
    .await;
}
