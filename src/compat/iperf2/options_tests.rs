use super::{
    TABLE,
    options::{Client, Command, parse},
    presets::presets,
};
use crate::compat::flags::testing::{for_any_command_line, words};
use model::Directions;

fn client(line: &str) -> Client {
    match parse(&words(line), &mut Vec::new()) {
        Ok(Command::Client(client)) => *client,
        Ok(_) => panic!("{line} is no client"),
        Err(error) => panic!("{line}: {error}"),
    }
}

#[test]
fn flags_mean_the_same_in_any_order() {
    let plan = client("-b 100pps -P 2 -l 1k -u -R -c nas").request.plan;
    assert_eq!(plan, client("-c nas -Ru -l 1k -P 2 -b 100pps").request.plan);
    assert_eq!((plan.rate_bits_per_second, plan.direction), (Some(1_600_000), Directions::Down));
}

#[test]
fn the_defaults_are_iperf_s() {
    let request = client("-c nas -u").request;
    let plan = &request.plan;
    assert_eq!((request.target.port, plan.interval), (Some(5001), None));
    assert_eq!((plan.rate_bits_per_second, plan.length_bytes), (Some(1_048_576), Some(1470)));
    assert_eq!(client("-c ::1 -u").request.plan.length_bytes, Some(1450));
    assert_eq!(client("-c nas -t 0").request.plan.time, None);
    assert_eq!(client("-c nas -t -1").request.plan.time, None);
}

#[test]
fn an_amount_is_for_each_stream_and_replaces_the_time() {
    let plan = client("-c nas -n 1M -P 3").request.plan;
    assert_eq!((plan.bytes, plan.time), (Some(3 << 20), None));
}

#[test]
fn a_typed_flag_beats_the_environment() {
    let mut args = presets(|name| match name {
        "IPERF_PORT" | "IPERF_TIME" => Some("7".into()),
        "IPERF_UDP" => Some("".into()),
        _ => None,
    });
    args.extend(words("-c nas -p 9"));
    let Ok(Command::Client(client)) = parse(&args, &mut Vec::new()) else { panic!("{args:?}") };
    let plan = &client.request.plan;
    assert_eq!(client.request.target.port, Some(9));
    assert_eq!((plan.time.unwrap().as_secs(), plan.is_udp()), (7, true));
}

#[test]
fn what_iperf_goes_on_without_is_dropped_with_a_warning() {
    let plain = client("-c nas -u");
    for extra in [
        "--bounceback-congest",
        "-N",
        "-M 999",
        "-Z reno",
        "-1",
        "-s",
        "-4 -6",
        "-S x",
        "-f x",
        "-y x",
        "-q",
        "--nonsense",
        "word",
        "--bounceback-hold 1",
        "-W",
    ] {
        let mut warnings = Vec::new();
        let parsed = parse(&words(&format!("-c nas -u {extra}")), &mut warnings);
        let Ok(Command::Client(client)) = parsed else { panic!("{extra}") };
        assert!(client.request == plain.request && client.extras == plain.extras, "{extra}");
        assert!(warnings[0].contains("is ignored"), "{extra}: {warnings:?}");
    }
}

#[test]
fn of_two_alternatives_the_last_counts() {
    assert_eq!(client("-c nas -t 5 -n 1M").request.plan.time, None);
    assert_eq!(client("-c nas -n 1M -t 5").request.plan.bytes, None);
    assert_eq!(client("-c nas -d -r").request.plan.direction, Directions::Both);
    assert_eq!(client("-c nas -S 4 --dscp 46").request.plan.tos, Some(184));
}

#[test]
fn z_is_bluetooth_only_with_an_address_or_a_channel() {
    let is_bluetooth = |line: &str| match parse(&words(line), &mut Vec::new()) {
        Ok(Command::Client(client)) => client.request.plan.is_rfcomm(),
        Ok(Command::Server(server)) => server.plan.is_rfcomm(),
        _ => panic!("{line}"),
    };
    for line in
        ["-z -c 0", "-z -c 6e:2f", "-c 00:11:22:33:44:55 -z", "-s -z -p 30", "-s --bluetooth"]
    {
        assert!(is_bluetooth(line), "{line}");
    }
    for line in ["-z -c nas -p 5", "-zc ::1", "-zc 10.0.0.1", "-sz", "-sz -p 31", "-c 0 --realtime"]
    {
        assert!(!is_bluetooth(line), "{line}");
    }
}

#[test]
fn frames_and_gaps_set_the_rate() {
    for (flags, rate) in [
        ("--isochronous", 20_000_000),
        ("--isochronous=30:1M,1k -P 2", 16_000_000),
        ("-u -l 1000 --isochronous=50:2p", 800_000),
        ("--burst-period 0.5", 16 << 20),
        ("-u -l 1000 --ipg 0.01", 800_000),
    ] {
        let plan = client(&format!("-c nas {flags}")).request.plan;
        assert_eq!(plan.rate_bits_per_second, Some(rate), "{flags}");
    }
}

#[test]
fn what_cannot_be_measured_as_asked_is_refused_by_name() {
    for (line, expected) in [
        ("-c nas --near-congestion", "--near-congestion is not supported"),
        ("-c nas -d -R", "-d cannot be used with -R"),
        ("-c nas -b 10pps", "-b: '10pps' is not"),
        ("-c 239.1.1.1", "needs -u"),
        ("-c nas -u --trip-times -l 64", "-l: '64' is not a size from 128"),
        ("-s -p 5003-5001", "-p: '5003-5001' is not"),
        ("-c nas --isochronous=0:1m", "'0:1m' is not FPS:MEAN"),
        ("-c nas -u -l 100 --isochronous", "needs an -l of 128"),
        ("-c nas --txstart-time 99999999999", "at most an hour"),
        ("-s --histograms=0u", "is not WIDTH"),
        ("-c nas --fq-rat 1m", "is ambiguous"),
        ("-s --nonsense", "unknown option '--nonsense'"),
        ("-c -u", "'-u' is not an address"),
        ("-c nas -uq", "unknown option '-q'"),
    ] {
        let error =
            parse(&words(line), &mut Vec::new()).err().map(|error| error.0).unwrap_or_default();
        assert!(error.contains(expected), "{line}: {error}");
    }
}

#[test]
fn any_accepted_command_line_is_a_valid_plan() {
    for_any_command_line(&TABLE, "-c nas", super::check_flags);
}
