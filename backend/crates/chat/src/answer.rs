//! What follows a stored message: its agent is settled, it is answered in its context, and the chat gets its title.

use waypost_api::{Agent, Attachment, Dispatch, DispatchMethod, Tier};
use waypost_core::error::{Error, Kind, Result};
use waypost_runs::{EarlyEnd, Run};

use super::Chats;
use super::turn::{Begun, Replaced, SENT_UP};

/// How often a chat that a provider finds too long is shortened and sent again.
const MAX_OVERFLOWS: usize = 3;

impl Chats {
    pub(super) async fn see_through(self, run: Run, turn: Begun) {
        let outcome = async {
            let agent = self.settle_agent(&run, &turn).await?;
            self.answer(&run, &turn, &agent).await.map(|()| agent)
        };
        let (
            outcome,
            Begun {
                by,
                chat,
                message,
                subject,
                ..
            },
        ) = (outcome.await, &turn);
        // Begun before the turn ends, so that whoever sees that end can also see that a title is coming.
        let title_run = if outcome.is_ok() {
            self.begin_title(by, chat.id).await.ok().flatten()
        } else {
            None
        };
        let learns =
            outcome.as_ref().is_ok_and(|agent| agent.memory) && !message.text.trim().is_empty();
        let memory_run = if learns {
            self.memories
                .begin_learning(by, chat.id)
                .await
                .ok()
                .flatten()
        } else {
            None
        };
        let _ = run.finish(outcome.map(drop)).await;
        if let Some(run) = title_run {
            self.write_title(run, chat.id, subject).await;
        }
        if let Some(run) = memory_run {
            self.memories.learn(run, by.id, &message.text).await;
        }
    }

    /// Dispatches, or learns from a correction.
    async fn settle_agent(&self, run: &Run, turn: &Begun) -> Result<Agent, EarlyEnd> {
        let Begun {
            by,
            chat,
            message,
            subject,
            ..
        } = turn;
        let Some(agent) = turn.agent.clone() else {
            let (agent, _) = self.agents.dispatch(run, by, subject).await?;
            sqlx::query!(
                "UPDATE chats SET agent = name FROM agents WHERE id = $1 AND agent_choice = 'auto' AND name = $2",
                chat.id,
                agent.name
            )
            .execute(&self.pool)
            .await?;
            self.require_sight(chat.route.as_ref().unwrap_or(&agent.route), &turn.attached)?;
            return Ok(agent);
        };
        if message.correct_agent.is_some() {
            let reason = match self.agents.learn(by, &agent.name, subject).await {
                Ok(()) => "You chose it, and the message was kept as an example.".to_owned(),
                Err(error) => {
                    format!("You chose it. The message could not be kept as an example: {error}")
                }
            };
            run.note_dispatch(Dispatch {
                agent: agent.name.clone(),
                method: DispatchMethod::Corrected,
                reason,
            });
        } else if let Some(Replaced {
            dispatch: Some(old),
            ..
        }) = &turn.replaced
            && old.agent == agent.name
        {
            // So that the choice can still be corrected.
            run.note_dispatch(old.clone());
        }
        Ok(agent)
    }

    async fn answer(&self, run: &Run, turn: &Begun, agent: &Agent) -> Result<(), EarlyEnd> {
        let Begun {
            by,
            chat,
            message,
            replaced,
            ..
        } = turn;
        let route = chat.route.as_deref().unwrap_or(&agent.route);
        let mut chosen = (chat.route.is_some() || message.main_route).then_some(route);
        if message.main_route {
            run.note_tier(Tier::Complex, SENT_UP.to_owned());
            if let (
                Some(old),
                Some(Replaced {
                    is_newest: true, ..
                }),
            ) = (message.replaces, replaced)
            {
                self.agents
                    .take_back_saving(by.id, &self.runs.get(by.run_reader(), old).await?, route)
                    .await?;
            }
        }
        let mut history = self.history(by.id, run.id(), chat.endless, route).await?;
        let window = self.gateway.window(route, Some(chat.id)).await?;
        let (mut shortening, mut overflows) = (
            window.and_then(|window| history.to_fit(window, chat.endless)),
            0,
        );
        loop {
            if let Some(how) = shortening {
                self.shorten(run, &mut history, how).await?;
            }
            let outcome = self
                .agents
                .answer(run, by, agent, chosen, history.conversation())
                .await;
            let is_too_long =
                matches!(&outcome, Err(EarlyEnd::Failed(error)) if error.kind == Kind::TooLong);
            // Once tools have run, another try would give them a new cap.
            if !is_too_long
                || overflows == MAX_OVERFLOWS
                || run.output().tool_calls().next().is_some()
            {
                return outcome;
            }
            (shortening, chosen, overflows) = (
                history.after_overflow(chat.endless),
                Some(route),
                overflows + 1,
            );
            if shortening.is_none() {
                return outcome;
            }
        }
    }

    pub(super) fn require_sight(&self, route: &str, attached: &[Attachment]) -> Result<()> {
        let Some(image) = attached
            .iter()
            .find(|one| one.is_image && !self.gateway.can_see(route))
        else {
            return Ok(());
        };
        let message = format!(
            "No model on the route “{route}” reads images. Remove “{}”, or choose another route.",
            image.name
        );
        Err(Error::invalid("attachments", message))
    }
}
