//! Hosts that run `goodput serve`.

use crate::{PAYLOAD_SHARE, suspects};
use lab::{Cluster, Goodput, Output, PlantedFault, Process, Signal, Way, assert_near};
use model::mesh::{Mesh, Traffic};

const RATE: u64 = 10_000_000;

struct Rack {
    cluster: Cluster,
    goodput: Goodput,
    servers: Vec<Process>,
}

impl Rack {
    fn new(hosts: usize, faults: &[PlantedFault]) -> Self {
        let (cluster, goodput) = (Cluster::new(hosts, RATE, "cubic", faults), lab::goodput!());
        Self { servers: cluster.serve(&goodput), cluster, goodput }
    }

    fn spawn(&self, flags: &str) -> Process {
        self.cluster
            .control(&self.goodput, &format!("mesh {} {flags}", self.cluster.names().join(" ")))
    }

    fn run(&self, args: &str) -> Output {
        self.cluster.control(&self.goodput, args).wait()
    }

    fn last(&self) -> Mesh {
        self.run("history show last --json").success().parse()
    }
}

#[test]
fn a_slow_port_and_a_lossy_one_are_named_with_their_directions() {
    let slow = PlantedFault::SlowPort { host: 0, way: Way::Receiving, rate: RATE / 4 };
    let rack =
        Rack::new(4, &[slow, PlantedFault::LossyPort { host: 2, way: Way::Sending, percent: 1.0 }]);
    let text = rack.spawn("--time 0.4 --min-rate 4M").wait().expect_code(3).stdout;
    assert_eq!(suspects(&rack.last()), ["Lossy 3 Sending", "Slow 1 Receiving"], "{text}");
    for words in [
        "10.78.0.1 is slow when receiving.",
        ": goodput diagnose 10.78.0.3 --down",
        "FAILED for 3 of 12 pairs",
    ] {
        assert!(text.contains(words), "{text}");
    }
    let page = rack.run("report last --format html").success().stdout;
    assert_eq!(page.matches("<rect class=\"cell\"").count(), 2 * 12, "in each of two widths");
    assert_eq!(rack.run("report last --format csv").success().stdout.lines().count(), 13);
}

#[test]
fn hosts_that_are_down_hang_or_refuse_cost_only_their_own_pairs() {
    let mut rack = Rack::new(6, &[]);
    rack.servers[3].stop(Signal::Kill);
    rack.servers[4].signal(Signal::Stop);
    rack.servers[5].stop(Signal::Kill);
    rack.servers[5] = rack.goodput.on(&rack.cluster.hosts[5]).spawn("serve");
    rack.servers[5].wait_for_tcp(5201);
    let output = rack.spawn("--udp --rate 2M --time 0.3 --timeout 2s").wait().expect_code(1);
    for reason in ["refused the connection", "its greeting", "runs no tests for others"] {
        assert_eq!(
            (output.stdout.clone() + &output.stderr).to_lowercase().matches(reason).count(),
            1,
            "{reason}: {output:?}"
        );
    }
    let mesh = rack.last();
    let failures = Vec::from_iter(mesh.failures.iter().map(|one| (&one.host[8..], one.direction)));
    assert_eq!(failures, [("4", Traffic::Both), ("5", Traffic::Both), ("6", Traffic::Sending)]);
    assert_eq!(
        (mesh.pairs.iter().filter(|pair| pair.is_measured()).count(), mesh.uniform),
        (9, Some(true))
    );
}

#[test]
fn a_host_that_freezes_midway_and_a_blocked_pair_are_told_apart() {
    let rack = Rack::new(5, &[]);
    rack.cluster.drop_matching("ip saddr 10.78.0.1 ip daddr 10.78.0.2 tcp dport 5201");
    let mesh = rack.spawn("--rr --per-second 100 --time 0.3 --timeout 1s --json-stream");
    mesh.wait_for_line(r#""event":"pair""#);
    rack.servers[4].signal(Signal::Stop);
    mesh.wait().expect_code(1);
    let mesh = rack.last();
    assert_eq!(Vec::from_iter(mesh.failures.iter().map(|one| &one.host)), ["10.78.0.5"]);
    assert!(suspects(&mesh).contains(&"Blocked 1 2 Sending".into()), "{mesh:?}");
    assert_eq!(
        mesh.pairs
            .iter()
            .filter(|pair| pair.figures.latency_seconds.is_some()
                && !format!("{}{}", pair.from, pair.to).contains(".5"))
            .count(),
        11
    );
}

#[test]
fn a_mesh_is_resumed_rerun_compared_and_carried_to_another_history() {
    let rack = Rack::new(4, &[]);
    let first = rack.spawn("--udp --rate 4M --time 0.4 --json-stream");
    first.wait_for_lines(r#""event":"pair""#, 3);
    assert!(first.stop(Signal::Interrupt).expect_code(1).stderr.contains("goodput mesh --resume"));
    let begun = rack.last();
    assert!(begun.cut_short && begun.uniform.is_none());
    let output = rack.run("mesh --resume last").success();
    assert!(output.stdout.contains("The mesh is uniform"), "{output:?}");
    let done = rack.last();
    let mut kept = begun
        .pairs
        .iter()
        .zip(&done.pairs)
        .filter(|(then, now)| then.is_measured() && now.runs_alone == 0);
    assert!(done.id == begun.id && kept.clone().count() > 1 && kept.all(|(then, now)| then == now));

    rack.cluster.drop_matching("ip daddr 10.78.0.2 udp length > 100 numgen inc mod 10 == 0");
    let output = rack.run("history rerun last").success();
    assert!(output.stdout.contains("New: 10.78.0.2 is lossy when receiving."), "{output:?}");
    let back = rack.run(&format!("history diff last {}", done.id)).success().stdout;
    assert!(back.contains("No longer found: 10.78.0.2 is lossy"), "{back}");

    let (file, other) = (rack.goodput.folder().join("meshes.jsonl"), lab::goodput!());
    rack.run(&format!("history export -o {}", file.display())).success();
    other.run(format!("history import {}", file.display())).success();
    assert_eq!(other.run("history show last --json").parse::<Mesh>(), rack.last());
    assert!(other.run("history").stdout.contains("10.78.0.1 and 3 more"));
}

#[test]
fn senders_that_run_together_add_up_to_the_port() {
    let rack = Rack::new(9, &[]);
    for (flags, ports, pairs) in
        [("--to 10.78.0.3", 1.0, 8), ("--from 10.78.0.3", 1.0, 8), ("--at-once", 9.0, 9)]
    {
        let seconds = if pairs == 8 { 4 } else { 2 };
        let mesh: Mesh =
            rack.spawn(&format!("{flags} --time {seconds} --json")).wait().success().parse();
        let total = mesh.total_bits_per_second.unwrap();
        // Loosely, as eight streams overflow so short a queue. The benchmark holds it to 1%.
        assert_near(total, ports * RATE as f64 * PAYLOAD_SHARE, 0.2);
        assert_near(
            mesh.pairs.iter().map(|pair| pair.figures.bits_per_second.unwrap()).sum(),
            total,
            1e-9,
        );
        assert!(mesh.pairs.len() == pairs && mesh.together.unwrap().fairness <= 1.0);
    }
}

#[test]
fn a_relayed_run_names_its_source_and_a_sweep_does_not_crown_loopback() {
    let rack = Rack::new(2, &[]);
    let live = rack.run("test 10.78.0.2 --from 10.78.0.1 --time 0.2").success().stdout;
    assert!(
        live.contains("TCP on 10.78.0.1, up to") && !live.contains("this host received"),
        "{live}"
    );
    for command in ["history", "history show last", "report last"] {
        assert!(rack.run(command).success().stdout.contains("10.78.0.1"), "{command}");
    }
    let sweep = rack
        .run("sweep 10.78.0.2 --vary from=10.78.0.1,10.78.0.2 --bytes 100K --repeat 1 --json")
        .success();
    assert!(
        sweep.json()["choices"][0]["best"] == 0 && sweep.stderr.contains("against itself"),
        "{sweep:?}"
    );
}

#[test]
fn wrong_usage_is_refused_before_any_host_is_asked() {
    let goodput = lab::goodput!();
    let list = goodput.folder().join("hosts");
    std::fs::write(&list, "\u{feff}a.invalid # one\r\n\r\nb.invalid c.invalid\r\n").unwrap();
    let many = Vec::from_iter((0..257).map(|n| format!("h{n}.invalid"))).join(" ");
    for (args, words) in [
        ("a.invalid", "from 2 to 256 hosts"),
        (&many, "this has 257"),
        ("a.invalid b.invalid", "GOODPUT_TOKEN"),
        ("a.invalid A.invalid:5201", "named twice"),
        ("a.invalid iperf2://b.invalid", "cannot be in a mesh"),
        ("a.invalid me@b.invalid", "needs --ssh"),
        ("a.invalid b.invalid --down", "both ways"),
        ("a.invalid b.invalid --time 0", "never ends"),
        ("a.invalid b.invalid --to a.invalid --at-once", "cannot be used with"),
        (&format!("--hosts {}", list.display()), "line 3"),
    ] {
        let output = lab::run(goodput.command(format!("mesh {args}")).env_remove("GOODPUT_TOKEN"))
            .expect_code(2);
        assert!(output.stderr.contains(words), "{output:?}");
    }
}
