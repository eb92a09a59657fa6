//! Each driver through the whole server. Their decoders and request bodies have unit tests of their own.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;

async fn with_image(server: &Server, chat: &str) {
    let image = server
        .upload("POST", "attachments?name=a.png", b"\x89PNG\r\n")
        .await
        .ok();
    let sent = server
        .post(
            &format!("chats/{chat}/messages"),
            json!({"text": "Look", "attachments": [image["id"]]}),
        )
        .await;
    server.ended(string(&sent.ok()["run_id"])).await;
}

#[tokio::test]
async fn one_chat_goes_on_through_every_driver_with_its_image() {
    let (server, provider) = (Launch::new().start().await, Provider::start().await);
    for driver in DRIVERS {
        let mut body = provider.speaking(driver);
        body["credential"] = json!("sk-the-key");
        server.post("providers", body).await.ok();
    }
    let chat = server.chat().await;
    with_image(&server, &chat).await;
    for (before, driver) in DRIVERS.into_iter().enumerate() {
        server
            .put(
                "routes/default",
                json!({"chain": [{"provider": driver, "model": "small"}]}),
            )
            .await
            .ok();
        let run = server.turn(&chat, "Go on").await;
        assert_has(
            &run,
            json!({"answer": "Hi", "cost_usd": 0.0014, "steps": [{"provider": driver, "finish": "complete"}]}),
        );
        let sent = provider.last();
        assert!(
            sent.body.contains("iVBORw0K") && sent.body.matches("\"Hi\"").count() == before + 1,
            "{}",
            sent.body
        );
        let key = if driver == "anthropic" {
            ("x-api-key", "sk-the-key")
        } else {
            ("authorization", "Bearer sk-the-key")
        };
        assert_eq!(sent.headers[key.0], key.1);
    }
}

#[tokio::test]
async fn an_entry_known_to_read_no_images_is_skipped_and_the_step_says_so() {
    let (server, a, b) = pair().await;
    let chat = server.chat().await;
    with_image(&server, &chat).await;
    a.then(Reply::error(
        400,
        "Image input is not supported by this model",
    ));
    assert_has(
        &server.turn(&chat, "Well?").await["steps"],
        json!([{"status": "failed"}, {"provider": "B", "status": "done"}]),
    );
    assert_eq!(
        server.get("routes/default/resolve").await["items"][0]["uptime"],
        1.0
    );

    let blind = json!({"models": [{"id": "small", "images": false}]});
    server.patch("providers/B", blind.clone()).await.ok();
    let step = json!({"provider": "A", "note": "small via B was skipped: it reads no images."});
    assert_has(
        &server.turn(&chat, "And now?").await["steps"],
        json!([step]),
    );
    server.patch("providers/A", blind).await.ok();
    assert_eq!(
        (
            &server.turn(&chat, "And now?").await["status"],
            b.asked().len()
        ),
        (&json!("done"), 1)
    );
    assert_says(
        &a.last_body()["messages"][1]["content"],
        "It cannot be shown to you",
    );
}

#[tokio::test]
async fn anthropic_s_cache_is_asked_for_and_priced() {
    let (server, provider) = (Launch::new().start().await, Provider::start().await);
    let mut body = provider.speaking("anthropic");
    body["base_url"] = json!(format!("{}/messages", provider.url));
    body["models"] = json!([{"id": "small", "input_usd_per_mtok": 2, "output_usd_per_mtok": 10,
                             "cache_read_usd_per_mtok": 0.2, "cache_write_usd_per_mtok": 2.5}]);
    server.post("providers", body).await.ok();
    assert!(!provider.last().body.contains("cache_control"));
    let usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 1000, "cache_read_input_tokens": 10_000, "output_tokens": 50});
    provider.then(anthropic_says("Hi", usage));
    assert_eq!(server.ask().await["cost_usd"], 0.0052);
    assert_eq!(provider.last().body.matches("cache_control").count(), 2);
    assert_eq!(provider.last().headers["anthropic-version"], "2023-06-01");
}

#[tokio::test]
async fn sigv4_and_the_frames_agree_with_botocore_and_the_keys_go_nowhere_else() {
    let keys = [
        "AKIAEXAMPLE0123456789",
        "secret/Key+0123456789abcdef",
        "session+Token/0123456789==",
    ];
    let (server, provider) = (
        Launch::new()
            .with("RUST_LOG", "trace")
            .with("SESSION", keys[2])
            .start()
            .await,
        Provider::start().await,
    );
    let mut body = provider.speaking("bedrock");
    body["models"] =
        json!([{"id": "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.amazon.nova-micro-v1:0"}]);
    (body["access_key_id"], body["credential"]) = (json!(keys[0]), json!(keys[1]));
    body["session_token_ref"] = json!("env:SESSION");
    server
        .post("providers", body.clone())
        .await
        .refused(422, Some("region"), "us-east-1");
    body["region"] = json!("eu-west-1");
    server.post("providers", body).await.ok();
    let refs = json!([
        "env:SESSION",
        "store:bedrock",
        "store:bedrock-access-key-id"
    ]);
    assert_eq!(each(&server.get("secrets").await["items"], "ref"), refs);

    let events = bedrock_events("ñ🦉");
    provider.then(Reply::whole(
        200,
        "application/vnd.amazon.eventstream",
        frames(&events),
    ));
    assert_eq!(
        server.turn(&server.chat().await, "Grüße").await["answer"],
        "ñ🦉"
    );
    let sent = provider.last();
    assert!(
        sent.path
            .ends_with("profile%2Feu.amazon.nova-micro-v1%3A0/converse-stream"),
        "{}",
        sent.path
    );
    let seen = json!({
        "url": format!("{}{}", provider.url.trim_end_matches("/v1"), sent.path), "headers": sent.headers, "body": sent.body,
        "credentials": keys, "region": "eu-west-1", "frames": BASE64_STANDARD.encode(frames(&events)),
    });
    let input = server.launch.path("seen.json");
    fs::write(&input, seen.to_string()).unwrap();
    let output = python("botocore_check.py")
        .stdin(fs::File::open(input).unwrap())
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let expected = json!({"authorization": sent.headers["authorization"], "events": events});
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        expected
    );

    provider.then(Reply::error(
        403,
        &format!("The signature should have been of {}", keys.join(" ")),
    ));
    let shown = [
        server.ask().await.to_string(),
        server.get("providers").await.to_string(),
        server.log(),
    ]
    .concat();
    assert_eq!(keys.iter().find(|key| shown.contains(*key)), None);
}
