//! Which of a chat's turns a model sees. The transcript itself is never changed.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;
use waypost_agents::Conversation;
use waypost_api::{
    Context, ContextCause, Part, Parts, Reference, ReferenceKind, RunKind, Status, Turn,
    TurnSettings,
};
use waypost_core::error::Result;
use waypost_core::prompt::{self, Prompt};
use waypost_tools::Addresses;

use super::Chats;

/// A turn, with what it means for those after it.
pub(super) struct Stored {
    pub turn: Turn,
    pub clears: bool,
    pub summary: Option<String>,
}

/// The context of one answer.
#[derive(Default)]
pub(super) struct History {
    /// Of what came before `turns`.
    pub summary: Option<String>,
    /// The last is the one to answer.
    pub turns: Vec<Said>,
    addresses: Addresses,
}

pub(super) struct Said {
    pub run: Uuid,
    pub text: String,
    /// The text with the attachments.
    pub message: Parts,
    pub attachments: Vec<Reference>,
    pub output: Parts,
}

impl Chats {
    /// The limits of an endless chat, and `None` for any other.
    pub(super) async fn limits(&self, is_endless: bool) -> Result<Option<TurnSettings>> {
        Ok(if is_endless {
            Some(self.agents.settings().await?)
        } else {
            None
        })
    }

    pub(super) async fn history(
        &self,
        owner: Uuid,
        last: Uuid,
        is_endless: bool,
        route: &str,
    ) -> Result<History> {
        let limits = self.limits(is_endless).await?;
        let line = self
            .line_to(
                owner,
                Some(last),
                limits.map(|limits| limits.endless_turns + 1),
            )
            .await?;
        let mut history = History::default();
        let (first, context) =
            beginning(&line[..line.len().saturating_sub(1)], limits, Utc::now()).unzip();
        history.summary = context.and_then(|context| context.summary);
        let since_clear = line.iter().rposition(|stored| stored.clears).unwrap_or(0);
        for Stored { turn, .. } in line[since_clear..].iter().filter(|stored| is_said(stored)) {
            history.addresses.add_typed(&turn.text);
            history.addresses.add_found(
                turn.run
                    .output
                    .tool_results()
                    .flat_map(|result| &result.read),
            );
        }

        let turns: Vec<_> = line
            .into_iter()
            .skip(first.unwrap_or(0))
            .filter(is_said)
            .map(|stored| stored.turn)
            .collect();
        let ids: Vec<_> = turns
            .iter()
            .flat_map(|turn| &turn.attachments)
            .map(|attachment| attachment.id)
            .collect();
        let (contents, can_see) = (
            self.contents(owner, &ids).await?,
            self.gateway.can_see(route),
        );
        for Turn {
            text,
            attachments,
            run,
            ..
        } in turns
        {
            // An image that a provider refused would otherwise fail every later turn.
            let shows_images = can_see && run.status != Status::Failed;
            let attached = attachments
                .iter()
                .filter_map(|one| contents.get(&one.id))
                .map(|content| content.part(shows_images));
            let message = attached
                .chain((!text.is_empty()).then(|| Part::text(&text)))
                .collect();
            let attachments = attachments
                .iter()
                .map(|one| Reference::new(ReferenceKind::Attachment, &one.name, &one.name))
                .collect();
            let mut output = run.output;
            // Without an answer it would join the next message, and be asked after all.
            if run.status == Status::Stopped && output.text().trim().is_empty() {
                output.push(Part::Step {
                    number: 0,
                    provider: String::new(),
                    model: String::new(),
                });
                output.push(Part::text("(Stopped before an answer.)"));
            }
            history.turns.push(Said {
                run: run.id,
                text,
                message,
                attachments,
                output,
            });
        }
        Ok(history)
    }
}

impl History {
    pub fn conversation(&self) -> Conversation {
        let mut prompt = Prompt::default();
        if let Some(summary) = &self.summary {
            let opening = format!(
                "A summary of the earlier part of our chat:\n{}",
                prompt::fence(summary)
            );
            prompt.push_message(Parts(vec![Part::text(opening)]));
        }
        self.turns.iter().for_each(|said| said.add_to(&mut prompt));
        let last = self.turns.last();
        Conversation {
            prompt,
            message: last.map(|said| said.text.clone()).unwrap_or_default(),
            has_attachment: last.is_some_and(|said| !said.attachments.is_empty()),
            follows_unanswered: self
                .turns
                .iter()
                .nth_back(1)
                .is_some_and(|said| said.output.text().trim().is_empty()),
            addresses: self.addresses.clone(),
            attachments: self
                .turns
                .iter()
                .flat_map(|said| said.attachments.clone())
                .collect(),
        }
    }
}

impl Said {
    pub fn add_to(&self, prompt: &mut Prompt) {
        prompt.push_message(self.message.clone());
        prompt.push_output(&self.output);
    }
}

/// Where in `line` the context of a message that follows it begins. `None` if that is its start.
pub(super) fn beginning(
    line: &[Stored],
    endless: Option<TurnSettings>,
    now: DateTime<Utc>,
) -> Option<(usize, Context)> {
    let mut kept = 0;
    for (at, stored) in line.iter().enumerate().rev() {
        let cause = match endless {
            _ if stored.clears => Some(ContextCause::New),
            _ if !is_said(stored) => continue,
            Some(limits) => is_outside(limits, kept, now - stored.turn.run.started_at)
                .then_some(ContextCause::Endless),
            None => stored.summary.is_some().then_some(ContextCause::Summary),
        };
        if let Some(cause) = cause {
            let summary = stored
                .summary
                .clone()
                .filter(|_| cause == ContextCause::Summary);
            return Some((
                at + 1,
                Context {
                    after_run_id: stored.turn.run.id,
                    cause,
                    summary,
                },
            ));
        }
        kept += 1;
    }
    None
}

/// Whether an endless chat leaves out a turn of this age that has this many after it.
pub fn is_outside(limits: TurnSettings, later: u32, age: TimeDelta) -> bool {
    later >= limits.endless_turns || age.as_seconds_f64() > limits.endless_hours * 3600.0
}

/// What a chat would ask, whose `earlier` messages got these outputs.
pub fn conversation(earlier: Vec<(String, Parts)>, message: &str) -> Conversation {
    let mut history = History::default();
    for (text, output) in earlier
        .into_iter()
        .chain([(message.to_owned(), Parts::default())])
    {
        history.addresses.add_typed(&text);
        let message = Parts(vec![Part::text(&text)]);
        history.turns.push(Said {
            run: Uuid::nil(),
            text,
            message,
            attachments: Vec::new(),
            output,
        });
    }
    history.conversation()
}

fn is_said(stored: &Stored) -> bool {
    stored.turn.run.kind != RunKind::Command
}
