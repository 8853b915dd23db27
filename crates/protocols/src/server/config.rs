//! How a server is set up, and who follows what it does.

use super::{Connection, Context, Limits, third_party::ThirdParty};
use crate::auth::Authority;
use model::{Plan, Scheme, Transport};
use os::{listen::ListenOn, multicast::Membership, options::Keepalive};
use session::Watcher;
use std::{net::SocketAddr, sync::Arc, time::Duration};

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub on: ListenOn,
    /// The protocols to serve, each with its port. Port 0 takes any free one. Without IP, the port
    /// is a channel.
    pub ports: Vec<(Scheme, u16)>,
    /// The protocols that ask for port 0 all take the same one.
    pub shares_free_port: bool,
    /// Multicast groups to receive, on iperf2's port, or else on `group_port`.
    pub groups: Vec<Membership>,
    pub group_port: u16,
    /// If any, the addresses of SCTP associations, in place of that of `on`.
    pub sctp_addresses: Vec<SocketAddr>,
    /// Listen for this transport alone, as `iperf -s` does.
    pub only: Option<Transport>,
    pub limits: Limits,
    /// If set, only iperf3 clients that log in are served.
    pub auth: Option<Arc<Authority>>,
    /// If set, tests against these targets are run for whoever has the token.
    pub third_party: Option<ThirdParty>,
    /// Run one test at a time, in order of arrival.
    pub queue: bool,
    /// This host's own choices. `timeout`, `affinity`, `copy`, `input` and `output` apply to
    /// every test, `interval` wherever the client names none, and the socket options to iperf2,
    /// whose clients do not send theirs.
    pub local: Plan,
    /// Keep `local.interval` even where a client names its own.
    pub fixed_interval: bool,
    /// Give an iperf3 client's own count of a download, also where it is coarse.
    pub as_iperf3: bool,
    /// Fill in the [`crate::iperf2::Tally`] of each iperf2 stream, at some cost in speed.
    pub detailed: bool,
    /// Keep histograms of iperf2's delays.
    pub histograms: Option<engine::Bins>,
    /// Keepalive for iperf3 control connections, beyond what the timeout needs.
    pub keepalive: Option<Keepalive>,
}

impl Config {
    pub fn serves(&self, scheme: Scheme) -> bool {
        self.ports.iter().any(|(served, _)| *served == scheme)
    }

    /// Lays this host's own choices over what a client asked for.
    pub fn localize(&self, plan: &mut Plan) {
        let local = &self.local;
        plan.timeout = local.timeout;
        // Unless the operator has chosen, a client may ask for more patience with an outage.
        let asked = plan.max_outage.filter(|time| *time > Plan::DEFAULT_MAX_OUTAGE);
        plan.max_outage = match local.has_own_timeout() {
            true => local.max_outage,
            false => asked.map(|time| time.min(Duration::from_secs(3600))),
        };
        plan.affinity = local.affinity.clone();
        plan.copy |= local.copy;
        plan.input = local.input.clone();
        plan.output = local.output.clone();
    }
}

/// Follows the whole server. It is called from many threads at once.
pub trait Observer: Send + Sync {
    /// A watcher for one admitted test.
    fn watch(&self) -> Box<dyn Watcher + Send>;

    /// A refusal or a fault outside any test. A flood of them is thinned out first.
    fn notice(&self, message: &str);

    /// Serves a connection to one of the server's HTTP ports.
    fn http(&self, _context: &Context, _connection: &Connection) {}
}
