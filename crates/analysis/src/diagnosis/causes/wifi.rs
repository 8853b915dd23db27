//! A weak signal, or a radio that is the slowest link.

use crate::diagnosis::{Draft, Facts, facts::end::End, remedy::interface};
use model::{Wifi, diagnosis::Cause, units::format_rate};

/// Waiting for the air and acknowledging leave 50 to 70% of a radio's link rate; less when busy.
const FILLED_SHARE: f64 = 0.4;

pub(super) fn rule(facts: &Facts, end: &End) -> Option<Draft> {
    let wifi = end.link.as_ref()?.wifi?;
    let receiving = wifi.receive_bits_per_second.filter(|_| end.role == facts.receiver().role);
    let radio = receiving.or(wifi.bits_per_second).map(|rate| rate as f64);
    let filled = radio.is_some_and(|radio| facts.best_tcp() >= FILLED_SHARE * radio);
    let weak = wifi.signal_dbm.is_some_and(|signal| signal < Wifi::WEAK_DBM);
    let (summary, weight, advice) = match (weak, filled) {
        (true, _) => ("signal is weak", 0.97, "Move nearer to the access point, or add one."),
        (false, true) => {
            ("is the slowest link", 0.6, "A wider channel or a newer radio is faster.")
        }
        (false, false) => return None,
    };
    let figures = [
        wifi.signal_dbm
            .map(|dbm| format!("the signal is {dbm} dBm (weak below {})", Wifi::WEAK_DBM)),
        wifi.band().map(|band| format!("the band is {band}")),
        radio.map(|rate| {
            format!("the link rate is {}, of which about half is usable", format_rate(rate))
        }),
    ];
    let evidence = format!(
        "TCP got {}. On {}, {}.",
        format_rate(facts.best_tcp()),
        interface(end),
        figures.into_iter().flatten().collect::<Vec<_>>().join(", ")
    );
    let summary = format!("The {}'s Wi-Fi {summary}", end.name());
    let mut draft = Draft::new(facts, Cause::Wifi, summary, evidence)
        .both_ways()
        .unsettles_rate()
        .min_weight(weight)
        .gain("Whatever the rest of the path allows, which a test over a cable shows.")
        .advise(advice);
    if wifi.frequency_megahertz.is_some_and(|frequency| frequency < 3000) {
        draft = draft.advise("The 5 GHz band is faster and less crowded at short range.");
    }
    Some(draft.advise("A cable is best."))
}
