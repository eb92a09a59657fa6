//! The types that the server and the frontend exchange, and the pure rules that both apply to them.
//! No IO happens here, and the crate builds for wasm.

mod agent;
mod audit;
mod base_url;
mod channel;
mod chat;
mod command;
mod decide;
mod decision;
mod dispatch;
mod eval;
mod key;
mod knowledge;
mod member;
mod memory;
mod mission;
mod model;
mod money;
mod number;
mod part;
mod preset;
mod provider;
mod reference;
mod resolve;
mod route;
mod run;
mod secret;
mod skill;
mod spend;
mod tool;
mod triage;
mod word;
mod worker;

pub use agent::*;
pub use audit::*;
pub use base_url::*;
pub use channel::*;
pub use chat::*;
pub use command::*;
pub use decide::*;
pub use decision::*;
pub use dispatch::*;
pub use eval::*;
pub use key::*;
pub use knowledge::*;
pub use member::*;
pub use memory::*;
pub use mission::*;
pub use model::*;
pub use money::*;
pub use number::*;
pub use part::*;
pub use preset::*;
pub use provider::*;
pub use reference::*;
pub use resolve::*;
pub use route::*;
pub use run::*;
pub use secret::*;
use serde::{Deserialize, Serialize};
pub use skill::*;
pub use spend::*;
pub use tool::*;
pub use triage::*;
pub use worker::*;

/// One page of a list. `next` is the `cursor` that gives the following page.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Page<T> {
    pub items: Vec<T>,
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
    pub code: String,
    pub message: String,
    /// The part of the request that is at fault, such as `models[0].id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// The field of a PATCH that holds the values which its sender last saw. If one has changed since, the reply is 409.
pub const SEEN_FIELD: &str = "seen";

fn yes() -> bool {
    true
}
