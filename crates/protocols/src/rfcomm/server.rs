//! Listening on a channel, beside a server's ports or in their place.

use super::{Ends, SharedChannel};
use crate::{iperf3, server::Context};
use os::{
    Socket,
    bluetooth::{self, Adapter, BluetoothError},
};
use std::{io, sync::Arc, time::Duration};

pub struct Listener {
    socket: Socket,
    pub channel: u8,
    /// Those that were on at the start. Never empty.
    pub adapters: Vec<Adapter>,
}

impl Listener {
    /// Starts no thread, so a daemon may fork next.
    pub fn bind(channel: u8) -> Result<Self, BluetoothError> {
        if cfg!(router) {
            return Err(BluetoothError::LeftOut);
        }
        // Linux lets a socket listen without any adapter.
        let adapters = bluetooth::adapters(None)?;
        Ok(Self { socket: bluetooth::listen(channel)?, channel, adapters })
    }

    /// What keeps clients from an adapter, for the operator.
    pub fn obstacles(&self) -> impl Iterator<Item = String> {
        self.adapters.iter().filter_map(|adapter| {
            let effect = match (adapter.connectable, adapter.discoverable) {
                (Some(false), _) => "takes no connections",
                (_, Some(false)) => "is hidden, so clients need its whole address",
                _ => return None,
            };
            let name = &adapter.name;
            Some(format!(
                "the adapter {name} {effect}; 'bluetoothctl discoverable on' changes that"
            ))
        })
    }

    /// Serves the channel until the server stops.
    pub fn serve(self, context: &Arc<Context>) -> io::Result<()> {
        const WAKE_EVERY: Duration = Duration::from_millis(100);
        // Unreachable, but only this keeps the code out of the file.
        if cfg!(router) {
            return Err(io::Error::other(BluetoothError::LeftOut));
        }
        let shared = context.clone();
        context.spawn(move || {
            while !shared.cancel.is_cancelled() {
                let accepted =
                    os::wait::readable(&self.socket, WAKE_EVERY).and_then(|_| self.accept(&shared));
                if let Err(error) = accepted {
                    let reason = os::describe(&error);
                    shared.notice(format_args!("cannot accept a Bluetooth connection: {reason}"));
                    shared.cancel.sleep(WAKE_EVERY);
                }
            }
        })
    }

    /// The radio bounds the connections that wait here: each device has at most one.
    fn accept(&self, context: &Arc<Context>) -> io::Result<()> {
        let Some((socket, [local, remote])) = bluetooth::accept(&self.socket)? else {
            return Ok(());
        };
        let (shared, ends) = (context.clone(), Ends { local, remote, channel: self.channel });
        context.spawn(move || serve_connected(&shared, socket, ends))
    }
}

/// Serves one test over any connected stream socket.
pub fn serve_connected(context: &Arc<Context>, socket: Socket, ends: Ends) {
    match SharedChannel::open(socket) {
        Ok(channel) => iperf3::serve_on_channel(context, &channel, ends),
        Err(error) => context.refused(ends.remote, iperf3::Error::Resources(error)),
    }
}
