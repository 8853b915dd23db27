use crate::*;
use serde_json::json;

fn document(protocol: &str, intervals: &[serde_json::Value]) -> serde_json::Value {
    let intervals: Vec<_> = intervals.iter().map(|stream| json!({"streams": [stream]})).collect();
    json!({
        "start": {
            "timestamp": {"timesecs": 1_772_366_400},
            "connecting_to": {"host": "nas", "port": 5201},
            "test_start": {"protocol": protocol, "blksize": 1000, "reverse": u8::from(protocol == "UDP")},
        },
        "intervals": intervals,
        "error": "interrupt - the client has terminated",
    })
}

#[test]
fn an_interrupted_test_keeps_its_loss_and_retransmits() {
    let second =
        |n: u32| json!({"start": n, "end": n + 1, "bytes": 9000, "packets": 10, "lost_packets": 1});
    let run = read(&document("UDP", &[0, 1].map(second)).to_string()).runs.remove(0);
    let udp = run.down.unwrap().total.udp.unwrap();
    assert_eq!((udp.sent, udp.received, udp.lost), (None, Some(18), Some(2)));

    let second = |n: u32| json!({"start": n, "end": n + 1, "bytes": 9000, "retransmits": 2});
    let import = read(&document("TCP", &[0, 1].map(second)).to_string());
    assert_eq!(
        import.runs[0].up.as_ref().unwrap().total.tcp.as_ref().unwrap().retransmits,
        Some(4)
    );
    assert_says(&import.notes, "not stored: each interval's retransmits");
}

#[test]
fn figures_without_a_place_are_named() {
    let second = |omitted| json!({"start": 0, "end": 1, "bytes": 9000, "omitted": omitted});
    let mut test = document("TCP", &[true, false].map(second));
    test["server_output_text"] = IPERF3.into();
    let import = read(&test.to_string());
    assert_eq!(import.runs.len(), 1);
    assert_says(&import.notes, "a warm-up that the test omitted; the server's output");

    for fragment in
        [json!({"sum_sent": {"bytes": 1}}), json!({"event": "interval", "data": {"streams": []}})]
    {
        assert_says(&read(&fragment.to_string()).notes, "lack the start of their test");
    }
}
