//! The settings that iperf prints before a test, and the line for each connection.

use super::{
    lines::{Units, size_text},
    options::{Client, Server},
    printer::Style,
};
use crate::compat::format::Unit;
use model::{Direction, Plan};
use protocols::iperf2::StreamInfo;
use std::{net::SocketAddr, ops::RangeInclusive, time::SystemTime};
use wire::iperf2::Mode;

const RULE: &str = "------------------------------------------------------------";

/// The lines before and after the size of the socket's buffer, which is known later.
#[derive(Default)]
pub struct Banner(Vec<String>, Vec<String>);

impl Banner {
    pub fn lines(self, plan: &Plan, units: Units, buffer_bytes: Option<u64>) -> Vec<String> {
        let buffer = buffer_bytes.map(|granted| {
            let suffix = match plan.window_bytes.map(u64::from) {
                None => " (default)".into(),
                Some(asked) if asked == granted => String::new(),
                Some(asked) => format!(" (WARNING: requested {})", units.size(asked)),
            };
            let what = if plan.is_udp() { "UDP buffer" } else { "TCP window" };
            format!("{what} size: {}{suffix}", units.size(granted))
        });
        [vec![RULE.into()], self.0, Vec::from_iter(buffer), self.1, vec![RULE.into()]].concat()
    }

    pub fn of_client(Client { request, extras, style, connects, .. }: &Client) -> Self {
        let (target, plan) = (&request.target, &request.plan);
        let host = match target.host.as_str() {
            "" => "the device nearby",
            _ if style.hide_ips => "(**hidden**)",
            host => host,
        };
        let (transport, port) = (plan.transport.name(), target.port_or_default());
        let mut lines = vec![format!("Client connecting to {host}, {transport} port {port}")];
        if style.enhanced || plan.device.is_some() {
            let via = plan.device.as_ref().map_or(String::new(), |name| format!(" via {name}"));
            lines[0] += &format!(" with pid {}{via} ({} flows)", std::process::id(), plan.streams);
        }
        if style.enhanced && !plan.is_udp() {
            let timer = if style.write_times { " (writetimer-enabled)" } else { "" };
            lines.push(format!("Write buffer size: {:4} Byte{timer}", plan.block_bytes()));
        }
        let (size, rate) = (size_text(plan.block_bytes().into()), |bits: f64| {
            Unit::ADAPTIVE_BITS.format(bits / 8.0).trim_end_matches('s').to_owned()
        });
        lines.extend(extras.frames.map(|frames| match frames.isochronous {
            true => format!(
                "Isochronous: {:.2} frames/sec mean={}/s, stddev={}/s, Period/IPG={:.2}/{:.3} ms",
                frames.per_second(),
                rate(frames.mean.into()),
                rate(frames.deviation.into()),
                1e3 / frames.per_second(),
                frames.gap.as_secs_f64() * 1e3,
            ),
            false => format!(
                "Bursting: {} every {:.2} second(s)",
                size_text(frames.mean.into()),
                frames.per_second().recip()
            ),
        }));
        if let Some(pace) = extras.bounceback {
            let (count, period) = (pace.burst, pace.period.as_secs_f64());
            if period > 0.0 {
                lines.push(format!(
                    "Bursting: {size} writes {count} times every {period:.2} second(s)"
                ));
            }
            let (hold, ack) =
                (pace.hold.as_micros(), if pace.quick_ack { " & tcp_quickack" } else { "" });
            lines.push(format!(
                "Bounce-back test (size={size}) (server hold req={hold} usecs{ack})"
            ));
        }
        let paced = plan.fq_rate_bits_per_second.map(|bits| rate(bits as f64));
        lines.extend(paced.map(|rate| format!("fair-queue socket pacing set to {rate}/s")));
        lines.extend(tcp_settings(plan));
        if style.enhanced {
            let nagle = if plan.no_delay { "and nodelay (Nagle off)" } else { "(Nagle on)" };
            lines.push(format!("TOS set to {:#x} {nagle}", plan.tos.unwrap_or(0)));
        }
        if plan.is_udp() && extras.frames.is_none() {
            let bits = 8.0 * f64::from(plan.block_bytes()) * f64::from(plan.streams);
            let gap = plan.rate_bits_per_second.map_or(0.0, |rate| bits * 1e6 / rate as f64);
            lines.push(format!(
                "Sending {} byte datagrams, IPG target: {gap:.2} us",
                plan.block_bytes()
            ));
        }
        if target.is_multicast() {
            lines.push(format!("Setting multicast TTL to {}", plan.ttl.unwrap_or(1)));
        }
        if connects.is_some() {
            lines.push("TCP three-way-handshake (3WHS) only".into());
            return Self(lines, Vec::new());
        }
        let watermark = extras
            .unsent_limit_bytes
            .map(|bytes| format!("Event based writes (pending queue watermark at {bytes} bytes)"));
        let histograms = style.histograms.map(|it| format!("Enabled write {}", it.setting()));
        Self(lines, watermark.into_iter().chain(histograms).collect())
    }

    /// Of a server, or of a client that waits for a connect-back.
    pub fn of_listener(plan: &Plan, style: &Style, ports: RangeInclusive<u16>) -> Self {
        let (transport, (first, last)) = (plan.transport.name(), ports.into_inner());
        let mut lines = vec![match last > first {
            true => format!("Server listening on {transport} ports {first}-{last}"),
            false => format!("Server listening on {transport} port {first}"),
        }];
        if style.enhanced || last > first {
            lines[0] += &format!(" with pid {}", std::process::id());
        }
        if style.enhanced {
            let usual = if plan.is_udp() { 1470 } else { Plan::DEFAULT_BLOCK_BYTES };
            let bytes = plan.length_bytes.unwrap_or(usual);
            let (size, bin) = (style.units.size(bytes.into()), size_text((bytes / 8).into()));
            lines.push(format!("Read buffer size: {size} (Dist bin width={bin})"));
        }
        lines.extend(tcp_settings(plan));
        lines.extend(plan.tos.map(|tos| format!("TOS will be set to {tos:#x}")));
        lines.extend(style.histograms.map(|it| {
            format!("Enabled receive {} (clients should use --trip-times)", it.setting())
        }));
        Self(lines, Vec::new())
    }

    pub fn of_server(server: &Server) -> Self {
        let (plan, style) = (&server.plan, &server.style);
        let mut banner = Self::of_listener(plan, style, server.ports.clone());
        let device = |lead: &str| {
            plan.device.as_ref().map_or(String::new(), |name| format!(" {lead} {name}"))
        };
        let place = match (server.group, server.source) {
            (Some(group), Some(source)) => {
                Some(format!("Joining multicast (S,G)={source},{group}{}", device("w/iface")))
            }
            (Some(group), None) if plan.device.is_none() => {
                Some(format!("Joining multicast group  {group}"))
            }
            (Some(group), None) => {
                Some(format!("Joining multicast (*,G)=*,{group}{}", device("w/iface")))
            }
            (None, _) => {
                (plan.bind.as_ref().filter(|_| style.enhanced && !style.hide_ips)).map(|address| {
                    format!("Binding to local address {address}{}", device("and iface"))
                })
            }
        };
        place.into_iter().for_each(|line| banner.0.insert(1, line));
        if server.one_at_a_time && !plan.is_udp() {
            banner
                .0
                .push("Server set to single client traffic mode (serialize traffic tests)".into());
        }
        banner
    }
}

fn tcp_settings(plan: &Plan) -> Vec<String> {
    let mss = plan.mss_bytes.map(|bytes| format!("MSS req size {bytes} bytes (per TCP_MAXSEG)"));
    let name = plan.congestion.as_ref().map(|name| format!("TCP congestion control set to {name}"));
    mss.into_iter().chain(name).collect()
}

/// What follows the stream's label. `device` holds the local address.
pub fn connection(stream: &StreamInfo, style: &Style, device: Option<&str>) -> String {
    let end = |address: SocketAddr, device: Option<&str>| {
        let device = device.map_or(String::new(), |name| format!("%{name}"));
        format!("{}{device} port {}", style.address(address.ip()), address.port())
    };
    let mut line =
        format!("local {} connected with {}", end(stream.local, device), end(stream.remote, None));
    let mut note = |applies: bool, text: &str| line.extend(applies.then(|| format!(" ({text})")));
    let connected_back = stream.mode.connects_back() && stream.direction == Direction::Down;
    let (limit, tos) = (stream.unsent_limit_bytes.unwrap_or(0), stream.tos.unwrap_or(0));
    note(limit != 0, &format!("prefetch={limit}"));
    if let Some(frames) = stream.frames {
        note(frames.isochronous, "isoch");
        let period = format!("burst-period={:.4}s", frames.per_second().recip());
        note(!frames.isochronous && !stream.sends, &period);
    }
    note(stream.mode == Mode::Reverse || (connected_back && stream.sends), "reverse");
    note(stream.mode == Mode::FullDuplex, "full-duplex");
    note(stream.scheduled, "epoch-start");
    if let Some(bounce) = stream.bounce {
        let ack = if bounce.quick_ack { " w/quickack" } else { "" };
        note(true, &format!("bb{ack} len/hold={}/{}", bounce.bytes, bounce.hold.as_micros()));
    }
    note(stream.no_report && (stream.sends || stream.mode != Mode::Reverse), "no-udp-fin");
    note(stream.trip_times, "trip-times");
    let marks = match stream.mode {
        _ if stream.bounceback => format!("tos rx/tx={tos:#x}/{tos:#x}"),
        Mode::FullDuplex => format!("tos rx/tx={tos:#x}/{tos:#x}"),
        Mode::Reverse if !stream.sends => format!("tos tx={tos:#x}"),
        _ => format!("tos rx={tos:#x}"),
    };
    note(tos != 0, &marks);
    let enhanced = style.is_enhanced_for(stream);
    if let Some(version) = stream.peer_version {
        let name = if version.is_goodput() { "goodput".into() } else { version.to_string() };
        note(enhanced || stream.connect_time.is_some(), &format!("peer {name}"));
    }
    note(stream.quick_ack, "qack");
    if let Some(tcp) = stream.tcp {
        let (window, rtt) = (tcp.congestion_window_bytes / 1024, tcp.rtt.as_micros() as u64);
        note(true, &format!("icwnd/mss/irtt={window}/{}/{rtt}", tcp.mss_bytes));
    }
    if enhanced || style.connect_times {
        let took = stream.connect_time.unwrap_or_default().as_secs_f64() * 1e3;
        note(stream.connect_time.is_some(), &format!("ct={took:.2} ms"));
        line += &style.date(SystemTime::now(), " on %Y-%m-%d %H:%M:%S (%Z)");
    }
    line
}
