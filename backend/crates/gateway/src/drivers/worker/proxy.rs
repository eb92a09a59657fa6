//! Serves the HTTP proxy that is a worker's only way out. It listens on a socket of its own, and
//! reaches only the bridge and the allowed hosts. TLS passes through unopened, and the login with
//! it.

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
/// These headers are about one connection, and are not passed on to the next.
const HOP_HEADERS: [&str; 6] = [
    "host",
    "connection",
    "proxy-connection",
    "keep-alive",
    "transfer-encoding",
    "upgrade",
];

struct Proxy {
    /// Each address has the form `host:port`.
    allowed_addresses: Vec<String>,
    bridge: Bridge,
    http: reqwest::Client,
}

pub fn serve(
    socket: UnixListener,
    provider: &Provider,
    bridge: Bridge,
    http: reqwest::Client,
) -> impl Future<Output = ()> + use<> {
    let proxy = Proxy {
        allowed_addresses: allowed_addresses(provider),
        bridge,
        http,
    };
    let service = handle.with_state(Arc::new(proxy)).into_make_service();
    async { axum::serve(socket, service).await.unwrap_or_default() }
}

fn allowed_addresses(provider: &Provider) -> Vec<String> {
    let mut addresses = Vec::new();
    if let Some(worker) = &provider.worker {
        for host in &worker.allowed_hosts {
            addresses.extend(address_of(&format!("https://{host}")));
        }
    }
    addresses.extend(address_of(&provider.base_url));
    addresses
}

async fn handle(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let uri = request.uri();
    if uri.host() == Some(bridge::HOST) {
        return proxy.bridge.handle(request).await;
    }

    let is_tunnel = request.method() == Method::CONNECT;
    let url = if is_tunnel {
        format!("https://{uri}")
    } else {
        uri.to_string()
    };
    let address = address_of(&url).unwrap_or_default();
    if !proxy.allowed_addresses.contains(&address) {
        tracing::warn!(
            place = address,
            "a worker asked for a host that is not on its allowlist"
        );
        let message = format!("{address} is not among the worker's allowed hosts.");
        return (StatusCode::FORBIDDEN, message).into_response();
    }

    let response = if is_tunnel {
        tunnel(&address, request).await
    } else {
        forward(&proxy.http, &url, request).await
    };
    response.unwrap_or_else(|error| {
        let message = format!("{address} could not be reached: {}.", error.root_cause());
        (StatusCode::BAD_GATEWAY, message).into_response()
    })
}

async fn tunnel(address: &str, request: Request) -> anyhow::Result<Response> {
    let mut outside = TcpStream::connect(address).await?;
    // The task needs no handle, because it ends when the worker's connection does.
    tokio::spawn(async move {
        if let Ok(inside) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await;
        }
    });
    Ok(Response::default())
}

async fn forward(http: &reqwest::Client, url: &str, request: Request) -> anyhow::Result<Response> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await?;
    let reply = http
        .request(head.method, url)
        .headers(without_hop_headers(head.headers))
        .body(body)
        .send()
        .await?;

    let status = reply.status();
    let headers = without_hop_headers(reply.headers().clone());
    Ok((status, headers, Body::from_stream(reply.bytes_stream())).into_response())
}

fn without_hop_headers(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}

/// Normalises a URL to `host:port`. The proxy checks the same text that it connects to, however the
/// address was spelt.
fn address_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?;
    let port = url.port_or_known_default()?;
    Some(format!("{host}:{port}"))
}
