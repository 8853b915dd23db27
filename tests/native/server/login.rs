use crate::support::*;
use lab::{Output, Process};
use std::{fs, os::unix::fs::PermissionsExt};

#[test]
fn only_a_valid_login_is_served_and_every_failure_looks_the_same() {
    let goodput = lab::goodput!();
    let folder = goodput.folder();
    let run = |arguments: &str, password: &str| -> Output {
        Process::spawn(
            goodput.command(arguments).current_dir(folder).env("GOODPUT_PASSWORD", password),
        )
        .wait()
    };
    run("auth keygen", "").success();
    assert_fails(run("auth keygen", ""), 1, "exists already");
    run("auth keygen --key other.pem --public-key other.pub.pem", "").success();
    assert_fails(run("auth add-user ops", "two words"), 2, "spaced");
    for password in ["first", "s3cret"] {
        run("auth add-user ops", password).success();
    }
    for secret in ["server.pem", "users"] {
        assert_eq!(fs::metadata(folder.join(secret)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    // As Notepad would save them.
    for name in ["server.pem", "server.pub.pem", "users"] {
        let text = fs::read_to_string(folder.join(name)).unwrap();
        fs::write(folder.join(name), format!("\u{feff}\r\n{}\r\n", text.replace('\n', " \r\n")))
            .unwrap();
    }
    let pair = Pair::local(&format!("--key {0}/server.pem --users {0}/users", folder.display()));
    let test = |flags: &str, password| {
        run(&format!("test {} --bytes 1K {flags}", pair.target()), password)
    };
    for padding in ["", "--pkcs1-padding"] {
        let output =
            test(&format!("--username ops --server-key server.pub.pem --json {padding}"), "s3cret")
                .success();
        assert!(!output.stdout.contains("s3cret"));
    }
    assert_eq!(pair.served(1).plan.username.as_deref(), Some("ops"));
    let failures = [
        ("", ""),
        ("--username ops --server-key server.pub.pem", "first"),
        ("--username nobody --server-key server.pub.pem", "s3cret"),
        ("--username ops --server-key other.pub.pem", "s3cret"),
        ("--username ops --server-key other.pub.pem --pkcs1-padding", "s3cret"),
    ];
    in_parallel(failures, |(flags, password)| {
        let output = test(flags, password);
        assert!(output.elapsed.as_millis() >= 500);
        assert_fails(output, 1, "authentication failed: the server needs a valid iperf3 login");
    });
    // No other protocol is a way round it, on its own port or on this one.
    for port in [pair.server.port, pair.server.iperf2_port, pair.server.nuttcp_port] {
        in_parallel([("iperf2", ""), ("iperf2", "--udp"), ("nuttcp", "")], |(scheme, flags)| {
            run(
                &format!(
                    "test {scheme}://127.0.0.1:{port} --down --bytes 64K --timeout 0.5 {flags}"
                ),
                "",
            )
            .expect_code(1);
        });
    }
    assert_eq!(pair.server.stdout().lines().count(), 2);
    assert!(!fs::read(goodput.history()).unwrap().windows(6).any(|bytes| bytes == b"s3cret"));

    run("auth add-user late", "pw").success();
    test("--username late --server-key server.pub.pem", "pw").success();
    assert_fails(
        test("--username ops --server-key users", "pw"),
        1,
        "is not an unencrypted RSA public key",
    );
    assert_fails(run("serve --key server.pem --users server.pem", ""), 1, "line 2");
}
