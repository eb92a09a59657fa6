//! Search by meaning, against a provider whose vectors know two subjects.

use serde_json::json;

use crate::support::*;

async fn choose(server: &Server, model: &str) {
    server
        .put(
            "routes/embedding",
            json!({"chain": [{"provider": "E", "model": model}], "retries": 0}),
        )
        .await
        .ok();
}

#[tokio::test]
async fn meaning_finds_what_words_miss_and_each_text_is_embedded_once_for_each_model() {
    let (server, a, _b) = pair().await;
    let pet = server.write("notes/pet.md", "The kitten eats at six.");
    server.write("notes/work.md", "The truck leaves at six.");
    server.write("notes/odd.md", "An indigestible text.");
    server.add_source("notes").await;
    assert_eq!(server.search("feline").await, json!([]));

    let (_site, state) = server.add_subjects().await;
    choose(&server, "one").await;
    assert_has(
        &server.indexed("notes").await,
        json!({"status": "ready", "vectors": {"model": "one", "documents": 2, "error": null}}),
    );
    assert_eq!(
        [
            server.search("feline").await[0].clone(),
            server.search("six vehicle").await[0].clone()
        ],
        ["pet.md", "work.md"]
    );
    assert_eq!(
        server.get("runs?kind=search").await["items"][0]["cost_usd"],
        0.001
    );

    a.then(Reply::calls(&[("search", json!({"query": "feline"}))]));
    let run = server.ask().await;
    assert_eq!(
        each(&run["steps"], "purpose"),
        json!(["answer", "embedding", "answer"])
    );
    assert!(
        run["cost_usd"] == 0.0038 && a.results()[0].contains("kitten"),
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
    server.indexed("notes").await;
    assert_eq!(
        (server.search("feline").await[0].clone(), kittens()),
        (json!("home/pet.md"), 1)
    );
    choose(&server, "two").await;
    assert_eq!(
        (
            server.indexed("notes").await["vectors"]["model"].clone(),
            kittens()
        ),
        (json!("two"), 2)
    );
}

#[tokio::test]
async fn words_go_on_working_while_the_provider_is_down() {
    let server = Launch::new().start().await;
    let (_site, state) = server.add_subjects().await;
    choose(&server, "one").await;
    server.write("notes/pet.md", "The kitten eats at six.");
    server.add_source("notes").await;

    state.lock().is_down = true;
    server.write("notes/work.md", "The truck leaves at six.");
    server.post("sources/notes/refresh", json!({})).await.ok();
    let source = server.indexed("notes").await;
    assert_has(
        &source,
        json!({"status": "ready", "documents": 2, "vectors": {"documents": 1}}),
    );
    assert_says(&source["vectors"]["error"], "503");
    assert_eq!(server.search("truck").await, json!(["work.md"]));

    state.lock().is_down = false;
    server.post("sources/notes/refresh", json!({})).await.ok();
    eventually(async || {
        (server.get("sources/notes").await["vectors"]["documents"] == 2).then_some(())
    })
    .await;
}
