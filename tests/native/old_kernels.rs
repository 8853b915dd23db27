//! Routers run kernels that lack what newer ones count and offload. The running kernel is made
//! to lack it too.

use crate::support::{Pair, flow, in_parallel, udp};
use lab::{Host, Output};
use model::{Direction, Run};
use serde_json::Value;

/// The sizes of `struct tcp_info` in Linux 3.10, 4.9 and 4.14.
const LINUX_3_10: u32 = 104;
const LINUX_4_9: u32 = 168;
const LINUX_4_14: u32 = 192;

/// The kernel fills no more of an option than the length that it is told of.
fn with_tcp_info_of(bytes: u32, pair: &Pair, args: &str) -> Output {
    let length: String = bytes.to_ne_bytes().map(|byte| format!("{byte:02x}")).concat();
    let fault = format!("-e trace=getsockopt -e inject=getsockopt:poke_enter=@arg5={length}");
    let binary = pair.client.binary().display();
    Host::local().run(format!("strace -f -o /dev/null {fault} {binary} {args}")).success()
}

#[test]
fn what_a_short_tcp_info_lacks_is_absent_and_the_rest_is_measured() {
    let pair = Pair::local("");
    in_parallel([LINUX_3_10, LINUX_4_9, LINUX_4_14], |bytes| {
        let args = format!("test {} --json --no-save --bytes 1M --rate 20M", pair.target());
        let run: Run = with_tcp_info_of(bytes, &pair, &args).parse();
        let up = flow(&run, Direction::Up);
        assert_eq!(up.total.received_bytes, Some(1 << 20));
        let tcp = up.total.tcp.as_ref().unwrap();
        assert!(tcp.retransmits.is_some() && tcp.rtt_seconds > Some(0.0), "{tcp:?}");
        assert_eq!(tcp.base_rtt_seconds.is_some(), bytes >= LINUX_4_9);
        assert_eq!(tcp.receive_window_limited_seconds.is_some(), bytes >= LINUX_4_14);
        assert_eq!(tcp.send_buffer_limited_seconds.is_some(), bytes >= LINUX_4_14);
        assert_eq!((tcp.reorder_events, tcp.receive_window_bytes), (None, None));
    });
}

#[test]
fn the_iperf3_drop_in_prints_no_zero_for_what_a_short_tcp_info_lacks() {
    let pair = Pair::local("");
    let args = format!("iperf3 -c {} -p {} -J -n1M -b20M", pair.address, pair.server.port);
    let document = with_tcp_info_of(LINUX_4_14, &pair, &args).json();
    let (sender, interval) =
        (&document["end"]["streams"][0]["sender"], &document["intervals"][0]["streams"][0]);
    assert!(sender["max_snd_cwnd"].as_u64() > Some(0), "{sender}");
    for lacking in [&sender["max_snd_wnd"], &sender["reorder"], &interval["snd_wnd"]] {
        assert_eq!(lacking, &Value::Null, "{document}");
    }
}

#[test]
fn udp_is_counted_exactly_without_gso_gro_or_a_drop_counter() {
    let pair = Pair::local("");
    in_parallel(Direction::ALL, |direction| {
        let flags = format!("--udp --rate 0 --length 1000 --blocks 50 --{}", direction.name());
        let mut command =
            pair.client.command(format!("test {} --json --no-save {flags}", pair.target()));
        let run: Run = lab::run(lab::without_new_socket_options(&mut command)).success().parse();
        let (flow, udp) = (flow(&run, direction), udp(&run, direction));
        assert_eq!((udp.sent, udp.received, udp.lost), (Some(50), Some(50), Some(0)));
        let (old, new) = match direction {
            Direction::Up => (&flow.sender, &flow.receiver),
            Direction::Down => (&flow.receiver, &flow.sender),
        };
        assert_eq!(old.method.as_deref(), Some("copy"));
        assert_ne!(new.method, old.method, "the other end has the offload");
        assert_eq!(udp.receiver_overflowed.is_some(), direction == Direction::Up);
    });
}
