//! Who runs against whom, with which flags, and for which target.

use crate::{
    Pair, ceiling,
    contender::Contender,
    race::{Race, Score},
    ratio::Target::{self, AtLeast, Under},
};
use lab::{
    Goodput,
    bench::{Load, Options, Protocol, Tool},
};

pub struct Cases<'a> {
    pub options: &'a Options,
    pub goodput: &'a Goodput,
}

/// A peer, if it is at hand, and the flags to try for its client and its server.
type Trials = (Option<Tool>, &'static [[&'static str; 2]]);

const NONE: [&str; 2] = ["", ""];

impl Cases<'_> {
    fn ours(&self) -> Tool {
        Tool::Goodput(self.goodput.clone(), Protocol::Iperf3)
    }

    fn tcp_trials(&self) -> Vec<Trials> {
        let options = self.options;
        vec![
            (Some(Tool::iperf3()), &[NONE, ["-Z -l 1M", ""]]),
            (
                options.newer_iperf3(),
                &[
                    ["-Z -l 1M", ""],
                    ["-Z --skip-rx-copy", ""],
                    ["-Z --skip-rx-copy -l 1M", ""],
                    ["-Z --skip-rx-copy -l 1M -w 4M", ""],
                ],
            ),
            (Some(Tool::iperf2()), &[["-l 1M", "-l 1M"]]),
            (
                options.newer_iperf2(),
                &[["", "-l 1M --skip-rx-copy"], ["-l 1M", "-l 1M --skip-rx-copy"]],
            ),
            (Some(options.newer_nuttcp().unwrap_or_else(Tool::nuttcp)), &[["-l1m", ""]]),
            (options.riperf3(), &[["-Z -l 1M", ""], ["-Z --skip-rx-copy -l 1M", ""]]),
            (options.xfr(), &[NONE, ["-w 4M", ""]]),
        ]
    }

    fn udp_trials(&self) -> Vec<Trials> {
        let options = self.options;
        vec![
            (Some(Tool::iperf3()), &[NONE]),
            (
                options.newer_iperf3(),
                &[["--gsro", ""], ["--gsro -w 4M", ""], ["--gsro -w 4M --skip-rx-copy", ""]],
            ),
            (Some(options.newer_iperf2().unwrap_or_else(Tool::iperf2)), &[["-w 4M", "-w 4M"]]),
            (Some(options.newer_nuttcp().unwrap_or_else(Tool::nuttcp)), &[["-w4m -ws4m", ""]]),
            (options.riperf3(), &[["-w 4M --sendmmsg", ""], ["-w 4M --gsro", ""]]),
            (options.xfr(), &[["-w 4M", ""]]),
        ]
    }

    fn race<'a>(&self, score: Score, load: Load, target: Target, pair: &'a Pair) -> Race<'a> {
        let mut race = Race::new(score);
        let ours = race.enter(Contender::of(self.ours(), load, pair));
        let trials =
            if load.datagram_bytes.is_some() { self.udp_trials() } else { self.tcp_trials() };
        let peers = trials.into_iter().filter_map(|(tool, flags)| Some((tool?, flags))).flat_map(
            |(tool, flags)| {
                flags.iter().map(move |&[client_flags, server_flags]| {
                    Contender::of(tool.clone(), Load { client_flags, server_flags, ..load }, pair)
                })
            },
        );
        race.compare(ours, peers, Some(target));
        if pair.is_pinned() && score != Score::Cost && load.streams.is_none() {
            race.compare(
                ours,
                [load
                    .datagram_bytes
                    .map_or_else(|| ceiling::tcp(pair), |bytes| ceiling::udp(bytes, pair))],
                None,
            );
        }
        race
    }

    pub fn tcp<'a>(&self, streams: Option<u16>, target: f64, pair: &'a Pair) -> Race<'a> {
        self.race(Score::Gigabits, Load { streams, ..Load::default() }, AtLeast(target), pair)
    }

    pub fn cost<'a>(&self, shaped: &'a Pair) -> Race<'a> {
        self.race(Score::Cost, Load::default(), Under(0.5), shaped)
    }

    pub fn udp<'a>(&self, bytes: u32, target: f64, pair: &'a Pair) -> Race<'a> {
        let score = if bytes < 1000 { Score::Datagrams(bytes) } else { Score::Gigabits };
        self.race(
            score,
            Load { datagram_bytes: Some(bytes), ..Load::default() },
            AtLeast(target),
            pair,
        )
    }

    /// goodput at one end and the newest iperf3 at the other, beside that iperf3 at both.
    pub fn mixed<'a>(&self, datagram_bytes: Option<u32>, pair: &'a Pair) -> Race<'a> {
        let (mut race, load) =
            (Race::new(Score::Gigabits), Load { datagram_bytes, ..Load::default() });
        let peer = self.options.newer_iperf3().unwrap_or_else(Tool::iperf3);
        let alone = race.enter(Contender::of(peer.clone(), load, pair));
        for tools in [[self.ours(), peer.clone()], [peer, self.ours()]] {
            let mixed = race.enter(Contender::of_both(tools, load, pair));
            race.compare_entries(mixed, alone, AtLeast(1.0));
        }
        race
    }
}
