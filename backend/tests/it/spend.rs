//! Tests budgets, the monthly report of spend, and its export.

use serde_json::json;
use waypost_api::SpendBy;
use waypost_ledger::Window;

use crate::support::*;

/// This inserts five runs in October 2025, and uses only the columns that the first release had.
const OCTOBER: &str = "
    WITH planted (id, agent, model, day, cost) AS (VALUES
        (gen_random_uuid(), 'General', 'small', 1, 1.0),
        (gen_random_uuid(), 'General', 'large', 9, 4.0),
        (gen_random_uuid(), 'Poet', 'small', 9, 2.0),
        (gen_random_uuid(), 'Poet', '=1+1;@A1', 10, NULL),
        (gen_random_uuid(), NULL, 'small', 10, 0.00002)),
    runs AS (
        INSERT INTO runs (id, owner_id, kind, agent, started_at)
        SELECT planted.id, users.id, 'turn', agent,
               make_timestamptz(2025, 10, day, 23, 59, 59, 'UTC')
        FROM planted, users)
    INSERT INTO steps
        (run_id, number, purpose, reason, route, provider, model, started_at,
         cost_usd, latency_ms, cache_read_tokens, cache_write_tokens,
         input_usd_per_mtok, cache_read_usd_per_mtok, cache_write_usd_per_mtok)
    SELECT id, 1, 'answer', 'written_order', 'default', 'A', model,
           make_timestamptz(2025, 10, day, 23, 59, 59, 'UTC'),
           cost, 5, 10000, 1000, CASE WHEN cost >= 2 THEN 2 END, 0.2, 2.5
    FROM planted;
    UPDATE steps SET status = 'done';
    UPDATE runs SET status = 'done'";

async fn assert_october(server: &Server) {
    let by_agent = server.get("spend/month?month=2025-10&by=agent").await;
    let groups = json!([
        {"name": "General", "spend_usd": 5},
        {"name": "Poet", "steps": 2, "unpriced_steps": 1},
        {"name": null},
    ]);
    assert_json_includes(
        &by_agent,
        json!({
            "spend_usd": 7.00002,
            "unpriced_steps": 1,
            "cache_saved_usd": 0.035,
            "projected_usd": null,
            "groups": groups,
        }),
    );
    let days = by_agent["groups"][0]["days_usd"].as_array().unwrap();
    assert_eq!(days.len(), 31);
    assert_eq!(days[0], json!(1.0));
    assert_eq!(days[8], json!(4.0));
    assert_eq!(days[9], json!(0.0));
    assert_eq!(
        pluck(
            &server.get("spend/runs?month=2025-10").await["items"],
            "cost_usd"
        ),
        json!([4.0, 2.0, 1.0, 0.00002])
    );
}

#[tokio::test]
async fn a_month_is_reported_projected_and_exported() {
    let server = Launch::new().start().await;
    let database = server.database().await;
    sqlx::raw_sql(OCTOBER).execute(&database).await.unwrap();
    assert_october(&server).await;
    assert_eq!(
        server.get("spend/month?month=2025-10").await["groups"][0]["name"],
        "large via A"
    );
    assert_eq!(
        server.get("spend/month?month=2025-09").await["groups"],
        json!([])
    );
    Response::fetch(server.request("GET", "spend/month?month=October"))
        .await
        .assert_refused(422, Some("month"), "2026-12");

    // The last seven days cost $6.00002, and 21 days of the month remain.
    let now = "2025-10-11T00:00:00Z".parse().unwrap();
    let month =
        waypost_ledger::month_report(&database, None, Window::month(now), SpendBy::Route, now)
            .await
            .unwrap();
    assert_eq!(month.projected_usd, "25.00008".parse().ok());

    let export = Response::fetch(server.request("GET", "spend/export?month=2025-10")).await;
    assert_eq!(export.text.lines().count(), 6);
    assert!(
        export
            .text
            .contains("\n2025-10-09,answer,Poet,default,A,small,1,0,0,0,10000,1000,2,0.0175\n"),
        "{}",
        export.text
    );
    assert!(
        export
            .text
            .contains(",A,'=1+1;'@A1,1,1,0,0,10000,1000,,0\n"),
        "{}",
        export.text
    );
}

#[tokio::test]
async fn a_ledger_from_before_daily_totals_is_carried_over() {
    let database = TestDatabase::create(Template::Empty).await;
    let old = sqlx::PgPool::connect(&database.url()).await.unwrap();
    sqlx::migrate!("../migrations")
        .run_to(3, &old)
        .await
        .unwrap();
    sqlx::raw_sql(OCTOBER).execute(&old).await.unwrap();
    assert_october(&Launch::new().with_database(database).start().await).await;
}

#[tokio::test]
async fn a_budget_shows_in_the_gauges_and_blocks_nothing() {
    avoid_utc_midnight().await;
    let (server, _a, _b) = start_with_two_providers().await;
    server
        .put("budgets", json!({"day_usd": -1}))
        .await
        .assert_refused(422, Some("day_usd"), "0 to");
    server
        .put("budgets", json!({"day_usd": 0.0014, "month_usd": 50}))
        .await
        .assert_ok();
    for over in [false, true, true] {
        assert_eq!(server.say_hello().await["status"], "done");
        assert_json_includes(
            &server.get("budgets").await,
            json!({"day": {"limit_usd": 0.0014, "over": over}, "month": {"over": false}}),
        );
    }
    assert!(
        server
            .metrics()
            .await
            .contains("waypost_spend_budget_usd{window=\"day\"} 0.0014\n")
    );
    server
        .put("budgets", json!({"day_usd": null, "month_usd": 50}))
        .await
        .assert_ok();
    let metrics = server.metrics().await;
    assert!(
        !metrics.contains("budget_usd{window=\"day\"}")
            && metrics.contains("budget_usd{window=\"month\"} 50\n")
    );
}
