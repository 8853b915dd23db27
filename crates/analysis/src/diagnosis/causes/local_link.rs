//! A host's own port: too slow, half duplex, or damaging packets.

use crate::diagnosis::{Draft, Path};
use model::{
    Role,
    diagnosis::Cause,
    units::{format_count, format_rate},
};

/// Gigabit needs all four pairs of a cable, so a damaged one falls back to this.
const FALLBACK_SPEED: u64 = 100_000_000;
const MIN_ERRORS: u64 = 5;

/// Whether the traffic came near the speed of an end's port.
pub(super) fn is_filled(path: &Path, role: Role) -> bool {
    let speed = path.link(role).and_then(|link| link.speed_bits_per_second);
    let rate = path.max_rate().unwrap_or(0.0).max(path.one.rate);
    speed.is_some_and(|speed| (0.8..1.05).contains(&(rate / speed as f64)))
}

fn errors(path: &Path, role: Role) -> u64 {
    let same = path.experiments().iter().filter(|e| e.run.target == path.one.run.target);
    same.filter_map(|e| e.run.end(role)?.link.as_ref()?.errors).fold(0, u64::saturating_add)
}

pub(super) fn rule(path: &Path, role: Role) -> Option<Draft> {
    let link = path.link(role).filter(|link| link.wifi.is_none())?;
    let (name, port, filled) = (role.name(), path.interface(role), is_filled(path, role));
    let draft =
        |summary, evidence| Draft::new(path, Cause::LocalLink, summary, evidence).both_ways();
    let renegotiate = |draft: Draft| {
        let lead = format!("Try another cable and another port, then on the {name}");
        draft.command(Some(role), lead, format!("ethtool -s {port} autoneg on"))
    };
    let slow = link.speed_bits_per_second.filter(|speed| *speed <= FALLBACK_SPEED);
    let supported = link.supported_bits_per_second.filter(|most| slow.is_some_and(|s| *most > s));
    if link.full_duplex == Some(false) {
        let evidence = format!(
            "{port} cannot send and receive at once, so data and its acknowledgements collide."
        );
        let draft = draft(format!("The {name}'s port runs at half duplex"), evidence);
        return Some(renegotiate(
            draft.min_weight(0.9).gain("The port's whole rate, without collisions."),
        ));
    }
    if let Some(speed) = slow.filter(|_| filled || supported.is_some()) {
        let speed = format_rate(speed as f64);
        let mut evidence = format!("{port} negotiated {speed}");
        evidence.extend(supported.map(|most| format!(" but can do {}", format_rate(most as f64))));
        let rate = format_rate(path.best_tcp());
        let draft = |evidence| draft(format!("The {name}'s port runs at only {speed}"), evidence);
        return Some(renegotiate(match filled {
            true => draft(format!("{evidence}, and TCP fills it at {rate}."))
                .min_weight(0.9)
                .gain("Up to ten times the rate, if the rest of the path allows."),
            false => draft(format!("{evidence}. At {rate}, TCP does not fill it on this path."))
                .secondary()
                .min_weight(0.08)
                .gain("Nothing on this path, but faster ones are held to that speed."),
        }));
    }
    let errors = Some(errors(path, role)).filter(|errors| *errors >= MIN_ERRORS)?;
    let evidence = format!("{port} counted {} errors during the tests.", format_count(errors));
    let draft = draft(format!("The {name}'s port damages packets"), evidence);
    Some(draft.min_weight(0.95).gain("No more packets lost at this port.").advise(format!(
        "Replace its cable or optic; 'ethtool -S {port}' names the kind of error."
    )))
}
