//! Packets that others overtake.

use super::path::Path;
use crate::stats::Estimate;
use model::diagnosis::Purpose;

/// Hosts with several cores reorder a few packets by themselves.
const MIN_SHARE: f64 = 0.01;

#[derive(Debug, Clone, Copy)]
pub struct Reordering {
    pub share: Estimate,
    /// How late they come, where the receiver timed them.
    pub lateness: Option<f64>,
    /// Only TCP's sender saw it, and `share` is of the acknowledgements that showed it.
    pub from_tcp: bool,
}

pub(super) fn of(path: &Path) -> Option<Reordering> {
    // Only a datagram that is later than the gap to the next one is overtaken.
    let counts = path.full_sized().into_iter().filter_map(|step| {
        Some((step.stats.reordered? as f64, (step.datagrams - step.lost) as f64))
    });
    let udp = counts.reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    let tcp = || {
        let tests = [Purpose::OneStream, Purpose::SeveralStreams].map(|kind| path.all_tcp(kind));
        let counts = tests.concat().into_iter();
        let counts = counts
            .filter_map(|tcp| Some((tcp.stats()?.reorder_events? as f64, tcp.retransmits()?.1)));
        counts.reduce(|a, b| (a.0 + b.0, a.1 + b.1))
    };
    let (count, of) = udp.or_else(tcp)?;
    let share = Estimate::share(count, of).filter(|share| share.low >= MIN_SHARE)?;
    Some(Reordering { share, lateness: path.light_delay_spread(), from_tcp: udp.is_none() })
}
