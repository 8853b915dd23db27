//! A traced route as a table and a conclusion.

use model::{Hop, MtuDrop, Route, units::format_time};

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

/// Each route with its table and conclusion.
pub fn describe(routes: &[runner::FlowRoute], cut_short: bool) -> String {
    let flows: usize = routes.iter().map(|found| found.local_ports.len()).sum();
    let block = |(found, number): (&runner::FlowRoute, usize)| {
        let title = match (flows, routes.len()) {
            (0 | 1, _) => String::new(),
            (_, 1) => format!("All {flows} flows took this route:\n"),
            _ => format!("Route {number}, {} of {flows} flows:\n", found.local_ports.len()),
        };
        format!("{title}{}\n{}", table(&found.route), conclusion(&found.route, cut_short))
    };
    let mut blocks: Vec<_> = routes.iter().zip(1..).map(block).collect();
    let differs = |hop: &&Hop| {
        let others = routes
            .iter()
            .filter_map(|found| found.route.hops.get(usize::from(hop.ttl) - 1)?.address);
        hop.address.is_some_and(|own| others.into_iter().any(|other| other != own))
    };
    let first = routes.first().and_then(|found| found.route.hops.iter().find(differs));
    blocks.extend(first.map(|hop| format!("The routes part before hop {}.", hop.ttl)));
    blocks.join("\n\n")
}

fn mtu_drop(route: &Route, MtuDrop { after_hop, before_hop, announced }: MtuDrop) -> String {
    let name =
        |ttl: u8| match route.hops.iter().find(|hop| hop.ttl == ttl).and_then(|hop| hop.address) {
            Some(address) => format!("hop {ttl} ({address})"),
            None if ttl == 0 => "this host".into(),
            None => format!("hop {ttl}"),
        };
    let between = format!("between {} and {}", name(after_hop), name(before_hop));
    match announced {
        true => format!(": it drops {between}"),
        false => format!(": larger packets vanish {between}, and no router says so"),
    }
}

fn conclusion(route: &Route, cut_short: bool) -> String {
    let mut text = match (route.path_mtu, route.reached) {
        (Some(mtu), _) => {
            let place = route.mtu_drop.map(|drop| mtu_drop(route, drop));
            format!("Path MTU {mtu} bytes{}", place.unwrap_or_default())
        }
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
        let route = Route { hops, path_mtu: Some(1492), reached: true, mtu_drop: None };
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
