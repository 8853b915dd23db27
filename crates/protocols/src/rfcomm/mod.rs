//! Tests over Bluetooth RFCOMM.
//!
//! A channel takes one connection between two devices. `channel` makes a control stream and a
//! data stream of it, over which the two goodputs hold their usual iperf3 session.

mod channel;
mod client;
mod server;

pub(crate) use channel::SharedChannel;
pub use client::{find, run_client, run_connected};
pub use server::{Listener, serve_connected};

use model::bluetooth::DeviceAddress;

/// The two devices of a connection, and its channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ends {
    pub local: DeviceAddress,
    pub remote: DeviceAddress,
    pub channel: u8,
}
