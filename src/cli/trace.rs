//! `goodput trace`.

use super::{Exit, Failure, Outcome, interrupt};
use crate::output::{self, route::describe};
use model::{ErrorCode, IpVersion, Plan, Route, Run, Target, units};
use runner::{FlowRoute, TraceOptions};
use schemars::JsonSchema;
use serde::Serialize;

const EXAMPLES: &str = "\
Examples:
  goodput trace nas                 Each hop on the way to nas, and the path MTU
  goodput trace nas -6 --probes 20  A closer look at loss, over IPv6
  goodput trace nas --flows 16      Each of several equal-cost routes
  goodput test nas --trace          Keep the route with a test's result";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TraceArgs {
    /// A name, an address, or any target of 'goodput test'
    // A string, because clap would repeat a bad value, with any password in it.
    host: String,
    /// Probes for each hop and flow, one a second [default: 5, or 1 with --flows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    probes: Option<u32>,
    /// Trace from this many local ports, and show each route that they take
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=64))]
    flows: u32,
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

#[derive(Serialize, JsonSchema)]
pub struct Trace<'a> {
    schema: u32,
    host: &'a str,
    #[serde(flatten)]
    route: &'a Route,
    routes: &'a [FlowRoute],
    cut_short: bool,
    error: Option<String>,
    error_code: Option<ErrorCode>,
}

impl TraceArgs {
    pub fn run(self) -> Outcome {
        let target: Target = self.host.parse().map_err(Failure::usage)?;
        if !target.scheme.can(model::Capability::Ip) {
            return Err(Failure::usage("a link without IP has no route to trace"));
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
        let Self { flows, max_hops, port, .. } = self;
        let probes = self.probes.unwrap_or(if flows > 1 { 1 } else { 5 });
        let options = TraceOptions { probes, flows, max_hops, port, names: !self.no_names };
        if !self.json {
            let each = model::text::counted(probes.into(), "probe");
            let host = &target.host;
            output::note(match flows {
                1 => format!("Tracing the route to {host}, with {each} a hop"),
                _ => format!("Tracing {flows} flows to {host}, with {each} a hop"),
            });
        }
        let cancel = interrupt();
        let traced = runner::trace(&target, &plan, options, &cancel);
        let cut_short = cancel.is_cancelled();
        if self.json {
            let (nothing, error) = (Route::default(), traced.as_ref().err().map(|e| e.to_string()));
            let routes = traced.as_deref().unwrap_or_default();
            let route = routes.first().map_or(&nothing, |first| &first.route);
            let (schema, host) = (Run::SCHEMA, &*target.host);
            let error_code = traced.as_ref().err().map(|error| error.code());
            output::print_json(&Trace {
                schema,
                host,
                route,
                routes,
                cut_short,
                error,
                error_code,
            });
        } else if let Ok(routes) = &traced {
            output::say(describe(routes, cut_short));
        }
        traced.map(|_| Exit::Measured).map_err(Failure::failed)
    }
}
