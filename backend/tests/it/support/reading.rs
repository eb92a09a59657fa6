//! Helpers for tests of sources and tools: files on disk, scripted tool calls, and views of what
//! the model was sent.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use axum::Router;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{
    MockProvider, Reply, Response, Server, delta_chunk, eventually, finish_chunk, pluck, string,
    usage_chunk,
};

/// A web server on loopback that serves any router until it is dropped.
pub struct MockSite {
    pub url: String,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl MockSite {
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
    /// Calls these tools. Each item is a tool's name and its arguments.
    pub fn tool_calls(calls: &[(&str, Value)]) -> Self {
        let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
            json!({
                "index": index,
                "id": format!("c{index}"),
                "function": {"name": name, "arguments": arguments.to_string()},
            })
        });
        Self::event_stream([
            delta_chunk(json!({"tool_calls": calls.collect::<Vec<_>>()})),
            finish_chunk("tool_calls"),
            usage_chunk(1000, 200),
        ])
    }
}

impl MockProvider {
    pub fn last_body(&self) -> Value {
        self.requests().pop().unwrap()
    }

    pub fn system_prompt(&self) -> String {
        string(&self.last_body()["messages"][0]["content"]).to_owned()
    }

    /// Returns the texts of the last request's messages, without the system prompt and the closing
    /// instruction about the language.
    pub fn message_texts(&self) -> Vec<String> {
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

    /// Returns the names of the tools in the last request.
    pub fn offered_tools(&self) -> Vec<String> {
        let body = self.last_body();
        body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| string(&tool["function"]["name"]).to_owned())
            .collect()
    }

    /// Returns the tool results in the last request, as the model saw them.
    pub fn tool_results(&self) -> Vec<String> {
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
    /// Writes a file in the server's temporary folder, and returns its full path.
    pub fn write_file(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.launch.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Adds the folder of that name as a source, and returns the source once it is indexed.
    pub async fn add_source(&self, name: &str) -> Value {
        self.post(
            "sources",
            json!({"name": name, "path": self.launch.path(name)}),
        )
        .await
        .assert_ok();
        self.wait_until_indexed(name).await
    }

    pub async fn wait_until_indexed(&self, name: &str) -> Value {
        eventually(async || {
            Some(self.get(&format!("sources/{name}")).await)
                .filter(|source| source["status"] != "indexing")
        })
        .await
    }

    /// Searches the sources, and returns the paths of the hits.
    pub async fn search_paths(&self, words: &str) -> Value {
        pluck(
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
        Response::fetch(self.request(method, endpoint).body(bytes.into())).await
    }

    pub async fn ask_agent(&self, agent: &str, text: &str) -> Value {
        self.run_turn(&self.create_chat_with(json!({"agent": agent})).await, text)
            .await
    }

    /// Has the model make these calls in a new chat, and returns their results as it saw them.
    pub async fn use_tools(
        &self,
        provider: &MockProvider,
        message: &str,
        calls: &[(&str, Value)],
    ) -> Vec<String> {
        provider.enqueue(Reply::tool_calls(calls));
        let run = self.ask_agent("General", message).await;
        assert_eq!(run["status"], "done", "{run}");
        provider.tool_results()
    }
}

/// Asserts that each tool result contains its words, and is fenced as untrusted data.
#[track_caller]
pub fn assert_fenced_results(results: &[String], words: &[&str]) {
    assert_eq!(results.len(), words.len(), "{results:#?}");
    for (result, words) in results.iter().zip(words) {
        assert!(result.contains(words), "{result} does not say “{words}”");
        assert!(
            result.starts_with("<untrusted_data") && result.ends_with("</untrusted_data>"),
            "{result}"
        );
    }
}

pub fn zip_archive(files: &[(&str, &[u8])]) -> Vec<u8> {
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
    zip_archive(&[
        ("word/footer1.xml", b"<ftr><p><t>Page foot</t></p></ftr>"),
        ("word/document.xml", xml.as_bytes()),
    ])
}

pub fn pdf(text: &str) -> Vec<u8> {
    let page = format!("BT /F1 12 Tf 72 720 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font \
         << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = "xref\n0 6\n0000000000 65535 f \n".to_owned();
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
