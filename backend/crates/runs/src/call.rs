//! A run whose reply goes to a waiting program. It is not written until it ends or has lasted a moment, it goes no
//! faster than the program reads, and it stops when the program leaves.

use std::sync::Arc;

use tokio::sync::mpsc;
use uuid::Uuid;
use waypost_api::{Entry, Finish, Part, Status, Usd};
use waypost_core::error::Result;
use waypost_core::field::storable;
use waypost_core::usage::Usage;

use super::cap::Cap;
use super::rows::{Record, StepRow};
use super::{Live, NewRun, Run, Runs};

pub enum Delivery {
    Parts(Vec<Part>),
    /// Server-sent events, as a provider of the caller's protocol sent them.
    Events(Vec<u8>),
    /// That provider's whole reply, or the events that end its stream. They must wait for the commit.
    Last(Vec<u8>),
}

/// The caller's end. Dropping it stops the run.
pub struct Listener {
    deliveries: mpsc::Receiver<Delivery>,
    live: Arc<Live>,
}

/// What the steps so far come to.
pub struct Summary {
    /// Of the last step, unless that failed.
    pub answerer: Option<Entry>,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    /// `None` if any step is unpriced.
    pub cost: Option<Usd>,
}

impl Runs {
    pub fn start_call(&self, new: NewRun<'_>, request: &[u8]) -> Result<(Run, Listener)> {
        let caps = Cap::all_of(new.by);
        self.require_room(&caps)?;
        self.0.writer.require_working()?;
        let keeps_content = new.by.key().is_some_and(|key| key.settings.store_content);
        let mut record = Record::new(&new);
        record.run.request = keeps_content.then(|| storable(&String::from_utf8_lossy(request)));
        let (outlet, deliveries) = mpsc::channel(2);
        let run = Run::new(
            self.clone(),
            &new,
            caps,
            record,
            keeps_content,
            Some(outlet),
        );
        let listener = Listener {
            deliveries,
            live: run.live.clone(),
        };
        Ok((run, listener))
    }
}

impl Listener {
    pub fn run_id(&self) -> Uuid {
        self.live.id
    }

    /// `None` once the run has finished.
    pub async fn next(&mut self) -> Option<Delivery> {
        self.deliveries.recv().await
    }

    pub fn summary(&self) -> Summary {
        let record = self.live.record.lock();
        let last = record
            .steps
            .last()
            .filter(|step| step.status != Status::Failed);
        let total = |tokens: fn(&StepRow) -> Option<i64>| {
            let done = record
                .steps
                .iter()
                .filter(|step| step.status == Status::Done && !step.purpose.is_aside());
            u32::try_from(done.map(tokens).sum::<Option<i64>>()?).ok()
        };
        let usage = || {
            Some(Usage {
                input: total(|step| step.input_tokens)?,
                output: total(|step| step.output_tokens)?,
                cache_read: total(|step| step.cache_read_tokens)?,
                cache_write: total(|step| step.cache_write_tokens)?,
            })
        };
        Summary {
            answerer: last.map(|step| Entry {
                provider: step.provider.clone(),
                model: step.model.clone(),
            }),
            finish: last.and_then(|step| step.finish),
            usage: usage(),
            cost: record.steps.iter().map(|step| step.cost_usd).sum(),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.live.stop.cancel();
    }
}
