//! Remembers that the connection is lost, and refreshes the page once it is back.

use std::sync::LazyLock;

use gloo_net::http::Request;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::topic::{Topics, refresh};
use crate::browser::href;

const RETRY_DELAY_MS: u32 = 1000;

static OFFLINE: LazyLock<ArcRwSignal<bool>> = LazyLock::new(ArcRwSignal::default);

/// Whether the connection is lost. This reads a signal.
pub fn is_offline() -> bool {
    OFFLINE.get()
}

/// Marks the connection as lost until the server is ready again.
pub(super) fn mark_lost() {
    if OFFLINE.get_untracked() {
        return;
    }
    OFFLINE.set(true);
    spawn_local(async {
        wait_until_ready().await;
        OFFLINE.set(false);
        refresh(Topics::ALL);
    });
}

pub(super) async fn wait_before_retry() {
    TimeoutFuture::new(RETRY_DELAY_MS).await;
}

async fn wait_until_ready() {
    loop {
        wait_before_retry().await;
        let response = Request::get(&href("/readyz")).send().await;
        if response.is_ok_and(|response| response.ok()) {
            return;
        }
    }
}
