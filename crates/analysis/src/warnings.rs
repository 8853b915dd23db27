//! Warnings that a host, and not the network, may have set a result.

use model::{
    Basis, Capability, DataPath, Direction, Directions, Flow, Link, Role, Run, Wifi,
    text::counted,
    units::{format_rate, format_size, format_size_like, format_time},
};

/// A thread this busy is probably waiting for nothing but the CPU.
const SATURATED_PERCENT: f64 = 90.0;
/// Shorter tests are mostly start-up, whatever the path.
const SHORT_SECONDS: f64 = 0.1;
/// Linux counts a frame that no protocol wants as dropped: LLDP, STP, another VLAN's broadcasts.
const STRAY_FRAMES_PER_SECOND: f64 = 10.0;

/// Adds each warning that the run's figures call for. Doing so twice adds nothing.
pub fn add_host_warnings(run: &mut Run) {
    let mut found = Vec::new();
    for (direction, flow) in run.flows() {
        let sender = Role::sender_of(direction);
        let ends = [
            (sender, &flow.sender, "sender-cpu"),
            (sender.other(), &flow.receiver, "receiver-cpu"),
        ];
        for (role, path, code) in ends {
            found.extend(saturated(run, flow, role, path).map(|message| (code, message)));
        }
        found.extend(too_short(run, direction, flow).map(|message| ("too-short", message)));
        found.extend(
            late_acknowledgements(run, direction, flow)
                .map(|message| ("approximate-count", message)),
        );
        found.extend(idle_tail(run, direction, flow).map(|message| ("idle-tail", message)));
        found.extend(below_rate(direction, flow).map(|message| ("rate-not-reached", message)));
        found.extend(
            receiver_drops(flow, sender.other()).map(|message| ("receiver-drops", message)),
        );
        found.extend(sender_drops(flow, sender).map(|message| ("sender-drops", message)));
    }
    found.extend(small_buffers(run).map(|message| ("buffer-capped", message)));
    for role in [Role::Client, Role::Server] {
        found.extend(interface_drops(run, role).map(|message| ("interface-drops", message)));
        found.extend(slow_port(run, role).map(|message| ("local-link", message)));
        found.extend(weak_signal(run, role).map(|message| ("wifi", message)));
    }
    for (code, message) in found {
        run.warn(code, message);
    }
}

fn reached(flow: &Flow, asked: u64) -> bool {
    flow.total.bits_per_second >= 0.98 * asked as f64
}

fn saturated(run: &Run, flow: &Flow, role: Role, path: &DataPath) -> Option<String> {
    if flow.total.seconds < SHORT_SECONDS
        || run.plan.rate_bits_per_second.is_some_and(|asked| reached(flow, asked))
    {
        return None;
    }
    let cpu = run.end(role)?.cpu;
    // Of another program only the total is known. With one stream, that is one thread.
    let lone_thread =
        cpu.filter(|_| run.plan.streams == 1 && run.plan.rate_bits_per_second.is_none());
    let busiest =
        path.busiest_thread_percent.map(f64::from).or(lone_thread.map(|cpu| cpu.total_percent));
    let all_cores = cpu.and_then(|cpu| Some(cpu.total_percent / f64::from(cpu.cores?)));
    let (what, advice) = if all_cores.is_some_and(|percent| percent >= SATURATED_PERCENT) {
        ("all its cores", "")
    } else if busiest? >= SATURATED_PERCENT {
        ("a whole core", "; try more --streams")
    } else if busiest? + f64::from(path.waiting_percent?) >= SATURATED_PERCENT {
        ("all the CPU time that other work left it", "")
    } else {
        return None;
    };
    Some(format!(
        "the {} used {what}, so its CPU may have set this rate, not the network{advice}",
        role.name()
    ))
}

/// Acknowledgements may be lost in an outage, or wait in a queue that the other direction fills.
fn late_acknowledgements(run: &Run, direction: Direction, flow: &Flow) -> Option<String> {
    const SHARE: f64 = 0.02;
    let total = &flow.total;
    let tcp = total.tcp.as_ref().filter(|_| total.basis == Basis::Acknowledged)?;
    let unanswered = total.sent_bytes?.saturating_sub(total.received_bytes?);
    let stalled = flow.intervals.last().is_some_and(|last| last.bytes == 0);
    let queued = tcp.max_rtt_seconds? - tcp.base_rtt_seconds?;
    let cause = if stalled && unanswered as f64 > SHARE * total.sent_bytes? as f64 {
        format!("had stopped with {} outstanding", format_size(unanswered))
    } else if run.plan.direction == Directions::Duplex && queued > SHARE * total.seconds {
        format!("the other direction may have delayed by up to {}", format_time(queued))
    } else {
        return None;
    };
    Some(format!(
        "{}: this rate may be low: it counts acknowledgements, which {cause}",
        direction.name()
    ))
}

/// An amount has arrived only with its last stream, which may wait long to retransmit.
fn idle_tail(run: &Run, direction: Direction, flow: &Flow) -> Option<String> {
    let lossy = flow.total.tcp.as_ref()?.retransmits? > 0;
    let applies = lossy && run.plan.streams > 1 && run.plan.amount_bytes().is_some();
    let (last, earlier) = flow.intervals.split_last().filter(|_| applies)?;
    let first = earlier.first()?;
    let is_idle = last.bits_per_second < 0.5 * first.bits_per_second
        && flow.total.bits_per_second < 0.9 * first.bits_per_second;
    is_idle.then(|| {
        format!(
            "{}: the rate fell from {} to {}, as it does when the last streams wait to \
             retransmit; for the path's rate, test by --time",
            direction.name(),
            format_rate(first.bits_per_second),
            format_rate(last.bits_per_second)
        )
    })
}

fn small_buffers(run: &Run) -> Option<String> {
    let asked = u64::from(run.plan.window_bytes?);
    let size = |bytes| format_size_like(bytes, Some(asked));
    let of_end = |role: Role| {
        let sending = run.flow(role.sends()).map(|flow| ("wmem_max", &flow.sender));
        let receiving = run.flow(role.receives()).map(|flow| ("rmem_max", &flow.receiver));
        let capped = sending.into_iter().chain(receiving).filter_map(|(setting, path)| {
            Some((path.granted_window_bytes.filter(|granted| *granted < asked)?, setting))
        });
        let least = capped.clone().min()?.0;
        let settings: String =
            capped.map(|(_, name)| format!(" net.core.{name}={asked}")).collect();
        Some(format!("the {} granted {} (there: sysctl -w{settings})", role.name(), size(least)))
    };
    let ends = [Role::Client, Role::Server].into_iter().filter_map(of_end);
    let ends = ends.reduce(|one, other| format!("{one}, and {other}"))?;
    Some(format!("of the window of {} that was asked, {ends}", size(asked)))
}

fn too_short(run: &Run, direction: Direction, flow: &Flow) -> Option<String> {
    let unpaced_tcp = !run.plan.is_udp() && run.plan.rate_bits_per_second.is_none();
    let slow_start = flow.total.tcp.as_ref().and_then(|tcp| tcp.slow_start) == Some(true);
    let short = flow.total.seconds < SHORT_SECONDS;
    let purpose = match run.target.scheme.can(Capability::Ip) {
        true => format!("{} to leave slow start well behind", run.plan.transport.name()),
        false => "the radio link to settle".into(),
    };
    (unpaced_tcp && (slow_start || short)).then(|| {
        format!(
            "{}: {} is too short for {purpose}, so the path may be faster; \
             test for longer, or use --omit",
            direction.name(),
            format_time(flow.total.seconds),
        )
    })
}

/// TCP below its limit is the path's doing. A UDP sender has only itself to blame.
fn below_rate(direction: Direction, flow: &Flow) -> Option<String> {
    let pacing =
        flow.pacing.filter(|_| flow.total.udp.is_some() && flow.total.seconds >= SHORT_SECONDS)?;
    (pacing.achieved_bits_per_second < 0.98 * pacing.asked_bits_per_second as f64).then(|| {
        format!(
            "{}: the sender reached only {} of the {} asked; its CPU or its own link is the limit",
            direction.name(),
            format_rate(pacing.achieved_bits_per_second),
            format_rate(pacing.asked_bits_per_second as f64),
        )
    })
}

fn receiver_drops(flow: &Flow, role: Role) -> Option<String> {
    let udp = flow.total.udp.as_ref().filter(|udp| udp.receiver_overflowed == Some(true))?;
    let how_many =
        udp.dropped_by_receiver.map_or("datagrams".into(), |count| counted(count, "datagram"));
    Some(format!(
        "the {}'s socket buffer overflowed and dropped {how_many}, which is not the network's loss; \
         use a larger --window (raise net.core.rmem_max there to allow it) or a lower --rate",
        role.name(),
    ))
}

fn sender_drops(flow: &Flow, role: Role) -> Option<String> {
    let dropped = flow.total.udp.as_ref()?.dropped_by_sender.filter(|dropped| *dropped > 0)?;
    Some(format!(
        "the {}'s own queue or firewall dropped {} before they left; use a lower --rate",
        role.name(),
        counted(dropped, "datagram"),
    ))
}

/// Whether the flow is known to have lost nothing.
fn is_lossless(flow: &Flow) -> bool {
    let retransmits = flow.total.tcp.as_ref().and_then(|tcp| tcp.retransmits);
    flow.total.udp.as_ref().map_or(retransmits, |udp| udp.lost) == Some(0)
}

/// Whether all that an interface dropped may have been other protocols' frames.
fn dropped_only_strays(run: &Run, link: &Link) -> bool {
    let seconds =
        run.flows().map(|(_, flow)| flow.total.seconds).sum::<f64>() + run.plan.omit.as_secs_f64();
    let few = link.receive_drops.unwrap_or(0) as f64 <= STRAY_FRAMES_PER_SECOND * seconds.max(1.0);
    (link.errors, link.send_drops) == (Some(0), Some(0))
        && (few || run.flows().all(|(_, flow)| is_lossless(flow)))
}

fn interface_drops(run: &Run, role: Role) -> Option<String> {
    let link = run.end(role)?.link.as_ref()?;
    let dropped = link.receive_drops.unwrap_or(0).saturating_add(link.send_drops.unwrap_or(0));
    (dropped > 0 && !dropped_only_strays(run, link)).then(|| {
        format!(
            "the {}'s interface {} dropped or damaged {} during the test, of any traffic; \
             see: ip -s link show {1}",
            role.name(),
            link.interface,
            counted(dropped, "packet"),
        )
    })
}

fn slow_port(run: &Run, role: Role) -> Option<String> {
    const GIGABIT: u64 = 1_000_000_000;
    let link = run.end(role)?.link.as_ref()?;
    let speed = link.speed_bits_per_second?;
    // A faster port on a gigabit switch is ordinary. Less than a gigabit is nearly always a fault.
    let could_do =
        link.supported_bits_per_second.filter(|supported| speed < GIGABIT.min(*supported));
    let half = link.full_duplex == Some(false);
    (could_do.is_some() || half).then(|| {
        format!(
            "the {}'s port {} negotiated {}{}{}; check the cable and the port at its other end",
            role.name(),
            link.interface,
            format_rate(speed as f64),
            if half { " half duplex" } else { "" },
            could_do
                .map(|most| format!(" but can do {}", format_rate(most as f64)))
                .unwrap_or_default(),
        )
    })
}

fn weak_signal(run: &Run, role: Role) -> Option<String> {
    let signal =
        run.end(role)?.link.as_ref()?.wifi?.signal_dbm.filter(|signal| *signal < Wifi::WEAK_DBM)?;
    Some(format!(
        "the {}'s Wi-Fi signal is weak ({signal} dBm); move closer to the access point, or use a cable",
        role.name()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{Cpu, Measure, Pacing, Request, TcpStats, Transport, UdpStats};

    fn codes_after(change: impl Fn(&mut Run, &mut Flow)) -> Vec<String> {
        let mut run = Run::new(
            "id".into(),
            jiff::Timestamp::UNIX_EPOCH,
            Role::Client,
            "host".into(),
            &Request::default(),
        );
        let mut flow = Flow {
            total: Measure { bits_per_second: 1e9, seconds: 10.0, ..Measure::default() },
            ..Flow::default()
        };
        run.server = Some(Default::default());
        change(&mut run, &mut flow);
        run.up = Some(flow);
        add_host_warnings(&mut run);
        add_host_warnings(&mut run);
        run.warnings.into_iter().map(|warning| warning.code).collect()
    }

    #[test]
    fn a_healthy_run_has_no_warning() {
        assert!(codes_after(|_, flow| flow.sender.busiest_thread_percent = Some(60)).is_empty());
    }

    #[test]
    fn an_amount_that_ends_on_an_idle_link_says_so() {
        let codes = |last_bytes| {
            codes_after(|run, flow| {
                (run.plan.streams, run.plan.bytes) = (8, Some(1000 + last_bytes));
                let interval =
                    |at, bytes| model::Interval::new(at, at + 1.0, bytes, Basis::Receiver);
                flow.intervals = vec![interval(0.0, 1000), interval(1.0, last_bytes)];
                flow.total.bits_per_second = 4.0 * (1000 + last_bytes) as f64;
                flow.total.tcp = Some(TcpStats { retransmits: Some(9), ..TcpStats::default() });
            })
        };
        assert_eq!((codes(100), codes(900)), (vec!["idle-tail".into()], vec![]));
    }

    #[test]
    fn a_saturated_core_is_named_unless_the_rate_asked_was_reached() {
        assert_eq!(
            codes_after(|_, flow| flow.receiver.busiest_thread_percent = Some(97)),
            ["receiver-cpu"]
        );
        let all_cores = Cpu { total_percent: 390.0, cores: Some(4), ..Cpu::default() };
        let many_streams =
            |run: &mut Run, _: &mut Flow| (run.plan.streams, run.client.cpu) = (8, Some(all_cores));
        assert_eq!(codes_after(many_streams), ["sender-cpu"]);
        let paced = codes_after(|run, flow| {
            run.plan.rate_bits_per_second = Some(1_000_000_000);
            flow.sender.busiest_thread_percent = Some(97);
        });
        assert!(paced.is_empty());
    }

    #[test]
    fn a_gigabit_port_at_100_or_a_weak_signal_does_not_pass() {
        let port = |speed, supported| Link {
            speed_bits_per_second: Some(speed),
            supported_bits_per_second: Some(supported),
            ..Link::default()
        };
        let radio = |dbm| Link {
            wifi: Some(Wifi { signal_dbm: Some(dbm), ..Wifi::default() }),
            ..Link::default()
        };
        let codes = |link: Link| codes_after(|run, _| run.client.link = Some(link.clone()));
        assert_eq!(codes(port(100_000_000, 1_000_000_000)), ["local-link"]);
        assert_eq!(codes(radio(-78)), ["wifi"]);
        assert!(
            codes(port(1_000_000_000, 10_000_000_000)).is_empty() && codes(radio(-55)).is_empty()
        );
    }

    #[test]
    fn case_50_frames_of_other_protocols_are_no_reason_to_warn() {
        let warns = |[receive_drops, send_drops, errors]: [u64; 3], retransmits: Option<u64>| {
            let [receive_drops, send_drops, errors] = [receive_drops, send_drops, errors].map(Some);
            let link = Link { receive_drops, send_drops, errors, ..Link::default() };
            codes_after(|run, flow| {
                run.end_mut(Role::Server).link = Some(link.clone());
                flow.total.tcp = Some(TcpStats { retransmits, ..TcpStats::default() });
            }) == ["interface-drops"]
        };
        assert!([Some(0), Some(300), None].iter().all(|resent| !warns([4, 0, 0], *resent)));
        assert!(!warns([5000, 0, 0], Some(0)));
        assert!(warns([5000, 0, 0], Some(300)) && warns([5000, 0, 0], None));
        assert!(warns([4, 0, 4], Some(0)) && warns([0, 4, 0], Some(0)));
    }

    #[test]
    fn each_other_limit_of_a_host_has_its_code() {
        assert_eq!(codes_after(|_, flow| flow.total.seconds = 0.01), ["too-short"]);
        let capped = codes_after(|run, flow| {
            (run.plan.window_bytes, flow.sender.granted_window_bytes) = (Some(2000), Some(1000))
        });
        assert_eq!(capped, ["buffer-capped"]);
        let link = Link { receive_drops: Some(3), ..Link::default() };
        assert_eq!(codes_after(|run, _| run.client.link = Some(link.clone())), ["interface-drops"]);
        let udp = codes_after(|run, flow| {
            run.plan.transport = Transport::Udp;
            flow.pacing = Some(Pacing {
                asked_bits_per_second: 100,
                achieved_bits_per_second: 90.0,
                ..Pacing::default()
            });
            flow.total.udp = Some(UdpStats {
                receiver_overflowed: Some(true),
                dropped_by_sender: Some(1),
                ..UdpStats::default()
            });
        });
        assert_eq!(udp, ["rate-not-reached", "receiver-drops", "sender-drops"]);
    }
}
