//! iperf2's values, peers and listed differences.

use super::{
    Program,
    difference::{Difference, REFUSED_FLAGS},
    facts::{without_numbers, without_prefixes},
    line::Line,
};
use crate::{ports::Listener, random::Random};
use model::Role;

pub(super) const PROGRAM: Program = Program {
    name: "iperf",
    version_flag: "-v",
    more_help: "",
    values: VALUES,
    optional_values: &[
        "--permit-key",
        "--histograms",
        "--udp-histogram",
        "--isochronous",
        "--connect-only",
        "--near-congestion",
        "--bounceback",
    ],
    not_drawn: &["-s", "-c"],
    frequent: &["-u", "-e", "-i", "-P"],
    complete,
    prepare: |_| {},
    server_for,
    client_for,
    normalise,
    differences: DIFFERENCES,
};

const VALUES: &[(&str, &str)] = &[
    ("-b", "1M 500k 2m 100pps | 0 1.5M 1M,100K 1e6 abc"),
    ("-f", "k m K M b a | g A x mbits"),
    ("-i", "0.5 1 .25 | 0.01 0 -1 1s abc"),
    ("-l", "1000 1K 8k | 16 100K 0 abc"),
    ("-o", "log"),
    ("-p", "5300 | 5300-5301 0 70000 abc"),
    ("-w", "64K 256k 1M | 100 0 abc"),
    ("-B", "$OWN $OWN%eth0 | $OWN:5400 $OWN6"),
    ("-M", "1000 536 | 1K 0 10 abc"),
    ("-S", "0x10 32 ef af41 | 0 256 abc"),
    ("-Z", "cubic reno | nonsense"),
    ("-t", "1 0.5 | -1 0 1s abc"),
    ("-n", "100K 1m 20000 | 0 1 abc"),
    ("-F", "input | missing"),
    ("-H", "$OWN"),
    ("-L", "5400 | 0 abc"),
    ("-P", "1 2 3 | 0 -1 abc"),
    ("-T", "1 255 | 0 256 abc"),
    ("-x", "C D CS CDMSV V | c x"),
    ("-y", "C c | x"),
    ("--permit-key", "key"),
    ("--permit-key-timeout", "5"),
    ("--histograms", "1m,100 100u,1000"),
    ("--udp-histogram", "1,1000"),
    ("--tcp-rx-window-clamp", "64K"),
    ("--bounceback", "5"),
    ("--bounceback-hold", "1 0"),
    ("--bounceback-period", "0.2 1 0"),
    ("--connect-only", "2"),
    ("--connect-retries", "2 0"),
    ("--fq-rate", "1M 500k"),
    ("--ipg", "0.1 1"),
    ("--isochronous", "60:1m,0 30:500k,100k"),
    ("--near-congestion", "0.5"),
    ("--tcp-write-prefetch", "16K"),
    ("--txdelay-time", "0.2 1"),
    ("--txstart-time", "1"),
];

fn complete(line: &mut Line, _: &mut Random) {
    match line.role {
        Role::Server => line.prepend("-s"),
        Role::Client => {
            let host = if line.has("-V") { "$SERVER6" } else { "$SERVER" };
            line.prepend(&format!("-c {host} {}", if line.has("-n -t") { "" } else { "-t 1" }));
        }
    }
}

fn server_for(line: &Line) -> String {
    let udp = if line.has("-u") { "-u" } else { "" };
    format!("-s -V {udp} -p {}", line.port("-p").unwrap_or(5001))
}

fn client_for(line: &Line, listener: Listener, random: &mut Random) -> String {
    let ipv6 = line.values("-B").contains(&"$OWN6");
    let host = if ipv6 { "$SERVER6 -V" } else { "$SERVER" };
    let udp = if listener.udp { "-u" } else { "" };
    format!("-c {host} -t 1 -p {} {udp} {}", listener.port, random.pick(&["", "", "-P 2"]))
}

fn normalise(line: &Line, fact: &str) -> Option<String> {
    let is_compared = !fact.starts_with("peer ") || line.role == Role::Server;
    is_compared.then(|| without_prefixes(&without_numbers(fact), line.has("-f")))
}

const DIFFERENCES: &[Difference] = &[REFUSED_FLAGS];
