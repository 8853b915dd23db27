use super::{
    TABLE,
    options::{Client, Command, parse, presets},
};
use crate::compat::flags::testing::{for_any_command_line, words};
use model::Directions;

fn client(line: &str) -> Client {
    match parse(&words(line)) {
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
    let Ok(Command::Client(client)) = parse(&args) else { panic!("{args:?}") };
    let plan = &client.request.plan;
    assert_eq!(client.request.target.port, Some(9));
    assert_eq!((plan.time.unwrap().as_secs(), plan.is_udp()), (7, true));
}

#[test]
fn what_would_be_ignored_is_refused_by_name() {
    for (line, expected) in [
        ("-c nas --isochronous=60:1m,0", "--isochronous is not supported"),
        ("-s -b 1M", "-b is for the client only"),
        ("-c nas -D", "-D is for the server only"),
        ("-s -c nas", "-s cannot be used with -c"),
        ("-c nas -u -N", "-u cannot be used with -N"),
        ("-c nas -d -R", "-d cannot be used with -R"),
        ("-c nas -b 10pps", "-b: '10pps' is not"),
        ("-c nas -T 3", "-T needs a multicast group"),
        ("-c 239.1.1.1", "needs -u"),
        ("-c nas -L 9", "-L needs -d or -r"),
        ("-c nas -u --trip-times -l 64", "-l: '64' is not a size from 128"),
        ("-s -u -H 10.0.0.1", "-H needs -B"),
        ("-s -p 5001-5003", "-p: '5001-5003' is not"),
    ] {
        let error = parse(&words(line)).err().map(|error| error.0).unwrap_or_default();
        assert!(error.contains(expected), "{line}: {error}");
    }
}

#[test]
fn any_accepted_command_line_is_a_valid_plan() {
    for_any_command_line(&TABLE, "-c nas", super::check_flags);
}
