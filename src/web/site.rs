//! What `goodput serve` offers over HTTP: a test for any browser, and figures for Prometheus.

mod exposition;
mod metrics;
mod probe;
mod speed_page;

use crate::{commands::Failure, render};
use metrics::Metrics;
use model::{Scheme, Target};
use probe::NamedPlan;
use protocols::{
    http::{self, Response},
    server::{Config, Connection, Context, Listening},
};
use std::net::IpAddr;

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
        Site {
            web_port: bound(self.web, self.web_port),
            metrics_port: bound(self.metrics, self.metrics_port),
            page: speed_page::SpeedPage::default(),
            prober: probe::Prober::new(&self.probe_plan),
            metrics: Metrics::default(),
        }
    }

    /// A failure costs a warning: the server is of use without it.
    pub fn announce(
        &self,
        listening: &[Listening],
        site: &Site,
    ) -> Option<crate::discover::Announcement> {
        let announced =
            self.announce.then(|| crate::discover::announce(listening, site.web_port))?;
        announced
            .map_err(|error| render::warn(format_args!("cannot announce the server: {error}")))
            .ok()
    }
}

pub struct Site {
    web_port: Option<u16>,
    metrics_port: Option<u16>,
    page: speed_page::SpeedPage,
    prober: probe::Prober,
    pub metrics: Metrics,
}

impl Site {
    /// The site's addresses, and a QR code for a phone.
    pub fn banner(&self, host: Option<IpAddr>) -> String {
        let url = |port| {
            Target::new(Scheme::Http, host.map_or("localhost".into(), |ip| ip.to_string()), port)
        };
        let mut text = String::new();
        if let Some(port) = self.metrics_port {
            text += &format!("\nMetrics for Prometheus: {}/metrics", url(port));
        }
        if let Some(page) = self.web_port.map(|port| format!("{}/", url(port))) {
            text += &format!("\nOn a phone or laptop, open {page}\n{}", speed_page::qr_code(&page));
        }
        text
    }

    pub fn serve(&self, context: &Context, connection: &Connection) {
        let timeout = context.config.local.timeout;
        let Some(request) = http::read_request(&connection.socket, timeout) else { return };
        let port = Some(connection.local.port());
        let response = match request.path.as_str() {
            _ if request.method != "GET" => {
                Some(Response::text(405, "only GET is served here").header("Allow", "GET"))
            }
            "/metrics" if port == self.metrics_port => Some(self.metrics.respond(context)),
            "/probe" if port == self.metrics_port => {
                Some(self.prober.respond(context, connection, &request))
            }
            _ if port == self.web_port => self.page.respond(context, connection, &request),
            _ => Some(Response::text(404, "this port has /metrics and /probe")),
        };
        if let Some(response) = response {
            http::respond(&connection.socket, &response, timeout);
        }
    }
}
