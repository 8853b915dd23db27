//! Opens the data streams, or waits for the far end to open them.

use super::{
    control::Control,
    data_from,
    datagrams::mark,
    errors,
    ports::{ArrivedStream, Reservation},
};
use crate::server::{Claim, ClaimKey, Context};
use engine::Cancel;
use model::{Direction, Plan, Role};
use os::{
    Socket,
    connect::{ConnectError, Dialer},
    options::SocketOptions,
};
use session::{Error, ErrorCode, Refusal};
use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{Marker, Params, STREAM_START, opens_datagram_stream};

const RETRY_PAUSE: Duration = Duration::from_millis(5);
/// What nuttcp allows between its first marker and its second.
const WAKE_TIME: Duration = Duration::from_millis(250);

fn at_port(mut address: SocketAddr, port: u16) -> SocketAddr {
    address.set_port(port);
    address
}

/// Connects the streams in order, and says how long the first connection took.
pub fn open(
    control: &mut Control,
    params: &Params,
    plan: &Plan,
    cancel: &Cancel,
) -> Result<(Vec<Arc<Socket>>, Duration), Error> {
    let (mut sockets, mut first_took) = (Vec::new(), None);
    let deadline = Instant::now() + control.timeout;
    for (index, port) in params.ports().enumerate() {
        // The far end knows this end by the address of its control connection.
        let bind = plan.bind.clone().or(Some(control.local.ip().to_string()));
        let has_zone = matches!(control.local, SocketAddr::V6(local) if local.scope_id() != 0);
        let dialer = Dialer { bind: bind.filter(|_| !has_zone), ..Dialer::for_stream(plan, index) };
        let deadline = deadline.max(Instant::now() + control.timeout / 2);
        let socket = loop {
            let began = Instant::now();
            match dialer.connect(at_port(control.remote, port), &|| cancel.is_cancelled()) {
                Ok(socket) => {
                    first_took.get_or_insert(began.elapsed());
                    break socket;
                }
                // nuttcp listens only after it has answered, and on one port after another.
                Err(ConnectError::Refused { .. }) if began < deadline => {
                    control.pause(RETRY_PAUSE, cancel)?
                }
                Err(error @ (ConnectError::Refused { .. } | ConnectError::TimedOut { .. })) => {
                    return Err(errors::data_port(port, error.into()));
                }
                Err(error) => return Err(error.into()),
            }
        };
        sockets.push(Arc::new(socket));
    }
    while params.udp && !wake(control, &sockets, cancel)? {
        if Instant::now() >= deadline {
            return Err(errors::data_port(
                params.port,
                Error::new(ErrorCode::Refused, "the far end refuses datagrams there"),
            ));
        }
    }
    Ok((sockets, first_took.unwrap_or_default()))
}

/// Returns false if a port is not open yet.
fn wake(control: &mut Control, sockets: &[Arc<Socket>], cancel: &Cancel) -> Result<bool, Error> {
    mark(sockets, Marker::Wake);
    control.pause(WAKE_TIME, cancel)?;
    Ok(sockets.iter().all(|socket| matches!(socket.take_error(), Ok(None))))
}

/// A server must wait a while before it takes a silent connection on a shared port for nuttcp's,
/// and the download's clock would run meanwhile. So goodput speaks first, to another goodput.
pub fn identify_stream(control: &Control, params: &Params, mut socket: &Socket) -> io::Result<()> {
    match control.role {
        _ if !(control.peer_is_goodput
            && params.flipped
            && params.direction == Direction::Down) =>
        {
            Ok(())
        }
        Role::Client => socket.write_all(STREAM_START),
        Role::Server => {
            socket.set_read_timeout(Some(control.timeout))?;
            socket.read_exact(&mut [0; STREAM_START.len()])
        }
    }
}

/// Clients on one host choose the same ports. The last to bind a UDP port gets every test's
/// datagrams, and the last to bind a TCP port fails. So they take turns: nuttcp binds only once its
/// test is accepted.
pub fn claim_destinations(
    context: &Context,
    client: SocketAddr,
    params: &Params,
    keep_waiting: &mut dyn FnMut() -> bool,
) -> Result<Vec<Claim>, Refusal> {
    let client_listens = params.opener() == Role::Server;
    let ports = params.ports().filter(|_| client_listens && params.third_party.is_none());
    let transport = params.plan().transport;
    let keys = ports.map(|port| ClaimKey::Destination(transport, at_port(client, port)));
    keys.map(|key| context.claim_when_free(key, keep_waiting)).collect()
}

/// The ports on which the far end's streams will arrive.
pub struct DataListeners {
    listeners: Vec<DataListener>,
    options: SocketOptions,
    udp: bool,
}

struct DataListener {
    port: u16,
    kind: PortKind,
    arrived: bool,
}

enum PortKind {
    /// A port that was opened for nuttcp's data.
    Opened(Reservation),
    /// One of the server's own ports, such as iperf2's.
    Shared(Option<Claim>),
}

impl PortKind {
    fn take(&mut self, wait: Duration, udp: bool) -> io::Result<Option<ArrivedStream>> {
        let claim = match self {
            Self::Opened(reservation) => return reservation.take(wait),
            Self::Shared(claim) => claim,
        };
        let delivery = claim.as_ref().and_then(|claim| claim.next(wait));
        let delivery = delivery.filter(|delivery| !udp || opens_datagram_stream(&delivery.first));
        Ok(delivery.map(|delivery| {
            *claim = None;
            ArrivedStream {
                socket: delivery.socket,
                earlier: Vec::from_iter(udp.then_some(delivery.first)),
            }
        }))
    }
}

impl DataListeners {
    /// Call it before the far end learns that the test is on.
    pub fn reserve(
        server: Option<&Context>,
        control: &mut Control,
        params: &Params,
        plan: &Plan,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let options = match server {
            Some(_) => SocketOptions::for_serving(plan),
            None => SocketOptions::for_data(plan),
        };
        let (udp, from) = (params.udp, control.remote.ip());
        let deadline = Instant::now() + control.timeout;
        let mut listeners = Vec::new();
        for port in params.ports() {
            let busy = || {
                errors::data_port(
                    port,
                    Error::new(ErrorCode::PortInUse, "already in use by another test"),
                )
            };
            let listens =
                |server: &&Context| server.listening.iter().any(|at| at.address.port() == port);
            let kind = match server.filter(listens) {
                Some(server) => {
                    let key = match !udp && params.flipped && !control.peer_is_goodput {
                        true => ClaimKey::Silent { port, from },
                        false => data_from(plan.transport, port, from),
                    };
                    PortKind::Shared(Some(server.claim(key).ok_or_else(busy)?))
                }
                None => loop {
                    let key = (at_port(control.local, port), plan.transport);
                    match Reservation::new(key, from, &options) {
                        Ok(Some(reservation)) => break PortKind::Opened(reservation),
                        Ok(None) if Instant::now() < deadline => {
                            control.pause(RETRY_PAUSE, cancel)?
                        }
                        Ok(None) => return Err(busy()),
                        Err(error) => return Err(errors::data_port(port, error.into())),
                    }
                },
            };
            listeners.push(DataListener { port, kind, arrived: false });
        }
        Ok(Self { listeners, options, udp })
    }

    /// The first port on which nothing has arrived yet.
    pub fn awaited(&self) -> Option<u16> {
        self.listeners.iter().find(|listener| !listener.arrived).map(|listener| listener.port)
    }

    /// The streams that have arrived since the last call, each with its index.
    pub fn arrivals(&mut self, mut wait: Duration) -> Result<Vec<(usize, ArrivedStream)>, Error> {
        let mut arrivals = Vec::new();
        for (index, listener) in
            self.listeners.iter_mut().enumerate().filter(|(_, listener)| !listener.arrived)
        {
            if let Some(entry) = listener.kind.take(std::mem::take(&mut wait), self.udp)? {
                self.options.apply(&entry.socket)?;
                listener.arrived = true;
                arrivals.push((index, entry));
            }
        }
        Ok(arrivals)
    }

    /// Waits for all TCP streams, or for the first UDP stream: nuttcp announces only that one.
    pub fn wait(
        &mut self,
        control: &mut Control,
        cancel: &Cancel,
    ) -> Result<Vec<(usize, ArrivedStream)>, Error> {
        let (udp, mut arrivals) = (self.udp, Vec::new());
        let mut deadline = Instant::now() + control.timeout;
        while let Some(port) = self.awaited().filter(|_| !udp || arrivals.is_empty()) {
            // nuttcp closes without a word when it cannot connect.
            let gave_up = control.closed || Instant::now() >= deadline;
            let new = self.arrivals(RETRY_PAUSE)?;
            if !new.is_empty() {
                deadline = Instant::now() + control.timeout;
                arrivals.extend(new);
            } else if control.report.error.is_some() {
                return Err(control.failure("the data began"));
            } else if cancel.is_cancelled() {
                return Err(Error::interrupted());
            } else if gave_up {
                return Err(if udp {
                    errors::no_datagrams(port)
                } else {
                    errors::no_connection(port)
                });
            }
            control.listen(Duration::ZERO)?;
        }
        arrivals.sort_by_key(|(index, _)| *index);
        Ok(arrivals)
    }
}
