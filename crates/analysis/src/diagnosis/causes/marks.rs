//! A router that changes the DSCP or clears the ECN bits.

use crate::diagnosis::{Draft, Facts};
use model::{
    diagnosis::Cause,
    units::{format_count, format_dscp},
};

pub(super) fn dscp(facts: &Facts) -> Option<Draft> {
    let dscp = facts.marks.dscp?;
    let [sent, arrived] = [dscp.sent, dscp.arrived].map(format_dscp);
    let [changed, all] = [dscp.changed, dscp.datagrams].map(format_count);
    let summary = format!("The path rewrites DSCP {sent} to {arrived}");
    let evidence = format!(
        "Of {all} datagrams that were sent as {sent}, {changed} arrived with another DSCP."
    );
    let draft = Draft::new(facts, Cause::DscpRewritten, summary, evidence);
    if dscp.sent == 0 {
        return Some(draft.note().advise("Nothing to fix, unless you mean to set a class."));
    }
    let draft =
        draft.gain("The class that was asked for, beyond the router that rewrites it.").advise(
            "Networks often reset it at their border. Have that port trust the DSCP, or agree on \
             the classes with who runs it.",
        );
    Some(draft.min_weight(0.26))
}

pub(super) fn ecn(facts: &Facts) -> Option<Draft> {
    let evidence = format!(
        "{} datagrams that were sent as ECN-capable all arrived without that mark.",
        format_count(facts.marks.ecn_cleared?)
    );
    let draft =
        Draft::new(facts, Cause::EcnCleared, "The path clears the ECN bits".into(), evidence);
    Some(draft.note().gain("Queues that signal congestion without loss, for ECN and L4S.").advise(
        "Look for a router or tunnel that rewrites the whole TOS byte in place of the DSCP alone.",
    ))
}
