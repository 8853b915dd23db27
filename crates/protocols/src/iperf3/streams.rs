//! A test's data streams as the engine takes them, whatever carries them.

use crate::sctp::SctpStream;
use engine::ByteStream;
use model::{Plan, Role, Transport, Workload};
use os::Socket;
use session::Error;
use std::sync::Arc;

/// How many the client opens before the start.
pub(super) fn sockets_to_open(plan: &Plan) -> usize {
    if plan.workload == Workload::Crr {
        0
    } else {
        plan.streams as usize * plan.direction.each().len()
    }
}

/// Control and data that share one connection, which needs no cookie.
#[derive(Clone)]
pub(crate) struct Multiplexed {
    pub control: Arc<dyn ByteStream>,
    pub data: Arc<dyn ByteStream>,
}

#[derive(Clone)]
pub(super) enum Stream {
    Bytes(Arc<dyn ByteStream>),
    Datagrams(Arc<Socket>),
}

impl Stream {
    /// One for each of `sockets`, which are of the plan's transport.
    pub fn on_sockets(
        sockets: &[Arc<Socket>],
        plan: &Plan,
        role: Role,
    ) -> Result<Vec<Self>, Error> {
        let stream = |socket: &Arc<Socket>| match plan.transport {
            Transport::Udp => Ok(Self::Datagrams(socket.clone())),
            Transport::Sctp => {
                Ok(Self::Bytes(Arc::new(SctpStream::new(socket.clone(), plan, role)?)))
            }
            _ => Ok(Self::Bytes(socket.clone())),
        };
        sockets.iter().map(stream).collect()
    }

    /// One for each direction. The data stream carries both.
    pub fn on_connection(connection: &Multiplexed, plan: &Plan) -> Vec<Self> {
        vec![Self::Bytes(connection.data.clone()); plan.direction.each().len()]
    }

    pub fn bytes(&self) -> Option<&Arc<dyn ByteStream>> {
        match self {
            Self::Bytes(stream) => Some(stream),
            Self::Datagrams(_) => None,
        }
    }

    pub fn congestion(&self) -> Option<String> {
        self.bytes()?.tcp_socket().and_then(os::options::congestion)
    }
}
