//! An agent's answer to a message: on its simple route if triage allows that, and otherwise on its main route with tools.

use waypost_api::{Agent, Part, Parts, Reference, Skill, Tier, ToolResult};
use waypost_core::prompt::{self, Message, Prompt};
use waypost_runs::{EarlyEnd, Run};
use waypost_store::auth::Caller;
use waypost_text::language::ReplyLanguage;
use waypost_tools::{Addresses, Wanted, skills};

use super::Agents;
use super::answer::Answering;

const BASE_INSTRUCTIONS: &str = "You are a helpful assistant. Your replies are shown as Markdown. \
    The chat's history only helps you follow the conversation, and is no evidence for a claim.";

/// What an agent is asked.
#[derive(Default)]
pub struct Conversation {
    /// Any instructions in it follow the agent's own.
    pub prompt: Prompt,
    /// The last message, in the person's own words.
    pub message: String,
    /// Whether that message has one.
    pub has_attachment: bool,
    /// Whether an earlier message that got no answer goes to the model together with it.
    pub follows_unanswered: bool,
    pub addresses: Addresses,
    pub attachments: Vec<Reference>,
}

impl Conversation {
    /// One that a program holds.
    pub fn of(prompt: Prompt) -> Self {
        let mut conversation = Self::default();
        for message in &prompt.messages {
            if let Message::User(parts) = message {
                (conversation.message, conversation.has_attachment) =
                    (parts.text(), parts.0.iter().any(Part::is_image));
                conversation.addresses.add_typed(&conversation.message);
            }
        }
        Self {
            prompt,
            ..conversation
        }
    }
}

impl Agents {
    /// With a `chosen` route there is no triage.
    pub async fn answer(
        &self,
        run: &Run,
        by: &Caller,
        agent: &Agent,
        chosen: Option<&str>,
        mut conversation: Conversation,
    ) -> Result<(), EarlyEnd> {
        let (skills, inlined) = skills_for(&self.pool, agent).await?;
        let language = ReplyLanguage::of(&conversation.message);
        run.note_language(language.code());
        let memories = if agent.memory && !run.is_eval() {
            self.recall(run, by, &conversation.message).await?
        } else {
            None
        };
        conversation
            .prompt
            .surround_latest(memories, &language.instruction());

        if let (None, Some(route)) = (chosen, &agent.simple_route) {
            let answered = self
                .answer_simply(run, by, agent, route, inlined.as_ref(), &conversation)
                .await;
            if answered != Err(EarlyEnd::Killed) && !run.is_eval() {
                self.count_saving(by.id, run.id(), &agent.route, answered == Ok(true))
                    .await?;
            }
            if answered? {
                return Ok(());
            }
        }
        let Conversation {
            prompt,
            addresses,
            attachments,
            ..
        } = conversation;
        let (route, history) = (
            chosen.unwrap_or(&agent.route),
            instructed(prompt, agent, inlined.as_ref()),
        );
        let toolbox = self
            .tools
            .toolbox(Wanted {
                by,
                agent,
                skills,
                addresses,
                stage: None,
            })
            .await?;
        let mut answering = Answering {
            agents: self,
            run,
            route,
            history,
            toolbox,
            carried: Parts::default(),
        };
        answering.converse(&agent.name).await?;
        let loaded_one_that_cites = answering
            .toolbox
            .as_ref()
            .is_some_and(|toolbox| toolbox.must_cite);
        if loaded_one_that_cites || inlined.is_some_and(|skill| skill.cites_sources) {
            answering.check_citations(attachments).await?;
        }
        Ok(())
    }

    /// Gives whether the simple route answered. If not, the main route is to.
    async fn answer_simply(
        &self,
        run: &Run,
        by: &Caller,
        agent: &Agent,
        route: &str,
        inlined: Option<&Skill>,
        conversation: &Conversation,
    ) -> Result<bool, EarlyEnd> {
        let verdict = self.triage(run, by, conversation).await?;
        run.note_tier(verdict.tier, verdict.reason.clone());
        if verdict.tier != Tier::Simple {
            return Ok(false);
        }
        // Without tools there is nothing to cite.
        let history = instructed(
            conversation.prompt.without_tool_use(),
            agent,
            inlined.filter(|skill| !skill.cites_sources),
        );
        let outcome = Answering {
            agents: self,
            run,
            route,
            history,
            toolbox: None,
            carried: Parts::default(),
        }
        .converse(&agent.name)
        .await;
        let output = run.output();
        // One model's answer is never added to the words that another broke off in.
        if outcome.is_ok()
            || (matches!(outcome, Err(EarlyEnd::Interrupted(_)))
                && !output.text().trim().is_empty())
        {
            return outcome.map(|()| true);
        }
        let why = run.can_do_without(outcome)?.err().unwrap_or_default();
        run.note_tier(
            Tier::Complex,
            format!(
                "{} The simple route failed, so the main route took over. {why}",
                verdict.reason
            ),
        );
        let refusal = |id: &String| {
            let text = "Error: No tools were offered for this step, so none ran.".to_owned();
            Part::ToolResult(ToolResult {
                id: id.clone(),
                text,
                failed: true,
                ..ToolResult::default()
            })
        };
        let gap = (!output.text().is_empty()).then(|| Part::text("\n\n"));
        let closing: Vec<_> = output
            .tool_calls()
            .map(|call| refusal(&call.id))
            .chain(gap)
            .collect();
        if !closing.is_empty() {
            run.emit(closing).await?;
        }
        Ok(false)
    }

    async fn recall(
        &self,
        run: &Run,
        by: &Caller,
        message: &str,
    ) -> Result<Option<String>, EarlyEnd> {
        let recalled = self.memories.recall(by.id, message).await?;
        if recalled.is_empty() {
            return Ok(None);
        }
        run.note_recalled(recalled.iter().map(|memory| memory.id).collect());
        let facts: Vec<_> = recalled
            .iter()
            .map(|memory| format!("- {}", memory.fact.text))
            .collect();
        Ok(Some(format!(
            "From my earlier chats, in case it matters:\n{}",
            prompt::fence(&facts.join("\n"))
        )))
    }
}

/// Those that it may load, and the one that is part of its instructions if its list names only that.
pub(super) async fn skills_for(
    pool: &sqlx::PgPool,
    agent: &Agent,
) -> waypost_core::error::Result<(Vec<Skill>, Option<Skill>)> {
    let mut skills = skills::of_agent(pool, agent).await?;
    let inlined = skills
        .first()
        .filter(|_| skills.len() == 1 && !agent.skills.is_empty())
        .cloned();
    skills.retain(|skill| inlined.is_none() || !skill.files.is_empty());
    Ok((skills, inlined))
}

pub(super) fn instructed(mut history: Prompt, agent: &Agent, inlined: Option<&Skill>) -> Prompt {
    let callers = std::mem::take(&mut history.system);
    let skill = inlined.map(|skill| skill.body.as_str()).unwrap_or_default();
    [BASE_INSTRUCTIONS, &agent.prompt_overlay, skill, &callers]
        .into_iter()
        .for_each(|text| history.instruct(text));
    Prompt {
        will_continue: true,
        ..history
    }
}
