//! Turns an [`Error`] into an HTTP response with a status and a JSON body.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use waypost_api::{ErrorReply, Problem, Undecided};
use waypost_core::error::{Error, Kind};

/// The result of a handler or an extractor. Other functions return the core `Result`, which `?`
/// converts.
pub type ApiResult<T> = Result<T, ApiError>;

/// An error that can be sent to the client.
pub struct ApiError(pub Error);

impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let (status, code) = status_and_code(error.kind);

        // Clients of the decision endpoints expect a body of their own.
        if error.kind == Kind::Undecided {
            let body = Undecided {
                error: error.message,
                retry: true,
            };
            return (status, Json(body)).into_response();
        }

        let problem = Problem {
            code: code.to_owned(),
            message: error.message.clone(),
            field: error.field.clone(),
        };
        let mut response = (status, Json(ErrorReply { error: problem })).into_response();

        let headers = response.headers_mut();
        if error.kind == Kind::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(wait) = error.retry_after {
            let seconds = wait.as_secs_f64().ceil() as u64;
            headers.insert(header::RETRY_AFTER, HeaderValue::from(seconds));
        }

        // Middleware reads the error from here, for example to rewrite it in OpenAI's format.
        response.extensions_mut().insert(error);
        response
    }
}

/// Returns the HTTP status for a kind of error, and the `code` that its JSON body carries.
pub fn status_and_code(kind: Kind) -> (StatusCode, &'static str) {
    match kind {
        Kind::Malformed => (StatusCode::BAD_REQUEST, "malformed"),
        Kind::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
        Kind::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
        Kind::NotFound => (StatusCode::NOT_FOUND, "not_found"),
        Kind::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
        Kind::Conflict | Kind::StillAnswering => (StatusCode::CONFLICT, "conflict"),
        Kind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
        Kind::Invalid => (StatusCode::UNPROCESSABLE_ENTITY, "invalid"),
        Kind::TooLong => (StatusCode::BAD_REQUEST, "too_long"),
        Kind::OverCap | Kind::CapReserved => (StatusCode::TOO_MANY_REQUESTS, "insufficient_quota"),
        Kind::NoAnswer => (StatusCode::BAD_GATEWAY, "no_answer"),
        Kind::RateLimited => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
        Kind::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        Kind::Unavailable | Kind::DiskFull | Kind::Undecided => {
            (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
        }
        Kind::Busy => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
        Kind::KillSwitch => (StatusCode::SERVICE_UNAVAILABLE, "kill_switch"),
    }
}
