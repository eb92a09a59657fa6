//! Tests which part of a chat a model sees, and which language it is told to reply in.

use serde_json::{Value, json};

use crate::support::*;

/// Starts a server on which provider A answers with a context window of `tokens`, and provider B
/// writes the summaries. The string is the id of a new chat.
async fn start_with_context_window(tokens: Value) -> (Server, MockProvider, MockProvider, String) {
    let (server, a, b) = start_with_two_providers().await;
    server
        .patch(
            "providers/A?validate=false",
            json!({"models": [{"id": "small", "context_tokens": tokens}]}),
        )
        .await
        .assert_ok();
    for (route, provider) in [("default", "A"), ("summarize", "B")] {
        server
            .put(
                &format!("routes/{route}"),
                json!({"chain": [{"provider": provider, "model": "small"}], "retries": 0}),
            )
            .await
            .assert_ok();
    }
    let chat = server.create_chat().await;
    (server, a, b, chat)
}

/// Returns a numbered message of about 200 tokens.
fn long_message(number: usize) -> String {
    format!("Message {number}{}", " word".repeat(157))
}

#[tokio::test]
async fn an_endless_chat_has_only_its_last_turns_of_the_last_hours() {
    let (server, a, _b) = start_with_two_providers().await;
    let chat = server.create_chat_with(json!({"endless": true})).await;
    let mut runs = Vec::new();
    for number in 0..12 {
        runs.push(server.run_turn(&chat, &number.to_string()).await["id"].clone());
        server.run_turn(&chat, "/help").await;
    }
    let asked = || {
        a.message_texts()
            .into_iter()
            .step_by(2)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(asked(), "1 2 3 4 5 6 7 8 9 10 11");
    let endpoint = format!("chats/{chat}");
    assert_json_includes(
        &server.get(&endpoint).await["context"],
        json!({"after_run_id": runs[1], "cause": "endless"}),
    );

    let aged = sqlx::query(
        "UPDATE runs SET started_at = now() - interval '6 hours 1 minute' WHERE id <= $1::uuid",
    );
    aged.bind(string(&runs[8]))
        .execute(&server.database().await)
        .await
        .unwrap();
    server.run_turn(&chat, "12").await;
    assert_eq!(asked(), "9 10 11 12");
    server
        .patch("settings", json!({"endless_hours": 7, "endless_turns": 5}))
        .await
        .assert_ok();
    server.run_turn(&chat, "13").await;
    assert_eq!(asked(), "8 9 10 11 12 13");

    server
        .patch(&endpoint, json!({"endless": false}))
        .await
        .assert_ok();
    server.run_turn(&chat, "14").await;
    assert_eq!(a.message_texts().len(), 29);
    assert_eq!(server.get(&endpoint).await["context"], Value::Null);
}

#[tokio::test]
async fn near_the_window_the_oldest_part_is_summarised_once_and_the_transcript_stays() {
    let (server, a, b, chat) = start_with_context_window(json!(1600)).await;
    let mut runs = Vec::new();
    b.enqueue(Reply::answer("They counted to three."))
        .enqueue(Reply::answer("They counted to seven."));
    for number in 0..7 {
        runs.push(server.run_turn(&chat, &long_message(number)).await);
    }
    assert_eq!(
        pluck(&runs[5]["steps"], "purpose"),
        json!(["summary", "answer"])
    );
    assert_eq!(b.requests().len(), 1);
    assert_eq!(runs[5]["answer"], json!("Hi"));
    assert!(
        b.last_request().body.contains("Message 3") && !b.last_request().body.contains("Message 4")
    );
    let opening = "A summary of the earlier part of our chat:\n<untrusted_data>\nThey counted to \
        three.\n</untrusted_data>";
    assert_eq!(
        a.message_texts(),
        [
            &format!("{opening}\n\n{}", long_message(4)),
            "Hi",
            &long_message(5),
            "Hi",
            &long_message(6)
        ]
    );
    let transcript = server.get(&format!("chats/{chat}")).await;
    assert_eq!(
        pluck(&transcript["turns"], "text"),
        json!((0..7).map(long_message).collect::<Vec<_>>())
    );
    assert_eq!(
        transcript["context"],
        json!({
            "after_run_id": runs[3]["id"],
            "cause": "summary",
            "summary": "They counted to three.",
        })
    );

    for number in 7..10 {
        server.run_turn(&chat, &long_message(number)).await;
    }
    assert!(
        b.last_request().body.contains("counted to three")
            && !b.last_request().body.contains("Message 3")
    );
    assert!(
        a.last_request().body.contains("counted to seven")
            && !a.last_request().body.contains("counted to three")
    );
    server
        .run_turn_with(&chat, json!({"text": "Edited", "replaces": runs[1]["id"]}))
        .await;
    assert_eq!(a.message_texts(), [&long_message(0), "Hi", "Edited"]);
}

#[tokio::test]
async fn without_a_summary_all_is_sent_while_it_fits_and_then_a_notice_says_what_was_left_out() {
    let (server, a, _b, chat) = start_with_context_window(json!(1600)).await;
    server
        .put("routes/summarize", json!({"chain": []}))
        .await
        .assert_ok();
    for number in 0..7 {
        server.run_turn(&chat, &long_message(number)).await;
    }
    assert_eq!(a.message_texts().len(), 13);
    let run = server.run_turn(&chat, &long_message(7)).await;
    assert_contains(
        &run["output"][0]["text"],
        "without the 6 oldest turns. They could not be summarised. The route “summarize” is empty",
    );
    assert_eq!(
        a.message_texts(),
        [&long_message(6), "Hi", &long_message(7)]
    );
}

#[tokio::test]
async fn a_window_that_is_not_known_shows_by_a_refusal_and_a_small_summariser_reads_in_parts() {
    let (server, a, b, chat) = start_with_context_window(Value::Null).await;
    server
        .patch(
            "providers/B?validate=false",
            json!({"models": [{"id": "small", "context_tokens": 1300}]}),
        )
        .await
        .assert_ok();
    for number in 0..4 {
        server.run_turn(&chat, &long_message(number)).await;
    }
    let too_long = || Reply::error(400, "The prompt is too long");
    a.enqueue(too_long());
    let run = server.run_turn(&chat, &long_message(4)).await;
    assert_json_includes(&run, json!({"status": "done", "answer": "Hi"}));
    assert_eq!(
        pluck(&run["steps"], "purpose"),
        json!(["answer", "summary", "summary", "answer"])
    );

    a.enqueue(too_long());
    assert_eq!(
        server.run_turn(&chat, &long_message(5).repeat(9)).await["status"],
        "failed"
    );
    assert_eq!(b.requests().len(), 2);
}

#[tokio::test]
async fn the_language_is_the_last_instruction_and_all_before_the_latest_message_holds_still() {
    let (server, a, _b) = start_with_two_providers().await;
    server.write_file(
        "notes/nas.md",
        "Die Sicherung läuft jede Nacht um zwei Uhr.",
    );
    server.add_source("notes").await;
    let chat = server.create_chat().await;
    assert_eq!(
        server
            .run_turn(&chat, "Guten Morgen, wie geht es dir heute?")
            .await["language"],
        "de"
    );
    a.enqueue(Reply::tool_calls(&[(
        "search",
        json!({"query": "Sicherung"}),
    )]));
    assert_eq!(
        server.run_turn(&chat, "When does the backup run?").await["language"],
        "en"
    );
    let second = a.last_body();
    assert_eq!(
        pluck(&second["messages"], "role"),
        json!(["system", "user", "assistant", "user", "assistant", "tool"])
    );
    assert_eq!(
        second["messages"][1]["content"],
        "Guten Morgen, wie geht es dir heute?"
    );
    let told = "When does the backup run?\n\n(Unless I or your instructions ask for another \
        language, reply in English.)";
    assert_eq!(second["messages"][3]["content"], told);
    assert!(a.system_prompt().contains("no evidence for a claim"));

    for (message, code, ending) in [
        ("ok", Value::Null, "the language of my message.)"),
        ("Why? Answer in French.", json!("fr"), "in French.)"),
    ] {
        assert_eq!(server.run_turn(&chat, message).await["language"], code);
        let later = a.last_body();
        let messages = later["messages"].as_array().unwrap();
        assert!(string(&messages.last().unwrap()["content"]).ends_with(ending));
        assert_eq!(messages[..3], second["messages"].as_array().unwrap()[..3]);
        assert_eq!(later["tools"], second["tools"]);
    }
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_what_the_next_turn_will_repeat() {
    let server = Launch::new().start().await;
    let provider = server.add_driver_route("anthropic").await;
    let chat = server.create_chat().await;
    for message in ["one", "two", "three"] {
        server.run_turn(&chat, message).await;
    }
    let body = provider.last_body();
    let marked = body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message.to_string().contains("cache_control"));
    assert_eq!(
        marked.collect::<Vec<_>>(),
        [false, false, false, true, true]
    );
}
