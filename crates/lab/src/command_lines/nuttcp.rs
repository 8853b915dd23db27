//! nuttcp's values, peers and listed differences.

use super::{
    Program,
    difference::{Difference, REFUSED_FLAGS},
    facts::without_numbers,
    line::Line,
};
use crate::{ports::Listener, random::Random};
use model::Role;

pub(super) const PROGRAM: Program = Program {
    name: "nuttcp",
    version_flag: "-V",
    more_help: "Client:\n -t\n -r\n -uu\n -vv\n -Ri\n -Ru\n -frtt\n -V\n -h\n",
    values: VALUES,
    optional_values: &["-b", "-m"],
    not_drawn: &[],
    frequent: &["-r", "-u", "-i", "-fparse"],
    complete,
    prepare: |_| {},
    server_for,
    client_for,
    normalise,
    differences: DIFFERENCES,
};

const RATES: &str = "5m 2000 1.5M 0.01g 0 | 100p 0.2kp 5000k 5Mbps 5m/4 5e3 0.4";
const WINDOWS: &str = "64 128k 1m | 65536b 0 1.5m 64KB 1g -1 ''";

/// A word that is no number would be taken for the host.
const VALUES: &[(&str, &str)] = &[
    ("-c", "46 0xb8t 5p 0 184T | 64 8p 256t 010 10x"),
    ("-l", "1000 1k 8K 1400 | 4 20 100k 2m 1.5k 1kb 0 ''"),
    ("-n", "10 200k 1m | 100000b 0x10 1.5m 1k 10x 200kb"),
    ("-w", WINDOWS),
    ("-ws", WINDOWS),
    ("-p", "5300 | 5000 5300x 2000 65535 70000"),
    ("-P", "5200 | 5001 5200x 2000 70000"),
    ("-m", "1 4 | 0 256"),
    ("-M", "1000 536 | 0 1k 10 70000"),
    ("-N", "2 3 1 | 2x 2.5 0 ''"),
    ("-R", RATES),
    ("-Ri", RATES),
    ("-T", "0.5 .6 1 | 1s 0.01m 1sec 5e-1 0.0002h"),
    ("-i", "0.2 .25 | 0.2s 0.005m 0.05 0 5 ''"),
    ("-I", "name | a_name_that_is_longer_than_forty_characters_in_all"),
    ("-xP", "5 0"),
    ("-b", "1 0 -1 | 2 1x"),
    ("--idle-data-timeout", "10 5/30/60 | 10s 0 5/30 60/30/5"),
];

fn complete(line: &mut Line, random: &mut Random) {
    if line.role == Role::Server {
        line.prepend(random.pick(&["-S", "-S --nofork", "-1", "-S -1 --nofork", "-SP", "-Sf"]));
        return;
    }
    line.prepend(if line.has("-T -n") { "" } else { "-T0.5" });
    line.append(if line.has("-6") { "$SERVER6" } else { "$SERVER" });
}

fn server_for(line: &Line) -> String {
    let version = if line.has("-6") { "-6" } else { "-4" };
    format!("-1 --nofork {version} -p5999 -P{}", line.port("-P").unwrap_or(5000))
}

fn client_for(line: &Line, listener: Listener, random: &mut Random) -> String {
    let host = if line.has("-6") && random.chance(0.7) { "$SERVER6" } else { "$SERVER" };
    let plan =
        random.pick(&["", "-r", "-uu", "-uu -r", "-N2", "-r -F", "-i.2", "-r -i.2", "-fparse"]);
    format!("-T0.5 -P{} -p5400 {plan} {host}", listener.port)
}

/// With `-v`, the settings of the test must be equal.
fn normalise(_: &Line, fact: &str) -> Option<String> {
    let is_setting =
        ["buflen=", "limit", "tos", "reporting"].iter().any(|word| fact.contains(word));
    Some(if is_setting {
        fact.into()
    } else {
        without_numbers(fact).replace(" -#", " #").replace("=-#", "=#")
    })
}

fn is_output(fact: &str) -> bool {
    fact.starts_with("stdout: ") || fact.starts_with("stderr: ")
}

/// A fact without the column that `name` labels, in either format.
fn without_column(fact: &str, name: &str, key: &str) -> String {
    fact.replace(&format!(" # {name}"), "").replace(&format!(" {key}=#"), "")
}

const DIFFERENCES: &[Difference] = &[
    REFUSED_FLAGS,
    Difference {
        listed: "The help is goodput's own",
        excuse: |pair| {
            pair.excuse_all_if(
                pair.line.has("-h -V")
                    && pair.drop_in.has("exit 0")
                    && !pair.drop_in.has("listens"),
            )
        },
    },
    Difference {
        listed: "These run, though nuttcp 6.1.2 refuses them",
        excuse: |pair| {
            let (line, said) = (pair.line, |words| pair.original.printed(words));
            let is_unknown =
                |word: &String| word.starts_with("--") && (word.contains('=') || !line.has(word));
            let refused = line.words.iter().any(|word| word != "--nofork" && is_unknown(word))
                || said("port = 2000")
                || said("port = 5000")
                || line.values("-n").len() > 1 && said("error from server")
                || line.has("-M") && line.has("-u -uu")
                || line.has("-r") && line.has("-i") && said("not receiving data")
                || line.role == Role::Server
                    && (line.has("-t") || said("invalid ") || said("overlaps"));
            pair.excuse_all_if(refused && pair.original.failed());
        },
    },
    Difference {
        listed: "A test that fails at either end exits 1",
        excuse: |pair| {
            let failed = pair.line.role == Role::Client && pair.original.has("peer exit 1");
            pair.excuse_all_if(failed && pair.drop_in.has("exit 1"));
            let interrupted = pair.line.role == Role::Client && pair.original.has("goes on");
            pair.allow_either(|fact| interrupted && (is_output(fact) || fact.starts_with("peer")));
        },
    },
    Difference {
        listed: "An -l above 1m is refused",
        excuse: |pair| {
            for words in [
                "-l: '2m'",
                "less than one buffer",
                "0.4' is not a rate",
                "-M: '70000'",
                "a packet burst",
            ] {
                pair.excuse_refusal(words);
            }
        },
    },
    Difference {
        listed: "A paced test sends at least one buffer",
        excuse: |pair| {
            let is_slow = pair.line.values("-Ri").contains(&"5Mbps");
            pair.excuse_all_if(is_slow && pair.drop_in.has("goes on"));
        },
    },
    Difference {
        listed: "Errors and warnings are in goodput's words",
        excuse: |pair| {
            let failed = pair.original.has("exit 1") && pair.drop_in.has("exit 1");
            pair.excuse_all_if(failed && pair.drop_in.has("stderr: "));
            pair.allow_missing(|fact| fact.contains("Unable to print"));
            let is_warning = |fact: &str| {
                fact.starts_with("stderr: ") || is_output(fact) && fact.contains("Warning")
            };
            pair.rewrite(|fact| if is_warning(fact) { "a warning" } else { fact }.into());
            pair.allow_extra(|fact| fact == "a warning" || fact.contains("Warning"));
        },
    },
    Difference {
        listed: "A size keeps its fraction",
        excuse: |pair| {
            let has_fraction = ["-l", "-n"]
                .iter()
                .any(|flag| pair.line.values(flag).iter().any(|value| value.contains('.')));
            pair.allow_either(|fact| {
                has_fraction && (fact.contains("buflen=") || fact.contains("pps"))
            });
        },
    },
    Difference {
        listed: "-Ri RATE/N is read as nuttcp 8 reads it",
        excuse: |pair| {
            let has_burst =
                ["-R", "-Ri"].iter().any(|flag| pair.line.values(flag).contains(&"5m/4"));
            pair.excuse_all_if(has_burst && !pair.drop_in.failed());
        },
    },
    Difference {
        listed: "-v leaves out goodput's I/O call count",
        excuse: |pair| {
            let left_out = [
                "I/O calls",
                "io_calls",
                "available send",
                "window_avail",
                "KB/cpu",
                "cpu_seconds",
                "priority",
            ];
            pair.allow_missing(|fact| left_out.iter().any(|words| fact.contains(words)));
            pair.rewrite(|fact| {
                fact.split(" #i+#d")
                    .next()
                    .and_then(|start| start.split(" memory=").next())
                    .unwrap_or(fact)
                    .into()
            });
        },
    },
    Difference {
        listed: "its interval lines lack retrans",
        excuse: |pair| {
            let receives = pair.line.has("-r") || pair.line.role == Role::Server;
            let is_interval = |fact: &str| {
                fact.contains("real_sec=") || fact.contains(" sec = ") && !fact.contains("%TX")
            };
            pair.rewrite(|fact| match receives && is_interval(fact) {
                true => without_column(fact, "retrans", "retrans"),
                false => fact.into(),
            });
        },
    },
    Difference {
        listed: "The result line always has it",
        excuse: |pair| {
            let has_streams = pair.line.has("-N") || pair.original.printed(" -N2 ");
            pair.allow_extra(|fact| {
                has_streams && (fact.ends_with(": retrans = #") || fact.ends_with(": retrans=#"))
            });
            for (name, key) in [("retrans", "retrans"), ("msRTT", "rtt_ms")] {
                let lacks = !pair
                    .original
                    .facts
                    .iter()
                    .any(|fact| without_column(fact, name, key) != *fact);
                let is_hidden =
                    pair.line.has(if name == "retrans" { "-f-retrans" } else { "-f-rtt" })
                        && !pair.line.has("-frtt");
                pair.rewrite(|fact| {
                    if lacks && !is_hidden { without_column(fact, name, key) } else { fact.into() }
                });
            }
        },
    },
];
