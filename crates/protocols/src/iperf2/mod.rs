//! iperf2 clients and servers, multicast included.
//!
//! The protocol has no control connection. A test is the streams that arrive together with the
//! same header, and it ends when they do.

mod asking;
mod bounce;
mod client;
mod counts;
mod datagrams;
mod detail;
mod dial;
mod download;
mod fault;
mod gathering;
mod half;
mod intake;
mod listeners;
mod parting;
mod peek;
mod serving;
mod session;
mod tap;

pub use asking::default_datagram_bytes;
pub use bounce::Bounceback;
pub use client::{run_client, run_client_with};
pub use detail::{Detail, Row, StreamInfo, Tally, sum_of};
pub use fault::Fault;
pub use listeners::receive_group;
pub(crate) use listeners::{UdpService, serve_tcp};
use wire::iperf2::Mode;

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
    /// Fill in each row's [`Tally`], at some cost in speed.
    pub detailed: bool,
}
