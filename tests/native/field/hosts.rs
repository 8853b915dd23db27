//! What a real host refuses, and how that is told.
#![cfg(target_os = "linux")]

use crate::support::{Pair, assert_fails, in_parallel};
use lab::Lab;

#[test]
fn case_52_blocked_udp_is_known_by_the_errors_kind_in_every_protocol() {
    let lab = Lab::new("rules = ['udp length >= 9 drop']");
    let pair = Pair::in_lab(&lab, "");
    let cases =
        pair.targets().into_iter().flat_map(|to| ["up", "down"].map(|way| (to.clone(), way)));
    in_parallel(cases.enumerate(), |(index, (target, way))| {
        let own_port = format!("--data-port {}", 20_000 + 10 * index);
        let port = if target.starts_with("nuttcp") { &own_port } else { "" };
        let diagnosis =
            pair.client.spawn(format!("diagnose {target} --{way} --json-stream {port}"));
        let first: serde_json::Value =
            serde_json::from_str(&diagnosis.wait_for_line(r#""purpose":"idle""#)).unwrap();
        let (experiment, run) = (&first["data"], &first["data"]["run"]);
        let all_lost = run[way]["udp"]["received"] == 0;
        assert!(
            experiment["udp_unanswered"] == true || all_lost,
            "{target} {way}: {}",
            run["error"]
        );
    });
}

#[test]
fn case_54_a_link_local_address_without_its_interface_is_explained() {
    let lab = Lab::new("routers = 0");
    let goodput = lab::goodput!().on(&lab.client);
    let bound = format!("[{}] --bind fe80::1", lab.server.ipv6());
    let mut targets = vec!["[fe80::1]", "iperf2://[fe80::1] --udp", "nuttcp://[fe80::1]", &bound];
    targets.extend(cfg!(feature = "agentless").then_some("http://[fe80::1]/file"));
    for target in targets {
        assert_fails(goodput.run(format!("test {target} --no-save")), 1, "as in fe80::1%eth0");
    }
}

#[test]
fn case_54_every_congestion_control_that_is_suggested_can_be_set() {
    let pair = Pair::local("");
    let test = |name: &str| {
        // In a user namespace of its own, not even root has the right to choose freely.
        let program = env!("CARGO_BIN_EXE_goodput");
        let flags = format!("{} --no-save --bytes 1K --congestion {name}", pair.target());
        pair.host.run(format!("unshare --user {program} test {flags}"))
    };
    let refusal = test("warp").expect_code(1).stderr;
    let suggested: Vec<_> =
        refusal.split_once("try one of: ").unwrap().1.trim().split(", ").collect();
    let available = std::fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control");
    for name in available.unwrap().split_whitespace() {
        match suggested.contains(&name) {
            true => drop(test(name).success()),
            false => assert_fails(test(name), 1, "tcp_allowed_congestion_control"),
        }
    }
}
