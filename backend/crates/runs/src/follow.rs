//! Follows a run from any position to its end. A follower holds only that position, so a slow one costs no memory.

use futures_util::Stream;
use uuid::Uuid;
use waypost_api::{Part, Status};
use waypost_core::error::Result;
use waypost_store::auth::RunReader;

use super::{Live, POLL, Runs};

pub enum Event {
    Part(Part),
    End(Box<waypost_api::Run>),
}

impl Live {
    fn shows_output_to(&self, reader: RunReader) -> bool {
        let record = self.record.lock();
        self.keeps_output && reader.reads_text(record.run.chat_id, record.run.key_id)
    }
}

impl Runs {
    /// Each event comes with the position from which to resume after it.
    pub async fn follow(
        &self,
        reader: RunReader,
        id: Uuid,
        mut position: usize,
    ) -> Result<impl Stream<Item = Result<(usize, Event)>> + use<>> {
        self.get(reader, id).await?;
        let runs = self.clone();
        Ok(async_stream::try_stream! {
            if let Some(live) = runs.live(id).filter(|live| live.shows_output_to(reader)) {
                let mut output = live.output.subscribe();
                loop {
                    let pieces = output.borrow_and_update().after(position);
                    for (end, part) in pieces {
                        position = end;
                        yield (end, Event::Part(part));
                    }
                    if live.ended.run_until_cancelled(output.changed()).await.is_none() {
                        break;
                    }
                }
            }
            loop {
                let run = runs.get(reader, id).await?;
                for (end, part) in run.output.after(position) {
                    position = end;
                    yield (end, Event::Part(part));
                }
                if run.status != Status::Running {
                    yield (run.output.size() + 1, Event::End(Box::new(run)));
                    break;
                }
                if runs.0.closing.run_until_cancelled(tokio::time::sleep(POLL)).await.is_none() {
                    break;
                }
            }
        })
    }
}
