//! Adds, changes and deletes sources, and reports how far each has come.

use std::path::Path;

use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{Skipped, Source, SourceSettings, SourceStatus};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor, Change};
use waypost_text::words;

use super::folder::Folder;
use super::{Knowledge, Saved};

const MAX_SOURCES: usize = 100;
const MAX_SKIPPED: i64 = 200;

impl Knowledge {
    pub async fn sources(&self) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for source in self.0.sources.get().iter() {
            sources.push(self.describe(source).await?);
        }
        Ok(sources)
    }

    pub async fn source(&self, name: &str) -> Result<Source> {
        self.describe(&self.saved(name)?).await
    }

    pub async fn add_source(&self, by: &Actor, sent: SourceSettings) -> Result<Source> {
        let mut tx = db::configure(&self.0.pool, by).await?;
        if read(&mut tx).await?.len() >= MAX_SOURCES {
            return Err(Error::conflict(format!(
                "There can be at most {MAX_SOURCES} sources."
            )));
        }
        let settings = self
            .checked(&mut tx, sent, &SourceSettings::default())
            .await?;
        self.save(tx, Uuid::now_v7(), settings).await
    }

    pub async fn change_source(
        &self,
        by: &Actor,
        name: &str,
        edit: impl FnOnce(&SourceSettings) -> Result<SourceSettings>,
    ) -> Result<Source> {
        let mut tx = db::configure(&self.0.pool, by).await?;
        let saved = named(&read(&mut tx).await?, name)?.clone();
        let settings = self
            .checked(&mut tx, edit(&saved.settings)?, &saved.settings)
            .await?;
        if settings.path.is_some() != saved.settings.path.is_some() {
            return Err(Error::invalid(
                "path",
                "A source holds a folder or uploads, and cannot change to the other.",
            ));
        }
        self.save(tx, saved.id, settings).await
    }

    /// Its uploads go with it. A folder's files are left alone.
    pub async fn delete_source(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.0.pool, by).await?;
        let id = named(&read(&mut tx).await?, name)?.id;
        db::lift_statement_timeout(&mut tx).await?;
        sqlx::query!("DELETE FROM sources WHERE id = $1", id)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await
    }

    /// Looks for changes now, and tries again what could not be read or embedded.
    pub async fn refresh_source(&self, name: &str) -> Result<Source> {
        let source = self.saved(name)?;
        self.follower(source.id)?.refresh();
        self.0.embedding.forgive();
        self.0.changed.notify_one();
        self.describe(&source).await
    }

    pub(super) fn saved(&self, name: &str) -> Result<Saved> {
        named(&self.0.sources.get(), name).cloned()
    }

    /// Checks only what differs from `saved`, so that a source whose folder is away can still be limited.
    async fn checked(
        &self,
        tx: &mut PgConnection,
        sent: SourceSettings,
        saved: &SourceSettings,
    ) -> Result<SourceSettings> {
        let name = field::name(&sent.name, &[])?;
        let path = match sent.path {
            Some(path) if saved.path.as_ref() != Some(&path) => {
                let (path, own) = (typed_path(&path)?, self.0.own_folders.clone());
                let opened =
                    super::blocking(move || Folder::open(Path::new(&path), &own).map(|_| path))
                        .await?;
                Some(opened.map_err(|why| Error::invalid("path", why))?)
            }
            same => same,
        };
        let known = sqlx::query_scalar!("SELECT id FROM users")
            .fetch_all(tx)
            .await?;
        let is_known = |id: &&Uuid| {
            known.contains(id) || saved.members.iter().flatten().any(|kept| kept == *id)
        };
        if let Some(id) = sent.members.iter().flatten().find(|id| !is_known(id)) {
            return Err(Error::not_found("member", id).blame("members"));
        }
        Ok(SourceSettings {
            name,
            path,
            members: sent.members,
        })
    }

    async fn save(&self, mut tx: Change, id: Uuid, settings: SourceSettings) -> Result<Source> {
        sqlx::query!(
            "INSERT INTO sources (id, name, path, members) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET name = $2, path = $3, members = $4",
            id,
            settings.name,
            settings.path,
            settings.members.as_deref()
        )
        .execute(&mut *tx)
        .await
        .on_constraints(|broken| {
            (broken == "sources_name_unique").then(|| Error::name_taken("source", &settings.name))
        })?;
        self.commit(tx).await?;
        self.describe(&Saved { id, settings }).await
    }

    async fn commit(&self, change: Change) -> Result<()> {
        let knowledge = self.clone();
        change
            .commit_and(async move { knowledge.reload().await })
            .await
    }

    async fn describe(&self, source: &Saved) -> Result<Source> {
        // Read first, so that the counts of a source that is ready are final.
        let progress = self.follower(source.id)?.progress();
        let skipped = sqlx::query!(
            r#"SELECT path, problem AS "reason!", count(*) OVER () AS "count!" FROM documents
               WHERE source_id = $1 AND problem IS NOT NULL ORDER BY path LIMIT $2"#,
            source.id,
            MAX_SKIPPED
        );
        let skipped = skipped.fetch_all(&self.0.pool).await?;
        let skipped_count = skipped
            .first()
            .map_or(0, |row| row.count.unsigned_abs() as usize);
        // A page asks each second while files are read. Counting them each time would slow a large source most.
        let documents = match progress.waiting {
            0 => {
                let count = sqlx::query_scalar!(
                    r#"SELECT count(*) AS "count!" FROM documents WHERE source_id = $1 AND problem IS NULL"#,
                    source.id
                );
                count.fetch_one(&self.0.pool).await?.unsigned_abs() as usize
            }
            _ => progress.done.saturating_sub(skipped_count),
        };
        let (vectors, is_embedding) = self.vector_progress(source.id).await?.unzip();
        let status = match &progress.error {
            Some(_) => SourceStatus::Failed,
            None if progress.is_reading || is_embedding == Some(true) => SourceStatus::Indexing,
            None => SourceStatus::Ready,
        };
        Ok(Source {
            settings: source.settings.clone(),
            status,
            error: progress.error,
            documents,
            waiting: progress.waiting,
            skipped: skipped
                .into_iter()
                .map(|row| Skipped {
                    path: row.path,
                    reason: row.reason,
                })
                .collect(),
            skipped_count,
            vectors,
        })
    }
}

pub(super) async fn read(connection: &mut PgConnection) -> sqlx::Result<Vec<Saved>> {
    let rows = sqlx::query!(
        "SELECT id, name, path, members FROM sources WHERE stage IS NULL ORDER BY lower(name)"
    );
    rows.map(|row| Saved {
        id: row.id,
        settings: SourceSettings {
            name: row.name,
            path: row.path,
            members: row.members,
        },
    })
    .fetch_all(connection)
    .await
}

pub(super) fn named<'a>(sources: &'a [Saved], name: &str) -> Result<&'a Saved> {
    let wanted = words::folded(name.trim());
    let exact = sources.iter().find(|source| source.settings.name == name);
    let found = exact.or_else(|| {
        sources
            .iter()
            .find(|source| words::folded(&source.settings.name) == wanted)
    });
    found.ok_or_else(|| Error::not_found("source", name))
}

/// Without the quotes that a file manager copies with it.
fn typed_path(typed: &str) -> Result<String> {
    let path = field::text("path", typed, 4096)?;
    let path = ['"', '\'']
        .iter()
        .find_map(|&quote| path.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(&path);
    if !path.starts_with('/') {
        return Err(Error::invalid(
            "path",
            "Give the folder's whole path on the server, beginning with /.",
        ));
    }
    Ok(path.to_owned())
}
