//! The limits on attempts at a password.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use waypost_core::error::{Error, Kind, Result};

const ATTEMPTS_A_MINUTE_FOR_A_NAME: NonZeroU32 = NonZeroU32::new(10).unwrap();
/// Wider, because many people can share one address.
const ATTEMPTS_A_MINUTE_FOR_ALL_NAMES: NonZeroU32 = NonZeroU32::new(100).unwrap();
/// No name is longer than this, so a longer one need not be kept whole.
const MAX_NAME_CHARS: usize = 64;

pub(super) struct Throttle {
    by_address_and_name: DefaultKeyedRateLimiter<(IpAddr, String)>,
    by_address: DefaultKeyedRateLimiter<IpAddr>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            by_address_and_name: RateLimiter::keyed(Quota::per_minute(
                ATTEMPTS_A_MINUTE_FOR_A_NAME,
            )),
            by_address: RateLimiter::keyed(Quota::per_minute(ATTEMPTS_A_MINUTE_FOR_ALL_NAMES)),
        }
    }
}

impl Throttle {
    /// Counts one attempt. One that the name's limit refuses does not count against the address, so hammering one
    /// name locks out nobody else.
    pub fn admit(&self, from: IpAddr, name: &str) -> Result<()> {
        let address = host_of(from);
        let name = name.to_lowercase().chars().take(MAX_NAME_CHARS).collect();
        self.by_address_and_name.retain_recent();
        self.by_address.retain_recent();
        self.by_address_and_name
            .check_key(&(address, name))
            .map_err(|_| too_many_attempts())?;
        self.by_address
            .check_key(&address)
            .map_err(|_| too_many_attempts())
    }
}

/// One IPv6 host commonly has a whole /64 to choose from.
fn host_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

fn too_many_attempts() -> Error {
    Error::new(Kind::RateLimited, "Too many attempts. Wait a minute.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_cannot_try_names_without_end() {
        let throttle = Throttle::default();
        let office = IpAddr::from([192, 0, 2, 1]);
        let admitted = (0..1000)
            .take_while(|number| throttle.admit(office, &format!("name {number}")).is_ok())
            .count();
        assert!((100..1000).contains(&admitted), "{admitted}");
        assert!(
            throttle
                .admit(IpAddr::from([192, 0, 2, 2]), "name 0")
                .is_ok()
        );
    }
}
