//! What every other crate speaks: the error of a request, the server's settings, checks on typed fields, and the
//! prompt and token counts in a form that belongs to no protocol.
//!
//! Nothing here talks to Postgres or to a provider.

pub mod config;
pub mod error;
pub mod field;
pub mod frontend;
pub mod prompt;
pub mod usage;
