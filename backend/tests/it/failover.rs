//! The next entry answers when the first has said nothing, and never once it has.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn b_answers_whenever_a_fails_before_any_content() {
    let (server, a, b) = pair().await;
    let role = delta(json!({"role": "assistant", "content": ""}));
    let error_event =
        format!("data: {role}\n\nevent: error\ndata: {{\"message\":\"Overloaded\"}}\n\n");
    for (reply, cause) in [
        (Reply::error(500, "Oops"), "Oops"),
        (Reply::error(429, "Slow down"), "limiting"),
        (Reply::error(408, "Late"), "Late"),
        (Reply::error(402, "Pay"), "out of credit"),
        (Reply::error(401, "Who?"), "refused the key"),
        (
            Reply::error(400, "Your credit balance is too low"),
            "out of credit",
        ),
        (
            Reply::error(400, "This exceeds the context length"),
            "too long",
        ),
        (Reply::pieces([error_event.into_bytes()]), "Overloaded"),
        (
            Reply::chunks([role.clone(), json!({"error": {"message": "Busy"}})]),
            "Busy",
        ),
        (Reply::chunks([json!({"choices": []})]), "empty"),
        (Reply::chunks([role, finish("stop")]), "empty"),
        (Reply::whole(200, "application/json", "{}"), "empty"),
        (
            Reply::whole(200, "text/html", "<html>Sign in</html>"),
            "web page",
        ),
        (
            Reply::redirect(&format!("{}/chat/completions", b.url)),
            "no such API",
        ),
    ] {
        let before = (a.asked().len(), b.asked().len());
        a.then(reply);
        let run = server.ask().await;
        let steps = json!([
            {"number": 1, "provider": "A", "status": "failed", "reason": "written_order"},
            {"number": 2, "provider": "B", "status": "done", "reason": "failover"},
        ]);
        assert_has(
            &run,
            json!({"status": "done", "answer": "Hi", "steps": steps}),
        );
        assert_says(&run["steps"][0]["error"], cause);
        assert_eq!(
            (a.asked().len(), b.asked().len()),
            (before.0 + 1, before.1 + 1)
        );
        // Three failures in a row would put A at the back.
        assert_has(&server.ask().await["steps"], json!([{"provider": "A"}]));
    }
}

#[tokio::test]
async fn the_answer_is_priced_as_the_one_that_gave_it() {
    let (server, a, _b) = pair().await;
    let chain = json!([{"provider": "A", "model": "small"}, {"provider": "B", "model": "large"}]);
    server
        .put("routes/default", json!({"chain": chain}))
        .await
        .ok();
    a.then(Reply::error(503, "Down"));
    let steps = json!([{"cost_usd": 0}, {"model": "large", "cost_usd": 0.009}]);
    assert_has(
        &server.ask().await,
        json!({"cost_usd": 0.009, "unpriced_steps": 0, "steps": steps}),
    );
}

#[tokio::test]
async fn text_and_then_a_closed_connection_is_interrupted_without_failover() {
    let (server, a, b) = pair().await;
    for is_abrupt in [true, false] {
        let reply = a.then_live();
        reply.send(text("Half"));
        let run = server.send(&server.chat().await, "Hello").await;
        server.follow(&run, "").await.until("Half").await;
        if is_abrupt {
            reply.cut();
        }
        drop(reply);
        let end = json!({"status": "interrupted", "answer": "Half", "cost_usd": null, "steps": [{"status": "interrupted"}]});
        assert_has(&server.ended(&run).await, end);
    }
    assert!(b.asked().is_empty());
}

#[tokio::test]
async fn headers_and_keep_alives_do_not_put_off_the_first_content_deadline() {
    let server = Launch::new()
        .with("WAYPOST_FIRST_CONTENT_TIMEOUT", "0.5")
        .with("WAYPOST_IDLE_TIMEOUT", "9000")
        .start()
        .await;
    let a = server.add_provider("A").await;
    server
        .patch("routes/default", json!({"retries": 0}))
        .await
        .ok();
    let reply = a.then_live();
    let (run, ()) = tokio::join!(server.ask(), reply.abandoned());
    assert_has(
        &run,
        json!({"status": "failed", "steps": [{"status": "failed", "cost_usd": null}]}),
    );
    assert_says(&run["error"], "No content came within 0.5 s");
}

#[tokio::test]
async fn silence_after_content_meets_the_idle_deadline() {
    let (server, a, b) = pair_with(Launch::new().with("WAYPOST_IDLE_TIMEOUT", "0.5")).await;
    let reply = a.then_live();
    reply.send(text("Half"));
    let run = server.ask().await;
    assert_has(&run, json!({"status": "interrupted", "answer": "Half"}));
    assert_says(&run["error"], "No more content came within 0.5 s");
    assert!(b.asked().is_empty());
}

#[tokio::test]
async fn a_handshake_that_never_ends_meets_the_connect_deadline() {
    let (server, _a, _b) = pair_with(Launch::new().with("WAYPOST_CONNECT_TIMEOUT", "0.5")).await;
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/v1", mute.local_addr().unwrap());
    server
        .patch("providers/A?validate=false", json!({"base_url": url}))
        .await
        .ok();
    let step = &server.ask().await["steps"][0];
    assert_says(&step["error"], "the connection timed out");
    assert_has(step, json!({"cost_usd": 0}));
}

#[tokio::test]
async fn a_request_that_is_at_fault_itself_is_not_passed_on() {
    let (server, a, b) = pair().await;
    for status in [400, 413, 422] {
        a.then(Reply::error(status, "messages[1] is malformed"));
        assert_says(&server.ask().await["error"], "messages[1] is malformed");
    }
    assert!(b.asked().is_empty());
}

#[tokio::test]
async fn when_all_fail_the_error_names_the_route_and_each_cause() {
    let (server, a, b) = pair().await;
    a.then(Reply::error(500, "First cause"))
        .then(Reply::error(500, "First cause"));
    b.then(Reply::error(503, "Second cause"));
    let run = server.ask().await;
    assert_has(&run, json!({"status": "failed", "cost_usd": 0}));
    for words in ["“default”", "First cause", "Second cause"] {
        assert_says(&run["error"], words);
    }
}
