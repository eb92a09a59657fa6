//! Reads request bodies, within a limit for each one and a budget for all that are in memory together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, Bytes};
use axum::extract::Request;
use axum::http::header;
use futures_util::TryStreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use waypost_core::error::{Error, Kind, Result};
use waypost_store::auth::Caller;

/// A body of up to this size needs no share of the budget, so ordinary requests never wait behind large ones.
const SMALL_BODY_BYTES: usize = 64 << 10;
const MAX_WAIT: Duration = Duration::from_secs(10);
/// Storing a body makes further copies of it on the way to Postgres.
const WEIGHT_IF_STORED: usize = 2;

/// The memory that large request bodies may take together.
#[derive(Clone)]
pub struct BodyBudget {
    /// One permit stands for one KiB.
    free: Arc<Semaphore>,
    total_kib: u32,
}

/// A body that keeps its share of the budget for as long as any slice of it is in use.
struct BudgetedBody {
    bytes: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for BudgetedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl BodyBudget {
    pub fn new(mebibytes: u32) -> Self {
        let total_kib = mebibytes << 10;
        Self {
            free: Arc::new(Semaphore::new(total_kib as usize)),
            total_kib,
        }
    }

    /// Reads a body of at most `limit` bytes. A large one waits for its share of the budget before it is read.
    pub async fn read(&self, request: Request, limit: usize) -> Result<Bytes> {
        let headers = request.headers();
        // Decompression takes away the header of an encoding that it knows, and the length with it.
        if headers
            .get(header::CONTENT_ENCODING)
            .is_some_and(|encoding| encoding != "identity")
        {
            let message = "The body's Content-Encoding is not taken here. Under /v1, gzip, deflate, br and zstd are.";
            return Err(Error::new(Kind::Malformed, message));
        }
        let length: Option<usize> = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        let waits_to_send = headers.contains_key(header::EXPECT);
        let key = request.extensions().get::<Caller>().and_then(Caller::key);
        let weight = if key.is_some_and(|key| key.settings.store_content) {
            WEIGHT_IF_STORED
        } else {
            1
        };
        let mut body = request.into_body().into_data_stream();
        if length.is_some_and(|length| length > limit) {
            if !waits_to_send {
                discard(body, limit).await;
            }
            return Err(too_large(limit));
        }

        let mut bytes = Vec::new();
        if read_past(&mut body, &mut bytes, SMALL_BODY_BYTES.min(limit)).await? == Progress::Ended {
            return Ok(bytes.into());
        }
        // A body takes its whole share at once, so that two bodies can never wait for each other.
        let expected = length.unwrap_or(limit);
        let Some(mut share) = self.wait_for_share(expected * weight).await else {
            discard(body, limit).await;
            return Err(busy());
        };
        bytes.reserve_exact(expected.saturating_sub(bytes.len()));
        if bytes.len() > limit
            || read_past(&mut body, &mut bytes, limit).await? == Progress::PastSize
        {
            return Err(too_large(limit));
        }
        bytes.shrink_to_fit();
        let unused = share
            .num_permits()
            .saturating_sub(self.permits_for(bytes.len() * weight) as usize);
        drop(share.split(unused));
        Ok(Bytes::from_owner(BudgetedBody {
            bytes,
            _share: share,
        }))
    }

    async fn wait_for_share(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let share = self
            .free
            .clone()
            .acquire_many_owned(self.permits_for(bytes));
        tokio::time::timeout(MAX_WAIT, share).await.ok()?.ok()
    }

    /// A body that is larger than the whole budget is served alone.
    fn permits_for(&self, bytes: usize) -> u32 {
        u32::try_from(bytes.div_ceil(1024))
            .unwrap_or(u32::MAX)
            .min(self.total_kib)
    }
}

#[derive(PartialEq)]
enum Progress {
    Ended,
    PastSize,
}

/// Reads until the body ends, or until `bytes` holds more than `size`.
async fn read_past(
    body: &mut BodyDataStream,
    bytes: &mut Vec<u8>,
    size: usize,
) -> Result<Progress> {
    while let Some(chunk) = body.try_next().await.map_err(unreadable)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > size {
            return Ok(Progress::PastSize);
        }
    }
    Ok(Progress::Ended)
}

/// Many clients miss a reply that comes while they are still writing, so a refused body is read and thrown away.
async fn discard(mut body: BodyDataStream, limit: usize) {
    let mut discarded = 0;
    while discarded <= limit
        && let Ok(Some(chunk)) = body.try_next().await
    {
        discarded += chunk.len();
    }
}

fn unreadable(error: axum::Error) -> Error {
    let cause = anyhow::Error::from(error).root_cause().to_string();
    Error::new(
        Kind::Malformed,
        format!("The body cannot be read: {cause}."),
    )
}

fn too_large(limit: usize) -> Error {
    Error::new(
        Kind::TooLarge,
        format!("The request is larger than {} MiB.", limit >> 20),
    )
}

fn busy() -> Error {
    let message =
        "Waypost is holding as many large requests as its memory allows. Try again in a moment.";
    Error {
        retry_after: Some(MAX_WAIT),
        ..Error::new(Kind::Busy, message)
    }
}
