//! The background task that gives documents their vectors, through the `embedding` route, and loads
//! them into memory. Vectors are stored under the digest of their text, so equal documents share
//! them.

use std::collections::HashMap;
use std::time::Duration;

use uuid::Uuid;
use waypost_api::{EMBEDDING_ROUTE, RunKind, VectorProgress};
use waypost_core::error::{Error, Kind, Result};
use waypost_gateway::Texts;
use waypost_runs::{EarlyEnd, NewRun, Run};
use waypost_store::auth::Caller;
use waypost_store::db;

use crate::note::{PASSAGE_BYTES, split_text};
use crate::service::Knowledge;
use crate::vectors::{DocumentVectors, Vector, Vectors};

const DOCUMENTS_PER_RUN: usize = 256;
const DOCUMENTS_PER_LOAD: usize = 2048;
const PASSAGES_PER_REQUEST: usize = 32;
/// A batch takes no further document once it has about this many passages, so that it usually fits
/// into one request.
const PASSAGES_PER_BATCH: usize = PASSAGES_PER_REQUEST - 4;
/// A document that the model refuses is tried once more with its passages cut to this size.
const SHORT_PASSAGE_BYTES: usize = PASSAGE_BYTES / 4;
/// The delay after a failure starts here, and doubles with each failure in a row.
const MIN_RETRY_DELAY: Duration = Duration::from_secs(5);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(900);
const REST: Duration = Duration::from_millis(250);
/// Any working model accepts this text.
const PROBE_TEXT: &str = "Are you there?";

/// How far the documents of one source have been embedded.
pub(crate) struct EmbeddingStatus {
    pub progress: VectorProgress,
    /// This is set if more vectors are on their way.
    pub is_working: bool,
}

struct DocumentVersion {
    id: i64,
    digest: Uuid,
}

/// A document that has no vectors yet.
struct PendingDocument {
    id: i64,
    bytes: i32,
}

struct DocumentPassages {
    digest: Uuid,
    passages: Vec<String>,
}

#[derive(PartialEq)]
enum EmbedOutcome {
    Stored,
    /// The request failed in a way that the texts may be to blame for.
    Refused,
}

impl Knowledge {
    /// Returns `None` if no embedding model is set.
    pub(crate) async fn embedding_status(&self, source: Uuid) -> Result<Option<EmbeddingStatus>> {
        let Some(model) = self.inner.gateway.embedding_model() else {
            return Ok(None);
        };
        let documents = sqlx::query_as!(
            DocumentVersion,
            "SELECT id, digest FROM documents WHERE source_id = $1 AND problem IS NULL",
            source
        )
        .fetch_all(&self.inner.pool)
        .await?;

        let vectors = self.inner.vectors.read();
        let error = self.inner.embedding_error.lock().clone();
        let refused = self.inner.refused_digests.lock();

        let (embedded, missing): (Vec<_>, Vec<_>) = documents.iter().partition(|document| {
            vectors.model == model && vectors.holds(document.id, document.digest)
        });
        let has_work = missing
            .iter()
            .any(|document| !refused.contains(&document.digest));
        Ok(Some(EmbeddingStatus {
            is_working: error.is_none() && has_work,
            progress: VectorProgress {
                model,
                documents: embedded.len(),
                error: if missing.is_empty() { None } else { error },
            },
        }))
    }

    /// Forgets the last error and the refused texts, so that everything is tried again.
    pub(crate) fn clear_embedding_failures(&self) {
        *self.inner.embedding_error.lock() = None;
        self.inner.refused_digests.lock().clear();
    }

    /// Embeds whatever lacks vectors each time that it is woken, and retries after a failure.
    pub(crate) async fn run_embedder(self) {
        let mut retry_delay = MIN_RETRY_DELAY;
        loop {
            match self.embed_all(None).await {
                Ok(()) => {
                    *self.inner.embedding_error.lock() = None;
                    retry_delay = MIN_RETRY_DELAY;
                    self.inner.wake_embedder.notified().await;
                }
                Err(error) => {
                    *self.inner.embedding_error.lock() = Some(error.message);
                    let _ = tokio::time::timeout(retry_delay, self.wait_for_settled_change()).await;
                    retry_delay = MAX_RETRY_DELAY.min(retry_delay * 2);
                }
            }
            tokio::time::sleep(REST).await;
        }
    }

    /// Waits for a change, and then for indexing to end. While a large folder is read, changes come
    /// far faster than a failing provider should be asked.
    async fn wait_for_settled_change(&self) {
        self.inner.wake_embedder.notified().await;
        while self.is_indexing() {
            tokio::time::sleep(REST).await;
        }
    }

    /// Embeds every document. Requests are steps of `run`, or else get runs of their own.
    pub(crate) async fn embed_all(&self, run: Option<&Run>) -> Result<()> {
        let Some(model) = self.inner.gateway.embedding_model() else {
            return Ok(());
        };
        let sources = self.inner.sources.get();
        let source_ids: Vec<_> = sources.iter().map(|source| source.id).collect();
        let documents = sqlx::query_as!(
            DocumentVersion,
            "SELECT id, digest
             FROM documents
             WHERE problem IS NULL AND source_id = ANY($1)
             ORDER BY id",
            &source_ids
        )
        .fetch_all(&self.inner.pool)
        .await?;
        let not_in_memory = self.evict_stale_vectors(&model, documents);

        // All stored vectors are loaded first, so that a provider that is down cannot delay them.
        let mut not_stored = Vec::new();
        for ids in not_in_memory.chunks(DOCUMENTS_PER_LOAD) {
            not_stored.extend(self.load_vectors(&model, ids).await?);
        }

        for ids in not_stored.chunks(DOCUMENTS_PER_RUN) {
            let outcome = self.make_vectors(run, &model, ids).await;
            // Whatever was made before a failure is loaded too.
            self.load_vectors(&model, ids).await?;
            outcome?;
        }

        if !not_stored.is_empty() && run.is_none() && !self.is_indexing() {
            sqlx::query!(
                "DELETE FROM vectors v
                 WHERE NOT EXISTS (SELECT FROM documents WHERE digest = v.digest)"
            )
            .execute(&self.inner.pool)
            .await?;
        }
        Ok(())
    }

    /// Drops from memory the vectors of another model, and those of documents that have changed or
    /// gone. Returns the ids of the documents that then have none in memory.
    fn evict_stale_vectors(&self, model: &str, documents: Vec<DocumentVersion>) -> Vec<i64> {
        let mut vectors = self.inner.vectors.write();
        if vectors.model != model {
            *vectors = Vectors {
                model: model.to_owned(),
                documents: HashMap::new(),
            };
            self.clear_embedding_failures();
        }

        let digests: HashMap<_, _> = documents
            .iter()
            .map(|document| (document.id, document.digest))
            .collect();
        vectors
            .documents
            .retain(|id, held| digests.get(id) == Some(&held.digest));

        let ids = documents.into_iter().map(|document| document.id);
        ids.filter(|id| !vectors.documents.contains_key(id))
            .collect()
    }

    /// Loads the stored vectors of these documents, and returns the ids of those that have none.
    async fn load_vectors(&self, model: &str, ids: &[i64]) -> Result<Vec<i64>> {
        let rows = sqlx::query!(
            "SELECT id, source_id, digest, dimensions, passages
             FROM documents JOIN vectors USING (digest)
             WHERE id = ANY($1) AND model = $2",
            ids,
            model
        )
        .fetch_all(&self.inner.pool)
        .await?;

        let mut vectors = self.inner.vectors.write();
        for row in rows {
            let dimensions = row.dimensions.unsigned_abs() as usize;
            let loaded = DocumentVectors::new(row.source_id, row.digest, dimensions, &row.passages);
            vectors.documents.insert(row.id, loaded);
        }

        let mut missing = ids.to_vec();
        missing.retain(|id| !vectors.documents.contains_key(id));
        Ok(missing)
    }

    /// Embeds those of the documents whose texts have neither been embedded nor refused.
    async fn make_vectors(&self, run: Option<&Run>, model: &str, ids: &[i64]) -> Result<()> {
        // Replicas take turns, so that none pays for what another is making. The lock is held until
        // this transaction is dropped, when the function returns.
        let mut lock_tx = self.inner.pool.begin().await?;
        if run.is_none() {
            db::lift_statement_timeout(&mut lock_tx).await?;
            sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtext('waypost vectors'))")
                .execute(&mut *lock_tx)
                .await?;
        }

        let refused: Vec<_> = self.inner.refused_digests.lock().iter().copied().collect();
        let pending = sqlx::query_as!(
            PendingDocument,
            r#"SELECT min(id) AS "id!", max(octet_length(text)) AS "bytes!"
               FROM documents d
               WHERE id = ANY($1)
                 AND digest <> ALL($2)
                 AND NOT EXISTS (SELECT FROM vectors WHERE (model, digest) = ($3, d.digest))
               GROUP BY digest
               ORDER BY 1 DESC"#,
            ids,
            &refused,
            model
        )
        .fetch_all(&self.inner.pool)
        .await?;
        if pending.is_empty() {
            return Ok(());
        }

        if let Some(run) = run {
            return Ok(self.embed_in_batches(run, model, pending).await?);
        }
        let run = self.start_index_run().await?;
        let outcome = self.embed_in_batches(&run, model, pending).await;
        run.finish(outcome).await
    }

    async fn start_index_run(&self) -> Result<Run> {
        self.inner.runs.require_kill_switch_released()?;
        let caller = Caller::for_upkeep(&self.inner.pool).await?;
        let new_run = NewRun {
            by: &caller,
            kind: RunKind::Index,
            chat: None,
            agent: None,
            route: Some(EMBEDDING_ROUTE),
        };
        self.inner.runs.start_alone(new_run).await
    }

    /// Embeds the documents, starting from the end of `pending`.
    async fn embed_in_batches(
        &self,
        run: &Run,
        model: &str,
        mut pending: Vec<PendingDocument>,
    ) -> Result<(), EarlyEnd> {
        while !pending.is_empty() {
            let mut ids = Vec::new();
            let mut passages = 0;
            while passages < PASSAGES_PER_BATCH
                && let Some(document) = pending.pop()
            {
                ids.push(document.id);
                passages += document.bytes.unsigned_abs() as usize / PASSAGE_BYTES + 1;
            }
            self.embed_batch(run, model, &ids).await?;
        }
        Ok(())
    }

    /// Embeds a batch of documents. If the model refuses it, they are tried one by one, so that a
    /// single text that is too long, for instance, does not keep the others from their vectors.
    async fn embed_batch(&self, run: &Run, model: &str, ids: &[i64]) -> Result<(), EarlyEnd> {
        let documents = sqlx::query!(
            "SELECT digest, title, text FROM documents WHERE id = ANY($1) ORDER BY id",
            ids
        )
        .map(|row| DocumentPassages::new(row.digest, &row.title, &row.text))
        .fetch_all(&self.inner.pool)
        .await?;
        if self.try_embed(run, model, &documents, usize::MAX).await? == EmbedOutcome::Stored {
            return Ok(());
        }

        // If the probe fails too, then the provider is at fault, and not the texts.
        self.request_vectors(run, model, &[PROBE_TEXT]).await?;
        for document in &documents {
            self.embed_alone(run, model, document).await?;
        }
        Ok(())
    }

    /// Tries one document whole and then shortened. If both fail, it is remembered as refused.
    async fn embed_alone(
        &self,
        run: &Run,
        model: &str,
        document: &DocumentPassages,
    ) -> Result<(), EarlyEnd> {
        let batch = std::slice::from_ref(document);
        for max_bytes in [usize::MAX, SHORT_PASSAGE_BYTES] {
            if self.try_embed(run, model, batch, max_bytes).await? == EmbedOutcome::Stored {
                return Ok(());
            }
        }
        self.inner.refused_digests.lock().insert(document.digest);
        Ok(())
    }

    /// Embeds documents, and tells a refusal apart from the errors that must end the run.
    async fn try_embed(
        &self,
        run: &Run,
        model: &str,
        documents: &[DocumentPassages],
        max_bytes: usize,
    ) -> Result<EmbedOutcome, EarlyEnd> {
        match self.embed_and_store(run, model, documents, max_bytes).await {
            Ok(()) => Ok(EmbedOutcome::Stored),
            Err(EarlyEnd::Failed(error))
                if matches!(error.kind, Kind::Invalid | Kind::NoAnswer | Kind::TooLong) =>
            {
                Ok(EmbedOutcome::Refused)
            }
            Err(early_end) => Err(early_end),
        }
    }

    /// Embeds the first `max_bytes` of each passage, and stores the vectors in Postgres.
    async fn embed_and_store(
        &self,
        run: &Run,
        model: &str,
        documents: &[DocumentPassages],
        max_bytes: usize,
    ) -> Result<(), EarlyEnd> {
        let mut texts = Vec::new();
        for document in documents {
            for passage in &document.passages {
                texts.push(&passage[..passage.floor_char_boundary(max_bytes)]);
            }
        }

        let mut vectors = Vec::new();
        for chunk in texts.chunks(PASSAGES_PER_REQUEST) {
            for vector in self.request_vectors(run, model, chunk).await? {
                vectors.push(Vector::new(&vector).to_bytes());
            }
        }
        let dimensions = vectors.first().map_or(0, Vec::len);
        let dimensions = i32::try_from(dimensions).map_err(Error::internal)?;

        // A row holds the vectors of all of one document's passages, end to end.
        let mut vectors = vectors.into_iter();
        let mut digests = Vec::new();
        let mut joined_vectors: Vec<Vec<u8>> = Vec::new();
        for document in documents {
            let own_vectors = vectors.by_ref().take(document.passages.len());
            digests.push(document.digest);
            joined_vectors.push(own_vectors.flatten().collect());
        }

        sqlx::query!(
            "INSERT INTO vectors (model, dimensions, digest, passages)
             SELECT $1, $2, * FROM unnest($3::uuid[], $4::bytea[])
             ON CONFLICT DO NOTHING",
            model,
            dimensions,
            &digests,
            &joined_vectors
        )
        .execute(&self.inner.pool)
        .await?;
        Ok(())
    }

    async fn request_vectors(
        &self,
        run: &Run,
        model: &str,
        texts: &[&str],
    ) -> Result<Vec<Vec<f32>>, EarlyEnd> {
        let request = Texts {
            model,
            texts,
            is_interactive: false,
        };
        self.inner.gateway.embed(run, request).await
    }
}

impl DocumentPassages {
    /// Splits a text into passages, and puts the document's title before each.
    fn new(digest: Uuid, title: &str, text: &str) -> Self {
        let passages = split_text(text, PASSAGE_BYTES)
            .into_iter()
            .map(|range| format!("{title}\n{}", &text[range]))
            .collect();
        Self { digest, passages }
    }
}
