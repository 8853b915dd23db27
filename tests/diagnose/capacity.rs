//! `goodput capacity` in the lab. A busy machine can only slow a link, so these bound the result
//! tightly from above and loosely from below; the benchmark measures its accuracy.

use crate::live::rig;
use analysis::capacity::{Capacity, Limit, Phase};
use lab::{Direction, Signal};

#[test]
fn a_deep_queue_does_not_pass_for_a_faster_link() {
    for server in ["goodput", "iperf3"] {
        let rig = rig(&format!("server='{server}'\nlab={{rate='6M', queue='400ms'}}"));
        let found: Capacity =
            rig.run(&format!("capacity {} --down --json", rig.target)).success().parse();
        let truth = rig.lab.scenario.udp_bits_per_second(Direction::Down, 1448);
        let rate = found.bits_per_second.expect("a rate");
        assert!((0.5 * truth..1.02 * truth).contains(&rate), "{found:#?}");
    }
}

#[test]
fn the_rate_allowed_is_never_exceeded_and_is_named_as_the_limit() {
    let rig = rig("");
    let args = format!("capacity {} --max-rate 1M --step-time 0.3", rig.target);
    let found: Capacity = rig.run(&format!("{args} --json")).success().parse();
    assert!(found.steps.iter().all(|step| step.bits_per_second <= 1e6), "{found:#?}");
    assert!(found.steps.iter().any(|step| step.phase == Phase::Confirm));
    assert_ne!(found.limit, Some(Limit::Path), "{found:#?}");
    let text = rig.run(&args).success().stdout;
    assert!(["confirm", "Capacity", "Available"].iter().all(|w| text.contains(w)), "{text}");
}

#[test]
fn blocked_udp_fails_with_one_document_and_no_figure() {
    let rig = rig("lab={rate='2M', rules=['udp length >= 108 drop']}");
    let output = rig.run(&format!("capacity {} --step-time 0.2 --json", rig.target)).expect_code(1);
    let found: Capacity = output.parse();
    assert!(found.bits_per_second.is_none() && found.error.unwrap().contains("firewall"));
}

#[test]
fn ctrl_c_ends_the_search_with_what_it_has() {
    let rig = rig("lab={rate='2M'}");
    let process = rig.spawn(&format!("capacity {} --json-stream", rig.target));
    process.wait_for_line("\"step\"");
    let lines = process.stop(Signal::Interrupt).json_lines();
    let found = &lines.last().unwrap()["data"];
    assert!(found["cut_short"] == true && found["steps"][0].is_object(), "{found}");
}
