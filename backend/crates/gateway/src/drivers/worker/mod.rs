//! The `claude-code` driver. Each request that the program makes of its model is one step. When that ends in tool calls,
//! the program waits on the bridge while Waypost's own loop runs them, and the run's next step goes on with it.

mod bridge;
mod input;
mod process;
mod proxy;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::DropGuard;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use waypost_api::{Entry, Worker};
use waypost_core::prompt::{Message, Prompt};
use waypost_runs::Step;

use self::bridge::Bridge;
use self::input::Input;
pub use self::input::untranslatable;
use self::process::Process;
use self::watch::{Then, Watch};
use super::wire::{Event, Events};
use super::{Cause, Fault, Target};

/// For a copy of the program to come free, before the route moves on.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(20);

/// By provider and limit.
type Rooms = HashMap<(String, usize), Arc<Semaphore>>;

#[derive(Clone)]
pub struct Workers {
    /// Holds a folder for each owner.
    folder: PathBuf,
    http: reqwest::Client,
    rooms: Arc<Mutex<Rooms>>,
}

/// Dropping it ends the program, and all that the program began.
struct Session {
    process: Process,
    watch: Watch,
    bridge: Bridge,
    _proxy: AbortOnDropHandle<()>,
    _open: DropGuard,
    _room: OwnedSemaphorePermit,
}

/// What a run keeps between two steps: who waits for results, and how many messages the prompt had.
type Waiting = Mutex<Option<(Session, Entry, usize)>>;

impl Workers {
    pub fn new(folder: PathBuf, http: reqwest::Client) -> Self {
        Self {
            folder,
            http,
            rooms: Arc::default(),
        }
    }

    pub async fn try_sandbox(&self) -> Result<(), Fault> {
        process::try_sandbox().await
    }

    pub fn sign_in_command(&self, owner: Uuid, program: &str) -> String {
        let quoted = |word: &str| match word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-@".contains(c))
        {
            true => word.to_owned(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        };
        format!(
            "CLAUDE_CONFIG_DIR={} {} auth login",
            quoted(&self.home(owner).to_string_lossy()),
            quoted(program)
        )
    }

    /// The events of one reply, as Anthropic's own API would stream them. `limit` is for all of it.
    pub async fn ask(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        prompt: &Prompt,
        limit: Duration,
    ) -> Result<Events, Fault> {
        let (waiting, length) = (step.run().kept::<Waiting>(), prompt.messages.len());
        let entry = Entry {
            provider: target.provider.name.clone(),
            model: step.model().id.clone(),
        };
        let before = waiting.lock().take();
        let resumed = before
            .filter(|(_, whose, _)| *whose == entry)
            .and_then(|(session, _, asked)| session.resume(&entry, prompt.messages.get(asked..)?));
        let mut session = match resumed {
            Some(session) => session,
            None => self.start(target, step, prompt).await?,
        };
        let deadline = Instant::now() + limit;
        let events = async_stream::try_stream! {
            let last = loop {
                let line = timeout_at(deadline, session.process.next_line()).await;
                let line = line.unwrap_or_else(|_| Err(Fault::timed_out("The program did not finish", limit)))?;
                match session.watch.read(&line)? {
                    (events, Then::More) => for event in events { yield Event::Data(event.to_string()) },
                    (events, Then::Waits) => {
                        *waiting.lock() = Some((session, entry, length));
                        break events;
                    }
                    (events, Then::Ended) => {
                        session.process.let_end().await;
                        break events;
                    }
                }
            };
            for event in last {
                yield Event::Data(event.to_string());
            }
        };
        Ok(events.boxed())
    }

    async fn start(
        &self,
        target: &Target<'_>,
        step: &Step<'_>,
        prompt: &Prompt,
    ) -> Result<Session, Fault> {
        let (provider, unfit) = (target.provider, |why: &str| {
            Fault::own(Cause::Unsupported, why).unsent()
        });
        let Some(
            worker @ Worker {
                owner_id: Some(owner),
                ..
            },
        ) = &provider.worker
        else {
            return Err(unfit("It has no owner."));
        };
        if !provider.serves(step.run().owner()) {
            return Err(unfit("It serves only the admin who owns it."));
        }
        let room = self
            .rooms
            .lock()
            .entry((provider.name.clone(), worker.max_concurrent))
            .or_insert_with(|| Arc::new(Semaphore::new(worker.max_concurrent)))
            .clone();
        let room = timeout(WAIT_FOR_ROOM, room.acquire_owned())
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| Fault::new(Cause::Busy).unsent())?;

        let input = Input::new(target, step.model(), prompt);
        let sign_in = target
            .keys
            .key
            .is_none()
            .then(|| self.sign_in_command(*owner, &worker.program));
        let watch = Watch::new(
            input.tools.iter().map(|tool| tool.name.clone()),
            sign_in,
            target.keys.clone(),
        );
        let (bridge, open) = Bridge::new(input.tools.clone());
        let (process, socket) =
            Process::start(target, worker, &self.home(*owner), &bridge.url(), input)
                .await
                .map_err(Fault::unsent)?;
        let proxy = proxy::serve(socket, provider, bridge.clone(), self.http.clone());
        Ok(Session {
            process,
            watch,
            bridge,
            _proxy: AbortOnDropHandle::new(tokio::spawn(proxy)),
            _open: open,
            _room: room,
        })
    }

    fn home(&self, owner: Uuid) -> PathBuf {
        self.folder.join(owner.to_string())
    }
}

impl Session {
    /// `None` unless what is `new` in the prompt is the reply that it waits after, and a result for each call.
    fn resume(mut self, entry: &Entry, new: &[Message]) -> Option<Self> {
        let [Message::Assistant { origin, .. }, results @ ..] = new else {
            return None;
        };
        let calls = Some(self.watch.take_calls())
            .filter(|calls| origin == entry && calls.len() == results.len())?;
        for ((id, name), result) in calls.into_iter().zip(results) {
            let Message::ToolResult { text, .. } = result else {
                return None;
            };
            self.bridge.supply(id, name, text.clone());
        }
        Some(self)
    }
}
