//! Tests tool calls that write: who may make them, who approves them, and that no crash repeats
//! one.

use serde_json::{Value, json};

use crate::support::*;

async fn start_with_log_server() -> (Server, MockProvider, MockLogServer) {
    let server = Launch::new().start().await;
    let a = server.add_provider("A").await;
    let log_server = server.add_log_server().await;
    (server, a, log_server)
}

/// Scripts the rest of a mission: a part's result, a review that passes, and the report.
fn script_ending(a: &MockProvider) {
    a.enqueue(Reply::answer("Written"))
        .enqueue(Reply::passes_review())
        .enqueue(Reply::answer("All done"));
}

fn approve() -> Value {
    json!({"approve": true})
}

#[tokio::test]
async fn an_approval_covers_one_call_and_a_denial_goes_back_to_the_model() {
    let (server, a, log_server) = start_with_log_server().await;
    let bot = server.add_bot("telegram").await;
    a.enqueue(plan_reply(&["Write"]))
        .enqueue(Reply::append_to_log("one\u{202e}"))
        .enqueue(Reply::append_to_log("one\u{202e}"));
    script_ending(&a);
    let mission = server.start_mission(json!({})).await;
    let asked = bot.next_reply().await;
    assert!(
        asked.contains(r"one\u202e") && asked.contains("/approve 1"),
        "{asked}"
    );
    assert!(log_server.written().is_empty());
    bot.say(7, "/approve 1");
    while !bot.next_reply().await.contains("/approve 2") {}
    server
        .put("approvals/1", approve())
        .await
        .assert_refused(409, None, "answered already");

    server
        .answer_approval(
            &mission,
            json!({"approve": false, "reason": "Once is enough"}),
        )
        .await;
    assert_json_includes(
        &server.wait_for_mission(&mission).await,
        json!({"status": "done", "approvals": [{"status": "done"}, {"status": "denied"}]}),
    );
    assert_contains(
        &a.requests()[3]["messages"][5]["content"],
        "did not run. They said: Once is enough",
    );
    assert_contains(
        &a.requests()[3]["messages"][1]["content"],
        "I denied a call of log__append: Once is enough",
    );
    assert_eq!(log_server.written(), ["one\u{202e}"]);
}

#[tokio::test]
async fn a_schedule_waits_with_its_mission_and_a_call_whose_tool_is_gone_shows_as_not_sent() {
    let (server, a, log_server) = start_with_log_server().await;
    script_ending(
        a.enqueue(plan_reply(&["Write"]))
            .enqueue(Reply::append_to_log("one")),
    );
    let schedule = json!({"goal": "Write", "cron": "0 7 29 2 *", "time_zone": "UTC"});
    server.post("schedules", schedule).await.assert_ok();
    let database = server.database().await;
    let fire = async || {
        sqlx::query("UPDATE schedules SET next_at = now()")
            .execute(&database)
            .await
            .unwrap()
    };
    let first = async |path| server.get(path).await["items"][0].clone();
    fire().await;
    eventually(async || (first("missions").await["status"] == "waiting").then_some(())).await;
    fire().await;
    let skipped = eventually(async || {
        Some(first("schedules").await["problem"].take()).filter(Value::is_string)
    })
    .await;
    assert_contains(&skipped, "waiting for an approval");

    server
        .patch("mcp-servers/log", json!({"enabled": false}))
        .await
        .assert_ok();
    server.put("approvals/1", approve()).await.assert_ok();
    let mission =
        eventually(async || Some(first("missions").await).filter(|one| one["status"] == "done"))
            .await;
    let mission = server
        .get(&format!("missions/{}", string(&mission["id"])))
        .await;
    assert_contains(&mission["approvals"][0]["why"], "never sent");
    assert!(
        a.requests()[2]
            .to_string()
            .contains("This call did not run")
            && log_server.written().is_empty()
    );
}

#[tokio::test]
async fn neither_a_chat_nor_a_member_s_mission_can_write_even_with_the_tool_allowlisted() {
    let (server, a, log_server) = start_with_log_server().await;
    server
        .patch(
            "agents/General",
            json!({"approval_allowlist": ["log__append"]}),
        )
        .await
        .assert_ok();
    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .assert_ok();
    assert_fenced_results(
        &server
            .use_tools(&a, "Write", &[("log__append", json!({"line": "chat"}))])
            .await,
        &["no tool"],
    );

    let (member, _) = server.add_member("member").await;
    script_ending(
        a.enqueue(plan_reply(&["Write"]))
            .enqueue(Reply::append_to_log("member")),
    );
    member
        .send("POST", "missions", json!({"goal": "Write"}))
        .await
        .assert_ok();
    eventually(async || {
        (member.get("missions").await.assert_ok()["items"][0]["status"] == "done").then_some(())
    })
    .await;
    assert_contains(&a.requests()[4]["messages"][3]["content"], "no tool");
    assert!(log_server.written().is_empty());
}

#[tokio::test]
async fn the_decision_model_can_add_an_approval_and_never_remove_one() {
    let (server, a, log_server) = start_with_log_server().await;
    let jev = server.add_decision_provider().await;
    server
        .patch(
            "agents/General",
            json!({"approval_allowlist": ["log__append"]}),
        )
        .await
        .assert_ok();
    jev.enqueue(Reply::yes_probabilities([("destructive", 0.01)]))
        .enqueue(Reply::yes_probabilities([("destructive", 0.2)]));
    jev.enqueue(Reply::error(500, "Down"))
        .enqueue(Reply::yes_probabilities([("destructive", 0.0)]));
    a.enqueue(plan_reply(&["Write"]));
    for line in ["harmless", "doubtful", "unjudged", "unlisted"] {
        a.enqueue(Reply::append_to_log(line));
    }
    script_ending(&a);
    let mission = server.start_mission(json!({})).await;
    assert_contains(
        &server.answer_approval(&mission, approve()).await["why"],
        "probability of 0.20",
    );
    server.wait_for_mission(&mission).await;
    assert_eq!(log_server.written(), ["harmless", "doubtful"]);
    server
        .patch("agents/General", json!({"approval_allowlist": []}))
        .await
        .assert_ok();
    assert_contains(
        &server.answer_approval(&mission, approve()).await["why"],
        "could not be judged",
    );
    assert_contains(
        &server.wait_for_mission(&mission).await["approvals"][3]["why"],
        "not on the agent's allowlist",
    );
    assert_json_includes(
        &server.mission_action(&mission, "cancel").await.assert_ok(),
        json!({"status": "cancelled", "approvals": [{}, {}, {}]}),
    );
    assert_eq!(log_server.written().len(), 3);
    assert_eq!(jev.requests().len(), 3);
}

/// Kills the server and starts it again. After the first crash the leases expire by themselves,
/// which shows that they do. After later crashes this expires them, to save time.
async fn crash_and_restart(server: Server, is_first: bool) -> Server {
    let launch = server.kill();
    let killed_at = chrono::Utc::now();
    let server = launch.start().await;
    if !is_first {
        let lapse = "
            UPDATE missions SET leased_until = now()
            WHERE leased_until > now() AND lease IS NOT NULL
              AND NOT EXISTS (SELECT FROM runs WHERE started_at > $1)";
        sqlx::query(lapse)
            .bind(killed_at)
            .execute(&server.database().await)
            .await
            .unwrap();
    }
    server
}

#[tokio::test]
async fn killed_in_every_state_it_finishes_pays_for_no_finished_step_twice_and_repeats_no_write() {
    let (mut server, a, log_server) = start_with_log_server().await;
    let script = [
        Reply::answer("No plan"),
        plan_reply(&["Write"]),
        Reply::append_to_log("first"),
        Reply::answer("Written"),
        Reply::answer(r#"{"findings": [{"part": 1, "problem": "One is missing"}]}"#),
        Reply::append_to_log("hang"),
        Reply::answer("Written again"),
        Reply::passes_review(),
        Reply::answer("All done"),
    ];
    // Each request is first left hanging, so that the crash comes in the middle of it.
    let hanging: Vec<LiveReply> = script
        .map(|reply| {
            let live = a.enqueue_live();
            a.enqueue(reply);
            live
        })
        .into();
    let mission = server.start_mission(json!({})).await;
    let mut stages = Vec::new();
    for (at, live) in hanging.iter().enumerate() {
        if at == 3 {
            server.wait_for_mission(&mission).await;
            server = crash_and_restart(server, false).await;
            server.mission_action(&mission, "pause").await.assert_ok();
            server = crash_and_restart(server, false).await;
            server.put("approvals/1", approve()).await.assert_ok();
            server = crash_and_restart(server, false).await;
            assert!(log_server.written().is_empty());
            server.mission_action(&mission, "resume").await.assert_ok();
        } else if at == 6 {
            server.answer_approval(&mission, approve()).await;
            eventually(async || (log_server.written().len() == 2).then_some(())).await;
            server = crash_and_restart(server, false).await;
            assert_contains(
                &server
                    .answer_approval(&mission, json!({"approve": false}))
                    .await["why"],
                "may have run",
            );
        }
        live.send(text_chunk("Half a"));
        eventually(async || (a.requests().len() == 2 * at + 1).then_some(())).await;
        stages.push(server.get(&mission).await["stage"].clone());
        server = crash_and_restart(server, at == 0).await;
    }
    let rework = "Rework of part 1";
    let review = "Review";
    assert_eq!(
        stages,
        [
            "Plan",
            "Repair of the plan",
            "Part 1",
            "Part 1",
            review,
            rework,
            rework,
            review,
            "Report"
        ]
    );
    assert_json_includes(
        &server.wait_for_mission(&mission).await,
        json!({"status": "done", "report": "All done", "spend_usd": 0.0126,
               "approvals": [{"status": "done"}, {"status": "unknown"}, {"status": "denied"}]}),
    );
    assert_eq!(log_server.written(), ["first", "hang"]);
    assert_eq!(a.requests().len(), 18);
    assert!(
        a.requests()
            .chunks(2)
            .all(|tries| tries[0]["messages"][1] == tries[1]["messages"][1])
    );
}
