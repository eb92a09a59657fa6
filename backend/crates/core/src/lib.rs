//! The types that every other crate shares: the error of a request, the server's settings, checks
//! on the fields that people type, and prompts and token counts in a form that belongs to no
//! protocol.
//!
//! Nothing here may talk to Postgres or to a provider.

pub mod config;
pub mod error;
pub mod field;
pub mod forwarded;
pub mod frontend;
pub mod prompt;
pub mod save_options;
pub mod usage;
