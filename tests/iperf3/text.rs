//! The drop-in's text beside that of real iperf3, for the same flags.

use crate::support::{
    Program::{DropIn, Real},
    concurrently, in_parallel, one_test,
};

/// Lines that differ by design, or that depend on what happened in the test.
const NOT_COMPARED: [&str; 6] = [
    "iperf 3.",
    "Linux ",
    "Control connection MSS",
    "Setting UDP block size",
    "out-of-order",
    "Time: ",
];

/// The distinct lines in order, with `#` for each figure and one space between words.
fn kinds_of_line(text: &str) -> Vec<String> {
    let mut kinds = Vec::new();
    for line in text.lines().filter(|line| !NOT_COMPARED.iter().any(|text| line.contains(text))) {
        let line = line.split_inclusive("Cookie:").next().unwrap_or_default();
        let mut kind = String::new();
        for letter in line.replace("[  ", "[").replace("[ 1", "[").chars() {
            match letter {
                '0'..='9' | '.' if kind.ends_with('#') => {}
                '0'..='9' => kind.push('#'),
                other => kind.push(other),
            }
        }
        let words = kind.split_whitespace().map(|word| match word.strip_prefix(['K', 'M', 'G']) {
            Some(unit @ ("Bytes" | "bits/sec")) => unit,
            _ => word,
        });
        let kind = words.collect::<Vec<_>>().join(" ").replace("#e+#", "#");
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds
}

#[test]
fn both_ends_print_the_lines_that_iperf3_prints() {
    let cases = [
        ("-t1", ""),
        ("-t1 -R -P2", ""),
        ("-t1 --bidir -P2 -fK", "-fM"),
        ("-t1 -u -P2", ""),
        ("-t1 -u -R", ""),
        ("-t1 -u --bidir -P2", ""),
        ("-t1 -O1 -P2 -T title", ""),
        ("-t1 -O1 -u -R", ""),
        ("-t1 -V -P2", "-V"),
        ("-t1 -V -R -M1200", "-V"),
        ("-k100 -V -u -l1000", "-V"),
        ("-t1 --get-server-output --timestamps=%s:", "--timestamps=%H.%M"),
    ];
    concurrently(&cases, |(flags, server_flags)| {
        let [real, as_client, as_server] = in_parallel(&format!("-b10M {flags}"), server_flags);
        for (ours, real) in [(as_client.client, real.client), (as_server.server, real.server)] {
            let kinds = |text: &str| {
                // iperf3 3.12 heads a reverse test with two columns that it leaves empty.
                let reverse = text.contains("Reverse mode");
                let mut kinds = kinds_of_line(
                    &text.replace("Retr  Cwnd", if reverse { "" } else { "Retr  Cwnd" }),
                );
                // A last sliver of an interval, which comes and goes, moves the first separator.
                kinds.retain(|kind| !kind.contains("- - -"));
                kinds
            };
            assert_eq!(kinds(&ours.stdout), kinds(&real.stdout), "{ours:?}\n{real:?}");
            assert!(ours.stdout.contains("- - - - - - - - - - - - - - - - - - - - - - - - -\n"));
        }
    });
}

#[test]
fn the_columns_stand_where_iperf3_puts_them() {
    let columns = |text: &str| {
        let line = |part: &str| text.lines().rfind(|line| line.contains(part)).unwrap();
        let blank =
            |line: &str| line.replace(|c: char| c.is_ascii_digit() || ".KMG".contains(c), " ");
        let first_interval = text.lines().find(|line| line.contains("bits/sec")).unwrap();
        // Where "sender" stands changed between versions.
        [
            first_interval,
            line("[ ID]"),
            line("receiver"),
            line("sender").trim_end_matches("sender").trim_end(),
        ]
        .map(blank)
    };
    concurrently(&["", "--bidir", "-R -P2"], |flags| {
        let [real, ours, _] =
            in_parallel(&format!("-t1 -b10M -fm {flags}"), "").map(|ends| ends.client);
        assert_eq!(columns(&ours.stdout), columns(&real.stdout));
    });
}

#[test]
fn the_default_timestamp_is_that_of_the_c_locale() {
    let output = one_test(DropIn, "-n1M --timestamps", Real, "").client;
    for line in output.stdout.lines() {
        assert!(jiff::fmt::strtime::parse("%a %b %e %H:%M:%S %Y ", &line[..25]).is_ok(), "{line}");
    }
    assert!(output.stdout.ends_with(" iperf Done.\n"), "{output:?}");
}

#[test]
fn a_log_file_is_appended_to_and_takes_errors_too() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let flags = format!("-n1M --logfile {}", log.display());
    assert_eq!(one_test(DropIn, &flags, Real, "").client.stdout, "");
    DropIn.client(lab::free_port(), &flags).wait().expect_code(1);
    let text = std::fs::read_to_string(log).unwrap();
    assert!(text.contains("iperf Done.\niperf3: error - unable to connect to server"), "{text}");
}

#[test]
fn a_file_crosses_unchanged_and_the_summary_says_how_much_of_it() {
    concurrently(&["", "-R -n300000"], |flags| {
        let folder = tempfile::tempdir().unwrap();
        let (source, copy) = (folder.path().join("source"), folder.path().join("copy"));
        let content: Vec<u8> = (0..300_000u32).map(|n| (n % 251) as u8).collect();
        std::fs::write(&source, &content).unwrap();
        let (clients, servers) = if flags.is_empty() { (&source, &copy) } else { (&copy, &source) };
        let flags = format!("{flags} -F {}", clients.display());
        let ends = one_test(DropIn, &flags, DropIn, &format!("-F {}", servers.display()));
        assert!(std::fs::read(&copy).unwrap() == content, "{ends:?}");
        assert!(ends.client.stdout.contains("Sent  293 KByte /  293 KByte (100%) of "), "{ends:?}");
    });
}

#[test]
fn help_names_every_long_flag_of_iperf3() {
    let (ours, real) = (DropIn.run("-h").success().stdout, Real.run("-h").success().stdout);
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
        words.filter(|word| word.starts_with("--")).map(String::from).collect()
    };
    let (ours, real) = (words(&ours), words(&real));
    assert!(real.len() > 40);
    assert_eq!(real.iter().find(|flag| !ours.contains(flag)), None);
    assert_eq!(DropIn.version(), 21);
}

#[test]
fn a_link_named_iperf3_and_a_bare_client_flag_reach_the_drop_in() {
    let (goodput, server) = (lab::goodput!(), DropIn.server(""));
    let link = goodput.folder().join("iperf3");
    std::os::unix::fs::symlink(goodput.binary(), &link).unwrap();
    for program in [&link, goodput.binary()] {
        let line = format!("-c 127.0.0.1 -p {} -n1M", server.port);
        let output = lab::run(std::process::Command::new(program).args(line.split(' '))).success();
        assert!(output.stdout.ends_with("receiver\n\niperf Done.\n"), "{output:?}");
    }
}
