//! Announces a server over mDNS, and finds those announced.

use mdns_sd::{ResolvedService, ServiceDaemon, ServiceEvent, ServiceInfo};
use model::{Scheme, Target, text::printable};
use protocols::server::Listening;
use schemars::JsonSchema;
use serde::Serialize;
use std::{
    collections::BTreeMap,
    net::IpAddr,
    time::{Duration, Instant},
};

const SERVICE: &str = "_goodput._tcp.local.";

/// Withdrawn when dropped.
pub struct Announcement {
    daemon: ServiceDaemon,
    full_name: String,
}

/// Announces the first of `listening`; the TXT record names every port.
pub fn announce(listening: &[Listening], web_port: Option<u16>) -> Result<Announcement, String> {
    let first = listening.first().ok_or("the server listens nowhere")?.address;
    let host = os::process::host_name();
    let host = printable(host.split('.').next().unwrap_or_default(), 40);
    let ports = listening
        .iter()
        .filter(|at| at.scheme.is_peer())
        .map(|at| (at.scheme.name(), at.address.port().to_string()));
    let mut properties: Vec<_> =
        ports.chain(web_port.map(|port| ("web", port.to_string()))).collect();
    properties.push(("program", model::PROGRAM.into()));
    // Routers and cloned machines share host names, so the id keeps two of them apart.
    let name = format!("{host}-{}", &session::new_id()[..4]);
    let addresses: Vec<IpAddr> =
        Some(first.ip()).filter(|ip| !ip.is_unspecified()).into_iter().collect();
    let register = || {
        let service = ServiceInfo::new(
            SERVICE,
            &name,
            &format!("{name}.local."),
            &addresses[..],
            first.port(),
            &properties[..],
        )?;
        let service = if addresses.is_empty() { service.enable_addr_auto() } else { service };
        let announcement = Announcement {
            daemon: ServiceDaemon::new()?,
            full_name: service.get_fullname().into(),
        };
        announcement.daemon.register(service).map(|()| announcement)
    };
    register().map_err(|error| error.to_string())
}

impl Drop for Announcement {
    fn drop(&mut self) {
        if let Ok(done) = self.daemon.unregister(&self.full_name) {
            // Unsent, the mDNS goodbye only leaves a stale entry until its time to live is over.
            let _ = done.recv_timeout(Duration::from_millis(300));
        }
        let _ = self.daemon.shutdown();
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct DiscoveredServer {
    pub name: String,
    pub program: Option<String>,
    /// The best of `targets`.
    pub target: Target,
    pub targets: Vec<Target>,
    pub addresses: Vec<IpAddr>,
    /// The address of its browser test.
    pub web: Option<String>,
}

impl DiscoveredServer {
    fn of(service: &ResolvedService) -> Option<Self> {
        let mut addresses: Vec<_> =
            service.addresses.iter().map(|address| address.to_ip_addr()).collect();
        // A link-local IPv6 address is of no use without its interface.
        addresses.retain(|ip| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local()));
        addresses.sort_by_key(|ip| (ip.is_loopback(), *ip));
        let host = addresses.first()?.to_string();
        let text = |key: &str| service.txt_properties.get_property_val_str(key);
        let at = |scheme, key: &str| {
            Some(Target::new(scheme, &host, text(key)?.parse().ok().filter(|port| *port != 0)?))
        };
        let targets: Vec<_> =
            Scheme::served().filter_map(|(scheme, _)| at(scheme, scheme.name())).collect();
        Some(Self {
            name: printable(service.fullname.trim_end_matches(SERVICE).trim_end_matches('.'), 63),
            program: text("program").map(|program| printable(program, 40)),
            target: targets.first()?.clone(),
            web: at(Scheme::Http, "web").map(|page| format!("{page}/")),
            targets,
            addresses,
        })
    }
}

/// The servers that answer within `wait`, by name.
pub fn find(wait: Duration) -> Result<Vec<DiscoveredServer>, String> {
    const MAX: usize = 1000;
    let failed = |error: mdns_sd::Error| format!("cannot use mDNS: {error}");
    let daemon = ServiceDaemon::new().map_err(failed)?;
    let events = daemon.browse(SERVICE).map_err(failed)?;
    let (deadline, mut found) = (Instant::now() + wait, BTreeMap::new());
    while let (Ok(event), true) =
        (events.recv_deadline(deadline), found.len() < MAX && Instant::now() < deadline)
    {
        match event {
            ServiceEvent::ServiceResolved(service) => found
                .extend(DiscoveredServer::of(&service).map(|server| (service.fullname, server))),
            ServiceEvent::ServiceRemoved(_, name) => drop(found.remove(&name)),
            _ => {}
        }
    }
    let _ = daemon.shutdown();
    Ok(found.into_values().collect())
}
