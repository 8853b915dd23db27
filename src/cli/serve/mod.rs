//! `goodput serve`.

mod banner;
mod limits;
mod log;
pub mod ports;
#[cfg(feature = "web")]
mod site;

pub use banner::ServerPorts;

use super::{Exit, Failure, Outcome, interrupt};
use crate::output;
use banner::{banner, endpoints_banner, explain_listen_error, listen_failure, public_address};
use model::{Capability, IpVersion, Plan, Scheme, Secret, units};
use os::{listen::ListenOn, multicast::Membership};
use protocols::{
    auth::Authority,
    server::{
        Config,
        third_party::{AllowedTarget, ThirdParty},
    },
};
use std::{net::IpAddr, path::PathBuf, sync::Arc, time::Duration};

const EXAMPLES: &str = "\
Examples:
  goodput serve                                  All three protocols, on every address
  goodput serve --queue --allow 192.168.0.0/16   One test at a time, for the local network
  goodput serve --rfcomm 5                       Over Bluetooth too, on channel 5
  goodput serve --key server.pem --users users   Only for those who log in (see 'goodput auth')

Each port takes TCP and UDP, and serves a client of any of the protocols. iperf3's also takes SCTP.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ServeArgs {
    /// Listen on this address only [default: all, IPv4 and IPv6]
    #[arg(long, value_name = "ADDR")]
    bind: Option<String>,
    /// Listen on this interface only
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Use IPv4 only
    #[arg(short = '4', long, conflicts_with = "ipv6")]
    ipv4: bool,
    /// Use IPv6 only
    #[arg(short = '6', long)]
    ipv6: bool,
    #[command(flatten)]
    ports: ports::PortArgs,
    /// Serve only these protocols
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = protocol_names())]
    only: Vec<String>,
    /// Also receive this multicast group, on the iperf2 port; may be repeated
    #[arg(long, value_name = "GROUP", conflicts_with = "key")]
    join: Vec<IpAddr>,
    /// Receive the groups from this sender only; may be repeated
    #[arg(long, value_name = "ADDR", requires = "join")]
    source: Vec<IpAddr>,
    /// Run one test at a time; the others wait in order
    #[arg(long)]
    queue: bool,
    /// Exit after one test
    #[arg(long, short = '1')]
    one_off: bool,
    /// Pin the stream threads to these CPUs in turn (0 or 0,2-3)
    #[arg(long, value_name = "CPUS")]
    affinity: Option<String>,
    /// Use plain reads and writes: no sendfile, discarding, GSO or GRO
    #[arg(long)]
    copy: bool,
    /// Log each test as a line of JSON, and everything else to standard error
    #[arg(long, short = 'J', alias = "json-stream")]
    json: bool,
    /// With --json, begin with a line that gives the ports, as for --port 0
    #[arg(long, requires = "json")]
    print_ports: bool,
    /// Keep each test in the history
    #[cfg(feature = "history")]
    #[arg(long)]
    save: bool,
    /// Require a login, checked with this private RSA key; only iperf3 clients can log in
    #[arg(long, value_name = "FILE", requires = "users", help_heading = "Access")]
    key: Option<PathBuf>,
    /// The users who may log in
    #[arg(long, value_name = "FILE", requires = "key", help_heading = "Access")]
    users: Option<PathBuf>,
    /// How far a client's clock may be off at login
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::parse_time, help_heading = "Access")]
    clock_skew: Duration,
    /// Run tests for others ('test --from') against this prefix or HOST[:PORT]; may be repeated
    #[arg(long, value_name = "TARGET", value_delimiter = ',', help_heading = "Access")]
    allow_target: Vec<AllowedTarget>,
    /// The token that others need for that [default: GOODPUT_TOKEN]
    #[arg(long, value_name = "FILE", requires = "allow_target", help_heading = "Access")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    limits: limits::LimitArgs,
    #[cfg(feature = "web")]
    #[command(flatten)]
    site: site::SiteArgs,
}

fn protocol_names() -> Vec<&'static str> {
    Scheme::all().filter(|scheme| scheme.is_peer()).map(Scheme::name).collect()
}

impl ServeArgs {
    pub fn run(self) -> Outcome {
        let config = self.config()?;
        #[cfg(feature = "web")]
        let config = self.site.with_ports(config)?;
        let needs_login = config.auth.is_some();
        let group_port = config.group_port;
        let server = runner::start_server(config).map_err(|error| listen_failure(&error))?;
        server.warnings().into_iter().for_each(output::warn);
        server.skipped.iter().for_each(|error| output::warn(explain_listen_error(error)));
        let listening = server.listening();
        let multicast = listening.iter().find(|at| at.scheme.can(Capability::Multicast));
        let group_port = multicast.map_or(group_port, |at| at.address.port());
        let signal = interrupt();
        let cancel = signal.child();
        let _queue = output::LogQueue::start(&signal);
        let host = listening.first().and_then(|at| public_address(at, self.ipv6));
        let banner = banner(&listening, host, needs_login) + &endpoints_banner(&server.endpoints());
        let mut banner = banner.trim_start().to_owned();
        banner.extend(
            self.join.iter().map(|group| {
                format!("\nReceiving the multicast group {group} on port {group_port}")
            }),
        );
        #[cfg(feature = "web")]
        let site = Arc::new(self.site.site(&listening));
        #[cfg(feature = "web")]
        let _announcement = self.site.announce(&listening, &site);
        #[cfg(feature = "web")]
        banner.push_str(&site.banner(host));
        if self.json {
            output::note(banner)
        } else {
            output::say(banner)
        }
        if self.print_ports {
            output::say(output::json_line(&ServerPorts::of(&listening, &server.skipped)));
        }
        #[cfg(feature = "history")]
        let save = self.save;
        #[cfg(not(feature = "history"))]
        let save = false;
        let log = log::Log {
            json: self.json,
            recorder: super::storage::recorder(save),
            #[cfg(feature = "web")]
            site,
            stop_after_test: self.one_off.then(|| cancel.clone()),
        };
        server
            .run(Arc::new(log), &cancel)
            .map_err(|error| Failure::failed(os::describe(&error)))?;
        Ok(Exit::Measured)
    }

    fn membership(&self, group: IpAddr) -> Result<Membership, Failure> {
        if !group.is_multicast() {
            return Err(Failure::usage(format_args!(
                "--join: {group} is not a multicast group, such as 239.1.1.1 or ff15::1"
            )));
        }
        let sources: Vec<_> = self
            .source
            .iter()
            .copied()
            .filter(|source| source.is_ipv4() == group.is_ipv4())
            .collect();
        if sources.is_empty() != self.source.is_empty() {
            return Err(Failure::usage(format_args!(
                "--source names no sender of the same IP version as {group}"
            )));
        }
        Ok(Membership { group, sources, device: self.device.clone() })
    }

    fn third_party(&self) -> Result<Option<ThirdParty>, Failure> {
        if self.allow_target.is_empty() {
            return Ok(None);
        }
        let from_file = self
            .token_file
            .as_deref()
            .map(protocols::auth::read_text)
            .transpose()
            .map_err(Failure::failed)?;
        match from_file
            .map(|text| Secret::new(text.trim()))
            .or_else(super::terminal::token_from_environment)
        {
            Some(token) if token.expose().len() >= ThirdParty::MIN_TOKEN => {
                Ok(Some(ThirdParty { token, targets: self.allow_target.clone() }))
            }
            _ => Err(Failure::usage(
                "--allow-target needs a token of at least 8 characters, in GOODPUT_TOKEN or --token-file",
            )),
        }
    }

    fn config(&self) -> Result<Config, Failure> {
        let ip_version =
            (self.ipv4.then_some(IpVersion::Ipv4)).or(self.ipv6.then_some(IpVersion::Ipv6));
        let mut local = Plan { copy: self.copy, ..Plan::default() };
        self.limits.timeout.into_iter().for_each(|timeout| local.set_timeout(timeout));
        let timeout = local.timeout;
        let resolve = |host: &str| {
            os::connect::resolve(host.trim_matches(['[', ']']), 0, ip_version, timeout, &|| false)
        };
        let address = self
            .bind
            .as_deref()
            .map(resolve)
            .transpose()
            .map_err(Failure::failed)?
            .map(|all| all[0]);
        let load = |(key, users): (&PathBuf, &PathBuf)| {
            Authority::load(key, users, self.clock_skew).map(Arc::new)
        };
        let auth = self
            .key
            .as_ref()
            .zip(self.users.as_ref())
            .map(load)
            .transpose()
            .map_err(Failure::failed)?;
        let mut ports = self.ports.0.clone();
        let multicast = ports.iter().find(|(scheme, _)| scheme.can(Capability::Multicast));
        let group_port = multicast.map_or(0, |(_, port)| *port);
        let listed = |scheme: Scheme| self.only.iter().any(|name| name == scheme.name());
        // A channel is served wherever one is given.
        ports.retain(|(scheme, _)| {
            self.only.is_empty() || listed(*scheme) || !scheme.can(Capability::Ip)
        });
        if listed(Scheme::Rfcomm) && ports.iter().all(|(scheme, _)| *scheme != Scheme::Rfcomm) {
            return Err(Failure::usage("--only rfcomm needs the channel, as --rfcomm CHANNEL"));
        }
        ports.retain(|(scheme, _)| auth.is_none() || scheme.can(Capability::Iperf3Session));
        if ports.is_empty() {
            return Err(Failure::usage("only iperf3 has a login, so --key needs it in --only"));
        }
        let affinity = self.affinity.as_deref().map(units::parse_cpus).transpose();
        let affinity = affinity
            .map_err(|error| Failure::usage(format_args!("--affinity: {error}")))?
            .unwrap_or_default();
        let mut limits = self.limits.to_limits();
        limits.tests = if self.one_off { 1 } else { limits.tests };
        Ok(Config {
            on: ListenOn { address, ip_version, device: self.device.clone() },
            ports,
            groups: self
                .join
                .iter()
                .map(|group| self.membership(*group))
                .collect::<Result<_, _>>()?,
            group_port,
            limits,
            auth,
            third_party: self.third_party()?,
            queue: self.queue,
            local: Plan { affinity, ..local },
            ..Config::default()
        })
    }
}
