//! A stale page or a repeated request overwrites nothing, and deleting says what will stop.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_patch_is_refused_if_a_field_is_no_longer_as_it_was_seen() {
    let (server, _a, _b) = pair().await;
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
        .ok();

    let dragged = json!([entry("B", "small"), entry("A", "small")]);
    let stale = json!({"chain": dragged, "seen": {"chain": seen}});
    server
        .patch("routes/default", stale)
        .await
        .refused(409, None, "“chain” was changed elsewhere");
    assert_eq!(server.get("routes/default").await["chain"], theirs);

    server
        .patch(
            "routes/default",
            json!({"retries": 0, "seen": {"retries": 1}}),
        )
        .await
        .ok();
    let current = json!({"chain": dragged, "seen": {"chain": theirs}});
    for _ in 0..2 {
        assert_eq!(
            server.patch("routes/default", current.clone()).await.ok()["chain"],
            dragged
        );
    }
    server
        .patch("routes/default", json!({"seen": {"typo": 1}}))
        .await
        .refused(422, Some("seen.typo"), "typo");

    server
        .put("budgets", json!({"day_usd": 2.0, "month_usd": 30}))
        .await
        .ok();
    server
        .patch("budgets", json!({"day_usd": 3, "seen": {"day_usd": 2}}))
        .await
        .ok();
    server
        .patch(
            "budgets",
            json!({"month_usd": 9, "seen": {"month_usd": null}}),
        )
        .await
        .refused(409, None, "month_usd");
    assert_has(
        &server.get("budgets").await,
        json!({"day": {"limit_usd": 3}, "month": {"limit_usd": 30}}),
    );
}

#[tokio::test]
async fn a_file_is_applied_as_its_preview_showed_or_not_at_all() {
    let (server, _a, _b) = pair().await;
    let export = Response::to(server.request("GET", "configuration"))
        .await
        .text;
    let file = export.replace("[budgets]", "[budgets]\nday_usd = 5");
    let apply = async |query: String| {
        server
            .upload("PUT", &format!("configuration?{query}"), file.clone())
            .await
    };
    let preview = apply("dry_run=true".to_owned()).await.ok();
    assert_eq!(each(&preview["items"], "kind"), json!(["budgets"]));

    server
        .post("agents", json!({"name": "Late", "route": "default"}))
        .await
        .ok();
    apply(format!("version={}", string(&preview["version"])))
        .await
        .refused(409, None, "since the preview");
    server.get("agents/Late").await;

    let preview = apply("dry_run=true".to_owned()).await.ok();
    assert_eq!(
        apply(format!("version={}", string(&preview["version"])))
            .await
            .ok(),
        preview
    );
    assert_eq!(server.get("budgets").await["day"]["limit_usd"], 5.0);
}

#[tokio::test]
async fn removing_an_agent_or_a_route_s_last_model_says_what_will_stop() {
    let (server, _a, _b) = pair().await;
    let (member, _) = server.member("member").await;
    server
        .post("agents", json!({"name": "Brief", "route": "default"}))
        .await
        .ok();
    let schedule = json!({"agent": "Brief", "goal": "A private goal", "cron": "0 0 29 2 *", "time_zone": "UTC"});
    member.send("POST", "schedules", schedule).await.ok();
    let work = json!({"agent": "Brief", "schedules": 1, "missions": 0, "owners": ["member"]});
    assert_eq!(server.get("agents/Brief/work").await, work);

    let export = Response::to(server.request("GET", "configuration"))
        .await
        .text;
    let file = server.write(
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
        .ok();
    assert_says(
        &preview["warnings"][0],
        "will have no model, so every request to it will fail. These agents use it: Brief",
    );
}

#[tokio::test]
async fn an_upload_or_an_import_can_refuse_to_replace() {
    let server = Launch::new().start().await;
    server.post("sources", json!({"name": "Notes"})).await.ok();
    let file = "sources/Notes/files?path=a.md";
    for _ in 0..2 {
        server
            .upload("PUT", &format!("{file}&replace=false"), "First")
            .await
            .ok();
    }
    server
        .upload("PUT", &format!("{file}&replace=false"), "Second")
        .await
        .refused(409, Some("path"), "another file");
    assert_eq!(
        Response::to(server.request("GET", file)).await.text,
        "First"
    );

    let set = "eval-suites/triage/mine?replace=false";
    server
        .upload("PUT", set, "text,tier\nHi,simple\nBye,simple")
        .await
        .ok();
    server
        .upload("PUT", set, "text,tier\nProve it,complex")
        .await
        .refused(409, None, "already has 2 dev cases");
    server
        .upload(
            "PUT",
            &format!("{set}&part=held_out"),
            "text,tier\nProve it,complex",
        )
        .await
        .ok();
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
    let (server, _a, _b) = pair().await;
    let [idle, in_use, recent] = [
        server.chat().await,
        server.chat().await,
        server.chat().await,
    ];
    server.turn(&idle, "Old").await;
    server.turn(&in_use, "Old").await;
    let age = "UPDATE runs SET finished_at = finished_at - interval '10 days';
               UPDATE chats SET updated_at = updated_at - interval '10 days'";
    sqlx::raw_sql(age)
        .execute(&server.database().await)
        .await
        .unwrap();
    server.turn(&in_use, "New").await;
    server.turn(&recent, "New").await;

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
        .ok();
    eventually(async || {
        (each(&server.get("chats").await["items"], "id") == json!([recent, in_use])).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_message_that_is_sent_again_with_its_key_starts_one_turn() {
    let (server, a, _b) = pair().await;
    let chat = server.chat().await;
    let send = async |chat: &str, message: Value| {
        server
            .post(&format!("chats/{chat}/messages"), message)
            .await
    };
    let message = json!({"text": "Hello", "idempotency_key": "first"});
    assert_eq!(
        Response::to(server.request("GET", "sent-messages/first"))
            .await
            .status,
        404
    );

    let together = join_all((0..5).map(|_| send(&chat, message.clone()))).await;
    let first = together[0].ok();
    assert!(together.iter().all(|response| response.ok() == first));
    server.ended(string(&first["run_id"])).await;
    assert_eq!(send(&chat, message.clone()).await.ok(), first);
    assert_eq!(
        server.get("sent-messages/first").await,
        with(first, json!({"chat_id": chat}))
    );
    assert_eq!(a.asked().len(), 1);

    let other_text = with(message.clone(), json!({"text": "Goodbye"}));
    send(&chat, other_text)
        .await
        .refused(409, Some("idempotency_key"), "another message");
    send(&server.chat().await, message.clone()).await.refused(
        409,
        Some("idempotency_key"),
        "another message",
    );

    let (member, _) = server.member("member").await;
    assert_eq!(member.get("sent-messages/first").await.status, 404);
    let (own_chat, _) = member.ask("Hello").await;
    assert_eq!(member.turn(&own_chat, message).await["status"], "done");
}

#[tokio::test]
async fn a_mission_or_a_schedule_that_is_sent_twice_is_made_once() {
    let (server, _a, _b) = pair().await;
    let mission = json!({"goal": "Brief me", "idempotency_key": "first"});
    let schedule = with(
        mission.clone(),
        json!({"cron": "0 0 29 2 *", "time_zone": "UTC"}),
    );
    for (endpoint, new) in [("missions", mission), ("schedules", schedule)] {
        let (first, second) = tokio::join!(
            server.post(endpoint, new.clone()),
            server.post(endpoint, new.clone())
        );
        assert_eq!(first.ok()["id"], second.ok()["id"]);
        let other_goal = with(new, json!({"goal": "Something else"}));
        server.post(endpoint, other_goal).await.refused(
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
