//! Where the server's TCP connections, UDP datagrams and multicast groups become streams.

use super::{
    gathering::{self, Gathering, Incoming, Kind},
    intake::{Inbound, Intake},
    peek::{self, Heard},
    serving,
};
use crate::server::{Connection, Context, DatagramService, ListenError, Listener};
use engine::Cancel;
use os::{
    multicast::{GroupPort, Membership},
    udp_port::{Arrival, UdpPort},
};
use std::{io, sync::Arc};
use wire::iperf2::{Header, Mode, TcpOpening};

pub(crate) fn serve_tcp(context: &Arc<Context>, connection: &Connection) {
    let (socket, local, remote) = (connection.socket.clone(), connection.local, connection.remote);
    let (wait, cancel) = (context.config.local.timeout, &context.cancel);
    let (header, kind) = match peek::opening(&socket, wait, cancel) {
        Ok(Heard::It(TcpOpening::Header { header, bytes, acked })) => {
            (header, Kind::Tcp { header_bytes: bytes as u64, acked })
        }
        Ok(Heard::It(TcpOpening::Bounceback)) => match peek::bounce(&socket, wait, cancel) {
            Ok(Heard::It(first)) => {
                let length_bytes = Some(first.bytes.max(first.reply_bytes.unwrap_or(0)));
                (
                    Header { length_bytes, tos: first.tos, ..Header::default() },
                    Kind::Bounceback(first),
                )
            }
            _ => return,
        },
        Ok(Heard::It(_)) => (Header::default(), Kind::Tcp { header_bytes: 0, acked: false }),
        Ok(Heard::Closed | Heard::Nothing) | Err(_) => return,
    };
    context.adopt(remote);
    if let Some(gathering) =
        gathering::join(context, Incoming { socket, local, remote, header, kind })
    {
        serving::serve(context, gathering);
    }
}

/// One for each UDP port of the server.
#[derive(Default)]
pub(crate) struct UdpService(Intake);

impl DatagramService for UdpService {
    fn arrival(&mut self, context: &Context, port: &UdpPort, arrival: Arrival) {
        // A port on all addresses also hears the groups that anything on this host has joined.
        let (from, to_group) = (arrival.from, arrival.to.ip().is_multicast());
        if !to_group && let Err(error) = self.0.sort(arrival, &|first| port.dedicate(first)) {
            context
                .refused(from, format_args!("cannot open a UDP socket: {}", os::describe(&error)));
        }
    }

    fn begin_tests(&mut self, context: &Arc<Context>, port_is_dry: bool) {
        self.0.take(port_is_dry).into_iter().for_each(|inbound| begin(context, inbound));
    }
}

pub(super) fn join(membership: &Membership, port: u16) -> Result<Box<dyn Listener>, ListenError> {
    let failed = |source| ListenError::Group { membership: membership.clone(), source };
    Ok(Box::new(GroupPort::join(membership, port).map_err(failed)?))
}

/// Makes a test of each sender to the group.
impl Listener for GroupPort {
    fn serve(self: Box<Self>, context: &Arc<Context>) -> io::Result<()> {
        let (own, port) = (context.clone(), *self);
        context.spawn(move || {
            let (context, mut intake, mut buffer) = (&own, Intake::default(), vec![0; 65_536]);
            let dedicate = |first: &Arrival| {
                port.dedicate(first.from).inspect_err(|error| {
                    context.refused(
                        first.from,
                        format_args!("cannot open a socket for it: {}", os::describe(error)),
                    );
                })
            };
            while !context.cancel.is_cancelled() {
                if os::wait::readable(port.socket(), Cancel::CHECK_EVERY).is_err() {
                    context.cancel.sleep(Cancel::CHECK_EVERY);
                }
                let allowed = |from: std::net::SocketAddr| context.config.limits.allows(from.ip());
                let dry = intake.drain(|| port.receive(&mut buffer), allowed, dedicate);
                intake.take(dry).into_iter().for_each(|inbound| begin(context, inbound));
            }
        })
    }
}

fn begin(context: &Arc<Context>, inbound: Inbound) {
    let Inbound { socket, from: remote, to: local, opening, lead, answer } = inbound;
    let mut header = opening.header.unwrap_or_default();
    // Every member of a group would answer, so none ever does.
    if local.ip().is_multicast() {
        (header.mode, header.no_report) = (Mode::Upload, true);
    }
    let kind = Kind::Udp { lead, answer };
    let incoming = Incoming { socket, local, remote, header, kind };
    let serve = |gathering: Gathering| {
        let own = context.clone();
        context.spawn(move || serving::serve(&own, gathering))
    };
    if let Some(Err(error)) = gathering::join(context, incoming).map(serve) {
        context.refused(remote, format_args!("cannot start a thread: {}", os::describe(&error)));
    }
}
