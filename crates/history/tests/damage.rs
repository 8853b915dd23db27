//! Whatever a file holds, reading it neither panics nor yields a run that could not be read back.

use goodput_history::import::{Found, Hints, parse};
use jiff::{Timestamp, tz::TimeZone};
use model::Run;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

const SAMPLES: [&str; 2] =
    [include_str!("samples/iperf3-stream.jsonl"), include_str!("samples/iperf2-server.csv")];
const ODD_VALUES: [&str; 10] =
    ["", "0", "-1", "1e308", "1e-320", "18446744073709551615", "null", "[]", "\"é\"", "\n"];

/// Replaces the value that follows the first colon or comma after `place`.
fn damage(text: &mut String, place: Index, value: &str) {
    let from = place.index(text.len());
    let starts = text.match_indices([':', ',']).map(|(at, _)| at + 1);
    if let Some(start) = starts.into_iter().find(|start| *start > from) {
        let length = text[start..].find([',', '}', '\n']).unwrap_or(0);
        text.replace_range(start..start + length, value);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_samples_yield_only_sound_runs(
        sample in prop::sample::select(&SAMPLES[..]),
        changes in prop::collection::vec((any::<Index>(), prop::sample::select(&ODD_VALUES[..])), 1..12),
    ) {
        let mut text = sample.to_owned();
        changes.into_iter().for_each(|(place, value)| damage(&mut text, place, value));
        let hints = Hints {
            zone: TimeZone::UTC,
            written: Timestamp::UNIX_EPOCH,
            server_port: None,
            direction: None,
            separate: false,
        };
        parse(&text, &hints, &mut |found| {
            if let Found::Run(run) = found {
                let record = serde_json::to_string(&run).unwrap();
                assert_eq!(serde_json::from_str::<Run>(&record).unwrap(), *run);
            }
        });
    }
}
