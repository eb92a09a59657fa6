//! Sources, the documents in them, and what a search finds.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;

pub const MAX_FILE_BYTES: usize = 32 << 20;

/// What an admin chooses about a source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SourceSettings {
    pub name: String,
    /// A folder on the server. Null for a source of uploaded files.
    pub path: Option<String>,
    /// The ids of the members who may read it, beside the admins. Null is everyone.
    pub members: Option<Vec<Uuid>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Source {
    #[serde(flatten)]
    pub settings: SourceSettings,
    pub status: SourceStatus,
    /// Why it failed.
    pub error: Option<String>,
    pub documents: usize,
    /// The files that are still to be read.
    pub waiting: usize,
    /// The first 200 files that could not be read.
    pub skipped: Vec<Skipped>,
    pub skipped_count: usize,
    /// Null while the `embedding` route has no model.
    pub vectors: Option<VectorProgress>,
}

words! {
    SourceStatus {
        Indexing = "indexing",
        Ready = "ready",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct VectorProgress {
    pub model: String,
    /// How many documents have vectors. The others are found by their words.
    pub documents: usize,
    /// Why no more are being made for now.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Hit {
    pub source: String,
    pub path: String,
    pub title: String,
    /// The passage that fits best, as raw text.
    pub snippet: String,
    /// Where that passage begins, in bytes of the document's text.
    pub offset: usize,
    /// Compares only within one search.
    pub score: f32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Document {
    pub source: String,
    pub path: String,
    pub title: String,
    pub text: String,
}

/// A source, a folder in one, or a document.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Listed {
    pub source: String,
    /// Empty for a source itself.
    pub path: String,
    /// How many documents are under it. Null for a document.
    pub documents: Option<i64>,
}

/// A Markdown file's front matter, which may be empty, and the rest.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
        return ("", text);
    };
    let mut end = first.len();
    for line in lines {
        if line.trim_end() == "---" {
            return (&text[first.len()..end], &text[end + line.len()..]);
        }
        end += line.len();
    }
    ("", text)
}

/// In lower case; empty if it has none.
pub fn extension(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase())
        .unwrap_or_default()
}

pub fn is_markdown(path: &str) -> bool {
    matches!(extension(path).as_str(), "md" | "markdown")
}
