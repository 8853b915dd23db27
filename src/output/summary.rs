//! A finished run in words, the receiver's figure first.

use model::{
    Basis, Check, Direction, Flow, Latency, LatencySource, Metric, Plan, Role, Run, TcpStats,
    Transactions, UdpStats,
    text::counted,
    units::{
        format_count, format_percent, format_rate, format_size, format_size_like, format_time,
    },
};

/// Several lines, without a final line break. Empty if nothing was measured.
pub fn summary(run: &Run) -> String {
    let mut lines = Vec::new();
    let indented =
        |rows: Rows| rows.into_iter().map(|(label, text)| format!("  {label:<12}{text}"));
    if let Some(transactions) = &run.transactions {
        lines.push(transactions_headline(transactions));
        lines.extend(indented(transaction_rows(transactions, &run.plan)));
    }
    let mut shown = None;
    for (direction, flow) in run.flows() {
        lines.push(headline(run, direction, flow));
        // Directions that ran at once share one round trip.
        let latency = flow.latency.filter(|latency| shown.replace(*latency) != Some(*latency));
        lines.extend(indented(details(run, flow, latency)));
    }
    if lines.is_empty() {
        return String::new();
    }
    lines.extend(run.relay().map(|relay| format!("The client was {relay}, not this host.")));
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
    lines.extend(run.checks.iter().map(|check| check_line(check, &run.plan)));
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
    let mut parts = Vec::from_iter(run.transactions.iter().map(transactions_in_brief));
    parts.extend(run.flows().map(flow));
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
        match run.relay() {
            Some(relay) if role == Role::Client => relay,
            Some(_) => run.target.server_name(),
            None if is_here => "this host".into(),
            None => format!("the {}", role.name()),
        }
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
        bytes.map(|bytes| format_size_like(bytes, run.plan.amount_bytes())).unwrap_or_default(),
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

pub fn transactions_in_brief(all: &Transactions) -> String {
    let median = all.median_seconds.map(|median| format!(", median {}", format_time(median)));
    format!(
        "transactions {}{}",
        Metric::Transactions.format(all.per_second),
        median.unwrap_or_default()
    )
}

fn transactions_headline(all: &Transactions) -> String {
    let (rate, time) = (Metric::Transactions.format(all.per_second), format_time(all.seconds));
    format!("Transactions: {rate}  ({} answered in {time})", counted(all.count, "request"))
}

fn transaction_rows(all: &Transactions, plan: &Plan) -> Rows {
    let mut rows = Rows::new();
    let time = |name, seconds: Option<f64>| Some(format!("{name} {}", format_time(seconds?)));
    let times = [
        time("median", all.median_seconds),
        time("90th percentile", all.p90_seconds),
        time("99th", all.p99_seconds),
        time("longest", all.max_seconds),
    ];
    row(&mut rows, "Round trip", times);
    let timed = [
        plan.per_second.map(|_| "from when each was due".into()),
        (plan.workload == model::Workload::Crr).then(|| "with its handshake".into()),
    ];
    row(&mut rows, "Timed", timed.map(|words| words.filter(|_| all.median_seconds.is_some())));
    let lost = all.lost.filter(|lost| *lost > 0 || plan.is_udp()).zip(all.loss_percent());
    let lost = lost.map(|(lost, percent)| {
        let due = format_count(lost.saturating_add(all.count));
        format!("{} of {due} ({})", format_count(lost), format_percent(percent))
    });
    row(&mut rows, if plan.is_udp() { "Lost" } else { "Unanswered" }, [lost]);
    rows
}

/// Beside transactions, theirs is the round trip under load.
fn latency_rows(rows: &mut Rows, latency: Latency, has_transactions: bool) {
    let loaded = latency.loaded.filter(|_| !has_transactions).map(|loaded| {
        let [median, p99] = [loaded.median_seconds, loaded.p99_seconds].map(format_time);
        let few =
            (loaded.samples < 100).then(|| format!(", from {}", counted(loaded.samples, "sample")));
        format!("{median} under load (99th percentile {p99}{})", few.unwrap_or_default())
    });
    // One look cannot prove a path idle: a queue that never drains looks like distance.
    let before = latency.before().map(|before| {
        let state =
            if latency.congested.is_some() { ", when it was already congested" } else { "" };
        format!("{} before the test{state}", format_time(before.median_seconds))
    });
    let source = (latency.source != LatencySource::Probe).then(|| "as TCP estimates it".to_owned());
    match has_transactions {
        true => {
            row(rows, "Path", [before.map(|before| format!("a round trip of {before}")), source])
        }
        false => row(rows, "Round trip", [loaded, before, source]),
    }
    let added = latency.added.map(|added| {
        let [up, down] = [added.up_seconds, added.down_seconds].map(format_time);
        format!("the load added {up} on the way up and {down} on the way down")
    });
    row(rows, "Queueing", [added]);
}

fn details(run: &Run, flow: &Flow, latency: Option<Latency>) -> Rows {
    let (mut rows, total) = (Rows::new(), &flow.total);
    let sent = [
        total
            .sent_bytes
            .filter(|_| total.basis != Basis::Sender)
            .map(|bytes| format_size_like(bytes, run.plan.amount_bytes())),
        total.udp.as_ref().and_then(|udp| udp.sent).map(|count| counted(count, "datagram")),
        total
            .tcp
            .as_ref()
            .and_then(|tcp| tcp.retransmits)
            .map(|count| counted(count, "retransmit")),
    ];
    row(&mut rows, "Sent", sent);
    if let Some(latency) = latency {
        latency_rows(&mut rows, latency, run.transactions.is_some());
    }
    if let Some(tcp) = &total.tcp {
        tcp_rows(&mut rows, tcp, total.sender_seconds.unwrap_or(total.seconds));
    }
    if let Some(udp) = &total.udp {
        udp_rows(&mut rows, flow, udp);
    }
    if let Some(pacing) = flow.pacing {
        let [achieved, asked] =
            [pacing.achieved_bits_per_second, pacing.asked_bits_per_second as f64].map(format_rate);
        let error = pacing
            .median_error_seconds
            .map(|error| format!("gaps off by {} (median)", format_time(error)));
        row(&mut rows, "Pacing", [Some(format!("{achieved} of {asked} asked")), error]);
    }
    // Less is only the trials.
    let thinned = flow.receiver.thinned_acks_percent.filter(|percent| *percent > 25);
    row(
        &mut rows,
        "ACKs",
        [thinned.map(|percent| {
            format!("thinned for {percent}% of the data, to spare the sender's CPU")
        })],
    );
    let node = |(end, path): (&str, &model::DataPath)| {
        Some(format!("the {end}'s on its card's NUMA node {}", path.numa_node?))
    };
    row(&mut rows, "Threads", [("sender", &flow.sender), ("receiver", &flow.receiver)].map(node));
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

fn udp_rows(rows: &mut Rows, flow: &Flow, udp: &UdpStats) {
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
    if udp.lost > Some(0) {
        let bursts = udp.loss_bursts.map(|bursts| {
            format!(
                "{}, the longest of {}",
                format_count(bursts.count),
                counted(bursts.longest, "datagram")
            )
        });
        row(rows, "Loss bursts", [bursts]);
        row(rows, "Worst", [worst_interval(flow)]);
        row(rows, "By stream", [loss_by_stream(flow)]);
    }
    row(
        rows,
        "Sequence",
        [some(udp.reordered, "out of order"), some(udp.duplicated, "duplicated")],
    );
    let batches =
        udp.batch_jitter_seconds.map(|jitter| format!("{} between batches", format_time(jitter)));
    let last = udp.jitter_seconds.or(udp.batch_jitter_seconds).map(format_time);
    let worst =
        flow.max_jitter_seconds().map(format_time).filter(|worst| Some(worst) != last.as_ref());
    let worst = worst.map(|worst| format!("{worst} at its highest"));
    row(rows, "Jitter", [udp.jitter_seconds.map(format_time), batches, worst]);
    let variation = udp.delay_variation.map(|delay| {
        let [median, p99, max] =
            [delay.median_seconds, delay.p99_seconds, delay.max_seconds].map(format_time);
        format!("one-way, above the least: median {median}, 99th percentile {p99}, longest {max}")
    });
    row(rows, "Delay", [variation]);
}

fn worst_interval(flow: &Flow) -> Option<String> {
    let losses = flow.loss_by_interval().into_iter().rev().filter(|_| flow.intervals.len() > 1);
    let (worst, percent) =
        losses.max_by(|one, other| one.1.total_cmp(&other.1)).filter(|worst| worst.1 > 0.0)?;
    Some(format!(
        "{} lost in the interval {:.1}-{:.1} s",
        format_percent(percent),
        worst.start,
        worst.end
    ))
}

/// Of many streams, the worst.
fn loss_by_stream(flow: &Flow) -> Option<String> {
    const MAX_NAMED: usize = 8;
    let each = flow.streams.iter().zip(1..);
    let mut losses = Vec::from_iter(
        each.filter_map(|(one, n)| Some((n, one.measure.udp.as_ref()?.loss_percent()?))),
    );
    if losses.len() > MAX_NAMED {
        losses.sort_by(|one, other| other.1.total_cmp(&one.1));
    }
    let rest = losses
        .get(MAX_NAMED)
        .map(|(_, most)| format!("the others at most {}", format_percent(*most)));
    let named = losses
        .iter()
        .take(MAX_NAMED)
        .map(|(n, percent)| format!("#{n} {}", format_percent(*percent)));
    (losses.len() > 1).then(|| named.chain(rest).collect::<Vec<_>>().join(", "))
}

pub fn check_line(check: &Check, plan: &Plan) -> String {
    let (flag, show) = (check.name.flag(), |value| check.name.metric().format(value));
    format!(
        "Check {}: {flag} {}, {} {}",
        if check.passed { "passed" } else { "FAILED" },
        show(check.limit),
        if check.name.metric().is_of_transactions(plan) {
            "that of the requests"
        } else {
            check.direction.name()
        },
        check
            .measured
            .map_or("was not measured".into(), |measured| format!("was {}", show(measured))),
    )
}
