//! iperf3 sessions, with goodput's extension wherever the other end has it.

mod client;
mod control;
mod datagrams;
mod dial;
mod drain;
mod error;
mod health;
mod intervals;
mod nudge;
mod probe;
pub(crate) mod relay;
mod report;
mod sctp;
mod server;
mod streams;
mod terms;
mod traffic;

pub(crate) use client::run_client_on_channel;
pub use client::{ClientOptions, run_client};
pub use error::Error;
pub(crate) use server::{serve, serve_on_channel};
pub use wire::iperf3::{Extras, ServerOutput};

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
