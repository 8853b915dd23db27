//! The driver's rules, on drawn paths and with drawn mishaps.

use crate::{
    path::{PACKET_BYTES, Path},
    protocols::{ALL, GOODPUT, NUTTCP},
    simulation::Scenario,
};
use goodput_session::ErrorCode;
use model::{Direction, Role, Transport};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use std::time::Duration;

fn scenario() -> impl Strategy<Value = Scenario> {
    let kinds = (select(&[Transport::Tcp, Transport::Udp]), select(&Direction::ALL));
    (kinds, 1u64..200, 2000u64..6000).prop_map(|((transport, direction), delay, time)| {
        let mut scenario = Scenario::new(transport, direction);
        (scenario.path.delay, scenario.plan.time) = (delay, Some(Duration::from_millis(time)));
        scenario
    })
}

fn role() -> impl Strategy<Value = Role> {
    select(&[Role::Client, Role::Server])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn an_outage_shorter_than_the_timeout_costs_only_what_the_path_dropped(
        mut scenario in scenario(), start in 10u64..500, length in 0u64..900,
    ) {
        scenario.path.outage = start..start + length;
        let seconds = scenario.plan.time.unwrap().as_secs_f64();
        for (name, simulate) in ALL {
            let ends = simulate(&scenario);
            prop_assert_eq!((ends.sender.error, ends.receiver.error), (None, None), "{}", name);
            let (sent, received) = (ends.sender.side.bytes(), ends.receiver.side.bytes());
            // Without the extension, a server sends on until the client's end signal arrives.
            let slack = if name == "iperf3" { (2 * scenario.path.delay + 2) * PACKET_BYTES } else { 0 };
            prop_assert!(sent - ends.dropped_bytes - received <= slack, "{}: {:?}", name, ends);
            prop_assert!(ends.receiver.side.seconds >= 0.99 * seconds, "{}: {:?}", name, ends);
        }
    }

    #[test]
    fn whatever_happens_both_ends_finish_within_the_bound(
        mut scenario in scenario(),
        outage in (0u64..7000, 0u64..30_000),
        cancel in prop::option::of((role(), 1u64..7000)),
        freeze in prop::option::of((role(), 1u64..7000)),
        lost_messages in 0u32..30,
    ) {
        scenario.path = Path { outage: outage.0..outage.0 + outage.1, ..scenario.path };
        let scenario = Scenario { cancel, freeze, lost_messages, ..scenario };
        let plan = &scenario.plan;
        let bound = plan.time.unwrap() + plan.timeout + Duration::from_millis(10_100);
        for (name, simulate) in ALL {
            let ends = simulate(&scenario);
            let last = ends.sender.at.max(ends.receiver.at).unwrap_or(0);
            prop_assert!(Duration::from_millis(last) <= bound, "{}: {:?}", name, ends);
        }
    }

    #[test]
    fn after_an_interrupt_two_goodputs_count_the_same_data_at_once(
        scenario in scenario(), role in role(), at in 300u64..1500,
    ) {
        let scenario = Scenario { cancel: Some((role, at)), ..scenario };
        for simulate in [GOODPUT, NUTTCP] {
            let ends = simulate(&scenario);
            let own = if role == Role::sender_of(scenario.direction()) { &ends.sender } else { &ends.receiver };
            prop_assert_eq!(own.stop_reason, Some(ErrorCode::Interrupted));
            prop_assert_eq!((ends.sender.error, ends.receiver.error), (None, None));
            prop_assert_eq!(ends.sender.side.bytes(), ends.receiver.side.bytes());
            prop_assert!(ends.sender.at.max(ends.receiver.at).unwrap() < at + 100 + 4 * scenario.path.delay);
        }
    }
}
