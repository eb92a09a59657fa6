//! The provider behind every gateway: nginx with a fixed answer, whole, as a stream, or as a slow stream.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::process::Process;

pub const PORT: u16 = 18_700;
/// Where the same nginx does nothing but pass requests on to itself.
pub const PROXY_PORT: u16 = 18_701;
/// Each is a model's name, and the first part of its path.
pub const MODELS: [&str; 3] = ["whole", "stream", "slow"];
pub const SLOW_SECONDS: usize = 20;
pub const WORDS: usize = 50;

pub fn base_url(model: &str) -> String {
    format!("http://127.0.0.1:{PORT}/{model}/v1")
}

pub async fn start(folder: &Path) -> Result<Process> {
    let reply = |object: &str, choices: Value| json!({"id": "chatcmpl-1", "object": object, "created": 1_700_000_000, "model": "fixed", "choices": choices});
    let usage =
        json!({"prompt_tokens": 80, "completion_tokens": WORDS, "total_tokens": 80 + WORDS});
    let message = json!({"role": "assistant", "content": "word ".repeat(WORDS)});
    let mut whole = reply(
        "chat.completion",
        json!([{"index": 0, "message": message, "finish_reason": "stop"}]),
    );
    let chunk = |delta, finish| {
        reply(
            "chat.completion.chunk",
            json!([{"index": 0, "delta": delta, "finish_reason": finish}]),
        )
    };
    let mut chunks = vec![chunk(json!({"content": "word "}), None); WORDS];
    chunks[0]["choices"][0]["delta"]["role"] = json!("assistant");
    let mut last = reply("chat.completion.chunk", json!([]));
    (whole["usage"], last["usage"]) = (usage.clone(), usage);
    chunks.extend([chunk(json!({}), Some("stop")), last]);
    let stream = chunks
        .iter()
        .map(|chunk| format!("data: {chunk}\n\n"))
        .collect::<String>()
        + "data: [DONE]\n\n";
    fs::write(folder.join("reply.json"), whole.to_string())?;
    fs::write(folder.join("reply.sse"), &stream)?;
    fs::write(folder.join("slow.sse"), &stream)?;

    let (root, rate) = (folder.display(), stream.len() / SLOW_SECONDS);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {root}/{kind};"));
    // A file is not served to a POST, but it is as the page of an error.
    let configuration = format!(
        "daemon off; pid {root}/nginx.pid; error_log stderr; worker_rlimit_nofile 16384;
         events {{ worker_connections 8192; }}
         http {{
             access_log off; keepalive_requests 100000000; open_file_cache max=8; {temporary}
             client_max_body_size 0; client_body_buffer_size 1m;
             types {{ application/json json; text/event-stream sse; }}
             upstream provider {{ server 127.0.0.1:{PORT}; keepalive 128; keepalive_requests 100000000; }}
             server {{
                 listen 127.0.0.1:{PORT} backlog=4096; root {root};
                 location /whole/ {{ error_page 418 =200 /reply.json; return 418; }}
                 location /stream/ {{ error_page 418 =200 /reply.sse; return 418; }}
                 location /slow/ {{ error_page 418 =200 /slow.sse; return 418; }}
                 location = /slow.sse {{ limit_rate {rate}; }}
             }}
             server {{
                 listen 127.0.0.1:{PROXY_PORT};
                 location / {{ proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection ''; }}
             }}
         }}",
        temporary = temporary.concat()
    );
    let file = folder.join("nginx.conf");
    fs::write(&file, configuration)?;
    let mut nginx = Process::start(
        Command::new("nginx").args(["-e", "stderr", "-c"]).arg(file),
        &folder.join("nginx.log"),
    )?;
    nginx
        .until(async |_| std::net::TcpStream::connect(("127.0.0.1", PORT)).ok())
        .await?;
    Ok(nginx)
}
