//! `capacity` and the available bandwidth against links whose rates are known.

use crate::support::{case::Case, rig::Rig};
use analysis::capacity::Capacity;
use lab::bench::{Options, Report, Table};
use model::units::{format_rate, parse_rate};

const CAPACITY_PERCENT: f64 = 2.0;
const AVAILABLE_PERCENT: f64 = 10.0;
const MAX_SECONDS: f64 = 20.0;

/// A name, the lab, flags, the server, and the rate of paced cross traffic.
#[rustfmt::skip]
const LINKS: [[&str; 5]; 20] = [
    ["5M", "rate='5M'", "--up", "", ""],
    ["5M-loss", "rate='5M'\nloss='0.3%'\ndelay='20ms'", "--down", "", ""],
    ["20M-deep-queue", "rate='20M'\nqueue='500ms'", "--up", "", ""],
    ["30M-policer", "rate='100M'\npolicer='30M'", "--up", "", ""],
    ["50M-delay", "rate='50M'\ndelay='100ms'", "--down", "", ""],
    ["100M", "rate='100M'", "--up", "", ""],
    ["100M-short-queue", "rate='100M'\nqueue=10", "--down", "", ""],
    ["100M-loss", "rate='100M'\nloss='0.3%'\ndelay='40ms'\ncongestion='cubic'", "--up", "", ""],
    ["40M-iperf3-up", "rate='40M'", "--up", "iperf3", ""],
    ["40M-iperf3-down", "rate='40M'\nloss='0.3%'", "--down", "iperf3", ""],
    ["40M-iperf2-up", "rate='40M'", "--up", "iperf2", ""],
    ["40M-iperf2-down", "rate='40M'", "--down", "iperf2", ""],
    ["shared-20M-quarter", "rate='20M'", "--up", "", "5M"],
    ["shared-50M-half", "rate='50M'\ndelay='20ms'", "--down", "", "25M"],
    ["shared-100M-third", "rate='100M'", "--down", "", "30M"],
    ["shared-100M-most", "rate='100M'\ndelay='10ms'", "--up", "", "70M"],
    ["fast-300M", "rate='300M'", "--down", "", ""],
    ["fast-1G", "rate='1G'", "--up", "", ""],
    ["fast-1G-loss", "rate='1G'\nloss='0.3%'", "--down", "", ""],
    ["fast-1G-shared", "rate='1G'\noffloads=true", "--up", "", "400M"],
];

pub struct Link {
    pub case: Case,
    cross_bits_per_second: f64,
}

pub fn links() -> Vec<Link> {
    let link = |[name, lab, args, server, cross]: [&str; 5]| Link {
        case: Case {
            name: format!("capacity-{name}"),
            lab: lab.parse().expect("a valid lab"),
            args: args.into(),
            server: server.into(),
            cross: (!cross.is_empty()).then(|| format!("{args} --udp --rate {cross}")),
            alone: name.starts_with("fast"),
            ..Case::default()
        },
        cross_bits_per_second: parse_rate(cross).unwrap_or(0) as f64,
    };
    LINKS.map(link).into()
}

fn measure(link: &Link) -> (&Link, Capacity, f64, f64) {
    const IP_AND_UDP_BYTES: f64 = 28.0;
    let rig = Rig::new(&link.case);
    let output = rig.run(&format!("capacity {} {} --json", rig.target, link.case.args));
    let found: Capacity = output.parse();
    let (scenario, bytes) = (&rig.lab.scenario, found.datagram_bytes.unwrap_or(1448));
    let whole = match scenario.shape(found.direction).policer {
        Some(rate) => rate as f64 * f64::from(bytes) / (f64::from(bytes) + IP_AND_UDP_BYTES),
        None => scenario.udp_bits_per_second(found.direction, bytes),
    };
    (link, found, whole - link.cross_bits_per_second, output.elapsed.as_secs_f64())
}

pub fn run(links: &[Link], options: &Options, report: &mut Report) {
    let wanted = links.iter().filter(|link| options.wants(&link.case.name));
    let wanted: Vec<_> = wanted.flat_map(|link| (0..options.rounds).map(move |_| link)).collect();
    if wanted.is_empty() {
        return;
    }
    report.heading("Capacity and available bandwidth");
    let mut table = Table::new(["Link", "Free", "Capacity", "Available", "Time", "Verdict"]);
    for (link, found, truth, seconds) in
        lab::bench::side_by_side(wanted, crate::SIDE_BY_SIDE, |link| link.case.alone, measure)
    {
        let error = |rate: Option<f64>| rate.map(|rate| 100.0 * (rate / truth - 1.0));
        let errors = [found.bits_per_second, found.available_bits_per_second].map(error);
        let close = match link.case.cross {
            Some(_) => errors[1].is_some_and(|error| error.abs() <= AVAILABLE_PERCENT),
            None => errors[0].is_some_and(|error| error.abs() <= CAPACITY_PERCENT),
        };
        let [capacity, available] = errors.map(|e| e.map_or("-".into(), |e| format!("{e:+.1}%")));
        let (name, time) = (&link.case.name, format!("{seconds:.1} s"));
        let verdict = report.verdict(name, close && seconds < MAX_SECONDS);
        table.row([
            name.replace("capacity-", ""),
            format_rate(truth),
            capacity,
            available,
            time,
            verdict,
        ]);
    }
    report.print(table);
}
