//! Calls that write: who may make them, who is asked, and that no crash repeats one.

use serde_json::{Value, json};

use crate::support::*;

async fn counted() -> (Server, Provider, Counter) {
    let server = Launch::new().start().await;
    let (a, counter) = (server.add_provider("A").await, server.add_counter().await);
    (server, a, counter)
}

fn finish(a: &Provider) {
    a.then(Reply::says("Written"))
        .then(Reply::passes_review())
        .then(Reply::says("All done"));
}

fn yes() -> Value {
    json!({"approve": true})
}

#[tokio::test]
async fn an_approval_covers_one_call_and_a_denial_goes_back_to_the_model() {
    let (server, a, counter) = counted().await;
    let bot = server.add_bot("telegram").await;
    a.then(plans(&["Write"]))
        .then(Reply::writes("one\u{202e}"))
        .then(Reply::writes("one\u{202e}"));
    finish(&a);
    let mission = server.begin(json!({})).await;
    let asked = bot.reply().await;
    assert!(
        asked.contains(r"one\u202e") && asked.contains("/approve 1"),
        "{asked}"
    );
    assert!(counter.written().is_empty());
    bot.say(7, "/approve 1");
    while !bot.reply().await.contains("/approve 2") {}
    server
        .put("approvals/1", yes())
        .await
        .refused(409, None, "answered already");

    server
        .answer(
            &mission,
            json!({"approve": false, "reason": "Once is enough"}),
        )
        .await;
    assert_has(
        &server.rested(&mission).await,
        json!({"status": "done", "approvals": [{"status": "done"}, {"status": "denied"}]}),
    );
    assert_says(
        &a.asked()[3]["messages"][5]["content"],
        "did not run. They said: Once is enough",
    );
    assert_says(
        &a.asked()[3]["messages"][1]["content"],
        "I denied a call of log__append: Once is enough",
    );
    assert_eq!(counter.written(), ["one\u{202e}"]);
}

#[tokio::test]
async fn a_schedule_waits_with_its_mission_and_a_call_whose_tool_is_gone_shows_as_not_sent() {
    let (server, a, counter) = counted().await;
    finish(a.then(plans(&["Write"])).then(Reply::writes("one")));
    let schedule = json!({"goal": "Write", "cron": "0 7 29 2 *", "time_zone": "UTC"});
    server.post("schedules", schedule).await.ok();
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
    assert_says(&skipped, "waiting for an approval");

    server
        .patch("mcp-servers/log", json!({"enabled": false}))
        .await
        .ok();
    server.put("approvals/1", yes()).await.ok();
    let mission =
        eventually(async || Some(first("missions").await).filter(|one| one["status"] == "done"))
            .await;
    let mission = server
        .get(&format!("missions/{}", string(&mission["id"])))
        .await;
    assert_says(&mission["approvals"][0]["why"], "never sent");
    assert!(
        a.asked()[2].to_string().contains("This call did not run") && counter.written().is_empty()
    );
}

#[tokio::test]
async fn neither_a_chat_nor_a_member_s_mission_can_write_even_with_the_tool_allowlisted() {
    let (server, a, counter) = counted().await;
    server
        .patch(
            "agents/General",
            json!({"approval_allowlist": ["log__append"]}),
        )
        .await
        .ok();
    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .ok();
    assert_each_says(
        &server
            .use_tools(&a, "Write", &[("log__append", json!({"line": "chat"}))])
            .await,
        &["no tool"],
    );

    let (member, _) = server.member("member").await;
    finish(a.then(plans(&["Write"])).then(Reply::writes("member")));
    member
        .send("POST", "missions", json!({"goal": "Write"}))
        .await
        .ok();
    eventually(async || {
        (member.get("missions").await.ok()["items"][0]["status"] == "done").then_some(())
    })
    .await;
    assert_says(&a.asked()[4]["messages"][3]["content"], "no tool");
    assert!(counter.written().is_empty());
}

#[tokio::test]
async fn the_decision_model_can_add_an_approval_and_never_remove_one() {
    let (server, a, counter) = counted().await;
    let jev = server.add_decider().await;
    server
        .patch(
            "agents/General",
            json!({"approval_allowlist": ["log__append"]}),
        )
        .await
        .ok();
    jev.then(Reply::nouls([("destructive", 0.01)]))
        .then(Reply::nouls([("destructive", 0.2)]));
    jev.then(Reply::error(500, "Down"))
        .then(Reply::nouls([("destructive", 0.0)]));
    a.then(plans(&["Write"]));
    for line in ["harmless", "doubtful", "unjudged", "unlisted"] {
        a.then(Reply::writes(line));
    }
    finish(&a);
    let mission = server.begin(json!({})).await;
    assert_says(
        &server.answer(&mission, yes()).await["why"],
        "probability of 0.20",
    );
    server.rested(&mission).await;
    assert_eq!(counter.written(), ["harmless", "doubtful"]);
    server
        .patch("agents/General", json!({"approval_allowlist": []}))
        .await
        .ok();
    assert_says(
        &server.answer(&mission, yes()).await["why"],
        "could not be judged",
    );
    assert_says(
        &server.rested(&mission).await["approvals"][3]["why"],
        "not on the agent's allowlist",
    );
    assert_has(
        &server.act(&mission, "cancel").await.ok(),
        json!({"status": "cancelled", "approvals": [{}, {}, {}]}),
    );
    assert_eq!((counter.written().len(), jev.asked().len()), (3, 3));
}

/// The leases are run out by hand, but for the first, which shows that they lapse.
async fn crash(server: Server, is_first: bool) -> Server {
    let server = server.kill().start().await;
    if !is_first {
        let lapse = "UPDATE missions SET leased_until = now() WHERE leased_until > now() AND lease IS NOT NULL
                     AND NOT EXISTS (SELECT FROM runs WHERE started_at > pg_postmaster_start_time())";
        sqlx::query(lapse)
            .execute(&server.database().await)
            .await
            .unwrap();
    }
    server
}

#[tokio::test]
async fn killed_in_every_state_it_finishes_pays_for_no_finished_step_twice_and_repeats_no_write() {
    let (mut server, a, counter) = counted().await;
    let script = [
        Reply::says("No plan"),
        plans(&["Write"]),
        Reply::writes("first"),
        Reply::says("Written"),
        Reply::says(r#"{"findings": [{"part": 1, "problem": "One is missing"}]}"#),
        Reply::writes("hang"),
        Reply::says("Written again"),
        Reply::passes_review(),
        Reply::says("All done"),
    ];
    // Each request is first left hanging, for the crash to come in.
    let hanging: Vec<Live> = script.map(|reply| (a.then_live(), a.then(reply)).0).into();
    let mission = server.begin(json!({})).await;
    let mut stages = Vec::new();
    for (at, live) in hanging.iter().enumerate() {
        if at == 3 {
            server.rested(&mission).await;
            server = crash(server, false).await;
            server.act(&mission, "pause").await.ok();
            server = crash(server, false).await;
            server.put("approvals/1", yes()).await.ok();
            server = crash(server, false).await;
            assert!(counter.written().is_empty());
            server.act(&mission, "resume").await.ok();
        } else if at == 6 {
            server.answer(&mission, yes()).await;
            eventually(async || (counter.written().len() == 2).then_some(())).await;
            server = crash(server, false).await;
            assert_says(
                &server.answer(&mission, json!({"approve": false})).await["why"],
                "may have run",
            );
        }
        live.send(text("Half a"));
        eventually(async || (a.asked().len() == 2 * at + 1).then_some(())).await;
        stages.push(server.get(&mission).await["stage"].clone());
        server = crash(server, at == 0).await;
    }
    let [rework, review] = ["Rework of part 1", "Review"];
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
    assert_has(
        &server.rested(&mission).await,
        json!({"status": "done", "report": "All done", "spend_usd": 0.0126,
               "approvals": [{"status": "done"}, {"status": "unknown"}, {"status": "denied"}]}),
    );
    assert_eq!(
        (counter.written(), a.asked().len()),
        (vec!["first".to_owned(), "hang".to_owned()], 18)
    );
    assert!(
        a.asked()
            .chunks(2)
            .all(|tries| tries[0]["messages"][1] == tries[1]["messages"][1])
    );
}
