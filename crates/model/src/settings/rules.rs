//! Which settings go together, and with which kind of target.

use super::SettingError;
use crate::{
    Capability, Direction, Directions, IpVersion, Plan, Scheme, Target, Transport, Workload,
};

/// The two ends' warm-ups end at different bytes, so the amount could not be exact. Only the
/// iperf3 drop-in allows it, as iperf3 does.
pub(super) const OMIT_WITH_AMOUNT: &str =
    "--omit cannot be used with --bytes or --blocks; use --time";

/// Refuses a plan with a setting that would otherwise be ignored.
pub fn validate(target: &Target, plan: &Plan) -> Result<(), SettingError> {
    let scheme = target.scheme;
    if let Some(flag) = (!scheme.can(Capability::Ip)).then(|| needs_ip(plan)).flatten() {
        return Err(SettingError::Conflict(format!(
            "--{flag} does not apply over Bluetooth, where a test is one RFCOMM stream without IP"
        )));
    }
    if let Some(message) = transaction_conflict(target, plan) {
        return Err(SettingError::Conflict(message));
    }
    let (peer, udp) = (scheme.is_peer(), plan.is_udp());
    let iperf3_session = scheme.can(Capability::Iperf3Session);
    let sctp = plan.is_sctp();
    let only_udp = udp && plan.load.is_none();
    let downloads = plan.direction.includes(Direction::Down);
    let datagram_fits = plan.length_bytes.is_none_or(|n| Plan::DATAGRAM_BYTES.contains(&n));
    let too_slow = plan.rate_bits_per_second.is_some_and(|rate| rate < plan.streams.into());
    let relayed = plan.from.is_some();
    let local_only = plan.bind.is_some()
        || plan.device.is_some()
        || plan.output.is_some()
        || !plan.affinity.is_empty()
        || plan.trace
        || plan.ssh.is_some();
    let wrong_transport = needs_target(&plan.transport.name().to_lowercase(), |scheme| {
        scheme.carries(plan.transport)
    });
    let no_data_ports = needs_target("data-port", |scheme| scheme.can(Capability::DataPorts));
    let broken = [
        (
            plan.ssh.is_some() && (!peer || target.is_multicast()),
            "--ssh needs a host as the target",
        ),
        (
            target.last_port.is_some() && (relayed || plan.ssh.is_some()),
            "--from and --ssh need a target with one port, not a range",
        ),
        (relayed && (!peer || target.is_multicast()), "--from needs a test server as the target"),
        (
            plan.from
                .as_ref()
                .is_some_and(|from| from.scheme != Scheme::Iperf3 || from.last_port.is_some()),
            "--from names a goodput server, as HOST or HOST:PORT",
        ),
        (
            relayed && local_only,
            "--from cannot be used with --bind, --device, --affinity, --output, --trace or --ssh",
        ),
        (
            peer && plan.time.is_some() && plan.amount_bytes().is_some(),
            "--time cannot be used with --bytes or --blocks against a test server; choose one",
        ),
        (
            peer && !plan.omit.is_zero() && plan.amount_bytes().is_some() && !iperf3_session,
            OMIT_WITH_AMOUNT,
        ),
        (too_slow, "--rate is the total over all streams, and leaves each under 1 bit/s"),
        (udp && !datagram_fits, "--length must be from 16 to 65507 bytes for UDP"),
        (only_udp && plan.congestion.is_some(), "--congestion applies to TCP, not to --udp"),
        (only_udp && plan.mss_bytes.is_some(), "--mss applies to TCP; for --udp use --length"),
        (udp && plan.no_delay, "--no-delay applies to TCP, not to --udp"),
        (udp && plan.output.is_some(), "--output applies to TCP, not to --udp"),
        (!udp && plan.dont_fragment, "--dont-fragment needs --udp"),
        (!peer && udp, "--udp needs a test server as the target; a file transfer uses TCP"),
        (
            plan.is_rfcomm() == scheme.can(Capability::Ip),
            "RFCOMM and an rfcomm:// target go together",
        ),
        (!scheme.carries(plan.transport), &wrong_transport),
        (sctp && plan.congestion.is_some(), "--congestion applies to TCP, not to --sctp"),
        (
            sctp && plan.fq_rate_bits_per_second.is_some(),
            "--fq-rate does not pace --sctp; use --rate",
        ),
        (
            sctp && plan.mss_bytes.is_some_and(|bytes| bytes < Plan::MIN_SCTP_SEGMENT_BYTES),
            "--mss must be at least 512 bytes with --sctp",
        ),
        (!peer && plan.blocks.is_some(), "--blocks needs a test server as the target; use --bytes"),
        (
            !peer && plan.direction == Directions::Duplex,
            "--duplex needs a test server as the target; use --both",
        ),
        (
            !peer && downloads && plan.congestion.is_some(),
            "--congestion cannot be set for a download: congestion control belongs to the \
             sender, which is the far end. Use it with --up",
        ),
        (!scheme.can(Capability::DataPorts) && plan.data_port.is_some(), &no_data_ports),
        (plan.output.is_some() && !downloads, "--output keeps a download; add --down"),
        (
            !iperf3_session && plan.exclusive,
            "--exclusive needs an iperf3:// target that runs goodput",
        ),
        (
            !iperf3_session && (plan.username.is_some() || plan.server_key.is_some()),
            "--username and --server-key need an iperf3:// target; a file server's user goes in the URL",
        ),
        (
            plan.username.is_some() != plan.server_key.is_some(),
            "--username and --server-key go together",
        ),
        (plan.pkcs1_padding && plan.server_key.is_none(), "--pkcs1-padding needs --server-key"),
        (
            !scheme.can(Capability::Ssh)
                && plan.ssh.is_none()
                && (plan.identity.is_some() || !plan.ssh_options.is_empty()),
            "--identity and --ssh-option need an sftp:// target or --ssh",
        ),
        (
            !scheme.can(Capability::Tls) && plan.ca_file.is_some(),
            "--ca-file needs an https:// or ftps:// target",
        ),
        (
            !target.is_multicast() && plan.ttl.is_some(),
            "--ttl needs a multicast group as the target",
        ),
        (
            target.is_multicast() && !scheme.can(Capability::Multicast),
            "a multicast group is written bare or as iperf2://GROUP",
        ),
        (
            target.is_multicast() && (!udp || plan.direction != Directions::Up),
            "multicast is UDP and goes one way; to receive it, run 'goodput serve --join GROUP'",
        ),
    ];
    match broken.into_iter().find(|(broken, _)| *broken) {
        Some((_, message)) => Err(SettingError::Conflict(message.into())),
        None => Ok(()),
    }
}

/// What a request/response test cannot be given, or a transfer that is given its settings.
fn transaction_conflict(target: &Target, plan: &Plan) -> Option<String> {
    let first = |flags: &[(&'static str, bool)]| flags.iter().find(|one| one.1).map(|one| one.0);
    if !plan.has_transactions() {
        let flag = first(&[
            ("request", plan.request_bytes.is_some()),
            ("response", plan.response_bytes.is_some()),
            ("per-second", plan.per_second.is_some()),
            ("load", plan.load.is_some()),
        ])?;
        return Some(format!("--{flag} needs --rr or --crr"));
    }
    let (name, udp) = (plan.workload.name(), plan.is_udp());
    if !target.scheme.can(Capability::Transactions) || target.is_multicast() {
        return Some(format!(
            "--{name} needs a goodput server, or for --rr over TCP an iperf2:// one"
        ));
    }
    let bounceback = !target.scheme.can(Capability::Iperf3Session);
    let sizes = plan.transaction_bytes();
    let (small, large) = (sizes[0].min(sizes[1]), sizes[0].max(sizes[1]));
    let (unloaded, crr) = (plan.load.is_none(), plan.workload == Workload::Crr);
    let conflict = first(&[
        ("opens TCP connections; with --udp use --rr", crr && udp),
        ("runs over TCP or UDP, not --sctp", plan.is_sctp()),
        ("needs a goodput server; iperf2 has only --rr over TCP", bounceback && crr),
        ("with --udp needs a goodput server; iperf2 answers only over TCP", bounceback && udp),
        (
            "against iperf2 needs a --request and a --response of 64 bytes or more",
            bounceback && small < Plan::DEFAULT_TRANSACTION_BYTES,
        ),
        // iperf 2.1.8 writes past its buffer, and its server dies.
        (
            "against iperf2 takes a --request and a --response of at most 128K",
            bounceback && large > Plan::DEFAULT_BLOCK_BYTES,
        ),
        (
            "has no direction; for a transfer beside it, use --load",
            plan.direction != Directions::Up,
        ),
        ("runs by --time, not by --bytes or --blocks", plan.amount_bytes().is_some()),
        ("takes --request and --response in place of --length", plan.length_bytes.is_some()),
        (
            "has no --max-jitter; --max-latency limits its 99th percentile",
            plan.max_jitter.is_some(),
        ),
        (
            "is paced by --per-second; --rate limits only its --load",
            unloaded && plan.rate_bits_per_second.is_some(),
        ),
        (
            "has no rate to check; --min-rate applies only to its --load",
            unloaded && plan.min_rate_bits_per_second.is_some(),
        ),
        ("needs a size from 1 byte to 1M", small == 0 || large > Plan::MAX_BLOCK_BYTES),
        (
            "with --udp takes a --request and a --response of at most 65507 bytes",
            udp && large > *Plan::DATAGRAM_BYTES.end(),
        ),
        (
            "with --udp and --per-second needs 4 bytes or more each way, to match the responses",
            udp && plan.per_second.is_some() && small < 4,
        ),
        (
            "needs a --per-second from 0.001 to 1000000",
            plan.per_second.is_some_and(|number| !Plan::PER_SECOND.contains(&number)),
        ),
        ("takes a --load of up, down or duplex", plan.load == Some(Directions::Both)),
    ]);
    conflict.map(|words| format!("--{name} {words}"))
}

/// Says which kind of target a flag needs.
fn needs_target(flag: &str, fits: impl Fn(Scheme) -> bool) -> String {
    let name = Scheme::first(fits).name();
    let article = if name.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" };
    format!("--{flag} needs {article} {name}:// target")
}

/// The first of the plan's flags that needs IP, or more than one connection.
fn needs_ip(plan: &Plan) -> Option<&'static str> {
    let given = [
        ("udp", plan.is_udp()),
        ("mptcp", plan.transport == Transport::Mptcp),
        ("sctp", plan.is_sctp()),
        ("streams", plan.streams > 1),
        ("from", plan.from.is_some()),
        ("ssh", plan.ssh.is_some()),
        ("trace", plan.trace),
        ("window", plan.window_bytes.is_some()),
        ("congestion", plan.congestion.is_some()),
        ("mss", plan.mss_bytes.is_some()),
        ("no-delay", plan.no_delay),
        ("fq-rate", plan.fq_rate_bits_per_second.is_some()),
        ("dscp", plan.tos.is_some()),
        ("dont-fragment", plan.dont_fragment),
        ("ipv4", plan.ip_version == Some(IpVersion::Ipv4)),
        ("ipv6", plan.ip_version == Some(IpVersion::Ipv6)),
        ("bind", plan.bind.is_some()),
        ("max-loss", plan.max_loss_percent.is_some()),
        ("max-latency", plan.max_latency.is_some()),
        ("max-jitter", plan.max_jitter.is_some()),
    ];
    given.into_iter().find_map(|(flag, given)| given.then_some(flag))
}
