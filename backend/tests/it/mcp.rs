//! MCP servers: the official filesystem one, and scripted ones on both transports.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn scripted(fields: Value) -> Value {
    let (command, script) = (
        format!("{ROOT}/../target/tools/python/bin/python"),
        format!("{ROOT}/tests/it/mcp_server.py"),
    );
    with(
        json!({"name": "test", "command": command, "args": [script], "read_only": ["environment", "hang", "crash"]}),
        fields,
    )
}

async fn connected(server: &Server, name: &str) {
    eventually(async || {
        (server.get(&format!("mcp-servers/{name}")).await["connected"] == true).then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_official_filesystem_server_reads_and_cannot_be_made_to_write() {
    let (server, a, _b) = pair().await;
    let file = server.write("shared/a.txt", "Forty-two");
    let program = format!(
        "{ROOT}/../frontend/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
    );
    let settings = json!({"name": "files", "command": "node", "args": [program, file.parent()]});
    let added = server.post("mcp-servers", settings).await.ok();
    let hint = |name: &str| {
        added["tools"]
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap()["read_only_hint"]
            .clone()
    };
    assert_eq!([hint("read_text_file"), hint("write_file")], [true, false]);
    server.ask().await;
    assert!(a.offered().is_empty(), "a hint permits nothing");

    server
        .patch("mcp-servers/files", json!({"read_only": ["typo"]}))
        .await
        .refused(422, Some("read_only"), "typo");
    server
        .patch(
            "mcp-servers/files",
            json!({"read_only": ["read_text_file"]}),
        )
        .await
        .ok();
    server
        .patch(
            "agents/General",
            json!({"tools": ["files__read_text_file", "files__write_file"]}),
        )
        .await
        .ok();
    let server = server.stop().start().await;
    connected(&server, "files").await;
    let write = json!({"path": file, "content": "Changed"});
    let calls = [
        ("files__read_text_file", json!({"path": file})),
        (
            "files__read_text_file",
            json!({"path": server.launch.path("log")}),
        ),
        ("files__write_file", write.clone()),
        ("write_file", write),
    ];
    assert_each_says(
        &server.use_tools(&a, "Look", &calls).await,
        &["Forty-two", "Error: ", "no tool", "no tool"],
    );
    assert_eq!(
        (a.offered(), std::fs::read_to_string(&file).unwrap()),
        (
            vec!["files__read_text_file".to_owned()],
            "Forty-two".to_owned()
        )
    );

    server
        .post("checks", json!({"name": "Memory", "kind": "memory"}))
        .await
        .ok();
    server.delete("mcp-servers/files").await.ok();
    server.ask().await;
    assert!(a.offered().is_empty());
}

#[tokio::test]
async fn a_program_gets_only_its_own_variables_and_their_secrets_come_back_scrubbed() {
    let (server, a, _b) = pair().await;
    server
        .put("secrets/token", json!({"value": "very-secret-token"}))
        .await
        .ok();
    let mut settings = scripted(json!({"env": {"MODE": "file:///plain", "TOKEN": "store:token"}}));
    for (fields, field, cause) in [
        (
            json!({"args": [settings["args"][0], "--fail"]}),
            "command",
            "It said: The token [secret] is wrong",
        ),
        (
            json!({"command": "no-such-program --flag"}),
            "command",
            "no program",
        ),
        (
            json!({"env": {"A": "env:WAYPOST_ADMIN_TOKEN"}}),
            "env",
            "own variables",
        ),
        (json!({"name": "my server"}), "name", "A to Z"),
    ] {
        server
            .post("mcp-servers", with(settings.clone(), fields))
            .await
            .refused(422, Some(field), cause);
    }
    assert_eq!(server.get("mcp-servers").await["items"], json!([]));
    settings["read_only"] = json!(["environment"]);
    server.post("mcp-servers", settings).await.ok();
    let results = server
        .use_tools(&a, "Look", &[("test__environment", json!({}))])
        .await;
    assert_each_says(
        &results,
        &["\n{\"MODE\": \"file:///plain\", \"TOKEN\": \"[secret]\"}\n"],
    );
    server
        .delete("secrets/token")
        .await
        .refused(409, None, "the MCP server “test”");
}

#[tokio::test]
async fn a_server_that_hangs_or_dies_fails_one_call_and_is_started_again() {
    let (server, a, _b) = pair().await;
    server
        .post("mcp-servers", scripted(json!({"timeout_seconds": 1})))
        .await
        .ok();
    assert_each_says(
        &server
            .use_tools(&a, "Look", &[("test__hang", json!({}))])
            .await,
        &["did not answer within 1 s"],
    );
    server
        .patch("mcp-servers/test", json!({"timeout_seconds": 600}))
        .await
        .ok();
    connected(&server, "test").await;
    assert_each_says(
        &server
            .use_tools(&a, "Look", &[("test__crash", json!({}))])
            .await,
        &["did not answer"],
    );
    connected(&server, "test").await;

    a.then(Reply::calls(&[("test__hang", json!({}))]));
    let run = server.send(&server.chat().await, "Look").await;
    eventually(async || {
        (server.get(&format!("runs/{run}")).await["steps"][0]["status"] == "done").then_some(())
    })
    .await;
    assert_eq!(
        server
            .post(&format!("runs/{run}/stop"), json!({}))
            .await
            .ok()["status"],
        "stopped"
    );
}

#[tokio::test]
async fn a_server_over_http_gets_its_key_and_once_gone_is_no_longer_offered() {
    let (server, a, _b) = pair().await;
    static IS_GONE: AtomicBool = AtomicBool::new(false);
    let answer = async |headers: HeaderMap, Json(request): Json<Value>| {
        let result = match request["method"].as_str().unwrap() {
            _ if IS_GONE.load(Ordering::Relaxed) => return StatusCode::BAD_GATEWAY.into_response(),
            _ if headers
                .get("authorization")
                .is_none_or(|key| key != "Bearer the-key") =>
            {
                return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")])
                    .into_response();
            }
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}})
            }
            "tools/list" => {
                json!({"tools": [{"name": "wiki.find", "inputSchema": {"type": "object"}}]})
            }
            "tools/call" => {
                json!({"content": [{"type": "text", "text": request["params"].to_string()}]})
            }
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        let event = format!(
            "data: {}\n\n",
            json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
        );
        ([("content-type", "text/event-stream")], event).into_response()
    };
    let site = Site::start(Router::new().route("/mcp", post(answer))).await;
    let settings =
        json!({"name": "wiki", "url": format!("{}/mcp", site.url), "read_only": ["wiki.find"]});
    server
        .post("mcp-servers", settings.clone())
        .await
        .refused(422, Some("url"), "valid key");
    server
        .put("secrets/wiki", json!({"value": "the-key"}))
        .await
        .ok();
    server
        .post(
            "mcp-servers",
            with(settings, json!({"credential_ref": "store:wiki"})),
        )
        .await
        .ok();
    let call = [("wiki__wiki_find", json!({"for": "owls"}))];
    assert_each_says(
        &server.use_tools(&a, "Look", &call).await,
        &[r#"{"for":"owls"}"#],
    );

    IS_GONE.store(true, Ordering::Relaxed);
    assert_each_says(
        &server.use_tools(&a, "Look", &call).await,
        &["did not answer: HTTP 502"],
    );
    assert_eq!(
        (server.ask().await["answer"].clone(), a.offered()),
        (json!("Hi"), vec![])
    );
}

#[tokio::test]
async fn a_configuration_file_names_only_tools_that_a_saved_server_has() {
    let server = Launch::new().start().await;
    server.post("mcp-servers", scripted(json!({}))).await.ok();
    let apply = async |tool: &str| {
        let agent =
            "[[agent]]\nname = 'X'\nroute = 'default'\ntools = ['test__hang', 'later__read']";
        server
            .upload(
                "PUT",
                "configuration",
                format!("{agent}\napproval_allowlist = ['{tool}']"),
            )
            .await
    };
    let field = Some("agent[0].approval_allowlist[0]");
    apply("test__crush")
        .await
        .refused(422, field, "Line 5: There is no tool “test__crush”");
    apply("test__crash").await.ok();
    // What the agent has already does not stand in the way of its own export.
    server
        .patch("agents/X", json!({"approval_allowlist": ["test__crush"]}))
        .await
        .ok();
    apply("test__crush").await.ok();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_program_cannot_reach_waypost_s_data_or_secrets_unless_it_is_let_out() {
    let launch = Launch::new();
    std::fs::write(launch.path("secrets/key"), "sk-file").unwrap();
    std::fs::write(launch.path("token"), TOKEN).unwrap();
    let token_file = launch.path("token").display().to_string();
    let (server, a, _b) = pair_with(launch.with("WAYPOST_ADMIN_TOKEN_FILE", &token_file)).await;
    server
        .patch("tools/settings", json!({"max_calls": 10}))
        .await
        .ok();
    let args = json!([format!("{ROOT}/tests/it/mcp_server.py"), "--reach"]);
    server
        .post(
            "mcp-servers",
            scripted(json!({"args": args, "read_only": ["reach"]})),
        )
        .await
        .ok();

    let path = |name: &str| server.launch.path(name).display().to_string();
    let own = [
        path("data/secret.key"),
        path("data/socket/.s.PGSQL.5432"),
        path("secrets/key"),
        token_file,
        format!("/proc/{}/environ", server.pid()),
        format!("/proc/{}/root{}", server.pid(), path("data/secret.key")),
    ];
    let calls = own.map(|path| ("test__reach", json!({"path": path})));
    assert_each_says(&server.use_tools(&a, "Look", &calls).await, &["hidden"; 6]);
    let other_file = [(
        "test__reach",
        json!({"path": server.write("shared/a.txt", "Forty-two")}),
    )];
    assert_each_says(
        &server.use_tools(&a, "Look", &other_file).await,
        &["reached"],
    );
    assert_eq!(server.get("mcp-sandbox").await["problem"], Value::Null);

    // In place of the data folder it has one of its own, which is kept.
    server.write("data/mcp/test/memory.json", "{}");
    let own_file = [("test__reach", json!({"path": path("data/memory.json")}))];
    assert_each_says(&server.use_tools(&a, "Look", &own_file).await, &["reached"]);

    server
        .patch("mcp-servers/test", json!({"sandbox": false}))
        .await
        .ok();
    assert_each_says(&server.use_tools(&a, "Look", &calls).await, &["reached"; 6]);
}

#[tokio::test]
async fn a_new_address_or_command_takes_back_marks_and_approved_writes() {
    let (server, a, _b) = pair().await;
    server.post("mcp-servers", scripted(json!({}))).await.ok();
    let old_log = server.add_counter().await;
    server
        .patch(
            "agents/General",
            json!({"approval_allowlist": ["test__crash", "log__append"]}),
        )
        .await
        .ok();
    let allowlist = async || server.get("agents/General").await["approval_allowlist"].clone();
    let marks_after = async |change: Value| {
        server.patch("mcp-servers/test", change).await.ok()["read_only"].clone()
    };

    assert_eq!(
        marks_after(json!({"env": {"MODE": "quiet"}})).await,
        json!(["environment", "hang", "crash"])
    );
    assert_eq!(allowlist().await, json!(["test__crash", "log__append"]));
    let script = format!("{ROOT}/tests/it/mcp_server.py");
    assert_eq!(
        marks_after(json!({"args": [script, "--other"]})).await,
        json!([])
    );
    assert_eq!(allowlist().await, json!(["log__append"]));
    assert_eq!(
        marks_after(json!({"args": [script], "read_only": ["hang"]})).await,
        json!(["hang"])
    );

    // A single call that was approved for the old address, and has not been sent yet, is asked about again.
    server
        .patch("agents/General", json!({"approval_allowlist": []}))
        .await
        .ok();
    a.then(plans(&["Write"])).then(Reply::writes("one"));
    let mission = server.begin(json!({})).await;
    let approval = server.rested(&mission).await["approvals"][0]["id"].clone();
    server.act(&mission, "pause").await.ok();
    server
        .put(&format!("approvals/{approval}"), json!({"approve": true}))
        .await
        .ok();
    let url = format!(
        "{}?other",
        string(&server.get("mcp-servers/log").await["url"])
    );
    server
        .patch("mcp-servers/log", json!({"url": url}))
        .await
        .ok();
    server.act(&mission, "resume").await.ok();
    assert_says(
        &server.rested(&mission).await["approvals"][0]["why"],
        "was replaced",
    );
    assert_eq!(old_log.written(), [""; 0]);

    server
        .patch(
            "agents/General",
            json!({"approval_allowlist": ["log__append"]}),
        )
        .await
        .ok();
    server.delete("mcp-servers/log").await.ok();
    assert_eq!(allowlist().await, json!([]));
}
