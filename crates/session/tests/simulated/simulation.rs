//! Runs a client and a server against each other, each only when its driver asked to be.

use crate::path::{PACKET_BYTES, Path, Pipe, SimulatedStreams, World};
use engine::{Cancel, Job, Outcome};
use goodput_session::{Driver, Error, ErrorCode, Limiter, Next, Peer, RunBuilder};
use model::{Direction, Directions, Event, Plan, Request, Role, Side, Transport, Work};
use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};
use wire::ending::{Ending, Snapshot};

/// Times are in milliseconds.
#[derive(Debug, Clone)]
pub struct Scenario {
    pub plan: Plan,
    pub path: Path,
    pub cancel: Option<(Role, u64)>,
    /// From then on, this end's process does nothing.
    pub freeze: Option<(Role, u64)>,
    /// How many of the first datagrams about the end are lost.
    pub lost_messages: u32,
    /// The server's limit on a test's duration.
    pub max_duration: Option<u64>,
}

impl Scenario {
    /// Five seconds, with 10 ms of delay each way and a timeout of 3 s.
    pub fn new(transport: Transport, direction: Direction) -> Self {
        let plan = Plan {
            transport,
            direction: if direction == Direction::Up { Directions::Up } else { Directions::Down },
            time: Some(Duration::from_secs(5)),
            timeout: Duration::from_secs(3),
            length_bytes: Some(PACKET_BYTES as u32),
            rate_bits_per_second: (transport == Transport::Udp).then_some(8000 * PACKET_BYTES),
            ..Plan::default()
        };
        let path = Path { delay: 10, outage: 0..0 };
        Self { plan, path, cancel: None, freeze: None, lost_messages: 0, max_duration: None }
    }

    pub fn direction(&self) -> Direction {
        self.plan.direction.each()[0]
    }
}

pub enum Packet<W> {
    Reliable(W),
    Datagram(W),
}

/// What a protocol's own code does around its ending, reduced to the messages.
pub trait Protocol {
    type Ending: Ending;
    type Wire;

    fn job(role: Role, plan: &Plan) -> Job {
        let direction = plan.direction.each()[0];
        match role.work(direction) {
            Work::Send => Job { await_delivery: true, ..Job::sending(direction, plan) },
            Work::Receive => Job::receiving(direction, plan),
        }
    }

    fn ending(role: Role, scenario: &Scenario, now: Instant) -> Self::Ending;

    fn encode(message: <Self::Ending as Ending>::Message) -> Option<Packet<Self::Wire>>;

    /// Takes what has arrived since the last step, and answers.
    fn receive(
        ending: &mut Self::Ending,
        arrived: Vec<Self::Wire>,
        snapshot: &Snapshot,
        pipe: &mut Pipe,
    ) -> Vec<Packet<Self::Wire>>;

    /// What an end sends after its data phase, at first and then to each message.
    fn after_end(role: Role, plan: &Plan, failed: bool, first: bool) -> Vec<Packet<Self::Wire>>;
}

/// How the test went at one end.
#[derive(Debug, Default)]
pub struct Ended {
    /// `None` for an end that was frozen.
    pub at: Option<u64>,
    pub error: Option<ErrorCode>,
    pub stop_reason: Option<ErrorCode>,
    pub side: Side,
}

#[derive(Debug)]
pub struct Ends {
    pub sender: Ended,
    pub receiver: Ended,
    /// The path's own count.
    pub dropped_bytes: u64,
}

struct FarEnd<E: Ending> {
    ending: E,
    outbox: Vec<E::Message>,
    side: Side,
}

impl<E: Ending> Peer<SimulatedStreams> for FarEnd<E> {
    type Ending = E;

    fn ending(&mut self) -> &mut E {
        &mut self.ending
    }

    fn send(&mut self, message: E::Message) -> Result<(), Error> {
        self.outbox.push(message);
        Ok(())
    }

    fn finished(&mut self, _: Work, outcome: Outcome, _: &mut RunBuilder) {
        self.side = outcome.side;
    }
}

struct End<'a, 'w, P: Protocol> {
    role: Role,
    driver: Driver<'a, 'w, SimulatedStreams>,
    peer: FarEnd<P::Ending>,
    inbox: Vec<(u64, P::Wire)>,
    due: Instant,
    was_done: bool,
    ended: Ended,
}

impl<P: Protocol> End<'_, '_, P> {
    fn act(&mut self, scenario: &Scenario, world: &RefCell<World>) -> Vec<Packet<P::Wire>> {
        let (millis, plan) = (world.borrow().now, &scenario.plan);
        let now = world.borrow().instant(millis);
        if scenario.cancel == Some((self.role, millis)) {
            self.driver.cancel.cancel();
        }
        let arrived = self.inbox.extract_if(.., |(at, _)| *at <= millis);
        let arrived: Vec<_> = arrived.map(|(_, message)| message).collect();
        if self.ended.at.is_some() {
            return arrived
                .iter()
                .flat_map(|_| P::after_end(self.role, plan, false, false))
                .collect();
        }
        let snapshot = self.driver.snapshot(now);
        let done = snapshot.each().all(|progress| progress.done);
        if std::mem::replace(&mut self.was_done, done) == done
            && arrived.is_empty()
            && now < self.due
        {
            return Vec::new();
        }
        let mut packets = {
            let pipe = &mut world.borrow_mut().pipes[scenario.direction() as usize];
            P::receive(&mut self.peer.ending, arrived, &snapshot, pipe)
        };
        let steps = (0..100).map(|_| self.driver.step(&mut self.peer, now));
        let next = { steps }.find(|next| !matches!(next, Ok(Next::Now))).expect("it spins");
        packets.extend(self.peer.outbox.drain(..).filter_map(P::encode));
        if let Ok(Next::Wait(due)) = next {
            self.due = due.into_iter().chain([now + Cancel::CHECK_EVERY]).min().unwrap();
        } else {
            self.driver.finish(&mut self.peer, now);
            packets.extend(P::after_end(self.role, plan, next.is_err(), true));
            self.ended = Ended {
                at: Some(millis),
                error: next.err().map(|error| error.code()),
                stop_reason: self.driver.take_stop_reason().map(|error| error.code()),
                side: self.peer.side.clone(),
            };
        }
        packets
    }
}

pub fn simulate<P: Protocol>(scenario: &Scenario) -> Ends {
    const MAX_MILLIS: u64 = 200_000;
    let world = Rc::new(RefCell::new(World::new(scenario.path.clone(), scenario.plan.is_udp())));
    let (request, zero) =
        (Request::new(Default::default(), scenario.plan.clone()), world.borrow().instant(0));
    let (mut watchers, cancels) = ([|_: &Event| {}; 2], [Cancel::new(), Cancel::new()]);
    let mut roles = [Role::Client, Role::Server].into_iter();
    let mut builders = watchers
        .each_mut()
        .map(|watcher| RunBuilder::new(roles.next().unwrap(), String::new(), &request, watcher));
    let mut ends = builders.each_mut().map(|builder| {
        let role = builder.run.role;
        let mut driver = Driver::new(builder, &cancels[role as usize]);
        let limit =
            scenario.max_duration.filter(|_| role == Role::Server).map(Duration::from_millis);
        driver.limiter =
            limit.map(|time| Limiter::new(time, u64::MAX, Duration::from_secs(1), zero));
        driver.add(SimulatedStreams::new(P::job(role, &scenario.plan), &world));
        driver.start();
        let peer = FarEnd {
            ending: P::ending(role, scenario, zero),
            outbox: Vec::new(),
            side: Side::default(),
        };
        End::<P> {
            role,
            driver,
            peer,
            inbox: Vec::new(),
            due: zero,
            was_done: false,
            ended: Ended::default(),
        }
    });
    let mut to_lose = scenario.lost_messages;
    loop {
        let now = world.borrow().now;
        let frozen = |role| scenario.freeze.is_some_and(|(which, at)| which == role && now >= at);
        if ends.iter().all(|end| end.ended.at.is_some() || frozen(end.role)) {
            break;
        }
        assert!(now < MAX_MILLIS, "the test never ends: {scenario:?}");
        for index in 0..2 {
            if frozen(ends[index].role) {
                // Its streams stand still, and never close.
                let mut world = world.borrow_mut();
                let pipe = &mut world.pipes[scenario.direction() as usize];
                match ends[index].role.work(scenario.direction()) {
                    Work::Send => pipe.sender = None,
                    Work::Receive => world.path.outage = now..u64::MAX / 2,
                }
                continue;
            }
            for packet in ends[index].act(scenario, &world) {
                let (world, inbox) = (world.borrow(), &mut ends[1 - index].inbox);
                match packet {
                    Packet::Datagram(_) if world.is_down() => {}
                    Packet::Datagram(_) if to_lose > 0 => to_lose -= 1,
                    Packet::Datagram(message) | Packet::Reliable(message) => {
                        inbox.push((world.reliable_arrival(), message));
                    }
                }
            }
        }
        world.borrow_mut().advance();
    }
    let dropped_bytes = world.borrow().pipes[scenario.direction() as usize].dropped * PACKET_BYTES;
    let [client, server] = ends.map(|end| end.ended);
    match scenario.direction() {
        Direction::Up => Ends { sender: client, receiver: server, dropped_bytes },
        Direction::Down => Ends { sender: server, receiver: client, dropped_bytes },
    }
}
