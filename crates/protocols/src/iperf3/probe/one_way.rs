//! The queueing that a load adds each way, from exchanges that two unrelated clocks have timed.

use engine::MAX_CLOCK_DRIFT;
use model::{AddedDelay, Quantiles};

/// In seconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Exchange {
    /// When it began, on the client's clock.
    pub at: f64,
    pub round_trip: f64,
    /// The way up, plus however far the server's clock is ahead.
    pub up: Option<f64>,
}

/// When, the way up and the way down.
fn ways(exchanges: &[Exchange]) -> Vec<[f64; 3]> {
    exchanges.iter().filter_map(|one| Some([one.at, one.up?, one.round_trip - one.up?])).collect()
}

fn least(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.reduce(f64::min)
}

/// How much faster the server's clock runs. A way that the load leaves free shows it: its least delay
/// moves along a straight line from where it was before. A queue does not, and with both ways
/// queued the drift is unknown.
fn drift(before: &[[f64; 3]], loaded: &[[f64; 3]]) -> Option<f64> {
    const MAX_BEND_SECONDS: f64 = 0.001;
    let (since, (early, late)) = (before.last()?[0], loaded.split_at(loaded.len() / 2));
    let span = loaded.last()?[0] - since;
    let line = |(way, sign): (usize, f64)| {
        let empty = least(before.iter().map(|one| one[way]))?;
        let slope =
            |part: &[[f64; 3]]| least(part.iter().map(|one| (one[way] - empty) / (one[0] - since)));
        let (first, second) = (slope(&early[early.len() / 2..])?, slope(&late[late.len() / 2..])?);
        Some(((first - second).abs() * span, sign * second))
    };
    let lines = [(1, 1.0), (2, -1.0)].into_iter().filter_map(line);
    let (bend, drift) = lines.min_by(|one, other| one.0.total_cmp(&other.0))?;
    (bend <= MAX_BEND_SECONDS && drift.abs() <= MAX_CLOCK_DRIFT).then_some(drift)
}

pub(super) fn added_delay(before: &[Exchange], loaded: &[Exchange]) -> Option<AddedDelay> {
    let (before, loaded) = (ways(before), ways(loaded));
    let drift = drift(&before, &loaded).unwrap_or(0.0);
    let added = |way: usize, drift: f64| {
        let median =
            |all: &[[f64; 3]]| Quantiles::of(all.iter().map(|one| one[way] - drift * one[0]));
        Some((median(&loaded)?.median_seconds - median(&before)?.median_seconds).max(0.0))
    };
    Some(AddedDelay { up_seconds: added(1, drift)?, down_seconds: added(2, -drift)? })
}

#[cfg(test)]
#[test]
fn the_clocks_offset_and_drift_are_not_queueing() {
    for (up, down, seconds) in
        [(0.3, 0.0, 3600.0), (0.0, 0.02, 3600.0), (0.0, 0.0, 60.0), (0.1, 0.04, 2.0)]
    {
        for drift in [0.0, 60e-6, -90e-6] {
            let exchange = |at: f64, up: f64, down: f64| Exchange {
                at,
                round_trip: 0.02 + up + down,
                up: Some(7200.0 + drift * at + 0.015 + up),
            };
            let before = Vec::from_iter((0..5).map(|n| exchange(0.02 * f64::from(n), 0.0, 0.0)));
            let loaded = Vec::from_iter(
                (1..100).map(|n| exchange(0.1 + seconds * f64::from(n) / 100.0, up, down)),
            );
            let added = added_delay(&before, &loaded).unwrap();
            let error = (added.up_seconds - up).abs().max((added.down_seconds - down).abs());
            assert!(error < 2e-4, "{added:?} for {up}, {down} at a drift of {drift}");
        }
    }
}
