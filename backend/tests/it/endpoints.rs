//! Walks every endpoint in the OpenAPI description.

use serde_json::{Value, json};

use crate::support::*;

async fn description(server: &Server) -> Value {
    Response::to(server.anonymous("GET", "/api/openapi.json"))
        .await
        .ok()
}

/// Methods with their paths.
async fn endpoints(server: &Server) -> Vec<(String, String)> {
    let description = description(server).await;
    let methods = |(path, methods): (&String, &Value)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| (method.to_uppercase(), path.clone()))
            .collect::<Vec<_>>()
    };
    description["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(methods)
        .collect()
}

/// Written out apart from the guard's own table, so that a change to either shows.
fn admitted(method: &str, path: &str) -> &'static [&'static str] {
    let under = |starts: &[&str]| {
        starts
            .iter()
            .any(|start| path.starts_with(&format!("/api/v1/{start}")))
    };
    match path {
        "/healthz" | "/readyz" => &[
            "nobody", "guessed", "member", "gateway", "chat", "decide", "search", "metrics",
            "admin",
        ],
        "/metrics" => &["metrics", "admin"],
        "/mcp" => &["member", "decide", "search", "admin"],
        "/v1/models" => &["member", "gateway", "chat", "decide", "admin"],
        _ if under(&["decisions/settings", "decisions/model"]) => &["admin"],
        _ if under(&["decide/", "decisions"])
            || path == "/v1/systemone"
            || (under(&["named-decisions"]) && method == "GET") =>
        {
            &["member", "decide", "admin"]
        }
        _ if path.starts_with("/v1/") => &["member", "gateway", "chat", "admin"],
        _ if under(&["keys", "me/", "missions", "approvals", "schedules"]) => &["member", "admin"],
        _ if under(&["search", "documents"]) => &["member", "search", "admin"],
        _ if under(&[
            "attachments",
            "memories",
            "chats",
            "choices",
            "runs",
            "spend",
            "corrections",
            "dispatch",
        ]) || (method, path) == ("GET", "/api/v1/kill-switch")
            || path == "/api/v1/me"
            || under(&["sent-messages"]) =>
        {
            &["member", "chat", "admin"]
        }
        _ => &["admin"],
    }
}

#[tokio::test]
async fn each_admits_only_those_it_is_for_among_strangers_members_and_scopes() {
    let server = Launch::new().start().await;
    let (member, _) = server.member("member").await;
    let mut keys = vec![("guessed", "wp_guessed".to_owned())];
    for scope in ["gateway", "chat", "decide", "search", "metrics", "admin"] {
        keys.push((
            scope,
            server
                .key(json!({"name": scope, "scopes": [scope]}))
                .await
                .0,
        ));
    }
    let endpoints = endpoints(&server).await;
    for known in [
        "/api/v1/runs/{id}/events",
        "/api/v1/members",
        "/metrics",
        "/v1/embeddings",
    ] {
        assert!(endpoints.iter().any(|(_, path)| path == known), "{known}");
    }
    let from_elsewhere = server
        .anonymous("POST", "/mcp")
        .bearer_auth(TOKEN)
        .header("origin", "http://elsewhere.test");
    assert_eq!(Response::to(from_elsewhere).await.status, 403);
    for (method, path) in endpoints
        .into_iter()
        .chain([("POST".to_owned(), "/mcp".to_owned())])
    {
        let target = path.replace(['{', '}'], "");
        let keyed = keys
            .iter()
            .map(|(who, key)| (*who, server.anonymous(&method, &target).bearer_auth(key)));
        let others = [
            ("nobody", server.anonymous(&method, &target)),
            ("member", member.request(&method, &target)),
        ];
        for (who, request) in others.into_iter().chain(keyed) {
            let status = Response::to(request).await.status;
            match who {
                _ if admitted(&method, &path).contains(&who) => {
                    assert!(
                        ![401, 403, 405, 500].contains(&status),
                        "{who}: {method} {path} gave {status}"
                    );
                }
                "nobody" | "guessed" => assert_eq!(status, 401, "{who}: {method} {path}"),
                _ => assert_eq!(status, 403, "{who}: {method} {path}"),
            }
        }
    }
}

#[tokio::test]
async fn no_id_of_one_member_s_gets_another_anywhere() {
    let (server, a, _b) = pair().await;
    let ((owner, _), (other, _)) = (server.member("owner").await, server.member("other").await);
    a.then(Reply::says("private answer"));
    let (chat, turn) = owner.ask("private question").await;
    let key = owner
        .send(
            "POST",
            "keys",
            json!({"name": "private key", "scopes": ["chat"], "store_content": true}),
        )
        .await
        .ok();
    let call = server
        .call_with(string(&key["key"]), json!({"user": "private call"}))
        .await;
    let (call, key) = (call.header("x-waypost-run"), string(&key["id"]));
    let memory = owner
        .send("POST", "memories", json!({"text": "private fact"}))
        .await
        .ok();
    let attachment = Response::to(
        owner
            .request("POST", "/api/v1/attachments?name=a")
            .body("private file"),
    )
    .await
    .ok();
    owner
        .turn(
            &chat,
            json!({"text": "private example", "correct_agent": "General"}),
        )
        .await;
    let _jev = server.add_decider().await;
    let decision = owner
        .send("POST", "decide/gate", json!({"state": "private command"}))
        .await
        .ok();
    let bot = server.add_bot("telegram").await;
    bot.say(
        8,
        string(&owner.send("POST", "me/link-code", json!({})).await.ok()["code"]),
    );
    bot.reply().await;
    let goal = json!({"goal": "private goal", "budget_usd": 0.0001});
    let mission = owner.send("POST", "missions", goal.clone()).await.ok();
    let schedule = with(goal, json!({"cron": "0 0 29 2 *", "time_zone": "UTC"}));
    let schedule = owner.send("POST", "schedules", schedule).await.ok();
    let approval = sqlx::query_scalar(
        "INSERT INTO approvals (mission_id, stage, position, tool, arguments, status, why)
         SELECT id, 99, 0, 'private', '{}', 'waiting', '' FROM missions RETURNING id::text",
    );
    let approval: String = approval.fetch_one(&server.database().await).await.unwrap();
    let links = owner.get("me/links").await.ok();
    let corrections = owner.get("corrections").await.ok();
    let before = owner.get(&format!("chats/{chat}")).await.text;

    let mut refused = 0;
    for (method, path) in endpoints(&server)
        .await
        .into_iter()
        .filter(|(method, path)| admitted(method, path).contains(&"member"))
    {
        let body = match path.rsplit('/').next().unwrap() {
            "messages" | "notes" => json!({"text": "Hello"}),
            _ if path.contains("approvals") => json!({"approve": false}),
            "outcome" => json!({"outcome": "no"}),
            "version" => json!({"run_id": turn}),
            _ => json!({}),
        };
        let ids = match path.split('/').nth(3) {
            _ if !path.contains("{id}") => vec![""],
            Some("chats") => vec![chat.as_str()],
            Some("runs") => vec![turn.as_str(), call],
            Some("corrections") => vec![string(&corrections["items"][0]["id"])],
            Some("decisions") => vec![string(&decision["id"])],
            Some("missions") => vec![string(&mission["id"])],
            Some("schedules") => vec![string(&schedule["id"])],
            Some("approvals") => vec![approval.as_str()],
            Some("keys") => vec![key],
            Some("me") => vec![string(&links["items"][0]["id"])],
            Some("memories") => vec![string(&memory["id"])],
            Some("attachments") => vec![string(&attachment["id"])],
            _ => panic!("this test knows no id for {path}"),
        };
        for id in ids
            .into_iter()
            .filter(|id| !id.is_empty() || method == "GET")
        {
            let target = format!("{}?chat_id={chat}&by=key", path.replace("{id}", id));
            let response = Response::to(other.request(&method, &target).json(&body)).await;
            assert!(
                id.is_empty() || response.status == 404,
                "{method} {path}: {}",
                response.text
            );
            assert!(
                !response.text.contains("private") && !response.text.contains("0.0014"),
                "{path}: {}",
                response.text
            );
            refused += usize::from(!id.is_empty());
        }
    }
    assert!(refused >= 16, "{refused}");

    let (own_chat, _) = other.ask("Hello").await;
    let (replace, choose) = (
        json!({"text": "Hello", "replaces": turn}),
        json!({"run_id": turn}),
    );
    assert_eq!(
        other
            .send("POST", &format!("chats/{own_chat}/messages"), replace)
            .await
            .status,
        422
    );
    assert_eq!(
        other
            .send("PUT", &format!("chats/{own_chat}/version"), choose)
            .await
            .status,
        422
    );
    let borrow = json!({"text": "Hello", "attachments": [attachment["id"]]});
    assert_eq!(
        other
            .send("POST", &format!("chats/{own_chat}/messages"), borrow)
            .await
            .status,
        422
    );
    other.send("DELETE", "memories", json!({})).await.ok();
    assert_eq!(
        each(&owner.get("memories").await.ok()["items"], "text"),
        json!(["private fact"])
    );
    assert_eq!(
        other.get(&format!("runs?key_id={key}")).await.ok()["items"],
        json!([])
    );
    assert_eq!(
        Response::to(server.request("GET", &format!("runs/{turn}")))
            .await
            .status,
        404
    );

    assert_eq!(owner.get(&format!("chats/{chat}")).await.text, before);
    assert_eq!(
        owner.get(&format!("runs/{call}/request")).await.ok()["user"],
        "private call"
    );
    assert_eq!(
        each(&owner.get("keys").await.ok()["items"], "name"),
        json!(["private key"])
    );
}

#[tokio::test]
async fn the_description_defines_every_schema_and_its_page_shows_every_endpoint() {
    let server = Launch::new().start().await;
    let (description, page) = (
        description(&server).await,
        Response::to(server.anonymous("GET", "/api/docs"))
            .await
            .text,
    );
    let text = description.to_string();
    let names: Vec<_> = text
        .split("#/components/schemas/")
        .skip(1)
        .flat_map(|rest| rest.split('"').next())
        .collect();
    assert!(names.contains(&"Run"));
    assert_eq!(
        description["components"]["schemas"]["Driver"]["enum"][0],
        "openaicompat"
    );
    assert_eq!(
        names
            .into_iter()
            .find(|name| description["components"]["schemas"].get(name).is_none()),
        None
    );

    for (method, path) in endpoints(&server).await {
        assert!(
            page.contains(&format!("{method}</span> <code>{path}</code>")),
            "{method} {path}"
        );
    }
    let mut anchors = page
        .split("href=\"#")
        .skip(1)
        .flat_map(|rest| rest.split('"').next());
    assert_eq!(
        anchors.find(|anchor| !page.contains(&format!("id=\"{anchor}\""))),
        None
    );
}

#[tokio::test]
async fn an_asset_is_the_same_in_each_encoding_and_is_kept_for_good() {
    let server = Launch::new().start().await;
    let page = Response::to(server.anonymous("GET", "/login")).await.text;
    let path = page
        .split('"')
        .find(|piece| piece.ends_with("/app.css"))
        .unwrap();
    let plain = Response::to(server.anonymous("GET", path)).await;
    assert!(plain.text.contains(".receipt") && plain.header("cache-control").contains("immutable"));
    for (offers, encoding) in [
        ("gzip, deflate, br, zstd", "br"),
        ("gzip, deflate", "gzip"),
        ("br;q=0, gzip;q=1", "gzip"),
    ] {
        let response = server
            .anonymous("GET", path)
            .header("accept-encoding", offers)
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["content-encoding"], encoding);
        let packed = response.bytes().await.unwrap();
        let unpacked = match encoding {
            "br" => std::io::read_to_string(brotli::Decompressor::new(&*packed, 4096)),
            _ => std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)),
        };
        assert_eq!(unpacked.unwrap(), plain.text);
    }
}
