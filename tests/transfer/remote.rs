//! `goodput test HOST --ssh`: which server is started, and that it is always stopped.

use crate::support::{bytes, failed, measured, run_of};
use lab::{Goodput, Lab, Output, Process, Signal, file_servers::Sshd};
use model::Scheme;
use std::{fs, os::unix::fs::symlink, path::PathBuf};

/// A far host on which only some programs are installed.
struct RemoteHost {
    lab: Lab,
    sshd: Sshd,
    goodput: Goodput,
}

impl RemoteHost {
    fn with(programs: &[&str], config: &str) -> Self {
        let lab = Lab::new("routers=1");
        let goodput = lab::goodput!().on(&lab.client);
        let folder = goodput.folder().join("bin");
        fs::create_dir(&folder).unwrap();
        let sshd = Sshd::start(&lab.server, &format!("{config}\nSetEnv PATH={}", folder.display()));
        let far = Self { lab, sshd, goodput };
        ["sh", "grep", "sleep"].iter().chain(programs).for_each(|name| far.install(name));
        far
    }

    fn place_of(&self, name: &str) -> PathBuf {
        self.goodput.folder().join("bin").join(name)
    }

    fn install(&self, name: &str) {
        let real =
            if name == "goodput" { self.goodput.binary().into() } else { lab::program(name) };
        symlink(real, self.place_of(name)).unwrap();
    }

    /// `HOST` in the arguments stands for the far host's address.
    fn spawn(&self, args: &str) -> Process {
        let timeout = if args.contains("--timeout") { "" } else { "--timeout 40s" };
        let args = format!("test {args} {timeout}").replace("HOST", &self.sshd.address());
        Process::spawn(self.sshd.client(&mut self.goodput.command(args)))
    }

    fn test(&self, args: &str) -> Output {
        self.spawn(&format!("{args} --json")).wait()
    }

    fn start_long_test(&self, args: &str) -> Process {
        let process = self.spawn(&format!("HOST --ssh --time 50s --rate 1M --json-stream {args}"));
        process.wait_for_line("\"event\":\"started\"");
        assert!(self.has_server());
        process
    }

    /// Whether anything but sshd listens there.
    fn has_server(&self) -> bool {
        let listeners = self.lab.server.run("ss -Hltun").success().stdout;
        listeners.lines().any(|line| !line.contains(&format!(":{} ", self.sshd.port)))
    }
}

#[test]
fn the_best_server_that_is_installed_is_used_and_stopped() {
    let far = RemoteHost::with(&[], "");
    failed(far.test("HOST --ssh"), "none of goodput, iperf3, iperf, nuttcp is installed");
    for (program, scheme) in [
        ("nuttcp", Scheme::Nuttcp),
        ("iperf", Scheme::Iperf2),
        ("iperf3", Scheme::Iperf3),
        ("goodput", Scheme::Iperf3),
    ] {
        far.install(program);
        let run = measured(far.test("HOST --ssh --bytes 1M"));
        assert_eq!(run.target.scheme, scheme);
        assert!(bytes(&run) > 0 && !far.has_server(), "{program}");
        let named = run.server.and_then(|server| server.program).unwrap_or_default();
        assert_eq!(named.starts_with("goodput"), program == "goodput", "{named}");
    }
    assert_eq!(measured(far.test("nuttcp://HOST --ssh --bytes 1M")).target.scheme, Scheme::Nuttcp);
}

#[test]
fn one_server_takes_both_directions_at_the_host_behind_an_alias() {
    let far = RemoteHost::with(&["iperf3", "iperf"], "");
    far.sshd.configure_client(&format!("Host lab.invalid\nHostName {}\n", far.sshd.address()));
    let run = measured(far.test("lab.invalid:7000 --ssh --both --bytes 1M"));
    assert_eq!(run.target.to_string(), "iperf3://lab.invalid:7000");
    assert_eq!((run.flows().count(), run.server.unwrap().address.unwrap().port()), (2, 7000));

    let target = format!("iperf2://[{}]", far.lab.server.ipv6());
    let run = measured(far.test(&format!("{target} --ssh=tester@HOST --udp --blocks 5")));
    assert!(run.up.unwrap().total.udp.unwrap().received > Some(0) && !far.has_server());
}

#[test]
fn the_server_is_stopped_after_ctrl_c_and_kill_9() {
    let far = RemoteHost::with(&["iperf"], "");
    assert!(run_of(&far.start_long_test("").stop(Signal::Interrupt)).cut_short);
    lab::wait_until("the server's end after Ctrl-C", || !far.has_server());
    far.start_long_test("").stop(Signal::Kill);
    lab::wait_until("the server's end after kill -9", || !far.has_server());
}

#[test]
fn the_server_outlives_its_timeout_only_while_the_heartbeat_arrives() {
    let far = RemoteHost::with(&["iperf3"], "");
    let test = far.start_long_test("--timeout 3s");
    test.wait_for_lines("\"event\":\"interval\"", 5);
    assert!(far.has_server());
    far.lab.cut_off(&far.lab.client);
    lab::wait_until("the server's end after the network was cut", || !far.has_server());
}

#[test]
fn each_reason_why_no_server_starts_is_named() {
    let far = RemoteHost::with(&["nuttcp"], "");
    failed(far.test("HOST --ssh --exclusive"), "has only nuttcp");
    assert!(!far.has_server());
    failed(far.test(&format!("HOST:{} --ssh", far.sshd.port)), "is in use there");
    symlink(lab::program("grep"), far.place_of("iperf3")).unwrap();
    failed(far.test("HOST --ssh"), "iperf3 ended at once: Usage");
    failed(far.test("HOST --ssh=stranger@HOST"), "authentication failed");
    let confined = RemoteHost::with(&[], "ForceCommand internal-sftp");
    failed(confined.test("HOST --ssh"), "sftp connections only");
}
