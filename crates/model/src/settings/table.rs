//! Every setting of a plan: its name, its help and how its value is read.

use super::Setting;
use crate::{Directions, IpVersion, Plan, Request, Transport, Workload, units};
use std::{error::Error, ops::RangeInclusive, time::Duration};

type Parsed<T> = Result<T, Box<dyn Error>>;
pub(super) type Apply = fn(&mut Request, &str) -> Parsed<()>;

const WHAT: &str = "What to measure";
const LENGTH: &str = "How long and how fast";
const REQUESTS: &str = "Requests and responses";
const SOCKET: &str = "Sockets";
const HOST: &str = "This host";
const ACCESS: &str = "Access";
const RESULT: &str = "The result";

const fn switch(
    heading: &'static str,
    name: &'static str,
    help: &'static str,
    apply: Apply,
) -> Setting {
    Setting {
        name,
        short: None,
        value: None,
        heading,
        help,
        repeats: false,
        optional: false,
        apply,
    }
}

impl Setting {
    const fn takes(self, value: &'static str) -> Self {
        Self { value: Some(value), ..self }
    }

    const fn may_take(self, value: &'static str) -> Self {
        Self { optional: true, ..self.takes(value) }
    }

    const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    const fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }
}

fn put<T>(place: &mut T, value: T) -> Parsed<()> {
    *place = value;
    Ok(())
}

fn within(value: u64, range: RangeInclusive<u32>) -> Parsed<u32> {
    u32::try_from(value)
        .ok()
        .filter(|value| range.contains(value))
        .ok_or_else(|| format!("{value} is not from {} to {}", range.start(), range.end()).into())
}

fn count(text: &str) -> Parsed<u64> {
    let shown = crate::text::printable(text, 40);
    Ok(text.trim().parse().map_err(|_| format!("'{shown}' is not a whole number"))?)
}

fn positive(value: u64) -> Parsed<Option<u64>> {
    match value {
        0 => Err("must be more than 0".into()),
        _ => Ok(Some(value)),
    }
}

fn size(text: &str, range: RangeInclusive<u32>) -> Parsed<Option<u32>> {
    let [low, high] = [range.start(), range.end()].map(|end| units::typed_size((*end).into()));
    let outside = |_| format!("{} is not from {low} to {high} bytes", text.trim());
    Ok(Some(within(units::parse_size(text)?, range).map_err(outside)?))
}

fn rate_or_none(text: &str) -> Parsed<Option<u64>> {
    Ok(Some(units::parse_rate(text)?).filter(|rate| *rate != 0))
}

fn time_or_none(text: &str, shortest: Duration) -> Parsed<Option<Duration>> {
    match units::parse_time(text)? {
        Duration::ZERO => Ok(None),
        time if time < shortest => {
            Err(format!("must be at least {} ms", shortest.as_millis()).into())
        }
        time => Ok(Some(time)),
    }
}

fn line(text: &str) -> Parsed<String> {
    match text.chars().count() {
        1..=200 if !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err("must be one line of 1 to 200 characters".into()),
    }
}

fn pair(text: &str) -> Parsed<(String, String)> {
    let (key, value) = text.split_once('=').ok_or("must be written KEY=VALUE")?;
    Ok((line(key.trim())?, line(value.trim())?))
}

/// Checked as an SFTP target's would be, so that it can never become an option of ssh.
fn ssh_destination(text: &str) -> Parsed<String> {
    if !text.is_empty() {
        let target: crate::Target = format!("sftp://{text}").parse()?;
        if target.password.is_some() || !target.path.is_empty() {
            return Err("must be written [USER@]HOST[:PORT]".into());
        }
    }
    Ok(text.into())
}

fn direction(text: &str) -> Parsed<Directions> {
    [Directions::Up, Directions::Down, Directions::Both, Directions::Duplex]
        .into_iter()
        .find(|direction| direction.name().eq_ignore_ascii_case(text.trim()))
        .ok_or_else(|| "must be up, down, both or duplex".into())
}

fn load(text: &str) -> Parsed<Option<Directions>> {
    let load = direction(text).ok().filter(|load| *load != Directions::Both);
    Ok(Some(load.ok_or("must be up, down or duplex")?))
}

fn per_second(text: &str) -> Parsed<Option<f64>> {
    let (low, high) = Plan::PER_SECOND.into_inner();
    let number = text.trim().parse().ok().filter(|number| Plan::PER_SECOND.contains(number));
    Ok(Some(number.ok_or(format!("must be a number from {low} to {high}"))?))
}

#[rustfmt::skip] // One setting to two lines reads as a table.
pub const SETTINGS: &[Setting] = &[
    switch(WHAT, "up", "Send to the far end [default for a test server]",
        |r, _| put(&mut r.plan.direction, Directions::Up)),
    switch(WHAT, "down", "Receive from the far end [default for a file]",
        |r, _| put(&mut r.plan.direction, Directions::Down)),
    switch(WHAT, "both", "Up, then down",
        |r, _| put(&mut r.plan.direction, Directions::Both)),
    switch(WHAT, "duplex", "Up and down at once",
        |r, _| put(&mut r.plan.direction, Directions::Duplex)),
    switch(WHAT, "direction", "The same choice as a value: up, down, both or duplex",
        |r, v| put(&mut r.plan.direction, direction(v)?)).takes("WHICH"),
    switch(WHAT, "udp", "Use UDP, at 1 Mbit/s unless --rate says otherwise",
        |r, _| put(&mut r.plan.transport, Transport::Udp)).short('u'),
    switch(WHAT, "mptcp", "Use Multipath TCP",
        |r, _| put(&mut r.plan.transport, Transport::Mptcp)),
    switch(WHAT, "sctp", "Use SCTP",
        |r, _| put(&mut r.plan.transport, Transport::Sctp)),
    switch(WHAT, "streams", "Parallel streams in each direction, up to 128 [default: 1]",
        |r, v| put(&mut r.plan.streams, within(count(v)?, 1..=Plan::MAX_STREAMS)?)).takes("N").short('P'),
    switch(WHAT, "from", "Have this goodput server run the test; its token comes from GOODPUT_TOKEN",
        |r, v| put(&mut r.plan.from, Some(v.parse()?))).takes("HOST"),
    switch(WHAT, "ssh", "Start a server at the far end over SSH for this test, and stop it afterwards",
        |r, v| put(&mut r.plan.ssh, Some(ssh_destination(v)?))).may_take("USER@HOST"),
    switch(WHAT, "trace", "Trace the route first and keep it with the result",
        |r, _| put(&mut r.plan.trace, true)),

    switch(LENGTH, "time", "How long to measure; 0 runs until Ctrl-C [default: 10s, or the whole file]",
        |r, v| put(&mut r.plan.time, time_or_none(v, Duration::from_millis(1))?)).takes("TIME").short('t'),
    switch(LENGTH, "bytes", "Move this much, in total over the streams (64K, 1GiB, 5MB)",
        |r, v| put(&mut r.plan.bytes, positive(units::parse_size(v)?)?)).takes("SIZE").short('n'),
    switch(LENGTH, "blocks", "Move this many blocks or datagrams of --length",
        |r, v| put(&mut r.plan.blocks, positive(count(v)?)?)).takes("N"),
    switch(LENGTH, "rate", "Limit in bit/s, in total over the streams (100M, 2.5G); 0 is unlimited",
        |r, v| put(&mut r.plan.rate_bits_per_second, rate_or_none(v)?)).takes("RATE"),
    switch(LENGTH, "omit", "Run this long first, and leave it out of the result",
        |r, v| put(&mut r.plan.omit, units::parse_time(v)?)).takes("TIME"),
    switch(LENGTH, "interval", "Time between live figures, from 100ms; 0 for none [default: 1s]",
        |r, v| put(&mut r.plan.interval, time_or_none(v, Plan::MIN_INTERVAL)?)).takes("TIME").short('i'),
    switch(LENGTH, "timeout", "Give up on a step, or on a silent peer, after this long [default: 10s; 60s for an outage]",
        |r, v| { r.plan.set_timeout(time_or_none(v, Duration::from_millis(10))?.ok_or("must be more than 0")?); Ok(()) }).takes("TIME"),

    switch(REQUESTS, "rr", "Time requests and their responses, in place of a transfer",
        |r, _| put(&mut r.plan.workload, Workload::Rr)),
    switch(REQUESTS, "crr", "The same with a new TCP connection for each request",
        |r, _| put(&mut r.plan.workload, Workload::Crr)),
    switch(REQUESTS, "request", "Size of each request, up to 1M [default: 64]",
        |r, v| put(&mut r.plan.request_bytes, size(v, 1..=Plan::MAX_BLOCK_BYTES)?)).takes("SIZE"),
    switch(REQUESTS, "response", "Size of each response, up to 1M [default: that of a request]",
        |r, v| put(&mut r.plan.response_bytes, size(v, 1..=Plan::MAX_BLOCK_BYTES)?)).takes("SIZE"),
    switch(REQUESTS, "per-second", "Send this many on a schedule, in total over the streams, and time each from when it was due",
        |r, v| put(&mut r.plan.per_second, per_second(v)?)).takes("N"),
    switch(REQUESTS, "load", "Run a TCP transfer beside them: up, down or duplex",
        |r, v| put(&mut r.plan.load, load(v)?)).takes("WHICH"),

    switch(SOCKET, "length", "Size of each write, datagram, SCTP message or SFTP request, up to 1M",
        |r, v| put(&mut r.plan.length_bytes, size(v, 1..=Plan::MAX_BLOCK_BYTES)?)).takes("SIZE"),
    switch(SOCKET, "window", "Socket buffers at both ends; turns the kernel's auto-tuning off",
        |r, v| put(&mut r.plan.window_bytes, size(v, 1..=Plan::MAX_WINDOW_BYTES)?)).takes("SIZE"),
    switch(SOCKET, "congestion", "TCP congestion control, such as cubic or bbr",
        |r, v| put(&mut r.plan.congestion, Some(line(v)?))).takes("NAME"),
    switch(SOCKET, "mss", "Largest TCP or SCTP segment",
        |r, v| put(&mut r.plan.mss_bytes, size(v, 88..=32_767)?)).takes("SIZE"),
    switch(SOCKET, "no-delay", "Turn Nagle's algorithm off",
        |r, _| put(&mut r.plan.no_delay, true)),
    switch(SOCKET, "fq-rate", "Have the kernel pace each stream at this rate",
        |r, v| put(&mut r.plan.fq_rate_bits_per_second, rate_or_none(v)?)).takes("RATE"),
    switch(SOCKET, "dscp", "Mark packets with this DSCP: 0 to 63, or ef, af41, cs1...",
        |r, v| put(&mut r.plan.tos, Some(units::parse_dscp(v)? << 2))).takes("DSCP"),
    switch(SOCKET, "dont-fragment", "Forbid fragmenting UDP datagrams",
        |r, _| put(&mut r.plan.dont_fragment, true)),
    switch(SOCKET, "data-port", "For nuttcp://, the data port of the first stream",
        |r, v| put(&mut r.plan.data_port, Some(within(count(v)?, 1024..=65_535)? as u16))).takes("PORT"),
    switch(SOCKET, "ttl", "Hops that multicast datagrams may travel [default: 1]",
        |r, v| put(&mut r.plan.ttl, Some(within(count(v)?, 0..=255)? as u8))).takes("N"),

    switch(HOST, "ipv4", "Use IPv4 only",
        |r, _| put(&mut r.plan.ip_version, Some(IpVersion::Ipv4))).short('4'),
    switch(HOST, "ipv6", "Use IPv6 only",
        |r, _| put(&mut r.plan.ip_version, Some(IpVersion::Ipv6))).short('6'),
    switch(HOST, "bind", "Local address to use",
        |r, v| put(&mut r.plan.bind, Some(line(v)?))).takes("ADDR"),
    switch(HOST, "device", "Local interface to use; for rfcomm://, the adapter (hci1)",
        |r, v| put(&mut r.plan.device, Some(line(v)?))).takes("NAME"),
    switch(HOST, "affinity", "Pin the stream threads to these CPUs in turn (0 or 0,2-3)",
        |r, v| put(&mut r.plan.affinity, units::parse_cpus(v)?)).takes("CPUS"),
    switch(HOST, "copy", "Use plain reads and writes: no sendfile, discarding, GSO or GRO",
        |r, _| put(&mut r.plan.copy, true)),
    switch(HOST, "output", "Keep a download in this file instead of discarding it",
        |r, v| put(&mut r.plan.output, Some(v.into()))).takes("FILE"),

    switch(ACCESS, "exclusive", "Wait until a goodput server can run this test alone",
        |r, _| put(&mut r.plan.exclusive, true)),
    switch(ACCESS, "retry", "Ask a busy server, or a closed port, again each second for this long",
        |r, v| put(&mut r.plan.retry, time_or_none(v, Duration::from_millis(1))?)).takes("TIME"),
    switch(ACCESS, "username", "Log in to a test server; the password comes from GOODPUT_PASSWORD or a prompt",
        |r, v| put(&mut r.plan.username, Some(line(v)?))).takes("NAME"),
    switch(ACCESS, "server-key", "The test server's public RSA key, for --username",
        |r, v| put(&mut r.plan.server_key, Some(v.into()))).takes("FILE"),
    switch(ACCESS, "pkcs1-padding", "Log in as iperf3 did up to 3.16",
        |r, _| put(&mut r.plan.pkcs1_padding, true)),
    switch(ACCESS, "identity", "SSH private key, for sftp:// and --ssh",
        |r, v| put(&mut r.plan.identity, Some(v.into()))).takes("KEY"),
    switch(ACCESS, "ssh-option", "Option for ssh, as in ssh_config; may be repeated",
        |r, v| { v.split_once('=').ok_or("must be written KEY=VALUE")?; r.plan.ssh_options.push(v.into()); Ok(()) }).takes("K=V").repeated(),
    switch(ACCESS, "ca-file", "Trust the certificates in this PEM file, for https:// and ftps://",
        |r, v| put(&mut r.plan.ca_file, Some(v.into()))).takes("FILE"),

    switch(RESULT, "min-rate", "Exit with 3 if a direction is slower than this",
        |r, v| put(&mut r.plan.min_rate_bits_per_second, Some(units::parse_rate(v)?))).takes("RATE"),
    switch(RESULT, "max-loss", "Exit with 3 if UDP loses more than this (0.1%)",
        |r, v| put(&mut r.plan.max_loss_percent, Some(units::parse_percent(v)?))).takes("PERCENT"),
    switch(RESULT, "max-latency", "Exit with 3 if the round trip under load (99th percentile) is longer",
        |r, v| put(&mut r.plan.max_latency, Some(units::parse_time(v)?))).takes("TIME"),
    switch(RESULT, "max-jitter", "Exit with 3 if UDP's jitter is higher at any time (30ms)",
        |r, v| put(&mut r.plan.max_jitter, Some(units::parse_time(v)?))).takes("TIME"),
    switch(RESULT, "label", "A name to keep with the result",
        |r, v| put(&mut r.label, Some(line(v)?))).takes("TEXT"),
    switch(RESULT, "tag", "A condition to keep with the result (band=5GHz); may be repeated",
        |r, v| { r.tags.extend([pair(v)?]); Ok(()) }).takes("K=V").repeated(),
];
