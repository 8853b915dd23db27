//! iperf3's values, peers and listed differences.

use super::{
    Program,
    difference::{Difference, Pair},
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

fn is_warning(fact: &str) -> bool {
    fact.to_lowercase().contains("warning: ") || fact.contains(".warnings[]")
}

fn is_output(fact: &str) -> bool {
    ["stdout: ", "stderr: ", "log: "].iter().any(|channel| fact.starts_with(channel))
}

/// Whether the original's test failed, even where it exits 0.
fn original_failed(pair: &Pair) -> bool {
    let error =
        |fact: &String| is_output(fact) && (fact.contains("error - ") || fact.contains(".error"));
    pair.original.failed() || pair.original.facts.iter().any(error)
}

fn older_version(pair: &mut Pair) {
    let minor = pair.version.strip_prefix("iperf 3.").and_then(|rest| rest.get(..2)?.parse().ok());
    if minor.is_some_and(|minor: u32| minor < 21) {
        // It checks fewer values, and may encrypt a login in another way.
        pair.excuse_refusal("parameter error");
        pair.excuse_all_if(has_login(pair.line));
        pair.allow_extra(|fact| fact.contains(": .") && !fact.contains(".error"));
    }
}

const DIFFERENCES: &[Difference] = &[
    Difference {
        listed: "The help is goodput's own",
        excuse: |pair| {
            let asks = pair.line.has("-h -v") || pair.line.words.contains(&"--version".into());
            let helps = asks && pair.drop_in.has("exit 0");
            let refused = pair.original.failed();
            pair.allow_either(|fact| helps && (refused || is_output(fact)));
        },
    },
    Difference {
        listed: "The version reads iperf 3.21",
        excuse: |pair| {
            pair.rewrite(|fact| match fact.find("iperf #") {
                Some(at) => format!("{}iperf #", &fact[..at]),
                None => fact.into(),
            });
            // iperf3 prints the line's prefix twice before the name of the system.
            pair.rewrite(|fact| fact.find("Linux").map_or(fact, |at| &fact[at..]).into());
            older_version(pair);
        },
    },
    Difference {
        listed: "A rate or a size that is negative",
        excuse: |pair| {
            for words in [
                "'-1' is not a",
                "'0.4' is not a",
                "'0.5' is not an",
                "and -F cannot",
                "and --file cannot",
            ] {
                pair.excuse_refusal(words);
            }
        },
    },
    Difference {
        listed: "A server's -F is ignored in a UDP test",
        excuse: |pair| {
            let is_odd =
                pair.original.printed("--bidir") || pair.original.printed("file using UDP");
            pair.excuse_all_if(pair.line.role == Role::Server && pair.line.has("-F") && is_odd);
        },
    },
    Difference {
        listed: "A test that moves no data fails",
        excuse: |pair| {
            pair.excuse_all_if(
                pair.line.values("-F").contains(&"/dev/null")
                    && pair.drop_in.printed("no data was delivered"),
            )
        },
    },
    Difference {
        listed: "These run, though iperf3 refuses them",
        excuse: |pair| {
            let (line, said) = (pair.line, |words| pair.original.printed(words));
            let refused = (line.values("--dscp").contains(&"le") && said("bad DSCP"))
                || line.has("-i")
                    && line.has("-n -k")
                    && pair.original.has("goes on")
                    && pair.drop_in.has("exit 0")
                || said("eepalive")
                || line.values("--server-bitrate-limit").contains(&"1G/0") && said("total")
                || line.has("--pacing-timer") && said("parameter error");
            pair.excuse_all_if(refused && !pair.drop_in.failed());
        },
    },
    Difference {
        listed: "--fq-rate fails where the kernel cannot pace",
        excuse: |pair| {
            pair.excuse_all_if(
                pair.line.has("-m") && pair.line.has("--fq-rate") && pair.drop_in.failed(),
            )
        },
    },
    Difference {
        listed: "--use-pkcs1-padding works at the client too",
        excuse: |pair| {
            pair.excuse_all_if(
                pair.line.has("--use-pkcs1-padding")
                    && (pair.line.role == Role::Client && pair.original.failed()
                        || has_login(pair.line)),
            )
        },
    },
    Difference {
        listed: "-t takes fractions of a second",
        excuse: |pair| {
            let has_fraction = pair.line.values("-t").last().is_some_and(|time| time.contains('.'));
            let is_endless = pair.original.has("goes on") && pair.drop_in.has("exit 0");
            pair.excuse_all_if(has_fraction && is_endless);
            pair.allow_either(|fact| {
                has_fraction && (fact.contains("duration") || fact.contains("second test"))
            });
        },
    },
    Difference {
        listed: "-d prints goodput's events",
        excuse: |pair| {
            let attached = |word: &String| word.starts_with("-d") && word.len() > 2;
            pair.excuse_all_if(pair.line.words.iter().any(attached));
            let (debugs, is_server) = (pair.line.has("-d"), pair.line.role == Role::Server);
            pair.allow_missing(|fact| debugs && is_server && fact.starts_with("peer stdout: "));
            pair.allow_missing(|fact| debugs && is_output(fact) && !fact.contains("[ ID]"));
            pair.allow_extra(|fact| debugs && fact.starts_with("stderr: "));
            let json = pair.line.has("-J --json-stream");
            pair.allow_missing(|fact| {
                json && (fact.contains("connection MSS")
                    || fact.contains("Setting UDP")
                    || fact.contains("_tcp_congestion ") && !fact.contains(" = "))
            });
        },
    },
    Difference {
        listed: "a test that cannot start may fail at another step",
        excuse: |pair| {
            let failed = original_failed(pair) && pair.drop_in.has("exit 1");
            let keeps_json = |fact: &str| fact.contains(".error") && !fact.starts_with("peer");
            let is_client = pair.line.role == Role::Client;
            let is_kept = |fact: &str| {
                fact.starts_with("exit") || !is_client && fact.starts_with("peer exit 0")
            };
            pair.allow_missing(|fact| failed && !keeps_json(fact) && !is_kept(fact));
            pair.allow_extra(|fact| failed && !is_kept(fact));
        },
    },
    Difference {
        listed: "A failed or interrupted test always exits 1",
        excuse: |pair| {
            let failed = (pair.original.printed("error - ") || pair.original.printed("\"error\""))
                && pair.drop_in.has("exit 1");
            pair.allow_either(|fact| failed && fact.starts_with("exit "));
        },
    },
    Difference {
        listed: "A server that is stopped while idle",
        excuse: |pair| {
            let stopped = pair.drop_in.has("goes on") || pair.drop_in.has("a daemon");
            let empty = [
                "interrupt - ",
                ".error",
                ".end = {}",
                ".end.data = {}",
                ".intervals = []",
                ".connected = []",
            ];
            let is_server = pair.line.role == Role::Server;
            pair.allow_missing(|fact| {
                is_server
                    && stopped
                    && is_output(fact)
                    && empty.iter().any(|words| fact.contains(words))
            });
        },
    },
    Difference {
        listed: "The others are goodput's own",
        excuse: |pair| {
            pair.rewrite(|fact| match fact.find("error - ").or(fact.find("interrupt - ")) {
                Some(at) if is_output(fact) => format!("{}error", &fact[..at]),
                _ => fact.into(),
            });
        },
    },
    Difference {
        listed: "Warnings are in goodput's words",
        excuse: |pair| {
            pair.rewrite(|fact| {
                if is_warning(fact) && is_output(fact) { "a warning" } else { fact }.into()
            });
            pair.allow_extra(|fact| fact == "a warning" || is_warning(fact));
        },
    },
    Difference {
        listed: "Without -t, -F sends the whole file",
        excuse: |pair| {
            let is_endless = pair.line.has("-R") && pair.drop_in.has("goes on");
            let by_file = pair.line.has("-F") && !pair.line.words.iter().any(|word| word == "-t");
            pair.excuse_all_if(by_file && is_endless);
            pair.allow_either(|fact| {
                by_file
                    && [
                        "start.bytes",
                        "start.data.test_start.bytes",
                        "start.duration",
                        "Starting Test",
                    ]
                    .iter()
                    .any(|words| fact.contains(words))
            });
        },
    },
    Difference {
        listed: "names a block of 10 ms to the server",
        excuse: |pair| {
            let is_paced = pair.line.has("-b --bandwidth") && !pair.line.has("-u");
            let is_default = pair.original.has("peer stdout: .start.test_start.blksize = 131072");
            let is_servers =
                |fact: &str| fact.starts_with("peer") || fact.contains("server_output");
            pair.allow_either(|fact| {
                is_paced && is_default && is_servers(fact) && fact.contains("blksize")
            });
        },
    },
    Difference {
        listed: "A figure that could not be measured",
        excuse: |pair| {
            let is_summary = |fact: &str| {
                fact.contains("sender") || fact.contains("receiver") || fact.contains(".end.")
            };
            let interrupted = pair.line.role == Role::Client && pair.original.has("goes on");
            pair.allow_either(|fact| interrupted && is_summary(fact));
            let is_brief = pair.line.has("-n -k");
            pair.rewrite(|fact| {
                match is_brief && (fact.contains("cpu_util") || fact.contains("jitter_ms")) {
                    true => fact.replace("= null", "= #"),
                    false => fact
                        .replace("sender unknown", "sender #% (#%u/#%s)")
                        .replace("receiver unknown", "receiver #% (#%u/#%s)"),
                }
            });
            let skips = pair.line.has("--skip-rx-copy -n -k");
            pair.rewrite(|fact| match skips {
                true => {
                    fact.replace("Unknown ms", "# ms").replace("jitter_ms = null", "jitter_ms = #")
                }
                false => fact.into(),
            });
        },
    },
    Difference {
        listed: "--timestamps also knows %Q",
        excuse: |pair| {
            let names_zone = pair.line.values("--timestamps").last() == Some(&"%Q");
            pair.allow_either(|fact| names_zone && fact.contains(": ") && !fact.contains(": ."));
        },
    },
    Difference {
        listed: "gso and gro are 1",
        excuse: |pair| {
            pair.allow_either(|fact| {
                is_output(fact) && (fact.contains(".gso = ") || fact.contains(".gro = "))
            })
        },
    },
    Difference {
        listed: "A receiver's intervals have no empty",
        excuse: |pair| {
            let receives = pair.line.has("-R") || pair.line.role == Role::Server;
            pair.rewrite(
                |fact| if receives { fact.replace(" Retr Cwnd", "") } else { fact.into() },
            );
        },
    },
    Difference {
        listed: "The server's JSON holds the client's figures",
        excuse: |pair| {
            let is_server = pair.line.role == Role::Server;
            pair.allow_extra(|fact| is_server && fact.contains(": .end."));
        },
    },
];
