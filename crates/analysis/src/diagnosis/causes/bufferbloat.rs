//! A queue so deep that any transfer makes everything else wait.

use crate::diagnosis::{Draft, Path};
use model::{
    Flow, LatencySource,
    diagnosis::Cause,
    units::{format_rate, format_time},
};

/// Calls and games suffer from more added delay than this.
const MAX_QUEUE_DELAY_SECONDS: f64 = 0.1;

/// A queue of one round trip is what TCP needs to keep a link full, so that much is no fault.
fn max_harmless_delay(rtt: f64) -> f64 {
    MAX_QUEUE_DELAY_SECONDS.max(1.5 * rtt + 0.03)
}

/// The round trip of other packets beside a load. With a queue for each flow it stays short,
/// however long the load's own packets wait.
fn probe_rtt(flow: &Flow) -> Option<f64> {
    let latency = flow.latency.filter(|latency| latency.source == LatencySource::Probe)?;
    Some(latency.loaded?.median_seconds)
}

/// The longest round trip under load, and the load.
fn worst(path: &Path) -> Option<(f64, &'static str)> {
    let rtt = path.rtt?;
    let streams = [Some(path.one), path.several].into_iter().flatten();
    let tcp = streams.filter_map(|tcp| {
        // A probe that is lost waits for its retransmission, which is not a queue.
        let (own, probe) = (tcp.loaded_rtt()?, probe_rtt(tcp.flow));
        let peak = tcp.stats().and_then(|stats| stats.max_rtt_seconds).unwrap_or(own);
        Some(probe.map_or(own, |probe| probe.min(peak)))
    });
    let tcp = tcp.reduce(f64::max).map(|time| (time, "a TCP transfer"));
    // BBR keeps queues short, so it takes UDP to see what another sender would do.
    let udp = path.overloads().into_iter().filter_map(|step| {
        let depth =
            step.rise().zip(step.queue()).map_or(step.drain(), |(rise, mean)| rise.max(mean));
        let own_queue_only = probe_rtt(step.flow).is_some_and(|time| time - rtt < 0.15 * depth);
        (!own_queue_only).then_some(rtt + depth)
    });
    let udp = udp.reduce(f64::max).map(|time| (time, "a short overload"));
    [tcp, udp].into_iter().flatten().find(|(time, _)| time - rtt > max_harmless_delay(rtt))
}

/// The command for a queue of 20 ms that sends `bits_per_second` of frames.
pub(super) fn shaper(interface: &str, bits_per_second: f64) -> String {
    let (kilobits, burst) =
        ((bits_per_second / 1e3) as u64, (bits_per_second / 2e3).max(3100.0) as u64);
    format!(
        "tc qdisc replace dev {interface} root tbf rate {kilobits}kbit burst {burst} latency 20ms"
    )
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    let ((loaded, load), rtt) = (worst(path)?, path.rtt?);
    let rate = path.max_rate().unwrap_or(path.one.rate);
    let summary = format!("A deep queue adds {} of delay under load", format_time(loaded - rtt));
    let evidence = format!(
        "The round trip is {} when idle and {} during {load}, at {}.",
        format_time(rtt),
        format_time(loaded),
        format_rate(rate),
    );
    let draft =
        Draft::new(path, Cause::Bufferbloat, summary, evidence).secondary().min_weight(0.28);
    Some(
        draft
            .gain(format!(
                "A round trip under {} during transfers, for about 5% of the rate.",
                format_time(rtt + 0.03)
            ))
            .advise(format!(
                "Turn on SQM (cake or fq_codel) at {} on the router before the slowest link.",
                format_rate(rate)
            ))
            .command(None, "On a Linux router without those", shaper("IFACE", rate)),
    )
}
