//! Watching a host that runs no goodput, by ICMP echo.

use super::{observer::Observer, pending::Pending};
use engine::Cancel;
use model::{Plan, watch::WatchMethod};
use os::{
    options::SocketOptions,
    ping::{self, Pinger},
    udp_receive::BatchReceiver,
};
use protocols::iperf3::watch::frame_bytes;
use std::{
    hash::{BuildHasher, RandomState},
    net::SocketAddr,
    time::{Duration, Instant},
};

/// More would meet the limits that many hosts put on ICMP.
const PER_SECOND: f64 = 25.0;
const FIRST_ANSWER_WAIT: Duration = Duration::from_millis(1500);

/// Returns false if this user may not ping, or the host does not answer at first. `on_answer` is
/// called when it has.
pub(super) fn run(
    address: SocketAddr,
    plan: &Plan,
    budget_bits_per_second: Option<f64>,
    observer: &mut Observer,
    cancel: &Cancel,
    on_answer: &mut dyn FnMut(&mut Observer, WatchMethod),
) -> bool {
    let options =
        SocketOptions { tos: plan.tos, device: plan.device.clone(), ..Default::default() };
    let mark = (RandomState::new().hash_one(()) as u32).to_be_bytes();
    let resolve = |host: &String| {
        os::connect::resolve(host, 0, plan.ip_version, plan.timeout, &|| cancel.is_cancelled())
    };
    let Ok(local) = plan.bind.as_ref().map(resolve).transpose() else { return false };
    let Ok(pinger) = Pinger::open(address, local.map(|all| all[0].ip()), &options, mark) else {
        return false;
    };
    let mut receiver = BatchReceiver::new(&pinger.socket, ping::MAX_REPLY_BYTES, None);
    // ICMP's header is as long as UDP's.
    let bytes = frame_bytes(ping::BYTES - 8, address.is_ipv6());
    let allowed =
        budget_bits_per_second.map_or(f64::INFINITY, |bits| 0.8 * bits / 8.0 / bytes as f64);
    let gap = Duration::from_secs_f64(1.0 / PER_SECOND.min(allowed));
    let (began, mut pending, mut due, mut answers) =
        (Instant::now(), Pending::default(), Instant::now(), false);
    while !cancel.is_cancelled() && (answers || began.elapsed() < FIRST_ANSWER_WAIT) {
        if Instant::now() >= due {
            let sent = pinger.send(pending.add(observer.now(), Instant::now()));
            observer.count_bytes([if sent.is_ok() { bytes } else { 0 }, 0]);
            due = (due + gap).max(Instant::now() + gap / 2);
        }
        let wait = due.saturating_duration_since(Instant::now()).min(Cancel::CHECK_EVERY);
        if os::wait::readable(&pinger.socket, wait).unwrap_or(false)
            && receiver.receive(false).is_ok()
        {
            for message in receiver.messages() {
                let Some(number) = pinger.answered(message.data) else { continue };
                pending.answer(number, message.arrival, None);
                observer.count_bytes([0, bytes]);
                if !std::mem::replace(&mut answers, true) {
                    on_answer(observer, WatchMethod::Ping);
                }
            }
        }
        pending.settle(Instant::now(), &mut |at, fate| observer.probe(at, fate));
    }
    if answers {
        let round_trip = observer.detector.normal_round_trip();
        pending.finish(Instant::now(), round_trip, &mut |at, fate| observer.probe(at, fate));
    }
    answers
}
