use super::{outliers::*, *};
use jiff::Timestamp;
use model::{Flow, Measure, Request, Role, Run, series::Vary};

fn run(host: &str, second: i64, rate: f64) -> Run {
    let request = Request { target: host.parse().unwrap(), ..Request::default() };
    let time = Timestamp::from_second(second).unwrap();
    let mut run = Run::new(format!("run{second}"), time, Role::Client, String::new(), &request);
    let total = Measure { bits_per_second: rate, ..Measure::default() };
    run.up = Some(Flow { total, ..Flow::default() });
    run
}

fn cell(host: &str, varied: &[(&str, &str)], rates: &[f64]) -> Cell {
    let varied = varied.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    let runs = rates.iter().zip(0..).map(|(rate, second)| run(host, second, *rate)).collect();
    Cell { runs, ..Cell::new(host.parse().unwrap(), varied.collect()) }
}

fn analysed(cells: Vec<Cell>) -> Series {
    let first = cells.iter().filter(|cell| cell.varied == cells[0].varied);
    let vary = cells[0].varied.keys().map(|name| Vary { name: name.clone(), values: vec![] });
    let design = Design {
        targets: first.map(|cell| cell.target.clone()).collect(),
        vary: vary.collect(),
        ..Design::default()
    };
    let mut series = Series { design, cells, ..Series::default() };
    analyse(&mut series);
    series
}

fn best_and_cheapest(cells: Vec<Cell>) -> (usize, usize) {
    let choices = analysed(cells).choices;
    assert_eq!(choices.len(), 1);
    (choices[0].best, choices[0].cheapest)
}

#[test]
fn a_failed_run_is_counted_and_left_out_and_an_interrupted_one_is_neither() {
    let mut cell = cell("nas", &[], &[10.0, 1.0, 30.0, 2.0]);
    cell.runs[1].error = Some("reset".into());
    cell.runs[3].cut_short = true;
    cell.runs[3].warn(Cell::INTERRUPTED, "");
    summarize_cell(&mut cell, Metric::Rate);
    let up = cell.up.as_ref().unwrap();
    assert_eq!((cell.failed, up.n, up.mean, &cell.down), (1, 2, 20.0, &None));
    assert_eq!(runs_due(&Design { repeat: 5, ..Design::default() }, &cell), 2);
}

#[test]
fn an_outlier_is_named_and_stays_in_the_mean() {
    let series = analysed(vec![cell("nas", &[], &[100.0, 101.0, 40.0, 99.0, 100.0])]);
    let up = series.cells[0].up.as_ref().unwrap();
    assert_eq!((&up.outliers[..], up.mean), (&["run2".to_owned()][..], 88.0));
}

#[test]
fn wide_noise_tiny_wobbles_and_small_samples_have_no_outliers() {
    assert_eq!(outliers(&[80.0, 120.0, 100.0, 90.0, 110.0]), [0; 0]);
    assert_eq!(outliers(&[100.0, 100.0, 100.0, 100.0, 99.0]), [0; 0]);
    assert_eq!(outliers(&[100.0, 100.0, 100.0, 10.0]), [0; 0]);
    assert_eq!(outliers(&[100.0, 100.0, 100.0, 100.0, 90.0]), [4]);
}

#[test]
fn drift_is_a_steady_change_and_not_one_cold_run() {
    // SciPy's slope of -1.522857, over 5 steps, on a mean of 96.416667.
    let falling = drift_percent(&[100.0, 98.5, 97.9, 95.2, 94.8, 92.1]).unwrap();
    assert!((falling + 7.897271).abs() < 1e-5, "{falling}");
    assert_eq!(drift_percent(&[50.0, 100.0, 101.0, 99.0, 100.0, 100.0]), None);
    assert_eq!(drift_percent(&[100.0, 100.1, 100.2, 100.3, 100.4]), None);
    assert_eq!(drift_percent(&[0.0; 6]), None);
}

#[test]
fn each_target_differs_from_the_first_by_more_than_noise_or_not() {
    let series = analysed(vec![
        cell("a", &[], &[90.0, 100.0, 110.0]),
        cell("b", &[], &[95.0, 105.0, 110.0]),
        cell("c", &[], &[49.0, 50.0, 51.0]),
        cell("d", &[], &[150.0]),
    ]);
    let found: Vec<_> = series.cells.iter().map(|c| c.up.as_ref().unwrap().difference).collect();
    assert_eq!(found[0], None);
    let [b, c, d] = [found[1], found[2], found[3]].map(Option::unwrap);
    assert_eq!((b.beyond_noise, c.beyond_noise, d.beyond_noise), (Some(false), Some(true), None));
    assert_eq!((c.percent, d.percent), (-50.0, 50.0));
    // From SciPy.
    assert!((b.p_value.unwrap() - 0.671737255).abs() < 1e-8);
    assert!((b.ci95_percent.unwrap()[1] - 24.06675157).abs() < 1e-6);
}

#[test]
fn the_cheapest_setting_is_the_smallest_that_cannot_be_told_from_the_best() {
    let window = |value, rates| cell("nas", &[("window", value)], rates);
    let noisy = vec![
        window("64K", &[40.0, 42.0, 44.0]),
        window("2M", &[92.0, 96.0, 100.0]),
        window("1M", &[91.0, 95.0, 99.0]),
        window("512K", &[89.0, 93.0, 97.0]),
    ];
    assert_eq!(best_and_cheapest(noisy), (1, 3));
    let exact =
        vec![window("8K", &[97.0; 3]), window("16K", &[99.5; 3]), window("1M", &[100.0; 3])];
    assert_eq!(best_and_cheapest(exact), (2, 1));
    assert_eq!(best_and_cheapest(vec![window("8K", &[50.0]), window("1M", &[100.0])]), (1, 1));
}

#[test]
fn a_far_slower_setting_is_not_excused_by_its_own_noise() {
    let size = |value, rates| cell("nas", &[("bytes", value)], rates);
    let cells = vec![size("5MB", &[21.25, 34.48]), size("100MB", &[87.37, 88.1])];
    assert_eq!(best_and_cheapest(cells), (1, 1));
}

#[test]
fn crossed_amounts_multiply_and_an_unlimited_rate_is_the_dearest() {
    let crossed = |streams, window, rate| {
        cell("nas", &[("streams", streams), ("window", window)], &[rate; 2])
    };
    let cells =
        vec![crossed("1", "1M", 99.9), crossed("2", "256K", 99.8), crossed("8", "1M", 100.0)];
    assert_eq!(best_and_cheapest(cells), (2, 1));
    let rate = |value, rate| cell("nas", &[("rate", value)], &[rate; 2]);
    assert_eq!(best_and_cheapest(vec![rate("0", 100.0), rate("1G", 99.9)]), (0, 1));
}

#[test]
fn checks_judge_the_median() {
    let passed = |rates| {
        let mut cell = cell("nas", &[], rates);
        cell.runs[0].plan.min_rate_bits_per_second = Some(90);
        analysed(vec![cell]).checks_passed()
    };
    assert!(passed(&[1.0, 95.0, 96.0]));
    assert!(!passed(&[1000.0, 80.0, 85.0]));
}

#[test]
fn until_stops_on_a_tight_interval_of_enough_runs() {
    let design = Design { repeat: 30, until_percent: Some(2.0), ..Design::default() };
    let due = |rates| runs_due(&design, &analysed(vec![cell("nas", &[], rates)]).cells[0]);
    assert_eq!(due(&[100.0; 4]), 26);
    // Margins of 1.96% and 2.16%.
    assert_eq!(due(&[98.0, 99.0, 100.0, 101.0, 102.0]), 0);
    assert_eq!(due(&[97.8, 98.9, 100.0, 101.1, 102.2]), 25);
}

#[test]
fn grouping_by_tag_compares_targets_only_under_equal_conditions() {
    let tagged = |host, second, band: &str, rate| {
        let mut run = run(host, second, rate);
        run.tags.insert("band".into(), band.into());
        run
    };
    let runs = vec![
        tagged("b", 4, "2.4", 30.0),
        tagged("a", 1, "5", 100.0),
        tagged("b", 2, "5", 110.0),
        tagged("a", 3, "2.4", 40.0),
        run("b", 5, 7.0),
    ];
    let series = group(runs, &["band".into()], Metric::Rate);
    let row = |cell: &Cell| {
        let difference = cell.up.as_ref().unwrap().difference.map(|d| d.percent);
        format!("{} {} {difference:?}", cell.varied["band"], cell.target.host)
    };
    assert_eq!(
        series.cells.iter().map(row).collect::<Vec<_>>(),
        ["5 a None", "5 b Some(10.0)", "2.4 a None", "2.4 b Some(-25.0)", "(none) b None"]
    );
}
