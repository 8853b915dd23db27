//! iperf2's values, peers and listed differences.

use super::{
    Program,
    difference::{Difference, Pair, REFUSED_FLAGS},
    facts::{without_numbers, without_prefixes},
    line::Line,
};
use crate::{ports::Listener, random::Random};
use model::Role;

pub(super) const PROGRAM: Program = Program {
    name: "iperf",
    version_flag: "-v",
    more_help: "Client/Server:\n -4\nClient:\n --burst-size\n --burst-period\n --histograms\n",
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
    // With -z, the original takes whole cores from the lines beside it.
    not_drawn: &["-s", "-c", "-z"],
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
    ("--burst-size", "200K 1m | 1K"),
    ("--burst-period", "0.3 1 | 0"),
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
    let udp = if line.has("-u -U") { "-u" } else { "" };
    let first = line.port("-p").unwrap_or(5001);
    let spreads = line.has("--incr-dstport") || line.values("-p").iter().any(|it| it.contains('-'));
    format!("-s -V {udp} -p {first}-{}", if spreads { first + 2 } else { first })
}

fn client_for(line: &Line, listener: Listener, random: &mut Random) -> String {
    let ipv6 = line.values("-B").contains(&"$OWN6");
    let host = if ipv6 { "$SERVER6 -V" } else { "$SERVER" };
    let udp = if listener.udp { "-u" } else { "" };
    format!("-c {host} -t 1 -p {} {udp} {}", listener.port, random.pick(&["", "", "-P 2"]))
}

fn normalise(line: &Line, fact: &str) -> Option<String> {
    let is_compared = !fact.starts_with("peer ") || line.role == Role::Server;
    let is_fixed = line.values("-f").last().is_some_and(|unit| !unit.starts_with(['a', 'A', 'x']));
    let shape = without_prefixes(&without_numbers(fact), is_fixed && !fact.starts_with("peer "));
    // How many of a histogram's bins are filled is a figure too.
    is_compared.then(|| shape.replace("#:#,", "").replace("= #", "=#").replace("BB#(f)", "BB#"))
}

fn is_message(fact: &str) -> bool {
    fact.starts_with("stderr: ")
}

fn holds(fact: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| fact.contains(part))
}

fn leave_out(pair: &mut Pair, parts: &[&str]) {
    pair.rewrite(|fact| parts.iter().fold(fact.to_owned(), |fact, part| fact.replace(part, "")));
}

const DIFFERENCES: &[Difference] = &[
    REFUSED_FLAGS,
    Difference {
        listed: "print goodput's own text",
        excuse: |pair| pair.excuse_all_if(pair.line.has("-h -v") && pair.drop_in.has("exit 0")),
    },
    Difference {
        listed: "A value that is no number",
        excuse: |pair| pair.excuse_refusal("' is not "),
    },
    Difference {
        listed: "An abbreviation that fits",
        excuse: |pair| pair.excuse_refusal("' is ambiguous"),
    },
    Difference {
        listed: "iperf's own faults are not copied",
        excuse: |pair| {
            let (line, original) = (pair.line, &pair.original);
            let hangs = line.role == Role::Client && original.has("goes on");
            let outlives = line.role == Role::Server && line.has("-t") && line.has("-u -U");
            let faults = [
                "Program error",
                "Barrier timeout",
                "expected reverse",
                "written fatal",
                "Cannot assign",
            ];
            let crashed =
                original.facts.iter().any(|fact| !fact.starts_with("peer") && holds(fact, &faults));
            let reordered = original.printed("out-of-order");
            let lacks_report =
                reordered && original.has("peer stderr: [#] WARNING: did not receive ack");
            pair.excuse_all_if(
                (hangs && pair.drop_in.has("exit 0")) || outlives || crashed || lacks_report,
            );
            pair.allow_missing(|fact| holds(fact, &["out-of-order", "double free"]));
            // A message overwrites the start of the file.
            let is_garbled = pair.original.has("log: ") && !pair.original.has("log: Client");
            if is_garbled && pair.line.role == Role::Client {
                pair.allow_either(|fact| fact.starts_with("log: ") && !fact.starts_with("log: ["));
            }
        },
    },
    Difference {
        listed: "a client the device of",
        excuse: |pair| {
            if pair.line.role == Role::Client && pair.line.values("-B").contains(&"$OWN%eth0") {
                leave_out(pair, &[" with pid #", " via eth#", " (# flows)"]);
                pair.allow_missing(|fact| fact.contains("cannot set bind device"));
            }
            if pair.line.role == Role::Server && pair.line.values("-B").contains(&"$OWN:5400") {
                pair.allow_either(|fact| holds(fact, &["listens: ", "port # ignored"]));
            }
        },
    },
    Difference {
        listed: "gives a test a second more",
        excuse: |pair| {
            let was_cut = pair.original.has("peer stderr: ") && !pair.drop_in.has("peer stderr: ");
            pair.excuse_all_if(pair.line.role == Role::Server && pair.line.has("-t") && was_cut);
        },
    },
    Difference {
        listed: "takes all the streams of one test",
        excuse: |pair| {
            if pair.line.role == Role::Server && pair.line.has("-1 -U") {
                pair.allow_either(|fact| holds(fact, &["[SUM", "did not receive ack"]));
            }
        },
    },
    Difference {
        listed: "Flags that ask for two kinds of test",
        excuse: |pair| pair.excuse_refusal(" cannot be used with "),
    },
    Difference {
        listed: "Some lines that iperf refuses run",
        excuse: |pair| {
            let refused =
                pair.original.failed() || pair.original.printed("cannot be run as a daemon");
            pair.excuse_all_if(refused && !pair.drop_in.failed());
        },
    },
    Difference {
        listed: "A failure exits 1",
        excuse: |pair| {
            let failed = pair.original.failed() || pair.original.printed(" failed: ");
            pair.excuse_all_if(failed && pair.drop_in.has("exit 1"));
        },
    },
    Difference {
        listed: "Warnings have goodput's words",
        excuse: |pair| {
            if pair.drop_in.has("stderr: ") {
                pair.allow_either(is_message);
                let unused =
                    ["MSS req size", "congestion control set", "Bursting: ", "Event based"];
                let is_warned = pair.drop_in.printed(" is ignored");
                pair.allow_missing(|fact| is_warned && holds(fact, &unused));
                if is_warned {
                    leave_out(pair, &[" (qack)", " (epoch-start)"]);
                }
                if is_warned && (pair.line.role == Role::Server || pair.line.has("--connect-only"))
                {
                    leave_out(
                        pair,
                        &[
                            " (reverse)",
                            " (full-duplex)",
                            " (trip-times)",
                            " (isoch)",
                            " (no-udp-fin)",
                        ],
                    );
                }
            }
            pair.allow_missing(|fact| fact.contains("will be redirected to file"));
            pair.allow_missing(|fact| holds(fact, &["log: WARN", "log: ERROR", "stdout: WARN: "]));
        },
    },
    Difference {
        listed: "Rx/inP are left out",
        excuse: |pair| {
            leave_out(pair, &[" (sock=#)", " (kalman adjust)", " Rx/inP", " #/#(#) pkts"]);
            pair.rewrite(|fact| fact.replace("(peer goodput)", "(peer #)"));
        },
    },
    Difference {
        listed: "a figure that was not measured is -",
        excuse: |pair| {
            pair.rewrite(|fact| fact.replace("-/-/-/-", "#/#/#/#").replace(" - ms", " # ms"));
            pair.rewrite(|fact| {
                if fact.contains("-PDF") { fact.replace("/-", "/#") } else { fact.into() }
            });
            pair.rewrite(|fact| fact.replace(" NAN", " #").replace(" OBL", " #"));
            pair.rewrite(|fact| {
                fact.strip_suffix(" -").map_or(fact.into(), |it| format!("{it} #"))
            });
        },
    },
    Difference {
        listed: "Every TCP connection shows",
        excuse: |pair| {
            leave_out(pair, &["::ffff:"]);
            if pair.line.has("-X") {
                leave_out(pair, &[" (peer #)"]);
            }
            if pair.line.has("-d -r -C") {
                leave_out(
                    pair,
                    &[
                        " (icwnd/mss/irtt=#/#/#)",
                        " (epoch-start)",
                        " (tos rx=#x#)",
                        " (tos rx=#xb#)",
                        " (prefetch=#)",
                    ],
                );
            }
        },
    },
    Difference {
        listed: "A sum has the columns of its streams",
        excuse: |pair| {
            if pair.original.printed("[SUM") {
                pair.allow_missing(|fact| fact.contains("[ ID] "));
            }
            if pair.line.has("--bounceback --sum-only") && pair.original.printed("[SUM") {
                pair.rewrite(|fact| match fact.contains("[SUM") {
                    true => fact.split_inclusive(['/', 'B']).take(2).collect(),
                    false => fact.to_owned(),
                });
            }
        },
    },
    Difference {
        listed: "leaves out a server's figures too",
        excuse: |pair| {
            if pair.line.values("-x").iter().any(|letters| letters.contains('D')) {
                pair.allow_missing(|fact| {
                    !fact.starts_with("peer") && holds(fact, &[" sec ", "Interval", ",#-#,"])
                });
            }
            if pair.line.has("--tcp-write-times") && !pair.line.has("-e -u") {
                pair.allow_either(|fact| fact.starts_with("stdout: "));
            }
        },
    },
    Difference {
        listed: "A UDP receiver has histograms",
        excuse: |pair| {
            pair.allow_extra(|fact| fact.contains(" T#"));
            if pair.line.has("--isochronous") && pair.line.has("-R --full-duplex") {
                pair.allow_either(|fact| {
                    holds(fact, &[" pps ", " PPS "]) && fact.contains("/#/# ms")
                        || fact.contains("Latency")
                });
            }
        },
    },
    Difference {
        listed: "Bursts have a line each only with",
        excuse: |pair| {
            if pair.line.has("--burst-size --burst-period --bounceback-period") {
                let receives = pair.line.has("-R --full-duplex") && !pair.line.has("--trip-times");
                pair.allow_either(|fact| receives && holds(fact, &["[ *#]", "Reads=Dist"]));
                pair.allow_missing(|fact| fact.contains("byte datagrams, IPG"));
            }
        },
    },
    Difference {
        listed: "A burst period of 0 is ignored",
        excuse: |pair| {
            let is_zero = |flag| pair.line.values(flag).contains(&"0");
            let ignored = is_zero("--burst-period")
                || is_zero("--bounceback-period") && !pair.line.has("--bounceback");
            pair.allow_either(|fact| ignored && fact.starts_with("stdout: "));
        },
    },
    Difference {
        listed: "hides IPv6 addresses too",
        excuse: |pair| {
            if pair.line.has("--hide-ips") {
                pair.rewrite(|fact| fact.replace("fd#::#", "*:#"));
            }
        },
    },
    Difference {
        listed: "write histogram covers isochronous writes",
        excuse: |pair| {
            let isochronous = pair.line.has("--isochronous");
            pair.allow_extra(|fact| isochronous && fact.contains(" W#"));
            let wrote_nothing = pair.original.printed("(f)-PDF") && pair.original.printed("cnt(0)");
            pair.allow_missing(|fact| wrote_nothing && fact.contains(" W#(f)"));
        },
    },
    Difference {
        listed: "A server ignores --trip-times",
        excuse: |pair| {
            if pair.line.role == Role::Server && pair.line.has("--trip-times --connect-only") {
                pair.allow_either(|fact| holds(fact, &["stdout: ", "peer stderr: "]));
            }
        },
    },
    Difference {
        listed: "also for one stream",
        excuse: |pair| {
            let connects = pair.line.has("--connect-only");
            pair.allow_extra(|fact| connects && fact.contains("[ CT]"));
        },
    },
    Difference {
        listed: "Accepted and ignored:",
        // The original's server gives up at once if it has a timeout and no key.
        excuse: |pair| {
            pair.excuse_all_if(
                pair.line.has("--permit-key-timeout")
                    && pair.original.has("exit 0")
                    && pair.drop_in.has("goes on")
                    && pair.line.role == Role::Server,
            )
        },
    },
    Difference {
        listed: "each stream's segment size",
        excuse: |pair| pair.allow_either(|fact| fact.contains("MSS size #")),
    },
    Difference {
        listed: "CSV has the real time",
        excuse: |pair| {
            pair.rewrite(|fact| match fact.contains(",#-#,") {
                true => Vec::from_iter(fact.replace(",-#", ",#").split(',').take(9)).join(","),
                false => fact.to_owned(),
            })
        },
    },
    Difference {
        listed: "never the two directions",
        excuse: |pair| {
            if pair.line.has("-d -r --full-duplex --bounceback-congest") {
                pair.allow_missing(|fact| holds(fact, &["[SUM", "[FD", "Interval Transfer"]));
            }
        },
    },
];
