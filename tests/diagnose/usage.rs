//! Wrong command lines, and a server that is not there.

#[test]
fn a_wrong_line_is_refused_by_name() {
    let goodput = lab::goodput!();
    for (line, words) in [
        ("capacity sftp://127.0.0.1", "needs a test server"),
        ("capacity 127.0.0.1 --both", "--both does not apply"),
        ("capacity 127.0.0.1 --rate 5M", "--rate does not apply"),
        ("capacity 127.0.0.1 --max-rate 0", "at least 64k"),
        ("capacity 127.0.0.1 --loss 80%", "0 to 50%"),
        ("capacity 127.0.0.1 --step-time 1ms", "200ms to 60s"),
        ("capacity 127.0.0.1 --length 3", "--length"),
        ("diagnose 127.0.0.1 --streams 4", "--streams does not apply"),
        ("diagnose 127.0.0.1 --time 0", "1s to 60s"),
        ("diagnose 127.0.0.1 --app 127.0.0.1", "--app needs"),
        ("diagnose 127.0.0.1 --via http://127.0.0.1/", "--via needs"),
        ("diagnose http://127.0.0.1/ --app http://127.0.0.1/", "must be a test server"),
    ] {
        let output = goodput.run(line).expect_code(2);
        assert!(output.stderr.contains(words), "{line}: {}", output.stderr);
    }
}

#[test]
fn a_missing_server_fails_with_one_document() {
    let (goodput, port) = (lab::goodput!(), lab::free_port());
    for command in ["capacity", "diagnose"] {
        for scheme in ["iperf3", "iperf2", "nuttcp"] {
            let output = goodput.run(format!("{command} {scheme}://127.0.0.1:{port} --json"));
            let document = output.expect_code(1).json();
            assert!(document["error"].is_string() && document["bits_per_second"].is_null());
        }
    }
}
