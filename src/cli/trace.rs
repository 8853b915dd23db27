//! `goodput trace`.

use super::{Exit, Failure, Outcome, interrupt};
use crate::render;
use model::{
    Hop, IpVersion, Plan, Route, Run, Target,
    units::{self, format_time},
};
use runner::TraceOptions;
use serde::Serialize;

const EXAMPLES: &str = "\
Examples:
  goodput trace nas                 Each hop on the way to nas, and the path MTU
  goodput trace nas -6 --probes 20  A closer look at loss, over IPv6
  goodput test nas --trace          Keep the route with a test's result";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TraceArgs {
    /// A name, an address, or any target of 'goodput test'
    // A string, because clap would repeat a bad value, with any password in it.
    host: String,
    /// Probes for each hop, one a second
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    probes: u32,
    /// The farthest hop to try
    #[arg(long, value_name = "N", default_value_t = TraceOptions::default().max_hops, value_parser = clap::value_parser!(u8).range(1..=64))]
    max_hops: u8,
    /// The UDP port to probe, on which nothing should listen
    #[arg(long, value_name = "N", default_value_t = TraceOptions::default().port, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// Do not look up the hops' names
    #[arg(long, short = 'n')]
    no_names: bool,
    /// Use IPv4 only
    #[arg(long, short = '4', conflicts_with = "ipv6")]
    ipv4: bool,
    /// Use IPv6 only
    #[arg(long, short = '6')]
    ipv6: bool,
    /// Local address to use
    #[arg(long, value_name = "ADDR")]
    bind: Option<String>,
    /// Local interface to use
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Mark probes with this DSCP: 0 to 63, or ef, af41, cs1...
    #[arg(long, value_parser = units::parse_dscp)]
    dscp: Option<u8>,
    /// Print one JSON document, also after a failure
    #[arg(long, short = 'J')]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    host: &'a str,
    #[serde(flatten)]
    route: &'a Route,
    cut_short: bool,
    error: Option<String>,
}

impl TraceArgs {
    pub fn run(self) -> Outcome {
        let target: Target = self.host.parse().map_err(Failure::usage)?;
        if target.is_bluetooth() {
            return Err(Failure::usage("a Bluetooth link has no route to trace"));
        }
        let plan = Plan {
            ip_version: self
                .ipv4
                .then_some(IpVersion::Ipv4)
                .or(self.ipv6.then_some(IpVersion::Ipv6)),
            bind: self.bind,
            device: self.device,
            tos: self.dscp.map(|dscp| dscp << 2),
            ..Plan::default()
        };
        let Self { probes, max_hops, port, .. } = self;
        let options = TraceOptions { probes, max_hops, port, names: !self.no_names };
        if !self.json {
            let each = model::text::counted(probes.into(), "probe");
            render::note(format_args!("Tracing the route to {}, with {each} a hop", target.host));
        }
        let cancel = interrupt();
        let traced = runner::trace(&target, &plan, options, &cancel);
        let cut_short = cancel.is_cancelled();
        if self.json {
            let (nothing, error) = (Route::default(), traced.as_ref().err().map(|e| e.to_string()));
            let route = traced.as_ref().unwrap_or(&nothing);
            let (schema, host) = (Run::SCHEMA, &*target.host);
            render::print_json(&Document { schema, host, route, cut_short, error });
        } else if let Ok(route) = &traced {
            render::say(format_args!("{}\n{}", table(route), conclusion(route, cut_short)));
        }
        traced.map(|_| Exit::Measured).map_err(Failure::failed)
    }
}

fn row(hop: &Hop) -> [String; 5] {
    [
        hop.ttl.to_string(),
        hop.address.map_or("no answer".into(), |address| address.to_string()),
        hop.rtt_seconds.map(format_time).unwrap_or_default(),
        hop.address.map(|_| format!("{:.0}%", 100.0 * hop.loss)).unwrap_or_default(),
        hop.name.clone().unwrap_or_default(),
    ]
}

fn table(route: &Route) -> String {
    let named = route.hops.iter().any(|hop| hop.name.is_some());
    let titles =
        ["Hop", "Address", "RTT", "Loss", if named { "Name" } else { "" }].map(String::from);
    let rows: Vec<_> = [titles].into_iter().chain(route.hops.iter().map(row)).collect();
    let width = rows.iter().map(|[_, address, ..]| address.len()).max().unwrap_or(0);
    let line = |[ttl, address, rtt, loss, name]: &[String; 5]| {
        format!("{ttl:>3}  {address:width$}  {rtt:>8}  {loss:>4}  {name}").trim_end().to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

fn conclusion(route: &Route, cut_short: bool) -> String {
    let mut text = match (route.path_mtu, route.reached) {
        (Some(mtu), _) => format!("Path MTU {mtu} bytes"),
        _ if cut_short => "Interrupted before the path MTU was found".into(),
        (None, true) => "Path MTU unknown: no probe of it was answered".into(),
        (None, false) => "The target did not answer, so the path MTU is unknown. It may be down, \
                          beyond --max-hops, or behind a firewall that drops UDP."
            .into(),
    };
    if let [before @ .., last] = &route.hops[..]
        && before.iter().any(|hop| hop.address.is_some() && hop.loss > last.loss)
    {
        text += "\nLoss that later hops do not share is a router limiting its answers, not lost traffic.";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_hop_has_no_figures_and_loss_that_ends_is_explained() {
        let hop = |ttl, host: Option<u8>, loss| Hop {
            ttl,
            address: host.map(|host| [10, 0, 0, host].into()),
            rtt_seconds: host.map(|_| 0.0125),
            loss,
            ..Hop::default()
        };
        let hops = vec![hop(1, Some(1), 0.4), hop(2, None, 1.0), hop(3, Some(200), 0.0)];
        let route = Route { hops, path_mtu: Some(1492), reached: true };
        let expected = [
            "Hop  Address          RTT  Loss",
            "  1  10.0.0.1     12.5 ms   40%",
            "  2  no answer",
            "  3  10.0.0.200   12.5 ms    0%",
        ];
        assert_eq!(table(&route).lines().collect::<Vec<_>>(), expected);
        assert!(conclusion(&route, false).starts_with("Path MTU 1492 bytes\nLoss that later"));
    }
}
