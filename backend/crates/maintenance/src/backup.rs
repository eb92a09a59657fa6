//! A backup is a zip of each table as Postgres's COPY gives it, from one snapshot. It holds no SQL: a restore builds
//! the schema from the migrations, so it works in any version of Postgres, and needs none of its programs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, PgConnection, PgPool, PgTransaction};
use waypost_core::config::Config;
use waypost_store::db::schema;
use waypost_store::secrets::SealingKey;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

const FORMAT: u32 = 1;
const MANIFEST: &str = "waypost.json";
const KEY: &str = "secret.key";
const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    migration: i64,
    pub made_at: DateTime<Utc>,
    sequences: BTreeMap<String, i64>,
    /// By table.
    pub rows: BTreeMap<String, u64>,
    pub has_key: bool,
}

pub struct Backup {
    zip: ZipArchive<File>,
    pub manifest: Manifest,
}

struct Table {
    name: String,
    quoted: String,
    columns: String,
}

/// The file has mode 0600, and appears whole or not at all. `key` goes along if it is from the data folder and fits.
pub async fn write(pool: &PgPool, path: &Path, key: Option<&SealingKey>) -> Result<Manifest> {
    ensure!(
        !path.exists(),
        "{} exists already, so choose another name.",
        path.display()
    );
    let unwritable = || format!("{} cannot be written", path.display());
    let draft = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))
        .with_context(unwritable)?;
    let (mut zip, options) = (
        ZipWriter::new(draft),
        SimpleFileOptions::default()
            .large_file(true)
            .unix_permissions(0o600),
    );

    let mut tx = pool
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        .await?;
    let (migration, mut rows) = (schema::version(&mut tx).await?, BTreeMap::new());
    ensure!(
        migration > 0,
        "Waypost has never used this database, so there is nothing to back up."
    );
    for Table {
        name,
        quoted,
        columns,
    } in tables(&mut tx).await?
    {
        zip.start_file(format!("tables/{name}"), options)?;
        let (mut copy, mut lines) = (
            tx.copy_out_raw(&format!("COPY {quoted} ({columns}) TO STDOUT"))
                .await?,
            0,
        );
        while let Some(bytes) = copy.try_next().await? {
            lines += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
            zip.write_all(&bytes).with_context(unwritable)?;
        }
        rows.insert(name, lines);
    }
    let sequences = sqlx::query!(
        r#"SELECT sequencename::text AS "name!", last_value AS "last!" FROM pg_sequences
           WHERE schemaname = current_schema() AND last_value IS NOT NULL"#
    );
    let sequences = sequences
        .map(|row| (row.name, row.last))
        .fetch_all(&mut *tx)
        .await?
        .into_iter()
        .collect();
    // An early release has no table of secrets. A server that has its key from the variable may have left a stale file.
    let fits = !rows.contains_key("secrets") || SealingKey::fits(key, &mut tx).await?;
    let key = key
        .filter(|_| fits)
        .and_then(SealingKey::text_of_file)
        .transpose()?;
    if let Some(key) = &key {
        zip.start_file(KEY, options)?;
        zip.write_all(key.as_bytes())?;
    }
    let manifest = Manifest {
        format: FORMAT,
        migration,
        made_at: Utc::now(),
        sequences,
        rows,
        has_key: key.is_some(),
    };
    zip.start_file(MANIFEST, options)?;
    serde_json::to_writer_pretty(&mut zip, &manifest)?;
    let draft = zip.finish().with_context(unwritable)?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path).with_context(unwritable)?;
    Ok(manifest)
}

impl Backup {
    pub fn open(path: &Path) -> Result<Self> {
        let file =
            File::open(path).with_context(|| format!("{} cannot be read", path.display()))?;
        let is_none = || format!("{} is not a whole backup of Waypost", path.display());
        let mut zip = ZipArchive::new(file).with_context(is_none)?;
        let manifest =
            text(&mut zip, MANIFEST).and_then(|text| Ok(serde_json::from_str::<Manifest>(&text)?));
        let manifest = manifest.with_context(is_none)?;
        ensure!(
            manifest.format <= FORMAT && manifest.migration <= schema::newest(),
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
        ensure!(
            schema::version(&mut tx).await? == 0,
            "This database is in use, and a restore overwrites nothing. \
             Move the data folder away, or set WAYPOST_DATA_DIR or DATABASE_URL to an empty one."
        );
        if let Some(Table { name, .. }) = tables(&mut tx).await?.first() {
            bail!(
                "A restore needs an empty database or schema, and this one has the table “{name}”."
            );
        }
        schema::migrate_to(&mut tx, self.manifest.migration).await?;
        execute(&mut tx, "SET CONSTRAINTS ALL IMMEDIATE".to_owned()).await?;
        // Some tables refer to each other, and triggers would count every step a second time.
        let links = sqlx::query!(
            r#"SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS "drop!",
                      format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(c.oid)) AS "add!"
               FROM pg_constraint c JOIN pg_namespace n ON n.oid = connamespace WHERE contype = 'f' AND nspname = current_schema()"#
        );
        let links = links.fetch_all(&mut *tx).await?;
        execute(
            &mut tx,
            links
                .iter()
                .map(|link| link.drop.as_str())
                .collect::<Vec<_>>()
                .join("; "),
        )
        .await?;
        for table in tables(&mut tx).await? {
            self.fill(&mut tx, &table).await.with_context(|| {
                format!(
                    "The table {} could not be restored, so nothing was",
                    table.name
                )
            })?;
        }
        execute(
            &mut tx,
            links
                .iter()
                .map(|link| link.add.as_str())
                .collect::<Vec<_>>()
                .join("; "),
        )
        .await?;
        let (names, values): (Vec<_>, Vec<_>) = self.manifest.sequences.clone().into_iter().unzip();
        sqlx::query!("SELECT setval(to_regclass(quote_ident(name)), last) FROM unnest($1::text[], $2::bigint[]) AS s (name, last)", &names, &values)
            .fetch_all(&mut *tx)
            .await?;
        schema::migrate_to(&mut tx, schema::newest()).await?;
        self.settle_key(&mut tx, config).await?;
        Ok(tx)
    }

    async fn fill(
        &mut self,
        tx: &mut PgConnection,
        Table {
            name,
            quoted,
            columns,
        }: &Table,
    ) -> Result<()> {
        let (mut file, mut piece) = (
            self.zip.by_name(&format!("tables/{name}"))?,
            vec![0; 1 << 16],
        );
        execute(
            tx,
            format!("TRUNCATE {quoted}; ALTER TABLE {quoted} DISABLE TRIGGER USER"),
        )
        .await?;
        let mut copy = tx
            .copy_in_raw(&format!("COPY {quoted} ({columns}) FROM STDIN"))
            .await?;
        while let length @ 1.. = file.read(&mut piece)? {
            copy.send(&piece[..length]).await?;
        }
        ensure!(
            self.manifest.rows.get(name) == Some(&copy.finish().await?),
            "it has not as many rows as it had"
        );
        execute(
            tx,
            format!("ALTER TABLE {quoted} ENABLE TRIGGER USER; ANALYZE {quoted}"),
        )
        .await
    }

    /// The backup's key is taken only where there is none.
    async fn settle_key(&mut self, tx: &mut PgConnection, config: &Config) -> Result<()> {
        if self.manifest.has_key && SealingKey::find(config)?.is_none() {
            SealingKey::keep(config, &text(&mut self.zip, KEY)?)?;
        }
        match config.new_secret_key
            || SealingKey::fits(SealingKey::find(config)?.as_ref(), tx).await?
        {
            true => Ok(()),
            false if self.manifest.has_key => bail!(
                "Nothing was restored: the secret key here does not open the backup's secrets. \
                 Unset WAYPOST_SECRET_KEY, or move secret.key out of the data folder, and the backup's own is used."
            ),
            false => bail!(
                "Nothing was restored: the backup has stored secrets, but not their key. Set WAYPOST_SECRET_KEY to it. \
                 If it is lost, add --new-secret-key, and paste those secrets again."
            ),
        }
    }
}

async fn tables(connection: &mut PgConnection) -> sqlx::Result<Vec<Table>> {
    let all = sqlx::query_as!(
        Table,
        r#"SELECT relname::text AS "name!", quote_ident(relname) AS "quoted!",
                  string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS "columns!"
           FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
           WHERE nspname = current_schema() AND relkind = 'r' AND relname <> '_sqlx_migrations' AND pg_has_role(relowner, 'USAGE')
             AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
           GROUP BY relname ORDER BY relname"#
    );
    all.fetch_all(connection).await
}

/// For statements that Postgres itself has spelled and quoted.
async fn execute(tx: &mut PgConnection, statements: String) -> Result<()> {
    Ok(sqlx::raw_sql(AssertSqlSafe(statements))
        .execute(tx)
        .await
        .map(drop)?)
}

fn text(zip: &mut ZipArchive<File>, name: &str) -> Result<String> {
    Ok(std::io::read_to_string(
        zip.by_name(name)?.take(MAX_TEXT_BYTES),
    )?)
}
