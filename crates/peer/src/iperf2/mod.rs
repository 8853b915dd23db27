//! iperf2 sessions.

use crate::{
    Record,
    server::{Connection, Context},
};
use engine::Cancel;
use model::Request;
use std::sync::Arc;

/// What only this protocol has to say about a test.
#[derive(Debug)]
pub enum Detail {}

/// Runs a test with one direction, or duplex.
pub fn run_client(_: &Request, _: &mut Record, _: &Cancel) -> Result<(), &'static str> {
    Err("iperf2 is not built yet")
}

pub(crate) fn serve_tcp(_: &Arc<Context>, _: Connection) {}

/// One for each UDP port of the server. It runs on the listener's thread and must not block.
#[derive(Default)]
pub(crate) struct UdpService {}

impl UdpService {
    pub(crate) fn arrival(
        &mut self,
        _: &Arc<Context>,
        _: &Arc<os::udp_port::UdpPort>,
        _: os::udp_port::Arrival,
    ) {
    }
}
