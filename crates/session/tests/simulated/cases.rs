//! Silence, stalls, lost messages and early stops, each with its right result.

use crate::{
    protocols::{ALL, GOODPUT, IPERF2, NUTTCP, PLAIN_IPERF3},
    simulation::Scenario,
};
use goodput_session::ErrorCode;
use model::{
    Direction::{self, Down, Up},
    Role,
    Transport::{Tcp, Udp},
};

#[test]
fn every_protocol_notices_a_stall_after_the_same_timeout_and_keeps_the_silence_in_its_time() {
    for ((name, simulate), direction) in
        ALL.into_iter().flat_map(|one| Direction::ALL.map(|d| (one, d)))
    {
        let mut scenario = Scenario::new(Tcp, direction);
        scenario.path.outage = 1000..100_000;
        let ends = simulate(&scenario);
        for end in [&ends.sender, &ends.receiver] {
            assert_eq!(end.error, Some(ErrorCode::Stalled), "{name} {direction:?}");
            assert!((4000..4150).contains(&end.at.unwrap()), "{name} {direction:?}: {end:?}");
        }
        assert!(ends.receiver.side.seconds > 3.9, "{name} {direction:?}: {ends:?}");
    }
}

#[test]
fn a_timed_udp_test_that_loses_everything_has_a_result() {
    let mut scenario = Scenario::new(Udp, Up);
    scenario.path.outage = 0..5100;
    let ends = GOODPUT(&scenario);
    assert_eq!((ends.sender.error, ends.receiver.error), (None, None));
    assert_eq!((ends.receiver.side.bytes(), ends.receiver.side.seconds), (0, 5.0));
}

#[test]
fn a_server_that_falls_silent_after_the_data_is_given_up_on() {
    for (simulate, transport, given_up) in [(IPERF2, Udp, 8000..8100), (IPERF2, Tcp, 8000..8100)] {
        let scenario =
            Scenario { freeze: Some((Role::Server, 5025)), ..Scenario::new(transport, Up) };
        let scenario =
            if transport == Udp { Scenario { lost_messages: 99, ..scenario } } else { scenario };
        let sender = simulate(&scenario).sender;
        assert_eq!(sender.error, Some(ErrorCode::TimedOut), "{transport:?}");
        assert!(given_up.contains(&sender.at.unwrap()), "{sender:?}");
    }
}

#[test]
fn a_client_that_never_signals_the_end_does_not_hold_a_server_that_sends_datagrams() {
    let scenario = Scenario { freeze: Some((Role::Client, 100)), ..Scenario::new(Udp, Down) };
    let server = PLAIN_IPERF3(&scenario).sender;
    assert_eq!(server.error, Some(ErrorCode::TimedOut));
    assert!((18_000..18_100).contains(&server.at.unwrap()), "{server:?}");
}

#[test]
fn iperf2_repeats_its_final_datagram_until_the_report_comes() {
    let ends = IPERF2(&Scenario { lost_messages: 4, ..Scenario::new(Udp, Up) });
    assert_eq!((ends.sender.error, ends.receiver.error), (None, None));
    // The fifth follows pauses of 5, 10, 20 and 40 ms.
    assert!((5095..5110).contains(&ends.sender.at.unwrap()), "{ends:?}");
}

#[test]
fn a_receiver_that_misses_every_end_marker_ends_by_itself_with_all_the_data() {
    for (simulate, ends_by) in [(IPERF2, 6100), (NUTTCP, 5600)] {
        let ends = simulate(&Scenario { lost_messages: 99, ..Scenario::new(Udp, Down) });
        assert_eq!(ends.receiver.error, None);
        assert!(ends.receiver.at.unwrap() < ends_by, "{ends:?}");
        assert_eq!(ends.receiver.side.bytes(), ends.sender.side.bytes());
        assert!((ends.receiver.side.seconds - 5.0).abs() < 0.01, "{ends:?}");
    }
}

#[test]
fn a_test_past_the_servers_limit_is_ended_there() {
    for (name, simulate) in ALL {
        let scenario = Scenario { max_duration: Some(500), ..Scenario::new(Tcp, Down) };
        let server = simulate(&scenario).sender;
        assert_eq!(server.error.or(server.stop_reason), Some(ErrorCode::Denied), "{name}");
        assert!((2500..2600).contains(&server.at.unwrap()), "{name}: {server:?}");
    }
}
