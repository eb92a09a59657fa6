//! Opens a backup file, and restores it into an empty database.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use sqlx::{AssertSqlSafe, PgConnection, PgPool, PgTransaction};
use waypost_core::config::Config;
use waypost_store::db::schema;
use waypost_store::secrets::SealingKey;
use zip::ZipArchive;

use super::format::{FORMAT_VERSION, KEY_FILE, MANIFEST_FILE, Manifest, Table, tables};

/// At most this much of the manifest or the key is read.
const MAX_TEXT_BYTES: u64 = 1 << 20;
const COPY_BUFFER_BYTES: usize = 1 << 16;

/// An open backup file that this version of Waypost can restore.
pub struct Backup {
    zip: ZipArchive<File>,
    pub manifest: Manifest,
}

/// The SQL that drops every foreign key, and the SQL that adds them again.
struct ForeignKeys {
    drop_all: String,
    add_all: String,
}

impl Backup {
    pub fn open(path: &Path) -> Result<Self> {
        let file =
            File::open(path).with_context(|| format!("{} cannot be read", path.display()))?;
        let not_a_backup = || format!("{} is not a whole backup of Waypost", path.display());
        let mut zip = ZipArchive::new(file).with_context(not_a_backup)?;
        let text = read_text(&mut zip, MANIFEST_FILE).with_context(not_a_backup)?;
        let manifest: Manifest = serde_json::from_str(&text).with_context(not_a_backup)?;
        ensure!(
            manifest.format <= FORMAT_VERSION && manifest.migration <= schema::newest(),
            "A newer Waypost made this backup. Upgrade this one."
        );
        Ok(Self { zip, manifest })
    }

    /// Fills a database that Waypost has never used, in a transaction that the caller commits.
    pub async fn restore(
        &mut self,
        pool: &PgPool,
        config: &Config,
    ) -> Result<PgTransaction<'static>> {
        let mut tx = pool.begin().await?;
        require_empty_database(&mut tx).await?;
        schema::migrate_to(&mut tx, self.manifest.migration).await?;
        execute(&mut tx, "SET CONSTRAINTS ALL IMMEDIATE".to_owned()).await?;

        // Some tables refer to each other, so no order of filling them would satisfy the foreign
        // keys.
        let foreign_keys = foreign_keys(&mut tx).await?;
        execute(&mut tx, foreign_keys.drop_all).await?;
        for table in tables(&mut tx).await? {
            self.restore_table(&mut tx, &table).await.with_context(|| {
                format!(
                    "The table {} could not be restored, so nothing was",
                    table.name
                )
            })?;
        }
        execute(&mut tx, foreign_keys.add_all).await?;
        self.restore_sequences(&mut tx).await?;

        schema::migrate_to(&mut tx, schema::newest()).await?;
        self.restore_key(&mut tx, config).await?;
        Ok(tx)
    }

    async fn restore_table(&mut self, tx: &mut PgConnection, table: &Table) -> Result<()> {
        let Table {
            name,
            quoted,
            columns,
        } = table;
        let mut file = self.zip.by_name(&table.file_name())?;

        // Triggers would add every step to the totals a second time.
        let prepare = format!("TRUNCATE {quoted}; ALTER TABLE {quoted} DISABLE TRIGGER USER");
        execute(tx, prepare).await?;

        let statement = format!("COPY {quoted} ({columns}) FROM STDIN");
        let mut copy = tx.copy_in_raw(&statement).await?;
        let mut buffer = vec![0; COPY_BUFFER_BYTES];
        loop {
            let length = file.read(&mut buffer)?;
            if length == 0 {
                break;
            }
            copy.send(&buffer[..length]).await?;
        }
        let row_count = copy.finish().await?;
        ensure!(
            self.manifest.rows.get(name) == Some(&row_count),
            "it has not as many rows as it had"
        );

        let finish = format!("ALTER TABLE {quoted} ENABLE TRIGGER USER; ANALYZE {quoted}");
        execute(tx, finish).await
    }

    async fn restore_sequences(&mut self, tx: &mut PgConnection) -> Result<()> {
        let names: Vec<String> = self.manifest.sequences.keys().cloned().collect();
        let values: Vec<i64> = self.manifest.sequences.values().copied().collect();
        sqlx::query!(
            "SELECT setval(to_regclass(quote_ident(name)), last)
             FROM unnest($1::text[], $2::bigint[]) AS s (name, last)",
            &names,
            &values
        )
        .fetch_all(tx)
        .await?;
        Ok(())
    }

    /// Installs the backup's secret key if this server has none. Fails unless the server's key then
    /// decrypts the restored secrets, or `--new-secret-key` is set.
    async fn restore_key(&mut self, tx: &mut PgConnection, config: &Config) -> Result<()> {
        if self.manifest.has_key && SealingKey::find(config)?.is_none() {
            SealingKey::save(config, &read_text(&mut self.zip, KEY_FILE)?)?;
        }
        if config.new_secret_key {
            return Ok(());
        }
        let key = SealingKey::find(config)?;
        if SealingKey::decrypts_stored_secrets(key.as_ref(), tx).await? {
            return Ok(());
        }
        if self.manifest.has_key {
            bail!(
                "Nothing was restored: the secret key here does not open the backup's secrets. \
                 Unset WAYPOST_SECRET_KEY, or move secret.key out of the data folder, and the \
                 backup's own is used."
            );
        }
        bail!(
            "Nothing was restored: the backup has stored secrets, but not their key. Set \
             WAYPOST_SECRET_KEY to it. If it is lost, add --new-secret-key, and paste those \
             secrets again."
        )
    }
}

async fn require_empty_database(tx: &mut PgConnection) -> Result<()> {
    ensure!(
        schema::version(tx).await? == 0,
        "This database is in use, and a restore overwrites nothing. \
         Move the data folder away, or set WAYPOST_DATA_DIR or DATABASE_URL to an empty one."
    );
    if let Some(Table { name, .. }) = tables(tx).await?.first() {
        bail!("A restore needs an empty database or schema, and this one has the table “{name}”.");
    }
    Ok(())
}

async fn foreign_keys(tx: &mut PgConnection) -> sqlx::Result<ForeignKeys> {
    let query = sqlx::query!(
        r#"SELECT format('ALTER TABLE %s DROP CONSTRAINT %I',
                         conrelid::regclass, conname) AS "drop!",
                  format('ALTER TABLE %s ADD CONSTRAINT %I %s',
                         conrelid::regclass, conname, pg_get_constraintdef(c.oid)) AS "add!"
           FROM pg_constraint c
           JOIN pg_namespace n ON n.oid = connamespace
           WHERE contype = 'f' AND nspname = current_schema()"#
    );
    let rows = query.fetch_all(tx).await?;
    let drops: Vec<_> = rows.iter().map(|row| row.drop.as_str()).collect();
    let adds: Vec<_> = rows.iter().map(|row| row.add.as_str()).collect();
    Ok(ForeignKeys {
        drop_all: drops.join("; "),
        add_all: adds.join("; "),
    })
}

/// Runs SQL that is built at run time. Every name in it must have been quoted by Postgres itself.
async fn execute(tx: &mut PgConnection, statements: String) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(tx).await?;
    Ok(())
}

fn read_text(zip: &mut ZipArchive<File>, name: &str) -> Result<String> {
    let file = zip.by_name(name)?;
    Ok(std::io::read_to_string(file.take(MAX_TEXT_BYTES))?)
}
