//! Whether the path has one rate.
//!
//! While UDP overloads a path, what arrives is the path's rate at that moment, whatever TCP would
//! make of it. So where tests disagree, some seconds of overload decide.

use super::path::{
    Path, is_congested, is_cpu_starved, is_dropped_by_receiver, is_sender_limited, met_outage,
};
use crate::{
    reading::{TcpReading, UdpReading, lead_bytes},
    stats::{Estimate, median},
};
use model::{Flow, diagnosis::Purpose};

/// A rate that stays above this share of its highest is steady.
const STEADY_SHARE: f64 = 0.75;
/// A bucket that holds less than this at the sustained rate is any shaper's or policer's.
const MIN_ALLOWANCE_SECONDS: f64 = 2.0;
/// As many tests, where another program receives and each gives one figure.
pub const SUSTAINED_SECONDS: usize = 5;

#[derive(Debug, Clone, Copy)]
pub enum Variation {
    /// It moved between these, within one test or only from one to the next. `may_be_higher` if
    /// no test offered more than `high`.
    Varying { low: f64, high: f64, within_test: bool, may_be_higher: bool },
    /// `bytes` beyond the sustained rate pass at up to `peak`. `refills` if that was seen too.
    Allowance { peak: f64, sustained: f64, bytes: f64, refills: bool },
}

/// Whether the hosts, and not the path, set what arrived.
fn is_spoilt(step: &UdpReading) -> bool {
    let busy = step.flow.sender.busiest_thread_percent.is_some_and(|percent| percent >= 70);
    is_cpu_starved(step) || (is_sender_limited(step) && busy) || is_dropped_by_receiver(step)
}

fn sustained<'a>(path: &Path<'a>) -> Vec<UdpReading<'a>> {
    path.udp(Purpose::Sustained).into_iter().filter(|step| !is_spoilt(step)).collect()
}

pub fn is_measured(path: &Path) -> bool {
    sustained(path).iter().map(|step| step.seconds).sum::<f64>() > SUSTAINED_SECONDS as f64 - 1.5
}

/// The tests on one pair of ports, since a limit on each flow gives each a bucket of its own.
fn single_flows<'a>(path: &Path<'a>) -> Vec<&'a Flow> {
    let tcp = path.all_tcp(Purpose::OneStream).into_iter().map(|tcp| tcp.flow);
    tcp.chain(path.full_sized().into_iter().map(|step| step.flow)).collect()
}

/// The furthest that any of them got ahead of `rate`, in seconds at that rate.
fn lead_seconds<'a>(flows: impl IntoIterator<Item = &'a Flow>, rate: f64) -> f64 {
    flows.into_iter().map(|flow| 8.0 * lead_bytes(flow, rate) / rate).fold(0.0, f64::max)
}

/// The most that one flow was seen to deliver for a while.
pub fn highest(path: &Path) -> f64 {
    let opening = |tcp: &TcpReading| {
        let rates = Vec::from_iter(tcp.flow.intervals.iter().map(|one| one.bits_per_second));
        rates.windows(3).filter_map(median).fold(tcp.rate, f64::max)
    };
    let udp = path.full_sized().into_iter().flat_map(|step| step.levels());
    path.all_tcp(Purpose::OneStream).iter().map(opening).chain(udp).fold(0.0, f64::max)
}

/// The smallest bucket that would have let all the tests through.
fn bucket_bytes(path: &Path, rate: f64) -> f64 {
    let (mut spent, mut most) = (0.0, 0.0);
    for experiment in path.experiments() {
        let flow = experiment.run.flow(path.direction);
        most = f64::max(most, spent + flow.map_or(0.0, |flow| lead_bytes(flow, rate)));
        let bits = flow.map_or(0.0, |flow| flow.total.bits_per_second * flow.total.seconds);
        spent = (spent + (bits - rate * experiment.elapsed_seconds) / 8.0).max(0.0);
    }
    most
}

fn allowance(path: &Path, sustained: f64, refills: bool) -> Variation {
    let (peak, bytes) = (highest(path), bucket_bytes(path, sustained));
    Variation::Allowance { peak, sustained, bytes, refills }
}

/// One stream again, after the overload.
pub fn repeated<'a>(path: &Path<'a>) -> Option<TcpReading<'a>> {
    let mut own = path.experiments().iter().rev().filter(|e| e.direction == path.direction);
    let kinds = [Purpose::OneStream, Purpose::SeveralStreams, Purpose::Sustained];
    let last = own.find(|experiment| kinds.contains(&experiment.purpose))?;
    (last.purpose == Purpose::OneStream && path.several.is_some()).then_some(path.one)
}

pub(super) fn of(path: &Path) -> Option<Variation> {
    if !is_measured(path) {
        return from_tcp(path);
    }
    let steps = sustained(path);
    let levels: Vec<_> = steps.iter().flat_map(UdpReading::levels).collect();
    let rate = median(&levels[levels.len() * 2 / 3..]).filter(|rate| *rate > 0.0)?;
    // What came before may be a bucket emptying, or other people's TCP giving way.
    let fall = |levels: &[f64]| levels.iter().position(|level| *level < 1.15 * rate);
    let after_fall = |levels: &[f64]| Some(levels[fall(levels)?.max(levels.len() / 5)..].to_vec());
    let settled = match path.has_delays() {
        // Between two long tests a bucket refills.
        true => steps.iter().filter_map(|step| after_fall(&step.levels())).flatten().collect(),
        false => after_fall(&levels)?,
    };
    let (fallen, settled) = (fall(&levels)?, Estimate::within(rate, &settled));
    let (low, high) = (Estimate::within(rate, &levels).low, highest(path));
    let offered = steps.iter().map(|step| step.sent).fold(0.0, f64::max);
    let varying = |low, high, within_test| {
        Some(Variation::Varying { low, high, within_test, may_be_higher: high > 0.95 * offered })
    };
    if settled.steadiness() < STEADY_SHARE {
        return varying(low, Estimate::within(rate, &levels).high, true);
    }
    let refilled = lead_seconds(steps.iter().map(|step| step.flow), rate);
    let was_faster = lead_seconds(single_flows(path), rate) >= MIN_ALLOWANCE_SECONDS;
    match repeated(path).filter(|tcp| tcp.rate > 1.25 * rate) {
        // With UDP at one rate and TCP at another, the two are treated apart.
        Some(_) if refilled < 1.5 && outdone(path, refilled).is_none() => None,
        Some(_) => varying(low, high, fallen > 0),
        None if was_faster && refilled >= 0.5 => {
            // Between several short tests the bucket refills, so the pauses count too.
            let last = path.tried(Purpose::Sustained).next_back().zip(steps.last());
            let with_pause = last.filter(|(_, step)| step.queue().is_none());
            let with_pause =
                with_pause.map(|(test, step)| rate * step.seconds / test.elapsed_seconds);
            Some(allowance(path, with_pause.unwrap_or(rate), true))
        }
        None if was_faster => varying(low, high, false),
        None if may_outlast(path) => None,
        None => outdone(path, refilled).and_then(|(low, high)| varying(low, high, false)),
    }
}

/// Whether the overload stayed above what an earlier test got, or fell only near its end, as it
/// would until an allowance that had refilled was spent.
pub fn may_outlast(path: &Path) -> bool {
    let steps = sustained(path);
    let levels = Vec::from_iter(steps.iter().flat_map(UdpReading::levels));
    let (early, late) = levels.split_at(levels.len() * 3 / 5);
    let least = |levels: &[f64]| levels.iter().copied().reduce(f64::min);
    let lowest = [lowest_saturated(path), least(late)].into_iter().flatten().reduce(f64::min);
    let was_slower = lowest.zip(least(early)).is_some_and(|(low, high)| low < STEADY_SHARE * high);
    let seconds: f64 = steps.iter().map(|step| step.seconds).sum();
    is_measured(path) && seconds < 1.5 * SUSTAINED_SECONDS as f64 && was_slower
}

/// The least that arrived in a short step while it overloaded the path.
fn lowest_saturated(path: &Path) -> Option<f64> {
    let steps = path.udp(Purpose::Ceiling).into_iter().chain(path.near_ceiling());
    let short = steps.filter(|step| !is_spoilt(step) && !met_outage(step));
    let lows = short
        .flat_map(|step| step.levels().into_iter().filter(move |rate| *rate < 0.8 * step.sent));
    lows.reduce(f64::min)
}

/// Two steps of which the one that was overloaded harder delivered far less. Beside other traffic
/// it would deliver more. A bucket lets a short step through, so none of those counts.
fn outdone(path: &Path, bucket_seconds: f64) -> Option<(f64, f64)> {
    let mut steps = path.full_sized();
    steps.retain(|step| !is_spoilt(step) && step.plateau > 0.0);
    steps.retain(|step| bucket_seconds < 0.3 || step.seconds > 3.0);
    let overload = |step: &UdpReading| step.sent / step.plateau;
    let pairs = steps.iter().flat_map(|slow| steps.iter().map(move |fast| (slow, fast)));
    let pairs = pairs.filter(|(slow, fast)| {
        slow.plateau < 0.7 * fast.plateau && overload(slow) > overload(fast).max(1.3)
    });
    let rates = pairs.map(|(slow, fast)| (slow.plateau, fast.plateau));
    rates.min_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)))
}

/// Without UDP: a first stream far ahead of two later tests that agree.
fn from_tcp(path: &Path) -> Option<Variation> {
    let (last, several) = (repeated(path)?, path.several?);
    let agree = (last.rate / several.rate - 1.0).abs() < 0.1 && last.rate > 0.0;
    let is_steady = last.rate_range().steadiness() > STEADY_SHARE;
    let was_faster = lead_seconds(single_flows(path), last.rate) >= MIN_ALLOWANCE_SECONDS;
    (agree && is_steady && was_faster).then(|| allowance(path, last.rate, false))
}

/// The lowest and highest of rates that one steady path would have made alike.
pub(super) fn disagreement(path: &Path) -> Option<(f64, f64)> {
    let Some(ceiling) = path.ceiling else { return among_tcp(path) };
    let best = path.best_tcp();
    if best > 1.3 * ceiling.plateau {
        return Some((ceiling.plateau, best));
    }
    // More streams may well get more, but not less.
    if let Some(several) = path.several.filter(|several| several.rate < 0.6 * path.one.rate) {
        return Some((several.rate, path.one.rate));
    }
    if is_measured(path) {
        let levels = sustained(path).into_iter().flat_map(|step| step.levels());
        let low = levels.chain(lowest_saturated(path)).reduce(f64::min);
        return low.filter(|_| may_outlast(path)).map(|low| (low, ceiling.plateau));
    }
    // Random loss thins every step a little, so only what is well short shows the path's rate.
    let mut steps = path.full_sized();
    steps.retain(|step| !is_spoilt(step) && step.plateau < 0.85 * step.sent);
    let levels: Vec<_> = steps.iter().flat_map(UdpReading::levels).collect();
    let overloads = Estimate::within(ceiling.plateau, &levels);
    let was_faster = lead_seconds(single_flows(path), ceiling.plateau) > 1.2;
    if was_faster {
        return Some((overloads.low, highest(path)));
    }
    (overloads.steadiness() < 0.85).then_some((overloads.low, overloads.high))
}

fn among_tcp(path: &Path) -> Option<(f64, f64)> {
    let ranges = |purpose| path.all_tcp(purpose).into_iter().map(|tcp| tcp.rate_range());
    let one = ranges(Purpose::OneStream).filter(|range| range.value > 0.0);
    let several = path.several.map(|tcp| tcp.rate_range());
    let lows = one.clone().chain(several).map(|range| range.low);
    let (low, high) = (lows.reduce(f64::min)?, one.map(|range| range.high).reduce(f64::max)?);
    let apart = Some((low, high)).filter(|_| low < 0.6 * high);
    let unsteady = several.filter(|range| range.steadiness() < 0.6);
    // It asked for half of what one stream had got.
    let gentle = path.tcp(Purpose::GentleStream).map(|tcp| tcp.rate_range().low);
    let fell_short = gentle.filter(|rate| *rate < 0.3 * path.one.rate);
    apart.or(unsteady.map(|range| (range.low, range.high))).or(fell_short.map(|low| (low, high)))
}

/// Whether something other than a change of rate could account for it, so that it is no
/// disagreement, but only an overload would show which.
pub fn is_suspected(path: &Path) -> bool {
    let dipped = |tcp: TcpReading| {
        path.ceiling.is_some_and(|udp| tcp.rate_range().low < STEADY_SHARE * udp.plateau)
    };
    path.near_ceiling().iter().any(is_congested)
        || path.several.into_iter().chain([path.one]).any(dipped)
}
