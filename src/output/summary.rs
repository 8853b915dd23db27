//! A finished run in words, the receiver's figure first.

use model::{
    Basis, Check, CheckKind, Direction, Flow, LatencySource, Role, Run, TcpStats, UdpStats,
    text::counted,
    units::{format_count, format_percent, format_rate, format_size, format_time},
};

/// Several lines, without a final line break. Empty if nothing was measured.
pub fn summary(run: &Run) -> String {
    let mut lines = Vec::new();
    for (direction, flow) in run.flows() {
        lines.push(headline(run, direction, flow));
        lines.extend(details(flow).into_iter().map(|(label, text)| format!("  {label:<12}{text}")));
    }
    if lines.is_empty() {
        return String::new();
    }
    let cpu =
        |role: Role| Some(format!("{} {:.0}%", role.name(), run.end(role)?.cpu?.total_percent));
    let cpus: Vec<_> = [Role::Client, Role::Server].into_iter().filter_map(cpu).collect();
    if !cpus.is_empty() {
        lines.push(format!("CPU use: {} (100% is one core)", cpus.join(", ")));
    }
    if let Some(route) = &run.route {
        let hops = route
            .hops
            .iter()
            .map(|hop| hop.address.map_or("*".into(), |address| address.to_string()));
        let mtu = route.path_mtu.map(|mtu| format!(" (path MTU {mtu})")).unwrap_or_default();
        lines.push(format!("Route: {}{mtu}", hops.collect::<Vec<_>>().join(" > ")));
    }
    lines.extend(run.checks.iter().map(check_line));
    if run.cut_short {
        lines.push("The test was cut short: these figures cover only the part that ran.".into());
    }
    lines.join("\n")
}

/// A test in a server's log.
pub fn server_log_line(run: &Run) -> String {
    let peer = match run.role {
        Role::Server => run.client.address.map_or(run.source.clone(), |at| at.to_string()),
        Role::Client => format!("for another host, to {}", run.target),
    };
    let (protocol, transport) = (run.target.scheme.name(), run.plan.transport.name());
    format!("{:.0} {protocol} {transport} {peer}: {}", run.time, one_line(run))
}

/// A run's result for a log.
pub fn one_line(run: &Run) -> String {
    let flow = |(direction, flow): (Direction, &Flow)| {
        let total = &flow.total;
        let bytes = total.received_bytes.or(total.sent_bytes).map(format_size).unwrap_or_default();
        let mut text = format!(
            "{} {} ({bytes} in {}",
            direction.name(),
            format_rate(total.bits_per_second),
            format_time(total.seconds)
        );
        if let Some(lost) = total.udp.as_ref().and_then(lost) {
            text += &format!(", lost {lost}");
        }
        text + if total.basis == Basis::Sender { ", as sent)" } else { ")" }
    };
    let mut parts: Vec<_> = run.flows().map(flow).collect();
    parts.extend(run.cut_short.then(|| "cut short".to_owned()));
    parts.extend(run.error.as_ref().map(|error| format!("failed: {error}")));
    let mut codes: Vec<_> = run.warnings.iter().map(|warning| warning.code.as_str()).collect();
    codes.sort_unstable();
    codes.dedup();
    parts.extend((!codes.is_empty()).then(|| format!("warnings: {}", codes.join(" "))));
    parts.join("; ")
}

fn headline(run: &Run, direction: Direction, flow: &Flow) -> String {
    let total = &flow.total;
    let sender = Role::sender_of(direction);
    let name = |role: Role| {
        let is_here = role == run.role && run.imported_from.is_none();
        if is_here { "this host".into() } else { format!("the {}", role.name()) }
    };
    let (who, verb, bytes) = match total.basis {
        Basis::Receiver => (sender.other(), "received", total.received_bytes),
        Basis::Acknowledged => (sender.other(), "acknowledged", total.received_bytes),
        Basis::Sender => (sender, "sent", total.sent_bytes),
    };
    format!(
        "{:<6}{}  ({} {verb} {} in {}{})",
        if direction == Direction::Up { "Up:" } else { "Down:" },
        format_rate(total.bits_per_second),
        name(who),
        bytes.map(format_size).unwrap_or_default(),
        format_time(total.seconds),
        if total.basis == Basis::Sender { "; what arrived is not known" } else { "" },
    )
}

type Rows = Vec<(&'static str, String)>;

/// Adds a row of the parts that are known, if any are.
fn row<const N: usize>(rows: &mut Rows, label: &'static str, parts: [Option<String>; N]) {
    let known: Vec<_> = parts.into_iter().flatten().collect();
    if !known.is_empty() {
        rows.push((label, known.join(", ")));
    }
}

fn details(flow: &Flow) -> Rows {
    let (mut rows, total) = (Rows::new(), &flow.total);
    let sent = [
        total.sent_bytes.filter(|_| total.basis != Basis::Sender).map(format_size),
        total.udp.as_ref().and_then(|udp| udp.sent).map(|count| counted(count, "datagram")),
        total
            .tcp
            .as_ref()
            .and_then(|tcp| tcp.retransmits)
            .map(|count| counted(count, "retransmit")),
    ];
    row(&mut rows, "Sent", sent);
    if let Some(latency) = flow.latency {
        let idle = latency.idle.map(|idle| format!("{} idle", format_time(idle.median_seconds)));
        let loaded = latency.loaded.map(|loaded| {
            let [median, p99] = [loaded.median_seconds, loaded.p99_seconds].map(format_time);
            format!("{median} under load (99th percentile {p99})")
        });
        let source =
            (latency.source != LatencySource::Probe).then(|| "as TCP estimates it".to_owned());
        row(&mut rows, "Round trip", [idle, loaded, source]);
    }
    if let Some(tcp) = &total.tcp {
        tcp_rows(&mut rows, tcp, total.sender_seconds.unwrap_or(total.seconds));
    }
    if let Some(udp) = &total.udp {
        udp_rows(&mut rows, udp);
    }
    if let Some(pacing) = flow.pacing {
        let [achieved, asked] =
            [pacing.achieved_bits_per_second, pacing.asked_bits_per_second as f64].map(format_rate);
        let error = pacing
            .median_error_seconds
            .map(|error| format!("gaps off by {} (median)", format_time(error)));
        row(&mut rows, "Pacing", [Some(format!("{achieved} of {asked} asked")), error]);
    }
    let rates = || flow.streams.iter().map(|stream| stream.measure.bits_per_second);
    if let (2.., Some(low), Some(high)) =
        (flow.streams.len(), rates().reduce(f64::min), rates().reduce(f64::max))
    {
        rows.push((
            "Streams",
            format!(
                "{}, from {} to {} each",
                flow.streams.len(),
                format_rate(low),
                format_rate(high)
            ),
        ));
    }
    if let Some(startup) = flow.startup {
        let step = |name, seconds: Option<f64>| Some(format!("{name} {}", format_time(seconds?)));
        let steps = [
            step("connect", startup.connect_seconds),
            step("log in", startup.login_seconds),
            step("first byte", startup.first_byte_seconds),
        ];
        row(&mut rows, "Start-up", steps);
    }
    row(
        &mut rows,
        "Remote disk",
        [flow.far_disk.map(|used| if used { "in the figure" } else { "not in the figure" }.into())],
    );
    rows
}

fn tcp_rows(rows: &mut Rows, tcp: &TcpStats, seconds: f64) {
    let window = tcp
        .congestion_window_bytes
        .map(|bytes| format!("congestion window up to {}", format_size(bytes)));
    row(rows, "TCP", [tcp.congestion.clone(), window]);
    let share = |limited: Option<f64>, by| {
        let percent = (100.0 * limited? / seconds).min(100.0);
        (percent >= 1.0).then(|| format!("{by} for {percent:.0}% of the time"))
    };
    let limits = [
        share(tcp.receive_window_limited_seconds, "the receive window"),
        share(tcp.send_buffer_limited_seconds, "the send buffer"),
    ];
    row(rows, "Limited by", limits);
}

fn lost(udp: &UdpStats) -> Option<String> {
    let (lost, percent) = (udp.lost?, udp.loss_percent()?);
    Some(format!(
        "{} of {} ({})",
        format_count(lost),
        format_count(lost.saturating_add(udp.received?)),
        format_percent(percent)
    ))
}

fn udp_rows(rows: &mut Rows, udp: &UdpStats) {
    let some = |count: Option<u64>, what| {
        count.filter(|count| *count > 0).map(|count| format!("{} {what}", format_count(count)))
    };
    let places = [
        lost(udp),
        some(udp.lost_in_path, "on the path"),
        some(udp.dropped_by_sender, "in the sending host"),
        some(udp.dropped_by_receiver, "in the receiving host"),
    ];
    row(rows, "Lost", places);
    row(
        rows,
        "Sequence",
        [some(udp.reordered, "out of order"), some(udp.duplicated, "duplicated")],
    );
    let batches =
        udp.batch_jitter_seconds.map(|jitter| format!("{} between batches", format_time(jitter)));
    row(rows, "Jitter", [udp.jitter_seconds.map(format_time), batches]);
}

fn check_line(check: &Check) -> String {
    let (flag, show): (_, fn(f64) -> String) = match check.name {
        CheckKind::MinRate => ("--min-rate", format_rate),
        CheckKind::MaxLoss => ("--max-loss", format_percent),
        CheckKind::MaxLatency => ("--max-latency", format_time),
    };
    format!(
        "Check {}: {flag} {}, {} {}",
        if check.passed { "passed" } else { "FAILED" },
        show(check.limit),
        check.direction.name(),
        check
            .measured
            .map_or("was not measured".into(), |measured| format!("was {}", show(measured))),
    )
}
