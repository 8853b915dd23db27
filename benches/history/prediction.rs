//! Five 20 MB runs on a shaped link, a prediction for 500 MB, and then the real transfer.

use lab::{
    Lab, Output,
    bench::{Options, Report, Table},
    file_servers::Sshd,
};
use model::Run;
use std::time::Duration;

const TARGET_ERROR_PERCENT: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    rate: &'static str,
    delay: &'static str,
    congestion: &'static str,
    direction: &'static str,
}

#[rustfmt::skip]
pub const CASES: [Case; 4] = [
    Case { name: "predict-iperf3-up", rate: "200M", delay: "40ms", congestion: "cubic", direction: "up" },
    Case { name: "predict-iperf3-down", rate: "200M", delay: "40ms", congestion: "bbr", direction: "down" },
    Case { name: "predict-sftp-up", rate: "200M", delay: "20ms", congestion: "bbr", direction: "up" },
    Case { name: "predict-sftp-down", rate: "200M", delay: "20ms", congestion: "cubic", direction: "down" },
];

pub fn run(options: &Options, report: &mut Report) {
    let cases: Vec<_> = CASES.iter().filter(|case| options.wants(case.name)).collect();
    if cases.is_empty() {
        return;
    }
    report.heading("500 MB, predicted from five runs of 20 MB");
    let titles = [
        "Case",
        "Link",
        "Predicted",
        "80% range",
        "Real",
        "Error",
        "Size ÷ mean rate",
        "Within 10%",
    ];
    let mut table = Table::new(titles);
    for case in cases {
        let ([seconds, low, high], plain, real) = measure(case);
        let error = |seconds: f64| 100.0 * (seconds / real - 1.0);
        table.row([
            case.name.trim_start_matches("predict-").into(),
            format!("{}, {}, {}", case.rate, case.delay, case.congestion),
            format!("{seconds:.1} s"),
            format!("{low:.1} to {high:.1} s"),
            format!("{real:.1} s"),
            format!("{:+.1}%", error(seconds)),
            format!("{:+.1}%", error(plain)),
            report.verdict(case.name, error(seconds).abs() <= TARGET_ERROR_PERCENT),
        ]);
    }
    report.print(table);
}

/// The prediction with its range, the size over the small runs' mean rate, and the real time by
/// the wall clock.
fn measure(case: &Case) -> ([f64; 3], f64, f64) {
    let Case { rate, delay, congestion, direction, .. } = case;
    let lab = Lab::new(format!("rate = '{rate}'\ndelay = '{delay}'\ncongestion = '{congestion}'"));
    let iperf3 = lab.server.iperf3_server("");
    let sshd = case.name.contains("sftp").then(|| Sshd::start(&lab.server, ""));
    let target = match &sshd {
        Some(sshd) => sshd.url(""),
        None => format!("{}:{}", lab.server.ipv4(), iperf3.port),
    };
    let goodput = lab::goodput!().on(&lab.client);
    let run = |command: &str, flags: &str| -> Output {
        let mut command =
            goodput.command(format!("{command} {target} --{direction} {flags} --json"));
        if let Some(sshd) = &sshd {
            sshd.client(&mut command);
        }
        lab::run_within(&mut command, Duration::from_secs(300)).success()
    };
    let rate_of = |run: Run| run.flows().map(|(_, flow)| flow.total.bits_per_second).sum::<f64>();
    let mean_rate = (0..5).map(|_| rate_of(run("test", "--bytes 20MB").parse())).sum::<f64>() / 5.0;
    let prediction = run("predict", "--size 500MB").json();
    let figures = ["seconds", "low_seconds", "high_seconds"];
    let real = run("test", "--bytes 500MB --no-save").elapsed.as_secs_f64();
    (
        figures.map(|name| prediction[name].as_f64().expect("a figure")),
        500e6 * 8.0 / mean_rate,
        real,
    )
}
