//! Puts a plan into iperf2's terms, and says what does not survive that.

use super::{Extras, stream_stats::stamp_now};
use model::{Direction, Plan, Run};
use session::Error;
use wire::iperf2::{Amount, Header, Mode, Version};

/// What iperf2 sends, and so the most that its server reads of a datagram unless told otherwise.
pub fn default_datagram_bytes(ipv6: bool) -> u32 {
    if ipv6 { 1450 } else { 1470 }
}

/// The header of each stream. The caller adds a connect-back's port.
pub(super) fn header(run: &Run, extras: &Extras, mode: Mode) -> Header {
    let (plan, streams) = (&run.plan, u64::from(run.plan.streams));
    let bytes_each = |total: u64| match mode {
        Mode::Upload => total / streams,
        _ => total.div_ceil(streams),
    };
    let amount = match (plan.amount_bytes().map(bytes_each), plan.time) {
        // A file may end at any time.
        _ if mode == Mode::Upload && plan.input.is_some() => None,
        (Some(bytes), _) => {
            bytes.try_into().ok().filter(|n| *n <= Amount::MAX_BYTES).map(Amount::Bytes)
        }
        (None, Some(time)) => Some(Amount::Time(plan.omit + time)),
        (None, None) => Some(Amount::ENDLESS),
    };
    let (udp, asks_to_send) = (plan.is_udp(), mode != Mode::Upload);
    // With a rate, iperf sends TCP evenly whatever else it is asked.
    let rate = plan.rate_bits_per_second.filter(|_| udp || extras.frames.is_none());
    Header {
        mode,
        streams: Some(plan.streams),
        port: run.target.port_or_default(),
        length_bytes: plan.length_bytes,
        amount,
        window_bytes: plan.window_bytes,
        rate_bits_per_second: rate.map(|rate| (rate / streams).max(1)),
        fq_rate_bits_per_second: plan.fq_rate_bits_per_second.filter(|_| mode != Mode::Upload),
        tos: plan.tos,
        congestion: plan.congestion.clone().filter(|_| asks_to_send && extras.mode.is_some()),
        // Bursts of datagrams are not announced.
        frames: extras.frames.filter(|frames| frames.isochronous || !udp),
        unsent_limit_bytes: extras.unsent_limit_bytes.filter(|_| mode.answers_on_same_socket()),
        quick_ack: extras.instruments.quick_ack && mode != Mode::Reverse,
        version: Some(Version::GOODPUT),
        trip_start: extras.trip_times.then(stamp_now),
        waits_for_ack: extras.ask_version,
        no_report: plan.is_udp() && (extras.no_report || mode.answers_on_same_socket()),
        ..Header::default()
    }
}

/// Refuses what iperf2 cannot do, and warns of settings that reach only this end.
pub(super) fn check(run: &mut Run, extras: &Extras) -> Result<(), Error> {
    let plan = &run.plan;
    let (udp, down) = (plan.is_udp(), plan.direction.includes(Direction::Down));
    let reported = udp && plan.direction.includes(Direction::Up) && !run.target.is_multicast();
    let asked = header(run, extras, extras.mode.unwrap_or(Mode::Reverse));
    let rides_along = udp && !matches!(asked.mode, Mode::Upload | Mode::Reverse);
    let broken = [
        (
            reported && !plan.omit.is_zero(),
            "--omit cannot be used when sending UDP to iperf2, whose server reports only on the \
             whole test; use --down, or an iperf3:// target",
        ),
        (
            down && asked.amount.is_none(),
            "iperf2 can ask a server for less than 2 GiB on each stream; use a time, or more streams",
        ),
        (
            down && udp && asked.amount == Some(Amount::ENDLESS),
            "iperf2 cannot stop a server that sends UDP; give the test a time or an amount",
        ),
        (
            down && udp && plan.rate_bits_per_second.is_none(),
            "iperf2 cannot ask a server for UDP at an unlimited rate; give a rate",
        ),
        (
            rides_along && (plan.block_bytes() as usize) < asked.datagram_bytes(),
            "the datagrams are too short to ask for the other direction; use at least 128 bytes",
        ),
        (udp && plan.input.is_some(), "a file is sent over TCP only"),
    ];
    if let Some((_, reason)) = broken.into_iter().find(|(broken, _)| *broken) {
        return Err(Error::unsupported(reason));
    }
    let unsent = [
        (plan.window_bytes.is_some() && !udp, "the window"),
        (down && plan.congestion.is_some(), "the congestion control"),
        (down && plan.no_delay, "no-delay"),
        (down && plan.dont_fragment, "don't-fragment"),
    ];
    // Whoever types iperf's own flags knows that each end is given its own.
    if extras.mode.is_none() {
        warn_unsent(run, &unsent, "iperf2");
    }
    Ok(())
}

/// Warns of what a release before 2.1 does not read from the header of a connect-back.
pub(super) fn warn_of_old_server(run: &mut Run, before_2_0_10: bool) {
    let Plan { tos, fq_rate_bits_per_second: fq_rate, rate_bits_per_second: rate, .. } = run.plan;
    let unsent = [
        (tos.is_some(), "the DSCP"),
        (fq_rate.is_some(), "kernel pacing"),
        (rate.is_some() && before_2_0_10 && !run.plan.is_udp(), "the rate"),
    ];
    warn_unsent(run, &unsent, "this old iperf2");
    let message = "the server is older than iperf 2.1 and cannot send on the client's connection, \
                   so it was asked to connect back";
    run.warn("connect-back", message);
}

fn warn_unsent(run: &mut Run, settings: &[(bool, &str)], protocol: &str) {
    for (_, what) in settings.iter().filter(|(given, _)| *given) {
        let message =
            format!("{what} is set at this end only: {protocol} does not pass it to the server");
        run.warn("setting-not-sent", message);
    }
}
