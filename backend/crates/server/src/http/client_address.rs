//! The address that a request really comes from, when it may have passed through proxies.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use ipnet::IpNet;
use waypost_core::error::Error;

use super::Shared;
use crate::http::reply::Result;

pub struct ClientAddress(pub IpAddr);

impl FromRequestParts<Shared> for ClientAddress {
    type Rejection = super::ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
        let ConnectInfo(peer) =
            peer.ok_or_else(|| Error::internal("a request has no peer address"))?;
        Ok(Self(client_address(
            peer.ip(),
            &parts.headers,
            &app.config.trusted_proxies.0,
        )))
    }
}

/// Each proxy appends the address that it was reached from to `X-Forwarded-For`. The list is read backwards for as long
/// as a trusted proxy vouches for the next entry, because a client can put anything at its start.
fn client_address(peer: IpAddr, headers: &HeaderMap, trusted_proxies: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter();
    let forwarded = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let mut client = peer.to_canonical();
    for entry in forwarded.rev() {
        let is_trusted = trusted_proxies
            .iter()
            .any(|network| network.contains(&client));
        match parse_entry(entry) {
            Some(address) if is_trusted => client = address.to_canonical(),
            _ => break,
        }
    }
    client
}

/// Some proxies add the port.
fn parse_entry(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    entry
        .parse()
        .ok()
        .or_else(|| entry.parse::<SocketAddr>().ok().map(|address| address.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forwarded_address_counts_only_as_far_as_trusted_proxies_vouch_for_it() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, client) in [
            ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
            ("10.0.0.1", "198.51.100.7", "198.51.100.7"),
            ("::ffff:10.0.0.1", "198.51.100.7:4711", "198.51.100.7"),
            (
                "10.0.0.1",
                "203.0.113.9, 198.51.100.7, 10.0.0.2",
                "198.51.100.7",
            ),
            ("10.0.0.1", "é, 198.51.100.7", "198.51.100.7"),
            ("10.0.0.1", "198.51.100.7, unknown", "10.0.0.1"),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("x-forwarded-for", forwarded.as_bytes().try_into().unwrap());
            assert_eq!(
                client_address(peer.parse().unwrap(), &headers, &trusted).to_string(),
                client,
                "{forwarded}"
            );
        }
    }
}
