//! Sources on disk, and scripted tool calls.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use axum::Router;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Provider, Reply, Response, Server, delta, each, eventually, finish, string, usage};

/// Any web server on loopback.
pub struct Site {
    pub url: String,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Site {
    pub async fn start(router: Router) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self {
            url,
            _serving: AbortOnDropHandle::new(tokio::spawn(
                axum::serve(listener, router).into_future(),
            )),
        }
    }
}

impl Reply {
    /// Each is a tool's name with its arguments.
    pub fn calls(calls: &[(&str, Value)]) -> Self {
        let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
            json!({"index": index, "id": format!("c{index}"), "function": {"name": name, "arguments": arguments.to_string()}})
        });
        Self::chunks([
            delta(json!({"tool_calls": calls.collect::<Vec<_>>()})),
            finish("tool_calls"),
            usage(1000, 200),
        ])
    }
}

impl Provider {
    pub fn last_body(&self) -> Value {
        self.asked().pop().unwrap()
    }

    pub fn system(&self) -> String {
        string(&self.last_body()["messages"][0]["content"]).to_owned()
    }

    /// The texts of the last request's messages, without the instructions at its start and end.
    pub fn said(&self) -> Vec<String> {
        let body = self.last_body();
        let texts = body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .skip(1)
            .map(|message| string(&message["content"]));
        texts
            .map(|text| text.split("\n\n(Unless I or").next().unwrap().to_owned())
            .collect()
    }

    /// The names of the tools in the last request.
    pub fn offered(&self) -> Vec<String> {
        let body = self.last_body();
        body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| string(&tool["function"]["name"]).to_owned())
            .collect()
    }

    /// The tool results in the last request, as the model saw them.
    pub fn results(&self) -> Vec<String> {
        let body = self.last_body();
        let results = body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "tool");
        results
            .map(|message| string(&message["content"]).to_owned())
            .collect()
    }
}

impl Server {
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.launch.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// The folder of that name, once it is indexed.
    pub async fn add_source(&self, name: &str) -> Value {
        self.post(
            "sources",
            json!({"name": name, "path": self.launch.path(name)}),
        )
        .await
        .ok();
        self.indexed(name).await
    }

    pub async fn indexed(&self, name: &str) -> Value {
        eventually(async || {
            Some(self.get(&format!("sources/{name}")).await)
                .filter(|source| source["status"] != "indexing")
        })
        .await
    }

    /// The paths of the hits.
    pub async fn search(&self, words: &str) -> Value {
        each(
            &self
                .get(&format!(
                    "search?{}",
                    serde_urlencoded::to_string([("q", words)]).unwrap()
                ))
                .await["items"],
            "path",
        )
    }

    pub async fn upload(
        &self,
        method: &str,
        endpoint: &str,
        bytes: impl Into<Vec<u8>>,
    ) -> Response {
        Response::to(self.request(method, endpoint).body(bytes.into())).await
    }

    pub async fn ask_agent(&self, agent: &str, text: &str) -> Value {
        self.turn(&self.chat_with(json!({"agent": agent})).await, text)
            .await
    }

    /// Has the model make these calls in a new chat, and gives their results as it saw them.
    pub async fn use_tools(
        &self,
        provider: &Provider,
        message: &str,
        calls: &[(&str, Value)],
    ) -> Vec<String> {
        provider.then(Reply::calls(calls));
        let run = self.ask_agent("General", message).await;
        assert_eq!(run["status"], "done", "{run}");
        provider.results()
    }
}

#[track_caller]
pub fn assert_each_says(results: &[String], words: &[&str]) {
    assert_eq!(results.len(), words.len(), "{results:#?}");
    for (result, words) in results.iter().zip(words) {
        assert!(result.contains(words), "{result} does not say “{words}”");
        assert!(
            result.starts_with("<untrusted_data") && result.ends_with("</untrusted_data>"),
            "{result}"
        );
    }
}

pub fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        zip.start_file(*path, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    let xml = format!(r#"<w:document xmlns:w="urn:word"><w:body>{body}</w:body></w:document>"#);
    zipped(&[
        ("word/footer1.xml", b"<ftr><p><t>Page foot</t></p></ftr>"),
        ("word/document.xml", xml.as_bytes()),
    ])
}

pub fn pdf(text: &str) -> Vec<u8> {
    let page = format!("BT /F1 12 Tf 72 720 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut file, mut table) = (
        "%PDF-1.4\n".to_owned(),
        "xref\n0 6\n0000000000 65535 f \n".to_owned(),
    );
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF",
        file.len()
    )
    .into_bytes()
}
