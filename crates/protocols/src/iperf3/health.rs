//! Notices that a running test has failed: a broken stream, stalled data or a vanished peer.

use super::{Error, control::Control, drain::Drain};
use crate::StallWatch;
use engine::Group;
use model::Plan;
use std::time::{Duration, Instant};

pub(super) const STEP: &str = "the test to end";

#[derive(Debug, Default)]
pub(super) struct Health {
    stalls: [StallWatch; 2],
    probing: bool,
    /// When a stream was first seen to have failed, and when all of them had ended.
    failed_at: Option<Instant>,
    done_at: Option<Instant>,
}

impl Health {
    /// `groups` are the sending and the receiving one. With `ended`, streams may break.
    pub fn check(
        &mut self,
        plan: &Plan,
        groups: [Option<&Group>; 2],
        ended: bool,
        draining: bool,
        control: &Control,
    ) -> Result<(), Error> {
        let (peer, waited) = (control.peer, plan.timeout);
        if let Some(failure) =
            groups.iter().flatten().find_map(|group| group.error()).filter(|_| !ended)
        {
            // Streams also break when the other end finishes or fails, which the control
            // connection is about to explain better.
            let patience = (2 * control.round_trip()).max(Duration::from_millis(200));
            let given_up = self.failed_at.get_or_insert_with(Instant::now).elapsed() > patience;
            return if given_up { Err(Error::Stream(os::describe(failure))) } else { Ok(()) };
        }
        if groups.iter().flatten().all(|group| group.is_done())
            && self.done_at.get_or_insert_with(Instant::now).elapsed() > waited + Drain::MAX
        {
            return Err(control.silent(STEP));
        }
        let [send_idle, receive_idle] =
            [0, 1].map(|index| groups[index].map(|group| self.stalls[index].idle(group)));
        let idle = match plan.is_udp() {
            // A timed UDP test that loses everything has a result: 100% loss.
            true => receive_idle.filter(|_| plan.time.is_none() && !draining),
            false => send_idle.max(receive_idle),
        };
        if idle.is_some_and(|idle| idle > waited) {
            return Err(Error::Stalled { peer, waited });
        }
        // Only arriving datagrams show that a UDP peer is still there. While they do, probes
        // could fail falsely in the congestion that the test itself makes.
        let probe = plan.is_udp() && receive_idle.is_none_or(|idle| idle > Duration::from_secs(1));
        if probe != std::mem::replace(&mut self.probing, probe) {
            control.probe(probe.then_some(waited));
        }
        Ok(())
    }
}
