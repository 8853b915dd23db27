//! The flags for what a server offers over HTTP and mDNS.

use crate::{
    cli::Failure,
    output,
    web::{NamedPlan, Site, discovery},
};
use model::Scheme;
use protocols::server::{Config, Listening};

#[derive(clap::Args)]
#[command(next_help_heading = "Browsers and monitoring")]
pub struct SiteArgs {
    /// Offer a page on which any phone or laptop can test, and ndt7 for NDT clients
    #[arg(long)]
    web: bool,
    /// Port for that page
    #[arg(long, value_name = "N", default_value_t = 8080, requires = "web")]
    web_port: u16,
    /// Offer /metrics to Prometheus and, with --allow-target and a token, /probe
    #[arg(long)]
    metrics: bool,
    /// Port for those
    #[arg(long, value_name = "N", default_value_t = 9579, requires = "metrics")]
    metrics_port: u16,
    /// A plan that /probe may name, as NAME:SETTING,... (udp:udp,rate=10M,time=2); may be repeated
    #[arg(long, value_name = "PLAN", requires = "metrics")]
    probe_plan: Vec<NamedPlan>,
    /// Advertise this server on the local network, for 'goodput discover'
    #[arg(long)]
    announce: bool,
}

impl SiteArgs {
    pub fn with_ports(&self, mut config: Config) -> Result<Config, Failure> {
        for (wanted, port, flag) in [
            (self.web, self.web_port, "--web-port"),
            (self.metrics, self.metrics_port, "--metrics-port"),
        ] {
            if wanted && port == 0 {
                return Err(Failure::usage(format_args!("{flag} must be from 1 to 65535")));
            }
            config.ports.extend(wanted.then_some((Scheme::Http, port)));
        }
        Ok(config)
    }

    /// The site on those of its ports that could be bound.
    pub fn site(&self, listening: &[Listening]) -> Site {
        let bound = |wanted: bool, port: u16| {
            Some(port).filter(|port| {
                wanted
                    && listening
                        .iter()
                        .any(|at| at.scheme == Scheme::Http && at.address.port() == *port)
            })
        };
        Site::new(
            bound(self.web, self.web_port),
            bound(self.metrics, self.metrics_port),
            &self.probe_plan,
        )
    }

    /// A failure costs a warning: the server is of use without it.
    pub fn announce(
        &self,
        listening: &[Listening],
        site: &Site,
    ) -> Option<discovery::Announcement> {
        let announced = self.announce.then(|| discovery::announce(listening, site.web_port))?;
        announced
            .map_err(|error| output::warn(format_args!("cannot announce the server: {error}")))
            .ok()
    }
}
