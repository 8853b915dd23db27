//! The client's flags as a request.

use super::{
    Client, DAY_SECONDS, Flags, Key, Outcome, at_most_one, host_and_device, local_plan, port,
    size_up_to, text, unless_zero, value, whole_seconds,
};
use crate::compat::{
    flags::{ParsedFlag, UsageError},
    values,
};
use model::{Directions, Payload, Plan, Request, Scheme, Target, Transport};
use protocols::iperf3::Extras;
use std::time::Duration;

const DEFAULT_UDP_RATE: u64 = 1024 * 1024;

pub(super) fn read(flags: &Flags, host: &ParsedFlag<Key>) -> Outcome<Client> {
    at_most_one(flags, &[Key::Reverse, Key::Bidir])?;
    at_most_one(flags, &[Key::Udp, Key::File])?;
    at_most_one(flags, &[Key::Bidir, Key::File])?;
    let mut plan = local_plan(flags)?;
    for given in &flags.flags {
        apply(&mut plan, given)?;
    }
    set_rate(&mut plan, flags)?;
    set_end(&mut plan, flags)?;
    if plan.is_udp() {
        if plan.length_bytes.is_some_and(|length| !Plan::DATAGRAM_BYTES.contains(&length)) {
            return Err(UsageError("-l must be from 16 to 65507 bytes with -u".into()));
        }
        // iperf3 lets these pass with -u, and scripts give one set of flags to both protocols.
        (plan.congestion, plan.mss_bytes, plan.no_delay) = (None, None, false);
    }
    // The same goes for what SCTP lacks, and for what only it has.
    if plan.is_sctp() {
        (plan.congestion, plan.fq_rate_bits_per_second, plan.flow_label) = (None, None, None);
        plan.mss_bytes.take_if(|bytes| *bytes < Plan::MIN_SCTP_SEGMENT_BYTES);
    } else {
        (plan.sctp_streams, plan.sctp_bind) = (None, Vec::new());
    }
    plan.dont_fragment &= plan.is_udp();
    if plan.username.is_some() != plan.server_key.is_some() {
        return Err(UsageError("--username and --rsa-public-key-path go together".into()));
    }
    plan.pkcs1_padding &= plan.server_key.is_some();
    if plan.direction == Directions::Up && flags.has(Key::ReceiveTimeout) {
        return Err(UsageError("--rcv-timeout needs -R or --bidir at the client".into()));
    }
    let connect_timeout = value(flags, Key::ConnectTimeout, |given| {
        given.read("a number of milliseconds", values::size).map(|ms| ms.min(DAY_SECONDS * 1000))
    })?;
    let target = Target::new(Scheme::Iperf3, host_and_device(host)?.0, port(flags)?);
    Ok(Client {
        request: Request::new(target, plan),
        extras: Extras {
            title: value(flags, Key::Title, text)?,
            extra_data: value(flags, Key::ExtraData, text)?,
            get_server_output: flags.has(Key::ServerOutput),
            wide_counters: flags.has(Key::Counters64),
            // With these two, iperf3 sends or stores its buffer in place of the file's bytes.
            zero_copy: flags.has(Key::ZeroCopy) && !flags.has(Key::File),
            skip_receive_copy: flags.has(Key::SkipReceiveCopy) && !flags.has(Key::File),
            udp_offload: flags.has(Key::UdpOffload),
        },
        connect_timeout: unless_zero(connect_timeout).map(Duration::from_millis),
    })
}

/// The client's flags that set one thing each.
fn apply(plan: &mut Plan, given: &ParsedFlag<Key>) -> Outcome<()> {
    let nonzero_size = |max| size_up_to(given, max).map(|size| unless_zero(Some(size)));
    let nonzero_amount =
        || given.read("an amount such as 100 or 10M", values::size).map(|n| unless_zero(Some(n)));
    match given.key {
        Key::Udp => plan.transport = Transport::Udp,
        Key::Mptcp => plan.transport = Transport::Mptcp,
        Key::Sctp => plan.transport = Transport::Sctp,
        Key::SctpStreams => plan.sctp_streams = unless_zero(Some(given.number(0..=u16::MAX)?)),
        Key::Reverse => plan.direction = Directions::Down,
        Key::Bidir => plan.direction = Directions::Duplex,
        Key::Bytes => plan.bytes = nonzero_amount()?,
        Key::Blocks => plan.blocks = nonzero_amount()?,
        Key::Parallel => plan.streams = given.number(1..=Plan::MAX_STREAMS)?,
        Key::Length => plan.length_bytes = nonzero_size(Plan::MAX_BLOCK_BYTES)?,
        Key::Window => plan.window_bytes = nonzero_size(Plan::MAX_WINDOW_BYTES)?,
        Key::Mss => plan.mss_bytes = unless_zero(Some(given.number(0..=32_767)?)),
        Key::NoDelay => plan.no_delay = true,
        Key::Congestion => plan.congestion = Some(text(given)?),
        Key::FqRate => {
            let rate = given.read("a rate such as 100M", values::rate)?;
            plan.fq_rate_bits_per_second = unless_zero(Some(rate));
        }
        Key::NoFq => plan.fq_rate_bits_per_second = None,
        Key::Tos => {
            let byte = |text: &str| values::c_integer(text)?.try_into().ok();
            plan.tos = Some(given.read("a number from 0 to 255", byte)?);
        }
        Key::Dscp => plan.tos = Some(given.read("0 to 63, or a name such as ef", values::dscp)?),
        Key::FlowLabel => {
            let label = |text: &str| values::c_integer(text).filter(|n| (1..=0xf_ffff).contains(n));
            plan.flow_label = Some(given.read("a number from 1 to 0xfffff", label)?);
        }
        Key::Omit => plan.omit = whole_seconds(given, 0..=600)?,
        Key::ClientPort => plan.local_port = Some(given.number(1..=u16::MAX)?),
        Key::RepeatingPayload => plan.payload = Payload::Digits,
        Key::DontFragment => plan.dont_fragment = true,
        Key::Username => plan.username = Some(text(given)?),
        Key::PublicPem => plan.server_key = Some(given.path()?),
        _ => {}
    }
    Ok(())
}

/// iperf3's rate is for each stream, a plan's for all together.
fn set_rate(plan: &mut Plan, flags: &Flags) -> Outcome<()> {
    let asked = value(flags, Key::Rate, |given| {
        given.read("a rate such as 100M, with an optional /BURST of 1 to 1000", |text| {
            let (rate, burst) = values::with_optional(text, '/');
            let burst = match burst {
                Some(burst) => Some(burst.parse().ok().filter(|n| (1..=1000).contains(n))?),
                None => None,
            };
            Some((values::rate(rate)?.checked_mul(plan.streams.into())?, burst))
        })
    })?;
    let default = if plan.is_udp() { DEFAULT_UDP_RATE * u64::from(plan.streams) } else { 0 };
    let (rate, burst) = asked.unwrap_or((default, None));
    (plan.rate_bits_per_second, plan.burst) = (unless_zero(Some(rate)), burst);
    Ok(())
}

/// What ends the test: a time, an amount, or the end of the file that is sent.
fn set_end(plan: &mut Plan, flags: &Flags) -> Outcome<()> {
    let time = value(flags, Key::Time, |given| {
        let in_a_day = |time: &Duration| *time <= Duration::from_secs(DAY_SECONDS);
        let expected = format!("a number of seconds from 0 to {DAY_SECONDS}");
        given.read(expected, |text| values::seconds(text).filter(in_a_day))
    })?;
    let ends = [
        (Key::Time, time.is_some()),
        (Key::Bytes, plan.bytes.is_some()),
        (Key::Blocks, plan.blocks.is_some()),
    ];
    let ends: Vec<_> = ends.into_iter().filter_map(|(key, set)| set.then_some(key)).collect();
    at_most_one(flags, &ends)?;
    let file = value(flags, Key::File, ParsedFlag::path)?;
    match plan.direction {
        Directions::Down => plan.output = file,
        _ => plan.input = file,
    }
    plan.time = match ends.is_empty() && plan.input.is_none() {
        true => Some(Plan::DEFAULT_TIME),
        false => unless_zero(time),
    };
    Ok(())
}
