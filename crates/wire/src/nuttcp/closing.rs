//! What follows the data: a UDP sender's last markers, and the wait for the peer to close.

use super::Marker;
use model::Role;
use std::time::{Duration, Instant};

/// nuttcp's receiver counts on this spacing to correct its clock when the end marker is lost.
const FINISH_SPACING: Duration = Duration::from_millis(500);
const FINISH_MARKERS: u8 = 4;
/// How long an interrupted client waits for the server's report: past nuttcp's second marker.
const CLIENT_HURRY: Duration = Duration::from_millis(1500);
const SERVER_HURRY: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub enum CloseStep {
    Send(Marker),
    /// Close this end's half of the control connection, which tells a receiver that has missed
    /// every marker.
    CloseControl,
    Wait,
    Done,
    TimedOut(Duration),
}

#[derive(Debug)]
pub struct Closing {
    role: Role,
    peer_is_goodput: bool,
    began: Instant,
    deadline: Instant,
    hurried: bool,
    /// The next finish marker and its time, if this end sent datagrams.
    next: Option<(u8, Instant)>,
}

impl Closing {
    /// With `failed`, the test ended early and the wait is short.
    pub fn new(
        role: Role,
        sent_datagrams: bool,
        peer_is_goodput: bool,
        failed: bool,
        timeout: Duration,
        now: Instant,
    ) -> Self {
        // goodput's receiver needs no spacing, beyond what lets overtaken datagrams arrive.
        let spacing = FINISH_SPACING / if peer_is_goodput { 10 } else { 1 };
        let hurry = if role == Role::Client { CLIENT_HURRY } else { SERVER_HURRY };
        let deadline = now + if failed { hurry } else { timeout };
        let next = sent_datagrams.then_some((1, now + spacing));
        Self { role, peer_is_goodput, began: now, deadline, hurried: failed, next }
    }

    /// The user has interrupted the wait.
    pub fn cancel(&mut self, now: Instant) {
        self.deadline = self.deadline.min(now + CLIENT_HURRY);
    }

    pub fn poll(&mut self, peer_closed: bool, now: Instant) -> CloseStep {
        // An interrupted nuttcp client closes its half at once, and still waits for a marker.
        let owes_markers = self.role == Role::Server && self.hurried && !self.peer_is_goodput;
        match self.next {
            next if peer_closed && !(owes_markers && next.is_some()) => CloseStep::Done,
            _ if now >= self.deadline => CloseStep::TimedOut(self.deadline - self.began),
            Some((number, _)) if number > FINISH_MARKERS => {
                self.next = None;
                CloseStep::CloseControl
            }
            Some((number, due)) if now >= due => {
                self.next = Some((number + 1, due + FINISH_SPACING));
                CloseStep::Send(Marker::Finish(number))
            }
            _ => CloseStep::Wait,
        }
    }
}
