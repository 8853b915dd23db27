//! Keeping a download. File transfers are in `tests/transfer`.

use crate::support::*;
use lab::{Host, Output};

const CAUSE: &str = "cannot write /dev/full: No space left";

#[track_caller]
fn assert_full_disk(output: Output) {
    let output = output.expect_code(1);
    assert!(output.stderr.contains(CAUSE), "{output:?}");
}

#[test]
fn case_41_a_download_onto_a_full_disk_fails_in_every_protocol() {
    let (pair, here) = (Pair::local(""), Host::local());
    in_parallel(["--time 30 --rate 10M", "--bytes 1K"], |length| {
        let real = [here.iperf3_server(""), here.iperf2_server(""), here.nuttcp_server("")];
        let schemes = ["iperf3", "iperf2", "nuttcp"].into_iter().zip(&real);
        let real = schemes.map(|(scheme, server)| format!("{scheme}://127.0.0.1:{}", server.port));
        for target in real.chain(pair.targets()) {
            let line = format!("test {target} --down {length} --output /dev/full --no-save");
            assert_full_disk(pair.client.run(line));
        }
    });
}

#[test]
fn case_41_so_does_the_iperf3_drop_in_in_either_role() {
    let (goodput, here) = (lab::goodput!(), Host::local());
    for length in ["-t 30 -b 10M", "-n 1K"] {
        let real = here.iperf3_server("");
        let line = format!("iperf3 -c 127.0.0.1 -p {} -R {length} -F /dev/full", real.port);
        assert_full_disk(goodput.run(line));

        let port = lab::free_port();
        let server = goodput.spawn(format!("iperf3 -s -1 -B 127.0.0.1 -p {port} -F /dev/full"));
        server.wait_for_tcp(port);
        here.run(format!("iperf3 -c 127.0.0.1 -p {port} {length}")).expect_code(1);
        assert_full_disk(server.wait());
    }
}
