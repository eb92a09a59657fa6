//! Waypost's entry points: the HTTP server, the MCP server, and the services that they share.
//!
//! [`app`] starts and stops the services. [`http`] and [`mcp`] translate between their protocols
//! and those services. A handler must never hold SQL, and a rule that should apply to every entry
//! point belongs in the crates below this one.

pub mod app;
pub mod http;
pub mod mcp;
