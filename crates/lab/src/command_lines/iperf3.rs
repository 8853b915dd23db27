//! iperf3's values, peers and listed differences.

use super::{
    Program,
    difference::Difference,
    facts::{without_numbers, without_prefixes},
    line::Line,
    trial::PASSWORD,
};
use crate::{Process, ports::Listener, random::Random};
use model::Role;
use std::{fs, path::Path};

pub(super) const PROGRAM: Program = Program {
    name: "iperf3",
    version_flag: "-v",
    more_help: "Client:\n --bandwidth\n --linux-congestion\n --no-fq-socket-pacing\n",
    values: VALUES,
    optional_values: &["--timestamps", "--cntl-ka", "--debug"],
    not_drawn: &["-s", "-c"],
    frequent: &["-u", "-J", "-R", "-P", "-V", "-1"],
    complete,
    prepare,
    server_for,
    client_for,
    normalise,
    differences: DIFFERENCES,
};

const RATES: &str = "1M 500K 2m 1.5M 3000000 0 0.01G 2M/5 | 1e6 5Mbit 2Mbps/2 +1M 1M/0 1M/2x 0x100000 1x abc '' -1 0.4";
const ALGORITHMS: &str = "cubic reno | nonsense CUBIC ''";

const VALUES: &[(&str, &str)] = &[
    ("-p", "5300 | 05300 +5300 5300x 5300.5 0 65536 -1 abc"),
    ("-f", "k m g t K M G T | mbits Kbytes a b x ''"),
    ("-i", "1 0.5 .3 0 2 | 1s 500ms 0.05 61 -1 5e-1 abc ''"),
    ("-I", "pid | missing/pid"),
    ("-F", "input | missing /dev/zero /dev/null"),
    ("-A", "0 0,0 | 0/0 0x0 0, 0,x 999 1025 -1 abc"),
    ("-B", "$OWN $OWN%eth0 | 0.0.0.0 $OWN6 $OWN%nonsense 10.77.9.9"),
    ("--bind-dev", "eth0 | nonsense ''"),
    ("--logfile", "log | missing/log"),
    ("--timestamps", "%H:%M:%S %s_ [%F_%T] | '' text %Q"),
    ("--rcv-timeout", "5000 120000 | 5000ms 99 0 -1 abc"),
    ("--snd-timeout", "5000 0 | 5000ms 5e3 -1 abc"),
    ("--cntl-ka", "60/10/3 60 /5 //3 | 10/5/3 60s 60/1/2/3 abc '' 99999"),
    ("--debug", "1 4 | 0 10 -1 abc"),
    ("--server-bitrate-limit", "1G 100M/2 0 | 1K 1G/0 1G/2s 1G/100 1Gbit abc"),
    ("--idle-timeout", "60 | 60s 60.5 1m 0 -1 abc"),
    ("--server-max-duration", "60 1 0 | 60s 1.5 1m -1 abc"),
    ("--rsa-private-key-path", "private | missing input"),
    ("--authorized-users-path", "users | missing"),
    ("--time-skew-threshold", "10 | 10s 100000 0 abc"),
    ("--username", "ada | bob"),
    ("--rsa-public-key-path", "public | missing input"),
    ("-X", "$OWN"),
    ("--nstreams", "2 | 0 1K abc"),
    ("--connect-timeout", "3000 3K | 0 3000.5 3000ms 3s -1 abc"),
    ("-b", RATES),
    ("--bandwidth", RATES),
    ("--pacing-timer", "1000 1K | 0 0.5 100us -1 abc"),
    ("--fq-rate", "5M 0 2000k | 5Mbit 5M/2 5e6 1x abc"),
    ("-t", "1 2 | 1s 1sec 1m 01 +1 1.5 0.5 1e1 0 -1 86401 abc"),
    ("-n", "100K 200000 0.2M 256k | 100KB 2e5 1 0 0.5 1x abc"),
    ("-k", "2 5 10 | 0.01K 1 0 2.5 2x abc"),
    ("-l", "1000 1K 8k 1400 | 16 15 1 100K 1M 2M 1.5K 1KB 0 -1 1x abc"),
    ("--cport", "5400 | 5400x 0 65536 abc"),
    ("-P", "2 3 1 | 2x 2.5 +2 0 129 -1 abc"),
    ("-w", "64K 128k 100000 | 0 0.1M 64KB 500M 1G -1 1x abc"),
    ("-C", ALGORITHMS),
    ("--linux-congestion", ALGORITHMS),
    ("-M", "1000 536 1400 | 0 1K 1000b 10 9000 40000 -1 abc"),
    ("-S", "0x10 32 040 0 184 | 255 256 16x 0X10 08 -1 ef"),
    ("--dscp", "46 ef af41 cs1 0 0x2e | EF va cs0 le lowdelay 63 64 10x -1 abc"),
    ("-L", "1 0x12345 | 0 5x 0x100000 abc"),
    ("-O", "1 0 | 1s 0.5 1.5 601 -1 abc"),
    ("-T", "title | '' %s é"),
    ("--extra-data", "text | '' \"é\\"),
];

const SERVER_LOGIN: &str = "--rsa-private-key-path private --authorized-users-path users";
const CLIENT_LOGIN: &str = "--username ada --rsa-public-key-path public";

fn has_login(line: &Line) -> bool {
    line.has("--username --rsa-public-key-path --rsa-private-key-path --authorized-users-path")
}

fn uses_ipv6(line: &Line) -> bool {
    line.has("-6") || line.values("-B").contains(&"$OWN6")
}

fn complete(line: &mut Line, random: &mut Random) {
    if has_login(line) && random.chance(0.8) {
        line.prepend(if line.role == Role::Server { SERVER_LOGIN } else { CLIENT_LOGIN });
    }
    if line.role == Role::Server {
        line.prepend(random.pick(&["-s", "--server"]));
    } else {
        let ipv6 = uses_ipv6(line) || random.chance(if line.has("-L") { 0.7 } else { 0.05 });
        let host =
            if ipv6 { "$SERVER6" } else { random.pick(&["$SERVER", "$SERVER", "$SERVER%eth0"]) };
        let ends = line.has("-t -n -k") || (line.values("-F") == ["input"] && random.chance(0.5));
        line.prepend(&format!("-c {host} {}", if ends { "" } else { "-t 1" }));
    }
    if random.chance(0.02) {
        line.append("stray");
    }
}

fn prepare(folder: &Path) {
    let openssl = |args: &str, input: &str| {
        let mut command = crate::command(format!("openssl {args}"));
        Process::spawn_with_input(command.current_dir(folder), input).wait().success().stdout
    };
    openssl("genrsa -out private 2048", "");
    openssl("rsa -in private -pubout -out public", "");
    let digest = openssl("sha256 -r", &format!("{{ada}}{PASSWORD}"));
    fs::write(folder.join("users"), format!("ada,{}\n", &digest[..64])).expect("writing a file");
}

fn server_for(line: &Line) -> String {
    let login = if has_login(line) { SERVER_LOGIN } else { "" };
    format!("-s -1 -J -p {} {login}", line.port("-p").unwrap_or(5201))
}

fn client_for(line: &Line, listener: Listener, random: &mut Random) -> String {
    let host = if uses_ipv6(line) { "$SERVER6" } else { "$SERVER" };
    let login = if has_login(line) { CLIENT_LOGIN } else { "" };
    let plan =
        random.pick(&["", "-R", "-u", "-u -R", "-P 2", "--bidir", "--get-server-output", "-t 2"]);
    format!("-c {host} -p {} -t 1 -b 2M {plan} {login}", listener.port)
}

/// The settings of the test must be equal, so that a value is known to be read alike.
fn normalise(line: &Line, fact: &str) -> Option<String> {
    let is_setting =
        [".test_start.", ".sock_bufsize", ".tcp_mss ", ".fq_rate", ".title", ".extra_data"]
            .iter()
            .any(|key| fact.contains(key));
    if is_setting || fact.contains("Starting Test") && !line.has("--timestamps") {
        return Some(fact.into());
    }
    if fact.starts_with("peer ") && line.role == Role::Client {
        return None;
    }
    let shape = match fact.split_once(" = \"").filter(|(path, _)| path.contains(": .")) {
        Some((path, _)) => return Some(format!("{path} = text")),
        None if fact.contains(": .") => fact.replace("= -", "= "),
        None => fact.split_inclusive("Cookie:").next()?.into(),
    };
    Some(without_prefixes(&without_numbers(&shape), line.has("-f") && !fact.starts_with("peer")))
}

const DIFFERENCES: &[Difference] = &[];
