//! Which flags of a command line count, which are dropped, and which cannot go together.

use super::{
    table::{Key, Key::*, TABLE},
    values,
};
use crate::compat::{
    flags::{Parsed, ParsedFlag, UsageError},
    values::seconds,
};
use model::{Role, bluetooth};
use std::{ffi::OsString, time::Duration};

/// Flags that cannot be used with any of the flags after them.
const CONFLICTS: &[(Key, &[Key])] = &[
    (Bluetooth, &[Udp, Window, Bind, Ipv4, Ipv6, Mss, NoDelay, Tos, Dscp, Congestion, PrintMss]),
    (Bluetooth, &[Enhanced, SumOnly, Source, ListenPort, Ttl, FqRate, Compatible]),
    (Bluetooth, &[PeerDetect, TripTimes, Bounceback, Isochronous, BurstSize, BurstPeriod]),
    (Bluetooth, &[Histograms, WorkingLoad, StartTime, StartDelay, ConnectOnly, WriteTimes]),
    (Udp, &[File, Stdin, PeerDetect, Bounceback, ConnectOnly]),
    (Dual, &[Reverse, FullDuplex]),
    (Tradeoff, &[Reverse, FullDuplex]),
    (Reverse, &[FullDuplex]),
    (Compatible, &[Dual, Tradeoff, Reverse, FullDuplex, TripTimes, Isochronous]),
    (Bounceback, &[Dual, Tradeoff, Reverse, FullDuplex, Compatible, Isochronous]),
    (Isochronous, &[Rate, BurstSize, BurstPeriod, Dual, Tradeoff, File, Stdin]),
    (BurstSize, &[Dual, Tradeoff, Compatible, File, Stdin]),
    (BurstPeriod, &[Dual, Tradeoff, Compatible, File, Stdin]),
    (Gap, &[Rate]),
    (StartTime, &[StartDelay]),
    (ConnectOnly, &[StartDelay, StartTime]),
    (Omit, &[Bytes]),
];

/// Beside the first flag, those after it change nothing.
const OVERRULED: &[(Key, &[Key])] = &[
    (Udp, &[Mss, NoDelay, Congestion, WriteTimes]),
    (Udp, &[Prefetch, QuickAck, Retries, RetryTime]),
    (Reverse, &[File, Stdin, WriteTimes]),
    (Compatible, &[PeerDetect]),
    (Bounceback, &[File, Stdin, Rate, PeerDetect, BurstSize, BurstPeriod, WriteTimes, Prefetch]),
    (ConnectOnly, &[WorkingLoad, Dual, Tradeoff, Reverse, FullDuplex]),
    (BurstSize, &[Rate]),
    (BurstPeriod, &[Rate]),
];

/// Without the first flag, those after it change nothing.
const DEPENDENT: &[(Key, &[Key], &str)] = &[
    (Bounceback, &[BounceHold, BounceLoad, BounceNoQuickAck, BounceBytes], "it needs --bounceback"),
    (WorkingLoad, &[LoadCongestion], "it needs --working-load"),
];

/// Of each pair, the flag that is given last counts.
const ALTERNATIVES: [[Key; 2]; 4] = [[Time, Bytes], [Dual, Tradeoff], [File, Stdin], [Tos, Dscp]];

/// As in iperf, a client goes on without an option that it does not know.
pub fn split(args: &[OsString], warnings: &mut Vec<String>) -> Result<Parsed<Key>, UsageError> {
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for arg in args {
        known.push(arg.clone());
        // Leaving out a group such as `-uq` would lose its other flags.
        let stands_alone = arg.len() == 2 || arg.as_encoded_bytes().starts_with(b"--");
        if let Err(UsageError(error)) = TABLE.parse(&known)
            && stands_alone
            && error.starts_with("unknown option")
        {
            unknown.push(error);
            known.pop();
        }
    }
    let parsed = TABLE.parse(&known);
    let serves = parsed.as_ref().is_ok_and(|flags| flags.has(Server) && !flags.has(Client));
    if serves && !unknown.is_empty() {
        return Err(UsageError(unknown.remove(0)));
    }
    warnings.extend(unknown.into_iter().map(|error| error + "; it is ignored"));
    parsed
}

/// Leaves the flags that count, and returns the role.
pub fn apply(flags: &mut Parsed<Key>) -> Result<Role, UsageError> {
    let first = flags.flags.iter().find(|given| matches!(given.key, Client | Server));
    let role = first
        .and_then(|given| given.role)
        .ok_or_else(|| UsageError("give -s to run a server, or -c HOST to run a client".into()))?;
    let reason = format!("it is for the {} only", role.other().name());
    flags.warn(&reason, |given| given.role == Some(role.other()));
    for operand in std::mem::take(&mut flags.operands) {
        let operand = model::text::printable(&operand.to_string_lossy(), 60);
        flags
            .warnings
            .push(format!("'{operand}' is ignored: it is no option, nor the value of one"));
    }
    let (means_bluetooth, bounces) = (names_bluetooth(flags), flags.has(Bounceback));
    for given in &mut flags.flags {
        given.key = match given.key {
            RealtimeOrBluetooth if means_bluetooth => Bluetooth,
            SingleUdp => Udp,
            BounceLoad if bounces => WorkingLoad,
            BouncePeriod if !bounces => BurstPeriod,
            key => key,
        };
    }
    flags.ignore(|given| {
        given.key == BurstPeriod && given.text().ok().and_then(seconds) == Some(Duration::ZERO)
    });
    for pair in ALTERNATIVES {
        let last = flags.flags.iter().rev().map(|given| given.key).find(|key| pair.contains(key));
        flags.ignore(|given| pair.contains(&given.key) && Some(given.key) != last);
    }
    if flags.has(Ipv4) && flags.has(Ipv6) {
        flags.warn("-4 and -6 cancel each other", |given| matches!(given.key, Ipv4 | Ipv6));
    }
    for (key, others) in OVERRULED {
        if let Some(name) = flags.last(*key).map(|given| given.name) {
            flags.warn(&format!("it does not apply with {name}"), |given| {
                others.contains(&given.key)
            });
        }
    }
    for (key, others, reason) in DEPENDENT {
        let lacks = !flags.has(*key);
        flags.warn(reason, |given| lacks && others.contains(&given.key));
    }
    check_conflicts(flags).map(|()| role)
}

/// These turn `-e` on, also where they are dropped.
pub fn implies_enhanced(flags: &Parsed<Key>) -> bool {
    let keys = [Enhanced, Histograms, Isochronous, Bounceback, StartTime, Prefetch, WorkingLoad];
    keys.into_iter().any(|key| flags.has(key))
}

/// Whether `-z` is Bluetooth, and not iperf's `--realtime`.
fn names_bluetooth(flags: &Parsed<Key>) -> bool {
    let text = |key| flags.last(key).map(ParsedFlag::text).and_then(Result::ok);
    match text(Client) {
        Some(host) => values::device(host).is_some(),
        None => text(Port).is_some_and(|port| bluetooth::parse_channel(port).is_ok()),
    }
}

fn check_conflicts(flags: &Parsed<Key>) -> Result<(), UsageError> {
    for (key, others) in CONFLICTS {
        let other = others.iter().find_map(|other| flags.last(*other));
        if let (Some(one), Some(other)) = (flags.last(*key), other) {
            return Err(UsageError(format!("{} cannot be used with {}", one.name, other.name)));
        }
    }
    for (key, needed, name) in [(NoReport, Udp, "-u"), (Gap, Udp, "-u"), (NextSource, Bind, "-B")] {
        if let Some(given) = flags.last(key).filter(|_| !flags.has(needed)) {
            return Err(UsageError(format!("{} needs {name}", given.name)));
        }
    }
    Ok(())
}
