//! Tests that a run outlives its request, its followers and its process, and how runs are listed.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn an_answer_goes_on_unwatched_and_resumes_from_any_event() {
    let (server, a, _b) = start_with_two_providers().await;
    let reply = a.enqueue_live();
    reply.send(text_chunk("oné "));
    let run = server
        .send_message(&server.create_chat().await, "Count")
        .await;
    let seen = server.follow_run(&run, "").await.read_until("oné ").await;
    reply.send(text_chunk("two "));
    let mut resumed = server.follow_run(&run, &seen).await;
    resumed.read_until("two ").await;
    drop(resumed);

    reply.send(text_chunk("three")).send(finish_chunk("stop"));
    drop(reply);
    eventually(async || {
        (server.get(&format!("runs/{run}")).await["status"] == "done").then_some(())
    })
    .await;
    assert_eq!(
        server.follow_run(&run, &seen).await.read_to_end().await.0,
        "two three"
    );
    assert_eq!(server.wait_for_run(&run).await["answer"], "oné two three");
    assert_eq!(a.requests().len(), 1);
}

#[tokio::test]
async fn events_are_not_compressed_or_buffered_and_have_a_heartbeat() {
    let (server, a, _b) = start_with_two_providers().await;
    let _reply = a.enqueue_live();
    let run = server
        .send_message(&server.create_chat().await, "Hello")
        .await;
    let request = server
        .request("GET", &format!("runs/{run}/events"))
        .header("accept-encoding", "gzip, br");
    let mut response = request.send().await.unwrap();
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    assert_eq!(response.headers().get("content-encoding"), None);
    while !response.chunk().await.unwrap().unwrap().starts_with(b":") {}
}

#[tokio::test]
async fn a_stopped_run_keeps_its_text_and_is_unpriced_not_free() {
    let (server, a, b) = start_with_two_providers().await;
    let chat = server.create_chat().await;
    let reply = a.enqueue_live();
    reply.send(text_chunk("Half"));
    let run = server.send_message(&chat, "Hello").await;
    server.follow_run(&run, "").await.read_until("Half").await;
    let stopped = server
        .post(&format!("runs/{run}/stop"), json!({}))
        .await
        .assert_ok();
    let steps = json!([{"status": "stopped", "cost_usd": null}]);
    assert_json_includes(
        &stopped,
        json!({
            "status": "stopped",
            "answer": "Half",
            "cost_usd": null,
            "unpriced_steps": 1,
            "steps": steps,
        }),
    );
    reply.wait_for_disconnect().await;
    assert!(b.requests().is_empty());

    let next = server.run_turn(&chat, "Go on").await;
    assert_eq!(
        server
            .post(&format!("runs/{}/stop", string(&next["id"])), json!({}))
            .await
            .assert_ok()["status"],
        "done"
    );
}

#[tokio::test]
async fn after_a_kill_the_message_and_the_text_so_far_are_there() {
    let (server, a, _b) = launch_with_two_providers(Launch::new().with_quick_recovery()).await;
    let chat = server.create_chat().await;
    let reply = a.enqueue_live();
    reply.send(text_chunk("So far"));
    let run = server.send_message(&chat, "Hello").await;
    let database = server.database().await;
    let saved = "SELECT 1 FROM runs WHERE output::text LIKE '%So far%'";
    eventually(async || sqlx::query(saved).fetch_optional(&database).await.unwrap()).await;

    let server = server.kill().start().await;
    let end = json!({
        "status": "interrupted",
        "answer": "So far",
        "unpriced_steps": 1,
        "steps": [{"status": "interrupted"}],
    });
    assert_json_includes(&server.wait_for_run(&run).await, end);
    server.run_turn(&chat, "Go on").await;
    assert_eq!(a.message_texts(), ["Hello", "So far", "Go on"]);
}

#[tokio::test]
async fn a_shutdown_records_its_runs_first() {
    let (server, a, _b) = start_with_two_providers().await;
    let reply = a.enqueue_live();
    reply.send(text_chunk("So far"));
    let run = server
        .send_message(&server.create_chat().await, "Hello")
        .await;
    server.follow_run(&run, "").await.read_until("So far").await;
    let server = server.stop().start().await;
    let end =
        json!({"status": "interrupted", "answer": "So far", "error": "The server was shut down."});
    assert_json_includes(&server.get(&format!("runs/{run}")).await, end);
}

#[tokio::test]
async fn runs_are_listed_newest_first_in_pages_and_filtered() {
    let (server, a, b) = start_with_two_providers().await;
    let first = server.say_hello().await;
    a.enqueue(Reply::error(401, "Who?"));
    b.enqueue(Reply::error(401, "Who?"));
    let failed = server.say_hello().await;
    let last = server.say_hello().await;
    let page = server.get("runs?limit=2").await;
    assert_eq!(page["items"], json!([last, failed]));
    for (query, runs) in [
        (format!("cursor={}", string(&page["next"])), json!([first])),
        ("status=failed&agent=".to_owned(), json!([failed])),
        ("provider=B".to_owned(), json!([failed])),
        (
            format!("chat_id={}", string(&last["chat_id"])),
            json!([last]),
        ),
        ("agent=General&route=summarize".to_owned(), json!([])),
    ] {
        assert_eq!(
            server.get(&format!("runs?{query}")).await,
            json!({"items": runs, "next": null}),
            "{query}"
        );
    }
}
