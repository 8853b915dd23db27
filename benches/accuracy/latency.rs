//! Round trips, queueing, delay variation and loss bursts, against what the path really did.

use lab::{
    Direction, Goodput, Lab, Process,
    bench::{Options, Report, Table},
};
use model::{LossBursts, Quantiles, Run, units::format_time};
use std::{thread, time::Duration};

pub fn run(options: &Options, goodput: &Goodput, report: &mut Report) {
    type Case = fn(&Options, &Goodput, &mut Report);
    let cases: [(_, Case); 4] =
        [("requests", requests), ("queue", queue), ("variation", variation), ("bursts", bursts)];
    for (name, case) in cases {
        if options.wants(&format!("latency-{name}")) {
            case(options, goodput, report);
        }
    }
}

/// Runs one test in `lab`, and `beside` while it does.
fn test<T>(
    lab: &Lab,
    goodput: &Goodput,
    flags: &str,
    beside: impl FnOnce(&Process) -> T,
) -> (Run, T) {
    let server = goodput.on(&lab.server).serve("");
    let client = goodput
        .on(&lab.client)
        .spawn(format!("test {} --json --no-save {flags}", lab.target(server.port)));
    let seen = beside(&client);
    (client.wait().success().parse(), seen)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Quantiles::of(values).expect("nothing was measured").median_seconds
}

fn requests(options: &Options, goodput: &Goodput, report: &mut Report) {
    let seconds = options.seconds.div_ceil(3);
    let mut table = Table::new(["Delay set", "Test", "Known", "Median", "Off by", "Target"]);
    for delay in ["1ms", "10ms", "80ms"] {
        let lab = Lab::new(format!("rate = '100M' \n delay = '{delay}'"));
        // Only its summary has the times to the microsecond.
        let ping = |_| {
            let line = format!("ping -q -n -c 5 -i 0.1 {}", lab.server.ipv4());
            lab.client.run(line).success().stdout.split('/').nth(4).unwrap().parse::<f64>().unwrap()
                / 1e3
        };
        let round_trip = median((0..15).map(ping));
        for (flags, round_trips) in
            [("--rr", 1.0), ("--rr --udp", 1.0), ("--rr --per-second 500", 1.0), ("--crr", 2.0)]
        {
            let measure = |_| {
                test(&lab, goodput, &format!("{flags} --time {seconds}"), |_| ())
                    .0
                    .transactions?
                    .median_seconds
            };
            let (known, found) =
                (round_trips * round_trip, median((0..options.rounds).filter_map(measure)));
            let met = (found - known).abs() <= (0.02 * known).max(100e-6);
            let verdict = report.verdict(&format!("{flags} at {delay}"), met);
            let [known_ms, found_ms] =
                [known, found].map(|seconds| format!("{:.3} ms", seconds * 1e3));
            let off = format!("{:+.0} µs", (found - known) * 1e6);
            table.row([delay.into(), format!("`{flags}`"), known_ms, found_ms, off, verdict]);
        }
    }
    report.heading("Round trips");
    report.print(format!(
        "The median of {} × {seconds} s. Known is the median of 15 means of 5 pings on the same path, twice for `--crr`. \
         The target is 2% or 100 µs.",
        options.rounds
    ));
    report.print(table);
}

fn queue(options: &Options, goodput: &Goodput, report: &mut Report) {
    let mut table =
        Table::new(["Link", "Test", "Queue up", "Added up", "Queue down", "Added down", "Target"]);
    for (up, down, depth, flags) in [
        ("20M", "20M", "300ms", "--up --congestion cubic"),
        ("20M", "20M", "300ms", "--down --congestion cubic"),
        ("100M", "100M", "40ms", "--down --congestion bbr --streams 4"),
        ("5M", "50M", "150ms", "--up --udp --rate 6M"),
        ("10M", "40M", "100ms", "--duplex --udp --rate 12M"),
    ] {
        let lab = Lab::new(format!(
            "up.rate = '{up}' \n down.rate = '{down}' \n delay = '30ms' \n queue = '{depth}'"
        ));
        let sample = |client: &Process| {
            thread::sleep(Duration::from_millis(2300));
            let sample = || {
                thread::sleep(Duration::from_millis(50));
                client.is_running().then(|| Direction::ALL.map(|way| lab.queue_seconds(way)))
            };
            let all = Vec::from_iter(std::iter::from_fn(sample));
            [0, 1].map(|way| median(all.iter().map(|both| both[way])))
        };
        let (run, known) =
            test(&lab, goodput, &format!("{flags} --omit 2 --time {}", options.seconds), sample);
        let added = run
            .flows()
            .find_map(|(_, flow)| flow.latency?.added)
            .expect("no queueing was reported");
        let found = [added.up_seconds, added.down_seconds];
        // A way with no queue is held to a tenth of the other's.
        let met = (0..2).all(|way| (found[way] - known[way]).abs() <= 0.1 * known[0].max(known[1]));
        let verdict = report.verdict(&format!("queueing of {flags}"), met);
        let times = [known[0], found[0], known[1], found[1]].map(format_time);
        table.row(
            [format!("{up} up, {down} down"), format!("`{flags}`")]
                .into_iter()
                .chain(times)
                .chain([verdict]),
        );
    }
    report.heading("Added queueing");
    report.print(format!(
        "{} s each, with 30 ms of delay. A queue is the median of the router's own backlog. The target is 10%.",
        options.seconds
    ));
    report.print(table);
}

fn variation(options: &Options, goodput: &Goodput, report: &mut Report) {
    let seconds = options.seconds;
    let mut table =
        Table::new(["Held back", "Tool", "Median", "99th percentile", "Longest", "Target"]);
    for (share, by_ms) in [(10, 8.0), (60, 25.0)] {
        let lab = Lab::new(format!(
            "rate = '50M' \n delay = '20ms' \n up.reorder = {{share = '{share}%', by = '{by_ms}ms'}}"
        ));
        let server = lab.server.spawn("irtt server -i 0");
        server.wait_for_udp(2112);
        let irtt = lab
            .client
            .run(format!("irtt client -Q -i 5ms -l 172 -d {seconds}s -o - {}", lab.server.ipv4()));
        let irtt = irtt.success().json();
        let delays = irtt["round_trips"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|one| one["delay"]["send"].as_f64());
        let delays = Quantiles::of(delays.map(|nanos| nanos / 1e9)).unwrap();
        let theirs = [delays.median_seconds, delays.p99_seconds, delays.max_seconds.unwrap()]
            .map(|one| one - delays.min_seconds.unwrap());
        let (run, ()) = test(
            &lab,
            goodput,
            &format!("--udp --length 172 --rate 275200 --time {seconds}"),
            |_| (),
        );
        let ours = run
            .up
            .and_then(|flow| flow.total.udp?.delay_variation)
            .expect("no variation was reported");
        let ours = [ours.median_seconds, ours.p99_seconds, ours.max_seconds];
        let met = (0..2).all(|figure| (ours[figure] - theirs[figure]).abs() <= 0.1 * by_ms / 1e3);
        let path = format!("{share}% by {by_ms} ms");
        let verdict = report.verdict(&format!("delay variation with {path}"), met);
        for (tool, figures, verdict) in
            [("irtt", theirs, String::new()), ("goodput", ours, verdict)]
        {
            table.row(
                [path.clone(), tool.into()]
                    .into_iter()
                    .chain(figures.map(format_time))
                    .chain([verdict]),
            );
        }
    }
    report.heading("Delay variation");
    report.print(format!(
        "One-way delay above the least, of 200 datagrams a second for {seconds} s. The target is \
         irtt's median and 99th percentile, within a tenth of the time held."
    ));
    report.print(table);
}

fn bursts(_: &Options, goodput: &Goodput, report: &mut Report) {
    let mut table = Table::new(["Path", "Direction", "Planted", "Reported", "Target"]);
    for (path, scenario, rate, count) in [
        ("5 Mbit/s", "rate = '5M'", "4M", 1000),
        ("200 Mbit/s", "rate = '200M' \n queue = '200ms'", "100M", 100_000),
        (
            "50 Mbit/s, reordered",
            "rate = '50M' \n delay = '10ms' \n reorder = {share = '20%', by = '15ms'}",
            "20M",
            5000,
        ),
    ] {
        // On the way down, the router would number them after they were reordered.
        for direction in
            Direction::ALL.into_iter().take(if scenario.contains("reorder") { 1 } else { 2 })
        {
            let lab = Lab::new(scenario);
            // Last first, since each rule numbers only the datagrams that reach it.
            let planted = [count - 7..count, count / 2..count / 2 + 130, 300..301, 64..128, 0..3];
            planted.iter().for_each(|numbers| _ = lab.drop_datagrams(direction, numbers.clone()));
            let flags = format!(
                "--udp --{} --rate {rate} --blocks {count} --length 1000 --copy",
                direction.name()
            );
            let (run, ()) = test(&lab, goodput, &flags, |_| ());
            let known =
                planted.iter().fold(LossBursts::default(), |all, one| all.with(one.len() as u64));
            let found = run.flow(direction).and_then(|flow| flow.total.udp.as_ref()?.loss_bursts);
            let words =
                |bursts: LossBursts| format!("{}, the longest of {}", bursts.count, bursts.longest);
            let verdict = report.verdict(
                &format!("loss bursts {} on {path}", direction.name()),
                found == Some(known),
            );
            table.row([
                path.into(),
                direction.name().into(),
                words(known),
                found.map_or("none".into(), words),
                verdict,
            ]);
        }
    }
    report.heading("Loss bursts");
    report.print(table);
}
