use goodput_lab::{Host, Process, Signal, command, free_port, free_ports, run, wait_until};
use std::{collections::HashSet, process::Command, time::Duration};

fn shell(script: &str) -> Command {
    let mut shell = command("sh -c");
    shell.arg(script);
    shell
}

pub fn has_ended(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn a_run_gives_code_and_both_outputs() {
    let output = Process::spawn_with_input(&mut shell("cat; echo no >&2; exit 3"), "[1]").wait();
    assert_eq!((output.code, output.stderr.as_str()), (3, "no\n"));
    assert_eq!(output.json()[0], 1);
}

#[test]
fn a_signal_shows_in_the_exit_code() {
    let sleeper = Host::local().spawn("sleep 60");
    assert!(sleeper.try_wait_within(Duration::from_millis(10)).is_none());
    assert_eq!(sleeper.usage().threads(), 1);
    assert!(sleeper.usage().descriptors() >= 3 && sleeper.usage().rss_bytes() > 0);
    assert_eq!(sleeper.stop(Signal::Interrupt).code, 130);
}

#[test]
fn dropping_a_process_ends_its_descendants() {
    let parent = Process::spawn(&mut shell("sleep 600 & echo child $!; wait"));
    let child = parent.wait_for_line("child").replace("child ", "");
    assert!(!has_ended(&child));
    drop(parent);
    wait_until("the grandchild to end", || has_ended(&child));
}

#[test]
fn a_process_outlives_the_thread_that_started_it() {
    let started = std::thread::spawn(|| Process::spawn(&mut shell("sleep 0.2")));
    assert_eq!(started.join().unwrap().wait().code, 0);
}

#[test]
#[should_panic(expected = "ended before")]
fn waiting_for_a_line_fails_when_the_process_ends() {
    Process::spawn(&mut shell("echo other")).wait_for_line("ready");
}

#[test]
#[should_panic(expected = "apt-get install no-such-program")]
fn a_missing_program_says_what_to_install() {
    run(&mut command("no-such-program"));
}

#[test]
fn no_port_is_given_twice() {
    let ports: HashSet<u16> = (0..20).map(|_| free_ports(10)).flat_map(|p| p..p + 10).collect();
    assert_eq!(ports.len(), 200);
}

#[test]
fn the_real_servers_start_and_serve() {
    let here = Host::local();
    let iperf3 = here.iperf3_server("-1");
    here.run(format!("iperf3 -c 127.0.0.1 -n 1M -p {}", iperf3.port)).success();
    iperf3.wait().success();
    for transport in ["", "-u"] {
        let iperf2 = here.iperf2_server(transport);
        here.run(format!("iperf -c 127.0.0.1 {transport} -n 10K -p {}", iperf2.port)).success();
        iperf2.wait_for_line("connected with");
    }
    let nuttcp = here.nuttcp_server("");
    let line = format!("nuttcp -n16 -P {} -p {} 127.0.0.1", nuttcp.port, free_port());
    assert!(here.run(line).success().stdout.contains("1.0000 MB"));
}
