//! Reads and builds the cookie that keeps a browser logged in.

use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};
use waypost_store::auth::LOGIN_DAYS;

use waypost_app::App;

const NAME: &str = "waypost_login";

/// Returns the login token that the browser sent, which may or may not be valid.
pub fn token(cookies: &CookieJar) -> Option<&str> {
    cookies.get(NAME).map(Cookie::value)
}

pub fn build(app: &App, token: String) -> Cookie<'static> {
    let prefix = app.config.prefix();
    let path = if prefix.is_empty() { "/" } else { prefix };
    let public_url = app.config.public_url.as_ref();
    let is_https = public_url.is_some_and(|url| url.scheme() == "https");

    Cookie::build((NAME, token))
        .path(path.to_owned())
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https)
        .max_age(time::Duration::days(LOGIN_DAYS.into()))
        .build()
}
