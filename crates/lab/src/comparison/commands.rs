//! A case's command lines, in the words of each program.

use super::case::{Case, Directions, MishapKind, Program, Protocol};
use crate::{Goodput, Host, without_sendfile};
use model::Role;
use std::{net::IpAddr, path::PathBuf, process::Command};

/// What a native end is told to wait for a peer that will never answer.
pub(super) const SHORT_TIMEOUT_SECONDS: u32 = 3;

#[derive(Debug, Clone)]
pub(super) struct Programs {
    pub goodput: Goodput,
    /// In the order of [`Protocol`].
    pub newest: [Option<PathBuf>; 3],
}

impl Programs {
    /// `prefix` is a program that runs the rest of its arguments.
    pub fn command(
        &self,
        case: &Case,
        role: Role,
        host: &Host,
        prefix: &[String],
        args: &str,
    ) -> Command {
        let (protocol, program) = (case.ends.protocol, case.ends.program(role));
        let path = match (program, &self.newest[protocol as usize]) {
            (Program::Native | Program::DropIn, _) => self.goodput.binary().into(),
            (Program::Newest | Program::NewestWithoutSendfile, Some(path)) => path.clone(),
            _ => crate::program(protocol.program_name()),
        };
        let mut words = prefix.iter().map(PathBuf::from).chain([path]);
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words).args((program == Program::DropIn).then_some(protocol.program_name()));
        command.args(args.split_whitespace()).env("GOODPUT_HISTORY", self.goodput.history());
        host.enter(&mut command);
        if matches!(program, Program::WithoutSendfile | Program::NewestWithoutSendfile) {
            without_sendfile(&mut command);
        }
        command
    }
}

impl Protocol {
    pub fn program_name(self) -> &'static str {
        ["iperf3", "iperf", "nuttcp"][self as usize]
    }

    pub fn scheme(self) -> &'static str {
        ["iperf3", "iperf2", "nuttcp"][self as usize]
    }

    /// Each case has a network of its own, so it uses the usual port.
    pub fn port(self) -> u16 {
        [5201, 5001, 5000][self as usize]
    }
}

/// A line of words, built from those that apply.
#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn flag(mut self, applies: bool, words: &str) -> Self {
        self.0.extend(applies.then(|| words.into()));
        self
    }

    fn value(mut self, flag: &str, value: Option<impl ToString>) -> Self {
        self.0.extend(value.map(|value| format!("{flag}{}", value.to_string())));
        self
    }

    fn line(self) -> String {
        self.0.join(" ")
    }
}

impl Case {
    /// The program and its arguments, as one would type them.
    pub(super) fn command_line(&self, role: Role, address: IpAddr) -> String {
        let name = self.ends.protocol.program_name();
        let program = match self.ends.program(role) {
            Program::Native => "goodput".into(),
            Program::DropIn => format!("goodput {name}"),
            _ => name.into(),
        };
        let args =
            if role == Role::Client { self.client_args(address) } else { self.server_args() };
        format!("{program} {args}")
    }

    fn short_timeout(&self, role: Role) -> Option<u32> {
        let loses_peer = [MishapKind::Suspend, MishapKind::Kill, MishapKind::Interrupt];
        let loses_peer = loses_peer.iter().any(|kind| self.has_mishap(*kind, role.other()));
        loses_peer.then_some(SHORT_TIMEOUT_SECONDS)
    }

    pub(super) fn server_args(&self) -> String {
        let (plan, scenario, words) = (&self.plan, self.scenario(), Words::default());
        let ipv6 = scenario.ipv6 && scenario.tunnel != Some(crate::Tunnel::Ssh);
        let words = match (self.ends.server, self.ends.protocol) {
            (Program::Native, _) => words
                .flag(true, "serve --json")
                .value("--timeout ", self.short_timeout(Role::Server)),
            (_, Protocol::Iperf3) => words.flag(true, "-s -J"),
            (_, Protocol::Iperf2) => words
                .flag(true, "-s -f b")
                .flag(ipv6, "-V")
                .flag(plan.udp, "-u")
                .value("-l ", plan.length_bytes.filter(|_| plan.udp)),
            (_, Protocol::Nuttcp) => words.flag(true, "-S --nofork").flag(ipv6, "-6"),
        };
        words.line()
    }

    pub(super) fn client_args(&self, address: IpAddr) -> String {
        let (plan, protocol, scenario) = (&self.plan, self.ends.protocol, self.scenario());
        let (down, duplex) =
            (plan.direction == Directions::Down, plan.direction == Directions::Duplex);
        let omit = Some(plan.omit_seconds).filter(|seconds| *seconds > 0);
        let window = plan.window_kibibytes.map(|size| format!("{size}K"));
        let stream_rate =
            plan.kilobits_per_second.map(|rate| rate * 1000).or(plan.udp.then_some(0));
        // The routes set it too, for the protocols that cannot carry it.
        let congestion = scenario.congestion.filter(|_| {
            !plan.udp
                && protocol == Protocol::Iperf3
                && !self.has_mishap(MishapKind::FullDisk, Role::Client)
        });
        let words = Words::default();
        let words = match (self.ends.client, protocol) {
            (Program::Native, _) => {
                let target = std::net::SocketAddr::new(address, protocol.port());
                let streams_events = self.has_mishap(MishapKind::BlockedOutput, Role::Client);
                words
                    .flag(true, &format!("test {}://{target} --no-save", protocol.scheme()))
                    .flag(true, if streams_events { "--json-stream" } else { "--json" })
                    .flag(plan.udp, "--udp")
                    .flag(down, "--down")
                    .flag(duplex, "--duplex")
                    .value("--streams ", Some(plan.streams))
                    .value("--time ", plan.seconds)
                    .value("--bytes ", plan.total_bytes())
                    .value("--omit ", omit)
                    .value("--rate ", stream_rate.map(|rate| rate * u64::from(plan.streams)))
                    .value("--length ", plan.length_bytes)
                    .value("--window ", window)
                    .value("--congestion ", congestion)
                    .value("--timeout ", self.short_timeout(Role::Client))
            }
            (_, Protocol::Iperf3 | Protocol::Iperf2) => {
                let is_iperf3 = protocol == Protocol::Iperf3;
                let amount_is_for = if is_iperf3 { 1 } else { plan.streams.into() };
                words
                    .flag(true, &format!("-c {address} {}", if is_iperf3 { "-J" } else { "-f b" }))
                    .flag(!is_iperf3 && address.is_ipv6(), "-V")
                    .flag(plan.udp, "-u")
                    .flag(down, "-R")
                    .flag(duplex, if is_iperf3 { "--bidir" } else { "--full-duplex" })
                    .value("-P ", Some(plan.streams).filter(|streams| *streams > 1))
                    .value("-t ", plan.seconds)
                    .value("-n ", plan.total_bytes().map(|bytes| bytes / amount_is_for))
                    .value("-O ", omit)
                    .value("-b ", stream_rate)
                    .value("-l ", plan.length_bytes)
                    .value("-w ", window)
                    .value("-C ", congestion)
            }
            (_, Protocol::Nuttcp) => words
                .flag(true, "-fparse")
                .flag(address.is_ipv6(), "-6")
                .flag(plan.udp, "-u")
                .flag(down, "-r")
                .flag(down && scenario.nat, "-F")
                .value("-N", Some(plan.streams).filter(|streams| *streams > 1))
                .value("-T", plan.seconds)
                .value("-n", plan.blocks.map(|blocks| blocks * u64::from(plan.streams)))
                .value("-R", plan.total_bits_per_second().map(|rate| rate / 1000))
                .value("-l", plan.length_bytes)
                .value("-w", plan.window_kibibytes)
                .flag(true, &address.to_string()),
        };
        words.line()
    }
}
