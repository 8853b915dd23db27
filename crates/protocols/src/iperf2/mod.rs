//! iperf2 clients and servers, multicast included.
//!
//! The protocol has no control connection. A test is the streams that arrive together with the
//! same header, and it ends when they do.

mod bounceback;
mod client;
mod client_header;
mod connect;
mod connect_only;
mod counts;
mod data_phase;
mod datagrams;
mod detail;
mod direction;
mod download;
mod errors;
mod frames;
mod instrumented_tcp;
mod listeners;
mod stream_matching;
mod udp_demux;

mod peek;
mod scheduled_start;
mod server;
mod session;
mod stream_stats;

pub use bounceback::Bounceback;
pub use client_header::default_datagram_bytes;
pub use connect::{Retries, Spread};
pub use connect_only::time_connects;
pub use detail::{Burst, Delays, Detail, ExtraCounts, Row, StreamInfo, Timed, sum_of};
pub use stream_stats::Instruments;

use crate::{
    Client,
    registry::Protocol,
    server::{Config, Connection, Context, DatagramService, ListenError, Listener, Listening},
};
use ::session::{Error, RunBuilder};
use engine::Cancel;
use model::{Request, Scheme};
use std::{sync::Arc, time::SystemTime};
use wire::Opening;
use wire::iperf2::{Frames, Mode};

/// What iperf's own command line can ask for beyond a plan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Extras {
    /// `None` picks whichever modes measure the plan's directions best.
    pub mode: Option<Mode>,
    /// For a connect-back.
    pub listen_port: Option<u16>,
    pub headerless: bool,
    pub ask_version: bool,
    pub no_report: bool,
    pub trip_times: bool,
    pub bounceback: Option<Bounceback>,
    pub frames: Option<Frames>,
    pub start: Option<Start>,
    pub retries: Retries,
    pub spread: Spread,
    /// Of unicast packets.
    pub ttl: Option<u8>,
    /// The most that a sending socket may hold unsent.
    pub unsent_limit_bytes: Option<u32>,
    pub instruments: Instruments,
}

/// When the data is to begin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    At(SystemTime),
    /// After connecting.
    After(std::time::Duration),
}

pub(crate) struct Iperf2;

impl Protocol for Iperf2 {
    fn scheme(&self) -> Scheme {
        Scheme::Iperf2
    }

    fn run_client(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        Extras::default().run(request, builder, cancel)
    }

    fn listen(
        &self,
        config: &Config,
        ports: &[Listening],
    ) -> Result<Vec<Box<dyn Listener>>, ListenError> {
        let own = ports.iter().find(|at| at.scheme == self.scheme());
        let port = own.map_or(config.group_port, |at| at.address.port());
        config.groups.iter().map(|membership| listeners::join(membership, port)).collect()
    }

    fn serve(
        &self,
        context: &Arc<Context>,
        connection: Connection,
        opening: Opening,
    ) -> Option<Connection> {
        let is_ours = match opening {
            Opening::Iperf2 => context.config.serves(self.scheme()),

            // On its own port, anything else may be data without a header.
            _ => connection.port_scheme == self.scheme() && opening.may_be_payload(),
        };
        if !is_ours {
            return Some(connection);
        }
        listeners::serve_tcp(context, connection);
        None
    }

    fn datagram_service(&self) -> Option<Box<dyn DatagramService>> {
        Some(Box::<listeners::UdpService>::default())
    }
}
