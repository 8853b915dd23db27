//! Probes on their way, until each is known to be answered or lost, and which way.

use analysis::events::Fate;
use model::Directions;
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// A probe is lost once a later one has been answered for this long, so reordering is no loss.
const REORDER_WAIT: Duration = Duration::from_millis(500);
/// Or once nothing has been answered for this long. In a deep queue, earlier ones still are.
const SILENCE: Duration = Duration::from_secs(3);

/// What a goodput server adds to an answer: its count of probes, and its clock.
pub(super) type FarEnd = Option<(u16, f64)>;

struct Probe {
    at: f64,
    sent: Instant,
    answer: Option<(Instant, FarEnd)>,
}

#[derive(Default)]
pub(super) struct Pending {
    probes: VecDeque<Probe>,
    /// The number of the first of them. Numbers wrap.
    first: u32,
    /// The server's count at the last answered probe before them.
    count: Option<u16>,
    heard: Option<Instant>,
    /// How many have been passed on as lost since then, in a silence that had not ended.
    given_up: usize,
    /// The last probe that the server had, by each of its latest beacons.
    beacons: VecDeque<u32>,
}

impl Pending {
    /// Gives the number to send.
    pub fn add(&mut self, at: f64, sent: Instant) -> u32 {
        self.probes.push_back(Probe { at, sent, answer: None });
        self.first.wrapping_add(self.probes.len() as u32 - 1)
    }

    pub fn answer(&mut self, number: u32, arrived: Instant, far_end: FarEnd) {
        self.heard = Some(arrived);
        if let Some(probe) = self.probes.get_mut(number.wrapping_sub(self.first) as usize) {
            probe.answer.get_or_insert((arrived, far_end));
        }
    }

    pub fn beacon(&mut self, last_number: u32) {
        self.beacons.truncate(32);
        self.beacons.push_front(last_number);
    }

    /// Which way the first `lost` probes were lost, if the server has said enough.
    fn direction(&self, lost: usize, next_count: Option<u16>) -> Option<Directions> {
        let (first, span) = (
            self.first.wrapping_sub(self.given_up as u32),
            self.probes[lost - 1].at - self.probes[0].at,
        );
        let lost = lost + self.given_up;
        let heard_beacon = self
            .beacons
            .iter()
            .any(|last| last.wrapping_add(1).wrapping_sub(first) as usize <= lost / 2);
        let Some(arrived) =
            next_count.zip(self.count).map(|(next, before)| next.wrapping_sub(before) as i16 - 1)
        else {
            return heard_beacon.then_some(Directions::Up);
        };
        // Three gaps and 30 ms pass before the first beacon.
        let awaits_beacon = lost >= 6 && (span >= 0.1 || self.given_up > 0);
        Some(match usize::try_from(arrived).unwrap_or(0) {
            arrived if 5 * arrived >= 4 * lost => Directions::Down,
            _ if heard_beacon => Directions::Up,
            0 if !awaits_beacon => Directions::Up,
            _ => Directions::Both,
        })
    }

    /// Passes on each probe whose fate is known, in order.
    pub fn settle(&mut self, now: Instant, on_probe: &mut dyn FnMut(f64, Fate)) {
        let is_silent = self.heard.is_none_or(|at| now.saturating_duration_since(at) >= SILENCE);
        self.settle_older_than(now, if is_silent { SILENCE } else { Duration::MAX }, on_probe);
    }

    fn settle_older_than(
        &mut self,
        now: Instant,
        max_age: Duration,
        on_probe: &mut dyn FnMut(f64, Fate),
    ) {
        while let Some(front) = self.probes.front() {
            let next = self
                .probes
                .iter()
                .enumerate()
                .find_map(|(index, probe)| Some((index, probe.answer?)));
            let (count, fate) = match next {
                Some((0, (arrived, far_end))) => {
                    let round_trip = arrived.saturating_duration_since(front.sent).as_secs_f64();
                    (self.count, self.given_up) = (far_end.map(|(count, _)| count), 0);
                    (
                        1,
                        Fate::Answered {
                            round_trip,
                            up: far_end.map(|(_, clock)| clock - front.at),
                        },
                    )
                }
                Some((lost, (arrived, far_end))) if now - arrived >= REORDER_WAIT.min(max_age) => {
                    (lost, Fate::Lost(self.direction(lost, far_end.map(|(count, _)| count))))
                }
                None if now - front.sent >= max_age => {
                    let old =
                        self.probes.iter().take_while(|probe| now - probe.sent >= max_age).count();
                    let fate = Fate::Lost(self.direction(old, None));
                    self.given_up += old;
                    (old, fate)
                }
                _ => return,
            };
            self.probes.drain(..count).for_each(|probe| on_probe(probe.at, fate));
            self.first = self.first.wrapping_add(count as u32);
        }
    }

    /// Settles what can be when probing ends. Probes that may still be on their way are left out.
    pub fn finish(
        mut self,
        now: Instant,
        round_trip: Option<f64>,
        on_probe: &mut dyn FnMut(f64, Fate),
    ) {
        let on_their_way = REORDER_WAIT + Duration::from_secs_f64(2.0 * round_trip.unwrap_or(0.5));
        let unanswered =
            self.probes.iter().rev().take_while(|probe| probe.answer.is_none()).count();
        let keep = self.probes.len() - unanswered;
        // After a silence of that length they are part of it.
        if self
            .probes
            .get(keep)
            .is_some_and(|oldest| now - oldest.sent < on_their_way.max(Duration::from_secs(1)))
        {
            self.probes.truncate(keep);
        }
        self.settle_older_than(now, Duration::ZERO, on_probe);
    }
}

#[cfg(test)]
#[test]
fn the_servers_count_and_beacons_tell_which_way_probes_were_lost() {
    use Directions::*;
    // Of 100 probes 10 ms apart, those that the server gets and those whose answers return.
    let lost = |up: std::ops::Range<u32>, down: std::ops::Range<u32>, beacon: bool| {
        let (zero, mut pending, mut count) =
            (Instant::now(), Pending { first: u32::MAX - 30, ..Default::default() }, u16::MAX - 9);
        let mut ways = Vec::new();
        for n in 0..100 {
            let sent = zero + Duration::from_millis(10) * n;
            let number = pending.add(f64::from(n) / 100.0, sent);
            count = count.wrapping_add(u16::from(!up.contains(&n)));
            if !up.contains(&n) && !down.contains(&n) {
                pending.answer(number, sent, Some((count, 0.0)));
            } else if beacon && n == up.start {
                pending.beacon(number.wrapping_sub(1));
            }
        }
        pending.finish(zero + Duration::from_secs(1), Some(0.0), &mut |_, fate| {
            ways.extend(if let Fate::Lost(way) = fate { way } else { None });
        });
        (ways.len(), ways.pop())
    };
    assert_eq!(lost(20..21, 0..0, false), (1, Some(Up)));
    assert_eq!(lost(0..0, 20..70, false), (50, Some(Down)));
    assert_eq!(lost(20..70, 0..0, true), (50, Some(Up)));
    assert_eq!(lost(20..70, 18..68, false), (52, Some(Both)));
    assert_eq!(lost(95..100, 0..0, false), (0, None));
}
