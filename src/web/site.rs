//! What `goodput serve` offers over HTTP: a test for any browser, and figures for Prometheus.

use super::{
    metrics::{Metrics, NamedPlan, Prober},
    speedtest::{self, SpeedPage},
};
use model::{Scheme, Target};
use protocols::{
    http::{self, Response},
    server::{Connection, Context},
};
use std::net::IpAddr;

pub struct Site {
    pub web_port: Option<u16>,
    metrics_port: Option<u16>,
    page: SpeedPage,
    prober: Prober,
    pub metrics: Metrics,
}

impl Site {
    pub fn new(web_port: Option<u16>, metrics_port: Option<u16>, plans: &[NamedPlan]) -> Self {
        let (page, prober) = (SpeedPage::default(), Prober::new(plans));
        Self { web_port, metrics_port, page, prober, metrics: Metrics::default() }
    }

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
            text += &format!("\nOn a phone or laptop, open {page}\n{}", speedtest::qr_code(&page));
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
