//! What a protocol must offer, and finding one by its scheme.

use crate::{
    PROTOCOLS, advice,
    server::{
        ClaimKey, Config, Connection, Context, DatagramService, ListenError, Listener, Listening,
    },
};
use engine::Cancel;
use model::{Directions, Request, Scheme, Target};
use os::udp_port::Arrival;
use session::{Error, RunBuilder};
use std::sync::Arc;
use wire::Opening;

/// Runs the client's side of a test. A drop-in has its own, with what its flags add to a plan.
pub trait Client {
    /// Whether one run can go up and then down, or needs to be given each direction in turn.
    fn takes_both_directions(&self) -> bool {
        false
    }

    /// What was measured before an error is in `builder`.
    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error>;
}

/// One protocol, in both roles. Each method but the first has a default that does nothing.
pub(crate) trait Protocol: Sync {
    fn scheme(&self) -> Scheme;

    /// The target that the request's stands for, if that has to be searched for.
    fn locate(&self, _request: &Request, _cancel: &Cancel) -> Result<Option<Target>, Error> {
        Ok(None)
    }

    /// For one direction, or duplex.
    fn run_client(&self, _: &Request, _: &mut RunBuilder, _: &Cancel) -> Result<(), Error> {
        Err(not_a_test_server(self.scheme()))
    }

    /// Opens what the server listens on apart from its `ports`.
    fn listen(
        &self,
        _: &Config,
        _ports: &[Listening],
    ) -> Result<Vec<Box<dyn Listener>>, ListenError> {
        Ok(Vec::new())
    }

    /// Serves a TCP connection without reading from it first. Returns whether it did.
    fn accept(&self, _context: &Arc<Context>, _connection: &Connection) -> bool {
        false
    }

    /// Serves a TCP connection whose first bytes show `opening`, or else gives it back.
    fn serve(&self, _: &Arc<Context>, connection: Connection, _: Opening) -> Option<Connection> {
        Some(connection)
    }

    /// The claim that a datagram from a new source belongs to, if it opens a stream.
    fn claim_for(&self, _arrival: &Arrival, _port: u16) -> Option<ClaimKey> {
        None
    }

    /// What takes the datagrams that open no claimed stream, on one port.
    fn datagram_service(&self) -> Option<Box<dyn DatagramService>> {
        None
    }

    /// What tells a client "no" without any conversation.
    fn rejection(&self) -> &'static [u8] {
        &[]
    }
}

pub(crate) fn find(scheme: Scheme) -> Option<&'static dyn Protocol> {
    PROTOCOLS.iter().copied().find(|protocol| protocol.scheme() == scheme)
}

fn not_a_test_server(scheme: Scheme) -> Error {
    Error::unsupported(format!("{}:// is not a test server", scheme.name()))
}

/// The target that the request's stands for, if that has to be searched for.
pub fn locate(request: &Request, cancel: &Cancel) -> Result<Option<Target>, Error> {
    find(request.target.scheme).map_or(Ok(None), |protocol| protocol.locate(request, cancel))
}

/// The client for a plan as it stands, against any kind of test server.
pub struct NativeClient;

impl Client for NativeClient {
    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        debug_assert_ne!(request.plan.direction, Directions::Both);
        if let Some(from) = &request.plan.from {
            let server = Request::new(from.clone(), request.plan.clone());
            return crate::iperf3::relay::ask(&server, request, builder, cancel).map_err(|error| {
                advice::add(error, &server, cancel).map(|cause| format!("--from: {cause}"))
            });
        }
        let scheme = request.target.scheme;
        let protocol = find(scheme).ok_or_else(|| not_a_test_server(scheme))?;
        let result = protocol.run_client(request, builder, cancel);
        result.map_err(|error| advice::add(error, request, cancel))
    }
}
