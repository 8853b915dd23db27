//! A thread that feeds both hosts' frames to [`Traffic`].

use super::{
    case::Protocol,
    frame::{Frame, HEADER_BYTES},
    traffic::Traffic,
};
use crate::{
    Lab, Tunnel,
    network::HOST_DEVICE,
    sys::{self, packet::Tap},
};
use model::{Direction, Role};
use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

/// Blocking on the sockets would make the senders pay for a wake-up with each frame.
const READ_EVERY: Duration = Duration::from_millis(5);

pub(super) struct Recording {
    pub traffic: Traffic,
    pub missed_frames: u64,
}

pub(super) struct Recorder {
    start: SystemTime,
    recording: Arc<Mutex<Recording>>,
    running: Sender<()>,
    thread: JoinHandle<()>,
}

impl Recorder {
    pub fn start(lab: &Lab, protocol: Protocol) -> Self {
        // Through SSH the test's own connections are on each host's loopback, which shows every
        // frame as arriving.
        let tunnelled = lab.scenario.tunnel == Some(Tunnel::Ssh);
        let taps =
            [(Role::Client, &lab.client), (Role::Server, &lab.server)].map(|(role, host)| {
                let tap = host.tap(if tunnelled { "lo" } else { HOST_DEVICE });
                (role, if tunnelled { tap } else { tap.with_outgoing() })
            });
        let server = lab.target(protocol.port());
        let direction_of = move |frame: &Frame| {
            let up = if tunnelled {
                frame.destination == server
            } else {
                frame.destination.ip() == server.ip()
            };
            if up { Direction::Up } else { Direction::Down }
        };
        let recording = Recording { traffic: Traffic::new(protocol), missed_frames: 0 };
        let (recording, start) = (Arc::new(Mutex::new(recording)), SystemTime::now());
        let (running, stopped) = mpsc::channel();
        let shared = recording.clone();
        let thread = thread::spawn(move || {
            sys::wake_punctually();
            let mut waited = Err(RecvTimeoutError::Timeout);
            while waited == Err(RecvTimeoutError::Timeout) {
                waited = stopped.recv_timeout(READ_EVERY);

                let mut recording = shared.lock().unwrap();

                for (role, tap) in &taps {
                    read(tap, start, |time, frame| {
                        recording.traffic.add(*role, direction_of(frame), time, frame);
                    });
                    recording.missed_frames += tap.take_drops();
                }
            }
        });
        Self { start, recording, running, thread }
    }

    /// Seconds on the recording's clock.
    pub fn now(&self) -> f64 {
        self.start.elapsed().unwrap_or_default().as_secs_f64()
    }

    pub fn so_far(&self) -> MutexGuard<'_, Recording> {
        self.recording.lock().unwrap()
    }

    pub fn finish(self) -> Recording {
        drop(self.running);
        self.thread.join().expect("the recorder failed");
        Arc::into_inner(self.recording).expect("its thread has ended").into_inner().unwrap()
    }
}

/// Reads up to the present, so that a flood on one host does not keep the other waiting.
fn read(tap: &Tap, start: SystemTime, mut each: impl FnMut(f64, &Frame)) {
    let (mut headers, now) = ([0; HEADER_BYTES], SystemTime::now());
    while let Some((length, time)) = tap.receive(&mut headers) {
        if let Some(frame) = Frame::parse(&headers, length) {
            each(time.duration_since(start).unwrap_or_default().as_secs_f64(), &frame);
        }
        if time > now {
            return;
        }
    }
}
