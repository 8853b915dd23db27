use crate::{assert_has, list, pair};

#[test]
fn crossed_settings_reach_the_plan_and_their_runs_are_interleaved() {
    let (goodput, _server, target) = pair();
    let flags = "--vary streams=1..2 --vary bytes=64K,128K --repeat 2 --json";
    let series = goodput.run(format!("sweep {target} {flags}")).success().json();
    let mut order = Vec::new();
    let expected =
        [(1, "64K", 65_536), (1, "128K", 131_072), (2, "64K", 65_536), (2, "128K", 131_072)];
    for (index, (streams, size, bytes)) in expected.into_iter().enumerate() {
        let cell = &series["cells"][index];
        assert_eq!(
            cell["varied"],
            serde_json::json!({"streams": streams.to_string(), "bytes": size})
        );
        for run in list(&cell["runs"]) {
            assert_eq!(list(&run["up"]["streams"]).len(), streams);
            assert_eq!(run["up"]["received_bytes"], bytes);
            order.push((run["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap(), index));
        }
    }
    order.sort();
    assert_eq!(order.iter().map(|(_, cell)| *cell).collect::<Vec<_>>(), [0, 1, 2, 3, 3, 2, 1, 0]);
}

#[test]
fn direction_is_a_setting_too() {
    let (goodput, _server, target) = pair();
    let line =
        format!("sweep {target} --bytes 64K --vary direction=up,down,both --repeat 1 --json");
    let series = goodput.run(line).success().json();
    let measured =
        list(&series["cells"]).iter().map(|c| (c["up"].is_object(), c["down"].is_object()));
    assert_eq!(measured.collect::<Vec<_>>(), [(true, false), (false, true), (true, true)]);
}

#[test]
fn the_best_window_on_a_delayed_link_is_named() {
    let lab = lab::Lab::new("rate = '20M'\ndelay = '40ms'");
    let goodput = lab::goodput!();
    let server = goodput.on(&lab.server).serve("");
    let target = format!("{}:{}", lab.server.ipv4(), server.port);
    let line = format!("sweep {target} --time 1 --vary window=8K,256K --repeat 1");
    let out = goodput.on(&lab.client).run(line).success();
    assert_has(&out.stdout, &["Rate up in Mbit/s", "Best: window=256K", "add --repeat"]);
}
