//! nuttcp sessions: its control lines and markers joined to the engine.

mod client;
mod control;
mod data_phase;
mod datagrams;
mod errors;
mod intervals;
mod jitter;
mod native;
mod ports;
mod relay;
mod result;
mod server;
mod streams;
mod summary;

pub use client::{ClientOptions, Detail, ServerGreeting};
pub use result::{datagram_loss, result_line};
pub use summary::{Summary, opening_lines};

use crate::{
    registry::Protocol,
    server::{ClaimKey, Connection, Context},
};
use engine::Cancel;
use model::{Request, Scheme, Transport};
use os::udp_port::Arrival;
use session::{Error, RunBuilder};
use std::{net::IpAddr, sync::Arc, time::Duration};
use wire::Opening;

pub(crate) struct Nuttcp;

fn data_from(transport: Transport, port: u16, from: IpAddr) -> ClaimKey {
    ClaimKey::Source { scheme: Scheme::Nuttcp, transport, port, from }
}

impl Protocol for Nuttcp {
    fn scheme(&self) -> Scheme {
        Scheme::Nuttcp
    }

    fn run_client(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        native::run_client(request, builder, cancel)
    }

    /// A client that will only receive says nothing. Every other client speaks at once.
    fn accept(&self, context: &Arc<Context>, connection: &Connection) -> bool {
        let key = ClaimKey::Silent { port: connection.local.port(), from: connection.remote.ip() };
        let is_silent = || {
            let wait = (2 * crate::round_trip(&connection.socket)).max(Duration::from_millis(20));
            matches!(os::wait::readable(&connection.socket, wait), Ok(false))
        };
        context.is_claimed(&key) && is_silent() && context.deliver(&key, connection)
    }

    fn serve(
        &self,
        context: &Arc<Context>,
        connection: Connection,
        opening: Opening,
    ) -> Option<Connection> {
        match opening {
            Opening::NuttcpControl if context.config.serves(self.scheme()) => {
                server::serve_tcp(context, &connection);
                None
            }
            // With -s, nuttcp sends whatever it reads.
            Opening::NuttcpData | Opening::Unknown => {
                let key =
                    data_from(Transport::Tcp, connection.local.port(), connection.remote.ip());
                (!context.deliver(&key, &connection)).then_some(connection)
            }
            _ => Some(connection),
        }
    }

    fn claim_for(&self, arrival: &Arrival, port: u16) -> Option<ClaimKey> {
        wire::nuttcp::is_datagram_start(&arrival.data)
            .then(|| data_from(Transport::Udp, port, arrival.from.ip()))
    }
}
