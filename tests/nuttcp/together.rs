//! The three real clients against one `goodput serve`.

use crate::support::*;
use lab::{Host, Lab, Process};
use model::Scheme;

/// Starts a client of each protocol, each to move 2 MiB at 8 Mbit/s over TCP.
fn start_clients(host: &Host, server: &str, [iperf3, iperf2, nuttcp]: [u16; 3]) -> [Process; 3] {
    [
        format!("iperf3 -c {server} -p {iperf3} -n 2M -b 8M -J"),
        format!("iperf -c {server} -p {iperf2} -n 2M -b 8M -y C"),
        format!("nice nuttcp -P{nuttcp} -n2m -R8m {server}"),
    ]
    .map(|line| host.spawn(line))
}

/// Checks what each client printed, and returns iperf2's count, which includes its header.
fn assert_correct(clients: [Process; 3]) -> u64 {
    let [iperf3, iperf2, nuttcp] = clients.map(|client| client.wait().success());
    assert_eq!(iperf3.json()["end"]["sum_received"]["bytes"], 2 << 20);
    assert_eq!(before(&nuttcp.stdout, " MB /"), 2.0);
    let bytes: u64 =
        iperf2.stdout.lines().last().unwrap().split(',').nth(7).unwrap().parse().unwrap();
    assert!(bytes.abs_diff(2 << 20) < 200, "{}", iperf2.stdout);
    bytes
}

#[test]
fn all_three_are_served_at_once_on_the_standard_ports() {
    let lab = Lab::new("routers=0");
    let server = lab::goodput!().on(&lab.server).spawn("serve --json");
    server.wait_for_tcp(5000);
    let address = lab.server.ipv4().to_string();
    // Both nuttcp tests send their data to port 5001, beside iperf2's TCP and UDP.
    let clients = start_clients(&lab.client, &address, [5201, 5001, 5000]);
    let iperf2_udp = lab.client.spawn(format!("iperf -c {address} -u -b 1M -t 2"));
    let nuttcp_udp = real(&lab.client, &format!("nuttcp -u -n250 {address}")).success();
    let iperf2_bytes = assert_correct(clients);
    assert_eq!(drops(&nuttcp_udp.stdout), (0, 250));
    let report = iperf2_udp.wait().success().stdout;
    assert!(report.contains("Server Report") && report.contains("(0%)"), "{report}");

    let runs = logged(&server, 5);
    assert!(runs.len() == 5 && runs.iter().all(|run| run.is_complete()), "{runs:#?}");
    assert!(runs.iter().all(|run| codes(run).contains(&"overlapped")), "{runs:#?}");
    for run in runs.iter().filter(|run| !run.plan.is_udp()) {
        let expected = if run.target.scheme == Scheme::Iperf2 { iperf2_bytes } else { 2 << 20 };
        assert_eq!(run.up.as_ref().unwrap().total.received_bytes, Some(expected), "{run:#?}");
    }
}

#[test]
fn a_client_that_connects_to_another_protocols_port_is_served() {
    each([[5001, 5000, 5201], [5000, 5201, 5000]], |ports| {
        let lab = Lab::new("routers=0");
        let server = lab::goodput!().on(&lab.server).spawn("serve --json");
        server.wait_for_tcp(5000);
        let address = lab.server.ipv4();
        assert_correct(start_clients(&lab.client, &address.to_string(), *ports));
        let out = real(&lab.client, &format!("nuttcp -P5001 -p5201 -n1m {address}")).success();
        assert_eq!(before(&out.stdout, " MB /"), 1.0);
        let mut schemes: Vec<_> =
            logged(&server, 4).iter().map(|run| run.target.scheme.name()).collect();
        schemes.sort();
        assert_eq!(schemes, ["iperf2", "iperf3", "nuttcp", "nuttcp"]);
    });
}
