//! The migrations, and how far a database has come through them.

use anyhow::{Context, Result, ensure};
use sqlx::PgConnection;
use sqlx::migrate::Migrator;

static MIGRATIONS: Migrator = sqlx::migrate!("../../../migrations");

pub fn newest() -> i64 {
    MIGRATIONS
        .iter()
        .map(|migration| migration.version)
        .max()
        .unwrap_or_default()
}

/// The number of its last migration, or 0 if Waypost has never used it. One that is newer than this binary is an error.
pub async fn version(connection: &mut PgConnection) -> Result<i64> {
    let is_used =
        sqlx::query_scalar!(r#"SELECT to_regclass('_sqlx_migrations') IS NOT NULL AS "is_used!""#);
    if !is_used.fetch_one(&mut *connection).await? {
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

pub async fn migrate_to(connection: &mut PgConnection, target: i64) -> Result<()> {
    version(connection).await?;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding")
        .fetch_one(&mut *connection)
        .await?;
    MIGRATIONS
        .run_to(target, connection)
        .await
        .with_context(|| match encoding.as_str() {
            "UTF8" => "The database could not be migrated".to_owned(),
            other => format!(
                "The database could not be migrated. Its encoding is {other}, and should be UTF8"
            ),
        })
}
