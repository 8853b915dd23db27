//! How fast goodput is beside its peers, on a veth pair. `docs/benchmarks.md` gives the method.

mod memory;
mod race;

use lab::{
    Goodput, Host, Lab,
    bench::{Load, Options, Protocol, Report, Tool},
};
use race::{Race, Unit};
use std::process::ExitCode;

const CASES: [&str; 4] = ["tcp", "udp-1448", "udp-64", "memory"];

fn main() -> ExitCode {
    let options = Options::from_args(&CASES, 7, 3);
    let goodput = options.goodput(lab::goodput!());
    let mut report = Report::start();
    let (batched, unbatched) = (Pair::new(true), Pair::new(false));
    if options.wants("tcp") {
        report.heading("One TCP stream");
        tcp(&options, &goodput, &batched).run(&options, &mut report);
    }
    for (bytes, unit, target) in [(1448, Unit::Gigabits, 8.0), (64, Unit::MillionDatagrams, 40.0)] {
        if options.wants(&format!("udp-{bytes}")) {
            report.heading(&format!("UDP, {bytes} bytes, delivered"));
            let load = Load { datagram_bytes: Some(bytes), ..Load::default() };
            let mut race = Race::new(unit);
            udp(&mut race, &options, &goodput, load, target, [&batched, &unbatched]);
            race.run(&options, &mut report);
        }
    }
    if options.wants("memory") {
        report.heading("Memory");
        memory::run(&options, &goodput, &batched, &mut report);
    }
    report.finish()
}

/// Two hosts on one link, each with a core of its own.
struct Pair {
    client: Host,
    server: Host,
    offloads: bool,
}

impl Pair {
    fn new(offloads: bool) -> Self {
        // The kernel's default may be bbr, whose pacing would be what is measured.
        let lab = Lab::new(format!("routers=0\ncongestion='cubic'\noffloads={offloads}"));
        let status = std::fs::read_to_string("/proc/self/status").expect("reading /proc");
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        let cores = allowed.and_then(|list| model::units::parse_cpus(list.trim()).ok());
        let Some(&[first, second, ..]) = cores.as_deref() else {
            panic!("this benchmark needs two cores")
        };
        Self { client: lab.client.pinned(first), server: lab.server.pinned(second), offloads }
    }
}

/// Plain reads and writes at both ends.
fn copying(load: Load) -> Load {
    Load { client_flags: "--copy", server_flags: "--copy", ..load }
}

fn tcp<'a>(options: &Options, goodput: &Goodput, pair: &'a Pair) -> Race<'a> {
    let (mut race, load) = (Race::new(Unit::Gigabits), Load::default());
    let ours = |protocol| Tool::Goodput(goodput.clone(), protocol);
    let tuned = race.enter(ours(Protocol::Iperf3), load, pair);
    let iperf3 = race.enter(Tool::iperf3(), load, pair);
    race.compare(tuned, iperf3, Some(1.5));
    for (protocol, peer) in [(Protocol::Iperf2, Tool::Iperf2), (Protocol::Nuttcp, Tool::Nuttcp)] {
        let (ours, theirs) = (race.enter(ours(protocol), load, pair), race.enter(peer, load, pair));
        race.compare(ours, theirs, Some(1.5));
    }
    let plain = race.enter(ours(Protocol::Iperf3), copying(load), pair);
    race.compare(plain, iperf3, None);
    if let Some(path) = options.newer_iperf3() {
        let best = Load { client_flags: "-Z --skip-rx-copy -l 1M", ..load };
        let newer = race.enter(Tool::Iperf3(path), best, pair);
        race.compare(tuned, newer, None);
    }
    race
}

fn udp<'a>(
    race: &mut Race<'a>,
    options: &Options,
    goodput: &Goodput,
    load: Load,
    target: f64,
    [batched, unbatched]: [&'a Pair; 2],
) {
    let ours = || Tool::Goodput(goodput.clone(), Protocol::Iperf3);
    let tuned = race.enter(ours(), load, batched);
    let iperf3 = race.enter(Tool::iperf3(), load, batched);
    race.compare(tuned, iperf3, Some(target));
    // A veth pair never splits a batch, so these show what each datagram costs on its own.
    let plain = race.enter(ours(), copying(load), unbatched);
    let iperf3 = race.enter(Tool::iperf3(), load, unbatched);
    race.compare(plain, iperf3, Some(1.0));
    let split_by_kernel = race.enter(ours(), load, unbatched);
    race.compare(split_by_kernel, iperf3, None);
    if let Some(path) = options.newer_iperf3() {
        let newer =
            race.enter(Tool::Iperf3(path), Load { client_flags: "--gsro", ..load }, batched);
        race.compare(tuned, newer, None);
    }
}
