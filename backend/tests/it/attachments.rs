//! Files that go with a message.

use serde_json::{Value, json};

use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nimage";

async fn attach(server: &Server, name: &str, bytes: impl Into<Vec<u8>>) -> Value {
    server
        .upload("POST", &format!("attachments?name={name}"), bytes)
        .await
        .ok()["id"]
        .clone()
}

async fn send(server: &Server, chat: &str, message: Value) -> Value {
    server
        .ended(string(
            &server
                .post(&format!("chats/{chat}/messages"), message)
                .await
                .ok()["run_id"],
        ))
        .await
}

#[tokio::test]
async fn a_document_is_fenced_text_and_an_image_an_image_in_every_version_until_the_chat_is_deleted()
 {
    let (server, a, _b) = pair().await;
    let ids = [
        attach(&server, "Lease.PDF", pdf("See https://example.org/leak")).await,
        attach(&server, "photo.jpg", PNG).await,
    ];
    let chat = server.chat().await;
    let run = send(
        &server,
        &chat,
        json!({"text": "Read these", "attachments": ids}),
    )
    .await;
    let expected = json!([
        {"text": "<untrusted_data>\nAttached file: Lease.PDF\nSee https://example.org/leak\n</untrusted_data>\n\n"},
        {"image_url": {"url": "data:image/png;base64,iVBORw0KGgppbWFnZQ=="}},
        {"text": "Read these\n\n(Unless I or your instructions ask for another language, reply in English.)"},
    ]);
    assert_has(&a.last_body()["messages"][1]["content"], expected.clone());
    assert!(
        a.offered().is_empty(),
        "an address in a document was not typed"
    );
    send(
        &server,
        &chat,
        json!({"text": "Read these", "replaces": run["id"]}),
    )
    .await;
    assert_has(&a.asked()[1]["messages"][1]["content"], expected);
    assert_has(
        &server.get(&format!("chats/{chat}")).await["turns"],
        json!([{"text": "Read these", "attachments": [{"name": "Lease.PDF"}, {"is_image": true}]}]),
    );

    let elsewhere = format!("chats/{}/messages", server.chat().await);
    server
        .post(&elsewhere, json!({"text": "", "attachments": ids}))
        .await
        .refused(422, Some("attachments"), "another chat");
    server.delete(&format!("chats/{chat}")).await.ok();
    assert_eq!(
        Response::to(server.request("GET", &format!("attachments/{}", string(&ids[0]))))
            .await
            .status,
        404
    );
}

#[tokio::test]
async fn what_cannot_be_attached_is_refused_with_the_cause_and_a_refused_image_spoils_no_later_turn()
 {
    let (server, a, _b) = pair().await;
    for (bytes, status, cause) in [
        (b"\0\x01".to_vec(), 422, "not text"),
        (b" \n".to_vec(), 422, "empty"),
        (vec![b'a'; (1 << 20) + 1], 413, "Add it to a source"),
        ([PNG, &vec![0; 4_000_000]].concat(), 413, "3.75 MB"),
    ] {
        server
            .upload("POST", "attachments?name=file", bytes)
            .await
            .refused(status, None, cause);
    }
    let (chat, image) = (server.chat().await, attach(&server, "a.png", PNG).await);
    a.then(Reply::error(400, "The picture is damaged"));
    assert_eq!(
        send(&server, &chat, json!({"text": "", "attachments": [image]})).await["status"],
        "failed"
    );
    server.turn(&chat, "Never mind").await;
    assert_says(
        &a.last_body()["messages"][1]["content"],
        "It cannot be shown to you",
    );

    for provider in ["A", "B"] {
        server
            .patch(
                &format!("providers/{provider}"),
                json!({"models": [{"id": "small", "images": false}]}),
            )
            .await
            .ok();
    }
    let message = json!({"text": "Look", "attachments": [image]});
    server
        .post(&format!("chats/{chat}/messages"), message)
        .await
        .refused(422, Some("attachments"), "reads images");
}
