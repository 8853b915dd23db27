//! The expected values come from NumPy and SciPy: `t.interval`, `t.ppf`, `quantile`,
//! `median_abs_deviation`, `ttest_ind(equal_var=False)` and `linregress`.

use super::*;

const STEADY: [f64; 10] = [941.2, 938.7, 944.1, 929.5, 940.3, 936.8, 942.9, 935.0, 939.6, 943.4];
const NOISY: [f64; 6] = [921.0, 945.5, 902.3, 931.8, 915.2, 927.9];

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-7 * expected.abs(), "{found} is not {expected}");
    }
}

fn in_order(values: &[f64]) -> Vec<(f64, f64)> {
    values.iter().enumerate().map(|(index, value)| (index as f64, *value)).collect()
}

#[test]
fn a_summary_matches_scipy() {
    let s = summarize(&STEADY).unwrap();
    assert_eq!((s.n, s.min, s.max), (10, 929.5, 944.1));
    assert_close(&[s.mean, s.median, s.stddev.unwrap()], &[939.15, 939.95, 4.452527372178639]);
    assert_close(&s.ci95.unwrap(), &[935.9648537952886, 942.3351462047114]);
    let pair = summarize(&[10.0, 20.0]).unwrap();
    assert_close(&pair.ci95.unwrap(), &[-48.531023680873474, 78.53102368087347]);
}

#[test]
fn quantiles_and_mad_match_numpy() {
    let found = [quantile(&STEADY, 0.1), quantile(&STEADY, 0.9), mad(&STEADY)];
    assert_close(&found.map(Option::unwrap), &[934.45, 943.47, 3.05]);
}

#[test]
fn no_values_have_no_summary_and_one_has_no_spread() {
    assert_eq!((summarize(&[]), median(&[]), mad(&[])), (None, None, None));
    let one = summarize(&[7.0]).unwrap();
    assert_eq!((one.mean, one.median, one.stddev, one.ci95), (7.0, 7.0, None, None));
    assert_eq!(welch(&one, &summarize(&STEADY).unwrap()), None);
}

#[test]
fn a_tiny_spread_on_a_huge_rate_is_not_lost_to_rounding() {
    assert_close(&[stddev(&[4e11 + 1.0, 4e11 + 2.0, 4e11 + 3.0]).unwrap()], &[1.0]);
}

#[test]
fn t_quantiles_match_scipy() {
    for (probability, freedom, expected) in [
        (0.975, 1.0, 12.706204736174694),
        (0.975, 2.0, 4.302652729749462),
        (0.975, 5.5, 2.501858617589239),
        (0.975, 9999.0, 1.960201263621357),
        (0.9, 4.0, 1.533206274058944),
    ] {
        assert_close(&[t_quantile(probability, freedom).unwrap()], &[expected]);
    }
    // statrs keeps only five digits for samples as large as a whole history.
    assert!((t_quantile(0.975, 100_000.0).unwrap() - 1.9599877075346095).abs() < 1e-5);
    assert_eq!((t_quantile(0.975, 0.0), t_quantile(1.5, 3.0)), (None, None));
}

#[test]
fn welch_matches_scipy() {
    let test = welch(&summarize(&STEADY).unwrap(), &summarize(&NOISY).unwrap()).unwrap();
    assert_close(&[test.p_value], &[0.05310866369195072]);
    assert_close(&test.ci95, &[-30.68786436544785, 0.28786436544775995]);
}

#[test]
fn samples_without_noise_differ_exactly_when_their_means_do() {
    let (five, six) = (summarize(&[5.0; 3]).unwrap(), summarize(&[6.0; 3]).unwrap());
    assert_eq!(welch(&five, &six), Some(Welch { ci95: [1.0, 1.0], p_value: 0.0 }));
    assert_eq!(welch(&five, &five).unwrap().p_value, 1.0);
}

#[test]
fn a_fitted_line_matches_scipy() {
    let line = fit_line(&in_order(&[100.0, 98.5, 97.9, 95.2, 94.8, 92.1])).unwrap();
    assert_close(
        &[line.slope, line.intercept, line.p_value.unwrap()],
        &[-1.522857142857144, 100.22380952380954, 0.0004973823212410295],
    );
    assert_close(&[fit_line(&in_order(&STEADY)).unwrap().p_value.unwrap()], &[0.8448317221776133]);
    assert_eq!(fit_line(&in_order(&[1.0, 2.0])).unwrap().p_value, None);
    assert_eq!(fit_line(&[(0.1, 1.0), (0.1, 2.0), (0.1, 3.0)]), None);
}
