//! A copy of some rows in memory, so that serving a request reads nothing from Postgres.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

#[derive(Default)]
pub struct Snapshot<T> {
    current: ArcSwap<T>,
    /// Reloads run one at a time, so that an older read never replaces a newer one.
    reloading: Mutex<()>,
}

impl<T> Snapshot<T> {
    pub fn get(&self) -> Arc<T> {
        self.current.load_full()
    }

    /// Replaces the copy with what `read` returns. `read` starts only once earlier reloads have
    /// ended.
    pub async fn reload(&self, read: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<()> {
        let _guard = self.reloading.lock().await;
        let fresh = read.await?;
        self.current.store(Arc::new(fresh));
        Ok(())
    }
}
