//! SCTP as a transport for iperf3's data streams.

mod listener;
mod stream;

pub(crate) use listener::SctpListener;
pub(crate) use stream::SctpStream;

use os::connect::ConnectError;
use session::{Error, ErrorCode};

/// The control connection shows that the server is there, so SCTP alone is being stopped.
pub(crate) fn explain(error: ConnectError) -> Error {
    match error {
        ConnectError::Refused { address } | ConnectError::TimedOut { address, .. } => Error::new(
            ErrorCode::StreamFailed,
            format!(
                "a data stream failed: TCP reaches {address} but SCTP does not; many firewalls and \
                 most NATs block it"
            ),
        ),
        error => error.into(),
    }
}
