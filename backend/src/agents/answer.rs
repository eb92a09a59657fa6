//! One answer of one agent: its instructions and the chat so far go down a route, again after each round of tool calls.

use waypost_api::{Agent, Part, Parts, Purpose, Reference, Skill};

use super::Agents;
use super::citations::{self, REPAIR_REQUEST};
use crate::auth::Caller;
use crate::gateway::Request;
use crate::prompt::{self, Message, Prompt};
use crate::runs::{EarlyEnd, Run};
use crate::skills;
use crate::tools::{Addresses, Toolbox, Wanted};

const BASE_INSTRUCTIONS: &str = "You are a helpful assistant. Your replies are shown as Markdown.";

/// What an agent is asked.
#[derive(Default)]
pub struct Conversation {
    /// Any instructions in it follow the agent's own.
    pub prompt: Prompt,
    /// The last message, in the person's own words.
    pub message: String,
    pub addresses: Addresses,
    pub attachments: Vec<Reference>,
}

struct Answering<'a> {
    agents: &'a Agents,
    run: &'a Run,
    route: &'a str,
    /// Without tools, and without what this run has said.
    history: Prompt,
    toolbox: Option<Toolbox<'a>>,
}

impl Conversation {
    /// One that a program holds.
    pub fn of(prompt: Prompt) -> Self {
        let mut conversation = Self::default();
        for message in &prompt.messages {
            if let Message::User(parts) = message {
                conversation.add_typed(parts.text());
            }
        }
        Self { prompt, ..conversation }
    }

    pub fn add_typed(&mut self, message: String) {
        self.addresses.add_typed(&message);
        self.message = message;
    }
}

impl Agents {
    pub async fn answer(
        &self,
        run: &Run,
        by: &Caller,
        agent: &Agent,
        route: &str,
        conversation: Conversation,
    ) -> Result<(), EarlyEnd> {
        let Conversation { prompt: mut history, message, addresses, attachments } = conversation;
        let mut skills = skills::of_agent(&self.pool, agent).await?;
        let inlined = skills.first().filter(|_| skills.len() == 1 && !agent.skills.is_empty()).cloned();
        skills.retain(|skill| inlined.is_none() || !skill.files.is_empty());
        instruct(&mut history, agent, inlined.as_ref());
        if agent.memory {
            self.remind(run, by, &message, &mut history).await?;
        }
        let toolbox = self.tools.toolbox(Wanted { by, agent, skills, addresses }).await?;
        let mut answering = Answering { agents: self, run, route, history, toolbox };
        answering.converse(&agent.name).await?;
        let loaded_one_that_cites = answering.toolbox.as_ref().is_some_and(|toolbox| toolbox.must_cite);
        if loaded_one_that_cites || inlined.is_some_and(|skill| skill.cites_sources) {
            answering.check_citations(attachments).await?;
        }
        Ok(())
    }

    /// Beside the last message, where a change from turn to turn leaves the provider's cache of the rest intact.
    async fn remind(&self, run: &Run, by: &Caller, message: &str, history: &mut Prompt) -> Result<(), EarlyEnd> {
        let recalled = self.memories.recall(by.id, message).await?;
        if let (Some(Message::User(parts)), false) = (history.messages.last_mut(), recalled.is_empty()) {
            let facts: Vec<_> = recalled.iter().map(|memory| format!("- {}", memory.fact.text)).collect();
            let note = format!("From my earlier chats, in case it matters:\n{}\n\n", prompt::fence(&facts.join("\n")));
            *parts = [Part::text(note)].into_iter().chain(parts.0.drain(..)).collect();
            run.note_recalled(recalled.iter().map(|memory| memory.id).collect());
        }
        Ok(())
    }
}

fn instruct(history: &mut Prompt, agent: &Agent, inlined: Option<&Skill>) {
    let callers = std::mem::take(&mut history.system);
    let skill = inlined.map(|skill| skill.body.as_str()).unwrap_or_default();
    [BASE_INSTRUCTIONS, &agent.prompt_overlay, skill, &callers].into_iter().for_each(|text| history.instruct(text));
    history.will_continue = true;
}

impl Answering<'_> {
    async fn converse(&mut self, agent: &str) -> Result<(), EarlyEnd> {
        loop {
            let said = match self.ask(Purpose::Answer, None).await {
                Err(EarlyEnd::Failed(error)) if error.field.as_deref() == Some("tools") && self.toolbox.is_some() => {
                    self.toolbox = None;
                    let text = format!("No model on the route “{}” takes tools, so this answer has none.", self.route);
                    self.run.emit(vec![Part::Notice { text }]).await?;
                    continue;
                }
                said => said?,
            };
            let (calls, text): (Vec<_>, _) = (said.tool_calls().cloned().collect(), said.text());
            let message = match &mut self.toolbox {
                Some(toolbox) if toolbox.is_spent() && (!calls.is_empty() || is_call_as_text(&text)) => format!(
                    "The model went on calling tools after the limit of {} for a message, and gave no answer. \
                     Ask for less at once, or choose another model.",
                    toolbox.max_calls()
                ),
                Some(toolbox) if !calls.is_empty() => {
                    let results = self.run.unless_halted(toolbox.call(self.run, &calls)).await?;
                    let text = format!("Tool calls reached the limit of {} for a message.", toolbox.max_calls());
                    let notice = toolbox.is_spent().then_some(Part::Notice { text });
                    self.run.emit(results.into_iter().map(Part::ToolResult).chain(notice).collect()).await?;
                    self.end_paragraph().await?;
                    continue;
                }
                _ if !text.trim().is_empty() => return Ok(()),
                _ if calls.is_empty() => {
                    "The model ended its reply while still reasoning, and gave no answer.".to_owned()
                }
                _ => format!("The model called a tool in place of answering, and “{agent}” has no tools."),
            };
            return Err(EarlyEnd::failed(message));
        }
    }

    /// A repair that fails takes nothing from the answer.
    async fn check_citations(&self, attachments: Vec<Reference>) -> Result<(), EarlyEnd> {
        let mut repair = String::new();
        if citations::section(&self.run.output().text()).is_none() {
            self.end_paragraph().await?;
            match self.ask(Purpose::Repair, Some(REPAIR_REQUEST)).await {
                Ok(said) => repair = said.text(),
                Err(EarlyEnd::Failed(_)) => {}
                Err(halt) => return Err(halt),
            }
        }
        let output = self.run.output();
        let (answer, read): (_, Vec<_>) = (output.text(), output.read().into_iter().chain(attachments).collect());
        let section = citations::section(&answer).or(citations::is_bare_list(&repair).then_some(&repair));
        let checked = section.map(|section| citations::check(section, &read));
        let warning = citations::warning(checked.as_deref());
        if warning.is_some() {
            self.end_paragraph().await?;
        }
        self.run
            .emit(
                warning.map(Part::text).into_iter().chain(checked.into_iter().flatten().map(Part::Citation)).collect(),
            )
            .await
    }

    /// Gives what the model said this time.
    async fn ask(&self, purpose: Purpose, request: Option<&str>) -> Result<Parts, EarlyEnd> {
        let (mut prompt, before) = (self.history.clone(), self.run.output());
        prompt.push_output(&before);
        if let Some(toolbox) = &self.toolbox {
            toolbox.equip(&mut prompt);
        }
        if let Some(request) = request {
            prompt.push_message(Parts(vec![Part::text(request)]));
            prompt.options.tool_choice = prompt::ToolChoice::Spent;
        }
        self.agents.gateway.ask(self.run, self.route, purpose, Request::Prompt(&prompt)).await?;
        Ok(self.run.output().after(before.size()).into_iter().map(|(_, part)| part).collect())
    }

    /// So that what one step said does not run into what the next says.
    async fn end_paragraph(&self) -> Result<(), EarlyEnd> {
        let text = self.run.output().text();
        if text.is_empty() || text.ends_with("\n\n") { Ok(()) } else { self.run.emit(vec![Part::text("\n\n")]).await }
    }
}

/// A server that is told to allow no call stops parsing them, and passes on what the model writes: a call, or the
/// result that it makes up for one.
fn is_call_as_text(text: &str) -> bool {
    let text = text.trim_start();
    ["<tool_call>", "<tool_response>", "[TOOL_CALLS]", "<|python_tag|>", "<function"]
        .iter()
        .any(|mark| text.starts_with(mark))
        || serde_json::from_str::<serde_json::Value>(text)
            .is_ok_and(|json| json["name"].is_string() && !json["arguments"].is_null())
}
