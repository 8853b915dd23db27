//! What the real programs print, imported.

use crate::support::*;
use lab::{Host, Signal, assert_near};
use model::{Basis, Direction, Directions, Role, Run};

/// The rate of the last line that has all the `words`, which must be in `unit`.
#[track_caller]
fn printed(text: &str, words: &[&str], unit: &str) -> f64 {
    let line = text.lines().rfind(|line| words.iter().all(|word| line.contains(word))).unwrap();
    line.split_once(unit).unwrap().0.split_whitespace().last().unwrap().parse().unwrap()
}

#[track_caller]
fn only(text: &str) -> Run {
    let mut runs = imported(text);
    assert_eq!(runs.len(), 1, "{text}");
    runs.remove(0)
}

fn bases(run: &Run) -> Vec<(Direction, Basis)> {
    run.flows().map(|(direction, flow)| (direction, flow.total.basis)).collect()
}

/// A server knows only what it counted itself.
fn own_bases(role: Role, directions: Directions) -> Vec<(Direction, Basis)> {
    let basis = |way| if role.sends() == way { Basis::Sender } else { Basis::Receiver };
    directions.each().iter().map(|&way| (way, basis(way))).collect()
}

#[test]
fn iperf3s_client_and_server_give_the_rates_that_they_print() {
    let here = Host::local();
    for (flags, directions, streams, line) in [
        ("-V --timestamps -T wired", Directions::Up, 1, "]"),
        ("-R -P 2 --get-server-output", Directions::Down, 2, "[SUM]"),
        ("-u -l 1000", Directions::Up, 1, "]"),
        ("--bidir", Directions::Duplex, 1, "[TX-C]"),
    ] {
        let server = here.iperf3_server("-1");
        let command = format!("iperf3 -c 127.0.0.1 -p {} -n 1M -b 50M -f k {flags}", server.port);
        let text = here.run(command).success().stdout;
        let run = only(&text);
        assert_eq!((run.plan.direction, run.plan.streams), (directions, streams), "{text}");
        assert_eq!(run.plan.is_udp(), flags.contains("-u"));
        assert_eq!(run.label.is_some(), flags.contains("-T"));
        assert!(run.is_complete() && bases(&run).iter().all(|(_, of)| *of == Basis::Receiver));
        let rate = printed(&text, &[line, "/sec", "receiver"], "Kbits/sec") * 1e3;
        assert_near(run.flows().next().unwrap().1.total.bits_per_second, rate, 1e-3);

        let run = only(&server.process.wait().stdout);
        assert_eq!((run.role, bases(&run)), (Role::Server, own_bases(Role::Server, directions)));
    }
}

#[test]
fn iperf2s_connections_become_one_run_with_each_ends_own_count() {
    let here = Host::local();
    let port = lab::free_port();
    for (flags, directions, streams) in [
        ("-P 2 -i 0.1 -e".into(), Directions::Up, 2),
        ("-R".into(), Directions::Down, 1),
        ("--full-duplex".into(), Directions::Duplex, 1),
        (format!("-r -L {port}"), Directions::Both, 1),
    ] {
        let server = here.iperf2_server("");
        let command = format!("iperf -c 127.0.0.1 -p {} -t 0.3 -b 50M {flags}", server.port);
        let client = here.run(command).success().stdout;
        let run = only(&client);
        assert_eq!((run.plan.direction, run.plan.streams), (directions, streams), "{client}");
        assert_eq!(bases(&run), own_bases(Role::Client, directions));

        server.process.wait_for_lines("bits/sec", directions.each().len() * streams as usize);
        let run = only(&server.process.stop(Signal::Kill).stdout);
        assert_eq!((run.role, bases(&run)), (Role::Server, own_bases(Role::Server, directions)));
    }
}

#[test]
fn an_iperf2_udp_client_has_the_servers_report() {
    let here = Host::local();
    let server = here.iperf2_server("-u");
    let command = format!("iperf -u -c 127.0.0.1 -p {} -t 0.3 -b 5M -f b", server.port);
    let text = here.run(command).success().stdout;
    let total = only(&text).up.unwrap().total;
    assert_eq!(total.basis, Basis::Receiver);
    assert_near(total.bits_per_second, printed(&text, &[" ms "], "bits/sec"), 1e-6);
    assert_eq!(total.received_bytes, Some(printed(&text, &[" ms "], "Bytes") as u64));
}

#[test]
fn a_nuttcp_session_shows_in_the_history_a_report_and_a_prediction() {
    let here = Host::local();
    let server = here.nuttcp_server("");
    let session = ["-r", "-v", "-v -fparse"].map(|flags| {
        let ports = format!("-P{} -p{}", server.port, lab::free_port());
        let command = format!("nuttcp {ports} -n1m {flags} 127.0.0.1");
        format!("$ {command}\n{}", here.run(&command).success().stdout)
    });
    let goodput = lab::goodput!();
    assert_says(&import(&goodput, session.concat(), "").success().stderr, "takes the file's");
    assert_says(&import(&goodput, utf16(&session.concat()), "").success().stdout, "3 already");
    let runs = stored(&goodput);
    let directions: Vec<_> = runs.iter().map(|run| run.plan.direction).collect();
    assert_eq!(directions, [Directions::Down, Directions::Up, Directions::Up]);
    let total = &runs[0].down.as_ref().unwrap().total;
    assert_near(total.bits_per_second, printed(&session[0], &["%RX"], "Mbps") * 1e6, 1e-6);

    let shown = goodput.run(format!("history show {}", runs[0].id)).success().stdout;
    assert_says(&shown, "the client received 1.0");
    let target = format!("nuttcp://127.0.0.1:{}", server.port);
    assert_says(&goodput.run("report").success().stdout, &target);
    let answer = goodput.run(format!("predict {target} --size 1G --json")).success().json();
    assert_eq!(answer["based_on"], 2);
}
