//! Which route a message reaches, whatever the classifier does.

use axum::Router;
use serde_json::{Value, json};

use crate::support::*;

struct Tiers {
    server: Server,
    main: Provider,
    cheap: Provider,
    classifier: Provider,
}

/// An answer costs $0.009 on the main route. One on the simple route, and a verdict, cost $0.0014.
async fn tiers() -> Tiers {
    let server = Launch::new().start().await;
    let (main, cheap) = (
        server.add_provider("Main").await,
        server.add_provider("Cheap").await,
    );
    let classifier = server.add_provider("PC").await;
    for (route, provider, model) in [
        ("default", "Main", "large"),
        ("cheap", "Cheap", "small"),
        ("classify", "PC", "small"),
    ] {
        server
            .put(
                &format!("routes/{route}"),
                json!({"chain": [{"provider": provider, "model": model}], "retries": 0}),
            )
            .await
            .ok();
    }
    server
        .patch("agents/General", json!({"simple_route": "cheap"}))
        .await
        .ok();
    server
        .post("checks", json!({"name": "Disk", "kind": "disk"}))
        .await
        .ok();
    server.be_patient().await;
    Tiers {
        server,
        main,
        cheap,
        classifier,
    }
}

fn verdict(tier: &str) -> Reply {
    Reply::says(&json!({"intent": "a greeting", "verdict": tier}).to_string())
}

impl Tiers {
    /// A message that must reach the main route, with its tools, for this reason.
    async fn assert_goes_up(&self, reason: &str) -> Value {
        let (asked, run) = (self.main.asked().len(), self.server.ask().await);
        assert_has(
            &run,
            json!({"status": "done", "tier": "complex", "route": "default", "answer": "Hi"}),
        );
        assert_says(&run["tier_reason"], reason);
        assert_eq!(
            (self.main.asked().len(), self.main.offered()),
            (asked + 1, vec!["status".to_owned()])
        );
        run
    }
}

#[tokio::test]
async fn each_message_is_judged_alone_and_a_simple_one_gets_no_tools() {
    clear_of_midnight().await;
    let Tiers {
        server,
        main,
        cheap,
        classifier,
    } = tiers().await;
    let chat = server.chat().await;
    classifier.then(verdict("complex")).then(Reply::says(
        "```json\n{\"intent\": \"thanks\", \"verdict\": \"simple\"}\n```",
    ));
    main.then(Reply::calls(&[("status", json!({}))]))
        .then(Reply::says("Half full."));
    assert_has(
        &server.turn(&chat, "How full is the disk?").await,
        json!({"tier": "complex", "answer": "Half full."}),
    );
    let simple = server.turn(&chat, "Thank you").await;
    let steps = json!([{"purpose": "classify", "provider": "PC"}, {"purpose": "answer", "provider": "Cheap"}]);
    assert_has(
        &simple,
        json!({"tier": "simple", "route": "cheap", "answer": "Hi", "cost_usd": 0.0028, "steps": steps}),
    );
    assert_eq!(
        simple["tier_reason"],
        "The classifier judged the message simple (“thanks”)."
    );

    assert_has(
        &classifier.last_body(),
        json!({"temperature": 0, "messages": [{"role": "system"}, {"role": "user"}]}),
    );
    assert!(
        classifier.last().body.contains("Thank you") && !classifier.last().body.contains("disk")
    );
    assert_eq!(classifier.looks(), 2);
    assert_eq!(
        cheap.said(),
        ["How full is the disk?", "Half full.", "Thank you"]
    );
    assert!(!cheap.last().body.contains("tool") && !cheap.last().body.contains("untrusted"));
    let saving = json!({"messages": 2, "simple": 1, "unpriced_steps": 0, "classifier_usd": 0.0028, "saved_usd": 0.0048});
    assert_has(&server.get("spend/month").await["triage"], saving);

    let again = server
        .turn_with(
            &chat,
            json!({"text": "Thank you", "replaces": simple["id"], "main_route": true}),
        )
        .await;
    assert_has(
        &again,
        json!({"tier": "complex", "steps": [{"provider": "Main"}]}),
    );
    assert_eq!(main.offered(), ["status"]);
    server
        .turn_with(
            &chat,
            json!({"text": "Thank you", "replaces": simple["id"], "main_route": true}),
        )
        .await;
    assert_eq!(
        server
            .turn_with(&chat, json!({"text": "Thank you", "replaces": again["id"]}))
            .await["route"],
        "default"
    );
    assert_has(
        &server.get("spend/month").await["triage"],
        json!({"saved_usd": -0.0042}),
    );

    let file = server
        .upload("POST", "attachments?name=a.txt", "text")
        .await
        .ok();
    for (message, reason) in [
        (
            json!({"text": "Hi", "attachments": [file["id"]]}),
            "attachment",
        ),
        (json!({"text": "Hi ".repeat(2000)}), "longer"),
    ] {
        assert_says(
            &server.turn_with(&chat, message).await["tier_reason"],
            reason,
        );
    }
    assert_eq!(
        server
            .turn(&server.chat_with(json!({"route": "default"})).await, "Hi")
            .await["tier"],
        Value::Null
    );
    assert_eq!((classifier.asked().len(), cheap.asked().len()), (2, 1));
    server.delete(&format!("chats/{chat}")).await.ok();
    assert!(!server.get("runs").await.to_string().contains("thanks"));

    classifier.then(verdict("simple"));
    let call = server
        .call(json!({"model": "agent/General", "stream": true}))
        .await;
    assert_eq!(
        (
            call.streamed_text().as_str(),
            call.header("x-waypost-provider")
        ),
        ("Hi", "Cheap")
    );
    assert_eq!(
        server.run_of(&call).await["tier_reason"],
        "The classifier judged the message simple."
    );
}

#[tokio::test]
async fn prose_an_error_or_a_late_verdict_goes_to_the_main_route_and_a_slow_one_counts() {
    let tiers = tiers().await;
    let Tiers {
        server,
        cheap,
        classifier,
        ..
    } = &tiers;
    classifier.then(Reply::says("This one is simple."));
    tiers.assert_goes_up("held no verdict").await;
    classifier.then(Reply::error(500, "Out of memory"));
    assert_eq!(
        tiers.assert_goes_up("Out of memory").await["steps"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    classifier
        .then_live()
        .send(text(r#"{"verdict": "simple"}"#))
        .cut();
    tiers.assert_goes_up("could not be judged").await;

    server
        .patch("settings", json!({"classify_seconds": 0.3}))
        .await
        .ok();
    let dripping = classifier.then_live();
    dripping.send(text(r#"{"verdict": "simple"}"#));
    let late = tiers.assert_goes_up("within 0.3 s").await;
    assert_has(
        &late["steps"],
        json!([{"purpose": "classify", "status": "failed", "cost_usd": null}, {"status": "done"}]),
    );
    assert_eq!(cheap.asked().len(), 0);

    let slow = server.add_provider("Cold").await;
    server
        .put(
            "routes/classify",
            json!({"chain": [{"provider": "Cold", "model": "small"}]}),
        )
        .await
        .ok();
    server.be_patient().await;
    let (loading, run) = (
        slow.then_live(),
        server.send(&server.chat().await, "Hello").await,
    );
    eventually(async || slow.asked().pop()).await;
    assert_has(
        &server.get(&format!("runs/{run}")).await,
        json!({"status": "running", "answer": "", "tier": null}),
    );
    loading
        .send(text(r#"{"verdict": "#))
        .send(text(r#""simple"}"#))
        .send(finish("stop"))
        .raw("data: [DONE]\n\n");
    assert_has(
        &server.ended(&run).await,
        json!({"tier": "simple", "answer": "Hi"}),
    );

    server
        .put("routes/classify", json!({"chain": []}))
        .await
        .ok();
    tiers.assert_goes_up("“classify” is empty").await;
    server
        .patch("settings", json!({"classify_seconds": 0}))
        .await
        .refused(422, Some("classify_seconds"), "above 0");
}

#[tokio::test]
async fn a_classifier_that_is_off_or_hangs_is_passed_over_and_not_waited_for_twice() {
    let tiers = tiers().await;
    let Tiers {
        server,
        cheap,
        classifier,
        ..
    } = &tiers;
    let hanging = Site::start(Router::new().fallback(std::future::pending::<()>)).await;
    // Bound and not listening, so that no other test's server can take the port.
    let off = tokio::net::TcpSocket::new_v4().unwrap();
    off.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    server
        .patch("settings", json!({"awake_seconds": 0.2}))
        .await
        .ok();
    for url in [
        hanging.url.clone(),
        format!("http://{}", off.local_addr().unwrap()),
    ] {
        server
            .patch("providers/PC?validate=false", json!({"base_url": url}))
            .await
            .ok();
        for reason in ["it is unreachable", "it was unreachable"] {
            assert_has(
                &tiers.assert_goes_up(reason).await["steps"],
                json!([{"purpose": "answer"}]),
            );
        }
    }
    assert_eq!((cheap.asked().len(), classifier.asked().len()), (0, 0));

    assert_says(
        &server.turn(&server.chat().await, "/status").await["answer"],
        "small via PC was unreachable",
    );

    // Its list of models is a 404, which shows that it is awake.
    let answer = axum::routing::post(async || {
        axum::Json(json!({"choices": [{"message": {"content": r#"{"verdict": "simple"}"#}}]}))
    });
    let spare = Site::start(Router::new().route("/chat/completions", answer)).await;
    server
        .post(
            "providers?validate=false",
            with(cheap.named("Spare"), json!({"base_url": spare.url})),
        )
        .await
        .ok();
    let chain = ["PC", "Spare"].map(|provider| json!({"provider": provider, "model": "small"}));
    server
        .put("routes/classify", json!({"chain": chain}))
        .await
        .ok();
    server.be_patient().await;
    let run = server.ask().await;
    assert_has(
        &run,
        json!({"tier": "simple", "steps": [{"provider": "Spare", "reason": "written_order"}, {}]}),
    );
    assert_says(&run["steps"][0]["note"], "small via PC was skipped");
}

#[tokio::test]
async fn the_main_route_takes_over_from_a_simple_one_that_fails_before_its_first_word() {
    let tiers = tiers().await;
    let Tiers {
        server,
        main,
        cheap,
        classifier,
    } = &tiers;
    let thinks = Reply::chunks([delta(json!({"reasoning_content": "Hm"})), finish("length")]);
    for failure in [
        Reply::error(503, "Overloaded"),
        thinks,
        Reply::calls(&[("status", json!({}))]),
    ] {
        classifier.then(verdict("simple"));
        cheap.then(failure);
        tiers.assert_goes_up("the main route took over").await;
    }
    assert_each_says(&main.results(), &["No tools were offered"]);

    classifier.then(verdict("simple"));
    let (live, run) = (
        cheap.then_live(),
        server.send(&server.chat().await, "Hello").await,
    );
    live.send(text("Hel"));
    server.follow(&run, "").await.until("Hel").await;
    live.cut();
    assert_has(
        &server.ended(&run).await,
        json!({"status": "interrupted", "tier": "simple", "answer": "Hel"}),
    );

    let (_judging, run) = (
        classifier.then_live(),
        server.send(&server.chat().await, "Hello").await,
    );
    eventually(async || classifier.asked().get(4).cloned()).await;
    assert_eq!(
        server
            .post(&format!("runs/{run}/stop"), json!({}))
            .await
            .ok()["status"],
        "stopped"
    );
    assert_eq!(main.asked().len(), 3);
}

#[tokio::test]
async fn a_message_without_an_answer_never_reaches_the_simple_route_as_part_of_the_next() {
    let Tiers {
        server,
        main,
        cheap,
        classifier,
    } = tiers().await;
    let chat = server.chat().await;
    server
        .put("kill-switch", json!({"engaged": true}))
        .await
        .ok();
    server.turn(&chat, "Check the NAS").await;
    server
        .put("kill-switch", json!({"engaged": false}))
        .await
        .ok();
    classifier.then(verdict("simple")).then(verdict("complex"));
    server.turn(&chat, "Thanks").await;
    assert_eq!(
        cheap.said(),
        ["Check the NAS", "(Stopped before an answer.)", "Thanks"]
    );

    main.then(Reply::error(500, "Down"));
    server.turn(&chat, "Plan a backup").await;
    assert_says(
        &server.turn(&chat, "Hello?").await["tier_reason"],
        "got no answer",
    );
    assert_eq!(main.said().pop().unwrap(), "Plan a backup\n\nHello?");

    classifier.then(Reply::error(500, "Down"));
    assert_says(
        &server.ask_agent("auto", "Hello").await["tier_reason"],
        "already failed for this message",
    );
    assert_eq!(classifier.asked().len(), 3);
}

#[tokio::test]
async fn a_model_that_refuses_a_temperature_is_asked_without_one_from_then_on() {
    let Tiers {
        server,
        classifier,
        cheap: _cheap,
        ..
    } = tiers().await;
    classifier.then(Reply::error(
        400,
        "Unsupported value: 'temperature' does not support 0 with this model.",
    ));
    classifier.then(verdict("simple")).then(verdict("simple"));
    assert_eq!(
        [&server.ask().await["tier"], &server.ask().await["tier"]],
        ["simple"; 2]
    );
    assert_eq!(
        each(&json!(classifier.asked()), "temperature"),
        json!([0.0, null, null])
    );
}

#[tokio::test]
async fn one_request_sets_up_the_proposed_models_and_keeps_the_failover() {
    let server = Launch::new().start().await;
    assert_eq!(
        server.get("triage").await,
        json!({"agent": "General", "is_set_up": false, "current": null, "proposal": null})
    );
    let a = server.add_provider("A").await;
    let proposal = server.get("triage").await["proposal"].clone();
    assert_has(
        &proposal,
        json!({"strong": {"model": "large"}, "cheap": {"model": "small"}, "classifier": {"model": "small"}}),
    );
    let unknown = with(
        proposal.clone(),
        json!({"classifier": {"provider": "A", "model": "tiny"}}),
    );
    server
        .put("triage", unknown)
        .await
        .refused(422, Some("classifier"), "no model “tiny”");
    assert_eq!(
        Response::to(server.request("GET", "routes/strong"))
            .await
            .status,
        404
    );

    for _ in 0..2 {
        assert_eq!(
            server.put("triage", proposal.clone()).await.ok()["is_set_up"],
            true
        );
    }
    for (route, models) in [
        ("strong", json!(["large", "small"])),
        ("cheap", json!(["small"])),
        ("default", json!(["small"])),
    ] {
        assert_eq!(
            each(
                &server.get(&format!("routes/{route}")).await["chain"],
                "model"
            ),
            models
        );
    }
    server.be_patient().await;
    a.then(verdict("complex"));
    assert_eq!(
        each(&server.ask().await["steps"], "route"),
        json!(["classify", "strong"])
    );
}
