//! How fast goodput is beside its peers, on a veth pair. `docs/benchmarks.md` gives the method.

mod baseline;
mod cases;
mod memory;
mod paced_cpu;
mod race;
mod ratio;
mod start;

use cases::Cases;
use lab::{
    Host, Lab,
    bench::{Options, Report},
};
use race::Race;
use std::process::ExitCode;

fn main() -> ExitCode {
    let names = "tcp-1 tcp-8 tcp-128 cpu cpu-paced udp-1448 udp-64 mixed-tcp mixed-udp start memory \
        memory-json baseline-tcp-1 baseline-tcp-8 baseline-tcp-128 baseline-udp-1448 baseline-udp-64";
    let options = Options::from_args(&Vec::from_iter(names.split(' ')), 7, 2);
    let goodput = options.goodput(lab::goodput!());
    let mut report = Report::start();
    let [batched, unbatched] = [true, false].map(|offloads| Pair::new("routers=0", offloads));
    let (shaped, both) = (Pair::new("rate='5G'", true), [&batched, &unbatched]);
    let cases = Cases { options: &options, goodput: &goodput };
    let races: [(&str, &str, Race); 8] = [
        ("tcp-1", "One TCP stream", cases.one_stream(&batched)),
        ("tcp-8", "8 TCP streams", cases.many_streams(8, &batched)),
        ("tcp-128", "128 TCP streams", cases.many_streams(128, &batched)),
        ("cpu", "CPU for each byte on a 5 Gbit/s link", cases.cost(&shaped)),
        ("udp-1448", "UDP, 1448 bytes", cases.udp(1448, 8.0, both)),
        ("udp-64", "UDP, 64 bytes", cases.udp(64, 40.0, both)),
        ("mixed-tcp", "TCP with iperf3 at one end", cases.mixed(None, &batched)),
        ("mixed-udp", "UDP with iperf3 at one end", cases.mixed(Some(1448), &batched)),
    ];
    for (_, title, race) in races.into_iter().filter(|(name, ..)| options.wants(name)) {
        report.heading(title);
        race.run(&options, &mut report);
    }
    baseline::run(&options, &goodput, both, &mut report);
    if options.wants("cpu-paced") {
        report.heading("CPU for 1 Mbit/s of UDP on loopback");
        paced_cpu::run(&options, &goodput, &mut report);
    }
    if options.wants("start") {
        report.heading("One byte on loopback, start to exit");
        start::run(&options, &goodput, &Lab::new("routers=0").client, &mut report);
    }
    if options.wants("memory") {
        report.heading("Memory");
        memory::run(&options, &goodput, &batched, &mut report);
    }
    if options.wants("memory-json") {
        report.heading("Memory for iperf3 -J -P 128 -i 0.1");
        memory::json_document(&options, &goodput, &batched, &mut report);
    }
    report.finish()
}

/// Two hosts on one path, each with a core of its own.
struct Pair {
    client: Host,
    server: Host,
    offloads: bool,
    /// Holds the router, if there is one.
    _lab: Lab,
}

impl Pair {
    fn new(scenario: &str, offloads: bool) -> Self {
        // The kernel's default may be bbr, whose pacing would be what is measured.
        let lab = Lab::new(format!("{scenario}\ncongestion='cubic'\noffloads={offloads}"));
        let status = std::fs::read_to_string("/proc/self/status").expect("reading /proc");
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        let cores = allowed.and_then(|list| model::units::parse_cpus(list.trim()).ok());
        let Some(&[first, second, ..]) = cores.as_deref() else {
            panic!("this benchmark needs two cores")
        };
        Self {
            client: lab.client.pinned(first),
            server: lab.server.pinned(second),
            offloads,
            _lab: lab,
        }
    }
}
