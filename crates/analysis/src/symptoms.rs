//! Warnings that a test's own figures show trouble on the path. `diagnosis` finds the cause.

use crate::{
    reading::{Burst, by_second},
    stats::median,
};
use model::{
    Basis, Direction, Flow, Interval, Latency, Metric, Run,
    text::counted,
    units::{format_dscp, format_percent, format_rate, format_size, format_time},
};

pub const CODES: [&str; 7] = [
    "already-congested",
    "latency-growth",
    "rate-collapse",
    "behind-schedule",
    "latency-sparse",
    "burst-allowance",
    "dscp-rewritten",
];

const GROWTH_FACTOR: f64 = 10.0;
/// On a LAN, any queue is ten round trips. One shorter than this harms nothing.
const MIN_GROWTH_SECONDS: f64 = 0.03;
/// A rate has collapsed if it stays under this share of what it was, for this long.
const COLLAPSE_SHARE: f64 = 0.4;
const MIN_COLLAPSE_SECONDS: f64 = 0.9;
/// A slower stream comes in lumps of this size, so that an interval's rate says little.
const MIN_INTERVAL_BYTES: f64 = 6000.0;
const MIN_TRANSACTIONS_PER_SECOND: f64 = 5.0;

pub fn add_warnings(run: &mut Run) {
    let [congested, growth, collapse, behind, sparse, burst, dscp] = CODES;
    let advice = |direction: Direction| match run.target.scheme.is_peer() {
        true => {
            format!("to find out why, run 'goodput diagnose {} --{}'", run.target, direction.name())
        }
        false => "'goodput diagnose' finds out why, against a test server on that path".into(),
    };
    let mut found = Vec::new();
    for (direction, flow) in run.flows() {
        let about = |words| format!("{}: {words}; {}", direction.name(), advice(direction));
        found.extend(already_congested(flow).map(|words| (congested, words)));
        found.extend(latency_growth(run, direction, flow).map(|words| (growth, about(words))));
        let fall = burst_allowance(run, flow).map(|words| (burst, words));
        let fall = fall.or_else(|| Some((collapse, rate_collapse(run, &flow.intervals)?)));
        found.extend(fall.map(|(code, words)| (code, about(words))));
        found.extend(
            rewritten_dscp(run, flow).map(|words| (dscp, format!("{}: {words}", direction.name()))),
        );
        found.extend(sparse_latency(flow).map(|words| (sparse, words)));
    }
    // Beside a load, its own figures say what it did.
    if let Some(all) = run.transactions.as_ref().filter(|_| run.plan.load.is_none()) {
        let about =
            |words| format!("{words}; to find out why, run 'goodput diagnose {}'", run.target);
        let grown = all.min_seconds.and_then(|least| worst_second(&all.intervals, least));
        found.extend(grown.map(|words| (growth, about(words))));
        found.extend(rate_collapse(run, &all.intervals).map(|words| (collapse, about(words))));
    }
    found.extend(behind_schedule(run).map(|words| (behind, words)));
    found.into_iter().for_each(|(code, words)| run.warn(code, words));
}

fn already_congested(flow: &Flow) -> Option<String> {
    let latency = flow.latency?;
    let [before, least] =
        [latency.congested?.median_seconds, latency.min_seconds()?].map(format_time);
    Some(format!(
        "the path was not idle: its round trip was {before} before the test, and {least} at best. \
         Other traffic was queueing, or the delay varies by itself"
    ))
}

fn sparse_latency(flow: &Flow) -> Option<String> {
    let percent = 100.0 * flow.latency.filter(Latency::is_sparse)?.coverage?;
    Some(format!(
        "the round trip under load is of only {percent:.0}% of the test: in the rest no probe was answered"
    ))
}

fn rewritten_dscp(run: &Run, flow: &Flow) -> Option<String> {
    let sent = run.plan.tos.map(|tos| tos >> 2).filter(|dscp| *dscp != 0)?;
    let marks = flow.total.udp.as_ref()?.marks?;
    let arrived = format_dscp(marks.changed_to?);
    let share = format_percent(100.0 * marks.dscp_changed as f64 / marks.datagrams.max(1) as f64);
    Some(format!(
        "{share} of the datagrams arrived with DSCP {arrived} and not {}: the path rewrites it, or \
         the sender did not set it",
        format_dscp(sent)
    ))
}

/// The last streams of an amount end one by one, which looks the same.
fn burst_allowance(run: &Run, flow: &Flow) -> Option<String> {
    let burst = Burst::of(flow).filter(|_| run.plan.time.is_some() || run.plan.streams == 1)?;
    (burst.seconds_won() >= 1.5 && burst.sustained >= 8.0 * MIN_INTERVAL_BYTES).then(|| {
        format!(
            "the first {} came at up to {} and the rest at a steady {}, as after a burst \
             allowance, so the mean overstates what a long transfer gets",
            format_size(burst.bytes as u64),
            format_rate(burst.peak),
            format_rate(burst.sustained)
        )
    })
}

fn has_grown(before: f64, seconds: f64) -> bool {
    seconds >= (GROWTH_FACTOR * before).max(before + MIN_GROWTH_SECONDS)
}

fn growth(before: f64, seconds: f64) -> String {
    format!("the round trip grew from {} to {}", format_time(before), format_time(seconds))
}

fn worst_second(intervals: &[Interval], before: f64) -> Option<String> {
    let timed = by_second(intervals)
        .into_iter()
        .filter_map(|one| Some((one.latency?.median_seconds, one.start)));
    let (worst, at) = timed.max_by(|one, other| one.0.total_cmp(&other.0))?;
    has_grown(before, worst).then(|| format!("{} at {at:.0} s", growth(before, worst)))
}

/// In the whole test or, where trouble came partway, in its worst second.
fn latency_growth(run: &Run, direction: Direction, flow: &Flow) -> Option<String> {
    let latency = flow.latency?;
    let before = latency.before()?.median_seconds;
    // Both directions of a duplex test have the one round trip, which is said where it is queued.
    let is_duplex = run.plan.load.unwrap_or(run.plan.direction) == model::Directions::Duplex;
    let queues_up = latency.added.is_none_or(|added| added.up_seconds >= added.down_seconds);
    if is_duplex && queues_up != (direction == Direction::Up) {
        return None;
    }
    let transactions = run.transactions.as_ref().and_then(|all| all.median_seconds);
    let loaded = latency
        .loaded
        .map(|loaded| loaded.median_seconds)
        .filter(|median| has_grown(before, *median));
    if let Some(loaded) = loaded {
        // The headline is theirs, and this is not to be a second one.
        return Some(match transactions {
            Some(_) => {
                format!("the load made the path's round trip {:.0} times as long", loaded / before)
            }
            None => format!("{} under load", growth(before, loaded)),
        });
    }
    worst_second(&flow.intervals, before)
}

/// The first stretch whose rate is far below that of all the time before it.
fn rate_collapse(run: &Run, intervals: &[Interval]) -> Option<String> {
    let mut seconds = by_second(intervals);
    // A sender's own count is its buffer filling, and what comes after the time is only a tail.
    let planned = run.plan.time.map_or(f64::INFINITY, |time| time.as_secs_f64());
    seconds.retain(|one| one.basis != Basis::Sender && one.start + MIN_COLLAPSE_SECONDS <= planned);
    let rates = Vec::from_iter(
        seconds.iter().map(|one| one.transactions_per_second().unwrap_or(one.bits_per_second)),
    );
    let lump_bytes = MIN_INTERVAL_BYTES.max(3.0 * f64::from(run.plan.length_bytes.unwrap_or(0)));
    let (metric, min_rate) = match seconds.first()?.transactions {
        Some(_) => (Metric::Transactions, MIN_TRANSACTIONS_PER_SECOND),
        None => (Metric::Rate, 8.0 * lump_bytes),
    };
    // A short past is enough to judge by, and keeps a long test from taking its square.
    let earlier =
        |at: usize| median(&rates[at.saturating_sub(10)..at]).filter(|rate| *rate >= min_rate);
    let (from, before) = (1..rates.len()).find_map(|at| {
        Some((at, earlier(at).filter(|before| rates[at] < COLLAPSE_SHARE * before)?))
    })?;
    let length = rates[from..].iter().take_while(|rate| **rate < COLLAPSE_SHARE * before).count();
    let is_to_end = from + length == rates.len();
    // The last streams of an amount end one by one, which `idle-tail` is about.
    if is_to_end && run.plan.time.is_none() && run.plan.streams > 1 && length < 3 {
        return None;
    }
    let after = metric.format(median(&rates[from..from + length])?);
    let (start, end) = (seconds[from].start, seconds[from + length - 1].end);
    let when = match is_to_end {
        true => format!("from {start:.0} s on"),
        false => format!("between {start:.0} and {end:.0} s"),
    };
    Some(format!(
        "the rate fell from {} to {after} {when}, which the mean hides",
        metric.format(before)
    ))
}

/// A schedule that is not kept up with makes each request wait behind all the earlier ones.
fn behind_schedule(run: &Run) -> Option<String> {
    let (asked, all) = (run.plan.per_second?, run.transactions.as_ref()?);
    let lost = all.lost.filter(|_| !run.plan.is_udp()).unwrap_or(0);
    let due = (all.count + all.lost?) as f64;
    // A load's queue delays the last responses too, and datagrams that are lost do not wait.
    let kept_up = if run.plan.load.is_some() { 0.9 } else { 0.97 };
    let is_late = due + 1.0 < kept_up * asked * all.seconds
        && (!run.plan.is_udp() || all.loss_percent()? < 3.0);
    (is_late || (lost > 0 && !run.cut_short)).then(|| {
        let left =
            (lost > 0).then(|| format!(", with {} left unanswered", counted(lost, "request")));
        format!(
            "{:.0} of the {asked} requests a second were answered{}, so the times include the wait \
             behind earlier ones",
            all.per_second,
            left.unwrap_or_default()
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{LatencySource, Quantiles, Request, Role};

    fn warnings(megabits: &[f64], before_ms: f64, loaded_ms: f64) -> Vec<String> {
        let request = Request::new("nas".parse().unwrap(), Default::default());
        let mut run =
            Run::new(String::new(), Default::default(), Role::Client, String::new(), &request);
        let second = |(n, rate): (usize, &f64)| {
            Interval::new(n as f64, n as f64 + 1.0, (rate * 125e3) as u64, Basis::Receiver)
        };
        let [before, loaded] = [before_ms, loaded_ms].map(|ms| Quantiles::of([ms / 1e3]));
        run.up = Some(Flow {
            intervals: megabits.iter().enumerate().map(second).collect(),
            latency: Some(Latency::new(LatencySource::Probe, before, loaded)),
            total: model::Measure { seconds: megabits.len() as f64, ..Default::default() },
            ..Flow::default()
        });
        add_warnings(&mut run);
        run.warnings.into_iter().map(|warning| warning.message).collect()
    }

    #[test]
    fn slow_start_a_sawtooth_and_a_short_queue_are_no_symptoms() {
        assert_eq!(warnings(&[5.0, 60.0, 95.0, 70.0, 95.0, 50.0], 0.1, 20.0), [""; 0]);
        assert_eq!(warnings(&[0.01, 0.0, 0.02, 0.0], 50.0, 400.0), [""; 0]);
    }

    #[test]
    fn a_collapse_and_a_tenfold_round_trip_point_to_diagnose() {
        for (rates, loaded_ms, words) in [
            (&[95.0, 95.0, 15.0, 5.0][..], 20.0, "from 95.0 Mbit/s to 10.0 Mbit/s from 2 s on"),
            (&[95.0, 95.0, 10.0, 10.0], 20.0, "95.0 Mbit/s and the rest at a steady 10.0 Mbit/s"),
            (&[95.0, 95.0, 0.0, 0.0, 95.0], 20.0, "to 0 bit/s between 2 and 4 s"),
            (&[95.0, 95.0], 333.0, "grew from 20.0 ms to 333 ms under load"),
        ] {
            let said = warnings(rates, 20.0, loaded_ms);
            assert!(said.len() == 1 && said[0].contains(words), "{said:?}");
            assert!(said[0].contains("'goodput diagnose iperf3://nas --up'"), "{said:?}");
        }
    }
}
