//! Parses the values of flags. Clap prints each error after the name of its flag.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use url::Url;

const MAX_SECONDS: f64 = 86_400.0;
/// Heartbeats are half a second apart, so this lets a busy server miss a few.
const MIN_DEAD_AFTER: Duration = Duration::from_secs(2);

/// A list of IP networks, given as the value of one flag.
#[derive(Debug, Clone)]
pub struct Networks(pub Vec<IpNet>);

pub(super) fn public_url(typed: &str) -> Result<Url, &'static str> {
    match Url::parse(typed.trim()) {
        Ok(url) if is_plain_web_url(&url) => Ok(url),
        _ => Err("write it like https://example.com or https://example.com/ai"),
    }
}

fn is_plain_web_url(url: &Url) -> bool {
    let is_path_char = |c: char| c.is_ascii_alphanumeric() || "/-_.~".contains(c);
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.query().is_none()
        && url.fragment().is_none()
        && url.path().chars().all(is_path_char)
        && !url.path().contains("//")
}

pub(super) fn networks(typed: &str) -> Result<Networks, String> {
    let networks = typed
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|entry| !entry.is_empty())
        .map(network)
        .collect::<Result<_, _>>()?;
    Ok(Networks(networks))
}

fn network(entry: &str) -> Result<IpNet, String> {
    if let Ok(network) = entry.parse::<IpNet>() {
        return Ok(network);
    }
    if let Ok(address) = entry.parse::<IpAddr>() {
        return Ok(address.into());
    }
    Err(format!(
        "“{entry}” is no address or network. Write a list like 127.0.0.1, 10.0.0.0/8"
    ))
}

pub(super) fn seconds(typed: &str) -> Result<Duration, &'static str> {
    match typed.trim().parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds <= MAX_SECONDS => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err("write a number of seconds, above 0 and up to 86400"),
    }
}

pub(super) fn seconds_or_zero(typed: &str) -> Result<Duration, &'static str> {
    if typed.trim().parse() == Ok(0.0) {
        return Ok(Duration::ZERO);
    }
    seconds(typed)
}

pub(super) fn dead_after(typed: &str) -> Result<Duration, &'static str> {
    match seconds(typed) {
        Ok(duration) if duration >= MIN_DEAD_AFTER => Ok(duration),
        _ => Err("write a number of seconds from 2 to 86400. \
                  With less than 2, a busy server could be taken for a dead one"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_after_is_at_least_two_seconds() {
        assert_eq!(dead_after("2"), Ok(Duration::from_secs(2)));
        for typed in ["1.9", "0", "-8", "soon"] {
            assert!(dead_after(typed).is_err(), "{typed}");
        }
    }
}
