//! Opens the client's sockets, all before any of them speaks, so that the streams start together.

use super::direction::DataSocket;
use engine::Cancel;
use model::Run;
use os::{
    Socket,
    connect::{Dialer, resolve},
};
use session::Error;
use std::{net::SocketAddr, sync::Arc, thread, time::Instant};
use wire::iperf2::Header;

const DEFAULT_TTL: u8 = 1;

/// Where datagrams go. An iperf2 server takes IPv4 only unless told otherwise, and UDP has no
/// handshake to find that out.
pub(super) fn udp_address(run: &Run, cancel: &Cancel) -> Result<SocketAddr, Error> {
    let (target, plan, stop) = (&run.target, &run.plan, || cancel.is_cancelled());
    let all =
        resolve(&target.host, target.port_or_default(), plan.ip_version, plan.timeout, &stop)?;
    Ok(all.iter().copied().find(SocketAddr::is_ipv4).unwrap_or(all[0]))
}

/// One link for each stream of the plan.
pub(super) fn streams(
    run: &Run,
    header: &Header,
    cancel: &Cancel,
) -> Result<Vec<DataSocket>, Error> {
    let (target, plan, stop) = (&run.target, &run.plan, || cancel.is_cancelled());
    let timed = |connect: &dyn Fn() -> Result<Socket, Error>| {
        let (began, socket) = (Instant::now(), connect()?);
        let mut data_socket = DataSocket::new(Arc::new(socket), plan.is_udp(), header)?;
        data_socket.info.connect_time = (!plan.is_udp()).then(|| began.elapsed());
        Ok(data_socket)
    };
    let dialer = |index| Dialer::for_stream(plan, index);
    if plan.is_udp() {
        let address = udp_address(run, cancel)?;
        let connect = |index| match address.ip().is_multicast() {
            true => to_group(run, dialer(index).prepare(address, &stop)?, address),
            false => Ok(dialer(index).connect(address, &stop)?),
        };
        return (0..plan.streams as usize).map(|index| timed(&|| connect(index))).collect();
    }
    let first =
        timed(&|| Ok(dialer(0).connect_host(&target.host, target.port_or_default(), &stop)?))?;
    let address = first.info.remote;
    let mut data_sockets = thread::scope(|scope| {
        let (timed, dialer, stop) = (&timed, &dialer, &stop);
        let spawn = |index| {
            let connect = move || timed(&|| Ok(dialer(index).connect(address, stop)?));
            thread::Builder::new().spawn_scoped(scope, connect)
        };
        let threads: Vec<_> = (1..plan.streams as usize).map(spawn).collect();
        let join = |thread: thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(|thread| join(thread?)).collect::<Result<Vec<_>, Error>>()
    })?;
    data_sockets.sort_by_key(|data_socket| data_socket.info.number);
    data_sockets.insert(0, first);
    Ok(data_sockets)
}

fn to_group(run: &Run, socket: Socket, group: SocketAddr) -> Result<Socket, Error> {
    let (ttl, device) = (run.plan.ttl.unwrap_or(DEFAULT_TTL), run.plan.device.as_deref());
    os::multicast::aim(&socket, group, ttl, device)
        .map_err(Error::cannot(format_args!("send to the group {}", group.ip())))?;
    Ok(socket)
}
