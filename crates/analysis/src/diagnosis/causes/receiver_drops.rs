//! Datagrams that crossed the network and then found no room in the receiver's socket.

use crate::diagnosis::{Draft, Path, draft::percent, path::is_dropped_by_receiver};
use model::{
    diagnosis::{Cause, Purpose},
    units::{format_count, format_rate, format_size},
};

pub(super) fn rule(path: &Path) -> Option<Draft> {
    const LARGE_BUFFER_BYTES: u64 = 8 << 20;
    let steps =
        [Purpose::Ceiling, Purpose::NearCeiling, Purpose::Loss].map(|p| path.udp(p)).concat();
    let dropping: Vec<_> = steps
        .iter()
        .filter(|step| {
            let share = step.dropped_by_receiver() as f64 / step.datagrams as f64;
            share > 0.01 || is_dropped_by_receiver(step)
        })
        .collect();
    let slowest = dropping.iter().min_by(|a, b| a.sent.total_cmp(&b.sent))?;
    // One stall proves little, and any host drops UDP far above the rate that TCP reaches.
    let repeated = dropping.len() >= 2 || slowest.lossy_intervals().is_some_and(|count| count >= 4);
    if !repeated || slowest.sent > 1.3 * path.best_tcp() {
        return None;
    }
    let (name, dropped) = (path.receiver().name(), slowest.dropped_by_receiver());
    let mut evidence = format!(
        "At {}, {} datagrams ({}) reached the {name} and were dropped at its socket.",
        format_rate(slowest.sent),
        format_count(dropped),
        percent(dropped as f64 / slowest.datagrams as f64),
    );
    let buffer = slowest.flow.receiver.buffer_bytes;
    evidence.extend(buffer.map(|bytes| format!(" Its buffer holds {}.", format_size(bytes))));
    let summary = format!("The {name} drops UDP that the network delivered");
    let draft = Draft::new(path, Cause::ReceiverDrops, summary, evidence)
        .secondary()
        .min_weight(0.2)
        .gain("UDP without that loss. TCP is not affected.");
    Some(if slowest.run.plan.window_bytes.is_some() {
        draft.advise("--window sets that buffer. Leave it out, or give at least 4M.")
    } else if buffer.is_some_and(|bytes| bytes >= LARGE_BUFFER_BYTES) {
        draft.advise(format!("The buffer is large, so the {name} reads too slowly: free its CPU."))
    } else {
        let command = format!("sysctl -w net.core.rmem_max={LARGE_BUFFER_BYTES}");
        draft.command(
            Some(path.receiver()),
            format!("Allow a larger buffer on the {name}"),
            command,
        )
    })
}
