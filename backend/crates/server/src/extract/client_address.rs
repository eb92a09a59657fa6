//! Finds the address that a request really comes from, when it may have passed through proxies.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use waypost_core::error::Error;
use waypost_core::forwarded::client_address;

use crate::error::{ApiError, ApiResult};
use crate::state::AppState;

/// The client's IP address, as far as the trusted proxies report it.
pub struct ClientAddress(pub IpAddr);

impl FromRequestParts<AppState> for ClientAddress {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let Some(ConnectInfo(peer)) = parts.extensions.get::<ConnectInfo<SocketAddr>>() else {
            return Err(ApiError(Error::internal("a request has no peer address")));
        };
        let header = parts.headers.get_all("x-forwarded-for");
        let lines: Vec<_> = header.iter().map(|line| line.as_bytes()).collect();
        let address = client_address(peer.ip(), &lines, &app.config.trusted_proxies.0);
        Ok(Self(address))
    }
}
