//! The probe's exchanges over TCP.

use super::one_way::Exchange;
use engine::transactions::{GiveUp, receive_all};
use os::Socket;
use std::time::Instant;

/// The request that has the server add its time to the answer.
pub(super) const ASKS_FOR_TIME: u8 = 1;
/// Linux waits this long, beyond the round trip, before it retransmits.
pub(super) const MIN_RETRANSMIT_DELAY: f64 = 0.2;

pub(super) fn retransmits(socket: &Socket) -> u8 {
    os::tcp_info::read(socket).map_or(0, |info| info.retransmits as u8)
}

/// The client's end, between exchanges.
#[derive(Clone, Copy)]
pub(super) struct Exchanges {
    pub zero: Instant,
    pub far_clock: bool,
    far_retransmits: u8,
    /// The last round trip that counted.
    pub last: Option<f64>,
    /// One so much longer that its answer may have been a retransmit, which only the next tells.
    pub unconfirmed: Option<Exchange>,
}

impl Exchanges {
    pub fn new(far_clock: bool) -> Self {
        Self { zero: Instant::now(), far_clock, far_retransmits: 0, last: None, unconfirmed: None }
    }

    /// Makes one, and gives those that now count.
    pub fn exchange(&mut self, socket: &Socket, give_up: GiveUp) -> Option<[Option<Exchange>; 2]> {
        let (own_before, began, mut answer) = (retransmits(socket), Instant::now(), [0; 9]);
        let (request, length) = if self.far_clock { (ASKS_FOR_TIME, 9) } else { (0, 1) };
        socket.send(&[request]).ok()?;
        receive_all(socket, &mut answer[..length], give_up).ok()?.then_some(())?;
        let (round_trip, at) = (began.elapsed().as_secs_f64(), (began - self.zero).as_secs_f64());
        let [far, time @ ..] = answer;
        let up = self.far_clock.then(|| u64::from_be_bytes(time) as f64 / 1e9 - at);
        let earlier = self.unconfirmed.take().filter(|_| far == self.far_retransmits);
        self.far_retransmits = far;
        self.last = earlier.map(|one| one.round_trip).or(self.last);
        self.unconfirmed =
            (retransmits(socket) == own_before).then_some(Exchange { at, round_trip, up });
        let is_prompt = round_trip < self.last.unwrap_or(0.0) + MIN_RETRANSMIT_DELAY;
        let own = self.unconfirmed.take_if(|_| is_prompt);
        self.last = own.map(|one| one.round_trip).or(self.last);
        Some([earlier, own])
    }
}
