//! This build against another goodput binary, such as the last release.

use crate::{
    Pair,
    contender::Contender,
    race::{Race, Score},
    ratio::Target,
};
use lab::{
    Goodput,
    bench::{Load, Options, Protocol, Report, Tool},
};

const VARIABLE: &str = "GOODPUT_BENCH_BASELINE";

pub fn run(options: &Options, goodput: &Goodput, pairs: [&Pair; 2], report: &mut Report) {
    let tcp = |streams| Load { streams, ..Load::default() };
    let udp = |bytes| Load { datagram_bytes: Some(bytes), ..Load::default() };
    let cases = [
        ("baseline-tcp-1", "One TCP stream", Score::Gigabits, tcp(None)),
        ("baseline-tcp-8", "8 TCP streams", Score::Gigabits, tcp(Some(8))),
        ("baseline-tcp-128", "128 TCP streams", Score::Gigabits, tcp(Some(128))),
        ("baseline-udp-1448", "UDP, 1448 bytes", Score::Gigabits, udp(1448)),
        ("baseline-udp-64", "UDP, 64 bytes", Score::Datagrams(64), udp(64)),
    ];
    for (name, title, score, load) in cases.into_iter().filter(|(name, ..)| options.wants(name)) {
        let Some(path) = std::env::var_os(VARIABLE) else {
            return report.print(format!("No baseline was measured: {VARIABLE} names no binary."));
        };
        let mut race = Race::new(score);
        // Without offloads, UDP shows what each datagram costs.
        for pair in pairs.into_iter().filter(|pair| pair.offloads || load.datagram_bytes.is_some())
        {
            let builds = [("goodput", goodput.clone()), ("baseline", Goodput::new(&path))];
            let [current, baseline] = builds.map(|(name, build)| {
                let name = format!("{name}{}", if pair.offloads { "" } else { ", offloads off" });
                race.enter(Contender {
                    name,
                    ..Contender::of(Tool::Goodput(build, Protocol::Iperf3), load, pair)
                })
            });
            race.compare_entries(current, baseline, Target::AtLeast(1.0));
        }
        report.heading(&format!("{title}, against the baseline"));
        race.run(name, options, report);
    }
}
