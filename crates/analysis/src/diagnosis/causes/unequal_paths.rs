//! Among equal-cost paths, or the links of a bundle, some lose packets.

use crate::diagnosis::{
    Draft, Facts,
    draft::{percent, shell_word},
    facts::unequal::{DeadPorts, Unequal},
};
use model::{diagnosis::Cause, text::counted, units::format_time};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let (summary, evidence) = facts.dead_ports.map(dead).or(facts.unequal.map(lossy))?;
    let draft = Draft::new(facts, Cause::UnequalPaths, summary, evidence).unsettles_rate();
    Some(draft.min_weight(0.8).gain("Every connection as good as the best.").advise(format!(
        "'goodput trace {} --flows 16' shows the routes apart, though not the links of a bundle. \
         Have the error counters of each checked where they part.",
        shell_word(&facts.target.host)
    )))
}

fn dead(DeadPorts { failed, passed, seconds }: DeadPorts) -> (String, String) {
    let evidence = format!(
        "{passed} UDP tests passed, but in {} a pair of ports got no answer in {}. One of several \
         equal-cost paths that is down does that, and so does a firewall's limit on flows.",
        counted(failed as u64, "other"),
        format_time(seconds)
    );
    ("Some connections get nothing through".into(), evidence)
}

fn lossy(unequal: Unequal) -> (String, String) {
    let (bad, pairs) = (unequal.bad, unequal.pairs);
    let share = format!("{:.0}%", 100.0 * bad as f64 / pairs as f64);
    let summary = format!("About {share} of connections take a path that loses packets");
    let evidence = format!(
        "Of {pairs} pairs of ports, {bad} lost {} of light UDP and the rest {}. Routers choose \
         among equal-cost paths by the ports.",
        percent(unequal.bad_loss.value),
        percent(unequal.good_loss.value),
    );
    (summary, evidence)
}
