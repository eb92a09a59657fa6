//! Which addresses `web_fetch` may connect to. Pure.

use std::net::{IpAddr, Ipv4Addr};

use url::Url;

/// IANA's special-purpose blocks, with multicast and the reserved rest.
const SPECIAL: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// `resolved` is all that the host's name gave. One private address among them is enough to refuse it.
pub fn admit(url: &Url, resolved: &[IpAddr], private_hosts: &[String]) -> Result<(), String> {
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    if private_hosts
        .iter()
        .any(|listed| *listed == host || *listed == with_port)
        || resolved.iter().all(is_public)
    {
        return Ok(());
    }
    Err(format!(
        "{host} is a private or local address, which is not fetched unless an admin lists it."
    ))
}

fn is_public(address: &IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => !SPECIAL
            .iter()
            .any(|(start, bits)| (v4.to_bits() ^ u32::from_be_bytes(*start)) >> (32 - bits) == 0),
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 leads to the IPv4 address in its last bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_public(&Ipv4Addr::from_bits(v6.to_bits() as u32).into())
            }
            // Tunnels, and examples.
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// `host` or `host:port`, in the spelling that an address has once it is parsed. A scheme before it is dropped.
pub fn host_and_port(typed: &str) -> Option<String> {
    let bare = typed
        .trim()
        .split_once("://")
        .map_or(typed.trim(), |(_, rest)| rest)
        .trim_end_matches('/');
    let url = Url::parse(&format!("http://{bare}"))
        .ok()
        .filter(|_| !bare.contains(['/', '@', '?', '#', '*']))?;
    let port = bare
        .rsplit_once(':')
        .and_then(|(_, port)| port.parse::<u16>().ok());
    Some(format!(
        "{}{}",
        url.host_str()?,
        port.map(|port| format!(":{port}")).unwrap_or_default()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 169.254.1.1 172.16.0.1 172.31.255.255 \
            192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 \
            64:ff9b::7f00:1 2002:7f00:1:: 2001::1";
        let public = "1.1.1.1 100.128.0.1 172.32.0.1 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(&address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_name_with_any_private_address_is_refused_unless_it_is_listed() {
        let (url, both) = (
            "https://Wiki.lan/a".parse().unwrap(),
            ["1.1.1.1", "10.0.0.1"].map(|ip| ip.parse().unwrap()),
        );
        let listing = |typed: &str| admit(&url, &both, &[host_and_port(typed).unwrap()]).is_ok();
        assert!(admit(&url, &both[..1], &[]).is_ok() && admit(&url, &both, &[]).is_err());
        assert_eq!(
            [" WIKI.lan ", "https://wiki.lan:443/", "wiki.lan:80", "lan"].map(listing),
            [true, true, false, false]
        );
    }
}
