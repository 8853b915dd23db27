use crate::support::*;
use lab::Signal;

#[test]
fn a_queue_serves_in_order_and_shows_each_client_its_place() {
    let pair = Pair::local("--queue");
    let running = pair.running("--time 600 --rate 1M");
    let waiting = [1, 2, 3].map(|place| {
        let client = pair.spawn(&format!("--json --bytes {place}K --timeout 1"));
        client.wait_for_line(&format!("number {place} in its queue"));
        client
    });
    let real = pair.iperf3("-n 4K -l 1K");
    waiting[1].stop(Signal::Interrupt).expect_code(1);
    waiting[2].wait_for_line("number 2 in its queue");
    assert_eq!(warning(&finished(&running.stop(Signal::Interrupt)), "overlapped"), None);
    real.wait().success();
    let mut served: Vec<_> = (2..=4).map(|nth| pair.served(nth)).collect();
    served.sort_by_key(|run| run.time);
    let bytes: Vec<_> = served.iter().map(|run| run.plan.bytes).collect();
    assert_eq!(bytes, [1024, 3072, 4096].map(Some));
    assert!(served.iter().all(|run| warning(run, "overlapped").is_none()));
}

#[test]
fn an_exclusive_test_waits_for_others_and_makes_them_wait() {
    let pair = Pair::local("");
    let ordinary = pair.running("--time 600 --rate 1M");
    let exclusive = pair.spawn("--exclusive --time 600 --rate 1M --interval 100ms --json-stream");
    exclusive.wait_for_line(r#"{"event":"queued","data":{"position":1}}"#);
    ordinary.stop(Signal::Interrupt);
    exclusive.wait_for_line(r#""event":"interval""#);
    let late = pair.spawn("--bytes 1K");
    late.wait_for_line("number 1 in its queue");
    assert_eq!(warning(&finished(&exclusive.stop(Signal::Interrupt)), "overlapped"), None);
    late.wait().success();
}
