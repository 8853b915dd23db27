use crate::{assert_has, list, number, pair};
use lab::assert_near;

#[test]
#[cfg(feature = "agentless")]
fn a_file_and_real_test_servers_are_compared_in_the_direction_of_the_first() {
    let here = lab::Host::local();
    let ftp = lab::file_servers::Vsftpd::start(&here, "");
    ftp.add_file("big", 1 << 20);
    let (iperf3, iperf2) = (here.iperf3_server(""), here.iperf2_server(""));
    let peers = format!("iperf3://127.0.0.1:{} iperf2://127.0.0.1:{}", iperf3.port, iperf2.port);
    let line = format!("compare {} {peers} --bytes 1M --repeat 2 --json", ftp.url("big"));
    let series = lab::goodput!().run(line).success().json();
    let [first, others @ ..] = list(&series["cells"]) else { panic!("no cells") };
    assert!(first["down"]["difference"].is_null() && others.len() == 2);
    for cell in others {
        let ratio = number(&cell["down"]["mean"]) / number(&first["down"]["mean"]);
        assert_near(100.0 + number(&cell["down"]["difference"]["percent"]), 100.0 * ratio, 1e-6);
        assert!(cell["up"].is_null() && cell["down"]["difference"]["beyond_noise"].is_boolean());
    }
}

#[test]
fn the_table_has_the_unit_asked_for_and_shows_a_target_that_never_answers() {
    let (goodput, _server, target) = pair();
    let dead = format!("127.0.0.1:{}", lab::free_port());
    let line = format!("compare {target} {target} {dead} --bytes 100K --repeat 2 --unit MB/s");
    let out = goodput.run(line).expect_code(1);
    assert_has(&out.stdout, &["Rate up in MB/s", "vs first", " noise", "2 of 2 runs failed"]);
    assert_has(&out.stderr, &["1 of 3 combinations failed"]);
}
