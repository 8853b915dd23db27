//! ndt7's measurement message. Its times are in microseconds.

use model::Direction;
use os::Socket;
use serde_json::{Value, json};
use std::time::Duration;

/// `bytes` are those received or, of a download, acknowledged.
pub(super) fn measurement(
    socket: &Socket,
    id: &str,
    direction: Direction,
    elapsed: Duration,
    bytes: u64,
) -> Value {
    let micros = |time: Duration| time.as_micros() as u64;
    let text = |address: Option<std::net::SocketAddr>| address.map(|address| address.to_string());
    let mut message = json!({
        "AppInfo": {"ElapsedTime": micros(elapsed), "NumBytes": bytes},
        "ConnectionInfo": {"Client": text(os::remote_address(socket)), "Server": text(os::local_address(socket)), "UUID": id},
        "Origin": "server",
        "Test": if direction == Direction::Up { "upload" } else { "download" },
    });
    if let Some(info) = os::tcp_info::read(socket) {
        let counters = [
            ("ElapsedTime", Some(micros(elapsed))),
            ("BusyTime", info.busy.map(micros)),
            ("BytesAcked", info.bytes_acknowledged),
            ("BytesReceived", info.bytes_received),
            ("BytesSent", info.bytes_sent),
            ("BytesRetrans", info.bytes_retransmitted),
            ("MinRTT", info.min_rtt.map(micros)),
            ("RTT", Some(micros(info.rtt))),
            ("RTTVar", info.rtt_variation.map(micros)),
            ("RWndLimited", info.receive_window_limited.map(micros)),
            ("SndBufLimited", info.send_buffer_limited.map(micros)),
        ];
        message["TCPInfo"] =
            counters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    }
    message
}
