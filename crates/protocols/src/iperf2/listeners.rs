//! Where the server's TCP connections, UDP datagrams and multicast groups become streams.

use super::{
    peek::{self, Peeked},
    server,
    stream_matching::{self, ArrivingStreams, Incoming, Kind},
    udp_demux::{Inbound, UdpDemux},
};
use crate::server::{Connection, Context, DatagramService, ListenError, Listener};
use engine::Cancel;
use os::{
    multicast::{GroupPort, Membership},
    udp_port::{Arrival, UdpPort},
};
use std::{io, sync::Arc};
use wire::iperf2::{Header, Mode, TcpOpening};

pub(crate) fn serve_tcp(context: &Arc<Context>, connection: Connection) {
    // The stream must be its only owner: closing it is what tells the client that all was read.
    let Connection { socket, local, remote, .. } = connection;
    let (wait, cancel) = (context.config.local.timeout, &context.cancel);
    let (header, kind) = match peek::opening(&socket, wait, cancel) {
        Ok(Peeked::Decoded(TcpOpening::Header { header, bytes, acked })) => {
            (header, Kind::Tcp { header_bytes: bytes as u64, acked })
        }
        Ok(Peeked::Decoded(TcpOpening::Bounceback)) => match peek::bounce(&socket, wait, cancel) {
            Ok(Peeked::Decoded(first)) => {
                let length_bytes = Some(first.bytes.max(first.reply_bytes.unwrap_or(0)));
                (
                    Header { length_bytes, tos: first.tos, ..Header::default() },
                    Kind::Bounceback(first),
                )
            }
            _ => return,
        },
        Ok(Peeked::Decoded(_)) => (Header::default(), Kind::Tcp { header_bytes: 0, acked: false }),
        Ok(Peeked::Closed | Peeked::Nothing) | Err(_) => return,
    };
    context.adopt(remote);
    if let Some(arriving) =
        stream_matching::join(context, Incoming { socket, local, remote, header, kind })
    {
        server::serve(context, arriving);
    }
}

/// One for each UDP port of the server.
#[derive(Default)]
pub(crate) struct UdpService(UdpDemux);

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
            let (context, mut demux, mut buffer) = (&own, UdpDemux::default(), vec![0; 65_536]);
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
                let dry = demux.drain(|| port.receive(&mut buffer), allowed, dedicate);
                demux.take(dry).into_iter().for_each(|inbound| begin(context, inbound));
            }
        })
    }
}

fn begin(context: &Arc<Context>, inbound: Inbound) {
    let Inbound { socket, from: remote, to: local, opening, early, report_sender } = inbound;
    let mut header = opening.header.unwrap_or_default();
    // Every member of a group would answer, so none ever does.
    if local.ip().is_multicast() {
        (header.mode, header.no_report) = (Mode::Upload, true);
    }
    let kind = Kind::Udp { early, report_sender };
    let incoming = Incoming { socket, local, remote, header, kind };
    let serve = |arriving: ArrivingStreams| {
        let own = context.clone();
        context.spawn(move || server::serve(&own, arriving))
    };
    if let Some(Err(error)) = stream_matching::join(context, incoming).map(serve) {
        context.refused(remote, format_args!("cannot start a thread: {}", os::describe(&error)));
    }
}
