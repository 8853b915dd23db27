//! iperf3 sessions, with goodput's extension wherever the other end has it.

mod client;
mod connect;
mod control;
mod data_phase;
mod datagrams;
mod errors;
mod intervals;
mod negotiated;
mod probe;
mod receiver_count;
pub(crate) mod relay;
mod report;
mod server;
mod streams;
mod transactions;
pub mod watch;

pub(crate) use client::run_on_connection;
pub use client::{ClientOptions, greet};
pub(crate) use server::serve_on_connection;
pub(crate) use streams::Multiplexed;
pub use wire::iperf3::{Extras, ServerOutput};

use crate::{
    Client,
    registry::Protocol,
    server::{ClaimKey, Connection, Context},
};
use engine::Cancel;
use model::{Request, Scheme, Transport};
use os::udp_port::Arrival;
use session::{Error, RunBuilder};
use std::{io::Read, sync::Arc};
use wire::{
    Opening,
    iperf3::{Cookie, State, datagram::HELLO, extension::StreamHello},
};

pub(crate) struct Iperf3;

impl Protocol for Iperf3 {
    fn scheme(&self) -> Scheme {
        Scheme::Iperf3
    }

    fn run_client(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        ClientOptions::default().run(request, builder, cancel)
    }

    fn serve(
        &self,
        context: &Arc<Context>,
        connection: Connection,
        opening: Opening,
    ) -> Option<Connection> {
        let (Opening::Iperf3(cookie), true) = (opening, context.config.serves(self.scheme()))
        else {
            return Some(connection);
        };
        let consumed = (&*connection.socket).read_exact(&mut [0; Cookie::BYTES]).is_ok();
        if consumed && !context.deliver(&ClaimKey::Cookie(cookie), &connection) {
            server::serve(context, &connection, cookie);
        }
        None
    }

    fn claim_for(&self, arrival: &Arrival, port: u16) -> Option<ClaimKey> {
        let from = arrival.from.ip();
        let named = StreamHello::parse(&arrival.data).map(|hello| ClaimKey::Token(hello.token));
        let plain =
            ClaimKey::Source { scheme: self.scheme(), transport: Transport::Udp, port, from };
        named.or((arrival.data.len() == HELLO.len()).then_some(plain))
    }

    fn rejection(&self) -> &'static [u8] {
        &[State::AccessDenied as u8]
    }
}

/// What only this protocol has to say about a test.
#[derive(Debug, Clone, PartialEq)]
pub enum Detail {
    /// Once the parameters are agreed, before the streams open.
    Agreed {
        cookie: String,
        control_mss_bytes: Option<u32>,
        extras: Extras,
    },
    /// Once the data has stopped: each end's congestion control, also where it only received.
    Congestion {
        local: Option<String>,
        remote: Option<String>,
    },
    ServerOutput(ServerOutput),
}
