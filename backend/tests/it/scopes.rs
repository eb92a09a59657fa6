//! What a key reaches within the endpoints that its scope admits it to. `endpoints.rs` walks the endpoints themselves.

use serde_json::{Value, json};
use waypost_api::Command;

use crate::support::*;

async fn key_with(server: &Server, scopes: &[&str]) -> String {
    server
        .key(json!({"name": scopes.join(" "), "scopes": scopes}))
        .await
        .0
}

async fn say(server: &Server, key: &str, chat: &str, text: &str) -> Response {
    server
        .send_with(
            key,
            "POST",
            &format!("chats/{chat}/messages"),
            json!({"text": text}),
        )
        .await
}

async fn read(server: &Server, key: &str, endpoint: &str) -> Response {
    server.send_with(key, "GET", endpoint, Value::Null).await
}

#[tokio::test]
async fn a_key_calls_models_and_nothing_else_by_default() {
    let (server, a, _b) = pair().await;
    let _embedder = server.add_embedder("E").await;
    let made = server.post("keys", json!({"name": "App"})).await.ok();
    let key = string(&made["key"]);
    assert_eq!(
        server.get("keys").await["items"][0]["scopes"],
        json!(["gateway"])
    );

    server.call_with(key, json!({})).await.ok();
    server
        .call_with(key, json!({"model": "agent/General"}))
        .await
        .refused(403, None, "“chat” scope");
    assert_eq!(a.asked().len(), 1);
    let models = Response::to(server.anonymous("GET", "/v1/models").bearer_auth(key))
        .await
        .ok();
    assert_eq!(
        each(&models["data"], "id"),
        json!(["default", "embedding", "summarize"])
    );
    let agent = Response::to(
        server
            .anonymous("GET", "/v1/models/agent/General")
            .bearer_auth(key),
    )
    .await;
    assert_eq!(agent.status, 404);
}

#[tokio::test]
async fn each_command_admits_only_the_scopes_that_it_is_for() {
    let (server, _a, _b) = pair().await;
    let chat = server.chat().await;
    for scope in ["gateway", "chat", "decide", "search", "metrics", "admin"] {
        let key = key_with(&server, &[scope]).await;
        for command in Command::ALL {
            let is_admitted = match command {
                Command::Approve | Command::Deny => scope == "admin",
                _ => ["chat", "admin"].contains(&scope),
            };
            let status = say(&server, &key, &chat, &format!("/{command}"))
                .await
                .status;
            assert_eq!(
                status,
                if is_admitted { 202 } else { 403 },
                "/{command} with {scope}"
            );
            let is_engaged = scope == "admin" && *command == Command::Stop;
            assert_eq!(
                server.get("kill-switch").await["engaged"],
                is_engaged,
                "/{command} with {scope}"
            );
        }
    }
}

#[tokio::test]
async fn a_chat_key_reads_only_the_receipt_of_another_key_s_call() {
    let (server, a, _b) = pair().await;
    let (storing, _) = server
        .key(json!({"name": "Storing", "store_content": true}))
        .await;
    let other = key_with(&server, &["chat"]).await;
    a.then(Reply::error(500, "A private error"));
    let messages = json!([{"role": "user", "content": "A private question"}]);
    let call = server
        .call_with(&storing, json!({"messages": messages}))
        .await;
    let run = format!("runs/{}", call.header("x-waypost-run"));

    assert_eq!(
        read(&server, &storing, &format!("{run}/request"))
            .await
            .ok()["messages"],
        messages
    );
    assert_eq!(read(&server, &storing, &run).await.ok()["answer"], "Hi");
    assert_eq!(
        read(&server, &other, &format!("{run}/request"))
            .await
            .status,
        404
    );
    assert_has(
        &read(&server, &other, &run).await.ok(),
        json!({"cost_usd": 0.0014, "answer": "", "has_request": false}),
    );
    for endpoint in [run.as_str(), &format!("{run}/events"), "runs", "spend/runs"] {
        let seen = read(&server, &other, endpoint).await.text;
        assert!(
            seen.contains("0.0014") && !seen.contains("private") && !seen.contains("\"Hi\""),
            "{endpoint}: {seen}"
        );
    }
}

#[tokio::test]
async fn a_chat_key_neither_sees_nor_steers_a_mission() {
    let (server, a, _b) = pair().await;
    let _counter = server.add_counter().await;
    let key = key_with(&server, &["chat"]).await;
    let chat = server.chat().await;
    a.then(plans(&["Write"])).then(Reply::writes("one"));
    let mission = server.begin(json!({})).await;
    assert_eq!(server.rested(&mission).await["status"], "waiting");

    for list in ["runs", "runs?kind=mission", "spend/runs"] {
        assert_eq!(
            read(&server, &key, list).await.ok()["items"],
            json!([]),
            "{list}"
        );
    }
    let run = format!(
        "runs/{}",
        string(&server.get("runs?kind=mission").await["items"][0]["id"])
    );
    for (method, endpoint) in [
        ("GET", run.clone()),
        ("GET", format!("{run}/events")),
        ("POST", format!("{run}/stop")),
    ] {
        assert_eq!(
            server
                .send_with(&key, method, &endpoint, json!({}))
                .await
                .status,
            404,
            "{endpoint}"
        );
    }
    say(&server, &key, &chat, "/deny 1 Write something else")
        .await
        .refused(403, None, "a login");
    assert_eq!(
        server.get(&mission).await["approvals"][0]["status"],
        "waiting"
    );

    let _under_way = a.then_live();
    server.answer(&mission, json!({"approve": true})).await;
    eventually(async || (a.asked().len() == 3).then_some(())).await;
    let stop = say(&server, &key, &chat, "/stop").await.ok();
    assert_says(
        &server.ended(string(&stop["run_id"])).await["answer"],
        "Nothing of yours",
    );
    assert_eq!(server.get(&mission).await["status"], "running");
}

#[tokio::test]
async fn an_agent_reads_a_restricted_source_only_for_a_key_that_may_search() {
    let (server, a, _b) = pair().await;
    for (name, members, text) in [
        ("Open", json!(null), "Boiler: open words"),
        ("Closed", json!([]), "Boiler: closed words"),
    ] {
        server
            .post("sources", json!({"name": name, "members": members}))
            .await
            .ok();
        server
            .upload("PUT", &format!("sources/{name}/files?path=a.md"), text)
            .await
            .ok();
    }
    for (scopes, reads_closed) in [(&["chat"][..], false), (&["chat", "search"], true)] {
        let key = key_with(&server, scopes).await;
        a.then(Reply::calls(&[
            ("search", json!({"query": "boiler"})),
            ("read", json!({"source": "Closed", "path": "a.md"})),
        ]));
        server
            .call_with(&key, json!({"model": "agent/General"}))
            .await
            .ok();
        let shown = a.results().concat();
        assert!(shown.contains("open words"), "{shown}");
        assert_eq!(
            shown.contains("closed words"),
            reads_closed,
            "{scopes:?}: {shown}"
        );
    }
}

#[tokio::test]
async fn a_key_reads_the_text_of_only_its_own_decisions() {
    let server = Launch::new().start().await;
    let decider = server.add_decider().await;
    let (asking, _) = server
        .key(json!({"name": "Asking", "scopes": ["decide"], "store_content": true}))
        .await;
    let other = key_with(&server, &["decide"]).await;
    decider.then(Reply::nouls([("safe", 0.9)]));
    let questions = json!({"safe": {"type": "noul", "instructions": "Is the secret safe?"}});
    let request = server
        .anonymous("POST", "/v1/systemone")
        .bearer_auth(&asking);
    Response::to(request.json(&json!({"state": "A secret command", "questions": questions})))
        .await
        .ok();

    for (key, reads_text) in [(&asking[..], true), (TOKEN, true), (&other, false)] {
        let list = read(&server, key, "decisions").await.ok();
        let one = read(
            &server,
            key,
            &format!("decisions/{}", string(&list["items"][0]["id"])),
        )
        .await
        .ok();
        for shown in [list, one] {
            assert_eq!(
                shown.to_string().matches("secret").count(),
                if reads_text { 2 } else { 0 },
                "{shown}"
            );
        }
    }
}
