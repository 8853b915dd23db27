//! One test from client to server by any of the tools, and what its receiver reported.

use super::figures::{
    goodput_figures, iperf2_figures, iperf2_sum, iperf3_figures, nuttcp_figures, xfr_figures,
};
use crate::{Goodput, Host, Process, Server, TIMEOUT, free_port, free_ports};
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

/// A program, at either end.
#[derive(Debug, Clone)]
pub enum Tool {
    Goodput(Goodput, Protocol),
    Iperf3(PathBuf),
    Iperf2(PathBuf),
    Nuttcp(PathBuf),
    Xfr(PathBuf),
}

/// What to send. Whatever is not set stays at the tool's default.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    pub seconds: u32,
    /// Before those seconds, and left out of the rate.
    pub warm_up_seconds: u32,
    /// More than one, for TCP without a warm-up.
    pub streams: Option<u16>,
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

impl Tool {
    /// goodput, then the three peers as installed.
    pub fn all(goodput: &Goodput) -> Vec<Self> {
        let goodput = Self::Goodput(goodput.clone(), Protocol::Iperf3);
        vec![goodput, Self::iperf3(), Self::iperf2(), Self::nuttcp()]
    }

    pub fn iperf3() -> Self {
        Self::Iperf3(crate::program("iperf3"))
    }

    pub fn iperf2() -> Self {
        Self::Iperf2(crate::program("iperf"))
    }

    pub fn nuttcp() -> Self {
        Self::Nuttcp(crate::program("nuttcp"))
    }

    /// With a peer's version, as it tells it.
    pub fn name(&self) -> String {
        let (name, mut command) = match self {
            Self::Goodput(_, Protocol::Iperf3) => return "goodput".into(),
            Self::Goodput(_, protocol) => return format!("goodput {}://", protocol.scheme()),
            Self::Xfr(path) => ("xfr", Command::new(path)),
            Self::Iperf3(path) if path.ends_with("riperf3") => ("riperf3", Command::new(path)),
            Self::Iperf3(path) => ("iperf3", Command::new(path)),
            Self::Iperf2(path) => ("iperf2", Command::new(path)),
            Self::Nuttcp(path) => ("nuttcp", Command::new(path)),
        };
        let output =
            crate::run(command.arg(if matches!(name, "nuttcp" | "xfr") { "-V" } else { "-v" }));
        let text = output.stdout + &output.stderr;
        let mut words = text.split([' ', '-', '\n']);
        let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        format!("{name} {}", version.unwrap_or("of unknown version"))
    }

    /// Runs one test against a fresh server. The error is what the tool printed instead of a result.
    pub fn measure(&self, client: &Host, server: &Host, load: &Load) -> Result<Reading, String> {
        self.measure_against(self, client, server, load)
    }

    /// The same, with `far` as the server.
    pub fn measure_against(
        &self,
        far: &Self,
        client: &Host,
        server: &Host,
        load: &Load,
    ) -> Result<Reading, String> {
        let listening = far.serve(server, load);
        let cpu_before = listening.usage().cpu_seconds();
        let sending = Process::spawn(&mut self.client(client, server, listening.port, load));
        let planned = Duration::from_secs((load.seconds + load.warm_up_seconds).into());
        let output = sending
            .try_wait_within(planned + TIMEOUT)
            .ok_or_else(|| format!("it never ended: {sending:?}"))?;
        let receiver_cpu_seconds = listening.usage().cpu_seconds() - cpu_before;
        let figures = match self {
            _ if output.code != 0 => None,
            Self::Goodput(..) => goodput_figures(&output),
            Self::Iperf3(_) => iperf3_figures(&output),
            Self::Iperf2(_) if load.streams.is_some() => iperf2_sum(&listening, load),
            Self::Iperf2(_) => iperf2_figures(&listening, load),
            Self::Xfr(_) => xfr_figures(&output, load),
            Self::Nuttcp(_) => nuttcp_figures(&output, load),
        };
        let (bits_per_second, lost) =
            figures.ok_or_else(|| format!("no result: {output:?}\n{:?}", listening.process))?;
        let sender_cpu_seconds = output.cpu_seconds;
        Ok(Reading { bits_per_second, lost, sender_cpu_seconds, receiver_cpu_seconds })
    }

    /// Starts a server on a free port.
    pub fn serve(&self, host: &Host, load: &Load) -> Server {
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
            Self::Iperf3(path) => listening(host, path, &format!("-s {flags} -p"), false),
            Self::Iperf2(path) => {
                let udp = load.datagram_bytes.map(|bytes| format!("-u -l {bytes}"));
                let intervals = if load.warm_up_seconds > 0 { "-i 1" } else { "" };
                let buffer = load.buffer_bytes.map(|bytes| format!("-w {bytes}"));
                let [udp, buffer] = [udp, buffer].map(Option::unwrap_or_default);
                let args = format!("-s -y C {udp} {buffer} {intervals} {flags} -p");
                listening(host, path, &args, !udp.is_empty())
            }
            Self::Xfr(path) => listening(host, path, &format!("serve --no-mdns {flags} -p"), false),
            // In one process, so that its CPU time can be read.
            Self::Nuttcp(path) => {
                listening(host, path, &format!("-S --nofork --single-threaded {flags} -P"), false)
            }
        }
    }

    fn client(&self, host: &Host, server: &Host, port: u16, load: &Load) -> Command {
        let (to, warm_up) = (server.ipv4(), load.warm_up_seconds);
        let buffer = load.buffer_bytes.map(|bytes| match self {
            Self::Goodput(..) => format!("--window {bytes}"),
            Self::Iperf3(_) | Self::Iperf2(_) | Self::Xfr(_) => format!("-w {bytes}"),
            Self::Nuttcp(_) => format!("-w{0} -ws{0}", bytes / 1024),
        });
        let streams = load.streams.map(|count| match self {
            Self::Goodput(..) => format!("--streams {count}"),
            Self::Iperf3(_) | Self::Iperf2(_) | Self::Xfr(_) => format!("-P {count}"),
            Self::Nuttcp(_) => format!("-N{count}"),
        });
        let [buffer, streams] = [buffer, streams].map(Option::unwrap_or_default);
        let flags = format!("{buffer} {streams} {}", load.client_flags);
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
            Self::Iperf2(path) => {
                let udp = udp(&|bytes, rate| format!("-u -l {bytes} -b {rate}"));
                let until = match load.datagrams.zip(load.datagram_bytes) {
                    Some((count, bytes)) => format!("-n {}", count * u64::from(bytes)),
                    None => format!("-t {}", load.seconds + warm_up),
                };
                at(host, path, &format!("-c {to} -p {port} {udp} {until} {flags}"))
            }
            Self::Xfr(path) => {
                let udp = udp(&|bytes, rate| format!("-u -l {bytes} -b {rate}"));
                at(
                    host,
                    path,
                    &format!(
                        "{to} -p {port} -t {} --json -q --no-update-check {udp} {flags}",
                        load.seconds
                    ),
                )
            }
            Self::Nuttcp(path) => at(
                host,
                path,
                &format!(
                    "-fparse -P {port} -p {} {} {} {} {flags} {to}",
                    free_ports(load.streams.unwrap_or(1)),
                    udp(&|bytes, rate| format!("-u -l{bytes} -R{}", rate / 1000)),
                    until("-n", format!("-T{}", load.seconds + warm_up)),
                    if warm_up > 0 { "-i1" } else { "" },
                ),
            ),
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

/// Starts a server whose arguments end with its port option.
fn listening(host: &Host, program: &Path, args: &str, udp: bool) -> Server {
    let port = free_port();
    let process = Process::spawn(&mut at(host, program, &format!("{args} {port}")));
    if udp {
        process.wait_for_udp(port);
    } else {
        process.wait_for_tcp(port);
    }
    Server { process, port }
}
