//! The path is full and nothing is wrong. This is asked only once no fault explains the rate.

use super::{application, local_link};
use crate::{
    diagnosis::{Draft, Path},
    reading::TcpReading,
};
use model::{
    Role,
    diagnosis::{Cause, Purpose},
    units::{format_rate, format_time},
};

/// TCP halves its rate at a loss, so behind a short queue it averages about three quarters.
const SAWTOOTH_UTILISATION: f64 = 0.65;

pub(super) fn rule(path: &Path) -> Option<Draft> {
    let (one, max_rate) = (path.one.rate, path.max_rate().unwrap_or(path.one.rate));
    let backed_off = path.one.retransmit_share().is_some_and(|share| share > 0.0);
    let sawtooth = path.has_gap()
        && path.ceiling.is_some()
        && path.best_tcp() >= SAWTOOTH_UTILISATION * max_rate
        && (backed_off || one >= SAWTOOTH_UTILISATION * max_rate)
        && one >= 0.4 * max_rate;
    let busy =
        |several: TcpReading| [Role::Client, Role::Server].iter().any(|r| several.is_busy(*r));
    let level = path.several.is_some_and(|several| !busy(several)) && !path.has_gap();
    if path.one.stalled() || application::is_too_short(&path.one) {
        return None;
    }
    if !(path.is_full() || sawtooth || level) {
        return None;
    }
    let mut evidence = format!("One TCP stream got {}", format_rate(one));
    evidence.extend(path.several.map(|several| {
        format!(" and {} got {}", several.run.plan.streams, format_rate(several.rate))
    }));
    evidence
        .extend(path.ceiling.map(|udp| format!("; UDP got at most {}", format_rate(udp.plateau))));
    evidence.push('.');
    if let Some((idle, loaded)) = path.rtt.zip(path.one.loaded_rtt()) {
        let (idle, loaded) = (format_time(idle), format_time(loaded));
        evidence += &format!(" The round trip is {idle} idle and {loaded} under load.");
    }
    if sawtooth {
        evidence += " TCP's bursts meet a full queue sooner than paced UDP does, which is normal.";
    }
    if let Some(app) = path.tcp(Purpose::Application).filter(|app| !application::is_too_short(app))
    {
        evidence += &format!(" The application got {}.", format_rate(app.rate));
    }
    let port = [Role::Client, Role::Server].into_iter().find(|r| local_link::is_filled(path, *r));
    let advice = match port {
        _ if !path.one.run.target.scheme.is_peer() => {
            "More connections gain nothing, so only a faster link or server will.".into()
        }
        Some(role) => format!("Nothing to fix. The {}'s own port is the limit.", role.name()),
        None => "Nothing to fix. Only a faster link would give more.".to_owned(),
    };
    let summary = format!("The path is full at {}", format_rate(max_rate.max(one)));
    Some(Draft::new(path, Cause::LinkRate, summary, evidence).advise(advice))
}
