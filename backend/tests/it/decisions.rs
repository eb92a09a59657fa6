//! Tests the decision endpoints (gate, choose and rerank) with their thresholds, the record of
//! decisions, and Waypost's own use of the decision model.

use serde_json::{Value, json};

use crate::support::*;

async fn gate(server: &Server, case: Value) -> Value {
    server
        .post("decide/gate", merge(json!({"state": "rm -r build"}), case))
        .await
        .assert_ok()
}

#[tokio::test]
async fn a_gate_proceeds_only_when_its_go_ahead_answer_reaches_the_threshold() {
    let server = Launch::new().start().await;
    let jev = server.add_decision_provider().await;
    let own = json!({"question": "Is it ready?", "go_ahead": true});
    for (case, question, yes, verdict) in [
        (json!({}), "command", 0.9, "escalate"),
        (json!({}), "command", 0.2, "escalate"),
        (json!({}), "command", 0.1501, "escalate"),
        (json!({}), "command", 0.15, "proceed"),
        (json!({"untrusted": true}), "command", 0.0, "escalate"),
        (
            json!({"name": "dependency", "untrusted": true}),
            "dependency",
            0.5,
            "proceed",
        ),
        (
            json!({"name": "dependency"}),
            "dependency",
            0.49,
            "escalate",
        ),
        (own.clone(), "gate", 0.8, "escalate"),
        (
            merge(own.clone(), json!({"risk": "cheap"})),
            "gate",
            0.8,
            "proceed",
        ),
    ] {
        jev.enqueue(Reply::yes_probabilities([(question, yes)]));
        assert_eq!(
            gate(&server, case.clone()).await["verdict"],
            verdict,
            "{case} at {yes}"
        );
    }
    jev.enqueue(Reply::choice(
        "gate",
        "run",
        json!({"run": 0.8, "wait": 0.2}),
    ));
    let sure = gate(
        &server,
        json!({"question": "What now?", "options": ["run", "wait"], "go_ahead": "RUN"}),
    )
    .await;
    assert_json_includes(
        &sure,
        json!({
            "verdict": "escalate",
            "choice": "run",
            "go_ahead": "run",
            "probability": 0.8,
            "threshold": 0.85,
        }),
    );

    server
        .patch("decisions/settings", json!({"destructive_threshold": 0.8}))
        .await
        .assert_ok();
    jev.enqueue(Reply::yes_probabilities([("command", 0.2)]))
        .enqueue(Reply::yes_probabilities([("command", 0.02)]));
    assert_eq!(gate(&server, json!({})).await["verdict"], "proceed");
    server
        .patch("named-decisions/command", json!({"threshold": 0.99}))
        .await
        .assert_ok();
    assert_eq!(
        gate(&server, json!({})).await["reason"],
        "“no” has a probability of 0.98, below the threshold of 0.99."
    );

    let asked = jev.requests().len();
    for (case, field, words) in [
        (json!({"risk": "cheap"}), "risk", "sets its own"),
        (
            json!({"name": "command", "options": ["no", "yes"]}),
            "options",
            "sets its own",
        ),
        (json!({"name": "host"}), "name", "is no gate"),
        (json!({"name": "nothing"}), "name", "no named decision"),
        (json!({"question": "Ready?"}), "go_ahead", "A gate needs"),
        (
            merge(own.clone(), json!({"go_ahead": "maybe"})),
            "go_ahead",
            "one of: yes, no",
        ),
        (
            merge(own, json!({"threshold": 85})),
            "threshold",
            "such as 0.85",
        ),
        (json!({"state": " "}), "state", "empty"),
    ] {
        server
            .post("decide/gate", merge(json!({"state": "ls"}), case))
            .await
            .assert_refused(422, Some(field), words);
    }
    assert_eq!(jev.requests().len(), asked);
}

#[tokio::test]
async fn named_decisions_are_edited_and_a_deleted_starter_stays_away() {
    let server = Launch::new().start().await;
    let jev = server.add_decision_provider().await;
    let options = json!([{"name": "pi", "description": "DNS"}, {"name": "nas"}]);
    server
        .patch(
            "named-decisions/host",
            json!({"name": "Where", "options": options}),
        )
        .await
        .assert_ok();
    jev.enqueue(Reply::choice("Where", "pi", json!({"pi": 0.7, "nas": 0.3})));
    let chosen = server
        .post(
            "decide/choose",
            json!({"name": "where", "state": "pihole -g"}),
        )
        .await
        .assert_ok();
    assert_json_includes(
        &chosen,
        json!({"choice": "pi", "verdict": "proceed", "probabilities": {"nas": 0.3}}),
    );
    assert!(
        jev.last_request()
            .body
            .contains(r#""criteria":{"pi":"DNS","nas":null}"#)
    );

    let twice = json!({"options": [{"name": "a"}, {"name": " a"}]});
    server
        .patch("named-decisions/Where", twice)
        .await
        .assert_refused(422, Some("options[1]"), "twice");
    server
        .post("named-decisions", json!({"name": "WHERE", "question": "?"}))
        .await
        .assert_refused(409, Some("name"), "taken");
    server
        .delete("named-decisions/dependency")
        .await
        .assert_ok();
    let server = server.stop().start().await;
    assert_eq!(
        pluck(&server.get("named-decisions").await["items"], "name"),
        json!(["command", "triage", "Where"])
    );
}

#[tokio::test]
async fn rerank_asks_of_each_candidate_and_splits_what_exceeds_one_call() {
    let server = Launch::new().start().await;
    let jev = server.add_decision_provider().await;
    let candidates: Vec<_> = (0..150).map(|at| format!("hit {at}")).collect();
    let odds = |at: i32| {
        (
            at,
            [(7, 0.8), (149, 0.9)]
                .into_iter()
                .find(|(best, _)| *best == at)
                .map_or(0.1, |(_, yes)| yes),
        )
    };
    jev.enqueue(Reply::yes_probabilities((0..100).map(odds)))
        .enqueue(Reply::yes_probabilities((100..150).map(odds)));
    let given = json!({"query": "backup", "candidates": candidates});
    let ranking = server
        .post("decide/rerank", given.clone())
        .await
        .assert_ok();
    assert_json_includes(
        &ranking["items"],
        json!([{"index": 149, "candidate": "hit 149", "probability": 0.9}, {"index": 7}]),
    );
    assert_json_includes(
        &jev.last_body(),
        json!({
            "state": "backup",
            "questions": {"149": {"type": "noul", "instructions": {"candidate": "hit 149"}}},
        }),
    );

    jev.enqueue(Reply::error(500, "Down"));
    server
        .post("decide/rerank", given)
        .await
        .assert_undecided("Down");
    let long = json!({"query": "q", "candidates": ["a", "b".repeat(50_000)]});
    server.post("decide/rerank", long).await.assert_refused(
        422,
        Some("candidates[1]"),
        "48000 bytes",
    );
    assert_eq!(jev.requests().len(), 3);
}

#[tokio::test]
async fn outcomes_give_each_version_its_calibration_and_text_is_kept_only_on_request() {
    let server = Launch::new().start().await;
    let jev = server.add_decision_provider().await;
    let (member, _) = server.add_member("member").await;
    let mut endpoint = String::new();
    for (harmful, was) in [
        (0.05, json!("no")),
        (0.1, json!(false)),
        (0.1, json!("YES")),
        (0.6, json!("no")),
        (0.3, Value::Null),
    ] {
        jev.enqueue(Reply::yes_probabilities([("command", harmful)]));
        endpoint = format!(
            "decisions/{}/outcome",
            string(&gate(&server, json!({})).await["id"])
        );
        server
            .put(&endpoint, json!({"outcome": was}))
            .await
            .assert_ok();
    }
    server
        .put(&endpoint, json!({"outcome": "maybe"}))
        .await
        .assert_refused(422, Some("outcome"), "one of: yes, no");
    let models = server.get("decisions/calibration").await["items"].clone();
    let bins = json!([
        {"outcomes": 1, "probability": 0.4, "observed": 1},
        {"outcomes": 3, "observed": 2.0 / 3.0},
    ]);
    assert_json_includes(
        &models,
        json!([{"model": "jev-1.14.0", "names": ["command"], "outcomes": 4, "bins": bins}]),
    );
    assert!(
        (models[0]["brier"].as_f64().unwrap() - (0.0025 + 0.01 + 0.81 + 0.36) / 4.0).abs() < 1e-9
    );
    for (at, let_through, wrongly, held_back) in [(40, 4, 1, 0), (90, 3, 1, 1), (91, 1, 0, 2)] {
        assert_json_includes(
            &models[0]["thresholds"][at],
            json!({"let_through": let_through, "wrongly": wrongly, "held_back": held_back}),
        );
    }
    assert_eq!(
        server.get("decisions/calibration?name=triage").await["items"],
        json!([])
    );
    assert_json_includes(
        &server.get("decisions?limit=1").await["items"],
        json!([{"state": null, "answers": [{"instructions": null, "verdict": "escalate"}]}]),
    );

    let questions = json!({
        "a": {"type": "noul", "instructions": "A?"},
        "b": {"type": "score", "criteria": ["low", "high"]},
    });
    let theirs = member
        .send(
            "POST",
            "decide/ask",
            json!({"state": "nul\0", "questions": questions}),
        )
        .await
        .assert_ok();
    let endpoint = format!("decisions/{}/outcome", string(&theirs["id"]));
    member
        .send("PUT", &endpoint, json!({"outcome": 1}))
        .await
        .assert_refused(422, Some("question"), "several");
    let recorded = member
        .send("PUT", &endpoint, json!({"question": "b", "outcome": 1}))
        .await
        .assert_ok();
    assert_json_includes(
        &recorded,
        json!({
            "state": "nul\u{fffd}",
            "answers": [{"instructions": "A?", "outcome": null}, {"outcome": "1"}],
        }),
    );
    assert_eq!(
        member.get("decisions/calibration").await.assert_ok()["items"][0]["outcomes"],
        1
    );
}

#[tokio::test]
async fn waypost_decides_for_itself_by_its_switches_and_takes_the_safe_path_when_it_cannot() {
    let (server, a, b) = start_with_two_providers().await;
    let jev = server.add_decision_provider().await;
    for route in ["cheap", "classify", "summarize"] {
        server
            .put(
                &format!("routes/{route}"),
                json!({"chain": [{"provider": "B", "model": "small"}]}),
            )
            .await
            .assert_ok();
    }
    for number in 0..8 {
        server.write_file(
            &format!("notes/{number}.md"),
            format!("backup{}", " word".repeat(number)),
        );
    }
    server.add_source("notes").await;
    let search = || Reply::tool_calls(&[("search", json!({"query": "backup"}))]);
    a.enqueue(search());
    assert_eq!(
        server.say_hello().await["read"].as_array().unwrap().len(),
        6
    );
    assert_eq!(jev.requests().len(), 0);

    server
        .patch("agents/General", json!({"simple_route": "cheap"}))
        .await
        .assert_ok();
    server
        .patch(
            "decisions/settings",
            json!({"rerank_search": true, "triage": true, "dispatch": true}),
        )
        .await
        .assert_ok();
    let agent = |general: f64| {
        Reply::choice(
            "agent",
            "General",
            json!({"General": general, "Research": 1.0 - general}),
        )
    };
    let tier = |simple: f64| {
        Reply::choice(
            "tier",
            "simple",
            json!({"simple": simple, "complex": 1.0 - simple}),
        )
    };
    jev.enqueue(agent(0.9))
        .enqueue(tier(0.79))
        .enqueue(Reply::yes_probabilities(
            (0..8).map(|at| (at, f64::from(at) / 10.0)),
        ));
    a.enqueue(search());
    let run = server.ask_agent("auto", "When is the backup?").await;
    assert_json_includes(
        &run,
        json!({
            "dispatch": {"method": "decision"},
            "tier": "complex",
            "read": [{"id": "notes/7.md"}, {"id": "notes/6.md"}],
        }),
    );
    assert_eq!(
        pluck(&run["steps"], "purpose"),
        json!(["dispatch", "classify", "answer", "rerank", "answer"])
    );
    assert!(!server.get("decisions").await.to_string().contains("backup"));

    server
        .patch("decisions/settings", json!({"dispatch_threshold": 0.7}))
        .await
        .assert_ok();
    jev.enqueue(agent(0.6)).enqueue(tier(0.8));
    assert_json_includes(
        &server.ask_agent("auto", "Hello").await,
        json!({"dispatch": {"method": "fallback"}, "tier": "simple", "route": "cheap"}),
    );

    for _ in 0..3 {
        jev.enqueue(Reply::error(403, "Forbidden"));
    }
    a.enqueue(search());
    let asked = jev.requests().len();
    let run = server.ask_agent("auto", "When is the backup?").await;
    assert_json_includes(
        &run,
        json!({
            "status": "done",
            "agent": "General",
            "dispatch": {"method": "fallback"},
            "tier": "complex",
        }),
    );
    let notice = run["output"]
        .as_array()
        .unwrap()
        .iter()
        .find(|part| part["type"] == "notice")
        .unwrap();
    for said in [
        &run["dispatch"]["reason"],
        &run["tier_reason"],
        &notice["text"],
    ] {
        assert_contains(said, "The decision model is unavailable");
    }
    assert_eq!(run["read"].as_array().unwrap().len(), 6);
    assert_eq!(jev.requests().len(), asked + 3);
    assert_eq!(b.requests().len(), 1);
}
