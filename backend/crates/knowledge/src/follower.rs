//! The state that a source's background task shares with the rest of the crate: its progress, and
//! the means to wake it, stop it and take turns with it. The task itself is in `sync`.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub(crate) struct Follower {
    /// This is the source's folder, or `None` for a source of uploads.
    pub path: Option<String>,
    pub wake: Notify,
    pub stop: CancellationToken,
    /// Hold this while changing the source's documents or their entries in the index.
    pub write_lock: Arc<tokio::sync::Mutex<()>>,
    progress: Mutex<Progress>,
}

#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub is_indexing: bool,
    /// This many files have yet to be indexed.
    pub waiting: usize,
    /// This many files have been indexed. It is only set while others are waiting.
    pub done: usize,
    pub error: Option<String>,
    /// Someone has asked for a scan that has not begun yet.
    refresh_requested: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScanMode {
    /// The scan reads the files that are new or have changed.
    ChangedOnly,
    /// The scan also tries again the files that were skipped before.
    RetrySkipped,
}

impl Follower {
    pub fn new(
        path: Option<String>,
        stop: CancellationToken,
        write_lock: Arc<tokio::sync::Mutex<()>>,
    ) -> Self {
        let progress = Progress {
            is_indexing: true,
            ..Progress::default()
        };
        Self {
            path,
            wake: Notify::new(),
            stop,
            write_lock,
            progress: Mutex::new(progress),
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    pub fn is_indexing(&self) -> bool {
        self.progress.lock().is_indexing
    }

    /// Wakes the task for a scan that also retries the skipped files.
    pub fn request_refresh(&self) {
        *self.progress.lock() = Progress {
            is_indexing: true,
            refresh_requested: true,
            ..Progress::default()
        };
        self.wake.notify_one();
    }

    /// Takes any request for a refresh, and returns the kind of scan to make.
    pub fn begin_scan(&self) -> ScanMode {
        let refresh_requested = std::mem::take(&mut self.progress.lock().refresh_requested);
        if refresh_requested {
            ScanMode::RetrySkipped
        } else {
            ScanMode::ChangedOnly
        }
    }

    pub fn mark_indexing(&self) {
        self.progress.lock().is_indexing = true;
    }

    pub fn report(&self, waiting: usize, total: usize) {
        let mut progress = self.progress.lock();
        progress.is_indexing = true;
        progress.waiting = waiting;
        progress.done = total - waiting;
        progress.error = None;
    }

    /// Records how a scan ended. If a refresh was requested meanwhile, the source still counts as
    /// indexing, and the error is not shown.
    pub fn finish_scan(&self, error: Option<String>) {
        let mut progress = self.progress.lock();
        let refresh_requested = progress.refresh_requested;
        *progress = Progress {
            is_indexing: refresh_requested,
            error: if refresh_requested { None } else { error },
            refresh_requested,
            ..Progress::default()
        };
    }
}
