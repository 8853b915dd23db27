//! Each command is run and followed on the page, which says what the terminal says.

use crate::{page::Page, support::Ui};
use lab::{Cluster, Host, Lab, PlantedFault, Signal, Way, free_port, free_ports, wait_for};
use model::diagnosis::Diagnosis;

const POINTS: &str = "document.querySelector('#chart polyline')?.points.length";

#[test]
fn a_test_is_followed_through_a_reload_and_stopped_beside_six_other_tabs() {
    let (ui, iperf3) = (Ui::start(), Host::local().iperf3_server(""));
    let (page, target) = (Page::of(&ui), format!("127.0.0.1:{}", iperf3.port));
    page.look("start");
    page.run("test", &target, &[("time", "0"), ("rate", "20M"), ("interval", "200ms")]);
    page.wait_until(&format!("{POINTS} >= 4"));
    let before = page.eval(POINTS);
    page.open(&ui.link);
    page.wait_until(&format!("{POINTS} > {before}"));
    page.expect("#chart", "Round trip");
    page.expect("#line", &format!("goodput test {target} --time 0 --rate 20M"));
    page.look("test-running");
    (0..6).for_each(|_| page.add_tab(&ui.link));
    page.click("#stop");
    page.expect("#state", "Stopped");
    page.expect("#readings", "until it was stopped");
    page.has("#findings svg");
    let stored = ui.get("history")["runs"][0]["up_bits_per_second"].as_f64().unwrap();
    page.expect("#readings .up", &model::units::format_rate(stored));
    page.look("test-stopped");

    page.click("#save-log");
    let log = wait_for("the saved log", || {
        let file = std::fs::read_dir(page.downloads()).ok()?.next()?.ok()?;
        let name = file.file_name().into_string().ok()?;
        (name.starts_with("goodput-test-127.0.0.1-") && name.ends_with(".txt")).then_some(())?;
        std::fs::read_to_string(file.path()).ok().filter(|log| log.contains("Saved as"))
    });
    assert!(log.contains(" up to iperf3://127.0.0.1"), "{log}");
}

#[test]
fn a_suspended_server_shows_as_nothing_arriving_and_a_killed_one_as_a_failure() {
    let ui = Ui::start();
    let (server, page) = (ui.goodput.serve(""), Page::of(&ui));
    page.run(
        "test",
        &format!("127.0.0.1:{}", server.port),
        &[("time", "30"), ("rate", "200M"), ("interval", "200ms")],
    );
    page.expect("#readings", "Mbit/s");
    server.signal(Signal::Stop);
    page.expect("#readings", "nothing has arrived for");
    assert_eq!(page.get("#readings .figure", "textContent"), "–");
    server.signal(Signal::Kill);
    page.expect("#state", "Failed");
    assert!(!page.get("#live", "innerText").contains("whole test"));
}

#[test]
fn repeats_sweeps_and_round_trips_have_their_plots() {
    let ui = Ui::start();
    let (server, page) = (ui.goodput.serve(""), Page::of(&ui));
    let target = format!("127.0.0.1:{}", server.port);
    page.run("sweep", &target, &[("time", "300ms"), ("vary", "rate=10M,20M"), ("repeat", "2")]);
    page.expect("#log", "[4/4] rate=");
    page.expect("#findings svg", "Mbit/s");
    page.look("sweep");
    page.run("test", &target, &[("rate", "10M"), ("repeat", "4")]);
    page.expect("#findings", "Run by run");
    page.look("repeat");
    page.run(
        "test",
        &target,
        &[("rate", " "), ("repeat", " "), ("time", "2"), ("interval", "200ms"), ("rr", "")],
    );
    page.expect("#chart", "Transactions a second");
    page.expect("#findings", "Distribution of the round trip");
    page.expect("#readings .requests", "whole test");
    page.look("rr");
}

#[test]
fn a_capacity_search_and_a_watch_are_drawn_while_they_run() {
    let lab = Lab::new("rate = '20M'");
    let ui = Ui::start_on(&lab.client, "");
    let (server, page) = (ui.goodput.on(&lab.server).serve(""), Page::on(&ui, &lab.client));
    let target = format!("{}:{}", lab.server.ipv4(), server.port);
    page.run("capacity", &target, &[]);
    page.has(".running #findings svg circle");
    page.expect("#findings", "Capacity: ");
    page.look("capacity");
    page.run("watch", &target, &[]);
    page.expect(".running #findings", "Timeline of");
    page.look("watch");
    page.click("#stop");
    page.expect("#state", "Stopped");
    page.run("watch", &target, &[("time", "1s"), ("budget", "500k")]);
    page.expect("#state", "Finished");
    let again = ui.get("page/again?id=last");
    assert_eq!(again["options"], serde_json::json!([["time", "1s"], ["budget", "500K"]]));
}

#[test]
fn a_mesh_takes_its_token_from_the_form_and_names_the_slow_host() {
    let slow = PlantedFault::SlowPort { host: 1, way: Way::Sending, rate: 2_500_000 };
    let cluster = Cluster::new(4, 10_000_000, "cubic", &[slow]);
    let ui = Ui::start_on(&cluster.controller, "");
    let (_servers, page) = (cluster.serve(&ui.goodput), Page::on(&ui, &cluster.controller));
    page.click("#command-mesh");
    page.fill("#targets", &cluster.names().join(" "));
    page.has("[name=token][aria-invalid]");
    page.run("mesh", &cluster.names().join(" "), &[("time", "0.4"), ("token", Cluster::TOKEN)]);
    page.has(".running #findings rect.cell");
    page.expect("#findings", "10.78.0.2 is slow when sending");
    page.look("mesh");
    page.click("#to-history");
    page.click("#runs button");
    page.click("#again");
    page.expect("#line", "goodput mesh 10.78.0.1");
    assert!(!page.get("body", "innerText").contains(Cluster::TOKEN));
}

#[test]
fn a_diagnosis_on_the_page_has_the_terminals_verdict() {
    let lab = Lab::new("rate = '20M' \n delay = '15ms' \n congestion = 'cubic'");
    let ui = Ui::start_on(&lab.client, "");
    let (server, page) = (ui.goodput.on(&lab.server).serve(""), Page::on(&ui, &lab.client));
    let options = [("way", "up"), ("time", "1"), ("no-udp", ""), ("window", "8K")];
    page.run("diagnose", &format!("{}:{}", lab.server.ipv4(), server.port), &options);
    page.expect("#findings", "Evidence: ");
    let terminal = ui.goodput.run("history show last").success().stdout;
    let found: Diagnosis = ui.goodput.run("history show last --json").success().parse();
    let verdict = terminal
        .lines()
        .find(|line| line.starts_with(&found.conclusion.sentence().to_string()))
        .unwrap();
    page.expect("#findings", verdict);
    page.expect("#findings", "(receive-window, up)");
    page.look("diagnose");
}

#[test]
fn a_server_lists_every_client_and_the_port_that_it_could_not_open() {
    let (ui, port) = (Ui::start(), free_ports(2));
    let taken = std::net::TcpListener::bind(("127.0.0.1", free_port())).unwrap();
    let [first, second, busy] =
        [port, port + 1, taken.local_addr().unwrap().port()].map(|port| port.to_string());
    let page = Page::of(&ui);
    page.run(
        "serve",
        "",
        &[
            ("bind", "127.0.0.1"),
            ("port", &first),
            ("nuttcp-port", &second),
            ("iperf2-port", &busy),
        ],
    );
    page.expect("#warnings", &busy);
    let test =
        |flags| ui.goodput.spawn(format!("test 127.0.0.1:{port} --time 60 --rate 5M {flags}"));
    let (one, _other) = (test("--duplex"), test("--udp"));
    page.count("#clients li", 2);
    page.has("#clients li:has(.up):has(.down)");
    page.look("serve");
    one.stop(Signal::Interrupt);
    page.count("#clients li", 1);
    page.expect("#clients", "UDP");
}
