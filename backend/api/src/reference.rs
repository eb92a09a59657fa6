//! What a run read, and what its answer cites.

use serde::{Deserialize, Serialize};

use crate::word::words;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Reference {
    pub kind: ReferenceKind,
    /// `SOURCE/PATH`, an address, or the name of an attachment or a tool.
    pub id: String,
    pub title: String,
    /// Whether only a search's snippet of it was seen.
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
    /// Null if the run read no such thing, which leaves the citation unverified.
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

    pub fn snippet(self) -> Self {
        Self {
            is_snippet: true,
            ..self
        }
    }
}
