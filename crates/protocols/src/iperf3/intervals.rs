//! Where a test's intervals go: to the watcher and, between two goodputs, from server to client.

use super::{control::Control, negotiated::Negotiated};
use model::{Basis, Direction, Event, Interval, IntervalEvent, Role};
use session::{Error, RunBuilder};
use std::collections::VecDeque;
use wire::iperf3::extension::Note;

/// A sending server's intervals travel with its data, so they go seldom and together.
const INTERVALS_PER_NOTE: usize = 64;
const MAX_WAITING_SAMPLES: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Intervals {
    /// At the server: what it has received and sent, waiting to be told to the client.
    received: Vec<(bool, Interval)>,
    sent: Vec<Interval>,
    /// At the client: its own intervals, whose TCP state and round trips wait for the receiver's.
    samples: VecDeque<Interval>,
    /// At the client: for how long its own intervals have been empty.
    idle_seconds: f64,
    /// At the client: the server's intervals, up and down.
    pub remote: [Vec<Interval>; 2],
}

impl Intervals {
    /// Takes one of this end's own intervals.
    pub fn take(&mut self, event: IntervalEvent, negotiated: Negotiated, builder: &mut RunBuilder) {
        if negotiated.role == Role::Server && negotiated.shares_intervals {
            match event.direction {
                Direction::Up => self.received.push((event.omitted, event.total.clone())),
                Direction::Down if event.omitted || event.total.tcp.is_none() => {}
                Direction::Down => self.sent.push(event.total.clone()),
            }
        }
        if negotiated.shows_receiver && event.direction == Direction::Up {
            let Interval { start, end, bytes, basis, .. } = event.total;
            let is_idle = bytes == 0 && basis == Basis::Acknowledged;
            self.idle_seconds = if is_idle { self.idle_seconds + end - start } else { 0.0 };
            if is_idle && !self.samples.is_empty() {
                builder.emit(&Event::Stalled {
                    direction: event.direction,
                    seconds: self.idle_seconds,
                });
            }
            self.samples.truncate(MAX_WAITING_SAMPLES);
            self.samples.push_back(event.total);
        } else {
            builder.emit(&Event::Interval(event));
        }
    }

    /// Sends what is due; with `last`, everything.
    pub fn share(&mut self, control: &mut Control, last: bool) -> Result<(), Error> {
        for (omitted, interval) in self.received.drain(..) {
            control.send(Note::Intervals {
                direction: Direction::Up,
                omitted,
                intervals: vec![interval],
            })?;
        }
        if self.sent.len() >= INTERVALS_PER_NOTE || (last && !self.sent.is_empty()) {
            let intervals = std::mem::take(&mut self.sent);
            control.send(Note::Intervals {
                direction: Direction::Down,
                omitted: false,
                intervals,
            })?;
        }
        Ok(())
    }

    /// Takes the server's intervals, which may also come after the data has stopped.
    pub fn handle_note(&mut self, note: Note, negotiated: Negotiated, builder: &mut RunBuilder) {
        let (Note::Intervals { direction, omitted, intervals }, Role::Client) =
            (note, negotiated.role)
        else {
            return;
        };
        for mut total in intervals {
            if direction == Direction::Up && negotiated.shows_receiver {
                total.basis = Basis::Receiver;
                let own = self.samples.pop_front().unwrap_or_default();
                (total.tcp, total.latency) = (own.tcp, own.latency.or(total.latency));
                let event =
                    IntervalEvent { direction, omitted, total: total.clone(), streams: Vec::new() };
                builder.emit(&Event::Interval(event));
            }
            if !omitted {
                engine::keep_interval(&mut self.remote[direction as usize], total);
            }
        }
    }
}
