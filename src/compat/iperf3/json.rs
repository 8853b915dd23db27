//! The parts of iperf3's JSON document, with its keys in its order.

use super::{
    row::Row,
    test::{self, DiskFile, Test, host_and_port},
};
use model::{Direction, Interval, IntervalEvent, Measure, Run, TcpStats};
use serde_json::{Map, Value, json};

/// The members of all the objects, in order. Anything else, such as `null`, adds none.
fn merged<const N: usize>(parts: [Value; N]) -> Value {
    let objects = parts.into_iter().filter_map(|part| match part {
        Value::Object(members) => Some(members),
        _ => None,
    });
    objects.flatten().collect::<Map<_, _>>().into()
}

/// `start` when no test began.
pub fn bare_start() -> Value {
    json!({"connected": [], "version": test::version(), "system_info": os::process::system_info()})
}

pub fn start(test: &Test) -> Value {
    let plan = test.plan();
    let connected = test.streams().map(|(socket, stream)| {
        let (local_host, local_port) = host_and_port(stream.local_address);
        let (remote_host, remote_port) = host_and_port(stream.remote_address);
        json!({
            "socket": socket, "local_host": local_host, "local_port": local_port,
            "remote_host": remote_host, "remote_port": remote_port,
        })
    });
    let (host, port) = test.peer();
    let peer = if test.is_server() { "accepted_connection" } else { "connecting_to" };
    let opening = json!({
        "connected": connected.collect::<Value>(),
        "timestamp": {
            "time": test.time_text(),
            "timesecs": test.time.as_second(),
            "timemillisecs": test.time.as_millisecond(),
        },
        peer: {"host": host, "port": port},
        "cookie": test.details.cookie,
    });
    let mss = match plan.mss_bytes {
        _ if !test.is_tcp() => Value::Null,
        Some(mss) => json!({"tcp_mss": mss}),
        None => json!({"tcp_mss_default": test.details.control_mss}),
    };
    let first = test.started.streams.first();
    let fq_rate = plan.fq_rate_bits_per_second.unwrap_or(0);
    // As in iperf3, these say that batching is allowed, not that the kernel did it.
    let batches = u8::from(plan.is_udp() && !plan.copy);
    let settings = json!({
        "target_bitrate": test.stream_rate(),
        "fq_rate": fq_rate,
        "sock_bufsize": plan.window_bytes.unwrap_or(0),
        "sndbuf_actual": first.and_then(|stream| stream.send_buffer_bytes),
        "rcvbuf_actual": first.and_then(|stream| stream.receive_buffer_bytes),
        "test_start": {
            "protocol": test.protocol(),
            "num_streams": plan.streams,
            "blksize": plan.block_bytes(),
            "omit": plan.omit.as_secs(),
            "duration": test.duration_seconds(),
            "bytes": plan.bytes.unwrap_or(0),
            "blocks": plan.blocks.unwrap_or(0),
            "reverse": u8::from(!plan.direction.includes(Direction::Up)),
            "tos": plan.tos.unwrap_or(0),
            "target_bitrate": test.stream_rate(),
            "bidir": u8::from(test.is_bidir()),
            "fqrate": fq_rate,
            "interval": plan.interval.unwrap_or_default().as_secs_f64(),
            "gso": batches,
            "gro": batches,
        },
    });
    merged([bare_start(), opening, mss, settings])
}

fn sum_key(test: &Test, name: &str, direction: Direction) -> String {
    let reverse = test.is_bidir() && direction == Direction::Down;
    format!("{name}{}", if reverse { "_bidir_reverse" } else { "" })
}

fn amount(row: Option<Row>) -> Value {
    // To the microsecond, as iperf3 has them.
    let time = |pick: fn(&Row) -> f64| row.map(|row| (pick(&row) * 1e6).round() / 1e6);
    json!({
        "start": time(|row| row.start),
        "end": time(|row| row.end),
        "seconds": time(Row::seconds),
        "bytes": row.map(|row| row.bytes),
        "bits_per_second": row.map(|row| row.bits_per_second()),
    })
}

fn loss(row: Option<Row>) -> Value {
    let row = row.unwrap_or_default();
    json!({
        "jitter_ms": row.jitter_ms,
        "lost_packets": row.lost,
        "packets": row.packets,
        "lost_percent": row.lost_percent(),
    })
}

fn retransmits(row: Option<Row>) -> Value {
    row.and_then(|row| row.retransmits).map(|count| json!({"retransmits": count})).into()
}

fn microseconds(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}

/// One tick: an event for each direction.
pub fn interval(test: &Test, events: &[IntervalEvent]) -> Value {
    let (mut streams, mut sums) = (Vec::new(), Map::new());
    for event in events {
        let sends = test.sends(event.direction);
        let figures = |interval: &Interval| {
            let row = Row::of_interval(interval);
            let counts = match (test.plan().is_udp(), sends) {
                (true, true) => json!({"packets": row.packets}),
                (true, false) => loss(Some(row)),
                (false, _) => retransmits(sends.then_some(row)),
            };
            merged([amount(Some(row)), counts])
        };
        let marks = || json!({"omitted": event.omitted, "sender": sends});
        for (index, stream) in event.streams.iter().enumerate() {
            let state = stream.tcp.filter(|_| sends).map(|tcp| {
                json!({
                    "snd_cwnd": tcp.congestion_window_bytes,
                    "snd_wnd": tcp.receive_window_bytes,
                    "rtt": microseconds(tcp.rtt_seconds),
                    "rttvar": tcp.rtt_variation_seconds.map(microseconds),
                    "pmtu": tcp.path_mtu,
                    "reorder": tcp.reorder_events,
                })
            });
            let socket = json!({"socket": test.socket(event.direction, index)});
            streams.push(merged([socket, figures(stream), state.into(), marks()]));
        }
        sums.insert(
            sum_key(test, "sum", event.direction),
            merged([figures(&event.total), marks()]),
        );
    }
    merged([json!({"streams": streams}), sums.into()])
}

pub fn end(test: &Test, run: &Run, file: Option<&DiskFile>) -> Value {
    let (mut streams, mut sums, mut congestion) = (Vec::new(), Map::new(), Map::new());
    for (direction, flow) in run.flows() {
        let own = || json!({"sender": test.sends(direction)});
        for (index, stream) in flow.streams.iter().enumerate() {
            let socket = json!({"socket": test.socket(direction, index)});
            let totals = match test.plan().is_udp() {
                true => udp_stream(socket, &stream.measure, own()),
                false => tcp_stream(socket, &stream.measure, own()),
            };
            streams
                .push(merged([totals, file.map(|file| disk_file(file, &stream.measure)).into()]));
        }
        let (sent, received) = (Row::sent(&flow.total), Row::received(&flow.total));
        let mut add = |name, sum| sums.insert(sum_key(test, name, direction), sum);
        if test.plan().is_udp() {
            add("sum", merged([udp_both_ends(&flow.total), own()]));
            add("sum_sent", merged([amount(sent), loss(sent), json!({"sender": true})]));
            add(
                "sum_received",
                merged([amount(received), loss(received), json!({"sender": false})]),
            );
        } else {
            add("sum_sent", merged([amount(sent), retransmits(sent), own()]));
            add("sum_received", merged([amount(received), own()]));
        }
        for (end, name) in ["sender", "receiver"].into_iter().zip(test.congestion(direction)) {
            congestion.extend(name.map(|name| (format!("{end}_tcp_congestion"), name.into())));
        }
    }
    let warnings = Vec::from_iter(crate::compat::output::warnings_of(run));
    let warnings = (!warnings.is_empty()).then(|| json!({"warnings": warnings}));
    merged([json!({"streams": streams}), sums.into(), cpu(run), congestion.into(), warnings.into()])
}

fn tcp_stream(socket: Value, measure: &Measure, own: Value) -> Value {
    let sent = Row::sent(measure);
    let state = measure.tcp.as_ref().filter(|tcp| tcp.retransmits.is_some()).map(sender_state);
    json!({
        "sender": merged([socket.clone(), amount(sent), retransmits(sent), state.into(), own.clone()]),
        "receiver": merged([socket, amount(Row::received(measure)), own]),
    })
}

/// An iperf3 sender reports none of these to its receiver, which prints 0; scripts need numbers.
fn sender_state(tcp: &TcpStats) -> Value {
    // From a sender that was sampled, a missing figure is one that its kernel lacks.
    let unreported = tcp.congestion_window_bytes.is_none().then_some(0);
    json!({
        "reorder": tcp.reorder_events.or(unreported),
        "max_snd_cwnd": tcp.congestion_window_bytes.unwrap_or(0),
        "max_snd_wnd": tcp.receive_window_bytes.or(unreported),
        "max_rtt": tcp.max_rtt_seconds.map_or(0, microseconds),
        "min_rtt": tcp.min_rtt_seconds.map_or(0, microseconds),
        "mean_rtt": tcp.rtt_seconds.map_or(0, microseconds),
    })
}

fn udp_stream(socket: Value, measure: &Measure, own: Value) -> Value {
    let reordered = measure.udp.as_ref().and_then(|udp| udp.reordered);
    let order = json!({"out_of_order": reordered.unwrap_or(0)});
    json!({"udp": merged([socket, udp_both_ends(measure), order, own])})
}

/// iperf3's older summary of UDP mixes the sender's amounts with the receiver's loss.
fn udp_both_ends(measure: &Measure) -> Value {
    let (sent, received) = (Row::sent(measure), Row::received(measure));
    let packets = sent.and_then(|row| row.packets).or(received.and_then(|row| row.packets));
    merged([amount(sent.or(received)), loss(Some(Row { packets, ..received.unwrap_or_default() }))])
}

fn disk_file(file: &DiskFile, measure: &Measure) -> Value {
    let (sent, received) = (measure.sent_bytes, measure.received_bytes);
    json!({"diskfile": {
        "sent": sent,
        "received": received,
        "size": file.size,
        "percent_sent": sent.map(|bytes| file.percent(bytes)),
        "percent_received": received.map(|bytes| file.percent(bytes)),
        "filename": file.name,
    }})
}

fn cpu(run: &Run) -> Value {
    let mut percent = Map::new();
    for (name, role) in [("host", run.role), ("remote", run.role.other())] {
        let cpu = run.end(role).and_then(|end| end.cpu);
        percent.insert(format!("{name}_total"), cpu.map(|cpu| cpu.total_percent).into());
        percent.insert(format!("{name}_user"), cpu.and_then(|cpu| cpu.user_percent).into());
        percent.insert(format!("{name}_system"), cpu.and_then(|cpu| cpu.system_percent).into());
    }
    json!({"cpu_utilization_percent": percent})
}
