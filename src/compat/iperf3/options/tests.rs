use super::*;
use crate::compat::flags::testing::{for_any_command_line, words};

fn plan(line: &str) -> Plan {
    match parse(&words(&format!("-c host {line}"))) {
        Ok(Command::Client(_, client)) => client.request.plan,
        other => panic!("{line}: {other:?}"),
    }
}

#[test]
fn the_rate_is_for_each_stream_and_udp_has_a_default() {
    assert_eq!(plan("-b 10M -P 4").rate_bits_per_second, Some(40_000_000));
    assert_eq!(plan("-uP2").rate_bits_per_second, Some(2 * 1_048_576));
    assert_eq!(plan("-ub0").rate_bits_per_second, None);
    assert_eq!(plan("").rate_bits_per_second, None);
    assert_eq!(plan("--bandwidth=1M/20").burst, Some(20));
}

#[test]
fn a_test_lasts_ten_seconds_unless_something_else_ends_it() {
    let ten = Some(Duration::from_secs(10));
    for (line, time) in [("", ten), ("-n 0", ten), ("-R -F f", ten), ("-t 10s -F f", ten)] {
        assert_eq!(plan(line).time, time, "{line}");
    }
    for line in ["-t 0", "-n 1M", "-k 1", "-F f"] {
        assert_eq!(plan(line).time, None, "{line}");
    }
}

#[test]
fn the_last_of_two_flags_for_one_setting_counts() {
    assert_eq!(plan("-S 0x10 --dscp ef").tos, Some(184));
    assert_eq!(plan("-6 -4").ip_version, Some(IpVersion::Ipv4));
    assert_eq!(plan("--bind-dev a -B 10.0.0.1%b").device.as_deref(), Some("b"));
    assert_eq!(plan("--fq-rate 1M --no-fq").fq_rate_bits_per_second, None);
}

#[test]
fn a_number_is_read_as_far_as_c_reads_it_and_a_loss_is_warned_about() {
    for (typed, meant, warnings) in [
        ("-t 1m -P 2x -O 1.5", "-t 1 -P 2 -O 1", 3),
        ("-t abc -i x -M 1K", "-t 0 -i 0 -M 1", 3),
        ("-t 1e1 -i 5e-1 -S 0x10z -A 2/2 -b 1M/2x", "-t 1 -i .5 -S 16 -A 2 -b 1M/2", 4),
        ("-b 0x400 -k 2.9 -O 2s -P +3", "-b 1024 -k 2 -O 2 -P 3", 0),
        ("-m -u -L1 stray", "-u", 3),
    ] {
        let Ok(Command::Client(common, client)) = parse(&words(&format!("-c host {typed}"))) else {
            panic!("{typed} is refused");
        };
        assert_eq!(
            (client.request.plan, common.warnings.len()),
            (plan(meant), warnings),
            "{typed}"
        );
    }
}

#[test]
fn keepalive_parts_may_be_left_out() {
    let interval = Some(Duration::from_secs(5));
    assert_eq!(keepalive("/5"), Some(Keepalive { idle: None, interval, count: None }));
    assert_eq!(keepalive("1/2/3/4"), None);
}

#[test]
fn json_is_noticed_on_a_broken_command_line() {
    assert_eq!(layout_asked_for(&words("--nonsense -uJ")), Layout::Json);
    assert_eq!(layout_asked_for(&words("-T -J")), Layout::Text);
}

#[test]
fn any_command_line_gives_a_valid_plan_or_one_line_of_error() {
    for start in ["-c host", "-c host -u", "-s"] {
        for_any_command_line(&TABLE, start, check);
    }
}
