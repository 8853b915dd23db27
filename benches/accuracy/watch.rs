//! What `watch` finds of planted events, what it raises without any, and what it costs.

use lab::{
    Direction, Goodput, Lab, Signal, Trouble,
    bench::{Options, Report, Table},
};
use model::watch::{EventKind, Watch, WatchEvent};
use std::{
    thread,
    time::{Duration, SystemTime},
};

/// In Mbit/s, with the round trip in milliseconds.
const LINKS: [(u32, u32); 4] = [(5, 40), (30, 120), (100, 15), (500, 4)];
const PLANTED: [(EventKind, Trouble, u64); 4] = [
    (EventKind::Rate, Trouble::Rate(0.5), 3000),
    (EventKind::Outage, Trouble::Loss(100.0), 500),
    (EventKind::Loss, Trouble::Loss(5.0), 3000),
    (EventKind::Latency, Trouble::Delay(Duration::from_millis(50)), 3000),
];
const LEARNING: Duration = Duration::from_secs(12);
const CLEAN: Duration = Duration::from_secs(600);

struct Watched<T> {
    watch: Watch,
    /// Of the link's rate, up and down, by the client's interface counters.
    percent: [f64; 2],
    done: T,
}

/// Watches each link at once, for as long as `act` takes on it.
fn on_each_link<T: Send>(goodput: &Goodput, act: impl Fn(&Lab) -> T + Sync) -> Vec<Watched<T>> {
    let one = |(megabits, delay): (u32, u32)| {
        let lab = Lab::new(format!("rate = '{megabits}M' \n delay = '{delay}ms'"));
        let server = goodput.on(&lab.server).serve("");
        let client = goodput
            .on(&lab.client)
            .spawn(format!("watch {} --json --no-save", lab.target(server.port)));
        let done = act(&lab);
        let watch: Watch = client.stop(Signal::Interrupt).success().parse();
        let counters = &lab.client.run("ip -s -json link show eth0").success().json()[0]["stats64"];
        let share = |way| {
            800.0 * counters[way]["bytes"].as_f64().unwrap()
                / watch.seconds
                / f64::from(megabits)
                / 1e6
        };
        Watched { percent: ["tx", "rx"].map(share), watch, done }
    };
    thread::scope(|scope| {
        LINKS.map(|link| scope.spawn(move || one(link))).map(|one| one.join().unwrap()).into()
    })
}

fn cost(percent: [f64; 2], report: &mut Report, link: &str) -> String {
    let verdict = report
        .verdict(&format!("the watch's share of {link}"), percent.iter().all(|share| *share < 3.0));
    format!("{:.2}% up, {:.2}% down, {verdict}", percent[0], percent[1])
}

fn events(options: &Options, goodput: &Goodput, report: &mut Report) {
    let rounds = 2 * options.rounds as usize;
    let watched = on_each_link(goodput, |lab| {
        thread::sleep(LEARNING);
        let plant = |(index, (kind, trouble, millis)): (usize, (EventKind, Trouble, u64))| {
            let direction = Direction::ALL[index / PLANTED.len() % 2];
            let began = lab.plant(trouble, &[direction], Duration::from_millis(millis));
            // Uneven, so that the events meet the trains at every phase.
            thread::sleep(Duration::from_millis(4500 + index as u64 * 377 % 1300));
            (kind, direction, began)
        };
        Vec::from_iter(
            PLANTED.into_iter().cycle().take(rounds * PLANTED.len()).enumerate().map(plant),
        )
    });
    let kinds = PLANTED.map(|(kind, ..)| kind);
    let titles = ["Link"]
        .into_iter()
        .chain(kinds.map(EventKind::name))
        .chain(["Other events", "Share of the link"]);
    let (mut table, mut all_found) = (Table::new(titles), 0);
    for (Watched { watch, percent, done }, (megabits, _)) in watched.into_iter().zip(LINKS) {
        let is_it =
            |event: &WatchEvent, (kind, direction, began): &(EventKind, Direction, SystemTime)| {
                let error = event.time.duration_since((*began).try_into().unwrap()).abs();
                event.kind == *kind
                    && event.direction.is_some_and(|way| way.each() == [*direction])
                    && error.as_secs_f64() <= 1.0
            };
        let (found, missed): (Vec<_>, Vec<_>) =
            done.iter().partition(|one| watch.events.iter().any(|event| is_it(event, one)));
        let others = Vec::from_iter(
            watch.events.iter().filter(|event| !done.iter().any(|one| is_it(event, one))),
        );
        let link = format!("{megabits} Mbit/s");
        missed.iter().for_each(|(kind, way, began)| {
            eprintln!("{link}: missed {kind:?} {way:?} at {:?}", jiff::Timestamp::try_from(*began))
        });
        others.iter().for_each(|event| eprintln!("{link}: also {}", serde_json::json!(event)));
        all_found += found.len();
        let counts = kinds.map(|kind| {
            format!("{} of {rounds}", found.iter().filter(|one| one.0 == kind).count())
        });
        let share = cost(percent, report, &link);
        table.row([link].into_iter().chain(counts).chain([others.len().to_string(), share]));
    }
    let planted = LINKS.len() * PLANTED.len() * rounds;
    let verdict = report.verdict("95% of planted events", 100 * all_found >= 95 * planted);
    report.heading("Watch: planted events");
    report.print(table);
    report.print(format!("{all_found} of {planted} with the right kind and direction, and their start within 1 s: {verdict}."));
}

fn clean(goodput: &Goodput, report: &mut Report) {
    let mut table = Table::new(["Link", "Rate up", "Rate down", "Events", "Share of the link"]);
    for (Watched { watch, percent, .. }, (megabits, _)) in
        on_each_link(goodput, |_| thread::sleep(CLEAN)).into_iter().zip(LINKS)
    {
        let (link, path) = (format!("{megabits} Mbit/s"), &watch.paths[0]);
        watch.events.iter().for_each(|event| eprintln!("{link}: {}", serde_json::json!(event)));
        let events = format!(
            "{}, {}",
            watch.events.len(),
            report.verdict(&format!("no event on a clean {link}"), watch.events.is_empty())
        );
        let [up, down] = [path.up_bits_per_second, path.down_bits_per_second]
            .map(|rate| rate.map_or("-".into(), model::units::format_rate));
        let share = cost(percent, report, &link);
        table.row([link, up, down, events, share]);
    }
    report.heading("Watch: ten clean minutes");
    report.print(table);
}

pub fn run(options: &Options, goodput: &Goodput, report: &mut Report) {
    if options.wants("watch-events") {
        events(options, goodput, report);
    }
    if options.wants("watch-clean") {
        clean(goodput, report);
    }
}
