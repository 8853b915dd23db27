//! Opens the client's sockets, all before any of them speaks, so that the streams start together.

use super::{Extras, direction::DataSocket};
use engine::Cancel;
use model::{Plan, Target};
use os::{
    Socket,
    connect::{Dialer, resolve},
};
use session::Error;
use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use wire::iperf2::Header;

const DEFAULT_TTL: u8 = 1;

/// More attempts at a first connection that fails.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Retries {
    pub count: u32,
    pub pause: Duration,
}

/// What each further stream takes the next of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Spread {
    pub port: bool,
    pub address: bool,
    pub source_address: bool,
}

impl Spread {
    fn destination(self, mut first: SocketAddr, index: usize) -> SocketAddr {
        if self.port {
            first.set_port(first.port().saturating_add(index as u16));
        }
        if self.address {
            first.set_ip(advance(first.ip(), index));
        }
        first
    }
}

fn advance(ip: IpAddr, steps: usize) -> IpAddr {
    match ip {
        IpAddr::V4(ip) => IpAddr::V4(ip.to_bits().saturating_add(steps as u32).into()),
        IpAddr::V6(ip) => IpAddr::V6(ip.to_bits().saturating_add(steps as u128).into()),
    }
}

/// Where datagrams go. An iperf2 server takes IPv4 only unless told otherwise, and UDP has no
/// handshake to find that out.
pub(super) fn udp_address(
    target: &Target,
    plan: &Plan,
    cancel: &Cancel,
) -> Result<SocketAddr, Error> {
    let stop = || cancel.is_cancelled();
    let all =
        resolve(&target.host, target.port_or_default(), plan.ip_version, plan.timeout, &stop)?;
    Ok(all.iter().copied().find(SocketAddr::is_ipv4).unwrap_or(all[0]))
}

/// One link for each stream of the plan.
pub(super) fn streams(
    target: &Target,
    plan: &Plan,
    extras: &Extras,
    header: &Header,
    cancel: &Cancel,
) -> Result<Vec<DataSocket>, Error> {
    let (spread, stop) = (extras.spread, || cancel.is_cancelled());
    let timed = |connect: &dyn Fn() -> Result<Socket, Error>| {
        let (began, socket) = (Instant::now(), connect()?);
        let mut data_socket = DataSocket::new(Arc::new(socket), plan.is_udp(), header)?;
        data_socket.info.connect_time = (!plan.is_udp()).then(|| began.elapsed());
        match (extras.ttl, data_socket.info.remote.is_ipv4()) {
            (Some(ttl), true) => data_socket.socket.set_ttl_v4(ttl.into())?,
            (Some(ttl), false) => data_socket.socket.set_unicast_hops_v6(ttl.into())?,
            (None, _) => {}
        }
        Ok(data_socket)
    };
    let source =
        plan.bind.as_ref().and_then(|ip| ip.parse().ok()).filter(|_| spread.source_address);
    let dialer = |index| Dialer {
        bind: source.map(|ip| advance(ip, index).to_string()).or(plan.bind.clone()),
        ..Dialer::for_stream(plan, index)
    };
    if plan.is_udp() {
        let first = udp_address(target, plan, cancel)?;
        let connect = |index| match spread.destination(first, index) {
            to if to.ip().is_multicast() => to_group(plan, dialer(index).prepare(to, &stop)?, to),
            to => Ok(dialer(index).connect(to, &stop)?),
        };
        return (0..plan.streams as usize).map(|index| timed(&|| connect(index))).collect();
    }
    let mut retries_left = extras.retries.count;
    let first = loop {
        let port = target.port_or_default();
        match timed(&|| Ok(dialer(0).connect_host(&target.host, port, &stop)?)) {
            Err(_) if retries_left > 0 && cancel.sleep(extras.retries.pause) => retries_left -= 1,
            result => break result?,
        }
    };
    let address = first.info.remote;
    let mut data_sockets = thread::scope(|scope| {
        let (timed, dialer, stop) = (&timed, &dialer, &stop);
        let spawn = |index| {
            let to = spread.destination(address, index);
            let connect = move || timed(&|| Ok(dialer(index).connect(to, stop)?));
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

fn to_group(plan: &Plan, socket: Socket, group: SocketAddr) -> Result<Socket, Error> {
    let (ttl, device) = (plan.ttl.unwrap_or(DEFAULT_TTL), plan.device.as_deref());
    os::multicast::aim(&socket, group, ttl, device)
        .map_err(Error::cannot(format_args!("send to the group {}", group.ip())))?;
    Ok(socket)
}
