//! Whole commands, from start to exit, against a history of 100,000 runs.

use analysis::stats::median;
use jiff::SignedDuration;
use lab::{
    Goodput,
    bench::{Options, Report, Table},
};
use model::Run;
use serde_json::json;
use std::{
    fs,
    io::{self, BufRead, BufReader, BufWriter, Write},
    process::Stdio,
    time::Instant,
};

const RUNS: i64 = 100_000;
const TARGET_MILLISECONDS: f64 = 200.0;
/// Starting a process varies by about this much.
const START_NOISE_MILLISECONDS: f64 = 1.0;

pub fn run(options: &Options, report: &mut Report) {
    let (full, empty) = (lab::goodput!(), lab::goodput!());
    let server = full.serve("");
    let target = format!("127.0.0.1:{}", server.port);
    let test = format!("test {target} --time 1 --interval 100ms --no-save --json");
    fill(&full, &full.run(test).success().parse());
    let megabytes = fs::metadata(full.history()).expect("the history").len() / 1_000_000;
    report.heading(&format!("100,000 runs of one path, ten intervals each: {megabytes} MB"));

    let mut table = Table::new(["Command", "Median", "Under 200 ms"]);
    for command in [
        "history list",
        "history list --tag site=7 --label rare",
        "history list --target 192.0.2.1",
        "history list --json",
        "history show r050000",
        "predict TARGET --size 500G",
    ] {
        let line = command.replace("TARGET", &target);
        let times: Vec<_> = (0..options.rounds).map(|_| milliseconds(&full, &line)[1]).collect();
        let time = median(&times).expect("a round");
        let verdict = report.verdict(command, time < TARGET_MILLISECONDS);
        table.row([format!("`{command}`"), format!("{time:.0} ms"), verdict]);
    }
    report.print(table);

    let test = format!("test {target} --bytes 1K --json-stream");
    let round = |_| {
        let _ = fs::remove_file(empty.history());
        [&empty, &full].map(|goodput| milliseconds(goodput, &test))
    };
    let rounds: Vec<_> = (0..options.rounds).map(round).collect();
    let [without, with] = [0, 1].map(|side| {
        let times =
            |until: usize| rounds.iter().map(|round| round[side][until]).collect::<Vec<_>>();
        [0, 1].map(|until| median(&times(until)).expect("a round"))
    });
    let mut table = Table::new(["A test of 1 KiB", "No history", "100,000 runs"]);
    for (index, until) in ["Until data flows", "Until it has saved and ended"].iter().enumerate() {
        let shown = |times: [f64; 2]| format!("{:.1} ms", times[index]);
        table.row([until.to_string(), shown(without), shown(with)]);
    }
    report.print(table);
    let verdict = report.verdict("start-up", with[0] <= without[0] + START_NOISE_MILLISECONDS);
    report.print(format!("A test starts no slower than with no history: {verdict}."));
}

/// Hourly copies of a real run. One path is the hardest case for `predict`.
fn fill(goodput: &Goodput, real: &Run) {
    let without_names = |variant: i32| {
        let mut run = real.clone();
        let flow = run.up.as_mut().expect("a flow");
        flow.total.bits_per_second *= 1.0 + f64::from(variant).sin() / 10.0;
        let mut record = json!(run);
        let members = record.as_object_mut().expect("an object");
        members.retain(|name, _| !["id", "time", "label", "tags"].contains(&name.as_str()));
        record.to_string().split_off(1)
    };
    let variants: Vec<_> = (0..97).map(without_names).collect();
    let mut command = goodput.command("history import -");
    let mut import = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("goodput");
    let mut input = BufWriter::new(import.stdin.take().expect("a pipe"));
    for (n, rest) in (0..RUNS).zip(variants.iter().cycle()) {
        let time = real.time - SignedDuration::from_hours(RUNS - n);
        let (label, site) = (if n % 1000 == 7 { "rare" } else { "hourly" }, n % 10);
        let names = format!(r#""id":"r{n:06}","time":"{time}","label":"{label}""#);
        writeln!(input, r#"{{{names},"tags":{{"site":"{site}"}},{rest}"#).expect("writing a run");
    }
    drop(input);
    assert!(import.wait().expect("an exit").success(), "the import failed");
}

/// Until the command's first line of output, and until its exit.
fn milliseconds(goodput: &Goodput, line: &str) -> [f64; 2] {
    let start = Instant::now();
    let elapsed = || start.elapsed().as_secs_f64() * 1e3;
    let mut command = goodput.command(line);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("goodput");
    let mut output = BufReader::new(child.stdout.take().expect("a pipe"));
    output.skip_until(b'\n').expect("reading a line");
    let first_line = elapsed();
    io::copy(&mut output, &mut io::sink()).expect("reading the rest");
    assert!(child.wait().expect("an exit").success(), "'goodput {line}' failed");
    [first_line, elapsed()]
}
