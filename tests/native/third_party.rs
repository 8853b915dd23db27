//! `test B --from A`.

use crate::support::*;
use lab::{Direction, Goodput, GoodputServer, Lab, Process, Signal};

const TOKEN: &str = "correct-horse";

struct ThreeHosts {
    lab: Lab,
    b: Pair,
    a: GoodputServer,
}

impl ThreeHosts {
    fn new(allowed: impl Fn(&Lab) -> String) -> Self {
        let lab = Lab::new("clients = 2");
        let b = Pair::in_lab(&lab, "");
        let file = b.client.folder().join("token");
        std::fs::write(&file, format!("\u{feff}{TOKEN}\r\n")).unwrap();
        let flags = Some(allowed(&lab))
            .filter(|list| !list.is_empty())
            .map(|list| format!("--allow-target {list} --token-file {}", file.display()));
        let a = b.client.on(&lab.clients[1]).serve(&flags.unwrap_or_default());
        Self { lab, b, a }
    }

    fn ask(&self, target: &str, token: &str, flags: &str) -> Process {
        let requester: &Goodput = &self.b.client;
        let from = format!("{}:{}", self.lab.clients[1].ipv4(), self.a.port);
        Process::spawn(
            requester
                .command(format!("test {target} --from {from} {flags}"))
                .env("GOODPUT_TOKEN", token),
        )
    }
}

#[test]
fn a_runs_the_test_against_b_and_relays_it_live() {
    let three = ThreeHosts::new(|lab| format!("{}/24", lab.server.ipv4()));
    let output = three
        .ask(&three.b.target(), TOKEN, "--both --time 0.3 --interval 100ms --rate 5M --json-stream")
        .wait()
        .success();
    let run = finished(&output);
    assert!(output.json_lines().iter().filter(|line| line["event"] == "interval").count() >= 2);
    assert_eq!(run.client.address.unwrap().ip(), three.lab.clients[1].ipv4());
    assert_eq!(flow(&run, Direction::Up).total, flow(&three.b.served(1), Direction::Up).total);
    assert!(run.down.is_some() && !output.stdout.contains(TOKEN));
    three.ask(&three.b.targets()[1], TOKEN, "--bytes 100K").wait().success();
    let flags = "--rr --per-second 50 --load down --rate 5M --time 0.4 --json";
    let run: model::Run = three.ask(&three.b.target(), TOKEN, flags).wait().success().parse();
    assert!(run.transactions.unwrap().count == 20 && run.down.is_some());
}

#[test]
fn the_relayed_test_ends_with_its_requester() {
    let three = ThreeHosts::new(|lab| lab.server.ipv4().to_string());
    for (signal, nth) in [(Signal::Interrupt, 1), (Signal::Kill, 2)] {
        let requester = three.ask(
            &three.b.target(),
            TOKEN,
            "--time 600 --interval 100ms --rate 1M --json-stream",
        );
        requester.wait_for_line(r#""event":"interval""#);
        let output = requester.stop(signal);
        assert!(three.b.served(nth).cut_short && (nth == 2 || finished(&output).up.is_some()));
    }
}

#[test]
fn without_the_switch_the_token_or_the_list_nothing_is_sent() {
    let off = ThreeHosts::new(|_| String::new());
    assert_fails(off.ask(&off.b.target(), TOKEN, "").wait(), 1, "runs no tests for others");
    let on = ThreeHosts::new(|lab| format!("{}:9", lab.server.ipv4()));
    let reached = on.lab.count(Direction::Up, "meta l4proto { tcp, udp }");
    assert_fails(
        on.ask(&on.b.target(), "wrong-token", "").wait(),
        1,
        "the token is not the server's",
    );
    assert_fails(
        on.ask(&on.b.target(), TOKEN, "").wait(),
        1,
        "not among the server's allowed targets",
    );
    assert_eq!(reached.packets(), 0);
    let mut without_token = on.b.client.command("serve --allow-target 127.0.0.1");
    assert_fails(lab::run(without_token.env_remove("GOODPUT_TOKEN")), 2, "needs a token");
}
