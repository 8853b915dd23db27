//! Listening on a channel, beside a server's ports or in their place.

use super::{Ends, channel::SharedChannel};
use crate::{
    iperf3,
    server::{Context, ListenError, Listener},
};
use model::{Scheme, Target};
use os::{
    Socket,
    bluetooth::{self, Adapter},
};
use std::{io, sync::Arc, time::Duration};

struct ChannelListener {
    socket: Socket,
    channel: u8,
    /// Those that were on at the start. Never empty.
    adapters: Vec<Adapter>,
}

pub(super) fn listen(channel: u16) -> Result<Box<dyn Listener>, ListenError> {
    let failed = |error: &dyn std::fmt::Display| ListenError::Other(error.to_string());
    let channel =
        model::bluetooth::parse_channel(&channel.to_string()).map_err(|error| failed(&error))?;
    // Linux lets a socket listen without any adapter.
    let adapters = bluetooth::adapters(None).map_err(|error| failed(&error))?;
    let socket = bluetooth::listen(channel).map_err(|error| failed(&error))?;
    Ok(Box::new(ChannelListener { socket, channel, adapters }))
}

impl Listener for ChannelListener {
    fn endpoints(&self) -> Vec<(Target, String)> {
        let channel = self.channel;
        let endpoint = |Adapter { address, name, .. }: &Adapter| {
            let target = Target::new(Scheme::Rfcomm, address.to_string(), channel.into());
            (target, format!("{address} ({name}), channel {channel}"))
        };
        self.adapters.iter().map(endpoint).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.adapters
            .iter()
            .filter_map(|adapter| {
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
            .collect()
    }

    fn serve(self: Box<Self>, context: &Arc<Context>) -> io::Result<()> {
        const WAKE_EVERY: Duration = Duration::from_millis(100);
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
}

impl ChannelListener {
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
        Ok(channel) => {
            let target = Target::new(Scheme::Rfcomm, ends.local.to_string(), ends.channel.into());
            iperf3::serve_on_connection(
                context,
                &channel.streams(),
                &target,
                ends.remote.into(),
                &ends,
            );
        }
        Err(error) => {
            context.refused(ends.remote, session::Error::cannot("set up the test")(error))
        }
    }
}
