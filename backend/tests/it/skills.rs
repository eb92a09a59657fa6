//! Tests skills in the Agent Skills format, and the checks on the research skill's citations.

use serde_json::json;

use crate::support::*;

const SKILL: &str = "\u{feff}---\r\nname: minutes\r\ndescription: >\r\n  Writes minutes\r\n  of a \
    meeting\r\nlicense: MIT\r\n---\r\nUse forms/a.md.\r\n";

#[tokio::test]
async fn a_skill_is_imported_from_its_file_or_its_folder_and_its_files_can_be_loaded() {
    let (server, a, _b) = start_with_two_providers().await;
    let expected = json!({
        "name": "minutes",
        "description": "Writes minutes of a meeting",
        "body": "Use forms/a.md.",
    });
    assert_json_includes(
        &server
            .upload("POST", "skills/import", SKILL)
            .await
            .assert_ok(),
        expected.clone(),
    );
    server
        .upload("POST", "skills/import", SKILL)
        .await
        .assert_refused(409, Some("name"), "taken");
    server.delete("skills/minutes").await.assert_ok();

    let files: [(_, &[u8]); 4] = [
        ("m/SKILL.md", SKILL.as_bytes()),
        ("m/forms/a.md", b"Present:"),
        ("m/logo.png", b"\0"),
        ("__MACOSX/m/SKILL.md", b"\0"),
    ];
    let imported = server
        .upload("POST", "skills/import", zip_archive(&files))
        .await
        .assert_ok();
    assert_json_includes(
        &imported,
        merge(
            expected,
            json!({"files": {"forms/a.md": "Present:"}, "left_out": ["m/logo.png"]}),
        ),
    );
    let loads = [
        json!({"name": "minutes"}),
        json!({"name": "minutes", "file": "forms/a.md"}),
    ]
    .map(|given| ("load_skill", given));
    let results = server.use_tools(&a, "Minutes, please", &loads).await;
    assert!(
        results[0].starts_with("Use forms/a.md.") && results[1] == "Present:",
        "{results:?}"
    );

    for (file, field, cause) in [
        (b"Just text".to_vec(), None, "must begin with"),
        (
            b"---\nname: a\n---\nText".to_vec(),
            Some("description"),
            "missing",
        ),
        (
            b"---\nname: a\ndescription: b: c\n---\nText".to_vec(),
            None,
            "not valid YAML",
        ),
        (zip_archive(&files[1..2]), None, "holds 0"),
    ] {
        server
            .upload("POST", "skills/import", file)
            .await
            .assert_refused(422, field, cause);
    }
}

#[tokio::test]
async fn each_citation_is_matched_against_what_this_run_read() {
    let (server, a, _b) = start_with_two_providers().await;
    server.write_file("notes/owls.md", "Owls hunt at night.");
    server.write_file("notes/bats.md", "Bats too.");
    server.add_source("notes").await;
    let chat = string(
        &server
            .post("chats", json!({"title": "Test", "agent": "Research"}))
            .await
            .assert_ok()["id"],
    )
    .to_owned();
    let answer =
        "At night.\n\n## Sources\n- notes/owls.md\n- notes/bats.md\n- https://example.org/owls";
    a.enqueue(Reply::tool_calls(&[("search", json!({"query": "owls"}))]))
        .enqueue(Reply::answer(answer));
    let run = server.run_turn(&chat, "When do owls hunt?").await;
    assert_json_includes(
        &run["citations"],
        json!([
            {"read": {"id": "notes/owls.md"}},
            {"text": "notes/bats.md", "read": null},
            {"read": null},
        ]),
    );
    assert_contains(
        &run["answer"],
        "**Unverified:** nothing that was read for this answer matches:\n> - `notes/bats.md`",
    );
    assert!(
        a.system_prompt().contains("## Sources") && a.offered_tools() == ["search", "read", "list"]
    );

    a.enqueue(Reply::answer("Yes.\n\n## Sources\n- notes/owls.md"));
    assert_json_includes(
        &server.run_turn(&chat, "Sure?").await["citations"],
        json!([{"read": null}]),
    );
}

#[tokio::test]
async fn a_missing_section_gets_one_repair_request() {
    let (server, a, _b) = start_with_two_providers().await;
    server.write_file("notes/owls.md", "Owls hunt at night.");
    server.add_source("notes").await;
    a.enqueue(Reply::tool_calls(&[
        ("search", json!({"query": "owls"})),
        ("load_skill", json!({"name": "research"})),
    ]));
    a.enqueue(Reply::answer("At night."))
        .enqueue(Reply::answer("## Sources\n- owls.md"));
    let run = server.say_hello().await;
    assert_json_includes(
        &run,
        json!({
            "answer": "At night.\n\n## Sources\n- owls.md",
            "citations": [{"read": {"id": "notes/owls.md"}}],
        }),
    );
    assert_eq!(
        pluck(&run["steps"], "purpose"),
        json!(["answer", "answer", "repair"])
    );

    let run = server.ask_agent("Research", "Owls?").await;
    assert_eq!(run["status"], json!("done"));
    assert_eq!(pluck(&run["steps"], "purpose"), json!(["answer", "repair"]));
    assert_contains(&run["answer"], "this answer names no sources");
}

#[tokio::test]
async fn a_repair_that_breaks_off_leaves_the_answer_done_and_its_sources_checked() {
    let (server, a, _b) = start_with_two_providers().await;
    server.write_file("notes/owls.md", "Owls hunt at night.");
    server.add_source("notes").await;
    a.enqueue(Reply::answer("At night."));
    let repair = a.enqueue_live();
    repair.send(text_chunk("## Sources\n- notes/ow"));

    let chat = server.create_chat_with(json!({"agent": "Research"})).await;
    let id = server.send_message(&chat, "When do owls hunt?").await;
    let mut events = server.follow_run(&id, "").await;
    events
        .read_until("At night.\n\n## Sources\n- notes/ow")
        .await;
    repair.cut();

    let (_, run) = events.read_to_end().await;
    assert_json_includes(
        &run,
        json!({
            "status": "done",
            "steps": [
                {"purpose": "answer", "status": "done"},
                {"purpose": "repair", "status": "interrupted"},
            ],
            "citations": [{"text": "notes/ow", "read": null}],
        }),
    );
    assert_contains(&run["answer"], "**Unverified:**");
    assert!(
        run["output"]
            .to_string()
            .contains("The list of sources broke off")
    );
}

#[tokio::test]
async fn a_starter_that_was_deleted_or_edited_stays_so() {
    let server = Launch::new().start().await;
    assert_json_includes(
        &server.get("agents").await["items"],
        json!([
            {"name": "General", "is_default": true},
            {"name": "Research", "skills": ["research"]},
        ]),
    );
    server.delete("agents/Research").await.assert_ok();
    server
        .patch("skills/research", json!({"body": "Mine"}))
        .await
        .assert_ok();
    let server = server.stop().start().await;
    assert_eq!(
        pluck(&server.get("agents").await["items"], "name"),
        json!(["General"])
    );
    assert_eq!(server.get("skills/research").await["body"], "Mine");
}
