//! The drop-in server's life: the background, its pid file, limits, and tests side by side.

use crate::support::{
    Program::{DropIn, Real},
    concurrently,
};
use lab::Signal;
use serde_json::Value;
use std::{fs, net::TcpStream, process::Command};

#[test]
fn tests_that_overlap_are_printed_one_after_another() {
    let server = DropIn.server("-i0.2");
    let long = Real.client(server.port, "-t0 -b1M");
    long.wait_for_line("connected to");
    concurrently(&["-u", "-R", "-P2", "-u -R"], |flags| {
        Real.client(server.port, &format!("-t1 -b2M {flags}")).wait().success();
    });
    long.stop(Signal::Interrupt);
    server.wait_for_line("(test #6)");
    let output = server.stop(Signal::Terminate).success();
    let tests: Vec<_> = output.stdout.split("Server listening on").skip(1).take(5).collect();
    for test in tests {
        assert_eq!(test.matches("Accepted connection").count(), 1, "{output:?}");
        assert_eq!(test.matches("[ ID]").count(), 2, "{output:?}");
        let last = test.lines().rfind(|line| line.contains("bits/sec")).unwrap();
        assert!(last.ends_with("sender") || last.ends_with("receiver"), "{output:?}");
    }
}

#[test]
fn sixteen_clients_at_once_each_get_their_own_counts() {
    let server = DropIn.server("-J");
    let start = |n: u64| {
        let protocol = if n.is_multiple_of(2) { "-u -l1000" } else { "-l10000" };
        Real.client(
            server.port,
            &format!("-J -t2 -b{}K {protocol} --extra-data {n}", 200 + 100 * n),
        )
    };
    let clients: Vec<_> = (0..16).map(start).collect();
    let reports: Vec<_> = clients.iter().map(|client| client.wait().success().json()).collect();
    server.wait_for_lines("extra_data", 16);
    let output = server.stop(Signal::Terminate).stdout;
    let documents = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
    let documents: Vec<_> = documents.map(Result::unwrap).collect();
    for report in reports {
        let own =
            documents.iter().find(|d| d["start"]["cookie"] == report["start"]["cookie"]).unwrap();
        assert_eq!(own["extra_data"], report["extra_data"]);
        for sum in ["sum_sent", "sum_received"] {
            assert_eq!(own["end"][sum]["bytes"], report["end"][sum]["bytes"]);
        }
        let bytes = |sum| report["end"][sum]["bytes"].as_f64().unwrap();
        lab::assert_near(bytes("sum_received"), bytes("sum_sent"), 0.25);
    }
}

#[test]
fn a_one_off_server_does_not_count_a_health_check() {
    let server = DropIn.server("-1");
    drop(TcpStream::connect(("127.0.0.1", server.port)).unwrap());
    let _silent = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    Real.client(server.port, "-n1M").wait().success();
    let output = server.wait().success();
    assert_eq!(output.stdout.matches("Server listening").count(), 1, "{output:?}");
    assert!(!output.stderr.contains("iperf3:"), "{output:?}");
}

#[test]
fn the_idle_timeout_ends_a_one_off_server_but_not_its_test() {
    let unused =
        DropIn.run(&format!("-s -1 -B 127.0.0.1 -p {} --idle-timeout 1", lab::free_port()));
    assert!(unused.success().elapsed.as_secs() >= 1);
    let used = DropIn.server("-1 --idle-timeout 5");
    Real.client(used.port, "-t6 -b100K").wait().success();
    used.wait().success();
}

#[test]
fn limits_refuse_a_test_and_leave_the_server_running() {
    let server = DropIn.server("--server-bitrate-limit 10M/2 --server-max-duration 5");
    // iperf3 3.12 has no words for the code of this limit, and prints its number.
    let refused = Real.client(server.port, "-t6 -b1M").wait().expect_code(1).stderr;
    assert!(refused.contains("=37") || refused.contains("exceeds the server's max"), "{refused}");
    for flags in ["-t1 -b6M -P2", "-t6 -b1M", "-t0 -b1M"] {
        DropIn.client(server.port, flags).wait().expect_code(1);
    }
    Real.client(server.port, "-t1 -b1M").wait().success();
    server.wait_for_lines("iperf3: error - ", 4);
}

#[test]
fn a_rotated_log_is_left_alone_and_a_new_one_begun() {
    let folder = tempfile::tempdir().unwrap();
    let [log, rotated] = ["log", "log.1"].map(|name| folder.path().join(name));
    let server = DropIn.server(&format!("--logfile {}", log.display()));
    let holds = |text: &str| std::fs::read_to_string(&log).is_ok_and(|all| all.contains(text));
    lab::wait_until("the banner", || holds("test #1"));
    std::fs::rename(&log, &rotated).unwrap();
    Real.client(server.port, "-n1M").wait().success();
    lab::wait_until("a new log", || holds("receiver") && holds("test #2"));
    assert!(!std::fs::read_to_string(&rotated).unwrap().contains("Accepted"));
}

#[test]
fn a_port_in_use_is_an_error_even_in_the_background() {
    let first = Real.server("");
    for flags in ["", "-D"] {
        let output =
            DropIn.run(&format!("-s -B 127.0.0.1 -p {} {flags}", first.port)).expect_code(1);
        assert!(output.stderr.contains("unable to start listener"), "{output:?}");
    }
}

/// Ends the daemon whose id is in a pid file, also when the test fails.
struct Daemon(String);

impl Drop for Daemon {
    fn drop(&mut self) {
        lab::run(Command::new("sh").args(["-c", &format!("kill {}", self.0)]));
    }
}

#[test]
fn a_daemon_serves_at_once_and_keeps_its_pid_file_until_it_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let pid_file = folder.path().join("pid");
    fs::write(&pid_file, "left by a crash").unwrap();
    let start = |port: u16| {
        let mut command =
            DropIn.command(&format!("-s -D -B 127.0.0.1 -p {port} -I pid --logfile log"));
        lab::run(command.current_dir(folder.path()))
    };
    let port = lab::free_port();
    start(port).success();
    let id: u32 = fs::read_to_string(&pid_file).unwrap().parse().unwrap();
    let daemon = Daemon(id.to_string());
    Real.client(port, "-n1M").wait().success();

    let second = start(lab::free_port()).expect_code(1);
    assert!(second.stderr.contains("another instance"), "{second:?}");
    assert_eq!(fs::read_to_string(&pid_file).unwrap(), daemon.0);

    drop(daemon);
    lab::wait_until("the pid file to go", || !pid_file.exists());
    assert!(fs::read_to_string(folder.path().join("log")).unwrap().contains("receiver"));
}
