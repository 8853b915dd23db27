//! A `nuttcp://` target: what a plan becomes in nuttcp's terms.

use super::client::{Client, ClientOptions, ServerGreeting};
use engine::Cancel;
use model::{
    Cpu, Direction, Directions, End, Event, Plan, Request, Run, Scheme,
    units::{format_count, format_rate},
};
use session::{Error, ErrorCode, RunBuilder};
use std::{
    ops::Range,
    panic::resume_unwind,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};
use wire::nuttcp::{Format, Params, STAMPED_BYTES};

/// Above the ports that Linux gives to outgoing connections, with room for 128 streams.
const SPARE_PORTS: Range<u16> = 61_000..65_400;
/// What an IPv4 or IPv6 datagram can hold on Ethernet.
const DATAGRAM_BYTES: u32 = 1448;
/// nuttcp does not listen for a moment as it forks, or after a test that it ran itself.
const FORK_TIME: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(10);

fn may_be_deaf(result: &Result<(), Error>) -> bool {
    result
        .as_ref()
        .is_err_and(|error| matches!(error.code(), ErrorCode::Refused | ErrorCode::Closed))
}

fn refuse(plan: &Plan) -> Result<(), Error> {
    let (up, down) =
        (plan.direction.includes(Direction::Up), plan.direction.includes(Direction::Down));
    let (udp, omits) = (plan.is_udp(), !plan.omit.is_zero());
    let rate = plan.rate_bits_per_second;
    let cannot_tell = [
        (down && plan.congestion.is_some(), "--congestion"),
        (down && plan.fq_rate_bits_per_second.is_some(), "--fq-rate"),
        (down && plan.burst.is_some(), "bursts"),
        (down && plan.dont_fragment, "--dont-fragment"),
        (down && plan.flow_label.is_some(), "a flow label"),
        (down && plan.payload != Plan::default().payload, "a kind of payload"),
        (down && plan.input.is_some(), "a file to send"),
        (down && rate.is_some_and(|rate| rate < 1000), "a --rate under 1 kbit/s"),
        (down && udp && plan.local_port.is_some(), "a local UDP port other than --data-port"),
        (plan.server_affinity.is_some(), "a CPU to run on"),
        (up && udp && omits, "--omit for UDP that it receives"),
        (
            udp && omits && plan.length_bytes.is_some_and(|n| (n as usize) < STAMPED_BYTES),
            "--omit with a --length under 32",
        ),
    ];
    if let Some((_, setting)) = cannot_tell.into_iter().find(|(asked, _)| *asked) {
        let advice = "leave it out, or use an iperf3:// target";
        return Err(Error::unsupported(format!(
            "a nuttcp server cannot be asked for {setting}; {advice}"
        )));
    }
    let ports =
        u32::from(plan.data_port.unwrap_or(0)) + plan.streams * plan.direction.each().len() as u32;
    if ports > 1 << 16 {
        return Err(Error::unsupported("--data-port leaves no port for each stream"));
    }
    if plan.streams > 1 && (plan.input.is_some() || plan.output.is_some()) {
        let reason =
            "a file such as --output needs one stream with nuttcp, whose streams take turns";
        return Err(Error::unsupported(reason));
    }
    Ok(())
}

/// The size of a TCP buffer: small enough for smooth pacing, and if possible one that divides
/// the amount, since a server sends only whole buffers.
fn tcp_buffer(plan: &Plan, direction: Direction) -> u32 {
    if plan.length_bytes.is_some() || plan.blocks.is_some() {
        return plan.block_bytes();
    }
    let standard = Params::default().buffer_bytes;
    let in_two_ms = |rate: u64| (rate / 4000).clamp(128, standard.into()) as u32;
    let best = plan.rate_bits_per_second.map_or(standard, in_two_ms);
    let Some(bytes) = plan.bytes.filter(|_| direction == Direction::Down) else { return best };
    let smaller = (best / 8..=best).rev();
    let larger = best + 1..=(16 * best).min(Plan::MAX_BLOCK_BYTES);
    let whole = u32::try_from(bytes).ok().filter(|bytes| (1..=best).contains(bytes));
    whole
        .or(smaller.chain(larger).find(|size| bytes.is_multiple_of((*size).into())))
        .unwrap_or(best)
}

fn describe(plan: &Plan, direction: Direction, port: u16, mss_bytes: Option<u32>) -> Params {
    let udp = plan.is_udp();
    let buffer_bytes = match udp {
        true => plan
            .length_bytes
            .or(mss_bytes.map(|mss| mss.clamp(64, DATAGRAM_BYTES)))
            .unwrap_or(DATAGRAM_BYTES),
        false => tcp_buffer(plan, direction),
    };
    let kilobits = |rate: u64| (rate.saturating_add(500) / 1000).clamp(1, Params::FASTEST_KILOBITS);
    // Datagrams are numbered only if intervals are asked for. Over TCP, nuttcp counts whole
    // buffers, which is coarser than this end's count of acknowledged bytes.
    let interval = match (udp, direction) {
        (false, _) => None,
        (true, Direction::Up) => plan.interval,
        (true, Direction::Down) => Some(Duration::from_secs(1)),
    };
    Params {
        jitter: false,
        direction,
        udp,
        buffer_bytes,
        buffers: plan.blocks.or(plan.bytes.map(|bytes| bytes.div_ceil(buffer_bytes.into()))),
        time: plan.time.map(|time| time + plan.omit),
        streams: plan.streams as u16,
        port,
        // The client opens every connection that it can, which works from behind NAT.
        flipped: !udp && direction == Direction::Down,
        kilobits_per_second: plan.rate_bits_per_second.map(kilobits),
        instantaneous: udp,
        interval,
        window_bytes: plan.window_bytes,
        mss_bytes: plan.mss_bytes,
        tos: plan.tos,
        no_delay: plan.no_delay,
        format: Format::NO_RETRANSMITS,
        from_goodput: true,
        third_party: None,
    }
}

fn warn_of_rounding(run: &mut Run, params: &Params) {
    let asked = params.plan();
    let changed = |ours: Option<u64>, theirs: Option<u64>| theirs.filter(|_| ours != theirs);
    if let Some(rate) = changed(run.plan.rate_bits_per_second, asked.rate_bits_per_second) {
        let rate = format_rate(rate as f64);
        run.warn(
            "setting-adjusted",
            format!("nuttcp takes whole kbit/s, so the server sent at {rate}"),
        );
    }
    if let Some(bytes) = changed(run.plan.bytes, asked.amount_bytes())
        .filter(|_| !params.udp && run.plan.bytes.is_some())
    {
        let bytes = format_count(bytes);
        run.warn(
            "setting-adjusted",
            format!("nuttcp sends whole buffers, so the server sent {bytes} bytes"),
        );
    }
}

fn spare_port() -> u16 {
    let draw = crate::random().map_or(std::process::id(), u32::from_ne_bytes);
    SPARE_PORTS.start + (draw % SPARE_PORTS.len() as u32) as u16
}

/// `offset` keeps the ports of two directions apart.
fn one_way(
    builder: &mut RunBuilder,
    direction: Direction,
    offset: u16,
    cancel: &Cancel,
) -> Result<(), Error> {
    let plan = builder.run.plan.clone();
    // A firewall that admits the standard control port probably admits the standard data port.
    // That may be iperf2's too, where only the payload's first bytes tell the two apart.
    let mut standard = builder.run.target.port_or_default() == Scheme::Nuttcp.default_port()
        && plan.input.is_none();
    let mut tries_left = if plan.data_port.is_some() { 0 } else { 3 };
    loop {
        let describe = |server: ServerGreeting| {
            let port = plan.data_port.or(standard.then(|| server.version.data_port()));
            describe(
                &plan,
                direction,
                port.map_or_else(spare_port, |port| port + offset),
                server.mss_bytes,
            )
        };
        match (Client {
            options: ClientOptions { describe: &describe, retry_for: Duration::ZERO },
            cancel,
        })
        .test(builder)
        {
            Err(failure)
                if failure.code() == ErrorCode::PortInUse
                    && tries_left > 0
                    && builder.run.flow(direction).is_none() =>
            {
                (standard, tries_left) = (false, tries_left - 1);
            }
            Ok(()) if direction == Direction::Down => {
                let params = self::describe(&builder.run.plan, direction, 0, None);
                warn_of_rounding(&mut builder.run, &params);
                return Ok(());
            }
            result => return result,
        }
    }
}

/// As the second half of `--both`, it waits for the server to listen again.
fn download(builder: &mut RunBuilder, cancel: &Cancel) -> Result<(), Error> {
    let deadline = Instant::now() + FORK_TIME;
    loop {
        let result = one_way(builder, Direction::Down, 0, cancel);
        let is_between = builder.run.up.is_some() && builder.run.down.is_none();
        if !(is_between
            && may_be_deaf(&result)
            && Instant::now() < deadline
            && cancel.sleep(FIRST_PAUSE))
        {
            return result;
        }
    }
}

/// Two tests at once, since one nuttcp test goes one way.
fn duplex(request: &Request, builder: &mut RunBuilder, cancel: &Cancel) -> Result<(), Error> {
    let (events, received) = mpsc::channel();
    let (id, plan, began) = (builder.run.id.clone(), &request.plan, Instant::now());
    let has_started = [false; 2].map(AtomicBool::new);
    let test = |direction: Direction, events: mpsc::Sender<Event>| {
        let [own, other] = [direction as usize, 1 - direction as usize].map(|at| &has_started[at]);
        let mut forward = |event: &Event| {
            own.fetch_or(matches!(event, Event::Started(_)), Ordering::Relaxed);
            // The listener outlives both threads.
            drop(events.send(event.clone()))
        };
        let (port_offset, mut pause) = (direction as u16 * plan.streams as u16, FIRST_PAUSE);
        loop {
            let mut part = RunBuilder::at_client(request, &mut forward);
            part.run.id = id.clone();
            let result = one_way(&mut part, direction, port_offset, cancel);
            // nuttcp does not listen while it forks for the other direction, or runs it itself.
            let was_deaf = !own.load(Ordering::Relaxed) && may_be_deaf(&result);
            let patience = match other.load(Ordering::Relaxed) {
                true => plan.omit + plan.time.unwrap_or(plan.max_outage()) + plan.timeout,
                false => FORK_TIME,
            };
            if !was_deaf || began.elapsed() > patience || !cancel.sleep(pause) {
                return (part.run, result);
            }
            pause = FORK_TIME.min(2 * pause);
        }
    };
    let (parts, together) = thread::scope(|scope| {
        let threads = [(Direction::Up, events.clone()), (Direction::Down, events)].map(
            |(direction, events)| {
                thread::Builder::new().spawn_scoped(scope, move || test(direction, events))
            },
        );
        let (mut started, mut together) = (0, true);
        for event in received {
            started += u32::from(matches!(event, Event::Started(_)));
            together &= started == 2 || !matches!(event, Event::Interval(_));
            builder.emit(&event);
        }
        let join = |thread: thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| resume_unwind(panic))
        };
        (threads.map(|thread| thread.map(join)), together)
    });
    let (run, mut outcome) = (&mut builder.run, Ok(()));
    for part in parts {
        let (part, result): (Run, _) = part?;
        (run.up, run.down) = (run.up.take().or(part.up), run.down.take().or(part.down));
        let add = |one: Option<Cpu>, other: Option<Cpu>| match one.zip(other) {
            Some((one, other)) => Some(Cpu {
                total_percent: one.total_percent + other.total_percent,
                cores: one.cores,
                ..Cpu::default()
            }),
            None => one.or(other),
        };
        run.client.cpu = add(run.client.cpu, part.client.cpu);
        let earlier = run.server.as_ref().and_then(|server| server.cpu);
        run.server = part.server.map(|server| End { cpu: add(earlier, server.cpu), ..server });
        run.cut_short |= part.cut_short;
        // The two directions overlap each other by design.
        run.warnings
            .extend(part.warnings.into_iter().filter(|warning| warning.code != "overlapped"));
        outcome = outcome.and(result);
    }
    if !together && outcome.is_ok() {
        let message =
            "the two directions did not run together; the server may run one test at a time";
        run.warn("setting-ignored", message);
    }
    outcome
}

/// Runs a test with one direction, or duplex. What was measured before an error is in `record`.
pub fn run_client(
    request: &Request,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    refuse(&builder.run.plan)?;
    match request.plan.direction {
        Directions::Duplex => duplex(request, builder, cancel),
        Directions::Down => download(builder, cancel),
        Directions::Up | Directions::Both => one_way(builder, Direction::Up, 0, cancel),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_asked_for_in_buffers_that_divide_it() {
        for bytes in [1, 1000, 65_537, 1_000_003, 3_000_000, 1 << 20, 1_000_000_000] {
            let plan = Plan { bytes: Some(bytes), ..Plan::default() };
            let params = describe(&plan, Direction::Down, 5101, None);
            assert_eq!(params.plan().amount_bytes(), Some(bytes));
        }
    }
}
