//! Finding the server's device and connecting to it.

use super::{Ends, channel::SharedChannel};
use crate::iperf3;
use engine::Cancel;
use model::{
    Request, Target,
    bluetooth::{DeviceAddress, no_single_match, only_match},
};
use os::{
    Socket,
    bluetooth::{self, Adapter, BluetoothError},
};
use session::{Error, ErrorCode, RunBuilder};
use std::time::{Duration, Instant};

fn failed(error: BluetoothError) -> Error {
    Error::new(ErrorCode::Unreachable, error)
}

/// The request's target with the whole address of the one device nearby that it matches.
pub(super) fn discover(request: &Request, cancel: &Cancel) -> Result<Target, Error> {
    let (target, stop) = (&request.target, || cancel.is_cancelled());
    let adapter = &bluetooth::adapters(request.plan.device.as_deref()).map_err(failed)?[0];
    let mut nearby = adapter.discover(&stop).map_err(failed)?;
    if let Some(address) = only_match(&nearby, &target.host) {
        return Ok(Target { host: address.to_string(), ..target.clone() });
    }
    let none_matches = !nearby.iter().any(|device| device.matches(&target.host));
    let listed = nearby.iter_mut().filter(|device| none_matches || device.matches(&target.host));
    adapter.add_names(listed, &stop);
    Err(Error::new(ErrorCode::UnknownHost, no_single_match(&nearby, &target.host)))
}

/// For one direction, or duplex, and a target that [`discover`] gave.
pub(super) fn run(
    request: &Request,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let target = &request.target;
    let channel = u8::try_from(target.port_or_default()).ok();
    let Some((remote, channel)) = target.host.parse::<DeviceAddress>().ok().zip(channel) else {
        return Err(Error::unsupported(format!("{target} names no single device and channel")));
    };
    let (socket, ends) = connect(request, remote, channel, cancel).map_err(failed)?;
    run_connected(socket, ends, request, builder, cancel)
}

/// The test itself, over any connected stream socket.
pub fn run_connected(
    socket: Socket,
    ends: Ends,
    request: &Request,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let channel = SharedChannel::open(socket)?;
    builder.watcher.detail(&ends);
    iperf3::run_on_connection(&channel.streams(), request, builder, cancel)
}

fn connect(
    request: &Request,
    remote: DeviceAddress,
    channel: u8,
    cancel: &Cancel,
) -> Result<(Socket, Ends), BluetoothError> {
    // The channel of the test before stays taken until the far end has confirmed its closing.
    const CLOSING_TIME: Duration = Duration::from_secs(3);
    const PAUSE: Duration = Duration::from_millis(100);
    let plan = &request.plan;
    let adapters = bluetooth::adapters(plan.device.as_deref())?;
    let other = |adapter: &&Adapter| adapter.address != remote;
    let adapter = adapters.iter().find(other).ok_or(BluetoothError::Own(remote))?;
    let began = Instant::now();
    loop {
        match adapter.connect(remote, channel, plan.timeout, &|| cancel.is_cancelled()) {
            Ok(socket) => return Ok((socket, Ends { local: adapter.address, remote, channel })),
            Err(BluetoothError::Busy { .. } | BluetoothError::Failed { .. })
                if began.elapsed() < CLOSING_TIME.min(plan.timeout) && cancel.sleep(PAUSE) => {}
            Err(error) => return Err(error),
        }
    }
}
