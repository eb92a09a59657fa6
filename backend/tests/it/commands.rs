//! Messages that code answers.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn they_cost_nothing_need_no_provider_and_stay_out_of_the_history() {
    clear_of_midnight().await;
    let (server, a, b) = pair().await;
    server.put("budgets", json!({"day_usd": 5})).await.ok();
    server
        .post("checks", json!({"name": "Disk_one", "kind": "disk"}))
        .await
        .ok();
    let chat = server.chat().await;
    server.turn(&chat, "first").await;
    for (typed, reply) in [
        (
            "/status",
            "small via A has been answering; small via B has not been asked yet",
        ),
        (" STATUS\n", "**Disk\\_one:** The disk of"),
        (
            "Cost",
            "**Today:** $0.0014, of a budget of $5.00\n- **This month:** $0.0014\n- **This chat:** $0.0014",
        ),
        ("/help", "`/agent NAME`"),
        ("/stpo", "There is no command `/stpo`"),
        ("/stop the backup job", "Nothing was done"),
        ("resume", "nothing to resume"),
        ("/agent <b>*", "There is no enabled agent “\\<b\\>\\*”"),
    ] {
        let run = server.turn(&chat, typed).await;
        assert_has(
            &run,
            json!({"status": "done", "tier": "command", "cost_usd": 0, "steps": []}),
        );
        assert_says(&run["answer"], reply);
    }
    assert_eq!((a.asked().len(), b.asked().len()), (1, 0));
    assert_eq!(
        server.turn(&chat, "stop the backup job?").await["tier"],
        Value::Null
    );
    assert_eq!(a.said(), ["first", "Hi", "stop the backup job?"]);

    server
        .put("routes/default", json!({"chain": []}))
        .await
        .ok();
    assert_says(
        &server.turn(&chat, "/status").await["answer"],
        "**Route default:** no model to try",
    );
    let file = server
        .upload("POST", "attachments?name=a.txt", "text")
        .await
        .ok();
    let with_file = json!({"text": "/cost", "attachments": [file["id"]]});
    server
        .post(&format!("chats/{chat}/messages"), with_file)
        .await
        .refused(422, Some("attachments"), "takes no files");
}

#[tokio::test]
async fn they_work_during_an_answer_which_the_bare_word_stop_alone_ends() {
    let (server, a, _b) = pair().await;
    let ((chat, other), (live, elsewhere)) = (
        (server.chat().await, server.chat().await),
        (a.then_live(), a.then_live()),
    );
    let mut runs = Vec::new();
    for (chat, live) in [(&chat, &live), (&other, &elsewhere)] {
        runs.push(server.send(chat, "Tell a story").await);
        live.send(text("Once"));
        server
            .follow(runs.last().unwrap(), "")
            .await
            .until("Once")
            .await;
    }
    assert_says(
        &server.turn(&chat, "/status").await["answer"],
        "**Runs under way:** 2",
    );
    assert_says(
        &server.turn(&chat, "Stop").await["answer"],
        "The answer was stopped",
    );
    assert_has(
        &server.ended(&runs[0]).await,
        json!({"status": "stopped", "answer": "Once", "error": null}),
    );
    assert_eq!(server.get("kill-switch").await["engaged"], false);
    elsewhere
        .send(finish("stop"))
        .send(usage(1, 1))
        .raw("data: [DONE]\n\n");
    assert_eq!(server.ended(&runs[1]).await["status"], "done");

    server.turn(&chat, "Go on").await;
    assert_eq!(a.said(), ["Tell a story", "Once", "Go on"]);
    assert_says(
        &server.turn(&chat, "stop").await["answer"],
        "Nothing of yours was running",
    );
}

#[tokio::test]
async fn a_member_stops_only_their_own_runs_and_sees_only_their_own_spend_even_at_their_cap() {
    clear_of_midnight().await;
    let (server, a, _b) = pair().await;
    let (member, endpoint) = server.member("member").await;
    let (chat, _) = member.ask("Hello").await;
    let (theirs, admins) = (a.then_live(), a.then_live());
    let run = member
        .send(
            "POST",
            &format!("chats/{chat}/messages"),
            json!({"text": "More"}),
        )
        .await
        .ok();
    eventually(async || (a.asked().len() == 2).then_some(())).await;
    let admin_run = server.send(&server.chat().await, "Hello").await;
    admins.send(text("Hi"));
    server.follow(&admin_run, "").await.until("Hi").await;

    server
        .patch(&endpoint, json!({"cap_usd": 0.001}))
        .await
        .ok();
    assert_says(
        &member.turn(&chat, json!({"text": "/stop"})).await["answer"],
        "Stopped: 1 answer.",
    );
    theirs.abandoned().await;
    assert_eq!(
        member
            .get(&format!("runs/{}", string(&run["run_id"])))
            .await
            .ok()["status"],
        "stopped"
    );
    assert_eq!(
        server.get(&format!("runs/{admin_run}")).await["status"],
        "running"
    );
    assert_says(
        &member.turn(&chat, json!({"text": "cost"})).await["answer"],
        "$0.0014 + 1 unpriced, over a cap of $0.001",
    );

    server
        .put("kill-switch", json!({"engaged": true}))
        .await
        .ok();
    assert_says(
        &member.turn(&chat, json!({"text": "/resume"})).await["answer"],
        "only an admin",
    );
    assert_has(
        &member.get("kill-switch").await.ok(),
        json!({"engaged": true, "engaged_by": "admin"}),
    );
}

#[tokio::test]
async fn new_begins_afresh_agent_changes_who_answers_and_neither_names_the_chat() {
    let (server, a, _b) = pair().await;
    server
        .put("routes/summarize", json!({"chain": []}))
        .await
        .ok();
    server
        .post("agents", json!({"name": "Home lab", "route": "default"}))
        .await
        .ok();
    let chat = server.chat_with(json!({"title": null})).await;
    assert_says(
        &server.turn(&chat, "/agent home LAB").await["answer"],
        "**Home lab** answers",
    );
    assert_eq!(server.turn(&chat, "first").await["agent"], "Home lab");
    let new = server.turn(&chat, "/new").await;
    server.turn(&chat, "second").await;
    assert_eq!(a.said(), ["second"]);
    let transcript = server.get(&format!("chats/{chat}")).await;
    assert_has(
        &transcript,
        json!({"title": "first", "context": {"after_run_id": new["id"], "cause": "new"}}),
    );
    assert_eq!(
        each(&transcript["turns"], "text"),
        json!(["/agent home LAB", "first", "/new", "second"])
    );
}
