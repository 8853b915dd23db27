//! Whatever a file holds, reading it neither panics nor yields a run that could not be read back.

use crate::*;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

const SAMPLES: [&str; 7] = [
    include_str!("../samples/iperf3-stream.jsonl"),
    include_str!("../samples/iperf2-server.csv"),
    include_str!("../samples/iperf2-2.0-client.csv"),
    include_str!("../samples/iperf2-2.2-client.csv"),
    IPERF3,
    IPERF2,
    NUTTCP,
];
const ODD_VALUES: [&str; 15] = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "18446744073709551615",
    "999999999999999999",
    "0.0000000001",
    "null",
    "[]",
    "\"é\"",
    "é",
    "\n",
    "nan",
    "[SUM]",
];

#[derive(Debug, Clone)]
enum Damage {
    /// Replaces the value that starts next.
    Value(Index, &'static str),
    RemoveLine(Index),
    CopyLine(Index, Index),
}

fn any_damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        3 => (any::<Index>(), prop::sample::select(&ODD_VALUES[..])).prop_map(|(at, value)| Damage::Value(at, value)),
        1 => any::<Index>().prop_map(Damage::RemoveLine),
        1 => any::<(Index, Index)>().prop_map(|(from, to)| Damage::CopyLine(from, to)),
    ]
}

fn damaged(text: String, damage: Damage) -> String {
    const ENDS: [char; 8] = [':', ',', ' ', '/', '=', '-', '}', '\n'];
    let mut lines: Vec<_> = text.split('\n').collect();
    match damage {
        Damage::Value(place, value) => {
            let from = place.index(text.len() + 1);
            let mut starts = text.match_indices(ENDS).map(|(at, _)| at + 1);
            let start = starts.find(|start| *start > from).unwrap_or(0);
            let length = text[start..].find(ENDS).unwrap_or(0);
            return [&text[..start], value, &text[start + length..]].concat();
        }
        Damage::RemoveLine(at) => drop(lines.remove(at.index(lines.len()))),
        Damage::CopyLine(from, to) => lines.insert(to.index(lines.len()), *from.get(&lines)),
    }
    lines.join("\n")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_samples_yield_only_sound_runs(
        sample in prop::sample::select(&SAMPLES[..]),
        changes in prop::collection::vec(any_damage(), 1..12),
    ) {
        let text = changes.into_iter().fold(sample.to_owned(), damaged);
        for run in read_with(&text, &hints()).runs {
            let record = serde_json::to_string(&run).unwrap();
            assert_eq!(serde_json::from_str::<Run>(&record).unwrap(), run);
        }
    }
}

#[test]
fn a_cut_line_adds_no_run() {
    let count = |text: &str| read_with(text, &hints()).runs.len();
    for sample in [IPERF3, IPERF2, NUTTCP] {
        for length in (0..sample.len()).step_by(3) {
            let line_end = length + sample[length..].find('\n').unwrap();
            let cut = &sample[..length];
            assert!(count(cut) <= count(&sample[..=line_end]), "{cut}");
        }
    }
}

/// A cut may leave only the sender's rate, or only some of the test, and the run then says so.
#[test]
fn a_log_cut_anywhere_yields_no_whole_run_with_a_wrong_received_rate() {
    let received = |run: &Run| -> Vec<f64> {
        let totals = run.flows().map(|(_, flow)| &flow.total);
        totals.filter(|total| total.basis == Basis::Receiver).map(|t| t.bits_per_second).collect()
    };
    for sample in [IPERF3, IPERF2, NUTTCP] {
        let true_rates: Vec<_> = read(sample).runs.iter().flat_map(received).collect();
        for length in (0..sample.len()).step_by(7) {
            let runs = read_with(&sample[..length], &hints()).runs;
            for rate in runs.iter().filter(|run| run.is_complete()).flat_map(received) {
                let is_true = true_rates.iter().any(|truth| (rate / truth - 1.0).abs() < 0.002);
                assert!(is_true, "{rate} from:\n{}", &sample[..length]);
            }
        }
    }
}
