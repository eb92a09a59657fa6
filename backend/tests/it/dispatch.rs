//! Tests which agent Auto chooses for a message, and what it learns from corrections.

use serde_json::{Value, json};

use crate::support::*;

/// Starts a server whose enabled agents are, in name order, cars, General and Pets. Provider A
/// answers, and provider B chooses the agent.
async fn start_with_three_agents() -> (Server, MockProvider, MockProvider) {
    let (server, a, b) = start_with_two_providers().await;
    server
        .put(
            "routes/summarize",
            json!({"chain": [{"provider": "B", "model": "small"}]}),
        )
        .await
        .assert_ok();
    server
        .patch("agents/Research", json!({"enabled": false}))
        .await
        .assert_ok();
    for (name, description) in [("Pets", "Animals at\nhome"), ("cars", "Repairs")] {
        server
            .post(
                "agents",
                json!({"name": name, "description": description, "route": "default"}),
            )
            .await
            .assert_ok();
    }
    server.raise_classifier_timeouts().await;
    (server, a, b)
}

/// Describes a dispatch by its agent and its method, such as "Pets by model".
fn describe_dispatch(dispatch: &Value) -> String {
    format!(
        "{} by {}",
        string(&dispatch["agent"]),
        string(&dispatch["method"])
    )
}

async fn try_dispatch(server: &Server, text: &str) -> String {
    describe_dispatch(
        &server
            .post("dispatch", json!({"text": text}))
            .await
            .assert_ok(),
    )
}

#[tokio::test]
async fn the_first_message_chooses_by_number_and_anything_else_gives_the_default() {
    let (server, a, b) = start_with_three_agents().await;
    let chat = server.create_chat_with(json!({"agent": "auto"})).await;
    assert_contains(
        &server.run_turn(&chat, "/status").await["answer"],
        "**Agent:** auto",
    );
    b.enqueue(Reply::answer("3. Pets"));
    let run = server.run_turn(&chat, "My cat limps").await;
    let steps = json!([{"purpose": "dispatch", "route": "summarize"}, {"purpose": "answer"}]);
    assert_json_includes(
        &run,
        json!({
            "agent": "Pets",
            "route": "default",
            "dispatch": {"method": "model"},
            "answer": "Hi",
            "steps": steps,
        }),
    );
    assert!(b.system_prompt().contains(
        "\n1. cars: Repairs\n2. General: Everyday questions, writing and code\n3. Pets: \
             Animals at home\n"
    ));
    assert_json_includes(
        &server.run_turn(&chat, "And my car?").await,
        json!({"agent": "Pets", "dispatch": null}),
    );
    assert_json_includes(
        &server
            .patch(&format!("chats/{chat}"), json!({"title": "Cat"}))
            .await
            .assert_ok(),
        json!({"agent": "Pets", "auto": true}),
    );
    b.enqueue(Reply::answer("1"));
    assert_eq!(
        server
            .run_turn_with(
                &chat,
                json!({"text": "My car limps", "replaces": run["id"]})
            )
            .await["agent"],
        "cars"
    );
    let command = json!({"text": "/cost", "replaces": run["id"]});
    server
        .post(&format!("chats/{chat}/messages"), command)
        .await
        .assert_refused(422, Some("replaces"), "as a new one");
    server.run_turn(&chat, "/new").await;
    for reply in [
        Reply::answer("4"),
        Reply::answer("Agent 3"),
        Reply::error(500, "Down"),
    ] {
        b.enqueue(reply);
        assert_eq!(
            try_dispatch(&server, "My cat limps").await,
            "General by fallback"
        );
    }

    server
        .put(
            "routes/classify",
            json!({"chain": [{"provider": "B", "model": "large"}]}),
        )
        .await
        .assert_ok();
    server
        .patch("settings", json!({"classify_seconds": 0.2}))
        .await
        .assert_ok();
    let _silent = b.enqueue_live();
    let run = server.run_turn(&chat, "And my car?").await;
    assert_json_includes(
        &run,
        json!({
            "agent": "General",
            "answer": "Hi",
            "steps": [{"route": "classify", "status": "failed"}, {}],
        }),
    );
    assert_contains(&run["dispatch"]["reason"], "so it is the default");
    assert_eq!(a.requests().len(), 4);

    for name in ["Pets", "cars"] {
        server.delete(&format!("agents/{name}")).await.assert_ok();
    }
    let run = server.ask_agent("auto", "Hello").await;
    assert_json_includes(
        &run,
        json!({
            "agent": "General",
            "dispatch": {"method": "only"},
            "steps": [{"purpose": "answer"}],
        }),
    );
    server
        .post("dispatch", json!({"text": " "}))
        .await
        .assert_refused(422, Some("text"), "empty");
}

#[tokio::test]
async fn an_admin_s_correction_teaches_everyone_and_a_member_s_only_them() {
    let (server, _a, b) = start_with_three_agents().await;
    let (_site, embedded) = server.add_topic_embedder().await;
    let (member, _) = server.add_member("member").await;
    let for_member = async |text: &str| {
        describe_dispatch(
            &member
                .send("POST", "dispatch", json!({"text": text}))
                .await
                .assert_ok(),
        )
    };
    let chat = server.create_chat_with(json!({"agent": "auto"})).await;
    b.enqueue(Reply::answer("1"));
    let wrong = server.run_turn(&chat, "My kitten limps").await;
    let again = server
        .run_turn_with(
            &chat,
            json!({"text": "My kitten limps", "replaces": wrong["id"]}),
        )
        .await;
    assert_eq!(describe_dispatch(&again["dispatch"]), "cars by model");
    assert_eq!(embedded.lock().texts.len(), 0);
    let correct = |agent: &str, run: &Value| {
        json!({
            "text": "My kitten limps",
            "replaces": run["id"],
            "correct_agent": agent,
        })
    };
    let messages = format!("chats/{chat}/messages");
    server
        .post(&messages, correct("Research", &again))
        .await
        .assert_refused(409, Some("correct_agent"), "disabled");
    let slip = server
        .run_turn_with(&chat, correct("General", &again))
        .await;
    assert_eq!(
        describe_dispatch(&server.run_turn_with(&chat, correct("Pets", &slip)).await["dispatch"]),
        "Pets by corrected"
    );
    assert_eq!(server.run_turn(&chat, "More").await["agent"], "Pets");
    assert_eq!(
        pluck(&server.get("agents").await["items"], "examples"),
        json!([[], [], ["My kitten limps"], []])
    );

    assert_eq!(
        [
            try_dispatch(&server, "A sick feline").await,
            for_member("A sick feline").await
        ],
        ["Pets by examples"; 2]
    );
    assert_eq!(b.requests().len(), 1);
    assert_eq!(
        embedded
            .lock()
            .texts
            .iter()
            .filter(|text| text.contains("kitten"))
            .count(),
        1
    );
    b.enqueue(Reply::answer("2"));
    assert_eq!(
        try_dispatch(&server, "A poem about rain").await,
        "General by model"
    );

    let theirs = member
        .send("POST", "chats", json!({"agent": "auto", "title": "T"}))
        .await
        .assert_ok();
    let run = member
        .run_turn(string(&theirs["id"]), json!({"text": "My kitten limps"}))
        .await;
    assert_eq!(
        member
            .run_turn(string(&theirs["id"]), correct("cars", &run))
            .await["agent"],
        "cars"
    );
    assert_eq!(
        [
            try_dispatch(&server, "A sick feline").await,
            for_member("A sick feline").await
        ],
        ["Pets by examples", "cars by examples"]
    );
    assert_eq!(server.get("agents/cars").await["examples"], json!([]));
    let kept = member.get("corrections").await.assert_ok()["items"].clone();
    assert_json_includes(&kept, json!([{"agent": "cars", "text": "My kitten limps"}]));
    member
        .send(
            "DELETE",
            &format!("corrections/{}", string(&kept[0]["id"])),
            json!({}),
        )
        .await
        .assert_ok();
    assert_eq!(for_member("A sick feline").await, "Pets by examples");

    // Without vectors, a message with the same words as an example still matches it. For other
    // messages, the model is shown the example.
    embedded.lock().is_down = true;
    b.enqueue(Reply::answer("3"));
    assert_eq!(
        [
            try_dispatch(&server, " my KITTEN  limps").await,
            try_dispatch(&server, "A sick feline").await
        ],
        ["Pets by examples", "Pets by model"]
    );
    assert!(
        b.system_prompt()
            .contains("Animals at home\n   For example: \"My kitten limps\"")
    );
}
