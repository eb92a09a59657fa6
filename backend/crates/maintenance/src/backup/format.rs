//! Describes what a backup file holds: a manifest, each table, and perhaps the secret key.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

pub(super) const FORMAT_VERSION: u32 = 1;
pub(super) const MANIFEST_FILE: &str = "waypost.json";
pub(super) const KEY_FILE: &str = "secret.key";

/// The description of a backup, which is stored in it.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub(super) format: u32,
    /// The newest migration that the database had applied.
    pub(super) migration: i64,
    pub made_at: DateTime<Utc>,
    /// The last value of each sequence, by its name.
    pub(super) sequences: BTreeMap<String, i64>,
    /// The number of rows in each table, by its name.
    pub rows: BTreeMap<String, u64>,
    /// Whether the backup holds the key that decrypts its stored secrets.
    pub has_key: bool,
}

pub(super) struct Table {
    pub name: String,
    /// The name, quoted for use in SQL.
    pub quoted: String,
    /// The quoted names of the columns that are not generated, separated by commas.
    pub columns: String,
}

impl Table {
    /// Returns the path of the table's rows in the zip file.
    pub fn file_name(&self) -> String {
        format!("tables/{}", self.name)
    }
}

/// Lists the tables that a backup covers, which are this role's own in the current schema.
pub(super) async fn tables(connection: &mut PgConnection) -> sqlx::Result<Vec<Table>> {
    let query = sqlx::query_as!(
        Table,
        r#"SELECT relname::text AS "name!",
                  quote_ident(relname) AS "quoted!",
                  string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS "columns!"
           FROM pg_class c
           JOIN pg_namespace n ON n.oid = relnamespace
           JOIN pg_attribute ON attrelid = c.oid
           WHERE nspname = current_schema()
             AND relkind = 'r'
             AND relname <> '_sqlx_migrations'
             AND pg_has_role(relowner, 'USAGE')
             AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
           GROUP BY relname
           ORDER BY relname"#
    );
    query.fetch_all(connection).await
}
