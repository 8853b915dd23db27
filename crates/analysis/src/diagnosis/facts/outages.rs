//! Times in which the path passed nothing.

use super::path::{Path, met_outage};
use crate::{
    reading::UdpReading,
    stats::{mean, stddev},
};
use model::{UdpSample, diagnosis::Purpose};

/// A shorter run of losses is a full queue or a fade, and counts as loss.
const MIN_SECONDS: f64 = 0.04;
/// One of this length is believed without a second.
const MIN_SINGLE_SECONDS: f64 = 0.08;

#[derive(Debug, Clone, Copy, Default)]
pub struct Outages {
    /// Both are unknown where another program received.
    pub count: Option<usize>,
    pub longest: Option<f64>,
    /// The time lost, of the time in which light traffic was sent.
    pub seconds: f64,
    pub watched: f64,
}

/// The outages within one step.
pub(super) struct InStep {
    count: Option<usize>,
    longest: Option<f64>,
    pub lost: u64,
}

/// Random loss gives the streams unlike counts. An outage takes as many from each.
fn hit_streams_alike(step: &UdpReading) -> bool {
    let streams = step.flow.streams.iter().filter_map(|stream| stream.measure.udp.as_ref());
    let lost: Vec<_> = streams.filter_map(|udp| Some(udp.lost? as f64)).collect();
    let alike = |(mean, spread): (f64, f64)| mean >= 4.0 && spread * spread < 0.08 * mean;
    lost.len() >= 8 && step.loss() < 0.5 && mean(&lost).zip(stddev(&lost)).is_some_and(alike)
}

pub(super) fn in_step(step: &UdpReading) -> Option<InStep> {
    if step.stats.loss_bursts.is_none() {
        let is_long = step.loss() * step.seconds >= MIN_SECONDS;
        let whole = InStep { count: None, longest: None, lost: step.lost };
        return (is_long && hit_streams_alike(step)).then_some(whole);
    }
    let longest = step.longest_gap().filter(|seconds| *seconds >= MIN_SECONDS)?;
    let per_second = step.datagrams as f64 / step.seconds;
    // A gap shows when the next datagram comes, so its losses fall in one interval or two.
    let in_outage =
        |udp: UdpSample| udp.lost.filter(|n| *n as f64 >= 0.5 * MIN_SECONDS * per_second);
    let lost: Vec<_> = step.flow.intervals.iter().map(|one| one.udp.and_then(in_outage)).collect();
    let count = lost.split(Option::is_none).filter(|run| !run.is_empty()).count();
    // One that the test's end cut off is in no interval.
    let seen = step.flow.intervals.iter().filter_map(|one| one.udp?.lost).sum::<u64>();
    let at_end = in_outage(UdpSample { lost: step.lost.checked_sub(seen), ..Default::default() });
    Some(InStep {
        count: Some((count + usize::from(at_end.is_some())).max(1)),
        longest: Some(longest),
        lost: lost.into_iter().chain([at_end]).flatten().sum::<u64>().min(step.lost),
    })
}

/// A queue that is full, or a link whose rate has fallen, drops runs of datagrams too.
fn seen(path: &Path) -> Outages {
    let mut steps = [path.light(), path.udp(Purpose::NearCeiling)].concat();
    steps.retain(|step| step.lost < step.datagrams && step.rise().is_none_or(|rise| rise < 0.02));
    let mut all = Outages::default();
    for step in steps {
        all.watched += step.seconds;
        let Some(InStep { count, longest, lost }) = in_step(&step) else { continue };
        all.seconds += step.seconds * lost as f64 / step.datagrams as f64;
        all.count = all.count.into_iter().chain(count).reduce(usize::saturating_add);
        all.longest = all.longest.into_iter().chain(longest).reduce(f64::max);
    }
    all
}

pub(super) fn of(path: &Path) -> Option<Outages> {
    Some(seen(path)).filter(|all| all.count > Some(1) || all.seconds >= MIN_SINGLE_SECONDS)
}

/// Whether something looked like one, which more light traffic could confirm.
pub fn is_suspected(path: &Path) -> bool {
    // A stream that an outage stopped loses that time. One that waits behind a loss makes it up.
    let tcp = [Purpose::OneStream, Purpose::SeveralStreams].map(|kind| path.all_tcp(kind)).concat();
    let paused = tcp.iter().any(|tcp| {
        let inner = tcp.flow.intervals.iter().filter(|one| one.end < tcp.flow.total.seconds - 0.3);
        let rates: Vec<_> = inner.map(|one| one.bits_per_second / tcp.rate).collect();
        let is_lost = |at: usize| mean(&rates[at..rates.len().min(at + 7)]) < Some(0.8);
        (1..rates.len()).any(|at| rates[at - 1] > 0.8 && rates[at] < 0.45 && is_lost(at))
    });
    let overloads = [path.udp(Purpose::Ceiling), path.udp(Purpose::Sustained)].concat();
    seen(path).seconds > 0.0 || paused || overloads.iter().any(met_outage)
}
