//! Whole diagnoses in the lab. The faults are gross and the links slow, so that a busy machine
//! cannot change the answer.

use crate::{
    case,
    support::{case::Case, rig::Rig},
};
use lab::{Process, Signal};
use model::diagnosis::{Cause, Diagnosis, Purpose, Verdict};

pub fn rig(toml: &str) -> Rig {
    Rig::new(&toml::from_str::<Case>(toml).expect("a scenario"))
}

fn causes(diagnosis: &Diagnosis) -> Vec<Cause> {
    diagnosis.conclusion.findings.iter().map(|finding| finding.cause).collect()
}

#[test]
fn a_small_window_and_blocked_udp_are_named_and_kept_in_the_history() {
    let rig = Rig::new(&case("two-window-no-udp-up-60M-40ms-cubic"));
    let output = rig.diagnose("--time 1").success();
    let text = &output.stdout;
    assert!(text.contains("1. The server's receive window is too small"), "{text}");
    assert!(
        text.contains("sysctl -w net.ipv4.tcp_rmem=") && text.contains("udp-blocked"),
        "{text}"
    );
    let id = text.split("Saved as ").nth(1).expect("an id").trim_end().trim_end_matches('.');
    let stored: Diagnosis = rig.run(&format!("history show {id} --json")).success().parse();
    assert_eq!(causes(&stored)[..2], [Cause::ReceiveWindow, Cause::UdpBlocked]);
    let shown = rig.run(&format!("history show {id}")).success().stdout;
    assert!(shown.contains("Evidence"), "{shown}");
}

#[test]
fn a_black_hole_is_found_by_trying_smaller_packets() {
    let rig = rig("args='--up --no-udp --time 1'\nlab={rate='5M', mtu=1300, silent_router=true}");
    let diagnosis: Diagnosis = rig.diagnose("--json").success().parse();
    assert_eq!(causes(&diagnosis)[0], Cause::Mtu, "{:#?}", diagnosis.conclusion);
    assert_eq!(diagnosis.conclusion.up_bits_per_second, Some(0.0));
    assert!(diagnosis.experiments.iter().all(|experiment| !experiment.run.plan.is_udp()));
}

#[test]
fn a_slow_file_server_and_the_limiting_segment_are_told_from_the_network() {
    let rig = rig(
        "args='--down --time 2 --no-udp'\nlab={down.rate='8M', congestion='cubic'}\nvia=true\n\
         app=['http', 'limit_rate 100k;']",
    );
    let document = rig.diagnose("--json").success().json();
    assert_eq!(document["findings"][0]["cause"], "application", "{}", document["findings"]);
    let segments = document["segments"].as_array().unwrap();
    assert_eq!(segments.len(), 2);
    assert_eq!(segments[1]["target"], format!("iperf3://{}", rig.target));
    assert!(segments.iter().all(|segment| segment["bits_per_second"].as_f64() < Some(10e6)));
    assert_eq!(segments[1]["bottleneck"], false, "{segments:?}");
}

#[test]
fn a_server_on_the_way_tests_the_far_segment_when_it_is_allowed() {
    let (rig, goodput) = (rig("lab={rate='4M'}"), lab::goodput!());
    let (router, port) = (rig.lab.router(), lab::free_ports(3));
    let with_token = |host, args: String| {
        Process::spawn(goodput.on(host).command(args).env("GOODPUT_TOKEN", "a-long-token"))
    };
    let ports = format!("--port {port} --iperf2-port {} --nuttcp-port {}", port + 1, port + 2);
    let via = with_token(router, format!("serve {ports} --allow-target {}", rig.target));
    via.wait_for_line(&port.to_string());
    let flags = format!("--up --no-udp --time 1 --json --via {}:{port}", router.ipv4());
    let output = with_token(&rig.lab.client, format!("diagnose {} {flags}", rig.target)).wait();
    assert!(!output.stdout.contains("a-long-token"));
    let segments = output.success().parse::<Diagnosis>().conclusion.segments;
    assert!(segments[1].own_bits_per_second.is_some_and(|rate| rate < 5e6), "{segments:#?}");
    assert!(segments[1].bottleneck, "{segments:#?}");
}

#[test]
fn ctrl_c_gives_one_document_that_claims_no_health() {
    let rig = rig("lab={rate='2M'}");
    let process = rig.spawn(&format!("diagnose {} --time 1 --json-stream", rig.target));
    process.wait_for_line("one-stream");
    let lines = process.stop(Signal::Interrupt).json_lines();
    let last = lines.last().unwrap();
    assert_eq!(last["event"], "finished");
    let diagnosis: Diagnosis = serde_json::from_value(last["data"].clone()).unwrap();
    assert!(diagnosis.cut_short && diagnosis.conclusion.verdict != Verdict::Healthy);
    assert_eq!(diagnosis.experiments[0].purpose, Purpose::Idle);
}
