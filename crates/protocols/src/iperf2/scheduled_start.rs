//! What a server does for a test's streams before the test begins.

use super::{
    peek,
    stream_matching::{ArrivingStreams, Incoming, Kind},
    stream_stats::stamp_now,
};
use crate::server::Context;
use engine::Cancel;
use model::Role;
use session::Error;
use std::time::{Duration, Instant};
use wire::iperf2::{Header, Mode, Reply, Version};

/// iperf lets a start be scheduled no further ahead, so beyond it the two clocks disagree.
const MAX_SCHEDULED_SECONDS: f64 = 3601.0;

/// Keeps the wait out of the test's time. An upload begins with its data, whatever the clocks say.
pub(super) fn await_scheduled_start(
    context: &Context,
    header: &Header,
    arrived: &mut Vec<Incoming>,
    arriving: &ArrivingStreams,
) {
    let ahead = header.scheduled_start.map(|start| start.seconds_since(stamp_now()));
    let Some(ahead) = ahead.filter(|seconds| seconds.abs() <= MAX_SCHEDULED_SECONDS) else {
        return;
    };
    let uploads = header.mode != Mode::Reverse;
    let margin = context.config.local.timeout * uploads.into();
    // The test holds a place meanwhile, which a queue cannot spare, nor a forged datagram claim.
    let (config, first) = (&context.config, &arrived[0]);
    let unverified = matches!(first.kind, Kind::Udp { .. })
        && config.limits.check_unverified(first.remote.ip()).is_err();
    let longest =
        if config.queue || unverified { config.local.timeout } else { config.limits.duration };
    let wait = Duration::from_secs_f64(ahead.max(0.0)).min(longest);
    let deadline = Instant::now() + wait + margin;
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        arrived.extend(arriving.take().0);
        // A stream that has broken fails again when it is added.
        arrived.iter_mut().for_each(|incoming| drop(acknowledge(incoming)));
        let pause = left.min(Cancel::CHECK_EVERY);
        let is_over = match uploads {
            true => os::wait::readable(&arrived[0].socket, pause).unwrap_or(true),
            false => !context.cancel.sleep(pause),
        };
        if is_over || context.cancel.is_cancelled() {
            return;
        }
    }
}

/// Tells a TCP client this server's version, once, if its header asks for that.
pub(super) fn acknowledge(incoming: &mut Incoming) -> Result<(), Error> {
    if let Kind::Tcp { acked: acked @ true, .. } = &mut incoming.kind {
        let times = incoming.header.trip_start.map(|start| [start, stamp_now(), stamp_now()]);
        let ack = Reply::Ack { version: Some(Version::GOODPUT), times };
        peek::write(&incoming.socket, &ack.encode(), Role::Client)?;
        *acked = false;
    }
    Ok(())
}
