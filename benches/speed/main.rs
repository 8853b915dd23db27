//! How fast goodput is beside its peers, on a veth pair. `docs/benchmarks.md` gives the method.

mod baseline;
mod cases;
mod ceiling;
mod contender;
mod memory;
mod paced_cpu;
mod race;
mod ratio;
mod round_trips;

use cases::Cases;
use lab::{
    Host, Lab,
    bench::{Options, Report},
};
use race::Race;
use std::process::ExitCode;

fn main() -> ExitCode {
    let names = "tcp-1 tcp-8 tcp-128 udp-1448 udp-64 udp-batches rr cost unpinned-tcp-1 unpinned-tcp-8 \
        unpinned-tcp-128 unpinned-udp-1448 unpinned-udp-64 unpinned-udp-batches unpinned-rr unpinned-cost \
        mixed-tcp mixed-udp cpu-paced memory memory-json baseline-tcp-1 baseline-tcp-8 baseline-tcp-128 \
        baseline-udp-1448 baseline-udp-64";
    let options = Options::from_args(&Vec::from_iter(names.split(' ')), 15, 1);
    let goodput = lab::goodput!();
    let mut report = Report::start();
    let cases = Cases { options: &options, goodput: &goodput };
    let scenarios = [("routers=0", true), ("routers=0", false), ("rate='5G'", true)];
    let [pinned, unpinned] = [true, false]
        .map(|pins| scenarios.map(|(scenario, offloads)| Pair::new(scenario, offloads, pins)));
    for (prefix, suffix, [batched, unbatched, shaped]) in
        [("", "", &pinned), ("unpinned-", ", unpinned", &unpinned)]
    {
        let races: [(&str, &str, Race); 10] = [
            ("tcp-1", "One TCP stream", cases.tcp(None, 1.4, batched)),
            ("tcp-8", "8 TCP streams", cases.tcp(Some(8), 1.5, batched)),
            ("tcp-128", "128 TCP streams", cases.tcp(Some(128), 1.5, batched)),
            ("udp-1448", "UDP, 1448 bytes, offloads off", cases.udp(1448, 1.25, unbatched)),
            ("udp-64", "UDP, 64 bytes, offloads off", cases.udp(64, 1.5, unbatched)),
            ("udp-batches", "UDP in batches, 1448 bytes", cases.udp(1448, 1.4, batched)),
            ("rr", "Round trips on one connection", round_trips::race(&goodput, batched)),
            ("cost", "CPU for each byte on a 5 Gbit/s link", cases.cost(shaped)),
            ("mixed-tcp", "TCP with iperf3 at one end", cases.mixed(None, batched)),
            ("mixed-udp", "UDP with iperf3 at one end", cases.mixed(Some(1448), batched)),
        ];
        for (name, title, race) in races {
            let name = format!("{prefix}{name}");
            if names.split(' ').any(|known| known == name) && options.wants(&name) {
                report.heading(&format!("{title}{suffix}"));
                race.run(&name, &options, &mut report);
            }
        }
    }
    let [batched, unbatched, _] = &pinned;
    baseline::run(&options, &goodput, [batched, unbatched], &mut report);
    if options.wants("cpu-paced") {
        report.heading("CPU for 1 Mbit/s of UDP on loopback");
        paced_cpu::run(&options, &goodput, &mut report);
    }
    if options.wants("memory") {
        report.heading("Memory");
        memory::run(&options, &goodput, batched, &mut report);
    }
    if options.wants("memory-json") {
        report.heading("Memory for iperf3 -J -P 128 -i 0.1");
        memory::json_document(&options, &goodput, batched, &mut report);
    }
    report.finish()
}

/// Two hosts on one path.
struct Pair {
    client: Host,
    server: Host,
    offloads: bool,
    /// Holds the router, if there is one.
    _lab: Lab,
}

impl Pair {
    fn new(scenario: &str, offloads: bool, pins: bool) -> Self {
        // The kernel's default may be bbr, whose pacing would be what is measured.
        let lab = Lab::new(format!("{scenario}\ncongestion='cubic'\noffloads={offloads}"));
        let status = std::fs::read_to_string("/proc/self/status").expect("reading /proc");
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        let cores = allowed.and_then(|list| model::units::parse_cpus(list.trim()).ok());
        let Some(&[first, second, ..]) = cores.as_deref() else {
            panic!("this benchmark needs two cores")
        };
        let place = |host: &Host, core| if pins { host.pinned(core) } else { host.clone() };
        Self {
            client: place(&lab.client, first),
            server: place(&lab.server, second),
            offloads,
            _lab: lab,
        }
    }

    /// Whether each has a core of its own.
    fn is_pinned(&self) -> bool {
        self.client.core().is_some()
    }
}
