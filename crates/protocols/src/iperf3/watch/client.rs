//! The client's end of a watch.

use super::{Dispersion, Stream, Train};
use crate::iperf3::{
    ClientOptions, Extras,
    client::{await_turn, connect, login},
    connect::Connector,
    control::Control,
    errors,
};
use engine::Cancel;
use model::{Directions, Plan, Request, Role, Transport};
use os::Socket;
use session::Error;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, Message, Parameters, State,
    extension::{Note, Token},
    watch::Datagram,
};

const STEP: &str = "the watch to start";
/// What a watch declares, for a server's limit: its probes. The server then names its limit, and the
/// trains keep within that.
const DECLARED_BITS_PER_SECOND: u64 = 10_000;

pub struct WatchSession {
    control: Control,
    socket: Arc<Socket>,
    token: Token,
    /// The server's limit, each way.
    pub max_bits_per_second: u64,
}

impl WatchSession {
    /// `Unsupported` means that the server is another program, or an older goodput.
    pub fn open(
        request: &Request,
        connect_timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let plan = Plan {
            transport: Transport::Udp,
            direction: Directions::Up,
            time: None,
            rate_bits_per_second: Some(DECLARED_BITS_PER_SECOND),
            length_bytes: Some((*Train::DATAGRAM_BYTES.end()).into()),
            ..request.plan.clone()
        };
        let mut parameters = Parameters::offering(&plan, Extras::default(), login(&plan)?);
        parameters.offer.iter_mut().for_each(|offer| offer.watch = true);
        let options =
            ClientOptions { connect_timeout: Some(connect_timeout), ..Default::default() };
        let cookie = Cookie::from_random(crate::random()?);
        let (socket, mut control) = connect(request, &options, cookie, cancel)?;
        let address =
            os::remote_address(&socket).ok_or_else(|| errors::closed(Role::Server, STEP))?;
        control.send(Message::Parameters(Box::new(parameters.clone())))?;
        // Only a goodput that knows no watch would queue it.
        let queued = cancel.child();
        control.cancel = Some(queued.clone());
        let welcome = match await_turn(&mut control, &parameters, &mut |_| queued.cancel()) {
            Err(_) if queued.is_cancelled() && !cancel.is_cancelled() => Err("an older goodput"),
            welcome => match welcome? {
                Some(welcome) if welcome.features.watch => Ok(welcome),
                Some(_) => Err("an older goodput"),
                None => Err("iperf3"),
            },
        };
        let token = welcome.map(|welcome| welcome.token).map_err(|program| {
            // The server may have gone, and the cause is the same.
            let _ = control.send(State::ClientTerminate);
            Error::unsupported(format!("its server is {program}"))
        })?;
        let connector = Connector {
            plan: &plan,
            address,
            cookie,
            token: Some(token),
            send_timeout: None,
            cancel,
        };
        let sockets = connector.open(&mut control)?;
        connector.await_start(&sockets, &mut control)?;
        match control.next_by(Instant::now() + control.timeout, STEP)? {
            Some(Message::Note(Note::Watching { max_bits_per_second })) => {
                Ok(Self { control, socket: sockets[0].clone(), token, max_bits_per_second })
            }
            _ => Err(control.silent(STEP)),
        }
    }

    pub fn link(&mut self) -> WatchLink<'_> {
        let [a, b, c, d, ..] = self.token;
        let stream = Stream::new(&self.socket);
        WatchLink { stream, control: &mut self.control, proof: [a, b, c, d], arrived: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Arrival {
    Answer {
        number: u32,
        /// When it would have come, had the server answered at once.
        at: Instant,
        /// How many probes the server has had, which wraps, and its clock when this one came.
        count: u16,
        server_seconds: f64,
        /// The server runs an exclusive test, so trains should wait.
        quiet: bool,
    },
    /// The way down works, though no probe after this one has got up.
    Beacon {
        last_number: u32,
    },
    Train {
        id: u8,
        dispersion: Dispersion,
    },
}

pub struct WatchLink<'a> {
    stream: Stream<'a>,
    control: &'a mut Control,
    proof: [u8; 4],
    arrived: Vec<(Datagram, Instant)>,
}

impl WatchLink<'_> {
    pub fn is_ipv6(&self) -> bool {
        self.stream.ipv6
    }

    pub fn send_probe(&mut self, number: u32, gap: Duration) {
        let gap_millis = gap.as_millis().try_into().unwrap_or(u8::MAX);
        self.stream.send(Datagram::Probe { number, gap_millis });
    }

    pub fn send_train(&mut self, train: Train) {
        self.stream.send_train(train);
    }

    pub fn request_train(&mut self, train: Train) {
        self.stream.send(Datagram::TrainRequest { train, proof: self.proof });
    }

    /// The bytes sent and received since the last call.
    pub fn take_bytes(&mut self) -> [u64; 2] {
        [&mut self.stream.sent_bytes, &mut self.stream.received_bytes].map(std::mem::take)
    }

    /// Waits for what arrives. An error means that the session is over.
    pub fn receive(
        &mut self,
        wait: Duration,
        on_arrival: &mut dyn FnMut(Arrival),
    ) -> Result<(), Error> {
        self.stream.receive(wait, &mut self.arrived);
        for (datagram, at) in self.arrived.drain(..) {
            match datagram {
                Datagram::Answer { number, count, arrived_micros, held_micros, quiet } => {
                    let at =
                        at.checked_sub(Duration::from_micros(held_micros.into())).unwrap_or(at);
                    let server_seconds = arrived_micros as f64 / 1e6;
                    on_arrival(Arrival::Answer { number, at, count, server_seconds, quiet });
                }
                Datagram::Beacon { last_number } => on_arrival(Arrival::Beacon { last_number }),
                Datagram::TrainReport { id, dispersion } => {
                    on_arrival(Arrival::Train { id, dispersion })
                }
                _ => {}
            }
        }
        self.control.poll("its answers").map(drop)
    }
}
