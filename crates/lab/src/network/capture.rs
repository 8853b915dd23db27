//! When packets really arrived at a host, by the kernel's clock: a witness that no tool controls.

use super::topology::HOST_DEVICE;
use crate::{Host, sys::packet::OFFLOAD_HEADER_BYTES};
use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub time: SystemTime,
    /// With its Ethernet header.
    pub frame_bytes: usize,
    pub is_udp: bool,
}

/// Records every frame that reaches a client or the server.
pub struct Capture {
    running: Sender<()>,
    thread: JoinHandle<Vec<Arrival>>,
}

impl Capture {
    pub fn start(host: &Host) -> Self {
        let tap = host.tap(HOST_DEVICE);
        let (running, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut arrivals, mut headers) = (Vec::new(), [0; 64]);
            loop {
                // Blocking on the socket would make the sender pay for a wake-up with each frame.
                let waited = stopped.recv_timeout(Duration::from_millis(5));
                while let Some((length, time)) = tap.receive(&mut headers) {
                    let is_udp = is_udp(&headers[OFFLOAD_HEADER_BYTES..]);
                    let frame_bytes = length - OFFLOAD_HEADER_BYTES;
                    arrivals.push(Arrival { time, frame_bytes, is_udp });
                }
                if waited != Err(RecvTimeoutError::Timeout) {
                    assert_eq!(tap.take_drops(), 0, "the capture missed frames");
                    return arrivals;
                }
            }
        });
        Self { running, thread }
    }

    pub fn finish(self) -> Vec<Arrival> {
        drop(self.running);
        self.thread.join().expect("the capture failed")
    }
}

fn is_udp(frame: &[u8]) -> bool {
    let protocol = match frame[12..14] {
        [0x08, 0x00] => frame[23],
        [0x86, 0xdd] => frame[20],
        _ => return false,
    };
    i32::from(protocol) == libc::IPPROTO_UDP
}
