//! The commands that talk to a server.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::support::*;

/// The exit code, standard output and standard error.
type Ended = (i32, String, String);

fn start(server: &Server, key: &str, arguments: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_waypost"));
    command
        .env_clear()
        .env("WAYPOST_URL", format!("{}/v1/", server.url))
        .env("WAYPOST_API_KEY", key)
        .args(arguments);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

async fn end(mut child: Child, input: &[u8]) -> Ended {
    if let Some(mut stdin) = child.stdin.take() {
        let _ = stdin.write_all(input).await;
    }
    let output = child.wait_with_output().await.unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, error)
}

async fn run(server: &Server, arguments: &[&str]) -> Ended {
    end(start(server, TOKEN, arguments), b"").await
}

async fn json_of(server: &Server, arguments: &[&str]) -> Value {
    let (code, out, error) = run(server, &[arguments, &["--json"]].concat()).await;
    assert_eq!((code, error.as_str()), (0, ""));
    serde_json::from_str(&out).unwrap()
}

#[tokio::test]
async fn ask_reads_standard_input_and_its_chat_can_go_on() {
    let (server, a, _b) = pair().await;
    let (key, _) = server.key(json!({})).await;
    let (code, out, receipt) = end(
        start(&server, &key, &["ask", "Sum", "up:"]),
        "\u{feff}  één\n".as_bytes(),
    )
    .await;
    assert_eq!((code, out.as_str()), (0, "Hi\n"));
    assert!(
        receipt.starts_with("General · small via A · 1000 in, 200 out · ")
            && receipt.contains("$0.0014"),
        "{receipt}"
    );
    let chat = receipt.trim().rsplit(' ').next().unwrap();
    assert_has(
        &json_of(&server, &["ask", "--chat", chat, "More"]).await,
        json!({"answer": "Hi", "cost_usd": 0.0014}),
    );
    assert_eq!(a.said(), ["Sum up:\n\n  één", "Hi", "More"]);
}

#[tokio::test]
async fn ask_streams_and_ctrl_c_stops_the_run() {
    let (server, a, _b) = pair().await;
    let reply = a.then_live();
    reply.send(text("Half"));
    let (mut child, mut seen) = (start(&server, TOKEN, &["ask", "Hello"]), [0; 4]);
    drop(child.stdin.take());
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut seen)
        .await
        .unwrap();
    assert_eq!(&seen, b"Half");
    kill(
        Pid::from_raw(child.id().unwrap().cast_signed()),
        Signal::SIGINT,
    )
    .unwrap();
    assert_eq!(end(child, b"").await.0, 130);
    assert_eq!(server.get("runs").await["items"][0]["status"], "stopped");
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let (server, a, b) = pair().await;
    for provider in [&a, &b] {
        provider.then(Reply::error(401, "Bad key"));
    }
    let capped = server.key(json!({"cap_usd": 0})).await.0;
    let narrow = server
        .key(json!({"name": "Narrow", "scopes": ["metrics"]}))
        .await
        .0;
    let closed = format!(
        "http://{}",
        std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    for (key, arguments, input, code, words) in [
        (TOKEN, &["ask", "Hello"][..], &b""[..], 1, "Bad key"),
        (TOKEN, &["ask"], b" \n", 2, "Give a question"),
        (TOKEN, &["ask"], b"caf\xe9", 2, "UTF-8"),
        (TOKEN, &["ask"], &vec![b'x'; 2 << 20], 2, "1 MiB"),
        (
            TOKEN,
            &["ask", "--agent", "Nobody", "Hello"],
            b"",
            2,
            "no agent “Nobody”",
        ),
        (TOKEN, &["cost", "--month", "May"], b"", 2, "2026-12"),
        (
            TOKEN,
            &["status", "--url", &closed],
            b"",
            3,
            "could not be reached",
        ),
        (
            TOKEN,
            &["status", "--url", &a.url],
            b"",
            3,
            "as Waypost does",
        ),
        ("", &["status"], b"", 4, "Set WAYPOST_API_KEY"),
        ("wp_guessed", &["runs"], b"", 4, "does not know the key"),
        (&narrow, &["cost"], b"", 4, "“chat” scope"),
        (&capped, &["ask", "Hello"], b"", 5, "monthly cap"),
    ] {
        let ended = end(start(&server, key, arguments), input).await;
        assert!(
            (ended.0, ended.1.as_str()) == (code, "") && ended.2.contains(words),
            "{arguments:?}: {ended:?}"
        );
    }
    assert_eq!(
        server.get("chats").await["items"].as_array().unwrap().len(),
        1
    );
}

#[tokio::test]
async fn the_reports_say_what_the_api_says() {
    clear_of_midnight().await;
    let server = Launch::new().start().await;
    assert_eq!(run(&server, &["status"]).await.0, 1);
    let _provider = server.add_provider("A").await;
    let turn = server.ask().await;
    let id = string(&turn["id"]);
    assert_eq!(
        json_of(&server, &["runs", "--kind", "turn"]).await,
        server.get("runs").await
    );
    assert_eq!(json_of(&server, &["runs", id]).await, turn);
    assert_eq!(
        json_of(&server, &["cost", "--by", "agent"]).await["groups"],
        server.get("spend/month?by=agent").await["groups"]
    );
    assert_has(
        &json_of(&server, &["status"]).await["routes"][0],
        json!({"name": "default", "order": [{"provider": "A"}]}),
    );
    for arguments in [&["status"][..], &["cost"], &["runs"], &["runs", id]] {
        let (code, out, _) = run(&server, arguments).await;
        assert!(
            code == 0 && out.contains("$0.0014") && out.contains("small via A"),
            "{out}"
        );
    }
}

#[test]
fn bash_completes_commands_and_their_values() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(waypost cost --by m); COMP_CWORD=3
                    _waypost waypost m --by; echo "${COMPREPLY[*]}""#;
    let output = std::process::Command::new("bash")
        .args(["-c", script, env!("CARGO_BIN_EXE_waypost")])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "model member\n");
}

#[tokio::test]
async fn decide_tells_proceed_escalate_and_unavailable_apart() {
    let server = Launch::new().start().await;
    let (jev, (key, _)) = (
        server.add_decider().await,
        server.key(json!({"scopes": ["decide"]})).await,
    );
    let decide = async |arguments: &[&str], input: &str| {
        end(
            start(&server, &key, &[&["decide"], arguments].concat()),
            input.as_bytes(),
        )
        .await
    };
    for (reply, code, printed, said) in [
        (
            Reply::nouls([("command", 0.01)]),
            0,
            "proceed\n",
            "reaches the threshold",
        ),
        (
            Reply::nouls([("command", 0.2)]),
            6,
            "escalate\n",
            "below the threshold",
        ),
        (
            Reply::error(403, "Forbidden"),
            3,
            "",
            "The decision model is unavailable",
        ),
    ] {
        jev.then(reply);
        let ended = decide(&["gate", "--", "rm", "--help"], "").await;
        assert!(
            (ended.0, ended.1.as_str()) == (code, printed) && ended.2.contains(said),
            "{ended:?}"
        );
    }
    assert_eq!(jev.last_body()["state"], "rm --help");
    let mut unread = start(&server, &key, &["decide", "gate", "ls"]);
    drop(unread.stdout.take());
    assert_eq!(end(unread, b"").await.0, 6);

    assert_eq!(
        decide(
            &["choose", "-o", "pi: DNS", "-o", "nas:22"],
            "\u{feff}zpool status\r\n"
        )
        .await
        .1,
        "nas:22\n"
    );
    assert_has(
        &jev.last_body(),
        json!({"state": "zpool status", "questions": {"choose": {"criteria": {"pi": "DNS"}}}}),
    );
    jev.then(Reply::nouls([(0, 0.1), (1, 0.5), (2, 0.7)]));
    assert_eq!(
        decide(&["rerank", "backup"], "one\r\n\r\ntwo\r\nthree")
            .await
            .1,
        "three\ntwo\n"
    );
    assert!(
        decide(
            &["ask"],
            r#"{"state": "", "questions": {"q": {"type": "noul", "instructions": "?"}}}"#
        )
        .await
        .1
        .contains(r#""noul": 0.9"#)
    );
    assert_eq!(
        [
            decide(&["ask"], "{").await.0,
            decide(&["triage"], "").await.0
        ],
        [2, 2]
    );

    let call = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "gate", "arguments": {"state": "ls"}}}"#;
    let (code, replies, _) = end(
        start(&server, "wp_revoked", &["mcp"]),
        format!("not JSON\n\n{call}\n").as_bytes(),
    )
    .await;
    let replies: Value = replies
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    assert_has(
        &json!([code, replies]),
        json!([0, [{"error": {"code": -32700}}, {"id": 1, "result": {"isError": true}}]]),
    );
}

#[tokio::test]
async fn eval_prints_its_figures_and_its_bounds_set_the_exit_code() {
    let (server, a, b) = pair().await;
    server.be_patient().await;
    let file = server.write("my cases.csv", "Text;Tier\nHi;simple\nIs it up?;complex\n");
    let eval = async |more: &[&str]| {
        a.then(Reply::says(r#"{"verdict": "simple"}"#))
            .then(Reply::says(r#"{"verdict": "simple"}"#));
        run(
            &server,
            &[&["eval", "triage", "--route", "default"], more].concat(),
        )
        .await
    };
    let (code, out, error) = eval(&[
        "--cases",
        file.to_str().unwrap(),
        "--json",
        "--min",
        "accuracy=50%",
    ])
    .await;
    assert!(code == 0 && error.contains("“my-cases”: 2"), "{error}");
    assert_figures(
        &serde_json::from_str(&out).unwrap(),
        &[("accuracy", 0.5, 2)],
    );
    let (code, out, error) = eval(&[
        "--set",
        "my-cases",
        "--min",
        "accuracy=0,9",
        "--max",
        "complex_sent_down=0",
    ])
    .await;
    assert_eq!(
        (code, error.trim()),
        (
            7,
            "accuracy is 0.5000, below 0.9. complex_sent_down is 1.0000, above 0."
        )
    );
    assert!(
        out.contains("9.5% to 90.5%") && out.contains("small via A"),
        "{out}"
    );
    a.then(Reply::error(400, "No"));
    b.then(Reply::error(400, "No"));
    let (code, _, error) = eval(&["--set", "my-cases", "--max", "fallbacks=1"]).await;
    assert!(code == 7 && error.contains("failed in 1 of 2"), "{error}");
    assert_eq!(eval(&["--min", "accuracy=90"]).await.0, 2);
    let (code, out, _) = eval(&["--held-out", "--limit", "0.001", "--json"]).await;
    assert!(code == 1 && out.contains(r#""metrics": {}"#), "{out}");
    assert_eq!(
        eval(&["--limit", "0.001", "--min", "accuracy=0"]).await.0,
        1
    );
    let (code, _, error) = eval(&["--min", "acuracy=0.9"]).await;
    assert!(code == 2 && error.contains("It has: accuracy"), "{error}");
}
