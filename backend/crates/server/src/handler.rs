//! Registers handlers in a way that compiles quickly.
//!
//! Axum wraps each handler in a dozen generic types. For each of them, rustc proves again that the
//! handler's future is `Send`, by walking every future that it awaits. Turning all handlers into
//! one type first leaves one such proof for each, which saves about a minute of every build.

use axum::extract::Request;
use axum::handler::Handler;
use axum::response::Response;
use futures_util::future::BoxFuture;

use crate::state::AppState;

/// A handler whose own type is forgotten.
#[derive(Clone, Copy)]
pub struct ErasedHandler(pub fn(Request, AppState) -> BoxFuture<'static, Response>);

impl Handler<(), AppState> for ErasedHandler {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: Request, state: AppState) -> Self::Future {
        (self.0)(request, state)
    }
}

/// Works like `utoipa_axum::routes!`, and takes the handlers of one path.
#[macro_export]
macro_rules! endpoints {
    ($($handler:ident),+) => {{
        // Each variable takes its function's name, by which utoipa finds the documentation.
        $(let $handler = $crate::handler::ErasedHandler(|request, state| {
            axum::handler::Handler::call($handler, request, state)
        });)+
        utoipa_axum::routes!($($handler),+)
    }};
}
