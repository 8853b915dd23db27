//! Why a nuttcp test did not run to its end.

use crate::server::Refusal;
use model::units::format_time;
use os::{connect::ConnectError, options::OptionError};
use std::{io, time::Duration};
use wire::nuttcp::ControlError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    Option(#[from] OptionError),
    #[error("{0}")]
    Io(String),
    #[error(transparent)]
    Limit(#[from] Refusal),
    /// A setting that this protocol cannot honour.
    #[error("{0}")]
    Refused(String),
    #[error("gave up after waiting {} for {what}", format_time(waited.as_secs_f64()))]
    Silent { what: &'static str, waited: Duration },
    #[error("the {peer} closed the control connection before {what}")]
    Closed { peer: &'static str, what: &'static str },
    #[error("the {peer} reported: {error}")]
    Reported { peer: &'static str, error: String },
    #[error("data port {port}: {reason}; choose another with --data-port (nuttcp's -p)")]
    DataPort { port: u16, reason: String },
    #[error(
        "no data connection arrived on port {0}; a firewall or NAT may block it (nuttcp's -F \
         connects the other way)"
    )]
    NoConnection(u16),
    #[error(
        "no datagram arrived on UDP port {0}; a firewall or NAT may block it. Open the port, or \
         choose another with --data-port (nuttcp's -p)"
    )]
    NoDatagrams(u16),
    #[error("no data moved for {}; the path or the far end has stopped", format_time(.0.as_secs_f64()))]
    Stalled(Duration),
    #[error("{0}")]
    NoServer(String),
    #[error("interrupted")]
    Interrupted,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(os::describe(&error))
    }
}

impl Failure {
    /// Whether another data port might work. nuttcp gives the system's words for it.
    pub fn is_port_in_use(&self) -> bool {
        self.to_string().contains("already in use")
    }
}
