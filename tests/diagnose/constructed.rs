//! Causes that a lab cannot plant, on recorded runs whose hosts' reports are rewritten.

use crate::{case, support::recording};
use analysis::diagnosis::conclude;
use model::{
    Link, Role, Wifi,
    diagnosis::{Cause, Conclusion, Experiment, Purpose, Verdict},
};

pub const FAST_ETHERNET: &str = "healthy-down-100M-bbr";
const SLOW_LINE: &str = "healthy-both-10M-cubic";

pub fn changed(name: &str, change: impl Fn(&mut Experiment)) -> Conclusion {
    let mut experiments = recording::load(&case(name)).expect("a recording");
    experiments.iter_mut().for_each(change);
    conclude(&experiments)
}

fn with_link(name: &str, role: Role, link: Link) -> Conclusion {
    changed(name, |experiment| experiment.run.end_mut(role).link = Some(link.clone()))
}

fn port(megabits: u64, supported: u64) -> Link {
    Link {
        interface: "eth0".into(),
        speed_bits_per_second: Some(megabits * 1_000_000),
        supported_bits_per_second: Some(supported * 1_000_000),
        full_duplex: Some(true),
        ..Link::default()
    }
}

fn radio(megahertz: u32, dbm: i32, megabits: u64) -> Link {
    let wifi = Wifi {
        frequency_megahertz: Some(megahertz),
        signal_dbm: Some(dbm),
        bits_per_second: Some(megabits * 1_000_000),
        receive_bits_per_second: None,
    };
    Link { interface: "wlan0".into(), wifi: Some(wifi), ..Link::default() }
}

#[test]
fn a_bad_port_or_radio_at_either_end_comes_first_and_once() {
    let half_duplex = Link { full_duplex: Some(false), ..port(100, 100) };
    let damaged = Link { errors: Some(40), ..port(1000, 1000) };
    for role in [Role::Client, Role::Server] {
        for (name, link, cause, words) in [
            (FAST_ETHERNET, port(100, 1000), Cause::LocalLink, "can do 1.00 Gbit/s"),
            (FAST_ETHERNET, port(100, 100), Cause::LocalLink, "fills it"),
            (SLOW_LINE, half_duplex.clone(), Cause::LocalLink, "collide"),
            (SLOW_LINE, damaged.clone(), Cause::LocalLink, "errors"),
            (SLOW_LINE, radio(2437, -81, 26), Cause::Wifi, "-81 dBm"),
            (FAST_ETHERNET, radio(2412, -50, 144), Cause::Wifi, "2.4 GHz"),
        ] {
            let Conclusion { verdict, findings, .. } = with_link(name, role, link);
            assert_eq!((verdict, findings.len()), (Verdict::Faulty, 1), "{findings:#?}");
            let first = &findings[0];
            assert!(first.cause == cause && first.evidence.contains(words), "{first:#?}");
            assert!(first.summary.contains(role.name()), "{first:#?}");
        }
    }
}

#[test]
fn a_good_port_or_radio_that_is_not_the_limit_is_no_fault() {
    for (name, link) in [
        (FAST_ETHERNET, port(1000, 2500)),
        (FAST_ETHERNET, radio(5180, -52, 866)),
        (SLOW_LINE, port(100, 100)),
        (SLOW_LINE, port(100, 1000)),
        (SLOW_LINE, radio(2412, -55, 144)),
    ] {
        assert_eq!(with_link(name, Role::Client, link).verdict, Verdict::Healthy, "{name}");
    }
}

#[test]
fn an_interface_name_from_the_far_end_stays_one_word_in_a_command() {
    let link = Link { interface: "x'; echo y #".into(), ..port(100, 1000) };
    let finding = with_link(FAST_ETHERNET, Role::Server, link).findings.remove(0);
    assert_eq!(finding.commands[0].command, r"ethtool -s 'x'\''; echo y #' autoneg on");
}

fn scale_via(experiment: &mut Experiment, factor: f64) {
    let flows = experiment.run.up.iter_mut().chain(&mut experiment.run.down);
    for flow in flows.filter(|_| experiment.purpose == Purpose::Via) {
        flow.total.bits_per_second *= factor;
        flow.intervals.clear();
    }
}

#[test]
fn a_middle_box_that_is_slower_than_what_it_forwards_is_not_blamed_on_the_way_to_it() {
    let segments = changed("via-near-link", |experiment| scale_via(experiment, 0.3)).segments;
    assert!(segments[0].host_limited && segments[0].note.as_ref().unwrap().contains("own CPU"));
    assert!(segments.iter().all(|segment| !segment.bottleneck), "{segments:#?}");
}

#[test]
fn a_far_segment_that_is_fast_on_its_own_is_cleared() {
    let mut experiments = recording::load(&case("via-near-link")).unwrap();
    let mut far = experiments.iter().find(|e| e.purpose == Purpose::OneStream).unwrap().clone();
    far.purpose = Purpose::Via;
    scale_via(&mut far, 10.0);
    experiments.iter_mut().for_each(|experiment| scale_via(experiment, 0.3));
    experiments.push(Experiment { purpose: Purpose::FarSegment, ..far });
    let segments = conclude(&experiments).segments;
    assert_eq!(segments.iter().map(|s| s.bottleneck).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_gap_between_tcp_and_udp_alone_is_unknown_and_says_what_would_decide() {
    let conclusion = changed(FAST_ETHERNET, |experiment| {
        let flow = experiment.run.down.as_mut().filter(|_| !experiment.run.plan.is_udp());
        if let Some(flow) = flow {
            flow.total.bits_per_second *= 0.3;
            flow.intervals.clear();
        }
    });
    assert_eq!(
        (conclusion.verdict, conclusion.findings[0].cause),
        (Verdict::Unknown, Cause::Unknown)
    );
    assert!(conclusion.findings[0].advice.contains("--fq-rate"));
}

#[test]
fn case_52_blocked_udp_is_found_whatever_the_errors_words() {
    let conclusion = changed("filter-no-udp-both-30M-10ms-cubic", |experiment| {
        experiment.run.error.iter_mut().for_each(|error| *error = "other words".into());
    });
    assert!(conclusion.findings.iter().any(|finding| finding.cause == Cause::UdpBlocked));
}

#[test]
fn case_53_a_black_hole_that_cannot_be_probed_is_named_as_not_checked() {
    let conclusion = changed("filter-black-hole-down-20M-30ms-bbr", |experiment| {
        let run = &mut experiment.run;
        if run.plan.mss_bytes.is_some() {
            (run.up, run.down, run.error) = (None, None, Some("cannot set an MSS".into()));
        }
    });
    let names_it = |gap: &String| gap.contains("black hole") && gap.contains("cannot set an MSS");
    assert!(conclusion.not_checked.iter().any(names_it), "{conclusion:#?}");
}
