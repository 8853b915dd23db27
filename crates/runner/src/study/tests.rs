//! The runner's choices, with a measuring step whose results the test decides.

use super::*;
use model::{Directions, Flow, Measure as Figures, Role};

fn design(targets: &str, vary: &[&str], repeat: u32) -> Design {
    Design {
        targets: targets.split(' ').map(|target| target.parse().unwrap()).collect(),
        vary: vary.iter().map(|text| vary::parse(text).unwrap()).collect(),
        repeat,
        ..Design::default()
    }
}

fn study(design: Design) -> Result<Study, String> {
    Study::new("id".into(), design, Recorder::default())
}

/// `rate` gets the request and the number of earlier runs; without a rate the run fails.
/// Also gives the order of the hosts measured.
fn play(
    study: Study,
    cancel: &Cancel,
    mut rate: impl FnMut(&Request, usize) -> Option<f64>,
) -> (Series, String) {
    let mut order = String::new();
    let mut measure = |request: &Request, _: &Cancel, _: &mut dyn FnMut(&Event)| {
        let (id, time) = (order.len().to_string(), jiff::Timestamp::UNIX_EPOCH);
        let mut run = Run::new(id, time, Role::Client, String::new(), request);
        run.up = rate(request, order.len()).map(|bits_per_second| Flow {
            total: Figures { bits_per_second, ..Figures::default() },
            ..Flow::default()
        });
        run.error = run.up.is_none().then(|| "refused".into());
        order += &request.target.host;
        run
    };
    (study.run(&mut measure, cancel, &mut |_| {}), order)
}

fn means(series: &Series) -> Vec<f64> {
    series.cells.iter().map(|cell| cell.up.as_ref().unwrap().mean).collect()
}

#[test]
fn a_steady_drift_favours_no_cell_and_warm_ups_are_not_kept() {
    let study = study(Design { warmup: 1, ..design("ftp://a ftp://b ftp://c", &[], 4) }).unwrap();
    let (series, order) = play(study, &Cancel::default(), |_, n| Some(100.0 - n as f64));
    assert_eq!(order, "abcabccbaabccba");
    assert_eq!(means(&series), [91.5; 3]);
    assert_eq!((series.runs().count(), series.cut_short, series.error), (12, false, None));
}

#[test]
fn failures_do_not_end_a_study_but_a_cell_without_a_result_is_an_error() {
    let rate = |request: &Request, n| (request.target.host == "a" && n != 0).then_some(5.0);
    let (series, order) =
        play(study(design("ftp://a ftp://b", &[], 3)).unwrap(), &Cancel::default(), rate);
    assert_eq!((order.len(), series.cells[0].failed, series.cells[1].failed), (6, 1, 3));
    assert_eq!(series.error.unwrap(), "1 of 2 combinations failed in every run: refused");
}

#[test]
fn until_repeats_only_the_cells_that_are_still_uncertain() {
    let study =
        study(Design { until_percent: Some(2.0), ..design("ftp://a ftp://b", &[], 9) }).unwrap();
    let rate = |request: &Request, n| Some(if request.target.host == "a" { 9.0 } else { n as f64 });
    let (series, _) = play(study, &Cancel::default(), rate);
    assert_eq!((series.cells[0].runs.len(), series.cells[1].runs.len()), (5, 9));
    assert_eq!((series.warnings[0].code.as_str(), series.cut_short), ("until-not-reached", false));
}

#[test]
fn a_resumed_study_repeats_the_interrupted_run_and_keeps_its_order() {
    let cancel = Cancel::default();
    let (stopped, _) =
        play(study(design("ftp://a ftp://b ftp://c", &[], 2)).unwrap(), &cancel, |_, n| {
            (n < 4).then_some(1.0).or_else(|| {
                cancel.cancel();
                None
            })
        });
    assert!(stopped.cut_short && stopped.cells.iter().all(|cell| cell.failed == 0));
    let resumed = Study::resume(stopped, Recorder::default()).unwrap();
    let (series, order) = play(resumed, &Cancel::default(), |_, _| Some(3.0));
    assert_eq!((order.as_str(), series.cut_short), ("ba", false));
    assert_eq!(means(&series), [2.0, 2.0, 1.0]);
}

#[test]
fn time_left_counts_planned_time_pauses_and_warm_ups() {
    let design = Design { warmup: 1, pause_seconds: 1.0, ..design("a", &["time=2,4"], 2) };
    let progress = study(design).unwrap().progress(0, true);
    assert_eq!((progress.done, progress.total, progress.seconds_left), (0, 6, Some(24.0)));
}

#[test]
fn targets_share_a_direction_but_each_has_its_own_login() {
    let settings = vec![("identity".into(), "key".into())];
    let mut study = study(Design { settings, ..design("sftp://a/f b", &[], 1) }).unwrap();
    let plans = study.requests_mut().map(|r| (r.plan.direction, r.plan.identity.is_some()));
    assert_eq!(plans.collect::<Vec<_>>(), [(Directions::Down, true), (Directions::Down, false)]);
}

#[test]
fn a_design_that_cannot_be_run_to_its_end_is_refused_at_the_start() {
    let with = |name: &str, value: &str, design| Design {
        settings: vec![(name.into(), value.into())],
        ..design
    };
    for (design, words) in [
        (with("udp", "", design("a", &["length=1K,1M"], 1)), "length=1M: --length"),
        (with("udp", "", design("a ftp://b", &[], 1)), "ftp://b: --udp"),
        (with("identity", "key", design("a b", &[], 1)), "--identity"),
        (with("down", "", design("a", &["direction=up,down"], 1)), "--down and --vary direction"),
        (with("time", "0", design("a", &[], 2)), "never ends"),
        (design("a", &["streams=1", "streams=2"], 1), "varied twice"),
        (design("a", &["streams=1..128"], 2000), "16,000 runs"),
    ] {
        let error = study(design).err().unwrap();
        assert!(error.contains(words), "{error}");
    }
}
