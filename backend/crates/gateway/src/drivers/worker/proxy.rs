//! The worker's only way out: an HTTP proxy on a socket of its own, which reaches the bridge and the allowed hosts.
//! TLS passes through unopened, and the login with it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, UnixListener};
use url::Url;
use waypost_api::Provider;

use super::bridge::{self, Bridge};

const MAX_BODY_BYTES: usize = 64 << 20;

struct Proxy {
    /// Each as `host:port`.
    allowed: Vec<String>,
    bridge: Bridge,
    http: reqwest::Client,
}

pub fn serve(
    socket: UnixListener,
    provider: &Provider,
    bridge: Bridge,
    http: reqwest::Client,
) -> impl Future<Output = ()> + use<> {
    let listed = provider
        .worker
        .iter()
        .flat_map(|worker| &worker.allowed_hosts)
        .map(|host| format!("https://{host}"));
    let allowed = listed
        .chain([provider.base_url.clone()])
        .filter_map(|url| place_of(&url))
        .collect();
    let service = answer
        .with_state(Arc::new(Proxy {
            allowed,
            bridge,
            http,
        }))
        .into_make_service();
    async { axum::serve(socket, service).await.unwrap_or_default() }
}

async fn answer(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let (is_tunnel, uri) = (request.method() == Method::CONNECT, request.uri());
    if uri.host() == Some(bridge::HOST) {
        return proxy.bridge.answer(request).await;
    }
    let url = if is_tunnel {
        format!("https://{uri}")
    } else {
        uri.to_string()
    };
    let place = place_of(&url).unwrap_or_default();
    if !proxy.allowed.contains(&place) {
        tracing::warn!(
            place,
            "a worker asked for a host that is not on its allowlist"
        );
        return (
            StatusCode::FORBIDDEN,
            format!("{place} is not among the worker's allowed hosts."),
        )
            .into_response();
    }
    let passed = if is_tunnel {
        tunnel(&place, request).await
    } else {
        pass_on(&proxy.http, &url, request).await
    };
    passed.unwrap_or_else(|error| {
        (
            StatusCode::BAD_GATEWAY,
            format!("{place} could not be reached: {}.", error.root_cause()),
        )
            .into_response()
    })
}

async fn tunnel(place: &str, request: Request) -> anyhow::Result<Response> {
    let mut outside = TcpStream::connect(place).await?;
    // It ends when the worker does.
    tokio::spawn(async move {
        if let Ok(inside) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await;
        }
    });
    Ok(Response::default())
}

async fn pass_on(http: &reqwest::Client, url: &str, request: Request) -> anyhow::Result<Response> {
    let (head, body) = request.into_parts();
    let request = http
        .request(head.method, url)
        .headers(onward(head.headers))
        .body(axum::body::to_bytes(body, MAX_BODY_BYTES).await?);
    let reply = request.send().await?;
    Ok((
        reply.status(),
        onward(reply.headers().clone()),
        Body::from_stream(reply.bytes_stream()),
    )
        .into_response())
}

fn onward(mut headers: HeaderMap) -> HeaderMap {
    for of_this_hop in [
        "host",
        "connection",
        "proxy-connection",
        "keep-alive",
        "transfer-encoding",
        "upgrade",
    ] {
        headers.remove(of_this_hop);
    }
    headers
}

/// What is compared is what is connected to, however the address was spelt.
fn place_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    Some(format!(
        "{}:{}",
        url.host_str()?,
        url.port_or_known_default()?
    ))
}
