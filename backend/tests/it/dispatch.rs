//! Which agent Auto chooses, and what it learns from corrections.

use serde_json::{Value, json};

use crate::support::*;

/// In name order: cars, General, Pets. A answers, and B dispatches.
async fn three() -> (Server, Provider, Provider) {
    let (server, a, b) = pair().await;
    server
        .put(
            "routes/summarize",
            json!({"chain": [{"provider": "B", "model": "small"}]}),
        )
        .await
        .ok();
    server
        .patch("agents/Research", json!({"enabled": false}))
        .await
        .ok();
    for (name, description) in [("Pets", "Animals at\nhome"), ("cars", "Repairs")] {
        server
            .post(
                "agents",
                json!({"name": name, "description": description, "route": "default"}),
            )
            .await
            .ok();
    }
    server.be_patient().await;
    (server, a, b)
}

/// The agent and the method.
fn outcome(dispatch: &Value) -> String {
    format!(
        "{} by {}",
        string(&dispatch["agent"]),
        string(&dispatch["method"])
    )
}

async fn tried(server: &Server, text: &str) -> String {
    outcome(&server.post("dispatch", json!({"text": text})).await.ok())
}

#[tokio::test]
async fn the_first_message_chooses_by_number_and_anything_else_gives_the_default() {
    let (server, a, b) = three().await;
    let chat = server.chat_with(json!({"agent": "auto"})).await;
    assert_says(
        &server.turn(&chat, "/status").await["answer"],
        "**Agent:** auto",
    );
    b.then(Reply::says("3. Pets"));
    let run = server.turn(&chat, "My cat limps").await;
    let steps = json!([{"purpose": "dispatch", "route": "summarize"}, {"purpose": "answer"}]);
    assert_has(
        &run,
        json!({"agent": "Pets", "route": "default", "dispatch": {"method": "model"}, "answer": "Hi", "steps": steps}),
    );
    assert!(
        b.system().contains(
            "\n1. cars: Repairs\n2. General: Everyday questions, writing and code\n3. Pets: Animals at home\n"
        )
    );
    assert_has(
        &server.turn(&chat, "And my car?").await,
        json!({"agent": "Pets", "dispatch": null}),
    );
    assert_has(
        &server
            .patch(&format!("chats/{chat}"), json!({"title": "Cat"}))
            .await
            .ok(),
        json!({"agent": "Pets", "auto": true}),
    );
    b.then(Reply::says("1"));
    assert_eq!(
        server
            .turn_with(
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
        .refused(422, Some("replaces"), "as a new one");
    server.turn(&chat, "/new").await;
    for reply in [
        Reply::says("4"),
        Reply::says("Agent 3"),
        Reply::error(500, "Down"),
    ] {
        b.then(reply);
        assert_eq!(tried(&server, "My cat limps").await, "General by fallback");
    }

    server
        .put(
            "routes/classify",
            json!({"chain": [{"provider": "B", "model": "large"}]}),
        )
        .await
        .ok();
    server
        .patch("settings", json!({"classify_seconds": 0.2}))
        .await
        .ok();
    let _silent = b.then_live();
    let run = server.turn(&chat, "And my car?").await;
    assert_has(
        &run,
        json!({"agent": "General", "answer": "Hi", "steps": [{"route": "classify", "status": "failed"}, {}]}),
    );
    assert_says(&run["dispatch"]["reason"], "so it is the default");
    assert_eq!(a.asked().len(), 4);

    for name in ["Pets", "cars"] {
        server.delete(&format!("agents/{name}")).await.ok();
    }
    let run = server.ask_agent("auto", "Hello").await;
    assert_has(
        &run,
        json!({"agent": "General", "dispatch": {"method": "only"}, "steps": [{"purpose": "answer"}]}),
    );
    server
        .post("dispatch", json!({"text": " "}))
        .await
        .refused(422, Some("text"), "empty");
}

#[tokio::test]
async fn an_admin_s_correction_teaches_everyone_and_a_member_s_only_them() {
    let (server, _a, b) = three().await;
    let ((_site, embedded), (member, _)) =
        (server.add_subjects().await, server.member("member").await);
    let for_member = async |text: &str| {
        outcome(
            &member
                .send("POST", "dispatch", json!({"text": text}))
                .await
                .ok(),
        )
    };
    let chat = server.chat_with(json!({"agent": "auto"})).await;
    b.then(Reply::says("1"));
    let wrong = server.turn(&chat, "My kitten limps").await;
    let again = server
        .turn_with(
            &chat,
            json!({"text": "My kitten limps", "replaces": wrong["id"]}),
        )
        .await;
    assert_eq!(
        (
            outcome(&again["dispatch"]).as_str(),
            embedded.lock().texts.len()
        ),
        ("cars by model", 0)
    );
    let correct = |agent: &str, run: &Value| json!({"text": "My kitten limps", "replaces": run["id"], "correct_agent": agent});
    let messages = format!("chats/{chat}/messages");
    server
        .post(&messages, correct("Research", &again))
        .await
        .refused(409, Some("correct_agent"), "disabled");
    let slip = server.turn_with(&chat, correct("General", &again)).await;
    assert_eq!(
        outcome(&server.turn_with(&chat, correct("Pets", &slip)).await["dispatch"]),
        "Pets by corrected"
    );
    assert_eq!(server.turn(&chat, "More").await["agent"], "Pets");
    assert_eq!(
        each(&server.get("agents").await["items"], "examples"),
        json!([[], [], ["My kitten limps"], []])
    );

    assert_eq!(
        [
            tried(&server, "A sick feline").await,
            for_member("A sick feline").await
        ],
        ["Pets by examples"; 2]
    );
    assert_eq!(b.asked().len(), 1);
    assert_eq!(
        embedded
            .lock()
            .texts
            .iter()
            .filter(|text| text.contains("kitten"))
            .count(),
        1
    );
    b.then(Reply::says("2"));
    assert_eq!(
        tried(&server, "A poem about rain").await,
        "General by model"
    );

    let theirs = member
        .send("POST", "chats", json!({"agent": "auto", "title": "T"}))
        .await
        .ok();
    let run = member
        .turn(string(&theirs["id"]), json!({"text": "My kitten limps"}))
        .await;
    assert_eq!(
        member
            .turn(string(&theirs["id"]), correct("cars", &run))
            .await["agent"],
        "cars"
    );
    assert_eq!(
        [
            tried(&server, "A sick feline").await,
            for_member("A sick feline").await
        ],
        ["Pets by examples", "cars by examples"]
    );
    assert_eq!(server.get("agents/cars").await["examples"], json!([]));
    let kept = member.get("corrections").await.ok()["items"].clone();
    assert_has(&kept, json!([{"agent": "cars", "text": "My kitten limps"}]));
    member
        .send(
            "DELETE",
            &format!("corrections/{}", string(&kept[0]["id"])),
            json!({}),
        )
        .await
        .ok();
    assert_eq!(for_member("A sick feline").await, "Pets by examples");

    // Without vectors, the same words still settle it, and the model is shown the example.
    embedded.lock().is_down = true;
    b.then(Reply::says("3"));
    assert_eq!(
        [
            tried(&server, " my KITTEN  limps").await,
            tried(&server, "A sick feline").await
        ],
        ["Pets by examples", "Pets by model"]
    );
    assert!(
        b.system()
            .contains("Animals at home\n   For example: \"My kitten limps\"")
    );
}
