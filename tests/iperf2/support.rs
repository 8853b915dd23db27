//! Starting either iperf, and reading what it prints.

use lab::{Goodput, GoodputServer, Host, Output, Process};
use model::{Flow, Run, UdpStats};
use std::thread;

pub const MEBIBYTE: u64 = 1 << 20;

/// Runs the cases side by side: most of their time is waiting.
pub fn each<T: Sync>(cases: &[T], run: impl Fn(&T) + Sync) {
    thread::scope(|scope| cases.iter().for_each(|case| drop(scope.spawn(|| run(case)))));
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Iperf {
    Real,
    DropIn,
}

pub struct Server {
    pub process: Process,
    pub port: u16,
}

impl Iperf {
    pub fn spawn(self, host: &Host, args: &str) -> Process {
        match self {
            Self::Real => host.spawn(format!("iperf {args}")),
            Self::DropIn => lab::goodput!().on(host).spawn(format!("iperf {args}")),
        }
    }

    pub fn run(self, host: &Host, args: &str) -> Output {
        self.spawn(host, args).wait()
    }

    /// On the loopback address unless `args` binds another.
    pub fn serve(self, host: &Host, args: &str) -> Server {
        let port = lab::free_port();
        let bind = if host.is_local() && !args.contains("-B") { "-B 127.0.0.1" } else { "" };
        let process = self.spawn(host, &format!("-s -p {port} {bind} {args}"));
        process.wait_for_line("Server listening");
        Server { process, port }
    }
}

/// One line of figures, printed with `-f b`.
#[derive(Debug, Clone, PartialEq)]
pub struct Figures {
    pub bytes: u64,
    /// Lost and total.
    pub loss: Option<(u64, u64)>,
    pub is_report: bool,
    pub text: String,
}

/// The lines of single streams in a test without intervals.
pub fn figures(text: &str) -> Vec<Figures> {
    let mut is_report = false;
    let read = |line: &str| {
        is_report |= line.contains("Server Report");
        let (label, rest) = line.split_once(" sec ")?;
        let words: Vec<_> = rest.split_whitespace().collect();
        if label.contains(['S', 'F']) || words.get(1) != Some(&"Bytes") {
            return None;
        }
        let pair = |word: &str| {
            let (lost, total) = word.split_once('/')?;
            lost.parse().ok().zip(total.parse().ok())
        };
        Some(Figures {
            bytes: words[0].parse::<f64>().ok()? as u64,
            loss: words.get(6).filter(|_| words[5] == "ms").and_then(|word| pair(word)),
            is_report: std::mem::take(&mut is_report),
            text: line.into(),
        })
    };
    text.lines().filter_map(read).collect()
}

/// An end's own totals, once it has printed `count` of them.
pub fn totals(process: &Process, count: usize) -> Vec<Figures> {
    process.wait_for(&format!("{count} totals"), || {
        let mut all = figures(&process.stdout());
        all.retain(|figures| !figures.is_report);
        (all.len() >= count).then_some(all)
    })
}

/// The runs that `serve --json` has logged, once there are `count`.
pub fn logged(server: &GoodputServer, count: usize) -> Vec<Run> {
    server.wait_for(&format!("{count} runs"), || {
        let runs: Vec<Run> =
            server.stdout().lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        (runs.len() >= count).then_some(runs)
    })
}

pub fn test(goodput: &Goodput, host: impl std::fmt::Display, port: u16, args: &str) -> Output {
    goodput.run(format!("test iperf2://{host}:{port} --json {args}"))
}

pub fn measured(goodput: &Goodput, host: impl std::fmt::Display, port: u16, args: &str) -> Run {
    test(goodput, host, port, args).success().parse()
}

pub fn error_of(output: Output) -> String {
    output.expect_code(1).parse::<Run>().error.unwrap()
}

pub fn udp(flow: &Option<Flow>) -> &UdpStats {
    flow.as_ref().unwrap().total.udp.as_ref().unwrap()
}

pub fn received(flow: &Option<Flow>) -> u64 {
    flow.as_ref().unwrap().total.received_bytes.unwrap()
}

pub fn warns(run: &Run, code: &str) -> bool {
    run.warnings.iter().any(|warning| warning.code == code)
}
