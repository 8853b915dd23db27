//! Works out which end wrote an iperf3 test's lines, and which end counted each figure.
//!
//! iperf3 prints 0 for a count that it never got: a server lacks the client's, and an
//! interrupted client the server's.

use super::{OpenTest, sockets::Socket};
use crate::import::{
    Hints,
    builder::{Count, Sample, Stream},
    findings::Assumption,
    log::context::Context,
};
use model::{Basis, Role, Scheme};
use std::mem;

fn other(basis: Basis) -> Basis {
    if basis == Basis::Sender { Basis::Receiver } else { Basis::Sender }
}

fn is_measured(total: Option<Sample>) -> bool {
    total.is_some_and(|total| total.bytes > 0)
}

impl OpenTest {
    pub(super) fn finish(mut self, context: &mut Context) {
        self.drop_misplaced_error(context);
        let role = self.role.unwrap_or_else(|| self.likely_role(context.hints));
        let ends = self.own.all.iter().find_map(|socket| socket.ends);
        let [own, far] = [0, 1].map(|end| ends.map(|ends| ends[end]));
        let test = &mut self.draft.test;
        (test.client, test.server) = if role == Role::Client { (own, far) } else { (far, own) };
        test.role = role;
        test.cut_short |= self.own.has_repeated_interval;
        let connections = self.own.all.iter().filter(|socket| socket.ends.is_some()).count();
        let is_duplex = self.own.all.iter().any(|socket| socket.tag.writer.is_some());
        test.plan.streams =
            test.plan.streams.max(connections as u32 / if is_duplex { 2 } else { 1 });

        let usual = if is_duplex { Basis::Sender } else { self.own_side(role, context.hints) };
        let mut quoted = self.server_output.take().unwrap_or_default().all;
        let has_sum = self.own.all.iter().any(|socket| socket.tag.id.is_none());
        for socket in mem::take(&mut self.own.all) {
            let own = socket.tag.writer.map_or(usual, |(_, basis)| basis);
            // The server has other numbers for the streams, but lists them in the same order.
            let is_partner = |far: &Socket| {
                far.tag.id.is_some() == socket.tag.id.is_some()
                    && far.tag.writer.is_none_or(|(_, basis)| basis != own)
            };
            let far = quoted.iter().position(is_partner).map(|at| quoted.remove(at));
            let mut stream = self.stream(socket, far, role, own);
            let count = stream.count_mut(own);
            // After an interruption, a server divides all the bytes by the time of its intervals.
            if self.own.has_repeated_interval && count.total.take().is_some() {
                let figures = "an interrupted server's total, whose time is wrong";
                context.findings.leave_out(self.draft.test.line, figures);
            }
            self.draft.test.streams.push(stream);
        }
        if self.role.is_none() && connections == 0 && !has_sum && !is_duplex {
            return context.finish_each_stream(self.draft);
        }
        context.finish(self.draft);
    }

    /// Errors are not buffered, so in a file they can stand in an earlier test that ended well.
    fn drop_misplaced_error(&mut self, context: &mut Context) {
        let has_intervals = self.own.all.iter().any(|socket| !socket.count.intervals.is_empty());
        let ended_well = self.own.has_total() && has_intervals && !self.own.has_repeated_interval;
        let is_misplaced = |error: &mut String| {
            self.is_done || (ended_well && error.starts_with("the client has terminated"))
        };
        if let Some(error) = self.draft.test.error.take_if(is_misplaced) {
            context.stray_error(self.draft.test.line, &error);
        }
    }

    fn likely_role(&self, hints: &Hints) -> Role {
        let sockets = || self.own.all.iter();
        let by_ports = sockets().find_map(|socket| socket.ends).map(|ends| {
            let [own, far] = ends.map(|end| hints.server_likeness(end.port(), Scheme::Iperf3));
            if own > far { Role::Server } else { Role::Client }
        });
        let lacks_an_end = |socket: &Socket| {
            !socket.count.is_empty() && is_measured(socket.sender) != is_measured(socket.receiver)
        };
        let is_client = self.is_done || self.is_reverse || self.draft.was_typed_as_client();
        let tagged = sockets().find_map(|socket| Some(socket.tag.writer?.0));
        tagged.or(is_client.then_some(Role::Client)).or(by_ports).unwrap_or_else(|| {
            let has_zeros = sockets().any(|socket| socket.sender.and(socket.receiver).is_some());
            if sockets().any(lacks_an_end) && !has_zeros { Role::Server } else { Role::Client }
        })
    }

    /// Whether the end that wrote a one-way test sent or received.
    fn own_side(&mut self, role: Role, hints: &Hints) -> Basis {
        let sockets = || self.own.all.iter();
        // In 3.0, a client that receives prints a sender's columns.
        if self.is_reverse {
            return Basis::Receiver;
        }
        let by_opening = (self.role == Some(Role::Client)).then_some(Basis::Sender);
        let by_totals = sockets().find_map(|socket| {
            let has_intervals = !socket.count.intervals.is_empty();
            let counts_retransmits = socket.sender.is_some_and(|total| total.retransmits.is_some());
            match (is_measured(socket.sender), is_measured(socket.receiver)) {
                _ if role == Role::Client && !has_intervals => None,
                (true, false) => Some(Basis::Sender),
                (false, true) => Some(Basis::Receiver),
                // A sender that knows its retransmits has them in its intervals too.
                _ => (has_intervals && counts_retransmits).then_some(Basis::Receiver),
            }
        });
        let known = sockets().find_map(Socket::columns_of).or(by_opening).or(by_totals);
        known.unwrap_or_else(|| match self.draft.unsaid_direction(hints) == role.sends() {
            true => Basis::Sender,
            false => Basis::Receiver,
        })
    }

    fn stream(&mut self, socket: Socket, far: Option<Socket>, role: Role, own: Basis) -> Stream {
        let direction = if own == Basis::Sender { role.sends() } else { role.receives() };
        let mut stream = Stream::new(socket.tag.id, direction);
        (stream.ends, stream.tcp) = (socket.ends, self.tcp.clone());
        stream.reordered = socket.reordered.or(far.as_ref().and_then(|far| far.reordered));
        // The sender's line repeats the receiver's columns, with only its own count in them.
        let sent =
            |total: Sample| Sample { sent: total.loss.map(|l| l.total), loss: None, ..total };
        (stream.sender.total, stream.receiver.total) = (socket.sender.map(sent), socket.receiver);
        stream.count_mut(own).intervals = socket.count.intervals;
        for interval in &mut stream.receiver.intervals {
            (interval.retransmits, interval.window_bytes) = (None, None);
        }
        stream.count_mut(other(own)).intervals = far.map(|f| f.count.intervals).unwrap_or_default();

        let has_own = stream.count(own).whole().is_some();
        let far_total = &mut stream.count_mut(other(own)).total;
        if far_total.take_if(|total| total.bytes == 0 && has_own && !self.is_done).is_some() {
            self.draft.test.cut_short |= role == Role::Client;
        }
        if let Some(total) = socket.count.total {
            self.split_old_total(&mut stream, total, role, own);
        }
        stream
    }

    /// Before 3.2, a UDP total has the sender's bytes and the receiver's datagrams in one line.
    fn split_old_total(&mut self, stream: &mut Stream, total: Sample, role: Role, own: Basis) {
        let Some(loss) = total.loss else { return };
        let sent = stream.sender.sum_of_intervals().and_then(|sum| sum.sent);
        if total.bytes > 0 || own == Basis::Sender {
            stream.sender.total = Some(Sample { loss: None, sent, ..total });
        }
        let Count { intervals, .. } = &stream.receiver;
        let is_whole = intervals.first().is_some_and(|first| first.start == 0.0);
        let counted = stream.receiver.sum_of_intervals().filter(|_| is_whole);
        let has_servers_count =
            role == Role::Client && (self.is_done || loss.jitter_seconds > Some(0.0));
        stream.receiver.total = match counted {
            Some(sum) => Some(Sample { loss: Some(loss), ..sum }),
            None if total.bytes > 0 && has_servers_count => {
                let share =
                    loss.received() as f64 / sent.unwrap_or(0).max(loss.total).max(1) as f64;
                self.draft.test.assumptions.push(Assumption::ReceivedBytes);
                let bytes = (total.bytes as f64 * share).round() as u64;
                Some(Sample { bytes, bits_per_second: total.bits_per_second * share, ..total })
            }
            None => {
                self.draft.test.cut_short |= role == Role::Client;
                None
            }
        };
    }
}
