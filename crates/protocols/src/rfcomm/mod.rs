//! Tests over Bluetooth RFCOMM.
//!
//! A channel takes one connection between two devices. `channel` makes a control stream and a
//! data stream of it, over which the two goodputs hold their usual iperf3 session.

mod channel;
mod client;
mod server;

pub use client::run_connected;
pub use server::serve_connected;

use crate::{
    registry::Protocol,
    server::{Config, ListenError, Listener, Listening},
};
use engine::Cancel;
use model::{Request, Scheme, Target, bluetooth::DeviceAddress};
use session::{Error, RunBuilder};

pub(crate) struct Rfcomm;

impl Protocol for Rfcomm {
    fn scheme(&self) -> Scheme {
        Scheme::Rfcomm
    }

    fn locate(&self, request: &Request, cancel: &Cancel) -> Result<Option<Target>, Error> {
        request.target.needs_discovery().then(|| client::discover(request, cancel)).transpose()
    }

    fn run_client(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        client::run(request, builder, cancel)
    }

    fn listen(
        &self,
        config: &Config,
        _: &[Listening],
    ) -> Result<Vec<Box<dyn Listener>>, ListenError> {
        let channels = config.ports.iter().filter(|(scheme, _)| *scheme == self.scheme());
        channels.map(|(_, channel)| server::listen(*channel)).collect()
    }
}

/// The two devices of a connection, and its channel. A watcher is told them as a detail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ends {
    pub local: DeviceAddress,
    pub remote: DeviceAddress,
    pub channel: u8,
}
