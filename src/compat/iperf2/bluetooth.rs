//! `goodput iperf -z`: a test over RFCOMM, printed in iperf's lines.

use super::{
    lines::Line,
    printer::{Printer, print_diagnostics},
};
use model::{Direction, Directions, Event, Interval, Role};
use protocols::{iperf2::ExtraCounts, rfcomm::Ends};
use session::Watcher;
use std::sync::atomic::{AtomicU32, Ordering};

/// Prints one test, at either end.
pub struct ChannelPrinter {
    printer: Printer,
    role: Role,
    /// The connection that carries each direction, with its number. `-r` makes two.
    connections: [Option<(u32, Ends)>; 2],
    newest: Option<Ends>,
}

impl ChannelPrinter {
    pub fn new(printer: Printer, role: Role) -> Self {
        Self { printer, role, connections: [None; 2], newest: None }
    }

    fn started(&mut self, directions: Directions) {
        static CONNECTIONS: AtomicU32 = AtomicU32::new(0);
        let Some(ends @ Ends { local, remote, channel }) = self.newest else { return };
        let number = CONNECTIONS.fetch_add(1, Ordering::Relaxed) + 1;
        for direction in directions.each() {
            self.connections[*direction as usize] = Some((number, ends));
        }
        let suffix = match directions {
            Directions::Up => "",
            Directions::Down => " (reverse)",
            Directions::Both | Directions::Duplex => " (full-duplex)",
        };
        self.printer.channel_opened(format!(
            "[{number:3}] local {local} port {channel} connected with {remote} port {channel}{suffix}"
        ));
    }

    fn figures(&self, direction: Direction, interval: Interval) {
        let Some((number, Ends { local, remote, channel })) = self.connections[direction as usize]
        else {
            return;
        };
        let star = if direction == Direction::Down { "*" } else { "" };
        let label = format!("[{:>3}]", format!("{star}{number}"));
        let (client, server) =
            if self.role == Role::Client { (local, remote) } else { (remote, local) };
        let csv_ends = format!("{client},{channel},{server},{channel},{number}");
        let line = Line { interval, extra: ExtraCounts::default(), is_sum: false };
        self.printer.channel_figures(&label, &csv_ends, &line);
    }
}

impl Watcher for ChannelPrinter {
    fn detail(&mut self, detail: &dyn std::any::Any) {
        self.newest = detail.downcast_ref().copied().or(self.newest);
    }

    fn event(&mut self, event: &Event) {
        match event {
            Event::Started(started) => self.started(started.plan.direction),
            Event::Interval(event) if self.printer.shows_intervals() && !event.omitted => {
                self.figures(event.direction, event.total.clone())
            }
            Event::Interval(_)
            | Event::Stalled { .. }
            | Event::Queued { .. }
            | Event::Retrying(_) => {}
            Event::Finished(run) => {
                for (direction, flow) in run.flows() {
                    let total = &flow.total;
                    if let Some(bytes) = total.received_bytes.or(total.sent_bytes) {
                        self.figures(
                            direction,
                            Interval::new(0.0, total.seconds, bytes, total.basis),
                        );
                    }
                }
                print_diagnostics(run);
            }
        }
    }
}
