//! nuttcp's result line, for the drop-in and for a test that is run for someone else.

use super::Detail;
use model::{Role, Run};
use wire::nuttcp::{Format, Loss, Megabytes, Span};

pub fn datagram_loss(run: &Run) -> Option<Loss> {
    let udp = run.flows().find_map(|(_, flow)| flow.total.udp.as_ref())?;
    Some(Loss { lost: udp.lost?, sent: udp.sent? })
}

/// A figure that was not measured loses its column.
pub fn result_line(run: &Run, detail: &Detail) -> Option<String> {
    let loss = datagram_loss(run);
    let (params, format) = (&detail.params, detail.params.format);
    let total = &run.flow(params.direction)?.total;
    let retransmits = total.tcp.as_ref().and_then(|tcp| tcp.retransmits);
    let (own, server) = (detail.own.as_ref(), &detail.server);
    let own_window = own
        .and_then(|own| own.congestion_window_bytes)
        .filter(|_| Role::Client.sends() == params.direction);
    let span = Span {
        bytes: total.received_bytes?,
        seconds: total.seconds,
        loss,
        retransmits,
        congestion_window_bytes: own_window.or(server.congestion_window_bytes),
        max_jitter_seconds: own
            .and_then(|own| own.max_jitter_seconds)
            .or(server.max_jitter_seconds),
    };
    let parse = format.has(Format::PARSE);
    let mut line = span.rate_columns(format, ["megabytes", "real_seconds", "rate_Mbps"]);

    let own_cpu = detail.own.as_ref().and_then(|own| own.cpu).map(|cpu| cpu.total_percent);
    let mut cpu = [own_cpu, detail.server.cpu_percent];
    if Role::sender_of(params.direction) == Role::Server {
        cpu.reverse();
    }
    for (percent, (key, unit)) in cpu.into_iter().zip([("tx_cpu", "%TX"), ("rx_cpu", "%RX")]) {
        line.extend(percent.map(|percent| match parse {
            true => format!(" {key}={}", percent as u64),
            false => format!(" {} {unit}", percent as u64),
        }));
    }
    line += &span.count_columns(format, false);

    let sent = total.sent_bytes.filter(|_| params.udp && format.has(Format::SENT_TOO));
    line.extend(sent.map(|sent| match parse {
        true => format!(" tx_megabytes={:.4}", Megabytes::of(sent).0),
        false => format!(" Trans: {:.4} MB", Megabytes::of(sent).0),
    }));
    let connect = detail.connect_time.map(|time| time.as_secs_f64());
    let rtt = connect.or(detail.server.connect_seconds).filter(|_| format.has(Format::RTT));
    line.extend(rtt.map(|seconds| match parse {
        true => format!(" rtt_ms={:.2}", seconds * 1e3),
        false => format!(" {:.2} msRTT", seconds * 1e3),
    }));
    Some(line)
}
