//! The `documents` table: writes that keep the index in step, and reading and listing for those who may.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Document, Listed, Page};
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_core::field;
use waypost_store::auth::Caller;
use waypost_store::db;
use waypost_text::words;

use super::index::Entry;
use super::note::Note;
use super::{Knowledge, blocking};

pub const MAX_LISTED: usize = 200;

impl Knowledge {
    /// `name` is a path, or what a wiki link would say. Of several that fit, the one nearest the top is meant.
    pub async fn read(&self, reader: &Caller, source: &str, name: &str) -> Result<Document> {
        let source = self.readable_named(reader, source)?;
        let name = field::relative_path("path", name)?;
        let link = name
            .trim_start_matches("[[")
            .split(['#', '|'])
            .next()
            .unwrap_or_default()
            .trim_end_matches("]]");
        // Models tend to put the source's name first, as a citation does.
        let inner = name
            .strip_prefix(&format!("{}/", source.settings.name))
            .unwrap_or(&name);
        let found = sqlx::query!(
            r#"(SELECT path AS "path!", title AS "title!", text AS "text!", problem FROM documents
                WHERE source_id = $1 AND path = $2)
               UNION ALL
               (SELECT path, title, text, problem FROM documents WHERE source_id = $1 AND names && $3
                ORDER BY length(path), path)
               LIMIT 1"#,
            source.id,
            name,
            &[&name, link.trim(), inner].map(words::folded)
        );
        let found = found
            .fetch_optional(&self.0.pool)
            .await?
            .ok_or_else(|| Error::not_found("document", &name))?;
        if let Some(problem) = found.problem {
            return Err(Error::new(
                Kind::NotFound,
                format!("“{}” was skipped. {problem}", found.path),
            ));
        }
        Ok(Document {
            source: source.settings.name,
            path: found.path,
            title: found.title,
            text: found.text,
        })
    }

    pub async fn list_sources(&self, reader: &Caller) -> Result<Vec<Listed>> {
        let (ids, names): (Vec<_>, Vec<_>) = self
            .readable(reader)
            .into_iter()
            .map(|source| (source.id, source.settings.name))
            .unzip();
        let listed = sqlx::query_as!(
            Listed,
            r#"SELECT name AS "source!", '' AS "path!",
                      (SELECT count(*) FROM documents WHERE source_id = s.id AND problem IS NULL) AS documents
               FROM unnest($1::uuid[], $2::text[]) AS s (id, name)"#,
            &ids,
            &names
        );
        Ok(listed.fetch_all(&self.0.pool).await?)
    }

    /// What is directly in a folder, its folders first. The cursor is how many to pass over.
    pub async fn list(
        &self,
        reader: &Caller,
        source: &str,
        folder: &str,
        skip: usize,
    ) -> Result<Page<Listed>> {
        let source = self.readable_named(reader, source)?;
        let folder = field::relative_path("path", folder)?;
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let listed = sqlx::query_as!(
            Listed,
            r#"SELECT $2::text AS "source!", $3 || name AS "path!", CASE WHEN is_folder THEN count(*) END AS documents
               FROM (SELECT split_part(rest, '/', 1) AS name, strpos(rest, '/') > 0 AS is_folder
                     FROM documents, substr(path, length($3) + 1) AS rest
                     WHERE source_id = $1 AND problem IS NULL AND starts_with(path, $3)) AS inside
               GROUP BY name, is_folder ORDER BY NOT is_folder, lower(name), name OFFSET $4 LIMIT $5"#,
            source.id,
            source.settings.name,
            prefix,
            i64::try_from(skip).map_err(|_| db::bad_cursor())?,
            MAX_LISTED as i64 + 1
        );
        let listed = listed.fetch_all(&self.0.pool).await?;
        if listed.is_empty() && skip == 0 && !folder.is_empty() {
            return Err(Error::not_found("folder", folder));
        }
        Ok(db::page(listed, MAX_LISTED, |_| {
            (skip + MAX_LISTED).to_string()
        }))
    }

    /// The caller holds the source's turn to write. `original` is for one uploaded note. Replicas lock rows in one order.
    pub(super) async fn store_documents(
        &self,
        source: Uuid,
        notes: Vec<Note>,
        original: Option<&[u8]>,
    ) -> Result<()> {
        let stored = sqlx::query!(
            "INSERT INTO documents (source_id, path, stamp, title, names, text, problem, original)
             SELECT $1, path, stamp, title, names, text, problem, $3 FROM jsonb_populate_recordset(NULL::documents, $2)
             ORDER BY path
             ON CONFLICT ON CONSTRAINT documents_path_once DO UPDATE SET
                 stamp = excluded.stamp, title = excluded.title, names = excluded.names, text = excluded.text,
                 problem = excluded.problem, original = excluded.original
             RETURNING id, digest, path",
            source,
            Json(&notes) as _,
            original
        );
        let ids = stored
            .map(|row| (row.path, (row.id, row.digest)))
            .fetch_all(&self.0.pool)
            .await;
        let ids = ids.on_constraints(|broken| {
            (broken == "documents_source").then(|| Error::not_found("source", source))
        })?;
        let ids: std::collections::HashMap<_, _> = ids.into_iter().collect();
        let entries = notes.into_iter().filter_map(
            |Note {
                 path,
                 title,
                 text,
                 problem,
                 ..
             }| {
                let (id, digest) = *ids.get(&path)?;
                Some(Entry {
                    id,
                    digest,
                    path,
                    title,
                    text: problem.is_none().then_some(text),
                })
            },
        );
        self.put_in_every_index(source, entries.collect()).await
    }

    /// Gives how many there were.
    pub(super) async fn remove_documents(&self, source: Uuid, paths: &[String]) -> Result<usize> {
        let removed = sqlx::query_as!(
            Entry,
            "DELETE FROM documents WHERE source_id = $1 AND path = ANY($2) RETURNING id, digest, path, title, NULL::text AS text",
            source,
            paths
        );
        let removed = removed.fetch_all(&self.0.pool).await?;
        let count = removed.len();
        self.put_in_every_index(source, removed)
            .await
            .map(|()| count)
    }

    async fn put_in_every_index(&self, source: Uuid, entries: Vec<Entry>) -> Result<()> {
        self.put_in_index(source, entries).await?;
        if let Some(replica) = &self.0.replica {
            replica.announce_documents().await?;
        }
        Ok(())
    }

    pub(super) async fn put_in_index(&self, source: Uuid, entries: Vec<Entry>) -> Result<()> {
        let knowledge = self.clone();
        let put = move || {
            entries
                .iter()
                .try_for_each(|entry| knowledge.0.index.put(source, entry))?;
            knowledge.0.index.commit()?;
            let mut indexed = knowledge.0.indexed.lock();
            let indexed = indexed.entry(source).or_default();
            for Entry {
                id, digest, text, ..
            } in entries
            {
                _ = if text.is_some() {
                    indexed.insert(id, digest)
                } else {
                    indexed.remove(&id)
                };
            }
            tantivy::Result::Ok(())
        };
        blocking(put).await?.map_err(Error::internal)?;
        self.0.changed.notify_one();
        Ok(())
    }
}
