//! TCP moves one window each round trip, so a small buffer at either end caps it.

use crate::diagnosis::{
    Draft, Facts,
    draft::percent,
    facts::limit::{BufferSign, Limit},
    remedy::Fix,
};
use model::{
    Role,
    diagnosis::Cause,
    units::{format_count, format_rate, format_size, format_time},
};

const MIB: u64 = 1 << 20;
const UNSCALED_WINDOW_BYTES: u64 = 65_535;

fn seen(facts: &Facts, sign: BufferSign, what: &str) -> Option<String> {
    Some(match sign {
        BufferSign::Waited(share) => {
            format!("The sender waited for {what} {} of the time.", percent(share))
        }
        BufferSign::Filled => format!("The sender kept as much in flight as {what} allows."),
        BufferSign::Inferred => {
            let several = facts.several.as_ref()?;
            format!(
                "One stream built no queue, and {} got {}.",
                several.streams,
                format_rate(several.rate.value)
            )
        }
    })
}

fn with_gain(draft: Draft, facts: &Facts) -> Draft {
    let free = facts.sharing.and_then(|sharing| sharing.free).or(facts.max_rate);
    let mut draft =
        draft.expected_rate(facts.rate(), free).min_weight(if free.is_some() { 0.1 } else { 0.5 });
    let is_lossy = facts
        .loss
        .is_some_and(|loss| loss.spared_tcp.is_none() && (loss.is_heavy() || !facts.one.has_bbr));
    if is_lossy || facts.unequal.is_some() || facts.outages.is_some() || facts.reordering.is_some()
    {
        draft.finding.expected_bits_per_second = None;
        return draft.gain("A higher rate, as far as the path's lost or late packets allow.");
    }
    match free {
        None => draft.gain("A higher rate, if the path has room."),
        Some(rate) if facts.ceiling.is_none() => draft.gain(format!(
            "At least {} instead of {}.",
            format_rate(rate),
            format_rate(facts.rate())
        )),
        Some(_) => draft,
    }
}

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let Limit::Buffer { end, bytes, sign } = facts.limit? else { return None };
    let (end, rtt) = (facts.end(end), facts.rtt?);
    let (receives, name) = (end.role == facts.receiver().role, end.name());
    let (cause, title, what) = match receives {
        true => (Cause::ReceiveWindow, "receive window", "the window"),
        false => (Cause::SendBuffer, "send buffer", "its buffer"),
    };
    let mut evidence = format!(
        "{} {} in flight allows {} at {}.",
        seen(facts, sign, what)?,
        format_size(bytes),
        format_rate(8.0 * bytes as f64 / rtt),
        format_time(rtt),
    );
    // With no ceiling found, the path is at least as fast as what was seen, and may be far faster.
    let link = facts.ceiling.map(|(_, frames)| frames);
    let needed =
        link.unwrap_or(4.0 * facts.best_tcp().max(facts.max_rate.unwrap_or(0.0))) / 8.0 * rtt;
    evidence.extend(link.map(|link| {
        format!(
            " This {} path needs {} bytes in flight.",
            format_rate(link),
            format_count(needed as u64)
        )
    }));
    let host = end.host.as_ref().filter(|_| !facts.fixed_window);
    let most = host.and_then(|host| {
        if receives { host.max_receive_buffer_bytes } else { host.max_send_buffer_bytes }
    });
    evidence.extend(most.map(|most| {
        format!(" The {name}'s kernel allows {}, overhead included.", format_size(most))
    }));
    // The kernel keeps half for its own use, and recovering from a loss takes a second window.
    let limit = ((4.0 * needed) as u64)
        .max(4 * bytes)
        .next_multiple_of(MIB)
        .clamp(4 * MIB, i32::MAX as u64);
    let summary = format!("The {name}'s {title} is too small");
    let draft = with_gain(Draft::new(facts, cause, summary, evidence).limits_rate(), facts);
    if facts.fixed_window {
        return Some(draft.advise(format!(
            "--window sets it, and turns the kernel's own tuning off. Leave it out, or give at least {}.",
            format_size(limit / 2)
        )));
    }
    let fix = if receives { Fix::ReceiveBuffer(limit) } else { Fix::SendBuffer(limit) };
    let draft = match most {
        // The command would lower it.
        Some(most) if most >= limit => draft,
        _ => draft.fix(end, format!("Let the {name} grow it to {}", format_size(limit)), fix),
    };
    let draft = match receives && bytes == UNSCALED_WINDOW_BYTES {
        true => draft
            .advise("Exactly 65,535 bytes means that window scaling is off, or that a firewall removes it.")
            .fix(facts.end(Role::Client), "Turn it on at the client", Fix::WindowScaling)
            .fix(facts.end(Role::Server), "Turn it on at the server", Fix::WindowScaling),
        false => draft,
    };
    Some(draft.advise("Several streams each get a window of their own."))
}
