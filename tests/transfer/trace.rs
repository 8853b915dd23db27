//! `goodput trace` across the lab's routers, without privileges.

use crate::support::{Rig, measured};
use lab::{Direction, Lab, Output};
use model::{MtuDrop, Route, Scheme};
use std::net::IpAddr;

/// In a user namespace of its own, goodput has no privilege over the lab's network.
fn trace(lab: &Lab, args: &str) -> Output {
    let mut command = lab.client.command("unshare --user");
    command.arg(env!("CARGO_BIN_EXE_goodput")).arg("trace");
    lab::run(command.args(args.split_whitespace()))
}

fn route(lab: &Lab, to: impl Into<IpAddr>, args: &str) -> Route {
    trace(lab, &format!("{} --json --no-names {args}", to.into())).success().parse()
}

fn addresses(route: &Route) -> Vec<Option<IpAddr>> {
    route.hops.iter().map(|hop| hop.address).collect()
}

#[test]
fn three_routers_and_the_path_mtu_are_found_over_ipv4_and_ipv6() {
    let lab = Lab::new("routers=3\ndelay='30ms'\nmtu=1400");
    let hosts = || lab.routers.iter().chain([&lab.server]);
    let v4: Vec<_> = hosts().map(|host| Some(IpAddr::from(host.ipv4()))).collect();
    let v6: Vec<_> = hosts().map(|host| Some(IpAddr::from(host.ipv6()))).collect();
    for expected in [v4, v6] {
        let route = route(&lab, expected[3].unwrap(), "--probes 2");
        assert_eq!((addresses(&route), route.path_mtu), (expected, Some(1400)));
        assert_eq!(route.mtu_drop, Some(MtuDrop { after_hop: 1, before_hop: 2, announced: true }));
        assert!(route.reached && route.hops.iter().all(|hop| hop.loss == 0.0 && hop.probes == 2));
        assert!(route.hops[3].rtt_seconds >= Some(0.03), "{route:?}");
        assert_eq!(route.hops.iter().map(|hop| hop.ttl).collect::<Vec<_>>(), [1, 2, 3, 4]);
    }
}

#[test]
fn a_silent_hop_is_listed_and_its_black_hole_is_measured() {
    let lab = Lab::new("routers=3\nsilent_router=true\nmtu=1492");
    let route = route(&lab, lab.server.ipv4(), "--probes 1");
    let silent = &route.hops[0];
    assert_eq!((silent.address, silent.rtt_seconds, silent.loss), (None, None, 1.0));
    assert_eq!((route.hops.len(), route.reached, route.path_mtu), (4, true, Some(1492)));
    assert_eq!(route.mtu_drop, Some(MtuDrop { after_hop: 0, before_hop: 2, announced: false }));
}

#[test]
fn a_black_hole_further_on_is_placed_between_its_hops() {
    let lab = Lab::new("routers=3");
    lab.routers[1].nft(
        "table ip narrow { chain out { type filter hook forward priority 0; ip length > 1420 drop; }; }",
    );
    let text = trace(&lab, &format!("{} -n --probes 1", lab.server.ipv4())).success().stdout;
    let [second, third] = [1, 2].map(|index| lab.routers[index].ipv4());
    let expected =
        format!("1420 bytes: larger packets vanish between hop 2 ({second}) and hop 3 ({third})");
    assert!(text.contains(&expected), "{text}");
}

#[test]
fn flows_show_equal_cost_routes_apart() {
    let lab = Lab::new("routers=3\npaths=2");
    // All 20 take one of the two routes once in half a million runs.
    let document =
        trace(&lab, &format!("{} -n --flows 20 --json", lab.server.ipv4())).success().json();
    let routes = document["routes"].as_array().unwrap();
    let flows: usize =
        routes.iter().map(|route| route["local_ports"].as_array().unwrap().len()).sum();
    assert_eq!((routes.len(), flows, &document["hops"]), (2, 20, &routes[0]["hops"]), "{document}");
    let differs =
        |hop: usize| routes[0]["hops"][hop]["address"] != routes[1]["hops"][hop]["address"];
    assert_eq!([0, 1, 2, 3].map(differs), [false, false, true, false], "{document}");
}

#[test]
fn flows_on_a_dead_path_are_not_counted_with_the_live_one() {
    let lab = Lab::new("routers=3");
    lab.drop_matching(Direction::Up, "udp dport 33434 ip ttl > 1 udp sport & 1 == 1");
    // Two ports to choose from, of which the odd one gets no further than the second router.
    lab.client.sysctl("net.ipv4.ip_local_port_range", "40000 40001");
    let flags = format!("{} -n --flows 2 --max-hops 4 --json", lab.server.ipv4());
    let document = trace(&lab, &flags).success().json();
    let routes = document["routes"].as_array().unwrap();
    let found = Vec::from_iter(routes.iter().map(|it| (&it["local_ports"][0], &it["reached"])));
    assert_eq!(serde_json::json!(found), serde_json::json!([[40000, true], [40001, false]]));
}

#[test]
fn loss_is_counted_for_the_hop_that_has_it_and_every_probe_is_one_flow() {
    let lab = Lab::new("routers=3");
    lab.drop_matching(Direction::Up, "ip ttl 1 udp dport 33434 numgen inc mod 2 == 0");
    lab.server.nft(
        "table ip flows { set seen { type inet_service . inet_service; flags dynamic; }; \
         chain input { type filter hook input priority 0; add @seen { udp sport . udp dport }; }; }",
    );
    let route = route(&lab, lab.server.ipv4(), "--probes 2");
    assert_eq!(route.hops.iter().map(|hop| hop.loss).collect::<Vec<_>>(), [0.0, 0.5, 0.0, 0.0]);
    let flows = lab.server.run("nft list set ip flows seen").success().stdout;
    assert_eq!(flows.matches("33434").count(), 1, "{flows}");
}

#[test]
fn a_target_that_never_answers_has_no_mtu_and_is_not_called_reached() {
    let lab = Lab::new("routers=1");
    lab.drop_matching(Direction::Up, "udp dport 33434");
    let route = route(&lab, lab.server.ipv4(), "--probes 1 --max-hops 3");
    assert_eq!(addresses(&route), [Some(lab.router().ipv4().into()), None]);
    assert_eq!((route.reached, route.path_mtu), (false, None));
}

#[test]
fn the_table_names_each_hop_and_errors_are_clear() {
    let lab = Lab::new("");
    let table = trace(&lab, "127.0.0.1 --probes 1").success().stdout;
    assert!(table.contains("localhost") && table.contains("Path MTU"), "{table}");
    lab.client.run("ip route flush table main").success();
    let unroutable = trace(&lab, &format!("{} --json", lab.server.ipv4())).expect_code(1);
    assert!(unroutable.json()["error"].as_str().unwrap().contains("unreachable"));
    trace(&lab, "127.0.0.1 --probes 0").expect_code(2);
    trace(&lab, "::1 -4").expect_code(1);
}

#[test]
fn a_test_keeps_its_route() {
    let lab = Lab::new("routers=3");
    let route = measured(Rig::in_lab(Scheme::Http, &lab).test("file", "--trace")).route.unwrap();
    assert_eq!((route.hops.len(), route.path_mtu), (4, Some(1500)));
    assert_eq!(route.mtu_drop, None);
}
