//! One answer of one agent: its instructions, then the chat so far, sent down a route.

use waypost_api::{Agent, Purpose};

use super::Agents;
use crate::gateway::Request;
use crate::prompt::Prompt;
use crate::runs::{EarlyEnd, Run};

const BASE_INSTRUCTIONS: &str = "You are a helpful assistant. Your replies are shown as Markdown.";

impl Agents {
    /// Any instructions in `history` follow the agent's own.
    pub async fn answer(&self, run: &Run, agent: &Agent, route: &str, history: Prompt) -> Result<(), EarlyEnd> {
        let system = [BASE_INSTRUCTIONS, &agent.prompt_overlay, &history.system].map(str::trim);
        let system = system.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let prompt = Prompt { system, will_continue: true, ..history };
        self.gateway.ask(run, route, Purpose::Answer, Request::Prompt(&prompt)).await?;

        let output = run.output();
        if !output.text().trim().is_empty() {
            return Ok(());
        }
        Err(EarlyEnd::failed(match output.tool_calls().next() {
            Some(_) => format!("The model called a tool in place of answering, and “{}” has no tools.", agent.name),
            None => "The model ended its reply while still reasoning, and gave no answer.".to_owned(),
        }))
    }
}
