//! A second body of knowledge, for an eval's fixtures. It has an index of its own, so neither side sees the other's
//! documents or is ranked by their words.

use uuid::Uuid;
use waypost_core::error::Error;
use waypost_core::field;
use waypost_runs::{EarlyEnd, Run};
use waypost_store::db;

use super::note::Note;
use super::{Knowledge, Saved, Shared};

const SOURCE: &str = "notes";
const DOCUMENTS_A_BATCH: usize = 500;

impl Knowledge {
    /// From paths and texts. Their vectors are steps of `run`. Its rows stay until [`clear_stages`](Self::clear_stages).
    pub async fn stage(
        &self,
        run: &Run,
        documents: Vec<(String, String)>,
    ) -> Result<Self, EarlyEnd> {
        let Shared {
            pool,
            runs,
            gateway,
            ..
        } = &*self.0;
        let stage = Self::empty(
            pool.clone(),
            None,
            runs.clone(),
            gateway.clone(),
            Vec::new(),
        )
        .map_err(Error::internal)?;
        if documents.is_empty() {
            return Ok(stage);
        }
        // In turn with other changes, or the audit log would take it for part of one.
        let (id, mut tx) = (Uuid::now_v7(), db::configure(pool, None).await?);
        sqlx::query!(
            "INSERT INTO sources (id, name, stage) VALUES ($1, $2, $1)",
            id,
            SOURCE
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        let settings = waypost_api::SourceSettings {
            name: SOURCE.to_owned(),
            ..Default::default()
        };
        stage
            .0
            .sources
            .reload(async { Ok(vec![Saved { id, settings }]) })
            .await?;
        for batch in documents.chunks(DOCUMENTS_A_BATCH) {
            run.require_going()?;
            let mut notes = Vec::new();
            for (path, text) in batch {
                let path = field::relative_path("path", path)?;
                let path = if waypost_api::is_markdown(&path) {
                    path
                } else {
                    format!("{path}.md")
                };
                if notes.iter().all(|other: &Note| other.path != path) {
                    notes.push(Note::read(path, String::new(), Ok(text.as_bytes())).await);
                }
            }
            stage.store_documents(id, notes, None).await?;
        }
        let embedded = stage.embed_all(Some(run)).await;
        run.require_going()?;
        Ok(embedded.map(|()| stage)?)
    }

    pub async fn clear_stages(&self) -> sqlx::Result<()> {
        let mut tx = db::configure(&self.0.pool, None).await?;
        sqlx::query!("DELETE FROM sources WHERE stage IS NOT NULL")
            .execute(&mut *tx)
            .await?;
        tx.commit().await
    }
}
