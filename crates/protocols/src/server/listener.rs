//! What a server listens on.

use super::Context;
use model::{Scheme, Target};
use os::multicast::Membership;
use std::{io, net::SocketAddr, sync::Arc};

/// A port that the server answers on, with TCP and UDP.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listening {
    pub scheme: Scheme,
    pub address: SocketAddr,
}

/// Anything else that tests arrive at, such as a multicast group. Opening it starts no thread.
pub trait Listener: Send {
    /// What a client would name to reach it, each with a description for the operator.
    fn endpoints(&self) -> Vec<(Target, String)> {
        Vec::new()
    }

    /// What keeps clients from it, for the operator.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Serves on a thread of the context's, until the server stops.
    fn serve(self: Box<Self>, context: &Arc<Context>) -> io::Result<()>;
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("cannot listen for {} on {transport} port {port}: {}", scheme.name(), os::describe(source))]
    Port { scheme: Scheme, port: u16, transport: &'static str, source: io::Error },
    #[error("cannot join {membership}: {}", os::describe(source))]
    Group { membership: Membership, source: io::Error },
    #[error("{0}")]
    Other(String),
}
