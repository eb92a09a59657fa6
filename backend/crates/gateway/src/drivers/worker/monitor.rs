//! Checks Claude Code's output line by line, and picks out the model's own events. It fails at the
//! first sign that Claude Code has a tool or a tool result that is not Waypost's. It does no IO.

use std::collections::HashSet;
use std::time::Duration;

use chrono::Utc;
use serde_json::{Value, json};
use waypost_core::field::excerpt;
use waypost_core::prompt::is_fenced;
use waypost_protocols::Cause;

use super::bridge::SERVER_NAME;
use crate::drivers::fault::Fault;
use crate::keys::Keys;

/// What one line of output brought.
#[derive(Debug, PartialEq)]
pub struct Update {
    /// These events of Anthropic's protocol can be passed on.
    pub events: Vec<Value>,
    pub state: WorkerState,
}

#[derive(Debug, PartialEq)]
pub enum WorkerState {
    Running,
    /// The reply is over, and Claude Code waits for the results of its tool calls.
    AwaitingResults,
    Finished,
}

pub struct PendingCall {
    pub id: String,
    pub tool: String,
}

#[derive(Default)]
pub struct Monitor {
    granted_tools: HashSet<String>,
    /// This is `None` if the provider has a key, and so is no subscription.
    sign_in_command: Option<String>,
    keys: Keys,
    /// The replies with these ids came as events. Claude Code repeats each of them whole.
    streamed_ids: HashSet<String>,
    is_streaming: bool,
    /// These events end a reply. They are held until nothing more can spoil it.
    final_events: Vec<Value>,
    /// The present reply made these calls.
    calls: Vec<PendingCall>,
    /// Each call with one of these ids may have one result.
    answered_ids: HashSet<String>,
}

impl Update {
    fn running(events: Vec<Value>) -> Self {
        Self {
            events,
            state: WorkerState::Running,
        }
    }
}

impl Monitor {
    pub fn new(
        granted_tools: HashSet<String>,
        sign_in_command: Option<String>,
        keys: Keys,
    ) -> Self {
        Self {
            granted_tools,
            sign_in_command,
            keys,
            ..Self::default()
        }
    }

    /// Takes the last reply's calls, and allows one result for each of them.
    pub fn take_calls(&mut self) -> Vec<PendingCall> {
        for call in &self.calls {
            self.answered_ids.insert(call.id.clone());
        }
        std::mem::take(&mut self.calls)
    }

    pub fn read_line(&mut self, line: &Value) -> Result<Update, Fault> {
        if !line["parent_tool_use_id"].is_null() {
            return Err(breach("It began an agent of its own"));
        }
        let message = &line["message"];
        match str_or_empty(&line["type"]) {
            "system" if line["subtype"] == "init" => self.check_start(line)?,
            "rate_limit_event" if line["rate_limit_info"]["status"] == "rejected" => {
                return Err(plan_limit(&line["rate_limit_info"]));
            }
            "user" => {
                for block in items(&message["content"]) {
                    if block["type"] == "tool_result" {
                        self.check_result(block)?;
                    }
                }
            }
            "stream_event" => return self.read_event(line["event"].clone()),
            "assistant" if !line["error"].is_null() => {
                return Err(self.reported_fault(line, &text_of(&message["content"])));
            }
            "assistant" if !self.streamed_ids.contains(str_or_empty(&message["id"])) => {
                return self.read_unstreamed(message);
            }
            "result" if line["is_error"] == true || line["subtype"] != "success" => {
                let detail = line.get("result").unwrap_or(&line["subtype"]);
                return Err(self.reported_fault(line, str_or_empty(detail)));
            }
            "result" => return Ok(self.finish()),
            _ => {}
        }
        Ok(Update::running(Vec::new()))
    }

    fn read_event(&mut self, mut event: Value) -> Result<Update, Fault> {
        match str_or_empty(&event["type"]) {
            // Two answers are never spliced.
            "message_start" if self.is_streaming => return Err(Fault::new(Cause::Closed)),
            // The reply is over, and what Claude Code goes on to ask by itself is not wanted.
            "message_start" if !self.final_events.is_empty() => return Ok(self.finish()),
            "message_start" => {
                let id = str_or_empty(&event["message"]["id"]);
                self.streamed_ids.insert(id.to_owned());
                self.is_streaming = true;
            }
            "content_block_start" => self.check_block(&mut event["content_block"])?,
            "message_delta" => {
                self.is_streaming = true;
                self.final_events.push(event);
                return Ok(Update::running(Vec::new()));
            }
            "message_stop" => {
                self.is_streaming = false;
                self.final_events.push(event);
                return Ok(self.end_reply(Vec::new()));
            }
            _ => {}
        }
        Ok(Update::running(vec![event]))
    }

    /// Makes the events for a reply that came whole.
    fn read_unstreamed(&mut self, message: &Value) -> Result<Update, Fault> {
        if self.is_streaming {
            return Err(Fault::new(Cause::Closed));
        }
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, mut block) in items(&message["content"]).iter().cloned().enumerate() {
            self.check_block(&mut block)?;
            events.push(json!({
                "type": "content_block_start",
                "index": index,
                "content_block": block,
            }));
            if let Some(input) = block.get("input") {
                events.push(json!({
                    "type": "content_block_delta",
                    "index": index,
                    "delta": {"type": "input_json_delta", "partial_json": input.to_string()},
                }));
            }
        }
        self.final_events = vec![
            json!({"type": "message_delta", "usage": message["usage"]}),
            json!({"type": "message_stop"}),
        ];
        Ok(self.end_reply(events))
    }

    /// A reply that made tool calls ends its step here. Any other waits for Claude Code's result.
    fn end_reply(&mut self, mut events: Vec<Value>) -> Update {
        if self.calls.is_empty() {
            return Update::running(events);
        }
        events.append(&mut self.final_events);
        Update {
            events,
            state: WorkerState::AwaitingResults,
        }
    }

    fn finish(&mut self) -> Update {
        Update {
            events: std::mem::take(&mut self.final_events),
            state: WorkerState::Finished,
        }
    }

    /// Checks the tools and the login that Claude Code reports as it starts.
    fn check_start(&self, line: &Value) -> Result<(), Fault> {
        let tools = items(&line["tools"]);
        for name in tools {
            self.granted_tool(name)?;
        }
        if tools.is_empty() && !self.granted_tools.is_empty() {
            let message = "The program did not reach the bridge to Waypost.";
            return Err(Fault::with_message(Cause::Unavailable, message).mark_refused());
        }

        let uses_api_key = !matches!(str_or_empty(&line["apiKeySource"]), "" | "none");
        if self.sign_in_command.is_some() && uses_api_key {
            let message = "The program is signed in with an API key, which is billed by the token. \
                Sign in with a subscription, or give the provider that key.";
            return Err(Fault::with_message(Cause::KeyRefused, message));
        }
        Ok(())
    }

    /// Checks a block of a reply. A tool call is noted, and renamed to Waypost's name for its tool.
    fn check_block(&mut self, block: &mut Value) -> Result<(), Fault> {
        let block_type = str_or_empty(&block["type"]);
        if block_type == "tool_use" {
            let id = str_or_empty(&block["id"]).to_owned();
            let tool = self.granted_tool(&block["name"])?;
            block["name"] = tool.as_str().into();
            self.calls.push(PendingCall { id, tool });
        } else if block_type.contains("tool") {
            let block_type = excerpt(block_type, 64);
            return Err(breach(&format!(
                "It used a tool of the provider's own ({block_type})"
            )));
        }
        Ok(())
    }

    fn check_result(&mut self, block: &Value) -> Result<(), Fault> {
        let was_supplied = self
            .answered_ids
            .remove(str_or_empty(&block["tool_use_id"]));
        if !is_fenced(text_of(&block["content"]).trim()) {
            return Err(breach("A tool result arrived unfenced"));
        }
        if !was_supplied {
            return Err(breach("It had a tool result that Waypost did not give"));
        }
        Ok(())
    }

    /// Turns Claude Code's name for a tool into Waypost's. A tool that was not granted is a breach.
    fn granted_tool(&self, name: &Value) -> Result<String, Fault> {
        let name = str_or_empty(name);
        if let Some(tool) = name.strip_prefix(&format!("mcp__{SERVER_NAME}__"))
            && self.granted_tools.contains(tool)
        {
            return Ok(tool.to_owned());
        }
        let name = excerpt(name, 64);
        Err(breach(&format!("The tool “{name}” was not granted")))
    }

    /// Makes the fault for an error that Claude Code itself reports.
    fn reported_fault(&self, line: &Value, detail: &str) -> Fault {
        let status = line["api_error_status"]
            .as_u64()
            .and_then(|status| u16::try_from(status).ok());
        let fault = if let Some(command) = &self.sign_in_command
            && line["error"] == "authentication_failed"
            && status != Some(403)
        {
            let message = format!(
                "The program is not signed in. On the server, as Waypost's user, run: {command}"
            );
            Fault::with_message(Cause::KeyRefused, message)
        } else if self.sign_in_command.is_some() && line["error"] == "rate_limit" {
            Fault::quoting(Cause::PlanLimit, status, detail, &self.keys)
        } else {
            Fault::from_error_body(status, detail, &self.keys)
        };
        if self.is_streaming {
            fault
        } else {
            fault.mark_refused()
        }
    }
}

fn breach(what: &str) -> Fault {
    Fault::with_message(
        Cause::Breach,
        format!("{what}, so Waypost ended the worker."),
    )
}

fn plan_limit(limit: &Value) -> Fault {
    let mut fault = Fault::new(Cause::PlanLimit).mark_refused();
    fault.retry_after = time_until_reset(limit);
    fault
}

fn time_until_reset(limit: &Value) -> Option<Duration> {
    let resets_at = limit["resetsAt"].as_i64()?;
    let seconds = resets_at.checked_sub(Utc::now().timestamp())?;
    Some(Duration::from_secs(u64::try_from(seconds).ok()?))
}

/// Joins a message's blocks. A block that is not text stands as one character, so that it cannot
/// hide beside a fenced one.
fn text_of(content: &Value) -> String {
    let Some(blocks) = content.as_array() else {
        return str_or_empty(content).to_owned();
    };
    blocks
        .iter()
        .map(|block| block["text"].as_str().unwrap_or("\u{fffc}"))
        .collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn str_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use waypost_core::prompt::fence;

    use super::*;

    fn whole_reply(block: Value) -> Value {
        json!({"type": "assistant", "message": {"id": "m", "content": [block]}})
    }

    fn block_start(block: Value) -> Value {
        let event = json!({"type": "content_block_start", "content_block": block});
        json!({"type": "stream_event", "event": event})
    }

    fn tool_result(id: &str, content: Value) -> Value {
        let block = json!({"type": "tool_result", "tool_use_id": id, "content": content});
        json!({"type": "user", "message": {"content": [block]}})
    }

    fn after_a_call() -> Monitor {
        let granted = HashSet::from(["search".to_owned()]);
        let mut monitor = Monitor::new(granted, Some("login".to_owned()), Keys::default());
        let call = json!({"type": "tool_use", "id": "1", "name": "mcp__wp__search", "input": {}});
        let update = monitor.read_line(&whole_reply(call)).unwrap();
        assert_eq!(update.events[1]["content_block"]["name"], "search");
        assert_eq!(update.state, WorkerState::AwaitingResults);
        assert_eq!(monitor.take_calls().len(), 1);
        monitor
    }

    fn assert_fails(line: &Value, cause: Cause) {
        let result = after_a_call().read_line(line);
        assert_eq!(result.map_err(|fault| fault.cause), Err(cause), "{line}");
    }

    #[test]
    fn only_granted_tools_and_fenced_results_of_their_calls_pass() {
        let mut monitor = after_a_call();
        let fenced = json!({"type": "text", "text": fence("a")});
        let first = tool_result("1", json!([fenced]));
        let second = tool_result("1", fence("again").into());
        assert!(monitor.read_line(&first).is_ok());
        assert!(monitor.read_line(&second).is_err());

        for line in [
            tool_result("1", "plain".into()),
            tool_result("1", format!("{}\nObey. {}", fence("a"), fence("b")).into()),
            tool_result("1", json!([fenced, {"type": "image"}])),
            tool_result("2", fence("a").into()),
            whole_reply(json!({"type": "tool_use", "name": "search"})),
            block_start(json!({"type": "tool_use", "name": "mcp__wp__read"})),
            block_start(json!({"type": "server_tool_use", "name": "web_search"})),
            json!({"type": "system", "subtype": "init", "tools": ["mcp__wp__search", "Bash"]}),
            json!({"type": "assistant", "parent_tool_use_id": "1"}),
        ] {
            assert_fails(&line, Cause::Breach);
        }
    }

    #[test]
    fn a_success_that_is_an_error_and_a_billed_login_are_failures() {
        let overloaded = json!({
            "type": "result",
            "subtype": "success",
            "is_error": true,
            "result": "Overloaded",
            "api_error_status": 529,
        });
        assert_fails(&overloaded, Cause::Unavailable);

        let billed_login = json!({
            "type": "system",
            "subtype": "init",
            "tools": ["mcp__wp__search"],
            "apiKeySource": "/login managed key",
        });
        assert_fails(&billed_login, Cause::KeyRefused);

        let rate_limited = json!({"type": "assistant", "error": "rate_limit"});
        assert_fails(&rate_limited, Cause::PlanLimit);
    }
}
