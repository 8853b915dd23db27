//! The lines of iperf3 that hold settings and side results. Most need `-V`.

use super::{Line, OpenTest};
use model::{Cpu, Role, Transport, text::printable, units::time_from_seconds};

#[derive(Clone, Copy)]
pub(super) enum Setting {
    Reverse,
    Cookie,
    Mss,
    Rate,
    Start,
    Cpu,
    Congestion,
}

const OPENINGS: [(&str, Setting); 7] = [
    ("Reverse mode, remote host", Setting::Reverse),
    ("Cookie: ", Setting::Cookie),
    ("TCP MSS: ", Setting::Mss),
    ("Target Bitrate: ", Setting::Rate),
    ("Starting Test: protocol: ", Setting::Start),
    ("CPU Utilization: local/", Setting::Cpu),
    ("snd_tcp_congestion ", Setting::Congestion),
];

pub(super) fn find(line: Line) -> Option<(Line, Setting)> {
    OPENINGS.iter().find_map(|(words, setting)| Some((line.at(words)?.0, *setting)))
}

pub(super) fn version(line: Line) -> Option<String> {
    let (line, rest) = line.at("iperf 3.")?;
    let is_alone = !rest.contains(' ') && !line.prefix.trim_end().ends_with(char::is_alphabetic);
    is_alone.then(|| format!("3.{}", printable(rest, 20)))
}

impl OpenTest {
    pub(super) fn apply(&mut self, setting: Setting, text: &str) {
        let words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let plan = &mut self.draft.test.plan;
        match (setting, &words[..]) {
            (Setting::Reverse, _) => self.is_reverse = true,
            (Setting::Mss, [_, _, bytes, default @ ..]) => {
                self.tcp.mss_bytes = bytes.parse().ok().filter(|bytes| *bytes > 0);
                plan.mss_bytes = self.tcp.mss_bytes.filter(|_| default.is_empty());
            }
            (Setting::Rate, [_, _, rate]) => plan.rate_bits_per_second = rate.parse().ok(),
            (
                Setting::Start,
                [_, _, _, protocol, streams, _, length, _, _, _, omit, _, amount, unit, rest @ ..],
            ) => {
                plan.transport = match *protocol {
                    "UDP" => Transport::Udp,
                    "SCTP" => Transport::Sctp,
                    _ => Transport::Tcp,
                };
                plan.streams = streams.parse().unwrap_or(1).max(1);
                plan.rate_bits_per_second = (plan.rate_bits_per_second.filter(|rate| *rate > 0))
                    .map(|rate| rate.saturating_mul(plan.streams.into()));
                plan.length_bytes = length.parse().ok().filter(|bytes| *bytes > 0);
                plan.omit = omit.parse().ok().and_then(time_from_seconds).unwrap_or_default();
                let amount = amount.parse::<u64>().ok().filter(|amount| *amount > 0);
                match *unit {
                    "bytes" => plan.bytes = amount,
                    "blocks" => plan.blocks = amount,
                    _ => plan.time = amount.and_then(|seconds| time_from_seconds(seconds as f64)),
                }
                if let [.., "tos", tos] = rest {
                    plan.tos = tos.parse().ok().filter(|tos| *tos > 0);
                }
            }
            (Setting::Cpu, [_, _, _, own, own_parts, _, far, far_parts]) => {
                let role = self.role.unwrap_or(Role::Client);
                let ends = [(role, cpu(own, own_parts)), (role.other(), cpu(far, far_parts))];
                self.draft.test.cpu =
                    ends.into_iter().filter_map(|(r, cpu)| Some((r, cpu?))).collect();
            }
            (Setting::Congestion, [_, name]) => self.tcp.congestion = Some(printable(name, 40)),
            _ => {}
        }
    }
}

/// `2.8%` and `(0.1%u/2.7%s)`. An end that never reported shows as 0.
fn cpu(total: &str, parts: &str) -> Option<Cpu> {
    let percent = |text: &str| text.split('%').next()?.parse().ok();
    let (user, system) = parts.strip_prefix('(')?.split_once('/')?;
    Some(Cpu {
        total_percent: percent(total).filter(|total| *total > 0.0)?,
        user_percent: percent(user),
        system_percent: percent(system),
        cores: None,
    })
}
