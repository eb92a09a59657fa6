//! Defines references to what a run read, and the citations in its answer.

use serde::{Deserialize, Serialize};

use crate::word::words;

/// A document, web page, attachment or tool result that a model was shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Reference {
    pub kind: ReferenceKind,
    /// This is `SOURCE/PATH` for a document, the URL for a page, and the name for an attachment or
    /// a tool.
    pub id: String,
    pub title: String,
    /// Whether the model saw only a snippet from a search.
    pub is_snippet: bool,
}

words! {
    ReferenceKind {
        Document = "document",
        Page = "page",
        Attachment = "attachment",
        Tool = "tool",
    }
}

/// One line under an answer's `## Sources`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Citation {
    pub text: String,
    /// The thing that the line refers to. It is null if the run read no such thing, so the citation
    /// is unverified.
    pub read: Option<Reference>,
}

impl Reference {
    pub fn new(kind: ReferenceKind, id: impl Into<String>, title: impl Into<String>) -> Self {
        Self {
            kind,
            id: id.into(),
            title: title.into(),
            is_snippet: false,
        }
    }

    pub fn document(source: &str, path: &str, title: &str) -> Self {
        Self::new(ReferenceKind::Document, format!("{source}/{path}"), title)
    }

    /// Marks the reference as one of which the model saw only a snippet.
    pub fn into_snippet(self) -> Self {
        Self {
            is_snippet: true,
            ..self
        }
    }
}
