//! Reads the header `X-Forwarded-For`, in which proxies report the address of a client.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

/// Follows `X-Forwarded-For` back from the peer to the first address that is not a trusted proxy.
///
/// Each proxy appends the address that it was reached from. The list is read from its end, because
/// a client can put anything at its start.
pub fn client_address(peer: IpAddr, header_lines: &[&[u8]], trusted_proxies: &[IpNet]) -> IpAddr {
    let entries = header_lines
        .iter()
        .flat_map(|line| line.split(|byte| *byte == b','));

    let mut client = peer.to_canonical();
    for entry in entries.rev() {
        if !trusted_proxies.iter().any(|proxy| proxy.contains(&client)) {
            break;
        }
        let Some(address) = parse_entry(entry) else {
            break;
        };
        client = address.to_canonical();
    }
    client
}

fn parse_entry(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    if let Ok(address) = entry.parse() {
        return Some(address);
    }
    // Some proxies add the port.
    let with_port: SocketAddr = entry.parse().ok()?;
    Some(with_port.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the client's address when the proxies in 10.0.0.0/8 are trusted.
    fn client(peer: &str, forwarded_for: &str) -> String {
        let trusted_proxies = ["10.0.0.0/8".parse().unwrap()];
        let header_lines = [forwarded_for.as_bytes()];
        client_address(peer.parse().unwrap(), &header_lines, &trusted_proxies).to_string()
    }

    #[test]
    fn a_forwarded_address_counts_only_if_a_trusted_proxy_reports_it() {
        assert_eq!(client("192.0.2.1", "198.51.100.7"), "192.0.2.1");
        assert_eq!(client("10.0.0.1", "198.51.100.7"), "198.51.100.7");
        assert_eq!(
            client("10.0.0.1", "203.0.113.9, 198.51.100.7, 10.0.0.2"),
            "198.51.100.7"
        );
    }

    #[test]
    fn mapped_addresses_and_ports_are_understood() {
        assert_eq!(
            client("::ffff:10.0.0.1", "198.51.100.7:4711"),
            "198.51.100.7"
        );
    }

    #[test]
    fn the_search_stops_at_an_entry_that_is_not_an_address() {
        assert_eq!(client("10.0.0.1", "é, 198.51.100.7"), "198.51.100.7");
        assert_eq!(client("10.0.0.1", "198.51.100.7, unknown"), "10.0.0.1");
    }
}
