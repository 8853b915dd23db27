//! A host's own port: too slow, half duplex, or damaging packets.

use crate::diagnosis::{
    Draft, Facts,
    facts::end::End,
    remedy::{Fix, interface},
};
use model::{
    diagnosis::Cause,
    units::{format_count, format_rate},
};

/// Gigabit needs all four pairs of a cable, so a damaged one falls back to this.
const FALLBACK_SPEED: u64 = 100_000_000;
const MIN_ERRORS: u64 = 5;

pub(super) fn rule(facts: &Facts, end: &End) -> Option<Draft> {
    let link = end.link.as_ref().filter(|link| link.wifi.is_none())?;
    let (name, port, filled) = (end.name(), interface(end), end.fills_port);
    let draft =
        |summary, evidence| Draft::new(facts, Cause::LocalLink, summary, evidence).both_ways();
    let renegotiate = |draft: Draft| {
        let what =
            format!("Try another cable and another port, then let the {name} negotiate again");
        draft.fix(end, what, Fix::Autonegotiation)
    };
    let slow = link.speed_bits_per_second.filter(|speed| *speed <= FALLBACK_SPEED);
    let supported = link.supported_bits_per_second.filter(|most| slow.is_some_and(|s| *most > s));
    if link.full_duplex == Some(false) {
        let evidence = format!(
            "{port} cannot send and receive at once, so data and its acknowledgements collide."
        );
        let draft = draft(format!("The {name}'s port runs at half duplex"), evidence);
        return Some(renegotiate(
            draft
                .unsettles_rate()
                .min_weight(0.9)
                .gain("The port's whole rate, without collisions."),
        ));
    }
    if let Some(speed) = slow.filter(|_| filled || supported.is_some()) {
        let speed = format_rate(speed as f64);
        let mut evidence = format!("{port} negotiated {speed}");
        evidence.extend(supported.map(|most| format!(" but can do {}", format_rate(most as f64))));
        let rate = format_rate(facts.best_tcp());
        let draft = |evidence| draft(format!("The {name}'s port runs at only {speed}"), evidence);
        return Some(renegotiate(match filled {
            true => draft(format!("{evidence}, and TCP fills it at {rate}."))
                .limits_rate()
                .min_weight(0.9)
                .gain("Up to ten times the rate, if the rest of the path allows."),
            false => draft(format!("{evidence}. At {rate}, TCP does not fill it on this path."))
                .note()
                .gain("Nothing on this path, but faster ones are held to that speed."),
        }));
    }
    let errors = Some(end.errors).filter(|errors| *errors >= MIN_ERRORS)?;
    let evidence = format!("{port} counted {} errors during the tests.", format_count(errors));
    let draft = draft(format!("The {name}'s port damages packets"), evidence);
    let draft = draft.unsettles_rate().min_weight(0.95).gain("No more packets lost at this port.");
    Some(draft.advise(match end.may_run_linux() {
        true => format!("Replace its cable or optic; 'ethtool -S {port}' names the kind of error."),
        false => "Replace its cable or optic.".into(),
    }))
}
