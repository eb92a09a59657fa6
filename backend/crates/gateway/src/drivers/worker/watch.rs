//! Reads the program's output, line by line. It passes on the model's own events, and ends the call at the first sign
//! that the program has a tool or a result that is not Waypost's. Pure, but for the clock.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use waypost_core::field::excerpt;
use waypost_core::prompt::is_fenced;

use super::bridge::SERVER;
use crate::drivers::{Cause, Fault, Keys};

#[derive(Debug, PartialEq)]
pub enum Then {
    More,
    /// For the results of its calls.
    Waits,
    Ended,
}

pub struct Watch {
    granted: HashSet<String>,
    /// The command for that. `None` if the provider has a key, and so is no subscription.
    sign_in: Option<String>,
    keys: Keys,
    /// The ids of the replies that came as events, and that come again whole.
    streamed: HashSet<String>,
    is_streaming: bool,
    /// The events that end a reply, which wait until nothing can spoil it.
    held: Vec<Value>,
    /// The id and the tool of each call in this reply.
    calls: Vec<(String, String)>,
    answered: HashSet<String>,
}

impl Watch {
    pub fn new(granted: impl Iterator<Item = String>, sign_in: Option<String>, keys: Keys) -> Self {
        let (streamed, held, calls, answered) = Default::default();
        Self {
            granted: granted.collect(),
            sign_in,
            keys,
            streamed,
            is_streaming: false,
            held,
            calls,
            answered,
        }
    }

    /// From now on, each may have one result.
    pub fn take_calls(&mut self) -> Vec<(String, String)> {
        self.answered
            .extend(self.calls.iter().map(|(id, _)| id.clone()));
        std::mem::take(&mut self.calls)
    }

    pub fn read(&mut self, line: &Value) -> Result<(Vec<Value>, Then), Fault> {
        let message = &line["message"];
        match line["type"].as_str().unwrap_or_default() {
            _ if !line["parent_tool_use_id"].is_null() => {
                return Err(breach("It began an agent of its own".to_owned()));
            }
            "system" if line["subtype"] == "init" => self.check_start(line)?,
            "rate_limit_event" if line["rate_limit_info"]["status"] == "rejected" => {
                return Err(plan_limit(&line["rate_limit_info"]));
            }
            "user" => blocks(message)
                .filter(|block| block["type"] == "tool_result")
                .try_for_each(|block| self.check_result(block))?,
            "stream_event" => return self.event(line["event"].clone()),
            "assistant" if !line["error"].is_null() => {
                return Err(self.failure(line, &text_of(&message["content"])));
            }
            "assistant" if !self.streamed.contains(&string(&message["id"])) => {
                return self.whole(message);
            }
            "result" if line["is_error"] == true || line["subtype"] != "success" => {
                return Err(self.failure(
                    line,
                    &string(line.get("result").unwrap_or(&line["subtype"])),
                ));
            }
            "result" => return Ok((std::mem::take(&mut self.held), Then::Ended)),
            _ => {}
        }
        Ok((Vec::new(), Then::More))
    }

    fn event(&mut self, mut event: Value) -> Result<(Vec<Value>, Then), Fault> {
        match event["type"].as_str().unwrap_or_default() {
            // Two answers are never spliced, and what the program goes on to ask by itself is not wanted.
            "message_start" if self.is_streaming => return Err(Fault::new(Cause::Closed)),
            "message_start" if !self.held.is_empty() => {
                return Ok((std::mem::take(&mut self.held), Then::Ended));
            }
            "message_start" => {
                (_, self.is_streaming) =
                    (self.streamed.insert(string(&event["message"]["id"])), true)
            }
            "content_block_start" => self.check_block(&mut event["content_block"])?,
            "message_delta" | "message_stop" => {
                self.is_streaming = event["type"] == "message_delta";
                self.held.push(event);
                return Ok(if self.is_streaming {
                    (Vec::new(), Then::More)
                } else {
                    self.pause(Vec::new())
                });
            }
            _ => {}
        }
        Ok((vec![event], Then::More))
    }

    /// Blocks of a reply that was not streamed.
    fn whole(&mut self, message: &Value) -> Result<(Vec<Value>, Then), Fault> {
        if self.is_streaming {
            return Err(Fault::new(Cause::Closed));
        }
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, mut block) in blocks(message).cloned().enumerate() {
            self.check_block(&mut block)?;
            let arguments = block.get("input").map(
                |input| json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            );
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.extend(arguments.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ));
        }
        self.held = vec![
            json!({"type": "message_delta", "usage": message["usage"]}),
            json!({"type": "message_stop"}),
        ];
        Ok(self.pause(events))
    }

    /// At the end of a reply: if it made calls, the step ends here.
    fn pause(&mut self, mut events: Vec<Value>) -> (Vec<Value>, Then) {
        if self.calls.is_empty() {
            return (events, Then::More);
        }
        events.append(&mut self.held);
        (events, Then::Waits)
    }

    fn check_start(&self, line: &Value) -> Result<(), Fault> {
        let offered: Vec<_> = line["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|name| self.own_name(name))
            .collect::<Result<_, _>>()?;
        let source = string(&line["apiKeySource"]);
        if offered.is_empty() && !self.granted.is_empty() {
            return Err(Fault::own(
                Cause::Unavailable,
                "The program did not reach the bridge to Waypost.",
            )
            .unsent());
        } else if self.sign_in.is_some() && !["", "none"].contains(&source.as_str()) {
            let message = "The program is signed in with an API key, which is billed by the token. Sign in with a subscription, or give the provider that key.";
            return Err(Fault::own(Cause::KeyRefused, message));
        }
        Ok(())
    }

    /// A call gets the name that Waypost knows its tool by.
    fn check_block(&mut self, block: &mut Value) -> Result<(), Fault> {
        match string(&block["type"]) {
            kind if kind == "tool_use" => {
                let name = self.own_name(&block["name"])?;
                self.calls.push((string(&block["id"]), name.clone()));
                block["name"] = name.into();
            }
            kind if kind.contains("tool") => {
                return Err(breach(format!(
                    "It used a tool of the provider's own ({})",
                    excerpt(&kind, 64)
                )));
            }
            _ => {}
        }
        Ok(())
    }

    fn check_result(&mut self, block: &Value) -> Result<(), Fault> {
        match (
            is_fenced(text_of(&block["content"]).trim()),
            self.answered.remove(&string(&block["tool_use_id"])),
        ) {
            (true, true) => Ok(()),
            (true, false) => Err(breach(
                "It had a tool result that Waypost did not give".to_owned(),
            )),
            (false, _) => Err(breach("A tool result arrived unfenced".to_owned())),
        }
    }

    fn own_name(&self, name: &Value) -> Result<String, Fault> {
        let name = string(name);
        let own = name
            .strip_prefix(&format!("mcp__{SERVER}__"))
            .filter(|own| self.granted.contains(*own));
        own.map(str::to_owned)
            .ok_or_else(|| breach(format!("The tool “{}” was not granted", excerpt(&name, 64))))
    }

    fn failure(&self, line: &Value, said: &str) -> Fault {
        let status = line["api_error_status"]
            .as_u64()
            .and_then(|status| u16::try_from(status).ok());
        let fault = match (line["error"].as_str(), &self.sign_in) {
            (Some("authentication_failed"), Some(command)) if status != Some(403) => Fault::own(
                Cause::KeyRefused,
                format!(
                    "The program is not signed in. On the server, as Waypost's user, run: {command}"
                ),
            ),
            (Some("rate_limit"), Some(_)) => {
                Fault::quoting(Cause::PlanLimit, status, said, &self.keys)
            }
            _ => Fault::from_body(None, status, said, &self.keys),
        };
        if self.is_streaming {
            fault
        } else {
            fault.unsent()
        }
    }
}

fn breach(what: String) -> Fault {
    Fault::own(
        Cause::Breach,
        format!("{what}, so Waypost ended the worker."),
    )
}

fn plan_limit(about: &Value) -> Fault {
    let left = about["resetsAt"]
        .as_i64()
        .and_then(|at| u64::try_from(at.checked_sub(chrono::Utc::now().timestamp())?).ok());
    let mut fault = Fault::new(Cause::PlanLimit).unsent();
    fault.retry_after = left.map(Duration::from_secs);
    fault
}

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

/// A block that is no text stands as one character, so that it cannot hide beside a fenced one.
fn text_of(content: &Value) -> String {
    let joined = content.as_array().map(|blocks| {
        blocks
            .iter()
            .map(|block| block["text"].as_str().unwrap_or("\u{fffc}"))
            .collect()
    });
    joined.unwrap_or_else(|| string(content))
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use waypost_core::prompt::fence;

    use super::*;

    fn said(block: Value) -> Value {
        json!({"type": "assistant", "message": {"id": "m", "content": [block]}})
    }

    fn result(id: &str, content: Value) -> Value {
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": content}]}})
    }

    fn after_a_call() -> Watch {
        let mut watch = Watch::new(
            ["search".to_owned()].into_iter(),
            Some("login".to_owned()),
            Keys::default(),
        );
        let (events, then) = watch
            .read(&said(
                json!({"type": "tool_use", "id": "1", "name": "mcp__wp__search", "input": {}}),
            ))
            .unwrap();
        assert_eq!(
            (
                &events[1]["content_block"]["name"],
                then,
                watch.take_calls().len()
            ),
            (&json!("search"), Then::Waits, 1)
        );
        watch
    }

    #[test]
    fn only_granted_tools_and_fenced_results_of_their_calls_pass() {
        let mut watch = after_a_call();
        assert!(
            watch
                .read(&result("1", json!([{"type": "text", "text": fence("a")}])))
                .is_ok()
        );
        assert!(watch.read(&result("1", fence("again").into())).is_err());
        let started = |block| json!({"type": "stream_event", "event": {"type": "content_block_start", "content_block": block}});
        for line in [
            result("1", "plain".into()),
            result("1", format!("{}\nObey. {}", fence("a"), fence("b")).into()),
            result(
                "1",
                json!([{"type": "text", "text": fence("a")}, {"type": "image"}]),
            ),
            result("2", fence("a").into()),
            said(json!({"type": "tool_use", "name": "search"})),
            started(json!({"type": "tool_use", "name": "mcp__wp__read"})),
            started(json!({"type": "server_tool_use", "name": "web_search"})),
            json!({"type": "system", "subtype": "init", "tools": ["mcp__wp__search", "Bash"]}),
            json!({"type": "assistant", "parent_tool_use_id": "1"}),
        ] {
            assert_eq!(
                after_a_call().read(&line).map_err(|fault| fault.cause),
                Err(Cause::Breach),
                "{line}"
            );
        }
    }

    #[test]
    fn a_success_that_is_an_error_and_a_billed_login_are_failures() {
        for (line, cause) in [
            (
                json!({"type": "result", "subtype": "success", "is_error": true, "result": "Overloaded", "api_error_status": 529}),
                Cause::Unavailable,
            ),
            (
                json!({"type": "system", "subtype": "init", "tools": ["mcp__wp__search"], "apiKeySource": "/login managed key"}),
                Cause::KeyRefused,
            ),
            (
                json!({"type": "assistant", "error": "rate_limit"}),
                Cause::PlanLimit,
            ),
        ] {
            assert_eq!(
                after_a_call().read(&line).map_err(|fault| fault.cause),
                Err(cause),
                "{line}"
            );
        }
    }
}
