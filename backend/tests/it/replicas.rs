//! Tests two servers that share one Postgres.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn what_one_changes_spends_or_stores_holds_on_the_other() {
    let shared = Shared::start().await;
    let (one, two) = shared.two().await;
    let said = shared
        .replica()
        .with("WAYPOST_SECRET_KEY", secret_key("x"))
        .refusal()
        .await;
    assert!(said.contains("A replica with another secret key"), "{said}");

    let _a = one.add_provider("A").await;
    let (key, endpoint) = one.create_key(json!({})).await;
    let until = async |key: &str, status: u16| {
        eventually(async || {
            (two.complete_with_key(key, json!({})).await.status == status).then_some(())
        })
        .await
    };
    until(&key, 200).await;
    for (engaged, status) in [(true, 503), (false, 200)] {
        one.put("kill-switch", json!({"engaged": engaged}))
            .await
            .assert_ok();
        until(&key, status).await;
    }
    one.delete(&endpoint).await.assert_ok();
    until(&key, 401).await;

    // The second server only ever refuses this key, so all the spend that it counts came from the
    // first.
    let (capped, _) = one
        .create_key(json!({"name": "Capped", "cap_usd": 0.001}))
        .await;
    one.complete_with_key(&capped, json!({})).await.assert_ok();
    one.put("kill-switch", json!({"engaged": true}))
        .await
        .assert_ok();
    until(TOKEN, 503).await;
    until(&capped, 429).await;
    one.put("kill-switch", json!({"engaged": false}))
        .await
        .assert_ok();

    let (_site, embedder) = one.add_topic_embedder().await;
    one.post("sources", json!({"name": "Papers"}))
        .await
        .assert_ok();
    one.upload("PUT", "sources/Papers/files?path=a.md", "A kitten")
        .await
        .assert_ok();
    one.write_file("Notes/b.md", "A truck");
    one.add_source("Notes").await;
    for server in [&one, &two] {
        for (words, path) in [
            ("kitten", "a.md"),
            ("feline", "a.md"),
            ("truck", "b.md"),
            ("vehicle", "b.md"),
        ] {
            eventually(async || (server.search_paths(words).await[0] == path).then_some(())).await;
        }
    }
    assert_eq!(
        embedder
            .lock()
            .texts
            .iter()
            .filter(|text| text.contains("A truck"))
            .count(),
        1
    );
    one.put("routes/embedding", json!({"chain": []}))
        .await
        .assert_ok();
    one.upload("PUT", "sources/Papers/files?path=a.md", "A walrus")
        .await
        .assert_ok();
    eventually(async || {
        (two.search_paths("walrus").await == json!(["a.md"])
            && two.search_paths("kitten").await == json!([]))
        .then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_run_is_followed_and_stopped_anywhere_and_only_a_dead_replica_s_is_interrupted() {
    let shared = Shared::start().await;
    let one = shared.replica().start().await;
    let a = one.add_provider("A").await;
    let begin = async |server: &Server| {
        let reply = a.enqueue_live();
        reply.send(text_chunk("So far"));
        let run = server
            .send_message(&server.create_chat().await, "Hello")
            .await;
        server.follow_run(&run, "").await.read_until("So far").await;
        (reply, run)
    };
    let (stopped, first) = begin(&one).await;
    let (_cut, second) = begin(&one).await;
    let two = shared.replica().start().await;
    let (lasting, third) = begin(&two).await;

    let mut events = two.follow_run(&first, "").await;
    events.read_until("So far").await;
    stopped.send(text_chunk(", more"));
    events.read_until(", more").await;
    assert_json_includes(
        &two.post(&format!("runs/{first}/stop"), json!({}))
            .await
            .assert_ok(),
        json!({"status": "stopped"}),
    );
    stopped.wait_for_disconnect().await;

    let _held = a.enqueue_live();
    let eval = one
        .post("evals", json!({"suite": "triage", "route": "default"}))
        .await
        .assert_ok();
    assert_eq!(
        two.post(&format!("evals/{}/stop", string(&eval["id"])), json!({}))
            .await
            .assert_ok()["status"],
        "stopped"
    );

    two.follow_run(&second, "").await.read_until("So far").await;
    let _gone = one.kill();
    assert_json_includes(
        &two.wait_for_run(&second).await,
        json!({"status": "interrupted", "answer": "So far"}),
    );
    lasting
        .send(finish_chunk("stop"))
        .send(usage_chunk(1, 1))
        .raw("data: [DONE]\n\n");
    assert_eq!(two.wait_for_run(&third).await["status"], "done");
}

#[tokio::test]
async fn one_polls_the_bot_and_fires_the_schedule_and_another_takes_over_from_it() {
    let shared = Shared::start().await;
    let one = shared.replica().start().await;
    let a = one.add_provider("A").await;
    let bot = one.add_bot("telegram").await;
    a.enqueue(plan_reply(&["Look"]));
    let _held = a.enqueue_live();
    let mission = one.start_mission(json!({})).await;
    eventually(async || (a.requests().len() == 2).then_some(())).await;

    let two = shared.replica().start().await;
    let database = shared.database().await;
    bot.state().forbids_two_pollers = true;
    for _ in 0..3 {
        bot.say(7, "/cost");
        bot.expect_reply("Today").await;
    }
    bot.state().forbids_two_pollers = false;
    wait_for_delivery(&database).await;
    assert_eq!(bot.state().sent.len(), 4);

    a.enqueue(Reply::answer("Seen"))
        .enqueue(Reply::passes_review())
        .enqueue(Reply::answer("All is well."));
    let _gone = one.kill();
    assert_json_includes(
        &two.wait_for_mission(&mission).await,
        json!({"status": "done", "report": "All is well."}),
    );
    bot.expect_reply("All is well.").await;
    bot.say(7, "Hello");
    bot.expect_reply("Hi").await;

    let _three = shared.replica().start().await;
    two.post(
        "schedules",
        json!({"goal": "Brief me", "cron": "0 0 29 2 *", "time_zone": "UTC"}),
    )
    .await
    .assert_ok();
    for fired in 1..=3 {
        sqlx::raw_sql("UPDATE schedules SET next_at = now()")
            .execute(&database)
            .await
            .unwrap();
        let paused =
            "SELECT count(*) FROM missions WHERE schedule_id IS NOT NULL AND status = 'paused'";
        eventually(async || (count(&database, paused).await > 0).then_some(())).await;
        assert_eq!(
            count(
                &database,
                "SELECT count(*) FROM missions WHERE schedule_id IS NOT NULL"
            )
            .await,
            fired
        );
        // A schedule starts nothing while its last mission is paused.
        let newest = two.get("missions").await["items"][0]["id"].clone();
        two.mission_action(&format!("missions/{}", newest.as_str().unwrap()), "cancel")
            .await
            .assert_ok();
    }
}

#[tokio::test]
async fn sigterm_lets_answers_end_and_takes_no_new_request() {
    let (server, a, _b) =
        launch_with_two_providers(Launch::new().with("WAYPOST_DRAIN_TIMEOUT", "600")).await;
    let turn = a.enqueue_live();
    let call = a.enqueue_live();
    turn.send(text_chunk("So far"));
    call.send(text_chunk("So far"));
    let run = server
        .send_message(&server.create_chat().await, "Hello")
        .await;
    let mut events = server.follow_run(&run, "").await;
    events.read_until("So far").await;
    let streamed = server
        .completion_request(TOKEN)
        .json(&completion_body(json!({"stream": true})))
        .send()
        .await
        .unwrap();

    server.terminate();
    eventually(async || {
        server
            .anonymous_request("GET", "/readyz")
            .send()
            .await
            .is_err()
            .then_some(())
    })
    .await;
    for reply in [turn, call] {
        reply
            .send(text_chunk(", the rest"))
            .send(finish_chunk("stop"))
            .send(usage_chunk(1, 1))
            .raw("data: [DONE]\n\n");
    }
    assert_json_includes(
        &events.read_to_end().await.1,
        json!({"status": "done", "answer": "So far, the rest"}),
    );
    assert!(streamed.text().await.unwrap().ends_with("data: [DONE]\n\n"));
    assert!(server.exit().await.success());
}

#[tokio::test]
async fn sigterm_ends_a_server_whose_postgres_has_fallen_silent() {
    let shared = Shared::start().await;
    let (server, a, _b) = launch_with_two_providers(shared.replica()).await;
    let reply = a.enqueue_live();
    reply.send(text_chunk("So far"));
    server
        .follow_run(
            &server
                .send_message(&server.create_chat().await, "Hello")
                .await,
            "",
        )
        .await
        .read_until("So far")
        .await;
    shared.silence(true);
    server.terminate();
    assert!(server.exit().await.success());
    shared.silence(false);
}

#[tokio::test]
async fn a_replica_that_stalls_still_records_what_it_delivered() {
    let shared = Shared::start().await;
    let (stalling, other) = shared.two().await;
    let provider = stalling.add_provider("A").await;
    let (key, _) = stalling
        .create_key(json!({"cap_usd": 0.01, "store_content": true}))
        .await;
    let database = shared.database().await;
    let replies = [(); 3].map(|()| provider.enqueue_live());
    replies
        .iter()
        .for_each(|reply| _ = reply.send(text_chunk("One ")));
    let call = stalling
        .completion_request(&key)
        .json(&completion_body(json!({"stream": true})))
        .send()
        .await
        .unwrap();
    let deleted_chat = stalling.create_chat().await;
    let kept = stalling
        .send_message(&stalling.create_chat().await, "Hello")
        .await;
    let deleted = stalling.send_message(&deleted_chat, "Hello").await;
    let begun = "SELECT count(*) FROM runs WHERE output::text LIKE '%One%'";
    eventually(async || (count(&database, begun).await == 3).then_some(())).await;

    stalling.signal(nix::sys::signal::Signal::SIGSTOP);
    let given_up = "SELECT count(*) FROM steps WHERE status = 'interrupted'";
    eventually(async || (count(&database, given_up).await == 3).then_some(())).await;
    // The route for embeddings is empty, so a call to it costs nothing even when the cap lets it
    // in.
    let has_room = async || {
        let call = other
            .anonymous_request("POST", "/v1/embeddings")
            .bearer_auth(&key);
        Response::fetch(call.json(&json!({"model": "embedding", "input": "Hi"})))
            .await
            .status
            != 429
    };
    eventually(async || (!has_room().await).then_some(())).await;
    other
        .delete(&format!("chats/{deleted_chat}"))
        .await
        .assert_ok();
    stalling.signal(nix::sys::signal::Signal::SIGCONT);
    eventually(async || {
        (Response::fetch(stalling.anonymous_request("GET", "/readyz"))
            .await
            .status
            == 200)
            .then_some(())
    })
    .await;
    for reply in replies {
        reply
            .send(text_chunk("two"))
            .send(finish_chunk("stop"))
            .send(usage_chunk(1000, 200));
    }

    let call_run = call.headers()["x-waypost-run"].to_str().unwrap().to_owned();
    call.text().await.unwrap();
    let done = "SELECT count(*) FROM runs WHERE status = 'done'";
    eventually(async || (count(&database, done).await == 3).then_some(())).await;
    for (run, answer) in [(call_run, "One two"), (kept, "One two"), (deleted, "")] {
        let expected = json!({
            "answer": answer,
            "error": null,
            "cost_usd": 0.0014,
            "steps": [{"status": "done"}],
        });
        assert_json_includes(&other.get(&format!("runs/{run}")).await, expected);
    }
    assert_totals_are_the_sum_of_the_steps(&database).await;
    assert_eq!(
        count(
            &database,
            "SELECT count(*) FROM spend_days WHERE estimate_usd <> 0"
        )
        .await,
        0
    );
    eventually(async || has_room().await.then_some(())).await;
}
