//! One test from client to server by any of the four tools, and what its receiver reported.

use crate::{Goodput, Host, Output, PATIENCE, Process, Server, Signal, free_port};
use model::Run;
use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Iperf3,
    Iperf2,
    Nuttcp,
}

/// The program at both ends.
#[derive(Debug, Clone)]
pub enum Tool {
    Goodput(Goodput, Protocol),
    /// Any iperf3 binary.
    Iperf3(PathBuf),
    Iperf2,
    Nuttcp,
}

/// What to send. Whatever is not set stays at the tool's default.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    pub seconds: u32,
    /// Before those seconds, and left out of the rate.
    pub warm_up_seconds: u32,
    /// Sends UDP, in datagrams of this size.
    pub datagram_bytes: Option<u32>,
    /// Ends after this many datagrams instead; `seconds` then only sets the deadline.
    pub datagrams: Option<u64>,
    /// For UDP, which is otherwise unlimited.
    pub bits_per_second: Option<u64>,
    /// Socket buffers, which at their default size overflow in a fast UDP test.
    pub buffer_bytes: Option<u32>,
    /// Further flags of the tool's own.
    pub client_flags: &'static str,
    pub server_flags: &'static str,
}

#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub bits_per_second: f64,
    pub lost: Option<i64>,
    /// CPU time of the whole process, warm-up included.
    pub sender_cpu_seconds: f64,
    pub receiver_cpu_seconds: f64,
}

/// The receiver's rate, and the datagrams it counted as lost.
type Figures = Option<(f64, Option<i64>)>;

impl Tool {
    /// goodput, then the three peers as installed.
    pub fn all(goodput: &Goodput) -> Vec<Self> {
        let goodput = Self::Goodput(goodput.clone(), Protocol::Iperf3);
        vec![goodput, Self::iperf3(), Self::Iperf2, Self::Nuttcp]
    }

    pub fn iperf3() -> Self {
        Self::Iperf3(crate::program("iperf3"))
    }

    /// With a peer's version, as it tells it.
    pub fn name(&self) -> String {
        let (name, mut command) = match self {
            Self::Goodput(_, Protocol::Iperf3) => return "goodput".into(),
            Self::Goodput(_, protocol) => return format!("goodput {}://", protocol.scheme()),
            Self::Iperf3(path) => ("iperf3", Command::new(path)),
            Self::Iperf2 => ("iperf2", crate::command("iperf")),
            Self::Nuttcp => ("nuttcp", crate::command("nuttcp")),
        };
        let output = crate::run(command.arg(if name == "nuttcp" { "-V" } else { "-v" }));
        let text = output.stdout + &output.stderr;
        let mut words = text.split([' ', '-', '\n']);
        let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        format!("{name} {}", version.unwrap_or("of unknown version"))
    }

    /// Runs one test against a fresh server. The error is what the tool printed instead of a result.
    pub fn measure(&self, client: &Host, server: &Host, load: &Load) -> Result<Reading, String> {
        let listening = self.serve(server, load);
        let cpu_before = listening.usage().cpu_seconds();
        let sending = Process::spawn(&mut self.client(client, server, listening.port, load));
        let planned = Duration::from_secs((load.seconds + load.warm_up_seconds).into());
        let output = sending
            .try_wait_within(planned + PATIENCE)
            .ok_or_else(|| format!("it never ended: {sending:?}"))?;
        let receiver_cpu_seconds = listening.usage().cpu_seconds() - cpu_before;
        let figures = match self {
            _ if output.code != 0 => None,
            Self::Goodput(..) => goodput_figures(&output),
            Self::Iperf3(_) => iperf3_figures(&output),
            Self::Iperf2 => iperf2_figures(&listening, load),
            Self::Nuttcp => nuttcp_figures(&output, load),
        };
        let (bits_per_second, lost) =
            figures.ok_or_else(|| format!("no result: {output:?}\n{:?}", listening.process))?;
        let sender_cpu_seconds = output.cpu_seconds;
        Ok(Reading { bits_per_second, lost, sender_cpu_seconds, receiver_cpu_seconds })
    }

    fn serve(&self, host: &Host, load: &Load) -> Server {
        let flags = load.server_flags;
        match self {
            Self::Goodput(goodput, protocol) => {
                let server = goodput.on(host).serve(flags);
                let port = match protocol {
                    Protocol::Iperf3 => server.port,
                    Protocol::Iperf2 => server.iperf2_port,
                    Protocol::Nuttcp => server.nuttcp_port,
                };
                Server { process: server.process, port }
            }
            Self::Iperf3(path) => {
                let port = free_port();
                let process = Process::spawn(&mut at(host, path, &format!("-s -p {port} {flags}")));
                process.wait_for_tcp(port);
                Server { process, port }
            }
            Self::Iperf2 => {
                let udp = load.datagram_bytes.map(|bytes| format!("-u -l {bytes}"));
                let intervals = if load.warm_up_seconds > 0 { "-i 1" } else { "" };
                let buffer = load.buffer_bytes.map(|bytes| format!("-w {bytes}"));
                let [udp, buffer] = [udp, buffer].map(Option::unwrap_or_default);
                host.iperf2_server(&format!("-y C {udp} {buffer} {intervals} {flags}"))
            }
            // In one process, so that its CPU time can be read.
            Self::Nuttcp => host.nuttcp_server(&format!("--single-threaded {flags}")),
        }
    }

    fn client(&self, host: &Host, server: &Host, port: u16, load: &Load) -> Command {
        let (to, warm_up) = (server.ipv4(), load.warm_up_seconds);
        let buffer = load.buffer_bytes.map(|bytes| match self {
            Self::Goodput(..) => format!("--window {bytes}"),
            Self::Iperf3(_) | Self::Iperf2 => format!("-w {bytes}"),
            Self::Nuttcp => format!("-w{0} -ws{0}", bytes / 1024),
        });
        let flags = format!("{} {}", buffer.unwrap_or_default(), load.client_flags);
        let udp = |text: &dyn Fn(u32, u64) -> String| {
            let rate = load.bits_per_second.unwrap_or(0);
            load.datagram_bytes.map(|bytes| text(bytes, rate)).unwrap_or_default()
        };
        let until = |count: &str, timed: String| match load.datagrams {
            Some(datagrams) => format!("{count}{datagrams}"),
            None => timed,
        };
        match self {
            Self::Goodput(goodput, protocol) => goodput.on(host).command(format!(
                "test {}://{to}:{port} --json --no-save {} {} {flags}",
                protocol.scheme(),
                udp(&|bytes, rate| format!("--udp --length {bytes} --rate {rate}")),
                until("--blocks ", format!("--time {} --omit {warm_up}", load.seconds)),
            )),
            Self::Iperf3(path) => {
                let udp = udp(&|bytes, rate| format!("-u -l {bytes} -b {rate}"));
                let until = until("-k ", format!("-t {} -O {warm_up}", load.seconds));
                at(host, path, &format!("-c {to} -p {port} -J {udp} {until} {flags}"))
            }
            Self::Iperf2 => {
                let udp = udp(&|bytes, rate| format!("-u -l {bytes} -b {rate}"));
                let until = match load.datagrams.zip(load.datagram_bytes) {
                    Some((count, bytes)) => format!("-n {}", count * u64::from(bytes)),
                    None => format!("-t {}", load.seconds + warm_up),
                };
                host.command(format!("iperf -c {to} -p {port} {udp} {until} {flags}"))
            }
            Self::Nuttcp => host.command(format!(
                "nuttcp -fparse -P {port} -p {} {} {} {} {flags} {to}",
                free_port(),
                udp(&|bytes, rate| format!("-u -l{bytes} -R{}", rate / 1000)),
                until("-n", format!("-T{}", load.seconds + warm_up)),
                if warm_up > 0 { "-i1" } else { "" },
            )),
        }
    }
}

impl Protocol {
    fn scheme(self) -> &'static str {
        match self {
            Self::Iperf3 => "iperf3",
            Self::Iperf2 => "iperf2",
            Self::Nuttcp => "nuttcp",
        }
    }
}

fn at(host: &Host, program: &Path, args: &str) -> Command {
    let mut command = Command::new(program);
    host.enter(command.args(args.split_whitespace()));
    command
}

fn goodput_figures(output: &Output) -> Figures {
    let total = serde_json::from_str::<Run>(&output.stdout).ok()?.up?.total;
    Some((total.bits_per_second, total.udp.and_then(|udp| udp.lost?.try_into().ok())))
}

fn iperf3_figures(output: &Output) -> Figures {
    let document: serde_json::Value = serde_json::from_str(&output.stdout).ok()?;
    let received = &document["end"]["sum_received"];
    Some((received["bits_per_second"].as_f64()?, received["lost_packets"].as_i64()))
}

/// iperf2 and nuttcp cannot omit a warm-up, so their steady rate is the mean of the receiver's
/// one-second intervals after it. The last is left out, as it may not be whole.
fn steady_rate(rates: &[f64], load: &Load) -> Option<f64> {
    let first = load.warm_up_seconds as usize;
    let steady = rates.get(first..first + (load.seconds as usize - 1).max(1))?;
    Some(steady.iter().sum::<f64>() / steady.len() as f64)
}

/// From the server, since only it knows what arrived.
fn iperf2_figures(server: &Process, load: &Load) -> Figures {
    const SPAN: usize = 6;
    const RATE: usize = 8;
    const LOST: usize = 10;
    // The summary spans the whole test, as only the first interval does otherwise.
    let spans_from_zero = if load.warm_up_seconds > 0 { 2 } else { 1 };
    let is_done = || (server.stdout().matches(",0.0-").count() >= spans_from_zero).then_some(());
    crate::check::poll(PATIENCE, is_done)?;
    let text = server.stop(Signal::Kill).stdout;
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(',').collect()).collect();
    let rows: Vec<_> = rows.into_iter().filter(|row| row.len() > RATE).collect();
    let summary =
        rows.iter().filter(|row| row[SPAN].starts_with("0.0-")).nth(spans_from_zero - 1)?;
    let rates: Vec<f64> = rows.iter().filter_map(|row| row[RATE].parse().ok()).collect();
    let rate = match load.warm_up_seconds {
        0 => summary[RATE].parse().ok()?,
        _ => steady_rate(&rates, load)?,
    };
    Some((rate, summary.get(LOST).and_then(|lost| lost.parse().ok())))
}

fn nuttcp_figures(output: &Output, load: &Load) -> Figures {
    let values = |key: &str| -> Vec<f64> {
        let words = output.stdout.split_whitespace();
        words.filter_map(|word| word.strip_prefix(key)?.parse().ok()).collect()
    };
    let rates = values("rate_Mbps=");
    let (summary, intervals) = rates.split_last()?;
    let rate = if load.warm_up_seconds == 0 { *summary } else { steady_rate(intervals, load)? };
    Some((rate * 1e6, values("drop=").last().map(|lost| *lost as i64)))
}
