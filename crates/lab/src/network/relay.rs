//! Delay and reordering without netem, which some kernels lack: threads that hold each frame of one link.
//!
//! Packet sockets need no device file, so any user can run this, and unlike a routed TUN device
//! they add no hop. A frame is due a fixed time after the kernel stamped it, so reading it late
//! adds nothing to its delay, and a thread that holds frames need not wake for each arrival.

use super::{Reorder, Scenario, topology::exit_device};
use crate::{
    Host,
    random::Random,
    sys::{self, packet::Tap},
};
use model::Direction;
use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// A batch with all its headers.
const LARGEST_FRAME_BYTES: usize = 80_000;
/// The socket is emptied at least this often, since an ordinary user's buffer may be small.
const READ_EVERY: Duration = Duration::from_micros(500);
/// Bounds on memory, and on how long one step keeps the other waiting, under a flood.
const MAX_HELD_BYTES: usize = 256 << 20;
const FRAMES_IN_A_TURN: usize = 64;

pub(super) struct Relay {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    _wire: Host,
}

struct Shared {
    taps: [Tap; 2],
    stop: AtomicBool,
    drops: AtomicU64,
    /// Beyond the scenario's delay, by direction.
    added_micros: [AtomicU64; 2],
}

impl Relay {
    pub fn start(wire: Host, scenario: &Scenario) -> Self {
        let taps = Direction::ALL.map(|direction| wire.tap(exit_device(direction)));
        let shared = Arc::new(Shared {
            taps,
            stop: false.into(),
            drops: 0.into(),
            added_micros: Default::default(),
        });
        let threads = [0, 1].map(|side| {
            let shared = shared.clone();
            // A frame that comes in on the server's side is on its way down.
            let direction = Direction::ALL[1 - side];
            let (delay, reorder) = (scenario.delay / 2, scenario.shape(direction).reorder);
            thread::spawn(move || shared.carry(direction, delay, reorder))
        });
        Self { shared, threads: threads.into(), _wire: wire }
    }

    pub fn set_added_delay(&self, direction: Direction, delay: Duration) {
        self.shared.added_micros[direction as usize].store(delay.as_micros() as u64, Relaxed);
    }

    pub fn drops(&self) -> u64 {
        let new = self.shared.taps.iter().map(Tap::take_drops).sum();
        self.shared.drops.fetch_add(new, Relaxed) + new
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.stop.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    fn carry(&self, direction: Direction, delay: Duration, reorder: Option<Reorder>) {
        let (from, to) = (&self.taps[1 - direction as usize], &self.taps[direction as usize]);
        sys::wake_punctually();
        let mut buffer = vec![0; LARGEST_FRAME_BYTES];
        let mut held = VecDeque::<(Instant, Vec<u8>)>::new();
        let mut held_bytes = 0;
        let mut random = Random::new(0);
        let mut last_due = Instant::now();
        while !self.stop.load(Relaxed) {
            let mut read = 0;
            while read < FRAMES_IN_A_TURN {
                let Some((length, arrived)) = from.receive(&mut buffer) else { break };
                read += 1;
                if length > buffer.len() || held_bytes + length > MAX_HELD_BYTES {
                    self.drops.fetch_add(1, Relaxed);
                    continue;
                }
                let added =
                    Duration::from_micros(self.added_micros[direction as usize].load(Relaxed));
                let left = (delay + added).saturating_sub(arrived.elapsed().unwrap_or_default());
                last_due = last_due.max(Instant::now() + left);
                let late = reorder.filter(|reorder| random.chance(reorder.share_percent / 100.0));
                let due = last_due + late.map_or(Duration::ZERO, |reorder| reorder.by);
                let place =
                    held.iter().rposition(|(other, _)| *other <= due).map_or(0, |at| at + 1);
                held.insert(place, (due, buffer[..length].to_vec()));
                held_bytes += length;
            }
            for _ in 0..FRAMES_IN_A_TURN {
                let Some((_, frame)) = held.front().filter(|(due, _)| *due <= Instant::now())
                else {
                    break;
                };
                if to.send(frame).is_err() {
                    self.drops.fetch_add(1, Relaxed);
                }
                held_bytes -= frame.len();
                held.pop_front();
            }
            match held.front() {
                _ if read == FRAMES_IN_A_TURN => {}
                Some((due, _)) => {
                    thread::sleep(due.saturating_duration_since(Instant::now()).min(READ_EVERY));
                }
                None => from.wait(Duration::from_millis(50)),
            }
        }
    }
}
