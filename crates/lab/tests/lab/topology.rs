//! The shapes that a lab can take, and that it leaves nothing behind.

use crate::processes::has_ended;
use goodput_lab::{Lab, Process, Signal, TIMEOUT, wait_until};
use std::{env, net::Ipv4Addr, process::Command};

#[test]
fn no_host_has_a_route_out() {
    let lab = Lab::new("routers=2\nclients=2");
    for host in lab.clients.iter().chain(&lab.routers).chain([&lab.server]) {
        for family in ["-4", "-6"] {
            let routes = host.run(format!("ip {family} route")).success().stdout;
            assert!(routes.contains("77") && !routes.contains("default"), "{routes}");
        }
    }
}

#[test]
fn each_router_of_a_chain_is_one_hop() {
    let lab = Lab::new("routers=3\ndelay='2ms'");
    for (ttl, router) in (1..).zip(&lab.routers) {
        let ping = |to: String| lab.client.run(format!("ping -n -c 1 -t {ttl} {to}")).stdout;
        assert!(ping(lab.server.ipv4().to_string()).contains(&format!("From {}", router.ipv4())));
        assert!(ping(lab.server.ipv6().to_string()).contains(&format!("From {}", router.ipv6())));
    }
}

#[test]
fn clients_on_the_bridge_hear_each_other_by_multicast() {
    let lab = Lab::new("clients=3");
    let group = Ipv4Addr::new(239, 1, 1, 1);
    let receivers = [1, 2].map(|index| lab.clients[index].udp_socket((group, 5001)));
    for receiver in &receivers {
        receiver.join_multicast_v4(&group, &Ipv4Addr::UNSPECIFIED).unwrap();
        receiver.set_read_timeout(Some(TIMEOUT)).unwrap();
    }
    lab.client.udp_socket((Ipv4Addr::UNSPECIFIED, 0)).send_to(b"hello", (group, 5001)).unwrap();
    for receiver in &receivers {
        assert_eq!(receiver.recv_from(&mut [0; 9]).unwrap().1.ip(), lab.client.ipv4());
    }
}

#[test]
fn nat_hides_the_client() {
    let lab = Lab::new("nat=true");
    let listener = lab.server.tcp_listener((lab.server.ipv4(), 80));
    let _connection = lab.client.tcp_connect((lab.server.ipv4(), 80));
    assert_eq!(listener.accept().unwrap().1.ip(), Ipv4Addr::new(10, 77, 1, 1));
    lab.server.run(format!("ping -n -c 1 -W 0.2 {}", lab.client.ipv4())).expect_code(1);
}

#[test]
fn offloads_and_jumbo_frames_are_as_asked() {
    for (scenario, state) in [("routers=0", "on"), ("routers=0\noffloads=false", "off")] {
        let lab = Lab::new(format!("{scenario}\nlink_mtu=9000"));
        let features = lab.client.run("ethtool -k eth0").success().stdout;
        assert!(features.contains(&format!("tx-udp-segmentation: {state}")), "{features}");
        lab.client.run(format!("ping -n -c 1 -M do -s 8972 {}", lab.server.ipv4())).success();
    }
}

/// Runs itself a second time, as the test that gets killed.
#[test]
fn nothing_survives_a_test_that_is_killed() {
    const VICTIM: &str = "GOODPUT_LAB_VICTIM";
    if env::var_os(VICTIM).is_some() {
        let lab = Lab::new("delay='1ms'");
        let server = lab.server.iperf3_server("");
        let hosts = [&lab.client, lab.router(), &lab.server].map(|host| host.process_id());
        eprintln!("started {} {} {} {}", server.id(), hosts[0], hosts[1], hosts[2]);
        server.wait();
        return;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", "nothing_survives_a_test_that_is_killed"]).env(VICTIM, "1");
    let victim = Process::spawn(&mut command);
    let line = victim.wait_for_line("started");
    assert!(!line.split(' ').skip(1).any(has_ended));
    victim.stop(Signal::Kill);
    wait_until("its processes to end", || line.split(' ').skip(1).all(has_ended));
}
