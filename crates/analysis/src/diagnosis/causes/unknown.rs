//! Evidence that no cause accounts for: say what was seen, and what would decide.

use crate::diagnosis::{
    Draft, Facts,
    draft::{Symptom, again, percent, shell_word},
};
use model::{
    Role,
    diagnosis::Cause,
    units::{format_rate, format_time},
};

pub(super) fn finding(facts: &Facts, open: &[Symptom]) -> Draft {
    let mut evidence = format!("One TCP stream got {}.", format_rate(facts.rate()));
    let most = facts.ceiling.map_or(facts.best_tcp(), |(udp, _)| udp);
    evidence.extend(facts.reachable().map(|_| format!(" The path carried {}.", format_rate(most))));
    evidence.extend(
        (facts.one.retransmit_share)
            .map(|share| format!(" It retransmitted {} of its packets.", percent(share))),
    );
    let apart = facts.disagreement.filter(|_| open.contains(&Symptom::Disagreement));
    let spikes = facts.delay_spikes.map(format_time);
    let summary = match apart {
        Some((low, high)) => {
            format!(
                "The rate was between {} and {}, and no cause was found",
                format_rate(low),
                format_rate(high)
            )
        }
        None => match spikes {
            Some(time) => {
                format!("Even light traffic is held up by {time} at times, and no cause was found")
            }
            None => "No cause was found for this rate".to_owned(),
        },
    };
    let advice = match facts.delay_spikes {
        Some(_) => format!(
            "A radio that scans or retries does that, and so do bursts of other traffic. 'goodput \
             watch {}' shows when.",
            shell_word(&facts.target.to_string())
        ),
        None => advice(facts, apart.is_some()),
    };
    Draft::new(facts, Cause::Unknown, summary, evidence).min_weight(0.02).advise(advice)
}

fn advice(facts: &Facts, is_unsteady: bool) -> String {
    if facts.one.stalled {
        "It connected, but no data came in packets of any size. Look for a firewall or a proxy that \
         holds the data back."
            .into()
    } else if facts.one.too_short {
        "The file ended too soon to show a rate. Name a larger one.".into()
    } else if facts.several.is_none() {
        "One test cannot tell the path from the devices at its ends. A faster device on the same \
         link can, and so can 'goodput diagnose'."
            .into()
    } else if !facts.target.scheme.is_peer() {
        "A limit in the server, a small window and packet loss look alike from here. Run 'goodput \
         serve' on that host and diagnose it with --app: that tells them apart."
            .into()
    } else if is_unsteady && facts.ceiling.is_none() {
        "With UDP, an overload would show whether the path's own rate moves.".into()
    } else if !facts.end(Role::Server).is_goodput {
        "With goodput as the server, both ends' counters would decide.".into()
    } else if is_unsteady {
        format!("'{}' shows how the rate moves over a minute.", again(facts, "test", "--time 60"))
    } else {
        let paced =
            format!("--fq-rate {}k", (0.9 * facts.max_rate.unwrap_or(facts.rate()) / 1e3) as u64);
        format!(
            "If '{}' reaches that rate, TCP's bursts overflow a short queue. If not, diagnose with \
             --time 15, in case TCP only needs longer.",
            again(facts, "test", &paced)
        )
    }
}
