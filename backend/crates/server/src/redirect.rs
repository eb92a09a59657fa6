//! Builds redirects to Waypost's own pages, under the configured path prefix.

use axum::http::Uri;
use axum::response::Redirect;
use url::form_urlencoded;

use waypost_app::App;

/// Redirects to the login page, which leads back to `wanted` afterwards.
pub fn to_login(app: &App, wanted: &Uri) -> Redirect {
    let mut location = format!("{}/login", app.config.prefix());
    if let Some(next) = wanted.path_and_query()
        && next.as_str() != "/"
    {
        location.push_str("?next=");
        location.extend(form_urlencoded::byte_serialize(next.as_str().as_bytes()));
    }
    Redirect::to(&location)
}

/// Redirects to `path` if it is on this server, and otherwise to the start page.
pub fn to_page(app: &App, path: &str) -> Redirect {
    let path = if is_local(path) { path } else { "/" };
    Redirect::to(&format!("{}{path}", app.config.prefix()))
}

fn is_local(path: &str) -> bool {
    // Browsers read both `//host` and `/\host` as another server.
    path.starts_with('/')
        && !path.starts_with("//")
        && path.chars().all(|c| c.is_ascii_graphic() && c != '\\')
}
