//! The HTTP server.
//!
//! A request passes through these modules in order:
//!
//! 1. `server` accepts the connection, and `router` finds the handler.
//! 2. `outage` refuses the request if Postgres is unreachable.
//! 3. `guard` identifies the caller, and checks that they may use the endpoint.
//! 4. `extract` parses the path, the query and the body.
//! 5. A handler in `api`, `openai`, `systemone`, `monitoring` or `pages` calls a service.
//! 6. `error` turns a failure into a response, and `security_headers` completes every response.
//!
//! The doc comment of a handler with `#[utoipa::path]` is published in the API reference. Its first
//! paragraph is the summary, which has no full stop because the reference page adds one. The name
//! of the function is published too, as the operation id, so it must not change.

mod api;
mod assets;
mod error;
mod extract;
mod guard;
mod handler;
mod login_cookie;
mod monitoring;
mod openai;
mod openapi;
mod outage;
mod pages;
mod redirect;
mod router;
mod security_headers;
mod server;
mod state;
mod systemone;

pub use self::server::Server;
