//! Peers older than Debian's, played from bytes written out word by word.

use crate::support::*;
use lab::{Host, Lab};
use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpStream, UdpSocket},
    thread,
    time::Duration,
};

const HERE: [u8; 4] = [127, 0, 0, 1];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Release {
    V2_0_5,
    V2_0_13,
}

/// `front`, then iperf's digits.
fn bytes(front: &[u32], length: usize) -> Vec<u8> {
    let mut bytes: Vec<_> = (b'0'..=b'9').cycle().take(length).collect();
    bytes.splice(..4 * front.len(), front.iter().flat_map(|word| word.to_be_bytes()));
    bytes
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap())
}

fn ack_of_2_0_13() -> Vec<u8> {
    bytes(&[2, 28, 0, 0x0002_0000, 0x000D_0003, 0, 0], 28)
}

impl Release {
    fn datagram(self, id: i32) -> Vec<u8> {
        let front = [id as u32, 1_700_000_000, id.unsigned_abs() * 1000];
        let rest: &[u32] = match self {
            Self::V2_0_5 => &[0, 1, 5001, 0, 11_760_000, -10i32 as u32],
            Self::V2_0_13 => &[(id >> 31) as u32, 0x0800_0000],
        };
        bytes(&[&front, rest].concat(), 1470)
    }

    fn report_at(self) -> usize {
        if self == Self::V2_0_5 { 12 } else { 16 }
    }

    /// Ids 0 to 99, without the first, two in the middle and the last three.
    fn send_lossy_stream(self, socket: &UdpSocket) {
        for id in (1..97).filter(|id| ![40, 41].contains(id)).chain([-100]) {
            socket.send(&self.datagram(id)).unwrap();
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn udp_socket(host: &Host, port: u16) -> UdpSocket {
    let socket = host.udp_socket((if host.is_local() { HERE.into() } else { host.ipv4() }, port));
    socket.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
    socket
}

/// Field case 19.
#[test]
fn an_old_udp_client_gets_the_right_loss_in_a_report_that_it_can_read() {
    each(&[Release::V2_0_5, Release::V2_0_13], |release| {
        let server = lab::goodput!().serve("--json");
        let socket = udp_socket(&Host::local(), 0);
        socket.connect(SocketAddr::from((HERE, server.iperf2_port))).unwrap();
        release.send_lossy_stream(&socket);
        let read_report = || {
            let mut report = [0; 2000];
            assert_eq!(socket.recv(&mut report).unwrap(), 128);
            [0, 8, 20, 24, 28].map(|at| word(&report, release.report_at() + at))
        };
        let [flags, bytes, lost, out_of_order, total] = read_report();
        assert_eq!((flags >> 31, bytes, lost, out_of_order, total), (1, 94 * 1470, 6, 0, 100));
        let runs = logged(&server, 1);
        let stats = udp(&runs[0].up);
        assert_eq!((stats.sent, stats.received, stats.lost), (Some(100), Some(94), Some(6)));
        // A client whose report was lost asks again, after the test is over.
        socket.send(&release.datagram(-100)).unwrap();
        assert_eq!(read_report()[2], 6);
    });
}

#[test]
fn an_old_tcp_client_is_connected_back_to() {
    each(&[(0x8000_0000, 65_536), (0x8800_0000, 0x3637_3839)], |(flags, at_16)| {
        let server = lab::goodput!().serve("--json");
        let listener = Host::local().tcp_listener((HERE, 0));
        let port = listener.local_addr().unwrap().port().into();
        let mut upload = TcpStream::connect(SocketAddr::from((HERE, server.iperf2_port))).unwrap();
        upload.write_all(&bytes(&[*flags, 1, port, 0, *at_16, 50_000], 50_000)).unwrap();
        upload.shutdown(Shutdown::Write).unwrap();
        let (mut answer, mut download) = (Vec::new(), Vec::new());
        upload.read_to_end(&mut answer).unwrap();
        listener.accept().unwrap().0.read_to_end(&mut download).unwrap();
        assert_eq!((answer.len(), download.len(), &download[..4]), (0, 50_000, &b"0123"[..]));
        let run = logged(&server, 1).remove(0);
        assert_eq!((received(&run.up), received(&run.down)), (50_000, 50_000));
    });
}

/// Serves one client's refused `-R` and then its `-r`, as that release does.
fn old_tcp_server(release: Release, host: &Host, listener: &std::net::TcpListener, reach: bool) {
    loop {
        let (mut stream, client) = listener.accept().unwrap();
        let mut header = [0; 24];
        stream.read_exact(&mut header).unwrap();
        if release == Release::V2_0_13 && word(&header, 0) & 0x4000_0000 != 0 {
            stream.write_all(&ack_of_2_0_13()).unwrap();
        }
        // The client may reset a connection that it has no more use for.
        let _ = stream.read_to_end(&mut Vec::new());
        if word(&header, 0) >> 31 == 1 {
            if reach {
                let mut back = host.tcp_connect((client.ip(), word(&header, 8) as u16));
                back.write_all(&bytes(&[], word(&header, 20) as usize)).unwrap();
            }
            return;
        }
    }
}

#[test]
fn a_download_from_an_old_server_falls_back_to_a_connect_back() {
    each(&[Release::V2_0_5, Release::V2_0_13], |release| {
        let here = Host::local();
        let listener = here.tcp_listener((HERE, 0));
        let port = listener.local_addr().unwrap().port();
        let client = lab::goodput!()
            .spawn(format!("test iperf2://127.0.0.1:{port} --down --bytes 1M --json"));
        old_tcp_server(*release, &here, &listener, true);
        let run: model::Run = client.wait().success().parse();
        assert!(received(&run.down) == MEBIBYTE && run.up.is_none() && warns(&run, "connect-back"));
    });
}

#[test]
fn a_connect_back_that_never_comes_is_explained() {
    let lab = Lab::new("nat = true");
    let listener = lab.server.tcp_listener((lab.server.ipv4(), 5001));
    let flags = format!("test iperf2://{} --down --timeout 2 --json", lab.server.ipv4());
    let client = lab::goodput!().on(&lab.client).spawn(flags);
    old_tcp_server(Release::V2_0_13, &lab.server, &listener, false);
    let error = error_of(client.wait());
    assert!(
        error.contains("did not connect back to TCP port 5001") && error.contains("NAT"),
        "{error}"
    );
}

/// Answers each final datagram with a report of 3 lost in 20, until a stream asks for a
/// connect-back. Returns where to.
fn old_udp_server(
    release: Release,
    socket: &UdpSocket,
    until_first_report: bool,
) -> Option<SocketAddr> {
    let (at, mut datagram) = (release.report_at(), [0; 2000]);
    loop {
        let (_, mut client) = socket.recv_from(&mut datagram).unwrap();
        let flags = word(&datagram, at);
        if word(&datagram, 0) >> 31 == 0 {
            if release == Release::V2_0_13 && flags & 0x4000_0000 != 0 {
                socket.send_to(&ack_of_2_0_13(), client).unwrap();
            }
            if flags >> 31 == 1 {
                client.set_port(word(&datagram, at + 8) as u16);
                return Some(client);
            }
            continue;
        }
        let mut report = datagram[..at].to_vec();
        report.extend(bytes(&[1 << 31, 0, 17 * 1470, 2, 0, 3, 0, 20, 0, 250], 1470 - at));
        socket.send_to(&report, client).unwrap();
        if until_first_report {
            return None;
        }
    }
}

#[test]
fn an_old_server_s_report_is_read_and_its_udp_comes_by_connect_back() {
    each(&[Release::V2_0_5, Release::V2_0_13], |release| {
        let client = |flags: &str, socket: &UdpSocket| {
            let target = format!("iperf2://{}", socket.local_addr().unwrap());
            lab::goodput!().spawn(format!("test {target} --udp --json {flags}"))
        };
        let socket = udp_socket(&Host::local(), 0);
        let upload = client("--blocks 20", &socket);
        old_udp_server(*release, &socket, true);
        let run: model::Run = upload.wait().success().parse();
        assert_eq!((udp(&run.up).lost, udp(&run.up).jitter_seconds), (Some(3), Some(0.000_25)));
        assert_eq!(run.up.unwrap().total.bits_per_second, 17.0 * 1470.0 * 8.0 / 2.0);

        let socket = udp_socket(&Host::local(), 0);
        let download = client("--down --time 0.1", &socket);
        let back = udp_socket(&Host::local(), 0);
        back.connect(old_udp_server(*release, &socket, false).unwrap()).unwrap();
        release.send_lossy_stream(&back);
        let run: model::Run = download.wait().success().parse();
        assert_eq!((udp(&run.down).sent, udp(&run.down).lost), (Some(100), Some(6)));
        assert!(warns(&run, "connect-back"));
    });
}
