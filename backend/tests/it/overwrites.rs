//! Tests that a stale page or a repeated request overwrites nothing, and that a deletion says what
//! will stop.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_patch_is_refused_if_a_field_is_no_longer_as_it_was_seen() {
    let (server, _a, _b) = start_with_two_providers().await;
    let entry = |provider: &str, model: &str| json!({"provider": provider, "model": model});
    let seen = server.get("routes/default").await["chain"].clone();
    let theirs = json!([
        entry("A", "small"),
        entry("B", "small"),
        entry("B", "large")
    ]);
    server
        .patch("routes/default", json!({"chain": theirs}))
        .await
        .assert_ok();

    let dragged = json!([entry("B", "small"), entry("A", "small")]);
    let stale = json!({"chain": dragged, "seen": {"chain": seen}});
    server.patch("routes/default", stale).await.assert_refused(
        409,
        None,
        "“chain” was changed elsewhere",
    );
    assert_eq!(server.get("routes/default").await["chain"], theirs);

    server
        .patch(
            "routes/default",
            json!({"retries": 0, "seen": {"retries": 1}}),
        )
        .await
        .assert_ok();
    let current = json!({"chain": dragged, "seen": {"chain": theirs}});
    for _ in 0..2 {
        assert_eq!(
            server
                .patch("routes/default", current.clone())
                .await
                .assert_ok()["chain"],
            dragged
        );
    }
    server
        .patch("routes/default", json!({"seen": {"typo": 1}}))
        .await
        .assert_refused(422, Some("seen.typo"), "typo");

    server
        .put("budgets", json!({"day_usd": 2.0, "month_usd": 30}))
        .await
        .assert_ok();
    server
        .patch("budgets", json!({"day_usd": 3, "seen": {"day_usd": 2}}))
        .await
        .assert_ok();
    server
        .patch(
            "budgets",
            json!({"month_usd": 9, "seen": {"month_usd": null}}),
        )
        .await
        .assert_refused(409, None, "month_usd");
    assert_json_includes(
        &server.get("budgets").await,
        json!({"day": {"limit_usd": 3}, "month": {"limit_usd": 30}}),
    );
}

#[tokio::test]
async fn a_file_is_applied_as_its_preview_showed_or_not_at_all() {
    let (server, _a, _b) = start_with_two_providers().await;
    let export = Response::fetch(server.request("GET", "configuration"))
        .await
        .text;
    let file = export.replace("[budgets]", "[budgets]\nday_usd = 5");
    let apply = async |query: String| {
        server
            .upload("PUT", &format!("configuration?{query}"), file.clone())
            .await
    };
    let preview = apply("dry_run=true".to_owned()).await.assert_ok();
    assert_eq!(pluck(&preview["items"], "kind"), json!(["budgets"]));

    server
        .post("agents", json!({"name": "Late", "route": "default"}))
        .await
        .assert_ok();
    apply(format!("version={}", string(&preview["version"])))
        .await
        .assert_refused(409, None, "since the preview");
    server.get("agents/Late").await;

    let preview = apply("dry_run=true".to_owned()).await.assert_ok();
    assert_eq!(
        apply(format!("version={}", string(&preview["version"])))
            .await
            .assert_ok(),
        preview
    );
    assert_eq!(server.get("budgets").await["day"]["limit_usd"], 5.0);
}

#[tokio::test]
async fn removing_an_agent_or_a_route_s_last_model_says_what_will_stop() {
    let (server, _a, _b) = start_with_two_providers().await;
    let (member, _) = server.add_member("member").await;
    server
        .post("agents", json!({"name": "Brief", "route": "default"}))
        .await
        .assert_ok();
    let schedule = json!({
        "agent": "Brief",
        "goal": "A private goal",
        "cron": "0 0 29 2 *",
        "time_zone": "UTC",
    });
    member.send("POST", "schedules", schedule).await.assert_ok();
    let work = json!({"agent": "Brief", "schedules": 1, "missions": 0, "owners": ["member"]});
    assert_eq!(server.get("agents/Brief/work").await, work);

    let export = Response::fetch(server.request("GET", "configuration"))
        .await
        .text;
    let file = server.write_file(
        "renamed.toml",
        export.replace("name = \"Brief\"", "name = \"Morning brief\""),
    );
    let said = server
        .launch
        .succeeds(&["apply", file.to_str().unwrap(), "--dry-run"])
        .await;
    assert!(
        said.contains("Without the agent “Brief”, 1 schedule will stop (owned by member)."),
        "{said}"
    );

    let emptied = "[[route]]\nname = 'default'\nchain = []";
    let preview = server
        .upload("PUT", "configuration?dry_run=true", emptied)
        .await
        .assert_ok();
    assert_contains(
        &preview["warnings"][0],
        "will have no model, so every request to it will fail. These agents use it: Brief",
    );
}

#[tokio::test]
async fn an_upload_or_an_import_can_refuse_to_replace() {
    let server = Launch::new().start().await;
    server
        .post("sources", json!({"name": "Notes"}))
        .await
        .assert_ok();
    let file = "sources/Notes/files?path=a.md";
    for _ in 0..2 {
        server
            .upload("PUT", &format!("{file}&replace=false"), "First")
            .await
            .assert_ok();
    }
    server
        .upload("PUT", &format!("{file}&replace=false"), "Second")
        .await
        .assert_refused(409, Some("path"), "another file");
    assert_eq!(
        Response::fetch(server.request("GET", file)).await.text,
        "First"
    );

    let set = "eval-suites/triage/mine?replace=false";
    server
        .upload("PUT", set, "text,tier\nHi,simple\nBye,simple")
        .await
        .assert_ok();
    server
        .upload("PUT", set, "text,tier\nProve it,complex")
        .await
        .assert_refused(409, None, "already has 2 dev cases");
    server
        .upload(
            "PUT",
            &format!("{set}&part=held_out"),
            "text,tier\nProve it,complex",
        )
        .await
        .assert_ok();
    assert_eq!(
        server.get("eval-suites/triage/mine").await["items"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn the_preview_of_a_retention_counts_what_it_then_removes() {
    let (server, _a, _b) = start_with_two_providers().await;
    let idle = server.create_chat().await;
    let in_use = server.create_chat().await;
    let recent = server.create_chat().await;
    server.run_turn(&idle, "Old").await;
    server.run_turn(&in_use, "Old").await;
    let age = "UPDATE runs SET finished_at = finished_at - interval '10 days';
               UPDATE chats SET updated_at = updated_at - interval '10 days'";
    sqlx::raw_sql(age)
        .execute(&server.database().await)
        .await
        .unwrap();
    server.run_turn(&in_use, "New").await;
    server.run_turn(&recent, "New").await;

    let preview = async |days: u32| {
        server
            .get(&format!("settings/retention-preview?retention_days={days}"))
            .await
    };
    assert_eq!(
        preview(1000).await,
        json!({"chats": 0, "shortened_chats": 0, "missions": 0, "runs": 0})
    );
    assert_eq!(
        preview(1).await,
        json!({"chats": 1, "shortened_chats": 1, "missions": 0, "runs": 2})
    );
    server
        .patch("settings", json!({"retention_days": 1}))
        .await
        .assert_ok();
    eventually(async || {
        (pluck(&server.get("chats").await["items"], "id") == json!([recent, in_use])).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_message_that_is_sent_again_with_its_key_starts_one_turn() {
    let (server, a, _b) = start_with_two_providers().await;
    let chat = server.create_chat().await;
    let send = async |chat: &str, message: Value| {
        server
            .post(&format!("chats/{chat}/messages"), message)
            .await
    };
    let message = json!({"text": "Hello", "idempotency_key": "first"});
    assert_eq!(
        Response::fetch(server.request("GET", "sent-messages/first"))
            .await
            .status,
        404
    );

    let together = join_all((0..5).map(|_| send(&chat, message.clone()))).await;
    let first = together[0].assert_ok();
    assert!(
        together
            .iter()
            .all(|response| response.assert_ok() == first)
    );
    server.wait_for_run(string(&first["run_id"])).await;
    assert_eq!(send(&chat, message.clone()).await.assert_ok(), first);
    assert_eq!(
        server.get("sent-messages/first").await,
        merge(first, json!({"chat_id": chat}))
    );
    assert_eq!(a.requests().len(), 1);

    let other_text = merge(message.clone(), json!({"text": "Goodbye"}));
    send(&chat, other_text)
        .await
        .assert_refused(409, Some("idempotency_key"), "another message");
    send(&server.create_chat().await, message.clone())
        .await
        .assert_refused(409, Some("idempotency_key"), "another message");

    let (member, _) = server.add_member("member").await;
    assert_eq!(member.get("sent-messages/first").await.status, 404);
    let (own_chat, _) = member.ask_in_new_chat("Hello").await;
    assert_eq!(member.run_turn(&own_chat, message).await["status"], "done");
}

#[tokio::test]
async fn a_mission_or_a_schedule_that_is_sent_twice_is_made_once() {
    let (server, _a, _b) = start_with_two_providers().await;
    let mission = json!({"goal": "Brief me", "idempotency_key": "first"});
    let schedule = merge(
        mission.clone(),
        json!({"cron": "0 0 29 2 *", "time_zone": "UTC"}),
    );
    for (endpoint, new) in [("missions", mission), ("schedules", schedule)] {
        let (first, second) = tokio::join!(
            server.post(endpoint, new.clone()),
            server.post(endpoint, new.clone())
        );
        assert_eq!(first.assert_ok()["id"], second.assert_ok()["id"]);
        let other_goal = merge(new, json!({"goal": "Something else"}));
        server.post(endpoint, other_goal).await.assert_refused(
            409,
            Some("idempotency_key"),
            "another goal",
        );
        assert_eq!(
            server.get(endpoint).await["items"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
}
