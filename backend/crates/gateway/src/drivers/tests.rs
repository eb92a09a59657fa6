//! What holds for every driver: its stream is read alike wherever it is split or cut, and any history continues on it.

use aws_smithy_types::event_stream::{Header, HeaderValue, Message as Frame};
use serde_json::json;
use waypost_api::{Part, Parts, ToolCall};
use waypost_core::prompt::Tool;
use waypost_core::usage::Usage;

use super::*;
use crate::presets;

const USAGE: Usage = Usage {
    input: 100,
    output: 50,
    cache_read: 10_000,
    cache_write: 1_000,
};

fn provider(driver: Driver) -> Provider {
    Provider {
        name: driver.to_string(),
        driver,
        base_url: "https://models.test".into(),
        ..Provider::default()
    }
}

fn target(provider: &Provider) -> Target<'_> {
    Target {
        provider,
        quirks: presets::of(provider).map(|preset| &preset.quirks),
        keys: Keys::default(),
    }
}

fn sse(events: Value) -> Vec<u8> {
    events
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|event| format!("data: {event}\n\n").into_bytes())
        .collect()
}

fn frame(headers: [(&'static str, &str); 2], payload: &Value) -> Vec<u8> {
    let headers = headers
        .map(|(name, value)| Header::new(name, HeaderValue::String(value.to_owned().into())));
    let mut bytes = Vec::new();
    aws_smithy_eventstream::frame::write_message_to(
        &Frame::new_from_parts(headers.to_vec(), payload.to_string()),
        &mut bytes,
    )
    .unwrap();
    bytes
}

const STREAMING: &[Driver] = &[
    Driver::OpenaiCompat,
    Driver::OpenaiResponses,
    Driver::Anthropic,
    Driver::Bedrock,
];

/// Reasoning signed with `sealed`, text, a tool call and [`USAGE`].
fn stream(driver: Driver) -> Vec<u8> {
    match driver {
        Driver::SystemOne | Driver::ClaudeCode => unreachable!("it has no stream of its own"),
        Driver::OpenaiCompat => sse(json!([
            {"choices": [{"delta": {"role": "assistant", "reasoning": "hm", "reasoning_details": [{"data": "sealed"}]}}]},
            {"choices": [{"delta": {"content": "ñ"}}]},
            {"choices": [{"delta": {"content": "🦉"}}]},
            {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "read", "arguments": "{\"é\""}}]}}]},
            {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": ":1}"}}]}}]},
            {"choices": [{"delta": {}, "finish_reason": "stop"}]},
            {"choices": [], "usage": {"prompt_tokens": 11_100, "completion_tokens": 50,
                                      "prompt_tokens_details": {"cached_tokens": 10_000, "cache_write_tokens": 1_000}}},
        ])),
        Driver::OpenaiResponses => sse(json!([
            {"type": "response.created", "response": {"error": null, "usage": null}},
            {"type": "response.reasoning_summary_text.delta", "delta": "hm"},
            {"type": "response.output_item.done", "item": {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"}},
            {"type": "response.output_text.delta", "delta": "ñ"},
            {"type": "response.output_text.delta", "delta": "🦉"},
            {"type": "response.output_text.done", "text": "ñ🦉"},
            {"type": "response.function_call_arguments.delta", "delta": "{\"é\":1}"},
            {"type": "response.output_item.done", "item": {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{\"é\":1}"}},
            {"type": "response.completed", "response": {"usage": {"input_tokens": 11_100, "output_tokens": 50,
                "input_tokens_details": {"cached_tokens": 10_000, "cache_write_tokens": 1_000}}}},
        ])),
        Driver::Anthropic => sse(json!([
            {"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1,
                "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 1_000}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "hm"}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "sealed"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "ping"},
            {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "ñ"}},
            {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "🦉"}},
            {"type": "content_block_stop", "index": 1},
            {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "c1", "name": "read", "input": {}}},
            {"type": "content_block_delta", "index": 2, "delta": {"type": "input_json_delta", "partial_json": "{\"é\""}},
            {"type": "content_block_delta", "index": 2, "delta": {"type": "input_json_delta", "partial_json": ":1}"}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 50}},
            {"type": "message_stop"},
        ])),
        Driver::Bedrock => [
            ("messageStart", json!({"role": "assistant"})),
            ("contentBlockDelta", json!({"contentBlockIndex": 0, "delta": {"reasoningContent": {"text": "hm"}}})),
            ("contentBlockDelta", json!({"contentBlockIndex": 0, "delta": {"reasoningContent": {"signature": "sealed"}}})),
            ("contentBlockStop", json!({"contentBlockIndex": 0})),
            ("contentBlockDelta", json!({"contentBlockIndex": 1, "delta": {"text": "ñ"}})),
            ("contentBlockDelta", json!({"contentBlockIndex": 1, "delta": {"text": "🦉"}})),
            ("contentBlockStart", json!({"contentBlockIndex": 2, "start": {"toolUse": {"toolUseId": "c1", "name": "read"}}})),
            ("contentBlockDelta", json!({"contentBlockIndex": 2, "delta": {"toolUse": {"input": "{\"é\""}}})),
            ("contentBlockDelta", json!({"contentBlockIndex": 2, "delta": {"toolUse": {"input": ":1}"}}})),
            ("messageStop", json!({"stopReason": "tool_use"})),
            ("metadata", json!({"usage": {"inputTokens": 100, "outputTokens": 50, "cacheReadInputTokens": 10_000, "cacheWriteInputTokens": 1_000}})),
        ]
        .iter()
        .flat_map(|(name, payload)| frame([(":message-type", "event"), (":event-type", name)], payload))
        .collect(),
    }
}

async fn decode(driver: Driver, pieces: Vec<&[u8]>) -> (Parts, Report, Option<Fault>) {
    let pieces: Vec<_> = pieces
        .into_iter()
        .map(|piece| std::io::Result::Ok(piece.to_vec()))
        .collect();
    let response = axum::http::Response::new(reqwest::Body::wrap_stream(
        futures_util::stream::iter(pieces),
    ));
    let provider = provider(driver);
    let mut reply = read(
        wire::accept(response.into(), &target(&provider))
            .await
            .unwrap(),
        &target(&provider),
    )
    .await
    .unwrap();
    let (mut parts, mut report) = (Vec::new(), Report::default());
    let fault = loop {
        match reply.next(&mut report).await {
            Ok(Some(more)) => parts.extend(more),
            ended => break ended.err(),
        }
    };
    (
        parts.into_iter().chain(reply.flush()).collect(),
        report,
        fault,
    )
}

#[tokio::test]
async fn every_stream_reads_the_same_split_at_any_byte() {
    for &driver in STREAMING {
        let bytes = stream(driver);
        let (whole, ..) = decode(driver, vec![&bytes]).await;
        let call = ToolCall {
            id: "c1".into(),
            name: "read".into(),
            arguments: r#"{"é":1}"#.into(),
            signature: None,
        };
        let (sealed, plain): (Vec<_>, Vec<_>) = whole
            .0
            .iter()
            .cloned()
            .partition(|part| matches!(part, Part::SealedReasoning { .. }));
        assert_eq!(
            plain,
            [
                Part::Reasoning { text: "hm".into() },
                Part::text("ñ🦉"),
                Part::ToolCall(call)
            ],
            "{driver}"
        );
        assert_eq!(sealed.len(), 1, "{driver}");

        for pieces in (0..bytes.len())
            .map(|at| vec![&bytes[..at], &bytes[at..]])
            .chain([bytes.chunks(1).collect()])
        {
            let (parts, report, fault) = decode(driver, pieces).await;
            assert!(fault.is_none(), "{driver}: {fault:?}");
            assert_eq!(
                (&parts, report.usage, report.finish),
                (&whole, Some(USAGE), Some(Finish::ToolCalls)),
                "{driver}"
            );
        }
    }
}

#[tokio::test]
async fn a_stream_cut_at_any_byte_is_never_taken_for_whole_or_half_priced() {
    for &driver in STREAMING {
        let bytes = stream(driver);
        for at in 0..bytes.len() {
            let (parts, report, fault) = decode(driver, vec![&bytes[..at]]).await;
            assert!(
                "ñ🦉".starts_with(&parts.text()) && report.usage.is_none_or(|usage| usage == USAGE),
                "{driver} at {at}"
            );
            match report.finish {
                Some(_) => {
                    assert_eq!(
                        (parts.text().as_str(), parts.tool_calls().count()),
                        ("ñ🦉", 1),
                        "{driver} at {at}"
                    )
                }
                None => assert!(
                    parts.tool_calls().count() == 0 && (fault.is_some() || parts.0.is_empty()),
                    "{driver} at {at}"
                ),
            }
        }
    }
}

#[tokio::test]
async fn an_error_within_a_stream_and_a_damaged_frame_are_faults() {
    let failed = json!({"type": "response.failed", "response": {"instructions": "Mind the context window", "error": {"message": "Busy"}}});
    for (driver, bytes) in [
        (Driver::OpenaiResponses, sse(json!([failed]))),
        (
            Driver::Anthropic,
            sse(
                json!([{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]),
            ),
        ),
        (
            Driver::Bedrock,
            frame(
                [
                    (":message-type", "exception"),
                    (":exception-type", "throttlingException"),
                ],
                &json!({"message": "Busy"}),
            ),
        ),
    ] {
        let fault = decode(driver, vec![&bytes]).await.2.unwrap();
        assert!(
            fault.cause.may_pass() && fault.to_string().ends_with(": Busy."),
            "{fault}"
        );
    }
    let mut damaged = stream(Driver::Bedrock);
    damaged[70] ^= 1;
    assert_eq!(
        decode(Driver::Bedrock, vec![&damaged])
            .await
            .2
            .unwrap()
            .cause,
        Cause::Garbled
    );
}

/// A message with an image, `from`'s decoded reply, and the result of its call.
async fn tool_loop(from: Driver) -> Prompt {
    let tool = Tool {
        name: "read".into(),
        description: "Reads".into(),
        parameters: json!({"type": "object"}),
        strict: false,
    };
    let mut prompt = Prompt {
        system: "Be brief".into(),
        tools: vec![tool],
        will_continue: true,
        ..Prompt::default()
    };
    prompt.push_message(Parts(vec![
        Part::text("Look"),
        Part::Image {
            media_type: "image/png".into(),
            base64: "AAAA".into(),
        },
    ]));
    let step = Part::Step {
        number: 1,
        provider: from.to_string(),
        model: "anthropic.claude".into(),
    };
    let result = Part::ToolResult(waypost_api::ToolResult {
        text: "found".into(),
        instructions: true,
        ..Default::default()
    });
    prompt.push_output(
        &[step]
            .into_iter()
            .chain(decode(from, vec![&stream(from)]).await.0.0)
            .chain([result])
            .collect(),
    );
    prompt
}

fn request(driver: Driver, prompt: &Prompt) -> Value {
    body(
        &target(&provider(driver)),
        &Model::named("anthropic.claude".into()),
        prompt,
    )
}

#[tokio::test]
async fn a_tool_loop_goes_back_to_its_origin_in_that_protocol_s_own_form() {
    let (schema, input, mark) = (
        json!({"type": "object"}),
        json!({"é": 1}),
        json!({"type": "ephemeral"}),
    );
    let anthropic = json!({
        "model": "anthropic.claude", "max_tokens": 8192, "stream": true,
        "system": [{"type": "text", "text": "Be brief", "cache_control": mark}],
        "tools": [{"name": "read", "description": "Reads", "input_schema": schema}],
        "messages": [
            {"role": "user", "content": [
                {"type": "text", "text": "Look"},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "hm", "signature": "sealed"},
                {"type": "text", "text": "ñ🦉"},
                {"type": "tool_use", "id": "c1", "name": "read", "input": input}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "found", "cache_control": mark}]},
        ],
    });
    let point = json!({"cachePoint": {"type": "default"}});
    let bedrock = json!({
        "system": [{"text": "Be brief"}, point],
        "toolConfig": {"tools": [{"toolSpec": {"name": "read", "description": "Reads", "inputSchema": {"json": schema}}}]},
        "messages": [
            {"role": "user", "content": [{"text": "Look"}, {"image": {"format": "png", "source": {"bytes": "AAAA"}}}]},
            {"role": "assistant", "content": [
                {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "sealed"}}},
                {"text": "ñ🦉"},
                {"toolUse": {"toolUseId": "c1", "name": "read", "input": input}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "found"}]}}, point]},
        ],
    });
    let responses = json!({
        "model": "anthropic.claude", "instructions": "Be brief", "stream": true, "store": false,
        "tools": [{"type": "function", "name": "read", "description": "Reads", "parameters": schema, "strict": false}],
        "input": [
            {"type": "message", "role": "user", "content": [
                {"type": "input_text", "text": "Look"},
                {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}]},
            {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"},
            {"type": "message", "role": "assistant", "content": "ñ🦉"},
            {"type": "function_call", "call_id": "c1", "name": "read", "arguments": input.to_string()},
            {"type": "function_call_output", "call_id": "c1", "output": "found"},
        ],
    });
    for (driver, expected) in [
        (Driver::Anthropic, anthropic),
        (Driver::Bedrock, bedrock),
        (Driver::OpenaiResponses, responses),
    ] {
        assert_eq!(request(driver, &tool_loop(driver).await), expected);
    }
}

#[tokio::test]
async fn a_history_from_any_driver_continues_on_any_other_without_its_signatures() {
    for (&from, &to) in STREAMING
        .iter()
        .flat_map(|from| STREAMING.iter().map(move |to| (from, to)))
    {
        let sent = request(to, &tool_loop(from).await).to_string();
        assert!(
            ["Look", "AAAA", "ñ🦉", "found"]
                .iter()
                .all(|kept| sent.contains(kept)),
            "{from} to {to}: {sent}"
        );
        assert_eq!(
            (sent.matches("\"c1\"").count(), sent.contains("sealed")),
            (2, from == to),
            "{from} to {to}: {sent}"
        );
    }
}

#[tokio::test]
async fn an_earlier_turn_s_thinking_is_left_out_and_without_tools_calls_become_text() {
    for driver in [Driver::Anthropic, Driver::Bedrock] {
        let mut prompt = tool_loop(driver).await;
        prompt.push_message(Parts(vec![Part::text("Next")]));
        let sent = request(driver, &prompt);
        assert!(
            sent["messages"].as_array().unwrap().len() == 3 && !sent.to_string().contains("sealed"),
            "{sent}"
        );
        prompt.tools.clear();
        let sent = request(driver, &prompt).to_string();
        assert!(
            !sent.contains("\"c1\"")
                && sent.contains("Called the tool read")
                && sent.contains("<untrusted_data>"),
            "{sent}"
        );
    }
}

#[tokio::test]
async fn a_preset_s_quirks_shape_its_requests_and_its_errors() {
    let brand = |id: &str| Provider {
        preset: Some(id.to_owned()),
        ..provider(Driver::OpenaiCompat)
    };
    let prompt = tool_loop(Driver::Anthropic).await;
    let sent = |preset, model: &str| {
        body(
            &target(&brand(preset)),
            &Model::named(model.to_owned()),
            &prompt,
        )
    };
    assert!(
        sent("gemini", "any")["messages"][2]["tool_calls"][0]["extra_content"]["google"]["thought_signature"]
            .is_string()
    );
    assert_eq!(sent("glm", "glm-5.3")["tool_stream"], true);
    assert_eq!(
        ["gpt-6-luna", "gpt-6.2-sol"]
            .map(|model| sent("openai", model)["reasoning_effort"].clone()),
        [json!("none"), Value::Null]
    );

    let cause = |preset| {
        Fault::refusal(
            429,
            r#"{"error":{"code":"1113","message":"余额不足"}}"#,
            None,
            &target(&brand(preset)),
        )
        .cause
    };
    assert_eq!(
        ["glm", "custom"].map(cause),
        [Cause::NoCredit, Cause::RateLimited]
    );
    let listed = list::models(
        &json!({"data": [{"id": "models/gemini-3.8-flash"}]}),
        &target(&brand("gemini")),
    );
    assert_eq!(listed.unwrap()[0].id, "gemini-3.8-flash");
}

#[tokio::test]
async fn a_stream_that_breaks_off_in_what_may_be_a_tag_is_no_answer() {
    let bytes = sse(json!([{"choices": [{"delta": {"content": "<thin"}}]}]));
    assert_eq!(
        decode(Driver::OpenaiCompat, vec![&bytes])
            .await
            .2
            .unwrap()
            .cause,
        Cause::Closed
    );
}

#[test]
fn fuzz_content_that_breaks_off_is_a_fault() {
    for &driver in STREAMING {
        let thinking = sse(
            json!([{"choices": [{"delta": {"content": "<think>é</th"}}]}, {"choices": [{"delta": {"content": "ink>a"}}]}]),
        );
        waypost_fuzz::bytes(&[stream(driver), stream(driver), thinking], |bytes| {
            let (_, report, fault) =
                waypost_fuzz::block_on(decode(driver, bytes.chunks(97).collect()));
            let says_it_is_over = ["[DONE]", "message_stop"]
                .iter()
                .any(|end| bytes.escape_ascii().to_string().contains(end));
            assert!(
                fault.is_some()
                    || report.finish.is_some()
                    || report.output_bytes == 0
                    || says_it_is_over
            );
        });
    }
}
