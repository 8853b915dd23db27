//! Flag values as iperf 2.0.13 and later read them.

use crate::compat::values::{c_integer, dscp, leading_number};
use std::{net::Ipv6Addr, ops::RangeInclusive};

/// A size or a rate: small suffixes are powers of 1000, capitals of 1024.
pub fn amount(text: &str) -> Option<u64> {
    let (number, rest) = leading_number(text)?;
    let scale = match rest.chars().next() {
        None => 1.0,
        Some(suffix) => {
            let step = if suffix.is_ascii_uppercase() { 1024f64 } else { 1000.0 };
            step.powi("kmg".find(suffix.to_ascii_lowercase())? as i32 + 1)
        }
    };
    // iperf ignores a unit after the suffix, but ",1M" or "pps" would change the meaning.
    let unit = rest.get(1..).unwrap_or_default().to_ascii_lowercase();
    let ignored_units = ["", "b", "bit", "bits", "bps", "b/s", "bit/s", "byte", "bytes"];
    let value = number * scale;
    let in_range = value == 0.0 || (1.0..i64::MAX as f64).contains(&value);
    (in_range && ignored_units.contains(&unit.as_str())).then(|| value.round() as u64)
}

/// A rate of `--fq-rate` or `--isochronous`: every suffix is a power of 1000, and a capital counts
/// bytes.
pub fn bits(text: &str) -> Option<u64> {
    let in_bytes = leading_number(text)?.1.starts_with(['K', 'M', 'G']);
    amount(&text.to_ascii_lowercase())?.checked_mul(if in_bytes { 8 } else { 1 })
}

/// `5001` or `5001-5008`.
pub fn ports(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.trim().split_once('-').unwrap_or((text.trim(), text.trim()));
    let (first, last) = (first.parse().ok()?, last.parse().ok()?);
    (first > 0 && first <= last).then_some(first..=last)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rate {
    Bits(u64),
    Datagrams(u64),
}

pub fn rate(text: &str) -> Option<Rate> {
    let text = text.trim();
    match text.strip_suffix("pps").or(text.strip_suffix("PPS")).or(text.strip_suffix(['p', 'P'])) {
        Some(count) => amount(count).map(Rate::Datagrams),
        None => amount(text).map(Rate::Bits),
    }
}

/// A number is the whole byte; a name is a DSCP or a Wi-Fi access category.
pub fn tos(text: &str) -> Option<u8> {
    match (c_integer(text), text.to_ascii_lowercase().as_str()) {
        (Some(number), _) => number.try_into().ok(),
        (_, "ac_be") => dscp("cs0"),
        (_, "ac_bk") => dscp("cs1"),
        (_, "ac_vi") => dscp("cs4"),
        (_, "ac_vo") => dscp("ef"),
        _ => dscp(text),
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Endpoint {
    pub host: String,
    pub port: Option<u16>,
    pub device: Option<String>,
}

/// `address[%adapter]` for Bluetooth, where the address may be a part of one, or 0 for any.
pub fn device(text: &str) -> Option<Endpoint> {
    let (address, adapter) = text.split_once('%').map_or((text, None), |(a, d)| (a, Some(d)));
    let host = model::bluetooth::address_part(if address == "0" { "" } else { address })?;
    (!address.is_empty() && adapter != Some("")).then(|| Endpoint {
        host,
        port: None,
        device: adapter.map(Into::into),
    })
}

/// `host[:port][%device]`, where an IPv6 address with a port stands in brackets.
pub fn endpoint(text: &str) -> Option<Endpoint> {
    let (address, device) = text.split_once('%').map_or((text, None), |(a, d)| (a, Some(d)));
    let (host, port) = match address.strip_prefix('[').map(|rest| rest.split_once(']')) {
        Some(parts) => match parts? {
            (host, "") => (host, None),
            (host, port) => (host, Some(port.strip_prefix(':')?)),
        },
        None if address.parse::<Ipv6Addr>().is_ok() => (address, None),
        None => address.split_once(':').map_or((address, None), |(h, p)| (h, Some(p))),
    };
    let port = port.map(str::parse).transpose().ok()?.filter(|port| *port != 0);
    let usable = |name: &str| !name.is_empty() && !name.contains(char::is_control);
    if !usable(host) || host.starts_with('-') || !device.is_none_or(usable) {
        return None;
    }
    // A link-local address means nothing without its zone.
    let link_local = host.parse().is_ok_and(|ip: Ipv6Addr| ip.is_unicast_link_local());
    Some(match device {
        Some(zone) if link_local => Endpoint { host: format!("{host}%{zone}"), port, device: None },
        _ => Endpoint { host: host.into(), port, device: device.map(String::from) },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_case_of_a_suffix_chooses_its_base_even_for_a_rate() {
        assert_eq!(["10m", "10M", "1.5Kbit"].map(amount), [10_000_000, 10 << 20, 1536].map(Some));
        assert_eq!(["100pps", "2kpps"].map(rate), [100, 2000].map(|n| Some(Rate::Datagrams(n))));
        assert_eq!(["2m", "2M"].map(bits), [2_000_000, 16_000_000].map(Some));
        for text in ["", "M", "-1", "0.2", "5x", "1e99", "10M,1M", "1é", "pps"] {
            assert_eq!(rate(text), None, "{text}");
        }
    }

    #[test]
    fn a_tos_is_a_byte_or_a_name() {
        assert_eq!(["0xb8", "184", "ef", "ac_vo"].map(tos), [Some(184); 4]);
        assert_eq!(["256", "fast"].map(tos), [None; 2]);
    }

    #[test]
    fn an_endpoint_has_up_to_three_parts() {
        let parts =
            |text| endpoint(text).map(|e| format!("{} {:?} {:?}", e.host, e.port, e.device));
        assert_eq!(parts("10.0.0.1:99%eth0").unwrap(), r#"10.0.0.1 Some(99) Some("eth0")"#);
        assert_eq!(parts("[fe80::1]:99%eth0").unwrap(), "fe80::1%eth0 Some(99) None");
        assert_eq!(parts("ff3e::1%eth0").unwrap(), r#"ff3e::1 None Some("eth0")"#);
        assert_eq!(["a:b", "[::1", "%eth0", "a%"].map(parts), [None, None, None, None]);
    }
}
