//! No request reaches a provider while the switch is engaged.

use axum::Router;
use axum::routing::get;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn it_cuts_streams_refuses_every_entry_point_and_survives_a_restart() {
    let (server, a, b) = pair().await;
    let (chat, live, called) = (server.chat().await, a.then_live(), a.then_live());
    let run = server.send(&chat, "Tell a story").await;
    live.send(text("Once"));
    server.follow(&run, "").await.until("Once").await;
    called.send(text("Twice"));
    let stream = server
        .completion(TOKEN)
        .json(&hello(json!({"stream": true})))
        .send()
        .await
        .unwrap();

    let reply = &server.turn(&chat, "/stop").await["answer"];
    assert_says(reply, "Stopped: 1 answer, 1 API call.");
    assert_says(reply, "`/resume`");
    live.abandoned().await;
    called.abandoned().await;
    assert_has(
        &server.ended(&run).await,
        json!({"status": "stopped", "answer": "Once", "steps": [{"status": "stopped"}]}),
    );
    assert!(
        stream
            .text()
            .await
            .unwrap()
            .contains(r#""code":"kill_switch""#)
    );

    let server = server.stop().start().await;
    let (_embedder, embedded) = server.add_subjects().await;
    assert!(
        server
            .metrics()
            .await
            .contains("waypost_kill_switch_engaged 1")
    );
    let refused = server.turn(&chat, "Hello").await;
    assert_has(&refused, json!({"status": "stopped", "steps": []}));
    assert_says(&refused["error"], "kill switch");
    let embedding = server
        .anonymous("POST", "/v1/embeddings")
        .bearer_auth(TOKEN)
        .json(&json!({"model": "embedding", "input": "a"}));
    for call in [
        server.call(json!({})).await,
        server.call(json!({"model": "agent/General"})).await,
        Response::to(embedding).await,
    ] {
        call.refused(503, None, "kill switch");
        assert_eq!(
            (call.error_code(), call.header("x-should-retry")),
            (json!("kill_switch"), "false")
        );
        assert_eq!(server.run_of(&call).await["status"], "stopped");
    }
    for (endpoint, body) in [
        ("providers/A/test", json!({})),
        ("providers", b.named("C")),
        ("providers/models", b.named("C")),
        ("dispatch", json!({"text": "Hello"})),
    ] {
        server
            .post(endpoint, body)
            .await
            .refused(503, None, "kill switch");
    }
    server.write("notes/cat.md", "A kitten.");
    assert_says(
        &server.add_source("notes").await["vectors"]["error"],
        "kill switch",
    );
    assert_eq!(server.search("kitten").await, json!(["cat.md"]));
    assert_eq!(
        (
            a.asked().len(),
            b.asked().len(),
            a.looks() + b.looks(),
            embedded.lock().texts.len()
        ),
        (2, 0, 0, 0)
    );
    assert_eq!(server.get("runs?status=failed").await["items"], json!([]));

    assert_says(&server.turn(&chat, "RESUME").await["answer"], "released");
    assert_eq!(server.turn(&chat, "Hello").await["status"], "done");
    eventually(async || {
        (server.get("sources/notes").await["vectors"]["documents"] == 1).then_some(())
    })
    .await;
    assert!(
        server
            .metrics()
            .await
            .contains("waypost_kill_switch_engaged 0")
    );
    let trail = server.get("audit?kind=kill+switch").await;
    assert_has(
        &trail["items"],
        json!([{"changes": [{"after": false}]}, {"who": "admin", "changes": [{"after": true}]}]),
    );
}

#[tokio::test]
async fn engaged_in_the_middle_of_a_tool_loop_it_allows_no_further_step() {
    let (server, a, b) = pair().await;
    let (reached, mut is_reached) = tokio::sync::mpsc::unbounded_channel();
    let hang = async move || {
        reached.send(()).unwrap();
        std::future::pending::<()>().await
    };
    let site = Site::start(Router::new().route("/", get(hang))).await;
    server
        .patch(
            "tools/settings",
            json!({"private_hosts": [site.url.trim_start_matches("http://")]}),
        )
        .await
        .ok();
    a.then(Reply::calls(&[("web_fetch", json!({"url": site.url}))]));
    let chat = server.chat().await;
    let run = server.send(&chat, &format!("Read {}", site.url)).await;
    is_reached.recv().await;
    assert_eq!(
        server
            .put("kill-switch", json!({"engaged": true}))
            .await
            .ok()["engaged"],
        true
    );
    let run = server.get(&format!("runs/{run}")).await;
    assert_has(
        &run,
        json!({"status": "stopped", "steps": [{"status": "done"}], "tool_calls": [{"name": "web_fetch"}]}),
    );

    server
        .put("kill-switch", json!({"engaged": false}))
        .await
        .ok();
    assert_eq!((a.asked().len(), b.asked().len()), (1, 0));
    server.turn(&chat, "And now?").await;
    assert_each_says(&a.results(), &["This call did not run"]);
}

#[tokio::test]
async fn an_admin_s_bare_stop_ends_only_their_own_runs() {
    let (server, a, _b) = pair().await;
    let (member, _) = server.member("member").await;
    let _replies = [a.then_live(), a.then_live()];
    let chat = member
        .send("POST", "chats", json!({"title": "Theirs"}))
        .await
        .ok();
    let theirs = member
        .send(
            "POST",
            &format!("chats/{}/messages", string(&chat["id"])),
            json!({"text": "Hello"}),
        )
        .await
        .ok();
    let own = server.send(&server.chat().await, "Hello").await;

    assert_eq!(
        server.turn(&server.chat().await, "Stop.").await["answer"],
        "Stopped: 1 answer."
    );
    assert_eq!(server.ended(&own).await["status"], "stopped");
    assert_eq!(server.get("kill-switch").await["engaged"], false);
    assert_eq!(
        member
            .get(&format!("runs/{}", string(&theirs["run_id"])))
            .await
            .ok()["status"],
        "running"
    );
}
