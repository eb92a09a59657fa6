//! Tests missions: their stages, their limits and their schedules.

use chrono::{DateTime, Timelike, Utc};
use serde_json::{Value, json};

use crate::support::*;

async fn start_with_one_provider() -> (Server, MockProvider) {
    let server = Launch::new().start().await;
    let a = server.add_provider("A").await;
    (server, a)
}

/// Scripts the rest of a mission: this result of a part, a review that passes, and the report.
fn script_ending(a: &MockProvider, result: &str) {
    a.enqueue(Reply::answer(result))
        .enqueue(Reply::passes_review())
        .enqueue(Reply::answer("All done"));
}

#[tokio::test]
async fn code_checks_citations_before_the_review_route_reviews_and_the_report_reaches_the_phone() {
    let (server, a, b) = start_with_two_providers().await;
    let bot = server.add_bot("telegram").await;
    server.write_file("Notes/nas.md", "The NAS is backed up nightly.");
    server.add_source("Notes").await;
    server
        .put(
            "routes/strict",
            json!({"chain": [{"provider": "B", "model": "small"}]}),
        )
        .await
        .assert_ok();
    server
        .patch(
            "agents/General",
            json!({"review_route": "strict", "budget_usd": 0.5}),
        )
        .await
        .assert_ok();
    let cited = "Nightly.\n\n## Sources\n- Notes/nas.md";
    a.enqueue(plan_reply(&["Look it up", "Sum it up"]))
        .enqueue(Reply::answer(cited))
        .enqueue(Reply::answer("Short"));
    a.enqueue(Reply::tool_calls(&[(
        "read",
        json!({"source": "Notes", "path": "nas.md"}),
    )]))
    .enqueue(Reply::answer(cited));
    b.enqueue(Reply::answer(
        r#"{"findings": [{"part": 2, "problem": "Too short"}]}"#,
    ))
    .enqueue(Reply::passes_review());
    a.enqueue(Reply::answer("Longer"))
        .enqueue(Reply::answer("It is backed up <b>nightly</b>."));

    let mission = server.start_mission(json!({})).await;
    assert_json_includes(
        &server.wait_for_mission(&mission).await,
        json!({
            "status": "done",
            "reason": null,
            "report": "It is backed up <b>nightly</b>.",
            "budget_usd": 0.5,
            "spend_usd": 0.0126,
            "plan": [{"title": "Look it up", "done": true}, {"done": true, "result": "Longer"}],
        }),
    );
    assert_eq!(
        pluck(
            &server.get(&format!("{mission}/timeline")).await["items"],
            "label"
        ),
        json!([
            "Plan",
            "Part 1",
            "Part 2",
            "Rework of part 1",
            "Review",
            "Rework of part 2",
            "Review",
            "Report"
        ])
    );
    assert_contains(
        &a.requests()[3]["messages"][1]["content"],
        "which was not read",
    );
    assert!(
        b.requests().len() == 2
            && b.offered_tools().is_empty()
            && b.last_request().body.contains("<untrusted_data")
    );
    bot.expect_reply("It is backed up &lt;b&gt;nightly").await;

    server
        .mission_action(&mission, "resume")
        .await
        .assert_refused(409, None, "has ended");
    server.delete(&mission).await.assert_ok();
    assert!(!server.get("runs").await.to_string().contains("Longer"));
    assert_json_includes(
        &server.get("budgets").await["month"],
        json!({"spend_usd": 0.0126}),
    );
}

#[tokio::test]
async fn bad_input_is_refused_by_its_field() {
    let (server, a) = start_with_one_provider().await;
    let good =
        json!({"agent": "General", "goal": "Brief me", "cron": "0 7 * * *", "time_zone": "UTC"});
    for (field, value, words) in [
        ("goal", json!(" \n"), "achieve"),
        ("budget_usd", json!(0), "more than zero"),
        ("budget_usd", json!(-1), "more than zero"),
        ("agent", json!("Nobody"), "Nobody"),
    ] {
        let bad = json!({field: value});
        server
            .post("missions", merge(json!({"goal": "Brief me"}), bad.clone()))
            .await
            .assert_refused(422, Some(field), words);
        server
            .post("schedules", merge(good.clone(), bad))
            .await
            .assert_refused(422, Some(field), words);
    }
    for (field, value, words) in [
        ("cron", "every morning", "no cron expression"),
        ("cron", "61 7 * * *", "no cron expression"),
        ("cron", "* * * * * *", "no cron expression"),
        ("cron", "0 0 30 2 *", "never comes"),
        ("time_zone", "UTC+2", "no time zone"),
    ] {
        server
            .post("schedules", merge(good.clone(), json!({field: value})))
            .await
            .assert_refused(422, Some(field), words);
    }
    assert_eq!(server.get("missions").await["items"], json!([]));
    assert_eq!(server.get("schedules").await["items"], json!([]));
    assert!(a.requests().is_empty());
}

#[tokio::test]
async fn a_plan_gets_one_repair_and_a_note_steers_the_next_try() {
    let (server, a) = start_with_one_provider().await;
    a.enqueue(Reply::answer("Sure!"))
        .enqueue(Reply::answer("Of course!"));
    let mission = server.start_mission(json!({})).await;
    assert_contains(
        &server.wait_for_mission(&mission).await["reason"],
        "The plan could not be parsed",
    );
    assert!(a.requests().len() == 2 && a.last_request().body.contains("Sure!"));

    server
        .post(&format!("{mission}/notes"), json!({"text": " "}))
        .await
        .assert_refused(422, Some("text"), "empty");
    server
        .post(
            &format!("{mission}/notes"),
            json!({"text": "Leave March alone"}),
        )
        .await
        .assert_ok();
    script_ending(a.enqueue(plan_reply(&["Tidy"])), "Tidied");
    server.mission_action(&mission, "resume").await.assert_ok();
    assert_eq!(server.wait_for_mission(&mission).await["status"], "done");
    assert!(
        a.requests()[2..]
            .iter()
            .all(|asked| asked.to_string().contains("Leave March alone"))
    );
}

#[tokio::test]
async fn the_budget_stops_it_inside_a_part_and_once_raised_nothing_is_asked_twice() {
    let (server, a) = start_with_one_provider().await;
    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .assert_ok();
    script_ending(
        a.enqueue(plan_reply(&["Look"]))
            .enqueue(Reply::tool_calls(&[("status", json!({}))])),
        "Fine",
    );
    let mission = server.start_mission(json!({"budget_usd": 0.0028})).await;
    assert_contains(
        &server.wait_for_mission(&mission).await["reason"],
        "of its budget",
    );
    assert_eq!(a.requests().len(), 2);
    server
        .mission_action(&mission, "resume")
        .await
        .assert_refused(409, Some("budget_usd"), "Raise that");

    server
        .patch(&mission, json!({"budget_usd": 1}))
        .await
        .assert_ok();
    server.mission_action(&mission, "resume").await.assert_ok();
    assert_json_includes(
        &server.wait_for_mission(&mission).await,
        json!({"status": "done", "spend_usd": 0.007}),
    );
    assert_contains(&a.requests()[2]["messages"][3]["content"], "Memory");
}

#[tokio::test]
async fn unpriced_steps_are_bounded_by_their_count() {
    let server = Launch::new().start().await;
    let a = MockProvider::start().await;
    server
        .post(
            "providers?validate=false",
            merge(a.config("A"), json!({"models": [{"id": "small"}]})),
        )
        .await
        .assert_ok();
    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .assert_ok();
    a.enqueue(plan_reply(&["One", "Two", "Three"]));
    for step in 1..=60 {
        a.enqueue(if step % 20 == 0 {
            Reply::answer("Done")
        } else {
            Reply::tool_calls(&[("status", json!({}))])
        });
    }
    let mission = server
        .wait_for_mission(&server.start_mission(json!({})).await)
        .await;
    assert_json_includes(
        &mission,
        json!({"status": "paused", "spend_usd": 0, "unpriced_steps": 40}),
    );
    assert_eq!(a.requests().len(), 40);
}

#[tokio::test]
async fn the_kill_switch_holds_it_until_released_but_never_resumes_what_its_owner_paused() {
    let (server, a) = start_with_one_provider().await;
    let asked =
        async |count| eventually(async || (a.requests().len() == count).then_some(())).await;
    let live = a.enqueue_live();
    let paused = server.start_mission(json!({})).await;
    asked(1).await;
    assert_eq!(
        server.mission_action(&paused, "pause").await.assert_ok()["status"],
        "paused"
    );
    live.wait_for_disconnect().await;

    let live = a.enqueue_live();
    let mission = server.start_mission(json!({})).await;
    asked(2).await;
    let chat = server.create_chat().await;
    server.run_turn(&chat, "/stop").await;
    live.wait_for_disconnect().await;
    assert_contains(
        &server.wait_for_mission(&mission).await["reason"],
        "kill switch",
    );
    assert_eq!(server.mission_action(&mission, "resume").await.status, 503);
    script_ending(a.enqueue(plan_reply(&["Tidy"])), "Tidied");
    server.run_turn(&chat, "resume").await;
    eventually(async || (server.get(&mission).await["status"] == "done").then_some(())).await;
    assert_eq!(server.get(&paused).await["reason"], "You paused it.");
    assert_eq!(
        server.mission_action(&paused, "cancel").await.assert_ok()["status"],
        "cancelled"
    );
    assert_eq!(a.requests().len(), 6);
}

#[tokio::test]
async fn a_schedule_keeps_its_zone_s_clock_and_many_missed_times_run_once() {
    let (server, a) = start_with_one_provider().await;
    // The schedule's time is half a day away, so that it cannot really come during the test.
    let hour = (Utc::now().hour() + 12) % 24;
    let new = json!({
        "goal": "Brief me",
        "cron": format!(" 45  {} * * * ", (hour + 5) % 24),
        "time_zone": "asia/kolkata",
    });
    let schedule = server.post("schedules", new).await.assert_ok();
    let next = |schedule: &Value| {
        string(&schedule["next_at"])
            .parse::<DateTime<Utc>>()
            .unwrap()
    };
    assert_eq!(schedule["time_zone"], json!("Asia/Kolkata"));
    assert_eq!(next(&schedule).hour(), hour);
    assert_eq!(next(&schedule).minute(), 15);

    script_ending(a.enqueue(plan_reply(&["Look"])), "Fine");
    sqlx::query("UPDATE schedules SET next_at = next_at - interval '9 days'")
        .execute(&server.database().await)
        .await
        .unwrap();
    let missions = async || server.get("missions").await["items"].clone();
    eventually(async || (missions().await[0]["status"] == "done").then_some(())).await;
    assert_json_includes(
        &missions().await,
        json!([{"goal": "Brief me", "schedule_id": schedule["id"]}]),
    );
    let endpoint = format!("schedules/{}", string(&schedule["id"]));
    assert_eq!(next(&server.get(&endpoint).await), next(&schedule));
    assert_eq!(
        server
            .patch(&endpoint, json!({"enabled": false}))
            .await
            .assert_ok()["next_at"],
        Value::Null
    );
}

#[tokio::test]
async fn a_zone_that_is_named_like_an_abbreviation_has_its_summer() {
    let (server, _a) = start_with_one_provider().await;
    let schedule = server
        .post(
            "schedules",
            json!({"goal": "Brief me", "cron": "0 7 1 7 *", "time_zone": "CET"}),
        )
        .await;
    // The time zone data of newer systems leaves such names out.
    match schedule.status {
        422 => schedule.assert_refused(422, Some("time_zone"), "no time zone"),
        _ => assert_contains(&schedule.assert_ok()["next_at"], "-07-01T05:00"),
    }
}

#[tokio::test]
async fn a_report_that_was_cut_off_says_so() {
    let (server, a) = start_with_one_provider().await;
    a.enqueue(plan_reply(&["Look"]))
        .enqueue(Reply::answer("Fine"))
        .enqueue(Reply::passes_review());
    a.enqueue(Reply::event_stream([
        text_chunk("All is we"),
        finish_chunk("length"),
    ]));
    let mission = server
        .wait_for_mission(&server.start_mission(json!({})).await)
        .await;
    assert_eq!(
        mission["report"],
        "*The answer was cut off at the model's limit.*\n\nAll is we"
    );
}

#[tokio::test]
async fn a_schedule_starts_no_mission_while_its_last_one_is_paused() {
    let (server, _a, _b) = start_with_two_providers().await;
    let schedule =
        json!({"goal": "Brief me", "budget_usd": 0.0001, "cron": "0 0 29 2 *", "time_zone": "UTC"});
    let schedule = format!(
        "schedules/{}",
        string(&server.post("schedules", schedule).await.assert_ok()["id"])
    );
    let database = server.database().await;
    let let_its_time_come = async || {
        sqlx::query("UPDATE schedules SET next_at = now()")
            .execute(&database)
            .await
            .unwrap();
        let due = "SELECT count(*) FROM schedules WHERE next_at <= now()";
        eventually(async || (count(&database, due).await == 0).then_some(())).await;
        server.get("missions").await["items"]
            .as_array()
            .unwrap()
            .clone()
    };
    let mission = format!("missions/{}", string(&let_its_time_come().await[0]["id"]));
    assert_eq!(server.wait_for_mission(&mission).await["status"], "paused");

    assert_eq!(let_its_time_come().await.len(), 1);
    assert_contains(&server.get(&schedule).await["problem"], "is paused");
    server.mission_action(&mission, "cancel").await.assert_ok();
    assert_eq!(let_its_time_come().await.len(), 2);
}
