//! The path is full and nothing is wrong. This is said only when no evidence is left over.

use crate::diagnosis::{Draft, Facts, facts::Fill};
use model::{
    Role,
    diagnosis::Cause,
    units::{format_rate, format_time},
};

/// What filled the path. A stream that recovers from loss hands over data in lumps, which can
/// read as faster than the link.
fn filled_at(facts: &Facts) -> f64 {
    let udp = facts.ceiling.map(|(udp, _)| udp);
    let is_whole = |rate: &f64| udp.is_none_or(|udp| (0.9..1.0).contains(&(rate / udp)));
    let tcp = [facts.rate(), facts.best_tcp()].into_iter().find(is_whole);
    tcp.or(udp).unwrap_or(facts.rate())
}

fn evidence(facts: &Facts) -> String {
    let mut evidence = format!("TCP got {} with one stream", format_rate(facts.rate()));
    evidence.extend(facts.several.as_ref().map(|several| {
        format!(" and {} with {}", format_rate(several.rate.value), several.streams)
    }));
    evidence
        .extend(facts.ceiling.map(|(udp, _)| format!("; UDP got at most {}", format_rate(udp))));
    evidence.push('.');
    if let Some((idle, loaded)) = facts.rtt.zip(facts.one.loaded_rtt) {
        let (idle, loaded) = (format_time(idle), format_time(loaded));
        evidence += &format!(" The round trip is {idle} idle and {loaded} under load.");
    }
    let app =
        facts.application.as_ref().filter(|app| app.target != facts.target && !app.one.too_short);
    evidence.extend(
        app.map(|app| format!(" The application got {}.", format_rate(app.one.rate.value))),
    );
    evidence
}

/// One finding for one direction or for both.
pub(in crate::diagnosis) fn healthy(directions: &[Facts]) -> Draft {
    let first = &directions[0];
    let (rates, mut evidence) = match directions {
        [up, down] => (
            format!("{} up and {} down", format_rate(filled_at(up)), format_rate(filled_at(down))),
            format!("Up, {}\nDown, {}", evidence(up), evidence(down)),
        ),
        _ => (format_rate(filled_at(first)), evidence(first)),
    };
    if directions.iter().any(|facts| facts.fill == Fill::Sawtooth) {
        evidence += " TCP's bursts meet a full queue sooner than paced UDP does, which is normal.";
    }
    let is_filled = |role: &Role| directions.iter().all(|facts| facts.end(*role).fills_port);
    let advice = match [Role::Client, Role::Server].into_iter().find(is_filled) {
        _ if !first.target.scheme.is_peer() => {
            "Only a faster link or server would give more.".into()
        }
        Some(role) => format!("Nothing to fix. The {}'s own port is the limit.", role.name()),
        None => "Nothing to fix. Only a faster link would give more.".to_owned(),
    };
    let draft =
        Draft::new(first, Cause::LinkRate, format!("The path is full at {rates}"), evidence);
    if directions.len() > 1 { draft.both_ways() } else { draft }.advise(advice)
}
