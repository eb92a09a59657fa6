//! What a cap counts: reservations for steps under way, and estimates for those whose cost never came.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

async fn counted_usd(server: &Server) -> f64 {
    server.get("keys").await["items"][0]["counted_usd"]
        .as_f64()
        .unwrap()
}

async fn wait_for_requests(provider: &Provider, count: usize) {
    eventually(async || (provider.asked().len() >= count).then_some(())).await;
}

/// Starts a call that does not stream, and hangs up once the provider has it.
async fn hang_up(server: &Server, provider: &Provider, key: &str, fields: Value) {
    let asked_before = provider.asked().len();
    let reply = provider.then_live();
    tokio::select! {
        _ = server.call_with(key, fields) => panic!("the provider has not answered"),
        () = wait_for_requests(provider, asked_before + 1) => {}
    }
    reply.abandoned().await;
    let has_ended = async || {
        let runs = server.get("runs").await;
        (each(&runs["items"], "status") == json!(vec!["stopped"; asked_before + 1])).then_some(())
    };
    eventually(has_ended).await;
}

#[tokio::test]
async fn calls_that_arrive_together_do_not_slip_under_a_cap() {
    clear_of_midnight().await;
    for model in ["default", "agent/General"] {
        let (server, a, b) = pair().await;
        let (key, _) = server.key(json!({"cap_usd": 0.0028})).await;
        let responses =
            join_all((0..200).map(|_| server.call_with(&key, json!({"model": model})))).await;

        let (answered, refused): (Vec<_>, Vec<_>) = responses
            .into_iter()
            .partition(|response| response.status == 200);
        assert!(
            (1..=2).contains(&answered.len()),
            "{} calls of $0.0014 passed",
            answered.len()
        );
        assert_eq!(a.asked().len() + b.asked().len(), answered.len());
        refused
            .iter()
            .for_each(|response| response.refused(429, None, "monthly cap of $0.0028"));
        assert!(counted_usd(&server).await <= 0.0028);
    }
}

#[tokio::test]
async fn calls_that_fail_over_from_a_free_model_do_not_slip_under_a_cap() {
    clear_of_midnight().await;
    let (server, a, b) = pair().await;
    let free = json!([{"id": "small", "input_usd_per_mtok": 0, "output_usd_per_mtok": 0}]);
    server
        .patch("providers/A?validate=false", json!({"models": free}))
        .await
        .ok();
    for _ in 0..50 {
        a.then(Reply::error(503, "Overloaded"));
    }
    let (key, _) = server.key(json!({"cap_usd": 0.0028})).await;
    join_all((0..50).map(|_| server.call_with(&key, json!({})))).await;
    assert!(
        (1..=2).contains(&b.asked().len()),
        "{} calls reached the paid model",
        b.asked().len()
    );
}

#[tokio::test]
async fn a_mission_s_budget_and_an_eval_s_limit_count_what_has_other_prices() {
    let (server, a, _b) = pair().await;
    let searching =
        json!({"id": "small-search", "input_usd_per_mtok": 1, "output_usd_per_mtok": 2});
    server
        .patch(
            "providers/A?validate=false",
            json!({"models": [{"id": "small"}, searching]}),
        )
        .await
        .ok();
    server
        .put(
            "routes/default",
            json!({"chain": [{"provider": "A", "model": "small-search"}]}),
        )
        .await
        .ok();

    a.then(plans(&["Look"]));
    let mission = server
        .rested(&server.begin(json!({"budget_usd": 0.001})).await)
        .await;
    assert_has(
        &mission,
        json!({"status": "paused", "spend_usd": 0, "unpriced_steps": 1}),
    );
    assert_says(&mission["reason"], "budget");

    a.then(Reply::says("Hi"));
    let eval = server
        .eval(json!({"suite": "language", "limit_usd": 0.001}))
        .await;
    assert_has(&eval, json!({"status": "stopped", "n": 1}));
}

#[tokio::test]
async fn a_reservation_holds_others_back_only_until_it_is_settled() {
    clear_of_midnight().await;
    let (server, a, _b) = pair().await;
    let (member, endpoint) = server.member("member").await;
    server.patch(&endpoint, json!({"cap_usd": 0.01})).await.ok();
    let key = member
        .send("POST", "keys", json!({"name": "Script"}))
        .await
        .ok();
    let key = string(&key["key"]);

    // This one call may cost more than the whole cap, and is still admitted.
    let reply = a.then_live();
    let while_it_is_under_way = async {
        wait_for_requests(&a, 1).await;
        let refused = server.call_with(key, json!({})).await;
        reply
            .send(text("Hi"))
            .send(finish("stop"))
            .send(usage(1000, 200))
            .raw("data: [DONE]\n\n");
        refused
    };
    let (first, refused) = tokio::join!(
        server.call_with(key, json!({"stream": true})),
        while_it_is_under_way
    );
    assert_eq!(first.streamed_text(), "Hi");
    refused.refused(429, None, "under way");
    assert_eq!(
        [
            refused.header("x-should-retry"),
            refused.header("retry-after")
        ],
        ["true", "10"]
    );

    server.call_with(key, json!({})).await.ok();
    assert_eq!(counted_usd(&server).await, 0.0028);
}

#[tokio::test]
async fn a_caller_who_hangs_up_is_counted_what_was_reserved() {
    clear_of_midnight().await;
    let (server, a, _b) = pair().await;
    let (key, _) = server.key(json!({"cap_usd": 100})).await;
    let image = json!({"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}});
    let images = json!([{"role": "user", "content": vec![image; 20]}]);

    // The model costs $1 a million tokens in, and $2 out.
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
    assert_has(
        &server.get("keys").await["items"][0],
        json!({"spend_usd": 0, "unpriced_steps": 4}),
    );
}

#[tokio::test]
async fn a_step_that_a_crash_cuts_off_is_counted_what_was_reserved() {
    clear_of_midnight().await;
    let (server, a, _b) = pair().await;
    let (key, _) = server.key(json!({"cap_usd": 0.01})).await;
    let reply = a.then_live();
    reply.send(text("Half"));
    let _stream = server
        .completion(&key)
        .json(&hello(json!({"stream": true})))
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
        .call_with(&key, json!({}))
        .await
        .refused(429, None, "has reached the monthly cap");
}

#[tokio::test]
async fn what_has_other_prices_is_unpriced_and_counted_high() {
    clear_of_midnight().await;
    let (server, a, _b) = pair().await;
    let (key, _) = server.key(json!({"cap_usd": 100})).await;
    let reply = |fields: Value, usage_fields: Value| {
        let usage = with(usage(1000, 200)["usage"].clone(), usage_fields);
        let choices = json!([{"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]);
        Reply::json(with(
            json!({"object": "chat.completion", "choices": choices, "usage": usage}),
            fields,
        ))
    };
    let priority = json!({"service_tier": "priority"});
    let audio = json!([{"role": "user", "content": [{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}]}]);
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
        a.then(reply);
        let response = server.call_with(&key, request.clone()).await;
        let run = server.run_of(&response).await;
        assert_has(
            &run,
            json!({"cost_usd": null, "steps": [{"status": "done", "output_tokens": 200}]}),
        );
        assert_says(&run["steps"][0]["note"], cause);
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
        a.then(reply);
        assert_eq!(
            server
                .call_with(&key, request)
                .await
                .header("x-waypost-cost-usd"),
            cost
        );
    }
}

#[tokio::test]
async fn a_free_model_costs_nothing_even_without_usage() {
    let (server, a, _b) = pair().await;
    let free = json!([{"id": "small", "input_usd_per_mtok": 0, "output_usd_per_mtok": 0}]);
    server
        .patch("providers/A?validate=false", json!({"models": free}))
        .await
        .ok();
    let reply = a.then_live();
    reply.send(text("Half"));
    let run = server.send(&server.chat().await, "Hello").await;
    server.follow(&run, "").await.until("Half").await;
    reply.cut();
    assert_has(
        &server.ended(&run).await,
        json!({"status": "interrupted", "cost_usd": 0, "unpriced_steps": 0}),
    );
}
