//! Follows a run's output from any position to its end. A follower holds only that position, so a
//! slow one costs no memory.

use futures_util::Stream;
use uuid::Uuid;
use waypost_api::{Part, PositionedPart, Status};
use waypost_core::error::Result;
use waypost_store::auth::RunReader;

use crate::Runs;
use crate::live::LiveRun;
use crate::shared::POLL_INTERVAL;

pub enum FollowEvent {
    /// The next piece of the output.
    Part(Part),
    /// The run has ended, and this is its receipt.
    End(Box<waypost_api::Run>),
}

pub struct PositionedEvent {
    pub event: FollowEvent,
    /// A follower that has seen the event resumes from this position.
    pub position: usize,
}

impl From<PositionedPart> for PositionedEvent {
    fn from(piece: PositionedPart) -> Self {
        Self {
            event: FollowEvent::Part(piece.part),
            position: piece.end,
        }
    }
}

impl Runs {
    /// Streams the run's output after `position`, and then its end.
    pub async fn follow(
        &self,
        reader: RunReader,
        id: Uuid,
        mut position: usize,
    ) -> Result<impl Stream<Item = Result<PositionedEvent>> + use<>> {
        // A run that the reader may not see fails here, before the stream begins.
        self.get(reader, id).await?;

        let runs = self.clone();
        Ok(async_stream::try_stream! {
            // While this process holds the run, its output comes from memory as it grows.
            let live = runs.shared.live.get(id);
            if let Some(live) = live.filter(|live| shows_output(live, reader)) {
                let mut output = live.output.subscribe();
                loop {
                    let pieces = output.borrow_and_update().after(position);
                    for piece in pieces {
                        position = piece.end;
                        yield PositionedEvent::from(piece);
                    }
                    let changed = live.ended.run_until_cancelled(output.changed()).await;
                    if changed.is_none() {
                        break;
                    }
                }
            }

            // The rest comes from Postgres, as does all of a run that another replica holds.
            loop {
                let run = runs.get(reader, id).await?;
                for piece in run.output.after(position) {
                    position = piece.end;
                    yield PositionedEvent::from(piece);
                }
                if run.status != Status::Running {
                    yield PositionedEvent {
                        position: run.output.size() + 1,
                        event: FollowEvent::End(Box::new(run)),
                    };
                    break;
                }
                let pause = tokio::time::sleep(POLL_INTERVAL);
                if runs.shared.closing.run_until_cancelled(pause).await.is_none() {
                    break;
                }
            }
        })
    }
}

fn shows_output(live: &LiveRun, reader: RunReader) -> bool {
    let state = live.state.lock();
    live.keeps_output() && reader.reads_text(state.run.chat_id, state.run.key_id)
}
