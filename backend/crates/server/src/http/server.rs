//! Accepts connections and serves them, with limits on how long a client may keep one without sending anything.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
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
use waypost_core::frontend::Frontend;

use super::Shared;
use super::body::BodyBudget;
use crate::app::App;

#[derive(Clone)]
pub struct Server {
    router: Router,
    body_budget: BodyBudget,
    /// How long a client may take over a request's headers, and how long it may pause within a body.
    client_timeout: Duration,
    closing: CancellationToken,
}

impl Server {
    /// `closing` closes the port, and closes each connection once its request has been answered.
    pub fn new(app: Arc<App>, frontend: &'static Frontend, closing: CancellationToken) -> Self {
        let body_budget = BodyBudget::new(app.config.body_budget);
        let client_timeout = app.config.client_timeout;
        Self {
            router: super::router(Shared { app, frontend }),
            body_budget,
            client_timeout,
            closing,
        }
    }

    /// Resolves once the server is closing and its last connection has ended.
    pub async fn serve(self, mut listener: TcpListener) {
        let connections = TaskTracker::new();
        // This `accept` waits and tries again after an error, such as running out of file descriptors.
        while let Some((stream, peer)) = self
            .closing
            .run_until_cancelled(Listener::accept(&mut listener))
            .await
        {
            connections.spawn(self.clone().serve_connection(stream, peer));
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn serve_connection(self, stream: TcpStream, peer: SocketAddr) {
        // Without this, the last small piece of a streamed answer waits for the acknowledgement of the one before.
        let _ = stream.set_nodelay(true);
        let Self {
            router,
            body_budget,
            client_timeout,
            closing,
        } = self;
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            request.extensions_mut().insert(body_budget.clone());
            router
                .clone()
                .oneshot(request.map(|body| TimeoutBody::new(client_timeout, body)))
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(client_timeout);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        // An error here is the client's: it hung up, timed out or did not speak HTTP.
        if closing
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
