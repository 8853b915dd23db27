//! SCTP and Bluetooth, as far as any kernel shows them. `scripts/check-guest` has the rest.

use crate::support::{Pair, assert_fails, flow};
use lab::Lab;
use model::{Direction, Transport};

const NO_SCTP: &str = "the kernel has no SCTP";

/// Asks the kernel itself, so that a fault in goodput's own check cannot pass as a lack of SCTP.
fn kernel_has_sctp() -> bool {
    const SOCK_STREAM: i32 = 1;
    const AF_INET: i32 = 2;
    const IPPROTO_SCTP: i32 = 132;
    os::Socket::new(AF_INET.into(), SOCK_STREAM.into(), Some(IPPROTO_SCTP.into())).is_ok()
}

#[test]
fn an_sctp_client_measures_or_says_that_its_kernel_cannot() {
    let pair = Pair::local("");
    let drop_in = format!("iperf3 -c {} -p {} --sctp -n 1M", pair.address, pair.server.port);
    if kernel_has_sctp() {
        let run = pair.test("--sctp --bytes 1M");
        assert_eq!(run.plan.transport, Transport::Sctp);
        assert_eq!(flow(&run, Direction::Up).total.received_bytes, Some(1 << 20));
        pair.client.run(drop_in).success();
    } else {
        assert_fails(pair.spawn("--sctp").wait(), 1, NO_SCTP);
        assert_fails(pair.client.run(drop_in), 1, NO_SCTP);
    }
}

#[test]
fn a_server_serves_iperf3_over_sctp_or_says_that_its_kernel_cannot() {
    let pair = Pair::local("");
    let (output, served) = (pair.iperf3("--sctp -n 1M").wait(), pair.served(1));
    assert_eq!(served.plan.transport, Transport::Sctp);
    if kernel_has_sctp() {
        output.success();
        assert!(served.is_complete(), "{served:#?}");
    } else {
        assert!(output.stderr.contains("unable to start stream listener"), "{output:?}");
        assert!(served.error.unwrap().contains(NO_SCTP));
    }
    assert!(pair.test("--bytes 1K").is_complete());
}

/// No kernel offers Bluetooth in a network namespace, so this never reaches a radio.
#[test]
fn without_bluetooth_every_command_says_so_at_once() {
    let lab = Lab::new("");
    let goodput = lab::goodput!().on(&lab.client);
    for command in [
        "test rfcomm://",
        "test rfcomm://00:00:00:00:6e:2f/5",
        "serve --rfcomm 5",
        "iperf -z -c 0 -p 5",
        "iperf -z -s -p 5",
    ] {
        assert_fails(goodput.run(command), 1, "cannot use Bluetooth: the kernel has none");
    }
    for (command, code, words) in [
        ("test rfcomm://phone", 2, "'phone' is not a Bluetooth address"),
        ("test rfcomm://6e:2f/31", 2, "from 1 to 30"),
        ("test rfcomm://6e:2f --streams 2", 2, "--streams does not apply over Bluetooth"),
        ("serve --only rfcomm", 2, "--rfcomm CHANNEL"),
        ("diagnose rfcomm://6e:2f", 2, "needs an IP path"),
        ("capacity rfcomm://6e:2f", 2, "capacity needs UDP"),
        ("trace rfcomm://6e:2f", 2, "no route"),
        ("iperf --bluetooth -s -p 5001", 1, "from 1 to 30"),
        ("iperf --bluetooth -c nas", 1, "a Bluetooth address"),
        ("iperf -z -c 0 -u", 1, "-z cannot be used with -u"),
    ] {
        assert_fails(goodput.run(command), code, words);
    }
}
