//! Accepts connections and serves them, with limits on how long a client may stay silent.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;
use tower_http::timeout::TimeoutBody;

use crate::extract::BodyBudget;
use crate::router;
use crate::state::AppState;

/// The HTTP/1.1 server for all of Waypost's endpoints and pages.
#[derive(Clone)]
pub struct Server {
    router: Router,
    body_budget: BodyBudget,
    /// How long a client may take to send its headers, and how long it may pause within a body.
    client_timeout: Duration,
    shutdown: CancellationToken,
}

impl Server {
    /// Creates a server for `/v1` and for `endpoints`. Cancelling `shutdown` closes the port, and
    /// closes each connection once its current request has been answered.
    pub fn new(state: AppState, endpoints: Router<AppState>, shutdown: CancellationToken) -> Self {
        let body_budget = BodyBudget::new(state.config.body_budget);
        let client_timeout = state.config.client_timeout;
        let router = router::build(state, endpoints);
        Self {
            router,
            body_budget,
            client_timeout,
            shutdown,
        }
    }

    /// Serves until the shutdown has begun and the last connection has ended.
    pub async fn serve(self, mut listener: TcpListener) {
        let connections = TaskTracker::new();
        loop {
            // Axum's `accept` waits and retries after an error, such as running out of file
            // descriptors.
            let accept = Listener::accept(&mut listener);
            let Some((stream, peer)) = self.shutdown.run_until_cancelled(accept).await else {
                break;
            };
            connections.spawn(self.clone().serve_connection(stream, peer));
        }

        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn serve_connection(self, stream: TcpStream, peer: SocketAddr) {
        let Self {
            router,
            body_budget,
            client_timeout,
            shutdown,
        } = self;

        // Without this, the last small piece of a streamed answer waits until the piece before it
        // has been acknowledged.
        let _ = stream.set_nodelay(true);

        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            request.extensions_mut().insert(body_budget.clone());
            let request = request.map(|body| TimeoutBody::new(client_timeout, body));
            router.clone().oneshot(request)
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new());
        builder.header_read_timeout(client_timeout);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        // The connection's errors are ignored, because they are the client's: it hung up, timed out
        // or did not speak HTTP.
        let ended = shutdown.run_until_cancelled(connection.as_mut()).await;
        if ended.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
