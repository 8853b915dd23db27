//! goodput and its peers beside the known truth. `docs/benchmarks.md` gives the method.

mod browser;
mod files;
mod gap;
mod latency;
mod links;
mod loss;
mod rate;
mod watch;

use lab::bench::{Options, Report, Tool};
use std::process::ExitCode;

const CASES: [&str; 21] = [
    "tcp-slow",
    "tcp-100M",
    "tcp-1G",
    "udp-slow",
    "udp-100M",
    "udp-1G",
    "loss-slow",
    "loss-100M",
    "loss-1G",
    "gap",
    "latency-requests",
    "latency-queue",
    "latency-variation",
    "latency-bursts",
    "watch-events",
    "watch-clean",
    "browser",
    "files-100M",
    "files-1G",
    "files-unshaped",
    "files-memory",
];

fn main() -> ExitCode {
    let options = Options::from_args(&CASES, 3, 10);
    let goodput = lab::goodput!();
    let tools = Tool::all(&goodput);
    let mut report = Report::start();
    rate::run(rate::Transport::Tcp, &options, &tools, &mut report);
    rate::run(rate::Transport::Udp, &options, &tools, &mut report);
    loss::run(&options, &tools, &mut report);
    if options.wants("gap") {
        gap::run(&options, &tools, &mut report);
    }
    if options.wants("browser") {
        browser::run(&options, &goodput, &mut report);
    }
    latency::run(&options, &goodput, &mut report);
    watch::run(&options, &goodput, &mut report);
    files::run(&options, &goodput, &mut report);
    report.finish()
}
