//! What providers really send, and what becomes of it.

use serde_json::{Value, json};

use crate::support::*;

fn call(piece: Value) -> Value {
    delta(json!({"tool_calls": [piece]}))
}

#[tokio::test]
async fn text_is_exact_at_every_split_point() {
    let (server, a, _b) = pair().await;
    let wire = format!("data: {}\r\n\r\ndata: {}\n\n", text("ñ🦉"), finish("stop")).into_bytes();
    a.then(Reply::pieces(wire.iter().map(|byte| vec![*byte])));
    assert_has(
        &server.ask().await,
        json!({"status": "done", "answer": "ñ🦉"}),
    );
    for at in 1..wire.len() {
        a.then(Reply::pieces([wire[..at].to_vec(), wire[at..].to_vec()]));
        assert_has(
            &server.ask().await,
            json!({"status": "done", "answer": "ñ🦉"}),
        );
    }
}

#[tokio::test]
async fn events_are_read_as_the_standard_says_and_need_no_done() {
    let (server, a, _b) = pair().await;
    let wire = format!(
        ": hello\r\n\r\ndata:\r\n\r\ndata:{}\r\n\r\n:\n\nodd: field\nretry: soon\ndata: {{\"choices\":\ndata: [{{\"delta\":{{\"content\":\"b\"}}}}]}}\n\n\
         data: {}\r\rdata: {}\n\n",
        text("a"),
        text("c"),
        finish("stop")
    );
    a.then(Reply::pieces([wire.into_bytes()]));
    assert_has(
        &server.ask().await,
        json!({"status": "done", "answer": "abc", "steps": [{"finish": "complete"}]}),
    );
}

#[tokio::test]
async fn a_reply_that_ignores_the_request_to_stream_is_an_answer() {
    let (server, a, _b) = pair().await;
    let reply = json!({"choices": [{"message": {"content": "Whole"}, "finish_reason": "stop"}]});
    a.then(Reply::whole(200, "application/json", reply.to_string()));
    assert_has(
        &server.ask().await,
        json!({"status": "done", "answer": "Whole"}),
    );
}

#[tokio::test]
async fn usage_counts_once_wherever_it_comes() {
    let (server, a, _b) = pair().await;
    let mut on_finish = finish("stop");
    on_finish["usage"] = usage(10, 3)["usage"].clone();
    for end in [
        vec![finish("stop"), usage(10, 3)],
        vec![on_finish.clone()],
        vec![on_finish, usage(10, 3)],
    ] {
        a.then(Reply::chunks([text("Hi")].into_iter().chain(end)));
        assert_has(
            &server.ask().await,
            json!({"cost_usd": 0.000016, "steps": [{"input_tokens": 10, "output_tokens": 3}]}),
        );
    }
}

#[tokio::test]
async fn inline_thinking_is_reasoning_and_a_last_bracket_is_kept() {
    let (server, a, _b) = pair().await;
    a.then(Reply::chunks(
        ["<th", "ink>hm</", "think>", "1 <"]
            .map(text)
            .into_iter()
            .chain([finish("stop")]),
    ));
    let output = json!([{"type": "step"}, {"type": "reasoning", "text": "hm"}, {"type": "text", "text": "1 <"}]);
    assert_has(
        &server.ask().await,
        json!({"answer": "1 <", "output": output}),
    );

    a.then(Reply::chunks([text("<think>hm"), finish("length")]));
    let run = server.ask().await;
    assert_eq!(run["status"], "failed");
    assert_says(&run["error"], "still reasoning");
}

#[tokio::test]
async fn pieces_without_index_or_id_make_one_call_and_broken_arguments_a_readable_error() {
    let (server, a, _b) = pair().await;
    let chat = server.chat().await;
    a.then(Reply::chunks([
        call(json!({"function": {"name": "read", "arguments": "{\"pa"}})),
        call(json!({"id": "", "function": {"arguments": "th\":"}})),
        finish("tool_calls"),
    ]));
    let run = server.turn(&chat, "Read it").await;
    assert_has(
        &run,
        json!({"status": "failed", "tool_calls": [{"name": "read", "arguments": "{\"path\":"}]}),
    );
    let id = string(&run["tool_calls"][0]["id"]);
    assert!(!id.is_empty());

    server.turn(&chat, "Well?").await;
    let history = &a.asked()[1]["messages"];
    assert_has(
        &history[2],
        json!({"tool_calls": [{"id": id, "function": {"arguments": "{}"}}]}),
    );
    assert_has(&history[3], json!({"role": "tool", "tool_call_id": id}));
    assert_says(&history[3]["content"], "not a valid JSON");
}

#[tokio::test]
async fn after_a_stop_every_call_in_the_history_has_a_result() {
    let (server, a, _b) = pair().await;
    let (chat, reply) = (server.chat().await, a.then_live());
    let piece = json!({"index": 0, "id": "c1", "function": {"name": "read", "arguments": "{}"}});
    reply.send(call(piece)).send(finish("tool_calls"));
    let run = server.send(&chat, "Read it").await;
    let mut events = server.follow(&run, "").await;
    while events.next().await.unwrap().2["type"] != "tool_call" {}
    server
        .post(&format!("runs/{run}/stop"), json!({}))
        .await
        .ok();

    server.turn(&chat, "Well?").await;
    let history = &a.asked()[1]["messages"];
    assert_eq!(
        each(history, "role"),
        json!(["system", "user", "assistant", "tool", "assistant", "user"])
    );
    assert_eq!(history[3]["tool_call_id"], "c1");
}

#[tokio::test]
async fn signed_reasoning_is_replayed_to_its_origin_only() {
    let (server, a, b) = pair().await;
    let (chat, signed) = (
        server.chat().await,
        json!([{"type": "reasoning.encrypted", "data": "only-for-a"}]),
    );
    a.then(Reply::chunks([
        delta(json!({"reasoning_details": signed, "content": "Hi"})),
        finish("stop"),
    ]));
    server.turn(&chat, "One").await;
    a.then(Reply::error(500, "Down"));
    server.turn(&chat, "Two").await;
    assert_eq!(a.asked()[1]["messages"][2]["reasoning_details"], signed);
    assert_eq!(
        b.asked()[0]["messages"][2],
        json!({"role": "assistant", "content": "Hi"})
    );
}

#[tokio::test]
async fn a_nul_reaches_postgres_from_a_message_an_answer_and_an_error() {
    let (server, a, b) = pair().await;
    a.then(Reply::error(500, "e\0rror"));
    b.then(Reply::says("a\0nswer"));
    let chat = server.chat().await;
    let run = server.turn(&chat, "m\0essage").await;
    assert_says(&run["steps"][0]["error"], "e\u{fffd}rror");
    let turns =
        json!([{"text": "m\u{fffd}essage", "run": {"status": "done", "answer": "a\u{fffd}nswer"}}]);
    assert_has(&server.get(&format!("chats/{chat}")).await["turns"], turns);
}

#[tokio::test]
async fn an_endless_answer_is_cut_off() {
    let (server, a, _b) = pair().await;
    a.then(Reply::chunks(std::iter::repeat_n(
        text(&"x".repeat(1 << 20)),
        8,
    )));
    let run = server.ask().await;
    assert_eq!(run["status"], "interrupted");
    assert_says(&run["error"], "4 MiB");
}
