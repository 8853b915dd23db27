//! Tests that a server runs for someone else. They aim traffic at a third host, so they need
//! both the operator's token and the operator's list of targets.

use super::Limits;
use hmac::{Hmac, KeyInit, Mac};
use ipnet::IpNet;
use model::{Capability, Plan, Request, Secret, Target};
use rsa::sha2::Sha256;
use std::{net::IpAddr, str::FromStr};
use subtle::ConstantTimeEq;

/// A prefix, or a host with an optional port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AllowedTarget {
    Prefix(IpNet),
    Host { host: String, port: Option<u16> },
}

impl FromStr for AllowedTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let host = || {
            text.parse()
                .ok()
                .filter(|target: &Target| !text.contains('/') && target.last_port.is_none())
                .map(|target: Target| Self::Host { host: target.host, port: target.port })
        };
        (text.trim().parse().ok().map(Self::Prefix).or_else(host))
            .ok_or_else(|| "not a prefix, a host or HOST:PORT".into())
    }
}

impl AllowedTarget {
    fn covers(&self, target: &Target, address: IpAddr) -> bool {
        match self {
            Self::Prefix(prefix) => prefix.contains(&address),
            Self::Host { host, port } => {
                (host.eq_ignore_ascii_case(&target.host) || host.parse() == Ok(address))
                    && port.is_none_or(|port| port == target.port_or_default())
            }
        }
    }
}

#[derive(Debug, Clone)]
pub struct ThirdParty {
    pub token: Secret,
    pub targets: Vec<AllowedTarget>,
}

/// Shows that the requester has the token, without sending it.
pub(crate) fn proof(token: &Secret, nonce: &[u8], target: &Target) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(token.expose().as_bytes())
        .expect("HMAC takes a key of any length");
    mac.update(nonce);
    mac.update(target.to_string().as_bytes());
    mac.finalize().into_bytes().to_vec()
}

impl ThirdParty {
    pub const MIN_TOKEN: usize = 8;
    pub const OFF: &str = "the server runs no tests for others; its operator allows them with a token and --allow-target";

    pub(crate) fn accepts(&self, nonce: &[u8], target: &Target, offered: &[u8]) -> bool {
        proof(&self.token, nonce, target).ct_eq(offered).into()
    }

    pub fn is_token(&self, offered: &str) -> bool {
        crate::auth::same_secret(self.token.expose(), offered)
    }

    /// Only the traffic's shape: nothing that names this host's files, addresses or CPUs.
    pub fn shape_of(asked: &Plan) -> Plan {
        Plan {
            transport: asked.transport,
            direction: asked.direction,
            workload: asked.workload,
            request_bytes: asked.request_bytes,
            response_bytes: asked.response_bytes,
            per_second: asked.per_second,
            load: asked.load,
            time: asked.time,
            bytes: asked.bytes,
            blocks: asked.blocks,
            streams: asked.streams.max(1),
            rate_bits_per_second: asked.rate_bits_per_second,
            length_bytes: asked.length_bytes.filter(|bytes| *bytes > 0),
            window_bytes: asked.window_bytes.map(|bytes| bytes.min(Plan::MAX_WINDOW_BYTES)),
            mss_bytes: asked.mss_bytes,
            congestion: asked.congestion.clone(),
            no_delay: asked.no_delay,
            fq_rate_bits_per_second: asked.fq_rate_bits_per_second,
            tos: asked.tos,
            dont_fragment: asked.dont_fragment,
            data_port: asked.data_port,
            omit: asked.omit,
            interval: asked.interval.map(|interval| interval.max(Plan::MIN_INTERVAL)),
            copy: asked.copy,
            exclusive: asked.exclusive,
            max_latency: asked.max_latency,
            max_jitter: asked.max_jitter,
            ..Plan::default()
        }
    }

    /// The request as this server will run it, or why it will not.
    ///
    /// The target becomes the very address that was checked, so that a name cannot resolve
    /// elsewhere afterwards.
    pub fn permit(
        &self,
        target: &Target,
        asked: &Plan,
        local: &Plan,
        limits: &Limits,
    ) -> Result<Request, String> {
        // One answer for both, so that a caller cannot learn which names exist.
        let or_unknown = if target.host.parse::<std::net::IpAddr>().is_ok() {
            ""
        } else {
            ", or is a name that it cannot resolve"
        };
        let refused = || format!("{target} is not among the server's allowed targets{or_unknown}");
        if target.last_port.is_some() {
            return Err("a test for someone else has one port, not a range".into());
        }
        let port = target.port_or_default();
        let addresses =
            os::connect::resolve(&target.host, port, asked.ip_version, local.timeout, &|| false)
                .map_err(|_| refused())?;
        let mut addresses = addresses.iter().map(|address| address.ip().to_canonical());
        let address = addresses.find(|ip| {
            !ip.is_multicast() && self.targets.iter().any(|allowed| allowed.covers(target, *ip))
        });
        let address = address
            .filter(|_| target.scheme.is_peer() && target.scheme.can(Capability::Ip))
            .ok_or_else(refused)?;
        let fills_link =
            if asked.has_transactions() { asked.load.is_some() } else { !asked.is_udp() };
        let cap = Some(limits.rate_bits_per_second)
            .filter(|rate| *rate < Limits::DEFAULT_RATE && fills_link);
        let plan = Plan {
            rate_bits_per_second: asked.rate_bits_per_second.or(cap),
            copy: asked.copy || local.copy,
            timeout: local.timeout,
            max_outage: local.max_outage,
            affinity: local.affinity.clone(),
            ..Self::shape_of(asked)
        };
        let target = Target::new(target.scheme, address.to_string(), port);
        model::settings::validate(&target, &plan).map_err(|error| error.to_string())?;
        Ok(Request::new(target, plan))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permit(target: &str, asked: &Plan) -> Result<Request, String> {
        let targets =
            ["192.0.2.0/24", "[2001:db8::1]:5202"].map(|text| text.parse().unwrap()).to_vec();
        ThirdParty { token: Secret::new("t"), targets }.permit(
            &target.parse().unwrap(),
            asked,
            &Plan::default(),
            &Limits::default(),
        )
    }

    #[test]
    fn only_listed_test_servers_are_permitted() {
        let allowed = |target: &&str| permit(target, &Plan::default()).is_ok();
        assert!(["192.0.2.7", "nuttcp://192.0.2.7:9", "[2001:db8::1]:5202"].iter().all(allowed));
        assert!(!["198.51.100.1", "2001:db8::1", "http://192.0.2.7/"].iter().any(allowed));
    }

    #[test]
    fn the_asker_cannot_name_this_hosts_files_or_a_further_relay() {
        let from = Some("192.0.2.8".parse().unwrap());
        let asked = Plan {
            input: Some("secret".into()),
            output: Some("kept".into()),
            ssh: Some("x".into()),
            from,
            ..Plan::default()
        };
        assert_eq!(permit("192.0.2.7", &asked).unwrap().plan, Plan::default());
    }
}
