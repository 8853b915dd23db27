//! A traced route as a table and a conclusion.

use model::{Hop, Route, units::format_time};

fn row(hop: &Hop) -> [String; 5] {
    [
        hop.ttl.to_string(),
        hop.address.map_or("no answer".into(), |address| address.to_string()),
        hop.rtt_seconds.map(format_time).unwrap_or_default(),
        hop.address.map(|_| format!("{:.0}%", 100.0 * hop.loss)).unwrap_or_default(),
        hop.name.clone().unwrap_or_default(),
    ]
}

pub fn table(route: &Route) -> String {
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

pub fn conclusion(route: &Route, cut_short: bool) -> String {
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
