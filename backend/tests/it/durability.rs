//! Tests what the ledger holds after a killed server, a database that cannot be written, and an
//! upgrade.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use sqlx::PgPool;

use crate::support::*;

#[tokio::test]
async fn a_kill_under_load_loses_no_reply_that_a_caller_saw_finish() {
    let launch = Launch::with_private_postgres().with_quick_recovery();
    let (server, a, _b) = launch_with_two_providers(launch).await;
    let (key, _) = server.create_key(json!({})).await;
    let database = server.database().await;
    let slow = a.enqueue_live();
    slow.send(text_chunk("Half"));
    let open = server
        .completion_request(&key)
        .json(&completion_body(json!({"stream": true})))
        .send()
        .await
        .unwrap();
    let open_run = open.headers()["x-waypost-run"].to_str().unwrap().to_owned();
    // Asking the server about the open call would make it save the call, so the test asks Postgres.
    eventually(async || {
        (count(
            &database,
            "SELECT count(*) FROM steps WHERE status = 'running'",
        )
        .await
            == 1)
            .then_some(())
    })
    .await;

    let finished = Mutex::new(HashSet::new());
    let requests: Vec<_> = (0..32)
        .map(|at| {
            server
                .completion_request(&key)
                .json(&completion_body(json!({"stream": at % 2 == 0})))
        })
        .collect();
    let callers = join_all(requests.iter().map(async |request| {
        while let Ok(mut response) = request.try_clone().unwrap().send().await {
            let run = response.headers()["x-waypost-run"]
                .to_str()
                .unwrap()
                .to_owned();
            // The finish reason is the earliest sign that a caller could take for the end.
            while let Ok(Some(chunk)) = response.chunk().await {
                finished.lock().extend(
                    String::from_utf8_lossy(&chunk)
                        .contains("\"stop\"")
                        .then(|| run.clone()),
                );
            }
        }
    }));
    let kill = async {
        eventually(async || (finished.lock().len() > 500).then_some(())).await;
        server.kill()
    };
    let (_, launch) = tokio::join!(callers, kill);

    let server = launch.start().await;
    let end =
        json!({"status": "interrupted", "unpriced_steps": 1, "steps": [{"status": "interrupted"}]});
    assert_json_includes(&server.wait_for_run(&open_run).await, end);
    let database = server.database().await;
    eventually(async || {
        (count(
            &database,
            "SELECT count(*) FROM runs WHERE status = 'running'",
        )
        .await
            == 0)
            .then_some(())
    })
    .await;
    let done = sqlx::query_scalar(
        "SELECT run_id::text FROM steps WHERE status = 'done' AND cost_usd = 0.0014",
    );
    let done: HashSet<String> = done
        .fetch_all(&database)
        .await
        .unwrap()
        .into_iter()
        .collect();
    assert_eq!(finished.lock().difference(&done).next(), None);
    assert_totals_are_the_sum_of_the_steps(&database).await;
    assert_json_includes(
        &server.get("keys").await["items"][0]["spend_usd"],
        json!((done.len() * 14) as f64 / 10_000.0),
    );
}

#[tokio::test]
async fn no_reply_ends_before_its_commit() {
    let (server, _a, _b) = start_with_two_providers().await;
    let _anthropic = server.add_driver_route("anthropic").await;
    let database = server.database().await;
    let mut blocker = database.begin().await.unwrap();
    sqlx::query("LOCK spend_days IN EXCLUSIVE MODE")
        .execute(&mut *blocker)
        .await
        .unwrap();
    let received = Mutex::new(String::new());
    let calls = [
        ("default", true),
        ("default", false),
        ("anthropic", true),
        ("anthropic", false),
    ]
    .map(async |(model, stream)| {
        let mut response = server
            .completion_request(TOKEN)
            .json(&completion_body(json!({"model": model, "stream": stream})))
            .send()
            .await
            .unwrap();
        while let Some(chunk) = response.chunk().await.unwrap() {
            *received.lock() += &String::from_utf8_lossy(&chunk);
        }
    });
    let look = async {
        let waiting = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually(async || {
            (received.lock().matches("Hi").count() == 2 && count(&database, waiting).await > 0)
                .then_some(())
        })
        .await;
        // This pause gives a reply that does not wait for its commit the time to arrive. A shorter
        // pause could hide a fault, but could not fail the test.
        tokio::time::sleep(Duration::from_millis(500)).await;
        let early = received.lock().clone();
        blocker.rollback().await.unwrap();
        early
    };
    let (_, early) = tokio::join!(join_all(calls), look);
    assert!(
        !early.contains("stop") && !early.contains("[DONE]"),
        "{early}"
    );
    assert_eq!(received.lock().matches("\"stop\"").count(), 4);
}

#[tokio::test]
async fn while_the_ledger_cannot_be_written_no_money_is_spent_and_no_step_is_lost() {
    let (server, a, _b) = start_with_two_providers().await;
    let database = server.database().await;
    sqlx::raw_sql("ALTER TABLE spend_days RENAME TO away")
        .execute(&database)
        .await
        .unwrap();
    for _ in 0..3 {
        server
            .complete(json!({}))
            .await
            .assert_refused(503, None, "cannot be written");
    }
    assert_eq!(a.requests().len(), 1);
    sqlx::raw_sql("ALTER TABLE away RENAME TO spend_days")
        .execute(&database)
        .await
        .unwrap();
    eventually(async || (server.complete(json!({})).await.status == 200).then_some(())).await;
    assert_eq!(
        count(
            &database,
            "SELECT count(*) FROM steps WHERE status = 'done'"
        )
        .await,
        2
    );
    assert_totals_are_the_sum_of_the_steps(&database).await;
}

#[tokio::test]
async fn a_run_whose_rows_are_refused_does_not_stop_the_heartbeat_of_another() {
    let (mut server, a, _b) = start_with_two_providers().await;
    server.allow_logged_error("a run cannot be recorded");
    let database = server.database().await;
    sqlx::raw_sql("ALTER TABLE runs ADD CHECK (output::text NOT LIKE '%Refused%')")
        .execute(&database)
        .await
        .unwrap();

    let refused_reply = a.enqueue_live();
    server
        .send_message(&server.create_chat().await, "One")
        .await;
    eventually(async || a.requests().first().cloned()).await;

    let other_reply = a.enqueue_live();
    other_reply.send(text_chunk("Half"));
    let other_run = server
        .send_message(&server.create_chat().await, "Two")
        .await;

    // Only a tick saves this text. Once one has been refused, every later tick is too.
    refused_reply.send(text_chunk("Refused"));
    eventually(async || {
        server
            .log()
            .contains("a run cannot be recorded")
            .then_some(())
    })
    .await;

    let read_heartbeat = async || {
        sqlx::query_scalar::<_, String>("SELECT heartbeat_at::text FROM runs WHERE id::text = $1")
            .bind(other_run.as_str())
            .fetch_one(&database)
            .await
            .unwrap()
    };
    let before = read_heartbeat().await;
    eventually(async || (read_heartbeat().await != before).then_some(())).await;
}

/// Starts Waypost on a database that had these rows at that migration.
async fn start_on_old_database(migration: i64, rows: &'static str) -> Server {
    let database = TestDatabase::create(Template::Empty).await;
    let pool = PgPool::connect(&database.url()).await.unwrap();
    sqlx::migrate!("../migrations")
        .run_to(migration, &pool)
        .await
        .unwrap();
    sqlx::raw_sql(rows).execute(&pool).await.unwrap();
    Launch::new().with_database(database).start().await
}

#[tokio::test]
async fn a_chat_from_before_commands_opens_whole_and_goes_on() {
    let rows = r#"
        INSERT INTO chats (id, owner_id, title, title_settled, agent)
        SELECT id, id, 'Old', true, 'General' FROM users;
        INSERT INTO runs (id, owner_id, kind, chat_id, status, finished_at, output)
        SELECT id, id, 'turn', id, 'done', now(),
               '[{"type": "step", "number": 1, "provider": "A", "model": "m"},
                 {"type": "text", "text": "Of what?"}]'
        FROM users;
        INSERT INTO turns (run_id, chat_id, message)
        SELECT id, id, '[{"type": "text", "text": "status"}]' FROM users;
        UPDATE chats SET head_id = id"#;
    let server = start_on_old_database(6, rows).await;
    let provider = server.add_provider("A").await;
    let chats = server.get("chats").await;
    assert_json_includes(
        &chats["items"],
        json!([{"title": "Old", "agent": "General", "auto": false, "endless": false}]),
    );
    server
        .run_turn(string(&chats["items"][0]["id"]), "Of the NAS")
        .await;
    assert_eq!(
        provider.message_texts(),
        ["status", "Of what?", "Of the NAS"]
    );
}

#[tokio::test]
async fn a_database_from_before_calls_and_members_opens_whole() {
    let rows = "
        INSERT INTO keys (id, owner_id, token_hash, name, scopes)
        SELECT id, id, sha256('wp_earlier'), 'Old', '{chat}' FROM users;
        INSERT INTO runs (id, owner_id, kind, agent, route)
        SELECT '01900000-0000-7000-8000-000000000000', id, 'turn', 'General', 'default' FROM users;
        INSERT INTO steps
            (run_id, number, purpose, reason, route, provider, model, output_tokens, cost_usd)
        SELECT id, 1, 'answer', 'written_order', 'default', 'A', 'small', 5, 0.25 FROM runs;
        UPDATE steps SET status = 'done';
        UPDATE runs SET status = 'done', finished_at = now()";
    let server = start_on_old_database(4, rows).await;
    let database = server.database().await;
    let _provider = server.add_provider("A").await;
    server
        .complete_with_key("wp_earlier", json!({}))
        .await
        .assert_ok();
    server.say_hello().await;
    assert_eq!(
        pluck(&server.get("runs").await["items"], "cost_usd"),
        json!([0.0014, 0.0014, 0.25])
    );
    assert_totals_are_the_sum_of_the_steps(&database).await;
}
