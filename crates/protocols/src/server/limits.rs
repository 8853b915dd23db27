//! What a server allows.

use ipnet::IpNet;
use model::Plan;
use session::Refusal;
use std::{net::IpAddr, time::Duration};

#[derive(Debug, Clone, PartialEq)]
pub struct Limits {
    /// Running or queued.
    pub tests: usize,
    pub tests_per_address: usize,
    /// In each direction of one test.
    pub streams: u32,
    /// In both directions of all tests that run at once.
    pub total_streams: usize,
    pub duration: Duration,
    /// Refuse a test with neither a time nor an amount, and not only stop it at `duration`.
    pub needs_end: bool,
    /// In each direction of one test.
    pub rate_bits_per_second: u64,
    /// The time over which a test's real rate is held to the limit.
    pub rate_window: Duration,
    pub block_bytes: u32,
    pub control_bytes: usize,
    /// Connections that have not yet asked for a test.
    pub pending: usize,
    /// If not empty, only these may connect.
    pub allow: Vec<IpNet>,
    /// These never may, even if allowed.
    pub deny: Vec<IpNet>,
    /// Send to a public address that has not completed a TCP handshake.
    pub send_unverified: bool,
}

impl Limits {
    /// More than any host can move, so that even an unlimited test is within it.
    pub const DEFAULT_RATE: u64 = 10_000_000_000_000;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            tests: 512,
            tests_per_address: 256,
            streams: Plan::MAX_STREAMS,
            total_streams: 4096,
            duration: Duration::from_secs(86_400),
            needs_end: false,
            rate_bits_per_second: Self::DEFAULT_RATE,
            rate_window: Duration::from_secs(1),
            block_bytes: Plan::MAX_BLOCK_BYTES,
            control_bytes: 1024 * 1024,
            pending: 512,
            allow: Vec::new(),
            deny: Vec::new(),
            send_unverified: false,
        }
    }
}

impl Limits {
    pub fn allows(&self, address: IpAddr) -> bool {
        let within =
            |list: &[IpNet]| list.iter().any(|prefix| prefix.contains(&address.to_canonical()));
        !within(&self.deny) && (self.allow.is_empty() || within(&self.allow))
    }

    /// The transmit rule for a source address that may be forged: only private and local ones
    /// are sent to, so that the server cannot be aimed at a stranger.
    pub fn check_unverified(&self, address: IpAddr) -> Result<(), Refusal> {
        let local = match address.to_canonical() {
            IpAddr::V4(ip) => ip.is_private() || ip.is_loopback() || ip.is_link_local(),
            IpAddr::V6(ip) => {
                ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local()
            }
        };
        (local || self.send_unverified).then_some(()).ok_or(Refusal::Unverified)
    }

    /// Checks what a test declares. What it then does is checked by its ticket.
    pub fn check(&self, plan: &Plan) -> Result<(), Refusal> {
        let [request_bytes, response_bytes] = plan.transaction_bytes();
        let message_bytes = plan.has_transactions().then_some(request_bytes.max(response_bytes));
        let rate = match plan.rate_bits_per_second {
            Some(rate) => rate,
            None if plan.has_transactions() => {
                (plan.per_second.unwrap_or(0.0) * 8.0 * f64::from(message_bytes.unwrap_or(0)))
                    as u64
            }
            // Unlimited UDP would flood at once; unlimited TCP may never reach the limit.
            None if plan.is_udp() => Self::DEFAULT_RATE,
            None => 0,
        };
        let is_endless = plan.time.is_none() && plan.amount_bytes().is_none();
        if plan.streams > self.streams {
            Err(Refusal::Streams(self.streams))
        } else if plan.omit + plan.time.unwrap_or_default() > self.duration
            || (is_endless && self.needs_end)
        {
            Err(Refusal::Duration(self.duration))
        } else if rate > self.rate_bits_per_second {
            Err(Refusal::Rate(self.rate_bits_per_second))
        } else if message_bytes.or(plan.length_bytes).is_some_and(|bytes| bytes > self.block_bytes)
        {
            Err(Refusal::Block(self.block_bytes))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ip(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn deny_wins_over_allow_also_for_mapped_addresses() {
        let prefix = |text: &str| vec![text.parse().unwrap()];
        let limits = Limits {
            allow: prefix("192.0.2.0/24"),
            deny: prefix("192.0.2.9/32"),
            ..Limits::default()
        };
        assert!(limits.allows(ip("192.0.2.1")) && limits.allows(ip("::ffff:192.0.2.1")));
        assert!(!limits.allows(ip("::ffff:192.0.2.9")) && !limits.allows(ip("2001:db8::1")));
    }

    #[test]
    fn an_unproven_public_address_is_not_sent_to() {
        let limits = Limits::default();
        assert_eq!(limits.check_unverified(ip("198.51.100.7")), Err(Refusal::Unverified));
        assert_eq!(limits.check_unverified(ip("fd00::7")), Ok(()));
        assert_eq!(
            Limits { send_unverified: true, ..limits }.check_unverified(ip("198.51.100.7")),
            Ok(())
        );
    }
}
