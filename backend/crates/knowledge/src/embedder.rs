//! The task that gives documents their vectors, through the `embedding` route, and loads them into memory.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use uuid::Uuid;
use waypost_api::{EMBEDDING_ROUTE, RunKind, VectorProgress};
use waypost_core::error::{Error, Result};
use waypost_gateway::Texts;
use waypost_runs::{EarlyEnd, NewRun, Run};
use waypost_store::auth::Caller;
use waypost_store::db;

use super::Knowledge;
use super::note::{PASSAGE_BYTES, pieces};
use super::vectors::{Embedded, Vector, Vectors};

const DOCUMENTS_A_RUN: usize = 256;
const PASSAGES_A_REQUEST: usize = 32;
/// After a failure, and after many in a row.
const PAUSE: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(900));
const REST: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Embedding {
    pub vectors: RwLock<Vectors>,
    error: Mutex<Option<String>>,
    /// The digests of texts that a working provider would not take.
    refused: Mutex<HashSet<Uuid>>,
}

struct Wanted {
    digest: Uuid,
    passages: Vec<String>,
}

impl Embedding {
    pub fn forgive(&self) {
        *self.error.lock() = None;
        self.refused.lock().clear();
    }
}

impl Knowledge {
    /// With whether more vectors are on their way. `None` if there is no model.
    pub(super) async fn vector_progress(
        &self,
        source: Uuid,
    ) -> Result<Option<(VectorProgress, bool)>> {
        let Some(model) = self.0.gateway.embedding_model() else {
            return Ok(None);
        };
        let all = sqlx::query!(
            "SELECT id, digest FROM documents WHERE source_id = $1 AND problem IS NULL",
            source
        );
        let all = all.fetch_all(&self.0.pool).await?;
        let Embedding {
            vectors,
            error,
            refused,
        } = &self.0.embedding;
        let (vectors, error, refused) = (vectors.read(), error.lock().clone(), refused.lock());
        let is_held = |id, digest| {
            vectors
                .documents
                .get(&id)
                .is_some_and(|held| held.digest == digest)
        };
        let (held, lacking): (Vec<_>, Vec<_>) = all
            .iter()
            .partition(|row| vectors.model == model && is_held(row.id, row.digest));
        let is_working =
            error.is_none() && lacking.iter().any(|row| !refused.contains(&row.digest));
        let error = error.filter(|_| !lacking.is_empty());
        Ok(Some((
            VectorProgress {
                model,
                documents: held.len(),
                error,
            },
            is_working,
        )))
    }

    pub(super) async fn keep_embedding(self) {
        let mut pause = PAUSE.0;
        loop {
            let error = self.embed_all(None).await.err().map(|error| error.message);
            *self.0.embedding.error.lock() = error.clone();
            if error.is_none() {
                pause = PAUSE.0;
                self.0.changed.notified().await;
            } else {
                // While a large folder is read, changes come far faster than a failing provider should be asked.
                let asked = async {
                    self.0.changed.notified().await;
                    while self.is_reading() {
                        tokio::time::sleep(REST).await;
                    }
                };
                let _ = tokio::time::timeout(pause, asked).await;
                pause = PAUSE.1.min(pause * 2);
            }
            tokio::time::sleep(REST).await;
        }
    }

    /// Requests are steps of `run`, or else of runs of their own.
    pub(super) async fn embed_all(&self, run: Option<&Run>) -> Result<()> {
        let Some(model) = self.0.gateway.embedding_model() else {
            return Ok(());
        };
        let own: Vec<_> = self
            .0
            .sources
            .get()
            .iter()
            .map(|source| source.id)
            .collect();
        let all = sqlx::query!(
            "SELECT id, digest FROM documents WHERE problem IS NULL AND source_id = ANY($1) ORDER BY id",
            &own
        );
        let all = all
            .map(|row| (row.id, row.digest))
            .fetch_all(&self.0.pool)
            .await?;
        let lacking: Vec<_> = {
            let mut vectors = self.0.embedding.vectors.write();
            if vectors.model != model {
                *vectors = Vectors {
                    model: model.clone(),
                    documents: HashMap::new(),
                };
                self.0.embedding.forgive();
            }
            let current: HashMap<_, _> = all.iter().copied().collect();
            vectors
                .documents
                .retain(|id, held| current.get(id) == Some(&held.digest));
            all.into_iter()
                .map(|(id, _)| id)
                .filter(|id| !vectors.documents.contains_key(id))
                .collect()
        };
        // First all that is stored, which a provider that is down must not hold back.
        let mut unmade = Vec::new();
        for ids in lacking.chunks(DOCUMENTS_A_RUN * 8) {
            unmade.extend(self.load_vectors(&model, ids).await?);
        }
        for ids in unmade.chunks(DOCUMENTS_A_RUN) {
            let made = self.make_vectors(run, &model, ids).await;
            self.load_vectors(&model, ids).await?;
            made?;
        }
        if !unmade.is_empty() && run.is_none() && !self.is_reading() {
            sqlx::query!("DELETE FROM vectors v WHERE NOT EXISTS (SELECT FROM documents WHERE digest = v.digest)")
                .execute(&self.0.pool)
                .await?;
        }
        Ok(())
    }

    /// Gives the documents that have none.
    async fn load_vectors(&self, model: &str, ids: &[i64]) -> Result<Vec<i64>> {
        let rows = sqlx::query!(
            "SELECT id, source_id, digest, dimensions, passages FROM documents JOIN vectors USING (digest)
             WHERE id = ANY($1) AND model = $2",
            ids,
            model
        );
        let rows = rows.fetch_all(&self.0.pool).await?;
        let mut vectors = self.0.embedding.vectors.write();
        for row in rows {
            let dimensions = row.dimensions.unsigned_abs() as usize;
            vectors.documents.insert(
                row.id,
                Embedded::new(row.source_id, row.digest, dimensions, &row.passages),
            );
        }
        Ok(ids
            .iter()
            .copied()
            .filter(|id| !vectors.documents.contains_key(id))
            .collect())
    }

    async fn make_vectors(&self, run: Option<&Run>, model: &str, ids: &[i64]) -> Result<()> {
        // Replicas take turns, so that none pays for what another is making.
        let mut turn = self.0.pool.begin().await?;
        if run.is_none() {
            db::lift_statement_timeout(&mut turn).await?;
            sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtext('waypost vectors'))")
                .execute(&mut *turn)
                .await?;
        }
        let refused: Vec<_> = self.0.embedding.refused.lock().iter().copied().collect();
        let wanted = sqlx::query!(
            r#"SELECT min(id) AS "id!", max(octet_length(text)) AS "bytes!" FROM documents d
               WHERE id = ANY($1) AND digest <> ALL($2) AND NOT EXISTS (SELECT FROM vectors WHERE (model, digest) = ($3, d.digest))
               GROUP BY digest ORDER BY 1 DESC"#,
            ids,
            &refused,
            model
        );
        let left = wanted.fetch_all(&self.0.pool).await?;
        if left.is_empty() {
            return Ok(());
        }
        let left: Vec<_> = left
            .into_iter()
            .map(|row| (row.id, row.bytes.unsigned_abs() as usize))
            .collect();
        if let Some(run) = run {
            return Ok(self.embed_in_groups(run, model, left).await?);
        }
        self.0.runs.require_released()?;
        let by = Caller::for_upkeep(&self.0.pool).await?;
        let new = NewRun {
            by: &by,
            kind: RunKind::Index,
            chat: None,
            agent: None,
            route: Some(EMBEDDING_ROUTE),
        };
        let run = self.0.runs.start_alone(new).await?;
        let outcome = self.embed_in_groups(&run, model, left).await;
        run.finish(outcome).await
    }

    /// `left` has each document's id and size, the first to be made last.
    async fn embed_in_groups(
        &self,
        run: &Run,
        model: &str,
        mut left: Vec<(i64, usize)>,
    ) -> Result<(), EarlyEnd> {
        while !left.is_empty() {
            let (mut group, mut passages) = (Vec::new(), 0);
            while let Some((id, bytes)) = left.pop_if(|_| passages < PASSAGES_A_REQUEST - 4) {
                group.push(id);
                passages += bytes / PASSAGE_BYTES + 1;
            }
            self.embed_group(run, model, &group).await?;
        }
        Ok(())
    }

    /// One text that the model refuses, as too long for instance, must not keep the others from their vectors.
    async fn embed_group(&self, run: &Run, model: &str, ids: &[i64]) -> Result<(), EarlyEnd> {
        let wanted = sqlx::query!(
            "SELECT digest, title, text FROM documents WHERE id = ANY($1) ORDER BY id",
            ids
        );
        let wanted = wanted.map(|row| {
            let passage =
                |piece: std::ops::Range<usize>| format!("{}\n{}", row.title, &row.text[piece]);
            Wanted {
                digest: row.digest,
                passages: pieces(&row.text, PASSAGE_BYTES)
                    .into_iter()
                    .map(passage)
                    .collect(),
            }
        });
        let wanted = wanted.fetch_all(&self.0.pool).await?;
        if !failed(self.embed(run, model, &wanted, usize::MAX).await)? {
            return Ok(());
        }
        self.0
            .gateway
            .embed(
                run,
                Texts {
                    model,
                    texts: &["Are you there?"],
                    is_awaited: false,
                },
            )
            .await?;
        for one in wanted.chunks(1) {
            if failed(self.embed(run, model, one, usize::MAX).await)?
                && failed(self.embed(run, model, one, PASSAGE_BYTES / 4).await)?
            {
                self.0.embedding.refused.lock().insert(one[0].digest);
            }
        }
        Ok(())
    }

    /// Of each passage, at most `max_bytes` are sent.
    async fn embed(
        &self,
        run: &Run,
        model: &str,
        wanted: &[Wanted],
        max_bytes: usize,
    ) -> Result<(), EarlyEnd> {
        let texts = wanted.iter().flat_map(|one| &one.passages);
        let texts: Vec<_> = texts
            .map(|text| &text[..text.floor_char_boundary(max_bytes)])
            .collect();
        let mut vectors = Vec::new();
        for texts in texts.chunks(PASSAGES_A_REQUEST) {
            let made = self
                .0
                .gateway
                .embed(
                    run,
                    Texts {
                        model,
                        texts,
                        is_awaited: false,
                    },
                )
                .await?;
            vectors.extend(made.iter().map(|vector| Vector::new(vector).stored()));
        }
        let dimensions =
            i32::try_from(vectors.first().map_or(0, Vec::len)).map_err(Error::internal)?;
        let mut vectors = vectors.into_iter();
        let (digests, passages): (Vec<_>, Vec<Vec<u8>>) = wanted
            .iter()
            .map(|one| {
                (
                    one.digest,
                    vectors
                        .by_ref()
                        .take(one.passages.len())
                        .flatten()
                        .collect(),
                )
            })
            .unzip();
        sqlx::query!(
            "INSERT INTO vectors (model, dimensions, digest, passages)
             SELECT $1, $2, * FROM unnest($3::uuid[], $4::bytea[]) ON CONFLICT DO NOTHING",
            model,
            dimensions,
            &digests,
            &passages
        )
        .execute(&self.0.pool)
        .await?;
        Ok(())
    }
}

/// Whether it failed in a way that the texts may be to blame for. Any other early end is passed on.
fn failed(outcome: Result<(), EarlyEnd>) -> Result<bool, EarlyEnd> {
    use waypost_core::error::Kind::{Invalid, NoAnswer, TooLong};
    match outcome {
        Err(EarlyEnd::Failed(error)) if matches!(error.kind, Invalid | NoAnswer | TooLong) => {
            Ok(true)
        }
        other => other.map(|()| false),
    }
}
