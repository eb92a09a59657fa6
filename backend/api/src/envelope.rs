//! Defines the shapes that all endpoints share: a page of a list, and the body of an error.

use serde::{Deserialize, Serialize};

/// One page of a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send this as `cursor` to get the following page. It is null on the last page.
    pub next: Option<String>,
}

impl<T> From<Vec<T>> for Page<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, next: None }
    }
}

/// The body of every error reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ErrorReply {
    pub error: Problem,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Problem {
    /// A fixed word for the kind of error, for programs to check.
    pub code: String,
    /// An explanation for a person to read.
    pub message: String,
    /// The part of the request that is at fault, such as `models[0].id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// The field of a PATCH that holds the values which its sender last saw. If one has changed since,
/// the reply is 409.
pub const SEEN_FIELD: &str = "seen";
