//! Tests that bad input gets an error that names the cause and the field, and changes nothing.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn bad_messages_are_refused_and_the_largest_good_one_is_taken() {
    let (server, _a, _b) = start_with_two_providers().await;
    let chat = server.create_chat().await;
    let path = format!("chats/{chat}/messages");
    let mebibyte = "é".repeat(1 << 19);
    for (body, status, field, words) in [
        (r#"{"text": "a""#.to_owned(), 400, None, "line 1 column 12"),
        ("[".repeat(100_000), 400, None, "nested too deeply"),
        ("[]".to_owned(), 422, None, "JSON object"),
        (String::new(), 422, Some("text"), "is missing"),
        (
            r#"{"text": 7}"#.to_owned(),
            422,
            Some("text"),
            "must be a string",
        ),
        (r#"{"text": " \n"}"#.to_owned(), 422, Some("text"), "empty"),
        (
            r#"{"text": "a", "agnet": "b"}"#.to_owned(),
            422,
            Some("agnet"),
            "no field",
        ),
        (
            json!({"text": mebibyte.clone() + "!"}).to_string(),
            413,
            Some("text"),
            "1 MiB",
        ),
        (" ".repeat((8 << 20) + 1), 413, None, "8 MiB"),
    ] {
        Response::fetch(server.request("POST", &path).body(body))
            .await
            .assert_refused(status, field, words);
    }
    assert_eq!(server.get("runs").await["items"], json!([]));
    assert_eq!(server.run_turn(&chat, &mebibyte).await["status"], "done");
}

#[tokio::test]
async fn bad_objects_name_their_field() {
    let (server, a, _b) = start_with_two_providers().await;
    let state = async || {
        [
            server.get("providers").await,
            server.get("agents").await,
            server.get("chats").await,
            server.get("keys").await,
        ]
    };
    let before = state().await;
    let provider = |field: &str, value| {
        let mut body = a.config("C");
        body[field] = value;
        ("providers", body)
    };
    for ((endpoint, body), status, field, words) in [
        (provider("name", json!("a")), 409, "name", "taken"),
        (provider("name", json!("")), 422, "name", "Enter a name"),
        (
            provider("driver", json!("telnet")),
            422,
            "driver",
            "`openaicompat`",
        ),
        (
            provider("base_url", json!("localhost:8080")),
            422,
            "base_url",
            "http://",
        ),
        (provider("models", json!([])), 422, "models", "at least one"),
        (
            provider("models", json!([{}])),
            422,
            "models[0].id",
            "missing",
        ),
        (
            provider("models", json!([{"id": "m", "price": 1}])),
            422,
            "models[0].price",
            "no field",
        ),
        (
            provider("models", json!([{"id": "m", "input_usd_per_mtok": -1}])),
            422,
            "models[0].input_usd_per_mtok",
            "0 to",
        ),
        (
            provider("models", json!([{"id": "m", "input_usd_per_mtok": 1e40}])),
            422,
            "models[0].input_usd_per_mtok",
            "dollars",
        ),
        (
            ("agents", json!({"name": "Auto", "route": "default"})),
            422,
            "name",
            "reserved",
        ),
        (
            ("agents", json!({"name": "N", "route": "nonesuch"})),
            422,
            "route",
            "no route “nonesuch”",
        ),
        (
            (
                "agents",
                json!({"name": "N", "route": "default", "tools": "all"}),
            ),
            422,
            "tools",
            "a list",
        ),
        (
            ("routes", json!({"name": "DEFAULT", "chain": []})),
            409,
            "name",
            "taken",
        ),
        (
            ("chats", json!({"agent": "Nobody"})),
            422,
            "agent",
            "no agent “Nobody”",
        ),
        (
            ("chats", json!({"title": "t".repeat(201)})),
            422,
            "title",
            "200",
        ),
        (
            ("keys", json!({"name": "k", "scopes": ["root"]})),
            422,
            "scopes[0]",
            "`metrics`",
        ),
    ] {
        server
            .post(endpoint, body)
            .await
            .assert_refused(status, Some(field), words);
    }
    assert_eq!(state().await, before);
    assert!(a.requests().is_empty());
}

#[tokio::test]
async fn bad_paths_and_queries_get_the_same_form_of_error() {
    let server = Launch::new().start().await;
    for (method, endpoint, status, field, words) in [
        ("GET", "runs?limit=201", 422, Some("limit"), "1 to 200"),
        ("GET", "runs?limit=many", 422, Some("limit"), "not a valid"),
        ("GET", "runs?status=fine", 422, Some("status"), "`done`"),
        ("GET", "runs?cursor=x", 422, Some("cursor"), "earlier page"),
        ("GET", "chats?cursor=x", 422, Some("cursor"), "earlier page"),
        ("GET", "runs/7", 404, None, "valid id"),
        ("GET", "agents/a%00b", 422, None, "NUL"),
        ("GET", "nonesuch", 404, None, "no such endpoint"),
        ("DELETE", "runs", 405, None, "method"),
    ] {
        Response::fetch(server.request(method, endpoint))
            .await
            .assert_refused(status, field, words);
    }
}
