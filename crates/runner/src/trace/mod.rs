//! The route to a host: each hop, and the largest packet that gets through.
//!
//! A flow's probes leave one UDP socket for one port, so that a load balancer sends all of them the
//! same way. They differ in hop limit, and in a number that routers quote back.

mod flows;
mod log;
mod mtu;
mod probes;

pub use flows::FlowRoute;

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
const MAX_EXTRA_ROUNDS: u32 = 8;
const DNS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceOptions {
    /// For each hop.
    pub probes: u32,
    /// Each has a local port of its own.
    pub flows: u32,
    pub max_hops: u8,
    pub port: u16,
    pub names: bool,
}

impl Default for TraceOptions {
    fn default() -> Self {
        Self { probes: 3, flows: 1, max_hops: 30, port: TRACE_PORT, names: true }
    }
}

/// The route that a test of `target` takes, traced briefly.
pub fn trace_route(target: &Target, plan: &Plan, cancel: &Cancel) -> Result<Route, Error> {
    let routes = trace(target, plan, TraceOptions::default(), cancel)?;
    Ok(routes.into_iter().next().map(|first| first.route).unwrap_or_default())
}

/// Each distinct route, the most used first.
///
/// Of `plan`, it uses the IP version, the local address and interface, and the DSCP. The host of
/// an SFTP target may be an alias from the user's SSH configuration. If it is cancelled, it gives
/// the hops found so far.
pub fn trace(
    target: &Target,
    plan: &Plan,
    options: TraceOptions,
    cancel: &Cancel,
) -> Result<Vec<FlowRoute>, Error> {
    if !os::trace::Prober::USES_PORT && (options.port != TRACE_PORT || options.flows > 1) {
        let flag = if options.flows > 1 { "--flows" } else { "--port" };
        let reason = format!("this system traces with pings, which have no port; leave {flag} out");
        return Err(Error::unsupported(reason));
    }
    let mut host = match target.scheme {
        model::Scheme::Sftp => transfer::direct_host(target, plan)?,
        _ => target.host.clone(),
    };
    let (mut flows, mut next_round) = (Vec::<Probes>::new(), Instant::now());
    while flows.is_empty() || (flows.len() < options.flows as usize && !cancel.is_cancelled()) {
        let mut probes = Probes::open(&host, options.port, plan, cancel)?;
        // A name with several addresses would give each flow another target.
        host = probes.host.clone();
        for _ in 0..options.probes {
            probe_hops(&mut probes, options.max_hops, &mut next_round)?;
        }
        // A lost probe hides which route the flow took, or puts the target further away. Where an
        // earlier flow had the same hops silent, they most likely just are.
        for round in (0..MAX_EXTRA_ROUNDS).take_while(|_| options.flows > 1) {
            let own = probes.log.addresses();
            let is_known = round > 0 && flows.iter().any(|other| other.log.addresses() == own);
            if is_known || own.iter().all(Option::is_some) {
                break;
            }
            probe_hops(&mut probes, options.max_hops, &mut next_round)?;
        }
        flows.push(probes);
    }
    flows.iter_mut().try_for_each(Probes::await_late_answers)?;
    let traced = |probes: &Probes| FlowRoute {
        local_ports: Vec::from_iter(probes.local_port),
        route: probes.log.route(),
    };
    let mut routes = flows::group(flows.iter().map(traced).collect());
    for FlowRoute { local_ports, route } in &mut routes {
        let first =
            flows.iter_mut().find(|probes| probes.local_port == local_ports.first().copied());
        if let Some(probes) = first.filter(|probes| route.reached && probes.can_find_mtu()) {
            add_mtu(route, probes, cancel)?;
        }
        if options.names && !cancel.is_cancelled() {
            add_names(route);
        }
    }
    Ok(routes)
}

fn probe_hops(probes: &mut Probes, max_hops: u8, next_round: &mut Instant) -> Result<(), Error> {
    probes.receive_until(*next_round)?;
    *next_round = Instant::now() + ROUND_INTERVAL;
    let mut ttl = 0;
    while ttl < probes.log.max_ttl_to_probe(MAX_SILENT_HOPS).min(max_hops) {
        ttl += 1;
        probes.probe_hop(ttl)?;
    }
    Ok(())
}

fn add_mtu(route: &mut Route, probes: &mut Probes, cancel: &Cancel) -> Result<(), Error> {
    if let Some(target) = route.hops.last() {
        probes.allow_for_loss(target);
    }
    route.path_mtu = mtu::search(probes.header_bytes(), |bytes| probes.probe_size(bytes))?;
    if let Some(mtu) = route.path_mtu.filter(|mtu| *mtu < mtu::MAX_PACKET_BYTES) {
        let drop = mtu::locate(&route.hops, |ttl| probes.probe_size_to(mtu + 1, ttl))?;
        route.mtu_drop = drop.filter(|_| !cancel.is_cancelled());
    }
    Ok(())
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
