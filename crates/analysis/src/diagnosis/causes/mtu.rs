//! A link that takes smaller packets than the hosts send.

use crate::diagnosis::{
    Draft, Facts,
    draft::percent,
    facts::mtu::{ETHERNET_MTU, Mtu},
    remedy::Fix,
};
use model::{Role, diagnosis::Cause, units::format_rate};

/// IPv6 needs this much, and QUIC nearly so.
const MIN_HARMLESS_MTU: u32 = 1280;

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    Some(match facts.mtu? {
        Mtu::BlackHole { lost, fits, on_return } => black_hole(facts, lost, fits, on_return),
        Mtu::Reduced(mtu) => small_packets(facts, mtu),
    })
}

fn black_hole(facts: &Facts, lost: u32, fits: u32, on_return: bool) -> Draft {
    let summary = "Full-sized packets are lost: an MTU black hole".to_owned();
    let mut draft = if on_return {
        let evidence = format!(
            "Data passed {}, but the test's results did not come the other way in packets of {lost} \
             bytes. In packets of {fits} they did.",
            facts.direction.name()
        );
        Draft::new(facts, Cause::Mtu, summary, evidence).gain("Transfers that do not hang.")
    } else {
        let evidence = format!(
            "TCP connected but moved nothing in packets of {lost} bytes. In packets of {fits} it got {}.",
            format_rate(facts.rate())
        );
        Draft::new(facts, Cause::Mtu, summary, evidence).expected_rate(0.0, Some(facts.rate()))
    };
    draft.finding.direction =
        Some(if on_return { facts.direction.other() } else { facts.direction });
    draft
        .min_weight(1.0)
        .advise(
            "A link on the way takes smaller packets, and the ICMP message that says so does not \
             arrive. Let it through the firewalls, or clamp the MSS on the router. 'goodput trace' \
             finds the size and the hop.",
        )
        .fix(
            facts.end(Role::Client),
            format!("Until then, lower the client's MTU to {fits}"),
            Fix::Mtu(fits),
        )
}

fn small_packets(facts: &Facts, mtu: u32) -> Draft {
    const FRAME_AND_HEADER_BYTES: (f64, f64) = (14.0, 52.0);
    let (frame, headers) = FRAME_AND_HEADER_BYTES;
    let useful = |mtu: u32| (f64::from(mtu) - headers) / (f64::from(mtu) + frame);
    let cost = 1.0 - useful(mtu) / useful(ETHERNET_MTU);
    let summary = format!("The path takes packets of only {mtu} bytes");
    let evidence = format!(
        "TCP has adjusted to that, and spends {} more of the link on headers than at \
         {ETHERNET_MTU} bytes. Larger UDP datagrams are cut in pieces or dropped.",
        percent(cost)
    );
    let draft = Draft::new(facts, Cause::Mtu, summary, evidence);
    let is_own =
        |role: &Role| facts.end(*role).link.as_ref().is_some_and(|link| link.mtu == Some(mtu));
    let place = match [Role::Client, Role::Server].into_iter().find(is_own) {
        Some(role) => format!("It is the {}'s own.", role.name()),
        None => "'goodput trace' names the hop.".into(),
    };
    if mtu >= MIN_HARMLESS_MTU {
        return draft.note().advise(format!("Such an MTU is usual for a tunnel. {place}"));
    }
    draft
        .min_weight(cost.max(0.05))
        .gain(format!(
            "{} more, and room for IPv6 and QUIC, which need {MIN_HARMLESS_MTU} bytes.",
            percent(cost)
        ))
        .advise(format!("Raise the MTU of that link. {place}"))
}
