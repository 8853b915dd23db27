//! The routes that several pairs of ports take, which differ where there are equal-cost paths.

use analysis::stats::median;
use model::{Hop, Route};
use schemars::JsonSchema;
use serde::Serialize;

/// One route, and the flows that took it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FlowRoute {
    pub local_ports: Vec<u16>,
    #[serde(flatten)]
    pub route: Route,
}

/// A silent hop may be any router.
fn may_be_same(one: &Route, other: &Route) -> bool {
    let agree = |(a, b): (&Hop, &Hop)| a.address.zip(b.address).is_none_or(|(a, b)| a == b);
    let is_as_long = one.hops.len() == other.hops.len() && one.reached == other.reached;
    is_as_long && one.hops.iter().zip(&other.hops).all(agree)
}

fn pooled(flows: &[FlowRoute]) -> FlowRoute {
    let mut route = flows[0].route.clone();
    for (index, hop) in route.hops.iter_mut().enumerate() {
        let all = || flows.iter().filter_map(|flow| flow.route.hops.get(index));
        hop.address = all().find_map(|hop| hop.address);
        hop.probes = all().map(|hop| hop.probes).sum();
        hop.loss =
            all().map(|hop| hop.loss * f64::from(hop.probes)).sum::<f64>() / f64::from(hop.probes);
        hop.rtt_seconds = median(&Vec::from_iter(all().filter_map(|hop| hop.rtt_seconds)));
    }
    FlowRoute {
        local_ports: flows.iter().flat_map(|flow| flow.local_ports.clone()).collect(),
        route,
    }
}

/// The distinct routes, the most used first. A flow with silent hops joins the first that fits.
pub fn group(mut flows: Vec<FlowRoute>) -> Vec<FlowRoute> {
    let answered =
        |flow: &FlowRoute| flow.route.hops.iter().filter(|hop| hop.address.is_some()).count();
    flows.sort_by_key(|flow| std::cmp::Reverse(answered(flow)));
    let mut groups: Vec<Vec<FlowRoute>> = Vec::new();
    for flow in flows {
        let fits = |group: &&mut Vec<FlowRoute>| {
            group.iter().all(|other| may_be_same(&other.route, &flow.route))
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(flow),
            None => groups.push(vec![flow]),
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.iter().map(|group| pooled(group)).collect()
}
