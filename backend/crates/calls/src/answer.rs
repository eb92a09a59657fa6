//! Turns what a call's run delivers into its reply, whole or as a stream.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use uuid::Uuid;
use waypost_api::{Entry, Parts, Usd};
use waypost_core::error::{Error, Result};
use waypost_protocols::reply::{self, Completion, DONE, push_event};
use waypost_runs::{Delivery, Listener, Summary};

/// Shorter than a proxy's usual read timeout. A translated tool call is sent only once it is whole.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub struct Answer {
    pub run: Uuid,
    pub answerer: Option<Entry>,
    /// Unknown until a stream has ended.
    pub cost: Option<Usd>,
    pub body: Result<Body>,
}

pub enum Body {
    Whole(Vec<u8>),
    Events(BoxStream<'static, Vec<u8>>),
}

/// How the caller wants its reply.
#[derive(Default)]
pub(super) struct Form {
    pub stream: bool,
    pub wants_usage: bool,
    pub has_tools: bool,
}

pub(super) struct Underway {
    pub listener: Listener,
    /// Ends after the commit.
    pub task: JoinHandle<Result<()>>,
}

impl Underway {
    /// A stream begins with its first content, so that a failure before that still has a status of its own.
    pub async fn answer(mut self, form: Form) -> Answer {
        let (run, mut parts, mut last) = (self.listener.run_id(), Parts::default(), None);
        while let Some(delivery) = self.listener.next().await {
            match delivery {
                first if form.stream => {
                    let answerer = self.listener.summary().answerer;
                    let completion =
                        Completion::new(run, answerer.clone().unwrap_or_default(), form.has_tools);
                    let events = self.events(first, completion, form.wants_usage);
                    return Answer {
                        run,
                        answerer,
                        cost: None,
                        body: Ok(Body::Events(events)),
                    };
                }
                Delivery::Parts(more) => more.into_iter().for_each(|part| parts.push(part)),
                Delivery::Events(body) | Delivery::Last(body) => last = Some(body),
            }
        }
        let outcome = self.outcome().await;
        let Summary {
            answerer,
            finish,
            usage,
            cost,
        } = self.listener.summary();
        let rebuilt = || {
            Completion::new(run, answerer.clone().unwrap_or_default(), form.has_tools)
                .whole(parts, finish, usage)
        };
        let body = outcome.map(|()| Body::Whole(last.unwrap_or_else(rebuilt)));
        Answer {
            run,
            answerer,
            cost,
            body,
        }
    }

    fn events(
        mut self,
        first: Delivery,
        mut completion: Completion,
        wants_usage: bool,
    ) -> BoxStream<'static, Vec<u8>> {
        let events = async_stream::stream! {
            let (mut next, mut last) = (Ok(Some(first)), None);
            loop {
                match next {
                    Ok(Some(Delivery::Parts(parts))) => yield completion.chunk(Parts(parts)),
                    Ok(Some(Delivery::Events(events))) => yield events,
                    Ok(Some(Delivery::Last(events))) => last = Some(events),
                    Ok(None) => break,
                    Err(_) => yield b":\n\n".to_vec(),
                }
                next = timeout(HEARTBEAT, self.listener.next()).await;
            }
            yield match self.outcome().await {
                Ok(()) => {
                    let rebuilt = || {
                        let Summary { finish, usage, .. } = self.listener.summary();
                        completion.last_chunks(finish, usage.filter(|_| wants_usage))
                    };
                    [&last.unwrap_or_else(rebuilt), DONE].concat()
                }
                Err(error) => {
                    let mut event = Vec::new();
                    push_event(&mut event, &reply::error(&error).to_string());
                    event
                }
            };
        };
        events.boxed()
    }

    async fn outcome(&mut self) -> Result<()> {
        (&mut self.task).await.map_err(Error::internal)?
    }
}
