//! Runs the migrations, and finds out how many of them a database has had.

use anyhow::{Context, Result, ensure};
use sqlx::PgConnection;
use sqlx::migrate::Migrator;

/// The oldest major version of Postgres that the schema works on.
pub(super) const MIN_POSTGRES_MAJOR: u32 = 15;

static MIGRATIONS: Migrator = sqlx::migrate!("../../../migrations");

/// Returns the number of the last migration that this binary has.
pub fn newest() -> i64 {
    MIGRATIONS
        .iter()
        .map(|migration| migration.version)
        .max()
        .unwrap_or_default()
}

/// Returns the number of the database's last migration, or 0 if Waypost has never used it. It fails
/// if the database is newer than this binary.
pub async fn version(connection: &mut PgConnection) -> Result<i64> {
    let is_used =
        sqlx::query_scalar!(r#"SELECT to_regclass('_sqlx_migrations') IS NOT NULL AS "is_used!""#)
            .fetch_one(&mut *connection)
            .await?;
    if !is_used {
        return Ok(0);
    }

    let version = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM _sqlx_migrations")
        .fetch_one(connection)
        .await?;
    ensure!(
        version <= newest(),
        "A newer Waypost has used this database. Upgrade this one."
    );
    Ok(version)
}

/// Runs the pending migrations, up to and including the one numbered `target`.
pub async fn migrate_to(connection: &mut PgConnection, target: i64) -> Result<()> {
    // This refuses a database that is newer than this binary.
    version(connection).await?;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding")
        .fetch_one(&mut *connection)
        .await?;
    MIGRATIONS
        .run_to(target, connection)
        .await
        .with_context(|| migration_failure(&encoding))
}

fn migration_failure(encoding: &str) -> String {
    let failure = "The database could not be migrated";
    if encoding == "UTF8" {
        return failure.to_owned();
    }
    format!("{failure}. Its encoding is {encoding}, and should be UTF8")
}
