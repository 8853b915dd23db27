//! One `iperf3 -J` document, from a client or a server, as a run.

mod flow;
mod interval;

pub(super) use interval::Report;

use super::{Findings, derived_id, findings::Assumption, ip_address};
use jiff::Timestamp;
use model::{
    Cpu, Direction, Directions, Plan, Request, Role, Run, Scheme, Target, Transport,
    text::printable, units::time_from_seconds,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use std::{net::SocketAddr, time::Duration};

/// The intervals, which are most of a document, are never held as a tree.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Document {
    pub start: Value,
    pub intervals: Vec<Report>,
    pub end: Value,
    pub error: Value,
    title: Value,
    extra_data: Value,
    server_output_text: Option<IgnoredAny>,
    server_output_json: Option<IgnoredAny>,
}

impl Document {
    pub fn starting_with(start: Value) -> Self {
        Self { start, ..Self::default() }
    }
}

/// Old versions print large counts as floats.
fn count(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_f64().filter(|n| *n >= 0.0).map(|n| n as u64))
}

/// iperf3 writes 0 for a setting that was not given.
fn given<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    count(value).filter(|n| *n > 0)?.try_into().ok()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The `local` or `remote` end of one of `start.connected`.
fn address(connection: &Value, end: &str) -> Option<SocketAddr> {
    let host = connection[format!("{end}_host")].as_str()?;
    Some((ip_address(host)?, given(&connection[format!("{end}_port")])?).into())
}

pub(super) fn read(line: usize, document: &Document, findings: &mut Findings) {
    if let Some(error) =
        document.error.as_str().filter(|_| !document.start["test_start"].is_object())
    {
        return findings.not_begun(line, error);
    }
    let run = run(line, document, findings);
    if run.is_ok() {
        interval::name_unused(line, &document.intervals, findings);
        if document.server_output_text.or(document.server_output_json).is_some() {
            findings.leave_out(line, "the server's output inside a client's JSON");
        }
    }
    findings.run(line, run.map_err(|what| format!("this iperf3 result lacks {what}")));
}

fn run(line: usize, document: &Document, findings: &mut Findings) -> Result<Run, &'static str> {
    let start = &document.start;
    let role = if start["accepted_connection"].is_object() { Role::Server } else { Role::Client };
    let connection = &start["connected"][0];
    let (local, remote) = (address(connection, "local"), address(connection, "remote"));
    let (client, server) = if role == Role::Client { (local, remote) } else { (remote, local) };
    let seconds: i64 = given(&start["timestamp"]["timesecs"]).ok_or("its time")?;
    let time = given(&start["timestamp"]["timemillisecs"])
        .filter(|milliseconds| milliseconds / 1000 == seconds)
        .map_or(Timestamp::from_second(seconds), Timestamp::from_millisecond)
        .map_err(|_| "a possible time")?;
    // `system_info` is the output of `uname -a`, whose second word is the host's name.
    let host_name = start["system_info"].as_str().and_then(|info| info.split_whitespace().nth(1));
    let source = (host_name.filter(|_| role == Role::Client).map(|name| printable(name, 200)))
        .or(client.map(|client| client.ip().to_string()))
        .unwrap_or_default();

    let mut request = Request::new(target(start, server).ok_or("its server")?, plan(document)?);
    let text = |value: &Value| value.as_str().map(|text| printable(text, 200));
    request.label = text(&document.title);
    request.tags.extend(text(&document.extra_data).map(|data| ("extra-data".into(), data)));
    // Both ends know the cookie, and each makes its own record.
    let (cookie, port) = (text(&start["cookie"]), client.map(|client| client.port()));
    let (cookie, port) = (cookie.unwrap_or_default(), port.unwrap_or_default());
    let id = derived_id(&format!("iperf3 {} {cookie} {seconds} {port}", role.name()));

    let mut run = Run::new(id, time, role, source, &request);
    run.imported_from = Some("iperf3-json".into());
    run.client.address = client;
    run.end_mut(Role::Server).address = server;
    run.end_mut(role).program = text(&start["version"]).map(|v| v.replacen("iperf ", "iperf3 ", 1));
    run.error = text(&document.error);
    let finished = run.error.is_none() && !items(&document.end["streams"]).is_empty();
    for &direction in request.plan.direction.each() {
        if flow::add(&mut run, document, direction, finished) {
            findings.assume(line, &mut run, Assumption::ReceivedBytes);
        }
    }
    let measured = run.flows().next().is_some();
    if !measured && run.error.is_none() {
        return Err("its figures");
    }
    run.cut_short = measured && !finished;
    let usage = &document.end["cpu_utilization_percent"];
    run.end_mut(role).cpu = cpu(usage, "host");
    run.end_mut(role.other()).cpu = cpu(usage, "remote");
    Ok(run)
}

fn target(start: &Value, server: Option<SocketAddr>) -> Option<Target> {
    let asked = &start["connecting_to"];
    let port = given(&asked["port"]).or(server.map(|server| server.port()))?;
    let names = [asked["host"].as_str().map(String::from), server.map(|s| s.ip().to_string())];
    names.iter().flatten().find_map(|host| super::target(Scheme::Iperf3, host, port))
}

fn plan(document: &Document) -> Result<Plan, &'static str> {
    let (start, test) = (&document.start, &document.start["test_start"]);
    let transport = match test["protocol"].as_str() {
        Some("TCP") => Transport::Tcp,
        Some("UDP") => Transport::Udp,
        Some("SCTP") => Transport::Sctp,
        _ => return Err("a protocol that goodput knows (TCP, UDP or SCTP)"),
    };
    let streams: u32 = given(&test["num_streams"]).unwrap_or(1);
    // Older versions have no `bidir`, but list the streams of both directions.
    let duplex = given::<u8>(&test["bidir"]).is_some()
        || items(&start["connected"]).len() as u64 == 2 * u64::from(streams);
    let time = |value: &Value| value.as_f64().and_then(time_from_seconds).filter(|t| !t.is_zero());
    let (bytes, blocks) = (given(&test["bytes"]), given(&test["blocks"]));
    let per_stream: Option<u64> =
        given(&test["target_bitrate"]).or(given(&start["target_bitrate"]));
    // Without the field, the UDP rate is unknown; the default is safe to run again.
    let unknown_rate = transport == Transport::Udp
        && test["target_bitrate"].is_null()
        && start["target_bitrate"].is_null();
    Ok(Plan {
        transport,
        direction: match given::<u8>(&test["reverse"]) {
            _ if duplex => Directions::Duplex,
            Some(_) => Directions::Down,
            None => Directions::Up,
        },
        time: time(&test["duration"]).filter(|_| bytes.or(blocks).is_none()),
        bytes,
        blocks,
        streams,
        rate_bits_per_second: per_stream
            .map(|rate| rate.saturating_mul(streams.into()))
            .or(unknown_rate.then_some(Plan::DEFAULT_UDP_RATE)),
        length_bytes: given(&test["blksize"]),
        window_bytes: given(&start["sock_bufsize"]),
        mss_bytes: given(&start["tcp_mss"]),
        fq_rate_bits_per_second: given(&test["fqrate"]),
        tos: given(&test["tos"]),
        omit: time(&test["omit"]).unwrap_or(Duration::ZERO),
        interval: test.get("interval").map_or(Plan::default().interval, time),
        ..Plan::default()
    })
}

/// An end that never reported shows as 0.
fn cpu(usage: &Value, end: &str) -> Option<Cpu> {
    let percent = |part: &str| usage[format!("{end}_{part}")].as_f64();
    Some(Cpu {
        total_percent: percent("total").filter(|total| *total > 0.0)?,
        user_percent: percent("user"),
        system_percent: percent("system"),
        cores: None,
    })
}

/// Whether a stream that this end `sends`, or not, flows in `direction`. Only a two-way test has others.
fn flows_in(run: &Run, sends: Option<bool>, direction: Direction) -> bool {
    run.plan.direction != Directions::Duplex || sends == Some(run.role.sends() == direction)
}
