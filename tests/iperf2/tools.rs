//! Programs that run iperf and read its output get the same series from the drop-in.

use crate::support::*;
use lab::{Goodput, Lab};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    process::Command,
};

const BOTH: [Iperf; 2] = [Iperf::Real, Iperf::DropIn];

/// Python with the packages that `scripts/test` installs.
fn python() -> Command {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/python");
    assert!(packages.is_dir(), "this test needs flent and pyperf2: run scripts/test");
    // pyperf2 passes -z, with which iperf would take whole cores from everything else.
    let mut command = lab::command("setpriv --bounding-set -sys_nice /usr/bin/python3");
    command.env("PYTHONPATH", packages).env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// A link named `iperf`, in a folder of the test's own.
fn link(iperf: Iperf, goodput: &Goodput) -> PathBuf {
    let program =
        if iperf == Iperf::Real { lab::program("iperf") } else { goodput.binary().into() };
    let link = goodput.folder().join("iperf");
    std::os::unix::fs::symlink(program, &link).unwrap();
    link
}

fn side_by_side<T: Send>(run: impl Fn(Iperf) -> T + Sync) -> [T; 2] {
    let run = &run;
    std::thread::scope(|scope| {
        BOTH.map(|iperf| scope.spawn(move || run(iperf))).map(|thread| thread.join().unwrap())
    })
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

#[test]
fn flent_gets_the_same_series() {
    let [theirs, ours] = side_by_side(|iperf| {
        let (lab, goodput) = (Lab::new("routers = 0"), lab::goodput!());
        let server = iperf.spawn(&lab.server, "-s -u");
        server.wait_for_line("Server listening");
        let folder = link(iperf, &goodput).parent().unwrap().to_owned();
        let arguments = format!(
            "-m flent udp_flood_var_up -H {} -l 2 -s 0.25 -d 0 --test-parameter udp_bandwidth=2m",
            lab.server.ipv4()
        );
        let mut flent = python();
        flent.args(arguments.split(' ')).current_dir(&folder).env("HOME", &folder);
        flent.env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
        lab::run(lab.client.enter(&mut flent)).success();
        let unzip = format!("gzip -dc {}/*.flent.gz", folder.display());
        let data = lab::run(Command::new("sh").args(["-c", &unzip])).success().json();
        let mut all = data["raw_values"].as_object().unwrap().iter();
        let (name, series) =
            all.find(|(name, _)| **name == format!("UDP upload {}", lab.server.ipv4())).unwrap();
        let series = series.as_array().unwrap();
        let column =
            |name: &str| Vec::from_iter(series.iter().map(|it| it[name].as_f64().unwrap()));
        let steps = column("t").windows(2).map(|pair| pair[1] - pair[0]).collect();
        let mean = data["metadata"]["SERIES_META"][name]["MEAN_VALUE"].as_f64();
        (series.len(), median(steps), median(column("val")), mean)
    });
    // flent counts the total before the server report as a sample, and 2.1.8 prints no report.
    assert!(theirs.0 >= 8 && ours.0.abs_diff(theirs.0) <= 1, "{ours:?} {theirs:?}");
    assert!((ours.1 - theirs.1).abs() < 0.05, "{ours:?} {theirs:?}");
    assert!((ours.2 / theirs.2 - 1.0).abs() < 0.1, "{ours:?} {theirs:?}");
    assert!((ours.3.unwrap() / theirs.2 - 1.0).abs() < 0.2, "{ours:?} {theirs:?}");
}

#[test]
fn pyperf2_gets_the_same_series() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/iperf2/pyperf2_series.py");
    each(&[("udp", "100pps"), ("tcp", "4m")], |(protocol, bandwidth)| {
        let [theirs, ours] = side_by_side(|iperf| {
            let (lab, goodput, mut python) = (Lab::new("routers = 0"), lab::goodput!(), python());
            python.arg(script).arg(link(iperf, &goodput)).args([protocol, "5001", bandwidth]);
            lab::run(lab.client.enter(&mut python)).success().json()
        });
        for end in ["server", "client"] {
            let (ours, theirs) = (&ours[end], &theirs[end]);
            let both = format!("{protocol} {end}\n{ours}\n{theirs}");
            assert_eq!(ours["info"]["local_ip"], theirs["info"]["local_ip"], "{both}");
            let filled = |stream: &Value| {
                let fields = stream["detail"][1].as_object().unwrap().iter();
                Vec::from_iter(fields.filter(|it| !it.1.is_null()).map(|it| it.0.clone()))
            };
            assert_eq!(filled(ours), filled(theirs), "{both}");
            let column = |stream: &Value, name: &str| -> Vec<f64> {
                let rows = stream["detail"].as_array().unwrap().iter();
                let figure = |row: &Value| {
                    let unit = row[format!("{name}_unit")].as_str().unwrap_or_default();
                    let number: f64 = row[name].as_str().unwrap().parse().unwrap();
                    number * if unit.starts_with('M') { 1e3 } else { 1.0 }
                };
                rows.map(figure).collect()
            };
            for name in ["interval_end", "bandwidth"] {
                let ratio = median(column(ours, name)) / median(column(theirs, name));
                assert!((0.8..1.25).contains(&ratio), "{name}: {both}");
            }
        }
    });
}
