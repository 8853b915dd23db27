use crate::support::*;
use lab::{Host, Lab, assert_near};
use model::{Basis, Direction, Directions, Role};
use serde_json::Value;

/// What iperf3 3.21 wrote for a TCP test, a reverse UDP test, an interrupted and a refused one.
const STREAM: &str = include_str!("../../crates/history/tests/samples/iperf3-stream.jsonl");

/// What the real client and the real server write with -J.
fn both_ends(client: &Host, server: &Host, flags: &str) -> [String; 2] {
    let running = server.iperf3_server("-1 -J");
    let command = format!("iperf3 -c {} -p {} -J {flags}", server.ipv4(), running.port);
    [client.run(command).success().stdout, running.process.wait().stdout]
}

fn document(flags: &str) -> String {
    let [client, _] = both_ends(&Host::local(), &Host::local(), flags);
    client
}

fn end(document: &str) -> Value {
    serde_json::from_str::<Value>(document).unwrap()["end"].take()
}

#[test]
fn each_direction_has_the_receivers_figures() {
    for (flags, direction, sums) in [
        ("-T before", Directions::Up, &["sum_received"][..]),
        ("-R -P 2", Directions::Down, &["sum_received"]),
        ("--bidir", Directions::Duplex, &["sum_received", "sum_received_bidir_reverse"]),
    ] {
        let document = document(&format!("-n 2M -b 50M {flags}"));
        let [run] = &imported(&document)[..] else { panic!("one run for {flags}") };
        assert_eq!((run.plan.direction, run.plan.bytes), (direction, Some(2 << 20)));
        assert_eq!(run.plan.rate_bits_per_second, Some(50_000_000 * u64::from(run.plan.streams)));
        assert_eq!(run.label.as_deref(), flags.strip_prefix("-T "));
        assert!(run.is_complete() && run.flows().count() == sums.len());
        for ((_, flow), sum) in run.flows().zip(sums) {
            let sum = &end(&document)[sum];
            assert_eq!(flow.total.received_bytes, sum["bytes"].as_u64());
            assert_near(flow.total.bits_per_second, sum["bits_per_second"].as_f64().unwrap(), 1e-4);
            assert_eq!(flow.streams.len(), run.plan.streams as usize);
        }
    }
}

#[test]
fn a_server_does_not_pass_off_the_count_it_never_got_as_zero() {
    let [_, server] = both_ends(&Host::local(), &Host::local(), "-n 1M -R");
    let run = imported(server).remove(0);
    let total = run.down.unwrap().total;
    assert_eq!((run.role, total.basis, total.received_bytes), (Role::Server, Basis::Sender, None));
    assert!(total.sent_bytes >= Some(1 << 20));
}

#[test]
fn udp_has_the_loss_and_the_delivered_rate_also_from_old_versions() {
    let lab = Lab::new("");
    lab.drop_datagrams(Direction::Up, 10..30);
    let [client, _] = both_ends(&lab.client, &lab.server, "-u -b 2M -l 1000 -k 100");
    let total = imported(&client).remove(0).up.unwrap().total;
    let udp = total.udp.unwrap();
    assert_eq!((udp.sent, udp.lost), (Some(100), Some(20)));
    assert_eq!(total.received_bytes, end(&client)["sum_received"]["bytes"].as_u64());

    let before_3_11 = client.replace("\"sum_received\"", "\"unknown\"");
    assert_eq!(imported(before_3_11).remove(0).up.unwrap().total.received_bytes, Some(80_000));
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let (first, second) = (document("-n 256K"), document("-n 512K"));
    let clean = imported(format!("{first}{second}"));
    assert_eq!(clean.len(), 2);
    let noisy = format!("warning: {{odd}} buffer\n{first}\nMon 1 Jan\n\n{second}{first}done\n");
    for content in [
        noisy.clone().into_bytes(),
        utf16(&noisy),
        format!("\u{feff}[{first},{second}]").replace('\n', "\r\n").into_bytes(),
        [first.as_bytes(), &utf16(&second)].concat(),
        format!("{{\"site\": \"a\", \"results\": [{first}, {second}]}}").into_bytes(),
    ] {
        assert_eq!(imported(content), clean);
    }
}

#[test]
fn a_document_that_was_cut_off_is_named_and_the_next_is_kept() {
    let (first, second) = (document("-n 256K"), document("-n 512K"));
    let goodput = lab::goodput!();
    let content = format!("\n{}\n{second}", &first[..first.len() / 2]);
    let output = import(&goodput, content, "--json --label old --tag site=a").expect_code(1);
    assert_says(&output.stderr, "input:2: the JSON that starts here");
    assert_eq!(output.json()["unreadable"], 1);
    assert_eq!(listed(&goodput, "--label old --tag site=a").len(), 1);
}

#[test]
fn a_json_stream_yields_each_test_that_began() {
    let goodput = lab::goodput!();
    assert_says(&import(&goodput, STREAM, "").success().stderr, "Connection refused");
    let [tcp, udp, interrupted] = &stored(&goodput)[..] else { panic!("three runs") };
    assert_eq!((&*tcp.source, tcp.client.program.as_deref()), ("laptop", Some("iperf3 3.21+")));
    assert_eq!(tcp.up.as_ref().unwrap().intervals.len(), 2);
    let down = &udp.down.as_ref().unwrap().total;
    assert_near(down.bits_per_second, 20_173_589.05, 1e-6);
    assert_eq!(down.udp.as_ref().unwrap().received, Some(77));
    let up = &interrupted.up.as_ref().unwrap().total;
    assert!(interrupted.cut_short);
    assert_eq!(
        (up.basis, up.sent_bytes, up.received_bytes),
        (Basis::Sender, Some(3_276_800), None)
    );
}

#[test]
fn an_interval_that_an_interrupted_server_repeats_counts_once() {
    let lines: Vec<_> = STREAM.split_inclusive('\n').collect();
    let run = imported([lines[0], lines[1], lines[1]].concat()).remove(0);
    assert_eq!(run.up.unwrap().total.sent_bytes, Some(1_310_720));
}

#[test]
fn a_json_stream_without_its_end_is_cut_short() {
    let killed: String = STREAM.split_inclusive('\n').take(2).collect();
    let run = imported(killed).remove(0);
    assert!(run.cut_short);
    assert_eq!(run.up.unwrap().total.sent_bytes, Some(1_310_720));
}
