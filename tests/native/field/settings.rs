//! Settings that could be taken for something else.

use crate::support::{Pair, warning};

#[test]
fn case_47_the_library_takes_false_for_off() {
    let pair = Pair::local("");
    let test = goodput::Test::new(&pair.target()).and_then(|test| test.set("bytes", "1K"));
    let result = test.and_then(|test| test.set("udp", "false")?.run()).unwrap();
    let run: model::Run = serde_json::from_str(&result.to_json()).unwrap();
    assert_eq!((run.error, run.plan.transport), (None, model::Transport::Tcp));
}

#[test]
fn case_48_a_doubtful_setting_is_pointed_out_before_the_test_starts() {
    let pair = Pair::local("");
    let target = pair.target();
    for (command, flags, words) in [
        ("test", "--time 40 --time 50 --rate 1M", "--time was given more than once"),
        ("test", "--time 50 --rate 1M --min-rate 900", "write 900M"),
        ("test", "--time 50 --rate 1M --max-latency 50", "write 50ms"),
        ("test", "--time 50 --rate 1M --max-loss 1%", "add --udp"),
        ("test", "--time 50 --rate 1M --tag a=1 --tag a=2", "--tag a was given"),
        ("test", "--time 50 --rate 1M --up --direction down", "disagree"),
        ("test", "--time 40 --time 50 --rate 1M --repeat 2", "--time was given more than once"),
        ("sweep", "--time 50 --vary rate=1M,900", "write 900M"),
        ("capacity", "--timeout 40 --timeout 50", "--timeout was given more than once"),
        ("diagnose", "--timeout 40 --timeout 50", "--timeout was given more than once"),
    ] {
        let process = pair.client.spawn(format!("{command} {target} --no-save {flags}"));
        process.wait_for(words, || process.stderr().contains(words).then_some(()));
        assert!(process.is_running() && process.stderr().starts_with("warning: "), "{flags}");
    }
    let twice =
        format!("test {target} --no-save --from {target} --from localhost:{}", pair.server.port);
    assert!(pair.client.run(twice).stderr.starts_with("warning: --from was given more than once"));

    let output = pair.client.run(format!("test {target} --json --bytes 1K --min-rate 9")).success();
    assert_eq!(output.stderr.matches("write 9M").count(), 1);
    assert!(warning(&output.parse(), "doubtful-setting").is_some());
    let plain = pair.test("--bytes 1K --bytes 1K --min-rate 9bit --tag a=1 --tag b=1");
    assert_eq!(warning(&plain, "doubtful-setting"), None);
}

/// systemd fills in the instance, and a shell does what it would do with the variables.
#[cfg(target_os = "linux")]
#[test]
fn case_49_the_timer_tests_the_host_as_it_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let unit = include_str!("../../../packaging/goodput-test@.service");
    let unit = unit.replace("/usr/local/bin/goodput", "/bin/echo");
    std::fs::write(folder.path().join("goodput-test@.service"), unit).unwrap();
    for (instance, target) in [
        ("host-b", "host-b"),
        ("host-b.example:5202", "host-b.example:5202"),
        (r"host\x2db", "host-b"),
        ("iperf2:--nas", "iperf2://nas"),
    ] {
        let mut verify = lab::command("systemd-analyze verify --man=no");
        verify.arg(
            folder.path().join(format!("goodput-test@.service:goodput-test@{instance}.service")),
        );
        let dump = lab::run(verify.env("SYSTEMD_LOG_LEVEL", "debug")).stdout;
        let line =
            dump.lines().find_map(|line| line.trim().strip_prefix("Command Line: ")).unwrap();
        let line = line.replace(r"\$\$", r"\$").replace(r#""\$GOODPUT_TEST_FLAGS""#, "--time 5");
        let words = lab::run(lab::command("sh -c").arg(line)).success().stdout;
        assert_eq!(words, format!("test {target} --both --interval 0 --label timer --time 5\n"));
    }
}
