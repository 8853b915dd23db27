use crate::support::*;
use lab::{Direction, Lab};

#[test]
fn the_receiver_reads_the_dscp_that_arrives() {
    let cases = [
        (Direction::Up, "up.dscp = 0", Some(0)),
        (Direction::Down, "down.dscp = 8 \n ipv6 = true", Some(8)),
        (Direction::Down, "up.dscp = 0", None),
    ];
    in_parallel(cases, |(direction, scenario, changed_to)| {
        let lab = Lab::new(scenario);
        let flags = format!("--udp --rate 1M --time 0.5 --dscp ef --{}", direction.name());
        let run = Pair::in_lab(&lab, "").test(&flags);
        let (received, marks) =
            (udp(&run, direction).received, udp(&run, direction).marks.unwrap());
        // One that overtakes the test's start is read before the marks are asked for.
        assert!(marks.datagrams + 5 > received.unwrap(), "{marks:?}");
        let changed = if changed_to.is_some() { marks.datagrams } else { 0 };
        assert_eq!(
            (marks.changed_to, marks.dscp_changed, marks.ecn_capable),
            (changed_to, changed, 0)
        );
        let is_said = run.warnings.iter().any(|warning| warning.code == "dscp-rewritten");
        assert_eq!(is_said, changed_to.is_some(), "{:?}", run.warnings);
    });
}
