//! The route to a host: each hop, and the largest packet that gets through.
//!
//! Every probe leaves one UDP socket for one port, so that a load balancer sends all of them the
//! same way. They differ in hop limit, and in a number that routers quote back.

mod log;
mod mtu;
mod probes;

use engine::Cancel;
use model::{Plan, Route, Target};
use os::trace::TRACE_PORT;
use probes::Probes;
use session::Error;
use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

/// After this many silent hops in a row, the rest is taken to be silent too.
const MAX_SILENT_HOPS: u8 = 6;
/// Linux and many routers allow one ICMP error a second; asking faster would look like loss.
const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const DNS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceOptions {
    /// For each hop.
    pub probes: u32,
    pub max_hops: u8,
    pub port: u16,
    pub names: bool,
}

impl Default for TraceOptions {
    fn default() -> Self {
        Self { probes: 3, max_hops: 30, port: TRACE_PORT, names: true }
    }
}

/// The route that a test of `target` takes, traced briefly.
pub fn trace_route(target: &Target, plan: &Plan, cancel: &Cancel) -> Result<Route, Error> {
    trace(target, plan, TraceOptions::default(), cancel)
}

/// Of `plan`, it uses the IP version, the local address and interface, and the DSCP. The host of
/// an SFTP target may be an alias from the user's SSH configuration. If it is cancelled, it gives
/// the hops found so far.
pub fn trace(
    target: &Target,
    plan: &Plan,
    options: TraceOptions,
    cancel: &Cancel,
) -> Result<Route, Error> {
    if !os::trace::Prober::USES_PORT && options.port != TRACE_PORT {
        let reason = "this system traces with pings, which have no port; leave --port out";
        return Err(Error::unsupported(reason));
    }
    let host = match target.scheme {
        model::Scheme::Sftp => transfer::direct_host(target, plan)?,
        _ => target.host.clone(),
    };
    let mut probes = Probes::open(&host, options.port, plan, cancel)?;
    let mut next_round = Instant::now();
    for _ in 0..options.probes {
        probes.receive_until(next_round)?;
        next_round = Instant::now() + ROUND_INTERVAL;
        let mut ttl = 0;
        while ttl < probes.log.max_ttl_to_probe(MAX_SILENT_HOPS).min(options.max_hops) {
            ttl += 1;
            probes.probe_hop(ttl)?;
        }
    }
    probes.await_late_answers()?;
    let mut route = probes.log.route();
    if route.reached && probes.can_find_mtu() {
        let header_bytes = probes.header_bytes();
        route.path_mtu = mtu::search(header_bytes, |bytes| probes.probe_size(bytes))?;
    }
    if options.names && !cancel.is_cancelled() {
        add_names(&mut route);
    }
    Ok(route)
}

/// Looks all names up at once, and does without those that are slow to come.
fn add_names(route: &mut Route) {
    let (sender, names) = mpsc::channel();
    for (index, hop) in route.hops.iter().enumerate() {
        let (Some(address), sender) = (hop.address, sender.clone()) else { continue };
        let _ =
            thread::Builder::new().spawn(move || sender.send((index, os::trace::name_of(address))));
    }
    drop(sender);
    let deadline = Instant::now() + DNS_TIMEOUT;
    while let Ok((index, name)) =
        names.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        route.hops[index].name = name.map(|name| model::text::printable(&name, 253));
    }
}
