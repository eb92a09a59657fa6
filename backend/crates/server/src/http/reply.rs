//! An error as an HTTP reply.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use waypost_api::{ErrorReply, Problem, Undecided};
use waypost_core::error::{Error, Kind};

/// What a handler returns.
pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// An error on its way to the client, with its status and its JSON body.
pub struct ApiError(pub Error);

impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

pub fn status_and_code(kind: Kind) -> (StatusCode, &'static str) {
    match kind {
        Kind::Malformed => (StatusCode::BAD_REQUEST, "malformed"),
        Kind::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
        Kind::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
        Kind::NotFound => (StatusCode::NOT_FOUND, "not_found"),
        Kind::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
        Kind::Conflict => (StatusCode::CONFLICT, "conflict"),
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

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let (status, code) = status_and_code(error.kind);
        if error.kind == Kind::Undecided {
            return (
                status,
                Json(Undecided {
                    error: error.message,
                    retry: true,
                }),
            )
                .into_response();
        }
        let problem = Problem {
            code: code.to_owned(),
            message: error.message.clone(),
            field: error.field.clone(),
        };
        let mut response = (status, Json(ErrorReply { error: problem })).into_response();
        if error.kind == Kind::Unauthorized {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(wait) = error.retry_after {
            response.headers_mut().insert(
                header::RETRY_AFTER,
                (wait.as_secs_f64().ceil() as u64).into(),
            );
        }
        // Endpoints that speak another protocol word it anew.
        response.extensions_mut().insert(error);
        response
    }
}
