//! The layer that finds out who is calling, and turns away those whom [`Access`] does not admit.

use axum::extract::Request;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum_extra::extract::CookieJar;
use waypost_core::error::{Error, Kind};
use waypost_store::auth::{Access, Caller};

use super::pages;
use crate::app::App;
use crate::http::reply::Result;

pub const LOGIN_COOKIE: &str = "waypost_login";

pub async fn guard(app: &App, mut request: Request, next: Next) -> Result<Response> {
    let access = Access::to_endpoint(request.method(), request.uri().path());
    let headers = request.headers();
    let changes = !request.method().is_safe();
    // MCP asks this of its servers, whatever key comes with the request.
    if changes
        && (access == Access::Open || request.uri().path() == "/mcp")
        && is_from_own_page(app, headers) == Some(false)
    {
        return Err(from_elsewhere().into());
    }
    if access == Access::Open {
        return Ok(next.run(request).await);
    }
    let mut caller = match (identify(app, headers, changes).await?, &access) {
        (Some(caller), _) => caller,
        (None, Access::Page) if !changes => {
            return Ok(pages::to_login(app, request.uri()).into_response());
        }
        (None, _) => {
            return Err(Error::new(
                Kind::Unauthorized,
                "Log in, or send a valid key as a bearer token.",
            )
            .into());
        }
    };
    caller.require(access)?;
    if let Some(key) = caller.key().filter(|_| asks_a_model(request.uri().path())) {
        key.admit()?;
    }
    caller.traceparent = headers
        .get("traceparent")
        .and_then(|value| value.to_str().ok())
        .map(str::to_owned);
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Only these count against a rate limit, so that an answer that is paid for can always be read or stopped.
fn asks_a_model(path: &str) -> bool {
    match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["v1", "models", ..] => false,
        ["v1", ..]
        | ["api", "v1", "decide", _]
        | ["api", "v1", "chats", _, "messages"]
        | ["api", "v1", "search" | "dispatch"] => true,
        _ => false,
    }
}

/// Other kinds of Authorization are ignored: they belong to a proxy in front.
async fn identify(app: &App, headers: &HeaderMap, changes: bool) -> Result<Option<Caller>> {
    let authorization =
        text(headers, header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    if let Some((_, token)) =
        authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    {
        return Ok(app.auth.bearer(token.trim()).await?);
    }
    let cookies = CookieJar::from_headers(headers);
    let Some(cookie) = cookies.get(LOGIN_COOKIE) else {
        return Ok(None);
    };
    if changes && is_from_own_page(app, headers) != Some(true) {
        return Err(from_elsewhere().into());
    }
    Ok(app.auth.login(cookie.value()).await?)
}

/// `None` if the request does not say, as one from a browser always does. Over plain HTTP there is only `Origin`.
fn is_from_own_page(app: &App, headers: &HeaderMap) -> Option<bool> {
    if let Some(site) = text(headers, "sec-fetch-site") {
        return Some(site == "same-origin");
    }
    let origin = text(headers, header::ORIGIN.as_str())?;
    let is_public = app
        .config
        .public_url
        .as_ref()
        .is_some_and(|url| url.origin().ascii_serialization() == origin);
    let is_host = origin
        .split_once("://")
        .is_some_and(|(_, host)| Some(host) == text(headers, header::HOST.as_str()));
    Some(is_public || is_host)
}

fn from_elsewhere() -> Error {
    let message = "This request did not come from Waypost's own pages. \
        From a program, use a key. Behind a proxy, set WAYPOST_PUBLIC_URL.";
    Error::new(Kind::Forbidden, message)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
