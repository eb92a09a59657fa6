//! Reads and lists the documents of the sources that a caller may read.

use waypost_api::{Document, ListingEntry, Page};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_store::auth::Caller;
use waypost_store::db;
use waypost_text::words;

use crate::service::Knowledge;

const PAGE_SIZE: usize = 200;

impl Knowledge {
    /// Reads a document. `name` is its path, or what a wiki link to it would say. If several
    /// documents fit, the one with the shortest path is returned.
    pub async fn read(&self, reader: &Caller, source: &str, name: &str) -> Result<Document> {
        let source = self.readable_source(reader, source)?;
        let name = field::relative_path("path", name)?;
        // Models tend to put the source's name first, as a citation does.
        let source_prefix = format!("{}/", source.settings.name);
        let without_source = name.strip_prefix(&source_prefix).unwrap_or(&name);
        let spellings = [&name, wiki_link_target(&name), without_source].map(words::fold_name);

        let found = sqlx::query!(
            r#"(SELECT path AS "path!", title AS "title!", text AS "text!", problem FROM documents
                WHERE source_id = $1 AND path = $2)
               UNION ALL
               (SELECT path, title, text, problem FROM documents
                WHERE source_id = $1 AND names && $3
                ORDER BY length(path), path)
               LIMIT 1"#,
            source.id,
            name,
            &spellings
        )
        .fetch_optional(&self.inner.pool)
        .await?
        .ok_or_else(|| Error::not_found("document", &name))?;

        if let Some(problem) = found.problem {
            let message = format!("“{}” was skipped. {problem}", found.path);
            return Err(Error::new(Kind::NotFound, message));
        }
        Ok(Document {
            source: source.settings.name,
            path: found.path,
            title: found.title,
            text: found.text,
        })
    }

    /// Lists the sources that the reader may read, each with its number of documents.
    pub async fn list_sources(&self, reader: &Caller) -> Result<Vec<ListingEntry>> {
        let mut ids = Vec::new();
        let mut names = Vec::new();
        for source in self.readable_sources(reader) {
            ids.push(source.id);
            names.push(source.settings.name);
        }

        let listed = sqlx::query_as!(
            ListingEntry,
            r#"SELECT name AS "source!", '' AS "path!",
                      (SELECT count(*) FROM documents WHERE source_id = s.id AND problem IS NULL)
                      AS documents
               FROM unnest($1::uuid[], $2::text[]) AS s (id, name)"#,
            &ids,
            &names
        )
        .fetch_all(&self.inner.pool)
        .await?;
        Ok(listed)
    }

    /// Lists what is directly in a folder, with its subfolders first. The page's cursor is the
    /// `offset` of the next page.
    pub async fn list(
        &self,
        reader: &Caller,
        source: &str,
        folder: &str,
        offset: usize,
    ) -> Result<Page<ListingEntry>> {
        let source = self.readable_source(reader, source)?;
        let folder = field::relative_path("path", folder)?;
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let rows_to_skip = i64::try_from(offset).map_err(|_| db::bad_cursor())?;

        let listed = sqlx::query_as!(
            ListingEntry,
            r#"SELECT $2::text AS "source!", $3 || name AS "path!",
                      CASE WHEN is_folder THEN count(*) END AS documents
               FROM (SELECT split_part(rest, '/', 1) AS name, strpos(rest, '/') > 0 AS is_folder
                     FROM documents, substr(path, length($3) + 1) AS rest
                     WHERE source_id = $1 AND problem IS NULL AND starts_with(path, $3)) AS inside
               GROUP BY name, is_folder ORDER BY NOT is_folder, lower(name), name
               OFFSET $4 LIMIT $5"#,
            source.id,
            source.settings.name,
            prefix,
            rows_to_skip,
            PAGE_SIZE as i64 + 1
        )
        .fetch_all(&self.inner.pool)
        .await?;

        if listed.is_empty() && offset == 0 && !folder.is_empty() {
            return Err(Error::not_found("folder", folder));
        }
        Ok(db::page(listed, PAGE_SIZE, |_| {
            (offset + PAGE_SIZE).to_string()
        }))
    }
}

/// Returns the `Target` of a link such as `[[Target#Heading|Label]]`.
fn wiki_link_target(link: &str) -> &str {
    let inside = link.trim_start_matches("[[");
    let target = inside.split(['#', '|']).next().unwrap_or_default();
    target.trim_end_matches("]]").trim()
}
