//! Tests the cost of each step, the totals, and the metrics that report them.

use std::fs;
use std::process::Command;

use serde_json::json;
use sqlx::postgres::PgPoolOptions;

use crate::support::*;

async fn gauge(server: &Server, name: &str) -> f64 {
    let metrics = server.metrics().await;
    metrics
        .lines()
        .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
        .unwrap_or_else(|| panic!("{metrics}"))
}

#[tokio::test]
async fn cached_tokens_have_their_own_price_and_a_step_keeps_its_prices() {
    let (server, a, _b) = start_with_two_providers().await;
    let prices = json!({
        "id": "small",
        "input_usd_per_mtok": 2,
        "cache_read_usd_per_mtok": 0.2,
        "cache_write_usd_per_mtok": 2.5,
        "output_usd_per_mtok": 10,
    });
    server
        .patch("providers/A", json!({"models": [prices]}))
        .await
        .assert_ok();
    let mut used = usage_chunk(10_100, 50);
    used["usage"]["prompt_tokens_details"] = json!({"cached_tokens": 10_000});
    a.enqueue(Reply::event_stream([
        text_chunk("Hi"),
        finish_chunk("stop"),
        used,
    ]));
    let run = server.say_hello().await;
    let step = json!({
        "input_tokens": 100,
        "cache_read_tokens": 10_000,
        "output_tokens": 50,
        "cost_usd": 0.0027,
    });
    assert_json_includes(&run, json!({"cost_usd": 0.0027, "steps": [step]}));
    assert!(
        run["steps"][0]["first_content_ms"].as_u64().unwrap()
            <= run["steps"][0]["latency_ms"].as_u64().unwrap()
    );

    server
        .patch("providers/A", json!({"models": [{"id": "small"}]}))
        .await
        .assert_ok();
    assert_eq!(
        server.get(&format!("runs/{}", string(&run["id"]))).await,
        run
    );
    assert_json_includes(
        &server.say_hello().await,
        json!({"cost_usd": null, "unpriced_steps": 1, "steps": [{"input_tokens": 1000}]}),
    );
}

#[tokio::test]
async fn the_gauge_is_the_sum_of_the_steps_and_promtool_accepts_the_scrape() {
    avoid_utc_midnight().await;
    let (server, a, _b) = start_with_two_providers().await;
    a.enqueue(Reply::error(500, "Down"))
        .enqueue(Reply::event_stream([
            text_chunk("No usage"),
            finish_chunk("stop"),
        ]));
    for _ in 0..4 {
        server.say_hello().await;
    }
    assert_eq!(
        pluck(&server.get("runs").await["items"], "cost_usd"),
        json!([0.0014, 0.0014, null, 0.0014])
    );
    assert_eq!(
        gauge(
            &server,
            r#"waypost_tokens_total{kind="input",model="small",provider="A"}"#
        )
        .await,
        2000.0
    );
    assert_eq!(
        gauge(
            &server,
            r#"waypost_steps_total{model="small",provider="A",purpose="answer",status="failed"}"#
        )
        .await,
        1.0
    );
    assert_eq!(
        gauge(
            &server,
            r#"waypost_step_duration_seconds_count{model="small",provider="A"}"#
        )
        .await,
        4.0
    );

    let scrape = server.launch.path("scrape");
    fs::write(&scrape, server.metrics().await).unwrap();
    let check = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(fs::File::open(scrape).unwrap())
        .output();
    let check = check.expect("promtool is not installed");
    assert!(
        check.status.success(),
        "{}",
        String::from_utf8_lossy(&check.stderr)
    );

    let server = server.stop().start().await;
    for window in ["day", "month"] {
        assert_eq!(
            gauge(
                &server,
                &format!("waypost_spend_usd{{window=\"{window}\"}}")
            )
            .await,
            0.0042
        );
        assert_eq!(
            gauge(
                &server,
                &format!("waypost_spend_unpriced_steps{{window=\"{window}\"}}")
            )
            .await,
            1.0
        );
    }
}

#[tokio::test]
async fn windows_are_utc_whatever_the_zone_of_the_database() {
    let server = Launch::new().start().await;
    let zoned = server.launch.connect_options();
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .connect_with(zoned)
        .await
        .unwrap();
    let steps = "
        SET TIME ZONE 'Pacific/Chatham';
        INSERT INTO runs (id, owner_id, kind, status) SELECT id, id, 'turn', 'done' FROM users;
        INSERT INTO steps (run_id, number, purpose, reason, provider, model, started_at, cost_usd)
        SELECT id, cost, 'answer', 'named', 'A', 'small', time::timestamptz, cost
        FROM runs, (VALUES ('2025-09-30 23:59:59Z', 1),
                           ('2025-10-30 23:59:59Z', 2),
                           ('2025-10-31 23:59:59Z', 4),
                           ('2025-11-01 00:00:00Z', 8)) AS planted (time, cost);
        UPDATE steps SET status = 'done'";
    sqlx::raw_sql(steps).execute(&pool).await.unwrap();
    let at = async |now: &str| {
        json!(
            waypost_ledger::spend(&pool, now.parse().unwrap())
                .await
                .unwrap()
        )
    };
    let window = |spend: u8, resets: &str| {
        json!({
            "spend_usd": spend,
            "resets_at": format!("2025-{resets}T00:00:00Z"),
        })
    };
    assert_json_includes(
        &at("2025-10-31T23:59:59Z").await,
        json!({"day": window(4, "11-01"), "month": window(6, "11-01")}),
    );
    assert_json_includes(
        &at("2025-11-01T00:00:00Z").await,
        json!({"day": window(8, "11-02"), "month": window(8, "12-01")}),
    );
}
