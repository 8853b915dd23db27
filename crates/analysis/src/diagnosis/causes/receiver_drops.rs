//! Datagrams that crossed the network and then found no room in the receiver's socket.

use crate::diagnosis::{Draft, Facts, draft::percent, remedy::Fix};
use model::{
    diagnosis::Cause,
    units::{format_count, format_rate, format_size},
};

const LARGE_BUFFER_BYTES: u64 = 8 << 20;

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let (drops, name) = (facts.receiver_drops?, facts.receiver().name());
    let mut evidence = format!(
        "At {}, {} datagrams ({}) reached the {name} and were dropped at its socket.",
        format_rate(drops.sent),
        format_count(drops.dropped),
        percent(drops.share),
    );
    evidence.extend(
        drops.buffer_bytes.map(|bytes| format!(" Its buffer holds {}.", format_size(bytes))),
    );
    let summary = format!("The {name} drops UDP that the network delivered");
    let draft = Draft::new(facts, Cause::ReceiverDrops, summary, evidence)
        .min_weight(0.2)
        .gain("UDP without that loss. TCP is not affected.");
    Some(if facts.fixed_window {
        draft.advise("--window sets that buffer. Leave it out, or give at least 4M.")
    } else if drops.buffer_bytes.is_some_and(|bytes| bytes >= LARGE_BUFFER_BYTES) {
        draft.advise(format!("The buffer is large, so the {name} reads too slowly: free its CPU."))
    } else {
        let what = format!("Allow a larger buffer on the {name}");
        draft.fix(facts.receiver(), what, Fix::UdpBuffer(LARGE_BUFFER_BYTES))
    })
}
