//! A loopback proxy that keeps what a client and a server say to each other.

use lab::free_port;
use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

const POLL: Duration = Duration::from_millis(5);

/// The first TCP connection, and the first datagram each way. Index 0 is from the client.
#[derive(Default)]
pub struct Capture {
    pub tcp: [Vec<u8>; 2],
    pub udp: [Vec<u8>; 2],
}

fn forward(mut from: TcpStream, mut to: TcpStream, keep: impl Fn(&[u8])) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        keep(&buffer[..length]);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

/// Runs `client` with the port of a proxy for `server_port`. It carries one UDP stream.
pub fn capture(server_port: u16, client: impl FnOnce(u16) + Send) -> Capture {
    let (port, host) = (free_port(), Ipv4Addr::LOCALHOST);
    let listener = TcpListener::bind((host, port)).unwrap();
    let udp = UdpSocket::bind((host, port)).unwrap();
    listener.set_nonblocking(true).unwrap();
    udp.set_read_timeout(Some(POLL)).unwrap();
    let (capture, done) = (Mutex::new(Capture::default()), AtomicBool::new(false));
    thread::scope(|scope| {
        let capture = &capture;
        scope.spawn(|| {
            let (mut buffer, mut client_address) = (vec![0; 1 << 16], None);
            while !done.load(Relaxed) {
                let Ok((length, from)) = udp.recv_from(&mut buffer) else { continue };
                let side = usize::from(from.port() == server_port);
                let to = [(host, server_port).into(), *client_address.get_or_insert(from)][side];
                let first = &mut capture.lock().unwrap().udp[side];
                if first.is_empty() {
                    first.extend(&buffer[..length]);
                }
                let _ = udp.send_to(&buffer[..length], to);
            }
        });
        let (client, mut is_first) = (scope.spawn(move || client(port)), true);
        while !client.is_finished() {
            let Ok((near, _)) = listener.accept() else {
                thread::sleep(POLL);
                continue;
            };
            let Ok(far) = TcpStream::connect((host, server_port)) else { continue };
            for (side, from, to) in [(0, &near, &far), (1, &far, &near)] {
                let [from, to] = [from, to].map(|end| end.try_clone().unwrap());
                from.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
                let keep = move |bytes: &[u8]| {
                    if is_first {
                        capture.lock().unwrap().tcp[side].extend(bytes);
                    }
                };
                scope.spawn(move || forward(from, to, keep));
            }
            is_first = false;
        }
        done.store(true, Relaxed);
    });
    capture.into_inner().unwrap()
}
