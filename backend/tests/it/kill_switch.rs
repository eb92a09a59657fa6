//! Tests that no request reaches a provider while the kill switch is engaged.

use axum::Router;
use axum::routing::get;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn it_cuts_streams_refuses_every_entry_point_and_survives_a_restart() {
    let (server, a, b) = start_with_two_providers().await;
    let chat = server.create_chat().await;
    let live = a.enqueue_live();
    let called = a.enqueue_live();
    let run = server.send_message(&chat, "Tell a story").await;
    live.send(text_chunk("Once"));
    server.follow_run(&run, "").await.read_until("Once").await;
    called.send(text_chunk("Twice"));
    let stream = server
        .completion_request(TOKEN)
        .json(&completion_body(json!({"stream": true})))
        .send()
        .await
        .unwrap();

    let reply = &server.run_turn(&chat, "/stop").await["answer"];
    assert_contains(reply, "Stopped: 1 answer, 1 API call.");
    assert_contains(reply, "`/resume`");
    live.wait_for_disconnect().await;
    called.wait_for_disconnect().await;
    assert_json_includes(
        &server.wait_for_run(&run).await,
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
    let (_embedder, embedded) = server.add_topic_embedder().await;
    assert!(
        server
            .metrics()
            .await
            .contains("waypost_kill_switch_engaged 1")
    );
    let refused = server.run_turn(&chat, "Hello").await;
    assert_json_includes(&refused, json!({"status": "stopped", "steps": []}));
    assert_contains(&refused["error"], "kill switch");
    let embedding = server
        .anonymous_request("POST", "/v1/embeddings")
        .bearer_auth(TOKEN)
        .json(&json!({"model": "embedding", "input": "a"}));
    for call in [
        server.complete(json!({})).await,
        server.complete(json!({"model": "agent/General"})).await,
        Response::fetch(embedding).await,
    ] {
        call.assert_refused(503, None, "kill switch");
        assert_eq!(call.error_code(), json!("kill_switch"));
        assert_eq!(call.header("x-should-retry"), "false");
        assert_eq!(server.run_of(&call).await["status"], "stopped");
    }
    for (endpoint, body) in [
        ("providers/A/test", json!({})),
        ("providers", b.config("C")),
        ("providers/models", b.config("C")),
        ("dispatch", json!({"text": "Hello"})),
    ] {
        server
            .post(endpoint, body)
            .await
            .assert_refused(503, None, "kill switch");
    }
    server.write_file("notes/cat.md", "A kitten.");
    assert_contains(
        &server.add_source("notes").await["vectors"]["error"],
        "kill switch",
    );
    assert_eq!(server.search_paths("kitten").await, json!(["cat.md"]));
    assert_eq!(a.requests().len(), 2);
    assert_eq!(b.requests().len(), 0);
    assert_eq!(a.model_list_requests() + b.model_list_requests(), 0);
    assert_eq!(embedded.lock().texts.len(), 0);
    assert_eq!(server.get("runs?status=failed").await["items"], json!([]));

    assert_contains(
        &server.run_turn(&chat, "RESUME").await["answer"],
        "released",
    );
    assert_eq!(server.run_turn(&chat, "Hello").await["status"], "done");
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
    assert_json_includes(
        &trail["items"],
        json!([{"changes": [{"after": false}]}, {"who": "admin", "changes": [{"after": true}]}]),
    );
}

#[tokio::test]
async fn engaged_in_the_middle_of_a_tool_loop_it_allows_no_further_step() {
    let (server, a, b) = start_with_two_providers().await;
    let (reached, mut is_reached) = tokio::sync::mpsc::unbounded_channel();
    let hang = async move || {
        reached.send(()).unwrap();
        std::future::pending::<()>().await
    };
    let site = MockSite::start(Router::new().route("/", get(hang))).await;
    server
        .patch(
            "tools/settings",
            json!({"private_hosts": [site.url.trim_start_matches("http://")]}),
        )
        .await
        .assert_ok();
    a.enqueue(Reply::tool_calls(&[(
        "web_fetch",
        json!({"url": site.url}),
    )]));
    let chat = server.create_chat().await;
    let run = server
        .send_message(&chat, &format!("Read {}", site.url))
        .await;
    is_reached.recv().await;
    assert_eq!(
        server
            .put("kill-switch", json!({"engaged": true}))
            .await
            .assert_ok()["engaged"],
        true
    );
    let run = server.get(&format!("runs/{run}")).await;
    assert_json_includes(
        &run,
        json!({
            "status": "stopped",
            "steps": [{"status": "done"}],
            "tool_calls": [{"name": "web_fetch"}],
        }),
    );

    server
        .put("kill-switch", json!({"engaged": false}))
        .await
        .assert_ok();
    assert_eq!(a.requests().len(), 1);
    assert_eq!(b.requests().len(), 0);
    server.run_turn(&chat, "And now?").await;
    assert_fenced_results(&a.tool_results(), &["This call did not run"]);
}

#[tokio::test]
async fn an_admin_s_bare_stop_ends_only_their_own_runs() {
    let (server, a, _b) = start_with_two_providers().await;
    let (member, _) = server.add_member("member").await;
    let _replies = [a.enqueue_live(), a.enqueue_live()];
    let chat = member
        .send("POST", "chats", json!({"title": "Theirs"}))
        .await
        .assert_ok();
    let theirs = member
        .send(
            "POST",
            &format!("chats/{}/messages", string(&chat["id"])),
            json!({"text": "Hello"}),
        )
        .await
        .assert_ok();
    let own = server
        .send_message(&server.create_chat().await, "Hello")
        .await;

    assert_eq!(
        server.run_turn(&server.create_chat().await, "Stop.").await["answer"],
        "Stopped: 1 answer."
    );
    assert_eq!(server.wait_for_run(&own).await["status"], "stopped");
    assert_eq!(server.get("kill-switch").await["engaged"], false);
    assert_eq!(
        member
            .get(&format!("runs/{}", string(&theirs["run_id"])))
            .await
            .assert_ok()["status"],
        "running"
    );
}
