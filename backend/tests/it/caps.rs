//! Tests what a spending cap counts: reservations for running steps, and estimates for steps whose
//! cost was never reported.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

async fn counted_usd(server: &Server) -> f64 {
    server.get("keys").await["items"][0]["counted_usd"]
        .as_f64()
        .unwrap()
}

async fn wait_for_requests(provider: &MockProvider, count: usize) {
    eventually(async || (provider.requests().len() >= count).then_some(())).await;
}

/// Starts a call that does not stream, and hangs up once the provider has it.
async fn hang_up(server: &Server, provider: &MockProvider, key: &str, fields: Value) {
    let asked_before = provider.requests().len();
    let reply = provider.enqueue_live();
    tokio::select! {
        _ = server.complete_with_key(key, fields) => panic!("the provider has not answered"),
        () = wait_for_requests(provider, asked_before + 1) => {}
    }
    reply.wait_for_disconnect().await;
    let has_ended = async || {
        let runs = server.get("runs").await;
        (pluck(&runs["items"], "status") == json!(vec!["stopped"; asked_before + 1])).then_some(())
    };
    eventually(has_ended).await;
}

#[tokio::test]
async fn calls_that_arrive_together_do_not_slip_under_a_cap() {
    avoid_utc_midnight().await;
    for model in ["default", "agent/General"] {
        let (server, a, b) = start_with_two_providers().await;
        let (key, _) = server.create_key(json!({"cap_usd": 0.0028})).await;
        let responses =
            join_all((0..200).map(|_| server.complete_with_key(&key, json!({"model": model}))))
                .await;

        let (answered, refused): (Vec<_>, Vec<_>) = responses
            .into_iter()
            .partition(|response| response.status == 200);
        assert!(
            (1..=2).contains(&answered.len()),
            "{} calls of $0.0014 passed",
            answered.len()
        );
        assert_eq!(a.requests().len() + b.requests().len(), answered.len());
        refused
            .iter()
            .for_each(|response| response.assert_refused(429, None, "monthly cap of $0.0028"));
        assert!(counted_usd(&server).await <= 0.0028);
    }
}

#[tokio::test]
async fn calls_that_fail_over_from_a_free_model_do_not_slip_under_a_cap() {
    avoid_utc_midnight().await;
    let (server, a, b) = start_with_two_providers().await;
    let free = json!([{"id": "small", "input_usd_per_mtok": 0, "output_usd_per_mtok": 0}]);
    server
        .patch("providers/A?validate=false", json!({"models": free}))
        .await
        .assert_ok();
    for _ in 0..50 {
        a.enqueue(Reply::error(503, "Overloaded"));
    }
    let (key, _) = server.create_key(json!({"cap_usd": 0.0028})).await;
    join_all((0..50).map(|_| server.complete_with_key(&key, json!({})))).await;
    assert!(
        (1..=2).contains(&b.requests().len()),
        "{} calls reached the paid model",
        b.requests().len()
    );
}

#[tokio::test]
async fn a_mission_s_budget_and_an_eval_s_limit_count_what_has_other_prices() {
    let (server, a, _b) = start_with_two_providers().await;
    let searching =
        json!({"id": "small-search", "input_usd_per_mtok": 1, "output_usd_per_mtok": 2});
    server
        .patch(
            "providers/A?validate=false",
            json!({"models": [{"id": "small"}, searching]}),
        )
        .await
        .assert_ok();
    server
        .put(
            "routes/default",
            json!({"chain": [{"provider": "A", "model": "small-search"}]}),
        )
        .await
        .assert_ok();

    a.enqueue(plan_reply(&["Look"]));
    let mission = server
        .wait_for_mission(&server.start_mission(json!({"budget_usd": 0.001})).await)
        .await;
    assert_json_includes(
        &mission,
        json!({"status": "paused", "spend_usd": 0, "unpriced_steps": 1}),
    );
    assert_contains(&mission["reason"], "budget");

    a.enqueue(Reply::answer("Hi"));
    let eval = server
        .run_eval(json!({"suite": "language", "limit_usd": 0.001}))
        .await;
    assert_json_includes(&eval, json!({"status": "stopped", "n": 1}));
}

#[tokio::test]
async fn a_reservation_holds_others_back_only_until_it_is_settled() {
    avoid_utc_midnight().await;
    let (server, a, _b) = start_with_two_providers().await;
    let (member, endpoint) = server.add_member("member").await;
    server
        .patch(&endpoint, json!({"cap_usd": 0.01}))
        .await
        .assert_ok();
    let key = member
        .send("POST", "keys", json!({"name": "Script"}))
        .await
        .assert_ok();
    let key = string(&key["key"]);

    // This one call may cost more than the whole cap, and is still admitted.
    let reply = a.enqueue_live();
    let while_it_is_under_way = async {
        wait_for_requests(&a, 1).await;
        let refused = server.complete_with_key(key, json!({})).await;
        reply
            .send(text_chunk("Hi"))
            .send(finish_chunk("stop"))
            .send(usage_chunk(1000, 200))
            .raw("data: [DONE]\n\n");
        refused
    };
    let (first, refused) = tokio::join!(
        server.complete_with_key(key, json!({"stream": true})),
        while_it_is_under_way
    );
    assert_eq!(first.streamed_text(), "Hi");
    refused.assert_refused(429, None, "under way");
    assert_eq!(refused.header("x-should-retry"), "true");
    assert_eq!(refused.header("retry-after"), "10");

    server.complete_with_key(key, json!({})).await.assert_ok();
    assert_eq!(counted_usd(&server).await, 0.0028);
}

#[tokio::test]
async fn a_caller_who_hangs_up_is_counted_what_was_reserved() {
    avoid_utc_midnight().await;
    let (server, a, _b) = start_with_two_providers().await;
    let (key, _) = server.create_key(json!({"cap_usd": 100})).await;
    let image = json!({"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}});
    let images = json!([{"role": "user", "content": vec![image; 20]}]);

    // The model costs $1 for a million input tokens, and $2 for a million output tokens.
    let mut before = 0.0;
    for (fields, at_least) in [
        (json!({"max_tokens": 20_000}), 0.04),
        (json!({"max_completion_tokens": 10_000, "n": 3}), 0.06),
        (json!({"reasoning_effort": "high"}), 0.016),
        (json!({"max_tokens": 1, "messages": images}), 0.02),
    ] {
        hang_up(&server, &a, &key, fields.clone()).await;
        let added = counted_usd(&server).await - before;
        assert!(
            (at_least..at_least + 0.001).contains(&added),
            "{fields} was counted ${added}"
        );
        before += added;
    }
    assert_json_includes(
        &server.get("keys").await["items"][0],
        json!({"spend_usd": 0, "unpriced_steps": 4}),
    );
}

#[tokio::test]
async fn a_step_that_a_crash_cuts_off_is_counted_what_was_reserved() {
    avoid_utc_midnight().await;
    let (server, a, _b) = launch_with_two_providers(Launch::new().with_quick_recovery()).await;
    let (key, _) = server.create_key(json!({"cap_usd": 0.01})).await;
    let reply = a.enqueue_live();
    reply.send(text_chunk("Half"));
    let _stream = server
        .completion_request(&key)
        .json(&completion_body(json!({"stream": true})))
        .send()
        .await
        .unwrap();
    let database = server.database().await;
    eventually(async || (count(&database, "SELECT count(*) FROM steps").await == 1).then_some(()))
        .await;

    let server = server.kill().start().await;
    eventually(async || {
        (server.get("runs").await["items"][0]["status"] == "interrupted").then_some(())
    })
    .await;
    assert!(counted_usd(&server).await > 0.016);
    let server = server.stop().start().await;
    server
        .complete_with_key(&key, json!({}))
        .await
        .assert_refused(429, None, "has reached the monthly cap");
}

#[tokio::test]
async fn what_has_other_prices_is_unpriced_and_counted_high() {
    avoid_utc_midnight().await;
    let (server, a, _b) = start_with_two_providers().await;
    let (key, _) = server.create_key(json!({"cap_usd": 100})).await;
    let reply = |fields: Value, usage_fields: Value| {
        let usage = merge(usage_chunk(1000, 200)["usage"].clone(), usage_fields);
        let choices = json!([{
            "index": 0,
            "message": {"role": "assistant", "content": "Hi"},
            "finish_reason": "stop",
        }]);
        Reply::json(merge(
            json!({"object": "chat.completion", "choices": choices, "usage": usage}),
            fields,
        ))
    };
    let priority = json!({"service_tier": "priority"});
    let audio = json!([{
        "role": "user",
        "content": [{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}],
    }]);
    for (request, reply, cause) in [
        (
            priority.clone(),
            reply(priority.clone(), json!({})),
            "service tier",
        ),
        (
            priority.clone(),
            reply(json!({}), json!({})),
            "service tier",
        ),
        (
            json!({}),
            reply(priority.clone(), json!({})),
            "service tier",
        ),
        (
            json!({}),
            reply(
                json!({}),
                json!({"completion_tokens_details": {"audio_tokens": 150}}),
            ),
            "audio",
        ),
        (
            json!({"messages": audio}),
            reply(json!({}), json!({})),
            "audio",
        ),
        (
            json!({"web_search_options": {}}),
            reply(json!({}), json!({})),
            "searching",
        ),
        (
            json!({}),
            reply(
                json!({}),
                json!({"server_tool_use": {"web_search_requests": 1}}),
            ),
            "searching",
        ),
    ] {
        let before = counted_usd(&server).await;
        a.enqueue(reply);
        let response = server.complete_with_key(&key, request.clone()).await;
        let run = server.run_of(&response).await;
        assert_json_includes(
            &run,
            json!({"cost_usd": null, "steps": [{"status": "done", "output_tokens": 200}]}),
        );
        assert_contains(&run["steps"][0]["note"], cause);
        assert_eq!(response.header("x-waypost-cost-usd"), "");
        assert!(counted_usd(&server).await - before > 0.0028, "{request}");
    }

    let no_audio = json!({"prompt_tokens_details": {"audio_tokens": 0}});
    let about_audio =
        json!({"messages": [{"role": "user", "content": "What is \"input_audio\"?"}]});
    for (request, reply, cost) in [
        (
            priority.clone(),
            reply(json!({"service_tier": "default"}), json!({})),
            "0.0014",
        ),
        (about_audio, reply(json!({}), no_audio), "0.0014"),
        (
            priority.clone(),
            reply(priority.clone(), json!({"cost": 0.003})),
            "0.003",
        ),
    ] {
        a.enqueue(reply);
        assert_eq!(
            server
                .complete_with_key(&key, request)
                .await
                .header("x-waypost-cost-usd"),
            cost
        );
    }
}

#[tokio::test]
async fn a_free_model_costs_nothing_even_without_usage() {
    let (server, a, _b) = start_with_two_providers().await;
    let free = json!([{"id": "small", "input_usd_per_mtok": 0, "output_usd_per_mtok": 0}]);
    server
        .patch("providers/A?validate=false", json!({"models": free}))
        .await
        .assert_ok();
    let reply = a.enqueue_live();
    reply.send(text_chunk("Half"));
    let run = server
        .send_message(&server.create_chat().await, "Hello")
        .await;
    server.follow_run(&run, "").await.read_until("Half").await;
    reply.cut();
    assert_json_includes(
        &server.wait_for_run(&run).await,
        json!({"status": "interrupted", "cost_usd": 0, "unpriced_steps": 0}),
    );
}
