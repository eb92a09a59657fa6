//! One task for each source: it fills the index from Postgres, and then keeps both in step with the folder,
//! and the index in step with what other replicas store.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;
use waypost_core::error::{Error, Kind, Result};
use waypost_store::db::Replica;

use super::folder::{File, Folder};
use super::index::Entry;
use super::note::Note;
use super::{Knowledge, blocking};

/// Lets an editor finish saving.
const SETTLE: Duration = Duration::from_millis(200);
/// For network drives, and for folders too large to be watched, which announce no change.
const LOOK_AGAIN: Duration = Duration::from_secs(60);
/// What is read in this time, up to [`BATCH_BYTES`], becomes searchable together.
const BATCH_TIME: Duration = Duration::from_millis(500);
const BATCH_BYTES: usize = 4 << 20;

pub struct Follower {
    path: Option<String>,
    progress: Mutex<Progress>,
    wake: Notify,
    stop: CancellationToken,
    /// Held while the source's documents and their entries in the index change.
    pub writing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Default)]
pub struct Progress {
    pub is_reading: bool,
    pub waiting: usize,
    /// While some are waiting, the files that are not.
    pub done: usize,
    pub error: Option<String>,
    /// Someone has asked for a look that has not begun yet.
    is_asked: bool,
}

impl Follower {
    pub fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    fn report(&self, waiting: usize, total: usize) {
        let mut progress = self.progress.lock();
        *progress = Progress {
            is_reading: true,
            waiting,
            done: total - waiting,
            error: None,
            ..*progress
        };
    }

    pub fn refresh(&self) {
        *self.progress.lock() = Progress {
            is_reading: true,
            is_asked: true,
            ..Progress::default()
        };
        self.wake.notify_one();
    }
}

impl Knowledge {
    /// Starts and stops tasks, until each source has its own.
    pub(super) fn follow_sources(&self) {
        let mut followers = self.0.followers.lock();
        let mut old = std::mem::take(&mut *followers);
        for source in self.0.sources.get().iter() {
            let follower = match old.remove(&source.id) {
                Some(same) if same.path == source.settings.path => same,
                moved => {
                    let follower = Arc::new(Follower {
                        path: source.settings.path.clone(),
                        progress: Mutex::new(Progress {
                            is_reading: true,
                            ..Progress::default()
                        }),
                        wake: Notify::new(),
                        stop: self.0.closing.child_token(),
                        writing: moved
                            .inspect(|old| old.stop.cancel())
                            .map(|old| old.writing.clone())
                            .unwrap_or_default(),
                    });
                    let following = self.clone().follow(source.id, follower.clone());
                    tokio::spawn(follower.stop.clone().run_until_cancelled_owned(following));
                    follower
                }
            };
            followers.insert(source.id, follower);
        }
        for (source, gone) in old {
            gone.stop.cancel();
            let knowledge = self.clone();
            tokio::task::spawn_blocking(move || {
                let _turn = gone.writing.blocking_lock();
                knowledge.0.indexed.lock().remove(&source);
                knowledge.0.index.remove_source(source);
                knowledge.0.index.commit()
            });
        }
    }

    pub(super) fn follower(&self, source: Uuid) -> Result<Arc<Follower>> {
        self.0
            .followers
            .lock()
            .get(&source)
            .cloned()
            .ok_or_else(|| Error::not_found("source", source))
    }

    pub fn is_reading(&self) -> bool {
        self.0
            .followers
            .lock()
            .values()
            .any(|follower| follower.progress.lock().is_reading)
    }

    async fn follow(self, source: Uuid, follower: Arc<Follower>) {
        tokio::join!(
            self.follow_replicas(source, &follower),
            self.follow_folder(source, &follower)
        );
    }

    async fn follow_replicas(&self, source: Uuid, follower: &Follower) {
        let Some(mut changes) = self.0.replica.as_ref().map(Replica::document_changes) else {
            return;
        };
        while changes.changed().await.is_ok() {
            let began = Instant::now();
            // After a failure, the next look at the folder makes up for it.
            let _ = async {
                let _turn = follower.writing.lock().await;
                self.load(source, |_, _| {}).await
            }
            .await;
            tokio::time::sleep(began.elapsed().min(SETTLE * 10)).await;
        }
    }

    async fn follow_folder(&self, source: Uuid, follower: &Arc<Follower>) {
        let mut watcher = None;
        loop {
            let (began, retries) = (
                Instant::now(),
                std::mem::take(&mut follower.progress.lock().is_asked),
            );
            let looked = async {
                let _turn = follower.writing.lock().await;
                self.load(source, |waiting, total| follower.report(waiting, total))
                    .await?;
                let Some(path) = &follower.path else {
                    return Ok(());
                };
                let (path, own) = (PathBuf::from(path), self.0.own_folders.clone());
                let folder = Arc::new(
                    blocking(move || Folder::open(&path, &own))
                        .await?
                        .map_err(unreadable)?,
                );
                if watcher.is_none() {
                    let (folder, woken) = (folder.clone(), follower.clone());
                    watcher = Some(
                        blocking(move || folder.watch(move || woken.wake.notify_one())).await?,
                    );
                }
                self.compare(source, follower, folder, retries).await
            };
            let error: Option<Error> = looked.await.err();
            watcher = watcher.filter(|_| error.is_none());
            let pause = if error.is_some() {
                LOOK_AGAIN / 12
            } else {
                LOOK_AGAIN
            };
            let is_asked = follower.progress.lock().is_asked;
            let error = error.map(|error| error.message).filter(|_| !is_asked);
            *follower.progress.lock() = Progress {
                is_reading: is_asked,
                error,
                is_asked,
                ..Progress::default()
            };

            // A folder that never stops changing takes at most half of a core.
            let rest = began.elapsed().clamp(SETTLE, SETTLE * 10);
            let _ = tokio::time::timeout(pause, follower.wake.notified()).await;
            tokio::time::sleep(rest).await;
        }
    }

    /// Makes the index hold what Postgres does.
    async fn load(&self, source: Uuid, report: impl Fn(usize, usize)) -> Result<()> {
        let stored = sqlx::query!(
            r#"SELECT id, digest, octet_length(text) AS "bytes!" FROM documents WHERE source_id = $1 AND problem IS NULL"#,
            source
        );
        let mut left = stored.fetch_all(&self.0.pool).await?;
        let (total, mut unseen) = (
            left.len(),
            self.0
                .indexed
                .lock()
                .get(&source)
                .cloned()
                .unwrap_or_default(),
        );
        left.retain(|document| unseen.remove(&document.id) != Some(document.digest));
        if !unseen.is_empty() {
            let gone = |(id, digest)| Entry {
                id,
                digest,
                path: String::new(),
                title: String::new(),
                text: None,
            };
            self.put_in_index(source, unseen.into_iter().map(gone).collect())
                .await?;
        }
        while !left.is_empty() {
            report(left.len(), total);
            let (mut ids, mut bytes) = (Vec::new(), 0);
            while let Some(document) = left.pop_if(|_| bytes < BATCH_BYTES) {
                ids.push(document.id);
                bytes += document.bytes.unsigned_abs() as usize;
            }
            let entries = sqlx::query_as!(
                Entry,
                r#"SELECT id, digest, path, title, text AS "text?" FROM documents WHERE id = ANY($1) AND problem IS NULL"#,
                &ids
            );
            self.put_in_index(source, entries.fetch_all(&self.0.pool).await?)
                .await?;
        }
        Ok(())
    }

    async fn compare(
        &self,
        source: Uuid,
        follower: &Follower,
        folder: Arc<Folder>,
        retries: bool,
    ) -> Result<()> {
        let scanned = folder.clone();
        let mut files = blocking(move || scanned.files())
            .await?
            .map_err(unreadable)?;
        let known = sqlx::query!(
            r#"SELECT path, stamp, problem IS NOT NULL AS "is_skipped!" FROM documents WHERE source_id = $1"#,
            source
        );
        let known = known.map(|row| {
            (
                row.path,
                (!(retries && row.is_skipped)).then_some(row.stamp),
            )
        });
        let mut known: HashMap<_, _> = known.fetch_all(&self.0.pool).await?.into_iter().collect();
        // Two names that are not UTF-8 can read alike.
        let mut seen = HashSet::new();
        files.retain(|file| {
            seen.insert(file.path.clone())
                && known.remove(&file.path).flatten().as_ref() != Some(&file.stamp)
        });
        let total = std::mem::take(&mut seen).len();
        if !known.is_empty() {
            follower.progress.lock().is_reading = true;
            self.remove_documents(source, &known.into_keys().collect::<Vec<_>>())
                .await?;
        }
        let mut notes = Vec::new();
        while files.len() + notes.len() > 0 {
            follower.report(files.len() + notes.len(), total);
            // Reading waits on the disk and storing on a core, so the next batch is read meanwhile.
            let storing = async {
                if notes.is_empty() {
                    Ok(())
                } else {
                    self.store_documents(source, notes, None).await
                }
            };
            let (stored, next) = tokio::join!(storing, read_batch(&folder, &mut files));
            notes = stored.and(next)?;
        }
        Ok(())
    }
}

async fn read_batch(folder: &Arc<Folder>, files: &mut Vec<File>) -> Result<Vec<Note>> {
    let (began, mut size, mut notes) = (Instant::now(), 0, Vec::new());
    while let Some(File {
        path,
        stamp,
        problem,
    }) = files.pop_if(|_| size < BATCH_BYTES && began.elapsed() < BATCH_TIME)
    {
        let (folder, name) = (folder.clone(), path.clone());
        let bytes = blocking(move || problem.map_or_else(|| folder.read(&name), Err)).await?;
        let note = Note::read(path, stamp, bytes.as_deref().map_err(String::clone)).await;
        size += note.text.len();
        notes.push(note);
    }
    Ok(notes)
}

fn unreadable(why: String) -> Error {
    Error::new(Kind::Invalid, why)
}
