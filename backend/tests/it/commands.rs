//! Tests chat commands such as `/status` and `/stop`, which Waypost answers without a model.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn they_cost_nothing_need_no_provider_and_stay_out_of_the_history() {
    avoid_utc_midnight().await;
    let (server, a, b) = start_with_two_providers().await;
    server
        .put("budgets", json!({"day_usd": 5}))
        .await
        .assert_ok();
    server
        .post("checks", json!({"name": "Disk_one", "kind": "disk"}))
        .await
        .assert_ok();
    let chat = server.create_chat().await;
    server.run_turn(&chat, "first").await;
    for (typed, reply) in [
        (
            "/status",
            "small via A has been answering; small via B has not been asked yet",
        ),
        (" STATUS\n", "**Disk\\_one:** The disk of"),
        (
            "Cost",
            "**Today:** $0.0014, of a budget of $5.00\n- **This month:** $0.0014\n- **This \
             chat:** $0.0014",
        ),
        ("/help", "`/agent NAME`"),
        ("/stpo", "There is no command `/stpo`"),
        ("/stop the backup job", "Nothing was done"),
        ("resume", "nothing to resume"),
        ("/agent <b>*", "There is no enabled agent “\\<b\\>\\*”"),
    ] {
        let run = server.run_turn(&chat, typed).await;
        assert_json_includes(
            &run,
            json!({"status": "done", "tier": "command", "cost_usd": 0, "steps": []}),
        );
        assert_contains(&run["answer"], reply);
    }
    assert_eq!(a.requests().len(), 1);
    assert_eq!(b.requests().len(), 0);
    assert_eq!(
        server.run_turn(&chat, "stop the backup job?").await["tier"],
        Value::Null
    );
    assert_eq!(a.message_texts(), ["first", "Hi", "stop the backup job?"]);

    server
        .put("routes/default", json!({"chain": []}))
        .await
        .assert_ok();
    assert_contains(
        &server.run_turn(&chat, "/status").await["answer"],
        "**Route default:** no model to try",
    );
    let file = server
        .upload("POST", "attachments?name=a.txt", "text")
        .await
        .assert_ok();
    let with_file = json!({"text": "/cost", "attachments": [file["id"]]});
    server
        .post(&format!("chats/{chat}/messages"), with_file)
        .await
        .assert_refused(422, Some("attachments"), "takes no files");
}

#[tokio::test]
async fn they_work_during_an_answer_which_the_bare_word_stop_alone_ends() {
    let (server, a, _b) = start_with_two_providers().await;
    let chat = server.create_chat().await;
    let other = server.create_chat().await;
    let live = a.enqueue_live();
    let elsewhere = a.enqueue_live();
    let mut runs = Vec::new();
    for (chat, live) in [(&chat, &live), (&other, &elsewhere)] {
        runs.push(server.send_message(chat, "Tell a story").await);
        live.send(text_chunk("Once"));
        server
            .follow_run(runs.last().unwrap(), "")
            .await
            .read_until("Once")
            .await;
    }
    assert_contains(
        &server.run_turn(&chat, "/status").await["answer"],
        "**Runs under way:** 2",
    );
    assert_contains(
        &server.run_turn(&chat, "Stop").await["answer"],
        "The answer was stopped",
    );
    assert_json_includes(
        &server.wait_for_run(&runs[0]).await,
        json!({"status": "stopped", "answer": "Once", "error": null}),
    );
    assert_eq!(server.get("kill-switch").await["engaged"], false);
    elsewhere
        .send(finish_chunk("stop"))
        .send(usage_chunk(1, 1))
        .raw("data: [DONE]\n\n");
    assert_eq!(server.wait_for_run(&runs[1]).await["status"], "done");

    server.run_turn(&chat, "Go on").await;
    assert_eq!(a.message_texts(), ["Tell a story", "Once", "Go on"]);
    assert_contains(
        &server.run_turn(&chat, "stop").await["answer"],
        "Nothing of yours was running",
    );
}

#[tokio::test]
async fn a_member_stops_only_their_own_runs_and_sees_only_their_own_spend_even_at_their_cap() {
    avoid_utc_midnight().await;
    let (server, a, _b) = start_with_two_providers().await;
    let (member, endpoint) = server.add_member("member").await;
    let (chat, _) = member.ask_in_new_chat("Hello").await;
    let theirs = a.enqueue_live();
    let admins = a.enqueue_live();
    let run = member
        .send(
            "POST",
            &format!("chats/{chat}/messages"),
            json!({"text": "More"}),
        )
        .await
        .assert_ok();
    eventually(async || (a.requests().len() == 2).then_some(())).await;
    let admin_run = server
        .send_message(&server.create_chat().await, "Hello")
        .await;
    admins.send(text_chunk("Hi"));
    server
        .follow_run(&admin_run, "")
        .await
        .read_until("Hi")
        .await;

    server
        .patch(&endpoint, json!({"cap_usd": 0.001}))
        .await
        .assert_ok();
    assert_contains(
        &member.run_turn(&chat, json!({"text": "/stop"})).await["answer"],
        "Stopped: 1 answer.",
    );
    theirs.wait_for_disconnect().await;
    assert_eq!(
        member
            .get(&format!("runs/{}", string(&run["run_id"])))
            .await
            .assert_ok()["status"],
        "stopped"
    );
    assert_eq!(
        server.get(&format!("runs/{admin_run}")).await["status"],
        "running"
    );
    assert_contains(
        &member.run_turn(&chat, json!({"text": "cost"})).await["answer"],
        "$0.0014 + 1 unpriced, over a cap of $0.001",
    );

    server
        .put("kill-switch", json!({"engaged": true}))
        .await
        .assert_ok();
    assert_contains(
        &member.run_turn(&chat, json!({"text": "/resume"})).await["answer"],
        "only an admin",
    );
    assert_json_includes(
        &member.get("kill-switch").await.assert_ok(),
        json!({"engaged": true, "engaged_by": "admin"}),
    );
}

#[tokio::test]
async fn new_begins_afresh_agent_changes_who_answers_and_neither_names_the_chat() {
    let (server, a, _b) = start_with_two_providers().await;
    server
        .put("routes/summarize", json!({"chain": []}))
        .await
        .assert_ok();
    server
        .post("agents", json!({"name": "Home lab", "route": "default"}))
        .await
        .assert_ok();
    let chat = server.create_chat_with(json!({"title": null})).await;
    assert_contains(
        &server.run_turn(&chat, "/agent home LAB").await["answer"],
        "**Home lab** answers",
    );
    assert_eq!(server.run_turn(&chat, "first").await["agent"], "Home lab");
    let new = server.run_turn(&chat, "/new").await;
    server.run_turn(&chat, "second").await;
    assert_eq!(a.message_texts(), ["second"]);
    let transcript = server.get(&format!("chats/{chat}")).await;
    assert_json_includes(
        &transcript,
        json!({"title": "first", "context": {"after_run_id": new["id"], "cause": "new"}}),
    );
    assert_eq!(
        pluck(&transcript["turns"], "text"),
        json!(["/agent home LAB", "first", "/new", "second"])
    );
}
