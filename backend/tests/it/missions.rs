//! Missions: their stages, their bounds and their schedules.

use chrono::{DateTime, Timelike, Utc};
use serde_json::{Value, json};

use crate::support::*;

async fn one() -> (Server, Provider) {
    let server = Launch::new().start().await;
    let a = server.add_provider("A").await;
    (server, a)
}

fn finish_with(a: &Provider, result: &str) {
    a.then(Reply::says(result))
        .then(Reply::passes_review())
        .then(Reply::says("All done"));
}

#[tokio::test]
async fn code_checks_citations_before_the_review_route_reviews_and_the_report_reaches_the_phone() {
    let (server, a, b) = pair().await;
    let bot = server.add_bot("telegram").await;
    server.write("Notes/nas.md", "The NAS is backed up nightly.");
    server.add_source("Notes").await;
    server
        .put(
            "routes/strict",
            json!({"chain": [{"provider": "B", "model": "small"}]}),
        )
        .await
        .ok();
    server
        .patch(
            "agents/General",
            json!({"review_route": "strict", "budget_usd": 0.5}),
        )
        .await
        .ok();
    let cited = "Nightly.\n\n## Sources\n- Notes/nas.md";
    a.then(plans(&["Look it up", "Sum it up"]))
        .then(Reply::says(cited))
        .then(Reply::says("Short"));
    a.then(Reply::calls(&[(
        "read",
        json!({"source": "Notes", "path": "nas.md"}),
    )]))
    .then(Reply::says(cited));
    b.then(Reply::says(
        r#"{"findings": [{"part": 2, "problem": "Too short"}]}"#,
    ))
    .then(Reply::passes_review());
    a.then(Reply::says("Longer"))
        .then(Reply::says("It is backed up <b>nightly</b>."));

    let mission = server.begin(json!({})).await;
    assert_has(
        &server.rested(&mission).await,
        json!({"status": "done", "reason": null, "report": "It is backed up <b>nightly</b>.", "budget_usd": 0.5, "spend_usd": 0.0126,
               "plan": [{"title": "Look it up", "done": true}, {"done": true, "result": "Longer"}]}),
    );
    assert_eq!(
        each(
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
    assert_says(
        &a.asked()[3]["messages"][1]["content"],
        "which was not read",
    );
    assert!(
        b.asked().len() == 2 && b.offered().is_empty() && b.last().body.contains("<untrusted_data")
    );
    bot.expect_reply("It is backed up &lt;b&gt;nightly").await;

    server
        .act(&mission, "resume")
        .await
        .refused(409, None, "has ended");
    server.delete(&mission).await.ok();
    assert!(!server.get("runs").await.to_string().contains("Longer"));
    assert_has(
        &server.get("budgets").await["month"],
        json!({"spend_usd": 0.0126}),
    );
}

#[tokio::test]
async fn bad_input_is_refused_by_its_field() {
    let (server, a) = one().await;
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
            .post("missions", with(json!({"goal": "Brief me"}), bad.clone()))
            .await
            .refused(422, Some(field), words);
        server
            .post("schedules", with(good.clone(), bad))
            .await
            .refused(422, Some(field), words);
    }
    for (field, value, words) in [
        ("cron", "every morning", "no cron expression"),
        ("cron", "61 7 * * *", "no cron expression"),
        ("cron", "* * * * * *", "no cron expression"),
        ("cron", "0 0 30 2 *", "never comes"),
        ("time_zone", "UTC+2", "no time zone"),
    ] {
        server
            .post("schedules", with(good.clone(), json!({field: value})))
            .await
            .refused(422, Some(field), words);
    }
    assert_eq!(
        [
            &server.get("missions").await["items"],
            &server.get("schedules").await["items"]
        ],
        [&json!([]); 2]
    );
    assert!(a.asked().is_empty());
}

#[tokio::test]
async fn a_plan_gets_one_repair_and_a_note_steers_the_next_try() {
    let (server, a) = one().await;
    a.then(Reply::says("Sure!")).then(Reply::says("Of course!"));
    let mission = server.begin(json!({})).await;
    assert_says(
        &server.rested(&mission).await["reason"],
        "The plan could not be parsed",
    );
    assert!(a.asked().len() == 2 && a.last().body.contains("Sure!"));

    server
        .post(&format!("{mission}/notes"), json!({"text": " "}))
        .await
        .refused(422, Some("text"), "empty");
    server
        .post(
            &format!("{mission}/notes"),
            json!({"text": "Leave March alone"}),
        )
        .await
        .ok();
    finish_with(a.then(plans(&["Tidy"])), "Tidied");
    server.act(&mission, "resume").await.ok();
    assert_eq!(server.rested(&mission).await["status"], "done");
    assert!(
        a.asked()[2..]
            .iter()
            .all(|asked| asked.to_string().contains("Leave March alone"))
    );
}

#[tokio::test]
async fn the_budget_stops_it_inside_a_part_and_once_raised_nothing_is_asked_twice() {
    let (server, a) = one().await;
    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .ok();
    finish_with(
        a.then(plans(&["Look"]))
            .then(Reply::calls(&[("status", json!({}))])),
        "Fine",
    );
    let mission = server.begin(json!({"budget_usd": 0.0028})).await;
    assert_says(&server.rested(&mission).await["reason"], "of its budget");
    assert_eq!(a.asked().len(), 2);
    server
        .act(&mission, "resume")
        .await
        .refused(409, Some("budget_usd"), "Raise that");

    server.patch(&mission, json!({"budget_usd": 1})).await.ok();
    server.act(&mission, "resume").await.ok();
    assert_has(
        &server.rested(&mission).await,
        json!({"status": "done", "spend_usd": 0.007}),
    );
    assert_says(&a.asked()[2]["messages"][3]["content"], "Memory");
}

#[tokio::test]
async fn unpriced_steps_are_bounded_by_their_count() {
    let server = Launch::new().start().await;
    let a = Provider::start().await;
    server
        .post(
            "providers?validate=false",
            with(a.named("A"), json!({"models": [{"id": "small"}]})),
        )
        .await
        .ok();
    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .ok();
    a.then(plans(&["One", "Two", "Three"]));
    for step in 1..=60 {
        a.then(if step % 20 == 0 {
            Reply::says("Done")
        } else {
            Reply::calls(&[("status", json!({}))])
        });
    }
    let mission = server.rested(&server.begin(json!({})).await).await;
    assert_has(
        &mission,
        json!({"status": "paused", "spend_usd": 0, "unpriced_steps": 40}),
    );
    assert_eq!(a.asked().len(), 40);
}

#[tokio::test]
async fn the_kill_switch_holds_it_until_released_but_never_resumes_what_its_owner_paused() {
    let (server, a) = one().await;
    let asked = async |count| eventually(async || (a.asked().len() == count).then_some(())).await;
    let live = a.then_live();
    let paused = server.begin(json!({})).await;
    asked(1).await;
    assert_eq!(server.act(&paused, "pause").await.ok()["status"], "paused");
    live.abandoned().await;

    let live = a.then_live();
    let mission = server.begin(json!({})).await;
    asked(2).await;
    let chat = server.chat().await;
    server.turn(&chat, "/stop").await;
    live.abandoned().await;
    assert_says(&server.rested(&mission).await["reason"], "kill switch");
    assert_eq!(server.act(&mission, "resume").await.status, 503);
    finish_with(a.then(plans(&["Tidy"])), "Tidied");
    server.turn(&chat, "resume").await;
    eventually(async || (server.get(&mission).await["status"] == "done").then_some(())).await;
    assert_eq!(server.get(&paused).await["reason"], "You paused it.");
    assert_eq!(
        server.act(&paused, "cancel").await.ok()["status"],
        "cancelled"
    );
    assert_eq!(a.asked().len(), 6);
}

#[tokio::test]
async fn a_schedule_keeps_its_zone_s_clock_and_many_missed_times_run_once() {
    let (server, a) = one().await;
    // Half a day away, so that its time cannot really come during the test.
    let hour = (Utc::now().hour() + 12) % 24;
    let new = json!({"goal": "Brief me", "cron": format!(" 45  {} * * * ", (hour + 5) % 24), "time_zone": "asia/kolkata"});
    let schedule = server.post("schedules", new).await.ok();
    let next = |schedule: &Value| {
        string(&schedule["next_at"])
            .parse::<DateTime<Utc>>()
            .unwrap()
    };
    assert_eq!(
        (
            &schedule["time_zone"],
            next(&schedule).hour(),
            next(&schedule).minute()
        ),
        (&json!("Asia/Kolkata"), hour, 15)
    );

    finish_with(a.then(plans(&["Look"])), "Fine");
    sqlx::query("UPDATE schedules SET next_at = next_at - interval '9 days'")
        .execute(&server.database().await)
        .await
        .unwrap();
    let missions = async || server.get("missions").await["items"].clone();
    eventually(async || (missions().await[0]["status"] == "done").then_some(())).await;
    assert_has(
        &missions().await,
        json!([{"goal": "Brief me", "schedule_id": schedule["id"]}]),
    );
    let endpoint = format!("schedules/{}", string(&schedule["id"]));
    assert_eq!(next(&server.get(&endpoint).await), next(&schedule));
    assert_eq!(
        server
            .patch(&endpoint, json!({"enabled": false}))
            .await
            .ok()["next_at"],
        Value::Null
    );
}

#[tokio::test]
async fn a_zone_that_is_named_like_an_abbreviation_has_its_summer() {
    let (server, _a) = one().await;
    let schedule = server
        .post(
            "schedules",
            json!({"goal": "Brief me", "cron": "0 7 1 7 *", "time_zone": "CET"}),
        )
        .await;
    // Newer systems leave such names out.
    match schedule.status {
        422 => schedule.refused(422, Some("time_zone"), "no time zone"),
        _ => assert_says(&schedule.ok()["next_at"], "-07-01T05:00"),
    }
}

#[tokio::test]
async fn a_report_that_was_cut_off_says_so() {
    let (server, a) = one().await;
    a.then(plans(&["Look"]))
        .then(Reply::says("Fine"))
        .then(Reply::passes_review());
    a.then(Reply::chunks([text("All is we"), finish("length")]));
    let mission = server.rested(&server.begin(json!({})).await).await;
    assert_eq!(
        mission["report"],
        "*The answer was cut off at the model's limit.*\n\nAll is we"
    );
}

#[tokio::test]
async fn a_schedule_starts_no_mission_while_its_last_one_is_paused() {
    let (server, _a, _b) = pair().await;
    let schedule =
        json!({"goal": "Brief me", "budget_usd": 0.0001, "cron": "0 0 29 2 *", "time_zone": "UTC"});
    let schedule = format!(
        "schedules/{}",
        string(&server.post("schedules", schedule).await.ok()["id"])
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
    assert_eq!(server.rested(&mission).await["status"], "paused");

    assert_eq!(let_its_time_come().await.len(), 1);
    assert_says(&server.get(&schedule).await["problem"], "is paused");
    server.act(&mission, "cancel").await.ok();
    assert_eq!(let_its_time_come().await.len(), 2);
}
