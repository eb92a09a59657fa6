//! Fills two private ledgers, one ten times the other over the same month, and times the same reads on both in turn.

use std::time::Instant;

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Parser;
use sqlx::PgPool;
use tempfile::TempDir;
use waypost_api::SpendBy;
use waypost_core::config::Config;
use waypost_ledger::Window;
use waypost_server::app::App;
use waypost_store::auth::RunReader;
use waypost_store::db::{DataFolder, Database, Location};

const SIZES: [i32; 2] = [100_000, 1_000_000];
const ROUNDS: usize = 101;
const NOW: &str = "2026-03-31T12:00:00Z";
const READS: [&str; 6] = [
    "Month by model",
    "Month by agent",
    "Month by route",
    "Dearest runs",
    "CSV",
    "`/metrics`, and the budgets",
];
/// Updating one row very often within a transaction gets slower each time.
const BATCH: i32 = 5000;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    config: Config,
}

#[tokio::main]
pub async fn print() -> Result<()> {
    let now: DateTime<Utc> = NOW.parse()?;
    let mut ledgers = Vec::new();
    for steps in SIZES {
        ledgers.push(open(steps, now).await?);
    }
    println!("| Read | 100,000 steps | 1,000,000 steps | Ratio |\n|---|--:|--:|--:|");
    for (which, name) in READS.iter().enumerate() {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for ((app, ..), times) in ledgers.iter().zip(&mut times) {
                times.push(time(app, which, now).await?);
            }
        }
        let [small, large] =
            times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        println!(
            "| {name} | {small:.1} ms | {large:.1} ms | {:.2} |",
            large / small
        );
    }
    for (_, database, _folder) in ledgers {
        database.close().await;
    }
    Ok(())
}

/// In milliseconds.
async fn time(app: &App, which: usize, now: DateTime<Utc>) -> Result<f64> {
    let owner = sqlx::query_scalar("SELECT id FROM users")
        .fetch_one(&app.pool)
        .await?;
    let (month, began) = (Window::month(now), Instant::now());
    let found = match which {
        0..3 => waypost_ledger::month(&app.pool, None, month, SpendBy::ALL[which], now)
            .await?
            .groups
            .len(),
        3 => app
            .runs
            .dearest(RunReader::owner(owner), month)
            .await?
            .len(),
        4 => waypost_ledger::csv(&app.pool, None, month).await?.len(),
        _ => app
            .metrics
            .render(
                &waypost_ledger::spend(&app.pool, now).await?,
                false,
                &Default::default(),
                &[],
            )?
            .len(),
    };
    anyhow::ensure!(found > 0, "{} read nothing", READS[which]);
    Ok(1000.0 * began.elapsed().as_secs_f64())
}

async fn open(steps: i32, now: DateTime<Utc>) -> Result<(App, Database, TempDir)> {
    let folder = tempfile::Builder::new()
        .prefix("waypost-eval-")
        .tempdir_in("/tmp")?;
    let config = Arguments::parse_from([
        "eval".as_ref(),
        "--data-dir".as_ref(),
        folder.path().as_os_str(),
    ])
    .config;
    let locked = DataFolder::lock(folder.path())?
        .ok_or_else(|| anyhow::anyhow!("a new folder was locked"))?;
    let database = Database::open(Location::Private(locked), &config).await?;
    eprintln!("Writing {steps} steps…");
    for first in (0..steps).step_by(BATCH as usize) {
        fill(&database.pool, first, steps, now).await?;
    }
    sqlx::raw_sql("VACUUM ANALYZE")
        .execute(&database.pool)
        .await?;
    Ok((
        App::open(database.pool.clone(), config).await?,
        database,
        folder,
    ))
}

/// One step for each run, spread evenly over the month, each with any of 8 agents, 4 routes and 12 models. Steps and
/// runs are ended as the server ends them, so the real triggers keep the totals.
async fn fill(pool: &PgPool, first: i32, steps: i32, now: DateTime<Utc>) -> sqlx::Result<()> {
    sqlx::query(
        "WITH runs AS (
             INSERT INTO runs (id, owner_id, kind, agent, route, started_at)
             SELECT gen_random_uuid(), id, 'turn', 'agent ' || abs(hashint4(n)) % 8, 'route ' || abs(hashint4(-n)) % 4,
                    $4::timestamptz + ($5::timestamptz - $4) * (n::float / $3)
             FROM users, generate_series($1::int, $2) AS n RETURNING id, route, started_at)
         INSERT INTO steps (run_id, number, purpose, reason, route, provider, model, started_at, input_tokens,
                            output_tokens, cache_read_tokens, cache_write_tokens, cost_usd)
         SELECT id, 1, 'answer', 'score', route, 'provider ' || floor(random() * 3), 'model ' || floor(random() * 4),
                started_at, 1000, 200, 0, 0, round((random() / 100)::numeric, 7) FROM runs",
    )
    .bind(first)
    .bind(first + BATCH - 1)
    .bind(steps)
    .bind(Window::month(now).start)
    .bind(now)
    .execute(pool)
    .await?;
    let end =
        "UPDATE steps SET status = 'done' WHERE run_id = ANY(array(SELECT id FROM runs WHERE status = 'running'));
               UPDATE runs SET status = 'done', finished_at = started_at WHERE status = 'running'";
    sqlx::raw_sql(end).execute(pool).await.map(drop)
}
