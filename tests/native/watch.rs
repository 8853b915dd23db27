//! `goodput watch`. How many events it finds, and at what cost, is for the accuracy benchmark.

use crate::support::*;
use lab::{Direction::*, Goodput, Lab, Process, Signal, Trouble};
use model::{
    Directions,
    watch::{EventKind, Watch, WatchEvent, WatchMethod},
};
use serde_json::Value;
use std::time::{Duration, SystemTime};

/// Returns once it knows what is normal.
fn watching(client: &Goodput, arguments: &str) -> Process {
    let process = client.spawn(format!("watch {arguments} --json-stream"));
    process.wait_for_line(r#""event":"normal""#);
    process
}

fn stopped(process: &Process) -> Watch {
    let last = process.stop(Signal::Interrupt).success().json_lines().pop().unwrap();
    serde_json::from_value(last["data"].clone()).unwrap()
}

/// The first event that ends and is of this kind, and began near `began`.
#[track_caller]
fn await_event(process: &Process, kind: EventKind, began: SystemTime) -> WatchEvent {
    let is_it = |event: &WatchEvent| {
        let error = event.time.duration_since(began.try_into().unwrap()).as_secs_f64();
        event.kind == kind && error.abs() < 3.0
    };
    process.wait_for(kind.name(), || {
        let lines = process.stdout();
        let lines = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let events = lines.filter(|line| line["event"] == "event");
        events.map(|line| serde_json::from_value(line["data"].clone()).unwrap()).find(is_it)
    })
}

#[test]
fn each_kind_of_trouble_is_an_event_in_its_direction() {
    let deep = "'100ms'";
    let cases = [
        (deep, Trouble::Loss(100.0), &[Up][..], EventKind::Outage, Directions::Up),
        (deep, Trouble::Loss(100.0), &[Up, Down], EventKind::Outage, Directions::Both),
        (deep, Trouble::Loss(15.0), &[Down], EventKind::Loss, Directions::Down),
        (
            deep,
            Trouble::Delay(Duration::from_millis(120)),
            &[Down],
            EventKind::Latency,
            Directions::Down,
        ),
        (deep, Trouble::Rate(0.25), &[Up], EventKind::Rate, Directions::Up),
        ("4", Trouble::Rate(0.25), &[Up], EventKind::Rate, Directions::Up),
    ];
    in_parallel(cases, |(queue, trouble, ways, kind, direction)| {
        let lab = Lab::new(format!("rate = '10M' \n delay = '10ms' \n queue = {queue}"));
        let pair = Pair::in_lab(&lab, "");
        let watch = watching(&pair.client, &pair.target());
        std::thread::sleep(Duration::from_secs(3));
        let began = lab.plant(trouble, ways, Duration::from_secs(4));
        let event = await_event(&watch, kind, began);
        assert!(event.direction == Some(direction) && event.seconds > 1.5, "{event:#?}");
    });
}

#[test]
fn it_outlasts_a_restart_and_its_history_outlasts_kill_9() {
    let lab = Lab::new("rate = '10M'");
    let pair = Pair::in_lab(&lab, "");
    let watch = watching(&pair.client, &format!("{} --label night", pair.target()));
    pair.server.stop(Signal::Kill);
    let began = SystemTime::now();
    std::thread::sleep(Duration::from_secs(1));
    let _server = pair
        .client
        .on(&lab.server)
        .spawn(format!("serve --only iperf3 --port {}", pair.server.port));
    let event = await_event(&watch, EventKind::Outage, began);
    assert_eq!(event.server_down, Some(true));

    let stored = || pair.client.run("history show last --json").success().parse::<Watch>();
    watch.wait_for("the event to be saved", || stored().events.contains(&event).then_some(()));
    watch.stop(Signal::Kill);
    let kept = stored();
    assert!(
        !kept.finished && kept.timeline.len() >= 3 && kept.label.as_deref() == Some("night"),
        "{kept:#?}"
    );
    let page = pair.client.run("report last --format html").success().stdout;
    assert!(page.contains("Timeline of") && page.contains("the host answered, but not its server"));

    let (file, other) = (pair.client.folder().join("watch.jsonl"), lab::goodput!());
    pair.client.run(format!("history export --output {}", file.display())).success();
    for _twice in 0..2 {
        other.run(format!("history import {}", file.display())).success();
    }
    assert_eq!(other.run("history show last --json").success().parse::<Watch>(), kept);
    other.run("history delete last").success();
    assert_eq!(other.run("history list --json").success().stdout.trim(), "[]");
}

#[test]
fn a_changed_route_names_its_hop() {
    let lab = Lab::new("routers = 3 \n paths = 2");
    let pair = Pair::in_lab(&lab, "");
    let routes =
        lab.routers[1].run(format!("ip -json route show match {}", pair.address)).success().json();
    let choose = |index: usize| {
        let via = routes[0]["nexthops"][index]["gateway"].as_str().unwrap();
        lab.routers[1].run(format!("ip route replace {}/32 via {via}", pair.address)).success();
        Some(via.parse().unwrap())
    };
    let from = choose(0);
    let watch = watching(&pair.client, &pair.target());
    let (to, began) = (choose(1), SystemTime::now());
    let event = await_event(&watch, EventKind::Route, began);
    assert_eq!((event.hop, event.from, event.to), (Some(3), from, to));
}

#[test]
fn against_another_program_it_sees_an_outage_and_says_what_it_cannot_see() {
    in_parallel([WatchMethod::Ping, WatchMethod::Connect], |method| {
        let lab = Lab::new("delay = '10ms'");
        lab.client.sysctl(
            "net.ipv4.ping_group_range",
            &format!("{0} {0}", lab.client.run("id -g").stdout.trim()),
        );
        if method == WatchMethod::Connect {
            lab.drop_matching(Up, "icmp type echo-request");
        }
        let (iperf3, client) = (lab.server.iperf3_server(""), lab::goodput!().on(&lab.client));
        let watch = watching(&client, &lab.target(iperf3.port).to_string());
        let began = lab.plant(Trouble::Loss(100.0), &[Down], Duration::from_secs(3));
        assert_eq!(await_event(&watch, EventKind::Outage, began).direction, None);
        let seen = stopped(&watch);
        assert_eq!((seen.paths[0].method, seen.paths[0].up_bits_per_second), (Some(method), None));
        assert!(
            seen.warnings[0].message.contains("cannot see a fall in rate"),
            "{:?}",
            seen.warnings
        );
    });
}

#[test]
fn it_keeps_to_a_budget_and_holds_up_no_test() {
    let lab = Lab::new("rate = '100M'");
    let pair = Pair::in_lab(&lab, "--queue --max-duration 2s");
    let watch = watching(&pair.client, &format!("{} --budget 100k", pair.target()));
    assert_eq!(warning(&pair.test("--udp --time 0.3 --exclusive"), "overlapped"), None);
    let seen = stopped(&watch);
    let used = 8.0 * (seen.sent_bytes + seen.received_bytes) as f64 / seen.seconds;
    assert!(used > 10e3 && used < 100e3, "{used}");
    // The server ended a session at its limit, which is no outage.
    assert!(seen.events.iter().all(|event| event.kind != EventKind::Outage), "{:#?}", seen.events);
}

#[test]
fn what_cannot_be_watched_is_refused_at_once() {
    let (goodput, closed) = (lab::goodput!(), lab::free_port());
    assert_fails(
        goodput.run(format!("watch 127.0.0.1:{closed} --json")),
        1,
        "refused the connection",
    );
    for (arguments, words) in [
        ("localhost localhost", "named twice"),
        ("localhost --budget 1k", "at least 20.0 kbit/s"),
        ("localhost:5201-5209", "one port"),
        ("localhost --udp", "does not apply to watch"),
    ] {
        assert_fails(goodput.run(format!("watch {arguments}")), 2, words);
    }
    assert_eq!(goodput.run("history list --json").success().stdout.trim(), "[]");
}
