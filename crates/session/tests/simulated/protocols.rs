//! Each protocol's messages about the end, without their sockets.

use crate::{
    path::Pipe,
    simulation::{
        Ends,
        Packet::{self, Datagram, Reliable},
        Protocol, Scenario, simulate,
    },
};
use engine::Job;
use model::{Plan, Role, Work};
use std::time::{Duration, Instant};
use wire::{ending::Snapshot, iperf2, iperf3, nuttcp};

pub type Simulate = fn(&Scenario) -> Ends;

pub const GOODPUT: Simulate = simulate::<Iperf3<true>>;
pub const PLAIN_IPERF3: Simulate = simulate::<Iperf3<false>>;
pub const IPERF2: Simulate = simulate::<Iperf2>;
pub const NUTTCP: Simulate = simulate::<Nuttcp>;
pub const ALL: [(&str, Simulate); 4] =
    [("goodput", GOODPUT), ("iperf3", PLAIN_IPERF3), ("iperf2", IPERF2), ("nuttcp", NUTTCP)];

struct Iperf3<const EXTENDED: bool>;

impl<const EXTENDED: bool> Protocol for Iperf3<EXTENDED> {
    type Ending = iperf3::Ending;
    type Wire = iperf3::Message;

    fn job(role: Role, plan: &Plan) -> Job {
        let direction = plan.direction.each()[0];
        match role.work(direction) {
            Work::Send => Job {
                await_delivery: EXTENDED,
                close_when_done: EXTENDED,
                stop_at_time: EXTENDED || role == Role::Client,
                ..Job::sending(direction, plan)
            },
            Work::Receive => Job::receiving(direction, plan),
        }
    }

    fn ending(role: Role, scenario: &Scenario, now: Instant) -> Self::Ending {
        let plan = &scenario.plan;
        let parameters = iperf3::Parameters::offering(plan, Default::default(), None);
        let mut ending = iperf3::Ending::new(role, EXTENDED, &parameters, plan.timeout, now);
        ending.round_trip = Duration::from_millis(2 * scenario.path.delay);
        ending
    }

    fn encode(output: iperf3::Output) -> Option<Packet<Self::Wire>> {
        let iperf3::Output::Message(message) = output else { return None };
        Some(Reliable(message))
    }

    fn receive(
        ending: &mut Self::Ending,
        arrived: Vec<Self::Wire>,
        snapshot: &Snapshot,
        _: &mut Pipe,
    ) -> Vec<Packet<Self::Wire>> {
        arrived.into_iter().for_each(|message| drop(ending.handle(message, snapshot)));
        Vec::new()
    }

    fn after_end(role: Role, _: &Plan, failed: bool, first: bool) -> Vec<Packet<Self::Wire>> {
        let asks = role == Role::Server && first && !failed;
        Vec::from_iter(asks.then(|| Reliable(iperf3::State::ExchangeResults.into())))
    }
}

struct Iperf2;

enum Iperf2Message {
    Final,
    /// The server report or, if empty, TCP's close.
    Answer(Vec<u8>),
}

fn iperf2_report() -> Packet<Iperf2Message> {
    let report = iperf2::Report {
        total: 1,
        bytes: 1000,
        duration: Duration::from_secs(1),
        ..Default::default()
    };
    Datagram(Iperf2Message::Answer(report.encode(iperf2::Layout::Wide).to_vec()))
}

impl Protocol for Iperf2 {
    type Ending = iperf2::Ending;
    type Wire = Iperf2Message;

    fn ending(role: Role, scenario: &Scenario, _: Instant) -> Self::Ending {
        let mut ending = iperf2::Ending::new(role, &scenario.plan);
        if role.work(scenario.direction()) == Work::Send {
            let awaits_answer = role == Role::Client;
            ending
                .handshakes
                .push(iperf2::FinHandshake::new(scenario.plan.is_udp(), awaits_answer));
        }
        ending
    }

    fn encode(_: iperf2::Final) -> Option<Packet<Self::Wire>> {
        Some(Datagram(Iperf2Message::Final))
    }

    fn receive(
        ending: &mut Self::Ending,
        arrived: Vec<Self::Wire>,
        snapshot: &Snapshot,
        pipe: &mut Pipe,
    ) -> Vec<Packet<Self::Wire>> {
        for message in arrived {
            match message {
                Iperf2Message::Final => {
                    ending.datagram_span =
                        snapshot.receiving.and_then(|progress| progress.measured);
                    pipe.receiver_ended = true;
                }
                Iperf2Message::Answer(read) => ending.handshakes[0].handle(&read).unwrap(),
            }
        }
        if snapshot.sending.is_some_and(|progress| progress.done) {
            ending.handshakes[0].begin(snapshot.now);
        }
        Vec::new()
    }

    fn after_end(role: Role, plan: &Plan, failed: bool, first: bool) -> Vec<Packet<Self::Wire>> {
        match role == Role::Server && plan.direction.includes(role.receives()) && !failed {
            true if plan.is_udp() => vec![iperf2_report()],
            true if first => vec![Reliable(Iperf2Message::Answer(Vec::new()))],
            _ => Vec::new(),
        }
    }
}

struct Nuttcp;

enum NuttcpMessage {
    Finish,
    Stop(String),
    ReportAndClose,
}

impl Protocol for Nuttcp {
    type Ending = nuttcp::Ending;
    type Wire = NuttcpMessage;

    fn ending(role: Role, scenario: &Scenario, _: Instant) -> Self::Ending {
        let (direction, udp, time) =
            (scenario.direction(), scenario.plan.is_udp(), scenario.plan.time);
        let params = nuttcp::Params { direction, udp, time, buffers: None, ..Default::default() };
        nuttcp::Ending::new(role, &params, Duration::ZERO)
    }

    fn encode(nuttcp::Stop(_, reason): nuttcp::Stop) -> Option<Packet<Self::Wire>> {
        Some(Reliable(NuttcpMessage::Stop(reason)))
    }

    fn receive(
        ending: &mut Self::Ending,
        arrived: Vec<Self::Wire>,
        _: &Snapshot,
        _: &mut Pipe,
    ) -> Vec<Packet<Self::Wire>> {
        let count = Some(nuttcp::Transfer { bytes: 1, seconds: 1.0 });
        for message in arrived {
            match message {
                NuttcpMessage::Finish => ending.markers.finished = true,
                NuttcpMessage::Stop(reason) => {
                    ending.handle(
                        &nuttcp::Report { error: Some(reason), ..Default::default() },
                        false,
                    );
                }
                NuttcpMessage::ReportAndClose => {
                    ending.handle(&nuttcp::Report { rounded: count, ..Default::default() }, true);
                }
            }
        }
        Vec::new()
    }

    fn after_end(role: Role, plan: &Plan, _: bool, first: bool) -> Vec<Packet<Self::Wire>> {
        let marks = plan.is_udp() && plan.direction.includes(role.sends());
        let marker = marks.then_some(Datagram(NuttcpMessage::Finish));
        marker
            .into_iter()
            .chain([Reliable(NuttcpMessage::ReportAndClose)])
            .filter(|_| first)
            .collect()
    }
}
