//! Tests `/v1/systemone`, which asks one route entry once and never substitutes another model.

use serde_json::{Value, json};

use crate::support::*;

fn three_questions() -> Value {
    json!({"state": "disk is at 97%", "questions": {
        "act": {"type": "boolean", "instructions": "Act now?", "criteria": {"true": "outage near"}},
        "who": {
            "type": "choice",
            "instructions": "Whose job?",
            "criteria": {"dev": null, "ops": "servers"},
        },
        "sev": {"type": "score", "instructions": "How bad?", "criteria": ["low", "mid", "high"]},
    }})
}

fn answers() -> Value {
    json!({
        "act": {"type": "noul", "noul": 0.91},
        "who": {
            "type": "choice",
            "choice": "ops",
            "confidence": 0.8,
            "probabilities": {"ops": 0.9, "dev": 0.1},
        },
        "sev": {"type": "score", "score": 1.6, "confidence": 0.4, "legend": {
            "0": "low",
            "1": "mid",
            "2": "high",
        },
                "probabilities": {"0": 0.1, "1": 0.2, "2": 0.7}},
    })
}

async fn ask(server: &Server, body: Value) -> Response {
    Response::fetch(
        server
            .anonymous_request("POST", "/v1/systemone")
            .bearer_auth(TOKEN)
            .json(&body),
    )
    .await
}

#[tokio::test]
async fn one_call_answers_every_question_and_is_a_run_with_a_priced_step() {
    let server = Launch::new().start().await;
    ask(&server, three_questions())
        .await
        .assert_undecided("“decide” is empty");
    let jev = server.add_decision_provider().await;
    jev.enqueue(Reply::decision(answers()));
    let response = ask(&server, three_questions()).await;
    let reply = response.assert_ok();
    assert_json_includes(
        &reply,
        json!({
            "model": "jev-1.14.0",
            "calibrated": true,
            "answers": answers(),
            "usage": {"input_tokens": 480},
        }),
    );
    assert!(reply["latency_ms"].is_u64());
    let mut sent = merge(three_questions(), json!({"model": "jev-latest"}));
    sent["questions"]["act"]["type"] = json!("noul");
    assert_eq!(jev.requests(), vec![sent]);
    assert_eq!(jev.last_request().headers["authorization"], "Bearer ts-key");
    let steps = json!([{"purpose": "decision", "route": "decide", "provider": "Jev"}]);
    assert_json_includes(
        &server.run_of(&response).await,
        json!({"kind": "decision", "status": "done", "cost_usd": 0.000_020_16, "steps": steps}),
    );

    let ordered = r#"{"model":"jev-latest","state":{"z":1.50,"a":2},"questions":{"q":{"type":"choice","criteria":{"z":null,"a":null}}}}"#;
    Response::fetch(
        server
            .anonymous_request("POST", "/v1/systemone")
            .bearer_auth(TOKEN)
            .body(format!("\u{feff}{ordered}")),
    )
    .await
    .assert_ok();
    assert_eq!(jev.last_request().body, ordered);
    let mut billed =
        json!({"answers": answers(), "provider_metadata": {"gateway": {"cost": "0.00003"}}});
    billed["answers"]["who"]
        .as_object_mut()
        .unwrap()
        .remove("confidence");
    jev.enqueue(Reply::json(billed));
    let response = ask(&server, three_questions()).await;
    assert_json_includes(
        &response.assert_ok(),
        json!({"model": "jev-latest", "answers": answers()}),
    );
    assert_eq!(server.run_of(&response).await["cost_usd"], 0.000_03);
}

#[tokio::test]
async fn a_malformed_question_or_another_model_is_named_and_reaches_no_provider() {
    let server = Launch::new().start().await;
    let jev = server.add_decision_provider().await;
    for (question, field, words) in [
        (json!("Act?"), "", "must be an object"),
        (
            json!({"instructions": "Act?"}),
            ".type",
            "noul, choice or score",
        ),
        (json!({"type": "box"}), ".type", "noul, choice or score"),
        (
            json!({"type": "noul", "instructions": " "}),
            ".instructions",
            "nothing is asked",
        ),
        (
            json!({"type": "noul", "instructions": 5}),
            ".instructions",
            "a text, an object or a list",
        ),
        (
            json!({"type": "noul", "criteria": {"maybe": "so"}}),
            ".criteria",
            "“true” and “false”",
        ),
        (
            json!({"type": "choice", "criteria": ["a", "b"]}),
            ".criteria",
            "must be an object",
        ),
        (
            json!({"type": "choice", "criteria": {}}),
            ".criteria",
            "1 to 255",
        ),
        (
            json!({"type": "score", "criteria": ["only"]}),
            ".criteria",
            "2 to 10",
        ),
        (
            json!({"type": "score", "levels": ["a", "b"]}),
            ".levels",
            "no field",
        ),
    ] {
        let mut body = three_questions();
        body["questions"]["odd"] = question;
        ask(&server, body)
            .await
            .assert_refused(422, Some(&format!("questions.odd{field}")), words);
    }
    for (change, field, words) in [
        (json!({"state": null}), "state", "missing"),
        (json!({"questions": {}}), "questions", "Ask 1 to"),
        (json!({"model": "jev-1.13.0"}), "model", "not “jev-1.13.0”"),
        (
            json!({"providerOptions": {}}),
            "providerOptions",
            "no field",
        ),
    ] {
        ask(&server, merge(three_questions(), change))
            .await
            .assert_refused(422, Some(field), words);
    }
    assert_eq!(jev.requests().len(), 0);
    assert_eq!(server.get("runs").await["items"], json!([]));
}

#[tokio::test]
async fn every_failure_is_one_request_and_one_503_that_shows_at_once() {
    let (server, a, b) = start_with_two_providers().await;
    let jev = server.add_decision_provider().await;
    let spoilt = |question: &str, answer: Value| {
        Reply::decision(merge(answers(), json!({question: answer})))
    };
    let choice = |choice: &str, probabilities: Value| {
        spoilt(
            "who",
            json!({"type": "choice", "choice": choice, "probabilities": probabilities}),
        )
    };
    let failures = [
        (
            Reply::with_body(
                403,
                "application/json",
                r#"{"detail": "No access for ts-key"}"#,
            ),
            "No access for",
        ),
        (Reply::error(402, "Insufficient credits"), "out of credit"),
        (
            Reply::error(429, "Slow down").header("retry-after", "0"),
            "limiting requests",
        ),
        (Reply::error(500, "Broken"), "Broken"),
        (Reply::error(422, "Odd"), "Odd"),
        (
            Reply::json(json!({"error": {"message": "Inside a 200"}})),
            "Inside a 200",
        ),
        (
            Reply::with_body(200, "text/html", "<html>"),
            "not in the provider's protocol",
        ),
        (spoilt("sev", Value::Null), "“sev” is missing"),
        (
            spoilt("act", json!({"type": "refusal"})),
            "“act” is a refusal",
        ),
        (
            spoilt("act", json!({"type": "noul", "noul": 1.2})),
            "no probability from 0 to 1",
        ),
        (spoilt("act", answers()["who"].clone()), "of another type"),
        (choice("sales", json!({"ops": 1})), "none of its options"),
        (
            choice("ops", json!({"ops": 0.1, "dev": 0.9})),
            "not its likeliest",
        ),
        (choice("ops", Value::Null), "has no probabilities"),
        (choice("ops", json!({"ops": 0.9})), "do not add up"),
    ];
    let count = failures.len();
    for (sent, (reply, words)) in (1..).zip(failures) {
        jev.enqueue(reply);
        let response = ask(&server, three_questions()).await;
        response.assert_undecided(words);
        assert!(!response.text.contains("ts-key"));
        assert_eq!(jev.requests().len(), sent);
        assert_json_includes(
            &server.run_of(&response).await,
            json!({"status": "failed", "steps": [{"status": "failed"}]}),
        );
        assert_contains(&server.get("decisions/status").await["error"], words);
    }
    assert_eq!(a.requests().len(), 0);
    assert_eq!(b.requests().len(), 0);
    let metrics = server.metrics().await;
    assert!(metrics.contains("waypost_decisions_unavailable 1"));
    assert!(
        metrics.contains(&format!(r#"purpose="decision",status="failed"}} {count}"#)),
        "{metrics}"
    );

    jev.enqueue(Reply::json(
        json!({"model": "jev-1.13.0", "answers": answers()}),
    ));
    for _ in 0..3 {
        ask(&server, three_questions()).await.assert_ok();
    }
    let status = json!({"error": null, "version": "jev-1.14.0", "previous_version": "jev-1.13.0"});
    assert_json_includes(&server.get("decisions/status").await, status);
    let metrics = server.metrics().await;
    assert!(
        metrics.contains("waypost_decisions_unavailable 0")
            && metrics.contains(r#"_info{version="jev-1.14.0"} 1"#)
    );

    jev.enqueue(Reply::error(400, "max_tokens_exceeded"));
    ask(&server, three_questions())
        .await
        .assert_undecided("max_tokens_exceeded");
    assert_json_includes(
        &server.get("decisions/status").await,
        json!({"error": null}),
    );
    server
        .patch("providers/Jev?validate=false", json!({"enabled": false}))
        .await
        .assert_ok();
    assert_contains(&server.get("decisions/status").await["error"], "disabled");
    let pinned = json!({"enabled": true, "models": [{"id": "jev-latest"}, {"id": "jev-1.13.0"}]});
    server
        .patch("providers/Jev?validate=false", pinned)
        .await
        .assert_ok();
    server
        .put(
            "routes/decide",
            json!({"chain": [{"provider": "Jev", "model": "jev-1.13.0"}]}),
        )
        .await
        .assert_ok();
    ask(&server, three_questions())
        .await
        .assert_undecided("jev-1.14.0, which is another version");

    let server = server
        .stop()
        .with("WAYPOST_DECISION_TIMEOUT", "0.2")
        .start()
        .await;
    let _silent = jev.enqueue_live();
    ask(&server, three_questions())
        .await
        .assert_undecided("within 0.2 s");
    server
        .put("kill-switch", json!({"engaged": true}))
        .await
        .assert_ok();
    ask(&server, three_questions())
        .await
        .assert_undecided("kill switch");
}

#[tokio::test]
async fn a_chat_model_serves_by_its_logprobs_only_when_chosen_and_only_if_it_has_them() {
    let (server, a, _b) = start_with_two_providers().await;
    let entry = json!({"provider": "A", "model": "small"});
    server
        .put("decisions/model", entry.clone())
        .await
        .assert_refused(422, Some("model"), "gave no logprobs");
    let as_decider = merge(
        a.config("C"),
        json!({"models": [{"id": "small", "kind": "decision"}]}),
    );
    server.post("providers", as_decider).await.assert_refused(
        422,
        Some("models"),
        "gave no logprobs",
    );
    assert_eq!(server.get("routes/decide").await["chain"], json!([]));
    a.enqueue(Reply::letter_logprobs(&[0.6, 0.3]));
    assert_json_includes(
        &server
            .put("decisions/model", entry.clone())
            .await
            .assert_ok(),
        json!({"entry": entry, "calibrated": false}),
    );

    // The questions are asked in the order of their names: act, sev, who.
    a.enqueue(Reply::letter_logprobs(&[0.6, 0.2]))
        .enqueue(Reply::letter_logprobs(&[0.5, 0.25, 0.25]))
        .enqueue(Reply::letter_logprobs(&[0.1, 0.3]));
    let response = ask(&server, three_questions()).await;
    let answers = json!({
        "act": {"noul": 0.75, "calibrated": false},
        "sev": {"score": 0.75, "legend": {"2": "high"}},
        "who": {"choice": "ops", "confidence": 0.5, "probabilities": {"dev": 0.25, "ops": 0.75}},
    });
    assert_json_includes(
        &response.assert_ok(),
        json!({
            "model": "small",
            "calibrated": false,
            "answers": answers,
            "usage": {"input_tokens": 300},
        }),
    );
    assert_json_includes(
        &a.last_body(),
        json!({"stream": false, "logprobs": true, "top_logprobs": 20}),
    );
    assert_contains(
        &json!(a.message_texts()[0]),
        "disk is at 97%\n</untrusted_data>\n\nWhose job?\nA. dev\nB. ops: servers\n",
    );

    let asked = a.requests().len();
    ask(&server, three_questions())
        .await
        .assert_undecided("gave no logprobs");
    let options: Value = (0..27).map(|at| (at.to_string(), Value::Null)).collect();
    let wide = json!({"state": "", "questions": {"wide": {"type": "choice", "criteria": options}}});
    ask(&server, wide)
        .await
        .assert_refused(422, Some("questions.wide.criteria"), "26 options");
    assert_eq!(a.requests().len(), asked + 1);
}

#[tokio::test]
async fn a_provider_of_decisions_is_probed_and_listed_in_its_own_protocol() {
    let server = Launch::new().start().await;
    let jev = MockProvider::start().await;
    let body = merge(
        jev.config_for_driver("systemone"),
        json!({"base_url": format!("{}/systemone", jev.url), "models": [{"id": "kev"}]}),
    );
    jev.enqueue(Reply::error(403, "No access"));
    server.post("providers", body.clone()).await.assert_refused(
        422,
        Some("credential_ref"),
        "No access",
    );
    assert_json_includes(
        &server.post("providers", body.clone()).await.assert_ok(),
        json!({"models": [{"kind": "decision"}], "used_by": ["decide"]}),
    );

    let list = axum::routing::get(async || {
        axum::Json(json!({"models": [{"name": "jev-latest", "release_date": "2026-10-20"}]}))
    });
    let site = MockSite::start(axum::Router::new().route("/v1/models", list)).await;
    let listed = server
        .post(
            "providers/models",
            merge(body, json!({"base_url": site.url})),
        )
        .await
        .assert_ok();
    assert_json_includes(
        &listed["items"],
        json!([{"id": "jev-latest", "kind": "decision", "input_usd_per_mtok": 0.042}]),
    );
}

#[tokio::test]
async fn the_official_clients_work_unmodified() {
    let (server, _a, _b) = start_with_two_providers().await;
    let jev = server.add_decision_provider().await;
    server.write_file("notes/nas.md", "The backup runs at two.");
    server.add_source("notes").await;
    let mut keys = Vec::new();
    for scopes in [json!(["decide"]), json!(["decide", "search"])] {
        keys.push(
            server
                .create_key(json!({"name": keys.len().to_string(), "scopes": scopes}))
                .await
                .0,
        );
    }
    let check = async |part: &str| {
        let mut script = python("decisions_check.py");
        let output = script
            .args([part, &server.url, env!("CARGO_BIN_EXE_waypost")])
            .args(&keys)
            .output()
            .await
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    };
    check("working").await;
    let asked = jev.requests().len();
    jev.require_key("another");
    check("refused").await;
    assert_eq!(jev.requests().len(), asked + 3);
}
