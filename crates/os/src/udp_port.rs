//! One UDP port shared by many streams, each with a socket that gets its own source's datagrams.

use std::net::SocketAddr;

/// A datagram from a source that has no socket yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Arrival {
    pub from: SocketAddr,
    /// The address that the peer dialled, from which answers must come.
    pub to: SocketAddr,
    pub data: Vec<u8>,
}

pub use system::UdpPort;

#[cfg_attr(windows, path = "udp_port/windows.rs")]
#[cfg_attr(not(windows), path = "udp_port/unix.rs")]
mod system;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Socket, listen::ListenOn, wait};
    use std::{io::Read, net::UdpSocket, time::Duration};

    const TIMEOUT: Duration = Duration::from_secs(5);

    fn loopback() -> ListenOn {
        ListenOn { address: Some(([127, 0, 0, 1], 0).into()), ..ListenOn::default() }
    }

    fn open() -> (UdpPort, SocketAddr) {
        let port = UdpPort::bind(&loopback(), 0).unwrap();
        let address = crate::local_address(port.socket()).unwrap();
        (port, address)
    }

    fn next(port: &UdpPort) -> Arrival {
        assert_eq!(wait::any_readable(&[port.socket()], TIMEOUT).unwrap(), [true]);
        port.receive().unwrap().unwrap()
    }

    fn read(mut socket: &Socket) -> Vec<u8> {
        let mut buffer = [0; 16];
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        let length = socket.read(&mut buffer).unwrap();
        buffer[..length].to_vec()
    }

    fn client(to: SocketAddr, first: &[u8]) -> Socket {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(to).and_then(|()| socket.send(first)).unwrap();
        socket.into()
    }

    #[test]
    fn each_dedicated_socket_takes_one_source_and_leaves_the_rest() {
        let (port, address) = open();
        assert!(UdpPort::bind(&loopback(), address.port()).is_err(), "a second server is refused");
        let streams = [1, 2, 3].map(|number| {
            let client = client(address, b"hello");
            (number, client, port.dedicate(&next(&port)).unwrap())
        });
        for (number, client, own) in streams.iter().rev() {
            client.send(&[*number]).and(own.send(&[10 * number])).unwrap();
        }
        client(address, b"new");
        assert_eq!(next(&port).data, b"new");
        for (number, client, own) in &streams {
            assert_eq!((read(own), read(client)), (vec![*number], vec![10 * number]));
            assert_eq!(crate::remote_address(own), crate::local_address(client));
        }
        assert_eq!(wait::any_readable(&[port.socket()], Duration::ZERO).unwrap(), [false]);
    }

    #[test]
    fn an_answer_to_a_closed_port_does_not_disturb_the_listener() {
        let (port, address) = open();
        client(address, b"gone");
        port.dedicate(&next(&port)).unwrap().send(b"too late").unwrap();
        client(address, b"new");
        assert_eq!(next(&port).data, b"new");
    }

    #[test]
    fn a_stream_outlives_its_listener_and_then_the_port_is_free_at_once() {
        let (port, address) = open();
        let client = client(address, b"hello");
        let own = port.dedicate(&next(&port)).unwrap();
        drop(port);
        client.send(b"more").unwrap();
        assert_eq!(read(&own), b"more");
        drop(own);
        UdpPort::bind(&loopback(), address.port()).unwrap();
    }
}
