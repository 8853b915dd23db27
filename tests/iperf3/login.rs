//! RSA authentication against real iperf3, with keys that OpenSSL made.

use crate::support::{
    Program::{self, DropIn, Real},
    concurrently,
};
use lab::{Output, Process, Server};
use std::fs;
use tempfile::TempDir;

struct Keys(TempDir);

impl Keys {
    fn new() -> Self {
        let keys = Self(tempfile::tempdir().unwrap());
        let (private, public) = (keys.path("private"), keys.path("public"));
        lab::run(&mut lab::command(format!("openssl genrsa -out {private} 2048"))).success();
        lab::run(&mut lab::command(format!("openssl rsa -in {private} -pubout -out {public}")))
            .success();
        let digest =
            Process::spawn_with_input(&mut lab::command("openssl sha256 -r"), "{ada}secret");
        let hash = &digest.wait().success().stdout[..64];
        fs::write(keys.path("users"), format!("# who may test\nada,{hash}\n")).unwrap();
        keys
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn server(&self, program: Program, flags: &str) -> Server {
        let (private, users) = (self.path("private"), self.path("users"));
        program.server(&format!(
            "--rsa-private-key-path {private} --authorized-users-path {users} {flags}"
        ))
    }

    fn log_in(
        &self,
        program: Program,
        server: &Server,
        user: &str,
        password: &str,
        flags: &str,
    ) -> Output {
        let flags =
            format!("-n1M --username {user} --rsa-public-key-path {} {flags}", self.path("public"));
        lab::run(program.client_command(server.port, &flags).env("IPERF3_PASSWORD", password))
    }
}

/// The drop-in's flag for the padding that the real program uses.
fn padding_of_real() -> &'static str {
    if Real.version() < 17 { "--use-pkcs1-padding" } else { "" }
}

#[track_caller]
fn assert_refused(output: Output) {
    let output = output.expect_code(1);
    assert!(!output.stdout.contains("bits/sec"), "{output:?}");
    assert!(output.stderr.contains("test authorization failed"), "{output:?}");
}

#[test]
fn the_drop_in_logs_in_to_iperf3_only_with_the_right_password() {
    let (keys, padding) = (Keys::new(), padding_of_real());
    let log_in = |password| keys.log_in(DropIn, &keys.server(Real, ""), "ada", password, padding);
    log_in("secret").success();
    assert_refused(log_in("wrong"));
}

#[test]
fn goodput_test_logs_in_to_iperf3() {
    let keys = Keys::new();
    let server = keys.server(Real, "");
    let padding = padding_of_real().replace("--use-", "--");
    let line = format!(
        "test 127.0.0.1:{} --bytes 1M --username ada --server-key {} {padding}",
        server.port,
        keys.path("public")
    );
    let goodput = lab::goodput!();
    lab::run(goodput.command(line).env("GOODPUT_PASSWORD", "secret")).success();
}

#[test]
fn a_one_off_server_refuses_failed_logins_and_waits_for_a_valid_one() {
    let keys = Keys::new();
    let server = keys.server(DropIn, &format!("-1 {}", padding_of_real()));
    assert_refused(keys.log_in(Real, &server, "ada", "wrong", ""));
    assert_refused(keys.log_in(Real, &server, "bob", "secret", ""));
    assert_refused(Real.client(server.port, "-n1M").wait());
    keys.log_in(Real, &server, "ada", "secret", "").success();
    let output = server.wait().success();
    assert!(!format!("{output:?}").contains("secret"));
}

#[test]
fn both_paddings_work_between_drop_ins() {
    let keys = Keys::new();
    concurrently(&["", "--use-pkcs1-padding"], |padding| {
        let server = keys.server(DropIn, padding);
        let output = keys.log_in(DropIn, &server, "ada", "secret", &format!("-J -d {padding}"));
        assert!(!format!("{:?}", output.success()).contains("secret"));
    });
}

#[test]
fn missing_keys_and_passwords_are_named() {
    let keys = Keys::new();
    let line = format!(
        "-s -B 127.0.0.1 -p {} --rsa-private-key-path {1} --authorized-users-path {1}",
        lab::free_port(),
        keys.path("users")
    );
    assert!(DropIn.run(&line).expect_code(1).stderr.contains(&keys.path("users")));
    let flags = format!("--username ada --rsa-public-key-path {}", keys.path("public"));
    let output = DropIn.client(lab::free_port(), &flags).wait().expect_code(1);
    assert!(output.stderr.contains("IPERF3_PASSWORD"), "{output:?}");
}
