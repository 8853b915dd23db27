//! Runs the studies of `docs/studies.md`, each in a lab of its own, and rewrites that page's
//! commands, tables and plots.

mod page;
mod site;

use lab::bench::{Options, Report};
use site::Site;
use std::{process::ExitCode, thread};

const NEARBY: &str = "rate = '100M'\ncongestion = 'cubic'";
const DISTANT: &str = "rate = '100M'\ndelay = '100ms'\ncongestion = 'cubic'";
/// The lab's choice of congestion control would override `--congestion`.
const DISTANT_ANY_CONGESTION: &str = "rate = '100M'\ndelay = '100ms'";

pub struct Study {
    name: &'static str,
    link: &'static str,
    /// As the page shows it; [`Site::run`] puts in the real servers.
    command: &'static str,
    /// If any, the command runs at each of these link rates, which it knows as `$RATE`.
    rates: &'static [&'static str],
    /// What `goodput report` is given, and the kinds of plot to show.
    report: &'static str,
    plots: &'static str,
}

const STUDIES: [Study; 6] = [
    Study {
        name: "tools",
        link: NEARBY,
        command: "compare ftp://server/big iperf3://server iperf2://server --down --bytes 50MB \
                  --repeat 10 --warmup 1 --unit MB/s",
        rates: &[],
        report: "last --unit MB/s",
        plots: "spread",
    },
    Study {
        name: "buffers",
        link: DISTANT,
        command: "sweep sftp://server/big --vary window=512K..3M --vary bytes=5MB,20MB,100MB",
        rates: &[],
        report: "last",
        plots: "curve",
    },
    Study {
        name: "congestion",
        link: DISTANT_ANY_CONGESTION,
        command: "sweep sftp://server --up --vary window=512K..3M --vary bytes=5MB,20MB,100MB \
                  --vary congestion=reno,cubic,bbr --repeat 2",
        rates: &[],
        report: "last",
        plots: "heat-map",
    },
    Study {
        name: "links",
        link: DISTANT,
        command: "compare sftp://server/big iperf3://server --down --time 10 --repeat 3 \
                  --tag link=$RATE",
        rates: &["10M", "25M", "50M", "100M"],
        report: "--by link",
        plots: "bars",
    },
    Study {
        name: "windows",
        link: DISTANT,
        command: "sweep sftp://server/big iperf3://server --down --time 6 --vary window=8K..2M",
        rates: &[],
        report: "last",
        plots: "curve",
    },
    Study {
        name: "streams",
        link: DISTANT,
        command: "sweep sftp://server/big --vary streams=1..8 --vary bytes=5MB,20MB,100MB",
        rates: &[],
        report: "last",
        plots: "curve",
    },
];

/// The report in Markdown, and the plot.
fn run(study: &Study) -> (String, String) {
    let site = Site::new(study.link);
    if study.rates.is_empty() {
        site.run(study.command);
    }
    for rate in study.rates {
        site.set_download_rate(rate);
        site.run(&study.command.replace("$RATE", rate));
    }
    let report = |flags: &str| site.run(&format!("report {} {flags}", study.report));
    (report("--format markdown"), report(&format!("--format svg --plot {}", study.plots)))
}

fn main() -> ExitCode {
    // Each study's command sets its own repeats and times.
    let options = Options::from_args(&STUDIES.map(|study| study.name), 1, 1);
    let mut report = Report::start();
    thread::scope(|scope| {
        let wanted = STUDIES.iter().filter(|study| options.wants(study.name));
        let running: Vec<_> = wanted.map(|study| (study, scope.spawn(|| run(study)))).collect();
        for (study, thread) in running {
            report.heading(study.name);
            let outcome = thread.join();
            report.verdict(&format!("the study '{}' runs", study.name), outcome.is_ok());
            if let Ok((markdown, svg)) = outcome {
                report.print(&markdown);
                page::update(study, &markdown, &svg);
            }
        }
    });
    report.finish()
}
