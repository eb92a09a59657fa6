//! The server: the state that all entry points share, the HTTP endpoints and the MCP endpoint.
//!
//! A handler translates between its protocol and the crates below. It holds no policy and no SQL.

pub mod app;
pub mod http;
pub mod mcp;
