//! Sources and search. Folders are copied into the `documents` table as text, and everything that reads goes there:
//! no path that a person or a model gives ever reaches the file system.

mod documents;
mod embedder;
mod folder;
mod index;
mod note;
mod search;
mod sources;
mod stage;
mod sync;
mod uploads;
mod vectors;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::PgPool;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;
use waypost_api::SourceSettings;
use waypost_core::config::Config;
use waypost_core::error::{Error, Result};
use waypost_gateway::Gateway;
use waypost_runs::Runs;
use waypost_store::auth::Caller;
use waypost_store::db::{Replica, Snapshot};

pub use self::documents::MAX_LISTED;
use self::embedder::Embedding;
use self::index::Index;
use self::sync::Follower;
pub use self::vectors::Vector;

#[derive(Clone)]
pub struct Knowledge(Arc<Shared>);

struct Shared {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
    /// Waypost's own, which no source may show.
    own_folders: Vec<PathBuf>,
    sources: Snapshot<Vec<Saved>>,
    followers: Mutex<HashMap<Uuid, Arc<Follower>>>,
    index: Index,
    /// For each source, the digest of each document that is in the index.
    indexed: Mutex<HashMap<Uuid, HashMap<i64, Uuid>>>,
    /// `None` for an eval's fixtures, which no other replica reads.
    replica: Option<Replica>,
    embedding: Embedding,
    /// Wakes the task that makes vectors.
    changed: Notify,
    closing: CancellationToken,
}

#[derive(Clone)]
struct Saved {
    id: Uuid,
    settings: SourceSettings,
}

impl Knowledge {
    pub async fn open(
        pool: PgPool,
        replica: Replica,
        runs: Runs,
        gateway: Gateway,
        config: &Config,
    ) -> anyhow::Result<Self> {
        let knowledge = Self::empty(pool, Some(replica), runs, gateway, own_folders(config))?;
        knowledge.reload().await?;
        tokio::spawn(
            knowledge
                .0
                .closing
                .clone()
                .run_until_cancelled_owned(knowledge.clone().keep_embedding()),
        );
        Ok(knowledge)
    }

    fn empty(
        pool: PgPool,
        replica: Option<Replica>,
        runs: Runs,
        gateway: Gateway,
        own_folders: Vec<PathBuf>,
    ) -> tantivy::Result<Self> {
        let (sources, followers, indexed, embedding, changed, closing) = Default::default();
        let index = Index::new()?;
        Ok(Self(Arc::new(Shared {
            pool,
            runs,
            gateway,
            own_folders,
            sources,
            followers,
            index,
            indexed,
            replica,
            embedding,
            changed,
            closing,
        })))
    }

    pub async fn reload(&self) -> sqlx::Result<()> {
        self.0
            .sources
            .reload(async { sources::read(&mut *self.0.pool.acquire().await?).await })
            .await?;
        self.follow_sources();
        self.0.changed.notify_one();
        Ok(())
    }

    pub fn close(&self) {
        self.0.closing.cancel();
    }

    pub fn names_for(&self, reader: &Caller) -> Vec<String> {
        self.readable(reader)
            .into_iter()
            .map(|source| source.settings.name)
            .collect()
    }

    fn readable(&self, reader: &Caller) -> Vec<Saved> {
        self.0
            .sources
            .get()
            .iter()
            .filter(|source| reader.may_read(&source.settings))
            .cloned()
            .collect()
    }

    /// A source that the reader may not see does not exist for them.
    fn readable_named(&self, reader: &Caller, name: &str) -> Result<Saved> {
        sources::named(&self.readable(reader), name).cloned()
    }
}

/// Each source that is a folder, with how many files it has, or why it cannot be read.
pub async fn examine_folders(
    pool: &PgPool,
    config: &Config,
) -> Result<Vec<(String, Result<usize, String>)>> {
    let (sources, own) = (
        sources::read(&mut *pool.acquire().await?).await?,
        own_folders(config),
    );
    let examine = move |Saved { settings, .. }| {
        let folder = folder::Folder::open(settings.path?.as_ref(), &own);
        Some((
            settings.name,
            folder
                .and_then(|folder| folder.files())
                .map(|files| files.len()),
        ))
    };
    blocking(move || sources.into_iter().filter_map(examine).collect()).await
}

fn own_folders(config: &Config) -> Vec<PathBuf> {
    config
        .data_dir()
        .into_iter()
        .chain([config.secrets_dir.clone()])
        .collect()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| match error.is_panic() {
            true => Error::internal(error),
            false => Error::new(
                waypost_core::error::Kind::Unavailable,
                "The server is shutting down.",
            ),
        })
}
