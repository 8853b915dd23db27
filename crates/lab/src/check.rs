//! Comparing figures, and waiting for a condition instead of sleeping.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

/// How long to wait for something that should happen at once. Long, for loaded machines.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Asserts that `actual` is within `share` of `expected`: 0.05 allows 5% either way.
#[track_caller]
pub fn assert_near(actual: f64, expected: f64, share: f64) {
    assert!(
        (actual - expected).abs() <= share * expected.abs(),
        "{actual} is not within {}% of {expected}",
        share * 100.0
    );
}

/// Asks `probe` until it gives a value or `limit` has passed.
pub(crate) fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let expired = start.elapsed() >= limit;
        match probe() {
            None if !expired => {}
            outcome => return outcome,
        }
        // Quick at first, then rare enough not to disturb a measurement.
        sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}

/// Waits until `probe` gives a value. `what` completes "gave up waiting for".
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(TIMEOUT, probe) {
        Some(value) => value,
        None => panic!("gave up waiting for {what} after {TIMEOUT:?}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Reads a counter from the output of `tc`, `nft` or `nstat`.
#[track_caller]
pub(crate) fn number_after(word: &str, text: &str) -> u64 {
    let mut words = text
        .split([' ', '\t', '\n', '(', ','])
        .filter(|found| !found.is_empty())
        .skip_while(|found| *found != word);
    let number = words.nth(1).and_then(|number| number.parse().ok());
    number.unwrap_or_else(|| panic!("no number after {word:?} in:\n{text}"))
}
