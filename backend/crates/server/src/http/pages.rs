//! The pages that the server renders itself: set-up, login, and the shell that the frontend starts in.

use askama::Template;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Form, Router};
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};
use serde::Deserialize;
use uuid::Uuid;
use waypost_api::Role;
use waypost_core::error::{Error, Kind};
use waypost_store::auth::{Access, Caller, LOGIN_DAYS, MIN_PASSWORD_CHARS, SetupLink};

use super::client_address::ClientAddress;
use super::extract::Query;
use super::guard::LOGIN_COOKIE;
use super::{AppState, Shared, reply};
use crate::app::App;
use crate::http::reply::Result;

const MAX_FORM_BYTES: usize = 64 << 10;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/login", get(login_page).post(log_in))
        .route("/logout", post(log_out))
        .route("/setup", get(setup_page).post(set_up))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
}

#[derive(Template)]
#[template(path = "shell.html")]
struct ShellPage<'a> {
    prefix: &'a str,
    assets: &'a str,
    role: Role,
    /// The frontend keeps drafts apart by it.
    person: Uuid,
}

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    prefix: &'a str,
    assets: &'a str,
    form: &'a Fields,
    error: Option<&'a Error>,
    awaits_setup: bool,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct SetupPage<'a> {
    prefix: &'a str,
    assets: &'a str,
    form: &'a Fields,
    error: Option<&'a Error>,
    link: Option<&'a SetupLink>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    password: String,
    /// The page to go to after logging in.
    next: String,
    /// Of the set-up link.
    token: String,
}

/// Every path that is not the server's own is a page of the frontend.
pub async fn shell(
    State(app): AppState,
    method: Method,
    uri: Uri,
    caller: Option<Extension<Caller>>,
) -> Result<Response> {
    match caller
        .filter(|_| method.is_safe() && Access::to_endpoint(&method, uri.path()) == Access::Page)
    {
        Some(caller) => render(
            &ShellPage {
                prefix: app.config.prefix(),
                assets: app.frontend.folder,
                role: caller.role,
                person: caller.id,
            },
            None,
        ),
        None => Err(Error::new(
            Kind::NotFound,
            "There is no such endpoint. /api/openapi.json lists them.",
        )
        .into()),
    }
}

pub fn to_login(app: &App, from: &Uri) -> Redirect {
    let next = from
        .path_and_query()
        .map(|path| path.as_str())
        .filter(|path| *path != "/");
    let next =
        next.map(|path| url::form_urlencoded::byte_serialize(path.as_bytes()).collect::<String>());
    Redirect::to(&format!(
        "{}/login{}",
        app.config.prefix(),
        next.map(|next| format!("?next={next}")).unwrap_or_default()
    ))
}

async fn login_page(
    State(app): AppState,
    cookies: CookieJar,
    Query(form): Query<Fields>,
) -> Result<Response> {
    if let Some(cookie) = cookies.get(LOGIN_COOKIE)
        && app.auth.login(cookie.value()).await?.is_some()
    {
        return Ok(onward(&app, &form.next).into_response());
    }
    login_form(&app, &form, None).await
}

async fn log_in(
    State(app): AppState,
    ClientAddress(from): ClientAddress,
    cookies: CookieJar,
    Form(form): Form<Fields>,
) -> Result<Response> {
    match app.auth.log_in(from, &form.name, &form.password).await {
        Ok(token) => {
            Ok((cookies.add(cookie(&app, token)), onward(&app, &form.next)).into_response())
        }
        Err(error) => login_form(&app, &form, Some(&error)).await,
    }
}

async fn login_form(app: &Shared, form: &Fields, error: Option<&Error>) -> Result<Response> {
    render(
        &LoginPage {
            prefix: app.config.prefix(),
            assets: app.frontend.folder,
            form,
            error,
            awaits_setup: app.auth.awaits_setup().await?,
        },
        error,
    )
}

async fn log_out(State(app): AppState, cookies: CookieJar) -> Result<Response> {
    if let Some(cookie) = cookies.get(LOGIN_COOKIE) {
        app.auth.log_out(cookie.value()).await?;
    }
    Ok((
        cookies.remove(cookie(&app, String::new())),
        onward(&app, "/login"),
    )
        .into_response())
}

async fn setup_page(State(app): AppState, Query(form): Query<Fields>) -> Result<Response> {
    setup_form(
        &app,
        &Fields {
            name: "admin".to_owned(),
            ..form
        },
        None,
    )
    .await
}

async fn set_up(
    State(app): AppState,
    cookies: CookieJar,
    Form(form): Form<Fields>,
) -> Result<Response> {
    match app
        .auth
        .set_up(&form.token, &form.name, &form.password)
        .await
    {
        Ok(token) => Ok((cookies.add(cookie(&app, token)), onward(&app, "/")).into_response()),
        Err(error) => setup_form(&app, &form, Some(&error)).await,
    }
}

async fn setup_form(app: &Shared, form: &Fields, error: Option<&Error>) -> Result<Response> {
    let link = app.auth.setup_link(&form.token).await;
    let page = SetupPage {
        prefix: app.config.prefix(),
        assets: app.frontend.folder,
        form,
        error,
        link: link.as_ref().ok(),
    };
    render(&page, link.as_ref().err().or(error))
}

fn render(page: &impl Template, error: Option<&Error>) -> Result<Response> {
    let status = error.map_or(StatusCode::OK, |error| reply::status_and_code(error.kind).0);
    Ok((status, Html(page.render().map_err(Error::internal)?)).into_response())
}

/// Goes only to a path on this server: browsers read `//host` and `/\host` as another one.
fn onward(app: &App, next: &str) -> Redirect {
    let is_local = next.starts_with('/')
        && !next.starts_with("//")
        && next.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    Redirect::to(&format!(
        "{}{}",
        app.config.prefix(),
        if is_local { next } else { "/" }
    ))
}

fn cookie(app: &App, token: String) -> Cookie<'static> {
    let path = Some(app.config.prefix())
        .filter(|prefix| !prefix.is_empty())
        .unwrap_or("/");
    Cookie::build((LOGIN_COOKIE, token))
        .path(path.to_owned())
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(
            app.config
                .public_url
                .as_ref()
                .is_some_and(|url| url.scheme() == "https"),
        )
        .max_age(time::Duration::days(LOGIN_DAYS.into()))
        .build()
}
