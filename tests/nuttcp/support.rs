use lab::{Goodput, Host, Output, Process, Server, free_ports};
use model::{Direction, Measure, Run};
use std::{fmt::Debug, thread};

pub const MB: f64 = 1_048_576.0;

/// Checks all cases at once, since most of a nuttcp test is waiting.
pub fn each<T: Debug + Sync>(cases: impl IntoIterator<Item = T>, check: impl Fn(&T) + Sync) {
    let cases: Vec<T> = cases.into_iter().collect();
    thread::scope(|scope| {
        for case in &cases {
            let named = thread::Builder::new().name(format!("{case:?}"));
            named.spawn_scoped(scope, || check(case)).unwrap();
        }
    });
}

/// `goodput nuttcp -S`, in the foreground.
pub fn drop_in_server(goodput: &Goodput, args: &str) -> Server {
    let port = lab::free_port();
    let process = goodput.spawn(format!("nuttcp --nofork -P{port} {args}"));
    process.wait_for_tcp(port);
    Server { process, port }
}

/// Arguments for a test over loopback, on data ports of its own.
pub fn to_port(control_port: u16, args: &str) -> String {
    format!("nuttcp -P{control_port} -p{} {args} 127.0.0.1", free_ports(4))
}

/// Real nuttcp paces by spinning, which must not starve the other tests.
pub fn real(host: &Host, line: &str) -> Output {
    lab::program("nuttcp");
    host.run(format!("nice {line}"))
}

/// The number that precedes `unit` in the last line that has it.
#[track_caller]
pub fn before(text: &str, unit: &str) -> f64 {
    let word = text.rsplit_once(unit).and_then(|(start, _)| start.split_whitespace().next_back());
    word.and_then(|word| word.parse().ok()).unwrap_or_else(|| panic!("no '{unit}' in:\n{text}"))
}

/// Datagrams lost and sent, from a result line.
#[track_caller]
pub fn drops(text: &str) -> (u64, u64) {
    let sent = before(text, " drop/pkt");
    (before(text, &format!(" / {sent} drop/pkt")) as u64, sent as u64)
}

/// The text with each number as `N` and single spaces, so that layouts can be compared.
pub fn shape(text: &str) -> String {
    let mut shape = String::new();
    for c in text.chars() {
        let c = if c.is_ascii_digit() { 'N' } else { c };
        if !(matches!(c, 'N' | ' ') && shape.ends_with(c)) {
            shape.push(c);
        }
    }
    shape.lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

#[track_caller]
pub fn total(run: &Run, direction: Direction) -> &Measure {
    &run.flow(direction).unwrap_or_else(|| panic!("nothing went {direction:?}: {run:#?}")).total
}

pub fn codes(run: &Run) -> Vec<&str> {
    run.warnings.iter().map(|warning| warning.code.as_str()).collect()
}

/// nuttcp's modes, each with the megabytes that it moves if its flags fix them.
pub const MODES: &[(&str, Option<f64>)] = &[
    ("-t -n1m", Some(1.0)),
    ("-r -n1m", Some(1.0)),
    ("-t -F -n32", Some(2.0)),
    ("-r -F -n32 -l 32k", Some(1.0)),
    ("-t -N3 -n100", Some(6.25)),
    ("-r -N4 -n102 -w256 -D", Some(6.375)),
    ("-r -F -N2 -n3 -M1200 -c46", Some(0.1875)),
    ("-t -N3 -T0.3", None),
    ("-r -N3 -T0.3", None),
    ("-t -T0.5 -R8m -i0.2", None),
    ("-t -u -n64 -l1k -R4m", Some(0.0625)),
    ("-r -u -n64k -l1k -Ri4m", Some(0.0625)),
    ("-t -u -N3 -n64 -l1k -R500p", Some(0.0625)),
    ("-r -u -N3 -n64 -l1k -R4m", Some(0.0625)),
    ("-t -u -T0.5 -i0.2 -l2k", None),
    // A nuttcp 6.1.2 client gives up on an interval without data, as on a busy host.
    ("-r -T2 -Ri2m -i1.5 -ws128", None),
    ("-r -u -T2 -i1.5 -l2k -w1m", None),
];

/// Checks the output of a client run with `-b-1`: both ends' accounts and the result line.
#[track_caller]
pub fn assert_totals_agree(out: &str, (flags, megabytes): (&str, Option<f64>)) {
    let account = |end: &str| {
        let is_total = |line: &&str| line.starts_with(end) && line.contains("real seconds");
        let line = out.lines().find(is_total).unwrap_or_else(|| panic!("no {end} in:\n{out}"));
        before(line, " MB in")
    };
    let result = before(out, " MB /");
    assert!(result > 0.0 && megabytes.is_none_or(|expected| expected == result), "{out}");
    assert_eq!(account("nuttcp-r"), result, "{out}");
    // After loss, a timed test at full speed may leave its last 256 KiB out of the measured period.
    let may_cut = flags.contains("-T") && !flags.contains("-R");
    let left_out = account("nuttcp-t") - result;
    assert!((0.0..=if may_cut { 0.25 } else { 0.0 }).contains(&left_out), "{out}");
    assert!(before(out, " %TX") >= 0.0 && before(out, " %RX") >= 0.0);
    match flags.contains("-u") {
        true => assert_eq!(drops(out).0, 0, "{out}"),
        false => assert!(before(out, " msRTT") >= 0.0),
    }
    let intervals = out.lines().filter(|line| line.contains(" MB /")).count() - 1;
    assert_eq!(intervals >= 1, flags.contains("-i"), "{out}");
}

/// The runs that a `goodput serve --json` has logged, once there are `count`.
#[track_caller]
pub fn logged(server: &Process, count: usize) -> Vec<Run> {
    let lines = server.wait_for_lines("\"schema\"", count);
    lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}
