//! The flags for a server's limits and lists.

use ipnet::IpNet;
use model::units;
use protocols::server::Limits;
use std::{error::Error, net::IpAddr, time::Duration};

type Parsed<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitArgs {
    /// Serve only these addresses or prefixes; may be repeated
    #[arg(long, value_name = "PREFIX", value_delimiter = ',', value_parser = prefix, help_heading = "Access")]
    allow: Vec<IpNet>,
    /// Never serve these, even if allowed; may be repeated
    #[arg(long, value_name = "PREFIX", value_delimiter = ',', value_parser = prefix, help_heading = "Access")]
    deny: Vec<IpNet>,
    /// Also send UDP to public addresses that made no TCP handshake, and so may be forged
    #[arg(long, help_heading = "Access")]
    allow_unverified_udp: bool,
    /// The longest wait for a client at any step, and for data that has stopped [default: 10s; 60s for an outage]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub timeout: Option<Duration>,
    /// Tests at once, running or queued
    #[arg(long, value_name = "N", default_value_t = Limits::default().tests, value_parser = count)]
    max_tests: usize,
    /// Tests at once from one address, or one IPv6 /64
    #[arg(long, value_name = "N", default_value_t = Limits::default().tests_per_address, value_parser = count)]
    max_tests_per_address: usize,
    /// Streams in each direction of a test
    #[arg(long, value_name = "N", default_value_t = Limits::default().streams, value_parser = clap::value_parser!(u32).range(1..=128))]
    max_streams: u32,
    /// Streams of all running tests together
    #[arg(long, value_name = "N", default_value_t = Limits::default().total_streams, value_parser = count)]
    max_total_streams: usize,
    /// Duration of a test, with its warm-up
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = time)]
    max_duration: Duration,
    /// Rate in each direction of a test
    #[arg(long, value_name = "RATE", default_value = "10T", value_parser = rate)]
    max_rate: u64,
    /// Size of a block or datagram
    #[arg(long, value_name = "SIZE", default_value = "1M", value_parser = size)]
    max_length: u32,
    /// Size of a control message
    #[arg(long, value_name = "SIZE", default_value = "1M", value_parser = size)]
    max_control_size: u32,
    /// Connections that have not yet asked for a test; beyond it the oldest are closed
    #[arg(long, value_name = "N", default_value_t = Limits::default().pending, value_parser = count)]
    max_pending: usize,
}

impl LimitArgs {
    pub fn to_limits(&self) -> Limits {
        Limits {
            tests: self.max_tests,
            tests_per_address: self.max_tests_per_address,
            streams: self.max_streams,
            total_streams: self.max_total_streams,
            duration: self.max_duration,
            rate_bits_per_second: self.max_rate,
            block_bytes: self.max_length,
            control_bytes: self.max_control_size as usize,
            pending: self.max_pending,
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            send_unverified: self.allow_unverified_udp,
            ..Limits::default()
        }
    }
}

fn positive<T: Default + PartialEq>(value: T) -> Parsed<T> {
    if value == T::default() { Err("must be more than 0".into()) } else { Ok(value) }
}

fn count(text: &str) -> Parsed<usize> {
    positive(text.parse()?)
}

fn time(text: &str) -> Parsed<Duration> {
    positive(units::parse_time(text)?)
}

fn rate(text: &str) -> Parsed<u64> {
    positive(units::parse_rate(text)?)
}

fn size(text: &str) -> Parsed<u32> {
    const MAX: u64 = 16 << 20;
    match units::parse_size(text)? {
        bytes @ 1..=MAX => Ok(bytes as u32),
        _ => Err("must be from 1 byte to 16M".into()),
    }
}

fn prefix(text: &str) -> Parsed<IpNet> {
    let text = text.trim();
    let parsed = text
        .parse()
        .ok()
        .or_else(|| text.parse::<IpAddr>().ok().map(|ip| ip.to_canonical().into()));
    parsed.ok_or_else(|| "not an address or a prefix such as 192.168.0.0/16".into())
}

#[cfg(test)]
#[test]
fn the_flags_default_to_the_servers_own_limits() {
    #[derive(clap::Parser)]
    struct Only {
        #[command(flatten)]
        limits: LimitArgs,
    }
    assert_eq!(<Only as clap::Parser>::parse_from(["serve"]).limits.to_limits(), Limits::default());
}
