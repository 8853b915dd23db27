//! Loss and duplication are exact: checked by numbering datagrams.

use goodput_lab::{Capture, DATAGRAMS, Direction, Lab, TIMEOUT, wait_until};
use std::net::{IpAddr, UdpSocket};

/// A sender and a receiver, connected.
fn sockets(lab: &Lab, direction: Direction, ipv6: bool) -> (UdpSocket, UdpSocket) {
    let [client, server] = [&lab.client, &lab.server].map(|host| {
        let address: IpAddr = if ipv6 { host.ipv6().into() } else { host.ipv4().into() };
        let socket = host.udp_socket((address, 0));
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        socket
    });
    client.connect(server.local_addr().unwrap()).unwrap();
    server.connect(client.local_addr().unwrap()).unwrap();
    if direction == Direction::Up { (client, server) } else { (server, client) }
}

fn send(socket: &UdpSocket, datagram: &[u8]) {
    socket.send(datagram).unwrap();
}

/// Sends datagrams 0 to 9 and checks which arrive.
#[track_caller]
fn assert_arrivals(lab: &Lab, direction: Direction, ipv6: bool, bytes: usize, expected: &[u8]) {
    let (sender, receiver) = sockets(lab, direction, ipv6);
    (0..10).for_each(|number| send(&sender, &vec![number; bytes]));
    let mut first = [0];
    let mut next = || receiver.recv(&mut first).map(|_| first[0]);
    let mut arrived: Vec<_> = expected.iter().map(|_| next().unwrap()).collect();
    receiver.set_nonblocking(true).unwrap();
    arrived.extend(next());
    arrived.sort();
    assert_eq!(arrived, expected);
}

#[test]
fn each_nth_datagram_is_dropped_and_counted() {
    let lab = Lab::new("drop_every=5\ndelay='2ms'\nclients=2");
    for direction in Direction::ALL {
        let offered = lab.count(direction, DATAGRAMS);
        for ipv6 in [false, true] {
            assert_arrivals(&lab, direction, ipv6, 100, &[0, 1, 2, 3, 5, 6, 7, 8]);
        }
        wait_until("the router to see every datagram", || offered.packets() == 20);
        assert_eq!(lab.dropped(direction), 4);
    }
}

#[test]
fn chosen_datagrams_are_dropped() {
    let lab = Lab::new("");
    let tail = lab.drop_datagrams(Direction::Up, 7..10);
    let setup = lab.drop_setup_datagrams(Direction::Up, 1);
    assert_arrivals(&lab, Direction::Up, false, 4, &[1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert_arrivals(&lab, Direction::Up, false, 1000, &[0, 1, 2, 3, 4, 5, 6]);
    assert_eq!((tail.packets(), setup.packets()), (3, 1));
}

#[test]
fn a_range_of_datagrams_may_span_many_bytes_of_its_numbers() {
    let lab = Lab::new("");
    let dropped = lab.drop_datagrams(Direction::Up, 200..700);
    let (sender, _receiver) = sockets(&lab, Direction::Up, false);
    (0..1000).for_each(|_| send(&sender, &[0; 100]));
    assert_eq!(dropped.packets(), 500);
}

#[test]
fn each_nth_datagram_is_duplicated() {
    let lab = Lab::new("duplicate_every=5");
    for (direction, ipv6) in Direction::ALL.into_iter().flat_map(|d| [(d, false), (d, true)]) {
        assert_arrivals(&lab, direction, ipv6, 100, &[0, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9, 9]);
    }
}

#[test]
fn random_loss_has_its_share() {
    let lab = Lab::new("loss='25%'");
    let (sender, _receiver) = sockets(&lab, Direction::Up, false);
    (0..4000).for_each(|_| send(&sender, &[0; 100]));
    // Seven standard deviations either way.
    assert!((800..1200).contains(&lab.dropped(Direction::Up)));
}

#[test]
fn a_full_queue_drops_and_says_so() {
    let lab = Lab::new("rate='8k'\nqueue=3");
    let (sender, _receiver) = sockets(&lab, Direction::Up, false);
    (0..20).for_each(|_| send(&sender, &[0; 1400]));
    // Two pass as the burst and three wait, unless the router's own IPv6 reports took their place.
    assert!((14..=19).contains(&lab.queue_drops(Direction::Up)));
}

#[test]
fn a_host_that_is_cut_off_vanishes_alone() {
    let lab = Lab::new("clients=2");
    lab.cut_off(&lab.clients[1]);
    let ping = format!("ping -n -c 1 {} -W", lab.server.ipv4());
    lab.clients[1].run(format!("{ping} 0.2")).expect_code(1);
    lab.client.run(format!("{ping} 30")).success();
}

#[test]
fn a_small_mtu_is_reported_unless_the_router_is_silent() {
    for silent in [false, true] {
        let lab = Lab::new(format!("mtu=1300\nsilent_router={silent}"));
        for (from, to) in [(&lab.client, &lab.server), (&lab.server, &lab.client)] {
            from.run(format!("ping -n -c 1 -M do -s 1272 {}", to.ipv4())).success();
        }
        for (from, to) in [(&lab.client, &lab.server), (&lab.server, &lab.client)] {
            for to in [to.ipv4().to_string(), to.ipv6().to_string()] {
                let wait = if silent { 0.2 } else { 30.0 };
                let output = from.run(format!("ping -n -c 1 -W {wait} -M do -s 1273 {to}"));
                assert_eq!(
                    output.stdout.replace(' ', "").contains("mtu=1300"),
                    !silent,
                    "{output:?}"
                );
                output.expect_code(1);
            }
        }
    }
}

#[test]
fn a_capture_sees_each_arrival_in_order() {
    let lab = Lab::new("");
    let capture = Capture::start(&lab.server);
    assert_arrivals(&lab, Direction::Up, false, 1000, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    let arrivals: Vec<_> = capture.finish().into_iter().filter(|frame| frame.is_udp).collect();
    assert_eq!(arrivals.iter().map(|frame| frame.frame_bytes).collect::<Vec<_>>(), [1042; 10]);
    assert!(arrivals[0].time < arrivals[9].time);
}
