//! What an idle server holds, and whether either end grows with the bytes that it moves.

use crate::Pair;
use lab::{
    Goodput, Process, Signal,
    bench::{Options, Report, Table},
};
use std::{thread::sleep, time::Duration};

const MAX_IDLE_BYTES: u64 = 10_000_000;
const MAX_BUSY_BYTES: u64 = 32_000_000;
/// Pages that are touched late, and a few more intervals, are not growth with the bytes sent.
const MAX_GROWTH_BYTES: u64 = 500_000;

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

/// The peak may come at the very end, with the result, so look for as long as it lives.
fn peak_until_exit(process: &Process) -> u64 {
    let mut last = None;
    while let Some(peak) = process.usage().peak_rss_bytes_if_alive() {
        last = Some(peak);
        sleep(Duration::from_millis(1));
    }
    process.wait().success();
    last.expect("the process ran")
}

/// Field case 57: `-J` keeps every interval of every stream until the test ends.
pub fn json_document(options: &Options, goodput: &Goodput, pair: &Pair, report: &mut Report) {
    let (goodput, seconds) = (goodput.on(&pair.client), 10 * options.seconds);
    let peak = |spawn: &dyn Fn(String) -> Process| {
        let server = pair.server.iperf3_server("-1");
        let (host, port) = (pair.server.ipv4(), server.port);
        peak_until_exit(&spawn(format!(
            "iperf3 -c {host} -p {port} -J -P 128 -i 0.1 -b 1M -t {seconds}"
        )))
    };
    let (ours, theirs) = (peak(&|line| goodput.spawn(line)), peak(&|line| pair.client.spawn(line)));
    let verdict = report.verdict("a long JSON document in at most iperf3's memory", ours <= theirs);
    let mut table = Table::new(["Time", "goodput iperf3, peak", "iperf3, peak", "Target"]);
    table.row([
        format!("{seconds} s"),
        megabytes(ours),
        megabytes(theirs),
        format!("at most iperf3's, {verdict}"),
    ]);
    report.print(table);
}

pub fn run(options: &Options, goodput: &Goodput, pair: &Pair, report: &mut Report) {
    let server = goodput.on(&pair.server).serve("");
    let mut table = Table::new(["When", "Client, peak", "Server, peak", "Target"]);
    let idle = server.usage().peak_rss_bytes();
    let verdict = report.verdict("an idle server under 10 MB", idle < MAX_IDLE_BYTES);
    table.row(["Idle".into(), "-".into(), megabytes(idle), format!("under 10 MB, {verdict}")]);

    for (transport, flags) in [("TCP", ""), ("UDP", "--udp --rate 0")] {
        let received = || pair.server.counter("IpExtInOctets");
        let before = received();
        let client = goodput.on(&pair.client).spawn(format!(
            "test {}:{} --json --no-save --time {} {flags}",
            pair.server.ipv4(),
            server.port,
            4 * options.seconds + 60,
        ));
        let sample = |seconds: u32| {
            sleep(Duration::from_secs(seconds.into()));
            assert!(client.is_running(), "the test ended early: {client:?}");
            let peaks = [&client, &server].map(|end: &Process| end.usage().peak_rss_bytes());
            (received() - before, peaks)
        };
        let (early, late) = (sample(1), sample(4 * options.seconds));
        client.stop(Signal::Interrupt);
        let flat = early.1.iter().zip(late.1).all(|(early, late)| late < early + MAX_GROWTH_BYTES);
        let moved = late.0 > 2 * early.0;
        let verdict = report.verdict(&format!("flat memory under {transport}"), flat && moved);
        let targets = ["-".into(), format!("flat, {verdict}")];
        for ((bytes, [client, server]), target) in [early, late].into_iter().zip(targets) {
            let when = format!("{transport}, after {:.0} GB", bytes as f64 / 1e9);
            table.row([when, megabytes(client), megabytes(server), target]);
        }
    }
    for streams in [8, 128] {
        let server = goodput.on(&pair.server).serve("");
        let client = goodput.on(&pair.client).spawn(format!(
            "test {}:{} --json --time {} --streams {streams}",
            pair.server.ipv4(),
            server.port,
            options.seconds + 1,
        ));
        let peaks = [peak_until_exit(&client), server.usage().peak_rss_bytes()];
        let met = peaks.iter().all(|peak| *peak < MAX_BUSY_BYTES);
        let verdict = report.verdict(&format!("{streams} streams in under 32 MB"), met);
        let [client, server] = peaks.map(megabytes);
        table.row([
            format!("TCP, {streams} streams"),
            client,
            server,
            format!("under 32 MB, {verdict}"),
        ]);
    }
    report.print(table);
}
