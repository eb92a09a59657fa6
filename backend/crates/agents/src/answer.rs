//! One answer on one route: the prompt goes down it, and again after each round of tool calls.

use waypost_api::{Part, Parts, Purpose, Reference};
use waypost_core::prompt::{self, Prompt};
use waypost_gateway::Request;
use waypost_runs::{EarlyEnd, Run};
use waypost_tools::Toolbox;

use super::Agents;
use super::citations::{self, REPAIR_REQUEST};

pub(super) struct Answering<'a> {
    pub agents: &'a Agents,
    pub run: &'a Run,
    pub route: &'a str,
    /// Without tools, and without what this run has said.
    pub history: Prompt,
    pub toolbox: Option<Toolbox<'a>>,
    /// The output of earlier runs of the same work, which this one's continues.
    pub carried: Parts,
}

impl Answering<'_> {
    /// Until there is an answer, or in a mission, until a call has to wait for a person.
    pub async fn converse(&mut self, agent: &str) -> Result<(), EarlyEnd> {
        self.run.note_route(self.route);
        let mut paid_for = self.unfinished_reply();
        loop {
            let said = if let Some(said) = paid_for.take() {
                Ok(said)
            } else {
                self.ask(Purpose::Answer, None).await
            };
            let said = match said {
                Err(EarlyEnd::Failed(error))
                    if error.field.as_deref() == Some("tools") && self.toolbox.is_some() =>
                {
                    self.toolbox = None;
                    let text = format!(
                        "No model on the route “{}” takes tools, so this answer has none.",
                        self.route
                    );
                    self.run.emit(vec![Part::Notice { text }]).await?;
                    continue;
                }
                said => said?,
            };
            let (calls, text): (Vec<_>, _) = (said.tool_calls().cloned().collect(), said.text());
            let message = match &mut self.toolbox {
                Some(toolbox)
                    if toolbox.is_spent() && (!calls.is_empty() || is_call_as_text(&text)) =>
                {
                    format!(
                        "The model went on calling tools after the limit of {} for a message, and gave no answer. \
                     Ask for less at once, or choose another model.",
                        toolbox.max_calls()
                    )
                }
                Some(toolbox) if !calls.is_empty() => {
                    if !toolbox.is_cleared(self.run, &calls).await? {
                        return Ok(());
                    }
                    let results = toolbox.call(self.run, &calls).await?;
                    let text = format!(
                        "Tool calls reached the limit of {} for a message.",
                        toolbox.max_calls()
                    );
                    let notice = toolbox.is_spent().then_some(Part::Notice { text });
                    self.run
                        .emit(
                            results
                                .into_iter()
                                .map(Part::ToolResult)
                                .chain(notice)
                                .collect(),
                        )
                        .await?;
                    self.end_paragraph().await?;
                    continue;
                }
                _ if !text.trim().is_empty() => return Ok(()),
                _ if calls.is_empty() => {
                    "The model ended its reply while still reasoning, and gave no answer."
                        .to_owned()
                }
                _ => format!(
                    "The model called a tool in place of answering, and “{agent}” has no tools."
                ),
            };
            return Err(EarlyEnd::failed(message));
        }
    }

    pub fn output(&self) -> Parts {
        Parts(
            self.carried
                .0
                .iter()
                .cloned()
                .chain(self.run.output().0)
                .collect(),
        )
    }

    /// The carried one that nothing has been done about: an answer, or calls that can still run.
    fn unfinished_reply(&self) -> Option<Parts> {
        let last = last_reply(&self.carried);
        let is_open = match last.tool_calls().next() {
            Some(_) => {
                last.tool_results().next().is_none()
                    && self
                        .toolbox
                        .as_ref()
                        .is_some_and(|toolbox| !toolbox.is_spent())
            }
            None => !last.text().trim().is_empty(),
        };
        is_open.then_some(last)
    }

    /// A repair that fails takes nothing from the answer.
    pub async fn check_citations(&self, attachments: Vec<Reference>) -> Result<(), EarlyEnd> {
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
        let (answer, read): (_, Vec<_>) = (
            output.text(),
            output.read().into_iter().chain(attachments).collect(),
        );
        let section =
            citations::section(&answer).or(citations::is_bare_list(&repair).then_some(&repair));
        let checked = section.map(|section| citations::check(section, &read));
        let warning = citations::warning(checked.as_deref());
        if warning.is_some() {
            self.end_paragraph().await?;
        }
        self.run
            .emit(
                warning
                    .map(Part::text)
                    .into_iter()
                    .chain(checked.into_iter().flatten().map(Part::Citation))
                    .collect(),
            )
            .await
    }

    /// Gives what the model said this time.
    async fn ask(&self, purpose: Purpose, request: Option<&str>) -> Result<Parts, EarlyEnd> {
        let (mut prompt, before) = (self.history.clone(), self.run.output());
        prompt.push_output(&self.output());
        if let Some(toolbox) = &self.toolbox {
            toolbox.equip(&mut prompt);
        }
        if let Some(request) = request {
            prompt.push_message(Parts(vec![Part::text(request)]));
            prompt.options.tool_choice = prompt::ToolChoice::Spent;
        }
        self.agents
            .gateway
            .ask(self.run, self.route, purpose, Request::Prompt(&prompt))
            .await?;
        Ok(self
            .run
            .output()
            .after(before.size())
            .into_iter()
            .map(|(_, part)| part)
            .collect())
    }

    /// So that what one step said does not run into what the next says.
    async fn end_paragraph(&self) -> Result<(), EarlyEnd> {
        let text = self.run.output().text();
        if text.is_empty() || text.ends_with("\n\n") {
            Ok(())
        } else {
            self.run.emit(vec![Part::text("\n\n")]).await
        }
    }
}

/// What the last step said, with any results of its calls.
pub(super) fn last_reply(output: &Parts) -> Parts {
    Parts(
        output
            .0
            .rsplit(|part| matches!(part, Part::Step { .. }))
            .next()
            .unwrap_or_default()
            .to_vec(),
    )
}

/// A server that is told to allow no call stops parsing them, and passes on what the model writes: a call, or the
/// result that it makes up for one.
fn is_call_as_text(text: &str) -> bool {
    let text = text.trim_start();
    [
        "<tool_call>",
        "<tool_response>",
        "[TOOL_CALLS]",
        "<|python_tag|>",
        "<function",
    ]
    .iter()
    .any(|mark| text.starts_with(mark))
        || serde_json::from_str::<serde_json::Value>(text)
            .is_ok_and(|json| json["name"].is_string() && !json["arguments"].is_null())
}
